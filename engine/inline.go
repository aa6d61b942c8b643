package engine

// This file lets a quick Go function run without a goroutine of its own.

import (
	"context"
	"time"

	"github.com/pi-graph/pigraph/engine/internal/machine"
)

// inlineFor is the longest that a function keeps the runner's loop from its orders.
const inlineFor = time.Millisecond

// An inlineCall is a job that the runner's loop carries out itself, because it is
// the only one. That saves a goroutine and two hand-overs on each step of a loop of calls.
//
// Nobody knows beforehand whether a function is quick. So if it has not returned
// in time, a new goroutine takes over the loop, and the old one stays with the job.
type inlineCall struct {
	job *machine.Job
	// ctx serves one call after another, until one is slow and keeps it.
	ctx    context.Context
	cancel context.CancelCauseFunc
	relief *time.Timer
	// outcome is kept here so that a step allocates none.
	outcome machine.Outcome
}

// takeInlineJob removes the job from a decision that is to be called inline, if there is one.
// An observer rules that out, since it is promised the goroutine that began the execution.
func (r *runner) takeInlineJob(d *machine.Decision) *machine.Job {
	if d.Alone == nil || r.Observe != nil {
		return nil
	}
	if _, isFunction := r.function(d.Alone); !isFunction {
		return nil
	}
	d.Start = d.Start[:0]
	return d.Alone
}

// callInline carries out a job. If it reports that it was relieved, the outcome has
// been sent like that of any other job, and this goroutine must leave the loop.
func (r *runner) callInline(j *machine.Job) (_ *machine.Outcome, relieved bool) {
	c := &r.inline
	c.job = j
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancelCause(r.workCtx)
		c.relief = time.AfterFunc(time.Hour, r.relieve)
	}
	// Once the timer runs, c belongs to whichever goroutine wins it.
	ctx, relief := c.ctx, c.relief
	r.workers.Add(1)
	defer r.workers.Done()
	relief.Reset(inlineFor)
	var outcome machine.Outcome
	r.attempt(ctx, j, &outcome)
	if relief.Stop() {
		c.outcome = outcome
		return &c.outcome, false
	}
	r.send(report{job: j, outcome: new(outcome)})
	return nil, true
}

// relieve makes the inline call an ordinary job, and runs the loop in its place.
func (r *runner) relieve() {
	r.cancels[r.inline.job] = r.inline.cancel
	r.inline = inlineCall{}
	r.drive()
}
