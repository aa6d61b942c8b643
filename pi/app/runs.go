package app

// This file lists runs.

import (
	"time"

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
	Flagged   bool             `json:"flagged,omitzero"`
	// NotStarted is true for a fork that has not been resumed yet. InheritedCostUSD is
	// the part of a fork's cost that it took over from its source.
	NotStarted       bool    `json:"notStarted,omitzero"`
	InheritedCostUSD float64 `json:"inheritedCostUsd,omitzero"`
	// SubscriptionUSD is the part of the cost that a subscription covers.
	SubscriptionUSD float64 `json:"subscriptionUsd,omitzero"`
	// WaitsFor is the model that the run waits for, or the first of several, and WaitsUntil is how long.
	WaitsFor   string    `json:"waitsFor,omitzero"`
	WaitsUntil time.Time `json:"waitsUntil,omitzero"`
	// The error of the gist may also say why a run, whose status is then "damaged", cannot be read.
	journal.Gist
	// LacksGist is true for a run that an earlier release has stored.
	LacksGist bool `json:"-"`
}

// Runs lists all runs, the most recently updated first.
func (a *App) Runs() ([]Listing, error) {
	entries, err := a.Journal.List()
	runs := make([]Listing, len(entries))
	for i, e := range entries {
		runs[i] = ListingOf(e)
	}
	return runs, err
}

// ListingOf returns a run as [App.Runs] lists it.
func ListingOf(e journal.Entry) Listing {
	l := Listing{
		RunID:            e.ID,
		GraphName:        e.GraphName,
		Status:           e.Status,
		Step:             e.Step,
		CostUSD:          e.CostUSD,
		UpdatedAt:        e.Updated.String(),
		Liveness:         e.Liveness,
		Rehearsal:        e.Rehearsal,
		Gaps:             e.Gaps,
		Flagged:          e.Flagged,
		NotStarted:       e.NotStarted,
		InheritedCostUSD: e.InheritedCostUSD,
		SubscriptionUSD:  e.SubscriptionUSD,
		WaitsFor:         e.WaitsFor,
		WaitsUntil:       e.WaitsUntil,
		Gist:             e.Gist,
		LacksGist:        e.LacksGist && !e.MirrorOnly,
	}
	if e.Problem != nil {
		l.Status = "damaged"
		l.Error = e.Problem.Message
		l.ErrorCode = e.Problem.Code
	}
	return l
}
