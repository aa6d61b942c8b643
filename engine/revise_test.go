package engine_test

// This file tests runs that go on with another graph, or in a fork.

import (
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestForkAtTheStartBeginsAsItsGraphDoes(t *testing.T) {
	r := start(t, twoAgents, `{"task": "t"}`, engine.Options{Executor: echo()})
	other := graphOf(t, `"entry": "z", "initialState": {"tone": "dry", "size": 1},
		"nodes": {"z": {"type": "agent", "prompt": "{{input.task}} {{tone}} {{size}}"}}`)
	r.fork(engine.Forking{Graph: other}).resume(engine.Resumption{}).is("completed").
		has("outputs", `{"z":"re: t dry 1"}`)

	edited := r.fork(engine.Forking{Edits: []engine.Write{{Path: state.Path{"size"}, Value: state.Int(2)}}})
	edited.resume(engine.Resumption{Graph: other}).is("completed").has("outputs", `{"z":"re: t dry 2"}`)
}

func TestEditsArePartOfTheirStep(t *testing.T) {
	edit := func(path string) engine.Forking {
		return engine.Forking{Step: 1, Edits: []engine.Write{{Path: state.Path{path}, Value: state.Int(1)}}}
	}
	r := start(t, twoAgents, `{}`, engine.Options{Executor: echo()})
	fork := r.fork(edit("x")).resume(engine.Resumption{})
	then, err := engine.Replay(fork.log.events(), 1)
	equal(t, err, nil)
	equal(t, then.State().Get("x").String(), "1")
	equal(t, then.ID, fork.ID)

	second := fork.fork(edit("y")).resume(engine.Resumption{}).is("completed").has("x", "1").has("y", "1")
	equal(t, second.Parent, fork.ID)
}

func TestMendedConflictKeepsWhatWasPaidFor(t *testing.T) {
	const clash = `"entry": ["a", "b", "c", "d"], "nodes": {
		"a": {"type": "agent", "prompt": "a", "output": "o.x", "context": {"mode": "shared"}},
		"b": {"type": "agent", "prompt": "b", "output": "o.x"},
		"c": {"type": "set", "assign": [{"path": "o.x", "value": 1}]},
		"d": {"type": "agent", "prompt": "!OUTPUT_LIMIT", "onError": {"strategy": "continue", "output": "o.x"}}}`
	mended := clash
	for _, path := range []string{"o.a", "o.b", "o.c", "errors.d"} {
		mended = strings.Replace(mended, "o.x", path, 1)
	}
	agent := saying(func(w *engine.Work) string { return w.Node.Prompt.Source })
	r := start(t, clash, `{}`, engine.Options{Executor: agent}).is("STATE_CONFLICT")
	r.resume(engine.Resumption{Graph: graphOf(t, mended)}).is("completed")
	r.has("o", `{"a":"a","b":"b","c":1}`).has("errors.d.code", `"OUTPUT_LIMIT"`)
	r.has("messages.0.statePath", `"o.a"`)
	equal(t, agent.take(), "a b d")
}

func TestOpenGateFollowsItsGraph(t *testing.T) {
	const gate = `"entry": "h", "nodes": {"h": {"type": "human", "prompt": "old?", "kind": "select", "options": ["old"],
		"output": "result"}}`
	const nested = `"entry": "g", "nodes": {"g": {"type": "graph", "graph": {"schemaVersion": 2, "name": "inner", ` +
		gate + `}}}`
	for members, path := range map[string]string{gate: "result", nested: "outputs.g.result"} {
		changed := graphOf(t, strings.ReplaceAll(members, "old", "new"))
		r := start(t, members, `{}`, engine.Options{})
		refused(t, r.try(engine.Resumption{Graph: changed, Answers: []engine.Answer{{Text: "old"}}}), "INVALID_ANSWER",
			`["new"]`)
		r.resume(engine.Resumption{Graph: changed, Answers: []engine.Answer{{Text: "new"}}}).has(path, `"new"`)

		r = start(t, members, `{}`, engine.Options{}).resume(engine.Resumption{Graph: changed})
		equal(t, r.Gates()[0].Prompt, "new?")
		r.answer("", "new").has(path, `"new"`)
	}
}
