package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
)

// Each call returns its instance and its "round" argument, which name it within a run.
var crashGraphs = map[string]string{
	"loop, fan-out, retries and a gate": `{"schemaVersion": 2, "name": "looping", "entry": "next",
		"reducers": {"round": "sum", "log": "append"},
		"nodes": {
			"next":  {"type": "set", "assign": [{"path": "round", "value": 1}]},
			"left":  {"type": "call", "function": "work", "args": {"round": "round"}, "output": "log",
			          "idempotent": true},
			"later": {"type": "call", "function": "work", "args": {"round": "round"}, "output": "log",
			          "idempotent": true},
			"flaky": {"type": "call", "function": "flaky", "args": {"round": "round"}, "output": "log",
			          "idempotent": true, "retry": {"maxAttempts": 2}},
			"pure":  {"type": "call", "function": "pure", "args": {"round": "round"}, "output": "log"},
			"ask":   {"type": "human", "prompt": "Round {{round}}?", "output": "log"},
			"join":  {"type": "set", "assign": [{"path": "log", "template": "joined {{round}}"}]}},
		"edges": [{"from": "next", "to": ["left", "flaky", "pure"]}, {"from": "left", "to": ["later", "ask"]},
		          {"from": ["later", "ask", "flaky", "pure"], "to": "join"}],
		"routes": [{"from": "join", "cases": [{"when": {"path": "round", "op": "lt", "value": 2}, "to": "next"}]}]}`,

	"forEach of subgraphs with a gate": `{"schemaVersion": 2, "name": "nested", "entry": "each",
		"initialState": {"items": ["a", "b", "c"]},
		"nodes": {
			"each": {"type": "graph", "input": {"round": "item"}, "output": "all",
				"forEach": {"path": "items", "maxConcurrency": 2},
				"graph": {"schemaVersion": 2, "name": "item", "entry": "draft", "reducers": {"result": "append"},
					"nodes": {
						"draft": {"type": "call", "function": "flaky", "args": {"round": "input.round"},
						          "output": "result", "idempotent": true, "retry": {"maxAttempts": 2}},
						"ask":   {"type": "human", "prompt": "{{input.round}}?", "output": "result"},
						"ship":  {"type": "call", "function": "work", "args": {"round": "input.round"},
						          "output": "result", "idempotent": true}},
					"edges": [{"from": "draft", "to": "ask"}, {"from": "ask", "to": "ship"}]}},
			"last": {"type": "call", "function": "work", "output": "last", "idempotent": true}},
		"edges": [{"from": "each", "to": "last"}]}`,
}

// A world is all that lies outside the disk, and so survives a crash.
type world struct {
	t     *testing.T
	id    string
	graph *ir.Graph

	mu      sync.Mutex
	durable map[string]bool // the results that a Sync has attested
	begun   map[string]bool // the ids of the attempts that have had their effect
}

func (w *world) copy() *world {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := &world{t: w.t, id: w.id, graph: w.graph, durable: map[string]bool{}, begun: map[string]bool{}}
	maps.Copy(c.durable, w.durable)
	maps.Copy(c.begun, w.begun)
	return c
}

// produce returns a result, which must not be one that was reported durable.
func (w *world) produce(result string) state.Value {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.durable[result] {
		w.t.Errorf("%s was reported durable, and is asked for again", result)
	}
	return state.String(result)
}

func (w *world) function(effects, flaky bool) engine.Function {
	return engine.Function{Effects: effects, Call: func(_ context.Context, work *engine.Work) (state.Value, error) {
		result := w.produce(fmt.Sprint(work.Instance, work.Args))
		w.mu.Lock()
		defer w.mu.Unlock()
		if effects && w.begun[work.ID] && !work.Continued {
			w.t.Errorf("attempt %s had its effect before its start was durable", work.ID)
		}
		w.begun[work.ID] = true
		if flaky && work.Try%2 == 1 {
			return state.Value{}, engine.Failf(engine.CodeProcessError, "flaked")
		}
		return result, nil
	}}
}

// A witness tells the world what its writer reports durable.
type witness struct {
	*Writer
	world    *world
	appended []string
}

func (s *witness) Append(events []engine.Event) error {
	for i := range events {
		if e := &events[i]; e.Type == engine.NodeFinished {
			s.appended = append(s.appended, e.Result().Text())
		}
	}
	return s.Writer.Append(events)
}

func (s *witness) Sync() error {
	if err := s.Writer.Sync(); err != nil {
		return err
	}
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	for _, result := range s.appended {
		s.world.durable[result] = true
	}
	return nil
}

