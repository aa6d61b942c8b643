package machine

// This file schedules a graph in supersteps.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// advanceSteps commits the current step if it is over, and starts the next.
// It reports whether the graph has finished.
func (m *Machine) advanceSteps(s *scope) bool {
	if len(s.tasks) > 0 {
		if s.open > 0 {
			return false
		}
		if err := m.commitStep(s); err != nil {
			m.halt(s, letFinish, event.AsFailure(err, event.CodeConditionFailed))
			return false
		}
	}
	if len(s.pending) == 0 {
		return true
	}
	if m.halted(s) {
		return false
	}
	if f := m.checkStep(s); f != nil {
		m.halt(s, letFinish, f)
		return false
	}
	m.emit(&event.Event{Type: event.StepStarted, Instance: s.instance(), Step: s.step + 1, Nodes: s.pending})
	for _, t := range s.tasks {
		m.drive(t)
	}
	return false
}

// checkStep says why the pending step may not start.
func (m *Machine) checkStep(s *scope) *event.Failure {
	if limit := m.limits(s).MaxSteps; s.step-s.uncountedSteps >= limit {
		var names []string
		for _, id := range s.pending {
			names = append(names, s.graph.Node(id).Name())
		}
		return event.Failf(event.CodeMaxSteps,
			"%q has used its maxSteps (%d), with %s still to run%s",
			s.graph.Name, limit, abridge(names, ", "), s.lastError())
	}
	if len(s.pending) == 1 {
		return nil
	}
	users := map[string]string{} // the node that uses each thread
	for _, id := range s.pending {
		key := s.graph.Node(id).Context.ThreadKey
		if key == "" {
			continue
		}
		if users[key] != "" {
			return event.Failf(event.CodeParallelThread,
				"nodes %q and %q would use the thread %q in the same step", users[key], id, key)
		}
		users[key] = id
	}
	return nil
}

// commitStep ends a step whose tasks have all ended, or returns why the graph must fail.
func (m *Machine) commitStep(s *scope) error {
	if firstFailed(s.tasks) != nil {
		return failureOf(s.tasks)
	}
	after, err := s.afterStep()
	if err != nil {
		return err
	}
	if err := checkSize(s.graph, m.limits(s).MaxStateBytes, after); err != nil {
		return err
	}
	e := event.Event{Type: event.StepCommitted, Instance: s.instance(), Step: s.step}
	follow := func(n *ir.Node) (event.RouteTaken, error) { return m.router().follow(s, n.Route, after) }
	if err := s.decideNext(&e, follow); err != nil {
		return err
	}
	m.emit(&e)
	return nil
}

// decideNext fills in what follows the current step: e.Routes, e.Joins and e.Next.
// follow says which way a node's route leads.
func (s *scope) decideNext(e *event.Event, follow func(*ir.Node) (event.RouteTaken, error)) error {
	var next targets
	for _, t := range s.tasks {
		n := t.Node
		if t.Status == event.Handled && n.OnError.Strategy == ir.RouteTo {
			e.Routes = append(e.Routes, event.RouteTaken{From: n.ID, Case: event.ErrorCase, To: n.OnError.To})
			next.add(n.OnError.To)
			continue
		}
		next.add(n.ResumeAt) // a fail node gets this far only on a resume
		if n.Route != nil {
			taken, err := follow(n)
			if err != nil {
				code := event.AsFailure(err, event.CodeConditionFailed).Code
				return event.Failf(code, "the route of node %q: %v", t.Instance, err)
			}
			e.Routes = append(e.Routes, taken)
			next.add(taken.To)
		}
		for _, edge := range n.Out {
			if !edge.IsBarrier() {
				next.add(edge.To)
			}
		}
	}
	for _, barrier := range firing(s, next.ids) {
		e.Joins = append(e.Joins, barrier.Index)
		next.add(barrier.To)
	}
	e.Next = next.ids
	return nil
}

