package workspace

// This file has the function that publishes a kept patch.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// PublishFunction is the name under which call nodes expect [Manager.Publish].
const PublishFunction = "workspace.publish"

// Functions returns [Manager.Publish] for any run whose [engine.Options.Workspaces] is a [Manager].
func Functions() map[string]engine.Function {
	open := func(_ context.Context, x *engine.Execution) (engine.CallFunc, error) {
		m, ok := x.Options.Workspaces.(*Manager)
		if !ok {
			return nil, engine.Failf(engine.CodeNoExecutor, "the graph calls %s, and this program makes no workspaces",
				PublishFunction)
		}
		return m.Publish().Call, nil
	}
	return map[string]engine.Function{PublishFunction: {Open: open, Effects: true, Idempotent: true}}
}

// Publish returns the function that applies a kept patch to the tree in which
// it is called, at most once in a run. Its arguments are "patch", a file or null,
// and optionally "scope" and "except", the paths to leave out. Its result is like that of [Manager.Close].
func (m *Manager) Publish() engine.Function {
	return engine.Function{Effects: true, Idempotent: true, Call: m.callPublish}
}

func (m *Manager) callPublish(ctx context.Context, w *engine.Work) (state.Value, error) {
	kept, allowed, err := publishArgs(w)
	if err != nil {
		return state.Value{}, fmt.Errorf("%s: %w", PublishFunction, err)
	}
	dir := w.Dir
	if w.Workspace != nil {
		dir = w.Workspace.Dir
	}
	names, err := m.naming(ctx, dir)
	if err == nil {
		err = m.leaveOut(ctx, kept, w.Args.Get("except").Texts(), w.Workspace, dir)
	}
	if err == nil {
		err = allowed.check(pathsOf(kept.changes), names)
	}
	if err == nil {
		err = m.publish(ctx, kept, w.Workspace, dir, true)
	}
	return kept.output(), finalFailure(err, kept)
}

// leaveOut takes some paths out of a patch. The rest gets a file of its own, with which it can be
// undone, and keeps the id under which the patch counts as published.
func (m *Manager) leaveOut(ctx context.Context, kept *patch, paths []string, into *engine.Workspace, dir string) error {
	unwanted := setOf(paths)
	rest := slices.DeleteFunc(slices.Clone(kept.changes), func(c change) bool { return unwanted[c.path] })
	if len(rest) == len(kept.changes) {
		return nil
	}
	if len(rest) == 0 {
		*kept = patch{}
		return nil
	}
	to, err := m.site(ctx, into, dir)
	if err != nil {
		return err
	}
	blobs, err := m.store(ctx, to.origin)
	if err != nil {
		return err
	}
	if err := kept.load(ctx, blobs, to.Root); err != nil {
		return err
	}
	kept.changes = rest
	name, err := m.savePatch(ctx, blobs, kept, "part of "+kept.id, to.Root, to.Root)
	if err != nil {
		return err
	}
	kept.file = m.artifact(name)
	return m.save(strings.TrimSuffix(name, ".patch")+partSuffix, kept.id)
}

// partSuffix marks a patch as a part of another, and so as no work of its own.
const partSuffix = ".part"

func publishArgs(w *engine.Work) (kept *patch, allowed scope, err error) {
	for _, name := range w.Args.Keys() {
		if name != "patch" && name != "scope" && name != "except" {
			return nil, nil, fmt.Errorf(`unknown argument %q; it takes "patch", "scope" and "except"`, name)
		}
	}
	if patterns := w.Args.Get("scope"); patterns.Or(state.Null()).Kind() != state.NullKind {
		if patterns.Kind() != state.ListKind {
			patterns = state.List(patterns)
		}
		for _, pattern := range patterns.Items() {
			if pattern.Kind() != state.StringKind {
				return nil, nil, fmt.Errorf(`"scope" holds %s, want strings`, pattern.Kind().Phrase())
			}
		}
		allowed, err = parseScope(patterns.Texts())
		if err != nil {
			return nil, nil, err
		}
	}
	file := w.Args.Get("patch")
	switch {
	case file.Kind() == state.NullKind:
		return &patch{}, allowed, nil
	case file.Text() == "":
		return nil, nil, errors.New(`"patch" must be the path of a kept patch, or null`)
	case filepath.IsAbs(file.Text()):
		kept, err = readPatch(file.Text())
	default:
		kept, err = readPatch(filepath.Join(w.Dir, file.Text()))
	}
	return kept, allowed, err
}
