package engine_test

import (
	"iter"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// A memoryLog stores events as their JSON, and knows how many are synced.
type memoryLog struct {
	lines         [][]byte
	synced, syncs int
}

func (l *memoryLog) Append(events []engine.Event) error {
	for i := range events {
		line, err := engine.AppendEvent(nil, &events[i])
		if err != nil {
			return err
		}
		l.lines = append(l.lines, line)
	}
	return nil
}

func (l *memoryLog) Sync() error {
	l.synced = len(l.lines)
	l.syncs++
	return nil
}

func (l *memoryLog) events() iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		var e engine.Event
		for _, line := range l.lines {
			if err := engine.DecodeEvent(line, &e); !yield(&e, err) {
				return
			}
		}
	}
}

func (l *memoryLog) replay(t testing.TB) *engine.Run {
	t.Helper()
	run, err := engine.Replay(l.events(), engine.AllSteps)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func jsonOf(t testing.TB, data any) state.Value {
	t.Helper()
	v, err := state.From(data)
	if err != nil {
		t.Fatal(err)
	}
	return v
}
