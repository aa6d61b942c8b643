package machine

// This file works out what a change of graph means for the work that a run has done.

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Impact says how far a run went as another graph would have gone.
type Impact struct {
	// Stale is true if the run has results that the other graph would not have given.
	Stale bool
	// Changed names the finished nodes that differ in it, as in "build/test". A run is also
	// stale, with none, if the graph starts from another state or leads another way.
	Changed []string
	// Step is the last step that is not stale. A fork from there runs all that changed.
	Step int
	// Idle is true if the other graph gives the run nothing more to do.
	Idle bool
}

// AtRetry asks [ImpactOf] for a run as it stands where a retry begins. See [Run.Retry].
const AtRetry = -2

// ImpactOf compares g with a run up to a step, as [Replay] takes it, or [AtRetry]. A route may read
// a stream from the run's files.
func ImpactOf(events iter.Seq2[*event.Event, error], files stream.FileReader, step int, g *ir.Graph) (Impact, error) {
	c := comparison{
		graph:         g,
		files:         files,
		changed:       map[*Task]int{},
		startedAfter:  map[event.Instance]int{},
		branchedAfter: never,
	}
	r, err := c.replay(events, step)
	if err != nil {
		return Impact{}, err
	}
	impact := Impact{Step: r.root.lastCommit(), Idle: r.root.idleUnder(g, router{r, c.files})}
	staleAfter := func(step int) {
		impact.Stale = true
		impact.Step = min(impact.Step, step)
	}
	if c.first != nil && !r.root.untouched() && !startsAlike(c.first, g) {
		staleAfter(0)
	}
	if c.branchedAfter != never {
		staleAfter(c.branchedAfter)
	}
	names := map[string]bool{}
	for t, finishedAfter := range c.changed {
		if t.Status.Ended() && !t.isRevised(g) { // a task that was reopened runs again
			names[t.name()] = true
			staleAfter(finishedAfter)
		}
	}
	impact.Changed = slices.Sorted(maps.Keys(names))
	return impact, nil
}

func (c *comparison) replay(events iter.Seq2[*event.Event, error], step int) (*Run, error) {
	if step != AtRetry {
		return replay(events, step, c.observe)
	}
	r, err := Replay(events, AllSteps)
	if err != nil {
		return nil, err
	}
	retry := r.Retry()
	switch {
	case retry == nil:
		return replay(events, AllSteps, c.observe)
	case !retry.InPlace:
		return replay(events, retry.Step, c.observe)
	}
	r, err = replay(events, AllSteps, c.observe)
	if err != nil {
		return nil, err
	}
	r.beginRetry(&event.Rerun{Failures: retry.Failures})
	maps.DeleteFunc(c.changed, func(t *Task, _ int) bool { return r.Task(t.Instance) != t })
	return r, nil
}

const never = math.MaxInt

// A comparison gathers the places at which a run's events differ from what a graph would give.
type comparison struct {
	graph *ir.Graph
	files stream.FileReader
	// first is the graph with which the run took its first step.
	first *ir.Graph
	// changed has the finished tasks whose nodes differ, with the last step that had committed by then.
	changed map[*Task]int
	// startedAfter has, for each graph, the root's last commit when its latest step began.
	// branchedAfter is that of the first step which graph would not have scheduled, or never.
	startedAfter  map[event.Instance]int
	branchedAfter int
}

// observe looks at an event before the run applies it.
func (c *comparison) observe(e *event.Event, r *Run) {
	if r.root == nil {
		return
	}
	if r.root.untouched() {
		c.first = r.Graph
	}
	if e.Type == event.NodeFinished || e.Type == event.NodeFailed {
		delete(c.changed, r.Task(e.Instance)) // it has been reopened
	}
	if r.Graph.Hash() == c.graph.Hash() {
		return
	}
	switch {
	case e.Type == event.NodeFinished, e.Type == event.NodeSkipped,
		e.Type == event.NodeFailed && e.Then == event.Handled:
		t := r.Task(e.Instance)
		if t != nil && t.differsIn(c.graph, e.Type == event.NodeFailed) {
			c.changed[t] = r.root.lastCommit()
		}
	case e.Type == event.StepStarted:
		c.startedAfter[e.Instance] = r.root.lastCommit()
	case e.Type == event.StepCommitted:
		s := r.scope(e.Instance)
		if s == nil || s.graph.Ready || c.branchedAfter <= c.startedAfter[e.Instance] {
			return
		}
		if g := s.graphIn(c.graph); g != nil && !g.Ready && !s.isDueUnder(g, router{r, c.files}) {
			c.branchedAfter = c.startedAfter[e.Instance]
		}
	}
}

// isDueUnder reports whether g, too, would have scheduled the step that is under way.
func (s *scope) isDueUnder(g *ir.Graph, routes router) bool {
	next, _, err := s.decideAgain(g, routes)
	return err == nil && sameIDs(next, s.due())
}

// name returns the task's instance without the positions of items.
func (t *Task) name() string {
	var outer event.Instance
	if owner := t.scope.owner; owner != nil {
		outer = event.Instance(owner.name())
		if ir.IsGenerated(owner.Node.ID) {
			outer = outer.Outer()
		}
	}
	return string(outer.Child(t.Node.Name()))
}

