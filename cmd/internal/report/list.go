package report

// This file lists runs: those that there are, and those that were deleted.

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

// ListedStanding spells the status of a run. It tells a live run from one that has crashed or
// stalled, a run that is whole from one that is flagged or has gaps, and a new fork from a run that
// was cancelled.
func ListedStanding(l app.Listing) string {
	switch {
	case l.Status == engine.Running && (l.Liveness == journal.Crashed || l.Liveness == journal.Stalled):
		return string(l.Liveness)
	case l.Status == engine.Cancelled && l.NotStarted:
		return "not started"
	case l.Flagged:
		return string(app.Flagged)
	case l.Gaps > 0:
		return "completed with gaps"
	}
	return string(l.Status)
}

// listedCost spells the cost of a run and, for a fork, the part that is its own.
func listedCost(l app.Listing) string {
	total := event.MarkedCost(l.CostUSD, l.SubscriptionUSD)
	if l.InheritedCostUSD == 0 {
		return total
	}
	return total + " (own " + Cost(l.CostUSD-l.InheritedCostUSD) + ")"
}

// listRuns shows the newest runs, at most limit of them unless that is 0.
func listRuns(a *app.App, limit int) (View, error) {
	runs, err := a.Runs()
	total := len(runs)
	if limit > 0 {
		runs = runs[:min(limit, total)]
	}
	rows := [][]string{{"RUN", "GRAPH", "STATUS", "STEP", "COST", "UPDATED"}}
	for _, r := range runs {
		title := Title(r.GraphName, r.Rehearsal)
		step := strconv.Itoa(r.Step)
		standing := ListedStanding(r)
		if r.WaitsFor != "" {
			standing += ", waiting for " + r.WaitsFor + " until " + Clock(engine.At(r.WaitsUntil), time.Now())
		}
		rows = append(rows, []string{r.RunID, title, standing, step, listedCost(r), r.UpdatedAt})
	}
	text := Table(rows)
	if total == 0 {
		text = "There are no runs in " + a.Journal.Dir() + ".\n"
	} else if total > len(runs) {
		text += fmt.Sprintf("… and %d older\n", total-len(runs))
	}
	return View{map[string]any{"runs": runs}, text}, err
}

// Deleted shows what a deletion removed and spared. The hint, which may be empty, says what to make of that.
func Deleted(ids []string, spared []app.Spared) (view View, hint string) {
	type sparedRun struct {
		RunID  string `json:"runId"`
		Reason string `json:"reason"`
	}
	var text strings.Builder
	for _, id := range ids {
		fmt.Fprintln(&text, "deleted", safe.Line(id))
	}
	var kept []sparedRun
	for _, s := range spared {
		reason := reasonToSpare(s)
		kept = append(kept, sparedRun{s.RunID, reason})
		fmt.Fprintf(&text, "spared %s: %s\n", safe.Line(s.RunID), safe.Line(reason))
	}
	if len(spared) > 0 {
		hint = "To delete what was spared, name it, or add --force.\n"
	} else if len(ids) == 0 {
		hint = "No run is that old.\n"
	}
	return View{map[string]any{"deleted": ids, "spared": kept}, text.String()}, hint
}

func reasonToSpare(s app.Spared) string {
	switch {
	case s.Paused:
		return "it is paused"
	case s.Err != nil:
		return "it may have unpublished work: " + s.Err.Error()
	case len(s.Unpublished) > 1:
		return fmt.Sprintf("it has unpublished work in %s and %d more", s.Unpublished[0], len(s.Unpublished)-1)
	}
	return "it has unpublished work in " + s.Unpublished[0]
}
