package engine_test

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// randomGraph returns the members of a graph with fan-outs, joins, loops,
// retries, handled failures, gates, forEach and subgraphs, under either schedule.
func randomGraph(rng *rand.Rand, depth int) string {
	ready, count := rng.IntN(2) == 0, 2+rng.IntN(4)
	var nodes, edges, entry []string
	for i := range count {
		id, fields := fmt.Sprint("n", i), `"output": "log"`
		kind := rng.IntN(8)
		switch {
		case kind == 0:
			nodes = append(nodes, fmt.Sprintf(`%q: {"type": "set",
				"assign": [{"path": "count", "value": %d}, {"path": "seen.%[1]s", "template": "{{count}}"}]}`, id, i))
			fields = ""
		case kind == 1:
			fields += `, "type": "human", "prompt": "Seen {{count}}?"`
		case kind < 4 && depth > 0:
			fields += `, "type": "graph", "input": {"count": "count"},
				"graph": {"schemaVersion": 2, "name": "inner", ` + randomGraph(rng, depth-1) + `}`
		default:
			fields += `, "type": "agent", "prompt": "` + id + ` {{log}} {{item}} {{input}}"`
		}
		if fields != "" {
			fields += [...]string{"", "", `, "forEach": {"path": "items"}`,
				`, "forEach": {"path": "items", "maxConcurrency": 1}`}[rng.IntN(4)]
			fields += [...]string{"", `, "retry": {"maxAttempts": 2, "backoffMs": 20}`}[rng.IntN(2)]
			fields += [...]string{"", `, "onError": {"strategy": "continue"}`}[min(rng.IntN(4), 1)]
			nodes = append(nodes, fmt.Sprintf(`%q: {%s}`, id, fields))
		}
		var sources []string
		for j := range i {
			if rng.IntN(3) == 0 {
				sources = append(sources, fmt.Sprintf(`"n%d"`, j))
			}
		}
		if sources == nil {
			entry = append(entry, `"`+id+`"`)
		} else {
			wait := [...]string{"", `, "wait": "active"`}[rng.IntN(min(len(sources), 2))]
			edges = append(edges, fmt.Sprintf(`{"from": [%s], "to": %q%s}`, strings.Join(sources, ","), id, wait))
		}
	}
	schedule := `"schedule": "ready"`
	if !ready {
		nodes = append(nodes, `"tick": {"type": "set", "assign": [{"path": "round", "value": 1}]}`)
		edges = append(edges, fmt.Sprintf(`{"from": "n%d", "to": "tick"}`, count-1))
		schedule = `"routes": [{"from": "tick", "cases": [{"when": {"path": "round", "op": "lt", "value": 2}, "to": [` +
			strings.Join(entry, ",") + `]}]}]`
	}
	return fmt.Sprintf(`"entry": [%s], "nodes": {%s}, "edges": [%s], %s, "initialState": {"items": ["a", "b"]},
		"result": {"paths": ["log", "count"]},
		"reducers": {"log": %q, "count": "sum", "round": "sum"}, "limits": {"maxConcurrency": %d, "maxNodeRuns": 999}`,
		strings.Join(entry, ","), strings.Join(nodes, ","), strings.Join(edges, ","), schedule,
		[...]string{"append", "collect", "replace"}[rng.IntN(3)], 1+rng.IntN(5))
}

func sum(parts ...any) uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, parts...)) }

// jittery returns an executor whose replies depend on the work alone, and whose
// timing on the seed.
func jittery(seed int) *fake {
	return &fake{answer: func(ctx context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		if err := sleep(ctx, time.Duration(sum(seed, w.Instance, w.Try)%50)*time.Millisecond); err != nil {
			return engine.Reply{}, err
		}
		if sum(w.Instance, w.Try)%5 == 0 {
			return engine.Reply{}, engine.Failf(engine.CodeAgentFailed, "scripted failure")
		}
		return engine.Reply{Text: fmt.Sprint(sum(w.Prompt))}, nil
	}}
}

// rehearsed keeps these runs off the disk.
var rehearsed = engine.Launch{Info: engine.Info{Replies: state.Object()}}

