package viewer

// This file keeps a run together with its past: its attempts, and the ways that it took.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
)

// A fold is a run after some of its events.
type fold struct {
	run     *engine.Run
	tracker history.Tracker
	// Both hold attempts in the order that they began.
	attempts   []*history.Attempt
	byInstance map[engine.Instance][]*history.Attempt
	// tasks holds those of the attempts that have parts or are one. The run forgets a task at its node's next visit.
	tasks map[*history.Attempt]*engine.Task
	// patched holds the attempts that left a patch, in the order that they ended.
	patched []*history.Attempt

	ways map[way]int // how often each was taken
	// scheduled holds the nodes of each graph's latest step.
	scheduled map[engine.Instance][]string
}

// A way is a route's case or, with one of the indexes below, something else that leads on.
type way struct {
	from  engine.Instance
	index int
}

const (
	byEdges   = engine.ErrorCase - 1
	byBarrier = engine.ErrorCase - 2 // and downwards, by the index of the edge; from is the graph
)

func newFold(run *engine.Run) *fold {
	f := &fold{
		run:        run,
		byInstance: map[engine.Instance][]*history.Attempt{},
		tasks:      map[*history.Attempt]*engine.Task{},
		ways:       map[way]int{},
		scheduled:  map[engine.Instance][]string{},
	}
	f.tracker.Began = func(a *history.Attempt) {
		f.attempts = append(f.attempts, a)
		f.byInstance[a.Instance] = append(f.byInstance[a.Instance], a)
		if a.Outer != nil || a.Holds() {
			f.tasks[a] = run.Task(a.Instance)
		}
	}
	return f
}

// observe notes an event that the run has just applied.
func (f *fold) observe(e *engine.Event) {
	a := f.tracker.Observe(e, f.run)
	switch e.Type {
	case engine.NodeFinished, engine.NodeFailed:
		if patchOf(a) != "" {
			f.patched = append(f.patched, a)
		}
	case engine.StepStarted:
		f.scheduled[e.Instance] = e.Nodes
	case engine.StepRescheduled:
		f.scheduled[e.Instance] = e.Next
	case engine.StepCommitted:
		f.countWays(e)
	}
}

func (f *fold) countWays(commit *engine.Event) {
	scope := commit.Instance
	ids := commit.Nodes
	if len(ids) == 0 {
		ids = f.scheduled[scope]
	}
	for _, id := range ids {
		f.ways[way{scope.Child(id), byEdges}]++
	}
	for _, taken := range commit.Routes {
		from := scope.Child(taken.From)
		f.ways[way{from, taken.Case}]++
		if taken.Case == engine.ErrorCase { // an error route replaces the node's edges
			f.ways[way{from, byEdges}]--
		}
	}
	for _, edge := range commit.Joins {
		f.ways[way{scope, byBarrier - edge}]++
	}
}

// enclosing returns the forEach and graph nodes around an instance, outermost first, and then itself.
func enclosing(in engine.Instance) []engine.Instance {
	var levels []engine.Instance
	for ; in != ""; in = in.Outer() {
		levels = append(levels, in)
	}
	slices.Reverse(levels)
	return levels
}
