package app

// This file carries on with stored runs.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

// A Resumption asks to carry on with a run.
type Resumption struct {
	Run     string // an id, or a unique prefix
	Answers []engine.Answer
	Limits  state.Value // by their JSON names
	// RetryFailed runs handled failures again, and what depends on them: in place in a
	// ready graph, and otherwise in a fork, which is then the run returned.
	RetryFailed bool

	// Graph, a name or a path, is where the run's source is now.
	Graph string
	// ForceGraph takes the source though it has changed. StoredGraph does not look at it.
	ForceGraph, StoredGraph bool

	// Model, Dir and Replies replace the run's, if set.
	Model, Dir string
	Replies    state.Value
	// ModelFor is added to the run's, and FallbackModels replace them. These and MaxWait are as in a [Launch].
	ModelFor       map[string]string
	FallbackModels []string
	MaxWait        time.Duration
	// AcceptDrift carries on with the coding workflow under another model, or after an outside edit.
	AcceptDrift bool

	// guidance is what was given as an answer to a run that has no gate open, and takes guidance.
	guidance string
	// again is true if the run was asked for as if new, so open gates are asked and not listed.
	again bool
	// vouched is true if a person has just stood behind this request of a model's.
	vouched bool
	// kept has the results that a retry need not repeat.
	kept *reuse.Ledger
	// redo is [Launch.Redo], for the process that a new run is detached to.
	redo []engine.Instance
}

// A graphChooser returns the graph with which a run is to go on, or a refusal.
type graphChooser func(*engine.Run) (*Source, error)

// Resume is like [App.Start] for a stored run. If the run is completed, or is
// paused only at gates and given nothing new, it is returned as it stands.
//
// If the run is live, its process is given the answers, and the error is [*Delivered].
// Without answers, a live run is refused with RUN_LEASE_HELD.
func (a *App) Resume(ctx context.Context, r Resumption, au Audience) (*engine.Run, error) {
	if err := checkLimits(r.Limits); err != nil {
		return nil, err
	}
	if err := a.checkDir(r.Dir); err != nil {
		return nil, err
	}
	id, err := a.runToChange(r.Run, abbreviates)
	if err != nil {
		return nil, err
	}
	run, err := a.resume(ctx, id, r, au)
	if !engine.HasCode(err, journal.CodeMirrorOnly) {
		return run, err
	}
	if err := a.importMirror(ctx, id, r); err != nil {
		return nil, err
	}
	return a.resume(ctx, id, r, au)
}

// resume is [App.Resume] for a run that has a journal.
func (a *App) resume(ctx context.Context, id string, r Resumption, au Audience) (*engine.Run, error) {
	choose := func(run *engine.Run) (*Source, error) { return a.chooseGraph(ctx, run, r) }
	consents := au.Yes && a.model == nil && len(r.Answers) == 0 && !r.RetryFailed
	if a.model == nil && len(r.Answers) == 0 && !consents {
		return a.carryOn(ctx, id, r, au, choose)
	}
	// A replay may take long, so all that is decided before the claim shares this one.
	stored, err := a.Journal.Load(id)
	if err != nil {
		return nil, a.explain(id, err)
	}
	r = r.asGuidance(stored)
	if a.model != nil {
		source, err := a.permitResumption(ctx, stored, &r)
		if err != nil {
			return nil, err
		}
		if r.ForceGraph { // the file is not read again, so what runs is what the person was shown
			choose = func(*engine.Run) (*Source, error) { return source, nil }
		}
	}
	if consents {
		r.Answers = consentTo(stored)
	}
	if len(r.Answers) > 0 {
		return a.answer(ctx, stored, r, au, choose)
	}
	return a.carryOn(ctx, id, r, au, choose)
}

