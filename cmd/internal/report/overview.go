package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/mirror"
	"github.com/pi-graph/pigraph/pi/app"
)

// An Overview is the first thing to know about a stored run.
type Overview struct {
	engine.Summary
	Liveness     journal.Liveness `json:"liveness"`
	GraphHash    string           `json:"graphHash"`
	GraphSource  string           `json:"graphSource,omitzero"`
	CreatedAt    string           `json:"createdAt"`
	UpdatedAt    string           `json:"updatedAt"`
	ActiveTimeMs int64            `json:"activeTimeMs"`
	ForkOf       string           `json:"forkOf,omitzero"`
	ForkStep     int              `json:"forkStep,omitzero"`
	// Pending nodes are for the next step. Unfinished ones are of this one.
	Pending    []string `json:"pending"`
	Unfinished []string `json:"unfinished"`
	Largest    []Size   `json:"largestPaths"`
	// Activity is nil unless the run is live.
	Activity *app.Activity `json:"activity,omitzero"`
}

// MirrorOverview describes a run by its mirror.
func MirrorOverview(s *mirror.Run) *Overview {
	sizes := Inventory(s.State, 1)
	o := &Overview{
		Summary: engine.Summary{
			RunID: s.RunID, GraphName: s.GraphName, Status: s.Status, Rehearsal: s.Rehearsal, Step: s.Step,
			NodeRuns: s.NodeRuns, Usage: s.Usage, StateBytes: s.State.Size(), Error: s.Error, Gaps: s.Gaps,
			FlaggedBy: s.FlaggedBy,
		},
		GraphHash: s.GraphHash, GraphSource: s.GraphSource,
		CreatedAt: s.CreatedAt.String(), UpdatedAt: s.UpdatedAt.String(),
		ActiveTimeMs: s.ActiveTimeMs, Pending: s.Pending, Largest: sizes[:min(len(sizes), 5)],
	}
	if s.InFlight != nil {
		o.Unfinished = s.InFlight.Unresolved
	}
	if g := s.Interrupt; g != nil {
		o.Interrupts = []engine.Gate{{
			ID: g.NodeID, Instance: engine.Instance("").Child(g.NodeID), NodeID: g.NodeID,
			Kind: g.Kind, Prompt: g.Prompt, Options: g.Options, CreatedAt: g.CreatedAt.String(),
		}}
	}
	return o
}

// RunOverview describes a run, with the gates that are open even while it executes.
func RunOverview(r *engine.Run) *Overview {
	o := MirrorOverview(mirror.Of(r).Run)
	o.Summary = r.Summary()
	o.ForkOf = r.Parent
	o.ForkStep = r.ParentStep
	o.Interrupts = r.Gates()
	return o
}

// Standing is [ListedStanding] for a run that has been read.
func Standing(s engine.Summary, l journal.Liveness) string {
	return ListedStanding(app.Listing{
		Status: s.Status, Liveness: l, Gaps: len(s.Gaps), Flagged: s.FlaggedBy != "", NotStarted: s.NotStarted,
	})
}

func (o *Overview) String() string {
	var largest []string
	for _, s := range o.Largest {
		largest = append(largest, safe.Brief(s.Path, 40)+" "+Bytes(s.Bytes))
	}
	active := millis(o.ActiveTimeMs)
	rows := [][]string{
		{"run", o.RunID},
		{"graph", Title(o.GraphName, o.Rehearsal)},
		{"status", Standing(o.Summary, o.Liveness)},
		{"step", fmt.Sprintf("%d, after %s", o.Step, Count(o.NodeRuns, "node run"))},
		{"usage", TotalSpend(o.Summary) + ", " + Count(o.Usage.Turns, "turn") + ", " + Duration(active)},
		{"reuse", Savings(o.Reuse)},
		{"updated", o.UpdatedAt},
		{"source", o.GraphSource},
		{"unfinished", Names(o.Unfinished)},
		{"pending", Names(o.Pending)},
		{"state", Bytes(o.StateBytes)},
		{"largest", strings.Join(largest, ", ")},
	}
	if o.ForkOf != "" {
		rows = append(rows, []string{"fork of", fmt.Sprintf("%s at step %d", o.ForkOf, o.ForkStep)})
	}
	if o.Reuse != nil && o.Reuse.Of != o.RunID && o.Reuse.Of != o.ForkOf {
		rows = append(rows, []string{"rerun of", o.Reuse.Of})
	}
	rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
	var f *engine.Failure
	if o.Error != "" {
		f = &engine.Failure{Code: o.ErrorCode, Message: o.Error}
	}
	return Table(rows) + Activity(o.Activity) + Waits(o.Summary) + flagged(o.Summary) +
		problems(f, o.Warnings) + Gaps(o.Gaps) + Gates(o.Interrupts)
}
