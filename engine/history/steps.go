package history

// This file groups attempts by the step of the root graph that committed them.

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Step is what happened in one step of the root graph. In a ready graph each node is a step.
type Step struct {
	Number int
	// Committed is false for a last step whose writes have not reached the state.
	Committed bool
	StartedAt engine.Millis
	// Worked leaves out the time in which the run waited for a person, a provider or a resume.
	Worked time.Duration
	Usage  engine.Usage
	// Interventions are those since the step before.
	Interventions []Intervention
	// Attempts include those inside a forEach or a subgraph, in the order that they began.
	Attempts []*Attempt
	Routes   []Route
	Next     []string
}

// An Intervention is something that was done to a run from outside: a resume, a
// fork, a cancel that someone asked for, or the restoring of a checkpoint.
type Intervention struct {
	Type engine.EventType
	Time engine.Millis
	// Setup is nil for a cancel, and By says who asked for one.
	Setup *engine.Setup
	By    string
	// ParentStep is the step that a fork was made at.
	ParentStep int
	// HandedOver is true for a resume that takes over from a process which stopped for that purpose.
	HandedOver bool
}

// A Route is a way that a node's route went.
type Route struct {
	From engine.Instance
	Node *ir.Node
	// Case is as in [engine.RouteTaken].
	Case int
	To   []string
}

// Steps reads a stored run, and returns its steps. It also returns where the run's
// clock stands, for [Attempt.Worked].
func Steps(events iter.Seq2[*engine.Event, error]) ([]*Step, time.Duration, error) {
	g := grouping{uncommitted: map[string]*work{}}
	g.tracker.Began = g.add
	run, err := replay(events, g.observe)
	if err != nil {
		return nil, 0, err
	}
	if len(g.uncommitted) > 0 || len(g.interventions) > 0 {
		g.finishStep(g.committed+1, nil, run)
	}
	return g.steps, run.Active, nil
}

// A grouping gathers steps from events.
type grouping struct {
	tracker       Tracker
	steps         []*Step
	committed     int // the number of the latest step that was
	interventions []Intervention
	handedOver    bool // the latest execution has ended so
	// uncommitted is by the id of a root node.
	uncommitted map[string]*work
	attempts    int // how many have begun
}

// work is what has happened in one root node since it last committed.
type work struct {
	attempts []numbered
	routes   []Route
}

type numbered struct {
	*Attempt
	order int
}

func (g *grouping) workOf(in engine.Instance) *work {
	root := in.Segments()[0].ID
	if g.uncommitted[root] == nil {
		g.uncommitted[root] = &work{}
	}
	return g.uncommitted[root]
}

func (g *grouping) add(a *Attempt) {
	if a.Node == nil {
		return // it is in a step of RecalledSteps
	}
	g.attempts++
	w := g.workOf(a.Instance)
	w.attempts = append(w.attempts, numbered{a, g.attempts})
}

func (g *grouping) observe(e *engine.Event, run *engine.Run) {
	g.tracker.Observe(e, run)
	switch e.Type {
	case engine.RunStarted:
		if e.Setup.Checkpoint == nil {
			return
		}
		g.steps = RecalledSteps(e.Setup.Checkpoint)
		for _, step := range g.steps {
			if step.Committed {
				g.committed = step.Number
			}
		}
		g.intervene(e, run)
	case engine.RunEnded:
		g.handedOver = e.HandedOver
	case engine.RunResumed, engine.RunForked:
		g.intervene(e, run)
	case engine.CancelRequested:
		if e.By != "" {
			g.intervene(e, run)
		}
	case engine.StepCommitted:
		g.commit(e, run)
	}
}

func (g *grouping) intervene(e *engine.Event, run *engine.Run) {
	i := Intervention{Type: e.Type, Time: e.Time, Setup: e.Setup, By: e.By, ParentStep: run.ParentStep}
	i.HandedOver = g.handedOver && e.Type == engine.RunResumed
	g.handedOver = false
	g.interventions = append(g.interventions, i)
}

func (g *grouping) commit(e *engine.Event, run *engine.Run) {
	for _, taken := range e.Routes {
		from := e.Instance.Child(taken.From)
		w := g.workOf(from)
		w.routes = append(w.routes, Route{From: from, Node: from.NodeIn(run.Graph), Case: taken.Case, To: taken.To})
	}
	if e.Instance != "" {
		return
	}
	// What a new graph has dropped will never commit, so it goes with this step.
	roots := slices.Clone(e.Nodes)
	if len(roots) > 0 && len(g.interventions) > 0 {
		for _, id := range slices.Sorted(maps.Keys(g.uncommitted)) {
			if run.Task(engine.Instance("").Child(id)) == nil {
				roots = append(roots, id)
			}
		}
	}
	step := g.finishStep(e.Step, roots, run)
	step.Committed = true
	step.Next = e.Next
	g.committed = e.Step
}

// finishStep makes a step of what is uncommitted in the given root nodes or, given none, in all.
func (g *grouping) finishStep(number int, roots []string, run *engine.Run) *Step {
	if len(roots) == 0 {
		roots = slices.Sorted(maps.Keys(g.uncommitted))
	}
	step := &Step{Number: number, StartedAt: run.Updated, Interventions: g.interventions}
	g.interventions = nil
	g.steps = append(g.steps, step)

	var attempts []numbered
	for _, id := range roots {
		if w := g.uncommitted[id]; w != nil {
			attempts = append(attempts, w.attempts...)
			step.Routes = append(step.Routes, w.routes...)
			delete(g.uncommitted, id)
		}
	}
	slices.SortFunc(attempts, func(a, b numbered) int { return cmp.Compare(a.order, b.order) })
	for _, a := range attempts {
		step.Attempts = append(step.Attempts, a.Attempt)
		step.Usage = step.Usage.Plus(a.Usage)
	}
	if len(attempts) > 0 {
		step.StartedAt = attempts[0].StartedAt
		step.Worked = run.Active - attempts[0].From
	}
	return step
}
