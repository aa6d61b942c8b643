package workspace

// This file deals with the ignored files that are a worker's work all the same: those that it
// added to Git by force, which are published, and those that its file tools wrote, which are kept.

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// ignoredExtension ends the name of an artifact that holds ignored files.
const ignoredExtension = ".ignored.tar"

// forcedFile names the list of the force-added files in a workspace's copy or, for nil, in the user's tree.
// A publication does not touch the index, so without it the next worker's edit to such a file would be lost.
func forcedFile(w *engine.Workspace) string {
	if w == nil {
		return "forced"
	}
	return digest(w.ID) + ".forced"
}

// forcedIn returns the force-added files that the run has put in a tree, or in those that it was copied from.
func (m *Manager) forcedIn(w *engine.Workspace) ([]string, error) {
	paths, err := m.readList(forcedFile(w))
	if err != nil || w == nil {
		return paths, err
	}
	outer, err := m.forcedIn(w.Parent)
	return append(paths, outer...), err
}

// noteForced adds to [Manager.forcedIn] the files that a patch has created in a tree which ignores them.
func (m *Manager) noteForced(ctx context.Context, kept *patch, into *engine.Workspace, tree repo) error {
	created := slices.DeleteFunc(slices.Clone(kept.changes), func(c change) bool { return c.old.Mode != 0 })
	ignored, err := (&checkout{Source: tree}).ignores(ctx, tree.Root, pathsOf(created))
	if gitSaidNo(err) {
		return nil // the worker of the copy has broken its .git, and will be refused for that
	}
	if err != nil {
		return err
	}
	return m.addToList(forcedFile(into), ignored...)
}

// addForced moves the files that a workspace's worker added by force from the ignored paths of a
// delta to its changes, and returns them.
func (m *Manager) addForced(
	ctx context.Context, w *engine.Workspace, b *baseline, tree string, d *delta,
) ([]string, error) {
	known, err := m.readList(forcedFile(w))
	if err != nil {
		return nil, err
	}
	forced, err := b.forceAdded(ctx, tree, d.ignored, known)
	if err != nil {
		return nil, err
	}
	d.ignored = without(d.ignored, forced)
	// A copy that is made anew gets them from the patch, and has them in no index.
	if err := m.addToList(forcedFile(w), without(forced, known)...); err != nil {
		return nil, err
	}
	return forced, b.addChanges(ctx, d, tree, forced)
}

// forceAdded returns those of some ignored paths that are new, and that the worker has put in the index.
// One that was there at the start, as .env is, holds what is the user's, whoever adds it.
func (b *baseline) forceAdded(ctx context.Context, tree string, ignored, known []string) ([]string, error) {
	names := b.Checkouts[0].Names
	added := names.keys(known)
	asked := map[*checkout]bool{}
	var forced []string
	for _, path := range ignored {
		if _, existed := b.Files[path]; existed {
			continue
		}
		if c, _ := b.owner(path); !asked[c] {
			asked[c] = true
			out, err := c.in(tree).git().run(ctx, "ls-files", "-z", "--cached")
			if err != nil && !gitSaidNo(err) {
				return nil, err
			}
			for _, rel := range records(out, "\x00") {
				added[names.key(join(c.Path, rel))] = true
			}
		}
		if added[names.key(path)] {
			forced = append(forced, path)
		}
	}
	if len(forced) == 0 {
		return nil, nil
	}
	// Nor is it new if the worker has only changed how its name is spelt.
	existed := names.keys(slices.Collect(maps.Keys(b.Files)))
	for path, e := range b.Files {
		if e.Visible {
			delete(existed, names.key(path))
		}
	}
	return slices.DeleteFunc(forced, func(path string) bool { return existed[names.key(path)] }), nil
}

// keepIgnored saves, as a tar file, the ignored files that file tools wrote in a workspace.
func (m *Manager) keepIgnored(id, tree string, d delta, r *record) error {
	written, err := m.written(id)
	if err != nil {
		return err
	}
	// A tool may spell a name otherwise than the disk does.
	wasWritten := r.Names.keys(written)
	files := &Tree{Root: tree, dirty: map[string]version{}}
	for _, path := range d.ignored {
		if now := d.found.stamps[path].Mode; now.hasContent() && wasWritten[r.Names.key(path)] {
			files.dirty[path] = version{Mode: now}
			r.Ignored.Kept = append(r.Ignored.Kept, path)
		}
	}
	if len(files.dirty) > 0 {
		r.Ignored.Archive, err = m.saveArtifact(ignoredExtension, files.archive)
	}
	return err
}

// planIgnored tells the pass that makes a workspace's copy which ignored paths count, and whether to lend the rest.
func (m *Manager) planIgnored(w *engine.Workspace, pass *copyPass, last ignoredWork) (err error) {
	isFullCopy := len(pass.Files) > 0 && len(pass.loans()) == 0 // it is cheaper to keep than to remove
	pass.lend = m.mayBorrow(w) && !isFullCopy && last.Archive == ""
	pass.forced, err = m.forcedIn(w)
	return err
}

// restoreIgnored puts back in a new copy the ignored files that were kept when its workspace was last closed.
func (m *Manager) restoreIgnored(pass *copyPass, last ignoredWork) error {
	if last.Archive == "" {
		return nil
	}
	saved, err := os.Open(m.artifact(last.Archive))
	if err != nil {
		return err
	}
	defer saved.Close()
	root, err := os.OpenRoot(pass.tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for in := tar.NewReader(saved); ; {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = pass.unpack(root, pathIn(h), h, in)
		}
		if err != nil {
			return err
		}
	}
}

// ignoredWork is what became of the ignored files among a worker's work.
type ignoredWork struct {
	ForceAdded []string // they are among the changes
	Kept       []string // they are not, and are in Archive
	Archive    string   // the name of an artifact or, in a patch, its path
}

// addTo adds the members that are not empty to the output of a workspace.
func (w ignoredWork) addTo(out *state.Builder) {
	if len(w.ForceAdded) > 0 {
		out.Add("forceAdded", state.Strings(w.ForceAdded...))
	}
	if len(w.Kept) > 0 {
		out.Add("ignored", state.Strings(w.Kept...))
		out.Add("archive", state.String(w.Archive))
	}
}

// ignores returns those of some paths of the repository that are ignored, by the .gitignore
// files in dir or by the source's settings.
func (c *checkout) ignores(ctx context.Context, dir string, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// A leading colon would be read as magic.
	question := func(path string) string { return "./" + c.Names.composed(path) }
	var questions strings.Builder
	paths = slices.Sorted(slices.Values(paths)) // Git reloads its rules whenever the folder changes
	for _, path := range paths {
		questions.WriteString(question(path) + "\x00")
	}
	out, err := c.Source.at(dir).search(ctx, questions.String(), "check-ignore", "--no-index", "-z", "--stdin")
	ignored := setOf(records(out, "\x00"))
	return slices.DeleteFunc(paths, func(path string) bool { return !ignored[question(path)] }), err
}
