package engine

// This file is the front door: it checks a request, and hands it to a runner.

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// Options are the surroundings of one execution. The zero value runs set and
// human nodes in memory.
type Options struct {
	// Executor runs agents, commands, and calls that have source. In a rehearsal
	// it also stands in for functions that have effects or are not in Functions.
	Executor Executor
	// Functions are all that call nodes can name. See [Function].
	Functions map[string]Function
	// Workspaces is needed if a node has a workspace. A rehearsal does not use it.
	Workspaces Workspaces

	// DefaultModel, if set, names the model that agents in dir use when none is given.
	// It is for a function that must pin the model of its run. See [Execution].
	DefaultModel func(ctx context.Context, dir string) string

	// Store keeps the events. With nil, only the Run does.
	Store Store
	// Files keeps conversations and artifacts. With nil, a temporary folder
	// does, and artifacts are left there for the caller.
	Files Files

	// Recall finds earlier results for a rerun, and for agents with cache. Tree names the state of the
	// working tree, which is recorded around effects. Package reuse sets both.
	Recall work.Recaller
	Tree   func(context.Context) string

	// Control, if set, takes orders, such as answers and cancels, from other goroutines.
	Control *Control
	// Ask puts a gate to a person while other nodes run, one gate at a time, and
	// should return when ctx ends, as it does once the gate is answered through
	// Control. After an answer that the gate does not accept it is called again.
	// An error leaves the gate open, as a nil Ask leaves all.
	Ask func(ctx context.Context, gate Gate) (Answer, error)
	// Tell is called when Ask has returned, if the person should hear why their
	// answer was not taken, or why the question was withdrawn.
	Tell func(why *Failure)
	// Observe is called with each event, in order and once it is stored, on the
	// goroutine that called Start or Resume. The run may be some events ahead.
	// It must keep neither, and holds the run up while it lasts.
	Observe func(*Event, *Run)
	// Progress is called with live output, from any goroutine.
	Progress func(Instance, Progress)

	// MaxWait is the longest that the run waits for a model which answers nothing meanwhile. Rather than
	// wait longer, it pauses: see [Run.ResumeAt]. Zero means [DefaultMaxWait], and less means not at all.
	MaxWait time.Duration
	// AwaitsAnswers keeps a run that has only gates left from pausing, until nothing has happened
	// for MaxWait. The answers must come through Control.
	AwaitsAnswers bool
	// HandOver gives the order [Control.HandOver] before any work starts. So the execution only
	// makes its checks, and records what it was asked.
	HandOver bool
	// NoBackoff retries at once, and waits for no provider.
	NoBackoff bool
	// Collects says that the executor's work outlives this process. It is then
	// handed work that is both Continued and Unsafe, which otherwise fails with
	// OUTCOME_UNKNOWN, and must collect its outcome without running it again.
	Collects bool
	// Queues says that the executor may keep work waiting. It then applies each
	// node's timeout itself, with [Work.Timed], so that the wait does not count.
	Queues bool
}

// DefaultMaxWait is the default of [Options.MaxWait].
const DefaultMaxWait = 15 * time.Minute

// A Launch is what a new run starts with.
type Launch struct {
	RunID string      // default: a new UUID
	Input state.Value // an object, or missing
	Info  Info        // Dir defaults to the working directory
	// Limits overrides members of the graph's limits, by their JSON names.
	Limits state.Value
	// Until is a node or an item after which the run pauses. See [Run.StoppedAfter].
	Until Instance
	// Rerun is set by package reuse.
	Rerun *event.Rerun
	// AllowMissingInput starts the run though a node reads input that it lacks,
	// which is otherwise refused with MISSING_INPUT. It is for tests of a graph.
	AllowMissingInput bool
}

// Start runs a valid graph until it ends, pauses at a gate, or ctx ends, which
// cancels it. A run that fails is no error: see [Run.Status].
//
// An error with a nil run is a refusal or ctx's, and nothing was recorded. An error
// with a run is the store's, and the stored run is as a crash would have left it.
func Start(ctx context.Context, g *ir.Graph, l Launch, o Options) (*Run, error) {
	if l.Info.Dir == "" {
		l.Info.Dir, _ = os.Getwd() // without one, paths are relative to the process's
	}
	if err := machine.CheckStart(g, l.Input, l.AllowMissingInput); err != nil {
		return nil, err
	}
	if l.Until != "" && !Instance("").Holds(g, l.Until) {
		return nil, Failf(CodeInvalidInput, "graph %q has no node %q to stop after", g.Name, l.Until)
	}
	var unavailable *Failure
	x := &Execution{Graph: g, Info: l.Info, Input: l.Input, Options: &o}
	if err := o.check(ctx, x); err != nil {
		unavailable = AsFailure(err, "")
		if unavailable.Code != CodeUnavailable {
			return nil, err
		}
	}
	r := &Run{Graph: g}
	setup := &Setup{
		Format:    Format,
		RunID:     cmp.Or(l.RunID, uuid.NewString()),
		Graph:     g.Doc,
		Input:     l.Input,
		Info:      x.Info,
		Limits:    l.Limits,
		Until:     l.Until,
		Rerun:     l.Rerun,
		Artifacts: o.artifacts(),
	}
	return r, execute(ctx, r, &o, Event{Type: RunStarted, Setup: setup}, nil, unavailable)
}

