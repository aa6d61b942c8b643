package machine

// This file folds the events that are about one task.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// applyToTask applies an event that is about a task which has not ended.
func (r *Run) applyToTask(e *event.Event, t *Task) error {
	for _, tool := range e.Tools {
		for around := t; around != nil && !slices.Contains(around.extras().tools, tool); around = around.outer() {
			around.edit().tools = append(slices.Clip(around.extras().tools), tool)
		}
	}
	if (e.Type == event.NodeSteered) != (e.Steer != nil) {
		return errors.New("it has no message to steer with, or must not have one")
	}
	t.noteSteers(e)
	switch e.Type {
	case event.NodeSteered:
		return nil
	case event.NodeCancelled:
		t.cancelled = cancelledBy(e.By)
		return nil
	case event.NodeExpanded:
		return r.expand(e, t)
	case event.NodeRecalled:
		return r.applyRecalled(e, t)
	case event.NodeStarted:
		return r.startAttempt(e, t)
	case event.NodeFinished, event.NodeFailed, event.NodeSkipped:
		return r.endAttempt(e, t)
	case event.NodeSentBack:
		return r.applySendBack(e, t)
	case event.NodeReset:
		r.reset(t)
		return nil
	case event.NodeSpent, event.NodeStopped, event.NodeWaiting, event.NodeHeld:
	default:
		return errors.New("unknown type of event")
	}
	if t.Status != event.Running {
		return fmt.Errorf("the task is %s, not running", t.Status)
	}
	switch e.Type {
	case event.NodeSpent:
		if e.Usage == nil || !e.Usage.Valid() {
			return errors.New("usage is missing or negative")
		}
		r.Usage = r.Usage.Plus(*e.Usage)
		for ; t != nil; t = t.outer() {
			t.Usage = t.Usage.Plus(*e.Usage)
			t.edit().spent = t.extras().spent.Plus(*e.Usage)
		}
	case event.NodeStopped:
		r.setStatus(t, event.Cancelled)
		t.held = nil
		if e.FollowUp != "" {
			r.addFollowUp(t, e.FollowUp)
		} else if e.Error != nil {
			r.setbacks[t.Instance]++
		}
	case event.NodeWaiting:
		if e.Error == nil {
			return errors.New("a wait needs its fault")
		}
		r.setStatus(t, event.Waiting)
		r.setbacks[t.Instance]++
		t.Failure = e.Error
		t.retryAt = e.RetryAt
	default:
		t.held = new(*e)
		r.suspend(t.inner())
	}
	return nil
}

// countAttempt begins a new attempt of t.
func (r *Run) countAttempt(t *Task, now event.Millis) {
	t.Attempt++
	if x := t.extra; x != nil {
		x.sentBack = 0
		x.spent = event.Usage{}
	}
	t.since = r.Active
	t.Failure = nil
	t.conversation = nil
	if t.Started == 0 {
		t.Started = now
	}
	if t.each == nil {
		t.scope.nodeRuns++
	}
	if t.Node.Type != ir.SetNode {
		r.tries[t.Instance]++
		t.try = r.tries[t.Instance]
		t.epoch = r.epoch
	}
}

// expand makes the items of a forEach.
func (r *Run) expand(e *event.Event, t *Task) error {
	view, err := t.view()
	if err != nil {
		return err
	}
	if !t.fansOut() || t.items != nil || view.Lookup(t.Node.ForEach.Path).Len() != e.Items {
		return fmt.Errorf("there is no list of %d items to expand", e.Items)
	}
	r.countAttempt(t, e.Time)
	r.setStatus(t, event.Running)
	t.list = view.Lookup(t.Node.ForEach.Path)
	t.open = e.Items
	t.items = make([]*Task, e.Items)
	for i := range t.items {
		t.items[i] = &Task{
			Instance: t.Instance.Item(i),
			Node:     t.Node,
			Status:   event.Queued,
			Visit:    t.Visit,
			scope:    t.scope,
			each:     t,
			index:    i,
		}
	}
	return nil
}

