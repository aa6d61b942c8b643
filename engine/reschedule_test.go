package engine_test

// This file tests that a new graph decides what is next, and what is known to be stale.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// wired returns a graph of agents that begins at "a", and of a gate if it has the id "ask".
// Each edge is like "a>b" or "a,b>c".
func wired(edges ...string) string {
	ids := map[string]bool{}
	list := func(text string) string {
		for id := range strings.SplitSeq(text, ",") {
			ids[id] = true
		}
		return state.Strings(strings.Split(text, ",")...).String()
	}
	var links, nodes []string
	for _, edge := range edges {
		from, to, _ := strings.Cut(edge, ">")
		links = append(links, fmt.Sprintf(`{"from": %s, "to": %s}`, list(from), list(to)))
	}
	entry := list("a")
	for _, id := range []string{"a", "b", "c", "check", "ask"} {
		kind := "agent"
		if id == "ask" {
			kind = "human"
		}
		if ids[id] {
			nodes = append(nodes, fmt.Sprintf(`%q: {"type": %q, "prompt": %[1]q}`, id, kind))
		}
	}
	return fmt.Sprintf(`"entry": %s, "nodes": {%s}, "edges": [%s]`, entry, strings.Join(nodes, ","),
		strings.Join(links, ","))
}

// inOrder returns the instances that were run since the last call, as they began.
func (f *fake) inOrder() string {
	var names []string
	for _, w := range f.work {
		names = append(names, string(w.Instance))
	}
	f.work = nil
	return strings.Join(names, " ")
}

func TestNewGraphDecidesWhatFollowsAFork(t *testing.T) {
	for _, c := range []struct {
		name, old, now string
		step           int
		runs           string
	}{
		{"an inserted node", wired("a>b"), wired("a>check", "check>b"), 1, "check b"},
		{"a node at the end", wired("a>b"), wired("a>b", "b>c"), 2, "c"},
		{"a removed node", wired("a>b", "b>c"), wired("a>c"), 1, "c"},
		{"the last node is removed", wired("a>b", "b>c"), wired("a>c"), 2, "c"},
		{"a new join", wired("a>b"), wired("a>b", "a,b>c"), 2, "c"},
		{"a join with a new target", wired("a>b", "a,b>c"), wired("a>b", "a,b>check", "check>c"), 2,
			"check c"},
		{"a join with a new source", wired("a>b", "a,b>c"), wired("a>b", "b>check", "a,b,check>c"), 2,
			"check c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := echo()
			r := start(t, c.old, `{}`, engine.Options{Executor: agent})
			agent.take()
			r.fork(engine.Forking{Step: c.step, Graph: graphOf(t, c.now)}).resume(engine.Resumption{}).is("completed").
				hasGaps("")
			equal(t, agent.inOrder(), c.runs)
		})
	}
}

func TestNewGraphDecidesWhatIsUnderWay(t *testing.T) {
	nested := func(members string) string { return `"entry": "s", "nodes": {"s": {` + subgraph(members) + `}}` }
	ready := func(members string) string { return `"schedule": "ready", ` + members }
	plain := func(members string) string { return members }
	for _, form := range []func(string) string{plain, nested, ready} {
		agent := echo()
		now := graphOf(t, form(wired("a>check", "check>ask")))
		r := start(t, form(wired("a>ask")), `{}`, engine.Options{Executor: agent}).is("interrupted")
		agent.take()
		refused(t, r.try(engine.Resumption{Graph: now, Answers: []engine.Answer{{Text: "yes"}}}), "UNKNOWN_GATE",
			"not due")
		r.resume(engine.Resumption{Graph: now}).is("interrupted")
		contains(t, agent.take(), "check")
		r.answer("", "yes").is("completed")
		equal(t, agent.take(), "")
	}
}

func TestNewGraphNeverDropsAResult(t *testing.T) {
	r := start(t, wired("a>b,ask"), `{}`, engine.Options{Executor: echo()})
	now := graphOf(t, wired("a>check,ask", "check>b"))
	refused(t, r.try(engine.Resumption{Graph: now}), "GRAPH_CHANGED", `"b" has results`)
	r.answer("", "yes").is("completed")
}

func TestEditDecidesOnlyAChangedRoute(t *testing.T) {
	const routed = `, "initialState": {"n": 0}, "routes": [
		{"from": "a", "cases": [{"when": {"path": "n", "op": "gt", "value": 1}, "to": "b"}], "default": "c"}]`
	old := wired("b>c") + routed
	edits := []engine.Write{{Path: state.Path{"n"}, Value: state.Int(5)}}
	for now, runs := range map[string]string{
		strings.Replace(old, `"prompt": "c"`, `"prompt": "other"`, 1): "c",
		strings.Replace(old, `"value": 1`, `"value": 2`, 1):           "b c",
	} {
		agent := echo()
		r := start(t, old, `{}`, engine.Options{Executor: agent})
		agent.take()
		r.fork(engine.Forking{Step: 1, Graph: graphOf(t, now), Edits: edits}).resume(engine.Resumption{})
		equal(t, agent.inOrder(), runs)
	}
}

