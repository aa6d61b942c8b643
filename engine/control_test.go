package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// gatesBesideWork has two gates that open while "work" runs for an hour. "after" follows the first.
const gatesBesideWork = `"schedule": "ready", "entry": ["work", "first", "second"],
	"edges": [{"from": "first", "to": "after"}], "limits": {"timeoutMs": 9000000}, "nodes": {
	"work": {"type": "call", "function": "hour"},
	"first": {"type": "human", "prompt": "First?", "kind": "confirm"},
	"second": {"type": "human", "prompt": "Second?", "limits": {"timeoutMs": 60000},
		"onError": {"strategy": "continue"}},
	"after": {"type": "set", "assign": [{"path": "done", "value": true}]}}`

var hour = map[string]engine.Function{"hour": {Call: func(ctx context.Context, _ *engine.Work) (state.Value, error) {
	return state.Null(), sleep(ctx, time.Hour)
}}}

// A liveRun executes in the background, in simulated time.
type liveRun struct {
	engine.Control
	log  memoryLog
	run  *engine.Run
	err  error
	done chan struct{}
}

// startLive starts a run, and returns once it can do no more without time passing.
func startLive(t *testing.T, members string, o engine.Options) *liveRun {
	r := &liveRun{done: make(chan struct{})}
	g := graphOf(t, members)
	o.Control = &r.Control
	o.Functions = hour
	if o.Store == nil {
		o.Store = &r.log
	}
	go func() {
		defer close(r.done)
		r.run, r.err = engine.Start(t.Context(), g, engine.Launch{}, o)
	}()
	synctest.Wait()
	return r
}

// durable returns the run as a power cut would leave it, once the runner is idle.
func (r *liveRun) durable(t *testing.T) *engine.Run {
	synctest.Wait()
	return (&memoryLog{lines: r.log.lines[:r.log.synced]}).replay(t)
}

func TestControlAnswersWhileOtherNodesWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startLive(t, gatesBesideWork, engine.Options{})
		ctx := t.Context()
		yes := engine.Answer{Gate: "first@1", Text: "yes", By: "Ann"}
		refused(t, r.Answer(ctx, engine.Answer{Text: "yes"}), "UNKNOWN_GATE", "2 gates are open")
		refused(t, r.Answer(ctx, engine.Answer{Gate: "second", Text: "x"}, engine.Answer{Gate: "first", Text: "x"}),
			"INVALID_ANSWER", "yes or no")
		refused(t, r.Answer(ctx, yes, yes), "INVALID_ANSWER", "twice")
		equal(t, len(r.durable(t).Gates()), 2)

		equal(t, r.Answer(ctx, yes), nil)
		stored := r.durable(t)
		equal(t, stored.Task("after").Status, engine.Completed)
		equal(t, stored.Task("work").Status, engine.Running)
		refused(t, r.Answer(ctx, yes), "UNKNOWN_GATE", "answered by Ann")

		time.Sleep(time.Minute + time.Millisecond)
		refused(t, r.Answer(ctx, engine.Answer{Gate: "second@1", Text: "late"}), "GATE_EXPIRED")
		<-r.done
		equal(t, r.run.Status, engine.Completed)
		refused(t, r.Answer(ctx, yes), "RUN_NOT_LIVE")
		refused(t, new(engine.Control).Cancel(ctx, ""), "RUN_NOT_LIVE")
	})
}

func TestControlCancelsASlowFunction(t *testing.T) {
	const alone = `"entry": "work", "limits": {"timeoutMs": 9000000},
		"nodes": {"work": {"type": "call", "function": "hour"}}`
	for name, observe := range map[string]func(*engine.Event, *engine.Run){
		"inline":   nil,
		"observed": func(*engine.Event, *engine.Run) {},
	} {
		simulated(t, name, func(t *testing.T) {
			began := time.Now()
			r := startLive(t, alone, engine.Options{Observe: observe})
			refused(t, r.Answer(t.Context(), engine.Answer{Text: "yes"}), "UNKNOWN_GATE")
			equal(t, r.Cancel(t.Context(), "Ann"), nil)
			<-r.done
			equal(t, time.Since(began) <= time.Millisecond, true)
			equal(t, r.durable(t).Status, engine.Cancelled)
			contains(t, fmt.Sprintf("%s", r.log.lines), `"type":"cancel_requested"`, `"by":"Ann"`)
		})
	}
}

