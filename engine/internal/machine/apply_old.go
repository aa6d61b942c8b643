package machine

// This file folds [event.Setup.RetryFailed], which only runs of formats 1 and 2 have. No decision depends on it.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// retries reports whether a retry of handled failures goes back to any of problems.
func (r *Run) retries(problems []problem) bool {
	if r.format == 1 {
		problems = slices.DeleteFunc(slices.Clone(problems), func(p problem) bool { return p.inReadySubgraph })
	}
	return anyHandled(problems)
}

// reopenHandled is [Run.reopen] for the tasks whose failure was handled too.
func (r *Run) reopenHandled(tasks []*Task) {
	for _, t := range tasks {
		if t.Status.Ended() && t.Status != event.Failed && !r.retries(t.problems()) {
			continue
		}
		switch {
		case t.child == nil:
			r.reopenHandled(t.items)
		case t.mustStartOver():
			t.child = nil
		default:
			r.retryHandled(t.child)
		}
		r.tryAgain(t)
	}
}

// mustStartOver reports whether a retry runs a graph node's subgraph from its start, and not from where it stopped.
func (t *Task) mustStartOver() bool {
	if t.Status == event.Completed {
		return t.Node.Workspace != nil // its copy of the tree is gone
	}
	return t.Status.Ended() && !worthContinuing(t.child.tasks)
}

// worthContinuing reports whether a failed subgraph may end otherwise if it
// carries on. It cannot if it failed on a pure node or on a limit of its own.
func worthContinuing(tasks []*Task) bool {
	return slices.ContainsFunc(tasks, func(t *Task) bool {
		switch {
		case t.Status != event.Failed:
			return !t.Status.Ended()
		case t.inner() != nil:
			return worthContinuing(t.inner())
		case t.Node.Type == ir.FailNode:
			return len(t.Node.ResumeAt) > 0
		}
		return t.Node.Type != ir.SetNode && (t.Node.Type != ir.CallNode || t.effects)
	})
}

// retryHandled takes a graph back to its handled failures, and reopens them.
func (r *Run) retryHandled(s *scope) {
	if s.rewind != nil {
		r.rewindTo(s, s.rewind)
	}
	if s.graph.Ready {
		r.takeBackCommits(s, func(t *Task) bool { return r.retries(t.problems()) })
	}
	r.reopenHandled(s.tasks)
}
