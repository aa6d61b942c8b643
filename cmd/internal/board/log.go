package board

import (
	"fmt"
	"io"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
)

// A Log writes a line when a node starts or ends. After a burst of 100 lines it
// writes two a second, and says how many it left out; failures have an
// allowance of their own. It is not safe for concurrent use.
type Log struct {
	Out io.Writer

	routine, trouble allowance
	omitted          int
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
	budget := &l.routine
	switch e.Type {
	case engine.RunStarted, engine.RunResumed:
		fmt.Fprintf(l.Out, "%s: run %s\n", report.Title(r.Graph.Name, r.Info.Rehearsal()), safe.Line(r.ID))
		return
	case engine.RunEnded:
		l.confess()
		return
	case engine.NodeFailed:
		budget = &l.trouble
	case engine.NodeStarted, engine.NodeFinished, engine.NodeSkipped, engine.NodeExpanded:
	default:
		return
	}
	if !budget.take(e.Time) {
		l.omitted++
		return
	}
	l.confess()
	fmt.Fprintf(l.Out, "  %s %s\n", safe.Line(string(e.Instance)), happened(e, r))
}

func (l *Log) confess() {
	if l.omitted > 0 {
		fmt.Fprintf(l.Out, "  … %s left out\n", report.Count(l.omitted, "line"))
		l.omitted = 0
	}
}

func happened(e *engine.Event, r *engine.Run) string {
	switch {
	case e.Type == engine.NodeExpanded:
		return "has " + report.Count(e.Items, "item")
	case e.Type == engine.NodeSkipped:
		return "skipped"
	case e.Type == engine.NodeFailed:
		then := map[engine.Status]string{engine.Retrying: ", and will be retried", engine.Handled: ", which onError handles"}
		return "failed" + then[e.Then] + ": " + report.Failure(e.Error, 300)
	case e.Type == engine.NodeFinished:
		if t := r.Task(e.Instance); t != nil && t.Started != 0 && t.Started <= e.Time {
			return "done (" + report.Effort(report.Between(t.Started, e.Time), t.Usage) + ")"
		}
		return "done"
	case e.Gate != nil:
		return "waits for an answer"
	case e.Request != nil && e.Request.Continued:
		return "continues"
	case e.Attempt > 1:
		return fmt.Sprintf("started, attempt %d", e.Attempt)
	}
	return "started"
}
