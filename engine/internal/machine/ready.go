package machine

// This file schedules a graph under schedule "ready".

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// readyJoins counts down to the start of each node of a ready graph.
type readyJoins struct {
	sources map[*ir.Edge]int // how many sources of an edge have not committed
	edges   map[*ir.Node]int // how many edges into a node still wait for a source
	free    []*ir.Node       // the nodes that wait for nothing, and are to be scheduled
	due     []*Task          // the tasks that have ended, and are to be committed
	// unsuccessful lists, for an edge that is met, the sources that did not succeed.
	unsuccessful map[*ir.Edge][]string
}

// newReadyJoins works out the counts for a graph, new or half run.
func newReadyJoins(s *scope) *readyJoins {
	g := s.graph
	j := &readyJoins{sources: map[*ir.Edge]int{}, edges: map[*ir.Node]int{}, unsuccessful: map[*ir.Edge][]string{}}
	for _, e := range g.Edges {
		for _, id := range e.From {
			if s.awaits(g, e, id) {
				j.sources[e]++
			}
		}
	}
	for _, n := range g.Order() {
		for _, e := range n.In {
			if j.sources[e] > 0 {
				j.edges[n]++
			}
		}
		if j.edges[n] == 0 && s.last[n.ID] == nil {
			j.free = append(j.free, n)
		}
	}
	for _, t := range s.tasks {
		if t.Status.Ended() && t.Status != event.Failed && !t.committed {
			j.due = append(j.due, t)
		}
	}
	return j
}

// awaits reports whether an edge of the ready graph g still waits for one of its sources.
func (s *scope) awaits(g *ir.Graph, e *ir.Edge, source string) bool {
	return s.completions[source] == 0 && (!e.Active || g.Reaches(g.Node(source)))
}

// pass counts the commit of n, which may free the nodes after it.
func (j *readyJoins) pass(g *ir.Graph, n *ir.Node) {
	for _, e := range n.Out {
		j.sources[e]--
		if j.sources[e] != 0 {
			continue
		}
		var to targets
		to.add(e.To)
		for _, id := range to.ids {
			target := g.Node(id)
			j.edges[target]--
			if j.edges[target] == 0 {
				j.free = append(j.free, target)
			}
		}
	}
}

// advanceReady commits the nodes that have ended, and starts those that were
// waiting for them. It reports whether the graph has finished.
func (m *Machine) advanceReady(s *scope) bool {
	j := m.joins[s]
	if j == nil {
		return false // it was halted as it began
	}
	// check halts the graph, and returns false, if a state has a conflict or is too large.
	check := func(v state.Value, err error) bool {
		if err == nil {
			err = checkSize(s.graph, m.limits(s).MaxStateBytes, v)
		}
		if err != nil {
			m.halt(s, letFinish, event.AsFailure(err, ""))
		}
		return err == nil
	}
	for len(j.due) > 0 {
		t := j.due[0]
		if !check(s.viewAfter(t)) {
			return false
		}
		j.due = j.due[1:]
		m.emit(&event.Event{
			Type: event.StepCommitted, Instance: s.instance(), Step: s.step + 1, Nodes: []string{t.Node.ID},
		})
		j.pass(s.graph, t.Node)
	}
	for len(j.free) > 0 && !m.halted(s) {
		n := j.free[0]
		j.free = j.free[1:]
		if s.last[n.ID] == nil {
			m.emit(&event.Event{Type: event.NodeReady, Instance: s.instance().Child(n.ID)})
			m.drive(s.last[n.ID])
		}
	}
	if s.open > 0 || len(j.due) > 0 || len(j.free) > 0 {
		return false
	}
	if firstFailed(s.tasks) != nil {
		m.halt(s, letFinish, failureOf(s.tasks))
		return false
	}
	return check(s.committed())
}

// skip passes over a task of a ready graph if a node that it needs did not
// succeed, and reports whether it did.
func (m *Machine) skip(t *Task) bool {
	var because targets
	unsuccessful := m.joins[t.scope].unsuccessful
	for _, e := range t.Node.In {
		if _, known := unsuccessful[e]; !known && !e.Active {
			unsuccessful[e] = slices.DeleteFunc(slices.Clone(e.From), func(id string) bool {
				source := t.scope.last[id]
				return source == nil || source.Status != event.Handled && source.Status != event.Skipped
			})
		}
		because.add(unsuccessful[e])
	}
	if len(because.ids) == 0 {
		return false
	}
	var record state.Builder
	record.Add("code", state.String(event.CodeSkipped))
	record.Add("because", state.Strings(because.ids...))
	m.emit(&event.Event{
		Type:     event.NodeSkipped,
		Instance: t.Instance,
		Writes:   []event.Write{{Path: t.Node.OnError.Output, Value: record.Object()}},
		Error:    event.Failf(event.CodeSkipped, "%s did not succeed", abridge(because.ids, ", ")),
	})
	m.taskEnded(t)
	return true
}
