package workspace

// This file brings a saved tree back for a while, and compares it with the tree as it is now.

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

const pastFolder = "past"

// A Past is a disposable copy of a saved tree, in the run's scratch area.
type Past struct {
	Root string
	// Relocate is the [engine.Work.Relocate] of programs that run in it.
	Relocate func(env []string) []string

	manager *Manager
	file    string
	now     site // the tree that the work runs in
}

// Recall makes a copy of the tree that [Manager.SaveTree] kept in file, for some work. The caller removes it.
func (m *Manager) Recall(ctx context.Context, w *engine.Work, file string) (*Past, error) {
	dir := w.Dir
	if w.Workspace != nil {
		dir = w.Workspace.Dir
	}
	now, err := m.site(ctx, w.Workspace, dir)
	if err != nil {
		return nil, err
	}
	if err := m.prepare(); err != nil {
		return nil, err
	}
	// The instance names the place, so that a new attempt clears what a crash left.
	home := filepath.Join(resolveExisting(m.path()), pastFolder, digest(string(w.Instance))[:16])
	copied := site{origin: now.origin}
	copied.Root = filepath.Join(home, filepath.Base(now.origin.Root))
	p := &Past{Root: copied.Root, Relocate: copied.relocateVariables, manager: m, file: file, now: now}
	p.Remove()
	if _, err := Materialize(ctx, w.Dir, file, p.Root); err != nil {
		p.Remove()
		return nil, err
	}
	return p, nil
}

// Remove deletes the copy. What it cannot delete goes with the run.
func (p *Past) Remove() { _ = removeAll(filepath.Dir(p.Root)) }

// Changed returns the paths that differ between the copy and the tree as it is now, committed since or not.
// Of the files that Git ignores, it looks only at those in also.
func (p *Past) Changed(ctx context.Context, also []string) ([]string, error) {
	drift, err := DriftSince(ctx, p.now.Root, p.file, "")
	if err != nil {
		return nil, err
	}
	paths := slices.Concat(also, drift.Added, drift.Changed)
	for _, inner := range drift.Changed {
		if !exists(filepath.Join(p.now.Root, inner, ".git")) {
			continue
		}
		// The HEAD of this repository has moved, so any of its files may differ.
		for _, root := range []string{p.Root, p.now.Root} {
			if !exists(filepath.Join(root, inner, ".git")) {
				continue
			}
			tracked, err := git{dir: filepath.Join(root, inner)}.run(ctx, "ls-files", "-z")
			if err != nil {
				return nil, err
			}
			for _, file := range records(tracked, "\x00") {
				paths = append(paths, filepath.Join(inner, file))
			}
		}
	}
	slices.Sort(paths)
	changes, err := p.changes(slices.Compact(paths))
	return pathsOf(changes), err
}

// changes returns what has become of those paths that Git would see as changed.
func (p *Past) changes(paths []string) (changes []change, err error) {
	for _, path := range paths {
		var sides [2]version
		for i, root := range []string{p.Root, p.now.Root} {
			v, err := p.now.origin.Format.versionIn(root, path)
			if err != nil {
				return nil, err
			}
			if v.Mode.hasContent() {
				sides[i] = v
			}
		}
		if !sides[0].sameInGit(sides[1]) {
			changes = append(changes, change{path: path, old: sides[0], new: sides[1]})
		}
	}
	return changes, nil
}

// Diff returns Git's diff of some paths, from the copy to the tree as it is now. No attribute
// or setting of the repository can hide a file from it.
func (p *Past) Diff(ctx context.Context, paths []string) (string, error) {
	changes, err := p.changes(paths)
	if err != nil || len(changes) == 0 {
		return "", err
	}
	s, err := p.manager.store(ctx, p.now.origin)
	if err != nil {
		return "", err
	}
	blobs := append(blobsIn(p.Root, changes, oldSide), blobsIn(p.now.Root, changes, newSide)...)
	if err := s.add(ctx, blobs); err != nil {
		return "", err
	}
	dir, err := s.tempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	var diff strings.Builder
	err = s.writeDiff(ctx, dir, changes, &diff, "--find-renames")
	return strings.ToValidUTF8(diff.String(), "\uFFFD"), err
}
