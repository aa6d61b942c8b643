package app

// This file finds out whether a run can do without the Pi session that it is working in.

import (
	"context"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
)

// CheckAlone reports why a Pi that is started afresh could not run the agents of a run with this
// graph and info, as when only the calling session has a model or its key. It spends no token.
func (a *App) CheckAlone(ctx context.Context, g *ir.Graph, info engine.Info) error {
	if info.Rehearsal() {
		return nil
	}
	x := &Execution{Graph: g, Info: info, pi: a.Pi}
	x.pi.Session = nil
	x.pi.Model = state.Value{}
	if configure := workflowOf(g).configure; configure != nil {
		if err := configure(a, x); err != nil {
			return err
		}
	}
	agents := pi.New(x.pi)
	defer agents.Close()
	return agents.Check(ctx, g, x.Info)
}
