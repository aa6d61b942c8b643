package machine

// This file runs a node once for each item of a list.

import (
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// expand fixes the list of a forEach, and starts to drive it.
func (m *Machine) expand(t *Task, view state.Value) {
	items, failure := countItems(t.Node, view)
	if failure != nil {
		m.fail(t, event.Event{Error: failure})
		return
	}
	m.emit(event.Event{Type: event.NodeExpanded, Instance: t.Instance, Items: items})
	m.drive(t)
}

// countItems returns the length of the list that a forEach runs over.
func countItems(n *ir.Node, view state.Value) (int, *event.Failure) {
	each := n.ForEach
	list := view.Lookup(each.Path)
	if list.Kind() != state.ListKind {
		return 0, event.Failf(event.CodeForEachInvalid,
			"forEach needs a list at %q, which holds %s", each.Path, list.Kind().Phrase())
	}
	if list.Len() > each.MaxItems {
		return 0, event.Failf(event.CodeForEachInvalid,
			"the list at %q has %d items, over forEach.maxItems (%d)", each.Path, list.Len(), each.MaxItems)
	}
	return list.Len(), nil
}

// An eachProgress is how far the machine has come with the items of a forEach.
type eachProgress struct {
	begun []bool // by item
	next  int    // all items before this one have been begun
	busy  int    // how many have been begun, and have not ended
}

// enterEach starts to drive a forEach. It first takes up the items that an earlier execution began.
func (m *Machine) enterEach(t *Task) {
	progress := &eachProgress{begun: make([]bool, len(t.items))}
	m.progress[t] = progress
	for _, item := range t.items {
		if item.Status != event.Queued {
			m.beginItem(progress, item)
		}
	}
	m.agenda.push(move{each: t})
}

func (m *Machine) beginItem(progress *eachProgress, item *Task) {
	progress.begun[item.index] = true
	if !item.Status.Ended() {
		progress.busy++
	}
	m.drive(item)
}

// advanceEach begins as many items of a forEach as it may have under way, and
// ends it when all have ended.
func (m *Machine) advanceEach(t *Task) {
	progress := m.progress[t]
	if t.Status != event.Running || progress == nil {
		return
	}
	most := t.Node.ForEach.MaxConcurrency
	for progress.next < len(t.items) && (most == 0 || progress.busy < most) {
		if !m.mayStart(t) {
			return
		}
		if len(m.out.Events) >= BatchSize {
			m.agenda.push(move{each: t})
			return
		}
		if !progress.begun[progress.next] {
			m.beginItem(progress, t.items[progress.next])
		}
		progress.next++
	}
	switch {
	case t.open > 0:
	case firstFailed(t.items) != nil:
		m.fail(t, event.Event{Error: failureOf(t.items)})
	default:
		m.succeed(t, gatherItems(t))
	}
}

// gatherItems returns the outcome of a forEach, which lists those of its items in order.
func gatherItems(t *Task) event.Event {
	var e event.Event
	outputs := make([]state.Value, len(t.items))
	changes := make([]state.Value, len(t.items))
	for i, item := range t.items {
		outputs[i] = item.Output
		if item.Status == event.Handled {
			record := errorRecord(item.Failure, item.Attempt)
			outputs[i] = state.Object().With("item", t.list.Index(i)).With("error", record)
		}
		changes[i] = item.changes
		e.Writes = append(e.Writes, item.Writes...)
	}
	e.Output = state.List(outputs...)
	if t.Node.Workspace != nil {
		e.Changes = state.List(changes...)
	}
	return e
}
