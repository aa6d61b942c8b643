package machine

// This file decides what becomes of an agent when its provider fails it: it moves to a fallback,
// waits, fails, or stops the run. model.go keeps track of the models themselves.

import (
	"cmp"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
)

// defaultModel names the model that Pi chooses, where no reply has said which that is.
const defaultModel = "the default model"

// failsOn reports whether a task is to fail on a provider's fault, and not to wait, because
// the onError of its node, or of a graph node around it, wants to see that.
func (t *Task) failsOn(fault *event.Failure) bool {
	for ; t != nil; t = t.scope.owner {
		if slices.Contains(t.Node.OnError.Also, fault.Code) {
			return true
		}
	}
	return false
}

// passesUp reports whether a node has failed on a provider's fault only for the sake of a graph node around it.
func (t *Task) passesUp(failure *event.Failure) bool {
	listed := slices.Contains(t.Node.OnError.Also, failure.Code)
	return event.IsProviderFault(failure.Code) && !listed && t.failsOn(failure)
}

// takeModel returns the model with which a task starts now. It reports false if it has held the task back.
func (m *Machine) takeModel(t *Task) (name string, mayStart bool) {
	if t.Node.Type != ir.AgentNode {
		return "", true
	}
	name, md := m.chooseModel(t)
	if md == nil {
		md = m.rampFor(t)
	}
	switch {
	case md == nil:
		return name, true
	case md.closed(m.now) && !m.waitsQuietly(t, md):
		return name, true // see turnBack
	case md.opens() > m.now:
		m.hold(t, md)
		return "", false
	}
	md.started(m.now)
	return name, true
}

// waitsQuietly reports whether a task can be held for a closed model with no event. That is so
// if the run already shows that it waits for the model, and the task does not count as busy.
func (m *Machine) waitsQuietly(t *Task, md *model) bool {
	if t.failsOn(md.fault) || md.until == forever || t.Status == event.Retrying {
		return false
	}
	for _, other := range m.run.waiting {
		if other == t || other.Failure.Model == md.fault.Model {
			return true
		}
	}
	return false
}

// turnBack returns why an agent may not make a request to its model now, or nil. The model
// may have closed since the agent started, or an earlier one of its list may be back.
func (m *Machine) turnBack(j *Job) *event.Failure {
	j.waitsSeen = m.waits
	if len(m.models) == 0 || j.task.Node.Type != ir.AgentNode {
		return nil
	}
	current := m.models[j.Work.Model]
	name, chosen := m.chooseModel(j.task)
	switch {
	case chosen.closed(m.now) && j.task.failsOn(chosen.fault):
		return nil // it fails only for a refusal of its own
	case current.closed(m.now):
		return current.fault
	case name != j.Work.Model && chosen != nil && !chosen.closed(m.now) && chosen.fault.WaitMs > 0:
		// Without a known reset, only agents that start find out, since each change of model loses the cache.
		return event.Failf(event.CodeProviderQuota, "%s is back", chosen.fault.Model)
	}
	return nil
}

// answered notes that a job's model has answered it.
func (m *Machine) answered(j *Job) {
	if !j.isAgents() {
		return
	}
	if !j.answered {
		j.answered = true
		m.widenRamp()
	}
	if md := m.models[j.Work.Model]; md != nil {
		md.answered()
		m.endRow(md, j.task)
	}
}

// meetFault deals with an attempt that has ended with a provider's fault. e is its outcome.
func (m *Machine) meetFault(j *Job, e event.Event) {
	turnedBack := j.turnedBack != nil && j.turnedBack.Code == e.Error.Code
	if turnedBack {
		e.Error = nil // it has made no request, so there is nothing new
	} else {
		e.Error.Model = cmp.Or(e.Error.Model, j.Work.Model, defaultModel)
		m.closeModel(m.modelOf(j.Work.Model, e.Error), j, e.Error)
	}
	t := j.task
	name, md := m.chooseModel(t)
	e.Type = event.NodeStopped
	e.Instance = t.Instance
	if !md.closed(m.now) && (turnedBack || name != j.Work.Model) {
		m.emit(&e)
		m.enqueue(t)
		return
	}
	e.Error = md.fault
	switch {
	case t.failsOn(md.fault):
		m.conclude(t, &e)
	case md.until == forever:
		m.emit(&e)
		m.halt(m.run.root, stopAfterTurn, withSubject(md.fault, "node %q cannot go on:", t.Instance))
	default:
		e.Type = event.NodeWaiting
		e.RetryAt = max(md.until, m.now)
		m.emit(&e)
		m.enqueue(t)
	}
}
