package engine

// This file holds the work that the machine hands out, and takes its outcomes in.

import (
	"strconv"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

type jobKind int

const (
	attemptJob jobKind = iota // carry out work
	closeJob                  // close work.Workspace
	askJob                    // put gate to a person
)

// A job is something for the runner to do. The machine sets the fields above
// the line before it hands the job out; those below are the machine's alone.
type job struct {
	kind jobKind
	work Work
	// conversation is the attempt's. If source is set, it must first be made a
	// copy of source, before the decision's events are stored.
	conversation, source *Conversation
	ok                   bool // whether the attempt in the workspace succeeded
	gate                 *Gate
	streamRoom           int // how much of each stream of a command the state takes

	task    *Task
	view    state.Value // the state as an agent read it
	durable bool        // its start and its end are synced
	killed  bool        // it has been told to stop now
	stopped bool        // it has been told to stop, for no fault of its own
	limit   *Failure    // it has been told to stop, for this limit of its node
}

// An outcome is how a job ended.
type outcome struct {
	// err is from the executor if cut is true, and else from reading its reply.
	err error
	cut bool

	value   state.Value // the node's output, or a workspace's changes
	streams []Stream    // those that value has a stand-in for
	reply   Reply
	length  int64 // of the conversation, or -1 if that is unknown
	answer  Answer
}

func (m *machine) hand(j *job) {
	m.jobs[j] = struct{}{}
	for s := j.task.scope; s != nil; s = s.parent() {
		s.schedule.live++
	}
	m.out.start, m.out.sync = append(m.out.start, j), m.out.sync || j.durable
}

func (m *machine) retire(j *job) {
	delete(m.jobs, j)
	for s := j.task.scope; s != nil; s = s.parent() {
		if s.schedule.live--; s.schedule.live == 0 && s.schedule.halt != nil {
			m.agenda.push(agendum{scope: s})
		}
	}
	m.out.sync = m.out.sync || j.durable
}

// dispatch starts an attempt of an agent, a command or a call, for which a slot is free.
func (m *machine) dispatch(t *Task) {
	t.schedule.queued = false
	if t.scope.halted() != nil || t.Status.Settled() || t.Status == Running {
		return
	}
	read, ok := m.admit(t)
	if !ok {
		return
	}
	n, e := t.Node, started(t)
	function, known := m.functions[n.Function]
	effects := n.Function != "" && (function.Effects || !known)
	j := &job{task: t, durable: effects || n.Type != ir.CallNode, work: Work{
		RunID: m.run.ID, Instance: t.Instance, Node: n, Dir: m.run.Info.Dir, Continued: t.Status == Cancelled,
		Unsafe: !n.Idempotent && (effects && !function.Idempotent || n.Type == ir.CommandNode && !n.ReadOnly),
	}}
	w := &j.work
	err := m.describe(j, read)
	if err == nil && w.Continued && w.Unsafe && !m.collects {
		err = w.OutcomeUnknown()
	}
	if err != nil {
		if e := (Event{Error: AsFailure(err, "")}); w.Continued && n.Workspace != nil {
			m.emit(Event{Type: NodeStarted, Instance: t.Instance, Visit: t.Visit, Attempt: t.Attempt, Request: &Request{Continued: true}})
			m.conclude(t, e)
		} else {
			m.fail(t, e)
		}
		return
	}
	if j.durable || w.Continued {
		e.Request = &Request{Prompt: w.Prompt, System: w.System, Argv: w.Argv, Continued: w.Continued, Effects: effects}
	}
	if n.Type == ir.AgentNode && !m.run.Info.Rehearsal() {
		m.chooseConversation(j)
		e.Conversation = j.conversation
	}
	m.emit(e)
	w.ID, w.Try, w.Spent, w.Workspace = m.attemptID(t, t.try), t.try, t.spent, m.workspace(t)
	if m.collects {
		w.Share, w.Epoch = m.share(t), t.epoch
	}
	m.slots++
	m.hand(j)
}

// OutcomeUnknown returns the failure of work that is both Continued and Unsafe,
// and whose first outcome cannot be collected.
func (w *Work) OutcomeUnknown() error {
	return Failf(CodeOutcomeUnknown, "it was cut off, so it may or may not have had its effect; "+
		"check, then resume to run it again, or mark the node idempotent if that is always safe")
}

func (m *machine) attemptID(t *Task, try int) string {
	return m.run.ID + "/" + string(t.Instance) + "/" + strconv.Itoa(try)
}

// chooseConversation picks the file in which an agent's attempt goes on. A file
// that an attempt was cut off in is never written again, since a stalled
// process may still have it open.
func (m *machine) chooseConversation(j *job) {
	t := j.task
	key := t.Node.Context.ThreadKey
	switch known := t.scope.threads[key]; {
	case j.work.Continued && t.conversation != nil:
		j.conversation, j.source = &Conversation{m.newID(), t.conversation.Bytes}, &Conversation{t.conversation.ID, wholeFile}
	case known.ID != "" && known.overrun:
		j.conversation, j.source = &Conversation{m.newID(), known.Bytes}, &known.Conversation
	case known.ID != "":
		j.conversation = &known.Conversation
	case key != "" || m.records:
		j.conversation = &Conversation{ID: m.newID()}
	}
}

// workspace returns the innermost workspace around a task, or nil.
func (m *machine) workspace(t *Task) *Workspace {
	for ; t != nil; t = t.scope.owner {
		if t.Node.Workspace == nil {
			continue
		}
		w := &Workspace{ID: m.attemptID(t, t.try), Node: t.Node, Parent: m.workspace(t.scope.owner), Dir: m.run.Info.Dir}
		if t.child != nil {
			w.ID = m.attemptID(t, t.child.try)
		}
		view, _ := t.view() // both were checked when the attempt began
		w.Scope, _ = scopePatterns(t.Node, view)
		return w
	}
	return nil
}

func (m *machine) closeWorkspace(t *Task) {
	m.hand(&job{kind: closeJob, task: t, durable: true, ok: t.held.Error == nil, work: Work{Workspace: m.workspace(t)}})
}

// overLimit returns the limit of its node that a task's attempt has exceeded,
// or would with more turns.
func overLimit(t *Task, more int) *Failure { return exceeds(t.spent, more, &t.Node.Limits) }

func exceeds(used Usage, more int, limits *ir.NodeLimits) *Failure {
	switch {
	case limits.MaxTokens > 0 && used.Tokens() > limits.MaxTokens:
		return Failf(CodeNodeMaxTokens, "it used %d tokens, over its maxTokens (%d)", used.Tokens(), limits.MaxTokens)
	case roundCost(used.CostUSD) > limits.MaxCostUSD:
		return Failf(CodeNodeMaxCost, "it cost $%g, over its maxCostUsd ($%g)", roundCost(used.CostUSD), limits.MaxCostUSD)
	case limits.MaxTurns > 0 && used.Turns+more > limits.MaxTurns:
		return Failf(CodeNodeMaxTurns, "it did not finish within its maxTurns (%d)", limits.MaxTurns)
	}
	return nil
}

// spend is the input for a turn's usage. It returns why the attempt may not go on.
func (m *machine) spend(j *job, u Usage) error {
	t := j.task
	if _, running := m.jobs[j]; !running {
		return errCancelled
	}
	if !u.valid() {
		return Failf(CodeProcessError, "the executor reported negative usage")
	}
	if u != (Usage{}) {
		m.emit(Event{Type: NodeSpent, Instance: t.Instance, Usage: &u})
		m.out.sync = true
	}
	m.checkBudget()
	for s := t.scope; s.owner != nil; s = s.parent() {
		if f := overLimit(s.owner, 0); f != nil {
			m.halt(s, stopAfterTurn, f)
		}
	}
	if h := t.scope.halted(); h != nil && h.schedule.level >= stopAfterTurn {
		j.stopped = true
		return h.schedule.halt
	}
	if j.limit = overLimit(t, 1); j.limit != nil {
		return j.limit
	}
	return nil
}

// finish is the input for the end of a job.
func (m *machine) finish(j *job, o outcome) {
	if _, running := m.jobs[j]; !running {
		return // a question that was dropped
	}
	m.retire(j)
	switch t := j.task; j.kind {
	case attemptJob:
		m.slots--
		m.finishAttempt(j, o)
	case closeJob:
		e := *t.held
		if e.Changes = o.value; e.Error == nil && o.err != nil {
			e.Error = AsFailure(o.err, CodeProcessError)
		} else if patch := o.value.Get("patch").Text(); e.Error != nil && patch != "" {
			e.Error = new(*e.Error)
			e.Error.Patch = patch
		}
		if len(t.tools) > 0 {
			e.Changes = e.Changes.With("tools", state.Strings(t.tools...))
		}
		m.conclude(t, e)
	case askJob:
		if m.asking = nil; o.err == nil && t.Status == Interrupted {
			m.answer(t, o.answer)
		}
	}
}

func (m *machine) finishAttempt(j *job, o outcome) {
	t := j.task
	e := Event{Tools: o.reply.Tools, Streams: o.streams}
	if j.conversation != nil && o.length >= 0 {
		e.Conversation = &Conversation{j.conversation.ID, o.length}
	}
	if o.err != nil {
		e.Error = AsFailure(o.err, CodeProcessError)
	}
	if o.cut && e.Error.Code == CodeUnavailable {
		j.stopped = true
		m.halt(m.run.root, letFinish, e.Error)
	}
	switch exceeded := overLimit(t, 0); {
	case exceeded != nil:
		e.Error = exceeded
	case o.cut && j.stopped:
		m.emit(Event{Type: NodeStopped, Instance: t.Instance, Conversation: e.Conversation, Tools: e.Tools})
		return
	case o.cut && j.limit != nil:
		e.Error = j.limit
	case e.Error == nil:
		if e.Output = o.value; t.Node.Context.Captures() {
			e.Writes = []Write{{Path: t.Node.Context.MessagesPath, Value: capture(j, o, m.now)}}
		}
	}
	m.conclude(t, e)
}