// startAttempt applies a NodeStarted event.
func (r *Run) startAttempt(e *event.Event, t *Task) error {
	continued := e.Request != nil && e.Request.Continued
	// A gate that is open may be asked anew.
	if t.fansOut() || t.Status == event.Running || continued != t.isCutOff() {
		return fmt.Errorf("the task is %s", t.Status)
	}
	afresh := !continued && (e.Request == nil || !e.Request.CarriesOn)
	if x := t.extra; x != nil {
		x.kept = nil
		x.answered = 0
		if afresh {
			x.earlier = event.Usage{}
			x.followUps = nil
		} else if !continued {
			x.earlier = x.earlier.Plus(x.spent)
		}
	}
	if !continued {
		r.countAttempt(t, e.Time)
	}
	if afresh {
		t.workspaceTry = t.try
	}
	if e.FollowUp != "" {
		r.addFollowUp(t, e.FollowUp)
	}
	if e.Attempt != t.Attempt || (e.Gate != nil) != (t.Node.Type == ir.HumanNode) {
		return fmt.Errorf("it is not attempt %d of a %s node", t.Attempt, t.Node.Type)
	}
	t.conversation = e.Conversation
	t.effects = e.Request != nil && e.Request.Effects
	t.Gate = e.Gate
	if e.Request != nil && e.Request.Uncached > 0 {
		r.noteUncached(t, e.Request.Uncached)
	}
	if key := t.Node.Context.ThreadKey; key != "" && e.Conversation != nil {
		t.scope.setThread(key, thread{Conversation: t.scope.threads[key].Conversation, mayBeLonger: true})
	}
	if e.Gate != nil {
		r.setStatus(t, event.Interrupted)
		r.visits.add(t, e)
		return nil
	}
	r.setStatus(t, event.Running)
	if t.child != nil {
		r.reopen(t.child.tasks)
	} else if t.Node.Graph != nil {
		view, err := t.view()
		if err != nil {
			return err
		}
		t.child = newScope(t.Node.Graph, t, r.startState(t.Node.Graph, arguments(t.Node, view)))
		t.child.try = t.try
	}
	return nil
}

// arguments returns the args of a call, or the input of a subgraph.
func arguments(n *ir.Node, view state.Value) state.Value {
	var args state.Builder
	for _, arg := range n.Args {
		args.Add(arg.Key, view.Lookup(arg.Path))
	}
	return args.Object()
}

// endAttempt applies a NodeFinished, NodeFailed or NodeSkipped event.
func (r *Run) endAttempt(e *event.Event, t *Task) (err error) {
	status := event.Completed
	switch e.Type {
	case event.NodeSkipped:
		status = event.Skipped
	case event.NodeFailed:
		status = e.Then
		if e.Error == nil || status != event.Retrying && status != event.Handled && status != event.Failed {
			return errors.New("a failure needs an error, and what follows it")
		}
	}
	if status != event.Skipped && (t.Status == event.Queued || t.Status == event.Retrying) {
		r.countAttempt(t, e.Time) // a set node, or an attempt that failed before it could start
	}
	t.Writes, err = resolveCopies(t, e.Writes)
	if err != nil {
		return err
	}
	r.noteConversation(e, t)
	t.Failure = e.Error
	t.Ended = e.Time
	t.retryAt = e.RetryAt
	if e.Changes.Exists() || t.extra != nil {
		t.edit().changes = e.Changes
	}
	if e.By != "" {
		t.edit().answeredBy = e.By
	}
	t.held = nil
	t.cancelled = nil
	if status == event.Completed && t.Node.Type != ir.SetNode {
		t.Output = e.Result()
		r.noteStandIns(t, e.Streams)
	}
	if t.Node.Type == ir.FailNode {
		t.noteFailNode(e)
	}
	if status != event.Completed {
		r.suspend(t.inner())
	}
	r.setStatus(t, status)
	r.noteOutcome(e, t)
	if status != event.Retrying && status != event.Skipped {
		r.visits.add(t, e)
	}
	return nil
}

// resolveCopies returns writes with the value of each that was stored as the path that it came from.
func resolveCopies(t *Task, writes []event.Write) ([]event.Write, error) {
	if slices.ContainsFunc(writes, func(w event.Write) bool { return w.From != nil }) {
		view, err := t.view()
		if err != nil {
			return nil, err
		}
		writes = slices.Clone(writes) // they are an event's
		for i, w := range writes {
			if w.From != nil {
				writes[i].Value = view.Lookup(w.From)
			}
		}
	}
	for _, w := range writes {
		if len(w.Path) == 0 || w.Value.Exists() == (w.Mode == ir.Unset) {
			return nil, fmt.Errorf("the write to %q lacks its value", w.Path)
		}
	}
	return writes, nil
}

// suspend closes the gates, backoffs and waits inside a task that has failed. They
// start anew if it carries on.
func (r *Run) suspend(tasks []*Task) {
	for _, t := range tasks {
		switch t.Status {
		case event.Interrupted, event.Retrying:
			r.setStatus(t, event.Queued)
		case event.Waiting:
			r.setStatus(t, event.Cancelled)
		case event.Running:
			r.suspend(t.inner())
		}
	}
}
