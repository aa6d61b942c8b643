package app

import (
	"context"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
)

// addWorkspaces gives an execution private copies of the working tree.
// Afterwards it frees the copies, and says
// where unfinished work is.
func (x *Execution) addWorkspaces(ctx context.Context, au Audience) {
	o, manager := &x.Options, workspace.New(x.Options.Files)
	o.Workspaces = manager

	var ended *engine.Run
	observe := o.Observe
	o.Observe = func(e *engine.Event, r *engine.Run) {
		if e.Type == engine.RunEnded {
			ended = r
		}
		if observe != nil {
			observe(e, r)
		}
	}
	x.Defer(func() {
		if ended == nil { // refused, or no longer ours
			return
		}
		var left []workspace.Leftover
		var err error
		if ctx := context.WithoutCancel(ctx); o.Store == nil { // its copies are about to go
			left, err = manager.Abandon(ctx, ended.Info.Dir)
		} else if err = manager.Tidy(ctx, ended); err == nil {
			left, err = manager.Copies()
		}
		for _, l := range left {
			au.notify("The unfinished work of %s is in %s", oneLine(l.Node(ended.ID)), oneLine(l.Path))
		}
		if err != nil {
			au.notify("warning: the run's workspaces could not be freed: %s", oneLine(err.Error()))
		}
	})
}
