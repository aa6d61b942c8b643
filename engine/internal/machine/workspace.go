package machine

// This file describes the workspaces of tasks, and closes them.

import (
	"errors"
	"fmt"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// workspace returns the innermost workspace around a task, or nil.
func (m *Machine) workspace(t *Task) *work.Workspace {
	for ; t != nil; t = t.scope.owner {
		if t.Node.Workspace == nil {
			continue
		}
		w := &work.Workspace{
			ID:     m.attemptID(t, t.workspaceTry),
			Node:   t.Node,
			Parent: m.workspace(t.scope.owner),
			Dir:    m.run.Info.Dir,
		}
		if t.child != nil {
			w.ID = m.attemptID(t, t.child.try)
			w.Rechecks = t.child.passedFailNode
		}
		if t.Recall != nil && t.Attempt <= 1 {
			w.GoesOn = t.Recall.GoesOn
			w.Patch = t.Recall.Patch
		}
		if key := t.Node.Context.ThreadKey; key != "" {
			w.Thread = string(t.scope.instance()) + " " + key
		}
		view, _ := t.view() // the view and the scope were checked when the attempt began
		w.Scope, _ = prompt.Scope(t.Node, view)
		return w
	}
	return nil
}

// closeWorkspace hands out the job that ends the workspace of a task whose outcome is held.
// That takes a slot without waiting for one, so that the next copy is made after this publication.
func (m *Machine) closeWorkspace(t *Task) {
	m.slots++
	w := m.workspace(t)
	w.MaySendBack = sendBackTo(t) != nil
	w.HasGaps = t.child != nil && len(t.child.finalGaps()) > 0
	m.handOut(&Job{
		Kind:      CloseJob,
		Work:      work.Work{Workspace: w},
		Succeeded: t.held.Error == nil,
		task:      t,
		durable:   true,
	})
}

// finishClosing ends an attempt with its held outcome, and with what closing its workspace gave.
func (m *Machine) finishClosing(t *Task, o Outcome) {
	m.slots--
	if event.HasCode(o.Err, event.CodeWorkspaceUnavailable) { // the outcome stays held, for a resume
		m.haltForWorkspace(t, o.Err)
		return
	}
	if back, sent := errors.AsType[*work.SendBack](o.Err); sent && sendBackTo(t) != nil {
		m.sendBack(t, back)
		return
	}
	e := *t.held
	e.Changes = o.Value
	if len(t.extras().tools) > 0 {
		e.Changes = e.Changes.With("tools", state.Strings(t.extras().tools...))
	}
	patch := o.Value.Get("patch").Text()
	switch {
	case e.Error == nil && o.Err != nil:
		e.Error = event.AsFailure(o.Err, event.CodeProcessError)
	case e.Error != nil && patch != "":
		e.Error = new(*e.Error)
		e.Error.Patch = patch
	}
	m.conclude(t, &e)
}

// finishUnavailable deals with an attempt whose copy was not made, or whose publication met a fault
// of ours. That is no failure of the node, so the attempt can be taken up again.
func (m *Machine) finishUnavailable(j *Job, o Outcome) {
	t := j.task
	if !j.stopped {
		m.haltForWorkspace(t, o.Err)
	}
	if j.Work.Unsafe && !j.Work.Continued { // it is known to have had no effect
		m.emit(&event.Event{Type: event.NodeReset, Instance: t.Instance, Error: event.AsFailure(o.Err, "")})
		return
	}
	j.stopped = true
	m.finishAttempt(j, o)
}

// haltForWorkspace fails the run, and not the task, for a fault that the task's workspace met.
func (m *Machine) haltForWorkspace(t *Task, err error) {
	why := event.AsFailure(err, "")
	why.Message = fmt.Sprintf("node %q is held up, and a resume takes it on from here: %s", t.Instance, why.Message)
	m.halt(m.run.root, letFinish, why)
}