// permitResumption holds a model's request to the table of actions, and returns the graph that it
// leads to. It takes no lease, since a person may be slow to vouch. It ties each answer to its gate.
func (a *App) permitResumption(ctx context.Context, run *engine.Run, r *Resumption) (*Source, error) {
	err := a.permitAll(ctx, run, map[Action]bool{
		ActionResume:      true,
		ActionRetryFailed: r.RetryFailed,
		ActionRaiseLimit:  run.Limits.With(r.Limits).Exceed(run.Limits),
		ActionStoredGraph: r.StoredGraph,
		ActionLocateGraph: r.Graph != "",
		ActionAcceptDrift: r.AcceptDrift,
		ActionChangeModel: r.Model != "",
		ActionChangeDir:   r.Dir != "",
		ActionModelFor:    len(r.ModelFor) > 0,
		ActionFallback:    len(r.FallbackModels) > 0,
		ActionMaxWait:     r.MaxWait != 0,
	})
	if err != nil {
		return nil, err
	}
	source, err := a.chooseGraph(ctx, run, *r)
	if err != nil {
		return nil, err
	}
	if source.Graph.Hash() != run.Graph.Hash() {
		proposal := Proposal{Action: ActionForceGraph, RunID: run.ID, Run: run, Since: run.Updated, Graph: source}
		by, err := a.permit(ctx, proposal)
		if err != nil {
			return nil, err
		}
		r.vouched = by != ""
	}
	r.Answers = slices.Clone(r.Answers)
	for i := range r.Answers {
		by, err := a.permitAnswer(ctx, run, &r.Answers[i])
		if err != nil {
			return nil, err
		}
		if by != "" {
			r.Answers[i].By = by
			r.vouched = true
		}
	}
	return source, nil
}

// permitAnswer is [App.permit] for an answer, which it ties to the gate that is open now.
// No later gate of the same node can then take it.
func (a *App) permitAnswer(ctx context.Context, run *engine.Run, answer *engine.Answer) (vouchedBy string, err error) {
	gate, err := run.Gate(answer.Gate)
	if err != nil {
		return "", err
	}
	value, err := gate.Accept(*answer)
	if err != nil {
		return "", err
	}
	answer.Gate = gate.ID
	opened, err := time.Parse(time.RFC3339, gate.CreatedAt)
	if err != nil {
		opened = time.Now() // nothing that the person has said is later than that
	}
	proposal := Proposal{
		Action: ActionAnswer,
		RunID:  run.ID,
		Run:    run,
		Since:  engine.At(opened),
		Gate:   gate,
		Answer: value,
	}
	return a.permit(ctx, proposal)
}

// carryOn claims a run that has a journal and executes it, unless there is nothing to do.
func (a *App) carryOn(
	ctx context.Context, id string, r Resumption, au Audience, choose graphChooser,
) (*engine.Run, error) {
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
	ctx = w.Context(ctx) // from here on a cancel reaches it, even while a person is asked for consent
	for _, warning := range w.Warnings() {
		au.notify(Warning{&engine.Failure{Code: warning.Code, Message: warning.Message}})
	}
	source, err := choose(run)
	if err != nil {
		return release(w, run, false, err)
	}
	if r.RetryFailed && run.Retry() == nil {
		r.RetryFailed = false
		au.notify(NothingToRetry{})
	}
	x, err := a.prepareResumption(ctx, run, source, r, au)
	if err != nil {
		return release(w, run, false, err)
	}
	if r.RetryFailed {
		r.kept, err = a.readLedger(id, reuse.ReadForRetry)
		if err != nil {
			return release(w, run, false, err)
		}
	}
	if !r.RetryFailed || run.Graph.Ready {
		return a.executeStored(ctx, w, run, x, r, au)
	}
	// The source stays claimed meanwhile, so that two retries do not both pay.
	defer w.Close(run)
	return a.retryInFork(ctx, run, x, r, au)
}

