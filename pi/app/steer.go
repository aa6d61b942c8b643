package app

// This file sends a message to an agent that is at work.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/control"
)

// A Steering asks to give an agent of a live run a message.
type Steering struct {
	Run string // an id, or a unique prefix
	// Node names the agent, or a node around it. It may be empty while only one agent works.
	Node string
	Text string
	// By says who sends it, for the audit.
	By string
	// Wait is how long to wait for the agent to read it. Zero returns as soon as it is stored.
	Wait time.Duration
	// Notify, if set, hears if the run's process keeps the caller waiting.
	Notify func(Notice)
}

// Steered says what has become of a message.
type Steered struct {
	RunID    string          `json:"runId"`
	Instance engine.Instance `json:"instance"`
	// Read is true if the model has answered a request that held the message. If not, it is queued: the
	// agent cannot succeed without reading it, though it may still fail or be cancelled first.
	Read bool `json:"read"`
}

// Steer gives an agent a message before its next request. The message is durable once this returns,
// and is delivered once. The refusals are RUN_NOT_LIVE, UNKNOWN_NODE and, if the agent has ended, TOO_LATE.
func (a *App) Steer(ctx context.Context, s Steering) (*Steered, error) {
	id, err := a.runToOrder(ctx, s.Run, ActionSteer)
	if err != nil {
		return nil, err
	}
	follower := a.Journal.Follow(id)
	run, err := a.pollLive(follower, id, "no agent could read the message")
	if err != nil {
		return nil, err
	}
	agent, err := run.AgentToSteer(s.Node)
	if err != nil {
		return nil, err
	}
	steered := &Steered{RunID: id, Instance: agent.Instance}
	message := engine.Steer{ID: uuid.NewString(), Text: s.Text, By: s.By}
	_, refusal := a.order(ctx, id, s.Notify, func(c control.Client) error {
		return c.Steer(ctx, steered.Instance, message)
	})

	// The journal says who has the message, even if the process has died before it could.
	var recipient *engine.Task
	observe := func(e *engine.Event, run *engine.Run) {
		if e.Steer != nil && e.Steer.ID == message.ID {
			recipient = run.Task(e.Instance)
		}
	}
	deadline := time.Now().Add(s.Wait)
	err = a.follow(ctx, follower, id, observe, func() bool {
		steered.Read = recipient != nil && slices.ContainsFunc(recipient.Steers(), func(sent engine.Steer) bool {
			return sent.ID == message.ID && sent.Read
		})
		return recipient == nil || steered.Read || recipient.Status.Ended() || time.Now().After(deadline)
	})
	switch {
	case recipient == nil && (refusal != nil || err != nil):
		return nil, cmp.Or(refusal, err)
	case recipient != nil && !steered.Read && recipient.Status.Ended():
		return nil, refusef(engine.CodeTooLate, "it is too late: %q ended before it read the message", steered.Instance)
	}
	return steered, nil
}
