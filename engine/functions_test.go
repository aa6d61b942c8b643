package engine_test

import (
	"context"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestOnlyTheFunctionsThatAGraphNamesAreOpened(t *testing.T) {
	refuse := func(context.Context, *engine.Execution) (engine.CallFunc, error) {
		return nil, engine.Failf("NOT_TODAY", "no")
	}
	opened := 0
	greet := func(_ context.Context, x *engine.Execution) (engine.CallFunc, error) {
		opened++
		x.Info.Model = "pinned"
		name := x.Input.Get("name")
		return func(context.Context, *engine.Work) (state.Value, error) { return name, nil }, nil
	}
	o := engine.Options{Functions: map[string]engine.Function{"greet": {Open: greet}, "refuse": {Open: refuse}}}
	run := start(t, `"entry": ["a", "b"], "nodes": {
		"a": {"type": "call", "function": "greet"},
		"b": {"type": "call", "function": "greet"}}`, `{"name": "you"}`, o)
	equal(t, opened, 1)
	equal(t, run.Info.Model, "pinned")
	equal(t, run.Task("b").Output.Text(), "you")

	nested := graphOf(t, `"entry": "a", "nodes": {"a": {"type": "graph", "graph": {
		"schemaVersion": 2, "name": "inner", "entry": "b", "nodes": {"b": {"type": "call", "function": "refuse"}}}}}`)
	refused, err := engine.Start(t.Context(), nested, engine.Launch{}, o)
	if refused != nil || !engine.HasCode(err, "NOT_TODAY") {
		t.Errorf("got %v, %v", refused, err)
	}
}
