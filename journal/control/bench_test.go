package control_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

// One operation is an answer's way through the socket and onto the disk, and that of its reply.
func BenchmarkAnswer(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "gates", "entry": "ask", "nodes": {
		"ask": {"type": "human", "prompt": "Well?", "forEach": {"path": "input.items", "maxItems": 100000}}}}`), nil)
	check(diagnostics.Err())
	j := journal.Open(b.TempDir(), journal.Options{})
	w, err := j.Create("r")
	check(err)
	o := engine.Options{Store: w, Files: w}
	o.Ask = func(ctx context.Context, _ engine.Gate) (engine.Answer, error) { // keeps the run from pausing
		<-ctx.Done()
		return engine.Answer{}, ctx.Err()
	}
	w.Attach(&o)
	ended := make(chan error, 1)
	go func() {
		input := state.Object().With("items", state.Strings(make([]string, b.N+1)...))
		run, err := engine.Start(w.Context(b.Context()), g, engine.Launch{RunID: "r", Input: input}, o)
		ended <- errors.Join(err, w.Close(run))
	}()
	holder, err := j.Holder("r")
	check(err)
	answer := func(item int) error {
		return holder.Control.Answer(b.Context(), engine.Answer{Gate: fmt.Sprintf("ask[%d]@1", item), Text: "yes"})
	}
	for answer(b.N) != nil { // until the last gate is open
		select {
		case err := <-ended:
			b.Fatal("the run has ended: ", err)
		case <-time.After(5 * time.Millisecond):
		}
	}

	b.ResetTimer()
	for i := range b.N {
		check(answer(b.N - 1 - i))
	}
	b.StopTimer()
	check(<-ended)
}
