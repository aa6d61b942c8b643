package workspace

// This file merges a patch with what the same run has published since the patch's copy was made.
//
// Only the run's own publications are merged with. A file counts as such if they lead, version by
// version, from the old side of the change to what the tree holds now. Any other file is the user's.

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine"
)

// A clash is the error for changes that overlap what the run has published meanwhile.
type clash struct{ changes []change }

func (c *clash) Error() string { return c.Unwrap().Error() }

func (c *clash) Unwrap() error {
	return engine.Failf(engine.CodeWorkspaceConflict,
		"its changes to %s overlap others that this run published after the copy was made",
		listPaths(pathsOf(c.changes)))
}

// merge makes the publication's patch fit its tree, or returns a conflict or a [clash]. A restoration
// instead leaves out the hunks that clash. It leaves the store with both sides of the patch.
func (p *publication) merge(ctx context.Context) error {
	misfits := slices.DeleteFunc(slices.Clone(p.patch.changes), p.fits)
	theirs, err := p.publishedOver(misfits)
	if err != nil {
		return err
	}
	if err := p.patch.load(ctx, p.store, p.root); err != nil || len(misfits) == 0 {
		return err
	}
	if err := p.store.add(ctx, blobsIn(p.root, theirs, newSide)); err != nil {
		return err
	}
	merged := *p.patch
	merged.changes = slices.Clone(merged.changes)
	merged.merged = pathsOf(misfits)
	for i, ours := range misfits {
		both, ok, err := p.store.merge(ctx, ours, theirs[i].new)
		if err != nil {
			return err
		}
		if !ok {
			p.clashed = append(p.clashed, ours)
		}
		merged.changes[slices.Index(merged.changes, ours)] = both
	}
	switch {
	case p.restoring:
		merged.changes = slices.DeleteFunc(merged.changes, func(c change) bool { return c.old.is(c.new) })
	case len(p.clashed) > 0:
		return &clash{p.clashed}
	default: // only a patch of what was really done can undo it
		name, err := p.savePatch(ctx, p.store, &merged, "merge of "+p.key, p.root, p.root)
		if err != nil {
			return err
		}
		merged.file = p.artifact(name)
	}
	p.setPatch(&merged)
	return nil
}

// publishedOver returns, for each of some changes, what the run has done to its path in the tree since
// its old side. If anything else has happened to one of the paths, it returns a conflict.
func (p *publication) publishedOver(changes []change) (theirs []change, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	history, err := p.history(p.into, setOf(pathsOf(changes)))
	if err != nil {
		return nil, err
	}
	var users []string
	for _, c := range changes {
		have, err := p.store.format.versionIn(p.root, c.path)
		if err != nil || have.is(c.old) || !leads(history[c.path], c.old, have) {
			users = append(users, c.path)
		}
		theirs = append(theirs, change{path: c.path, old: c.old, new: have})
	}
	if len(users) > 0 {
		return nil, conflict(users...)
	}
	return theirs, nil
}

// leads reports whether some of the changes to one path, taken in any order, turn one version into another.
func leads(changes []change, from, to version) bool {
	successors := map[string][]change{}
	for _, c := range changes {
		successors[c.old.ID] = append(successors[c.old.ID], c)
	}
	reached := map[version]bool{from: true}
	for queue := []version{from}; len(queue) > 0; queue = queue[1:] {
		if queue[0].is(to) {
			return true
		}
		for _, c := range successors[queue[0].ID] {
			if c.old.is(queue[0]) && !reached[c.new] {
				reached[c.new] = true
				queue = append(queue, c.new)
			}
		}
	}
	return false
}

