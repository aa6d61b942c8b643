package machine

// This file runs a node once for each item of a list.

import (
	"slices"
	"strings"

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
	m.emit(&event.Event{Type: event.NodeExpanded, Instance: t.Instance, Items: items})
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
	begun  []bool // by item
	next   int    // all items before this one have been begun
	busy   int    // how many have been begun, and have not ended
	failed int    // how many have failed in this execution
	listed bool   // the forEach is in [Machine.fanOuts]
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

// itemEnded counts the end of an item, and halts the graph if too many have failed.
func (m *Machine) itemEnded(item *Task) {
	progress := m.progress[item.each]
	if progress == nil {
		return
	}
	progress.busy--
	if item.Status == event.Completed {
		return
	}
	progress.failed++
	if most := item.Node.ForEach.MaxFailures; progress.failed == most {
		m.halt(item.scope, letFinish, event.Failf(event.CodeMaxFailures,
			"%q has reached its forEach.maxFailures (%d); the last to fail was %s: %s",
			item.each.Instance, most, item.Instance, item.Failure.Message))
	}
}

// nextItem returns the item that a forEach may begin next, or nil.
func (m *Machine) nextItem(t *Task) *Task {
	progress := m.progress[t]
	if t.Status != event.Running || progress == nil || !m.mayStart(t) {
		return nil
	}
	for progress.next < len(t.items) && progress.begun[progress.next] {
		progress.next++
	}
	most := t.Node.ForEach.MaxConcurrency
	if progress.next == len(t.items) || most > 0 && progress.busy >= most {
		return nil
	}
	return t.items[progress.next]
}

// listFanOut has a forEach wait for its turn to begin an item. One inside an item
// comes before the forEach of that item, since it is part of finishing it.
func (m *Machine) listFanOut(t *Task) {
	m.progress[t].listed = true
	at := len(m.fanOuts)
	for at > 0 && m.fanOuts[at-1].depth() < t.depth() {
		at--
	}
	m.fanOuts = slices.Insert(m.fanOuts, at, t)
}

// depth returns how many subgraphs are around a task.
func (t *Task) depth() int { return strings.Count(string(t.Instance), "/") }

// beginAnItem gives a free slot, which no work under way wants, to a new item, and reports whether
// there was one. So items are finished before new ones start, and one that waits holds up no other.
func (m *Machine) beginAnItem() bool {
	if m.slots >= m.run.Limits.MaxConcurrency {
		return false
	}
	for i := 0; i < len(m.fanOuts); {
		t := m.fanOuts[i]
		item := m.nextItem(t)
		progress := m.progress[t]
		switch {
		case item == nil:
			if progress != nil {
				progress.listed = false
			}
			m.fanOuts = slices.Delete(m.fanOuts, i, i+1)
		case progress.busy >= m.run.Limits.MaxConcurrency && m.holding():
			i++ // its items are likely to be waiting for a provider, and so would the next
		default:
			m.beginItem(progress, item)
			return true
		}
	}
	return false
}

// advanceEach lets a forEach begin more items if it may, and ends it when all have ended.
func (m *Machine) advanceEach(t *Task) {
	progress := m.progress[t]
	if t.Status != event.Running || progress == nil {
		return
	}
	if most := t.Node.ForEach.MaxFailures; most > 0 && progress.failed >= most {
		return
	}
	item := m.nextItem(t)
	switch {
	case item != nil && t.Node.Type == ir.HumanNode: // a gate needs no slot
		m.beginItem(progress, item)
		m.agenda.push(move{each: t})
	case item != nil && !progress.listed:
		m.listFanOut(t)
	case t.open > 0:
	case firstFailed(t.items) != nil:
		m.fail(t, event.Event{Error: failureOf(t.items)})
	default:
		m.succeed(t, new(gatherItems(t)))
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
		changes[i] = item.extras().changes
		e.Writes = append(e.Writes, item.Writes...)
	}
	e.Output = state.List(outputs...)
	if t.Node.Workspace != nil {
		e.Changes = state.List(changes...)
	}
	return e
}
