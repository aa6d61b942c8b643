package engine_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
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

// graphOf loads a graph from its JSON, less the braces and the fixed members.
func graphOf(t testing.TB, members string) *ir.Graph {
	t.Helper()
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "test", `+members+`}`), nil)
	if g == nil {
		t.Fatal(diagnostics.Err())
	}
	return g
}

// A fake is an executor that answers with a function, and keeps what it was given.
type fake struct {
	answer func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error)

	mu   sync.Mutex
	work []engine.Work
}

// saying returns a fake that replies with the text that say gives, and fails
// with the code after a leading "!".
func saying(say func(*engine.Work) string) *fake {
	return &fake{answer: func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		text := say(w)
		if code, fails := strings.CutPrefix(text, "!"); fails {
			return engine.Reply{}, engine.Failf(code, "scripted failure")
		}
		return engine.Reply{Text: text}, nil
	}}
}

func echo() *fake { return saying(func(w *engine.Work) string { return "re: " + w.Prompt }) }

func (*fake) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (f *fake) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	f.mu.Lock()
	f.work = append(f.work, *w)
	f.mu.Unlock()
	return f.answer(ctx, w, r)
}

// take returns the instances that were run since the last call, sorted.
func (f *fake) take() string {
	var names []string
	for _, w := range f.work {
		names = append(names, string(w.Instance))
	}
	f.work = nil
	slices.Sort(names)
	return strings.Join(names, " ")
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A trial is a stored run. Each of its executions begins with a replay.
type trial struct {
	*testing.T
	*engine.Run
	log     *memoryLog
	options engine.Options
}

func start(t *testing.T, members, input string, o engine.Options) *trial {
	t.Helper()
	r := &trial{T: t, log: &memoryLog{}, options: o}
	r.options.Store = r.log
	if o.Files == nil {
		r.options.Files = engine.DirFiles(t.TempDir())
	}
	var err error
	r.Run, err = engine.Start(t.Context(), graphOf(t, members), engine.Launch{Input: state.MustParse(input)}, r.options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *trial) try(with engine.Resumption) error {
	r.Run = r.log.replay(r.T)
	return engine.Resume(r.Context(), r.Run, with, r.options)
}

func (r *trial) resume(with engine.Resumption) *trial {
	r.Helper()
	if err := r.try(with); err != nil {
		r.Fatal(err)
	}
	return r
}

func (r *trial) answer(gate, text string) *trial {
	r.Helper()
	return r.resume(engine.Resumption{Answers: []engine.Answer{{Gate: gate, Text: text}}})
}

// crash drops the events after the last one of a type for an instance.
func (r *trial) crash(kind engine.EventType, in engine.Instance) *trial {
	kept, seen := 0, 0
	for e := range r.log.events() {
		seen++
		if e.Type == kind && e.Instance == in {
			kept = seen
		}
	}
	r.log.lines = r.log.lines[:kept]
	return r
}

func (r *trial) fork(f engine.Forking) *trial {
	r.Helper()
	fork := &trial{T: r.T, log: &memoryLog{}, options: r.options}
	fork.options.Store, fork.options.Files = fork.log, engine.DirFiles(r.TempDir())
	var err error
	fork.Run, err = engine.Fork(r.log.events(), r.options.Files, f, fork.log, fork.options.Files)
	if err != nil {
		r.Fatal(err)
	}
	return fork
}

// is checks the run's status or, if it failed, its code.
func (r *trial) is(want string) *trial {
	r.Helper()
	got := string(r.Status)
	if r.Failure != nil {
		got = r.Failure.Code
	}
	if got != want {
		r.Fatalf("the run is %s (%v), want %s", got, r.Failure, want)
	}
	return r
}

// has checks the JSON at a path of the state, live and replayed.
func (r *trial) has(path, want string) *trial {
	r.Helper()
	p, _ := state.ParsePath(path)
	for _, run := range []*engine.Run{r.Run, r.log.replay(r.T)} {
		if got := withoutWording(run.State().Lookup(p)).String(); got != want {
			r.Fatalf("%s is %s, want %s", path, got, want)
		}
	}
	return r
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func refused(t testing.TB, err error, code string, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", code)
	}
	equal(t, engine.AsFailure(err, "").Code, code)
	contains(t, err.Error(), parts...)
}
