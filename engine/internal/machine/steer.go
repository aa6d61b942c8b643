package machine

// This file passes messages to agents that are at work.
//
// A message is stored at once, and waits until its agent asks to make a request, or answers. The
// attempt then stops, and goes on with the message as a follow-up. So no executor needs a way of its
// own to deliver one, and the conversation's file shows whether it has been, even after a crash.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
)

// steerLead comes before each message, so that the model can tell it from its task.
const steerLead = "This was sent to you while you worked. It overrides what you were told before:\n"

var errSteered = &event.Failure{Code: event.CodeSteered, Message: "the agent has a message to read first"}

// Steer is the input for a message to an agent. See [Run.AgentToSteer] for the name.
func (m *Machine) Steer(name string, s event.Steer) error {
	if strings.TrimSpace(s.Text) == "" || len(s.Text) > event.MaxSteerBytes {
		return event.Failf(event.CodeInvalidInput,
			"a message needs some text, of at most %d bytes", event.MaxSteerBytes)
	}
	t, err := m.run.AgentToSteer(name)
	switch {
	case err != nil:
		return err
	case s.ID != "" && slices.ContainsFunc(t.Steers(), func(earlier event.Steer) bool { return earlier.ID == s.ID }):
		return nil
	case !m.mayStart(t) || t.cancelled != nil:
		return event.Failf(event.CodeTooLate, "it is too late: %q is being stopped", t.Instance)
	}
	s.Read = false
	s.Text = strings.ToValidUTF8(s.Text, "\uFFFD") // as it will be in the journal and the conversation
	m.emit(&event.Event{Type: event.NodeSteered, Instance: t.Instance, Steer: &s})
	m.out.Sync = true
	return nil
}

// hasUntold reports whether a task has messages that are not among its follow-ups yet.
func (t *Task) hasUntold() bool { return t.extra != nil && t.extra.told < len(t.extra.steers) }

// tell adds a task's messages to the follow-up of an event, but for the first so many.
func (t *Task) tell(e *event.Event, skip int) {
	for _, s := range t.Steers()[skip:] {
		if e.FollowUp != "" {
			e.FollowUp += "\n\n"
		}
		e.FollowUp += steerLead + s.Text
		e.Told = len(t.Steers())
	}
}

// tellAtStart gives a new attempt the messages that its conversation lacks. One that is taken up again
// gets them only when it next stops, since its executor may collect work that is still under way.
func (t *Task) tellAtStart(e *event.Event) {
	switch {
	case len(t.Steers()) == 0, e.Request.Continued:
	case e.Request.CarriesOn:
		t.tell(e, t.extras().told)
	default:
		t.tell(e, 0)
	}
}

// passOnSteers has an attempt go on with the messages that have come for it. e is its outcome,
// of which an answer no longer counts.
func (m *Machine) passOnSteers(j *Job, e event.Event, workedMs int64) {
	t := j.task
	m.noteWorked(j, max(j.Work.WorkedMs, workedMs))
	e.Type = event.NodeStopped
	e.Instance = t.Instance
	e.Error = nil
	t.tell(&e, t.extras().told)
	m.emit(&e)
	m.enqueue(t)
}

// noteSteers is the part of the fold that follows a task's messages from queued to read.
func (t *Task) noteSteers(e *event.Event) {
	if e.Type == event.NodeSteered {
		t.edit().steers = append(slices.Clip(t.Steers()), *e.Steer)
	}
	x := t.extra
	if x == nil {
		return
	}
	x.told = min(max(x.told, e.Told), len(x.steers))
	answered := e.Type == event.NodeFinished || e.Usage != nil && e.Usage.Turns > 0
	if answered && x.told > 0 && !x.steers[x.told-1].Read {
		x.steers = slices.Clone(x.steers) // those who have asked for them keep theirs
		for i := range x.told {
			x.steers[i].Read = true
		}
	}
}
