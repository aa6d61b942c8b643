package machine

// This file describes the workspaces of tasks, and closes them.

import (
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
		}
		view, _ := t.view() // the view and the scope were checked when the attempt began
		w.Scope, _ = prompt.Scope(t.Node, view)
		return w
	}
	return nil
}

// closeWorkspace hands out the job that ends the workspace of a task whose outcome is held.
func (m *Machine) closeWorkspace(t *Task) {
	m.handOut(&Job{
		Kind:      CloseJob,
		Work:      work.Work{Workspace: m.workspace(t)},
		Succeeded: t.held.Error == nil,
		task:      t,
		durable:   true,
	})
}

// finishClosing ends an attempt with its held outcome, and with what closing its workspace gave.
func (m *Machine) finishClosing(t *Task, o Outcome) {
	e := *t.held
	e.Changes = o.Value
	if len(t.tools) > 0 {
		e.Changes = e.Changes.With("tools", state.Strings(t.tools...))
	}
	patch := o.Value.Get("patch").Text()
	switch {
	case e.Error == nil && o.Err != nil:
		e.Error = event.AsFailure(o.Err, event.CodeProcessError)
	case e.Error != nil && patch != "":
		e.Error = new(*e.Error)
		e.Error.Patch = patch
	}
	m.conclude(t, e)
}
