// Package spec describes a job to each runner.
package spec

// A Job is Count steps that each add 1 to a counter, which the runner checks.
type Job struct {
	Count int
	// FanOut runs all steps at once, and not in a loop.
	FanOut bool
	// Ballast is the size of a string in the state that no step touches.
	Ballast int
	// Append is the size of a string that each step adds to a list.
	Append int
	// Cold skips the small job that a runner otherwise does first to warm up.
	Cold bool
}

// WarmUp returns the job that a runner does before the one it times.
func (j Job) WarmUp() Job { return Job{Count: 200, FanOut: j.FanOut} }
