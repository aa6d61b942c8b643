package app

// This file starts task graphs, and has their row of the table of workflows.

import (
	"context"
	"os"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/dag"
)

// StartDAG is [App.Start] for a plan, which supplies the launch's graph and input.
func (a *App) StartDAG(ctx context.Context, p *dag.Plan, l Launch, au Audience) (*engine.Run, error) {
	l.Graph = &Source{Name: dag.Name, Graph: p.Graph}
	l.Input = p.Input
	if run := a.earlierRun(p.Graph, l); run != nil {
		l.Graph.Graph = run.Graph
		l.Input = p.InputAgain(run)
	}
	return a.Start(ctx, l, au)
}

// configureDAG applies what the environment and the project say about task graphs.
func configureDAG(a *App, x *Execution) error {
	settings := dag.SettingsFrom(os.Getenv)
	config, err := a.trustedPiConfig(settings.AgentDir(x.Info.Dir), x.Info.Dir)
	if err != nil {
		return err
	}
	if config != "" {
		x.pi.AgentDir = config
		x.pi.Session = nil // that Pi has other models and settings
	}
	if config != "" || settings.Model.Exists() {
		x.pi.Model = settings.Model
		x.ownModel = true
	}
	if settings.TraceDir != "" {
		tracer := &dag.Watcher{TraceDir: a.Site.Abs(settings.TraceDir)}
		x.Options.Observe = both(tracer.Observe, x.Options.Observe)
		x.Options.Progress = both(tracer.Progress, x.Options.Progress)
	}
	return nil
}

// trustedPiConfig returns a project's own Pi configuration if the project is trusted, and "" if
// it is not. With no decision it refuses, since neither its provider nor the user's is safe to assume.
func (a *App) trustedPiConfig(config, project string) (string, error) {
	if config == "" {
		return "", nil
	}
	trust, err := a.Site.Trust(project)
	const cause = "%s configures Pi for task graphs and can run commands, and %s"
	switch {
	case err != nil || trust.Decision == discover.No:
		return "", err
	case a.Distrusted:
		return "", refusef(CodeNotTrusted, cause, config, "Pi does not trust this project")
	case trust.Decision == discover.Undecided:
		return "", refusef(CodeNotTrusted, cause, config, "the project is not trusted yet").
			with(Remedy{Action: ActionTrust, Project: project}, Remedy{Action: ActionDistrust, Project: project})
	}
	return config, nil
}

// accountForDAG reports every answer. A plan succeeds only if all of its subtasks do.
func accountForDAG(o *Outcome) error {
	plan := dag.Of(o.Run)
	if plan == nil {
		return nil
	}
	result := plan.Result(o.Run)
	members, err := state.From(result)
	if err != nil {
		return err
	}
	o.Account = &Account{
		Text:      result.Text,
		Details:   result.Details,
		Members:   members,
		Explained: o.Run.Status != engine.Failed,
	}
	switch {
	case o.Run.Status != engine.Completed:
	case result.Succeeded():
		o.Verdict = Succeeded
		o.Next = nil
		o.Summary.Warnings = nil // they tell of first attempts, as the details do
	default:
		o.Verdict = Failed
		o.Next = []Remedy{{Action: ActionRetryFailed, Run: o.Run.ID}}
	}
	return nil
}

// implicitEdgesOfDAG returns the edges that only a placeholder asks for.
func implicitEdgesOfDAG(run *engine.Run) map[[2]engine.Instance]bool {
	plan := dag.Of(run)
	if plan == nil {
		return nil
	}
	instances := map[string]engine.Instance{}
	for _, t := range plan.Subtasks {
		instances[t.ID] = engine.Instance("").Child(t.Node)
	}
	edges := map[[2]engine.Instance]bool{}
	for _, e := range plan.Edges {
		edges[[2]engine.Instance{instances[e.From], instances[e.To]}] = e.Implicit
	}
	return edges
}
