package engine

// This file moves the long streams of commands to files, and reads them back for the machine.

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/state"
)

// standInBytes is the size of the stand-in for a stream that is in a file.
const standInBytes = 4 << 10

// setAside returns the output of a command with a stand-in for each stream that has
// lost its middle, is too long for the state, or is not UTF-8.
func (r *runner) setAside(j *machine.Job, reply Reply, output state.Value) (state.Value, []Stream) {
	var streams []Stream
	var lost map[string]Stream
	if j.Work.Node.Response.MaxBytes == 0 && reply.Truncated {
		lost = machine.LostStreams(output, true)
	}
	for i, printed := range [...]string{reply.Text, reply.Stderr} {
		name := machine.StreamNames[i]
		value := output.Get(name)
		fits := value.Size() <= j.StreamRoom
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

		whose := fmt.Sprintf("%s of %q", name, j.Work.Instance)
		path := filepath.Join(r.files.Dir(r.streamArea()), stream.File)
		switch {
		case isLost:
			gap := clip.Gap(stream.Bytes, "the rest of the "+whose+" was not kept")
			value = shorten(value.Text(), gap, j.StreamRoom)
		case !fits:
			gap := clip.Gap(stream.Bytes, "the whole "+whose+" is in "+path)
			value = shorten(value.Text(), gap, min(j.StreamRoom, standInBytes))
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
	for _, name := range machine.StreamNames {
		if stream := output.Get(name); stream.Size() > w.KeptBytes() {
			short := shorten(stream.Text(), clip.Gap(int64(len(stream.Text())), ""), machine.MostStreamRoom)
			output = output.With(name, short).With("truncated", state.Bool(true))
		}
	}
	return output
}

// shorten returns the two ends of a text around gap, in about room bytes of JSON.
func shorten(text, gap string, room int) state.Value {
	for limit := room; ; limit /= 2 { // an escape takes up to six bytes
		short := state.String(clip.Shorten(text, gap, limit))
		if short.Size() <= room || limit <= len(gap) {
			return short
		}
	}
}

// saveStream returns the name of a new file that holds text, or "" if there is none to read
// back: the disk is full, or the run's [Files] keep nothing, as in the tests of a graph.
func (r *runner) saveStream(text string) string {
	name := machine.StreamFile(text)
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

func readerOf(files Files) machine.FileReader {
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