// execute does what one command would: it starts or resumes the run, and answers one gate.
func (w *world) execute(j *Journal) (*engine.Run, error) {
	writer, run, err := j.Claim(w.id)
	if engine.HasCode(err, CodeNotFound) {
		writer, err = j.Create(w.id)
	}
	if err != nil {
		return nil, err
	}
	o := engine.Options{Store: &witness{Writer: writer, world: w}, Files: writer, Functions: map[string]engine.Function{
		"work": w.function(true, false), "flaky": w.function(true, true), "pure": w.function(false, false),
	}}
	if run == nil {
		run, err = engine.Start(w.t.Context(), w.graph, engine.Launch{RunID: w.id, Info: engine.Info{Dir: "/"}}, o)
	} else {
		var with engine.Resumption
		if gates := run.Gates(); len(gates) > 0 {
			with.Answers = []engine.Answer{{Gate: gates[0].ID, Value: w.produce("answer to " + gates[0].Prompt)}}
		}
		err = engine.Resume(w.t.Context(), run, with, o)
	}
	return run, errors.Join(err, writer.Close(run))
}

// finish executes the run until it completes, and returns its state and the number of faults met.
func (w *world) finish(disk *memfs.FS) (final state.Value, faults int) {
	w.t.Helper()
	for range 12 {
		run, err := w.execute(inMemory(disk))
		switch {
		case err != nil:
			wantCode(w.t, err, CodeIO)
			faults++
		case run.Status == engine.Completed:
			return run.State(), faults
		case run.Status != engine.Interrupted:
			w.t.Fatalf("the run is %s: %v", run.Status, run.Failure)
		}
	}
	w.t.Fatal("the run does not end")
	return final, faults
}

// A cut is a disk after a power cut, and the world at that moment.
type cut struct {
	where string
	disk  *memfs.FS
	world *world
}

func (c cut) recover(t *testing.T, want state.Value) {
	t.Helper()
	if got, faults := c.world.finish(c.disk); !state.Equal(got, want) || faults > 0 || t.Failed() {
		t.Fatalf("after a power cut %s: %d faults, and the state is\n%v, want\n%v", c.where, faults, got, want)
	}
	if e := must(inMemory(c.disk).Mirror("r")); e.Run.Status != engine.Completed || !state.Equal(e.Run.State, want) {
		t.Fatalf("after a power cut %s, the mirror of the completed run is behind", c.where)
	}
}

func forEachCrashGraph(t *testing.T, test func(t *testing.T, blank *world, want state.Value)) {
	for name, text := range crashGraphs {
		t.Run(name, func(t *testing.T) {
			blank := &world{t: t, id: "r", graph: compile(t, text)}
			want, _ := blank.copy().finish(memfs.New())
			test(t, blank, want)
		})
	}
}

func TestPowerCutAtEveryOperation(t *testing.T) {
	forEachCrashGraph(t, func(t *testing.T, blank *world, want state.Value) {
		var cuts []cut
		disk, w := memfs.New(), blank.copy()
		random := rand.New(rand.NewPCG(1, 2))
		disk.Before = func(op, path string) error {
			for _, survival := range []float64{0, 0.5, 0.9, 1} {
				where := fmt.Sprintf("before %s %s, with survival %v", op, path, survival)
				cuts = append(cuts, cut{where, disk.Crash(survival, random), w.copy()})
			}
			return nil
		}
		w.finish(disk)
		if len(cuts) < 200 || len(w.durable) < 10 {
			t.Fatalf("only %d cuts and %d results", len(cuts), len(w.durable))
		}
		for _, c := range cuts {
			c.recover(t, want)
		}
	})
}

// After the fault, power is also cut at each step of the takeover that follows it.
func TestFaultAtEveryOperation(t *testing.T) {
	forEachCrashGraph(t, func(t *testing.T, blank *world, want state.Value) {
		random := rand.New(rand.NewPCG(3, 4))
		for n := int64(1); ; n++ {
			var cuts []cut
			var count atomic.Int64
			var failed string
			disk, w := memfs.New(), blank.copy()
			disk.Before = func(op, path string) error {
				i := count.Add(1)
				if i == n {
					failed = op + " " + path
					return syscall.ENOSPC
				}
				if n < i && i <= n+12 && op != "create" && op != "remove" && filepath.Ext(path) != ".claim" {
					where := fmt.Sprintf("before %s %s, after a failed %s", op, path, failed)
					cuts = append(cuts, cut{where, disk.Crash(float64(i%2)*0.7, random), w.copy()})
				}
				return nil
			}
			got, faults := w.finish(disk)
			if !state.Equal(got, want) || faults > 1 || t.Failed() {
				t.Fatalf("after a failed %s: %d faults, and the state is\n%v, want\n%v", failed, faults, got, want)
			}
			if failed == "" {
				if n < 50 {
					t.Fatalf("the run has only %d operations", n)
				}
				return
			}
			cuts = append(cuts, cut{"at the end, after a failed " + failed, disk.Crash(0, nil), w})
			for _, c := range cuts {
				c.recover(t, want)
			}
		}
	})
}

