package control

// This file is the end of the socket in any other process.

import (
	"context"
	"net"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

// recordWithin is how long a client waits to hear of an order, which has to be synced to a disk.
const recordWithin = 30 * time.Second

// A Client makes requests to the process whose socket is at Path.
//
// An order returns nil once it is durable. [engine.CodeNotLive] says that it was
// not taken, because the process was not there or not ready, and can be sent
// again. [engine.CodeOutcomeUnknown] says that it was sent, and no reply came.
// Any other code is the run's refusal.
type Client struct{ Path string }

// Answer is [engine.Control.Answer] for the run in that process.
func (c Client) Answer(ctx context.Context, answers ...engine.Answer) error {
	_, err := c.call(ctx, request{Kind: answerRequest, Answers: answers}, recordWithin)
	return err
}

// Cancel is [engine.Control.Cancel] for the run in that process. If the run takes no orders,
// as before its execution begins, the process ends the run's context, and by is not recorded.
func (c Client) Cancel(ctx context.Context, by string) error {
	_, err := c.call(ctx, request{Kind: cancelRequest, By: by}, recordWithin)
	return err
}

// Steer is [engine.Control.Steer] for the run in that process.
func (c Client) Steer(ctx context.Context, agent engine.Instance, s engine.Steer) error {
	_, err := c.call(ctx, request{Kind: steerRequest, Instance: agent, Steer: s}, recordWithin)
	return err
}

// CancelNode is [engine.Control.CancelNode] for the run in that process.
func (c Client) CancelNode(ctx context.Context, node engine.Instance, by string) error {
	_, err := c.call(ctx, request{Kind: cancelNodeRequest, Instance: node, By: by}, recordWithin)
	return err
}

// HandOver is [engine.Control.HandOver] for the run in that process.
func (c Client) HandOver(ctx context.Context) error {
	_, err := c.call(ctx, request{Kind: handOverRequest}, recordWithin)
	return err
}

// Streams returns what the running attempts have put out. Of all but the wanted
// one it gives only a line's worth of text.
func (c Client) Streams(ctx context.Context, wanted engine.Instance) (map[engine.Instance]Stream, error) {
	result, err := c.call(ctx, request{Kind: streamsRequest, Instance: wanted}, patience)
	return result.Streams, err
}

// call makes one request, whose reply must come within the given time.
func (c Client) call(ctx context.Context, r request, within time.Duration) (reply, error) {
	conn, err := reach(c.Path, func(network string, address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix(network, nil, address)
	})
	if err != nil {
		return reply{}, engine.Failf(engine.CodeNotLive, "its socket cannot be reached: %v", err)
	}
	defer conn.Close()
	stopWatching := context.AfterFunc(ctx, func() { conn.Close() })
	defer stopWatching()

	w := newWire(conn, conn)
	var hello greeting
	if w.receive(&hello, patience) != nil {
		return reply{}, engine.Failf(engine.CodeNotLive, "it does not respond, and may be suspended")
	}
	if hello.Protocol != protocol {
		return reply{}, engine.Failf(CodeVersion,
			"the run's process is of another release, and speaks protocol %d, not %d", hello.Protocol, protocol)
	}
	if err := w.send(r); err != nil { // a part of a request is never acted on
		return reply{}, engine.Failf(engine.CodeNotLive, "it did not read the request: %v", err)
	}
	var result reply
	err = w.receive(&result, within)
	switch {
	case err != nil:
		return reply{}, engine.Failf(engine.CodeOutcomeUnknown, "it did not say whether it took the request: %v", err)
	case result.Error != nil:
		return reply{}, result.Error
	}
	return result, nil
}
