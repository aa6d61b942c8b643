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
