package bridge

// This file starts, resumes and reports runs, for a person and a model alike.

import (
	"context"
	"fmt"
	"os"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/dag"
)

// inherits marks, in a run's Meta, that its model is whichever the caller has.
const inherits = "inheritsModel"

func (c *call) start(ctx context.Context, l app.Launch) (result, error) {
	if c.byModel {
		if err := c.vouchPolicy(ctx, l.Graph); err != nil {
			return result{}, err
		}
	}
	l.Model, l.Meta = c.model(), state.Object().With(inherits, state.Bool(true))
	au, done := c.attend()
	defer done()
	run, err := c.app.Start(ctx, l, au)
	if err != nil {
		return result{}, err
	}
	return c.conclude(run, !l.NoCheckpoint), nil
}

func (c *call) resume(ctx context.Context, r app.Resumption) (result, error) {
	in, err := report.Inspect(c.app, r.Run, engine.AllSteps)
	if err != nil {
		return result{}, err
	}
	o, stored := in.Overview(), in.Run
	r.Run = o.RunID
	if err := c.checkOrigin(stored); err != nil {
		return result{}, err
	}
	workflow := stored != nil && coding.Uses(stored.Graph)
	if workflow && c.byModel {
		return result{}, usagef("run %q is a thread of the coding workflow; resume it with %s", o.RunID, coding.ToolName)
	}
	vouched := false
	if c.byModel {
		if vouched, err = c.checkResumption(ctx, in, &r); err != nil {
			return result{}, err
		}
	}
	// A new model would make a run that only waits, or is over, look wanted.
	acts := len(r.Answers) > 0 || r.RetryFailed || r.ForceGraph || o.Status != engine.Interrupted && o.Status != engine.Completed
	acts = acts && !c.isLive(r.Run) // a live run only takes the answer, and keeps its model
	if model := c.model(); r.AcceptDrift || acts && (stored == nil || stored.Info.Meta.Get(inherits).Truthy() || stored.Info.Model == "" && !dag.Is(stored.Graph)) {
		r.Model = model
	}
	if acts && stored != nil && dag.Is(stored.Graph) {
		if _, err := c.ownsPi(ctx, stored.Info.Dir); err != nil {
			return result{}, err
		}
	}
	au, done := c.attend()
	defer done()
	// The yes that once started a run is no leave for a model to start it again.
	au.Reconfirm = c.byModel && !vouched
	if workflow {
		return c.resumeThread(ctx, r, au)
	}
	run, err := c.app.Resume(ctx, r, au)
	if err != nil {
		return result{}, err
	}
	return c.conclude(run, true), nil
}

// checkResumption refuses what a model may not do to a run, and has the user
// stand behind the rest. It reports whether there was anything of that kind.
func (c *call) checkResumption(ctx context.Context, in report.Inspection, r *app.Resumption) (vouched bool, err error) {
	o, stored := in.Overview(), in.Run
	if stored != nil && o.Status != engine.Completed {
		if lacking := c.lacking(dag.Of(stored)); len(lacking) > 0 {
			return false, engine.Failf(CodeToolLacks, "run %q has subtasks with %s, which you lack; the user can resume it with /pi-graph resume", o.RunID, report.Names(lacking))
		}
	}
	var gate engine.Gate
	if len(r.Answers) > 0 {
		if gate, err = in.Gate(r.Answers[0].Gate); err != nil {
			return false, err
		}
	}
	now, err := c.source(ctx, in)
	if err != nil {
		return false, err
	}
	changed := now != nil && (now.Graph == nil || now.Graph.Hash() != o.GraphHash)
	if changed && !r.ForceGraph {
		return false, engine.Failf(engine.CodeGraphChanged, "the graph of run %q has changed since it began: %s\n"+
			"If the user wants the new graph, resume with forceGraphVersion. They can keep the old one with /pi-graph resume %s --stored-graph.", o.RunID, changes(stored, now), o.RunID)
	}
	if r.ForceGraph = changed; changed {
		if _, err := app.Valid(now, nil); err != nil {
			return false, err
		}
		if err := c.vouchGraph(ctx, o, now, changes(stored, now)); err != nil {
			return false, err
		}
	}
	if len(r.Answers) == 0 {
		return changed, nil
	}
	return true, c.vouchAnswer(ctx, gate, &r.Answers[0])
}

