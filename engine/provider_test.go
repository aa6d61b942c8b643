package engine_test

// This file runs agents against providers that fail them, in simulated time.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
)

// A provider is an executor whose agents take some turns, and keep a line for each in their conversation.
type provider struct {
	turns   int
	latency time.Duration
	// fault returns what a request meets instead of an answer, or nil.
	fault func(w *engine.Work, turn int) *engine.Failure
	// stalls, if set, reports whether a request gets no answer at all.
	stalls func() bool

	mu       sync.Mutex
	requests []string // as in "a:2@model", with a "!" after one that met a fault
}

func (p *provider) options() engine.Options {
	return engine.Options{Executor: &fake{answer: p.converse}}
}

func (p *provider) converse(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	content, err := os.ReadFile(w.Conversation)
	if err != nil {
		return engine.Reply{}, err
	}
	for turn := strings.Count(string(content[w.Offset:]), "\n") + 1; turn <= p.turns; turn++ {
		if err := r.Spend(engine.Usage{}); err != nil {
			return engine.Reply{}, err
		}
		if fault := p.request(w, turn); fault != nil {
			return engine.Reply{}, fault
		}
		if err := sleep(ctx, p.delay()); err != nil {
			return engine.Reply{}, err
		}
		content = fmt.Appendf(content, "%s:%d\n", w.Instance, turn)
		if err := os.WriteFile(w.Conversation, content, 0o600); err != nil {
			return engine.Reply{}, err
		}
		_ = r.Spend(engine.Usage{Turns: 1, OutputTokens: 10}) // the next turn asks again
	}
	return engine.Reply{Text: fmt.Sprint(sum(w.Prompt)), Model: w.Model}, nil
}

func (p *provider) request(w *engine.Work, turn int) (fault *engine.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := strings.TrimSuffix(fmt.Sprintf("%s:%d@%s", w.Instance, turn, w.Model), "@")
	if p.fault != nil {
		fault = p.fault(w, turn)
	}
	if fault != nil {
		fault.Model = "test/" + w.Model
		line += "!"
	}
	p.requests = append(p.requests, line)
	return fault
}

func (p *provider) delay() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stalls != nil && p.stalls() {
		return time.Hour
	}
	return p.latency
}

func (p *provider) asked() string { return strings.Join(p.requests, " ") }

func fault(code string, wait time.Duration) *engine.Failure {
	f := engine.Failf(code, "scripted fault")
	f.WaitMs = wait.Milliseconds()
	return f
}

// downFor returns the faults of a provider whose models are down until some time from now, and
// say so if tells is true. A model named "spare" works.
func downFor(d time.Duration, code string, tells bool) func(*engine.Work, int) *engine.Failure {
	back := time.Now().Add(d)
	return func(w *engine.Work, _ int) *engine.Failure {
		switch left := time.Until(back); {
		case left <= 0 || w.Model == "spare":
			return nil
		case tells:
			return fault(code, left)
		}
		return fault(code, 0)
	}
}

// onceAt returns the faults of a provider that fails the first request for a turn.
func onceAt(at int, code string, wait time.Duration) func(*engine.Work, int) *engine.Failure {
	return func(_ *engine.Work, turn int) *engine.Failure {
		if turn != at {
			return nil
		}
		at = 0
		return fault(code, wait)
	}
}

func oneAgent(members string) string {
	return `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "Go"` + members + `}}`
}

// manyAgents returns a graph that runs an agent for each of some items, so many at a time.
func manyAgents(items, atOnce int, members string) string {
	return fmt.Sprintf(`"initialState": {"items": [%s0]}, "limits": {"maxConcurrency": %d}, %s`,
		strings.Repeat("0,", items-1), atOnce, oneAgent(`, "forEach": {"path": "items"}`+members))
}

