package machine

// This file folds a prefix of the events of a run, and turns one into a fork.

import (
	"errors"
	"iter"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/stream"
)

// AllSteps asks [Replay] for a run as it stands after its last event.
const AllSteps = -1

// Replay folds events up to the commit of a step of the root graph. Step 0 is
// the start. A fork that was made at that step is part of it, with its edits.
// Damage after the commit does no harm.
func Replay(events iter.Seq2[*event.Event, error], step int) (*Run, error) {
	return replay(events, step, func(*event.Event, *Run) {})
}

// replay is [Replay], and shows each event to observe before it is applied.
func replay(events iter.Seq2[*event.Event, error], step int, observe func(*event.Event, *Run)) (*Run, error) {
	r := &Run{}
	first := 0
	reached := false
	for e, err := range events {
		if reached && (err != nil || e.Type != event.RunForked && e.Type != event.StepRescheduled) {
			break
		}
		if err == nil {
			observe(e, r)
			err = r.Apply(e)
		}
		if err != nil {
			return nil, err
		}
		if e.Type == event.RunStarted {
			first = r.root.lastCommit()
		}
		reached = step != AllSteps && r.root.lastCommit() == step
	}
	if r.root == nil {
		return nil, errors.New("the run has no events")
	}
	if step != AllSteps && !reached {
		return nil, event.Failf(event.CodeInvalidStep,
			"the run has no committed step %d; it has steps %d to %d", step, first, r.root.lastCommit())
	}
	return r, nil
}

// BeginFork applies the events that turn a prefix of a run into a fork, and returns them.
func BeginFork(r *Run, setup *event.Setup, source stream.FileReader, now event.Millis) ([]event.Event, error) {
	before := r.outlook()
	events := []event.Event{{Type: event.RunForked, Time: now, Setup: setup}}
	if err := r.Apply(&events[0]); err != nil {
		return nil, errors.Unwrap(err) // it is a refusal, so the event's number would only confuse
	}
	reschedulings, err := r.root.reschedulings(r.Graph, router{r, source})
	if err != nil {
		return nil, err
	}
	for _, e := range reschedulings {
		e.Time = now
		if err := r.Apply(&e); err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	if setup.Graph.Exists() || len(setup.Edits) > 0 {
		return events, r.outlook().checkAgainst(before)
	}
	return events, nil
}

// WholeFile is a length that no file exceeds.
const WholeFile = 1<<63 - 1

// Conversations returns where the memory of each of the root graph's threads ends.
func Conversations(r *Run) []event.Conversation {
	var all []event.Conversation
	for _, t := range r.root.threads {
		all = append(all, t.Conversation)
	}
	return all
}
