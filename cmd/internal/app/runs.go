package app

// This file lists runs.

import (
	"fmt"
	"strconv"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
)

// A Listing is a run in a list.
type Listing struct {
	RunID     string           `json:"runId"`
	GraphName string           `json:"graphName"`
	Status    engine.Status    `json:"status"`
	Step      int              `json:"step"`
	CostUSD   float64          `json:"costUsd"`
	UpdatedAt string           `json:"updatedAt"`
	Liveness  journal.Liveness `json:"liveness"`
	Rehearsal bool             `json:"rehearsal,omitzero"`
	Gaps      int              `json:"gapCount,omitzero"`
	// Error and ErrorCode say why a run, whose status is then "damaged", cannot be read.
	Error     string `json:"error,omitzero"`
	ErrorCode string `json:"errorCode,omitzero"`
}

// Standing spells the run's status for a person.
func (l Listing) Standing() string { return report.Standing(l.Status, l.Liveness, l.Gaps) }

// Runs lists all runs, the most recently updated first.
func (a *App) Runs() ([]Listing, error) {
	entries, err := a.Journal.List()
	runs := make([]Listing, len(entries))
	for i, e := range entries {
		runs[i] = Listing{
			RunID: e.ID, GraphName: e.GraphName, Status: e.Status, Step: e.Step, CostUSD: e.CostUSD,
			UpdatedAt: e.Updated.String(), Liveness: e.Liveness, Rehearsal: e.Rehearsal, Gaps: e.Gaps,
		}
		if e.Problem != nil {
			runs[i].Status, runs[i].Error, runs[i].ErrorCode = "damaged", e.Problem.Message, e.Problem.Code
		}
	}
	return runs, err
}

// ListRuns shows the newest runs, at most limit of them unless that is 0.
func (a *App) ListRuns(limit int) (View, error) {
	runs, err := a.Runs()
	total := len(runs)
	if limit > 0 {
		runs = runs[:min(limit, total)]
	}
	rows := [][]string{{"RUN", "GRAPH", "STATUS", "STEP", "COST", "UPDATED"}}
	for _, r := range runs {
		rows = append(rows, []string{r.RunID, report.Title(r.GraphName, r.Rehearsal), r.Standing(), strconv.Itoa(r.Step), report.Cost(r.CostUSD), r.UpdatedAt})
	}
	text := report.Table(rows)
	if total == 0 {
		text = "There are no runs in " + a.Journal.Dir() + ".\n"
	} else if total > len(runs) {
		text += fmt.Sprintf("… and %d older\n", total-len(runs))
	}
	return View{map[string]any{"runs": runs}, text}, err
}
