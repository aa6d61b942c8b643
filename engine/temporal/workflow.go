package temporal

// This file holds the workflows. They are replayed from histories that an older
// build may have begun, so their sequence of commands is part of the protocol.

import (
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/pi-graph/pigraph/engine"
)

// attemptWorkflow sees one leg through. It never runs work twice: an activity
// is scheduled again only if no worker began it, or for the worker that did.
func (e *Executor) attemptWorkflow(ctx workflow.Context, t ticket) (ending, error) {
	run := workflow.GetInfo(ctx).WorkflowExecution.RunID
	// The answer comes from the engine, and changes nothing in the workflow.
	answer := func(r report) (verdict, error) { return e.answerReport(run, r) }
	if err := workflow.SetQueryHandler(ctx, reportName, answer); err != nil {
		return ending{}, err
	}
	end := ending{Fate: unbegun, Order: parcel{Name: t.Parcel.Name, Parts: t.Parcel.Parts}}
	options := workflow.ActivityOptions{
		TaskQueue: t.Queue, StartToCloseTimeout: keep, HeartbeatTimeout: t.Heartbeat, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, DisableEagerExecution: true,
	}
	for {
		activity := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), attemptName, t)
		err := activity.Get(ctx, &end.Outcome)
		if err == nil {
			end.Fate = delivered
			return end, nil
		}
		timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
		if timedOut && timeout.HasLastHeartbeatDetails() && timeout.LastHeartbeatDetails(&end.Last) == nil {
			// It may be the server that was away. If so, the worker is still at it.
			end.Fate = lost
			t.Parcel = parcel{}
			options.TaskQueue = rejoinQueue(run)
			options.ScheduleToStartTimeout = t.Heartbeat
		}
		failed, _ := errors.AsType[*temporal.ApplicationError](err)
		switch {
		case failed != nil && failed.Type() == "ActivityNotRegisteredError": // another program polls the queue
			end.Problem = failed.Message()
			return end, nil
		case !timedOut && !temporal.IsCanceledError(err): // an operator or the server failed it, perhaps part way
			end.Fate = forgotten
			end.Problem = err.Error()
			return end, nil
		case ctx.Err() != nil || !timedOut:
			if end.Fate == lost {
				end.Fate = dropped
			}
			return end, nil
		case timeout.TimeoutType() != enums.TIMEOUT_TYPE_HEARTBEAT:
			return end, nil
		}
	}
}

// A finding is the result of a check.
type finding struct {
	Answered bool
	Failure  *engine.Failure
}

// checkWorkflow puts a survey to any one worker.
func checkWorkflow(ctx workflow.Context, t ticket) (found finding, err error) {
	options := workflow.ActivityOptions{
		TaskQueue:              t.Queue,
		ScheduleToStartTimeout: t.Wait,
		StartToCloseTimeout:    5 * time.Minute,
		HeartbeatTimeout:       t.Heartbeat,
		RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 3},
		DisableEagerExecution:  true,
	}
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), checkName, t).Get(ctx, &found)
	if temporal.IsTimeoutError(err) {
		return finding{}, nil
	}
	return found, err
}
