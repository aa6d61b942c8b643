package stream

// This file gives whatever reads the state all of each stream that it reads, or else a failure.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A FileReader returns size bytes of one of a run's files, from offset on.
type FileReader func(name string, offset, size int64) (string, error)

// A Reader puts the streams of a run back in the place of their stand-ins.
type Reader struct {
	Index *Index
	Files FileReader
	// Graph and Artifacts are the run's root graph and its artifact folder, as they are now.
	Graph     *ir.Graph
	Artifacts string
	// MaxBytes bounds the streams of one reading, taken together. It is the graph's maxStateBytes.
	MaxBytes int
}

// A Reading is the state as one node, route or result gets it.
type Reading struct {
	View state.Value
	// printed holds the bytes of each stream in View, which differ from its text where they are not UTF-8.
	printed map[state.Value]string
}

// Exactly is like [state.Value.Display], but gives a stream byte for byte.
func (r Reading) Exactly(v state.Value) string {
	if bytes, isStream := r.printed[v]; isStream {
		return bytes
	}
	return v.Display()
}

// Read returns view with each stream made whole that lies at one of paths, or inside it.
// The message of a failure begins with a verb, so that the caller can say who was reading.
func (r *Reader) Read(view state.Value, paths []state.Path) (Reading, *event.Failure) {
	if len(paths) == 0 || r.Index.Empty() && !slices.ContainsFunc(paths, namesPreview) {
		return Reading{View: view}, nil
	}
	// Look before loading, so that nothing is loaded in vain, and a failure can say how much is needed.
	uses := r.find(view, paths)
	if failure := r.check(uses); failure != nil {
		return Reading{}, failure
	}

	reading := Reading{printed: map[state.Value]string{}}
	whole := map[state.Value]state.Value{}
	for _, u := range uses {
		printed, err := r.load(u)
		if err != nil {
			return Reading{}, event.Failf(event.CodeStreamLost,
				"reads the %s of %q, whose file cannot be used: %v; %s", u.Name, u.Command, err, u.remedy())
		}
		value := state.String(printed)
		whole[u.text] = value
		reading.printed[value] = printed
	}
	reading.View = r.replaceAt(view, paths, func(u use) state.Value { return whole[u.text] })
	return reading, nil
}

// A use is a stand-in that was found in the state.
type use struct {
	standIn
	text state.Value
}

// find returns the stand-ins that paths lead to, each once.
func (r *Reader) find(view state.Value, paths []state.Path) []use {
	var uses []use
	seen := map[state.Value]bool{}
	r.replaceAt(view, paths, func(u use) state.Value {
		if !seen[u.text] {
			seen[u.text] = true
			uses = append(uses, u)
		}
		return u.text
	})
	return uses
}

// check returns why the streams cannot be read: one of them was not kept, or they are too long.
func (r *Reader) check(uses []use) *event.Failure {
	var total int64
	var largest use
	for _, u := range uses {
		if r.acceptedCut(u.standIn) > 0 {
			continue
		}
		if r.isLost(u.standIn) {
			return u.lost()
		}
		if u.isURI {
			continue
		}
		total += u.Bytes
		if u.Bytes > largest.Bytes {
			largest = u
		}
	}
	if total > int64(r.MaxBytes) {
		return event.Failf(event.CodeMaxStateBytes,
			"reads %d bytes that commands printed, over maxStateBytes (%d); the %s of %q takes %d",
			total, r.MaxBytes, largest.Name, largest.Command, largest.Bytes)
	}
	return nil
}

// load returns the text that takes the place of a stand-in.
func (r *Reader) load(u use) (string, error) {
	if u.isURI {
		return u.text.Text(), nil
	}
	if limit := r.acceptedCut(u.standIn); limit > 0 {
		return r.loadEnds(u, limit)
	}
	printed, err := r.Files(u.File, 0, u.Bytes)
	if err != nil {
		return "", err
	}
	if FileName(printed) != u.File {
		return "", errors.New("it has been changed")
	}
	return Relocate(printed, u.Artifacts, r.Artifacts), nil
}

// loadEnds returns the start and the end of a stream, in at most limit bytes.
func (r *Reader) loadEnds(u use, limit int) (string, error) {
	gap := clip.Gap(u.Bytes, "")
	if u.File == "" {
		return clip.Shorten(u.text.Text(), gap, limit), nil
	}
	half := int64(limit / 2)
	head, headErr := r.Files(u.File, 0, half)
	tail, tailErr := r.Files(u.File, u.Bytes-half, half)
	return clip.Shorten(head+gap+tail, gap, limit), cmp.Or(headErr, tailErr)
}

// Relocate makes the paths in a text follow a run's artifacts from one folder to another.
func Relocate(text, from, to string) string {
	if from == "" || from == to {
		return text
	}
	return strings.ReplaceAll(text, from+"/", to+"/")
}

// acceptedCut returns the length to which the graph now cuts a stream, or 0 if it does not.
// An author can accept a cut after the command has run, by giving its node a response.maxBytes.
func (r *Reader) acceptedCut(in standIn) int {
	n := in.Command.NodeIn(r.Graph)
	if n == nil || n.Type != ir.CommandNode {
		return 0
	}
	limit := n.Response.MaxBytes
	sizeIsKnown := !in.isURI && in.Bytes > 0
	if sizeIsKnown && in.Bytes <= int64(limit) {
		return 0
	}
	return limit
}

// isLost reports whether only the two ends of a stream were kept.
func (r *Reader) isLost(in standIn) bool {
	if !in.isURI {
		return in.File == ""
	}
	// The artifact is the output as indented JSON, whose last member says whether it was cut.
	const ending = "\"truncated\": true\n}"
	size := int64(len(ending))
	found, _ := r.Files(in.File, in.Bytes-size, size) // a node finds out for itself that an artifact is gone
	return found == ending
}

// lost returns the failure of reading a stream that was not kept.
func (in standIn) lost() *event.Failure {
	var size, why string
	if !in.isURI && in.Bytes > 0 {
		size = fmt.Sprintf(" (%d bytes)", in.Bytes)
	}
	if !in.isURI && in.Bytes > bounds.KeptStreamBytes {
		why = fmt.Sprintf("; a stream of over %d MiB is kept only if it fits in maxStateBytes",
			bounds.KeptStreamBytes>>20)
	}
	return event.Failf(event.CodeStreamLost,
		"reads the %s of %q%s, of which only the start and the end were kept%s; %s",
		in.Name, in.Command, size, why, in.remedy())
}

// remedy says how to get on without a stream.
func (in standIn) remedy() string {
	return fmt.Sprintf("fork the run at step %d to run the command again, "+
		"or give it a response.maxBytes to make do with the start and the end", in.Step)
}
