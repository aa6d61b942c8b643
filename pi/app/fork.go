package app

// This file forks runs.

import (
	"context"

	"github.com/pi-graph/pigraph/engine"
)

// A Forking asks for a new run that begins as another did.
type Forking struct {
	Run   string // an id, or a unique prefix
	Step  int    // the last one that they share
	Edits []engine.Write
	Graph string // a name or a path, if it is to change
	RunID string // default: a new UUID
	// Notify, if set, hears of what the fork keeps from before, and of edits that will have no effect.
	Notify func(Notice)
}

// Fork records a fork, which waits for [App.Resume].
func (a *App) Fork(ctx context.Context, f Forking) (*engine.Run, error) {
	id, err := a.Journal.Resolve(f.Run)
	if err != nil {
		return nil, err
	}
	before, err := engine.Replay(a.Journal.Events(id), max(f.Step, 0))
	if err != nil {
		return nil, a.explain(id, err)
	}
	if err := before.Apply(engine.Located(id, "")); err != nil { // a fork's first steps were recorded by its source
		return nil, err
	}
	forking := engine.Forking{RunID: f.RunID, Step: f.Step, Edits: f.Edits}
	source := sourceOf(before)
	if f.Graph != "" {
		source, err = a.Graph(ctx, f.Graph)
		if err != nil {
			return nil, err
		}
		forking.Graph = source.Graph
		forking.Info = source.origin(before.Info.Meta)
	}
	if err := a.checkFork(ctx, before, source, f); err != nil {
		return nil, err
	}
	w, run, err := a.Journal.Fork(id, forking)
	if err != nil {
		return nil, a.explain(id, err)
	}
	for _, edit := range f.Edits {
		if !run.MayRead(edit.Path) {
			Audience{Notify: f.Notify}.notify(EditNotRead{edit.Path.String()})
		}
	}
	return release(w, run, false, nil)
}

// checkFork judges the graph and the edits of a fork against the run as it stood at the fork's step.
func (a *App) checkFork(ctx context.Context, before *engine.Run, source *Source, f Forking) error {
	err := a.permitAll(ctx, before, map[Action]bool{
		ActionFork:       true,
		ActionRaiseLimit: source.Graph.Limits.Exceed(before.Graph.Limits),
	})
	if err != nil {
		return err
	}
	if err := a.checkForced(before, f.Step, source, false, Audience{Notify: f.Notify}); err != nil {
		return err
	}
	for _, edit := range f.Edits {
		if err := before.CheckEdit(source.Graph, edit.Path); err != nil {
			return err
		}
	}
	return nil
}
