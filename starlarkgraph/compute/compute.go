// Package compute runs the Starlark source of call nodes in this process.
//
// Like package starlarkgraph it bounds steps and results, but not memory.
package compute

import (
	"context"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// An Executor is the [engine.Executor] of call nodes that have source. It
// compiles each source once. The zero value is ready to use.
type Executor struct {
	functions sync.Map // by source
}

func (e *Executor) function(ctx context.Context, source string) (*starlarkgraph.Function, error) {
	if f, ok := e.functions.Load(source); ok {
		return f.(*starlarkgraph.Function), nil
	}
	f, err := starlarkgraph.CompileFunction(ctx, source)
	if err == nil {
		e.functions.Store(source, f)
	}
	return f, err
}

// Fits returns an error unless source compiles to a function that takes these keys.
func (e *Executor) Fits(ctx context.Context, source string, keys []string) error {
	f, err := e.function(ctx, source)
	if err != nil {
		return err
	}
	return f.Fits(keys)
}

// Check implements [engine.Executor]. It refuses source that does not compile,
// and args that do not fit its function.
func (e *Executor) Check(ctx context.Context, g *ir.Graph, _ engine.Info) error {
	return CheckWith(ctx, g, e.Fits)
}

// CheckWith is [Executor.Check] for an executor that has its own way to [Executor.Fits].
func CheckWith(
	ctx context.Context, g *ir.Graph, fits func(ctx context.Context, source string, keys []string) error,
) (err error) {
	g.Walk(func(n *ir.Node) {
		if n.Source == "" || err != nil {
			return
		}
		err = fits(ctx, n.Source, n.Doc.Get("args").Keys())
		if err != nil {
			err = engine.Failf(engine.CodeCallFailed, "node %q: %v", n.ID, err)
		}
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// Call calls the function of source with the members of args as keywords.
func (e *Executor) Call(ctx context.Context, source string, args state.Value) (state.Value, error) {
	f, err := e.function(ctx, source)
	if err != nil {
		return state.Value{}, err
	}
	return f.Call(ctx, args)
}

// Execute implements [engine.Executor]. Any fault of the function is CALL_FAILED.
func (e *Executor) Execute(ctx context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	value, err := e.Call(ctx, w.Node.Source, w.Args)
	switch {
	case err == nil:
		return engine.Reply{Value: value}, nil
	case ctx.Err() != nil:
		return engine.Reply{}, ctx.Err()
	}
	return engine.Reply{}, engine.AsFailure(err, engine.CodeCallFailed)
}
