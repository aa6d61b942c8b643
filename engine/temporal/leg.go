package temporal

// This file carries out one leg of an attempt on a worker, and holds on to it
// for as long as its workflow is open.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/pi-graph/pigraph/engine"
)

// A leg is a worker's side of one run of an attempt's workflow.
type leg struct {
	*connectedWorker
	ticket   ticket
	workflow workflow.Execution
	reporter *reporter

	stop    context.CancelFunc // tells the work to stop
	done    chan struct{}      // closed once outcome is set
	outcome parcel
}

// attempt is the activity. It sends its own heartbeats and result, because the
// SDK's would end the work when the server is away.
func (s *connectedWorker) attempt(ctx context.Context, t ticket) (parcel, error) {
	info := activity.GetInfo(ctx)
	held, abandon := context.WithCancel(context.Background())
	defer abandon()
	working, stop := context.WithCancel(held)
	defer stop()
	l := &leg{connectedWorker: s, ticket: t, workflow: info.WorkflowExecution, stop: stop, done: make(chan struct{})}
	l.reporter = &reporter{link: s.link, workflow: l.workflow, pace: t.Pace}

	// Work that has no heartbeat on record is taken for unbegun, and offered to others.
	token := info.TaskToken
	if err := l.beat(held, token); err != nil {
		return parcel{}, activity.ErrResultPending
	}
	go func() {
		defer close(l.done)
		l.outcome = l.packOutcome(held, l.execute(working))
	}()
	for token != nil && l.keepAlive(held, token) != nil {
		token = l.rejoin(held)
		if token == nil {
			s.logf("%s: given up, as its workflow is closed", l.workflow.ID)
		}
	}
	abandon()
	<-l.done
	return parcel{}, activity.ErrResultPending
}

// packOutcome makes an outcome ready to send. If it cannot, it gives a failure that says so.
func (l *leg) packOutcome(ctx context.Context, o outcome) parcel {
	p, err := l.link.pack(ctx, call, o)
	if err != nil {
		failure := engine.Failf(engine.CodeProcessError,
			"worker %s cannot send the outcome: %v", l.Client.Identity, err)
		p, _ = l.link.pack(ctx, call, outcome{Failure: failure, Spent: o.Spent}) // this one is small and plain
	}
	return p
}

// beat sends a heartbeat, and stops the work if the server says to.
func (l *leg) beat(ctx context.Context, token []byte) error {
	return call(ctx, func(ctx context.Context) error {
		// A short deadline keeps the SDK from backing off for long.
		ctx, cancel := context.WithTimeout(ctx, max(l.ticket.Heartbeat/2, time.Second))
		defer cancel()
		err := l.link.client.RecordActivityHeartbeat(ctx, token, heartbeatDetail{l.Client.Identity, l.reporter.total()})
		if temporal.IsCanceledError(err) {
			l.stop()
			return nil
		}
		return err
	})
}

// keepAlive keeps an activity alive, and completes it with the outcome. An error
// means that the server has given up on the activity.
func (l *leg) keepAlive(ctx context.Context, token []byte) error {
	for {
		select {
		case <-l.done:
			return call(ctx, func(ctx context.Context) error {
				return l.link.client.CompleteActivity(ctx, token, l.outcome, nil)
			})
		case <-time.After(min(l.reporter.paced(l.ticket.Heartbeat/8), l.ticket.Heartbeat/3)):
			if err := l.beat(ctx, token); err != nil {
				return err
			}
		}
	}
}

// rejoin waits for the workflow to offer the leg again, and returns the new
// activity's token, or nil if the workflow is closed.
func (l *leg) rejoin(ctx context.Context) []byte {
	for pause(ctx, retryPause) {
		once, cancel := context.WithTimeout(ctx, callTimeout)
		d, err := l.link.describeOnce(once, l.workflow.ID, l.workflow.RunID)
		cancel()
		running := d.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
		if missing(err) || err == nil && !running {
			return nil
		}
		request := &workflowservice.PollActivityTaskQueueRequest{
			Namespace: l.Client.Namespace,
			Identity:  l.Client.Identity,
			TaskQueue: &taskqueue.TaskQueue{Name: rejoinQueue(l.workflow.RunID), Kind: enums.TASK_QUEUE_KIND_NORMAL},
		}
		once, cancel = context.WithTimeout(ctx, 5*time.Second)
		task, _ := l.link.client.WorkflowService().PollActivityTaskQueue(once, request) // the next round asks again
		cancel()
		if len(task.GetTaskToken()) > 0 {
			return task.GetTaskToken()
		}
	}
	return nil
}

// execute does the work of the leg's order.
func (l *leg) execute(ctx context.Context) (out outcome) {
	var o order
	var files legFiles
	defer files.clear()
	err := l.open(ctx, l.ticket, &o)
	w := &o.Work
	o.Binary.putBack(texts(w)...)
	if err == nil {
		w.Node = o.Node.decode()
		w.Dir = l.Dir
		err = l.admit(w.Node)
	}
	if err == nil {
		err = files.write(&o, fmt.Sprintf("%.12x", sha256.Sum256([]byte(l.workflow.ID))))
	}
	if err == nil {
		l.logf("%s: started", w.ID)
		finish := l.reporter.begin(&o)
		o.Conversation, o.Artifacts = nil, nil
		out.Reply, err = w.Timed(ctx, func(ctx context.Context) (engine.Reply, error) {
			return l.Executor.Execute(ctx, w, l.reporter)
		})
		var refusal error
		out.Progress, refusal = finish()
		out.Spent = l.reporter.total()
		out.Stopped = refusal != nil && errors.Is(err, refusal)
		files.restore(&out.Reply)
		out.Binary = takeBinary(&out.Reply.Text, &out.Reply.Stderr)
		if w.Conversation != "" {
			var unread error
			out.Transcript, unread = readTail(w.Conversation, w.Offset, -1)
			if unread != nil {
				err = fmt.Errorf("worker %s cannot read the conversation: %w", l.Client.Identity, unread)
			}
		}
	}
	if err == nil {
		l.logf("%s: finished", w.ID)
		return out
	}
	out.Failure = engine.AsFailure(err, engine.CodeProcessError)
	out.Stopped = out.Stopped || ctx.Err() != nil || out.Failure.Code == engine.CodeUnavailable
	if ctx.Err() != nil {
		l.logf("%s: cancelled", w.ID)
	} else {
		l.logf("%s: %v [%s]", w.ID, err, out.Failure.Code)
	}
	return out
}
