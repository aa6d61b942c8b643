package event

// This file defines a run's position as a value.

import "github.com/pi-graph/pigraph/engine/state"

// A Checkpoint is where a run stands. A RunStarted event that carries one begins
// the run there, and not at the entry of its graph.
//
// It describes the root graph only. A run that is restored from it does not know
// what its earlier steps wrote, and repeats any subgraph or forEach that was under way.
type Checkpoint struct {
	Status  Status   `json:"status"`
	Failure *Failure `json:"error,omitzero"` // why the run failed
	Flagged bool     `json:"flagged,omitzero"`
	Created Millis   `json:"created"`
	// ActiveMs is the time that the run has taken, less its pauses.
	ActiveMs int64 `json:"activeMs"`
	Usage    Usage `json:"usage"`

	// Step is the number of the latest step, committed or not.
	Step     int `json:"step"`
	NodeRuns int `json:"nodeRuns"`
	// State is as of the latest commit.
	State state.Value `json:"state"`
	// Tasks are those of the step under way. Between two steps there are none,
	// and Pending are the nodes that the next step will schedule.
	Tasks   []TaskRecord `json:"tasks,omitempty"`
	Pending []string     `json:"pending,omitempty"`

	// Completions counts, for each node, its visits that have committed.
	Completions map[string]int `json:"completions,omitempty"`
	// Consumed counts, by the index of a barrier and then by source, the completions that
	// it has used. A barrier that is left out has fired as often as the completions allow.
	Consumed map[int]map[string]int `json:"consumed,omitempty"`
	// Threads are by their keys.
	Threads map[string]Thread `json:"threads,omitempty"`
	// Visits are the latest thousand, oldest first.
	Visits []Visit `json:"visits,omitempty"`
}

// A TaskRecord is a node in the step under way.
type TaskRecord struct {
	NodeID string `json:"nodeId"`
	// Status is Completed or Handled for a node that has a result, and Interrupted
	// for an open gate. Any other node is Queued, and has no other field set.
	Status   Status      `json:"status"`
	Attempts int         `json:"attempts,omitzero"`
	Started  Millis      `json:"started,omitzero"`
	Ended    Millis      `json:"ended,omitzero"`
	Usage    Usage       `json:"usage,omitzero"`
	Writes   []Write     `json:"writes,omitempty"`
	Output   state.Value `json:"output,omitzero"`
	Failure  *Failure    `json:"error,omitzero"` // the one that was handled
}

// A Visit is the outcome of one visit to a node of the root graph, or the opening of a gate.
type Visit struct {
	Step   int    `json:"step"`
	NodeID string `json:"nodeId"`
	// Status is Failed even for a failure that was handled.
	Status   Status `json:"status"`
	Attempts int    `json:"attempts"`
	Started  Millis `json:"started"`
	Ended    Millis `json:"ended"`
	Usage    Usage  `json:"usage,omitzero"`
	// Model is the one that answered an agent, if that is known.
	Model string `json:"model,omitzero"`
	Error string `json:"error,omitzero"`
}

// A Thread is the memory that the agents with one thread key share.
type Thread struct {
	Conversation Conversation `json:"conversation"`
	Created      Millis       `json:"created"`
	Updated      Millis       `json:"updated"`
	// Nodes have spoken in the thread, LastNode most recently. Attempts counts how often.
	Nodes    []string `json:"nodes,omitempty"`
	LastNode string   `json:"lastNode,omitzero"`
	Attempts int      `json:"attempts"`
}
