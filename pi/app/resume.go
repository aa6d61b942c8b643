package app

// This file carries on with stored runs.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// A Resumption asks to carry on with a run.
type Resumption struct {
	Run     string // an id, or a unique prefix
	Answers []engine.Answer
	Limits  state.Value // by their JSON names
	// RetryFailed reruns handled failures: in place in a ready graph, and
	// otherwise in a fork, which is then the run returned.
	RetryFailed bool

	// Graph, a name or a path, is where the run's source is now.
	Graph string
	// ForceGraph takes the source though it has changed. StoredGraph does not look at it.
	ForceGraph, StoredGraph bool

	// Model, Dir and Replies replace the run's, if set.
	Model, Dir string
	Replies    state.Value
	// AcceptDrift carries on with the coding workflow under another model, or after an outside edit.
	AcceptDrift bool

	// ByModel is true if a model is known to be asking, with no person to confirm.
	// It may then not answer a gate, waive a check or raise a limit, except in a rehearsal.
	ByModel bool

	// again is true if the run was asked for as if new, so open gates are asked and not listed.
	again bool
}

// Resume is like [App.Start] for a stored run. If the run is completed, or is
// paused and given nothing new, it is returned as it stands.
//
// If the run is live, its process is given the answers, and the error is [*Delivered].
// Without answers, a live run is refused with RUN_LEASE_HELD.
func (a *App) Resume(ctx context.Context, r Resumption, au Audience) (*engine.Run, error) {
	if r.Limits.Exists() {
		if err := ir.CheckLimits(r.Limits); err != nil {
			return nil, engine.AsFailure(err, engine.CodeInvalidInput)
		}
	}
	if err := a.checkDir(r.Dir); err != nil {
		return nil, err
	}
	id, err := a.runToChange(r.Run, abbreviates)
	if err != nil {
		return nil, err
	}
	if len(r.Answers) > 0 {
		return a.answer(ctx, id, r, au)
	}
	return a.resumeHere(ctx, id, r, au)
}

// resumeHere claims a run, and executes it in this process.
func (a *App) resumeHere(ctx context.Context, id string, r Resumption, au Audience) (*engine.Run, error) {
	choose := func(run *engine.Run) (*Source, error) { return a.chooseGraph(ctx, run, r) }
	run, err := a.carryOn(ctx, id, r, au, choose)
	if !engine.HasCode(err, journal.CodeMirrorOnly) {
		return run, err
	}
	if err := a.moveIn(ctx, id, r); err != nil {
		return nil, err
	}
	return a.carryOn(ctx, id, r, au, choose)
}

