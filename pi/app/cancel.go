package app

// This file stops a run or one of its nodes, in whichever process executes it.

import (
	"context"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/control"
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
	id, err := a.runToOrder(ctx, c.Run, ActionCancel)
	if err != nil {
		return nil, err
	}
	holder, err := a.order(ctx, id, c.Notify, func(client control.Client) error { return client.Cancel(ctx, c.By) })
	if err != nil {
		return nil, err
	}
	return a.awaitStop(ctx, id, holder)
}

// NodeStopped says how a node stands after it was cancelled.
type NodeStopped struct {
	RunID    string          `json:"runId"`
	Instance engine.Instance `json:"instance"`
	// Status is Failed, or Handled if an onError carries on. It is Completed for a forEach that carries on
	// without its cancelled items. It is another if the run stopped first, and a resume then fails the node.
	Status engine.Status `json:"status"`
}

// CancelNode fails one node or item of a live run with NODE_CANCELLED, and returns once it has stopped.
// The refusals are RUN_NOT_LIVE, UNKNOWN_NODE and, if the node has ended, TOO_LATE.
func (a *App) CancelNode(ctx context.Context, c Cancellation, node string) (*NodeStopped, error) {
	id, err := a.runToOrder(ctx, c.Run, ActionCancelNode)
	if err != nil {
		return nil, err
	}
	follower := a.Journal.Follow(id)
	run, err := a.pollLive(follower, id, "none of its nodes is under way")
	if err != nil {
		return nil, err
	}
	task, err := run.TaskToCancel(node)
	if err != nil {
		return nil, err
	}
	_, err = a.order(ctx, id, c.Notify, func(client control.Client) error {
		return client.CancelNode(ctx, task.Instance, c.By)
	})
	if err != nil {
		return nil, err
	}
	stopped := &NodeStopped{RunID: id, Instance: task.Instance, Status: engine.Cancelled}
	observe := func(e *engine.Event, _ *engine.Run) {
		if e.Instance == task.Instance && task.Status.Ended() && !stopped.Status.Ended() {
			stopped.Status = task.Status
		}
	}
	return stopped, a.follow(ctx, follower, id, observe, func() bool { return stopped.Status.Ended() })
}

// awaitStop waits until a holder that has been told to stop lets go of the run.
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
			const cause = "process %d has taken the order to stop run %q, but stalled before it did"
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
