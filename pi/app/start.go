package app

// This file starts runs.

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

// A Launch asks for a run.
type Launch struct {
	// Graph is what [App.Start] runs. [App.Run] fills it in.
	Graph *Source
	// Input is an object, such as [Task] makes, or is missing.
	Input state.Value
	// Set changes members of the input, in order.
	Set []Setting
	// Redo names the nodes and items that take no earlier result, from a rerun or from the cache.
	Redo []engine.Instance
	// Until is a node or an item after which the run pauses.
	Until engine.Instance
	// RunID defaults to a new UUID. If that run exists, with the same graph and
	// input, it is resumed, so a job that is started twice is paid for once.
	RunID string
	// Model is for the agents that name none. The default is Pi's.
	Model string
	// ModelFor gives models to roles, such as "fast" for the model "@fast", and to agents by their ids.
	// A name that is both stands for both, and "@fast" for the role alone. Other roles take their
	// models from modelRoles in Pi's settings.
	ModelFor map[string]string
	// FallbackModels carry on, after an agent's own, while its model is out of quota or refused.
	FallbackModels []string
	// MaxWait is [engine.Options.MaxWait]. It holds for this execution only.
	MaxWait time.Duration
	// Limits replace the graph's, by their JSON names.
	Limits state.Value
	// Dir is the folder in which the run works. The default is the site's, and a
	// run that exists is then resumed only if that is its folder.
	Dir string
	// Replies, if it exists, makes the run a rehearsal.
	Replies state.Value
	// NoCheckpoint stores nothing, so the run cannot pause, be resumed or be inspected.
	NoCheckpoint bool

	// earlier has the results of the run that is rerun, or is nil.
	earlier *reuse.Ledger
}

// Run runs a graph, given by its path or its discovered name, with nobody in
// attendance, and returns its result. The graph's policy must allow that.
//
// The error is nil only if the run succeeded. It is an [*Unfinished] if the run
// failed, paused, was cancelled, is flagged or has gaps, and otherwise as for [App.Start].
func (a *App) Run(ctx context.Context, graph string, l Launch) (result state.Value, err error) {
	l.Graph, err = a.Graph(ctx, graph)
	if err != nil {
		return state.Value{}, err
	}
	run, err := a.Start(ctx, l, Audience{})
	if err != nil {
		return state.Value{}, err
	}
	outcome, err := OutcomeOf(run)
	if err != nil {
		return state.Value{}, err
	}
	if outcome.Verdict != Succeeded {
		return state.Value{}, &Unfinished{outcome}
	}
	return outcome.Summary.Result, nil
}

// Start runs a graph until it ends, pauses or ctx is cancelled. A run that fails is no
// error here: see [OutcomeOf]. An error is a refusal, with nothing recorded, or a [Fault].
func (a *App) Start(ctx context.Context, l Launch, au Audience) (*engine.Run, error) {
	x, err := a.newExecution(ctx, &l)
	if err != nil {
		return nil, err
	}
	if l.RunID != "" {
		if _, err := a.Journal.Stat(l.RunID); err == nil {
			return a.startAgain(ctx, l, au)
		}
	}
	if err := a.authorize(ctx, l.Graph, &x.Info, au, false); err != nil {
		return nil, err
	}
	if l.NoCheckpoint {
		files, err := a.Journal.Transient(x.RunID)
		if err != nil {
			return nil, err
		}
		defer files.Close()
		x.Options.Files = files
		run, err := a.executeNew(ctx, x, l, au)
		return a.conclude(x, au, run, err)
	}

	w, err := a.Journal.Create(x.RunID)
	if engine.HasCode(err, journal.CodeExists) { // another process was quicker
		return a.startAgain(ctx, l, au)
	}
	if err != nil {
		return nil, err
	}
	x.Options.Store = w
	x.Options.Files = w
	run, err := a.executeNew(w.Context(ctx), x, l, au)
	run, err = release(w, run, run != nil, err)
	return a.conclude(x, au, run, err)
}

// newExecution checks a launch, gives it its final input, and returns its execution.
func (a *App) newExecution(ctx context.Context, l *Launch) (_ *Execution, err error) {
	if err := a.checkLaunch(ctx, *l); err != nil {
		return nil, err
	}
	l.Input, err = withSettings(l.Graph.Graph, l.Input.Or(state.Object()), l.Set)
	if err != nil {
		return nil, err
	}
	x := &Execution{RunID: cmp.Or(l.RunID, uuid.NewString()), Graph: l.Graph.Graph, Info: l.Graph.origin(state.Value{})}
	x.Info.Dir = a.Site.Abs(l.Dir)
	x.Info.Model = l.Model
	x.Info.Replies = l.Replies
	x.Options.MaxWait = l.MaxWait
	x.redo = l.Redo
	if l.earlier != nil {
		x.inheritFrom(l.earlier.Run.Info)
	}
	return x, x.chooseModels(l.ModelFor, l.FallbackModels)
}

func (l *Launch) forEngine(x *Execution) engine.Launch {
	return engine.Launch{RunID: x.RunID, Input: l.Input, Info: x.Info, Limits: l.Limits, Until: l.Until}
}

func (a *App) executeNew(ctx context.Context, x *Execution, l Launch, au Audience) (*engine.Run, error) {
	a.noteStarter(x)
	var run *engine.Run
	err := a.execute(ctx, x, au, func(o engine.Options) (err error) {
		launch := l.forEngine(x)
		if l.earlier != nil {
			if l.earlier.Run.Info.Meta.Get(RemoteKey).Exists() && !o.Collects && !x.Info.Rehearsal() {
				const cause = "run %q did its work on Temporal's workers, which this program cannot reach"
				return refusef(CodeRemoteRun, cause, l.earlier.Of)
			}
			launch.Rerun, err = x.memory.Draw(ctx, l.earlier, launch)
			if err != nil {
				return err
			}
		}
		run, err = engine.Start(ctx, x.Graph, launch, o)
		return err
	})
	return run, err
}

