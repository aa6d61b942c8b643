package ir_test

import (
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestLoopBackToAFanOutIsNoStraggler(t *testing.T) {
	g, findings := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "g",
		"entry": ["a", "b"], "limits": {"maxSteps": 9},
		"nodes": {"a": {"type": "agent", "prompt": "A"}, "b": {"type": "agent", "prompt": "B"},
			"c": {"type": "agent", "prompt": "C"}},
		"edges": [{"from": ["a", "b"], "to": "c"}],
		"routes": [{"from": "c", "default": "__end__",
			"cases": [{"when": {"path": "outputs.c", "op": "eq", "value": "again"}, "to": ["a", "b"]}]}]}`), nil)
	if g == nil || len(findings) > 0 {
		t.Error(findings)
	}
}
