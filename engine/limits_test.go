package engine_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// talker is an agent that takes the given number of turns, of 100 tokens, a
// dollar and a second each, and carries on where it was stopped.
func talker(turns int) *fake {
	return &fake{answer: func(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
		for turn := w.Spent.Turns + 1; ; turn++ {
			if err := sleep(ctx, time.Second); err != nil {
				return engine.Reply{}, err
			}
			err := r.Spend(engine.Usage{InputTokens: 60, CacheReadTokens: 40, Turns: 1, CostUSD: 1})
			if turn == turns {
				return engine.Reply{Text: "done"}, nil
			} else if err != nil {
				return engine.Reply{}, err
			}
		}
	}}
}

const twoAgents = `"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
	"a": {"type": "agent", "prompt": "a", "onError": {"strategy": "continue"}}, "b": {"type": "agent", "prompt": "b"}}`

func limits(doc string) engine.Resumption { return engine.Resumption{Limits: state.MustParse(doc)} }

func simulated(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestRunLimits(t *testing.T) {
	simulated(t, "a last turn that crosses a budget keeps its result", func(t *testing.T) {
		agent := talker(2)
		r := start(t, twoAgents+`, "limits": {"maxTokens": 150}`, `{}`, engine.Options{Executor: agent})
		r.is("MAX_TOKENS").has("outputs", `{"a":"done"}`).resume(engine.Resumption{}).is("MAX_TOKENS")
		equal(t, agent.take(), "a")
		r.resume(limits(`{"maxTokens": 400}`)).is("completed")
		equal(t, agent.take(), "b")
	})
	simulated(t, "an agent is stopped between turns, and onError does not see it", func(t *testing.T) {
		r := start(t, twoAgents+`, "limits": {"maxCostUsd": 2.5}`, `{}`, engine.Options{Executor: talker(5)})
		equal(t, r.is("MAX_COST").has("errors", "null").Usage.Turns, 3)
		equal(t, r.resume(limits(`{"maxCostUsd": 10}`)).is("completed").Usage.Turns, 10)
		equal(t, r.Summary().NodeRuns, 2)
	})
	simulated(t, "the timeout stops work, and a raised limit lasts", func(t *testing.T) {
		r := start(t, twoAgents+`, "limits": {"timeoutMs": 2500, "maxSteps": 1}`, `{}`,
			engine.Options{Executor: talker(3)})
		equal(t, r.is("TIMEOUT").Usage.Turns, 2)
		r.resume(limits(`{"timeoutMs": 9000}`)).is("MAX_STEPS").resume(limits(`{"maxSteps": 2}`)).is("completed")
	})
	simulated(t, "a function is stopped by the timeout and by a cancel, and does not fail", func(t *testing.T) {
		call := func(ctx context.Context, _ *engine.Work) (state.Value, error) {
			return state.Int(1), sleep(ctx, 20*time.Hour)
		}
		slow := map[string]engine.Function{"one": {Call: call}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		run, err := engine.Start(ctx, loopOf(callTick, 2), engine.Launch{}, engine.Options{Functions: slow})
		equal(t, err, nil)
		equal(t, run.Status, engine.Cancelled)
		equal(t, engine.Resume(t.Context(), run, engine.Resumption{}, engine.Options{Functions: slow}), nil)
		equal(t, run.Failure.Code, "TIMEOUT")
		equal(t, run.Task("tick").Status, engine.Cancelled)
		equal(t, run.Step(), 2)
	})
	simulated(t, "time spent waiting for a person does not count", func(t *testing.T) {
		graph := `"entry": "a", "edges": [{"from": "a", "to": "b"}], "limits": {"timeoutMs": 1000}, "nodes": {
			"a": {"type": "human", "prompt": "a"}, "b": {"type": "human", "prompt": "b", "pause": true}}`
		r := start(t, graph, `{}`, engine.Options{Ask: func(ctx context.Context, _ engine.Gate) (engine.Answer, error) {
			return engine.Answer{Text: "1"}, sleep(ctx, time.Hour)
		}})
		time.Sleep(time.Hour)
		r.is("interrupted").answer("", "2").is("completed").has("outputs", `{"a":1,"b":2}`)
	})
	simulated(t, "a refused commit changes nothing", func(t *testing.T) {
		agent := echo()
		r := start(t, twoAgents+`, "limits": {"maxStateBytes": 20}`, `{}`, engine.Options{Executor: agent})
		r.is("MAX_STATE_BYTES").has("outputs", "null").resume(limits(`{"maxStateBytes": 99}`)).is("completed")
		equal(t, agent.take(), "a b")
	})
	simulated(t, "concurrency is shared with subgraphs", func(t *testing.T) {
		began := time.Now()
		start(t, `"entry": "each", "limits": {"maxConcurrency": 2, "maxCostUsd": 99},
			"nodes": {"each": {"type": "graph", "forEach": {"path": "input.items"},
			"graph": {"schemaVersion": 2, "name": "inner", `+twoAgents+`}}}`, `{"items": [1, 2, 3, 4, 5, 6]}`,
			engine.Options{Executor: talker(1)}).is("completed")
		equal(t, time.Since(began), 6*time.Second)
	})
	simulated(t, "a state that nests without end is refused", func(t *testing.T) {
		start(t, `"entry": "a", "edges": [{"from": "a", "to": "a"}], "limits": {"maxSteps": 9999, "maxNodeRuns": 9999},
			"nodes": {"a": {"type": "set", "assign": [{"path": "input.x", "from": "input"}]}}`, `{}`, engine.Options{}).
			is("MAX_STATE_DEPTH").log.replay(t)
	})
}

func TestNodeLimits(t *testing.T) {
	agent := `{"type": "agent", "prompt": "a", "limits": %s}`
	subgraph := `{"type": "graph", "limits": %s,
		"graph": {"schemaVersion": 2, "name": "inner", "entry": "x", "nodes": {"x": {"type": "agent", "prompt": "x"}}}}`
	for _, c := range []struct {
		node, limits, want string
		turns              int
	}{
		{agent, `{"maxTurns": 3}`, "completed", 3},
		{agent, `{"maxTurns": 2}`, "NODE_MAX_TURNS", 2},
		{agent, `{"maxTokens": 300}`, "completed", 3},
		{agent, `{"maxTokens": 299}`, "NODE_MAX_TOKENS", 3},
		{agent, `{"maxCostUsd": 0}`, "NODE_MAX_COST", 1},
		{agent, `{"timeoutMs": 1500}`, "NODE_TIMEOUT", 1},
		{agent, `{"maxPromptBytes": 10}`, "PROMPT_BUDGET_EXCEEDED", 0},
		{subgraph, `{"maxTokens": 150}`, "NODE_MAX_TOKENS", 2},
		{subgraph, `{"timeoutMs": 1500}`, "NODE_TIMEOUT", 1},
		{subgraph, `{"timeoutMs": 3500}`, "completed", 3},
	} {
		simulated(t, c.limits, func(t *testing.T) {
			r := start(t, `"entry": "a", "nodes": {"a": `+fmt.Sprintf(c.node, c.limits)+`}`, `{}`,
				engine.Options{Executor: talker(3)})
			equal(t, r.is(c.want).Usage.Turns, c.turns)
		})
	}
}

func TestBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		r := start(t, `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "a",
			"onError": {"strategy": "continue"},
			"retry": {"maxAttempts": 4, "backoffMs": 100, "backoffMultiplier": 3}}}`, `{}`,
			engine.Options{Executor: saying(func(*engine.Work) string { return " " })})
		r.is("completed").has("errors.a", `{"code":"EMPTY_OUTPUT","retryable":true,"attempts":4}`)
		equal(t, time.Since(began), 1300*time.Millisecond)
		contains(t, r.Warnings()[0].Message, "1 failure was handled: a (EMPTY_OUTPUT)")
	})
}
