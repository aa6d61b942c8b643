package machine

// This file lets a new graph decide what is next in a run that is under way.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A committedStep is all that it takes to decide again what follows a step.
type committedStep struct {
	graph *ir.Graph // nil if there is no such step, or the run was restored after it
	tasks []*Task
	joins []firedJoin
	state state.Value // with the step's writes, and without a fork's edits
	// arrived is set when the graph is replaced. See [scope.arrivedBefore].
	arrived map[string]map[string]int
}

// A firedJoin is a barrier that fired, with the sources that had arrived at it.
type firedJoin struct {
	edge    *ir.Edge
	sources []string
}

// arrivedBefore returns what waited at each barrier before the previous step, by [sourcesKey].
func (s *scope) arrivedBefore() map[string]map[string]int {
	if s.previous.arrived != nil || s.previous.graph == nil {
		return s.previous.arrived
	}
	counts := map[*ir.Edge]map[string]int{}
	before := map[string]map[string]int{}
	for _, e := range s.graph.Edges {
		if e.IsBarrier() {
			counts[e] = map[string]int{}
			maps.Copy(counts[e], s.arrived[e])
			before[sourcesKey(e)] = counts[e]
		}
	}
	for _, join := range s.previous.joins {
		for _, id := range join.sources {
			counts[join.edge][id]++
		}
	}
	for _, t := range s.previous.tasks {
		for _, e := range t.Node.Out {
			if counts[e] != nil {
				counts[e][t.Node.ID]--
			}
		}
	}
	return before
}

// reschedulings returns the events that make g decide what is due in the scope, which fits g,
// and in the subgraphs under way in it. It changes nothing, and refuses to drop finished work.
func (s *scope) reschedulings(g *ir.Graph, routes router) ([]event.Event, error) {
	// A root also looks untouched once a change of graph has dropped all of its first step.
	if s.untouched() && !s.graphChanged {
		return nil, nil
	}
	var events []event.Event
	var dropped []string
	if s.graphChanged || g != s.graph {
		e, changes, err := s.rescheduling(g, routes)
		if err != nil {
			return nil, err
		}
		if changes {
			events = append(events, e)
			dropped = e.Nodes
		}
	}
	for _, t := range s.tasks {
		if slices.Contains(dropped, t.Node.ID) {
			continue
		}
		for _, part := range t.withItems() {
			if part.child == nil || part.Status.Ended() && part.Status != event.Failed || part.held != nil {
				continue
			}
			inner, err := part.child.reschedulings(g.Node(t.Node.ID).Graph, routes)
			if err != nil {
				return nil, err
			}
			events = append(events, inner...)
		}
	}
	return events, nil
}

// rescheduling returns the scope's own event, and whether that changes anything.
func (s *scope) rescheduling(g *ir.Graph, routes router) (e event.Event, changes bool, err error) {
	e = event.Event{Type: event.StepRescheduled, Instance: s.instance()}
	if g.Ready {
		for _, t := range s.tasks {
			if !t.committed && !t.hasResults() && !s.joinIsMet(g, g.Node(t.Node.ID)) {
				e.Nodes = append(e.Nodes, t.Node.ID)
			}
		}
		return e, len(e.Nodes) > 0, nil
	}
	e.Next, e.Arrived, err = s.decideAgain(g, routes)
	if err != nil {
		return e, false, err
	}
	var next targets
	next.add(e.Next)
	for _, t := range s.tasks {
		if next.has(t.Node.ID) {
			continue
		}
		if t.hasResults() {
			return e, false, s.cannotCarryOn(t.Node.ID, "has results in the step under way, and is no longer due in it")
		}
		e.Nodes = append(e.Nodes, t.Node.ID)
	}
	changes = !sameIDs(e.Next, s.due()) || !maps.EqualFunc(e.Arrived, s.arrivedByIndex(), maps.Equal)
	return e, changes, nil
}

// joinIsMet reports whether n, a node of the ready graph g or nil, may run by now.
func (s *scope) joinIsMet(g *ir.Graph, n *ir.Node) bool {
	if n == nil || !g.Reaches(n) {
		return false
	}
	for _, e := range n.In {
		if slices.ContainsFunc(e.From, func(id string) bool { return s.awaits(g, e, id) }) {
			return false
		}
	}
	return true
}

// due returns the nodes of the step that is under way, or else of the next.
func (s *scope) due() []string {
	ids := slices.Clone(s.pending)
	for _, t := range s.tasks {
		ids = append(ids, t.Node.ID)
	}
	return ids
}

