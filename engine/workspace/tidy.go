package workspace

// This file deals with what an execution leaves behind.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Leftover is the work in a workspace that has not been closed.
type Leftover struct {
	ID   string // the workspace's
	Path string // of its copy, or of a patch
}

// Node returns the instance that the work belongs to.
func (l Leftover) Node(runID string) string { return parent(strings.TrimPrefix(l.ID, runID+"/")) }

// Copies lists the copies that may hold work of a run that is paused, was cancelled or crashed.
func (m *Manager) Copies() (copies []Leftover, err error) {
	p, err := m.readPool()
	for _, s := range p.all(func(s *slot) bool { return !idle(s) && s.Ready && !s.Parked && !s.Shared }) {
		copies = append(copies, Leftover{s.Users[0], m.tree(s)})
	}
	return copies, err
}

// Unpublished returns the paths of the run's work that has not reached the user's tree:
// the copies that are still open, the patches that were never published, and the ignored files that were kept.
func (m *Manager) Unpublished() ([]string, error) {
	copies, err := m.Copies()
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, c := range copies {
		paths = append(paths, c.Path)
	}
	dir := m.files.Dir(engine.Artifacts)
	artifacts, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, artifact := range artifacts {
		id, isPatch := strings.CutSuffix(artifact.Name(), ".patch")
		isUnpublished := isPatch && !exists(m.path((&publication{key: id}).claim())) && !exists(m.path(id+partSuffix))
		if isUnpublished || strings.HasSuffix(artifact.Name(), ignoredExtension) {
			paths = append(paths, filepath.Join(dir, artifact.Name()))
		}
	}
	return paths, nil
}

// Abandon saves the work in [Manager.Copies] as patches, for a run in dir that will not be resumed.
func (m *Manager) Abandon(ctx context.Context, dir string) (patches []Leftover, err error) {
	copies, err := m.Copies()
	// An inner workspace needs the copy around it, and has the longer id.
	slices.SortFunc(copies, func(a, b Leftover) int { return strings.Count(b.ID, "/") - strings.Count(a.ID, "/") })
	for _, c := range slices.DeleteFunc(copies, func(c Leftover) bool { return !isFolder(c.Path) }) {
		out, failure := m.Close(ctx, &engine.Workspace{ID: c.ID, Node: &ir.Node{}, Dir: dir}, false)
		err = cmp.Or(err, failure)
		if patch := out.Get("patch").Text(); patch != "" {
			patches = append(patches, Leftover{c.ID, patch})
		}
	}
	return patches, err
}

// Tidy frees the disk after an execution, and leaves all that a resume needs.
// Once a run has completed, that is only its patches and claims.
func (m *Manager) Tidy(ctx context.Context, run *engine.Run) error {
	if !exists(m.path(poolFile)) {
		return nil
	}
	if run.Status == engine.Completed {
		// Any that are left were cut off inside a subgraph whose failure was handled.
		if _, err := m.Abandon(ctx, run.Info.Dir); err != nil {
			return err
		}
	}
	unlock, err := m.lockScratch(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := m.readPool()
	if err != nil {
		return err
	}
	p.Slots = slices.DeleteFunc(p.Slots, func(s *slot) bool { return idle(s) || run.Status == engine.Completed })
	if err := m.save(poolFile, p); err != nil {
		return err
	}
	folders, _ := os.ReadDir(m.path(copiesFolder)) // also has those that a crash left half removed
	for _, folder := range folders {
		if p.find(func(s *slot) bool { return s.Name == folder.Name() }) == nil {
			err = cmp.Or(err, m.removeSlot(&slot{Name: folder.Name()}))
		}
	}
	if len(p.Slots) == 0 && run.Status == engine.Completed {
		err = cmp.Or(err, removeAll(m.path(storesFolder)), removeAll(m.path(copiesFolder)))
	}
	return err
}
