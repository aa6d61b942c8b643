package report

// This file lists runs.

import (
	"fmt"
	"strconv"

	"github.com/pi-graph/pigraph/pi/app"
)

// ListedStanding spells the status of a run in a list.
func ListedStanding(l app.Listing) string { return Standing(l.Status, l.Liveness, l.Gaps) }

// ListRuns shows the newest runs, at most limit of them unless that is 0.
func ListRuns(a *app.App, limit int) (View, error) {
	runs, err := a.Runs()
	total := len(runs)
	if limit > 0 {
		runs = runs[:min(limit, total)]
	}
	rows := [][]string{{"RUN", "GRAPH", "STATUS", "STEP", "COST", "UPDATED"}}
	for _, r := range runs {
		rows = append(rows, []string{r.RunID, Title(r.GraphName, r.Rehearsal), ListedStanding(r), strconv.Itoa(r.Step), Cost(r.CostUSD), r.UpdatedAt})
	}
	text := Table(rows)
	if total == 0 {
		text = "There are no runs in " + a.Journal.Dir() + ".\n"
	} else if total > len(runs) {
		text += fmt.Sprintf("… and %d older\n", total-len(runs))
	}
	return View{map[string]any{"runs": runs}, text}, err
}
