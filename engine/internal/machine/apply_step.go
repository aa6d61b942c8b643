package machine

// This file folds the events that are about a graph: its steps, their commits, and its joins.

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// applyToScope applies an event that is about a graph: the root, or a subgraph that is running.
func (r *Run) applyToScope(e *event.Event) error {
	owner := e.Instance
	id := ""
	if e.Type == event.NodeReady {
		id = e.Instance.Node()
		owner = e.Instance[:max(0, len(e.Instance)-len(event.Instance("").Child(id))-1)]
	}
	s := r.scope(owner)
	if s == nil {
		return errors.New("no such subgraph is running")
	}
	switch {
	case e.Type == event.NodeReady:
		if !s.graph.Ready || s.graph.Node(id) == nil || s.last[id] != nil {
			return errors.New("the node cannot be scheduled")
		}
		s.addTask(s.graph.Node(id))
		return nil
	case e.Type == event.StepStarted:
		return s.startStep(e)
	case e.Type == event.StepRescheduled:
		return r.reschedule(s, e)
	case s.graph.Ready:
		return s.commitNode(e)
	}
	return r.commitStep(s, e)
}

func (s *scope) startStep(e *event.Event) error {
	if len(s.tasks) > 0 || e.Step != s.step+1 || len(e.Nodes) == 0 || !slices.Equal(e.Nodes, s.pending) {
		return fmt.Errorf("step %d of %q does not follow step %d, after which %q are due",
			e.Step, e.Nodes, s.step, s.pending)
	}
	s.step = e.Step
	s.pending = nil
	for _, id := range e.Nodes {
		n := s.graph.Node(id)
		if n == nil {
			return fmt.Errorf("no node %q", id)
		}
		s.addTask(n)
	}
	return nil
}

// commitStep folds the writes of a step into the state, and notes what is due next.
func (r *Run) commitStep(s *scope, e *event.Event) error {
	if len(s.tasks) == 0 || s.open > 0 || e.Step != s.step || firstFailed(s.tasks) != nil {
		return fmt.Errorf("step %d is not ready to commit", e.Step)
	}
	next, err := s.afterStep()
	if err != nil {
		return err
	}
	s.noteEdits()
	problems := problemsOf(s.tasks)
	if r.format < 3 && s.owner != nil && s.rewind == nil && r.retries(problems) {
		s.rewind = s.clone()
	}
	for _, t := range s.tasks {
		s.completions[t.Node.ID]++
		s.noteError(t)
	}
	s.arriveAll()
	joins := s.previous.joins[:0]
	for _, index := range e.Joins {
		edge := s.edge(index)
		if s.arrived[edge] == nil {
			return fmt.Errorf("nothing has arrived at edge %d", index)
		}
		joins = append(joins, firedJoin{edge: edge, sources: slices.Collect(maps.Keys(s.arrived[edge]))})
		s.consume(edge)
	}
	s.gaps.commit(s.step, s.tasks, s.state, next)
	for _, p := range problems {
		p.step = s.step
		s.problems = append(s.problems, p)
	}
	s.state = next
	s.next = state.Value{}
	s.pending = e.Next
	s.graphChanged = false
	spare := s.previous.tasks[:0] // the two steps swap their slices, so that a loop allocates none
	s.previous = committedStep{graph: s.graph, tasks: s.tasks, joins: joins, state: next}
	s.tasks = spare
	return nil
}

// commitNode commits one node of a ready graph. Its writes are folded when a view needs them.
func (s *scope) commitNode(e *event.Event) error {
	if len(e.Nodes) != 1 || e.Step != s.step+1 {
		return fmt.Errorf("step %d of %q does not follow step %d", e.Step, e.Nodes, s.step)
	}
	t := s.last[e.Nodes[0]]
	if t == nil || t.committed || !t.Status.Ended() || t.Status == event.Failed {
		return fmt.Errorf("node %q is not ready to commit", e.Nodes[0])
	}
	t.committed = true
	s.step = e.Step
	s.next = state.Value{}
	s.completions[t.Node.ID]++
	return nil
}
