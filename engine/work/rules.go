package work

// This file has the rules of the engine that an executor may need to apply itself.

import (
	"context"
	"errors"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Read returns the output that a reply gives the node, or the [*event.Failure] that
// makes it unusable. The message is fit to tell the agent.
func (w *Work) Read(r Reply) (state.Value, error) {
	var v state.Value
	var err error
	switch w.Node.Type {
	case ir.AgentNode:
		v, err = prompt.ReadAgent(&w.Node.Response, r.Text, r.Value)
	case ir.CommandNode:
		exit := prompt.Exit{Code: r.ExitCode, Stdout: r.Text, Stderr: r.Stderr, Truncated: r.Truncated}
		v, err = prompt.ReadCommand(w.Node, w.Argv, exit)
	default:
		v = r.Value.Or(state.Null())
	}
	if err != nil {
		return state.Value{}, err
	}
	if v.Depth() > bounds.StateDepth {
		return state.Value{}, event.Failf(event.CodeOutputLimit,
			"the output is nested deeper than the limit of %d levels", bounds.StateDepth)
	}
	if schema := w.Node.Response.Schema; schema != nil {
		if err := schema.Validate(v); err != nil {
			return state.Value{}, event.Failf(event.CodeInvalidOutput, "the output does not fit its schema: %v", err)
		}
	}
	return v, nil
}

// Timed calls execute within what is left of the timeout of w's node. See engine.Options.Queues.
func (w *Work) Timed(ctx context.Context, execute func(context.Context) (Reply, error)) (Reply, error) {
	var began time.Time
	if timeout := w.Node.Limits.Timeout; timeout > 0 {
		began = time.Now()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout-time.Duration(w.WorkedMs)*time.Millisecond)
		defer cancel()
	}
	reply, err := execute(ctx)
	if err != nil && !began.IsZero() {
		reply.WorkedMs = w.WorkedMs + time.Since(began).Milliseconds()
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && !event.HasCode(err, event.CodeUnavailable) {
		err = bounds.TimedOut(w.Node)
	}
	return reply, err
}

// OutcomeUnknown returns the failure of work that is both Continued and Unsafe,
// and whose first outcome cannot be collected.
func (w *Work) OutcomeUnknown() error {
	return event.Failf(event.CodeOutcomeUnknown, "it was cut off, so it may or may not have had its effect; "+
		"check, then resume to run it again, or mark the node idempotent if that is always safe")
}

// A Budget is an amount that may be spent.
type Budget struct {
	Tokens  int     `json:"tokens"`
	Turns   int     `json:"turns"`
	CostUSD float64 `json:"costUsd"`
}

// Unattended stands in for engine.Reporter.Spend while the engine cannot be asked.
// Total is all that the attempt has used, and uncounted the part that the engine
// has not heard of. The first is held to the node's limits, and the second to
// w.Share, so that all attempts together keep to what the run had left.
func (w *Work) Unattended(total, uncounted event.Usage) error {
	if f := bounds.Exceeded(total.Beyond(w.Earlier), 1, &w.Node.Limits); f != nil {
		return f
	}
	cost := bounds.RoundCost(uncounted.CostUSD)
	if uncounted.Tokens() > w.Share.Tokens || uncounted.Turns > w.Share.Turns || cost > w.Share.CostUSD {
		return event.Failf(event.CodeMaxCost,
			"it has used its share of the budget, and the run cannot be asked for more")
	}
	return nil
}

// DropReasoning returns a model's text without the reasoning blocks at its start, such as <think>…</think>.
func DropReasoning(text string) string { return prompt.DropReasoning(text) }
