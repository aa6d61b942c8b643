package app

import (
	"cmp"
	"context"

	"github.com/pi-graph/pigraph/engine"
)

// This file forks runs.

// A Forking asks for a new run that begins as another did.
type Forking struct {
	Run   string // an id, or a unique prefix
	Step  int    // the last one that they share
	Edits []engine.Write
	Graph string // a name or a path, if it is to change
	RunID string // default: a new UUID
	// ByModel is as in [Resumption]. A model may not give the fork a graph with higher limits.
	ByModel bool
	// Notify, if set, hears of what the fork keeps from before, and of edits that will have no effect.
	Notify func(text string)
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
	before.ID = id // a fork's first steps were recorded by its source
	forking := engine.Forking{RunID: f.RunID, Step: f.Step, Edits: f.Edits}
	au := Audience{Notify: f.Notify}
	if f.Graph != "" {
		source, err := a.Graph(ctx, f.Graph)
		if err != nil {
			return nil, err
		}
		if f.ByModel && !before.Info.Rehearsal() && source.Graph.Limits.Exceed(before.Graph.Limits) {
			return nil, NeedsPerson("raise a limit")
		}
		if err := a.checkForced(before, f.Step, source, false, au); err != nil {
			return nil, err
		}
		forking.Graph = source.Graph
		forking.Info = source.origin(before.Info.Meta)
	}
	for _, edit := range f.Edits {
		if err := before.CheckEdit(cmp.Or(forking.Graph, before.Graph), edit.Path); err != nil {
			return nil, err
		}
	}
	w, run, err := a.Journal.Fork(id, forking)
	if err != nil {
		return nil, a.explain(id, err)
	}
	for _, edit := range f.Edits {
		if !run.MayRead(edit.Path) {
			au.notify("warning: no node or route that is still to run reads the new value of %s; "+
				"fork at an earlier step for it to have an effect [%s]", edit.Path, CodeEditNotRead)
		}
	}
	return a.release(w, run, false, nil)
}
