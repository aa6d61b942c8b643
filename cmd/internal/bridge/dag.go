package bridge

// This file is the tool graph_run.

import (
	"context"
	"os"
	"slices"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/dag"
)

func (c *call) taskGraph(ctx context.Context) (result, error) {
	plan, lacking, err := c.plan()
	if err != nil {
		return planResult(dag.Refusal(err)), nil // an ordinary result, from which a model corrects itself
	}
	au, done := c.attend()
	defer done()
	au.Person = nil // a subtask can do only what its caller can do unasked
	run, err := c.app.StartDAG(ctx, plan, app.Launch{}, au)
	if err != nil && ctx.Err() != nil {
		return planResult(plan.Result(nil)), nil
	}
	if err != nil {
		return result{}, err
	}
	r, err := c.conclude(run)
	if len(lacking) > 0 {
		r.Text += "\nNo subtask was given " + report.Names(lacking) +
			": a subtask gets only those of Pi's built-in tools that you have yourself.\n"
	}
	return r, err
}

func planResult(r dag.Result) result { return result{Text: r.Text, Details: r.Details} }

// plan makes the plan that the arguments ask for, without the tools that the caller lacks.
func (c *call) plan() (plan *dag.Plan, lacking []string, err error) {
	settings := dag.SettingsFrom(os.Getenv)
	plan, err = dag.New(c.Args, settings)
	if err != nil {
		return nil, nil, err
	}
	var tools []string
	for _, subtask := range plan.Subtasks {
		tools = append(tools, subtask.Tools...)
	}
	lacking = c.lacking(tools)
	if len(lacking) > 0 {
		plan, err = dag.New(withoutTools(c.Args, plan, lacking), settings)
	}
	return plan, lacking, err
}

// withoutTools takes tools out of the parameters that a plan was made from.
func withoutTools(params state.Value, plan *dag.Plan, tools []string) state.Value {
	unwanted := func(tool string) bool { return slices.Contains(tools, tool) }
	var subtasks []state.Value
	for i, subtask := range params.Get("subtasks").Items() {
		kept := slices.DeleteFunc(slices.Clone(plan.Subtasks[i].Tools), unwanted)
		subtasks = append(subtasks, subtask.With("tools", state.Strings(kept...)))
	}
	return params.With("subtasks", state.List(subtasks...))
}