func TestConversationsOutliveFailures(t *testing.T) {
	simulated(t, "a retry carries on, with no store too", func(t *testing.T) {
		p := &provider{turns: 3, fault: onceAt(3, engine.CodeAgentFailed, 0)}
		g := graphOf(t, oneAgent(`, "retry": {"maxAttempts": 2}`))
		run, err := engine.Start(t.Context(), g, engine.Launch{}, p.options())
		equal(t, err, nil)
		equal(t, run.Status, engine.Completed)
		equal(t, p.asked(), "a:1 a:2 a:3! a:3")
	})
	simulated(t, "only the node's limits start afresh", func(t *testing.T) {
		p := &provider{turns: 5}
		r := start(t, `"limits": {"maxTokens": 25}, `+oneAgent(`, "limits": {"maxTurns": 2}`), `{}`, p.options())
		r.is("NODE_MAX_TURNS").resume(engine.Resumption{}).is("MAX_TOKENS")
		r.resume(limits(`{"maxTokens": 50}`)).is("NODE_MAX_TURNS").resume(engine.Resumption{}).is("completed")
		equal(t, p.asked(), "a:1 a:2 a:3 a:4 a:5")
	})
	simulated(t, "a timeout loses only the turn under way", func(t *testing.T) {
		p := &provider{turns: 3, latency: 400 * time.Millisecond}
		start(t, oneAgent(`, "limits": {"timeoutMs": 1000}, "retry": {"maxAttempts": 2}`), `{}`, p.options()).
			is("completed")
		equal(t, p.asked(), "a:1 a:2 a:3 a:3")
	})
	simulated(t, "a refused request, and a changed one, start again", func(t *testing.T) {
		p := &provider{turns: 2, fault: onceAt(2, engine.CodeRequestRefused, 0)}
		r := start(t, oneAgent(`, "retry": {"maxAttempts": 3}, "context": {"mode": "thread"}`), `{}`, p.options())
		p.fault = onceAt(2, engine.CodeNodeMaxCost, 0)
		r.is("REQUEST_REFUSED").resume(engine.Resumption{}).is("NODE_MAX_COST")
		equal(t, r.options.Executor.(*fake).work[1].Offset, 0) // the thread has forgotten the refused attempt
		r.resume(engine.Resumption{Graph: graphOf(t, oneAgent(`, "systemPrompt": "Other"`))}).is("completed")
		equal(t, p.asked(), "a:1 a:2! a:1 a:2! a:1 a:2")
	})
	simulated(t, "a reply that is too long is taken under a higher limit, or else shortened", func(t *testing.T) {
		p := &provider{turns: 1}
		r := start(t, oneAgent(`, "response": {"maxBytes": 2}`), `{}`, p.options()).is("OUTPUT_LIMIT")
		r.resume(engine.Resumption{Graph: graphOf(t, oneAgent(`, "response": {"maxBytes": 3}`))}).is("OUTPUT_LIMIT")
		r.resume(engine.Resumption{}).is("OUTPUT_LIMIT")
		r.resume(engine.Resumption{Graph: graphOf(t, oneAgent(""))}).is("completed")
		equal(t, p.asked(), "a:1")
		work := r.options.Executor.(*fake).work
		equal(t, len(work[1].FollowUps), 0)
		contains(t, strings.Join(work[2].FollowUps, ""), "shorter")
	})
	simulated(t, "a fork that retries a handled failure carries on", func(t *testing.T) {
		p := &provider{turns: 2, fault: onceAt(2, engine.CodeAgentFailed, 0)}
		r := start(t, oneAgent(`, "onError": {"strategy": "continue"}`), `{}`, p.options())
		equal(t, r.retry().Succeeded(), true)
		equal(t, p.asked(), "a:1 a:2! a:2")
	})
}

