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
	r.fork(engine.Forking{Graph: other}).resume(engine.Resumption{}).is("completed").has("outputs", `{"z":"re: t dry 1"}`)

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
