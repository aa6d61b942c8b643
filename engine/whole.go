package engine

// This file reads a value of a run for a caller outside it.

import (
	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/state"
)

// Whole returns the value at a path of a run's state, which may be missing. The state itself holds
// only the two ends of a command's long output; this has all of it, from the run's files.
func Whole(r *Run, files Files, p state.Path) (state.Value, error) {
	return machine.Whole(r, disk.Reader(files), p)
}