func sameIDs(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (s *scope) arrivedByIndex() map[int]map[string]int {
	byIndex := map[int]map[string]int{}
	for e, arrived := range s.arrived {
		byIndex[e.Index] = arrived
	}
	return byIndex
}

// lastCommit returns the number of the scope's last committed step.
func (s *scope) lastCommit() int {
	if len(s.tasks) > 0 && !s.graph.Ready {
		return s.step - 1
	}
	return s.step
}

// decideAgain returns the nodes that g schedules after the last committed step, and the
// arrivals that then wait at its barriers.
func (s *scope) decideAgain(g *ir.Graph, routes router) ([]string, map[int]map[string]int, error) {
	var next targets
	if s.lastCommit() == 0 {
		next.add(g.Entry)
		return next.ids, nil, nil
	}
	if s.previous.graph == nil { // a checkpoint does not say how the run came here
		for _, id := range s.due() {
			if g.Node(id) == nil {
				return nil, nil, s.cannotCarryOn(id, "is due to run, and is gone")
			}
		}
		return s.due(), s.arrivedByIndex(), nil
	}

	again := s.previousUnder(g)
	var decision event.Event
	err := again.decideNext(&decision, func(n *ir.Node) (event.RouteTaken, error) {
		if state.Equal(routeDoc(s.previous.graph, n.ID), routeDoc(g, n.ID)) {
			return routes.follow(s, n.Route, s.previous.state) // an edit does not change a route that was taken
		}
		return routes.follow(s, n.Route, s.state)
	})
	if err != nil {
		return nil, nil, err
	}
	again.arriveAll()
	for _, index := range decision.Joins {
		again.consume(again.edge(index))
	}
	next.add(decision.Next)
	for _, t := range s.previous.tasks {
		if g.Node(t.Node.ID) != nil {
			continue
		}
		successors, known := s.successorsOfGone(g, t.Node)
		if !known {
			return nil, nil, s.cannotCarryOn(t.Node.ID, "ran last, and is gone, so nothing says what follows it")
		}
		next.add(successors)
	}
	return next.ids, again.arrivedByIndex(), nil
}

// previousUnder returns a stand-in for the scope as an instance of g, with the previous step about to commit.
func (s *scope) previousUnder(g *ir.Graph) *scope {
	again := &scope{graph: g}
	earlier := maps.Clone(s.completions)
	for _, t := range s.previous.tasks {
		earlier[t.Node.ID]--
		if n := g.Node(t.Node.ID); n != nil {
			again.tasks = append(again.tasks, &Task{Instance: t.Instance, Node: n, Status: t.Status})
		}
	}
	before := s.arrivedBefore()
	for _, e := range g.Edges {
		if !e.IsBarrier() {
			continue
		}
		arrived, existed := before[sourcesKey(e)]
		if !existed {
			arrived = unconsumed(e, earlier)
		}
		for id, times := range arrived {
			if times > 0 {
				again.arrive(e, id, times)
			}
		}
	}
	return again
}

// unconsumed returns what waits at a barrier that has fired as often as these completions allow.
func unconsumed(e *ir.Edge, completions map[string]int) map[string]int {
	least := slices.MinFunc(e.From, func(a, b string) int { return cmp.Compare(completions[a], completions[b]) })
	waiting := map[string]int{}
	for _, id := range e.From {
		if times := completions[id] - completions[least]; times > 0 {
			waiting[id] = times
		}
	}
	return waiting
}

// routeDoc returns a node's route as it is written, which is missing if it has none.
func routeDoc(g *ir.Graph, id string) state.Value {
	route := g.Node(id).Route
	if route == nil {
		return state.Value{}
	}
	return g.Doc.Get(route.Field).Index(route.Index)
}

// successorsOfGone returns the due nodes that followed a node which g lacks. They are known to be
// right only if g leads to each of them from its entry, or from a node that has run.
func (s *scope) successorsOfGone(g *ir.Graph, gone *ir.Node) (ids []string, known bool) {
	var reached targets
	reached.add(g.Entry)
	for _, n := range g.Nodes {
		if s.completions[n.ID] > 0 {
			reached.add(n.Successors())
		}
	}
	successors := gone.Successors()
	for _, id := range s.due() {
		if !slices.Contains(successors, id) {
			continue
		}
		if !reached.has(id) {
			return nil, false
		}
		ids = append(ids, id)
	}
	return ids, true
}

// hasResults reports whether dropping the task would lose work that was paid for or answered.
func (t *Task) hasResults() bool {
	if t.child != nil || t.items != nil {
		return t.held != nil || slices.ContainsFunc(t.Parts(), (*Task).hasResults)
	}
	free := t.Node.Type == ir.SetNode || t.Node.Type == ir.FailNode
	return t.held != nil || t.Status == event.Completed && !free
}

// reschedule applies a StepRescheduled event.
func (r *Run) reschedule(s *scope, e *event.Event) error {
	if !s.graphChanged {
		return errors.New("the graph has not changed")
	}
	s.graphChanged = false
	r.dropTasks(s, func(t *Task) bool { return slices.Contains(e.Nodes, t.Node.ID) })
	if r.Status == event.Interrupted {
		r.Status = r.restingStatus()
	}
	if s.graph.Ready {
		return nil
	}
	s.arrived = nil
	for index, arrived := range e.Arrived {
		if s.edge(index) == nil {
			return fmt.Errorf("there is no edge %d", index)
		}
		for id, times := range arrived {
			s.arrive(s.edge(index), id, times)
		}
	}
	if len(s.tasks) == 0 {
		s.pending = e.Next
		return nil
	}
	underWay := s.due()
	for _, id := range e.Next {
		if s.graph.Node(id) == nil {
			return fmt.Errorf("no node %q", id)
		}
		if !slices.Contains(underWay, id) {
			s.addTask(s.graph.Node(id))
		}
	}
	return nil
}

// dropTasks takes tasks that have not committed out of the scope, as if they had never been scheduled.
func (r *Run) dropTasks(s *scope, drops func(*Task) bool) {
	due := s.due()
	hadTasks := len(s.tasks) > 0
	s.tasks = slices.DeleteFunc(s.tasks, func(t *Task) bool {
		if !drops(t) {
			return false
		}
		r.suspend([]*Task{t})
		r.setStatus(t, event.Skipped)
		delete(s.last, t.Node.ID)
		s.next = state.Value{}
		return true
	})
	if hadTasks && len(s.tasks) == 0 && !s.graph.Ready {
		s.step--
		s.pending = due
	}
}
