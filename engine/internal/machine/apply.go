package machine

// This file folds events into a run, with apply_step.go, apply_task.go and reopen.go. What they do
// with an event is part of the stored format.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Apply folds the run's next event into it. An error means that the event
// cannot follow those before it, and leaves the run unusable. Apply keeps what
// e points to, but not e itself, and changes neither.
func (r *Run) Apply(e *event.Event) error {
	if e.Type == event.RunLocated {
		return r.locate(e.Setup)
	}
	if e.Type != event.RunResumed && e.Type != event.RunForked {
		r.passTime(e)
	}
	if err := r.apply(e); err != nil {
		return fmt.Errorf("event %d (%s %s): %w", r.Events+1, e.Type, e.Instance, err)
	}
	r.Events++
	r.Updated = e.Time
	return nil
}

func (r *Run) apply(e *event.Event) error {
	switch {
	case (r.root == nil) != (e.Type == event.RunStarted):
		return errors.New("a run has one start, and begins with it")
	case e.Type == event.RunStarted || e.Type == event.RunResumed || e.Type == event.RunForked:
		if e.Setup == nil {
			return errors.New("it has no setup")
		}
		r.epoch = e.Time
		r.format = max(e.Setup.Format, 1)
		if e.Type == event.RunStarted {
			return r.start(e)
		}
		return r.resume(e)
	case r.Status != event.Running && e.Type != event.StepRescheduled: // a fork is rescheduled before it runs
		return fmt.Errorf("the run is %s", r.Status)
	case e.Type == event.RunEnded:
		return r.end(e)
	case e.Type == event.CancelRequested, e.Type == event.RunSlept:
		return nil
	case e.Type == event.StepStarted, e.Type == event.StepCommitted, e.Type == event.StepRescheduled,
		e.Type == event.NodeReady:
		return r.applyToScope(e)
	}
	t := r.Task(e.Instance)
	if t == nil {
		return errors.New("no such task")
	}
	if t.Status.Ended() {
		return fmt.Errorf("the task is already %s", t.Status)
	}
	return r.applyToTask(e, t)
}

// locate applies a RunLocated event. That is not stored, so it counts neither as an event nor as time.
func (r *Run) locate(setup *event.Setup) error {
	if r.root == nil || setup == nil || setup.RunID == "" {
		return errors.New("a run can be located only once it has started, and under an id")
	}
	r.ID = setup.RunID
	r.relocate(setup.Artifacts)
	return nil
}

func (r *Run) start(e *event.Event) error {
	setup := e.Setup
	if setup.RunID == "" || setup.Graph.Kind() != state.ObjectKind {
		return errors.New("it has no run id or no graph")
	}
	if r.Graph == nil || r.Graph.Doc != setup.Graph { // a new run may come with its graph decoded
		r.Graph = ir.Decode(setup.Graph)
	}
	r.ID = setup.RunID
	r.Info = setup.Info
	r.Input = setup.Input
	r.artifacts = setup.Artifacts
	r.overrides = setup.Limits
	r.Limits = r.Graph.Limits.With(r.overrides)
	r.Status = event.Running
	r.Created = e.Time
	r.root = newScope(r.Graph, nil, r.startState(r.Graph, setup.Input))
	r.tries = map[event.Instance]int{}
	r.setbacks = map[event.Instance]int{}
	r.gates = map[*Task]int{}
	r.until = setup.Until
	r.beginRerun(setup.Rerun)
	if setup.Checkpoint != nil {
		return r.restore(setup.Checkpoint)
	}
	return nil
}

func (r *Run) end(e *event.Event) error {
	switch {
	case e.Status == event.Completed && (r.root.open > 0 || len(r.root.pending) > 0):
		return errors.New("the run has work left")
	case e.Status == event.Interrupted && len(r.gates) == 0 && e.RetryAt == 0 && e.Instance == "":
		return errors.New("no gate is open, and no provider is waited for")
	case (e.Status == event.Failed) != (e.Error != nil):
		return errors.New("a run that failed needs an error, and no other may have one")
	case !slices.Contains([]event.Status{event.Completed, event.Interrupted, event.Failed, event.Cancelled}, e.Status):
		return fmt.Errorf("a run cannot end as %q", e.Status)
	}
	if e.Status != event.Interrupted {
		for _, t := range slices.Clone(r.waiting) {
			r.setStatus(t, event.Cancelled) // nothing is waited for any more
		}
	}
	r.Status = e.Status
	r.Failure = e.Error
	r.flagged = e.Flagged
	r.ResumeAt = e.RetryAt
	r.StoppedAfter = e.Instance
	if e.Instance != "" {
		r.until = ""
	}
	r.HandedOver = e.HandedOver
	r.result = wholeResult{e.Output, r.artifacts}
	return nil
}
