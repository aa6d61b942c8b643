package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

func TestUnattendedWorkKeepsToItsShare(t *testing.T) {
	agents := &fake{answer: func(_ context.Context, _ *engine.Work, r engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "ok"}, r.Spend(engine.Usage{InputTokens: 200, Turns: 1, CostUSD: 2})
	}}
	start(t, `"entry": "a", "limits": {"maxTokens": 1000, "maxCostUsd": 10, "maxConcurrency": 2},
		"nodes": {"a": {"type": "agent", "prompt": "a"},
			"sub": {"type": "graph", "limits": {"maxTokens": 300, "maxTurns": 6},
			"graph": {"schemaVersion": 2, "name": "sub", "entry": "b",
				"nodes": {"b": {"type": "agent", "prompt": "b", "limits": {"maxTurns": 5}}}}}},
		"edges": [{"from": "a", "to": "sub"}]`, `{}`, engine.Options{Executor: agents, Collects: true}).is("completed")
	b := &agents.work[1]
	equal(t, b.Share, work.Budget{Tokens: 150, Turns: 3, CostUSD: 4})
	within := engine.Usage{InputTokens: 150, Turns: 3, CostUSD: 4}
	equal(t, b.Unattended(within, within), nil)
	for _, over := range []engine.Usage{{OutputTokens: 151}, {Turns: 4}, {CostUSD: 4.01}} {
		refused(t, b.Unattended(over, over), engine.CodeMaxCost, "share")
	}
	refused(t, b.Unattended(engine.Usage{Turns: 5}, engine.Usage{}), engine.CodeNodeMaxTurns)
}

func TestAQueueDoesNotEatTheTimeout(t *testing.T) {
	slow := &fake{answer: func(ctx context.Context, _ *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "ok"}, sleep(ctx, 50*time.Millisecond)
	}}
	const graph = `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "a", "limits": {"timeoutMs": 1}}}`
	start(t, graph, `{}`, engine.Options{Executor: slow, Queues: true}).is("completed")
}

type unreachable struct{ *fake }

func (unreachable) Check(context.Context, *ir.Graph, engine.Info) error {
	return engine.Failf(engine.CodeUnavailable, "no server")
}

func TestAnUnavailableExecutorLeavesARunThatStartedNothing(t *testing.T) {
	commands := echo()
	r := start(t, `"entry": "a", "nodes": {"a": {"type": "command", "argv": ["deploy"]}}`, `{}`,
		engine.Options{Executor: unreachable{commands}}).is(engine.CodeUnavailable)
	refused(t, r.try(engine.Resumption{}), engine.CodeUnavailable, "no server")
	equal(t, commands.take(), "")
	r.options.Executor = commands
	r.resume(engine.Resumption{}).is("completed")
	equal(t, commands.take(), "a")
}
