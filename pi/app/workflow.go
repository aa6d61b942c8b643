package app

// This file has the table of built-in workflows. They run as ordinary graphs do.
// The table holds the little that is their own, so that no front end asks which graph a run has.

import (
	"cmp"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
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
	// announce returns what a run has set out to do, or "" until it knows.
	announce func(*engine.Run) string
	// guide returns the Meta with which a run that has stopped takes further guidance, or false if it takes none.
	guide func(run *engine.Run, meta state.Value, guidance string) (state.Value, bool)
}

var workflows = []workflow{
	{is: dag.Is, configure: configureDAG, account: accountForDAG, implicitEdges: implicitEdgesOfDAG},
	{is: coding.Uses, account: accountForCoding, announce: coding.Announcement, guide: coding.WithGuidance},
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

// announcing returns an observer that gives notice, once, of what a run of the workflow has set out to do.
func (w workflow) announcing(au Audience) func(*engine.Event, *engine.Run) {
	said := w.announce == nil
	return func(e *engine.Event, run *engine.Run) {
		if !said && e.Type == engine.NodeStarted && w.announce(run) != "" {
			said = true
			au.notify(Intent{w.announce(run)})
		}
	}
}

// guided returns the Meta with which a run takes further guidance, or false if it takes none.
func guided(run *engine.Run, meta state.Value, guidance string) (state.Value, bool) {
	if guide := workflowOf(run.Graph).guide; guide != nil {
		return guide(run, meta, guidance)
	}
	return meta, false
}

// asGuidance takes the one answer of a resumption for guidance, if it names no gate and the run takes guidance.
func (r Resumption) asGuidance(run *engine.Run) Resumption {
	if len(r.Answers) != 1 || r.Answers[0].Gate != "" {
		return r
	}
	text := cmp.Or(r.Answers[0].Text, r.Answers[0].Value.Display())
	if _, takes := guided(run, run.Info.Meta, text); takes {
		r.Answers = nil
		r.guidance = text
	}
	return r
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
	return engine.JoinFunctions(workspace.Functions(), dag.Functions(), coding.Functions(a.Journal), a.Functions)
}

// builtInModules are the files that any Starlark graph can load, beside those of @std.
var builtInModules = map[string]string{coding.Module: coding.Source}