// checkLaunch refuses a launch that makes no sense, or that is not the caller's to ask for.
func (a *App) checkLaunch(ctx context.Context, l Launch) error {
	if l.Graph == nil {
		return refusef(CodeUsage, "the launch has no graph")
	}
	if err := l.Graph.Err(); err != nil {
		return err
	}
	if gate := firstGate(l.Graph.Graph); l.NoCheckpoint && gate != nil {
		const cause = "node %q can pause the run, so graph %q cannot run without checkpoints"
		return refusef(CodeCheckpointRequired, cause, gate.ID, l.Graph.Graph.Name)
	}
	if err := a.checkDir(l.Dir); err != nil {
		return err
	}
	if err := checkLimits(l.Limits); err != nil {
		return err
	}
	if err := checkRedo(l.Graph.Graph, l.Redo); err != nil {
		return err
	}
	if l.NoCheckpoint && l.Until != "" {
		return refusef(CodeCheckpointRequired, "a run that stops after a node needs checkpoints, to go on from there")
	}
	limits := l.Graph.Graph.Limits
	return a.permitAll(ctx, nil, map[Action]bool{
		ActionRaiseLimit: !l.Replies.Exists() && limits.With(l.Limits).Exceed(limits),
		ActionModelFor:   len(l.ModelFor) > 0,
		ActionFallback:   len(l.FallbackModels) > 0,
		ActionMaxWait:    l.MaxWait != 0,
		ActionStart:      !l.Replies.Exists(),
		ActionRehearse:   l.Replies.Exists(),
		ActionNameRun:    l.RunID != "",
		ActionRedo:       len(l.Redo) > 0 && !l.Replies.Exists(),
		ActionUntil:      l.Until != "",
	})
}

// checkLimits refuses limits that are given, and that a graph could not have.
func checkLimits(limits state.Value) error {
	if !limits.Exists() {
		return nil
	}
	if err := ir.CheckLimits(limits); err != nil {
		return engine.AsFailure(err, engine.CodeInvalidInput)
	}
	return nil
}

// release closes a run's writer after an execution, which began or was refused.
func release(w *journal.Writer, run *engine.Run, began bool, err error) (*engine.Run, error) {
	err = cmp.Or(err, w.Close(run))
	switch {
	case err == nil:
		return run, nil
	case began:
		return nil, &Fault{RunID: w.ID(), Err: err}
	}
	return nil, err
}

func firstGate(g *ir.Graph) (gate *ir.Node) {
	g.Walk(func(n *ir.Node) {
		if gate == nil && n.Type == ir.HumanNode {
			gate = n
		}
	})
	return gate
}

// startAgain resumes the run that a launch names, if it is the same job.
func (a *App) startAgain(ctx context.Context, l Launch, au Audience) (*engine.Run, error) {
	r := Resumption{
		Limits:         l.Limits,
		Model:          l.Model,
		ModelFor:       l.ModelFor,
		FallbackModels: l.FallbackModels,
		MaxWait:        l.MaxWait,
		Dir:            l.Dir,
		Replies:        l.Replies,
		again:          true,
	}
	run, err := a.carryOn(ctx, l.RunID, r, au, func(run *engine.Run) (*Source, error) {
		raises := map[Action]bool{ActionRaiseLimit: run.Limits.With(l.Limits).Exceed(run.Limits)}
		return l.Graph, cmp.Or(a.checkSameJob(run, l), a.permitAll(ctx, run, raises))
	})
	if engine.HasCode(err, journal.CodeMirrorOnly) {
		return nil, idTaken(l.RunID, "has only a mirror")
	}
	return run, err
}

func (a *App) checkSameJob(run *engine.Run, l Launch) error {
	switch {
	case l.Dir == "" && !sameFolder(run.Info.Dir, a.Site.Dir):
		return refusef(CodeRunIDTaken, "run %q exists, and works in another folder: %s", l.RunID, run.Info.Dir).
			with(Remedy{Action: ActionNameRun}, Remedy{Action: ActionChangeDir})
	case run.Graph.Hash() != l.Graph.Graph.Hash():
		return a.graphChanged(run, l.Graph, false)
	case !state.Equal(run.Input.Or(state.Object()), l.Input):
		return idTaken(l.RunID, "has another input")
	case run.Info.Rehearsal() && !l.Replies.Exists():
		return idTaken(l.RunID, "is a rehearsal")
	case !run.Info.Rehearsal() && l.Replies.Exists():
		return idTaken(l.RunID, "is no rehearsal")
	}
	return nil
}

func idTaken(id, why string) error {
	return refusef(CodeRunIDTaken, "run %q exists, and %s", id, why).
		with(Remedy{Action: ActionNameRun}).
		with(Remedy{Action: ActionResume, Run: id}).
		with(Remedy{Action: ActionDelete, Run: id})
}

// checkDir refuses a working folder that was named, and is not there.
func (a *App) checkDir(dir string) error {
	if dir != "" && command.CheckDir(a.Site.Abs(dir)) != nil {
		return refusef(CodeUsage, "there is no folder %s to work in", dir)
	}
	return nil
}

// sameFolder reports whether two paths lead to one folder, perhaps through links.
func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
