package app

// This file deals with a run whose graph has changed, so that an old result never passes for a new one.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// chooseGraph returns the graph with which a run goes on.
func (a *App) chooseGraph(ctx context.Context, run *engine.Run, r Resumption) (source *Source, err error) {
	source = sourceOf(run)
	retry := r.RetryFailed && run.Retry() != nil
	over := run.Status == engine.Completed && !retry
	if over && r.Graph == "" && !r.ForceGraph {
		return source, nil
	}
	if r.Graph != "" {
		source, err = a.Graph(ctx, r.Graph)
	} else {
		source, err = a.reload(ctx, run, r.StoredGraph)
	}
	switch {
	case err != nil:
		return nil, err
	case r.ForceGraph && !over:
		return Valid(source, nil)
	case source.Graph == nil || source.Graph.Hash() != run.Graph.Hash():
		return nil, a.graphChanged(run, source, retry)
	}
	return source, nil
}

// reload reads a run's graph from its file again, unless it is to be kept or is gone.
// Its named agents are those of the folder that the run works in, wherever it is resumed from.
func (a *App) reload(ctx context.Context, run *engine.Run, keep bool) (*Source, error) {
	stored := sourceOf(run)
	if stored.Scope == discover.Project {
		project := filepath.Join(stored.File, "..", "..", "..")
		trust, err := a.Site.Trust(project)
		if err != nil {
			return nil, err
		}
		if trust.Decision == discover.No {
			const cause = "the run's graph comes from %s, which %s says not to trust"
			return nil, refusef(CodeNotTrusted, cause, project, trust.File)
		}
	}
	info, err := os.Stat(stored.File)
	gone := errors.Is(err, fs.ErrNotExist)
	piped := err == nil && !info.Mode().IsRegular() // such as /dev/stdin, which cannot be read again
	if keep || gone || piped {
		return stored, nil
	}
	current := a.load(ctx, stored.File, discover.Site{AgentDir: a.Site.AgentDir, Dir: run.Info.Dir}, false)
	current.Scope = stored.Scope
	return current, nil
}

// graphChanged returns the refusal of a changed graph. A remedy that takes the new graph either
// gives what that graph would give, or is marked as stale. retry is true if there are failures to retry.
func (a *App) graphChanged(run *engine.Run, now *Source, retry bool) error {
	over := run.Status == engine.Completed && !retry
	var refusal *Refusal
	if now.Graph == nil {
		refusal = refusef(engine.CodeGraphChanged, "the graph of run %q has changed, and %v", run.ID, now.Err())
	} else {
		impact, err := a.impactOf(run.ID, resumePoint(retry), now.Graph)
		if err != nil {
			return a.explain(run.ID, err)
		}
		changes := ir.Diff(run.Graph, now.Graph)
		refusal = refusef(engine.CodeGraphChanged, "the graph of run %q has changed: %s", run.ID, changes)
		force := Remedy{Action: ActionForceGraph, Run: run.ID, Graph: now.File, RetryFailed: retry}
		fork := forkFor(run.ID, impact, now)
		rerun := Remedy{Action: ActionRerun, Run: run.ID}
		if now.File != run.Info.Source {
			rerun.Graph = now.File
		}
		switch {
		case over || impact.Stale && impact.Idle:
			refusal = refusal.with(rerun, fork)
		case impact.Stale:
			force.Stale = &impact
			refusal = refusal.with(rerun, fork, force)
		default:
			refusal = refusal.with(force, rerun, fork)
		}
	}
	if !over {
		refusal = refusal.with(Remedy{Action: ActionStoredGraph, Run: run.ID, RetryFailed: retry})
	}
	return refusal
}

// resumePoint returns the step from which a resume goes on, as [engine.ImpactOf] takes it.
func resumePoint(retry bool) int {
	if retry {
		return engine.AtRetry
	}
	return engine.AllSteps
}

func (a *App) impactOf(id string, step int, g *ir.Graph) (engine.Impact, error) {
	files, err := a.Journal.Files(id)
	if err != nil {
		return engine.Impact{}, err
	}
	return engine.ImpactOf(a.Journal.Events(id), files, step, g)
}

// forkFor returns the fork that runs all that has changed in a graph.
func forkFor(id string, impact engine.Impact, now *Source) Remedy {
	return Remedy{Action: ActionFork, Run: id, Step: impact.Step, Graph: now.File}
}

// checkForced judges a graph that is forced on a run as it stood after a step. If finished work is
// stale, it says so or, if nothing more would run, refuses. A run that retries has work to do.
func (a *App) checkForced(run *engine.Run, step int, now *Source, retries bool, au Audience) error {
	if now.Graph.Hash() == run.Graph.Hash() {
		return nil
	}
	impact, err := a.impactOf(run.ID, step, now.Graph)
	if err != nil || !impact.Stale {
		return a.explain(run.ID, err)
	}
	fork := forkFor(run.ID, impact, now)
	if impact.Idle && !retries {
		cause := "the new graph has nothing left to do, and would only give the old results"
		if len(impact.Changed) > 0 {
			cause += " of " + strings.Join(impact.Changed, ", ")
		}
		return refusef(engine.CodeGraphChanged, "%s", cause).with(fork)
	}
	au.notify(StaleResults{Impact: impact, Fork: fork})
	return nil
}

// warnIfStale says so if the file of a completed run would now give another result.
// The run is shown whatever has become of the file, so errors are of no account here.
func (a *App) warnIfStale(ctx context.Context, run *engine.Run, au Audience) {
	now, err := a.reload(ctx, run, false)
	if err != nil || now.Graph == nil || now.Graph.Hash() == run.Graph.Hash() {
		return
	}
	impact, err := a.impactOf(run.ID, engine.AllSteps, now.Graph)
	if err == nil && (impact.Stale || !impact.Idle) {
		au.notify(StaleResults{Impact: impact, Completed: true, Fork: forkFor(run.ID, impact, now)})
	}
}
