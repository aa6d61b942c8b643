package event

// This file defines the checkpoint of pi-graph's formatVersion 2 mirror.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine/state"
)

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

// Check reports the first way in which the snapshot contradicts itself.
func (s *Snapshot) Check() (err error) {
	require := func(ok bool, format string, args ...any) {
		if !ok && err == nil {
			err = fmt.Errorf(format, args...)
		}
	}
	times := func(where string, texts ...string) {
		for _, text := range texts {
			_, bad := ParseMillis(text)
			require(bad == nil, "%s has %q for a time", where, text)
		}
	}
	require(s.Version == 2, "version is %d, not 2", s.Version)
	require(s.RunID != "" && s.GraphName != "" && s.GraphHash != "", "runId, graphName or graphHash is empty")
	require(slices.Contains([]Status{Running, Completed, Failed, Interrupted, Cancelled}, s.Status), "status %q is unknown", s.Status)
	times("the run", s.CreatedAt, s.UpdatedAt, s.StartedAt, cmp.Or(s.EndedAt, s.UpdatedAt))
	require(s.ActiveTimeMs >= 0 && s.Step >= 0 && s.NodeRuns >= 0 && s.Usage.Valid(), "a count is negative")
	require(s.State.Kind() == state.ObjectKind, "state is %s, not an object", s.State.Kind().Phrase())
	for id, n := range s.CompletionCounts {
		require(0 <= n && n <= s.Step, "completionCounts has %d for %q after %d steps", n, id, s.Step)
	}
	for key, consumed := range s.BarrierConsumed {
		for id, n := range consumed {
			require(0 <= n && n <= s.CompletionCounts[id], "barrier %q has consumed %d completions of %q", key, n, id)
		}
	}
	for i, h := range s.History {
		times(fmt.Sprintf("history[%d]", i), h.StartedAt, h.EndedAt)
		known := h.Status == Completed || h.Status == Failed || h.Status == Interrupted || h.Status == Cancelled
		require(known && h.NodeID != "" && 0 <= h.Step && h.Step <= s.Step && h.Attempts >= 0 && h.Usage.Valid(),
			"history[%d] has a bad node, step, status or count", i)
	}
	for key, t := range s.Threads {
		require(uuid.Validate(t.SessionID) == nil && len(t.SessionID) == 36, "thread %q has a sessionId that is no UUID", key)
	}
	require(s.Status != Completed || s.InFlight == nil && len(s.Pending) == 0, "a completed run has work left")
	require(s.Status != Interrupted || s.Interrupt != nil, "an interrupted run has no interrupt")
	if s.Interrupt != nil {
		times("interrupt", s.Interrupt.CreatedAt)
		require(s.InFlight != nil && slices.Contains(s.InFlight.Unresolved, s.Interrupt.NodeID), "the interrupt's node is not in flight")
	}
	if f := s.InFlight; f != nil {
		require(f.Step == s.Step, "inFlight is for step %d, not %d", f.Step, s.Step)
		parts := slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(f.Unresolved), maps.Keys(f.Completed))))
		scheduled := slices.Compact(slices.Sorted(slices.Values(f.Scheduled)))
		require(len(scheduled) > 0 && len(scheduled) == len(f.Scheduled) && slices.Equal(parts, scheduled),
			"each scheduled node must be either unresolved or completed")
		for id, record := range f.Completed {
			times("the result of "+id, record.StartedAt, record.EndedAt)
			require(record.Kind == "success" && record.Attempts >= 0 && record.Usage.Valid(), "the result of %q is malformed", id)
			for _, w := range record.Writes {
				known := slices.Contains([]string{"", "reduce", "overwrite", "unset"}, w.Mode)
				require(known && len(w.Path) > 0 && (w.Mode == "unset" || w.Value.Exists()), "a write of %q is malformed", id)
			}
		}
	}
	return err
}
