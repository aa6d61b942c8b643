package machine

// This file applies a start that carries a checkpoint.

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// restore moves a run that has just started to a checkpoint.
func (r *Run) restore(c *event.Checkpoint) error {
	if c.State.Kind() != state.ObjectKind {
		return errors.New("its checkpoint has no state")
	}
	r.Created = c.Created
	r.Active = time.Duration(c.ActiveMs) * time.Millisecond
	r.Usage = c.Usage
	r.root.state = c.State
	r.root.step = c.Step
	r.root.nodeRuns = c.NodeRuns
	maps.Copy(r.root.completions, c.Completions)
	for id, count := range c.Completions {
		r.tries[event.Instance("").Child(id)] = count
	}
	r.visits.threads = maps.Clone(c.Threads)
	for key, t := range c.Threads {
		r.root.setThread(key, thread{Conversation: t.Conversation})
	}
	for _, visit := range c.Visits {
		r.visits.push(visit)
	}
	r.restoreBarriers(c)
	r.restoreGaps(c)
	if err := r.restoreStep(c); err != nil {
		return err
	}
	return r.restoreStatus(c)
}

func (r *Run) restoreBarriers(c *event.Checkpoint) {
	for _, e := range r.Graph.Edges {
		consumed, known := c.Consumed[e.Index]
		if !known || !e.IsBarrier() {
			for id, count := range unconsumed(e, c.Completions) {
				r.root.arrive(e, id, count)
			}
			continue
		}
		for _, id := range e.From {
			if count := c.Completions[id] - consumed[id]; count > 0 {
				r.root.arrive(e, id, count)
			}
		}
	}
}

// restoreGaps finds the failures that earlier steps passed over. Each has left its
// record in the state, and the visits show whether its node has succeeded since.
func (r *Run) restoreGaps(c *event.Checkpoint) {
	failed := map[string]bool{}
	recovered := map[string]bool{}
	for _, visit := range c.Visits {
		failed[visit.NodeID] = failed[visit.NodeID] || visit.Status == event.Failed
		recovered[visit.NodeID] = failed[visit.NodeID] && visit.Status == event.Completed
	}
	for _, n := range r.Graph.Nodes {
		if n.OnError.Strategy == ir.Fail || c.Completions[n.ID] == 0 || recovered[n.ID] {
			continue
		}
		record := c.State.Lookup(n.OnError.Output)
		if !record.Get("code").Exists() {
			continue
		}
		t := &Task{Instance: event.Instance("").Child(n.ID), Node: n, Status: event.Handled, scope: r.root}
		t.Failure = &event.Failure{Code: record.Get("code").Text(), Message: record.Get("message").Text()}
		r.root.gaps.add(gapsOf([]*Task{t}), r.root.step)
	}
}

// restoreStep schedules the step that is under way, or else notes what is due in the next.
func (r *Run) restoreStep(c *event.Checkpoint) error {
	var pending targets
	pending.add(c.Pending)
	r.root.pending = pending.ids
	for _, id := range pending.ids {
		if _, err := r.dueNode(id); err != nil {
			return err
		}
	}
	for i, record := range c.Tasks {
		n, err := r.dueNode(record.NodeID)
		if err != nil {
			return err
		}
		if r.root.last[n.ID] != nil || len(pending.ids) > 0 {
			return fmt.Errorf("node %q cannot be in the step under way", n.ID)
		}
		t := r.root.addTask(n)
		if err := r.restoreTask(t, record); err != nil {
			return err
		}
		if t.Status == event.Interrupted {
			r.gates[t] = i - len(c.Tasks) // in scheduled order, before any later gate
		}
	}
	return nil
}

// dueNode returns a node that the checkpoint has scheduled, or the refusal of a graph that cannot run it in a step.
func (r *Run) dueNode(id string) (*ir.Node, error) {
	n := r.Graph.Node(id)
	if n == nil || r.Graph.Ready {
		return nil, event.Failf(event.CodeGraphChanged,
			"the run cannot carry on with this graph: it has no step with node %q", id)
	}
	return n, nil
}

func (r *Run) restoreTask(t *Task, record event.TaskRecord) error {
	switch {
	case record.Status == event.Queued:
		return nil
	case record.Status == event.Interrupted && t.Node.Type == ir.HumanNode:
		r.tries[t.Instance]++
		t.try = r.tries[t.Instance]
		t.Gate = newGate(t, t.try, r.root.state, record.Started)
	case record.Status == event.Completed, record.Status == event.Handled && record.Failure != nil:
		writes, err := resolveCopies(t, record.Writes)
		if err != nil {
			return err
		}
		t.Writes = writes
		t.Output = record.Output
		t.Failure = record.Failure
	default:
		return fmt.Errorf("node %q cannot be restored as %s", t.Node.ID, record.Status)
	}
	t.Attempt = record.Attempts
	t.Started = record.Started
	t.Ended = record.Ended
	t.Usage = record.Usage
	r.setStatus(t, record.Status)
	return nil
}

// restoreStatus leaves the run at rest, since nobody is executing it yet.
func (r *Run) restoreStatus(c *event.Checkpoint) error {
	switch c.Status {
	case event.Running, event.Interrupted:
		r.Status = r.restingStatus()
		return nil
	case event.Completed, event.Failed, event.Cancelled:
		return r.end(&event.Event{Status: c.Status, Error: c.Failure, Flagged: c.Flagged})
	}
	return fmt.Errorf("a run cannot be %q", c.Status)
}
