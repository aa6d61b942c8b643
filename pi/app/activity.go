package app

// This file says what a live run is doing.

import (
	"context"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal"
)

// An Activity is what a live run is doing.
type Activity struct {
	PID int `json:"pid"`
	// ActiveTimeMs is the run's clock now, and not at its latest event.
	ActiveTimeMs int64    `json:"activeTimeMs"`
	FanOuts      []FanOut `json:"fanOuts"`
	Working      []Worker `json:"working"`
}

// A FanOut counts the items of a forEach that is under way.
type FanOut struct {
	Instance engine.Instance `json:"instance"`
	Done     int             `json:"done"`
	Running  int             `json:"running"`
	// Waiting items have begun, and wait for a person, a provider, a retry or a slot.
	Waiting int `json:"waiting"`
	Queued  int `json:"queued"`
	// Failed includes the failures that were handled.
	Failed int `json:"failed"`
}

// A Worker is an agent, a command or a call that is running.
type Worker struct {
	Instance engine.Instance `json:"instance"`
	Type     ir.NodeType     `json:"type"`
	// AgeMs is how long its attempt has worked.
	AgeMs int64 `json:"ageMs"`
	// Tool is the one that an agent is using, or empty while it is the model's turn.
	Tool string `json:"tool,omitzero"`
	// Unread counts the messages that are queued for it.
	Unread int `json:"unread,omitzero"`
}

// Activity returns what the run is doing, or nil if it is not live.
func (in *Inspection) Activity(ctx context.Context) (*Activity, error) {
	if in.Run == nil || in.Liveness != journal.Live || in.Run.Status != engine.Running {
		return nil, nil
	}
	now := in.Run.Active
	if !in.Run.Idle() {
		now += max(0, time.Since(in.Run.Updated.Time()))
	}
	activity := &Activity{PID: in.holder.PID, ActiveTimeMs: now.Milliseconds()}
	for _, t := range in.Run.Unfinished() {
		if t.Items() > 0 {
			activity.FanOuts = append(activity.FanOuts, fanOutOf(t))
		}
	}
	attempts, err := history.Attempts(in.Events(), nil)
	if err != nil {
		return nil, err
	}
	streams, _ := in.holder.Control.Streams(ctx, "") // a process that does not answer leaves only the tools unknown
	for _, attempt := range attempts {
		if attempt.Status != engine.Running || attempt.Node == nil || attempt.Holds() {
			continue
		}
		w := Worker{Instance: attempt.Instance, Type: attempt.Node.Type, AgeMs: attempt.Worked(now).Milliseconds()}
		if stream := streams[w.Instance]; stream.InTool {
			w.Tool = stream.Tool
		}
		for _, s := range attempt.Steers {
			if !s.Read {
				w.Unread++
			}
		}
		activity.Working = append(activity.Working, w)
	}
	return activity, nil
}

func fanOutOf(each *engine.Task) FanOut {
	f := FanOut{Instance: each.Instance}
	for _, item := range each.Parts() {
		switch item.Status {
		case engine.Completed:
			f.Done++
		case engine.Running:
			f.Running++
		case engine.Queued:
			f.Queued++
		case engine.Failed, engine.Handled:
			f.Failed++
		default:
			f.Waiting++
		}
	}
	return f
}
