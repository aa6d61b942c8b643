package engine

// This file is the way into a run while it executes.

import (
	"context"
	"sync/atomic"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
)

// A Control is the inbox of a live run. Put one in [Options], and call its methods
// from any goroutine while Start or Resume is under way, but not from within Observe
// or the Store. The zero value is ready for use. It serves one execution at a time.
//
// Each method gives the run an order, and returns nil once that is recorded and durable.
// With OUTCOME_UNKNOWN the store failed meanwhile, and may or may not have the order.
// After any other error the order was not taken:
//
//   - RUN_NOT_LIVE: the execution has not begun, or is over. Use [Resume].
//   - The error of ctx: it ended before the run came to the order.
//   - Any other code: the run refuses the order, and the message says why.
type Control struct {
	current atomic.Pointer[inbox]
}

// Answer answers open gates, all or none, while other nodes go on working. A gate
// takes one answer only. The refusals are UNKNOWN_GATE, INVALID_ANSWER and GATE_EXPIRED.
//
// Name each gate by its id. Any other name stands for the gate that fits it when
// the order arrives, which may not be the one that the person saw.
func (c *Control) Answer(ctx context.Context, answers ...Answer) error {
	return c.current.Load().answer(ctx, answers...)
}

// Cancel stops the run's work, as the end of its context does, and records by whom.
// It does not wait for the work to stop. The run can be resumed.
func (c *Control) Cancel(ctx context.Context, by string) error {
	return c.current.Load().submit(ctx, func(m *machine.Machine) error {
		m.Cancel(by)
		return nil
	})
}

// A Steer is a message for an agent that is at work.
type Steer = event.Steer

// Steer queues a message for an agent, which gets it before its next request. If it answers first, it
// is asked again with the message. [Run.AgentToSteer] says what node may be, and has the refusals.
func (c *Control) Steer(ctx context.Context, node string, s Steer) error {
	return c.current.Load().submit(ctx, func(m *machine.Machine) error { return m.Steer(node, s) })
}

// CancelNode fails one node or item with NODE_CANCELLED, which is not retried. It does not wait for
// the work to stop. [Run.TaskToCancel] says what node may be, and has the refusals.
func (c *Control) CancelNode(ctx context.Context, node, by string) error {
	return c.current.Load().submit(ctx, func(m *machine.Machine) error { return m.CancelNode(node, by) })
}

// HandOver stops the run so that another process can resume it: see [Run.HandedOver]. Commands and calls
// that are not safe to repeat finish first. So do the turns of agents, which a second HandOver cuts off.
// A run that is stopping anyway refuses with TOO_LATE.
func (c *Control) HandOver(ctx context.Context) error {
	return c.current.Load().submit(ctx, (*machine.Machine).HandOver)
}

// An inbox takes the orders for one execution.
type inbox struct {
	// orders has no buffer, so an order that was sent is one that the runner has.
	// The runner replies to each, and none is left behind when it stops.
	orders chan order
	closed <-chan struct{}
}

// An order is an input for the machine, which returns the reason to refuse it.
type order struct {
	input func(*machine.Machine) error
	reply chan<- error
}

func (in *inbox) answer(ctx context.Context, answers ...Answer) error {
	return in.submit(ctx, func(m *machine.Machine) error { return m.Answer(answers) })
}

// submit hands an input to the runner, and waits for its reply. The inbox may be nil.
func (in *inbox) submit(ctx context.Context, input func(*machine.Machine) error) error {
	if in == nil {
		return Failf(CodeNotLive, "the run has not begun to execute")
	}
	reply := make(chan error, 1)
	select {
	case in.orders <- order{input, reply}:
		return <-reply // nothing but the store's sync comes before it
	case <-in.closed:
		return Failf(CodeNotLive, "the run has stopped")
	case <-ctx.Done():
		return ctx.Err()
	}
}
