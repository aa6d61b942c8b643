package machine

// This file defines a run, and what can be read from one. apply.go changes it.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Run is the fold of a run's events. The zero Run is ready for [Run.Apply],
// which alone moves it on. It is not safe for concurrent use.
type Run struct {
	ID    string
	Info  event.Info
	Graph *ir.Graph
	Input state.Value
	// Limits are the graph's, with the overrides of all resumes.
	Limits  ir.Limits
	Status  event.Status
	Failure *event.Failure // why the run failed
	Usage   event.Usage
	// ResumeAt is set if the run has paused for a provider, and is when a resume is worth trying.
	ResumeAt event.Millis
	// HandedOver is true if the run is cancelled only so that another process can carry on with it.
	HandedOver bool

	Created, Updated event.Millis
	// Active is the time that the run has taken, less what it spent waiting for
	// a person, a provider or a resume, and while the computer slept.
	Active time.Duration
	// Events counts the events applied.
	Events int
	// Parent and ParentStep say where a fork came from.
	Parent     string
	ParentStep int
	// Inherited is the part of Usage that a fork took over from its source.
	Inherited event.Usage
	// Rerun is set if the run draws on the results of an earlier one. See [Run.Reuse].
	Rerun *event.Rerun
	// StoppedAfter is set if the run has paused after this node, as it was told to.
	StoppedAfter event.Instance
	// NotStarted is true for a fork that has not been resumed yet.
	NotStarted bool

	root       *scope
	format     int                    // of the events since the latest [event.Setup]
	overrides  state.Value            // of Limits
	artifacts  string                 // the folder that references in the state point to
	firstEdits []event.Write          // of the state, made before any node was scheduled
	epoch      event.Millis           // when the latest execution began
	tries      map[event.Instance]int // how many attempts each instance has made
	setbacks   map[event.Instance]int // see [work.Work.Setbacks]
	uncached   map[string]int         // by node id; see [event.Request.Uncached]
	gates      map[*Task]int          // the open ones, each with the number of its event
	waiting    []*Task                // for a provider, in the order in which they began to
	busy       int                    // attempts that are running or waiting to be retried
	visits     visitLog

	reuse event.Reuse
	taken map[string]*event.Recall
	until event.Instance // the node to pause after, as long as that is still to come

	standIns stream.Index
	result   wholeResult
	flagged  bool // by the latest RunEnded event
}

// Step returns the number of the root graph's latest step, committed or not.
func (r *Run) Step() int { return r.root.step }

// State returns the root graph's state as of its latest commit.
func (r *Run) State() state.Value {
	v, _ := r.root.committed() // the run fails with the conflict, and v is the state short of it
	return v
}

// Result returns the part of the state that the graph gives as its result,
// which is missing if there is none.
func (r *Run) Result() state.Value { return r.wholeResult().Or(project(r.Graph, r.State())) }

// Gates returns the open gates, oldest first.
func (r *Run) Gates() []event.Gate {
	var gates []event.Gate
	for _, t := range r.gateTasks() {
		gates = append(gates, *t.Gate)
	}
	return gates
}

func (r *Run) gateTasks() []*Task {
	return slices.SortedFunc(maps.Keys(r.gates), func(a, b *Task) int { return cmp.Compare(r.gates[a], r.gates[b]) })
}

// Tasks returns the latest task of each root node scheduled so far, in file order.
func (r *Run) Tasks() []*Task { return r.root.latest() }

// Task returns the latest task of an instance, or nil.
func (r *Run) Task(in event.Instance) *Task {
	var t *Task
	for s := r.root; in != ""; s = t.child {
		if s == nil {
			return nil
		}
		var level event.Segment
		level, in = in.Cut()
		t = s.last[level.ID]
		if t == nil || level.Index >= len(t.items) {
			return nil
		}
		if level.Index >= 0 {
			t = t.items[level.Index]
		}
	}
	return t
}

// scope returns the root graph, or the subgraph that an instance is running, or nil.
func (r *Run) scope(in event.Instance) *scope {
	if in == "" {
		return r.root
	}
	if t := r.Task(in); t != nil && t.Status == event.Running {
		return t.child
	}
	return nil
}

// Waiting reports whether a gate is open and no attempt is under way, so that
// only an answer can move the run on.
func (r *Run) Waiting() bool { return r.busy == 0 && len(r.gates) > 0 && len(r.waiting) == 0 }

// Idle reports whether the run only waits, for a person or for a provider. It then needs no executor.
func (r *Run) Idle() bool { return r.busy == 0 && len(r.gates)+len(r.waiting) > 0 }

// Waits returns the models that agents wait for, each with its latest fault.
func (r *Run) Waits() []event.Wait {
	var waits []event.Wait
	for _, t := range r.waiting {
		i := slices.IndexFunc(waits, func(w event.Wait) bool { return w.Model == t.Failure.Model })
		if i < 0 {
			i = len(waits)
			waits = append(waits, event.Wait{Model: t.Failure.Model})
		}
		w := &waits[i]
		w.Code = t.Failure.Code
		w.Message = t.Failure.Message
		w.Until = t.retryAt
		w.Instances = append(w.Instances, t.Instance)
	}
	return waits
}

// project builds a graph's result from its state.
func project(g *ir.Graph, from state.Value) (result state.Value) {
	if g.Result.Bare {
		return from.Lookup(g.Result.Paths[0])
	}
	for _, p := range resultPaths(g, from) {
		if v := from.Lookup(p); v.Exists() {
			// Set fails only inside a list that the result already holds whole.
			if more, err := result.Set(p, v); err == nil {
				result = more
			}
		}
	}
	return result
}

// resultPaths returns the paths of a state that make up the result of g.
func resultPaths(g *ir.Graph, from state.Value) []state.Path {
	switch {
	case g.Result.Paths != nil:
		return g.Result.Paths
	case from.Get("result").Exists():
		return []state.Path{{"result"}}
	case from.Get("report").Exists():
		return []state.Path{{"report"}}
	case from.Get("outputs").Kind() == state.ObjectKind && from.Get("outputs").Len() == 1:
		return []state.Path{{"outputs"}}
	}
	return nil
}
