package engine

// This file is the registry of the Go functions that call nodes can name.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A Function is Go code that call nodes can name. It has either Call or Open.
//
// A program keeps all its functions in one map, by name, and gives that map to every run. What a
// graph can do is then known from the graph and the map alone, before anyone is asked for consent.
type Function struct {
	Call CallFunc
	// Open is for a function that depends on the run's surroundings. If the graph or a subgraph
	// names the function, [Start] and [Resume] open it before they record anything, and use the
	// result as its Call. An error refuses the execution. A rehearsal opens none that has effects.
	Open func(ctx context.Context, x *Execution) (CallFunc, error)

	// Effects is false for a pure function, which may be run again after a crash.
	// One with effects is treated like a command that mutates.
	Effects bool
	// Idempotent says that the effects are safe to repeat, as a node may say of
	// itself. A call that a crash cut off is then made again.
	Idempotent bool
}

// A CallFunc carries out a call node. It reads w.Args, and may be called from many goroutines.
// A [*Failure] keeps its code; any other error, or a panic, is CALL_FAILED.
type CallFunc = func(ctx context.Context, w *Work) (state.Value, error)

// An Execution is a start or a resume that is about to begin, as [Function.Open] sees it.
type Execution struct {
	// Graph is the root graph. The function may be named in any of its subgraphs.
	Graph *ir.Graph
	// Info is what the run is to have. Open may change its Meta and its Model.
	Info  Info
	Input state.Value
	// Run is the run as it stopped, or nil for a start. Open must neither change nor keep it.
	Run *Run
	// AcceptDrift is that of the [Resumption].
	AcceptDrift bool
	// Options are those of the execution. Open must not change them.
	Options *Options
}

// JoinFunctions returns one map with the functions of several. Of two with one name, the later wins.
func JoinFunctions(sets ...map[string]Function) map[string]Function {
	all := map[string]Function{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

// openFunctions returns the functions that the graph names, each ready to be called.
// A rehearsal does without those that the program lacks.
func (x *Execution) openFunctions(ctx context.Context) (map[string]Function, error) {
	var calls []*ir.Node
	x.Graph.Walk(func(n *ir.Node) {
		if n.Function != "" {
			calls = append(calls, n)
		}
	})
	registered := x.Options.Functions
	named := map[string]Function{}
	for _, n := range calls {
		f, known := registered[n.Function]
		if known {
			named[n.Function] = f
		} else if !x.Info.Rehearsal() {
			have := cmp.Or(strings.Join(slices.Sorted(maps.Keys(registered)), ", "), "none")
			return nil, Failf(CodeUnknownFunction, "node %q calls the unknown function %q; this program has: %s",
				n.ID, n.Function, have)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		f := named[name]
		if f.Open == nil || f.Effects && x.Info.Rehearsal() {
			continue
		}
		var err error
		f.Call, err = f.Open(ctx, x)
		if err != nil {
			return nil, err
		}
		named[name] = f
	}
	return named, nil
}

func effectsOf(functions map[string]Function) map[string]work.Effects {
	effects := make(map[string]work.Effects, len(functions))
	for name, f := range functions {
		effects[name] = work.Effects{Any: f.Effects, Idempotent: f.Idempotent}
	}
	return effects
}
