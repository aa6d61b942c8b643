package engine

// This file is the contract between the engine and what keeps a run.

import (
	"io"
)

// A Store keeps the events of one run. The engine makes one call at a time.
// Any error stops the execution, which leaves the run as a crash would.
type Store interface {
	// Append adds events, which need not be durable yet. It must not keep the slice.
	Append(events []Event) error
	// Sync returns once all that was appended is durable, and this is still the
	// run's only writer. The engine calls it before each effect.
	Sync() error
}

// An Area is a folder of one run's files.
type Area string

// The areas.
const (
	Threads   Area = "threads"   // the conversations of agents
	Artifacts Area = "artifacts" // replies, named by their content
)

// Files keeps what a run holds outside its events. It is called from many goroutines.
type Files interface {
	// Dir returns the absolute path of an area, which need not exist yet.
	Dir(area Area) string
	// Put creates or replaces a private file in an area, atomically and durably.
	Put(area Area, name string, content io.Reader) error
}