func TestWaits(t *testing.T) {
	simulated(t, "an answer between two faults does not hide how long the wait is", func(t *testing.T) {
		answer := func(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
			index := w.Instance.Segments()[0].Index
			if err := sleep(ctx, time.Duration(index)*time.Second); err != nil || index == 1 {
				return engine.Reply{Text: "fine"}, cmp.Or(err, r.Spend(engine.Usage{Turns: 1}))
			}
			quota := fault(engine.CodeProviderQuota, 4*time.Hour)
			quota.Model = "test/"
			return engine.Reply{}, quota
		}
		began := time.Now()
		start(t, manyAgents(3, 3, ""), `{}`, engine.Options{Executor: &fake{answer: answer}}).is("interrupted")
		equal(t, time.Since(began), 2*time.Second)
	})
	simulated(t, "count toward no timeout, and history has them", func(t *testing.T) {
		p := &provider{turns: 2, latency: time.Second, fault: onceAt(2, engine.CodeProviderBusy, 10*time.Minute)}
		began := time.Now()
		r := start(t, `"limits": {"timeoutMs": 2500}, `+oneAgent(`, "limits": {"timeoutMs": 2500}`), `{}`, p.options())
		equal(t, r.is("completed").Active, 2*time.Second)
		equal(t, time.Since(began), 10*time.Minute+2*time.Second)
		attempts, err := history.Attempts(r.log.events(), nil)
		equal(t, err, nil)
		equal(t, len(attempts), 1)
		equal(t, attempts[0].Worked(r.Active), 2*time.Second)
		equal(t, attempts[0].Faults[0].Until-attempts[0].Faults[0].At, 600_000)
	})
	simulated(t, "do not renew a node's timeout", func(t *testing.T) {
		p := &provider{turns: 4, latency: time.Second, fault: onceAt(3, engine.CodeProviderBusy, time.Minute)}
		start(t, oneAgent(`, "limits": {"timeoutMs": 3500}`), `{}`, p.options()).is("NODE_TIMEOUT")
	})
	simulated(t, "do not time a subgraph out while another branch works", func(t *testing.T) {
		p := &provider{turns: 600, latency: time.Second}
		p.fault = downFor(5*time.Minute, engine.CodeProviderBusy, true)
		start(t, `"entry": ["a", "b"], "nodes": {"b": {"type": "agent", "prompt": "Go", "model": "spare"},
			"a": {"type": "graph", "limits": {"timeoutMs": 601000},
				"graph": {"schemaVersion": 2, "name": "inner", `+oneAgent("")+`}}}`, `{}`, p.options()).is("completed")
	})
	simulated(t, "are shared by the agents on a model", func(t *testing.T) {
		// The first item meets the fault while the second is in the middle of its conversation.
		p := &provider{turns: 2, latency: time.Second}
		back := time.Now().Add(time.Minute)
		p.fault = func(w *engine.Work, turn int) *engine.Failure {
			if time.Now().After(back) || w.Instance == "a[1]" && turn == 1 {
				return nil
			}
			return fault(engine.CodeProviderBusy, 2*time.Minute)
		}
		start(t, manyAgents(20, 2, ""), `{}`, p.options()).is("completed")
		equal(t, strings.Count(p.asked(), "!"), 1)
		equal(t, len(p.requests), 41)
	})
	simulated(t, "grow, and pause the run before they pass the bound", func(t *testing.T) {
		p := &provider{turns: 1, fault: downFor(time.Hour, engine.CodeProviderBusy, false)}
		began := time.Now()
		o := p.options()
		o.MaxWait = 20 * time.Second
		r := start(t, oneAgent(`, "onError": {"strategy": "continue"}`), `{}`, o).is("interrupted")
		equal(t, time.Since(began), (1+2+4+8)*time.Second)
		equal(t, r.log.replay(t).ResumeAt, engine.At(time.Now().Add(16*time.Second)))
		p.fault = nil
		r.resume(engine.Resumption{}).is("completed")
		equal(t, time.Since(began), 15*time.Second)
	})
	simulated(t, "that are too long lose no item, and let other work finish", func(t *testing.T) {
		p := &provider{turns: 1, latency: time.Second, fault: downFor(4*time.Hour, engine.CodeProviderQuota, true)}
		reset := engine.At(time.Now().Add(4 * time.Hour))
		graph := strings.Replace(manyAgents(22, 4, `, "onError": {"strategy": "continue"}`), `"entry": "a", "nodes": {`,
			`"entry": ["a", "b"], "nodes": {"b": {"type": "agent", "prompt": "Go", "model": "spare"}, `, 1)
		r := start(t, graph, `{}`, p.options()).is("interrupted")
		equal(t, r.Summary().ResumeAt, reset.String())
		equal(t, r.Waits()[0].Code+" "+r.Waits()[0].Until.String(), "PROVIDER_QUOTA "+reset.String())
		equal(t, r.Task("b").Status, engine.Completed)
		equal(t, len(p.requests) <= 5, true)
		p.fault = nil
		equal(t, r.resume(engine.Resumption{}).Succeeded(), true)
	})
	simulated(t, "give way to onError.also, of a subgraph too", func(t *testing.T) {
		const also = `, "onError": {"strategy": "continue", "also": ["PROVIDER_QUOTA"]}`
		p := &provider{turns: 1, fault: downFor(time.Minute, engine.CodeProviderQuota, true)}
		start(t, oneAgent(also), `{}`, p.options()).is("completed").has("errors.a.code", `"PROVIDER_QUOTA"`)
		start(t, `"entry": "g", "nodes": {"g": {"type": "graph"`+also+`, "graph": {"schemaVersion": 2, "name": "inner",
			`+oneAgent(`, "onError": {"strategy": "continue"}`)+`}}}`, `{}`, p.options()).
			is("completed").has("errors.g.code", `"PROVIDER_QUOTA"`)
	})
}

