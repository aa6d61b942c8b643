package viewer

// This file finds what a run's workspaces have changed, and adds up what reached the user's tree.

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
)

// totalPatch is the file that holds all that a run has published. It is made when it is asked for.
const totalPatch = "published.patch"

// The fates of a patch.
const (
	published       = "published"
	publishedInside = "published to the workspace around it"
	kept            = "kept as a patch" // which a later node may publish
	unpublished     = "not published"
)

// changesOf returns the output of an attempt's workspace or of its call to publish, which may be missing.
func changesOf(a *history.Attempt) state.Value {
	if a.Node != nil && a.Node.Function == workspace.PublishFunction {
		return a.Output
	}
	return a.Changes
}

// patchOf returns the path of the patch that an attempt has left, or "".
func patchOf(a *history.Attempt) string {
	path := changesOf(a).Get("patch").Text()
	if a.Error != nil && a.Node != nil && a.Node.Workspace != nil {
		return cmp.Or(path, a.Error.Patch)
	}
	return path
}

// fateOf says what became of an attempt's patch.
func fateOf(a *history.Attempt) string {
	switch {
	case a.Status != engine.Completed:
		return unpublished
	case a.Node.Workspace != nil && a.Node.Workspace.Mode != ir.Publish:
		return kept
	}
	for outer := a.Outer; outer != nil; outer = outer.Outer {
		isItsForEach := outer.Node.ForEach != nil && !outer.Instance.IsItem() // whose items have the workspaces
		if outer.Node.Workspace != nil && !isItsForEach {
			return publishedInside
		}
	}
	return published
}

// addChanges appends an attempt's patch, if it has left one.
func (fs *fields) addChanges(title string, a *history.Attempt) {
	if path := patchOf(a); path != "" {
		f := patchField(title, path, changesOf(a))
		f.Note = fateOf(a)
		*fs = append(*fs, f)
	}
}

// totalField returns the field of all that the run has published. It has no text if that is nothing.
func (f *fold) totalField() field {
	var paths []string
	for _, a := range f.patched {
		if fateOf(a) == published {
			paths = append(paths, changesOf(a).Get("paths").Texts()...)
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return field{
		Title: "All published changes",
		Note:  report.Count(len(paths), "file"),
		Text:  listPaths(paths),
		Form:  patchForm,
		File:  totalPatch,
	}
}

// changeFields returns the patches of the run's latest workspaces.
func (f *fold) changeFields() fields {
	var fs fields
	for _, a := range f.patched[max(0, len(f.patched)-maxTexts):] {
		fs.addChanges("Changes · "+report.Label(f.run.Graph, a.Instance), a)
		fs[len(fs)-1].Folded = true
	}
	return fs
}

// publications returns the names of the patches that the run has applied to the user's tree.
func (f *fold) publications() []string {
	var names []string
	seen := map[string]bool{} // a run applies a patch only once
	for _, a := range f.patched {
		name := filepath.Base(patchOf(a))
		if fateOf(a) == published && !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

// total returns one patch with the effect of those that are named.
func total(folder string, names []string) (io.ReadSeeker, error) {
	var paths []string
	byPath := map[string][]*gitdiff.File{}
	for _, name := range names {
		diffs, err := readPatch(filepath.Join(folder, name))
		if err != nil {
			return nil, err
		}
		for _, d := range diffs {
			paths = append(paths, pathOf(d))
			byPath[pathOf(d)] = append(byPath[pathOf(d)], d)
		}
	}
	slices.Sort(paths)
	var text strings.Builder
	for _, path := range slices.Compact(paths) {
		for _, d := range combine(byPath[path]) {
			text.WriteString(d.String())
		}
	}
	return strings.NewReader(text.String()), nil
}

func readPatch(path string) ([]*gitdiff.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	diffs, _, err := gitdiff.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return diffs, nil
}
