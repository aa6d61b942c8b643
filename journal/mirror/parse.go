package mirror

// This file reads and validates mirrors.

import (
	"bytes"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

//go:embed schema.json
var schemaText string

var schema = sync.OnceValue(func() *ir.Schema { return ir.NewSchema(state.MustParse(schemaText)) })

// Parse reads a mirror, and validates all of it: the members that it needs,
// their types, and that they agree with each other.
func Parse(text []byte) (*File, error) {
	doc, err := state.Parse(text)
	if err != nil {
		return nil, err
	}
	return decode(doc)
}

func decode(doc state.Value) (*File, error) {
	if err := schema().Validate(doc); err != nil {
		return nil, err
	}
	var f File
	if err := doc.Decode(&f); err != nil {
		return nil, err
	}
	for _, check := range []func() error{f.Run.checkCounts, f.Run.checkThreads, f.Run.checkStatus, f.Run.checkStep} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return &f, nil
}

func (r *Run) checkCounts() error {
	for id, count := range r.CompletionCounts {
		if count > r.Step {
			return fmt.Errorf("completionCounts has %d for %q after %d steps", count, id, r.Step)
		}
	}
	for key, consumed := range r.BarrierConsumed {
		if _, ok := barrierIndex(key); !ok {
			return fmt.Errorf("barrierConsumed has the key %q, which names no edge", key)
		}
		for id, count := range consumed {
			if count > r.CompletionCounts[id] {
				return fmt.Errorf("barrier %q has consumed more completions of %q than there are", key, id)
			}
		}
	}
	for i, visit := range r.History {
		if visit.Step > r.Step {
			return fmt.Errorf("history[%d] is of step %d, and the run is at step %d", i, visit.Step, r.Step)
		}
	}
	return nil
}

// barrierIndex returns the index of the edge that a key of BarrierConsumed names.
// The mirrors that were written beside journals of format 1 have the bare index.
func barrierIndex(key string) (index int, ok bool) {
	index, err := strconv.Atoi(strings.TrimPrefix(key, barrierPrefix))
	return index, err == nil && index >= 0
}

// checkThreads makes sure that each session id is safe to use as the name of a file.
func (r *Run) checkThreads() error {
	for key, thread := range r.Threads {
		// The library also accepts longer spellings, such as one that begins with "urn:uuid:".
		if uuid.Validate(thread.SessionID) != nil || len(thread.SessionID) != len(uuid.Nil.String()) {
			return fmt.Errorf("thread %q has a sessionId that is no UUID", key)
		}
	}
	return nil
}

func (r *Run) checkStatus() error {
	switch {
	case r.Status == engine.Completed && (r.InFlight != nil || len(r.Pending) > 0):
		return errors.New("a completed run has work left")
	case r.Status == engine.Interrupted && r.Interrupt == nil:
		return errors.New("an interrupted run has no interrupt")
	case r.Interrupt != nil && (r.InFlight == nil || !slices.Contains(r.InFlight.Unresolved, r.Interrupt.NodeID)):
		return errors.New("the interrupt's node is not in flight")
	}
	return nil
}

func (r *Run) checkStep() error {
	step := r.InFlight
	if step == nil {
		return nil
	}
	if step.Step != r.Step {
		return fmt.Errorf("inFlight is for step %d, not %d", step.Step, r.Step)
	}
	accounted := slices.AppendSeq(slices.Clone(step.Unresolved), maps.Keys(step.Completed))
	slices.Sort(accounted)
	if !slices.Equal(accounted, slices.Sorted(slices.Values(step.Scheduled))) {
		return errors.New("each scheduled node must be either unresolved or completed")
	}
	for id, result := range step.Completed {
		for _, w := range result.Writes {
			if w.Mode != string(ir.Unset) && !w.Value.Exists() {
				return fmt.Errorf("the write of %q to %q has no value", id, w.Path)
			}
		}
	}
	return nil
}

// A Summary is what a listing shows of a run.
type Summary struct {
	RunID     string        `json:"runId"`
	GraphName string        `json:"graphName"`
	Status    engine.Status `json:"status"`
	Step      int           `json:"step"`
	UpdatedAt Time          `json:"updatedAt"`
	Usage     engine.Usage  `json:"usage"`
	Gaps      []engine.Gap  `json:"gaps"`
	Rehearsal bool          `json:"rehearsal"`
	FlaggedBy string        `json:"flaggedBy"`
}

// Summarize reads the summary in a mirror or a blob. It is much cheaper than
// [Parse], because it builds no state and validates nothing else.
func Summarize(text []byte) (*Summary, error) {
	var file struct {
		Run Summary `json:"snapshot"`
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	return &file.Run, nil
}

// HeadSize is how many bytes of a mirror [Revision] needs, since the revision comes before the run.
const HeadSize = 256

// Revision returns the revision in the start of a mirror, or 0 if it has none.
func Revision(head []byte) int {
	decoder := jsontext.NewDecoder(bytes.NewReader(head))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return 0
		}
		var revision int
		if token.String() == "revision" && json.UnmarshalDecode(decoder, &revision) == nil {
			return revision
		}
	}
}
