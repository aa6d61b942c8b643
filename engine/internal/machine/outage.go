package machine

// This file tells a server error that is a node's own from one that is part of an outage.
//
// The first errors of an outage look like any other. So a node that such an error would fail for good
// is left undecided for a moment, if other agents are about to show whether the model works.

import (
	"container/heap"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
)

const (
	// outageRow is how many instances must have a server error in a row, with no answer between.
	outageRow = 3
	// longestDoubt is how long a failure is left undecided.
	longestDoubt = 30 * time.Second
)

// A doubt is an attempt that has ended with a server error. Its job has no slot, but is not retired.
type doubt struct {
	job     *Job
	model   *model
	outcome event.Event
	until   event.Millis
}

// meetServerError deals with an attempt that has ended with a provider's AGENT_FAILED. e is its outcome.
func (m *Machine) meetServerError(j *Job, e event.Event) {
	t := j.task
	md := m.modelOf(j.Work.Model, e.Error)
	alone := m.failsAlone[t.Instance] == t
	if !alone && md.isUntried(t) {
		md.row = append(md.row, t)
	}
	switch {
	case len(md.row) >= outageRow:
		m.meetOutage(j, e)
	case alone || t.Attempt < t.Node.Retry.MaxAttempts:
		m.conclude(t, &e)
	default:
		until := m.after(longestDoubt)
		m.jobs[j] = struct{}{}
		m.doubts = append(m.doubts, doubt{j, md, e, until})
		heap.Push(&m.timers, timer{until, t})
	}
}

// meetOutage treats a server error as a sign that the provider is busy.
func (m *Machine) meetOutage(j *Job, e event.Event) {
	e.Error.Code = event.CodeProviderBusy
	e.Error.Retryable = false
	m.meetFault(j, e)
}

// endRow notes that a model has answered a task. The errors before that were those of their own tasks, so
// these are no sign of an outage if they come again. Otherwise a few bad items could keep a run waiting.
func (m *Machine) endRow(md *model, answered *Task) {
	for _, t := range md.row {
		m.failsAlone[t.Instance] = t
	}
	md.row = nil
	delete(m.failsAlone, answered.Instance)
}

// settleDoubt decides one failure that can be decided, and reports whether there was one.
// With idle, nothing more can start before a job ends.
func (m *Machine) settleDoubt(idle bool) bool {
	for i, d := range m.doubts {
		t := d.job.task
		outage := len(d.model.row) >= outageRow && t.cancelled == nil
		alone := t.cancelled != nil || d.model.isUntried(t) || d.until <= m.now || idle && !m.mayBeAsked(d.model)
		if !outage && !alone {
			continue
		}
		m.doubts = slices.Delete(m.doubts, i, i+1)
		m.retire(d.job)
		if outage {
			m.meetOutage(d.job, d.outcome)
		} else {
			m.conclude(t, &d.outcome)
		}
		return true
	}
	return false
}

// mayBeAsked reports whether an agent is at work on a model, or is about to be.
func (m *Machine) mayBeAsked(md *model) bool {
	for j := range m.jobs {
		undecided := slices.ContainsFunc(m.doubts, func(d doubt) bool { return d.job == j })
		if j.isAgents() && m.models[j.Work.Model] == md && !undecided {
			return true
		}
	}
	return false
}
