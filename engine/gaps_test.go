package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
)

// failing returns an executor that fails the tries named, as in "a#1" or "each[2]#1".
func failing(tries ...string) *fake {
	return saying(func(w *engine.Work) string {
		if slices.Contains(tries, fmt.Sprint(w.Instance, "#", w.Try)) {
			return "!" + engine.CodeAgentFailed
		}
		return "fine"
	})
}

// hasGaps checks the instances of the gaps, live and replayed.
func (r *trial) hasGaps(want string) *trial {
	r.Helper()
	for _, run := range []*engine.Run{r.Run, r.log.replay(r.T)} {
		var got []string
		for _, gap := range run.Gaps() {
			got = append(got, string(gap.Instance))
		}
		equal(r.T, strings.Join(got, " "), want)
	}
	return r
}

const (
	passedOver = `"type": "agent", "prompt": "p", "onError": {"strategy": "continue"}`
	// twoPasses runs the node a twice. The second pass has the list ["y", "z"].
	twoPasses = `"entry": "a", "initialState": {"list": ["x", "y"]}, "reducers": {"pass": "sum"},
		"nodes": {"a": {%s}, "tick": {"type": "set", "assign": [
			{"path": "pass", "value": 1}, {"path": "list", "value": ["y", "z"]}]}},
		"edges": [{"from": "a", "to": "tick"}],
		"routes": [{"from": "tick", "cases": [{"when": {"path": "pass", "op": "lt", "value": 2}, "to": "a"}]}]`
	overList = `, "forEach": {"path": "list"}`
	unsetter = `{"type": "set", "assign": [{"path": "errors", "mode": "unset"}]}`
)

func subgraph(members string) string {
	return `"type": "graph", "graph": {"schemaVersion": 2, "name": "inner", ` + members + `}`
}

func TestGaps(t *testing.T) {
	one := func(node string) string { return `"entry": "a", "nodes": {"a": {` + node + `}}` }
	routed := func(to string) string {
		return `"entry": "a", "initialState": {"list": [1, 2, 3]}, "nodes": {"b": {"type": "agent", "prompt": "b"},
			"a": {"type": "agent", "prompt": "p", "onError": {"strategy": "route", "to": ` + to + `}}}`
	}
	cleared := `"entry": "a", "nodes": {"a": {` + passedOver + `}, "b": ` + unsetter + `},
		"edges": [{"from": "a", "to": "b"}]`
	clearedWhenReady := `"schedule": "ready", "entry": ["a", "c"],
		"nodes": {"a": {` + passedOver + `}, "c": {"type": "agent", "prompt": "c"}, "b": ` + unsetter + `},
		"edges": [{"from": ["a", "c"], "to": "b", "wait": "active"}]`
	join := func(entry, to string) string {
		return `"entry": ` + entry + `, "edges": [{"from": ["a", "b"], "to": ` + to + `}], "nodes": {
			"a": {"type": "agent", "prompt": "a"}, "b": {"type": "agent", "prompt": "b"},
			"c": {"type": "agent", "prompt": "c"}}`
	}
	for _, c := range []struct {
		name, graph, failures, gaps string
	}{
		{"no failure", one(passedOver), "", ""},
		{"continue", one(passedOver), "a#1", "a"},
		{"a retry that works", one(passedOver + `, "retry": {"maxAttempts": 2}`), "a#1", ""},
		{"a handler", routed(`"b"`), "a#1", ""},
		{"a handler beside the end", routed(`["__end__", "b"]`), "a#1", ""},
		{"only the end", routed(`"__end__"`), "a#1", "a"},
		{"items routed to the end", strings.Replace(routed(`"__end__"`), `"prompt": "p"`, `"prompt": "p"`+overList, 1),
			"a[0]#1 a[2]#1", "a[0] a[2]"},
		{"a later pass succeeds", fmt.Sprintf(twoPasses, passedOver), "a#1", ""},
		{"an earlier pass succeeded", fmt.Sprintf(twoPasses, passedOver), "a#2", "a"},
		{"both passes fail", fmt.Sprintf(twoPasses, passedOver), "a#1 a#2", "a a"},
		{"an equal item succeeds later", fmt.Sprintf(twoPasses, passedOver+overList), "a[1]#1", ""},
		{"only its position succeeds later", fmt.Sprintf(twoPasses, passedOver+overList), "a[0]#1", "a[0]"},
		{"an equal item beside it", `"initialState": {"list": [1, 1]}, ` + one(passedOver+overList), "a[0]#1", "a[0]"},
		{"no list", one(passedOver + overList), "", "a"},
		{"a subgraph's later visit", fmt.Sprintf(twoPasses, subgraph(one(passedOver))), "a/a#1", ""},
		{"a subgraph's equal item", fmt.Sprintf(twoPasses, subgraph(one(passedOver))+overList), "a[1]/a#1", ""},
		{"a subgraph's other item", fmt.Sprintf(twoPasses, subgraph(one(passedOver))+overList), "a[0]/a#1", "a[0]/a"},
		{"unset", cleared, "a#1", ""},
		{"unset in a subgraph", one(subgraph(cleared)), "a/a#1", ""},
		{"unset in a ready graph", clearedWhenReady, "a#1", ""},
		{"unset in a ready subgraph", one(subgraph(clearedWhenReady)), "a/a#1", ""},
		{"items have no path to unset", `"initialState": {"list": [1]}, ` +
			strings.Replace(cleared, passedOver, passedOver+overList, 1),
			"a[0]#1", "a[0]"},
		{"a ready graph", `"schedule": "ready", ` + cleared, "a#1", "a"},
		{"a ready subgraph", one(subgraph(`"schedule": "ready", ` + one(passedOver))), "a/a#1", "a/a"},
		{"a join that waits", join(`"a"`, `"c"`), "", "c"},
		{"a join that waits in a ready graph", `"schedule": "ready", ` + join(`"a"`, `"c"`), "", "c"},
		{"a join that waits in a subgraph", one(subgraph(join(`"a"`, `"c"`))), "", "a/c"},
		{"a join whose target ran anyway", join(`["a", "c"]`, `"c"`), "", ""},
		{"a join with no arrival", join(`"c"`, `"c"`), "", ""},
		{"a join before the end", join(`"a"`, `"__end__"`), "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := start(t, c.graph, `{}`, engine.Options{Executor: failing(strings.Fields(c.failures)...)})
			r.is("completed").hasGaps(c.gaps)
			equal(t, r.Succeeded(), c.gaps == "")
		})
	}
}

