// Package machine folds the events of a run, and decides which events come next.
//
// A [Run] is the fold, and a [Machine] makes the decisions. Both are pure: they have no
// goroutines or clock, and do no I/O of their own. The runner in package engine gives the machine
// the time, the outcomes of work and a function that reads stored streams. It then carries out
// the [Decision] that it gets back.
package machine

// This file is the core of the machine: its inputs, its output, and its main loop.
// steps.go and ready.go move graphs on, attempt.go moves tasks on, and halt.go stops them.

import (
	"container/heap"
	"fmt"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// BatchSize bounds the events of one decision, so that a graph that never
// waits is still stored, shown and cancellable as it goes.
const BatchSize = 512

// A Machine decides what a run does next, for one execution. It is pure: time,
// ids and the outcomes of work come in as inputs, and it changes the run only
// by applying the events that it emits.
type Machine struct {
	run *Run
	Config
	now event.Millis

	out     Decision
	agenda  queue[move]
	waiting queue[*Task] // for a concurrency slot
	fanOuts []*Task      // each forEach that may begin an item, the innermost first
	toAsk   queue[*Task]
	timers  timers
	jobs    map[*Job]struct{}
	slots   int  // how many are taken
	asking  *Job // or nil
	// failed are failed tasks, whose graph may be left waiting for gates alone.
	failed    []*Task
	cancelled bool
	// stoppedAfter is the task that has ended the execution. See until.go.
	stoppedAfter event.Instance

	// The machine keeps its notes on the run here, and not in the run. Each execution makes them anew.
	halts    map[*scope]halt
	joins    map[*scope]*readyJoins  // of each ready graph under way
	progress map[*Task]*eachProgress // of each forEach under way
	queued   map[*Task]bool          // the tasks of subgraphs that are in waiting

	panels map[*ir.Node]panelSeat // made when first needed; see sharing.go

	// These are about providers. See model.go and outage.go.
	paced  []*model
	models map[string]*model // those that have had a fault, by each of their names
	waits  int               // how many have begun
	doubts []doubt

	// These have only the latest entry of each instance, so that they do not grow in a loop.
	failsAlone map[event.Instance]*Task // has had a server error, though its model went on to answer others
	worked     map[event.Instance]workedTime

	ramp       *model // or nil; see [Machine.rampFor]
	freeStarts int    // how many agents may start without it

	// err is an event that the run refused, which is a bug in the machine.
	err error
}

// Config is what the machine needs to know of its surroundings.
type Config struct {
	NewID     func() string
	Functions map[string]work.Effects
	// ReadFile reads streams. Their files are named by their content, so the machine stays deterministic.
	ReadFile stream.FileReader
	// MaxWait is the longest that a model is waited for, while it answers nothing.
	MaxWait time.Duration
	// AwaitsAnswers keeps a run that has only gates left from pausing, for as long as MaxWait.
	AwaitsAnswers bool

	Asks, Recalls, NoBackoff, Collects bool
}

// A Decision is what the runner must do, in this order.
type Decision struct {
	Events []event.Event // to store
	Sync   bool          // they must be durable before anything below happens
	Kill   []*Job
	Start  []*Job
	// More is true if the machine has more to decide without any input. If not,
	// Wake is when it wants the time, or 0.
	More bool
	Wake event.Millis
	// Alone is the one job to start, if nothing else can happen before it ends
	// but an order or, at Wake, the run's timeout.
	Alone *Job
}

// A move is a graph or a forEach that may be able to move on.
type move struct {
	scope *scope
	each  *Task
}

// ErrCancelled is the halt of a run that was cancelled.
var ErrCancelled = &event.Failure{Code: "CANCELLED", Message: "the run was cancelled"}

// New returns a machine for one execution of a run. Call [Machine.Begin] first.
func New(r *Run, c Config, now event.Millis) *Machine {
	return &Machine{
		run:      r,
		out:      Decision{Events: make([]event.Event, 0, 16)}, // events are large, so growing from none is costly
		Config:   c,
		now:      now,
		jobs:     map[*Job]struct{}{},
		halts:    map[*scope]halt{},
		joins:    map[*scope]*readyJoins{},
		progress: map[*Task]*eachProgress{},
		queued:   map[*Task]bool{},

		models:     map[string]*model{},
		failsAlone: map[event.Instance]*Task{},
		worked:     map[event.Instance]workedTime{},
		freeStarts: mostFreeStarts,
	}
}

// Begin records the event that begins an execution, picks up where the run
// stands, and takes in the answers that came with it.
func (m *Machine) Begin(e event.Event, answers map[*Task]event.Answer) {
	m.emit(&e)
	if m.err != nil {
		return
	}
	// A graph that cannot be rescheduled was refused before this, so the error is of no account.
	reschedulings, _ := m.run.root.reschedulings(m.run.Graph, m.router())
	for _, e := range reschedulings {
		m.emit(&e)
	}
	// Answers go first, so that the graph is picked up with them in place.
	for _, t := range m.run.gateTasks() {
		if a, ok := answers[t]; ok {
			m.answer(t, a)
		}
	}
	m.agenda = queue[move]{}
	m.failed = nil
	m.enter(m.run.root)
	m.checkBudget()
	m.Tick(m.now)
}

// emit adds a copy of an event to the decision, and applies it to the run.
func (m *Machine) emit(e *event.Event) {
	m.out.Events = append(m.out.Events, *e)
	added := &m.out.Events[len(m.out.Events)-1]
	added.Time = m.now
	if m.err == nil {
		m.err = m.run.Apply(added)
	}
}

// Tick is the input for the time.
func (m *Machine) Tick(now event.Millis) {
	m.now = now
	m.skipPacing()
	if timeout := m.run.Limits.Timeout; m.run.activeAt(now) > timeout {
		m.halt(m.run.root, stopNow, event.Failf(event.CodeTimeout,
			"the run has taken more than its timeoutMs (%d)", timeout.Milliseconds()))
	}
}

// Decide does all that can be done without waiting. The decision is good until
// the next call of [Machine.Done].
func (m *Machine) Decide() *Decision {
	r := m.run
	for len(m.timers) > 0 && m.timers[0].at <= m.now {
		m.onTimer(heap.Pop(&m.timers).(timer).task)
	}
	for m.err == nil && r.Status == event.Running {
		m.out.More = len(m.out.Events) >= BatchSize
		if m.out.More || !m.next() {
			break
		}
	}
	m.out.Wake = m.nextOpening()
	if len(m.timers) > 0 {
		m.out.Wake = earlier(m.out.Wake, m.timers[0].at)
	}
	if due := m.answersDue(); due > m.now {
		m.out.Wake = earlier(m.out.Wake, due)
	}
	if m.out.Wake == 0 && len(m.jobs) == 1 && len(m.out.Start) == 1 && !m.out.More && !m.out.Start[0].Killed {
		m.out.Alone = m.out.Start[0]
	}
	if r.counting() && m.halts[r.root].level != stopNow {
		m.out.Wake = earlier(m.out.Wake, m.after(r.Limits.Timeout-r.activeAt(m.now)))
	}
	return &m.out
}

// Done says that the last decision has been carried out.
func (m *Machine) Done() {
	if len(m.out.Events) > 4 { // the few of a quick step are soon overwritten
		clear(m.out.Events)
	}
	clear(m.out.Start)
	m.out = Decision{Events: m.out.Events[:0], Start: m.out.Start[:0]}
}

// after returns the first moment at which more than d has passed.
func (m *Machine) after(d time.Duration) event.Millis {
	return m.now + event.Millis(d.Milliseconds()) + 1
}

// next takes one move, and reports whether there was one.
func (m *Machine) next() bool {
	switch {
	case m.settleDoubt(false):
	case m.slots < m.run.Limits.MaxConcurrency && m.releaseHeld():
	case m.slots < m.run.Limits.MaxConcurrency && m.waiting.len() > 0:
		m.dispatch(m.waiting.pop())
	case m.agenda.len() > 0:
		a := m.agenda.pop()
		if a.each != nil {
			m.advanceEach(a.each)
		} else {
			m.advance(a.scope)
		}
	case m.asking == nil && m.toAsk.len() > 0:
		m.ask(m.toAsk.pop())
	case m.beginAnItem():
	case m.settleDoubt(true):
	case len(m.jobs) > 0 || m.run.busy > 0:
		return false
	default:
		return m.pause()
	}
	return true
}

// pause moves toward the end of an execution in which nothing is at work. It reports
// false if the run waits for a model or an answer instead.
func (m *Machine) pause() bool {
	awaits, resumeAt := m.awaitsModel()
	switch {
	case awaits:
		return false
	case len(m.failed) > 0:
		m.passUpFailure()
	case m.answersDue() > m.now:
		return false
	default:
		m.emit(&event.Event{Type: event.RunEnded, Status: event.Interrupted, RetryAt: resumeAt})
		m.out.Sync = true
	}
	return true
}

func (m *Machine) end(status event.Status, f *event.Failure) {
	m.emit(&event.Event{Type: event.RunEnded, Status: status, Error: f})
	m.out.Sync = true
}

// passUpFailure fails the forEach or the graph around a failed task. That usually waits for the
// task's siblings to end, but only gates and long waits are left now, and a failure waits for neither.
func (m *Machine) passUpFailure() {
	last := len(m.failed) - 1
	t := m.failed[last]
	m.failed = m.failed[:last]
	switch {
	case t.Status != event.Failed || !m.mayStart(t): // it has been dealt with
	case t.each != nil:
		m.fail(t.each, event.Event{Error: failureOf(t.each.items)})
	default:
		m.halt(t.scope, letFinish, failureOf(t.scope.tasks))
	}
}

// failureOf returns the first failure among tasks, with its place.
func failureOf(tasks []*Task) *event.Failure {
	failed := 0
	for _, t := range tasks {
		if t.Status == event.Failed {
			failed++
		}
	}
	first := firstFailed(tasks)
	f := *first.Failure
	name := first.Instance.Authored()
	if name != "" && firstFailed(first.inner()) == nil { // or else the message names a place inside it
		f.Message = fmt.Sprintf("node %q failed: %s", name, f.Message)
	}
	if failed > 1 {
		f.Message += fmt.Sprintf(" (%d more failed beside it)", failed-1)
	}
	return &f
}

func (m *Machine) limits(s *scope) *ir.Limits { return m.run.limitsOf(s) }

// limitsOf returns the limits of a graph. Only the root's budgets count. An override of
// maxStateBytes raises that of every subgraph too, since a failure in any of them asks for it.
func (r *Run) limitsOf(s *scope) *ir.Limits {
	if s.owner == nil {
		return &r.Limits
	}
	override := r.overrides.Get("maxStateBytes").Int()
	if override <= s.graph.Limits.MaxStateBytes {
		return &s.graph.Limits
	}
	raised := s.graph.Limits
	raised.MaxStateBytes = override
	return &raised
}

// enter starts to drive a graph, new or half run.
func (m *Machine) enter(s *scope) {
	m.forget(s) // a subgraph is entered again when its node is retried
	if s.step == 0 {
		if err := checkSize(s.graph, m.limits(s).MaxStateBytes, s.state); err != nil {
			m.halt(s, letFinish, event.AsFailure(err, ""))
			return
		}
	}
	if s.graph.Ready {
		m.joins[s] = newReadyJoins(s)
	}
	for _, t := range s.tasks {
		m.drive(t)
	}
	m.agenda.push(move{scope: s})
}

// forget drops the machine's notes on a graph.
func (m *Machine) forget(s *scope) {
	delete(m.halts, s)
	delete(m.joins, s)
}

// advance moves a graph on as far as its tasks allow, and ends it if it has finished or is halted.
func (m *Machine) advance(s *scope) {
	if !s.underWay() {
		return
	}
	var finished bool
	if s.graph.Ready {
		finished = m.advanceReady(s)
	} else {
		finished = m.advanceSteps(s)
	}
	why := m.halts[s].why
	tooLate := why == ErrCancelled || why == errUntil || why == errHandedOver // to stop a graph that has finished
	succeeded := finished && (why == nil || tooLate)
	switch {
	case succeeded && s.owner == nil:
		m.complete()
	case succeeded:
		m.succeedGraph(s)
	case why == nil || m.hasJobs(s): // it goes on
	case why == ErrCancelled:
		m.end(event.Cancelled, nil)
	case why == errUntil:
		m.pauseAfter()
	case why == errHandedOver:
		m.endHandedOver()
	case s.owner == nil:
		m.end(event.Failed, why)
	default:
		m.conclude(s.owner, &event.Event{Error: why})
	}
}

// Cancel is the input that stops the run, resumably. Only the first is recorded.
func (m *Machine) Cancel(by string) {
	if m.cancelled {
		return
	}
	m.cancelled = true
	m.emit(&event.Event{Type: event.CancelRequested, By: by})
	m.out.Sync = true
	m.halt(m.run.root, stopNow, ErrCancelled)
}

// Fail is the input that lets nothing more start, and fails the run once its work has ended.
func (m *Machine) Fail(why *event.Failure) {
	if m.err == nil {
		m.halt(m.run.root, letFinish, why)
	}
}

// Err returns the error of an event that the run refused, which is a bug in the machine.
// Nothing that was decided since may be carried out.
func (m *Machine) Err() error { return m.err }
