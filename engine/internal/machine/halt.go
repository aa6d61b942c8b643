package machine

// This file stops graphs. A halted graph starts nothing more, and ends once its jobs have.

import (
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
)

// A halt is why a graph is stopping, and how urgently. The zero value means that it is not.
type halt struct {
	why   *event.Failure
	level haltLevel
}

// A haltLevel says what becomes of the work that is running when a graph halts.
type haltLevel int

const (
	letFinish     haltLevel = iota // it runs to its end
	stopAfterTurn                  // agents stop once their current turn is paid for
	stopNow                        // it is killed
)

// halt lets nothing more start in a graph. A second halt can raise the level, but the first reason stands.
func (m *Machine) halt(s *scope, level haltLevel, why *event.Failure) {
	if first, halted := m.halts[s]; halted {
		if level <= first.level {
			return
		}
		why = first.why
	}
	m.halts[s] = halt{why: why, level: level}
	m.agenda.push(move{scope: s})
	if m.asking != nil && m.halted(m.asking.task.scope) {
		m.withdrawQuestion(nil)
	}
	if level < stopNow {
		return
	}
	for j := range m.jobs {
		if j.Kind == AttemptJob && j.task.scope.within(s) {
			m.kill(j)
		}
	}
}

// kill tells a job to stop now, for no fault of its own.
func (m *Machine) kill(j *Job) {
	if !j.Killed {
		j.Killed = true
		j.stopped = true
		m.out.Kill = append(m.out.Kill, j)
	}
}

// haltAround returns the most urgent halt of s and the graphs around it.
func (m *Machine) haltAround(s *scope) halt {
	var worst halt
	for ; s != nil; s = s.parent() {
		h, halted := m.halts[s]
		if halted && (worst.why == nil || h.level > worst.level) {
			worst = h
		}
	}
	return worst
}

// halted reports whether s, or a graph around it, is halted.
func (m *Machine) halted(s *scope) bool { return len(m.halts) > 0 && m.haltAround(s).why != nil }

// mayStart reports whether anything may still be started for a task.
func (m *Machine) mayStart(t *Task) bool { return !m.halted(t.scope) && !t.abandoned() }

// hasJobs reports whether a job is under way in a graph, or in one inside it.
func (m *Machine) hasJobs(s *scope) bool {
	for j := range m.jobs {
		if j.task.scope.within(s) {
			return true
		}
	}
	return false
}

// checkBudget halts the run if it has spent more than its limits allow.
func (m *Machine) checkBudget() {
	limits := &m.run.Limits
	cost := bounds.RoundCost(m.run.Usage.CostUSD)
	tokens := m.run.Usage.Tokens()
	switch {
	case cost > limits.MaxCostUSD:
		m.halt(m.run.root, stopAfterTurn, event.Failf(event.CodeMaxCost,
			"the run has cost $%g, over its maxCostUsd ($%g)%s",
			cost, limits.MaxCostUSD, bounds.SubscriptionNote(m.run.Usage)))
	case tokens > limits.MaxTokens:
		m.halt(m.run.root, stopAfterTurn, event.Failf(event.CodeMaxTokens,
			"the run has used %d tokens, over its maxTokens (%d)", tokens, limits.MaxTokens))
	}
}