// carryOn resumes a run that has a journal, with the graph that choose returns.
func (a *App) carryOn(ctx context.Context, id string, r Resumption, au Audience, choose func(*engine.Run) (*Source, error)) (*engine.Run, error) {
	if run := a.atRest(id, r, au); run != nil {
		if _, err := choose(run); err != nil {
			return nil, err
		}
		if run.Status == engine.Completed && !r.again && !r.StoredGraph {
			a.warnIfStale(ctx, run, au)
		}
		// The journal is the authority, so a folder that is read-only or busy still gives the run.
		_ = a.Journal.MendMirror(run)
		return run, nil
	}
	w, run, err := a.Journal.Claim(id)
	if err != nil {
		return nil, a.explain(id, err)
	}
	for _, warning := range w.Warnings() {
		au.notify("warning: %s [%s]", warning.Message, warning.Code)
	}
	source, err := choose(run)
	if err != nil {
		return a.release(w, run, false, err)
	}
	if r.Replies.Exists() && !run.Info.Rehearsal() {
		return a.release(w, run, false, engine.Failf(CodeNotRehearsal, "run %q is real, so it cannot take replies from a file", id))
	}
	if r.ByModel && !run.Info.Rehearsal() && (len(r.Answers) > 0 || r.ForceGraph || r.AcceptDrift) {
		return a.release(w, run, false, NeedsPerson("answer a gate or override a check"))
	}
	if r.ByModel && !run.Info.Rehearsal() && run.Limits.With(r.Limits).Exceed(run.Limits) {
		return a.release(w, run, false, NeedsPerson("raise a limit"))
	}
	if r.RetryFailed && !hasHandledFailure(run) {
		r.RetryFailed = false
		au.notify("No failure was handled, so there is none to retry.")
	}

	x := &Execution{Graph: source.Graph, Info: source.origin(run.Info.Meta)}
	x.Info.Dir, x.Info.Model, x.Info.Replies = run.Info.Dir, cmp.Or(r.Model, run.Info.Model), r.Replies.Or(run.Info.Replies)
	if r.Dir != "" {
		x.Info.Dir = a.Site.Abs(r.Dir)
	}
	if !r.RetryFailed || run.Graph.Ready {
		step := engine.AllSteps
		if r.RetryFailed {
			step = engine.AtRetry
		}
		if err := a.checkForced(run, step, source, r.RetryFailed, au); err != nil {
			return a.release(w, run, false, err)
		}
	}
	if run.Status != engine.Completed || r.RetryFailed {
		if err := a.authorize(ctx, source, &x.Info, au); err != nil {
			return a.release(w, run, false, err)
		}
	}
	with := engine.Resumption{Answers: r.Answers, Limits: r.Limits, RetryFailed: r.RetryFailed, Graph: source.Graph, Info: x.Info}
	with.AcceptDrift = r.AcceptDrift
	with.Info.Replies = r.Replies // which may be large, so are stored again only if they change
	if !r.RetryFailed || run.Graph.Ready {
		return a.resumeWith(ctx, w, run, with, x, au)
	}

	// The source stays claimed meanwhile, so that two retries do not both pay.
	defer w.Close(run)
	fw, fork, err := a.Journal.Fork(id, engine.Forking{RetryFailed: true})
	if err != nil {
		return nil, err
	}
	au.notify("Retrying in the fork %s; run %s stays as it is.", fork.ID, id)
	with.RetryFailed = false
	if err := a.checkForced(fork, engine.AllSteps, source, true, au); err != nil {
		return nil, errors.Join(err, fw.Close(fork), a.Journal.Delete(fork.ID))
	}
	retried, err := a.resumeWith(ctx, fw, fork, with, x, au)
	if _, began := errors.AsType[*Fault](err); err != nil && !began {
		err = errors.Join(err, a.Journal.Delete(fork.ID))
	}
	return retried, err
}

func (a *App) resumeWith(ctx context.Context, w *journal.Writer, run *engine.Run, with engine.Resumption, x *Execution, au Audience) (*engine.Run, error) {
	before := run.Events
	ctx, x.RunID, x.Options.Store, x.Options.Files = w.Context(ctx), run.ID, w, w
	err := a.execute(ctx, x, au, func(o engine.Options) error {
		with.Info.Meta = x.Info.Meta // as the adapters left it
		return engine.Resume(ctx, run, with, o)
	})
	return a.release(w, run, run.Events > before, err)
}

// atRest returns the run if resuming it would do nothing, so that looking at it
// takes no lease from someone who has an answer. Errors are left for the claim.
func (a *App) atRest(id string, r Resumption, au Audience) *engine.Run {
	if len(r.Answers) > 0 || r.Limits.Exists() || r.RetryFailed || r.ForceGraph || r.AcceptDrift || r.Dir != "" || !r.again && (r.Model != "" || r.Replies.Exists()) {
		return nil
	}
	entry, err := a.Journal.Stat(id)
	waits := entry.Status == engine.Interrupted && (!r.again || au.Person == nil)
	if err != nil || entry.Liveness != journal.Idle || !waits && entry.Status != engine.Completed {
		return nil
	}
	run, err := a.Journal.Load(id)
	if err != nil || run.Status != entry.Status || slices.ContainsFunc(run.Gates(), func(g engine.Gate) bool { return g.Expired(time.Now()) }) {
		return nil
	}
	return run
}

