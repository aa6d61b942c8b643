// Package machine folds the events of a run, and decides which events come next.
//
// A [Run] is the fold, and a [Machine] makes the decisions. Both are pure: they have no
// goroutines, disk or clock. The runner in package engine gives the machine the time and the
// outcomes of work, and carries out the [Decision] that it gets back.
package machine

// This file is the core of the machine: its inputs, its output, and how a
// graph is halted. steps.go and ready.go move graphs on; attempt.go moves tasks on.

import (
	"container/heap"
	"fmt"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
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
	toAsk   queue[*Task]
	timers  timers
	jobs    map[*Job]struct{}
	slots   int  // how many are taken
	asking  *Job // or nil
	// failed are failed tasks, whose graph may be left waiting for gates alone.
	failed []*Task
	// err is an event that the run refused, which is a bug in the machine.
	err error
}

// Config is what the machine needs to know of its surroundings.
type Config struct {
	NewID     func() string
	Functions map[string]work.Function // never called here
	// ReadFile gives files that are named by their content, so it is no source of chance.
	ReadFile FileReader
	// Records is true if even an isolated agent gets a conversation file.
	Records, Asks, NoBackoff, Collects bool
}

// A Decision is what the runner must do, in this order.
type Decision struct {
	Events []event.Event // to store
	Sync   bool          // they must be durable before anything below happens
	Kill   []*Job
	Start  []*Job
	// More is true if the machine has more to decide without any input. If not,
	// wake is when it wants the time, or 0.
	More bool
	Wake event.Millis
	// Alone is the one job to start, if nothing else can happen before it ends
	// but a cancel or, at wake, the run's timeout.
	Alone *Job
}

// An move is a graph or a forEach that may be able to move on.
type move struct {
	scope *scope
	each  *Task
}

// taskSchedule and scopeSchedule are the machine's notes on a run. They are no
// part of its fold, and each execution makes them anew.
type taskSchedule struct {
	queued     bool // in machine.waiting
	taken      bool // of an item: its forEach has begun it
	next, busy int  // of a forEach: the next item to begin, and how many are under way
}

type scopeSchedule struct {
	live int // jobs in this graph and those below it
	// halt is why nothing more starts here. Once live is 0, the graph fails with it.
	halt  *event.Failure
	level haltLevel
	joins readyJoins
}

// A haltLevel says what becomes of the work that is running when a graph halts.
type haltLevel int

const (
	letFinish haltLevel = iota
	stopAfterTurn
	stopNow
)

// ErrCancelled is the halt of a run that was cancelled.
var ErrCancelled = &event.Failure{Code: "CANCELLED", Message: "the run was cancelled"}

// New returns a machine for one execution of a run. Call [Machine.Begin] first.
func New(r *Run, c Config, now event.Millis) *Machine {
	return &Machine{run: r, Config: c, now: now, jobs: map[*Job]struct{}{}}
}

// Begin records the event that begins an execution, picks up where the run
// stands, and takes in the answers that came with it.
func (m *Machine) Begin(e event.Event, answers map[*Task]event.Answer) {
	if m.emit(e); m.err != nil {
		return
	}
	// What cannot be rescheduled was refused before the graph was taken, and else stays as it is.
	reschedulings, _ := m.run.root.reschedulings(m.run.Graph, m.router())
	for _, e := range reschedulings {
		m.emit(e)
	}
	m.run.root.forget()
	// Answers go first, so that the graph is picked up with them in place.
	for _, t := range m.run.gateTasks() {
		if a, ok := answers[t]; ok {
			m.answer(t, a)
		}
	}
	m.agenda, m.failed = queue[move]{}, nil
	m.enter(m.run.root)
	m.checkBudget()
	m.Tick(m.now)
}

// forget drops the notes of an earlier execution.
func (s *scope) forget() {
	s.schedule = scopeSchedule{}
	for _, each := range s.tasks {
		for _, t := range append([]*Task{each}, each.items...) {
			if t.schedule = (taskSchedule{}); t.child != nil {
				t.child.forget()
			}
		}
	}
}

