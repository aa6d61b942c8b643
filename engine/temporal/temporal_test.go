package temporal_test

// This file tests what only work on other machines has to get right. The deaths
// of processes are in the scripts of cmd/pi-graph-temporal.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/temporal"
	"github.com/pi-graph/pigraph/engine/temporal/temporaltest"
	"github.com/pi-graph/pigraph/pi/pitest"
)

const (
	deploy = `"type": "command", "argv": ["deploy"]`
	reader = `"type": "command", "argv": ["read"], "readOnly": true`
)

// fanOut returns a graph that runs a node for n items, all at once.
func fanOut(n int, node string) string {
	items := strings.Repeat("0,", n-1) + "0"
	return fmt.Sprintf(`"limits": {"maxConcurrency": %d}, "initialState": {"items": [%s]}, `, n, items) +
		one(fmt.Sprintf(`"forEach": {"path": "items", "maxItems": %d}, `, n)+node)
}

func TestAFinishedAttemptIsCollectedAndCountedOnce(t *testing.T) {
	t.Parallel()
	config, calls := newConfig(t), new(atomic.Int32)
	work := func(_ context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
		calls.Add(1)
		for range 3 {
			if err := r.Spend(engine.Usage{InputTokens: 10, Turns: 1}); err != nil {
				return engine.Reply{}, err
			}
		}
		return engine.Reply{Text: strings.Repeat(w.ID, 100_000)}, nil
	}
	hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: stub(work)})
	r := newTrial(t, &config, nil).start(one(deploy + `, "response": {"maxBytes": 1000000}`)).is("completed")
	r.forget(engine.NodeSpent).resume(`{}`).is("completed")
	equal(t, r.at("a.stdout").Text(), strings.Repeat("run/a/1", 100_000))
	equal(t, r.Usage, engine.Usage{InputTokens: 30, Turns: 3})
	equal(t, calls.Load(), 1)

	// Another run of the same id finds nothing of this one's.
	r.key = "another"
	r.forget(engine.NodeStarted).resume(`{}`).is(engine.CodeOutcomeUnknown)
	equal(t, calls.Load(), 1)
}

func TestUnsafeWorkThatWasNeverSentIsSent(t *testing.T) {
	t.Parallel()
	config, calls := newConfig(t), new(atomic.Int32)
	hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: saying("", calls)})
	r := newTrial(t, &config, nil)
	r.crashAt = "b"
	const graph = `"entry": "a", "edges": [{"from": "a", "to": "b"}],
		"nodes": {"a": {` + deploy + `}, "b": {` + deploy + `}}`
	equal(t, r.try(t.Context(), graph, state.Object()), errCrash)
	equal(t, calls.Load(), 1)
	r.resume(`{}`).is("completed")
	equal(t, calls.Load(), 2)
}

// A coordinator that had stalled may wake up, and send what its successor has sent.
func TestAnAttemptSentTwiceRunsOnce(t *testing.T) {
	t.Parallel()
	config, calls := newConfig(t), new(atomic.Int32)
	hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: saying("deployed", calls)})
	g := graphOf(t, one(deploy))
	e := temporal.Attach(&engine.Options{}, config, config.TaskQueue)
	defer e.Close()
	must(t, e.Check(t.Context(), g, engine.Info{}))
	for range 2 {
		work := &engine.Work{ID: strings.Repeat("é", 2000), Node: g.Node("a"), Unsafe: true}
		reply, err := e.Execute(t.Context(), work, nil)
		must(t, err)
		equal(t, reply.Text, "deployed")
	}
	equal(t, calls.Load(), 1)
}

func TestAWorkerKeepsToItsConcurrencyAndTheWaitIsNotTimed(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Patience = 5 * time.Second // a busy worker is not an absent one
	var running atomic.Int32
	work := func(ctx context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		defer running.Add(-1)
		if running.Add(1) > 1 {
			t.Error("two attempts at once")
		}
		deadline, _ := ctx.Deadline()
		if left := time.Until(deadline); left < w.Node.Limits.Timeout-3*time.Second {
			t.Errorf("%s begins with only %v left", w.ID, left)
		}
		time.Sleep(time.Second)
		return engine.Reply{}, ctx.Err()
	}
	hire(t, temporal.Worker{Config: config, Concurrency: 1, Executor: stub(work)})
	newTrial(t, &config, nil).start(fanOut(8, reader+`, "limits": {"timeoutMs": 5000}`)).is("completed")
}

