package engine_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func loopOf(node string, steps int) *ir.Graph {
	return ir.Decode(state.MustParse(fmt.Sprintf(`{"name": "loop", "entry": "tick", "nodes": {"tick": %s},
		"routes": [{"from": "tick", "cases": [{"when": {"path": "n", "op": "lt", "value": %[2]d}, "to": "tick"}]}],
		"reducers": {"n": "sum"}, "limits": {"maxSteps": %[2]d, "maxNodeRuns": %[2]d}}`, node, steps)))
}

const (
	setTick  = `{"type": "set", "assign": [{"path": "n", "value": 1}]}`
	callTick = `{"type": "call", "function": "one", "output": "n"}`
)

var one = map[string]engine.Function{"one": {Call: func(context.Context, *engine.Work) (state.Value, error) {
	return state.Int(1), nil
}}}

// encoder is a store that costs only the encoding of events.
type encoder struct{ buf []byte }

func (s *encoder) Sync() error { return nil }

func (s *encoder) Append(events []engine.Event) (err error) {
	for i := 0; i < len(events) && err == nil; i++ {
		s.buf, err = engine.AppendEvent(s.buf[:0], &events[i])
	}
	return err
}

// In each of these, one operation is one step.
func BenchmarkLoop(b *testing.B) {
	for _, c := range []struct {
		name, node string
		store      engine.Store
	}{{"set", setTick, nil}, {"call", callTick, nil}, {"set/encoded", setTick, &encoder{}}} {
		b.Run(c.name, func(b *testing.B) {
			run, err := engine.Start(b.Context(), loopOf(c.node, b.N), engine.Launch{},
				engine.Options{Functions: one, Store: c.store})
			if err != nil || run.Step() != b.N {
				b.Fatal(run, err)
			}
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	log := &memoryLog{}
	_, err := engine.Start(b.Context(), loopOf(setTick, b.N), engine.Launch{}, engine.Options{Store: log})
	if err != nil {
		b.Fatal(err)
	}
	b.ResetTimer()
	if run := log.replay(b); run.Step() != b.N {
		b.Fatal(run.Step())
	}
}