func (m *Machine) emit(e event.Event) {
	e.Time = m.now
	m.out.Events = append(m.out.Events, e)
	if m.err == nil {
		m.err = m.run.Apply(&m.out.Events[len(m.out.Events)-1])
	}
}

// Tick is the input for the time.
func (m *Machine) Tick(now event.Millis) {
	m.now = now
	if r := m.run; r.activeAt(now) > r.Limits.Timeout {
		m.halt(r.root, stopNow, event.Failf(event.CodeTimeout, "the run has taken more than its timeoutMs (%d)", r.Limits.Timeout.Milliseconds()))
	}
}

// Decide does all that can be done without waiting. The decision is good until
// the next call of done.
func (m *Machine) Decide() *Decision {
	r := m.run
	for len(m.timers) > 0 && m.timers[0].at <= m.now {
		m.ring(heap.Pop(&m.timers).(timer).task)
	}
	for m.err == nil && r.Status == event.Running {
		if m.out.More = len(m.out.Events) >= BatchSize; m.out.More || !m.next() {
			break
		}
	}
	if len(m.timers) > 0 {
		m.out.Wake = m.timers[0].at
	} else if len(m.jobs) == 1 && len(m.out.Start) == 1 && !m.out.More && !m.out.Start[0].Killed {
		m.out.Alone = m.out.Start[0]
	}
	if r.counting() && r.root.schedule.level != stopNow {
		deadline := m.after(r.Limits.Timeout - r.activeAt(m.now))
		if m.out.Wake == 0 || deadline < m.out.Wake {
			m.out.Wake = deadline
		}
	}
	return &m.out
}

// Done says that the last decision has been carried out.
func (m *Machine) Done() {
	clear(m.out.Events)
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
	case m.slots < m.run.Limits.MaxConcurrency && m.waiting.len() > 0:
		m.dispatch(m.waiting.pop())
	case m.agenda.len() > 0:
		if a := m.agenda.pop(); a.each != nil {
			m.advanceEach(a.each)
		} else {
			m.advance(a.scope)
		}
	case m.asking == nil && m.toAsk.len() > 0:
		m.ask(m.toAsk.pop())
	case len(m.jobs) > 0 || m.run.busy > 0:
		return false
	case len(m.failed) > 0:
		// Only gates are left, and a failure does not wait for them.
		t := m.failed[len(m.failed)-1]
		m.failed = m.failed[:len(m.failed)-1]
		if t.Status != event.Failed || t.scope.halted() != nil || t.abandoned() {
			break
		}
		if t.each == nil {
			m.halt(t.scope, letFinish, failureOf(t.scope.tasks))
		} else {
			m.fail(t.each, event.Event{Error: failureOf(t.each.items)})
		}
	default:
		m.end(event.Interrupted, nil)
	}
	return true
}

func (m *Machine) end(status event.Status, f *event.Failure) {
	m.emit(event.Event{Type: event.RunEnded, Status: status, Error: f})
	m.out.Sync = true
}

// failureOf returns the first failure among tasks, with its place.
func failureOf(tasks []*Task) *event.Failure {
	first, others := firstFailed(tasks), -1
	for _, t := range tasks {
		if t.Status == event.Failed {
			others++
		}
	}
	f := *first.Failure
	if firstFailed(first.inner()) == nil { // or else the message names a place inside it
		f.Message = fmt.Sprintf("node %q failed: %s", first.Instance, f.Message)
	}
	if others > 0 {
		f.Message += fmt.Sprintf(" (%d more failed beside it)", others)
	}
	return &f
}

func (m *Machine) limits(s *scope) *ir.Limits { return m.run.limitsOf(s) }

// limitsOf returns the limits of a graph. Only the root's budgets count.
func (r *Run) limitsOf(s *scope) *ir.Limits {
	if s.owner == nil {
		return &r.Limits
	}
	return r.raised(&s.graph.Limits)
}

