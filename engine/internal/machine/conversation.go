package machine

// This file decides where an agent's attempt keeps its conversation, and whether it carries one on.
//
// A file that an attempt was cut off in is never written again, since a stalled process may
// still have it open. The next attempt goes on in a copy. Copying takes time, so it is a job,
// and the attempt starts only once it is done: an event must not name a file that a crash could lose.

import (
	"cmp"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A keptAttempt is a failed attempt whose conversation and workspace the next one may carry on with.
type keptAttempt struct {
	runID   string
	node    *ir.Node
	end     event.Conversation
	failure *event.Failure
}

// keepsConversation reports whether a failure with this code leaves an agent where it was. The others are
// unusable answers and refused requests, which the same conversation would only give again.
func keepsConversation(code string) bool {
	switch code {
	case event.CodeAgentFailed, event.CodeProcessError, event.CodeNodeTimeout, event.CodeOutputLimit,
		event.CodeNodeMaxTurns, event.CodeNodeMaxTokens, event.CodeNodeMaxCost, event.CodeWorkspaceConflict:
		return true
	}
	return event.IsProviderFault(code)
}

// noteConversation is the part of the fold that is about what an attempt leaves of its conversation.
func (r *Run) noteConversation(e *event.Event, t *Task) {
	t.dropKept()
	if e.Conversation == nil {
		return
	}
	if e.Type == event.NodeFinished {
		t.edit().answered = e.Conversation.Bytes
	}
	if e.Kept && e.Error != nil && t.conversation != nil {
		t.edit().kept = &keptAttempt{runID: r.ID, node: t.Node, end: *e.Conversation, failure: e.Error}
	}
	switch key := t.Node.Context.ThreadKey; {
	case key == "":
	case e.Error != nil && e.Error.Code == event.CodeRequestRefused && t.conversation != nil:
		// The thread forgets the attempt, or else every later request in it would be refused too.
		t.scope.setThread(key, thread{Conversation: *t.conversation, mayBeLonger: true})
	default:
		// The file of a reused attempt is shared with another run.
		t.scope.setThread(key, thread{Conversation: *e.Conversation, mayBeLonger: e.Recall != nil})
	}
}

// dropKept has the next attempt of a task begin a new conversation.
func (t *Task) dropKept() {
	if t.extra != nil {
		t.extra.kept = nil
	}
}

// addFollowUp is the part of the fold that gives an agent one more message, for when it carries on.
func (r *Run) addFollowUp(t *Task, text string) {
	t.edit().followUps = append(slices.Clip(t.extras().followUps), text)
	r.setbacks[t.Instance]++
}

// carriesOn reports whether a task's next attempt is a new one that continues the conversation of the last.
func (m *Machine) carriesOn(t *Task) bool {
	kept := t.extras().kept
	if kept == nil || t.isCutOff() || !sameKind(kept.node, t.Node) || asksOtherwise(kept.node, t.Node) {
		return false
	}
	if key := t.Node.Context.ThreadKey; key != "" && t.scope.threads[key].Conversation != kept.end {
		return false // others have spoken in the thread since
	}
	return kept.runID == m.run.ID || m.workspace(t) == nil // a fork lacks the workspaces of its source
}

// followUpFor returns what to tell an agent that carries on from the attempt, as node n, or "". A reply
// that was too long is taken if the limit has been raised. If not, it would only be refused again.
func (k *keptAttempt) followUpFor(n *ir.Node) string {
	if k.failure.Code != event.CodeOutputLimit || n.Response.MaxBytes > k.node.Response.MaxBytes {
		return ""
	}
	return "Your answer could not be used: " + k.failure.Message + "\nGive a shorter answer."
}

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
	var offset int64 // how much of it comes from earlier attempts
	thread := t.scope.threads[t.Node.Context.ThreadKey]
	switch {
	case t.Status == event.Waiting: // its executor has let go of the file
		return nil
	case t.Status == event.Cancelled && t.conversation != nil, m.carriesOn(t):
		// If it has succeeded and is sent back, what its thread went on to say is left out.
		source = event.Conversation{ID: t.conversation.ID, Bytes: cmp.Or(t.extras().answered, WholeFile)}
		offset = t.conversation.Bytes
	case thread.ID != "" && thread.mayBeLonger:
		source = thread.Conversation
		offset = thread.Bytes
	default:
		return nil
	}
	target := event.Conversation{ID: m.NewID(), Bytes: offset}
	return &Job{Kind: CopyJob, task: t, Source: &source, Conversation: &target}
}

// conversationOf returns the conversation of a task's next attempt, if that needs no copy. It may be nil.
func (m *Machine) conversationOf(t *Task) *event.Conversation {
	thread := t.scope.threads[t.Node.Context.ThreadKey]
	switch {
	case !m.converses(t):
		return nil
	case t.Status == event.Waiting:
		return t.conversation
	case thread.ID != "":
		return new(thread.Conversation)
	}
	return &event.Conversation{ID: m.NewID()}
}
