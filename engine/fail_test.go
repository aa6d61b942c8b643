package engine_test

import (
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// guarded is write, check and a counter, and then ship if the check said "green" and else a fail node.
// Its step limit has no room for a second check.
const guarded = `"entry": "write", "limits": {"maxSteps": 4}, "reducers": {"rounds": "sum"},
	"nodes": {
		"write": {"type": "agent", "prompt": "write"},
		"check": {"type": "agent", "prompt": "check", "output": "verdict"},
		"count": {"type": "set", "assign": [{"path": "rounds", "value": 1}]},
		"ship": {"type": "agent", "prompt": "ship"},
		"red": {"type": "fail", "code": "RED", "message": "it is {{verdict}} in round {{rounds}}"}},
	"edges": [{"from": "write", "to": "check"}, {"from": "check", "to": "count"}],
	"routes": [{"from": "count", "default": "red",
		"cases": [{"when": {"path": "verdict", "op": "eq", "value": "green"}, "to": "ship"}]}]`

const guardedSubgraph = `"type": "graph", "graph": {"schemaVersion": 2, "name": "inner", ` + guarded + `}`

// checking returns agents whose check gives whatever verdict holds at the time.
func checking(verdict *string) *fake {
	return saying(func(w *engine.Work) string {
		if w.Node.ID == "check" {
			return *verdict
		}
		return "done"
	})
}

func TestAResumeRunsTheCheckOfAFailNodeAgain(t *testing.T) {
	verdict := "red"
	agents := checking(&verdict)
	r := start(t, guarded, `{}`, engine.Options{Executor: agents}).is("RED")
	equal(t, r.Failure.Message, `node "red" failed: it is red in round 1`)
	equal(t, agents.take(), "check write")

	r.resume(engine.Resumption{}).is("RED")
	contains(t, r.Failure.Message, "round 2")
	equal(t, agents.take(), "check")

	verdict = "green"
	r.resume(engine.Resumption{}).is("completed")
	equal(t, agents.take(), "check ship")
	equal(t, r.Succeeded(), true)
}

// Wherever a crash cuts the events off, the run cannot complete until the check passes.
func TestNoCrashPassesAFailNode(t *testing.T) {
	verdict := "red"
	agents := checking(&verdict)
	r := start(t, guarded, `{}`, engine.Options{Executor: agents}).resume(engine.Resumption{})
	whole := r.log.lines
	for kept := 1; kept <= len(whole); kept++ {
		r.log.lines = whole[:kept:kept]
		verdict = "red"
		r.resume(engine.Resumption{}).is("RED")
		equal(t, strings.Contains(agents.take(), "ship"), false)
		verdict = "green"
		r.resume(engine.Resumption{}).is("completed")
		equal(t, agents.take(), "check ship")
	}
}

func TestAFailNodeWithNothingToCheckFailsAgain(t *testing.T) {
	agents := echo()
	r := start(t, `"entry": "a", "nodes": {
		"a": {"type": "agent", "prompt": "a"},
		"no": {"type": "fail", "code": "{{input.code}}", "message": "{{input.why}}"}},
		"routes": [{"from": "a", "cases": [{"when": {"path": "input.why", "op": "exists"}, "to": "no"}]}]`,
		`{"code": "not\na code", "why": "`+strings.Repeat("é", 40_000)+`"}`, engine.Options{Executor: agents})
	r.is(engine.CodeFailNode).resume(engine.Resumption{}).is(engine.CodeFailNode)
	equal(t, agents.take(), "a")
	equal(t, strings.HasSuffix(r.Failure.Message, "é… (the message is cut)"), true)
}

func TestAFailNodeAtTheEndOfAnErrorRoute(t *testing.T) {
	reply := "!" + engine.CodeAgentFailed
	agents := checking(&reply)
	r := start(t, `"entry": "check", "nodes": {
		"check": {"type": "agent", "prompt": "c", "onError": {"strategy": "route", "to": "tidy"}},
		"tidy": {"type": "agent", "prompt": "t"},
		"no": {"type": "fail", "code": "{{errors.check.code}}", "message": "{{errors.check.message}}"}},
		"edges": [{"from": "tidy", "to": "no"}]`, `{}`, engine.Options{Executor: agents}).is(engine.CodeAgentFailed)
	equal(t, r.Failure.Retryable, false)
	equal(t, agents.take(), "check tidy")
	reply = "fine"
	equal(t, r.resume(engine.Resumption{}).Succeeded(), true)
	equal(t, agents.take(), "check")
}

func TestAResumeForgetsTheErrorThatLedToAFailNode(t *testing.T) {
	reply := "!" + engine.CodeAgentFailed
	r := start(t, `"entry": "check", "nodes": {
		"check": {"type": "agent", "prompt": "c", "onError": {"strategy": "continue"}},
		"no": {"type": "fail", "message": "x"}, "also": {"type": "fail", "message": "y"}},
		"routes": [{"from": "check", "cases": [
			{"when": {"path": "errors.check", "op": "exists"}, "to": ["no", "also"]}]}]`,
		`{}`, engine.Options{Executor: checking(&reply)})
	r.is(engine.CodeFailNode).resume(engine.Resumption{}).is(engine.CodeFailNode)
	reply = "fine"
	equal(t, r.resume(engine.Resumption{}).Succeeded(), true)
}

func TestAResumeAsksTheGateOfAFailNodeAgain(t *testing.T) {
	r := start(t, `"entry": "ask", "nodes": {
		"ask": {"type": "human", "kind": "confirm", "prompt": "Ship?"},
		"no": {"type": "fail", "message": "refused"}},
		"routes": [{"from": "ask", "cases": [
			{"when": {"path": "outputs.ask", "op": "eq", "value": false}, "to": "no"}]}]`,
		`{}`, engine.Options{})
	r.answer("", "no").is(engine.CodeFailNode).resume(engine.Resumption{}).is("interrupted")
	r.answer("", "yes").is("completed")
}

func TestAnActiveJoinWaitsForTheBranchOfAFailNode(t *testing.T) {
	verdict := "red"
	agents := checking(&verdict)
	members := strings.NewReplacer(
		`"entry": "write"`, `"entry": ["write", "other"]`,
		`"maxSteps": 4`, `"maxSteps": 9`,
		`"nodes": {`, `"nodes": {"other": {"type": "agent", "prompt": "o"}, "last": {"type": "agent", "prompt": "l"},`,
		`"edges": [`, `"edges": [{"from": ["ship", "other"], "to": "last", "wait": "active"},`,
	).Replace(guarded)
	r := start(t, members, `{}`, engine.Options{Executor: agents}).is("RED")
	equal(t, agents.take(), "check other write")
	verdict = "green"
	r.resume(engine.Resumption{}).is("completed")
	equal(t, agents.take(), "check last ship")
}

func TestOnlyTheItemsThatReachedAFailNodeAreCheckedAgain(t *testing.T) {
	red := engine.Instance("each[1]/check")
	agents := saying(func(w *engine.Work) string {
		if w.Instance == red {
			return "red"
		}
		return "green"
	})
	r := start(t, `"entry": "each", "nodes": {"each": {"forEach": {"path": "input.list"}, `+guardedSubgraph+`}}`,
		`{"list": [1, 2]}`, engine.Options{Executor: agents}).is("RED")
	agents.take()
	red = ""
	r.resume(engine.Resumption{}).is("completed")
	equal(t, agents.take(), "each[1]/check each[1]/ship")
}

func TestAHandledFailNodeIsAGapThatARetryChecksAgain(t *testing.T) {
	for _, schedule := range []string{``, `"schedule": "ready", `} {
		verdict := "red"
		agents := checking(&verdict)
		graph := schedule + `"entry": "a",
			"nodes": {"a": {"onError": {"strategy": "continue"}, ` + guardedSubgraph + `}}`
		r := start(t, graph, `{}`, engine.Options{Executor: agents}).is("completed").has("errors.a.code", `"RED"`)
		equal(t, r.Succeeded(), false)
		agents.take()
		verdict = "green"
		r = r.retry()
		equal(t, r.Succeeded(), true)
		equal(t, agents.take(), "a/check a/ship")
	}
}

func TestAnEditedRouteCanLeaveAFailNodeBehind(t *testing.T) {
	verdict := "amber"
	agents := checking(&verdict)
	r := start(t, guarded, `{}`, engine.Options{Executor: agents}).is("RED")
	agents.take()
	lenient := graphOf(t, strings.Replace(guarded, `"green"`, `"amber"`, 1))
	r.resume(engine.Resumption{Graph: lenient}).is("completed")
	equal(t, agents.take(), "ship")
}

func TestWordsForDisplaysMakeNothingStale(t *testing.T) {
	verdict := "red"
	members := `"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
		"a": {"onError": {"strategy": "continue"}, ` + guardedSubgraph + `}, "b": {` + guardedSubgraph + `}}`
	r := start(t, members, `{}`, engine.Options{Executor: checking(&verdict)}).resume(engine.Resumption{}).is("RED")
	impactOf := func(old, replacement string) state.Value {
		g := graphOf(t, strings.ReplaceAll(members, old, replacement))
		impact, err := engine.ImpactOf(r.log.events(), nil, engine.AllSteps, g)
		equal(t, err, nil)
		return state.Strings(impact.Changed...)
	}
	equal(t, impactOf(`"type":`, `"title": "New", "hidden": true, "type":`).String(), `[]`)
	equal(t, impactOf(`"prompt": "write"`, `"prompt": "other"`).String(), `["a","a/write","b/write"]`)
}