// enter starts to drive a graph, new or half run.
func (m *Machine) enter(s *scope) {
	s.schedule = scopeSchedule{live: s.schedule.live}
	if s.step == 0 {
		if err := checkSize(s.graph, m.limits(s).MaxStateBytes, s.state); err != nil {
			m.halt(s, letFinish, event.AsFailure(err, ""))
			return
		}
	}
	if s.graph.Ready {
		s.schedule.joins = newReadyJoins(s)
	}
	for _, t := range s.tasks {
		m.take(t)
	}
	m.agenda.push(move{scope: s})
}

// advance moves a graph on as far as its tasks allow.
func (m *Machine) advance(s *scope) {
	if t := s.owner; t != nil && (t.child != s || t.Status != event.Running || t.held != nil || t.abandoned()) {
		return
	}
	var finished bool
	if s.graph.Ready {
		finished = m.advanceReady(s)
	} else {
		finished = m.advanceSteps(s)
	}
	switch halt := s.schedule.halt; {
	case finished && (halt == nil || halt == ErrCancelled):
		if s.owner == nil {
			m.complete()
		} else {
			m.succeedGraph(s)
		}
	case halt == nil || s.schedule.live > 0:
	case halt == ErrCancelled:
		m.end(event.Cancelled, nil)
	case s.owner == nil:
		m.end(event.Failed, halt)
	default:
		m.conclude(s.owner, event.Event{Error: halt})
	}
}

// halted returns the graph, s or one around it, that is halted most urgently, or nil.
func (s *scope) halted() (worst *scope) {
	for ; s != nil; s = s.parent() {
		if s.schedule.halt != nil && (worst == nil || s.schedule.level > worst.schedule.level) {
			worst = s
		}
	}
	return worst
}

// halt lets nothing more start in a graph. Its first reason stands.
func (m *Machine) halt(s *scope, level haltLevel, why *event.Failure) {
	if s.schedule.halt != nil && level <= s.schedule.level {
		return
	}
	if s.schedule.level = level; s.schedule.halt == nil {
		s.schedule.halt = why
	}
	m.agenda.push(move{scope: s})
	if m.asking != nil && m.asking.task.scope.halted() != nil {
		m.dropQuestion()
	}
	if level < stopNow {
		return
	}
	for j := range m.jobs {
		if h := j.task.scope.halted(); j.Kind == AttemptJob && !j.Killed && h != nil && h.schedule.level == stopNow {
			j.Killed, j.stopped = true, true
			m.out.Kill = append(m.out.Kill, j)
		}
	}
}

// Cancel is the input that stops the run, resumably.
func (m *Machine) Cancel() { m.halt(m.run.root, stopNow, ErrCancelled) }

// Fail is the input that lets nothing more start, and fails the run once its work has ended.
func (m *Machine) Fail(why *event.Failure) {
	if m.err == nil {
		m.halt(m.run.root, letFinish, why)
	}
}

// Err returns the error of an event that the run refused, which is a bug in the machine.
// Nothing that was decided since may be carried out.
func (m *Machine) Err() error { return m.err }

func (m *Machine) checkBudget() {
	used, limits := m.run.Usage, &m.run.Limits
	if cost := bounds.RoundCost(used.CostUSD); cost > limits.MaxCostUSD {
		m.halt(m.run.root, stopAfterTurn, event.Failf(event.CodeMaxCost, "the run has cost $%g, over its maxCostUsd ($%g)", cost, limits.MaxCostUSD))
	} else if used.Tokens() > limits.MaxTokens {
		m.halt(m.run.root, stopAfterTurn, event.Failf(event.CodeMaxTokens, "the run has used %d tokens, over its maxTokens (%d)", used.Tokens(), limits.MaxTokens))
	}
}

// A queue is first in, first out.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

func (q *queue[T]) push(item T) { q.items = append(q.items, item) }

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	if q.head++; q.head*2 >= len(q.items) {
		kept := copy(q.items, q.items[q.head:])
		clear(q.items[kept:])
		q.items, q.head = q.items[:kept], 0
	}
	return item
}

// A timer is a moment at which to look at a task again.
type timer struct {
	at   event.Millis
	task *Task
}

type timers []timer

func (h *timers) Len() int           { return len(*h) }
func (h *timers) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }
func (h *timers) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *timers) Push(x any)         { *h = append(*h, x.(timer)) }

func (h *timers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
