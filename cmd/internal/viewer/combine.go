package viewer

// This file joins successive diffs of one file into one, without the file itself.

import (
	"cmp"
	"slices"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// combine joins each diff of a file with those that begin where it ends. More than one remains if something
// else changed the file in between. Workers may have finished in another order than they published in.
func combine(diffs []*gitdiff.File) []*gitdiff.File {
	var combined []*gitdiff.File
	for len(diffs) > 0 {
		chain := []*gitdiff.File{diffs[0]}
		diffs = diffs[1:]
		for i := 0; i < len(diffs); i++ {
			switch d := diffs[i]; {
			case follows(d, chain[len(chain)-1]):
				chain = append(chain, d)
			case follows(chain[0], d):
				chain = slices.Insert(chain, 0, d)
			default:
				continue
			}
			diffs = slices.Concat(diffs[:i], diffs[i+1:])
			i = -1 // one that was passed over may fit now
		}
		if joined := join(chain); joined != nil {
			combined = append(combined, joined)
		}
	}
	return combined
}

// follows reports whether next changes the very text that d leaves.
func follows(next, d *gitdiff.File) bool {
	return !d.IsBinary && !next.IsBinary && !next.IsNew && d.NewOIDPrefix != "" && d.NewOIDPrefix == next.OldOIDPrefix
}

// join returns the diff with the effect of a chain, or nil if that has none.
func join(chain []*gitdiff.File) *gitdiff.File {
	if len(chain) == 1 {
		return chain[0]
	}
	joined := *chain[0]
	var lines []gitdiff.Line
	for _, d := range chain {
		lines = overlay(lines, d.TextFragments)
		joined.NewMode = cmp.Or(d.NewMode, joined.NewMode)
	}
	last := chain[len(chain)-1]
	joined.NewName, joined.NewOIDPrefix, joined.IsDelete = last.NewName, last.NewOIDPrefix, last.IsDelete
	if joined.OldOIDPrefix != joined.NewOIDPrefix {
		joined.TextFragments = fragments(lines)
		return &joined
	}
	if joined.IsNew || cmp.Or(joined.NewMode, joined.OldMode) == joined.OldMode {
		return nil
	}
	return &gitdiff.File{OldName: last.OldName, NewName: last.NewName, OldMode: joined.OldMode, NewMode: joined.NewMode}
}

// overlay applies one more diff to the lines of a file, each of which is marked as kept, added or
// deleted so far. A line that no diff has shown is there too, with no text.
func overlay(lines []gitdiff.Line, hunks []*gitdiff.TextFragment) []gitdiff.Line {
	var result []gitdiff.Line
	var passed int64
	// next takes the next line that the file still has.
	next := func() (line gitdiff.Line) {
		for len(lines) > 0 && lines[0].Op == gitdiff.OpDelete {
			result = append(result, lines[0])
			lines = lines[1:]
		}
		passed++
		if len(lines) > 0 {
			line, lines = lines[0], lines[1:]
		}
		return line
	}
	for _, hunk := range hunks {
		for passed < hunk.OldPosition-1 {
			line := next()
			result = append(result, line)
		}
		for _, line := range hunk.Lines {
			switch line.Op {
			case gitdiff.OpContext:
				line.Op = next().Op
			case gitdiff.OpDelete:
				if next().Op == gitdiff.OpAdd {
					continue // the file never had it
				}
			}
			result = append(result, line)
		}
	}
	return append(result, lines...)
}

// fragments makes a hunk of each stretch of known lines that has a change.
func fragments(lines []gitdiff.Line) []*gitdiff.TextFragment {
	var all []*gitdiff.TextFragment
	var before, after int64 // lines of each side so far
	hunk := &gitdiff.TextFragment{}
	for _, line := range append(lines, gitdiff.Line{}) {
		if line.Line != "" {
			hunk.Lines = append(hunk.Lines, line)
			hunk.OldLines += oneIf(line.Old())
			hunk.NewLines += oneIf(line.New())
			continue
		}
		if slices.ContainsFunc(hunk.Lines, func(l gitdiff.Line) bool { return l.Op != gitdiff.OpContext }) {
			hunk.OldPosition = before + oneIf(hunk.OldLines > 0)
			hunk.NewPosition = after + oneIf(hunk.NewLines > 0)
			all = append(all, hunk)
		}
		before += hunk.OldLines + 1
		after += hunk.NewLines + 1
		hunk = &gitdiff.TextFragment{}
	}
	return all
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
