package machine

// This file takes a task from being scheduled to being settled.

import (
	"container/heap"
	"math"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// take drives a task on from whatever status it has.
func (m *Machine) take(t *Task) {
	if t.outdated && !t.Status.Settled() {
		m.emit(event.Event{Type: event.NodeReset, Instance: t.Instance})
	}
	switch {
	case t.Status == event.Failed:
		m.failed = append(m.failed, t)
	case t.Status.Settled():
	case t.held != nil:
		m.closeWorkspace(t)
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
	case t.scope.halted() != nil:
	case t.scope.graph.Ready && t.each == nil && m.skip(t):
	default:
		m.attempt(t)
	}
}

// ring looks at a task whose timer has run out.
func (m *Machine) ring(t *Task) {
	switch {
	case t.scope.halted() != nil || t.abandoned():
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
	if !t.fansOut() && (n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Type == ir.CallNode) {
		if !t.schedule.queued {
			t.schedule.queued = true
			m.waiting.push(t)
		}
		return
	}
	read, ok := m.admit(t)
	view := read.view
	switch {
	case !ok:
	case t.fansOut():
		m.expand(t, view)
	case n.Type == ir.SetNode:
		m.assign(t, view)
	case n.Type == ir.HumanNode:
		m.openGate(t, view)
	default:
		m.startGraph(t, view)
	}
}

// admit returns what a task that may make an attempt reads.
func (m *Machine) admit(t *Task) (reading, bool) {
	s := t.scope
	if limit := m.limits(s).MaxNodeRuns; s.nodeRuns >= limit && t.each == nil && t.Status != event.Cancelled {
		m.halt(s, letFinish, event.Failf(event.CodeMaxNodeRuns, "%q has used its maxNodeRuns (%d), with %s still to run", s.graph.Name, limit, t.Instance))
		return reading{}, false
	}
	view, err := t.view()
	if err != nil {
		m.halt(s, letFinish, event.AsFailure(err, event.CodeStateConflict))
		return reading{}, false
	}
	if t.fansOut() {
		return reading{view: view}, true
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
	if m.run.standIns == nil || t.scope.halted() != nil {
		return false
	}
	view, _ := t.view() // it was good when the gate opened
	if t.Gate.Prompt != t.Node.Prompt.Render(view) {
		return false
	}
	read, failure := m.read(t.scope, view, t.Node.Contents)
	return failure != nil || t.Gate.Prompt != t.Node.Prompt.Render(read.view)
}

// started returns the event for a task's next attempt.
func started(t *Task) event.Event {
	e := event.Event{Type: event.NodeStarted, Instance: t.Instance, Visit: t.Visit, Attempt: t.Attempt + 1}
	if t.Status == event.Cancelled {
		e.Attempt = t.Attempt
	}
	return e
}

// Copies of values larger than this are stored as the path that they came from.
const largeCopy = 256

func (m *Machine) assign(t *Task, view state.Value) {
	writes := make([]event.Write, len(t.Node.Assign))
	for i, a := range t.Node.Assign {
		w := event.Write{Path: a.Path, Mode: a.Mode, Value: a.Value}
		switch {
		case a.Template != nil:
			if size := a.Template.MinSize(view); size > max(m.limits(t.scope).MaxStateBytes, state.MaxFileBytes) {
				m.halt(t.scope, letFinish, event.Failf(event.CodeMaxStateBytes, "node %q would write %d bytes to %q, over maxStateBytes", t.Instance, size, a.Path))
				return
			}
			w.Value = state.String(a.Template.Render(view))
		case a.From != nil:
			stored, _ := t.view() // a copy passes a stand-in on as it is
			w.Value = stored.Lookup(a.From)
			if !w.Value.Exists() {
				m.fail(t, event.Event{Error: event.Failf(event.CodeSetNode, "there is nothing at %q to copy to %q", a.From, a.Path)})
				return
			} else if w.Value.Size() > largeCopy {
				w.Value, w.From = state.Value{}, a.From
			}
		}
		writes[i] = w
	}
	m.emit(event.Event{Type: event.NodeFinished, Instance: t.Instance, Writes: writes})
	m.settled(t)
}

func (m *Machine) startGraph(t *Task, view state.Value) {
	err := checkInput(t.Node.Graph, arguments(t.Node, view))
	if err == nil {
		_, err = prompt.Scope(t.Node, view)
	}
	if err != nil {
		m.fail(t, event.Event{Error: event.AsFailure(err, "")})
		return
	}
	if m.emit(started(t)); m.err == nil {
		m.enterChild(t)
	}
}

func (m *Machine) enterChild(t *Task) {
	m.enter(t.child)
	m.watchChild(t)
}

// watchChild holds a subgraph to the limits of its node.
func (m *Machine) watchChild(t *Task) {
	if f := overLimit(t, 0); f != nil {
		m.halt(t.child, stopAfterTurn, f)
	}
	if timeout := t.Node.Limits.Timeout; timeout > 0 {
		if left := timeout - (m.run.activeAt(m.now) - t.since); left < 0 {
			m.halt(t.child, stopNow, bounds.TimedOut(t.Node))
		} else {
			heap.Push(&m.timers, timer{m.after(left), t})
		}
	}
}

func (m *Machine) succeedGraph(s *scope) {
	final, _ := s.committed() // a graph finishes only once this has been checked
	m.conclude(s.owner, event.Event{Output: project(s.graph, final).Or(state.Null())})
}

// conclude ends an attempt that has started, with e.Error or else e.Output.
// If it has a workspace, that is closed first.
func (m *Machine) conclude(t *Task, e event.Event) {
	switch {
	case t.Node.Workspace != nil && t.held == nil:
		e.Type, e.Instance = event.NodeHeld, t.Instance
		m.emit(e)
		m.closeWorkspace(t)
	case e.Error != nil:
		m.fail(t, e)
	default:
		m.succeed(t, e)
	}
}

// succeed settles a task with e.Output, and any further e.Writes.
func (m *Machine) succeed(t *Task, e event.Event) {
	e.Type, e.Instance = event.NodeFinished, t.Instance
	if n := t.Node; t.each == nil {
		if n.Response.StoreOutput {
			e.Writes, e.Output = append([]event.Write{{Path: n.Output, Value: e.Output}}, e.Writes...), state.Value{}
		}
		if n.Workspace != nil && n.Workspace.Output != nil {
			e.Writes = append(e.Writes, event.Write{Path: n.Workspace.Output, Value: e.Changes})
		}
	}
	m.emit(e)
	m.settled(t)
}

// fail ends an attempt with e.Error, and decides what follows.
func (m *Machine) fail(t *Task, e event.Event) {
	n, attempt := t.Node, t.Attempt
	if t.Status == event.Queued || t.Status == event.Retrying {
		attempt++
	}
	e.Type, e.Instance, e.Attempt, e.Output, e.Writes = event.NodeFailed, t.Instance, attempt, state.Value{}, nil
	e.Streams = nil
	switch {
	case e.Error.Retryable && attempt < n.Retry.MaxAttempts && !t.fansOut():
		e.Then, e.RetryAt = event.Retrying, m.now
		if !m.NoBackoff && n.Retry.BackoffMs > 0 {
			const century = 100 * 365 * 24 * 3600 * 1000
			e.RetryAt += event.Millis(math.Ceil(min(century, n.Retry.BackoffMs*math.Pow(n.Retry.BackoffMultiplier, float64(attempt-1)))))
		}
	case n.OnError.Strategy == ir.Fail, t.each != nil && n.OnError.Strategy == ir.RouteTo:
		e.Then = event.Failed
	case n.Type == ir.CommandNode && e.Error.Code == event.CodeMaxStateBytes: // a limit of the graph, and no fault of the node
		e.Then = event.Failed
	default:
		if e.Then = event.Handled; t.each == nil {
			e.Writes = []event.Write{{Path: n.OnError.Output, Value: errorRecord(e.Error, attempt)}}
		}
	}
	if m.emit(e); e.Then != event.Handled {
		m.take(t)
	}
	if e.Then != event.Retrying {
		m.settled(t)
	}
}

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

// settled tells what holds a task that the task has ended.
func (m *Machine) settled(t *Task) {
	switch s := t.scope; {
	case t.each != nil:
		t.each.schedule.busy--
		m.agenda.push(move{each: t.each})
	case s.graph.Ready:
		if t.Status != event.Failed {
			s.schedule.joins.due = append(s.schedule.joins.due, t)
		}
		m.agenda.push(move{scope: s})
	case s.open == 0:
		m.agenda.push(move{scope: s})
	}
}