// Records end wherever a batch grows large, so any event may be the last to survive.
func TestResumeAfterEveryEvent(t *testing.T) {
	forEachCrashGraph(t, func(t *testing.T, blank *world, want state.Value) {
		whole := memfs.New()
		blank.copy().finish(whole)
		var prefix []engine.Event
		for e, err := range inMemory(whole).Events("r") {
			check(t, err)
			prefix = append(prefix, *e)
			disk, w := memfs.New(), blank.copy()
			writer := must(inMemory(disk).Create("r"))
			store := &witness{Writer: writer, world: w}
			check(t, errors.Join(store.Append(prefix), store.Sync(), writer.Close(nil)))
			cut{fmt.Sprintf("after event %d", len(prefix)), disk, w}.recover(t, want)
		}
	})
}

// crashesDuring returns what the disk might hold after a power cut at each operation of act, and after it.
func crashesDuring(disk *memfs.FS, act func(*Journal)) (all []*Journal) {
	random := rand.New(rand.NewPCG(5, 6))
	cut := func(string, string) error {
		all = append(all, inMemory(disk.Clone()), inMemory(disk.Crash(0.5, random)), inMemory(disk.Crash(0, nil)))
		return nil
	}
	disk.Before = cut
	act(inMemory(disk))
	_ = cut("", "")
	return all
}

func TestPowerCutDuringAFork(t *testing.T) {
	disk := memfs.New()
	start(t, inMemory(disk), "r", loopGraph(t, setNode, "400"), engine.Options{})
	var err error
	for _, j := range crashesDuring(disk, func(j *Journal) {
		edit := engine.Write{Path: state.Path{"n"}, Value: state.Int(500)}
		w, run, err := j.Fork("r", engine.Forking{RunID: "f", Step: 399, Edits: []engine.Write{edit}})
		check(t, errors.Join(err, w.Close(run)))
	}) {
		err = claimError(j, "f")
		if err == nil {
			wantState(t, resume(t, j, "f", engine.Resumption{}, engine.Options{}), engine.Completed, "n", "501")
		} else if !engine.HasCode(err, CodeNotFound) {
			wantCode(t, err, CodeCorrupt)
			check(t, j.Delete("f"))
		}
	}
	check(t, err) // the last cut came after the fork
}

func TestPowerCutDuringADelete(t *testing.T) {
	disk := memfs.New()
	start(t, inMemory(disk), "r", compile(t, gateGraph), engine.Options{})
	var left []Entry
	for _, j := range crashesDuring(disk.Clone(), func(j *Journal) { check(t, j.Delete("r")) }) {
		left = must(j.Check()).Runs
		if len(left) > 0 {
			if left[0].Problem != nil {
				t.Fatal(left[0].Problem)
			}
			check(t, j.Delete("r"))
		}
	}
	if len(left) > 0 {
		t.Error("a deleted run came back")
	}
}

func TestFullDiskStopsTheRunResumably(t *testing.T) {
	disk, calls := memfs.New(), 0
	j := inMemory(disk)
	var full atomic.Bool
	disk.Before = func(op, _ string) error {
		if full.Load() && op != "remove" && op != "syncdir" {
			return syscall.ENOSPC
		}
		return nil
	}
	o := calling(func(context.Context) {
		calls++
		full.Store(calls == 30)
	})
	start(t, j, "other", compile(t, gateGraph), o)
	w := must(j.Create("r"))
	o.Store = w
	run, err := engine.Start(t.Context(), loopGraph(t, callNode, "40"), engine.Launch{RunID: "r"}, o)
	wantCode(t, err, CodeIO)
	wantCode(t, w.Close(run), CodeIO)
	wantCode(t, claimError(j, "r"), CodeIO)
	check(t, j.Delete("other"))

	full.Store(false)
	wantState(t, resume(t, j, "r", engine.Resumption{}, o), engine.Completed, "n", "40")
	if calls != 41 {
		t.Errorf("%d calls, want 40 and the one whose result did not fit", calls)
	}
}
