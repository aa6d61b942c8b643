package history_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A recording is a run, its stored events and its files. It is its own store and executor.
type recording struct {
	*testing.T
	files engine.Files
	run   *engine.Run
	lines [][]byte
	// answer carries out agents, commands and calls.
	answer func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error)
	// observe is for [engine.Options.Observe].
	observe func(*engine.Event, *engine.Run)

	mu   sync.Mutex
	work map[engine.Instance]engine.Work // the latest that was handed out
}

// newRecording returns a recording whose work all succeeds.
func newRecording(t *testing.T) *recording {
	r := &recording{T: t, files: engine.DirFiles(t.TempDir()), work: map[engine.Instance]engine.Work{}}
	r.answer = func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "ok"}, nil
	}
	return r
}

func (r *recording) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *recording) Append(events []engine.Event) error {
	for i := range events {
		line, err := engine.AppendEvent(nil, &events[i])
		if err != nil {
			return err
		}
		r.lines = append(r.lines, line)
	}
	return nil
}

func (r *recording) Sync() error { return nil }

func (r *recording) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (r *recording) Execute(ctx context.Context, w *engine.Work, to engine.Reporter) (engine.Reply, error) {
	r.mu.Lock()
	r.work[w.Instance] = *w
	r.mu.Unlock()
	return r.answer(ctx, w, to)
}

func (r *recording) options() engine.Options {
	return engine.Options{Executor: r, Store: r, Files: r.files, Observe: r.observe, NoBackoff: true}
}

// graph returns the graph that has these members after its name.
func (r *recording) graph(members string) *ir.Graph {
	r.Helper()
	g, diagnostics := ir.Load("g.json", strings.NewReader(`{"schemaVersion": 2, "name": "g", `+members+`}`))
	if g == nil {
		r.Fatal(diagnostics)
	}
	return g
}

func (r *recording) start(ctx context.Context, members string, input state.Value) *recording {
	r.Helper()
	var err error
	launch := engine.Launch{Input: input, Info: engine.Info{Dir: "/project", Model: "run/model"}}
	r.run, err = engine.Start(ctx, r.graph(members), launch, r.options())
	r.check(err)
	return r
}

// resume carries on from what is stored.
func (r *recording) resume(with engine.Resumption) *recording {
	r.Helper()
	var err error
	r.run, err = engine.Replay(r.events(), engine.AllSteps)
	r.check(err)
	r.check(engine.Resume(r.Context(), r.run, with, r.options()))
	return r
}

func (r *recording) events() iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		var e engine.Event // used again and again, as a journal does
		for _, line := range r.lines {
			if !yield(&e, engine.DecodeEvent(line, &e)) {
				return
			}
		}
	}
}

func (r *recording) attempts() []*history.Attempt {
	r.Helper()
	attempts, err := history.Attempts(r.events(), nil)
	r.check(err)
	return attempts
}

// request returns what the last attempt of an instance was given.
func (r *recording) request(in engine.Instance) history.Request {
	r.Helper()
	attempts, err := history.Attempts(r.events(), func(a *history.Attempt) bool { return a.Instance == in })
	r.check(err)
	if len(attempts) == 0 {
		r.Fatalf("%s has no attempt; the run is %s with %v", in, r.run.Status, r.run.Failure)
	}
	request, err := attempts[len(attempts)-1].Request(r.files)
	r.check(err)
	return request
}

// outline spells attempts, as in "a 1.2 failed" for the second attempt of the first visit.
func outline(attempts []*history.Attempt) string {
	var parts []string
	for _, a := range attempts {
		parts = append(parts, fmt.Sprintf("%s %d.%d %s", a.Instance, a.Visit, a.Number, a.Status))
	}
	return strings.Join(parts, ", ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.300v\nwant %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