// HasFailedWork reports whether a run has completed with a gap that a retry may fill.
func HasFailedWork(run *engine.Run) bool {
	return slices.ContainsFunc(run.Gaps(), func(g engine.Gap) bool { return g.Kind == engine.FailureGap && !g.Allowed })
}

func hasHandledFailure(run *engine.Run) bool {
	return slices.ContainsFunc(run.Warnings(), func(w engine.Warning) bool {
		return w.Code == engine.WarnHandledFailures || w.Code == engine.WarnFailedItems
	})
}

// chooseGraph returns the graph with which a run goes on.
func (a *App) chooseGraph(ctx context.Context, run *engine.Run, r Resumption) (source *Source, err error) {
	source = sourceOf(run)
	over := run.Status == engine.Completed && !(r.RetryFailed && hasHandledFailure(run))
	if over && r.Graph == "" && !r.ForceGraph {
		return source, nil
	}
	if r.Graph != "" {
		source, err = a.Graph(ctx, r.Graph)
	} else {
		source, err = a.reload(ctx, source, r.StoredGraph)
	}
	switch {
	case err != nil:
		return nil, err
	case r.ForceGraph && !over:
		return Valid(source, nil)
	case source.Graph == nil || source.Graph.Hash() != run.Graph.Hash():
		return nil, a.graphChanged(run, source, r.RetryFailed)
	}
	return source, nil
}

// reload reads a stored graph's file again, unless it is to be kept or is gone.
func (a *App) reload(ctx context.Context, stored *Source, keep bool) (*Source, error) {
	if stored.Scope == discover.Project {
		project := filepath.Join(stored.File, "..", "..", "..")
		if trust, err := a.Site.Trust(project); err != nil {
			return nil, err
		} else if trust.Decision == discover.No {
			return nil, engine.Failf(CodeNotTrusted, "the run's graph comes from %s, which %s says not to trust", project, trust.File)
		}
	}
	// What came through a pipe, such as /dev/stdin, cannot be read again.
	if info, err := os.Stat(stored.File); keep || errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return stored, nil
	}
	current := a.Load(ctx, stored.File)
	current.Scope = stored.Scope
	return current, nil
}

// moveIn gives a journal to a run that has only a mirror.
func (a *App) moveIn(ctx context.Context, id string, r Resumption) error {
	mirror, err := a.Journal.Mirror(id)
	if err != nil {
		return err
	}
	var source *Source
	s := mirror.Run
	if r.Graph != "" {
		source, err = a.Graph(ctx, r.Graph)
	} else if source, err = Valid(a.Find(ctx, s.GraphName)); err != nil {
		err = fmt.Errorf("run %q has only a mirror, so it needs --graph or a discovered graph, and %w", id, err)
	}
	if err != nil {
		return err
	}
	if source.Graph.Hash() != s.GraphHash && !r.ForceGraph {
		return engine.Failf(engine.CodeGraphChanged, "%s is not the graph that run %q began with: its hash is %.12s, not %.12s\n"+
			"Name that graph with --graph, or carry on with this one with --force-graph-version.", source.File, id, source.Graph.Hash(), s.GraphHash)
	}
	info := source.origin(state.Value{})
	info.Dir = a.Site.Dir
	w, run, err := a.Journal.Import(id, source.Graph, info)
	if err != nil {
		return err
	}
	return w.Close(run)
}

// explain adds to the error of a damaged run what can still be done with it.
func (a *App) explain(id string, err error) error {
	if !engine.HasCode(err, journal.CodeCorrupt) {
		return err
	}
	step := 0
	good, _ := a.Journal.Follow(id).Poll(func(e *engine.Event, r *engine.Run) { // it fails as the caller did
		if e.Type == engine.StepCommitted && e.Instance == "" {
			step = r.Step()
		}
	})
	ways := "To remove the run: " + a.Command("delete", id)
	if good != nil {
		ways = "To start a new run from the last sound step: " + a.Command("fork", id, "--step", strconv.Itoa(step)) + "\n" + ways
	}
	return fmt.Errorf("%w\n%s", err, ways)
}
