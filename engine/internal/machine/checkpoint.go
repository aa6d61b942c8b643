package machine

// This file takes a run's checkpoint, and keeps the visits that it lists.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// visitsKept is how many visits a run remembers. Its events have them all.
const visitsKept = 1000

// A visitLog holds the latest visits to the nodes of the root graph, and who has used its threads.
type visitLog struct {
	visits []event.Visit // a ring, once it is full
	oldest int
	// threads lack their conversations, which the root scope knows.
	threads map[string]event.Thread
}

// add records the event with which a task has ended, or has opened its gate.
func (l *visitLog) add(t *Task, e *event.Event) {
	if t.outer() != nil {
		return
	}
	visit := event.Visit{
		Step:     t.scope.step,
		NodeID:   t.Node.ID,
		Status:   t.Status,
		Attempts: t.Attempt,
		Started:  t.Started,
		Ended:    e.Time,
		Usage:    t.Usage,
		Model:    e.Model,
	}
	if t.scope.graph.Ready {
		visit.Step++ // the step that it is about to be
	}
	if t.Failure != nil {
		visit.Status = event.Failed
		visit.Error = t.Failure.Message
	}
	l.push(visit)
	if key := t.Node.Context.ThreadKey; key != "" {
		l.addToThread(key, visit)
	}
}

func (l *visitLog) push(visit event.Visit) {
	if len(l.visits) < visitsKept {
		l.visits = append(l.visits, visit)
		return
	}
	l.visits[l.oldest] = visit
	l.oldest = (l.oldest + 1) % visitsKept
}

func (l *visitLog) addToThread(key string, visit event.Visit) {
	t := l.threads[key]
	t.Created = cmp.Or(t.Created, visit.Started)
	t.Updated = visit.Ended
	t.LastNode = visit.NodeID
	t.Attempts += visit.Attempts
	if !slices.Contains(t.Nodes, visit.NodeID) {
		t.Nodes = append(slices.Clip(t.Nodes), visit.NodeID) // a checkpoint may share the list
	}
	if l.threads == nil {
		l.threads = map[string]event.Thread{}
	}
	l.threads[key] = t
}

// Checkpoint returns where the run stands. Later events do not change what it returns.
func (r *Run) Checkpoint() *event.Checkpoint {
	root := r.root
	c := &event.Checkpoint{
		Status:      r.Status,
		Failure:     r.Failure,
		Flagged:     r.Flagged(),
		Created:     r.Created,
		ActiveMs:    r.Active.Milliseconds(),
		Usage:       r.Usage,
		Step:        root.step,
		NodeRuns:    root.nodeRuns,
		State:       r.State(),
		Pending:     slices.Clone(root.pending),
		Completions: maps.Clone(root.completions),
		Consumed:    root.consumed(),
		Threads:     map[string]event.Thread{},
		Visits:      slices.Concat(r.visits.visits[r.visits.oldest:], r.visits.visits[:r.visits.oldest]),
	}
	for _, t := range root.tasks {
		if !t.committed {
			c.Tasks = append(c.Tasks, t.record())
		}
	}
	for key, t := range r.visits.threads {
		t.Conversation = root.threads[key].Conversation
		if t.Conversation.ID != "" { // a rehearsal has no conversations
			c.Threads[key] = t
		}
	}
	// In a ready graph, a visit that has not committed names a step that is yet to come.
	for i := range c.Visits {
		c.Visits[i].Step = min(c.Visits[i].Step, c.Step)
	}
	return c
}

// consumed returns the completions that the barriers have used. See [event.Checkpoint.Consumed].
func (s *scope) consumed() map[int]map[string]int {
	byIndex := map[int]map[string]int{}
	for _, e := range s.graph.Edges {
		if !e.IsBarrier() {
			continue
		}
		used := map[string]int{}
		for _, id := range e.From {
			if count := s.completions[id] - s.arrived[e][id]; count > 0 {
				used[id] = count
			}
		}
		if len(used) > 0 {
			byIndex[e.Index] = used
		}
	}
	return byIndex
}

func (t *Task) record() event.TaskRecord {
	isOpenGate := t.Status == event.Interrupted && t.Node.Type == ir.HumanNode
	hasResult := t.Status.Ended() && t.Status != event.Failed
	if !isOpenGate && !hasResult {
		return event.TaskRecord{NodeID: t.Node.ID, Status: event.Queued}
	}
	return event.TaskRecord{
		NodeID:   t.Node.ID,
		Status:   t.Status,
		Attempts: t.Attempt,
		Started:  t.Started,
		Ended:    t.Ended,
		Usage:    t.Usage,
		Writes:   t.Writes,
		Output:   t.Output,
		Failure:  t.Failure,
	}
}
