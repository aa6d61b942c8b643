package app

// This file changes the settings of a run that is live, and only waits.

import (
	"cmp"
	"context"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

// StopToChange cancels a run that is live and only waits, so that [App.Resume] can take changes which a live
// run cannot. If the resume would be refused, it returns that refusal, and the run goes on as it was.
// It does nothing to any other run, or for a resumption that has answers. The resume asks for its consents again.
func (a *App) StopToChange(ctx context.Context, r Resumption, by string, au Audience) error {
	run := a.onlyWaiting(r.Run)
	if run == nil || len(r.Answers) > 0 {
		return nil
	}
	if err := a.checkResumption(ctx, run, r, au); err != nil {
		return err
	}
	if a.onlyWaiting(run.ID) == nil { // it has found work meanwhile
		return nil
	}
	_, err := a.Cancel(ctx, Cancellation{Run: run.ID, By: by})
	return err
}

// onlyWaiting returns a run if it is live and [WaitsLong], or else nil. Errors are left for the resume.
func (a *App) onlyWaiting(ref string) *engine.Run {
	entry, err := a.Journal.Stat(ref)
	if err != nil || entry.Liveness != journal.Live {
		return nil
	}
	run, err := a.Journal.Load(entry.ID)
	if err != nil || !WaitsLong(run) {
		return nil
	}
	return run
}

// checkResumption makes the checks of a resume on a run that another process holds, and asks for its consents.
func (a *App) checkResumption(ctx context.Context, run *engine.Run, r Resumption, au Audience) error {
	if err := cmp.Or(checkLimits(r.Limits), a.checkDir(r.Dir)); err != nil {
		return err
	}
	source, err := a.chooseGraph(ctx, run, r)
	if err != nil {
		return err
	}
	quiet := Audience{Person: au.Person, Yes: au.Yes} // the resume itself gives the notices
	x, err := a.prepareResumption(ctx, run, source, r, quiet)
	if err != nil {
		return err
	}
	x.RunID = run.ID
	x.Options.Files, err = a.Journal.Files(run.ID)
	if err != nil {
		return err
	}
	err = a.execute(ctx, x, quiet, func(o engine.Options) error {
		return engine.CheckResume(ctx, run, r.forEngine(x), o)
	})
	return offerDrift(err, run.ID)
}
