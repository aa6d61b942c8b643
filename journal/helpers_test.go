package journal

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// gateGraph counts to 1, asks, and counts to 11.
const gateGraph = `{"schemaVersion": 2, "name": "gate", "entry": "one", "reducers": {"n": "sum"},
	"nodes": {
		"one": {"type": "set", "assign": [{"path": "n", "value": 1}]},
		"ask": {"type": "human", "kind": "confirm", "prompt": "Go?", "output": "ok"},
		"ten": {"type": "set", "assign": [{"path": "n", "value": 10}]}},
	"edges": [{"from": "one", "to": "ask"}, {"from": "ask", "to": "ten"}]}`

// loopGraph runs a node, which must write 1 to n, the given number of times.
func loopGraph(t testing.TB, node, steps string) *ir.Graph {
	t.Helper()
	return compile(t, strings.NewReplacer("NODE", node, "STEPS", steps).Replace(`{"schemaVersion": 2, "name": "loop",
		"entry": "add", "nodes": {"add": NODE}, "reducers": {"n": "sum"},
		"limits": {"maxSteps": STEPS, "maxNodeRuns": 1000000},
		"routes": [{"from": "add", "cases": [{"when": {"path": "n", "op": "lt", "value": STEPS}, "to": "add"}]}]}`))
}

const (
	setNode  = `{"type": "set", "assign": [{"path": "n", "value": 1}]}`
	callNode = `{"type": "call", "function": "one", "output": "n", "idempotent": true}`
)

// calling returns the options for callNode, whose function first calls effect.
func calling(effect func(context.Context)) engine.Options {
	return engine.Options{Functions: map[string]engine.Function{"one": {
		Effects: true,
		Call: func(ctx context.Context, _ *engine.Work) (state.Value, error) {
			effect(ctx)
			return state.Int(1), ctx.Err()
		},
	}}}
}

var yes = engine.Resumption{Answers: []engine.Answer{{Value: state.Bool(true)}}}

func compile(t testing.TB, text string) *ir.Graph {
	t.Helper()
	g, diagnostics := ir.Load("graph.json", strings.NewReader(text))
	if g == nil {
		t.Fatal(diagnostics)
	}
	return g
}

func inMemory(disk *memfs.FS) *Journal { return &Journal{dir: "/data", lease: time.Hour, disk: disk} }

func onDisk(t testing.TB) *Journal { return Open(filepath.Join(t.TempDir(), "data dir"), Options{}) }

// must is for steps that a test takes for granted.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t testing.TB, err error, code string) {
	t.Helper()
	if f, ok := errors.AsType[*engine.Failure](err); !ok || f.Code != code {
		t.Fatalf("got error %#v, want %s", err, code)
	}
}

func wantState(t testing.TB, run *engine.Run, status engine.Status, path, value string) {
	t.Helper()
	got := run.State().Lookup(must(state.ParsePath(path)))
	if run.Status != status || !state.Equal(got, state.MustParse(value)) {
		t.Fatalf("the run is %s (%v) with %s = %v, want %s with %s", run.Status, run.Failure, path, got, status, value)
	}
}

// start runs a new run until it pauses or ends.
func start(t testing.TB, j *Journal, id string, g *ir.Graph, o engine.Options) *engine.Run {
	t.Helper()
	w, err := j.Create(id)
	check(t, err)
	o.Store, o.Files = w, w
	run, err := engine.Start(w.Context(t.Context()), g, engine.Launch{RunID: id, Info: engine.Info{Dir: "/"}}, o)
	check(t, errors.Join(err, w.Close(run)))
	return run
}

func resume(t testing.TB, j *Journal, id string, with engine.Resumption, o engine.Options) *engine.Run {
	t.Helper()
	w, run, err := j.Claim(id)
	check(t, err)
	return carryOn(t, w, run, with, o)
}

func carryOn(t testing.TB, w *Writer, run *engine.Run, with engine.Resumption, o engine.Options) *engine.Run {
	t.Helper()
	o.Store, o.Files = w, w
	check(t, errors.Join(engine.Resume(t.Context(), run, with, o), w.Close(run)))
	return run
}

func claimError(j *Journal, id string) error {
	w, run, err := j.Claim(id)
	if err == nil {
		return w.Close(run)
	}
	return err
}

// lines returns a run's events as text, and the error that ended them.
func lines(j *Journal, id string) (all []string, err error) {
	for e, err := range j.Events(id) {
		if err != nil {
			return all, err
		}
		all = append(all, string(must(engine.AppendEvent(nil, e))))
	}
	return all, nil
}

func segmentPath(j *Journal, id string, epoch int) string { return must(j.place(id)).segment(epoch) }

func content(j *Journal, path string) []byte {
	f := must(j.disk.Open(path))
	defer f.Close()
	return must(vfs.ReadFrom(f, 0))
}

func overwrite(t testing.TB, j *Journal, path string, data []byte) {
	t.Helper()
	check(t, vfs.MkdirAll(j.disk, filepath.Dir(path)))
	check(t, j.disk.Remove(path))
	check(t, vfs.Write(j.disk, path, bytes.NewReader(data)))
}

// tree returns the content of all files below a real folder, by their relative paths.
func tree(t testing.TB, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[must(filepath.Rel(root, path))] = string(must(os.ReadFile(path)))
		}
		return err
	}))
	return files
}

func wantFiles(t testing.TB, root string, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(tree(t, root))); !slices.Equal(got, want) {
		t.Fatalf("the files are %q, want %q", got, want)
	}
}

// eventually waits for something that is bound to happen.
func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
