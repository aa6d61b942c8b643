package machine

// This file holds the work that the machine hands out, and takes its outcomes in.

import (
	"cmp"
	"strconv"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A JobKind says what a [Job] is for.
type JobKind int

// The kinds of job.
const (
	AttemptJob JobKind = iota // carry out Work
	CloseJob                  // close Work.Workspace
	CopyJob                   // make Conversation a copy of the first Source.Bytes of Source
	AskJob                    // put Gate to a person
	RecallJob                 // look for an earlier result, as Query says
)

// A Job is something for the runner to do. Only the machine changes it.
type Job struct {
	Kind JobKind
	Work work.Work
	// Conversation is the attempt's, or nil if it is not kept.
	Conversation, Source *event.Conversation
	Succeeded            bool // whether the attempt in the workspace succeeded
	Gate                 *event.Gate
	Query                *work.Query
	StreamRoom           int // how much of each stream of a command the state takes
	// Killed is true once the job must stop now, which may be before it has started.
	// Read it only on the goroutine that drives the machine.
	Killed bool
	// Withdrawn is why a question that is killed needs no answer, or nil if the run just stops.
	Withdrawn error

	task     *Task
	view     state.Value    // the state as an agent read it
	uncached int            // see [event.Request.Uncached]
	durable  bool           // its start and its end are synced
	stopped  bool           // it has been told to stop, for no fault of its own
	limit    *event.Failure // it has been told to stop, for this limit of its node

	turnedBack *event.Failure // it has been told to stop, since it may not ask its model
	waitsSeen  int            // how many waits had begun when it last asked its model
	answered   bool           // its model has answered it
}

// isAgents reports whether the job is an attempt of an agent, or leads to one.
func (j *Job) isAgents() bool {
	return j.Kind == CopyJob || j.Kind == AttemptJob && j.task.Node.Type == ir.AgentNode
}

// An Outcome is how a job ended.
type Outcome struct {
	// Err is from the executor if Cut is true, and else from reading its reply.
	Err error
	Cut bool

	Value        state.Value    // the node's output, or a workspace's changes
	Streams      []event.Stream // those that Value has a stand-in for
	Reply        work.Reply
	Recollection *work.Recollection
	Length       int64 // of the conversation, or -1 if that is unknown
}

// handOut gives a job to the runner.
func (m *Machine) handOut(j *Job) {
	m.jobs[j] = struct{}{}
	m.out.Start = append(m.out.Start, j)
	m.out.Sync = m.out.Sync || j.durable
}

// retire takes back a job that has ended. A halted graph may have been waiting only for that.
func (m *Machine) retire(j *Job) {
	delete(m.jobs, j)
	for s := j.task.scope; s != nil; s = s.parent() {
		if m.halts[s].why != nil && !m.hasJobs(s) {
			m.agenda.push(move{scope: s})
		}
	}
	m.out.Sync = m.out.Sync || j.durable
}

// dispatch starts an attempt of an agent, a command or a call, for which a slot is free.
func (m *Machine) dispatch(t *Task) {
	delete(m.queued, t)
	if !m.mayStart(t) || t.Status.Ended() || t.Status == event.Running {
		return
	}
	if m.recalls(t) {
		m.recall(t)
		return
	}
	model, mayStart := m.takeModel(t)
	if !mayStart {
		return
	}
	if j := m.copyJob(t); j != nil {
		j.Work.Model = model
		m.slots++
		m.handOut(j)
		return
	}
	m.startAttempt(t, model, m.conversationOf(t))
}

// startAttempt hands out the job of an attempt, which has this model and conversation if it is an agent's.
func (m *Machine) startAttempt(t *Task, model string, conversation *event.Conversation) {
	read, ok := m.admit(t)
	if !ok {
		return
	}
	n := t.Node
	function, known := m.Functions[n.Function]
	effects := n.Function != "" && (function.Any || !known)
	mutates := effects && !function.Idempotent || n.Type == ir.CommandNode && !n.ReadOnly
	j := &Job{task: t, Conversation: conversation, waitsSeen: m.waits}
	j.durable = effects || n.Type != ir.CallNode // a pure call can simply be made again after a crash
	w := &j.Work
	w.RunID = m.run.ID
	w.Instance = t.Instance
	w.Node = n
	w.Dir = m.run.Info.Dir
	w.Model = model
	w.Thinking = m.run.Info.ThinkingFor(model)
	w.Continued = t.isCutOff()
	w.Unsafe = mutates && !n.Idempotent
	err := m.describe(j, read)
	if err == nil && w.Continued && w.Unsafe && !m.Collects {
		err = w.OutcomeUnknown()
	}
	if err != nil {
		m.failToStart(t, event.AsFailure(err, ""))
		return
	}

	e := started(t)
	e.Conversation = conversation
	if j.durable || w.Continued {
		e.Request = &event.Request{
			Prompt: w.Prompt, System: w.System, Argv: w.Argv, Continued: w.Continued, Effects: effects,
			Uncached: j.uncached,
		}
	}
	if m.carriesOn(t) {
		e.Request.CarriesOn = true
		e.FollowUp = t.extras().kept.followUpFor(n)
		w.Continued = true
	}
	if len(m.models) > 0 && n.Type == ir.AgentNode && model != m.run.Info.Models(n)[0] {
		e.Request.Fallback = cmp.Or(model, defaultModel)
	}
	t.tellAtStart(&e)
	m.emit(&e)

	// These are known only now that the run has counted the attempt.
	w.ID = m.attemptID(t, t.try)
	w.Try = t.try
	if x := t.extra; x != nil {
		w.Spent = x.earlier.Plus(x.spent)
		w.Earlier = x.earlier
		w.FollowUps = x.followUps
	}
	w.Setbacks = m.run.setbacks[t.Instance]
	if worked := m.worked[t.Instance]; worked.try == t.try {
		w.WorkedMs = worked.ms
	}
	w.Workspace = m.workspace(t)
	if m.Collects {
		w.Share = m.share(t)
		w.Epoch = t.epoch
	}
	m.slots++
	m.handOut(j)
}

// failToStart fails an attempt that cannot be handed out. If it was cut off earlier in a workspace,
// it is first taken up again, so that the workspace is closed and its changes are kept.
func (m *Machine) failToStart(t *Task, why *event.Failure) {
	if !t.isCutOff() || t.Node.Workspace == nil {
		m.fail(t, event.Event{Error: why})
		return
	}
	e := started(t)
	e.Request = &event.Request{Continued: true}
	m.emit(&e)
	m.conclude(t, &event.Event{Error: why})
}

// describe fills in the parts of a job that come from the node and what it reads.
func (m *Machine) describe(j *Job, read stream.Reading) error {
	w := &j.Work
	t := j.task
	view := read.View
	if _, err := prompt.Scope(t.Node, view); err != nil {
		return err
	}
	switch t.Node.Type {
	case ir.AgentNode:
		w.Cwd = t.Node.Cwd.Source
		j.view = view
		// An override also raises the limit of a node or a subgraph, since a failure of either asks for it.
		limit := max(m.limits(t.scope).PromptBytes(t.Node), m.run.overrides.Get("maxPromptBytes").Int())
		request, err := prompt.ForAgent(t.Node, view, limit)
		w.Prompt = request.Prompt
		w.System = request.System
		w.Images = prompt.Images(t.Node, view)
		w.Shared, j.uncached = m.sharing(t, view, request)
		return err
	case ir.CommandNode:
		w.StateBytes, j.StreamRoom = m.streamLimits(t)
		command, err := prompt.ForCommand(t.Node, view, read.Exactly)
		w.Argv = command.Argv
		w.Env = command.Env
		w.Cwd = command.Cwd
		w.Stdin = command.Stdin
		return err
	}
	w.Args = arguments(t.Node, view)
	return nil
}

// A workedTime is the [work.Work.WorkedMs] of one attempt of an instance.
type workedTime struct {
	try int
	ms  int64
}

// noteWorked keeps how much of its timeout an attempt has used, for when it goes on.
func (m *Machine) noteWorked(j *Job, ms int64) {
	m.worked[j.task.Instance] = workedTime{j.Work.Try, ms}
}

// attemptID returns the [work.Work.ID] of one of a task's attempts.
func (m *Machine) attemptID(t *Task, try int) string {
	return m.run.ID + "/" + string(t.Instance) + "/" + strconv.Itoa(try)
}

// overLimit returns the limit of its node that a task's attempt has exceeded,
// or would with more turns.
func overLimit(t *Task, more int) *event.Failure {
	return bounds.Exceeded(t.extras().spent, more, &t.Node.Limits)
}

// Spend is the input for a turn's usage. It returns why the attempt may not go on.
func (m *Machine) Spend(j *Job, u event.Usage) error {
	t := j.task
	if _, running := m.jobs[j]; !running {
		return ErrCancelled
	}
	if !u.Valid() {
		return event.Failf(event.CodeProcessError, "the executor reported negative usage")
	}
	if u != (event.Usage{}) {
		m.emit(&event.Event{Type: event.NodeSpent, Instance: t.Instance, Usage: &u})
		m.out.Sync = true
	}
	if u.Turns > 0 {
		m.answered(j)
	}
	m.checkBudget()
	for s := t.scope; s.owner != nil; s = s.parent() {
		if f := overLimit(s.owner, 0); f != nil {
			m.halt(s, stopAfterTurn, f)
		}
	}
	if h := m.haltAround(t.scope); h.level >= stopAfterTurn {
		j.stopped = true
		return h.why
	}
	j.limit = overLimit(t, 1)
	if j.limit != nil {
		return j.limit
	}
	if u != (event.Usage{}) {
		return nil // it asks again before its next request, by when a wait may be over
	}
	if t.hasUntold() {
		return errSteered
	}
	j.turnedBack = cmp.Or(j.turnedBack, m.turnBack(j))
	if j.turnedBack != nil {
		return j.turnedBack
	}
	return nil
}

// Finish is the input for the end of a job.
func (m *Machine) Finish(j *Job, o Outcome) {
	if _, running := m.jobs[j]; !running {
		return // a question that was dropped
	}
	m.retire(j)
	t := j.task
	if t.cancelled != nil && t.Status != event.Running { // the job only led up to an attempt
		m.slots--
		m.drive(t)
		return
	}
	switch j.Kind {
	case AttemptJob:
		m.slots--
		if o.Cut && event.HasCode(o.Err, event.CodeWorkspaceUnavailable) && t.cancelled == nil {
			m.finishUnavailable(j, o)
		} else {
			m.finishAttempt(j, o)
		}
	case CopyJob:
		m.slots--
		if m.mayStart(t) {
			m.startAttempt(t, j.Work.Model, j.Conversation)
		}
	case RecallJob:
		m.slots--
		m.finishRecall(j, o)
	case CloseJob:
		m.finishClosing(t, o)
	case AskJob:
		m.asking = nil // the question was dismissed, since an answer would have withdrawn it
	}
}

// finishAttempt records how an attempt ended. One that was stopped for no fault of its own can be continued.
func (m *Machine) finishAttempt(j *Job, o Outcome) {
	t := j.task
	e := event.Event{Model: o.Reply.Model, Tools: o.Reply.Tools, Basis: o.Reply.Basis, Streams: o.Streams}
	if j.Conversation != nil && o.Length >= 0 {
		e.Conversation = &event.Conversation{ID: j.Conversation.ID, Bytes: o.Length}
	}
	if o.Err != nil {
		e.Error = event.AsFailure(o.Err, event.CodeProcessError)
	}
	if o.Cut && e.Error.Code == event.CodeUnavailable {
		j.stopped = true
		m.halt(m.run.root, letFinish, e.Error)
	}
	exceeded := overLimit(t, 0)
	switch {
	case t.cancelled != nil:
	case exceeded != nil:
		e.Error = exceeded
	case o.Cut && j.stopped:
		if e.Error.Model == "" {
			e.Error = nil // it only says that the attempt was stopped, and not that a provider failed it meanwhile
		}
		e.Type = event.NodeStopped
		e.Instance = t.Instance
		m.emit(&e)
		return
	case o.Cut && j.Work.Continued && t.Node.Workspace != nil && e.Error.Code == event.CodeWorkspaceConflict:
		// Its earlier work cannot be put into a new copy, since the user has kept an edit of their own.
		m.emit(&event.Event{Type: event.NodeReset, Instance: t.Instance, Error: e.Error})
		m.drive(t)
		return
	case o.Cut && j.limit != nil:
		e.Error = j.limit
	case t.hasUntold() && (e.Error == nil || e.Error.Code == event.CodeSteered):
		m.passOnSteers(j, e, o.Reply.WorkedMs)
		return
	case o.Cut && j.isAgents() && event.IsProviderFault(e.Error.Code):
		m.noteWorked(j, o.Reply.WorkedMs)
		m.meetFault(j, e)
		return
	case o.Cut && j.isAgents() && e.Error.Code == event.CodeAgentFailed && e.Error.Model != "":
		m.noteWorked(j, o.Reply.WorkedMs)
		m.meetServerError(j, e)
		return
	case o.Cut && j.isAgents() && e.Error.Code == event.CodeRequestRefused:
		// The first model may well take what a fallback has refused, such as for its length.
		e.Kept = j.Work.Model != m.run.Info.Models(t.Node)[0]
	case e.Error == nil:
		m.answered(j)
		e.Output = o.Value
		if t.Node.Context.Captures() {
			e.Writes = []event.Write{{Path: t.Node.Context.MessagesPath, Value: capture(j, o, m.now)}}
		}
	}
	m.conclude(t, &e)
}

// capture returns the messages that a successful attempt adds to its channel.
func capture(j *Job, o Outcome, now event.Millis) state.Value {
	t := j.task
	x := prompt.Exchange{
		Node: t.Node, Instance: t.Instance, View: j.view, Last: o.Reply.Text, Output: o.Value, Time: now,
	}
	if o.Reply.Value.Exists() {
		x.Last = o.Reply.Value.Display()
	}
	for _, message := range o.Reply.Messages {
		x.Messages = append(x.Messages, prompt.Message(message))
	}
	return prompt.Capture(x)
}
