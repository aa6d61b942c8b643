package viewer

// This file lays out a patch, or an agent's change of a file, as the page draws it.

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
)

// maxDiffLines is how many lines of a patch are drawn.
const maxDiffLines = 10000

// linkMode is Git's mode for a symbolic link.
const linkMode = 0o120000

// A fileDiff is the change of one file.
type fileDiff struct {
	Path    string `json:"path"`
	Note    string `json:"note,omitzero"`
	Added   int64  `json:"added"`
	Deleted int64  `json:"deleted"`
	Hunks   []hunk `json:"hunks"`
	// More counts the lines that are left out.
	More int `json:"more,omitzero"`
}

type hunk struct {
	// Old and New are the numbers of its first line on each side. Both are 0 if they are unknown.
	Old int64 `json:"old"`
	New int64 `json:"new"`
	// Lines each begin with " ", "+" or "-", or with a backslash for a remark.
	Lines []string `json:"lines"`
}

func pathOf(d *gitdiff.File) string { return cmp.Or(d.NewName, d.OldName) }

// layOutPatch returns the files of a patch. With an error it returns those before it.
func layOutPatch(patch string) ([]fileDiff, error) {
	diffs, _, err := gitdiff.Parse(strings.NewReader(patch))
	room := maxDiffLines
	var files []fileDiff
	for _, d := range diffs {
		f := fileDiff{Path: safe.Text(pathOf(d)), Note: noteOn(d)}
		room = f.addHunks(d.TextFragments, room)
		files = append(files, f)
	}
	return files, err
}

// noteOn says what the lines of a diff do not.
func noteOn(d *gitdiff.File) string {
	var notes []string
	switch {
	case d.IsNew:
		notes = append(notes, "new")
	case d.IsDelete:
		notes = append(notes, "deleted")
	case d.NewMode != 0 && d.NewMode != d.OldMode:
		notes = append(notes, fmt.Sprintf("mode %o to %o", d.OldMode.Perm(), d.NewMode.Perm()))
	}
	if d.IsBinary {
		notes = append(notes, "binary")
	}
	if cmp.Or(d.NewMode, d.OldMode) == linkMode {
		notes = append(notes, "symbolic link")
	}
	before, after := endings(d, gitdiff.OpDelete), endings(d, gitdiff.OpAdd)
	if before != "" && after != "" && before != after {
		notes = append(notes, before+" to "+after)
	}
	return strings.Join(notes, ", ")
}

// endings says how the added or the deleted lines of a diff end, which the page does not show.
// It returns "" if there are none.
func endings(d *gitdiff.File, op gitdiff.LineOp) string {
	ending := ""
	for _, fragment := range d.TextFragments {
		for _, line := range fragment.Lines {
			switch {
			case line.Op != op || line.NoEOL():
			case strings.HasSuffix(line.Line, "\r\n"):
				return "CRLF"
			default:
				ending = "LF"
			}
		}
	}
	return ending
}

// addHunks adds as many lines as there is room for, and returns the room that is left.
func (f *fileDiff) addHunks(fragments []*gitdiff.TextFragment, room int) int {
	for _, fragment := range fragments {
		f.Added += fragment.LinesAdded
		f.Deleted += fragment.LinesDeleted
		shown := fragment.Lines[:min(len(fragment.Lines), room)]
		f.More += len(fragment.Lines) - len(shown)
		room -= len(shown)
		h := hunk{Old: fragment.OldPosition, New: fragment.NewPosition}
		for _, line := range shown {
			h.Lines = append(h.Lines, strings.TrimSuffix(safe.Text(line.String()), "\n"))
			if line.NoEOL() {
				h.Lines = append(h.Lines, `\No newline at the end`)
			}
		}
		if h.Lines != nil {
			f.Hunks = append(f.Hunks, h)
		}
	}
	return room
}

// diffOfCall returns what a call of Pi's edit or write tool asked for, or nil for any other call.
func diffOfCall(call pi.Part) *fileDiff {
	const mostLines = 1000
	f := &fileDiff{Path: safe.Text(call.Args.Get("path").Text())}
	switch call.Tool {
	case "write":
		f.Note = "written whole"
		f.addHunks(compareTexts("", call.Args.Get("content").Text()), mostLines)
	case "edit":
		room := mostLines
		for _, edit := range editsOf(call.Args) {
			room = f.addHunks(compareTexts(edit.Get("oldText").Text(), edit.Get("newText").Text()), room)
		}
		for i := range f.Hunks {
			f.Hunks[i].Old, f.Hunks[i].New = 0, 0 // the call does not say where in the file its text is
		}
	}
	if f.Hunks == nil {
		return nil
	}
	return f
}

// editsOf returns the replacements of an edit call. Pi also takes the list as JSON in a
// string, one replacement in place of the list, and one beside it.
func editsOf(args state.Value) []state.Value {
	list := args.Get("edits")
	if list.Kind() == state.StringKind {
		list, _ = state.Parse([]byte(list.Text())) // what is no JSON holds no edit
	}
	var edits []state.Value
	for _, edit := range list.Items() {
		edits = append(edits, edit)
	}
	return append(edits, list, args)
}

// compareTexts returns the differences of two texts, which need not end their last lines.
func compareTexts(before, after string) []*gitdiff.TextFragment {
	lines := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(strings.TrimSuffix(text, "\n") + "\n")
	}
	diffs, _, _ := gitdiff.Parse(bytes.NewReader(diff.Diff("a", lines(before), "a", lines(after))))
	if len(diffs) == 0 { // they are equal
		return nil
	}
	return diffs[0].TextFragments
}
