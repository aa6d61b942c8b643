package stream

// This file remembers which texts in a run's state are stand-ins.

import (
	"crypto/sha256"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Index knows the stand-ins of one run. The zero Index is empty.
type Index struct {
	standIns map[[sha256.Size]byte]standIn // by key
}

// An Origin says where in a run a stream was printed.
type Origin struct {
	Command event.Instance
	// Step is the last step of the root graph that was committed before the command.
	Step int
	// Artifacts is the folder in which the run kept its artifacts at the time.
	Artifacts string
}

// A standIn is what is known of a text that stands for a stream.
type standIn struct {
	event.Stream
	Origin
	// isURI is true if the text is only the path of an artifact, which holds a command's whole output.
	// A reader gets the path as it is, but not if a stream in that output was cut.
	isURI bool
}

// key identifies a text, whichever folder the run's artifacts have moved to.
func key(text, artifacts string) [sha256.Size]byte {
	if artifacts != "" {
		text = strings.ReplaceAll(text, artifacts+"/", "")
	}
	return digest(text)
}

// Empty reports whether the run has no stand-in, as most have not.
func (x *Index) Empty() bool { return x.standIns == nil }

// Add learns the stand-ins in the output of a command node. streams are those that [SetAside] returned.
func (x *Index) Add(n *ir.Node, output state.Value, streams []event.Stream, from Origin) {
	for _, s := range streams {
		x.add(output.Get(s.Name), standIn{Stream: s, Origin: from})
	}
	if streams != nil || n.Response.JSON || n.Response.MaxBytes > 0 {
		return
	}
	if n.Response.Artifact {
		uri := output.Get("uri")
		s := event.Stream{Name: "output", File: filepath.Base(uri.Text()), Bytes: int64(output.Get("bytes").Int())}
		x.add(uri, standIn{Stream: s, Origin: from, isURI: true})
	} else if output.Get("truncated").Bool() { // format 1 cut every stream at 64 KiB, and kept no file
		for name, s := range markedAsCut(output) {
			x.add(output.Get(name), standIn{Stream: s, Origin: from})
		}
	}
}

func (x *Index) add(text state.Value, in standIn) {
	if x.standIns == nil {
		x.standIns = map[[sha256.Size]byte]standIn{}
	}
	x.standIns[key(text.Text(), in.Artifacts)] = in
}

// find returns what v stands for, if it is a stand-in. artifacts is the run's folder now.
func (x *Index) find(v state.Value, artifacts string) (standIn, bool) {
	if v.Kind() != state.StringKind || x.Empty() {
		return standIn{}, false
	}
	in, found := x.standIns[key(v.Text(), artifacts)]
	return in, found
}
