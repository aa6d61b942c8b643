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
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// CodeUnavailable is the code with which [Manager.Check] refuses a run. It is
// also that of a fault which is not the worker's, such as a full disk.
const CodeUnavailable = engine.CodeWorkspaceUnavailable

var errCopyGone error = engine.Failf(engine.CodeProcessError, "its copy of the working tree has been removed")

// A Manager is the [engine.Workspaces] of one run. All that it knows is on
// disk, so a new one carries on where another stopped, and several processes
// may have one at once.
type Manager struct {
	// Lend spares the copying of ignored folders for agents that have only file tools: their copies get
	// links to the user's folders. Set it only if the executor of agents obeys [engine.Work.BeforeWrite].
	Lend bool

	files   engine.Files
	scratch sync.Mutex
	readers sync.Mutex // held while a read-only workspace opens, so that the next can share its copy
	busy    sync.Map   // a *sync.Mutex for each workspace id
	sites   sync.Map   // the site of each directory of a run
	past    sync.Map   // a pastPublication for each key that has been looked up
	vacated sync.Map   // a *handover for the name of each slot that has just been closed

	// Tests replace these. point is passed at each place where a crash matters.
	point  func(name string) error
	rename func(from, to string) error
}

// New returns the manager for a run's files. It touches no disk until a workspace is opened.
func New(files engine.Files) *Manager {
	return &Manager{files: plainErrors{files}, point: func(string) error { return nil }, rename: os.Rename}
}

// plainErrors takes the codes off the errors of a run's files. In this package,
// an error with a code is a verdict on the worker, and any other is a fault of ours.
type plainErrors struct{ engine.Files }

func (f plainErrors) Put(area engine.Area, name string, content io.Reader) error {
	if err := f.Files.Put(area, name, content); err != nil {
		return errors.New(err.Error())
	}
	return nil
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
	if err := m.follow(ctx, origin); err != nil {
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
	if err == nil {
		err = m.endLoansFor(ctx, w, "")
	}
	dir := filepath.Join(s.Root, s.cwd)
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return "", engine.AsFailure(err, CodeUnavailable)
	}
	return dir, nil
}

func readOnly(n *ir.Node) bool { return n.ReadOnly && n.Type != ir.GraphNode }

// mayShare reports whether a workspace can be in one copy with others.
func mayShare(w *engine.Workspace) bool { return readOnly(w.Node) && w.Thread == "" }

// open returns the root of a workspace's copy.
func (m *Manager) open(ctx context.Context, w *engine.Workspace) (string, error) {
	defer m.lockWorkspace(w.ID)()
	p, err := m.readPool()
	if err != nil {
		return "", err
	}
	s := p.of(w.ID)
	if s != nil && s.Ready && !s.Parked && s.SentBack == nil {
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
	if s == nil && mayShare(w) {
		m.readers.Lock()
		defer m.readers.Unlock()
		shared, err := m.share(ctx, w, from.Root, blobs)
		if err != nil {
			return "", err
		}
		if shared != nil {
			return m.tree(shared), nil
		}
	}
	s, err = m.acquire(ctx, w, from.Root, func(s *slot) {
		s.SentBack = nil
		if s.Parked && w.Rechecks {
			s.renew()
		}
	})
	if err != nil {
		return "", err
	}
	if s.Ready {
		return m.tree(s), nil
	}
	err = m.fillSlot(ctx, w, s, from, blobs)
	if err != nil && !s.Renewing {
		err = errors.Join(err, m.release(context.WithoutCancel(ctx), w.ID, false))
	}
	if err != nil {
		return "", err
	}
	return m.tree(s), nil
}

// share adds a reader to a copy that other readers have, if both it and its source are unchanged.
func (m *Manager) share(
	ctx context.Context, w *engine.Workspace, source string, blobs store,
) (joined *slot, err error) {
	p, err := m.readPool()
	if err != nil {
		return nil, err
	}
	for _, s := range p.all(func(s *slot) bool { return s.Shared && s.Ready && !idle(s) && s.Source == source }) {
		if len(s.Loans) > 0 && !m.mayBorrow(w) {
			continue
		}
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
				joined.Users = append(joined.Users, w.ID)
			}
		})
		if err != nil || joined != nil {
			return joined, err
		}
	}
	return nil, nil
}

// fillSlot makes a slot a copy of a site, with the work that the workspace had when it was last closed.
// If the workspace is being closed, it is for the caller to put the work back and to make the slot ready.
func (m *Manager) fillSlot(ctx context.Context, w *engine.Workspace, s *slot, from site, blobs store) error {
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
	if p, err := m.readPool(); err != nil || p.of(w.ID) != nil && p.of(w.ID).Ready {
		return err // another process was first
	}
	pass, err := m.newPass(s, from)
	if err != nil {
		return err
	}
	last, kept, err := m.closed(w.ID)
	if err == nil && kept == nil && w.Patch != "" {
		kept, err = readPatch(m.artifact(w.Patch))
	}
	if err != nil {
		return err
	}
	if err := m.planIgnored(w, pass, last.Ignored); err != nil {
		return err
	}
	if s.Renewing && len(pass.Checkouts) > 0 {
		pass.redone = kept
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
	if err := m.restoreIgnored(pass, last.Ignored); err != nil {
		return err
	}
	if err := m.noteLoans(ctx, w.ID, s, pass.baseline); err != nil || s.Collected {
		return err
	}
	var behind map[string]version
	if kept != nil && kept.file != "" {
		behind, err = m.restoreAll(ctx, w, kept, pass.tree, blobs)
		if err != nil {
			return finalFailure(err, kept)
		}
	}
	return m.updateSlot(ctx, w.ID, func(s *slot) {
		s.Ready = true
		s.Renewing = false
		s.Behind = behind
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

// idOf returns the id of a workspace, or "" for nil, which stands for the user's tree.
func idOf(w *engine.Workspace) string {
	if w == nil {
		return ""
	}
	return w.ID
}
