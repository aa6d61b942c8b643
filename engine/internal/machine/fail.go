package machine

// This file runs fail nodes.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// maxMessageBytes bounds the message of a fail node, which every listing of its run carries.
const maxMessageBytes = 32 << 10

// runFailNode fails a visit to a fail node. If the visit has failed before, and a resume has
// reopened it, it finishes instead, and its step then schedules the node's ResumeAt.
func (m *Machine) runFailNode(t *Task, view state.Value) {
	n := t.Node
	if t.hasFailed && len(n.ResumeAt) > 0 {
		m.emit(&event.Event{Type: event.NodeFinished, Instance: t.Instance, Writes: clearErrors(t, view)})
		m.taskEnded(t)
		return
	}
	if size := n.Message.MinSize(view) + n.Code.MinSize(view); size > m.renderLimit(t.scope) {
		m.halt(t.scope, letFinish, event.Failf(event.CodeMaxStateBytes,
			"the message of node %q would take %d bytes, over maxStateBytes", t.Instance, size))
		return
	}
	failure := &event.Failure{Code: n.Code.Render(view), Message: n.Message.Render(view)}
	if !ir.IsCode(failure.Code) {
		failure.Code = event.CodeFailNode
	}
	if len(failure.Message) > maxMessageBytes {
		failure.Message = state.Head(failure.Message, maxMessageBytes) + "… (the message is cut)"
	}
	m.fail(t, event.Event{Error: failure})
}

// clearErrors returns the writes that remove the handled errors of the nodes that a resume goes
// back to. A success leaves such a record in place, and a route would judge it again.
func clearErrors(t *Task, view state.Value) (writes []event.Write) {
	var written []state.Path // a second write to a path would fail the step
	for _, other := range t.scope.tasks {
		for _, w := range other.Writes {
			written = append(written, w.Path)
		}
	}
	for _, id := range t.Node.ResumeAt {
		check := t.scope.graph.Node(id)
		if check == nil || check.OnError.Strategy == ir.Fail {
			continue
		}
		record := check.OnError.Output
		if view.Lookup(record).Exists() && !slices.ContainsFunc(written, record.Overlaps) {
			written = append(written, record)
			writes = append(writes, event.Write{Path: record, Mode: ir.Unset})
		}
	}
	return writes
}

// noteFailNode is the part of the fold that is about the end of an attempt of a fail node.
func (t *Task) noteFailNode(e *event.Event) {
	if e.Type == event.NodeFailed {
		t.hasFailed = true
		return
	}
	// A limit that fits the graph's own loops has no room for going back. Each resume
	// is someone's decision, so counting anew cannot let a run go on for ever.
	t.scope.uncountedSteps = t.scope.step
	for s := t.scope; s != nil; s = s.parent() {
		s.passedFailNode = true
	}
}
