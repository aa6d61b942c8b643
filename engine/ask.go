package engine

// This file puts gates to a person with [Options.Ask]. The answers go through the
// run's inbox like any others, so the first to arrive counts.

import (
	"context"
	"errors"
	"time"
)

// withdrawWithin is how long an execution that is over waits for Ask to return.
// It does not wait for good, since reading a terminal may not be interruptible.
const withdrawWithin = 500 * time.Millisecond

// ask puts a gate's question until it is answered, dismissed or withdrawn. The
// machine withdraws it by ending ctx, with the reason as the cause.
func (r *runner) ask(ctx context.Context, gate Gate) {
	select {
	case r.asking <- struct{}{}:
		defer func() { <-r.asking }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		answer, err := r.Ask(ctx, gate)
		if err != nil {
			r.tell(context.Cause(ctx))
			return
		}
		answer.Gate = gate.ID
		// An answer that comes just too late is sent all the same, so that the person hears why it does not count.
		err = r.inbox.answer(context.WithoutCancel(ctx), answer)
		if HasCode(err, CodeNotLive) && ctx.Err() != nil {
			err = errors.Join(context.Cause(ctx), err) // the cause says more, if there is one
		}
		r.tell(err)
		if !HasCode(err, CodeInvalidAnswer) {
			return
		}
	}
}

// tell passes a reason on to the person, if err holds one.
func (r *runner) tell(err error) {
	if why, ok := errors.AsType[*Failure](err); ok && r.Tell != nil {
		r.Tell(why)
	}
}

// awaitQuestion waits until no question is open, so that what the caller of the
// execution prints next does not land in the middle of one.
func (r *runner) awaitQuestion() {
	if r.Ask == nil {
		return
	}
	select {
	case r.asking <- struct{}{}:
	case <-time.After(withdrawWithin):
	}
}
