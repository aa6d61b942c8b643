package engine

// This file lets a quick Go function run without a goroutine of its own.

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pi-graph/pigraph/engine/internal/machine"
)

// inlineFor is the longest that a function keeps the runner's loop from its orders.
const inlineFor = time.Millisecond

// inlineCalls are the jobs that the runner's loop carries out itself, because each is
// the only one. That saves a goroutine and two hand-overs on each step of a loop of calls.
//
// Nobody knows beforehand whether a function is quick. So a timer rings soon, and if a call is then
// under way, a new goroutine takes over the loop. The old one stays with the job, and keeps all of this.
type inlineCalls struct {
	// running is the call that is under way. The goroutine that takes it out goes on with the loop.
	running atomic.Pointer[machine.Job]
	// timed is true while a timer is set. One for each call would slow a quick step by some 5%.
	timed atomic.Bool

	ctx     context.Context
	cancel  context.CancelCauseFunc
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
	if r.inline == nil {
		r.inline = &inlineCalls{}
		r.inline.ctx, r.inline.cancel = context.WithCancelCause(r.workCtx)
	}
	c := r.inline
	c.outcome = machine.Outcome{}
	r.workers.Add(1)
	defer r.workers.Done()
	c.running.Store(j)
	if !c.timed.Swap(true) {
		time.AfterFunc(inlineFor, func() { r.relieve(c) })
	}
	r.attempt(c.ctx, j, &c.outcome)
	if c.running.Swap(nil) != nil {
		return &c.outcome, false
	}
	r.send(report{job: j, outcome: &c.outcome})
	return nil, true
}

// relieve makes the call that is under way, if any, an ordinary job, and runs the loop in its place.
func (r *runner) relieve(c *inlineCalls) {
	c.timed.Store(false) // first, so that a call which begins now is either seen below or sets a timer
	j := c.running.Swap(nil)
	if j == nil {
		return
	}
	r.cancels[j] = c.cancel
	r.inline = nil
	r.drive()
}
