package board

// This file reports a run line by line, where nothing can be redrawn.

import (
	"fmt"
	"io"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Log writes a line when a node starts or ends. After a burst of 100 lines it
// writes two a second, and says how many it left out; failures have an
// allowance of their own. It is not safe for concurrent use.
type Log struct {
	Out io.Writer

	tracker          history.Tracker
	routine, trouble allowance
	omitted          int
	named            string // the run that the heading was written for
	// told has the end of the last wait that was written for each model.
	told map[string]engine.Millis
}

// An allowance is a rate limit, kept as the time until which lines are paid for.
type allowance engine.Millis

func (a *allowance) take(now engine.Millis) bool {
	const burst, interval = 100, 500
	paid := max(engine.Millis(*a), now) + interval
	if paid > now+burst*interval {
		return false
	}
	*a = allowance(paid)
	return true
}

// Observe is an [engine.Options.Observe].
func (l *Log) Observe(e *engine.Event, r *engine.Run) {
	attempt := l.tracker.Observe(e, r)
	if l.ObserveProviders(e, r) {
		return
	}
	if order := report.Steering(e); order != "" {
		l.write(&l.trouble, e, safe.Line(report.Label(r.Graph, e.Instance))+" "+order)
		return
	}
	budget := &l.routine
	switch e.Type {
	case engine.RunStarted, engine.RunResumed:
		if l.named == r.ID { // a run that is watched may pass through several processes
			return
		}
		l.named = r.ID
		fmt.Fprintf(l.Out, "%s: run %s\n", report.Title(r.Graph.Name, r.Info.Rehearsal()), safe.Line(r.ID))
		return
	case engine.RunEnded:
		l.reportOmitted()
		return
	case engine.NodeFailed, engine.NodeSentBack:
		budget = &l.trouble
	case engine.NodeRecalled:
		if e.Gate == nil {
			return
		}
	case engine.NodeStarted, engine.NodeFinished, engine.NodeSkipped, engine.NodeExpanded:
		if e.Gate == nil && report.Hidden(r.Graph, e.Instance) || e.Type == engine.NodeStarted && attempt.Reused() {
			return
		}
	default:
		return
	}
	if ir.IsGenerated(e.Instance.Node()) && (e.Type != engine.NodeFailed || attempt.Node.Graph != nil) {
		return // of what a flow was compiled to, only a stop is news
	}
	l.write(budget, e, safe.Line(report.Label(r.Graph, e.Instance))+" "+happened(e, attempt, r.Active))
}

// ObserveProviders reports whether an event is about a wait or a fallback, and writes what is new in it.
func (l *Log) ObserveProviders(e *engine.Event, r *engine.Run) bool {
	if change := report.ModelChange(e); change != "" {
		l.write(&l.trouble, e, safe.Line(report.Label(r.Graph, e.Instance))+" "+change)
		return true
	}
	if e.Type != engine.NodeWaiting {
		return false
	}
	if l.told == nil {
		l.told = map[string]engine.Millis{}
	}
	// The agents of a model wait together, so one line does for them all.
	const second = 1000
	if f := e.Error; e.RetryAt >= l.told[f.Model]+second {
		l.told[f.Model] = e.RetryAt
		wait := engine.Wait{Model: f.Model, Code: f.Code, Message: f.Message, Until: e.RetryAt}
		l.write(&l.trouble, e, report.Wait(wait, e.Time.Time().Local()))
	}
	return true
}

// write writes the line of an event, if the budget allows.
func (l *Log) write(budget *allowance, e *engine.Event, line string) {
	if !budget.take(e.Time) {
		l.omitted++
		return
	}
	l.reportOmitted()
	fmt.Fprintf(l.Out, "  %s\n", line)
}

func (l *Log) reportOmitted() {
	if l.omitted > 0 {
		fmt.Fprintf(l.Out, "  … %s left out\n", report.Count(l.omitted, "line"))
		l.omitted = 0
	}
}

// happened says what an event did to an attempt, when the run's clock reads now.
func happened(e *engine.Event, a *history.Attempt, now time.Duration) string {
	switch {
	case e.Type == engine.NodeExpanded:
		return "has " + report.Count(e.Items, "item")
	case e.Type == engine.NodeSentBack:
		return report.SentBack(e)
	case a.Status == engine.Completed && a.Reused():
		return "reused"
	case a.Status == engine.Skipped:
		return "skipped"
	case a.Status == engine.Retrying:
		return "failed, and will be retried: " + report.Failure(a.Error, 300)
	case a.Status == engine.Handled:
		return "failed, which onError handles: " + report.Failure(a.Error, 300)
	case a.Status == engine.Failed:
		return "failed: " + report.Failure(a.Error, 300)
	case a.Status == engine.Completed:
		return "done (" + report.Effort(a.Worked(now), a.TotalUsage()) + ")" + report.AnsweredBy(a.Model)
	case e.Gate != nil:
		return "waits for an answer"
	case e.Request != nil && e.Request.Continued:
		return "continues"
	case e.Request != nil && e.Request.CarriesOn:
		return "continues its conversation"
	case e.Attempt > 1:
		return fmt.Sprintf("started, attempt %d", e.Attempt)
	}
	if a.Recall != nil && e.Type == engine.NodeStarted {
		return "started: " + safe.Brief(a.Recall.Why, 200)
	}
	return "started"
}
