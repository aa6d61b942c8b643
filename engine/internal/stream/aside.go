package stream

// This file makes the stand-ins for the streams of a command that has ended.

import (
	"fmt"
	"path/filepath"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// standInBytes is the size of the stand-in for a stream that is in a file.
const standInBytes = 4 << 10

// A FileWriter stores a text under a name. It returns the file's path, or "" if it could not.
type FileWriter func(name, text string) (path string)

// SetAside returns the output of a command with a stand-in for each stream that takes more than
// room bytes, is not UTF-8, or has lost its middle. It also returns those streams.
func SetAside(
	w *work.Work, reply work.Reply, output state.Value, room int, save FileWriter,
) (state.Value, []event.Stream) {
	var streams []event.Stream
	lost := lostStreams(w, reply, output)
	for i, printed := range [...]string{reply.Text, reply.Stderr} {
		name := Names[i]
		value := output.Get(name)
		fits := value.Size() <= room
		stream, isLost := lost[name]
		if fits && !isLost && utf8.ValidString(printed) {
			continue
		}

		whose := fmt.Sprintf("%s of %q", name, w.Instance)
		if isLost {
			value = shorten(value.Text(), clip.Gap(stream.Bytes, "the rest of the "+whose+" was not kept"), room)
		} else {
			path := save(FileName(printed), printed)
			if path == "" {
				continue // the state takes it after all
			}
			size := int64(len(printed))
			stream = event.Stream{Name: name, Bytes: size, File: filepath.Base(path), Truncated: reply.Truncated}
			if fits {
				note := "\n[... not UTF-8; the exact " + whose + " is in " + path + " ...]\n"
				value = state.String(value.Text() + note)
			} else {
				gap := clip.Gap(size, "the whole "+whose+" is in "+path)
				value = shorten(value.Text(), gap, min(room, standInBytes))
			}
		}
		streams = append(streams, stream)
		output = output.With(name, value)
		if !fits {
			output = output.With("truncated", state.Bool(true))
		}
	}
	return output, streams
}

// lostStreams returns, by name, the streams that the executor could not keep whole. A cut that
// the node asked for with response.maxBytes is no loss.
func lostStreams(w *work.Work, reply work.Reply, output state.Value) map[string]event.Stream {
	if !reply.Truncated || w.Node.Response.MaxBytes > 0 {
		return nil
	}
	lost := markedAsCut(output)
	if len(lost) > 0 {
		return lost
	}
	// The executor has not said which stream it cut, so neither can be trusted.
	for _, name := range Names {
		if output.Get(name).Text() != "" {
			lost[name] = event.Stream{Name: name}
		}
	}
	return lost
}

// CutTo returns the output of a command with each stream cut that takes more than limit bytes
// as JSON, which may be six times its length.
func CutTo(output state.Value, limit int) state.Value {
	for _, name := range Names {
		stream := output.Get(name)
		if stream.Size() > limit {
			short := shorten(stream.Text(), clip.Gap(int64(len(stream.Text())), ""), MostRoom)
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