// finish answers all gates until the run ends, and returns what it came to.
func finish(t *testing.T, run *engine.Run, o engine.Options) string {
	t.Helper()
	for run.Status != engine.Completed && run.Status != engine.Failed {
		var with engine.Resumption
		for _, gate := range run.Summary().Interrupts {
			with.Answers = append(with.Answers, engine.Answer{Gate: gate.ID, Text: gate.ID + gate.Prompt})
		}
		if err := engine.Resume(t.Context(), run, with, o); err != nil {
			t.Fatal(err)
		}
	}
	return fmt.Sprint(run.Status, withoutWording(run.State()), run.Summary().NodeRuns, len(run.Warnings()))
}

// A launcher starts a run of one graph.
type launcher = func(context.Context, engine.Options) *engine.Run

// forRandomGraphs runs check on seeded graphs, in simulated time.
func forRandomGraphs(t *testing.T, count int, check func(t *testing.T, launch launcher)) {
	for seed := range uint64(count) {
		g := graphOf(t, randomGraph(rand.New(rand.NewPCG(seed, 1)), 1+int(seed%4/3)))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				check(t, func(ctx context.Context, o engine.Options) *engine.Run {
					run, err := engine.Start(ctx, g, rehearsed, o)
					if err != nil {
						t.Fatal(err)
					}
					return run
				})
			})
		})
	}
}

func TestOrderOfEndingChangesNothing(t *testing.T) {
	forRandomGraphs(t, 200, func(t *testing.T, launch launcher) {
		var want string
		for seed := range 4 {
			o := engine.Options{Executor: jittery(seed)}
			got := finish(t, launch(t.Context(), o), o)
			if seed == 0 {
				want = got
			} else {
				equal(t, got, want)
			}
		}
	})
}

func TestCrashAtAnyEventChangesNothing(t *testing.T) {
	forRandomGraphs(t, 80, func(t *testing.T, launch launcher) {
		whole := &memoryLog{}
		o := engine.Options{Executor: jittery(0), Store: whole}
		want := finish(t, launch(t.Context(), o), o)
		equal(t, finish(t, whole.replay(t), o), want)

		for kept := 1; kept < len(whole.lines); kept += 1 + len(whole.lines)/25 {
			log := &memoryLog{lines: whole.lines[:kept:kept]}
			ended := map[string]bool{}
			tries := map[engine.Instance]int{}
			for e := range log.events() {
				if e.Type == engine.NodeStarted && (e.Request == nil || !e.Request.Continued) {
					tries[e.Instance]++
				} else if e.Type == engine.NodeFinished || e.Type == engine.NodeFailed {
					ended[fmt.Sprint(e.Instance, tries[e.Instance])] = true
				}
			}
			again := jittery(kept)
			equal(t, finish(t, log.replay(t), engine.Options{Executor: again, Store: log}), want)
			for _, w := range again.work {
				if ended[fmt.Sprint(w.Instance, w.Try)] {
					t.Fatalf("after %d events, %s ran again", kept, w.ID)
				}
			}
			equal(t, finish(t, log.replay(t), o), want)
		}
	})
}

func TestCancelAtAnyMomentChangesNothing(t *testing.T) {
	forRandomGraphs(t, 80, func(t *testing.T, launch launcher) {
		o := engine.Options{Executor: jittery(0)}
		want := finish(t, launch(t.Context(), o), o)
		for after := time.Millisecond; after < 300*time.Millisecond; after *= 3 {
			ctx, cancel := context.WithTimeout(t.Context(), after)
			equal(t, finish(t, launch(ctx, o), o), want)
			cancel()
		}
	})
}

