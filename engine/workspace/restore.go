package workspace

// This file puts a workspace's earlier work into a copy of a tree that may have changed since.

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

// restore applies a workspace's earlier work to a copy that has just been made.
// It leaves out the hunks that clash, and returns the changes that have such.
func (m *Manager) restore(
	ctx context.Context, w *engine.Workspace, kept *patch, tree string, blobs store,
) (clashed []change, err error) {
	p := &publication{Manager: m, store: blobs, patch: kept, root: tree, into: idOf(w.Parent), restoring: true}
	p.key = digest("restore " + w.ID)
	if err := removeAll(p.file("")); err != nil { // of a try that was cut off, on a copy since made anew
		return nil, err
	}
	err = p.run(ctx)
	return p.clashed, err
}

// restoreAll is [Manager.restore] for a worker that is not done yet. A file that clashes is put back as the worker had
// it, and returned with the version that it began from. So the clash comes up when it can be sent back: at the end.
func (m *Manager) restoreAll(
	ctx context.Context, w *engine.Workspace, kept *patch, tree string, blobs store,
) (behind map[string]version, err error) {
	clashed, err := m.restore(ctx, w, kept, tree, blobs)
	if err != nil || len(clashed) == 0 {
		return nil, err
	}
	behind = map[string]version{}
	overwrite := *kept
	overwrite.changes = nil
	for _, c := range clashed {
		behind[c.path] = c.old
		c.old, err = blobs.format.versionIn(tree, c.path)
		if err != nil {
			return nil, err
		}
		if !c.old.is(c.new) {
			overwrite.changes = append(overwrite.changes, c)
		}
	}
	_, err = m.restore(ctx, w, &overwrite, tree, blobs)
	return behind, err
}

// measureFrom makes the changes at some paths begin from other versions than those of the baseline.
func (d *delta) measureFrom(old map[string]version, b *baseline, tree string, f objectFormat) error {
	for path, v := range old {
		now, err := lstat(filepath.Join(tree, path))
		if err != nil {
			return err
		}
		c, err := b.compare(tree, path, now, f)
		if err != nil {
			return err
		}
		c.old = v
		d.changes = slices.DeleteFunc(d.changes, func(other change) bool { return other.path == path })
		if !c.old.is(c.new) {
			d.changes = append(d.changes, c)
		}
	}
	slices.SortFunc(d.changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return nil
}

// spareIgnored hides from a pass what the worker did to ignored files that the source has left alone.
func (p *copyPass) spareIgnored(ctx context.Context) error {
	inPatch := setOf(pathsOf(p.redone.changes))
	var paths []string
	for path, s := range p.to.stamps {
		_, inSourceToo := p.from.stamps[path]
		if !inSourceToo && !inPatch[path] && !s.Mode.isDir() && !p.Files[path].Visible {
			paths = append(paths, path)
		}
	}
	ignored, err := p.ignoredOf(ctx, paths, p.tree)
	if err != nil {
		return err
	}
	for _, path := range ignored {
		delete(p.to.stamps, path)
		for dir := parent(path); dir != ""; dir = parent(dir) { // a folder that the source lacks would go whole
			_, inSource := p.from.stamps[dir]
			_, wasFile := p.Files[dir]
			if !inSource && !wasFile && p.to.stamps[dir].Mode.isDir() {
				p.from.stamps[dir] = p.to.stamps[dir]
			}
		}
	}
	return nil
}
