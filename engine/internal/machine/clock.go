package machine

// This file keeps the time that timeouts count, which leaves out waiting and the computer's sleep.

import (
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
)

// counting reports whether time counts toward the run's timeout.
func (r *Run) counting() bool { return r.Status == event.Running && !r.Idle() }

// activeAt returns what Active will be if the next event comes at now.
func (r *Run) activeAt(now event.Millis) time.Duration {
	if !r.counting() || now < r.Updated {
		return r.Active
	}
	return r.Active + time.Duration(now-r.Updated)*time.Millisecond
}

// passTime moves the run's clock on to an event.
func (r *Run) passTime(e *event.Event) {
	active := r.activeAt(e.Time - event.Millis(e.SleptMs))
	if len(r.waiting) > 0 && active > r.Active {
		r.stopClocks(r.root.tasks, active-r.Active)
	}
	r.Active = active
}

// stopClocks keeps a span of the run's time from the timeouts of the subgraphs that have stood still in it.
func (r *Run) stopClocks(tasks []*Task, span time.Duration) {
	for _, t := range tasks {
		if t.Node.Graph == nil || t.Status != event.Running {
			continue
		}
		if t.Node.Limits.Timeout > 0 && r.standsStill(t) {
			t.since += span
		}
		r.stopClocks(t.inner(), span)
	}
}

// standsStill reports whether nothing is at work inside a task while the run waits for a provider.
func (r *Run) standsStill(t *Task) bool { return len(r.waiting) > 0 && !t.atWork() }

// atWork reports whether a task, or any inside it, is busy.
func (t *Task) atWork() bool { return t.busy() || slices.ContainsFunc(t.inner(), (*Task).atWork) }

// takenBy returns how much of its timeout the attempt of a graph node has taken at now.
func (r *Run) takenBy(t *Task, now event.Millis) time.Duration {
	if r.standsStill(t) {
		return r.Active - t.since
	}
	return r.activeAt(now) - t.since
}

// Slept is the input for the time, if the computer has been asleep for a part of it. Tick must follow.
func (m *Machine) Slept(now event.Millis, asleep time.Duration) {
	m.now = now
	m.emit(&event.Event{Type: event.RunSlept, SleptMs: asleep.Milliseconds()})
}

// skipPacing keeps the time since the last event from the timeouts, if all that the run has done in it is
// to wait for its next start on a model. An agent that has not begun has no event to say that it waits.
func (m *Machine) skipPacing() {
	r := m.run
	if len(m.jobs) > 0 || r.busy > 0 || !r.counting() || m.now <= r.Updated {
		return
	}
	if awaits, _ := m.awaitsModel(); awaits {
		m.emit(&event.Event{Type: event.RunSlept, SleptMs: int64(m.now - r.Updated)})
	}
}