func TestStalledObserverDoesNotKeepWorkGoing(t *testing.T) {
	const beside = `"entry": ["work", "quick"], "limits": {"timeoutMs": 9000000}, "nodes": {
		"work": {"type": "call", "function": "work"}, "quick": {"type": "call", "function": "quick"}}`
	for name, stallsAt := range map[string]event.Type{"context": engine.NodeFinished, "order": engine.CancelRequested} {
		simulated(t, name, func(t *testing.T) {
			began := time.Now()
			var worked time.Duration
			o := engine.Options{Control: &engine.Control{}, Functions: map[string]engine.Function{
				"quick": {Call: func(context.Context, *engine.Work) (state.Value, error) { return state.Null(), nil }},
				"work": {Call: func(ctx context.Context, _ *engine.Work) (state.Value, error) {
					err := sleep(ctx, time.Hour)
					worked = time.Since(began)
					return state.Null(), err
				}},
			}}
			o.Observe = func(e *engine.Event, _ *engine.Run) {
				if e.Type == stallsAt {
					time.Sleep(time.Minute)
				}
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			time.AfterFunc(time.Second, func() {
				if name == "context" {
					cancel()
				} else if err := o.Control.Cancel(ctx, "Ann"); err != nil {
					t.Error(err)
				}
			})
			run, err := engine.Start(ctx, graphOf(t, beside), engine.Launch{}, o)
			equal(t, err, nil)
			equal(t, worked, time.Second)
			equal(t, run.Status, engine.Cancelled)
			equal(t, run.Task("work").Status, engine.Cancelled)
		})
	}
}

// A breakable is a store whose syncs fail once it is broken.
type breakable struct {
	memoryLog
	broken chan struct{}
}

func (s *breakable) Sync() error {
	select {
	case <-s.broken:
		return errors.New("the disk is full")
	default:
		return nil
	}
}

func TestAnswerThatCannotBeStoredIsNotCalledTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		store := &breakable{broken: make(chan struct{})}
		r := startLive(t, `"entry": ["work", "ask"], "limits": {"timeoutMs": 9000000}, "nodes": {
			"work": {"type": "call", "function": "hour"}, "ask": {"type": "human", "prompt": "Well?"}}`,
			engine.Options{Store: store})
		close(store.broken)
		refused(t, r.Answer(t.Context(), engine.Answer{Text: "yes"}), "OUTCOME_UNKNOWN", "the disk is full")
		<-r.done
		contains(t, r.err.Error(), "the disk is full")
		equal(t, time.Since(began) <= time.Millisecond, true)
	})
}

func TestOrderThatIsGivenUpIsNotTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstuck := make(chan struct{})
		r := startLive(t, gatesBesideWork, engine.Options{Observe: func(*engine.Event, *engine.Run) { <-unstuck }})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, r.Answer(ctx, engine.Answer{Gate: "first", Text: "yes"}), context.DeadlineExceeded)
		close(unstuck)
		<-r.done
		equal(t, r.run.Task("first").Status, engine.Interrupted)
	})
}

func TestQuestionThatIsAnsweredElsewhereIsWithdrawn(t *testing.T) {
	for name, typesTooLate := range map[string]bool{"waiting": false, "typing": true} {
		simulated(t, name, func(t *testing.T) {
			var heard []string
			r := startLive(t, gatesBesideWork, engine.Options{
				Ask: func(ctx context.Context, gate engine.Gate) (engine.Answer, error) {
					heard = append(heard, gate.Prompt)
					<-ctx.Done()
					if typesTooLate {
						return engine.Answer{Text: "no"}, nil
					}
					return engine.Answer{}, ctx.Err()
				},
				Tell: func(why *engine.Failure) { heard = append(heard, why.Code+": "+why.Message) },
			})
			equal(t, r.Answer(t.Context(), engine.Answer{Gate: "first", Text: "yes", By: "Ann"}), nil)
			<-r.done
			equal(t, r.run.State().Get("outputs").Get("first").String(), "true")
			equal(t, len(heard), 4)
			contains(t, fmt.Sprint(heard),
				"First? UNKNOWN_GATE: gate first@1 has been answered by Ann Second? GATE_EXPIRED")
		})
	}
}

// slowFiles takes a minute to put a file.
type slowFiles struct{ engine.Files }

func (f slowFiles) Put(area engine.Area, name string, content io.Reader) error {
	time.Sleep(time.Minute)
	return f.Files.Put(area, name, content)
}

func TestCopyOfAConversationHoldsNoOrderUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const graph = `"entry": ["a", "ask"], "nodes": {
			"a": {"type": "agent", "prompt": "A"}, "ask": {"type": "human", "prompt": "Well?"}}`
		r := start(t, graph, `{}`, engine.Options{Executor: echo()}).crash(engine.NodeStarted, "a")
		var control engine.Control
		r.options.Control = &control
		r.options.Files = slowFiles{r.options.Files}
		began := time.Now()
		time.AfterFunc(time.Second, func() {
			err := control.Answer(t.Context(), engine.Answer{Text: "yes"})
			if err != nil || time.Since(began) > time.Second {
				t.Errorf("the answer gave %v after %v", err, time.Since(began))
			}
		})
		r.resume(engine.Resumption{}).is("completed")
		equal(t, time.Since(began), time.Minute)
	})
}

func TestOrdersTakeANameWithoutPositions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := subgraph(`"entry": ["ask", "talk", "work"], "nodes": {"ask": {"type": "human", "prompt": "Well?"},
			"talk": {"type": "agent", "prompt": "Talk"}, "work": {"type": "call", "function": "hour"}}`)
		talker := &fake{answer: func(ctx context.Context, _ *engine.Work, _ engine.Reporter) (engine.Reply, error) {
			return engine.Reply{Text: "fine"}, sleep(ctx, time.Minute)
		}}
		r := startLive(t, `"entry": "each", "initialState": {"list": [1]}, "nodes": {"each": {`+inner+overList+`}}`,
			engine.Options{Executor: talker, Files: engine.DirFiles(t.TempDir())})
		equal(t, r.Answer(t.Context(), engine.Answer{Gate: "each/ask", Text: "yes"}), nil)
		equal(t, r.Steer(t.Context(), "each/talk", engine.Steer{ID: "1", Text: "Be brief"}), nil)
		equal(t, r.CancelNode(t.Context(), "each/work", "Ann"), nil)
		<-r.done
		equal(t, r.run.Task("each[0]/ask").Status, engine.Completed)
		equal(t, len(r.run.Task("each[0]/talk").Steers()), 1)
		equal(t, r.run.Task("each[0]/work").Failure.Code, engine.CodeNodeCancelled)
	})
}