// source returns a run's graph as its file has it now, or nil if that does not matter.
func (c *call) source(ctx context.Context, in report.Inspection) (*app.Source, error) {
	o, stored := in.Overview(), in.Run
	if o.Status == engine.Completed {
		return nil, nil
	}
	if stored == nil {
		return c.open(ctx, o.GraphName)
	}
	if info, err := os.Stat(o.GraphSource); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	s := c.app.Load(ctx, o.GraphSource)
	s.Scope = discover.Scope(stored.Info.Meta.Get("scope").Text())
	return s, nil
}

func changes(stored *engine.Run, now *app.Source) string {
	switch {
	case now.Graph == nil:
		return (&app.InvalidGraph{Source: now}).Error()
	case stored == nil:
		return "its hash differs"
	}
	return fmt.Sprint(ir.Diff(stored.Graph, now.Graph))
}

// conclude reports how a run stopped: the headline, the way on, and then the bulk.
func (c *call) conclude(run *engine.Run, stored bool) result {
	if plan := dag.Of(run); plan != nil {
		return c.concludePlan(plan, run)
	}
	if coding.Uses(run.Graph) {
		if thread, err := coding.ResultOf(run); err == nil {
			return c.concludeThread(thread)
		}
	}
	r, summary := result{IsError: run.Status == engine.Failed || run.Status == engine.Cancelled}, run.Summary()
	if summary.Result.Size() > shownBytes {
		summary.Result = state.Value{}
	}
	summary.Gaps = briefGaps(summary.Gaps)
	if r.Text, r.Details = report.Outcome(run), summary; stored {
		r.Text += c.next(run)
	}
	switch run.Status {
	case engine.Completed:
		r.Text += report.Result(run)
	case engine.Interrupted:
		r.Text += report.Bound(report.Gates(run.Gates()), shownBytes, "inspect the run for the rest")
	}
	return r
}

// briefGaps bounds the gaps that Pi keeps in its session. The text counts them all.
func briefGaps(gaps []engine.Gap) []engine.Gap {
	const most = 100
	gaps = gaps[:min(len(gaps), most)]
	for i := range gaps {
		if gaps[i].Item.Size() > 1024 {
			gaps[i].Item = state.Value{}
		}
	}
	return gaps
}

// next says what can be done with a stored run that has stopped.
func (c *call) next(run *engine.Run) string {
	resume := "/pi-graph resume " + run.ID
	switch {
	case run.Status == engine.Completed && !run.Succeeded() && c.byModel:
		return "Work is missing from this result. Tell the user so, and name the gaps.\n"
	case app.HasFailedWork(run):
		return "Run what failed again: " + resume + " --retry-failed\n"
	case run.Status == engine.Completed && run.Result().Exists():
		return ""
	case run.Status == engine.Completed && c.byModel:
		return "The graph gives no result. pi_graph_inspect shows its state.\n"
	case run.Status == engine.Completed:
		return "The graph gives no result. See its state: /pi-graph inspect " + run.ID + " --inventory\n"
	case run.Status == engine.Interrupted && c.byModel:
		return "The run waits for the user. Ask them, and pass on their answer with pi_graph_resume. Never answer for them.\n"
	case run.Status == engine.Interrupted && len(run.Gates()) > 1:
		return "Answer one: " + resume + " --gate " + run.Gates()[0].ID + " ANSWER\n"
	case run.Status == engine.Interrupted:
		return "Answer: " + resume + " ANSWER\n"
	case run.Status == engine.Failed && app.LimitName(run.Failure.Code) != "":
		return "The user can raise the limit: " + resume + " --limit " + app.LimitName(run.Failure.Code) + "=N\n"
	}
	return "Finished nodes are kept. Carry on: " + resume + "\n"
}
