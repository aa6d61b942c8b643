package pi

// This file follows one conversation in a host.

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

// stopGrace is how long a job that is told to stop may take.
const stopGrace = 5 * time.Second

// A job is one conversation in a host, for use by one goroutine.
type job struct {
	host *host
	id   int
	// notes holds at most one turn's, since the next request waits for an answer.
	// So a slow listener holds up no other job.
	notes  *queue[note]
	closed atomic.Bool // the host has confirmed the order to close
	// handle is given each note but "done". Its error ends the order under way.
	handle func(*note) error
}

// newJob returns a job that allows no model request until handle is set.
func (h *host) newJob() *job {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastJob++
	j := &job{host: h, id: h.lastJob, notes: newQueue[note]()}
	j.handle = func(n *note) error {
		if n.Question != 0 {
			j.answer(n, false, "")
		}
		return nil
	}
	h.jobs[j.id] = j
	return j
}

// do gives an order, and follows it until it is done.
func (j *job) do(ctx context.Context, o order) (facts, error) {
	if ctx.Err() != nil {
		return facts{}, context.Cause(ctx)
	}
	o.Job = j.id
	j.host.outbox.push(&o)
	for {
		n, err := j.next(ctx)
		if err != nil {
			return facts{}, err
		}
		switch {
		case n.Question != 0 && ctx.Err() != nil: // close answers it
		case n.Type != "done":
			if err := j.handle(n); err != nil {
				return facts{}, err
			}
		case n.Op != o.Op: // of an order that was given up
		case n.Error != "":
			return facts{}, engine.Failf(engine.CodeAgentFailed, "Pi: %s", n.Error)
		default:
			return n.Facts, nil
		}
	}
}

// next waits for a note. Those that have arrived come before the end of ctx or of the host.
func (j *job) next(ctx context.Context) (*note, error) {
	var err error
	for {
		if n := j.notes.pop(); n != nil {
			return n, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-j.notes.wake:
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-j.host.dead:
			err = j.host.err
		}
	}
}

func (j *job) answer(question *note, ok bool, text string) {
	j.host.outbox.push(&order{Job: j.id, Op: "answer", Question: question.Question, OK: ok, Text: text})
}

// close stops the conversation, and returns once it can do no more. A host that does not
// confirm that in time is ended, or if it is borrowed, is told to cut the job off.
// With kill, what its shell commands left running is ended too.
func (j *job) close(kill bool) {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	stuck := time.AfterFunc(stopGrace, func() {
		switch {
		case j.closed.Load():
		case j.host.borrowed:
			j.host.outbox.push(&order{Job: j.id, Op: "drop"})
			giveUp()
		default:
			j.host.kill(errors.New("did not stop an agent when told to, and was ended"))
		}
	})
	handle := j.handle
	j.handle = func(n *note) error {
		_ = handle(n) // it is too late to object, but not to count
		return nil
	}
	_, _ = j.do(ctx, order{Op: "close", Kill: kill}) // it has ended either way
	stuck.Stop()
	j.forget()
}

func (j *job) forget() {
	j.host.mu.Lock()
	defer j.host.mu.Unlock()
	delete(j.host.jobs, j.id)
}
