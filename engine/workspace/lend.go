package workspace

// This file spares the copying of ignored folders, such as node_modules, for nodes that run no programs.
// The copy borrows such a folder, as a link to the source's, until a file tool is about to write there.

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// loanStamp is the stamp that a lent folder has in the source, whatever happens in it.
var loanStamp = stamp{Mode: unix.S_IFLNK}

// mayBorrow reports whether a workspace can do without its own copy of ignored folders.
func (m *Manager) mayBorrow(w *engine.Workspace) bool { return m.Lend && !runsPrograms(w.Node) }

// runsPrograms reports whether a node may write other than through the file tools of an agent.
func runsPrograms(n *ir.Node) bool {
	switch n.Type {
	case ir.AgentNode:
		fileTools := append(ir.ReadOnlyTools(), "edit", "write")
		isOther := func(tool string) bool { return !slices.Contains(fileTools, tool) }
		return n.LoadExtensions || slices.ContainsFunc(n.Tools, isOther)
	case ir.GraphNode:
		// A workspace inside it would take the links for files of the tree.
		needsAll := func(inner *ir.Node) bool { return inner.Workspace != nil || runsPrograms(inner) }
		return slices.ContainsFunc(n.Graph.Nodes, needsAll)
	case ir.CallNode:
		return n.Function != ""
	case ir.SetNode, ir.HumanNode, ir.FailNode:
		return false
	}
	return true
}

// ignoredFolders returns the outermost folders that a rule ignores and that hold no tracked file,
// and none of the forced ones. Git does not look into them.
func (r repo) ignoredFolders(ctx context.Context, forced []string) (map[string]bool, error) {
	out, err := r.git().run(ctx, "status", "--porcelain", "-z", "--ignored=matching",
		"--untracked-files=normal", "--no-renames", "--ignore-submodules=all")
	folders := map[string]bool{}
	for _, entry := range records(out, "\x00") {
		if path, ignored := strings.CutPrefix(entry, "!! "); ignored && strings.HasSuffix(path, "/") {
			folders[strings.TrimSuffix(path, "/")] = true
		}
	}
	for _, path := range forced {
		for ; path != ""; path = parent(path) {
			delete(folders, path)
		}
	}
	return folders, err
}

// lendFolder makes the link to a folder of the source, and returns its entry.
func lendFolder(from, to string) (entry, error) {
	if err := os.Symlink(from, to); err != nil {
		return entry{}, err
	}
	link, err := lstat(to)
	return entry{Source: loanStamp, Copy: link, Redirected: from}, err
}

// loans returns the folders that the copy has borrowed.
func (b *baseline) loans() (folders []string) {
	for path, e := range b.Files {
		if e.Source == loanStamp {
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	return folders
}

// loansOver returns the borrowed folders that a path lies in, or is reached through.
func (s *slot) loansOver(path string) []string {
	return slices.DeleteFunc(slices.Clone(s.Loans), func(folder string) bool {
		return !strings.HasPrefix(foldName(path)+"/", foldName(folder)+"/") &&
			!linksTo(filepath.Join(s.Source, folder), filepath.Join(s.Source, path))
	})
}

// linksTo reports whether a folder has a link that leads to a file or around it, as node_modules has for each
// package of its own repository. Such a link in a borrowed folder would go on showing the source's file.
// It looks only where package managers put them: at the top, and in scopes such as @types.
func linksTo(folder, file string) bool {
	entries, _ := os.ReadDir(folder) // what cannot be listed shows nothing
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		path := filepath.Join(folder, e.Name())
		if e.Type() == os.ModeSymlink {
			_, inside := within(followLinks(path), file)
			return inside
		}
		return strings.HasPrefix(e.Name(), "@") && linksTo(path, file)
	})
}

// endLoansFor makes a copy's own the folders that it may not borrow: the one that a write to
// file would reach, unless that is "", and all of them if its node has come to run programs.
func (m *Manager) endLoansFor(ctx context.Context, w *engine.Workspace, file string) error {
	defer m.lockWorkspace(w.ID)()
	s, err := m.slotOf(w.ID)
	if err != nil || len(s.Loans) == 0 {
		return err
	}
	if !m.mayBorrow(w) {
		return m.endLoans(ctx, w, s, s.Loans)
	}
	if _, inCopy := within(m.tree(s), file); !inCopy {
		return nil
	}
	// It is in the copy already if an earlier try was cut off.
	for _, root := range []string{m.tree(s), s.Source} {
		if path, inside := within(root, followLinks(file)); inside {
			return m.endLoans(ctx, w, s, s.loansOver(path))
		}
	}
	return nil
}

// endLoans copies borrowed folders. Nothing is written in one until the pool says that this
// is done, so it can begin again after a crash.
func (m *Manager) endLoans(ctx context.Context, w *engine.Workspace, s *slot, folders []string) error {
	if len(folders) == 0 {
		return nil
	}
	b, err := m.baseline(s)
	if err != nil {
		return err
	}
	blobs, err := m.storeFor(ctx, w)
	if err != nil {
		return err
	}
	pass := &copyPass{source: b.Checkouts[0].Source, tree: m.tree(s), baseline: b}
	for _, folder := range folders {
		if err := pass.copyFolder(ctx, folder); err != nil {
			return err
		}
	}
	if err := pass.storeOldSides(ctx, blobs); err != nil {
		return err
	}
	if err := m.saveBaseline(s, b); err != nil {
		return err
	}
	awaitClockTick(pass.newest)
	return m.noteLoans(ctx, w.ID, s, b)
}

// noteLoans has the pool say which folders a workspace's copy borrows, so that a write need not read the baseline.
func (m *Manager) noteLoans(ctx context.Context, id string, s *slot, b *baseline) error {
	loans := b.loans()
	if slices.Equal(loans, s.Loans) {
		return nil
	}
	return m.updateSlot(ctx, id, func(s *slot) { s.Loans = loans })
}

// copyFolder replaces whatever the copy has at the path of an ignored folder with a copy of the source's.
func (p *copyPass) copyFolder(ctx context.Context, folder string) error {
	delete(p.Files, folder)
	source := filepath.Join(p.source.Root, folder)
	top, err := lstat(source)
	if err := cmp.Or(err, removeAll(filepath.Join(p.tree, folder))); err != nil || !top.Mode.isDir() {
		return err
	}
	inside, err := (&baseline{}).scan(source, false)
	if err != nil {
		return err
	}
	p.from = listing{stamps: map[string]stamp{folder: {Mode: top.Mode | 0o700}}}
	for path, s := range inside.stamps {
		p.from.stamps[join(folder, path)] = s
	}
	for _, path := range inside.repos {
		p.from.repos = append(p.from.repos, filepath.Join(folder, path))
	}
	if err := p.fill(ctx); err != nil {
		return err
	}
	if err := p.copyNestedRepos(ctx); err != nil {
		return err
	}
	return p.relocate(ctx)
}
