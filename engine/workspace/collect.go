package workspace

// This file takes a worker's changes out of its copy, so that the copy can be reused.

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A record is what is left of a workspace that has been closed. It is durable
// before the copy is given up, and nothing is published but from a record.
type record struct {
	Patch string // the name of an artifact, or ""
	// Discarded are the changes that no patch holds.
	Discarded []string
	Bytes     int64
	// These cannot be in a patch.
	Special, Settings []string
}

func recordFile(id string) string { return digest(id) + ".closed" }

// closed returns the record of a workspace and its changes, which are nil if it has never been closed.
func (m *Manager) closed(id string) (r record, kept *patch, err error) {
	if found, err := m.load(recordFile(id), &r); err != nil || !found {
		return r, nil, err
	}
	if r.Patch != "" {
		kept, err = readPatch(m.artifact(r.Patch))
		return r, kept, err
	}
	kept = &patch{}
	for _, path := range r.Discarded {
		kept.changes = append(kept.changes, change{path: path})
	}
	if len(kept.changes) > 0 {
		kept.changes[0].size = r.Bytes
	}
	return r, kept, nil
}

// verdict returns the rule that a worker's changes break.
func (r *record) verdict(w *engine.Workspace, changes []change) error {
	if all := slices.Concat(pathsOf(changes), r.Special, r.Settings); readOnly(w.Node) && len(all) > 0 {
		return engine.Failf(engine.CodeScopeViolation, "it is read-only, but %s changed in its copy of the working tree", named(all))
	}
	allowed, err := scopeOf(w)
	switch {
	case err != nil:
		return err
	case w.Node.Workspace.Mode == ir.Discard:
	case len(r.Special) > 0:
		return engine.Failf(engine.CodeScopeViolation, "it left %s, and only files and symbolic links can be published", named(r.Special))
	case len(r.Settings) > 0:
		return engine.Failf(engine.CodeScopeViolation, "it changed %s, and Git's own files are never published", named(r.Settings))
	}
	return allowed.check(pathsOf(changes))
}

// collect records the work in a workspace's copy, if it has one, and gives the copy up.
func (m *Manager) collect(ctx context.Context, w *engine.Workspace, ok bool) error {
	p, err := m.readPool()
	if err != nil {
		return err
	}
	s := p.of(w.ID)
	if s == nil || s.Parked {
		return nil
	}
	if s.Ready {
		if err := m.record(ctx, w, s, ok); err != nil {
			return fmt.Errorf("cannot collect the changes in %s: %w", m.tree(s), err)
		}
	}
	if err := m.point("recorded"); err != nil {
		return err
	}
	// A subgraph may carry on after a failure, and is then glad of what it built.
	return m.release(ctx, w.ID, s.Ready && w.Node.Type == ir.GraphNode)
}

func (m *Manager) record(ctx context.Context, w *engine.Workspace, s *slot, ok bool) error {
	b, err := m.baseline(s)
	if err != nil {
		return err
	}
	at, err := m.site(ctx, nil, w.Dir)
	if err != nil {
		return err
	}
	blobs, err := m.store(ctx, at.origin)
	if err != nil {
		return err
	}
	tree := m.tree(s)
	d, err := b.delta(ctx, tree, blobs)
	if err != nil {
		return err
	}
	m.handOver(s, b, d.found)
	r, kept := record{Special: d.special}, &patch{changes: d.changes}
	// A repository inside the tree may be removed, but only as a whole.
	checkouts := slices.DeleteFunc(slices.Clone(b.Checkouts), func(c *checkout) bool { return !isFolder(filepath.Join(tree, c.Path)) })
	for _, c := range checkouts {
		r.Settings = append(r.Settings, c.tampered(ctx, tree)...)
	}
	if ok && w.Node.Workspace.Mode == ir.Discard && r.verdict(w, d.changes) == nil {
		r.Discarded, r.Bytes = pathsOf(d.changes), int64(kept.output().Get("bytes").Int())
		return m.save(recordFile(w.ID), r)
	}

	if _, earlier, _ := m.closed(w.ID); earlier != nil {
		kept.bundles = earlier.bundles // a copy that was made anew lacks those commits
	}
	for _, c := range checkouts {
		write, err := c.newCommits(ctx, tree)
		if err != nil { // the worker broke its repository, which must not cost it its files
			r.Settings = append(r.Settings, join(c.Path, ".git"))
		}
		if write == nil {
			continue
		}
		name, err := m.saveArtifact(".bundle", write)
		if err != nil {
			return err
		}
		if made := (bundle{name, c.Path}); !slices.Contains(kept.bundles, made) {
			kept.bundles = append(kept.bundles, made)
		}
	}
	r.Settings = slices.Compact(r.Settings)
	if len(kept.changes)+len(kept.bundles) > 0 {
		if r.Patch, err = m.savePatch(ctx, blobs, kept, w.ID, s.Source, tree); err != nil {
			return err
		}
	}
	return m.save(recordFile(w.ID), r)
}
