package engine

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
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	ends "github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// keptStreamBytes is the longest stream that is kept whole, unless maxStateBytes is more.
	keptStreamBytes = 256 << 20
	// The bounds on how much of one stream the state holds. See [machine.streamLimits].
	mostStreamRoom  = 64 << 10
	leastStreamRoom = 1 << 10
	// standInBytes is the size of the stand-in for a stream that is in a file.
	standInBytes = 4 << 10
	// streamSuffix ends the name of a stream's file.
	streamSuffix = ".stream"
)

// streamNames are the members of a command's output that hold its streams.
var streamNames = [...]string{"stdout", "stderr"}

// streamLimits returns [Work.StateBytes] for a command, and how much of one of its streams
// the state has room for. All commands and their items share half of maxStateBytes, so
// that what nobody reads leaves room for the rest.
func (m *machine) streamLimits(t *Task) (stateBytes, room int) {
	room = cmp.Or(t.Node.Response.MaxBytes, mostStreamRoom)
	shares := float64(2 * len(streamNames))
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

// setAside returns the output of a command with a stand-in for each stream that has
// lost its middle, is too long for the state, or is not UTF-8.
func (r *runner) setAside(j *job, reply Reply, output state.Value) (state.Value, []Stream) {
	var streams []Stream
	var lost map[string]Stream
	if j.work.Node.Response.MaxBytes == 0 && reply.Truncated {
		lost = lostStreams(output, true)
	}
	for i, printed := range [...]string{reply.Text, reply.Stderr} {
		name := streamNames[i]
		value := output.Get(name)
		fits := value.Size() <= j.streamRoom
		stream, isLost := lost[name]
		if !isLost {
			if fits && utf8.ValidString(printed) {
				continue
			}
			stream = Stream{Name: name, Bytes: int64(len(printed)), Truncated: reply.Truncated}
			stream.File = r.saveStream(printed)
			if stream.File == "" {
				continue // the state takes it after all
			}
		}
		streams = append(streams, stream)

		whose := fmt.Sprintf("%s of %q", name, j.work.Instance)
		path := filepath.Join(r.files.Dir(r.streamArea()), stream.File)
		switch {
		case isLost:
			gap := ends.Gap(stream.Bytes, "the rest of the "+whose+" was not kept")
			value = shorten(value.Text(), gap, j.streamRoom)
		case !fits:
			gap := ends.Gap(stream.Bytes, "the whole "+whose+" is in "+path)
			value = shorten(value.Text(), gap, min(j.streamRoom, standInBytes))
		default:
			value = state.String(value.Text() + "\n[... not UTF-8; the exact " + whose + " is in " + path + " ...]\n")
		}
		output = output.With(name, value)
		if !fits {
			output = output.With("truncated", state.Bool(true))
		}
	}
	return output, streams
}

// withinKept returns the output of a command with each stream cut that takes more than
// [Work.KeptBytes] as JSON, which may be six times its length.
func withinKept(w *Work, output state.Value) state.Value {
	for _, name := range streamNames {
		if stream := output.Get(name); stream.Size() > w.KeptBytes() {
			short := shorten(stream.Text(), ends.Gap(int64(len(stream.Text())), ""), mostStreamRoom)
			output = output.With(name, short).With("truncated", state.Bool(true))
		}
	}
	return output
}

// shorten returns the two ends of a text around gap, in about room bytes of JSON.
func shorten(text, gap string, room int) state.Value {
	for limit := room; ; limit /= 2 { // an escape takes up to six bytes
		short := state.String(ends.Shorten(text, gap, limit))
		if short.Size() <= room || limit <= len(gap) {
			return short
		}
	}
}

// saveStream returns the name of a new file that holds text, or "" if there is none to read
// back: the disk is full, or the run's [Files] keep nothing, as in the tests of a graph.
func (r *runner) saveStream(text string) string {
	name := streamFile(text)
	err := r.files.Put(r.streamArea(), name, strings.NewReader(text))
	if err != nil || !exists(filepath.Join(r.files.Dir(r.streamArea()), name)) {
		return ""
	}
	return name
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// streamArea returns where streams are kept. Artifacts outlive a run that is not stored,
// and its streams should not, so they then go with its conversations.
func (r *runner) streamArea() Area {
	if r.Store == nil {
		return Threads
	}
	return Artifacts
}

func streamFile(text string) string { return hexDigest(text) + streamSuffix }

func hexDigest(text string) string {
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

// An artifactReader returns size bytes of a file among a run's artifacts, from offset on.
type artifactReader func(name string, offset, size int64) (string, error)

func readerOf(files Files) artifactReader {
	return func(name string, offset, size int64) (string, error) {
		if files == nil {
			return "", os.ErrNotExist
		}
		path := filepath.Join(files.Dir(Artifacts), filepath.Base(name))
		if other := filepath.Join(files.Dir(Threads), filepath.Base(name)); exists(other) { // see [runner.streamArea]
			path = other
		}
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		var text strings.Builder
		text.Grow(int(size))
		_, err = io.CopyN(&text, io.NewSectionReader(file, offset, size), size)
		return text.String(), err
	}
}

// lostStreams returns, by name, the streams that were cut in a truncated output: those that
// say so. If neither does and guess is true, it returns those that are not empty.
func lostStreams(output state.Value, guess bool) map[string]Stream {
	marked := map[string]Stream{}
	unmarked := map[string]Stream{}
	for _, name := range streamNames {
		text := output.Get(name).Text()
		if size, cut := ends.WholeSize(text); cut {
			marked[name] = Stream{Name: name, Bytes: size}
		} else if text != "" && guess {
			unmarked[name] = Stream{Name: name}
		}
	}
	if len(marked) == 0 {
		return unmarked
	}
	return marked
}

// A standIn is what a run knows of a text that stands for a stream.
type standIn struct {
	Stream
	command Instance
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
func (r *Run) noteStandIns(t *Task, streams []Stream) {
	note := func(text state.Value, stream Stream, reference bool) {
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
		note(uri, Stream{Name: "output", File: filepath.Base(uri.Text()), Bytes: size}, true)
	case t.Output.Get("truncated").Bool(): // format 1 cut every stream at 64 KiB
		for name, stream := range lostStreams(t.Output, false) {
			note(t.Output.Get(name), stream, false)
		}
	}
}
