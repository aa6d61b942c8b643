package command

// This file collects what a command prints, in little memory however much that is.

import (
	"io"
	"os"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/internal/clip"
)

const (
	// memoryBytes is how much of a stream is held in memory while its command runs.
	memoryBytes = 1 << 20
	// endsBytes is what is left of a stream that is too long to keep.
	endsBytes = 64 << 10
)

// A collector takes in one stream. Its Write never fails.
type collector interface {
	io.Writer
	// Text returns the stream byte for byte, or else its two ends and true.
	Text() (text string, truncated bool)
}

func collectors(w *engine.Work) (stdout, stderr collector) {
	response := &w.Node.Response
	switch {
	case response.MaxBytes > 0:
		return &clip.Writer{Limit: response.MaxBytes}, &clip.Writer{Limit: response.MaxBytes}
	case response.JSON: // stderr then serves only to explain a failure
		return newSpool(w.KeptBytes()), &clip.Writer{Limit: endsBytes}
	}
	return newSpool(w.KeptBytes()), newSpool(w.KeptBytes())
}

// A spool collects a whole stream, unless that is longer than limit.
type spool struct {
	limit   int
	ends    clip.Writer
	start   []byte   // the first memoryBytes
	rest    *os.File // nil until start is full
	size    int
	dropped bool // only ends is left
}

func newSpool(limit int) *spool { return &spool{limit: limit, ends: clip.Writer{Limit: endsBytes}} }

func (s *spool) Write(p []byte) (int, error) {
	if !s.dropped && (s.size+len(p) > s.limit || s.keep(p) != nil) {
		s.drop()
	}
	return s.ends.Write(p)
}

func (s *spool) keep(p []byte) (err error) {
	s.size += len(p)
	fits := min(len(p), memoryBytes-len(s.start))
	s.start = append(s.start, p[:fits]...)
	if fits == len(p) {
		return nil
	}
	if s.rest == nil {
		s.rest, err = os.CreateTemp("", "pi-graph-stream-")
		if err != nil {
			return err
		}
		// With no name, the file goes when it is closed, or when this process is killed.
		if err := os.Remove(s.rest.Name()); err != nil {
			return err
		}
	}
	_, err = s.rest.Write(p[fits:])
	return err
}

// drop frees all but the two ends.
func (s *spool) drop() {
	if s.rest != nil {
		s.rest.Close()
	}
	s.start = nil
	s.rest = nil
	s.dropped = true
}

// Text may be called only once.
func (s *spool) Text() (text string, truncated bool) {
	defer s.drop()
	if s.dropped {
		return s.ends.Text()
	}
	var whole strings.Builder
	whole.Grow(s.size)
	whole.Write(s.start)
	if s.rest != nil {
		rest := int64(s.size - len(s.start))
		if _, err := io.CopyN(&whole, io.NewSectionReader(s.rest, 0, rest), rest); err != nil {
			return s.ends.Text()
		}
	}
	return whole.String(), false
}
