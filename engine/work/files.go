package work

// This file says where a run keeps what its work leaves on disk.

import "io"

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
