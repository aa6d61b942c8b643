package machine

// This file runs a node once for each item of a list.

import (
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func (m *Machine) expand(t *Task, view state.Value) {
	items, failure := countItems(t.Node, view)
	if failure != nil {
		m.fail(t, event.Event{Error: failure})
		return
	}
	m.emit(event.Event{Type: event.NodeExpanded, Instance: t.Instance, Items: items})
	m.take(t)
}

func countItems(n *ir.Node, view state.Value) (int, *event.Failure) {
	each := n.ForEach
	switch list := view.Lookup(each.Path); {
	case list.Kind() != state.ListKind:
		return 0, event.Failf(event.CodeForEachInvalid, "forEach needs a list at %q, which holds %s", each.Path, list.Kind().Phrase())
	case list.Len() > each.MaxItems:
		return 0, event.Failf(event.CodeForEachInvalid, "the list at %q has %d items, over forEach.maxItems (%d)", each.Path, list.Len(), each.MaxItems)
	default:
		return list.Len(), nil
	}
}

// enterEach starts to drive a forEach, and first its items that are under way.
func (m *Machine) enterEach(t *Task) {
	t.schedule = taskSchedule{}
	for _, item := range t.items {
		if item.schedule.taken = false; item.Status != event.Queued {
			m.takeItem(item)
		}
	}
	m.agenda.push(move{each: t})
}

func (m *Machine) takeItem(item *Task) {
	if item.schedule.taken = true; !item.Status.Settled() {
		item.each.schedule.busy++
	}
	m.take(item)
}

// advanceEach begins as many items of a forEach as it may have under way, and
// ends it when all have settled.
func (m *Machine) advanceEach(t *Task) {
	if t.Status != event.Running {
		return
	}
	for at, most := &t.schedule, t.Node.ForEach.MaxConcurrency; at.next < len(t.items) && (most == 0 || at.busy < most); {
		if t.scope.halted() != nil {
			return
		}
		if len(m.out.Events) >= BatchSize {
			m.agenda.push(move{each: t})
			return
		}
		if item := t.items[at.next]; !item.schedule.taken {
			m.takeItem(item)
		}
		at.next++
	}
	if t.open > 0 {
		return
	}
	if firstFailed(t.items) != nil {
		m.fail(t, event.Event{Error: failureOf(t.items)})
		return
	}
	var e event.Event
	outputs, changes := make([]state.Value, len(t.items)), make([]state.Value, len(t.items))
	for i, item := range t.items {
		outputs[i], changes[i], e.Writes = item.Output, item.changes, append(e.Writes, item.Writes...)
		if item.Status == event.Handled {
			outputs[i] = state.Object().With("item", t.list.Index(i)).With("error", errorRecord(item.Failure, item.Attempt))
		}
	}
	if e.Output = state.List(outputs...); t.Node.Workspace != nil {
		e.Changes = state.List(changes...)
	}
	m.succeed(t, e)
}
