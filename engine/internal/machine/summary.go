package machine

// This file sums a run up.

import (
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Summary is how a run stands, in the form that programs are given.
type Summary struct {
	RunID      string       `json:"runId"`
	GraphName  string       `json:"graphName"`
	Status     event.Status `json:"status"`
	Rehearsal  bool         `json:"rehearsal,omitzero"`
	Step       int          `json:"step"`
	NodeRuns   int          `json:"nodeRuns"`
	Usage      event.Usage  `json:"usage"`
	StateBytes int          `json:"stateBytes"`
	Result     state.Value  `json:"result,omitzero"`
	Interrupts []event.Gate `json:"interrupts,omitempty"`
	Error      string       `json:"error,omitzero"`
	ErrorCode  string       `json:"errorCode,omitzero"`
	Patch      string       `json:"patch,omitzero"` // see [event.Failure.Patch]
	Gaps       []event.Gap  `json:"gaps,omitempty"`
	Warnings   []Warning    `json:"warnings,omitempty"`
	// Waits and ResumeAt are those of a run that waits for a provider, or has paused for one. See [Run].
	Waits    []event.Wait `json:"waits,omitempty"`
	ResumeAt string       `json:"resumeAt,omitzero"`
	// FlaggedBy is the graph's result.failIf, for a person to read, if it held.
	FlaggedBy string `json:"flaggedBy,omitzero"`
	// Reuse and StoppedAfter are those of a rerun. See [Run].
	Reuse        *event.Reuse   `json:"reuse,omitzero"`
	StoppedAfter event.Instance `json:"stoppedAfter,omitzero"`
	// NotStarted and Inherited are those of a fork. See [Run].
	NotStarted bool        `json:"notStarted,omitzero"`
	Inherited  event.Usage `json:"inheritedUsage,omitzero"`
	// State is left for the caller to set.
	State state.Value `json:"state,omitzero"`
}

// Summary returns how the run stands.
func (r *Run) Summary() Summary {
	s := Summary{
		RunID: r.ID, GraphName: r.Graph.Name, Status: r.Status, Rehearsal: r.Info.Rehearsal(), Step: r.Step(),
		NodeRuns: r.root.nodeRuns, Usage: r.Usage, StateBytes: r.State().Size(), Warnings: r.Warnings(),
		NotStarted: r.NotStarted, Inherited: r.Inherited, Waits: r.Waits(),
	}
	if r.ResumeAt != 0 {
		s.ResumeAt = r.ResumeAt.String()
	}
	s.Reuse = r.Reuse()
	s.Inherited.CostUSD = bounds.RoundCost(s.Inherited.CostUSD)
	s.Usage.CostUSD = bounds.RoundCost(s.Usage.CostUSD)
	s.Usage.SubscriptionUSD = bounds.RoundCost(s.Usage.SubscriptionUSD)
	switch r.Status {
	case event.Completed:
		s.Result = r.Result()
		s.Gaps = r.Gaps()
		s.FlaggedBy = r.FlaggedBy()
	case event.Interrupted:
		s.Interrupts = r.Gates()
		s.StoppedAfter = r.StoppedAfter
	case event.Failed:
		s.Error = r.Failure.Message
		s.ErrorCode = r.Failure.Code
		s.Patch = r.Failure.Patch
	}
	return s
}
