// Package coding is the workflow that turns one objective into a review or a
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
	"slices"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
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

// The codes of this package's failures and refusals. See also [Mismatch].
const (
	// CodeNeedsAttention is how a run fails that has a result, but no verified change.
	CodeNeedsAttention = "NEEDS_ATTENTION"
	CodeNoChecks       = "NO_CHECKS"
	CodeInvalidPlan    = "INVALID_PLAN"
	CodeMisreported    = "EDIT_MISREPORTED" // filesChanged is not what was changed
	CodeBadDecision    = "INVALID_DECISION"
)

// version changes when the rules can no longer read the state of earlier runs.
const version = 1

const functionPrefix = "coding."

// Uses reports whether a graph is this workflow, or was made from it. A graph that only
// holds the workflow as a subgraph is not.
func Uses(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Function == functionPrefix+"classify" })
}

// Tuning changes the graph for one run. Zero fields change nothing.
type Tuning struct {
	// Limits are members of the graph's limits, by their JSON names.
	Limits state.Value
}

// Apply returns the graph as tuned, which is g itself if nothing changes.
func (t Tuning) Apply(g *ir.Graph) (*ir.Graph, error) {
	if t.Limits.Len() == 0 {
		return g, nil
	}
	if err := ir.CheckLimits(t.Limits); err != nil {
		return nil, engine.AsFailure(err, engine.CodeInvalidInput)
	}
	return ir.Decode(g.Doc.With("limits", state.Merge(g.Doc.Get("limits"), t.Limits))), nil
}

// facts is the state of a run. A rule gets the members that its node passes.
type facts struct {
	Input     Request    `json:"input"`
	Setup     *setup     `json:"setup"`
	Discovery *discovery `json:"discovery"`
	Work      analysis   `json:"work"`
	Round     *round     `json:"round"`
	Plan      *Plan      `json:"plan"`

	Job    *job    `json:"job"`
	Report Report  `json:"report"`
	Edit   edit    `json:"edit"`
	Audit  *audit  `json:"audit"`
	Log    []Entry `json:"log"`

	Candidates []candidate `json:"candidates"`
	Edits      []edit      `json:"edits"`
	Choice     *choice     `json:"choice"`

	Synthesis struct {
		Summary string `json:"summary"`
	} `json:"synthesis"`
	Result *Result         `json:"result"`
	Error  *engine.Failure `json:"error"`
}

func factsOf(v state.Value) (*facts, error) {
	f := &facts{}
	return f, v.Decode(f)
}