func TestMutationsNeedLeave(t *testing.T) {
	t.Parallel()
	config, calls := newConfig(t), new(atomic.Int32)
	dismiss := hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: saying("", calls)})
	r := newTrial(t, &config, nil)
	r.options.Observe = func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.RunStarted { // the check has passed, and the attempt is yet to be sent
			dismiss()
			hire(t, temporal.Worker{Config: config, Executor: saying("", calls)})
		}
	}
	r.start(one(deploy)).is(temporal.CodeMutationRefused)
	refused(t, newTrial(t, &config, nil).try(t.Context(), one(deploy), state.Object()),
		temporal.CodeMutationRefused, "--allow-mutations")
	equal(t, calls.Load(), 0)
}

func TestWorkThatNoWorkerTookIsWithdrawnAndResumed(t *testing.T) {
	t.Parallel()
	config, calls := newConfig(t), new(atomic.Int32)
	config.Patience = 4 * time.Second
	worker := temporal.Worker{Config: config, AllowMutations: true, Executor: saying("deployed", calls)}
	dismiss := hire(t, worker)
	r := newTrial(t, &config, nil)
	r.options.Observe = func(*engine.Event, *engine.Run) { dismiss() }
	contains(t, r.start(one(deploy)).is(engine.CodeUnavailable).Failure.Message, "no worker answered")
	hire(t, worker)
	equal(t, r.resume(`{}`).is("completed").at("a.stdout").Text(), "deployed")
	equal(t, calls.Load(), 1)
}

func TestWorkThatAnotherProgramTookIsUnbegun(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	c, err := client.Dial(config.Client)
	must(t, err)
	defer c.Close()
	stranger := worker.New(c, config.TaskQueue, worker.Options{DisableWorkflowWorker: true})
	stranger.RegisterActivity(os.Getwd)
	defer stranger.Stop()
	dismiss := hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: saying("", new(atomic.Int32))})
	r := newTrial(t, &config, nil)
	r.options.Observe = func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.RunStarted {
			dismiss()
			must(t, stranger.Start())
		}
	}
	contains(t, r.start(one(deploy)).is(engine.CodeUnavailable).Failure.Message, "unable to find activityType")
}

// An operator can end an attempt with Temporal's own tools, after it has had its effect.
func TestUnsafeWorkThatIsEndedInTemporalIsNotRepeatedUnasked(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(context.Context, client.Client, string) error{
		"terminated": func(ctx context.Context, c client.Client, id string) error {
			return c.TerminateWorkflow(ctx, id, "", "stuck")
		},
		"failed": func(ctx context.Context, c client.Client, id string) error {
			d, err := c.DescribeWorkflow(ctx, id, "")
			if err != nil {
				return err
			}
			activity := d.RawResponse.GetPendingActivities()[0].GetActivityId()
			return c.CompleteActivityByID(ctx, client.DefaultNamespace, id, "", activity, nil, errors.New("stuck"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := newConfig(t)
			operator, err := client.Dial(config.Client)
			must(t, err)
			t.Cleanup(operator.Close)
			r := newTrial(t, &config, nil)
			work := func(ctx context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
				if err := end(ctx, operator, fmt.Sprintf("%s@%s/%d", w.ID, r.key, w.Epoch)); err != nil {
					return engine.Reply{}, err
				}
				<-ctx.Done()
				return engine.Reply{}, ctx.Err()
			}
			hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: stub(work)})
			r.start(one(deploy)).is(engine.CodeOutcomeUnknown)
		})
	}
}

// inPlace stands in for workspaces, with the run's own directory.
type inPlace struct{}

func (inPlace) Check(context.Context, string) error                         { return nil }
func (inPlace) Open(_ context.Context, w *engine.Workspace) (string, error) { return w.Dir, nil }
func (inPlace) Close(context.Context, *engine.Workspace, bool) (state.Value, error) {
	return state.Object(), nil
}

