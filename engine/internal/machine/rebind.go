package machine

// This file moves a run that is under way to another graph.

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// checkGraph reports why the run cannot carry on with g, and take these answers.
func checkGraph(r *Run, g *ir.Graph, answers []event.Answer, files stream.FileReader) error {
	if err := r.root.fits(g); err != nil {
		return err
	}
	reschedulings, err := r.root.reschedulings(g, router{r, files})
	if err != nil {
		return err
	}
	for _, a := range answers {
		gate, _ := r.findGate(a.Gate) // the caller refuses an unknown one
		for t := gate; t != nil; t = t.outer() {
			drops := func(e event.Event) bool {
				return e.Instance == t.scope.instance() && slices.Contains(e.Nodes, t.Node.ID)
			}
			if slices.ContainsFunc(reschedulings, drops) {
				return event.Failf(event.CodeUnknownGate,
					"gate %s is not due under the new graph; resume without the answer", gate.Gate.ID)
			}
		}
	}
	ahead, err := r.outlookUnder(g, router{r, files})
	if err != nil {
		return err
	}
	return ahead.checkAgainst(r.outlook())
}

// cannotCarryOn returns the refusal of a graph because of one of the scope's nodes.
func (s *scope) cannotCarryOn(id, why string) error {
	return event.Failf(event.CodeGraphChanged,
		"the run cannot carry on with this graph: node %q %s", s.instance().Child(id), why)
}

// untouched reports whether s is a root that has scheduled nothing. Under
// another graph it begins as that graph does.
func (s *scope) untouched() bool { return s.owner == nil && s.step == 0 && len(s.tasks) == 0 }

// fits returns why the scope cannot carry on as an instance of g, or nil if it can.
func (s *scope) fits(g *ir.Graph) error {
	if s.untouched() {
		return nil
	}
	if g.Ready != s.graph.Ready {
		return event.Failf(event.CodeGraphChanged,
			"the run cannot carry on with this graph: %q has another schedule", g.Name)
	}
	for _, t := range s.tasks {
		n := g.Node(t.Node.ID)
		switch {
		case n == nil && (t.committed || t.hasResults()):
			return s.cannotCarryOn(t.Node.ID, "has results in the step under way, and is gone")
		case n == nil:
			continue
		case !sameKind(n, t.Node):
			if t.Status != event.Queued && t.Status != event.Failed || t.inner() != nil {
				return s.cannotCarryOn(n.ID, "is under way, and is now another kind of node")
			}
		}
		for _, part := range t.withItems() {
			if part.child != nil && part.Status != event.Completed {
				if err := part.child.fits(n.Graph); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sameKind reports whether two nodes have the same type, and agree in having a forEach and a workspace.
func sameKind(a, b *ir.Node) bool {
	return a.Type == b.Type && (a.ForEach == nil) == (b.ForEach == nil) && (a.Workspace == nil) == (b.Workspace == nil)
}

// rebind makes the scope an instance of g, which it fits.
func (r *Run) rebind(s *scope, g *ir.Graph) {
	old := s.graph
	arrived := s.arrived
	s.previous.arrived = s.arrivedBefore()
	s.graphChanged = true
	r.dropTasks(s, func(t *Task) bool { return g.Node(t.Node.ID) == nil })
	s.graph = g
	s.arrived = nil
	s.next = state.Value{}
	s.rewind = nil
	s.beforeEdits = nil
	maps.DeleteFunc(s.last, func(id string, _ *Task) bool { return g.Node(id) == nil })
	for _, t := range s.tasks {
		n := g.Node(t.Node.ID)
		for _, part := range t.withItems() {
			oldNode := part.Node
			part.Node = n
			part.forgetViews()
			if !t.committed && !state.Equal(withoutLabels(oldNode), withoutLabels(n)) {
				r.revise(part, oldNode)
			}
			if part.child != nil && part.child.fits(n.Graph) == nil {
				r.rebind(part.child, n.Graph)
			}
		}
	}
	// A barrier that was there before keeps its arrivals. A new one starts with none.
	kept := map[string]map[string]int{}
	for _, e := range old.Edges {
		if arrived[e] != nil {
			kept[sourcesKey(e)] = arrived[e]
		}
	}
	for _, e := range g.Edges {
		for id, times := range kept[sourcesKey(e)] {
			s.arrive(e, id, times)
		}
	}
}

// sourcesKey is the same for two barriers, of any graphs, that have the same sources.
func sourcesKey(e *ir.Edge) string {
	return fmt.Sprintf("%q", slices.Sorted(slices.Values(e.From)))
}

// revise brings a task that has not committed into line with its node, which
// was old. What was paid for is kept, and goes where the node now says.
func (r *Run) revise(t *Task, old *ir.Node) {
	t.Writes = slices.Clone(t.Writes) // they are an event's
	move := func(from, to state.Path) {
		if len(t.Writes) > 0 && t.Writes[0].Path.Equal(from) {
			t.Writes[0].Path = to
		}
	}
	n := t.Node
	switch {
	case t.Status == event.Completed && n.Type == ir.SetNode:
		r.setStatus(t, event.Queued)
		t.Attempt = 0
		t.Writes = nil
	case t.Status == event.Completed && n.Response.StoreOutput:
		move(old.Output, n.Output)
		for i, w := range t.Writes {
			if old.Context.Captures() && w.Path.Equal(old.Context.MessagesPath) {
				t.Writes[i].Value = prompt.Repoint(w.Value, n.Output)
			}
		}
	case t.Status == event.Handled:
		move(old.OnError.Output, n.OnError.Output)
	case !t.Status.Ended() && (t.child != nil || t.items != nil):
		t.outdated = t.outdated || r.format > 1 && !t.hasResults() && !partsStartAlike(old, n)
	case t.Status == event.Cancelled:
		t.outdated = t.outdated || r.format > 1 && asksOtherwise(old, n)
	case t.Status == event.Interrupted && !t.Gate.Effect:
		view, _ := t.view() // it was good when the gate opened
		t.Gate = gateFor(t.Gate, n)
		t.Gate.Prompt = n.Prompt.Render(view)
	}
}

// asksOtherwise reports whether an attempt that began as old must start again as n. An agent
// can go on in its conversation with another model or other tools. Work with effects is never
// started again in silence, since it may have had them.
func asksOtherwise(old, n *ir.Node) bool {
	if n.Type != ir.AgentNode {
		return (old.ReadOnly || old.Idempotent) && !sameWork(old, n)
	}
	request := []state.Path{
		{"prompt"}, {"systemPrompt"}, {"description"}, {"purpose"}, {"reads"}, {"context"}, {"cwd"},
		{"images"}, {"response", "format"}, {"response", "schema"},
	}
	return slices.ContainsFunc(request, func(field state.Path) bool {
		return !state.Equal(old.Doc.Lookup(field), n.Doc.Lookup(field))
	})
}
