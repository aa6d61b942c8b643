package machine

// This file keeps the long streams of commands out of the state.
//
// The state holds a stand-in for such a stream: its two ends, around a note that
// names the file with all of it. A stand-in is copied about like any other text,
// and the run knows it again by its content. whole.go puts the stream back for
// whatever reads it.

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// The bounds on how much of one stream the state holds. See [Machine.streamLimits].
	MostStreamRoom  = 64 << 10
	leastStreamRoom = 1 << 10
	// streamSuffix ends the name of a stream's file.
	streamSuffix = ".stream"
)

// StreamNames are the members of a command's output that hold its streams.
var StreamNames = [...]string{"stdout", "stderr"}

// streamLimits returns [Work.StateBytes] for a command, and how much of one of its streams
// the state has room for. All commands and their items share half of maxStateBytes, so
// that what nobody reads leaves room for the rest.
func (m *Machine) streamLimits(t *Task) (stateBytes, room int) {
	room = cmp.Or(t.Node.Response.MaxBytes, MostStreamRoom)
	shares := float64(2 * len(StreamNames))
	for ; t != nil; t = t.scope.owner {
		shares *= float64(t.scope.graph.Commands)
		if t.each != nil {
			shares *= float64(len(t.each.items))
		}
		limit := m.limits(t.scope).MaxStateBytes
		stateBytes = max(stateBytes, limit)
		room = min(room, int(float64(limit)/max(shares, 1)))
	}
	return stateBytes, max(room, leastStreamRoom)
}

func StreamFile(text string) string { return HexDigest(text) + streamSuffix }

func HexDigest(text string) string {
	sum := digest(text)
	return hex.EncodeToString(sum[:])
}

// digest hashes a text without making a copy of it all.
func digest(text string) (sum [sha256.Size]byte) {
	hash := sha256.New()
	for piece := make([]byte, min(len(text), 32<<10)); text != ""; {
		n := copy(piece, text)
		hash.Write(piece[:n])
		text = text[n:]
	}
	hash.Sum(sum[:0])
	return sum
}

// An FileReader returns size bytes of a file among a run's artifacts, from offset on.
type FileReader func(name string, offset, size int64) (string, error)

// LostStreams returns, by name, the streams that were cut in a truncated output: those that
// say so. If neither does and guess is true, it returns those that are not empty.
func LostStreams(output state.Value, guess bool) map[string]event.Stream {
	marked := map[string]event.Stream{}
	unmarked := map[string]event.Stream{}
	for _, name := range StreamNames {
		text := output.Get(name).Text()
		if size, cut := clip.WholeSize(text); cut {
			marked[name] = event.Stream{Name: name, Bytes: size}
		} else if text != "" && guess {
			unmarked[name] = event.Stream{Name: name}
		}
	}
	if len(marked) == 0 {
		return unmarked
	}
	return marked
}

// A standIn is what a run knows of a text that stands for a stream.
type standIn struct {
	event.Stream
	command event.Instance
	// step is the last step of the root graph that was committed before the command.
	step int
	// artifacts is where the run kept its artifacts at the time.
	artifacts string
	// reference is true if the text is the path of File, an artifact of Bytes bytes
	// that holds the whole output, in which a stream may have been cut.
	reference bool
}

// standIns are found by [Run.standInKey].
type standIns map[[sha256.Size]byte]standIn

// standInKey identifies a text, whichever folder the run's artifacts have moved to.
func (r *Run) standInKey(text string) [sha256.Size]byte {
	if r.artifacts != "" {
		text = strings.ReplaceAll(text, r.artifacts+"/", "")
	}
	return digest(text)
}

// noteStandIns learns the stand-ins in the output of a command that has finished.
func (r *Run) noteStandIns(t *Task, streams []event.Stream) {
	note := func(text state.Value, stream event.Stream, reference bool) {
		if r.standIns == nil {
			r.standIns = standIns{}
		}
		r.standIns[r.standInKey(text.Text())] = standIn{stream, t.Instance, r.root.lastCommit(), r.artifacts, reference}
	}
	for _, stream := range streams {
		note(t.Output.Get(stream.Name), stream, false)
	}
	response := &t.Node.Response
	switch {
	case t.Node.Type != ir.CommandNode || t.fansOut() || response.JSON || response.MaxBytes > 0 || streams != nil:
	case response.Artifact:
		uri := t.Output.Get("uri")
		size := int64(t.Output.Get("bytes").Int())
		note(uri, event.Stream{Name: "output", File: filepath.Base(uri.Text()), Bytes: size}, true)
	case t.Output.Get("truncated").Bool(): // format 1 cut every stream at 64 KiB
		for name, stream := range LostStreams(t.Output, false) {
			note(t.Output.Get(name), stream, false)
		}
	}
}
