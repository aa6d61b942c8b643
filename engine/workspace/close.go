package workspace

// This file ends a workspace: it judges the work in it, and publishes that.

import (
	"context"
	"errors"
	"fmt"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// Close implements [engine.Workspaces]. Its output has "patch" (a file, or null if nothing was changed or
// the changes were discarded), "paths", "bytes" (the new sizes of those paths) and, if there are any,
// "merged" (the paths that were merged with the run's other publications) and "commits" (Git bundles).
// Of ignored files it may have "forceAdded", "ignored" and "archive".
func (m *Manager) Close(ctx context.Context, w *engine.Workspace, ok bool) (state.Value, error) {
	defer m.lockWorkspace(w.ID)()
	p, err := m.readPool()
	if err != nil {
		return state.Value{}, finalFailure(err, &patch{})
	}
	s := p.of(w.ID)
	if ok && s != nil && s.SentBack != nil {
		if w.MaySendBack {
			return state.Value{}, s.SentBack
		}
		// Nobody will redo what the copy lacks, so the work is as it was last collected.
		if err := m.release(ctx, w.ID, false); err != nil {
			return state.Value{}, finalFailure(err, &patch{})
		}
		s = nil
	}
	if err := m.collect(ctx, w, s, ok); err != nil {
		return state.Value{}, finalFailure(err, &patch{})
	}
	r, kept, err := m.closed(w.ID)
	switch {
	case err != nil:
		return state.Value{}, finalFailure(err, &patch{})
	case kept == nil && ok && w.Node.Type != ir.GraphNode: // only a subgraph can succeed unopened
		return state.Value{}, finalFailure(errCopyGone, &patch{})
	case kept == nil:
		kept = &patch{}
	case ok:
		err = m.deliver(ctx, w, &r, kept)
	}
	if back, sent := errors.AsType[*work.SendBack](err); sent {
		return state.Value{}, back
	}
	if s != nil && !isFault(err) {
		// What may carry on after a failure is then glad of what it built.
		carriesOn := w.Node.Type == ir.GraphNode && err != nil || w.Node.Type != ir.CommandNode && !ok
		if failure := m.release(ctx, w.ID, carriesOn); failure != nil {
			err = failure
		}
	}
	out := kept.output()
	if ok && err == nil && out.Get("paths").Len() == 0 { // it would only name the bundles
		out = out.With("patch", state.Null())
	}
	return out, finalFailure(err, kept)
}

// deliver checks the work of a worker that has succeeded, and publishes it if its mode says so.
func (m *Manager) deliver(ctx context.Context, w *engine.Workspace, r *record, kept *patch) error {
	err := r.checkRules(w, kept.changes)
	if err != nil && w.MaySendBack && w.Thread != "" && !readOnly(w.Node) {
		const message = "Your work cannot be taken as it is, because %s. Your copy is as you left it. " +
			"Put that right, and give your answer again."
		return m.sendBack(ctx, w, err, fmt.Sprintf(message, engine.AsFailure(err, "").Message))
	}
	if err != nil || w.Node.Workspace.Mode != ir.Publish {
		return err
	}
	err = m.publish(ctx, kept, w.Parent, w.Dir, false)
	if clashed, is := errors.AsType[*clash](err); is && w.MaySendBack {
		return m.sendBackClash(ctx, w, kept, clashed)
	}
	return err
}

// publish applies a patch to the copy of the workspace into or, if that is nil, to the tree around dir. After a
// merge, kept becomes the patch that was applied. With mayBeInTree, a tree that has all of it is no conflict.
func (m *Manager) publish(
	ctx context.Context, kept *patch, into *engine.Workspace, dir string, mayBeInTree bool,
) error {
	if len(kept.changes) == 0 {
		return nil
	}
	to, err := m.site(ctx, into, dir)
	if err != nil {
		return err
	}
	p := &publication{Manager: m, patch: kept, root: to.Root, cwd: to.cwd, key: kept.id, mayBeInTree: mayBeInTree}
	if into != nil {
		p.into = into.ID
		p.key = digest(kept.id + into.ID)
	}
	p.store, err = m.store(ctx, to.origin)
	if err == nil {
		err = p.run(ctx)
	}
	if err != nil {
		return err
	}
	*kept = *p.patch
	return m.noteForced(ctx, kept, into, to.repo)
}

// isFault reports whether an error is one of ours or of the machine that we run on, and no verdict on a worker.
func isFault(err error) bool {
	return err != nil && engine.AsFailure(err, CodeUnavailable).Code == CodeUnavailable
}

// finalFailure makes an error name the kept work. It is never retried, since the
// work has been done.
func finalFailure(err error, kept *patch) error {
	if err == nil {
		return nil
	}
	f := engine.AsFailure(err, CodeUnavailable)
	f.Retryable = false
	f.Patch = kept.file
	if f.Patch != "" {
		f.Message += "; its work is kept in " + f.Patch
	}
	return f
}
