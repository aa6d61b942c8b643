package app

// This file deals with a run whose graph has changed, so that an old result never passes for a new one.

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// graphChanged returns the refusal of a changed graph. Each command that it suggests
// for the new graph gives what that graph would give. retry is true if failures are to be retried.
func (a *App) graphChanged(run *engine.Run, now *Source, retry bool) error {
	retry = retry && hasHandledFailure(run)
	resume := func(flags ...string) string {
		if retry {
			flags = append(flags, "--retry-failed")
		}
		return a.Command("resume", run.ID, flags...)
	}
	over := run.Status == engine.Completed && !retry
	var lines []string
	if now.Graph == nil {
		lines = append(lines, fmt.Sprintf("the graph of run %q has changed, and %v", run.ID, &InvalidGraph{now}))
	} else {
		step := engine.AllSteps
		if retry {
			step = engine.AtRetry
		}
		impact, err := a.impactOf(run.ID, step, now.Graph)
		if err != nil {
			return a.explain(run.ID, err)
		}
		lines = append(lines, fmt.Sprintf("the graph of run %q has changed: %s", run.ID, ir.Diff(run.Graph, now.Graph)))
		if !over && !impact.Stale {
			lines = append(lines, "To carry on with the new graph, keeping the results so far:",
				"    "+resume("--force-graph-version", "--graph", shellWord(now.File)))
		}
		lines = append(lines, a.forkAdvice(run.ID, impact, now))
		if !over && impact.Stale && !impact.Idle {
			lines = append(lines, "With --force-graph-version this run would carry on, and keep "+staleResults(impact)+".")
		}
	}
	if !over {
		lines = append(lines, "To carry on with the graph as it was:", "    "+resume("--stored-graph"))
	}
	return engine.Failf(engine.CodeGraphChanged, "%s", strings.Join(lines, "\n"))
}

func (a *App) impactOf(id string, step int, g *ir.Graph) (engine.Impact, error) {
	files, err := a.Journal.Files(id)
	if err != nil {
		return engine.Impact{}, err
	}
	return engine.ImpactOf(a.Journal.Events(id), files, step, g)
}

func (a *App) forkAdvice(id string, impact engine.Impact, now *Source) string {
	command := a.Command("fork", id, "--step", strconv.Itoa(impact.Step), "--graph", shellWord(now.File))
	return "To run all that changed, make a fork from the last step that still holds, and resume it:\n    " + command
}

func staleResults(impact engine.Impact) string {
	if !impact.Stale {
		return "a result that lacks the new graph's last steps"
	}
	if len(impact.Changed) == 0 {
		return fmt.Sprintf("what the old graph did after step %d", impact.Step)
	}
	return "the old results of " + listNames(impact.Changed)
}

// checkForced judges a graph that is forced on a run as it stood after a step. If finished work is
// stale, it says so or, if nothing more would run, refuses. A run that retries has work to do.
func (a *App) checkForced(run *engine.Run, step int, now *Source, retries bool, au Audience) error {
	if now.Graph.Hash() == run.Graph.Hash() {
		return nil
	}
	impact, err := a.impactOf(run.ID, step, now.Graph)
	switch {
	case err != nil:
		return a.explain(run.ID, err)
	case !impact.Stale:
		return nil
	case impact.Idle && !retries:
		return engine.Failf(engine.CodeGraphChanged, "the new graph has nothing left to do, and would only give %s\n%s",
			staleResults(impact), a.forkAdvice(run.ID, impact, now))
	}
	au.notify("warning: the new graph goes on from %s [%s]\n%s",
		staleResults(impact), CodeStaleResults, a.forkAdvice(run.ID, impact, now))
	return nil
}

// warnIfStale says so if the file of a completed run would now give another result.
// The run is shown whatever has become of the file, so errors are of no account here.
func (a *App) warnIfStale(ctx context.Context, run *engine.Run, au Audience) {
	now, err := a.reload(ctx, sourceOf(run), false)
	if err != nil || now.Graph == nil || now.Graph.Hash() == run.Graph.Hash() {
		return
	}
	impact, err := a.impactOf(run.ID, engine.AllSteps, now.Graph)
	if err == nil && (impact.Stale || !impact.Idle) {
		au.notify("warning: the graph has changed since the run completed, and this shows %s [%s]\n%s",
			staleResults(impact), CodeStaleResults, a.forkAdvice(run.ID, impact, now))
	}
}