// firing returns the barriers that fire when the current step commits, in file
// order. next is what the step schedules by other means.
func firing(s *scope, next []string) (fired []*ir.Edge) {
	var present map[*ir.Edge]int // how many sources will have arrived
	for _, t := range s.tasks {
		for _, e := range t.Node.Out {
			if !e.IsBarrier() {
				continue
			}
			if present == nil {
				present = map[*ir.Edge]int{}
			}
			present[e] = max(present[e], len(s.arrived[e]))
			if s.arrived[e][t.Node.ID] == 0 {
				present[e]++
			}
		}
	}
	var undecided []*ir.Edge
	for e, count := range present {
		if count == len(e.From) {
			fired = append(fired, e)
		} else if e.Active {
			undecided = append(undecided, e)
		}
	}
	if s.graph.WaitsActive {
		for e := range maps.Keys(s.arrived) {
			if e.Active && present[e] == 0 {
				undecided = append(undecided, e)
			}
		}
	}
	if len(undecided) > 0 {
		fired = append(fired, firingActive(s, next, fired, undecided)...)
	}
	slices.SortFunc(fired, func(a, b *ir.Edge) int { return a.Index - b.Index })
	return fired
}

// firingActive picks the barriers that fire though they lack sources. A barrier with wait "active"
// does so once nothing that is still to run can reach the sources that it lacks.
func firingActive(s *scope, next []string, fired, undecided []*ir.Edge) []*ir.Edge {
	var running targets
	running.add(next)
	for _, e := range fired {
		running.add(e.To)
	}
	// searchWithout starts from what runs, and from beyond each undecided barrier that is not closed.
	searchWithout := func(closed func(*ir.Edge) bool) *search {
		from := &search{graph: s.graph, closed: closed}
		from.add(running.ids)
		for _, e := range undecided {
			if closed == nil || !closed(e) {
				from.add(e.To)
			}
		}
		return from
	}
	ended := map[string]bool{}
	for _, t := range s.tasks {
		ended[t.Node.ID] = true
	}
	isUndecided := map[*ir.Edge]bool{}
	for _, e := range undecided {
		isUndecided[e] = true
	}

	// Two shared searches decide most barriers, so that few need one of their own.
	ifNoneFires := searchWithout(func(e *ir.Edge) bool { return isUndecided[e] })
	ifAllFire := searchWithout(nil)
	var due []*ir.Edge
	for _, e := range undecided {
		hasArrived := func(id string) bool { return s.arrived[e][id] > 0 || ended[id] }
		missing := slices.DeleteFunc(slices.Clone(e.From), hasArrived)
		if ifNoneFires.finds(missing...) {
			continue
		}
		isThis := func(other *ir.Edge) bool { return other == e }
		if !ifAllFire.finds(missing...) || !searchWithout(isThis).finds(missing...) {
			due = append(due, e)
		}
	}
	if len(due) == 0 && len(running.ids) == 0 {
		return []*ir.Edge{firstMet(s.graph, undecided)} // in a loop, barriers can each seem to wait for another
	}
	return due
}

// firstMet returns the barrier that a pass through the graph meets first.
func firstMet(g *ir.Graph, barriers []*ir.Edge) *ir.Edge {
	rank := passOrder(g)
	lastSource := func(e *ir.Edge) int {
		last := 0
		for _, id := range e.From {
			last = max(last, rank[id])
		}
		return last
	}
	return slices.MinFunc(barriers, func(a, b *ir.Edge) int {
		return cmp.Or(lastSource(a)-lastSource(b), a.Index-b.Index)
	})
}

// passOrder ranks nodes so that only the edges that close a loop lead backward.
func passOrder(g *ir.Graph) map[string]int {
	rank := map[string]int{ir.End: 0}
	next := len(g.Nodes)
	var visit func(ids []string)
	visit = func(ids []string) {
		for _, id := range ids {
			if _, seen := rank[id]; !seen {
				rank[id] = 0
				visit(g.Node(id).Successors())
				rank[id] = next
				next--
			}
		}
	}
	visit(g.Entry)
	return rank
}
