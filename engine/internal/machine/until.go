package machine

// This file pauses a run after the node that it was told to stop at.

import "github.com/pi-graph/pigraph/engine/event"

// errUntil is the halt of a run whose [event.Setup.Until] has ended.
var errUntil = &event.Failure{Code: "UNTIL", Message: "the run has come as far as it was to go"}

// checkUntil lets nothing more start if t, which has ended, is the node to stop after. A name
// without positions fits a forEach as a whole, and the first instance of a node inside one.
func (m *Machine) checkUntil(t *Task) {
	until := m.run.until
	why := m.halts[m.run.root].why
	if until == "" || t.Status == event.Failed || why != nil && why != errHandedOver {
		return
	}
	if t.Instance.IsNamed(until) && (t.each == nil || until.IsItem()) {
		m.stoppedAfter = t.Instance
		delete(m.halts, m.run.root) // a process that took over would go further
		m.halt(m.run.root, letFinish, errUntil)
	}
}

// pauseAfter ends an execution that checkUntil has halted.
func (m *Machine) pauseAfter() {
	m.emit(&event.Event{Type: event.RunEnded, Status: event.Interrupted, Instance: m.stoppedAfter})
	m.out.Sync = true
}