// prepareResumption checks that a claimed run may go on as asked, and returns its next execution.
func (a *App) prepareResumption(
	ctx context.Context, run *engine.Run, source *Source, r Resumption, au Audience,
) (*Execution, error) {
	if r.Replies.Exists() && !run.Info.Rehearsal() {
		return nil, refusef(CodeNotRehearsal, "run %q is real, so it cannot take replies from a file", run.ID)
	}
	x := &Execution{Graph: source.Graph, Info: source.origin(run.Info.Meta)}
	if r.guidance != "" {
		var takes bool
		x.Info.Meta, takes = guided(run, x.Info.Meta, r.guidance)
		if !takes {
			return nil, refusef(CodeUsage, "run %q has moved on, and no longer takes guidance", run.ID)
		}
	}
	x.Info.Replies = r.Replies.Or(run.Info.Replies)
	x.Info.Model = r.Model
	x.inheritFrom(run.Info)
	x.knownUnset = run.Info.UnsetRoles(run.Graph)
	x.Options.MaxWait = r.MaxWait
	if err := x.chooseModels(r.ModelFor, r.FallbackModels); err != nil {
		return nil, err
	}
	x.Info.Dir = run.Info.Dir
	if r.Dir != "" {
		x.Info.Dir = a.Site.Abs(r.Dir)
	}
	if err := a.checkForced(run, resumePoint(r.RetryFailed), source, r.RetryFailed, au); err != nil {
		return nil, err
	}
	if run.Status == engine.Completed && !r.RetryFailed {
		return x, nil
	}
	// The yes that once started a run is no leave for a model to start it again.
	askAgain := a.model != nil && !r.vouched
	return x, a.authorize(ctx, source, &x.Info, au, askAgain)
}

// retryInFork retries the handled failures of a run in a new one, which is removed if it never begins.
func (a *App) retryInFork(
	ctx context.Context, run *engine.Run, x *Execution, r Resumption, au Audience,
) (*engine.Run, error) {
	w, fork, err := a.Journal.Fork(run.ID, engine.Forking{Step: run.Retry().Step})
	if err != nil {
		return nil, err
	}
	au.notify(RetryingInFork{Fork: fork.ID, Source: run.ID})
	retried, err := a.executeStored(ctx, w, fork, x, r, au)
	if _, began := errors.AsType[*Fault](err); err != nil && !began && !GoesOn(err) {
		err = errors.Join(err, a.Journal.Delete(fork.ID))
	}
	return retried, err
}

// executeStored executes a claimed run, and gives up the claim.
func (a *App) executeStored(
	ctx context.Context, w *journal.Writer, run *engine.Run, x *Execution, r Resumption, au Audience,
) (*engine.Run, error) {
	ctx = w.Context(ctx)
	x.RunID = run.ID
	x.redo = r.redo
	x.acceptsDrift = r.AcceptDrift
	if run.NotStarted {
		a.noteStarter(x)
	}
	x.Options.Store = w
	x.Options.Files = w
	eventsBefore := run.Events
	err := a.execute(ctx, x, au, func(o engine.Options) (err error) {
		resumption := r.forEngine(x)
		if r.kept != nil {
			resumption.Retry, err = x.memory.Draw(ctx, r.kept, engine.Launch{})
		} else {
			err = x.memory.Resume(run)
		}
		if err != nil {
			return err
		}
		return engine.Resume(ctx, run, resumption, o)
	})
	run, err = release(w, run, run.Events > eventsBefore, offerDrift(err, run.ID))
	return a.conclude(x, au, run, err)
}

// forEngine returns what the engine is told of a resumption, for the execution that it has led to.
func (r Resumption) forEngine(x *Execution) engine.Resumption {
	info := x.Info
	info.Replies = r.Replies // which may be large, so are stored again only if they change
	return engine.Resumption{
		Answers:     r.Answers,
		Limits:      r.Limits,
		AcceptDrift: r.AcceptDrift,
		Graph:       x.Graph,
		Info:        info,
	}
}

// offerDrift adds its remedy to a refusal for drift. It passes on any other error.
func offerDrift(err error, run string) error {
	if !engine.IsDrift(err) {
		return err
	}
	return AsRefusal(err).with(Remedy{Action: ActionAcceptDrift, Run: run})
}

// changes names what a resumption asks to change about a run, beside answering it.
func (r Resumption) changes() (names []string) {
	for _, change := range []struct {
		name   string
		wanted bool
	}{
		{"its limits", r.Limits.Exists()},
		{"its failed nodes", r.RetryFailed},
		{"its graph", r.Graph != "" || r.ForceGraph},
		{"its model", r.Model != "" || len(r.ModelFor) > 0},
		{"its fallback models", len(r.FallbackModels) > 0},
		{"its longest wait", r.MaxWait != 0},
		{"its folder", r.Dir != ""},
		{"its replies", r.Replies.Exists()},
		{"the drift that it accepts", r.AcceptDrift},
	} {
		if change.wanted {
			names = append(names, change.name)
		}
	}
	return names
}

