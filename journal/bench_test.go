package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

func BenchmarkResume100000Steps(b *testing.B) {
	j := onDisk(b)
	start(b, j, "r", loopGraph(b, setNode, "100000"), engine.Options{})
	for b.Loop() {
		check(b, claimError(j, "r"))
	}
}

func BenchmarkList10000Runs(b *testing.B) {
	const runs = 10000
	j, g := onDisk(b), compile(b, gateGraph)
	for i := range runs { // made in memory, to spare the syncs
		id, scratch := strconv.Itoa(i), inMemory(memfs.New())
		start(b, scratch, id, g, engine.Options{})
		for _, name := range []string{"journal/" + id + "/1.log", "runs/" + id + ".json"} {
			path := filepath.Join(j.Dir(), name)
			check(b, os.MkdirAll(filepath.Dir(path), 0o700))
			check(b, os.WriteFile(path, content(scratch, "/data/"+name), 0o600))
		}
	}
	list := func(b *testing.B) {
		for b.Loop() {
			if entries := must(j.List()); len(entries) != runs || entries[0].Problem != nil {
				b.Fatalf("%d runs, the first %+v", len(entries), entries[0])
			}
		}
	}
	b.Run("journals", list)
	check(b, os.RemoveAll(filepath.Join(j.Dir(), "journal")))
	b.Run("mirrors only", list)
}

var smallEvent = []engine.Event{{
	Type:     engine.NodeFinished,
	Time:     1_800_000_000_000,
	Instance: "add",
	Writes:   []engine.Write{{Path: state.Path{"n"}, Value: state.Int(1)}},
}}

// The floor appends as many bytes as a step takes to a bare file, and syncs it.
func BenchmarkSyncedStep(b *testing.B) {
	step := []engine.Event{smallEvent[0], smallEvent[0], smallEvent[0], smallEvent[0]}
	b.Run("floor", func(b *testing.B) {
		f := must(vfs.OS().Create(filepath.Join(b.TempDir(), "floor")))
		defer f.Close()
		data := make([]byte, headSize+len(step)*len(must(engine.AppendEvent(nil, &step[0]))))
		for offset := 0; b.Loop(); offset += len(data) {
			must(f.WriteAt(data, int64(offset)))
			check(b, f.Sync())
		}
	})
	b.Run("journal", func(b *testing.B) {
		w := must(onDisk(b).Create("r"))
		for b.Loop() {
			check(b, errors.Join(w.Append(step), w.Sync()))
		}
		check(b, w.Close(nil))
	})
	b.Run("engine", func(b *testing.B) {
		j, g := onDisk(b), loopGraph(b, callNode, strconv.Itoa(b.N))
		b.ResetTimer()
		start(b, j, "r", g, calling(func(context.Context) {}))
	})
}

func BenchmarkAppend200000Events(b *testing.B) {
	for b.Loop() {
		w := must(onDisk(b).Create("r"))
		for range 200000 {
			if err := w.Append(smallEvent); err != nil {
				b.Fatal(err)
			}
		}
		check(b, w.Close(nil))
	}
}

// A forEach of Go functions on disk. Both figures for an item should not grow with the count.
func BenchmarkForEach(b *testing.B) {
	g := compile(b, `{"schemaVersion": 2, "name": "each", "entry": "list", "limits": {"maxStateBytes": 100000000},
		"nodes": {
			"list": {"type": "call", "function": "list", "output": "items"},
			"each": {"type": "call", "function": "same", "args": {"n": "item"}, "output": "out",
			         "forEach": {"path": "items", "maxItems": 100000}}},
		"edges": [{"from": "list", "to": "each"}]}`)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, count := range []int{1000, 10000, 100000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			items := make([]state.Value, count)
			for i := range items {
				items[i] = state.Int(i)
			}
			list := func(context.Context, *engine.Work) (state.Value, error) { return state.List(items...), nil }
			same := func(_ context.Context, w *engine.Work) (state.Value, error) { return w.Args.Get("n"), nil }
			o := engine.Options{Functions: map[string]engine.Function{"list": {Call: list}, "same": {Call: same}}}
			var run *engine.Run
			var held float64
			before, last := heap(), engine.Instance("each["+strconv.Itoa(count-1)+"]")
			o.Observe = func(e *engine.Event, _ *engine.Run) {
				if e.Type == engine.NodeFinished && e.Instance == last {
					held = heap() - before
				}
			}
			for b.Loop() {
				run = start(b, onDisk(b), "r", g, o)
			}
			if !state.Equal(run.State().Get("out"), state.List(items...)) {
				b.Fatal(run.Status, run.Failure)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/item")
			b.ReportMetric(held/float64(count), "live-B/item")
		})
	}
}

func BenchmarkTinyRun(b *testing.B) {
	j, g := onDisk(b), loopGraph(b, setNode, "3")
	for i := 0; b.Loop(); i++ {
		start(b, j, strconv.Itoa(i), g, engine.Options{})
	}
}