// A Resumption is what changes when a run is resumed.
type Resumption struct {
	Answers []Answer
	// Limits overrides members of the graph's limits, by their JSON names, for good.
	Limits state.Value
	// Graph replaces the run's own.
	Graph *ir.Graph
	// Retry goes back to handled failures. Package reuse makes it.
	Retry *event.Rerun
	// Info replaces each field that it sets. It cannot make a run a rehearsal.
	Info Info
	// AcceptDrift tells functions to carry on though the surroundings have changed. See [Execution].
	AcceptDrift bool
}

// Resume carries on with a run that is paused, failed, cancelled or crashed,
// as [Start] does. Failed nodes get a fresh set of attempts, and nothing that
// succeeded runs again. With a completed run it does nothing. A refusal leaves
// the run as it was.
func Resume(ctx context.Context, r *Run, with Resumption, o Options) error {
	plan, err := o.planResume(ctx, r, with)
	if err != nil || plan == nil {
		return err
	}
	return execute(ctx, r, &o, Event{Type: RunResumed, Setup: plan.Setup}, plan.Answers, nil)
}

// CheckResume returns the refusal that [Resume] would give, if any. It records and starts nothing.
func CheckResume(ctx context.Context, r *Run, with Resumption, o Options) error {
	_, err := o.planResume(ctx, r, with)
	return err
}

// planResume makes the checks of a resume, and returns how it begins, or nil if there is nothing to do.
func (o *Options) planResume(ctx context.Context, r *Run, with Resumption) (*machine.Plan, error) {
	change := machine.Change{Graph: with.Graph, Answers: with.Answers, Retry: with.Retry}
	plan, err := machine.PlanResume(r, change, disk.Reader(o.Files), time.Now())
	if err != nil || plan == nil {
		return nil, err
	}
	if (r.Rerun != nil || with.Retry != nil) && o.Recall == nil {
		return nil, Failf(CodeNoExecutor, "run %q reuses earlier results, and this program cannot find them", r.ID)
	}
	setup := plan.Setup
	setup.Info = with.Info
	setup.Limits = with.Limits
	setup.Artifacts = o.artifacts()
	info := r.Info.With(with.Info)
	x := &Execution{Graph: plan.Graph, Info: info, Input: r.Input, Run: r, AcceptDrift: with.AcceptDrift, Options: o}
	if err := o.check(ctx, x); err != nil {
		return nil, err
	}
	if x.Info.Model != info.Model || !state.Equal(x.Info.Meta, info.Meta) {
		setup.Info.Model = x.Info.Model
		setup.Info.Thinking = x.Info.Thinking
		setup.Info.Meta = x.Info.Meta
	}
	return plan, nil
}

func (o *Options) artifacts() string {
	if o.Files == nil {
		return ""
	}
	return o.Files.Dir(Artifacts)
}

// check opens the functions, and finds what would keep the graph from running, before anything is spent.
func (o *Options) check(ctx context.Context, x *Execution) (err error) {
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ctx.Err() // a check that was cut short has found nothing
		}
	}()
	o.Functions, err = x.openFunctions(ctx)
	if err != nil {
		return err
	}
	var isolated *ir.Node
	x.Graph.Walk(func(n *ir.Node) {
		if n.Workspace != nil {
			isolated = n
		}
	})
	if isolated != nil && !x.Info.Rehearsal() {
		if o.Workspaces == nil {
			return Failf(CodeNoExecutor, "node %q has a workspace, and this program makes none", isolated.ID)
		}
		err = o.Workspaces.Check(ctx, x.Info.Dir)
	}
	if err != nil {
		return err
	}
	if o.Executor == nil {
		o.Executor = Mux{}
	}
	return o.Executor.Check(ctx, x.Graph, x.Info)
}