// changesRun reports whether a resumption brings anything that a run would have to record.
func (r Resumption) changesRun() bool {
	// A graph that is not forced is only compared with the run's own.
	r.Graph = ""
	r.MaxWait = 0 // which is not stored
	// A start that is repeated names its models, limits and replies again, which is nothing new.
	if r.again {
		r = Resumption{Dir: r.Dir}
	}
	return len(r.Answers) > 0 || r.guidance != "" || len(r.changes()) > 0
}

// atRest returns the run if resuming it would do nothing, so that looking at it
// takes no lease from someone who has an answer. Errors are left for the claim.
func (a *App) atRest(id string, r Resumption, au Audience) *engine.Run {
	if r.changesRun() {
		return nil
	}
	entry, err := a.Journal.Stat(id)
	waits := entry.Status == engine.Interrupted && (!r.again || au.Person == nil) && !au.Detach && !au.AwaitsAnswers
	if err != nil || entry.Liveness != journal.Idle || !waits && entry.Status != engine.Completed {
		return nil
	}
	run, err := a.Journal.Load(id)
	expired := func(g engine.Gate) bool { return g.Expired(time.Now()) }
	if err != nil || run.Status != entry.Status || slices.ContainsFunc(run.Gates(), expired) {
		return nil
	}
	if run.ResumeAt != 0 || run.StoppedAfter != "" && !r.again { // it waits for nobody
		return nil
	}
	return run
}

// importMirror gives a journal to a run that has only a mirror.
func (a *App) importMirror(ctx context.Context, id string, r Resumption) error {
	mirror, err := a.Journal.Mirror(id)
	if err != nil {
		return err
	}
	name, hash := mirror.Run.GraphName, mirror.Run.GraphHash
	source, err := a.graphOfMirror(ctx, id, name, r.Graph)
	if err != nil {
		return err
	}
	if source.Graph.Hash() != hash {
		if err := a.forceOnMirror(ctx, id, source, hash, r.ForceGraph); err != nil {
			return err
		}
	}
	info := source.origin(state.Value{})
	info.Dir = a.Site.Dir
	w, run, err := a.Journal.Import(id, source.Graph, info)
	if err != nil {
		return err
	}
	return w.Close(run)
}

// graphOfMirror loads the graph that ref stands for or, if ref is empty, the discovered graph of a name.
func (a *App) graphOfMirror(ctx context.Context, id, name, ref string) (*Source, error) {
	if ref != "" {
		return a.Graph(ctx, ref)
	}
	source, err := Valid(a.Find(ctx, name))
	if err != nil {
		err = fmt.Errorf("run %q has only a mirror, so it needs its graph, and %w", id, err)
		return nil, AsRefusal(err).with(Remedy{Action: ActionLocateGraph, Run: id})
	}
	return source, nil
}

// forceOnMirror returns nil if a run that has only a mirror may go on with another graph than that of hash.
func (a *App) forceOnMirror(ctx context.Context, id string, source *Source, hash string, force bool) error {
	if !force {
		const cause = "%s is not the graph that run %q began with: its hash is %.12s, not %.12s"
		return refusef(engine.CodeGraphChanged, cause, source.File, id, source.Graph.Hash(), hash).
			with(Remedy{Action: ActionLocateGraph, Run: id}).
			with(Remedy{Action: ActionForceGraph, Run: id, Graph: source.File})
	}
	entry, err := a.Journal.Stat(id)
	if err != nil {
		return err
	}
	_, err = a.permit(ctx, Proposal{Action: ActionForceGraph, RunID: id, Since: entry.Updated, Graph: source})
	return err
}

// explain adds to the error of a damaged run what can still be done with it. It passes on any other.
func (a *App) explain(id string, err error) error {
	if !engine.HasCode(err, journal.CodeCorrupt) {
		return err
	}
	step := 0
	sound, _ := a.Journal.Follow(id).Poll(func(e *engine.Event, r *engine.Run) { // it fails as the caller did
		if e.Type == engine.StepCommitted && e.Instance == "" {
			step = r.Step()
		}
	})
	refusal := AsRefusal(err)
	if sound != nil {
		refusal = refusal.with(Remedy{Action: ActionFork, Run: id, Step: step})
	}
	return refusal.with(Remedy{Action: ActionDelete, Run: id})
}