// merge returns the change that adds ours to theirs, which is another successor of its old side.
// Unless all three are text files, and the hunks of the two are apart, it reports false, and the
// change has only those of our hunks that are.
//
// "git merge-file" would take two identical hunks for one. But two workers that each count 5 up to 6 meant 7.
func (s store) merge(ctx context.Context, ours change, theirs version) (both change, ok bool, err error) {
	base := ours.old
	nothing := change{path: ours.path, old: theirs, new: theirs}
	both = change{path: ours.path, old: theirs, new: ours.new}
	switch {
	case !base.Mode.isFile() || !ours.new.Mode.isFile() || !theirs.Mode.isFile():
		return nothing, false, nil
	case ours.new.hasModeOf(base):
		both.new.Mode = theirs.Mode
	case !theirs.hasModeOf(base):
		return nothing, false, nil
	}
	sides := []version{ours.new, theirs}
	diffs := make([]string, len(sides))
	for i, side := range sides {
		diffs[i], err = s.diff(ctx, base, side, 0)
		isBinary := side.ID != base.ID && !hunkHeader.MatchString(diffs[i])
		if err != nil || isBinary {
			return nothing, false, err
		}
	}
	var texts [3][]byte
	err = s.read(ctx, []string{base.ID, ours.new.ID, theirs.ID}, func(i int, content io.Reader) (err error) {
		texts[i], err = io.ReadAll(content)
		return err
	})
	if err != nil {
		return nothing, false, err
	}
	ourHunks := parseHunks(diffs[0], texts[1])
	theirHunks := parseHunks(diffs[1], texts[2])
	kept := apart(ourHunks, theirHunks)
	text := splice(texts[0], append(theirHunks, kept...))
	both.size = int64(len(text))
	both.new.ID, err = s.addLoose(bytes.NewReader(text))
	return both, len(kept) == len(ourHunks), err
}

func (v version) hasModeOf(other version) bool { return v.is(version{other.Mode, v.ID}) }

// diff returns Git's diff of two blobs, with so many lines of context.
func (s store) diff(ctx context.Context, from, to version, around int) (string, error) {
	return s.run(ctx, "diff", "--no-color", "--no-ext-diff", "--unified="+strconv.Itoa(around), from.ID, to.ID)
}

// A hunk replaces the lines of a text from start up to end, counted from 0.
type hunk struct {
	start, end int
	text       []byte
}

var hunkHeader = regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// parseHunks returns the hunks of a diff without context, which ends in the text after.
func parseHunks(diff string, after []byte) (hunks []hunk) {
	// A range without a count has one line. An empty one is named by the line before it.
	span := func(first, count string) (start, end int) {
		start, _ = strconv.Atoi(first) // the pattern allows only digits
		length, err := strconv.Atoi(count)
		if err != nil {
			length = 1
		}
		if length > 0 {
			start--
		}
		return start, start + length
	}
	lines := slices.Collect(bytes.Lines(after))
	for _, header := range hunkHeader.FindAllStringSubmatch(diff, -1) {
		start, end := span(header[1], header[2])
		from, to := span(header[3], header[4])
		hunks = append(hunks, hunk{start, end, slices.Concat(lines[from:to]...)})
	}
	return hunks
}

// apart returns those of our hunks that touch none of theirs. As in Git's merges, an unchanged
// line must lie between the two. Both lists are in order.
func apart(ours, theirs []hunk) (kept []hunk) {
	for _, h := range ours {
		for len(theirs) > 0 && theirs[0].end < h.start {
			theirs = theirs[1:]
		}
		if len(theirs) == 0 || h.end < theirs[0].start {
			kept = append(kept, h)
		}
	}
	return kept
}

// splice applies hunks that are apart to a text.
func splice(base []byte, hunks []hunk) (text []byte) {
	lines := slices.Collect(bytes.Lines(base))
	slices.SortFunc(hunks, func(a, b hunk) int { return a.start - b.start })
	next := 0
	for _, h := range hunks {
		text = append(text, slices.Concat(lines[next:h.start]...)...)
		text = append(text, h.text...)
		next = h.end
	}
	return append(text, slices.Concat(lines[next:]...)...)
}
