package machine

// This file sends work that a workspace has refused back to the agent that did it. The agent goes
// on with its conversation, in the same attempt. In a subgraph, the nodes after it then run again.

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// maxSendBacks is how often the work of one attempt is sent back before a refusal fails it.
const maxSendBacks = 2

// sendBackTo returns the agent that can put right the work of a task whose outcome is held, or nil.
func sendBackTo(t *Task) *Task {
	switch {
	case t.held.Error != nil || t.extras().sentBack >= maxSendBacks:
		return nil
	case t.child != nil:
		return likeliestEditor(t.child.returnable())
	case t.conversation == nil: // it is no agent
		return nil
	}
	return t
}

// likeliestEditor returns the agent, among and inside some tasks, that was the last to change files, or nil.
// One that has called a file tool comes before one that may have used its shell.
func likeliestEditor(tasks []*Task) *Task {
	var editors []*Task
	for _, t := range tasks {
		editor := t
		switch {
		case !t.mayHaveEdited():
			continue
		case t.child != nil:
			editor = likeliestEditor(t.child.returnable())
		case t.fansOut():
			editor = likeliestEditor(t.items)
		}
		if editor != nil && editor.conversation != nil {
			editors = append(editors, editor)
		}
	}
	if len(editors) == 0 {
		return nil
	}
	evidence := func(t *Task) int {
		if slices.Contains(t.extras().tools, "edit") || slices.Contains(t.extras().tools, "write") {
			return 2
		}
		return min(len(t.extras().tools), 1)
	}
	slices.Reverse(editors) // of equals, MaxFunc returns the first
	return slices.MaxFunc(editors, func(a, b *Task) int {
		return cmp.Or(evidence(a)-evidence(b), cmp.Compare(a.Ended, b.Ended))
	})
}

// mayHaveEdited reports whether a task that has ended may have had an agent change the tree that it ran in.
func (t *Task) mayHaveEdited() bool {
	n := t.Node
	writes := n.Type == ir.GraphNode || n.Type == ir.AgentNode && !n.ReadOnly
	return t.Status == event.Completed && writes && (n.Workspace == nil || n.Workspace.Mode == ir.Publish)
}

// returnable returns the tasks that a finished graph can go back to, in the order in which they ran.
func (s *scope) returnable() (tasks []*Task) {
	if s.graph.Ready {
		return s.tasks
	}
	for _, id := range slices.Sorted(maps.Keys(s.beforeEdits)) {
		tasks = append(tasks, s.beforeEdits[id].last[id])
	}
	slices.SortStableFunc(tasks, func(a, b *Task) int {
		return s.beforeEdits[a.Node.ID].step - s.beforeEdits[b.Node.ID].step
	})
	return tasks
}

// sendBack has an agent put right the work of a task whose outcome is held.
func (m *Machine) sendBack(t *Task, back *work.SendBack) {
	agent := sendBackTo(t)
	m.emit(&event.Event{
		Type: event.NodeSentBack, Instance: t.Instance, To: agent.Instance, Error: back.Why, FollowUp: back.Message,
	})
	if m.err == nil {
		m.drive(t)
	}
}

// noteEdits is the part of the fold that keeps a graph as it stands before
// it commits a step, if work may later be sent back to a task of that step.
func (s *scope) noteEdits() {
	if !s.inWorkspace() {
		return
	}
	var before *scope
	for _, t := range s.tasks {
		if !t.mayHaveEdited() {
			continue
		}
		if before == nil {
			before = s.clone()
		}
		if s.beforeEdits == nil {
			s.beforeEdits = map[string]*scope{}
		}
		s.beforeEdits[t.Node.ID] = before
	}
}

func (s *scope) inWorkspace() bool {
	return s.owner != nil && (s.owner.Node.Workspace != nil || s.parent().inWorkspace())
}

// applySendBack applies a NodeSentBack event. It reopens each task on the way from t down to the agent.
func (r *Run) applySendBack(e *event.Event, t *Task) error {
	below, inside := strings.CutPrefix(string(e.To)+"/", string(t.Instance)+"/")
	if t.held == nil || !inside || e.FollowUp == "" || e.Error == nil {
		return errors.New("there is no work to send back")
	}
	t.held = nil
	t.edit().sentBack++
	for rest := event.Instance(strings.TrimSuffix(below, "/")); rest != ""; {
		var level event.Segment
		level, rest = rest.Cut()
		if t.child == nil {
			return errors.New("no such agent")
		}
		t = r.goBack(t.child, level.ID)
		if t == nil || level.Index >= len(t.items) {
			return errors.New("no such agent")
		}
		r.reopenCompleted(t)
		if level.Index >= 0 {
			t = t.items[level.Index]
			r.reopenCompleted(t)
		}
	}
	if t.conversation == nil {
		return errors.New("the task has no conversation")
	}
	r.setStatus(t, event.Cancelled)
	r.addFollowUp(t, e.FollowUp)
	return nil
}

// goBack takes a finished graph back to just before a node's latest edit was committed. It returns that task, or nil.
func (r *Run) goBack(s *scope, id string) *Task {
	switch {
	case s.graph.Ready:
		r.takeBackCommits(s, func(t *Task) bool { return t.Node.ID == id })
	case s.beforeEdits[id] != nil:
		r.rewindTo(s, s.beforeEdits[id])
	default:
		return nil
	}
	s.next = state.Value{}
	return s.last[id]
}

// reopenCompleted lets the attempt of a task that has completed go on.
func (r *Run) reopenCompleted(t *Task) {
	r.setStatus(t, event.Running)
	t.Writes = nil
	t.Output = state.Value{}
	t.after = state.Value{}
	if t.Node.Workspace == nil || t.fansOut() {
		return
	}
	// Its own workspace has been published and closed, so it needs a new one.
	r.tries[t.Instance]++
	t.workspaceTry = r.tries[t.Instance]
	if t.child != nil {
		t.child.try = t.workspaceTry
	}
}
