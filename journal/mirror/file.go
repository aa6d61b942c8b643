// Package mirror converts between runs and the files of pi-graph 0.0.3, so that
// no other package needs to know their format.
//
// A mirror is the readable [File] beside a run's journal. [Of] makes one from a
// run, [Parse] reads one, and [Run.CheckpointFor] turns it into the checkpoint
// from which the engine carries on. pi-graph 0.0.3 also keeps a history of each
// run, which outranks its mirror: see [Entry].
//
// Package journal decides where these files are, and reads and writes them.
package mirror

// This file defines the content of a mirror.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// The constants of the format.
const (
	fileFormat  = "pi-graph-checkpoint"
	fileVersion = 2
	runVersion  = 2

	barrierPrefix = "edge:"   // before the index of an edge, in a key of BarrierConsumed
	successKind   = "success" // the only kind of a Result
	reduceMode    = "reduce"  // the mode of a Write that goes through its reducer
)

// A File is the content of a mirror.
type File struct {
	Format        string `json:"format"`
	FormatVersion int    `json:"formatVersion"`
	// Revision grows whenever the run changes.
	Revision int  `json:"revision"`
	Run      *Run `json:"snapshot"`
}

// A Run is a run as its mirror shows it. It holds all of a run whose graph
// pi-graph 0.0.3 can load, so only such a run can be restored from it.
type Run struct {
	Version      int           `json:"version"`
	RunID        string        `json:"runId"`
	GraphName    string        `json:"graphName"`
	GraphHash    string        `json:"graphHash"`
	GraphSource  string        `json:"graphSource,omitzero"`
	Status       engine.Status `json:"status"`
	CreatedAt    Time          `json:"createdAt"`
	UpdatedAt    Time          `json:"updatedAt"`
	StartedAt    Time          `json:"startedAt"`
	EndedAt      Time          `json:"endedAt,omitzero"`
	ActiveTimeMs int64         `json:"activeTimeMs"`
	Step         int           `json:"step"`
	NodeRuns     int           `json:"nodeRuns"`

	State            state.Value    `json:"state"`
	Pending          []string       `json:"pending"`
	CompletionCounts map[string]int `json:"completionCounts"`
	// BarrierConsumed counts the completions that each barrier has used, by "edge:<index>" and then by source.
	BarrierConsumed map[string]map[string]int `json:"barrierConsumed"`
	Usage           engine.Usage              `json:"usage"`
	History         []Visit                   `json:"history"`
	Threads         map[string]Thread         `json:"threads"`
	InFlight        *InFlight                 `json:"inFlight,omitzero"`
	Interrupt       *Interrupt                `json:"interrupt,omitzero"`
	Error           string                    `json:"error,omitzero"`

	// Gaps is the work that a completed run lacks. Rehearsal marks a run that was
	// answered from a script. pi-graph 0.0.3 writes neither.
	Gaps      []engine.Gap `json:"gaps,omitempty"`
	Rehearsal bool         `json:"rehearsal,omitzero"`
	// FlaggedBy is that of [engine.Summary], which pi-graph 0.0.3 does not write either.
	FlaggedBy string `json:"flaggedBy,omitzero"`
}

// A Visit is the outcome of one visit to a node of the root graph.
type Visit struct {
	Step      int           `json:"step"`
	NodeID    string        `json:"nodeId"`
	Status    engine.Status `json:"status"`
	Attempts  int           `json:"attempts"`
	StartedAt Time          `json:"startedAt"`
	EndedAt   Time          `json:"endedAt"`
	Usage     Usage         `json:"usage"`
	Error     string        `json:"error,omitzero"`
}

// Usage is what one visit cost and, once an agent has replied, the model that did.
type Usage struct {
	engine.Usage
	Model string `json:"model,omitzero"`
}

// A Thread describes the conversation of a thread key, which is in the file
// <SessionID>.jsonl. pi-graph 0.0.3 accepts exactly these members. The mirrors
// that were written beside journals of format 1 have only the first two.
type Thread struct {
	Key       string   `json:"key"`
	SessionID string   `json:"sessionId"`
	CreatedAt Time     `json:"createdAt,omitzero"`
	UpdatedAt Time     `json:"updatedAt,omitzero"`
	Nodes     []string `json:"nodes"`
	// InvocationCount is 0 until an agent has finished in the thread. Only then may its file be missing.
	InvocationCount *int   `json:"invocationCount,omitzero"`
	LastNodeID      string `json:"lastNodeId,omitzero"`
}

// InFlight is a step that has started and not committed. Each scheduled node is
// either unresolved or completed.
type InFlight struct {
	Step       int               `json:"step"`
	Scheduled  []string          `json:"scheduled"`
	Unresolved []string          `json:"unresolved"`
	Completed  map[string]Result `json:"completed"`
}

// A Result is what a node gave in a step that has not committed. A failure
// that onError handled counts as a success which writes the error.
type Result struct {
	Kind   string      `json:"kind"`
	Writes []Write     `json:"writes"`
	Output state.Value `json:"output,omitzero"`
	// Next is set for a failure that was routed.
	Next      []string `json:"next,omitempty"`
	Usage     Usage    `json:"usage"`
	Attempts  int      `json:"attempts"`
	StartedAt Time     `json:"startedAt"`
	EndedAt   Time     `json:"endedAt"`
}

// A Write is one change that a node asks for.
type Write struct {
	Path   state.Path  `json:"path"`
	Value  state.Value `json:"value,omitzero"`
	NodeID string      `json:"nodeId"`
	Mode   string      `json:"mode,omitzero"`
}

// An Interrupt is the first open gate.
type Interrupt struct {
	NodeID    string   `json:"nodeId"`
	Kind      string   `json:"kind"`
	Prompt    string   `json:"prompt"`
	Options   []string `json:"options,omitempty"`
	CreatedAt Time     `json:"createdAt"`
}

// A Time is a moment that is spelt as in "2027-01-02T12:52:21.101Z".
type Time struct{ engine.Millis }

// MarshalText implements [encoding.TextMarshaler].
func (t Time) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Time) UnmarshalText(text []byte) (err error) {
	t.Millis, err = event.ParseMillis(string(text))
	return err
}
