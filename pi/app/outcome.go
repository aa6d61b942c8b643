package app

// This file says how a run stopped, and what can be done next.

import (
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Verdict is how a run stopped, as far as its caller is concerned.
type Verdict string

// The verdicts. Only Succeeded is a success.
const (
	Succeeded    Verdict = "succeeded"
	Flagged      Verdict = "completed and flagged" // its graph's result.failIf holds, whatever gaps it has
	HasGaps      Verdict = "completed with gaps"
	Paused       Verdict = "paused at a gate"
	Waiting      Verdict = "paused for a provider"
	StoppedAfter Verdict = "paused after a node" // as its launch asked
	Failed       Verdict = "failed"
	Cancelled    Verdict = "cancelled"
)

// An Outcome is all that a front end needs to know of a run that has stopped.
type Outcome struct {
	Run     *engine.Run
	Summary engine.Summary
	Verdict Verdict
	// Next is what can be done with the run, if it is stored.
	Next []Remedy
	// Account is nil unless the graph reports on its runs in its own way.
	Account *Account
}

// An Account is a graph's own report on a run. It takes the place of the result,
// and exists however the run stopped.
type Account struct {
	// Text is as the graph gives it, with any control characters from models and commands.
	Text string
	// Details is the same as data, for json/v2.
	Details any
	// Members, if it exists, is an object whose members belong beside those of the summary.
	Members state.Value
	// Explained is true if Text says all that went wrong. The run's own error,
	// warnings and gaps would then only repeat it.
	Explained bool
}

// OutcomeOf judges a run that has stopped.
func OutcomeOf(run *engine.Run) (*Outcome, error) {
	o := &Outcome{Run: run, Summary: run.Summary(), Verdict: verdictOf(run), Next: nextSteps(run)}
	if run.Status == engine.Completed && sourceOf(run).Text != "" {
		o.Next = append(o.Next, Remedy{Action: ActionSave, Run: run.ID})
	}
	if account := workflowOf(run.Graph).account; account != nil {
		return o, account(o)
	}
	return o, nil
}

func verdictOf(run *engine.Run) Verdict {
	switch {
	case run.Succeeded():
		return Succeeded
	case run.Flagged():
		return Flagged
	case run.Status == engine.Completed:
		return HasGaps
	case run.StoppedAfter != "":
		return StoppedAfter
	case run.Status == engine.Interrupted && len(run.Gates()) == 0:
		return Waiting
	case run.Status == engine.Interrupted:
		return Paused
	case run.Status == engine.Cancelled:
		return Cancelled
	}
	return Failed
}

// limitNames maps the code with which a limit fails a run to the limit's JSON name.
var limitNames = map[string]string{
	engine.CodeMaxSteps:      "maxSteps",
	engine.CodeMaxNodeRuns:   "maxNodeRuns",
	engine.CodeMaxCost:       "maxCostUsd",
	engine.CodeMaxTokens:     "maxTokens",
	engine.CodeTimeout:       "timeoutMs",
	engine.CodeMaxStateBytes: "maxStateBytes",
	engine.CodePromptBudget:  "maxPromptBytes",
}

func nextSteps(run *engine.Run) []Remedy {
	next := Remedy{Action: ActionResume, Run: run.ID}
	switch {
	case hasFailedWork(run):
		next.Action = ActionRetryFailed
	case run.Status == engine.Completed && run.Result().Exists():
		return nil
	case run.Status == engine.Completed:
		next.Action = ActionInspect
	case run.StoppedAfter != "":
	case run.Status == engine.Interrupted:
		return waysOnFromPause(run)
	case run.Status == engine.Failed && run.Failure.Code == engine.CodeProviderRefused:
		return []Remedy{next, {Action: ActionFallback, Run: run.ID}}
	case run.Status == engine.Failed && limitNames[run.Failure.Code] != "":
		next.Action = ActionRaiseLimit
		next.Limit = limitNames[run.Failure.Code]
	case run.Status == engine.Failed && failedForGood(run.Tasks()):
		next.Action = ActionHistory
	case run.Status == engine.Failed && run.Info.Source != "" && hasSubgraphInConflict(run.Tasks()):
		return []Remedy{next, {Action: ActionRerun, Run: run.ID}}
	}
	return []Remedy{next}
}

// waysOnFromPause returns the remedies for a run that waits at gates, for a provider, or both.
func waysOnFromPause(run *engine.Run) (ways []Remedy) {
	switch gates := run.Gates(); {
	case len(gates) == 1:
		ways = append(ways, Remedy{Action: ActionAnswer, Run: run.ID})
	case len(gates) > 1:
		ways = append(ways, Remedy{Action: ActionAnswer, Run: run.ID, Gate: gates[0].ID})
	}
	if run.ResumeAt == 0 {
		return ways
	}
	ways = append(ways,
		Remedy{Action: ActionResume, Run: run.ID, After: run.ResumeAt}, Remedy{Action: ActionMaxWait, Run: run.ID})
	// A model that is only busy is waited for, fallback or not.
	if slices.ContainsFunc(run.Waits(), func(w engine.Wait) bool { return w.Code == engine.CodeProviderQuota }) {
		ways = append(ways, Remedy{Action: ActionFallback, Run: run.ID})
	}
	return ways
}

// failedForGood reports whether one of the tasks has failed at a fail node that no resume can pass.
func failedForGood(tasks []*engine.Task) bool {
	return slices.ContainsFunc(tasks, func(t *engine.Task) bool {
		return t.Status == engine.Failed && (t.Node.IsFinal() || failedForGood(t.Parts()))
	})
}

// hasSubgraphInConflict reports whether the work of a subgraph among the tasks was refused for a conflict.
// A resume only offers that work again, so it gets nowhere while the other edit stays.
func hasSubgraphInConflict(tasks []*engine.Task) bool {
	return slices.ContainsFunc(tasks, func(t *engine.Task) bool {
		if t.Status != engine.Failed {
			return false
		}
		inCopy := t.Node.Type == ir.GraphNode && t.Node.Workspace != nil
		return inCopy && t.Failure.Code == engine.CodeWorkspaceConflict || hasSubgraphInConflict(t.Parts())
	})
}

// hasFailedWork reports whether a run has completed with a gap that a retry may fill.
func hasFailedWork(run *engine.Run) bool {
	return slices.ContainsFunc(run.Gaps(), func(g engine.Gap) bool { return g.Kind == engine.FailureGap && !g.Allowed })
}

// Unfinished is the error of [App.Run] for a run that stopped short of a success.
type Unfinished struct{ *Outcome }

func (u *Unfinished) Error() string {
	message := fmt.Sprintf("run %q: %s", u.Run.ID, u.Verdict)
	if cause := u.Unwrap(); cause != nil {
		message += ": " + cause.Error()
	}
	return message
}

// Unwrap returns the run's failure, if it has one.
func (u *Unfinished) Unwrap() error {
	if u.Run.Status != engine.Failed {
		return nil
	}
	return u.Run.Failure
}