// differsIn reports whether the task, which succeeded or failed, may end otherwise under root.
func (t *Task) differsIn(root *ir.Graph, failed bool) bool {
	g := t.scope.graphIn(root)
	if g == nil || g.Node(t.Node.ID) == nil {
		return true
	}
	old := t.Node
	n := g.Node(t.Node.ID)
	switch {
	case failed && !state.Equal(withoutLabels(old), withoutLabels(n)):
		return true
	case t.startsOtherwise(root):
		return true
	case t.scope.graph.Reducers[old.Output.String()] != g.Reducers[old.Output.String()]:
		return true
	}
	for _, a := range old.Assign {
		if t.scope.graph.Reducers[a.Path.String()] != g.Reducers[a.Path.String()] {
			return true
		}
	}
	return !sameWork(old, n)
}

// startsOtherwise reports whether under root the task, whose node is there, would see another state.
func (t *Task) startsOtherwise(root *ir.Graph) bool {
	g := t.scope.graphIn(root)
	if g.Ready && !sameIDs(predecessors(t.Node), predecessors(g.Node(t.Node.ID))) {
		return true
	}
	owner := t.scope.owner
	if owner == nil {
		return false
	}
	now := owner.scope.graphIn(root).Node(owner.Node.ID)
	return !partsStartAlike(owner.Node, now) || owner.startsOtherwise(root)
}

// partsStartAlike reports whether the items or the subgraphs of two nodes begin with the same state.
func partsStartAlike(a, b *ir.Node) bool {
	sameInput := state.Equal(workOf(a).Get("input"), workOf(b).Get("input")) &&
		state.Equal(workOf(a).Get("forEach"), workOf(b).Get("forEach"))
	return sameInput && (a.Graph == nil || b.Graph != nil && startsAlike(a.Graph, b.Graph))
}

// isRevised reports whether a change of graph brings the task's result into line by itself,
// as it does in a step that has not committed. See [Run.revise].
func (t *Task) isRevised(root *ir.Graph) bool {
	g := t.scope.graphIn(root)
	if g == nil || g.Node(t.Node.ID) == nil || t.committed || !slices.Contains(t.scope.tasks, cmp.Or(t.each, t)) {
		return false
	}
	old := t.Node
	n := g.Node(t.Node.ID)
	if t.startsOtherwise(root) {
		return false
	}
	if n.Type == ir.SetNode {
		return true
	}
	return t.Status == event.Completed && state.Equal(workOf(old, "output"), workOf(n, "output"))
}

// graphIn returns the graph that stands in root where the scope's does in the run's, or nil.
func (s *scope) graphIn(root *ir.Graph) *ir.Graph {
	if s.owner == nil {
		return root
	}
	outer := s.parent().graphIn(root)
	if outer == nil || outer.Node(s.owner.Node.ID) == nil {
		return nil
	}
	return outer.Node(s.owner.Node.ID).Graph
}

// sameWork reports whether two nodes that succeed would give the same. The nodes of
// their subgraphs are not compared.
func sameWork(a, b *ir.Node) bool { return state.Equal(workOf(a), workOf(b)) }

// labels are the members of a node that only displays read.
var labels = []string{"title", "hidden"}

// workOf returns the members of a node's JSON that decide what it gives when it succeeds.
func workOf(n *ir.Node, ignored ...string) state.Value {
	doc := without(n.Doc, labels...)
	doc = without(doc, "retry", "onError", "limits", "idempotent", "fallbackModels", "cache")
	if n.Type == ir.FailNode { // it gives nothing; where it leads is compared like a route
		doc = without(doc, "message", "code", "resumeAt")
	}
	if n.ForEach != nil {
		doc = doc.With("forEach", without(doc.Get("forEach"), "maxItems", "maxConcurrency", "maxFailures"))
	}
	if n.Graph != nil {
		doc = doc.With("graph", without(n.Graph.Doc, "nodes", "name", "description", "limits", "statePolicy", "policy"))
	}
	return without(doc, ignored...)
}

// withoutLabels returns a node's JSON without what only displays read, in its subgraph too.
func withoutLabels(n *ir.Node) state.Value {
	doc := without(n.Doc, labels...)
	if n.Graph == nil {
		return doc
	}
	var nodes state.Builder
	for _, inner := range n.Graph.Nodes {
		nodes.Add(inner.ID, withoutLabels(inner))
	}
	return doc.With("graph", n.Graph.Doc.With("nodes", nodes.Object()))
}

func without(object state.Value, keys ...string) state.Value {
	for _, key := range keys {
		object = object.With(key, state.Value{})
	}
	return object
}

// startsAlike reports whether two graphs begin with the same state and schedule.
func startsAlike(a, b *ir.Graph) bool {
	return a.Ready == b.Ready && state.Equal(a.InitialState, b.InitialState) &&
		state.Equal(a.InputSchema.Defaults(), b.InputSchema.Defaults())
}

// idleUnder reports whether the scope would have nothing to run as an instance of g.
func (s *scope) idleUnder(g *ir.Graph, routes router) bool {
	if s.untouched() || g.Ready != s.graph.Ready {
		return false
	}
	if g.Ready {
		mayRun := func(n *ir.Node) bool { return s.completions[n.ID] == 0 && s.joinIsMet(g, n) }
		return !slices.ContainsFunc(g.Nodes, mayRun)
	}
	next, _, err := s.decideAgain(g, routes)
	return err == nil && len(next) == 0
}