func TestAnArtifactIsCopiedForTheAttempt(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	copies := make(chan string, 1)
	work := func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		path, reads := strings.CutPrefix(w.Prompt, "Read ")
		if !reads {
			return engine.Reply{Text: "a long report"}, nil
		}
		path = strings.TrimSuffix(path, ".")
		copies <- path
		content, err := os.ReadFile(path)
		return engine.Reply{Text: string(content)}, err
	}
	hire(t, temporal.Worker{Config: config, Executor: stub(work)})
	r := newTrial(t, &config, nil).start(`"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
		"a": {"type": "agent", "readOnly": true, "prompt": "Write", "output": "a", "response": {"storage": "artifact"}},
		"b": {"type": "agent", "readOnly": true, "prompt": "Read {{a.uri}}.", "output": "b"}}`).is("completed")
	equal(t, r.at("b").Text(), "a long report")
	_, err := os.Stat(<-copies) // so it was not the coordinator's own file
	equal(t, os.IsNotExist(err), true)
}

func TestWorkspacesStayOnTheCoordinator(t *testing.T) {
	t.Parallel()
	config, calls := newConfig(t), new(atomic.Int32)
	hire(t, temporal.Worker{Config: config, AllowMutations: true, Executor: saying("there", calls)})
	r := newTrial(t, &config, saying("here", calls))
	r.options.Workspaces = inPlace{}
	graph := func(mode, other string) string {
		return `"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
			"a": {` + deploy + `, "workspace": {"mode": "` + mode + `"}}, "b": {` + other + `}}`
	}
	refused(t, r.try(t.Context(), graph("publish", reader), state.Object()),
		temporal.CodeNotRemote, `node "b", on a worker, would not see`)
	refused(t, r.try(t.Context(), graph("keep", deploy), state.Object()),
		temporal.CodeNotRemote, `edits that node "b" makes`)
	r.start(graph("keep", reader)).is("completed")
	equal(t, r.at("outputs.a.stdout").Text()+" "+r.at("outputs.b.stdout").Text(), "here there")
}

func TestAThreadMovesBetweenWorkers(t *testing.T) {
	t.Parallel()
	pitest.Require(t)
	config := newConfig(t)
	executors, model := realExecutors(t)
	model.Script(pitest.On("Where", pitest.Bash("pwd"), pitest.Say("ok")))
	first, second := t.TempDir(), t.TempDir()
	dismiss := hire(t, temporal.Worker{Config: config, Executor: executors, Dir: first, AllowMutations: true})
	r := newTrial(t, &config, nil)
	r.options.Observe = func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.NodeFinished && e.Instance == "a" {
			dismiss()
			must(t, os.RemoveAll(first))
			hire(t, temporal.Worker{Config: config, Executor: executors, Dir: second, AllowMutations: true})
		}
	}
	const node = `{"type": "agent", "prompt": "Where", "tools": ["bash"],
		"context": {"mode": "thread", "threadKey": "t"}}`
	r.start(`"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {"a": ` + node + `, "b": ` + node + `}`)
	r.is("completed")
	equal(t, r.transcript(), "Where|"+first+"|ok|Where|"+second+"|ok")
}

func TestAConversationMayOutgrowAHistory(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	lines := strings.Repeat(strings.Repeat("x", 999)+"\n", 2*temporaltest.HistoryLimit/1000)
	work := func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "ok"}, os.WriteFile(w.Conversation, []byte(lines), 0o600)
	}
	hire(t, temporal.Worker{Config: config, Executor: stub(work)})
	r := newTrial(t, &config, nil).start(one(`"type": "agent", "prompt": "Go", "readOnly": true`)).is("completed")
	equal(t, r.conversation(), lines)
}

// BenchmarkWorkers runs 48 nodes of two seconds each on workers with four
// slots, for which 2 nodes a second for each worker would be perfect.
func BenchmarkWorkers(b *testing.B) {
	const nodes = 48
	slow := stub(func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		time.Sleep(2 * time.Second)
		return engine.Reply{}, nil
	})
	for workers := 1; workers <= 4; workers++ {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			config := newConfig(b)
			for range workers {
				hire(b, temporal.Worker{Config: config, Executor: slow, Concurrency: 4})
			}
			for b.Loop() {
				newTrial(b, &config, nil).start(fanOut(nodes, reader)).is("completed")
			}
			b.ReportMetric(float64(nodes*b.N)/b.Elapsed().Seconds(), "nodes/s")
		})
	}
}
