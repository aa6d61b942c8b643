package app

// This file gives the runs of task graphs what they need beyond other runs.

import (
	"context"
	"os"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/dag"
)

// StartDAG is [App.Start] for a plan, which supplies the launch's graph and input.
func (a *App) StartDAG(ctx context.Context, p *dag.Plan, l Launch, au Audience) (*engine.Run, error) {
	l.Graph, l.Input = &Source{Name: dag.Name, Graph: p.Graph}, p.Input
	return a.Start(ctx, l, au)
}

// adaptDAG sets up an execution of a plan's graph, new or resumed.
func (a *App) adaptDAG(x *Execution) error {
	o := &x.Options
	if x.Info.Rehearsal() {
		return nil
	}
	settings := dag.SettingsFrom(os.Getenv)
	options, err := a.piForDAG(settings, x.Info.Dir)
	if err != nil {
		return err
	}
	agents := pi.New(options)
	x.Defer(func() { agents.Close() })
	o.Executor = engine.Mux{ir.AgentNode: agents}
	if settings.TraceDir != "" {
		w, observe, progress := &dag.Watcher{TraceDir: a.Site.Abs(settings.TraceDir)}, o.Observe, o.Progress
		o.Observe = func(e *engine.Event, r *engine.Run) {
			if w.Observe(e, r); observe != nil {
				observe(e, r)
			}
		}
		o.Progress = func(in engine.Instance, p engine.Progress) {
			if w.Progress(in, p); progress != nil {
				progress(in, p)
			}
		}
	}
	return nil
}

// piForDAG configures Pi from the environment or the project. With no decision
// on a project, neither its provider nor the user's is safe to assume.
func (a *App) piForDAG(settings dag.Settings, dir string) (pi.Options, error) {
	options, own := a.Pi, settings.AgentDir(dir)
	if options.Model = settings.Model.Or(options.Model); own == "" {
		return options, nil
	}
	switch trust, err := a.Site.Trust(dir); {
	case err != nil:
		return options, err
	case trust.Decision == discover.Undecided:
		return options, engine.Failf(CodeNotTrusted, "%s configures Pi for task graphs and can run commands, and the project is not trusted yet\n"+
			"  pi-graph trust            uses it\n  pi-graph trust --revoke   uses your own configuration", own)
	case trust.Decision == discover.Yes:
		options.AgentDir = own
	}
	return options, nil
}
