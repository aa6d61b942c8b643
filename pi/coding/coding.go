// Package coding is the workflow that turns one objective into an answer, a review or a
// verified change of a Git repository.
//
// It is an ordinary graph, [Source], and the Go functions that the graph calls
// for its fixed rules, [Functions]. A program runs it like any other graph that has
// workspaces, by itself or as a subgraph. A [Service] adds what the
// tool langgraph_orchestrate and Pi's conversation tree need. A thread is a run.
package coding

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// Source is the workflow in Starlark.
//
//go:embed ulw.star
var Source string

// Name is the name of the workflow's graph.
const Name = "ulw"

// Module is the name under which a Starlark file loads [Source]. See [starlarkgraph.Options.Modules].
const Module = "@builtin//code.star"

// Graph returns [Source], compiled.
func Graph() *ir.Graph { return compiled() }

var compiled = sync.OnceValue(func() *ir.Graph {
	g, findings := starlarkgraph.Load(context.Background(), "/ulw.star", starlarkgraph.Options{Text: Source})
	if g == nil {
		panic(findings.Err())
	}
	return g
})

// The codes of this package's failures and refusals.
const (
	// CodeNeedsAttention is how a run fails that has no verified change. A resume verifies again.
	CodeNeedsAttention = "NEEDS_ATTENTION"
	// CodeNotVerified is that of each gap which the result names.
	CodeNotVerified = "NOT_VERIFIED"
	CodeBadDecision = "INVALID_DECISION"
	CodeOutdated    = "WORKFLOW_OUTDATED"

	// These say why a thread cannot be resumed or forked.
	CodeNoThread     = "missing-replay-metadata"
	CodeNoCheckpoint = "missing-checkpoint"
	CodeOtherModels  = "tool-model-config-mismatch"
	CodeOtherTree    = "repository-mismatch"
	CodeRequiresFork = "active-checkpoint-requires-fork"
)

const (
	functionPrefix = "coding."
	// oldEntry is the function with which the workflow of earlier releases began.
	oldEntry = functionPrefix + "classify"
)

// Uses reports whether a graph is this workflow, or was made from it, in any release.
// A graph that only holds the workflow as a subgraph is not.
func Uses(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		return n.Function == functionPrefix+"begin" || n.Function == oldEntry
	})
}

// CheckCurrent refuses a graph that is or holds the workflow of an earlier release, whose functions are gone.
// The refusal names the unpublished work among the run's files.
func CheckCurrent(g *ir.Graph, files engine.Files) error {
	outdated := false
	g.Walk(func(n *ir.Node) { outdated = outdated || n.Function == oldEntry })
	if !outdated {
		return nil
	}
	message := "the graph %q has the coding workflow of an earlier release, which can no longer run\n" +
		"Start the work anew with pi-graph code. If you keep a copy of the workflow, " +
		"make your changes again in what pi-graph code --print gives."
	kept, err := workspace.New(files).Unpublished()
	if len(kept) > 0 {
		return engine.Failf(CodeOutdated, message+"\nWhat the run published stays in your tree. "+
			"Its other work is kept here, and git apply takes a patch:\n  %s", g.Name, strings.Join(kept, "\n  "))
	}
	return errors.Join(engine.Failf(CodeOutdated, message, g.Name), err)
}
