// Package stream keeps the long output of commands out of the state, and gives all of it to whatever reads it.
//
// A stream is what a command printed to stdout or stderr. If one is too long for the state, it
// goes to a file, and the state holds a stand-in for it: its two ends, around a note.
//
//	ok  pkg/a
//	[... cut from 200006 bytes; the whole stdout of "test" is in /…/artifacts/9f2c….stream ...]
//	FAIL pkg/z
//
// There are three steps:
//
//  1. When a command ends, the runner calls [SetAside], which makes the stand-ins.
//  2. When its event is applied, the run adds them to its [Index]. A stand-in is copied about
//     like any other text, and the index knows it again by its content.
//  3. Before a node, a route or the result reads the state, a [Reader] puts the streams back.
//     It fails if it cannot, so that cut text never passes for whole.
//
// The package is pure: its callers pass in the functions that write and read files.
package stream

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/state"
)

// The most and the least of one stream that the state makes room for.
const (
	MostRoom  = 64 << 10
	LeastRoom = 1 << 10
)

// Names are the members of a command's output that hold its streams.
var Names = [...]string{"stdout", "stderr"}

// FileName returns the name of the file that holds a stream. It is made from the content,
// so that a reader can tell whether the file has been changed.
func FileName(text string) string { return HexDigest(text) + ".stream" }

// HexDigest returns the SHA-256 of a text, in hex.
func HexDigest(text string) string {
	sum := digest(text)
	return hex.EncodeToString(sum[:])
}

// digest hashes a text piece by piece, so that a long one is never copied whole.
func digest(text string) [sha256.Size]byte {
	hash := sha256.New()
	piece := make([]byte, min(len(text), 32<<10))
	for text != "" {
		n := copy(piece, text)
		hash.Write(piece[:n])
		text = text[n:]
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// markedAsCut returns, by name, the streams in a command's output that have the note of a cut in them.
func markedAsCut(output state.Value) map[string]event.Stream {
	cut := map[string]event.Stream{}
	for _, name := range Names {
		if size, found := clip.WholeSize(output.Get(name).Text()); found {
			cut[name] = event.Stream{Name: name, Bytes: size}
		}
	}
	return cut
}
