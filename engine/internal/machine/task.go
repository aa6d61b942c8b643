package machine

// This file defines a task, and keeps the counts that depend on its status.

import (
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Task is one visit to a node, or one item of a forEach. Only [Run.Apply] changes it.
type Task struct {
	Instance       event.Instance
	Node           *ir.Node
	Status         event.Status
	Visit, Attempt int
	// Usage includes all attempts, items and subgraphs.
	Usage          event.Usage
	Started, Ended event.Millis
	Failure        *event.Failure // of the latest attempt, or the fault that it waits out
	Gate           *event.Gate
	// Recall says what became of the search for an earlier result. It is nil if there was none.
	Recall *event.Recall
	// Writes have their values, even those that were stored as a copy.
	Writes []event.Write
	Output state.Value

	scope *scope
	each  *Task // the forEach that this is item index of, or nil
	index int

	items []*Task     // of a forEach; not nil once it is expanded
	list  state.Value // what the items are
	open  int         // how many of them have not ended
	child *scope      // of a graph node

	// cancelled is the failure that the task is to end with, once it has stopped.
	cancelled *event.Failure

	// The latest attempt.
	try          int           // its number among all attempts of the instance in the run
	workspaceTry int           // the try that began its conversation, and so names its workspace
	epoch        event.Millis  // see [work.Work.Epoch]
	since        time.Duration // Run.Active when it began
	conversation *event.Conversation
	retryAt      event.Millis
	held         *event.Event // its outcome, while its workspace is being closed
	effects      bool         // it calls a function that has effects
	outdated     bool         // its node has changed, so that it must begin again
	hasFailed    bool         // of a fail node: this visit has failed, so a resume passes it

	// In a ready graph.
	committed     bool
	partial       bool        // before lacks an ancestor, which a change of graph has added
	before, after state.Value // the task's view without and with its writes, once known

	extra *extras // or nil. Use [Task.extras] and [Task.edit].
}

// extras are the parts of a task that only agents, gates and workspaces have, and the nodes around them.
// A run may hold a million tasks that need none of it, so it is made when it is first written.
type extras struct {
	tools   []string    // those called in any attempt, by this task or by one inside it
	spent   event.Usage // by the latest attempt
	changes state.Value // what closing its workspace reported

	// The conversation of an agent, which may go on through several attempts.
	earlier   event.Usage   // what the attempts before the latest spent on it
	sentBack  int           // how often its workspace has sent its work back
	answered  int64         // the length of its conversation, once it has succeeded
	followUps []string      // see [work.Work.FollowUps]
	kept      *keptAttempt  // the latest attempt, if it has failed and can be carried on from
	steers    []event.Steer // see [Task.Steers]
	told      int           // how many of those have been made follow-ups

	answeredBy    string      // of a gate
	earlierAnswer state.Value // the answer that a gate got in the run that is being rerun
	consent       string      // the answer to the question whether to repeat its effect
}

// extras returns a copy of the task's extras, for reading.
func (t *Task) extras() extras {
	if t.extra == nil {
		return extras{}
	}
	return *t.extra
}

// edit returns the task's extras, for changing.
func (t *Task) edit() *extras {
	if t.extra == nil {
		t.extra = &extras{}
	}
	return t.extra
}

// Steers returns the messages that were sent to an agent. Each of its attempts gets them all.
func (t *Task) Steers() []event.Steer { return t.extras().steers }

// Parts returns the items of a forEach, or the latest tasks of a subgraph.
func (t *Task) Parts() []*Task {
	if t.child != nil {
		return t.child.latest()
	}
	return t.items
}

// Items returns the length of a forEach's list, once that is known.
func (t *Task) Items() int { return len(t.items) }

// State returns the state of t's subgraph as of its latest commit. It is missing if t has begun none.
func (t *Task) State() state.Value {
	if t.child == nil {
		return state.Value{}
	}
	v, _ := t.child.committed() // the subgraph fails with the conflict, and v is the state short of it
	return v
}

// fansOut reports whether t is a forEach itself, and not one of its items.
func (t *Task) fansOut() bool { return t.Node.ForEach != nil && t.each == nil }

// busy reports whether t has an attempt of its own under way, or waits to make one after a failure.
func (t *Task) busy() bool {
	return t.Status == event.Retrying || t.Status == event.Running && t.Node.Graph == nil && !t.fansOut()
}

// isCutOff reports whether t has an attempt that has stopped, and is to be taken up again.
func (t *Task) isCutOff() bool { return t.Status == event.Cancelled || t.Status == event.Waiting }

// outer returns the forEach or the graph node around t, or nil.
func (t *Task) outer() *Task {
	if t.each != nil {
		return t.each
	}
	return t.scope.owner
}

// abandoned reports whether something around t has ended without it.
func (t *Task) abandoned() bool {
	for t = t.outer(); t != nil; t = t.outer() {
		if t.Status != event.Running {
			return true
		}
	}
	return false
}

// inner returns the items of t, or the tasks of its subgraph's current step.
func (t *Task) inner() []*Task {
	if t.child != nil {
		return t.child.tasks
	}
	return t.items
}

// withItems returns t, followed by its items if it is a forEach.
func (t *Task) withItems() []*Task { return append([]*Task{t}, t.items...) }

// firstFailed returns the first of tasks that has failed, or nil.
func firstFailed(tasks []*Task) *Task {
	for _, t := range tasks {
		if t.Status == event.Failed {
			return t
		}
	}
	return nil
}

// view returns the state as t sees it.
func (t *Task) view() (state.Value, error) {
	if t.each == nil {
		return t.scope.viewOf(t)
	}
	v, err := t.each.view()
	if err == nil {
		v, err = v.Set(t.Node.ForEach.As, t.each.list.Index(t.index))
	}
	if err != nil {
		return v, err
	}
	return v.Set(t.Node.ForEach.AsIndex, state.Int(t.index))
}

// setStatus moves a task on, and keeps the counts that depend on its status.
func (r *Run) setStatus(t *Task, status event.Status) {
	r.count(t, -1)
	switch t.Status {
	case event.Interrupted:
		delete(r.gates, t)
	case event.Waiting:
		r.waiting = takeOut(r.waiting, slices.Index(r.waiting, t))
		if !status.Ended() && status != event.Retrying {
			t.Failure = nil // the wait is over
		}
	}
	t.Status = status
	switch status {
	case event.Interrupted:
		r.gates[t] = r.Events
	case event.Waiting:
		r.waiting = append(r.waiting, t)
	}
	r.count(t, +1)
}

// count adds t to the counts of busy and of open tasks, or with a sign of -1 takes it out.
func (r *Run) count(t *Task, sign int) {
	if t.busy() {
		r.busy += sign
	}
	switch {
	case t.Status.Ended():
	case t.each != nil:
		t.each.open += sign
	default:
		t.scope.open += sign
	}
}
