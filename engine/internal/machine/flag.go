package machine

// This file applies result.failIf, with which a graph flags a run that has found something.

import "github.com/pi-graph/pigraph/engine/event"

// Flagged reports whether the run has completed, and the result.failIf of its graph held.
func (r *Run) Flagged() bool { return r.Status == event.Completed && r.flagged }

// FlaggedBy returns the condition that flagged the run, for a person to read, or "".
func (r *Run) FlaggedBy() string {
	switch {
	case !r.Flagged():
		return ""
	case r.Graph.Result.FailIf == nil: // the run was taken from a mirror, and given another graph
		return "that of an earlier graph"
	}
	return r.Graph.Result.FailIf.String()
}

// judge tests the failIf of a graph that has finished.
func (m *Machine) judge() (flagged bool, failure *event.Failure) {
	root := m.run.root
	result := root.graph.Result
	if result.FailIf == nil {
		return false, nil
	}
	read, failure := m.read(root, m.run.State(), result.Compared())
	if failure != nil {
		return false, withSubject(failure, "the graph's failIf")
	}
	flagged, err := result.Flags(read.View)
	if err != nil {
		return false, event.Failf(event.CodeConditionFailed, "the graph's failIf cannot be decided: %v", err)
	}
	return flagged, nil
}
