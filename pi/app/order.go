package app

// This file has what the orders to a live run share.

import (
	"context"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/control"
)

// runToOrder returns the id of a run, if the caller may take an action on it.
func (a *App) runToOrder(ctx context.Context, ref string, action Action) (string, error) {
	id, err := a.runToChange(ref, abbreviates)
	if err != nil {
		return "", err
	}
	proposal := Proposal{Action: action, RunID: id}
	if a.model != nil {
		proposal.Run, _ = a.Journal.Load(id) // a run that cannot be read counts as no rehearsal, and as nobody's
	}
	_, err = a.permit(ctx, proposal)
	return id, err
}

// pollLive returns a run as it stands. If no process holds it, the refusal says so, with a consequence.
func (a *App) pollLive(follower *journal.Follower, id, consequence string) (*engine.Run, error) {
	holder, err := a.Journal.Holder(id)
	if err != nil {
		return nil, err
	}
	run, err := follower.Poll(nil)
	switch {
	case err != nil:
		return nil, a.explain(id, err)
	case holder != nil:
		return run, nil
	case run.Status == engine.Completed:
		return nil, refusef(engine.CodeNotLive, "it is too late: run %q has completed", id)
	}
	return nil, refusef(engine.CodeNotLive, "no process is executing run %q, so %s", id, consequence).
		with(Remedy{Action: ActionResume, Run: id})
}

// order gives an order to whichever process holds a run, and returns the one that took it.
// The order must be harmless to give twice.
func (a *App) order(
	ctx context.Context, id string, notify func(Notice), give func(control.Client) error,
) (*journal.Holder, error) {
	wait := holderWait{runID: id, audience: Audience{Notify: notify}}
	for {
		holder, err := a.Journal.Holder(id)
		if err != nil {
			return nil, err
		}
		if holder == nil {
			return nil, refusef(engine.CodeNotLive, "no process is executing run %q", id)
		}
		err = give(holder.Control)
		if err == nil {
			return holder, nil
		}
		if err := wait.toRetry(ctx, holder, err); err != nil {
			return nil, err
		}
	}
}

// follow shows a run's new events to observe until done says so, or no process executes the run.
func (a *App) follow(
	ctx context.Context, follower *journal.Follower, id string, observe observer, done func() bool,
) error {
	for began := time.Now(); ; {
		holder, err := a.Journal.Holder(id)
		if err != nil {
			return err
		}
		if _, err := follower.Poll(observe); err != nil {
			return err
		}
		if done() || holder.Liveness(engine.Running) != journal.Live {
			return nil
		}
		if err := backOff(ctx, time.Since(began)); err != nil {
			return err
		}
	}
}
