package machine

// This file lets a task take an earlier result in place of its first attempt. The search is a job, and
// all that it decides is recorded. Which result may be taken is no concern of the machine's.

import (
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// recalls reports whether a task's next step is the search for an earlier result.
func (m *Machine) recalls(t *Task) bool {
	n := t.Node
	switch {
	case !m.Recalls, m.run.Rerun == nil && !n.Cache:
		return false
	case t.Status != event.Queued, t.Attempt > 0, t.Recall != nil, t.fansOut():
		return false
	case n.Type == ir.GraphNode: // what happens in a copy counts only as a whole
		return n.Workspace != nil
	}
	return n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Type == ir.HumanNode || n.Function != ""
}

// recall hands out the search for a task, for which a slot is free.
func (m *Machine) recall(t *Task) {
	read, ok := m.admit(t)
	if !ok {
		return
	}
	j := &Job{Kind: RecallJob, task: t}
	j.Work = work.Work{RunID: m.run.ID, Instance: t.Instance, Node: t.Node, Dir: m.run.Info.Dir}
	if t.Node.Type == ir.AgentNode {
		j.Work.Model = m.run.Info.Models(t.Node)[0]
	}
	if err := m.describe(j, read); err != nil {
		m.fail(t, event.Event{Error: event.AsFailure(err, "")})
		return
	}
	if t.Node.Type == ir.HumanNode {
		j.Work.Prompt = t.Node.Prompt.Render(read.View)
		j.Work.Args = state.Value{}
	}
	j.Work.Workspace = m.workspace(t)
	j.Query = &work.Query{
		Work:    &j.Work,
		Effects: m.Functions[t.Node.Function],
		Thread:  t.scope.threads[t.Node.Context.ThreadKey].Conversation,
		Copy:    m.workspace(t.scope.owner),
		Answer:  t.extras().consent,
	}
	j.Query.Item, j.Query.List = t.itemAndList()
	j.Query.AfterEffect, j.Query.After = t.cameAfter()
	m.slots++
	m.handOut(j)
}

// finishRecall records what a search has found. A result is taken even in a graph that has
// halted meanwhile, since the search has set it aside for this task.
func (m *Machine) finishRecall(j *Job, o Outcome) {
	t := j.task
	found := o.Recollection
	switch {
	case o.Cut: // the run is stopping, and a resume searches again
	case o.Err != nil:
		m.halt(m.run.root, letFinish, event.AsFailure(o.Err, event.CodeProcessError))
	case found.Reused:
		m.reuse(j, o)
	case found.Question == "":
		e := event.Event{Recall: &found.Recall, Output: found.Earlier}
		if found.Conversation != nil {
			e.Conversation = &event.Conversation{ID: found.Conversation.ID, Bytes: found.Offset}
		}
		m.goAhead(t, e)
	case m.mayStart(t):
		gate := newGate(t, m.run.tries[t.Instance]+1, j.view, m.now)
		gate.Effect = true
		gate.Kind = "select"
		gate.Prompt = found.Question
		gate.Options = found.Options
		gate.ExpiresAt = ""
		m.emit(&event.Event{Type: event.NodeRecalled, Instance: t.Instance, Gate: gate})
		m.out.Sync = true // whoever hears of the gate must find it in the store
		m.watchGate(t)
	}
}

// goAhead records that a task is to run, and makes its attempt in the slot that the search had.
func (m *Machine) goAhead(t *Task, e event.Event) {
	e.Type = event.NodeRecalled
	e.Instance = t.Instance
	m.emit(&e)
	switch {
	case !m.mayStart(t):
	case t.Node.Type == ir.HumanNode || t.Node.Type == ir.GraphNode:
		m.attempt(t)
	default:
		m.dispatch(t)
	}
}

// reuse ends a task with an earlier result. No workspace is opened or closed for it.
func (m *Machine) reuse(j *Job, o Outcome) {
	t := j.task
	w := &j.Work
	found := o.Recollection
	if t.Node.Type != ir.HumanNode && t.Node.Type != ir.GraphNode { // those would open a gate or a subgraph
		e := started(t)
		e.Recall = &found.Recall
		e.Request = &event.Request{Prompt: w.Prompt, System: w.System, Argv: w.Argv, Effects: j.Query.Effects.Any}
		if found.Conversation != nil {
			e.Conversation = &event.Conversation{ID: found.Conversation.ID, Bytes: found.Offset}
		}
		m.emit(&e)
	}
	e := event.Event{
		Recall:       &found.Recall,
		Conversation: found.Conversation,
		Model:        o.Reply.Model,
		Tools:        o.Reply.Tools,
		Basis:        o.Reply.Basis,
	}
	if found.Failure != nil {
		e.Error = found.Failure
		m.failAgain(t, e, found.Attempts)
		return
	}
	e.Output = o.Value
	e.Streams = o.Streams
	e.Changes = found.Changes
	if t.Node.Context.Captures() {
		e.Writes = []event.Write{{Path: t.Node.Context.MessagesPath, Value: capture(j, o, m.now)}}
	}
	m.succeed(t, &e)
}

// failAgain ends a task with a failure from which the earlier run recovered, so that a retry takes the same way.
func (m *Machine) failAgain(t *Task, e event.Event, attempts int) {
	e.Type = event.NodeFailed
	e.Instance = t.Instance
	e.Attempt = attempts
	e.Then = event.Handled
	switch strategy := t.Node.OnError.Strategy; {
	case strategy == ir.Fail, t.each != nil && strategy == ir.RouteTo:
		e.Then = event.Failed
	case t.each == nil:
		e.Writes = handledWrites(t.Node, e.Error, attempts)
	}
	m.emit(&e)
	m.drive(t)
	m.taskEnded(t)
}
