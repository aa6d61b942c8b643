package bridge

// This file is the tool graph_run.

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/dag"
)

func (c *call) taskGraph(ctx context.Context) (result, error) {
	settings := dag.SettingsFrom(os.Getenv)
	plan, err := dag.New(c.Args, settings)
	lacking := c.lacking(plan)
	if len(lacking) > 0 {
		plan, err = dag.New(withoutTools(c.Args, plan, lacking), settings)
	}
	if err != nil {
		return planResult(dag.Refusal(err)), nil // an ordinary result, from which a model corrects itself
	}
	var l app.Launch
	owns, err := c.ownsPi(ctx, c.app.Site.Dir)
	if err != nil {
		return result{}, err
	}
	if !owns && !settings.Model.Exists() {
		l.Model, l.Meta = c.model(), state.Object().With(inherits, state.Bool(true))
	}
	au, done := c.attend()
	defer done()
	au.Person = nil // a subtask can do only what its caller can do unasked
	run, err := c.app.StartDAG(ctx, plan, l, au)
	if err != nil && ctx.Err() != nil {
		return planResult(plan.Result(nil)), nil
	} else if err != nil {
		return result{}, err
	}
	r := c.concludePlan(plan, run)
	if len(lacking) > 0 {
		r.Text += fmt.Sprintf("\nNo subtask was given %s: a subtask gets only those of Pi's built-in tools that you have yourself.\n", report.Names(lacking))
	}
	return r, nil
}

func planResult(r dag.Result) result { return result{Text: r.Text, Details: r.Details} }

// concludePlan reports every answer, however the run stopped. Neither a failed
// subtask nor an abort makes that an error.
func (c *call) concludePlan(plan *dag.Plan, run *engine.Run) result {
	outcome := plan.Result(run)
	r := planResult(outcome)
	switch r.IsError = run.Status == engine.Failed; {
	case run.Status != engine.Completed:
		r.Text += "\n" + c.next(run)
	case !outcome.Succeeded():
		r.Text += "\nThe user can run again what failed or was skipped: /pi-graph resume " + run.ID + " --retry-failed\n"
	}
	return r
}

// lacking returns the tools that the subtasks of a plan, which may be nil, have and the caller has not.
func (c *call) lacking(plan *dag.Plan) (tools []string) {
	if plan == nil {
		return nil
	}
	for _, s := range plan.Subtasks {
		for _, tool := range s.Tools {
			if !slices.Contains(c.Caller.Tools, tool) {
				tools = append(tools, tool)
			}
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// withoutTools takes tools out of the parameters that a plan was made from.
func withoutTools(params state.Value, plan *dag.Plan, tools []string) state.Value {
	var subtasks []state.Value
	for i, subtask := range params.Get("subtasks").Items() {
		kept := slices.DeleteFunc(slices.Clone(plan.Subtasks[i].Tools), func(tool string) bool { return slices.Contains(tools, tool) })
		subtasks = append(subtasks, subtask.With("tools", state.Strings(kept...)))
	}
	return params.With("subtasks", state.List(subtasks...))
}

// ownsPi reports whether task graphs in dir run on the project's own Pi
// configuration, and first asks the user if they have not decided. Left
// undecided, the run is refused.
func (c *call) ownsPi(ctx context.Context, dir string) (bool, error) {
	own := dag.SettingsFrom(os.Getenv).AgentDir(dir)
	if own == "" {
		return false, nil
	}
	if dir == c.app.Site.Dir {
		if _, err := c.offerTrust(ctx, dir); err != nil {
			return false, err
		}
	}
	trust, err := c.app.Site.Trust(dir)
	switch {
	case err != nil || trust.Decision == discover.No:
		return false, err
	case c.Caller.Distrusts:
		return false, engine.Failf(app.CodeNotTrusted, "%s configures Pi for task graphs and can run commands, and Pi does not trust this project", own)
	}
	return trust.Decision == discover.Yes, nil
}
