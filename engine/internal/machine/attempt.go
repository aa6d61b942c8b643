package machine

// This file takes a task from being scheduled to its end.

import (
	"container/heap"
	"math"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// drive moves a task on from whatever status it has, whether it is new or left by an earlier execution.
func (m *Machine) drive(t *Task) {
	if t.outdated && !t.Status.Ended() {
		m.emit(&event.Event{Type: event.NodeReset, Instance: t.Instance})
	}
	switch {
	case t.Status == event.Failed:
		m.failed = append(m.failed, t)
	case t.Status.Ended():
	case t.held != nil:
		m.closeWorkspace(t)
	case t.cancelled != nil && t.Status != event.Running:
		m.failToStart(t, t.cancelled)
	case t.Status == event.Retrying:
		heap.Push(&m.timers, timer{t.retryAt, t})
	case t.Status == event.Interrupted && m.showsStandIn(t):
		m.attempt(t)
	case t.Status == event.Interrupted:
		m.watchGate(t)
	case t.Status == event.Running && t.child != nil:
		m.enterChild(t)
	case t.Status == event.Running:
		m.enterEach(t)
	case m.halted(t.scope): // it stays as it is, for a resume
	case t.scope.graph.Ready && t.each == nil && m.skip(t):
	default:
		m.attempt(t)
	}
}

// onTimer looks at a task whose timer has run out.
func (m *Machine) onTimer(t *Task) {
	switch {
	case !m.mayStart(t):
	case t.Status == event.Retrying && t.retryAt <= m.now:
		m.attempt(t)
	case t.Status == event.Interrupted && t.Gate.Expired(m.now.Time()):
		m.expire(t)
	case t.Status == event.Running && t.child != nil && t.held == nil:
		m.watchChild(t)
	}
}

// attempt makes a task's next attempt, now or when a slot is free.
func (m *Machine) attempt(t *Task) {
	n := t.Node
	if m.recalls(t) || !t.fansOut() && (n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Type == ir.CallNode) {
		m.enqueue(t)
		return
	}
	read, ok := m.admit(t)
	view := read.View
	switch {
	case !ok:
	case t.fansOut():
		m.expand(t, view)
	case n.Type == ir.SetNode:
		m.assign(t, view)
	case n.Type == ir.FailNode:
		m.runFailNode(t, view)
	case n.Type == ir.HumanNode:
		m.openGate(t, view)
	default:
		m.startGraph(t, view)
	}
}

// enqueue has a task wait for a slot. A task in a subgraph may be waiting already, since a subgraph
// that fails leaves its tasks in the queue, and its retry drives them again.
func (m *Machine) enqueue(t *Task) {
	if t.scope.owner != nil {
		if m.queued[t] {
			return
		}
		m.queued[t] = true
	}
	m.waiting.push(t)
}

// admit returns the state that a task's next attempt reads. If the attempt may not be made,
// it halts the task's graph and returns false.
func (m *Machine) admit(t *Task) (stream.Reading, bool) {
	s := t.scope
	counts := t.each == nil && !t.isCutOff() // an item or a continued attempt is no new node run
	if limit := m.limits(s).MaxNodeRuns; counts && s.nodeRuns >= limit {
		m.halt(s, letFinish, event.Failf(event.CodeMaxNodeRuns,
			"%q has used its maxNodeRuns (%d), with %s still to run%s", s.graph.Name, limit, t.Instance, s.lastError()))
		return stream.Reading{}, false
	}
	view, err := t.view()
	if err != nil {
		m.halt(s, letFinish, event.AsFailure(err, event.CodeStateConflict))
		return stream.Reading{}, false
	}
	if t.fansOut() {
		return stream.Reading{View: view}, true
	}
	read, failure := m.read(s, view, t.Node.Contents)
	if failure != nil {
		m.halt(s, letFinish, withSubject(failure, "node %q", t.Instance))
	}
	return read, failure == nil
}

// showsStandIn reports whether an open gate shows a stand-in where it should show a stream. That
// happens when a change of graph has worded it anew, since the fold has no files to read.
func (m *Machine) showsStandIn(t *Task) bool {
	if m.run.standIns.Empty() || t.Gate.Effect || m.halted(t.scope) {
		return false
	}
	view, _ := t.view() // it was good when the gate opened
	if t.Gate.Prompt != t.Node.Prompt.Render(view) {
		return false
	}
	read, failure := m.read(t.scope, view, t.Node.Contents)
	return failure != nil || t.Gate.Prompt != t.Node.Prompt.Render(read.View)
}

// started returns the event for a task's next attempt.
func started(t *Task) event.Event {
	e := event.Event{Type: event.NodeStarted, Instance: t.Instance, Visit: t.Visit, Attempt: t.Attempt + 1}
	if t.isCutOff() {
		e.Attempt = t.Attempt
	}
	return e
}

// Copies of values larger than this are stored as the path that they came from.
const largeCopy = 256

// renderLimit returns the most bytes that the machine renders a template of a graph to.
func (m *Machine) renderLimit(s *scope) int {
	return max(m.limits(s).MaxStateBytes, state.MaxFileBytes)
}

// assign runs a set node.
func (m *Machine) assign(t *Task, view state.Value) {
	writes := make([]event.Write, len(t.Node.Assign))
	for i, a := range t.Node.Assign {
		w := event.Write{Path: a.Path, Mode: a.Mode, Value: a.Value}
		switch {
		case a.Template != nil:
			if size := a.Template.MinSize(view); size > m.renderLimit(t.scope) {
				m.halt(t.scope, letFinish, event.Failf(event.CodeMaxStateBytes,
					"node %q would write %d bytes to %q, over maxStateBytes", t.Instance, size, a.Path))
				return
			}
			w.Value = state.String(a.Template.Render(view))
		case a.From != nil:
			stored, _ := t.view() // a copy passes a stand-in on as it is
			value := stored.Lookup(a.From)
			if !value.Exists() && a.Optional {
				w.Mode = ir.Unset
			} else if !value.Exists() {
				failure := event.Failf(event.CodeSetNode, "there is nothing at %q to copy to %q", a.From, a.Path)
				m.fail(t, event.Event{Error: failure})
				return
			}
			if value.Size() > largeCopy {
				w.From = a.From
			} else {
				w.Value = value
			}
		}
		writes[i] = w
	}
	m.emit(&event.Event{Type: event.NodeFinished, Instance: t.Instance, Writes: writes})
	m.taskEnded(t)
}

// startGraph begins an attempt of a graph node.
func (m *Machine) startGraph(t *Task, view state.Value) {
	err := checkInput(t.Node.Graph, arguments(t.Node, view))
	if err == nil {
		_, err = prompt.Scope(t.Node, view)
	}
	if err != nil {
		m.fail(t, event.Event{Error: event.AsFailure(err, "")})
		return
	}
	m.emit(new(started(t)))
	if m.err == nil {
		m.enterChild(t)
	}
}

func (m *Machine) enterChild(t *Task) {
	m.enter(t.child)
	m.watchChild(t)
}

// watchChild holds a subgraph to the limits of its node, and stops it if that is cancelled.
func (m *Machine) watchChild(t *Task) {
	if t.cancelled != nil {
		m.halt(t.child, stopNow, t.cancelled)
	}
	if f := overLimit(t, 0); f != nil {
		m.halt(t.child, stopAfterTurn, f)
	}
	timeout := t.Node.Limits.Timeout
	if timeout <= 0 {
		return
	}
	taken := m.run.takenBy(t, m.now)
	if taken > timeout {
		m.halt(t.child, stopNow, bounds.TimedOut(t.Node))
	} else {
		heap.Push(&m.timers, timer{m.after(timeout - taken), t})
	}
}

// succeedGraph ends the attempt of a graph node with the result of its subgraph.
func (m *Machine) succeedGraph(s *scope) {
	final, _ := s.committed() // a graph finishes only once this has been checked
	m.conclude(s.owner, &event.Event{Output: project(s.graph, final).Or(state.Null())})
}

// conclude ends an attempt that has started, with e.Error or else e.Output.
// If it has a workspace, that is closed first.
func (m *Machine) conclude(t *Task, e *event.Event) {
	if t.cancelled != nil && t.held == nil {
		e.Error = t.cancelled // even an answer that crosses the cancel is not wanted
	}
	switch {
	case t.Node.Workspace != nil && t.held == nil:
		e.Type = event.NodeHeld
		e.Instance = t.Instance
		m.emit(e)
		m.closeWorkspace(t)
	case e.Error != nil:
		m.fail(t, *e)
	default:
		m.succeed(t, e)
	}
}

// succeed ends a task with e.Output, and any further e.Writes.
func (m *Machine) succeed(t *Task, e *event.Event) {
	n := t.Node
	e.Type = event.NodeFinished
	e.Instance = t.Instance
	if t.each == nil { // the outputs of items are written together, by their forEach
		if n.Response.StoreOutput {
			e.Writes = append([]event.Write{{Path: n.Output, Value: e.Output}}, e.Writes...)
			e.Output = state.Value{}
		}
		if n.Workspace != nil && n.Workspace.Output != nil {
			e.Writes = append(e.Writes, event.Write{Path: n.Workspace.Output, Value: e.Changes})
		}
	}
	m.emit(e)
	m.taskEnded(t)
}

// backoff returns how long to wait after a failed attempt, counted from 1.
func (m *Machine) backoff(n *ir.Node, attempt int) event.Millis {
	if m.NoBackoff || n.Retry.BackoffMs <= 0 {
		return 0
	}
	const century = 100 * 365 * 24 * 3600 * 1000 // keeps the moment within an int64
	wait := n.Retry.BackoffMs * math.Pow(n.Retry.BackoffMultiplier, float64(attempt-1))
	return event.Millis(math.Ceil(min(century, wait)))
}

// handledWrites returns what a node writes when onError handles its failure.
func handledWrites(n *ir.Node, why *event.Failure, attempts int) []event.Write {
	writes := []event.Write{{Path: n.OnError.Output, Value: errorRecord(why, attempts)}}
	if n.OnError.UnsetOutput && n.HasOutput() {
		writes = append(writes, event.Write{Path: n.Output, Mode: ir.Unset})
	}
	return writes
}

// fail ends an attempt with e.Error, and decides what follows.
func (m *Machine) fail(t *Task, e event.Event) {
	n := t.Node
	attempt := t.Attempt
	if t.Status == event.Queued || t.Status == event.Retrying {
		attempt++ // it failed before it could start
	}
	e.Type = event.NodeFailed
	e.Instance = t.Instance
	e.Attempt = attempt
	e.Output = state.Value{}
	e.Writes = nil
	e.Streams = nil
	e.Kept = e.Conversation != nil && (e.Kept || keepsConversation(e.Error.Code))
	switch {
	case e.Error.Retryable && attempt < n.Retry.MaxAttempts && !t.fansOut():
		e.Then = event.Retrying
		e.RetryAt = m.now + m.backoff(n, attempt)
	case n.OnError.Strategy == ir.Fail, t.each != nil && n.OnError.Strategy == ir.RouteTo, t.passesUp(e.Error):
		e.Then = event.Failed
	case n.Type == ir.CommandNode && e.Error.Code == event.CodeMaxStateBytes:
		e.Then = event.Failed // a limit of the graph, and no fault of the node
	default:
		e.Then = event.Handled
		if t.each == nil {
			e.Writes = handledWrites(n, e.Error, attempt)
		}
	}
	m.emit(&e)
	if e.Then != event.Handled {
		m.drive(t)
	}
	if e.Then != event.Retrying {
		m.taskEnded(t)
	}
}

// errorRecord returns what the state holds of a failure that was handled.
func errorRecord(f *event.Failure, attempts int) state.Value {
	var record state.Builder
	record.Add("message", state.String(f.Message))
	record.Add("code", state.String(f.Code))
	record.Add("retryable", state.Bool(f.Retryable))
	record.Add("attempts", state.Int(attempts))
	if f.Patch != "" {
		record.Add("patch", state.String(f.Patch))
	}
	return record.Object()
}

// taskEnded tells the forEach or the graph around a task that the task has ended.
// Neither has notes yet if the task was answered as the execution began.
func (m *Machine) taskEnded(t *Task) {
	m.checkUntil(t)
	if t.child != nil {
		m.forget(t.child)
	}
	if t.items != nil {
		delete(m.progress, t)
	}
	s := t.scope
	switch {
	case t.each != nil:
		m.itemEnded(t)
		m.agenda.push(move{each: t.each})
	case s.graph.Ready:
		if joins := m.joins[s]; joins != nil && t.Status != event.Failed {
			joins.due = append(joins.due, t)
		}
		m.agenda.push(move{scope: s})
	case s.open == 0:
		m.agenda.push(move{scope: s})
	}
}
