package ir_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// tangle returns a random graph of set nodes. Node i counts its runs at runs.i,
// and adds to saw.i the count of one other node. Routes test the input and
// the counts, often the same ones.
func tangle(r *rand.Rand, size int) state.Value {
	ids := func(from, most int) string {
		var picked []string
		for range 1 + r.IntN(most) {
			picked = append(picked, fmt.Sprintf("'%d'", from+r.IntN(size-from)))
		}
		return "[" + strings.Join(picked, ",") + "]"
	}
	var nodes, edges, routes, reducers []string
	for i := range size {
		nodes = append(nodes, fmt.Sprintf(`'%d': {'type': 'set', 'assign': [
			{'path': 'runs.%[1]d', 'value': 1}, {'path': 'saw.%[1]d', 'template': '{{runs.%d}}'}]}`, i, r.IntN(size)))
		reducers = append(reducers, fmt.Sprintf(`'runs.%d': 'sum', 'saw.%[1]d': 'append'`, i))
		onward := min(i+1, size-1)
		switch r.IntN(5) {
		case 0, 1:
			edges = append(edges, fmt.Sprintf(`{'from': '%d', 'to': %s}`, i, ids(onward, 2)))
		case 2, 3:
			routes = append(routes,
				fmt.Sprintf(`{'from': '%d', 'cases': [
				{'when': {'path': 'input.%[4]d', 'op': 'includes', 'value': 0}, 'to': '__end__'},
				{'when': {'all': [{'path': 'runs.%[5]d', 'op': 'lt', 'value': 2},
					{'path': 'input.%[4]d.0', 'op': 'gte', 'value': %[6]d}]}, 'to': %[2]s}], 'default': %[3]s}`,
					i, ids(0, 2), ids(onward, 1), r.IntN(2), r.IntN(3), 1+r.IntN(2)))
		}
		if r.IntN(3) == 0 {
			edges = append(edges,
				fmt.Sprintf(`{'from': %s, 'to': %s%s}`,
					ids(0, 3), ids(onward, 1), []string{"", ", 'wait': 'active'"}[r.IntN(2)]))
		}
	}
	return sketch(fmt.Sprintf(`'entry': %s, 'limits': {'maxSteps': %d}, 'nodes': {%s}, 'edges': [%s], `+
		`'routes': [%s], 'reducers': {%s}`,
		ids(0, 2), 2+r.IntN(12), strings.Join(nodes, ","), strings.Join(edges, ","), strings.Join(routes, ","),
		strings.Join(reducers, ",")))
}

// The flow checks have their own model of a step. The engine must never do
// what they call impossible.
func TestFlowWarningsAgreeWithTheEngine(t *testing.T) {
	const size = 6
	r := rand.New(rand.NewPCG(1, 2))
	seen := map[string]int{}
	for range 300 {
		doc := tangle(r, size)
		g, ds := ir.Compile(doc, nil)
		for range 6 {
			input := state.Object()
			for i := range size {
				input = input.With(strconv.Itoa(i), state.List(state.Int(r.IntN(3))))
			}
			var fired []int
			run, err := engine.Start(t.Context(), g, engine.Launch{Input: input}, engine.Options{
				Observe: func(e *engine.Event, _ *engine.Run) { fired = append(fired, e.Joins...) },
			})
			if err != nil {
				t.Fatal(err)
			}
			for _, d := range ds {
				seen[d.Code]++
				if refuted(d, run, fired) {
					t.Fatalf("%s\nwith the input %s gave %s, against %s", doc, input, run.State(), d)
				}
			}
		}
	}
	for _, code := range []string{"READ_BEFORE_WRITE", "JOIN_NEVER_FIRES", "MAX_STEPS_TOO_LOW", "UNREACHABLE_NODE"} {
		if seen[code] == 0 {
			t.Errorf("no graph gave %s", code)
		}
	}
}

func refuted(d ir.Diagnostic, run *engine.Run, fired []int) bool {
	at := strings.Split(d.Path, ".")
	switch d.Code {
	case "READ_BEFORE_WRITE", "UNWRITTEN_PATH":
		return at[0] == "nodes" && strings.Join(run.State().Get("saw").Get(at[1]).Texts(), "") != ""
	case "JOIN_NEVER_FIRES":
		return slices.ContainsFunc(fired, func(edge int) bool { return strconv.Itoa(edge) == at[1] })
	case "UNREACHABLE_NODE":
		return run.State().Get("runs").Get(at[1]).Exists()
	case "MAX_STEPS_TOO_LOW":
		return run.Status == engine.Completed
	}
	return false
}
