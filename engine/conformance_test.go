package engine_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// withoutWording drops the messages of error records, which are ours to word.
func withoutWording(v state.Value) state.Value {
	if v.Kind() == state.ListKind {
		out := state.List()
		for _, item := range v.Items() {
			out = out.Append(withoutWording(item))
		}
		return out
	}
	for key, member := range v.Members() {
		v = v.With(key, withoutWording(member))
	}
	if v.Get("retryable").Exists() && v.Get("attempts").Exists() {
		v = v.With("message", state.Value{})
	}
	return v
}

// Each case is what pi-graph 0.0.3 did with a generated graph. Every resume
// here starts from a replay of the stored events.
func TestRecordedRuns(t *testing.T) {
	data, err := os.ReadFile("../testdata/conformance/run.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		c := state.MustParse(string(line))
		t.Run(c.Get("name").Text(), func(t *testing.T) {
			log := &memoryLog{}
			run, err := engine.Start(t.Context(), ir.Decode(c.Get("graph")), engine.Launch{Input: c.Get("input")},
				engine.Options{Store: log})
			pauses := 0
			for ; err == nil && run.Status == engine.Interrupted; pauses++ {
				run = log.replay(t)
				gate := run.Gates()[0]
				answer := engine.Answer{Gate: gate.ID, Value: c.Get("answers").Get(gate.NodeID)}
				err = engine.Resume(t.Context(), run, engine.Resumption{Answers: []engine.Answer{answer}},
					engine.Options{Store: log})
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, run := range []*engine.Run{run, log.replay(t)} {
				got := jsonOf(t, run.Summary()).With("pauses", state.Int(pauses)).With("state", run.State())
				for field, want := range c.Get("expect").Members() {
					have := withoutWording(got.Get(field).Or(state.Null()))
					if !state.Equal(have, withoutWording(want)) {
						t.Errorf("%s is %v, want %v; %v", field, have, want, run.Failure)
					}
				}
			}
		})
	}
}
