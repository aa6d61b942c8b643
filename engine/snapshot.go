package engine

// This file defines the checkpoint of pi-graph's formatVersion 2 mirror.

import "github.com/pi-graph/pigraph/engine/state"

// A Snapshot is a run as its mirror file shows it. It holds all of a run that
// uses only the base format, so such a run can be restored from it. Times are
// spelt as by [Millis.String].
type Snapshot struct {
	Version      int    `json:"version"`
	RunID        string `json:"runId"`
	GraphName    string `json:"graphName"`
	GraphHash    string `json:"graphHash"`
	GraphSource  string `json:"graphSource,omitzero"`
	Status       Status `json:"status"`
	CreatedAt    string `json:"createdAt"`
	UpdatedAt    string `json:"updatedAt"`
	StartedAt    string `json:"startedAt"`
	EndedAt      string `json:"endedAt,omitzero"`
	ActiveTimeMs int64  `json:"activeTimeMs"`
	Step         int    `json:"step"`
	NodeRuns     int    `json:"nodeRuns"`

	State            state.Value               `json:"state"`
	Pending          []string                  `json:"pending"`
	CompletionCounts map[string]int            `json:"completionCounts"`
	BarrierConsumed  map[string]map[string]int `json:"barrierConsumed"`
	Usage            Usage                     `json:"usage"`
	History          []HistoryEntry            `json:"history"`
	Threads          map[string]ThreadRecord   `json:"threads"`
	InFlight         *InFlight                 `json:"inFlight,omitzero"`
	Interrupt        *InterruptRecord          `json:"interrupt,omitzero"`
	Error            string                    `json:"error,omitzero"`

	// Gaps is the work that a completed run lacks.
	Gaps []Gap `json:"gaps,omitempty"`
	// Rehearsal marks a run that was answered from a script. It cannot be restored.
	Rehearsal bool `json:"rehearsal,omitzero"`
}

// A HistoryEntry is the outcome of one visit to a node of the root graph.
type HistoryEntry struct {
	Step      int    `json:"step"`
	NodeID    string `json:"nodeId"`
	Status    Status `json:"status"` // completed, failed or interrupted
	Attempts  int    `json:"attempts"`
	StartedAt string `json:"startedAt"`
	EndedAt   string `json:"endedAt"`
	Usage     Usage  `json:"usage"`
	Error     string `json:"error,omitzero"`
}

// A ThreadRecord names the conversation of a thread key.
type ThreadRecord struct {
	Key       string `json:"key"`
	SessionID string `json:"sessionId"`
	// InvocationCount is 0 for a thread that has no conversation yet.
	InvocationCount *int `json:"invocationCount,omitzero"`
	// Bytes is the length of the conversation when the run was restored.
	Bytes int64 `json:"bytes,omitzero"`
}

// InFlight is a step that has started and not committed.
type InFlight struct {
	Step       int                   `json:"step"`
	Scheduled  []string              `json:"scheduled"`
	Unresolved []string              `json:"unresolved"`
	Completed  map[string]NodeRecord `json:"completed"`
}

// A NodeRecord is the result of a node whose step has not committed.
type NodeRecord struct {
	Kind   string        `json:"kind"` // "success"
	Writes []WriteRecord `json:"writes"`
	Output state.Value   `json:"output,omitzero"`
	// Next is set for a failure that was routed.
	Next      []string `json:"next,omitempty"`
	Usage     Usage    `json:"usage"`
	Attempts  int      `json:"attempts"`
	StartedAt string   `json:"startedAt"`
	EndedAt   string   `json:"endedAt"`
}

// A WriteRecord is a [Write] in a snapshot.
type WriteRecord struct {
	Path   state.Path  `json:"path"`
	Value  state.Value `json:"value,omitzero"`
	NodeID string      `json:"nodeId"`
	Mode   string      `json:"mode,omitzero"`
}

// An InterruptRecord is the first open gate.
type InterruptRecord struct {
	NodeID    string   `json:"nodeId"`
	Kind      string   `json:"kind"`
	Prompt    string   `json:"prompt"`
	Options   []string `json:"options,omitempty"`
	CreatedAt string   `json:"createdAt"`
}
