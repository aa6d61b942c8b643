// Package workspace runs nodes in private copies of a Git working tree, and
// publishes what they changed.
//
// A [Manager] serves one run. It keeps copies in the run's scratch area and
// patches among its artifacts, and writes to the user's repository only to
// publish. A copy guards against accidents; it is no security sandbox.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// CodeUnavailable is the code with which [Manager.Check] refuses a run.
const CodeUnavailable = "WORKSPACE_UNAVAILABLE"

var errCopyGone = errors.New("its copy of the working tree has been removed")

// A Manager is the [engine.Workspaces] of one run. All that it knows is on
// disk, so a new one carries on where another stopped, and several processes
// may have one at once.
type Manager struct {
	files   engine.Files
	scratch sync.Mutex
	readers sync.Mutex // held while a read-only workspace opens, so that the next can share its copy
	busy    sync.Map   // a *sync.Mutex for each workspace id
	sites   sync.Map   // the site of each directory of a run
	vacated sync.Map   // a *handover for the name of each slot that has just been closed

	// Tests replace these. point is passed at each place where a crash matters.
	point  func(name string) error
	rename func(from, to string) error
}

// New returns the manager for a run's files. It touches no disk until a workspace is opened.
func New(files engine.Files) *Manager {
	return &Manager{files: files, point: func(string) error { return nil }, rename: os.Rename}
}

// Check implements [engine.Workspaces].
func (m *Manager) Check(ctx context.Context, dir string) error {
	r, err := locate(ctx, dir)
	if err != nil {
		return engine.AsFailure(err, CodeUnavailable)
	}
	if op := r.unfinished(); op != "" {
		return engine.Failf(CodeUnavailable,
			`a git %s is in progress in %s; finish it, or run "git %[1]s --abort"`, op, r.Root)
	}
	for _, name := range redirects {
		if filepath.IsAbs(os.Getenv(name)) {
			return engine.Failf(CodeUnavailable,
				"%s is set, so Git in a workspace would write to your repository; unset it", name)
		}
	}
	return nil
}

// lockWorkspace keeps other goroutines from opening or closing a workspace.
func (m *Manager) lockWorkspace(id string) (unlock func()) {
	mu, _ := m.busy.LoadOrStore(id, &sync.Mutex{})
	mu.(*sync.Mutex).Lock()
	return mu.(*sync.Mutex).Unlock
}

// A site is a place to work: a working tree, and the run's directory in it.
type site struct {
	repo
	cwd    string
	origin repo // the user's repository, which is not this one inside a workspace
}

// site returns the copy of a workspace or, for nil, the tree around dir.
func (m *Manager) site(ctx context.Context, w *engine.Workspace, dir string) (site, error) {
	s, err := m.userSite(ctx, dir)
	if err != nil || w == nil {
		return s, err
	}
	tree, err := m.open(ctx, w)
	s.repo = (&checkout{Source: s.origin}).in(tree)
	return s, err
}

// userSite returns the user's own working tree around dir. Git is asked only once for each.
func (m *Manager) userSite(ctx context.Context, dir string) (site, error) {
	if known, ok := m.sites.Load(dir); ok {
		return known.(site), nil
	}
	origin, err := locate(ctx, dir)
	if err != nil {
		return site{}, err
	}
	cwd, err := origin.below(dir)
	if err != nil {
		return site{}, err
	}
	s := site{repo: origin, cwd: cwd, origin: origin}
	m.sites.Store(dir, s)
	return s, nil
}

// Open implements [engine.Workspaces].
func (m *Manager) Open(ctx context.Context, w *engine.Workspace) (string, error) {
	if _, err := scopeOf(w); err != nil {
		return "", err
	}
	s, err := m.site(ctx, w, w.Dir)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(s.Root, s.cwd)
	return dir, os.MkdirAll(dir, 0o777)
}

func readOnly(n *ir.Node) bool { return n.ReadOnly && n.Type != ir.GraphNode }

// open returns the root of a workspace's copy.
func (m *Manager) open(ctx context.Context, w *engine.Workspace) (string, error) {
	defer m.lockWorkspace(w.ID)()
	p, err := m.readPool()
	if err != nil {
		return "", err
	}
	s := p.of(w.ID)
	if s != nil && s.Ready && !s.Parked {
		if !isFolder(m.tree(s)) {
			return "", errCopyGone
		}
		return m.tree(s), nil
	}
	from, err := m.site(ctx, w.Parent, w.Dir)
	if err != nil {
		return "", err
	}
	blobs, err := m.store(ctx, from.origin)
	if err != nil {
		return "", err
	}
	if s == nil && readOnly(w.Node) {
		m.readers.Lock()
		defer m.readers.Unlock()
		shared, err := m.share(ctx, w.ID, from.Root, blobs)
		if err != nil {
			return "", err
		}
		if shared != nil {
			return m.tree(shared), nil
		}
	}
	s, err = m.acquire(ctx, w.ID, from.Root, readOnly(w.Node))
	if err != nil {
		return "", err
	}
	if s.Ready {
		return m.tree(s), nil
	}
	if err := m.fillSlot(ctx, w.ID, s, from, blobs); err != nil {
		return "", errors.Join(err, m.release(context.WithoutCancel(ctx), w.ID, false))
	}
	return m.tree(s), nil
}

