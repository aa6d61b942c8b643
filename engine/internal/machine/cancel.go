package machine

// This file stops one task for good, and stops a run so that another process can carry on with it.

import (
	"cmp"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
)

// CancelNode is the input that fails one task with NODE_CANCELLED, once its work has stopped.
// Of a forEach it fails each unfinished item. See [Run.TaskToCancel] for the name.
func (m *Machine) CancelNode(name, by string) error {
	named, err := m.run.TaskToCancel(name)
	if err != nil {
		return err
	}
	tasks := []*Task{named}
	if named.items != nil {
		tasks = named.items
	}
	for _, t := range tasks {
		if !t.isOver() && t.cancelled == nil {
			m.emit(&event.Event{Type: event.NodeCancelled, Instance: t.Instance, By: by})
			m.out.Sync = true
			m.stopCancelled(t)
		}
	}
	return nil
}

// cancelledBy returns the failure of a task that was cancelled.
func cancelledBy(by string) *event.Failure {
	return event.Failf(event.CodeNodeCancelled, "it was cancelled by %s", cmp.Or(by, "its caller"))
}

// stopCancelled stops whatever is being done for a task that has just been cancelled.
func (m *Machine) stopCancelled(t *Task) {
	if m.isAsking(t) {
		m.withdrawQuestion(t.cancelled)
	}
	for j := range m.jobs {
		if j.task == t {
			m.kill(j) // the task fails when the job comes back
			return
		}
	}
	for _, md := range m.paced {
		md.held = slices.DeleteFunc(md.held, func(held *Task) bool { return held == t })
	}
	switch progress := m.progress[t.each]; {
	case t.Status == event.Running:
		m.watchChild(t)
	case progress != nil && !progress.begun[t.index]:
		m.beginItem(progress, t)
	default:
		m.drive(t)
	}
}

// errHandedOver is the halt of a run that is to go on in another process.
var errHandedOver = &event.Failure{Code: ErrCancelled.Code, Message: "the run is being handed over"}

// HandOver is the input that stops the run as a cancel does, for another process to resume. Work that could
// not be taken up again is left to finish. So is an agent's turn, which would be paid for twice, unless
// the order is given a second time. It is refused if the run is stopping anyway.
func (m *Machine) HandOver() error {
	root := m.run.root
	why := m.halts[root].why
	if why != nil && why != errHandedOver {
		return event.Failf(event.CodeTooLate, "it is too late, since the run is stopping: %v", why)
	}
	isRepeated := why != nil
	m.halt(root, stopAfterTurn, errHandedOver)
	for j := range m.jobs {
		if j.Kind == AttemptJob && !j.Work.Unsafe && (isRepeated || !j.isAgents()) {
			m.kill(j)
		}
	}
	return nil
}

// endHandedOver ends an execution that HandOver has halted. A cancel that has come since wins.
func (m *Machine) endHandedOver() {
	m.emit(&event.Event{Type: event.RunEnded, Status: event.Cancelled, HandedOver: !m.cancelled})
	m.out.Sync = true
}