func TestAgentsArePaced(t *testing.T) {
	for _, c := range []struct {
		name   string
		window time.Duration
		allows int
		tells  bool
	}{
		{"a second", time.Second, 5, true},
		{"a second, untold", time.Second, 5, false},
		{"evenly, untold", 200 * time.Millisecond, 1, false},
	} {
		for _, atOnce := range []int{4, 100} {
			simulated(t, fmt.Sprint(c.name, " ", atOnce), func(t *testing.T) {
				var answered []time.Time
				p := &provider{turns: 1, latency: 20 * time.Millisecond}
				p.fault = func(*engine.Work, int) *engine.Failure {
					isOld := func(at time.Time) bool { return time.Since(at) >= c.window }
					answered = slices.DeleteFunc(answered, isOld)
					switch {
					case len(answered) < c.allows:
						answered = append(answered, time.Now())
						return nil
					case c.tells:
						return fault(engine.CodeProviderBusy, time.Second)
					}
					return fault(engine.CodeProviderBusy, 0)
				}
				began := time.Now()
				r := start(t, manyAgents(100, atOnce, ""), `{}`, p.options()).is("completed")
				equal(t, r.Active <= 100*p.latency, true) // no timeout counts the gaps
				t.Logf("%d requests in %v", len(p.requests), time.Since(began))
				equal(t, len(p.requests) < 150, true)
				equal(t, time.Since(began) < time.Minute, true)
			})
		}
	}
}

func TestWideFanOutsStartGently(t *testing.T) {
	simulated(t, "after an agent that was answered, if refusals are slow to come back", func(t *testing.T) {
		p := &provider{turns: 1}
		p.fault = func(*engine.Work, int) *engine.Failure {
			if n := len(p.requests); n == 0 || n > 100 {
				return nil
			}
			return fault(engine.CodeProviderBusy, time.Hour)
		}
		answer := func(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
			reply, err := p.converse(ctx, w, r)
			return reply, cmp.Or(sleep(ctx, 100*time.Millisecond), err)
		}
		graph := strings.Replace(manyAgents(100, 100, ""), `"entry": "a", "nodes": {`, `"entry": "plan",
			"edges": [{"from": "plan", "to": "a"}], "nodes": {"plan": {"type": "agent", "prompt": "Go"}, `, 1)
		start(t, graph, `{}`, engine.Options{Executor: &fake{answer: answer}}).is("interrupted")
		equal(t, len(p.requests) < 20, true)
	})
	simulated(t, "at little cost with a slow model", func(t *testing.T) {
		p := &provider{turns: 1, latency: time.Minute}
		began := time.Now()
		start(t, manyAgents(200, 200, ""), `{}`, p.options()).is("completed")
		equal(t, time.Since(began) <= time.Minute+1500*time.Millisecond, true)
	})
}

func TestOutages(t *testing.T) {
	const handled = `, "onError": {"strategy": "continue"}`
	simulated(t, "fail no item, not even the first", func(t *testing.T) {
		for _, atOnce := range []int{1, 4} {
			p := &provider{turns: 1, fault: downFor(5*time.Minute, engine.CodeAgentFailed, false)}
			equal(t, start(t, manyAgents(30, atOnce, handled), `{}`, p.options()).Succeeded(), true)
			equal(t, len(p.requests) < 60, true)
		}
	})
	simulated(t, "are not made of one node's errors", func(t *testing.T) {
		p := &provider{turns: 1, fault: downFor(time.Hour, engine.CodeAgentFailed, false)}
		began := time.Now()
		start(t, oneAgent(`, "retry": {"maxAttempts": 4}`), `{}`, p.options()).is("AGENT_FAILED")
		equal(t, time.Since(began), 0)
	})
	simulated(t, "end for items that fail while others are answered", func(t *testing.T) {
		p := &provider{turns: 1, latency: 10 * time.Millisecond}
		p.fault = func(w *engine.Work, _ int) *engine.Failure {
			if len(w.Instance) == len("a[0]") { // the first ten
				return fault(engine.CodeAgentFailed, 0)
			}
			return nil
		}
		r := start(t, manyAgents(20, 4, handled), `{}`, p.options()).is("completed")
		equal(t, len(r.Gaps()), 10)
	})
}

