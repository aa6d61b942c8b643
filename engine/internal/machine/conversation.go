package machine

// This file picks the file in which an agent's attempt keeps its conversation.
//
// A file that an attempt was cut off in is never written again, since a stalled process may
// still have it open. The next attempt goes on in a copy. Copying takes time, so it is a job,
// and the attempt starts only once it is done: an event must not name a file that a crash could lose.

import (
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// converses reports whether the attempts of a task have conversations.
func (m *Machine) converses(t *Task) bool {
	return t.Node.Type == ir.AgentNode && !m.run.Info.Rehearsal()
}

// copyJob returns the job that must come before a task's next attempt, or nil.
func (m *Machine) copyJob(t *Task) *Job {
	if !m.converses(t) {
		return nil
	}
	var source event.Conversation
	var earlier int64 // how much of it comes from earlier attempts
	thread := t.scope.threads[t.Node.Context.ThreadKey]
	switch {
	case t.Status == event.Cancelled && t.conversation != nil:
		source = event.Conversation{ID: t.conversation.ID, Bytes: WholeFile}
		earlier = t.conversation.Bytes
	case thread.ID != "" && thread.mayBeLonger:
		source = thread.Conversation
		earlier = thread.Bytes
	default:
		return nil
	}
	target := event.Conversation{ID: m.NewID(), Bytes: earlier}
	return &Job{Kind: CopyJob, task: t, Source: &source, Conversation: &target}
}

// conversationOf returns the conversation of a task's next attempt, if that needs no copy. It may be nil.
func (m *Machine) conversationOf(t *Task) *event.Conversation {
	if !m.converses(t) {
		return nil
	}
	key := t.Node.Context.ThreadKey
	if thread := t.scope.threads[key]; thread.ID != "" {
		return &thread.Conversation
	}
	if key != "" || m.Records {
		return &event.Conversation{ID: m.NewID()}
	}
	return nil
}
