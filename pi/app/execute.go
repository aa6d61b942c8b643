package app

// This file gives an execution its executors, functions and workspaces.

import (
	"context"
	"fmt"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/coding"
)

// The members of a run's Meta that the service keeps.
const (
	// RemoteKey marks a run as working on other machines. Such a run goes on only
	// with an executor that collects.
	RemoteKey = "temporal"

	scopeKey      = "scope"         // where the graph was discovered
	authorizedKey = "authorized"    // the graph and the folder that were consented to
	oneOffKey     = "oneOffSource"  // the Starlark of a graph that has no file
	inheritsKey   = "inheritsModel" // the model is the session's
	starterKey    = "startedBy"     // the session whose model started the run
)

// An Execution is one stretch of a run, from a start or a resume until it stops.
type Execution struct {
	RunID   string
	Graph   *ir.Graph
	Info    engine.Info
	Options engine.Options

	pi           pi.Options
	announcer    *announcer // or nil
	acceptsDrift bool
	// ownModel is true if Pi is configured for this run in particular, so no session's model applies.
	ownModel bool
	// knownUnset are the roles of which an earlier execution has said that they have no model.
	knownUnset []string
	// witness checks the results of agents, and memory finds earlier ones for all but the nodes to redo.
	witness  work.Witness
	memory   *reuse.Memory
	redo     []engine.Instance
	cleanups []func()
}

// Defer has a function called when the execution is over.
func (x *Execution) Defer(cleanup func()) { x.cleanups = append(x.cleanups, cleanup) }

// execute is the one place that builds engine.Options. It completes those of x,
// and calls run with them.
func (a *App) execute(ctx context.Context, x *Execution, au Audience, run func(engine.Options) error) error {
	defer func() {
		for _, cleanup := range x.cleanups {
			defer cleanup()
		}
	}()
	o := &x.Options
	if err := coding.CheckCurrent(x.Graph, o.Files); err != nil {
		return err
	}
	o.Functions = a.allFunctions()
	o.Observe = both(workflowOf(x.Graph).announcing(au), au.Observe)
	o.Progress = au.Progress
	if au.Person != nil {
		o.Ask = au.Person.Ask
	}
	openToOthers(o, au)
	if err := a.addBackground(ctx, x, au); err != nil {
		return err
	}
	if err := a.addExecutors(ctx, x, au); err != nil {
		return err
	}
	for _, adapt := range a.Adapters {
		if err := adapt(ctx, x); err != nil {
			return err
		}
	}
	if x.Info.Meta.Get(RemoteKey).Exists() && !o.Collects {
		const cause = "run %q does its work on Temporal's workers, which this program cannot reach"
		return refusef(CodeRemoteRun, cause, x.RunID).
			with(Remedy{Action: ActionResumeOnWorkers, Run: x.RunID}, Remedy{Action: ActionResumeLocally, Run: x.RunID})
	}
	a.addMemory(x, au)
	return run(*o)
}

// addExecutors gives an execution the scripted replies of a rehearsal, or else the real thing.
func (a *App) addExecutors(ctx context.Context, x *Execution, au Audience) (err error) {
	if x.Info.Rehearsal() {
		x.Options.Executor, err = rehearsal.New(x.Info.Replies, a.sandbox)
		return err
	}
	x.pi = a.Pi
	if configure := workflowOf(x.Graph).configure; configure != nil {
		if err := configure(a, x); err != nil {
			return err
		}
	}
	x.inheritModel(au.SessionModel, au.SessionThinking)
	x.addWorkspaces(ctx, au)
	if len(agentIDs(x.Graph)) > 0 { // beside an agent, starting the sandbox again costs nothing
		a.sandbox.Rest()
	}
	agents := pi.New(x.pi)
	x.Defer(func() { agents.Close() })
	x.witness = agents
	if au.AwaitsAnswers {
		x.restWhileIdle(agents)
	}
	if err := x.fillRoles(ctx, agents, au); err != nil {
		return err
	}
	x.Options.DefaultModel = func(ctx context.Context, dir string) string {
		found, _ := agents.Installation(ctx, dir) // the engine's check reports what is wrong
		return found.Model
	}
	x.Options.Executor = engine.Mux{ir.AgentNode: agents, ir.CommandNode: command.Executor{}, ir.CallNode: a.sandbox}
	return nil
}

// inheritModel gives the session's model, if there is one, to a run that has none of its own.
// The thinking level goes with the model.
func (x *Execution) inheritModel(model, thinking string) {
	inherits := x.Info.Model == "" || x.Info.Meta.Get(inheritsKey).Truthy()
	if model != "" && inherits && !x.ownModel {
		x.Info.Model = model
		x.Info.Meta = x.Info.Meta.With(inheritsKey, state.Bool(true))
	}
	if model != "" && x.Info.Model == model {
		x.Info.Thinking = thinking
	}
}

// addWorkspaces gives an execution private copies of the working tree, which it frees afterwards.
func (x *Execution) addWorkspaces(ctx context.Context, au Audience) {
	manager := workspace.New(x.Options.Files)
	manager.Lend = true
	x.Options.Workspaces = manager

	var ended *engine.Run
	observe := func(e *engine.Event, run *engine.Run) {
		if e.Type == engine.RunEnded {
			ended = run
		}
		au.notifyIgnored(e)
	}
	x.Options.Observe = both(observe, x.Options.Observe)
	x.Defer(func() {
		if ended == nil { // it was refused, or another process has taken it over
			return
		}
		leftovers, err := x.freeWorkspaces(context.WithoutCancel(ctx), manager, ended)
		for _, left := range leftovers {
			au.notify(UnfinishedWork{Node: left.Node(ended.ID), Path: left.Path})
		}
		if err != nil {
			au.notify(Warning{fmt.Errorf("the run's workspaces could not be freed: %w", err)})
		}
	})
}

// notifyIgnored tells of the ignored files in the work of a node that has just ended, which are easily lost.
func (au Audience) notifyIgnored(e *engine.Event) {
	if kept := e.Changes.Get("ignored"); kept.Exists() {
		au.notify(IgnoredFilesKept{string(e.Instance), kept.Texts(), e.Changes.Get("archive").Text()})
	}
	if added := e.Changes.Get("forceAdded"); added.Exists() && e.Error == nil {
		au.notify(FilesForceAdded{string(e.Instance), added.Texts()})
	}
}

// freeWorkspaces removes the copies that a run no longer needs, and returns the work that is left.
func (x *Execution) freeWorkspaces(
	ctx context.Context, m *workspace.Manager, run *engine.Run,
) ([]workspace.Leftover, error) {
	if x.Options.Store == nil { // all of its copies are about to go
		return m.Abandon(ctx, run.Info.Dir)
	}
	if err := m.Tidy(ctx, run); err != nil {
		return nil, err
	}
	return m.Copies()
}