func TestCutOffAgentStartsOnItsNewPrompt(t *testing.T) {
	const old = `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "old", "model": "small"}}`
	for _, c := range []struct {
		from, to, prompt string
		continued        bool
	}{
		{"old", "new", "new", false},
		{"small", "large", "old", true},
	} {
		agent := echo()
		r := start(t, old, `{}`, engine.Options{Executor: agent}).crash(engine.NodeStarted, "a")
		r.resume(engine.Resumption{Graph: graphOf(t, strings.Replace(old, c.from, c.to, 1))}).
			has("outputs.a", `"re: `+c.prompt+`"`)
		equal(t, agent.work[1].Continued, c.continued)
	}
}

// editGraph makes one random change to a node, an edge or the start of a graph or of a subgraph.
func editGraph(rng *rand.Rand, doc state.Value) state.Value {
	nodes := doc.Get("nodes")
	id := nodes.Keys()[rng.IntN(nodes.Len())]
	node := nodes.Get(id)
	edges := doc.Get("edges")
	extra := state.MustParse(`{"type": "agent", "prompt": "extra {{log}}", "output": "log"}`)
	edge := func(from, to state.Value) state.Value { return state.Object().With("from", from).With("to", to) }
	kind := rng.IntN(8)
	switch {
	case kind == 0:
		return doc.With("initialState", doc.Get("initialState").With("count", state.Int(7)))
	case kind < 3 && edges.Len() > 0:
		chosen := rng.IntN(edges.Len())
		rewired := state.List(edge(state.String("extra"), edges.Index(chosen).Get("to")))
		for i, e := range edges.Items() {
			if i == chosen {
				e = e.With("to", state.String("extra"))
			}
			rewired = rewired.Append(e)
		}
		return doc.With("nodes", nodes.With("extra", extra)).With("edges", rewired)
	case kind == 3:
		return doc.With("nodes", nodes.With("extra", extra)).
			With("edges", edges.Append(edge(state.String(id), state.String("extra"))))
	case node.Get("graph").Exists():
		node = node.With("graph", editGraph(rng, node.Get("graph")))
	case node.Get("prompt").Exists():
		node = node.With("prompt", state.String("edited "+node.Get("prompt").Text()))
	default:
		node = node.With("assign", state.MustParse(`[{"path": "count", "value": 40}]`))
	}
	return doc.With("nodes", nodes.With(id, node))
}

func TestForkFromTheImpactEndsAsAFreshRun(t *testing.T) {
	saved := 0
	forRandomGraphs(t, 150, func(t *testing.T, launch launcher) {
		repeat := func(_ context.Context, g engine.Gate) (engine.Answer, error) {
			return engine.Answer{Text: fmt.Sprint(sum(g.Prompt))}, nil
		}
		log, files := &memoryLog{}, engine.DirFiles("absent")
		source := launch(t.Context(), engine.Options{Executor: steady(), Store: log, Ask: repeat})
		rng := rand.New(rand.NewPCG(uint64(sum(t.Name())), 2))
		edited, diagnostics := ir.Compile(editGraph(rng, source.Graph.Doc), nil)
		if edited == nil {
			t.Fatal(diagnostics.Err())
		}
		o := engine.Options{Executor: steady(), Ask: repeat}
		fresh, err := engine.Start(t.Context(), edited, rehearsed, o)
		equal(t, err, nil)

		impact, err := engine.ImpactOf(log.events(), nil, engine.AllSteps, edited)
		equal(t, err, nil)
		saved += impact.Step
		forkLog := &memoryLog{}
		fork, err := engine.Fork(log.events(), files, engine.Forking{Step: impact.Step, Graph: edited}, forkLog, files)
		equal(t, err, nil)
		o.Store = forkLog
		equal(t, engine.Resume(t.Context(), fork, engine.Resumption{}, o), nil)
		for _, got := range []*engine.Run{fork, forkLog.replay(t)} {
			equal(t, got.Status, fresh.Status)
			if got.Status == engine.Completed {
				equal(t, withoutWording(got.State()).Hash(), withoutWording(fresh.State()).Hash())
				equal(t, len(got.Gaps()), len(fresh.Gaps()))
			}
		}
	})
	if saved < 50 {
		t.Fatalf("the forks kept only %d steps in all", saved)
	}
}
