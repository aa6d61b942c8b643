package app

// This file stops a run, in whichever process executes it.

import (
	"context"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

// A Cancellation asks to stop a live run, so that it can be resumed later.
type Cancellation struct {
	Run string // an id, or a unique prefix
	// By says who asks, for the audit.
	By string
	// Notify, if set, hears if the run's process keeps the caller waiting.
	Notify func(Notice)
}

// Stopped says how a run stands after a cancel.
type Stopped struct {
	RunID string `json:"runId"`
	// Status is not Cancelled if the run ended or paused by itself before the cancel took effect.
	Status   engine.Status    `json:"status"`
	Liveness journal.Liveness `json:"liveness"`
	// Next has the way to carry on, if there is one.
	Next []Remedy `json:"-"`
}

// Cancel stops a run, and returns once its process has stopped the work and let go of it.
// If no process holds the run, it refuses with RUN_NOT_LIVE.
func (a *App) Cancel(ctx context.Context, c Cancellation) (*Stopped, error) {
	id, err := a.runToChange(c.Run, abbreviates)
	if err != nil {
		return nil, err
	}
	proposal := Proposal{Action: ActionCancel, RunID: id}
	if a.model != nil {
		proposal.Run, _ = a.Journal.Load(id) // a run that cannot be read counts as no rehearsal
	}
	if _, err := a.permit(ctx, proposal); err != nil {
		return nil, err
	}
	wait := holderWait{runID: id, audience: Audience{Notify: c.Notify}}
	for {
		holder, err := a.Journal.Holder(id)
		if err != nil {
			return nil, err
		}
		if holder == nil {
			return nil, refusef(engine.CodeNotLive, "no process is executing run %q, so there is nothing to cancel", id)
		}
		err = holder.Control.Cancel(ctx, c.By)
		if err == nil {
			return a.awaitStop(ctx, id, holder)
		}
		if err := wait.toRetry(ctx, holder, err); err != nil {
			return nil, err
		}
	}
}

// awaitStop waits until a holder that has taken a cancel lets go of the run.
func (a *App) awaitStop(ctx context.Context, id string, cancelled *journal.Holder) (*Stopped, error) {
	for began := time.Now(); ; {
		holder, err := a.Journal.Holder(id)
		if err != nil {
			return nil, err
		}
		if holder == nil || holder.Control != cancelled.Control {
			break
		}
		if holder.Liveness(engine.Running) == journal.Stalled {
			const cause = "process %d has taken the cancel of run %q, but stalled before it stopped"
			return nil, refusef(journal.CodeLeaseHeld, cause, holder.PID, id)
		}
		if err := backOff(ctx, time.Since(began)); err != nil {
			return nil, err
		}
	}
	entry, err := a.Journal.Stat(id)
	if engine.HasCode(err, journal.CodeNotFound) { // it was stopped before it had recorded anything
		return &Stopped{RunID: id, Status: engine.Cancelled, Liveness: journal.Idle}, nil
	}
	if err != nil {
		return nil, err
	}
	stopped := &Stopped{RunID: id, Status: entry.Status, Liveness: entry.Liveness}
	if entry.Status != engine.Completed {
		stopped.Next = []Remedy{{Action: ActionResume, Run: id}}
	}
	return stopped, nil
}
