package engine

// This file is the contract between the engine and what keeps a run.

// A Store keeps the events of one run. The engine makes one call at a time.
// Any error stops the execution, which leaves the run as a crash would.
type Store interface {
	// Append adds events, which need not be durable yet. It must not keep the slice.
	Append(events []Event) error
	// Sync returns once all that was appended is durable, and this is still the
	// run's only writer. The engine calls it before each effect.
	Sync() error
}
