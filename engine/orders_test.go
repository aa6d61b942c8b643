package engine_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
)

var orderSeeds = flag.Int("order-seeds", 12, "how many random graphs get random orders")

// listening returns an executor whose agents take two turns, may meet faults, and answer with their follow-ups.
func listening(seed uint64) *fake {
	return &fake{answer: func(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
		for turn := range 2 {
			if err := r.Spend(engine.Usage{}); err != nil {
				return engine.Reply{}, err
			}
			chance := sum(seed, w.Instance, w.Try, w.Setbacks, turn)
			if err := sleep(ctx, time.Duration(chance%30)*time.Millisecond); err != nil {
				return engine.Reply{}, err
			}
			switch chance % 17 {
			case 0:
				return engine.Reply{}, fault(engine.CodeProviderBusy, 40*time.Millisecond)
			case 1:
				return engine.Reply{}, engine.Failf(engine.CodeEmptyOutput, "scripted")
			case 2:
				return engine.Reply{}, engine.Failf(engine.CodeProcessError, "scripted")
			}
			_ = r.Spend(engine.Usage{Turns: 1}) // it asks again before a request
		}
		return engine.Reply{Text: "heard: " + strings.Join(w.FollowUps, " ")}, nil
	}}
}

// Messages, cancels of one node and hand-overs come at random moments, and the run also crashes.
func TestOrdersAtAnyMoment(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(*orderSeeds) {
		rng := rand.New(rand.NewPCG(seed, 4))
		g := graphOf(t, randomGraph(rng, 1))
		simulated(t, fmt.Sprint(seed), func(t *testing.T) {
			var control engine.Control
			var clients sync.WaitGroup
			log := &memoryLog{}
			quiet := engine.Options{Executor: listening(seed), Store: log, Files: engine.DirFiles(t.TempDir())}
			o := quiet
			o.Control = &control
			o.Observe = func(e *engine.Event, _ *engine.Run) {
				if e.Instance == "" || e.Type != engine.NodeStarted && e.Type != engine.NodeExpanded {
					return
				}
				node := string(e.Instance)
				if e.Type == engine.NodeExpanded && rng.IntN(2) == 0 {
					node += "[1]"
				}
				message := engine.Steer{ID: fmt.Sprint(len(log.lines), node), Text: fmt.Sprintf("<%d>", rng.Int())}
				kind, delay := rng.IntN(12), time.Duration(rng.IntN(40))*time.Millisecond
				clients.Go(func() {
					time.Sleep(delay)
					// A refusal is as good as an order that was never given, and the log says which were taken.
					switch kind {
					case 0:
						_ = control.CancelNode(t.Context(), node, "a test")
					case 1:
						_ = control.HandOver(t.Context())
					case 2, 3, 4, 5:
						_ = control.Steer(t.Context(), node, message)
						_ = control.Steer(t.Context(), node, message)
					}
				})
			}
			run, err := engine.Start(t.Context(), g, engine.Launch{}, o)
			equal(t, err, nil)
			finish(t, run, o)
			clients.Wait()
			equal(t, log.replay(t).State().String(), run.State().String())
			checkOrders(t, log, counts)

			for kept, line := range log.lines {
				text := string(line)
				if strings.Contains(text, `"node_steered"`) || strings.Contains(text, `"node_cancelled"`) {
					crashed := &memoryLog{lines: log.lines[: kept+1 : kept+1]}
					quiet.Store = crashed
					finish(t, crashed.replay(t), quiet)
					checkOrders(t, crashed, map[string]int{})
				}
			}
		})
	}
	if min(counts["read"], counts["cancelled"], counts["handed over"]) < 3 {
		t.Errorf("the orders were %v; the test needs more", counts)
	}
}

// checkOrders holds a run to its orders: an agent that succeeds has had each of its
// messages once, and a node that was cancelled ends with that, and is not retried.
func checkOrders(t *testing.T, log *memoryLog, counts map[string]int) {
	t.Helper()
	run := &engine.Run{}
	cancelled := map[*engine.Task]bool{}
	for e := range log.events() {
		task := run.Task(e.Instance)
		equal(t, run.Apply(e), nil)
		switch {
		case e.HandedOver:
			counts["handed over"]++
		case e.Type == engine.NodeCancelled:
			cancelled[task] = true
		case cancelled[task] && (e.Type == engine.NodeFinished || e.Type == engine.NodeFailed):
			equal(t, e.Error != nil && e.Error.Code == engine.CodeNodeCancelled && e.Then != engine.Retrying, true)
			delete(cancelled, task)
			counts["cancelled"]++
		}
	}
	attempts, err := history.Attempts(log.events(), nil)
	equal(t, err, nil)
	for _, a := range attempts {
		for _, s := range a.Steers {
			if a.Status == engine.Completed {
				equal(t, s.Read, true)
				equal(t, strings.Count(a.Output.Text(), s.Text), 1)
				counts["read"]++
			}
		}
	}
}

func TestARunAwaitsAnswersForItsMaxWait(t *testing.T) {
	const gate = `"entry": "ok", "nodes": {"ok": {"type": "human", "prompt": "Well?"}}`
	simulated(t, "nobody answers", func(t *testing.T) {
		began := time.Now()
		r := start(t, gate, `{}`, engine.Options{AwaitsAnswers: true, MaxWait: 48 * time.Hour}).is("interrupted")
		equal(t, time.Since(began), 48*time.Hour)
		equal(t, r.Active, 0)
	})
	simulated(t, "an answer comes late", func(t *testing.T) {
		var control engine.Control
		time.AfterFunc(time.Hour, func() { _ = control.Answer(t.Context(), engine.Answer{Text: "yes"}) })
		o := engine.Options{AwaitsAnswers: true, MaxWait: 2 * time.Hour, Control: &control}
		start(t, gate, `{}`, o).is("completed")
	})
}
