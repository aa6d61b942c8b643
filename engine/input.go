package engine

// This file checks the input of a run or a subgraph, and makes its first state.

import (
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func startState(g *ir.Graph, input state.Value) state.Value {
	return g.InitialState.With("input", state.Merge(g.InitialState.Get("input"), input.Or(state.Object())))
}

// checkInput tests the input that g would start with against its schema.
func checkInput(g *ir.Graph, input state.Value) error {
	if input.Exists() && input.Kind() != state.ObjectKind {
		return Failf(CodeInvalidInput, "the input must be an object, not %s", input.Kind().Phrase())
	}
	if input.Depth() > maxStateDepth {
		return Failf(CodeInvalidInput, "the input is nested deeper than the limit of %d levels", maxStateDepth)
	}
	if g.InputSchema != nil {
		if err := g.InputSchema.Validate(startState(g, input).Get("input")); err != nil {
			return Failf(CodeInvalidInput, "the input does not fit the inputSchema of %q: %v", g.Name, err)
		}
	}
	return nil
}

// checkLists refuses an input with a list that would fail the run after other work.
func checkLists(g *ir.Graph, input state.Value) error {
	start := startState(g, input)
	for _, n := range g.GivenLists() {
		if _, failure := countItems(n, start); failure != nil {
			return Failf(failure.Code, "node %q: %s", n.ID, failure.Message)
		}
	}
	return nil
}