// share adds a reader to a copy that other readers have, if both it and its source are unchanged.
func (m *Manager) share(ctx context.Context, id, source string, blobs store) (joined *slot, err error) {
	p, err := m.readPool()
	if err != nil {
		return nil, err
	}
	for _, s := range p.all(func(s *slot) bool { return s.Shared && s.Ready && !idle(s) && s.Source == source }) {
		b, err := m.baseline(s)
		if err != nil || !b.sourceUnchanged(ctx) {
			continue
		}
		if d, err := b.delta(ctx, m.tree(s), blobs); err != nil || len(d.changes)+len(d.special) > 0 {
			continue
		}
		err = m.update(ctx, func(p *pool) {
			// While one of the same readers has it, nobody has made it anew.
			joined = p.find(func(now *slot) bool {
				wasReader := func(user string) bool { return slices.Contains(s.Users, user) }
				return now.Name == s.Name && slices.ContainsFunc(now.Users, wasReader)
			})
			if joined != nil {
				joined.Users = append(joined.Users, id)
			}
		})
		if err != nil || joined != nil {
			return joined, err
		}
	}
	return nil, nil
}

// fillSlot makes a slot a copy of a site, with the work that the workspace had when it was last closed.
func (m *Manager) fillSlot(ctx context.Context, id string, s *slot, from site, blobs store) error {
	// If a worker removes its .git, this stops Git from finding a repository further up.
	dir := m.path(copiesFolder, s.Name)
	if err := writeFiles(dir, map[string]string{".git": "no repository\n"}); err != nil {
		return err
	}
	unlock, err := lock(ctx, dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	if p, err := m.readPool(); err != nil || p.of(id) != nil && p.of(id).Ready {
		return err // another process was first
	}
	pass, err := m.newPass(s, from)
	if err != nil {
		return err
	}
	unlockSource, err := lock(ctx, from.Root, unix.LOCK_SH) // a copy has all of a publication or none
	if err != nil {
		return err
	}
	err = pass.refresh(ctx)
	unlockSource()
	if err == nil {
		err = pass.storeOldSides(ctx, blobs)
	}
	if err == nil {
		err = m.saveBaseline(s, pass.baseline)
	}
	if err != nil {
		return fmt.Errorf("cannot copy the working tree: %w", err)
	}
	awaitClockTick(pass.newest)
	if err := m.restore(ctx, id, pass.tree, blobs); err != nil {
		return err
	}
	return m.update(ctx, func(p *pool) {
		if s := p.of(id); s != nil {
			s.Ready = true
		}
	})
}

// newPass returns the pass that makes a slot a copy of a site. It starts from what is known of
// the slot's folder or, if nothing is, from an empty one.
func (m *Manager) newPass(s *slot, from site) (*copyPass, error) {
	pass := &copyPass{source: from.repo, tree: m.tree(s)}
	if last := m.takeOver(s); last != nil {
		pass.baseline = last.baseline
		pass.to = last.found
		return pass, nil
	}
	if saved, err := m.baseline(s); err == nil {
		pass.baseline = saved
		return pass, nil
	}
	pass.baseline = &baseline{Files: map[string]entry{}}
	return pass, removeAll(pass.tree)
}

// restore applies to a new copy the work that its workspace had when it was last closed.
func (m *Manager) restore(ctx context.Context, id, tree string, blobs store) error {
	_, kept, err := m.closed(id)
	if err != nil || kept == nil || kept.file == "" {
		return err
	}
	p := &publication{Manager: m, store: blobs, patch: kept, root: tree, key: digest("restore " + id), restoring: true}
	if err := removeAll(p.file("")); err != nil { // of a try that was cut off, on a copy since made anew
		return err
	}
	return finalFailure(p.run(ctx), kept)
}

// Close implements [engine.Workspaces]. Its output has "patch" (a file, or null
// if nothing was changed or the changes were discarded), "paths", "bytes" (the
// new sizes of those paths) and, if the worker made any, "commits" (Git bundles).
func (m *Manager) Close(ctx context.Context, w *engine.Workspace, ok bool) (state.Value, error) {
	defer m.lockWorkspace(w.ID)()
	if err := m.collect(ctx, w, ok); err != nil {
		return state.Value{}, finalFailure(err, &patch{})
	}
	r, kept, err := m.closed(w.ID)
	switch {
	case err != nil:
		return state.Value{}, finalFailure(err, &patch{})
	case kept == nil && ok && w.Node.Type != ir.GraphNode: // only a subgraph can succeed unopened
		return state.Value{}, finalFailure(errCopyGone, &patch{})
	case kept == nil:
		return (&patch{}).output(), nil
	case !ok:
		return kept.output(), nil
	}
	err = r.checkRules(w, kept.changes)
	if err == nil && w.Node.Workspace.Mode == ir.Publish {
		err = m.publish(ctx, kept, w.Parent, w.Dir, false)
	}
	if err == nil && w.Node.Type == ir.GraphNode {
		err = m.release(ctx, w.ID, false)
	}
	return kept.output(), finalFailure(err, kept)
}

// publish applies a patch to the copy of the workspace into or, if that is nil, to the tree around dir.
// With mayBeInTree, a tree that already has all of the patch is no conflict.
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
		p.key = digest(kept.id + into.ID)
	}
	p.store, err = m.store(ctx, to.origin)
	if err != nil {
		return err
	}
	return p.run(ctx)
}

// finalFailure makes an error name the kept work. It is never retried, since the
// work has been done.
func finalFailure(err error, kept *patch) error {
	if err == nil {
		return nil
	}
	f := engine.AsFailure(err, engine.CodeProcessError)
	f.Retryable = false
	f.Patch = kept.file
	if f.Patch != "" {
		f.Message += "; its work is kept in " + f.Patch
	}
	return f
}
