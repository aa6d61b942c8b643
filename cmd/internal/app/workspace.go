package app

import (
	"context"
	"maps"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
)

// addWorkspaces gives an execution private copies of the working tree, and the
// function that publishes a kept patch. It frees the copies afterwards.
func (x *Execution) addWorkspaces(ctx context.Context, au Audience) {
	o, manager := &x.Options, workspace.New(x.Options.Files)
	functions := map[string]engine.Function{workspace.PublishFunction: manager.Publish()}
	maps.Copy(functions, o.Functions)
	o.Workspaces, o.Functions = manager, functions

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
		if err := manager.Tidy(context.WithoutCancel(ctx), ended); err != nil {
			au.notify("warning: the run's workspaces could not be freed: %v", err)
		}
	})
}