// Two clients race to answer each gate, at random moments: while other nodes work, while the run
// pauses, and after that. Each gate takes one answer, none that was taken is lost, and the run
// comes to what it does when all its answers come with resumes.
func TestAnswersAtAnyMomentChangeNothing(t *testing.T) {
	var takenLive, tooLate int
	forRandomGraphs(t, 200, func(t *testing.T, launch launcher) {
		plain := engine.Options{Executor: jittery(0)}
		reference := launch(t.Context(), plain)
		want := finish(t, reference, plain)

		var control engine.Control
		var clients sync.WaitGroup
		var mu sync.Mutex
		taken := map[string]bool{}
		client := func(gate engine.Gate, name string, delay time.Duration) {
			time.Sleep(delay)
			err := control.Answer(t.Context(), engine.Answer{Gate: gate.ID, Text: gate.ID + gate.Prompt, By: name})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				taken[name] = true
				takenLive++
			case engine.HasCode(err, engine.CodeNotLive):
				tooLate++
			case !engine.HasCode(err, engine.CodeUnknownGate):
				t.Error(err)
			}
		}
		rng := rand.New(rand.NewPCG(uint64(sum(t.Name())), 2))
		log := &memoryLog{}
		o := engine.Options{Executor: jittery(0), Store: log, Control: &control}
		o.Observe = func(e *engine.Event, _ *engine.Run) {
			if e.Gate == nil {
				return
			}
			gate := *e.Gate
			for i := range 2 {
				delay := time.Duration(rng.IntN(4)*rng.IntN(20)) * time.Millisecond
				clients.Go(func() { client(gate, fmt.Sprint(gate.ID, " client ", i), delay) })
			}
		}
		run := launch(t.Context(), o)
		got := finish(t, run, o)
		clients.Wait()

		for e := range log.events() {
			if e.By != "" {
				equal(t, taken[e.By], true)
				delete(taken, e.By)
			}
		}
		equal(t, len(taken), 0)
		equal(t, log.replay(t).State().String(), run.State().String())
		// A failure does not wait for gates, so where one is handled, an early answer lets more work be done.
		if reference.Status == engine.Completed && len(reference.Warnings()) == 0 {
			equal(t, got, want)
		}
	})
	if takenLive < 100 || tooLate < 100 {
		t.Errorf("%d answers were taken and %d came too late; the test needs many of each", takenLive, tooLate)
	}
}

func TestRetryingFailuresEndsWithNone(t *testing.T) {
	forRandomGraphs(t, 120, func(t *testing.T, launch launcher) {
		log := &memoryLog{}
		o := engine.Options{Executor: jittery(0), Store: log, Files: engine.DirFiles(t.TempDir())}
		run := launch(t.Context(), o)
		finish(t, run, o)

		good := saying(func(w *engine.Work) string { return fmt.Sprint(sum(w.Prompt)) })
		// The first retry fills the gaps, and a second goes back to the failures that were none.
		for range 2 {
			o.Executor = good
			if run.Retry() != nil {
				again := retried(t, run, log, o)
				run, log, o = again.Run, again.log, again.options
			} else {
				equal(t, engine.Resume(t.Context(), run, engine.Resumption{}, o), nil)
			}
			finish(t, run, o)
			equal(t, run.Status, engine.Completed)
			for _, gap := range run.Gaps() {
				equal(t, gap.Kind, engine.JoinGap)
			}
		}
		equal(t, fmt.Sprint(run.Warnings()), "[]")
		equal(t, o.Store.(*memoryLog).replay(t).State().String(), run.State().String())
	})
}

// steady returns an executor whose replies and failures depend on the prompt alone.
func steady() *fake {
	return saying(func(w *engine.Work) string {
		if sum(w.Prompt)%7 == 0 {
			return "!" + engine.CodeAgentFailed
		}
		return fmt.Sprint(sum(w.Prompt))
	})
}