func TestFallbacks(t *testing.T) {
	const spare = `, "model": "first", "fallbackModels": ["other", "spare"]`
	simulated(t, "carry the conversation on, until the first model is back", func(t *testing.T) {
		p := &provider{turns: 4, latency: time.Minute}
		quota := onceAt(2, engine.CodeProviderQuota, 90*time.Second)
		p.fault = func(w *engine.Work, turn int) *engine.Failure {
			if w.Model == "other" {
				return fault(engine.CodeProviderRefused, 0)
			}
			return quota(w, turn)
		}
		start(t, oneAgent(spare), `{}`, p.options()).is("completed")
		equal(t, p.asked(), "a:1@first a:2@first! a:2@other! a:2@spare a:3@spare a:4@first")
	})
	simulated(t, "are used for a busy model only if the wait is too long", func(t *testing.T) {
		p := &provider{turns: 1, fault: onceAt(1, engine.CodeProviderBusy, time.Minute)}
		start(t, oneAgent(spare), `{}`, p.options()).is("completed")
		p.fault = onceAt(1, engine.CodeProviderBusy, time.Hour)
		start(t, oneAgent(spare), `{}`, p.options()).is("completed")
		equal(t, p.asked(), "a:1@first! a:1@first a:1@first! a:1@other")
	})
	simulated(t, "lose no turn if they refuse the request", func(t *testing.T) {
		p := &provider{turns: 3}
		quota := onceAt(3, engine.CodeProviderQuota, time.Hour)
		p.fault = func(w *engine.Work, turn int) *engine.Failure {
			if w.Model == "other" {
				return fault(engine.CodeRequestRefused, 0)
			}
			return quota(w, turn)
		}
		start(t, oneAgent(spare), `{}`, p.options()).is("REQUEST_REFUSED").resume(engine.Resumption{}).is("completed")
		equal(t, p.asked(), "a:1@first a:2@first a:3@first! a:3@other! a:3@first")
	})
	simulated(t, "take up a run that a refusal has stopped", func(t *testing.T) {
		p := &provider{turns: 1, fault: downFor(time.Hour, engine.CodeProviderRefused, false)}
		r := start(t, manyAgents(22, 4, `, "onError": {"strategy": "continue"}`), `{}`, p.options())
		contains(t, r.is("PROVIDER_REFUSED").Failure.Message, "scripted fault")
		equal(t, len(p.requests) <= 4, true)
		r.resume(engine.Resumption{Info: engine.Info{Fallbacks: []string{"spare"}}})
		equal(t, r.Succeeded(), true)
	})
}

func TestRolesAndModelsOfNodes(t *testing.T) {
	g := graphOf(t, `"entry": ["a", "b", "c"], "nodes": {
		"a": {"type": "agent", "prompt": "Go", "model": "@fast", "fallbackModels": ["@unset", "x"]},
		"b": {"type": "agent", "prompt": "Go", "model": "own"}, "c": {"type": "agent", "prompt": "Go"}}`)
	info := engine.Info{Model: "run", Roles: map[string]string{"fast": "quick"}, Fallbacks: []string{"x", "y"}}
	later := info.With(engine.Info{NodeModels: map[string]string{"b": "@fast"}, Roles: map[string]string{"c": "no"}})
	models := func(i engine.Info) string {
		return fmt.Sprint(i.Models(g.Node("a")), i.Models(g.Node("b")), i.Models(g.Node("c")), i.UnsetRoles(g))
	}
	equal(t, models(info), "[quick run x y] [own x y] [run x y] [unset]")
	equal(t, models(later), "[quick run x y] [quick x y] [run x y] [unset]")
}
