package machine

// This file checks the input of a run or a subgraph, and makes its first state.

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// startState returns the state in which g begins.
func startState(g *ir.Graph, input state.Value) state.Value {
	first := stateWithoutDefaults(g, input)
	return first.With("input", g.InputSchema.WithDefaults(first.Get("input")))
}

func stateWithoutDefaults(g *ir.Graph, input state.Value) state.Value {
	return g.InitialState.With("input", state.Merge(g.InitialState.Get("input"), input.Or(state.Object())))
}

// startState returns the state in which g begins in this run. Format 1 ignored defaults.
func (r *Run) startState(g *ir.Graph, input state.Value) state.Value {
	if r.format == 1 {
		return stateWithoutDefaults(g, input)
	}
	return startState(g, input)
}

// CheckStart refuses input with which a run of g could only fail, or give a wrong result.
func CheckStart(g *ir.Graph, input state.Value, allowMissing bool) error {
	if err := checkInput(g, input); err != nil {
		return err
	}
	first := startState(g, input)
	if !allowMissing {
		if err := checkMissing(g, first); err != nil {
			return err
		}
	}
	return checkLists(g, first)
}

// checkInput tests the input that g would start with against its schema.
func checkInput(g *ir.Graph, input state.Value) error {
	if input.Exists() && input.Kind() != state.ObjectKind {
		return event.Failf(event.CodeInvalidInput, "the input must be an object, not %s", input.Kind().Phrase())
	}
	if input.Depth() > bounds.StateDepth {
		return event.Failf(event.CodeInvalidInput,
			"the input is nested deeper than the limit of %d levels", bounds.StateDepth)
	}
	if g.InputSchema == nil {
		return nil
	}
	return checkSchema(g, startState(g, input).Get("input"))
}

// checkSchema tests the input in a state of g against its schema, if it has one.
func checkSchema(g *ir.Graph, input state.Value) error {
	if g.InputSchema == nil {
		return nil
	}
	if err := g.InputSchema.Validate(input); err != nil {
		return event.Failf(event.CodeInvalidInput, "the input does not fit the inputSchema of %q: %v", g.Name, err)
	}
	return nil
}

// checkLists refuses a first state with a list that would fail the run after other work.
func checkLists(g *ir.Graph, first state.Value) error {
	for _, n := range g.GivenLists() {
		if _, failure := countItems(n, first); failure != nil {
			return event.Failf(failure.Code, "node %q: %s", n.ID, failure.Message)
		}
	}
	return nil
}

// checkMissing refuses a first state that lacks input which a node reads, since a
// template would show it as nothing.
func checkMissing(g *ir.Graph, first state.Value) error {
	missing := g.MissingInput(g.Entry, first)
	if len(missing) == 0 {
		return nil
	}
	example := exampleInput(missing)
	how := "Pass an input object that has " + clip.Head(example.String(), 400)
	if len(missing) == 1 && missing[0].Path.Equal(state.Path{"input", "task"}) && !missing[0].List {
		how = "Give the run a task, in words or in an input object: " + example.String()
	}
	return event.Failf(event.CodeMissingInput, "the run was given no %s\n%s\n"+
		"If the graph can do without it, list it in the properties of inputSchema, and not in required.",
		listMissing(missing), how)
}

// listMissing names missing paths and their readers, to follow the word "no".
func listMissing(missing []ir.MissingInput) string {
	var causes []string
	for _, m := range missing {
		cause := fmt.Sprintf("%s, which node %q reads", clip.Head(m.Path.String(), 120), m.Node)
		if m.Near != "" {
			cause += fmt.Sprintf(" (the input has %q)", m.Near)
		}
		causes = append(causes, cause)
	}
	return abridge(causes, "; no ")
}

// exampleInput returns an input that has a stand-in at each missing path.
func exampleInput(missing []ir.MissingInput) (example state.Value) {
	for _, m := range missing {
		v := state.String("…")
		if m.List {
			v = state.List(v)
		}
		for _, key := range slices.Backward(m.Path[1:]) {
			if _, err := strconv.Atoi(key); err == nil {
				v = state.List(v)
			} else {
				v = state.Object().With(key, v)
			}
		}
		example = state.Merge(example, v)
	}
	return example
}