func TestAllowedGapsAreStillListed(t *testing.T) {
	const allow = `, "result": {"allowGaps": true}`
	inner := `"entry": "a", "nodes": {"a": {` + passedOver + `}}`
	outer := `"entry": ["s", "b"], "nodes": {"s": {` + subgraph(inner+allow) + `}, "b": {` + passedOver + `}}`
	run := func(graph string, failures ...string) *trial {
		return start(t, graph, `{}`, engine.Options{Executor: failing(failures...)})
	}
	equal(t, run(outer, "s/a#1").hasGaps("s/a").Succeeded(), true)
	equal(t, run(outer, "s/a#1", "b#1").hasGaps("s/a b").Succeeded(), false)
	equal(t, run(outer+allow, "s/a#1", "b#1").hasGaps("s/a b").Succeeded(), true)
}

func TestFailureInReadySubgraphIsRetried(t *testing.T) {
	inner := `"schedule": "ready", "entry": ["a", "b"], "nodes": {"a": {` + passedOver + `}, "b": {` + passedOver + `}}`
	outer := `"entry": "s", "nodes": {"s": {` + subgraph(inner) + `}}`

	agent := failing("s/a#1")
	r := start(t, `"schedule": "ready", `+outer, `{}`, engine.Options{Executor: agent}).hasGaps("s/a")
	equal(t, r.Warnings()[0].Code, engine.WarnHandledFailures)
	r.retry().is("completed").hasGaps("")
	equal(t, agent.take(), "s/a s/a s/b")

	r = start(t, outer, `{}`, engine.Options{Executor: agent}).hasGaps("s/a")
	r.retry().is("completed").hasGaps("")
	equal(t, agent.take(), "s/a s/a s/b")
}

// The gap comes before a loop whose second pass fails and is handled, so the retry takes that failure again.
func TestFailureThatARetryTakesAgainUnsetsItsOutput(t *testing.T) {
	agent := failing("gap#1", "a#2")
	r := start(t, `"entry": "gap", "nodes": {"gap": {`+passedOver+`},
		"a": {"type": "agent", "prompt": "p", "onError": {"strategy": "route", "to": "last", "unsetOutput": true}},
		"last": {"type": "set", "assign": [{"path": "done", "value": true}]}},
		"edges": [{"from": "gap", "to": "a"}, {"from": "a", "to": "a"}]`,
		`{}`, engine.Options{Executor: agent}).hasGaps("gap").has("outputs", "{}")
	equal(t, agent.take(), "a a gap")
	r.retry().is("completed").hasGaps("").has("outputs", `{"gap":"fine"}`)
	equal(t, agent.take(), "gap")
}

func TestGapSurvivesACheckpoint(t *testing.T) {
	nodes := `"nodes": {"a": {` + passedOver + `}, "ok": {"type": "human", "prompt": "?"}}`
	committed := nodes + `, "entry": "a", "edges": [{"from": "a", "to": "ok"}]`
	underWay := nodes + `, "entry": ["a", "ok"]`
	for _, graph := range []string{committed, underWay} {
		r := start(t, graph, `{}`, engine.Options{Executor: failing("a#1")})
		r.restart().answer("", "yes").is("completed").hasGaps("a")
	}
}
