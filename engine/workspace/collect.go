package workspace

// This file takes a worker's changes out of its copy, so that the copy can be reused.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A record is what is left of a workspace that has been closed. It is durable
// before the copy is given up, and nothing is published but from a record.
type record struct {
	Patch string // the name of an artifact, or ""
	Slot  string // the name of the one that it had
	// Discarded are the changes that no patch holds.
	Discarded []string
	Bytes     int64
	// These cannot be in a patch.
	Special, Settings []string
	Submodules        []string // what the worker did to them, as phrases
	Ignored           ignoredWork
	Names             naming
}

func recordFile(id string) string { return digest(id) + ".closed" }

// closed returns the record of a workspace and its changes, which are nil if it has never been closed.
func (m *Manager) closed(id string) (r record, kept *patch, err error) {
	if found, err := m.load(recordFile(id), &r); err != nil || !found {
		return r, nil, err
	}
	kept = &patch{}
	if r.Patch != "" {
		kept, err = readPatch(m.artifact(r.Patch))
		if err != nil {
			return r, nil, err
		}
	}
	kept.ignored = r.Ignored
	kept.ignored.Archive = m.artifact(r.Ignored.Archive)
	for _, path := range r.Discarded {
		kept.changes = append(kept.changes, change{path: path})
	}
	if len(r.Discarded) > 0 {
		kept.changes[0].size = r.Bytes
	}
	return r, kept, nil
}

// checkRules returns an error if a worker's changes break a rule of its workspace.
func (r *record) checkRules(w *engine.Workspace, changes []change) error {
	all := slices.Concat(pathsOf(changes), r.Special, r.Settings)
	if readOnly(w.Node) && len(all) > 0 {
		return engine.Failf(engine.CodeScopeViolation,
			"it is read-only, but %s changed in its copy of the working tree", listPaths(all))
	}
	allowed, err := scopeOf(w)
	switch {
	case err != nil:
		return err
	case w.Node.Workspace.Mode == ir.Discard:
	case len(r.Special) > 0:
		return engine.Failf(engine.CodeScopeViolation,
			"it left %s, and only files and symbolic links can be published", listPaths(r.Special))
	case len(r.Settings) > 0:
		return engine.Failf(engine.CodeScopeViolation,
			"it changed %s, and Git's own files are never published", listPaths(r.Settings))
	case len(r.Submodules) > 0:
		return engine.Failf(engine.CodeScopeViolation,
			"it %s; that is recorded in Git's index, which is never published, so do it in your own tree",
			strings.Join(r.Submodules, ", and "))
	}
	return allowed.check(pathsOf(changes), r.Names)
}

// collect records the work in a workspace's copy, if it has one. The workspace
// keeps the copy until it is closed, in case the work is sent back.
func (m *Manager) collect(ctx context.Context, w *engine.Workspace, s *slot, ok bool) error {
	if s == nil || !s.Ready || s.Parked || s.Collected {
		return nil
	}
	err := m.record(ctx, w, s, ok)
	if errors.Is(err, fs.ErrPermission) { // the worker has made a file unreadable
		err = engine.AsFailure(err, engine.CodeProcessError)
	}
	if err != nil {
		return fmt.Errorf("cannot collect the changes in %s: %w", m.tree(s), err)
	}
	if err := m.point("recorded"); err != nil || !ok || s.Shared {
		return err
	}
	return m.updateSlot(ctx, w.ID, func(s *slot) { s.Collected = true })
}

// record saves what a worker changed in its copy: as a patch, unless the changes are to be discarded.
func (m *Manager) record(ctx context.Context, w *engine.Workspace, s *slot, ok bool) error {
	b, err := m.baseline(s)
	if err != nil {
		return err
	}
	blobs, err := m.storeFor(ctx, w)
	if err != nil {
		return err
	}
	tree := m.tree(s)
	d, err := b.delta(ctx, tree, blobs)
	if err != nil {
		return err
	}
	m.handOver(s, b, d.found)
	if err := d.measureFrom(s.Behind, b, tree, blobs.format); err != nil {
		return err
	}
	forced, err := m.addForced(ctx, w, b, tree, &d)
	if err != nil {
		return err
	}
	r := record{Slot: s.Name, Special: d.special, Names: b.Checkouts[0].Names}
	r.Submodules, err = b.checkSubmodules(ctx, tree, &d)
	if err != nil {
		return err
	}
	kept := &patch{changes: d.changes}
	// A repository inside the tree may be removed, but only as a whole.
	checkouts := slices.DeleteFunc(slices.Clone(b.Checkouts), func(c *checkout) bool {
		return !isFolder(filepath.Join(tree, c.Path))
	})
	for _, c := range checkouts {
		changed, err := c.changedSettings(ctx, tree)
		if err != nil {
			return err
		}
		r.Settings = append(r.Settings, changed...)
	}
	if ok && !w.HasGaps && w.Node.Workspace.Mode == ir.Discard && r.checkRules(w, d.changes) == nil {
		r.Discarded = pathsOf(d.changes)
		r.Bytes = kept.size()
		return m.save(recordFile(w.ID), r)
	}

	r.Ignored.ForceAdded = forced
	if err := m.keepIgnored(w.ID, tree, d, &r); err != nil {
		return err
	}
	if _, earlier, _ := m.closed(w.ID); earlier != nil {
		kept.bundles = earlier.bundles // a copy that was made anew lacks those commits
	}
	broken, err := m.saveCommits(ctx, checkouts, tree, kept)
	if err != nil {
		return err
	}
	r.Settings = slices.Compact(append(r.Settings, broken...))
	if len(kept.changes)+len(kept.bundles) > 0 {
		r.Patch, err = m.savePatch(ctx, blobs, kept, w.ID, s.Source, tree)
		if err != nil {
			return err
		}
	}
	return m.save(recordFile(w.ID), r)
}

// saveCommits adds to a patch a bundle for each repository in which the worker made commits. It returns
// the .git folders that the worker broke, which are no error, since that must not cost it its files.
func (m *Manager) saveCommits(ctx context.Context, checkouts []*checkout, tree string, kept *patch) ([]string, error) {
	var broken []string
	for _, c := range checkouts {
		write, err := c.newCommits(ctx, tree)
		if gitSaidNo(err) {
			broken = append(broken, join(c.Path, ".git"))
		} else if err != nil {
			return nil, err
		}
		if write == nil {
			continue
		}
		name, err := m.saveArtifact(".bundle", write)
		if err != nil {
			return nil, err
		}
		if made := (bundle{name, c.Path}); !slices.Contains(kept.bundles, made) {
			kept.bundles = append(kept.bundles, made)
		}
	}
	return broken, nil
}