func TestForksAndRewordingsChangeNothing(t *testing.T) {
	forRandomGraphs(t, 60, func(t *testing.T, launch launcher) {
		whole, files := &memoryLog{}, engine.DirFiles("absent")
		yes := func(context.Context, engine.Gate) (engine.Answer, error) { return engine.Answer{Text: "yes"}, nil }
		source := launch(t.Context(), engine.Options{Executor: steady(), Store: whole, Ask: yes})
		doc := strings.ReplaceAll(source.Graph.Doc.String(), `"type":`, `"description":"reworded","type":`)
		reworded, _ := ir.Compile(state.MustParse(doc), nil)
		endsAsSource := func(run *engine.Run, log *memoryLog) {
			t.Helper()
			equal(t, engine.Resume(t.Context(), run, engine.Resumption{Graph: reworded},
				engine.Options{Executor: steady(), Store: log, Ask: yes}), nil)
			for _, got := range []*engine.Run{run, log.replay(t)} {
				equal(t, got.Status, source.Status)
				if got.Status == engine.Completed {
					equal(t, withoutWording(got.State()).String(), withoutWording(source.State()).String())
				}
			}
		}
		for kept := 1; kept < len(whole.lines); kept += 1 + len(whole.lines)/15 {
			log := &memoryLog{lines: whole.lines[:kept:kept]}
			endsAsSource(log.replay(t), log)
		}
		for step := range source.Step() {
			log := &memoryLog{}
			fork, err := engine.Fork(whole.events(), files, engine.Forking{Step: step}, log, files)
			equal(t, err, nil)
			endsAsSource(fork, log)
		}
	})
}

var faultSeeds = flag.Int("fault-seeds", 20, "how many random graphs meet random faults")

// Random graphs meet random faults, cancels, limits and timeouts, and are resumed until they complete.
func TestFaultsChangeNothing(t *testing.T) {
	codes := []string{
		engine.CodeProviderBusy, engine.CodeProviderQuota, engine.CodeProviderRefused,
		engine.CodeAgentFailed, engine.CodeProcessError,
	}
	yes := func(context.Context, engine.Gate) (engine.Answer, error) { return engine.Answer{Text: "yes"}, nil }
	endings := map[string]int{}
	for seed := range uint64(*faultSeeds) {
		rng := rand.New(rand.NewPCG(seed, 3))
		members := strings.NewReplacer(
			`"strategy": "continue"`, `"strategy": "fail"`,
			`"maxNodeRuns": 999`, `"maxNodeRuns": 99999`,
			`"type": "agent"`, `"type": "agent", "limits": {"maxTurns": 2, "timeoutMs": 1000}`+
				[...]string{"", `, "fallbackModels": ["spare"]`}[seed%2],
		).Replace(randomGraph(rng, 1))
		simulated(t, fmt.Sprint(seed), func(t *testing.T) {
			p := &provider{turns: 2, latency: 10 * time.Millisecond}
			o := p.options()
			o.Ask = yes
			want := start(t, members, `{}`, o).is("completed")

			p.stalls = func() bool { return rng.IntN(10) == 0 }
			p.fault = func(*engine.Work, int) *engine.Failure {
				if rng.IntN(4) > 0 {
					return nil
				}
				return fault(codes[rng.IntN(len(codes))], [...]time.Duration{0, time.Second, time.Hour}[rng.IntN(3)])
			}
			r := start(t, members, `{}`, o)
			for tries := 0; r.Status != engine.Completed; tries++ {
				equal(t, tries < 1000, true)
				endings[string(r.Status)]++
				if r.Failure != nil {
					endings[r.Failure.Code]++
				}
				after := time.Duration(1+sum(seed, tries)%9) * 10 * time.Millisecond << (sum(tries, seed) % 16)
				budget := state.Object().With("maxTokens", state.Int(r.Usage.Tokens()+1+int(sum(tries)%200)))
				budget = budget.With("timeoutMs", state.Int(int(r.Active.Milliseconds())+5<<(sum(tries, 1)%12)))
				ctx, cancel := context.WithTimeout(t.Context(), after)
				r.Run = r.log.replay(t)
				equal(t, engine.Resume(ctx, r.Run, engine.Resumption{Limits: budget}, r.options), nil)
				cancel()
			}
			equal(t, r.log.replay(t).State().String(), want.State().String())
			equal(t, r.Usage, want.Usage) // so no turn that was answered was asked again
			attempts, err := history.Attempts(r.log.events(), nil)
			equal(t, err, nil)
			equal(t, slices.ContainsFunc(attempts, func(a *history.Attempt) bool { return !a.Over() }), false)
		})
	}
	for _, ending := range []string{"interrupted", "cancelled", "MAX_TOKENS", "TIMEOUT", "NODE_TIMEOUT"} {
		if endings[ending] == 0 {
			t.Errorf("runs ended as %v; the test needs %s too", endings, ending)
		}
	}
}
