package app

// This file has the table of built-in workflows. They run as ordinary graphs do.
// The table holds the little that is their own, so that no front end asks which graph a run has.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/dag"
)

// A workflow says how the runs of a built-in graph differ. A nil function changes nothing.
type workflow struct {
	// is reports whether a root graph is this workflow.
	is func(*ir.Graph) bool
	// configure sets up a real execution, before it has executors.
	configure func(*App, *Execution) error
	// account gives an outcome the workflow's own report.
	account func(*Outcome) error
	// implicitEdges is [ImplicitEdges].
	implicitEdges func(*engine.Run) map[[2]engine.Instance]bool
}

var workflows = []workflow{
	{is: dag.Is, configure: configureDAG, account: accountForDAG, implicitEdges: implicitEdgesOfDAG},
	{is: coding.Uses, account: accountForCoding},
}

// workflowOf returns the zero workflow for a graph that is not built in.
func workflowOf(g *ir.Graph) workflow {
	for _, w := range workflows {
		if w.is(g) {
			return w
		}
	}
	return workflow{}
}

// ImplicitEdges returns the edges of a run's graph that a built-in workflow
// has added to those that it was given, each as its source and its target.
func ImplicitEdges(run *engine.Run) map[[2]engine.Instance]bool {
	if find := workflowOf(run.Graph).implicitEdges; find != nil {
		return find(run)
	}
	return nil
}

// earlierRun returns the run that a launch of the built-in graph g names, or nil if there is no such
// run of that workflow. Built-in graphs change between releases, so a job that is asked for again
// keeps the graph that its run began with.
func (a *App) earlierRun(g *ir.Graph, l Launch) *engine.Run {
	if l.RunID == "" {
		return nil
	}
	run, err := a.Journal.Load(l.RunID) // if it cannot be read, the start says why
	if err != nil || run.Info.Source != "" || run.Graph.Name != g.Name || workflowOf(run.Graph).is == nil {
		return nil
	}
	return run
}

// allFunctions returns all that call nodes can name: the built-in functions, and the program's own.
func (a *App) allFunctions() map[string]engine.Function {
	return engine.JoinFunctions(workspace.Functions(), dag.Functions(), coding.Functions(a.Journal.Dir()), a.Functions)
}

// builtInModules are the files that any Starlark graph can load, beside those of @std.
var builtInModules = map[string]string{coding.Module: coding.Source}
