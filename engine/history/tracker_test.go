package history_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

const oneAgent = `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "Work"}}`

// cancelled starts a graph, and cancels it once an agent has paid for a turn. Later work succeeds.
func cancelled(t *testing.T, members string) *recording {
	r := newRecording(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.answer = func(ctx context.Context, _ *engine.Work, to engine.Reporter) (engine.Reply, error) {
		_ = to.Spend(engine.Usage{Turns: 1}) // there is no limit to refuse it
		cancel()
		<-ctx.Done()
		return engine.Reply{Model: "first/model"}, ctx.Err()
	}
	r.start(ctx, members, state.Object())
	r.answer = func(_ context.Context, _ *engine.Work, to engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "ok", Model: "second/model"}, to.Spend(engine.Usage{Turns: 1})
	}
	return r
}

// retime stores the events one second apart, and a resume an hour after the event before it.
func (r *recording) retime() {
	var events []engine.Event
	now := engine.Millis(1_000_000)
	for e, err := range r.events() {
		r.check(err)
		now += 1000
		if e.Type == engine.RunResumed {
			now += 3_600_000
		}
		e.Time = now
		events = append(events, *e)
	}
	r.lines = nil
	r.check(r.Append(events))
}

func TestWaitForAResumeIsNotWork(t *testing.T) {
	for name, c := range map[string]struct {
		lostEvents            int
		attemptTime, stepTime time.Duration
	}{
		// Started, spent, the cancel and stopped; after the resume started, spent and finished.
		"a cancel": {0, 5 * time.Second, 8 * time.Second},
		// The same, but the first execution has no event after spent.
		"a crash": {3, 3 * time.Second, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r := cancelled(t, oneAgent)
			equal(t, "the model before the resume", r.attempts()[0].Model, "first/model")
			r.lines = r.lines[:len(r.lines)-c.lostEvents]
			r.resume(engine.Resumption{}).retime()

			steps, now, err := history.Steps(r.events())
			r.check(err)
			equal(t, "attempts", outline(steps[0].Attempts), "a 1.1 completed")
			a := steps[0].Attempts[0]
			equal(t, "the attempt's time", a.Worked(now), c.attemptTime)
			equal(t, "the step's time", steps[0].Worked, c.stepTime)
			equal(t, "turns", a.Usage.Turns, 2)
			equal(t, "the model", a.Model, "second/model")
		})
	}
}

func TestWaitForAPersonIsNotWork(t *testing.T) {
	r := newRecording(t).start(t.Context(), `"entry": "sub", "nodes": {"sub": {"type": "graph", "graph": {
		"schemaVersion": 2, "name": "inner", "entry": "ask", "nodes": {"ask": {"type": "human", "prompt": "Well?"}}}}}`,
		state.Object())
	equal(t, "while paused", outline(r.attempts()), "sub 1.1 interrupted, sub/ask 1.1 interrupted")
	r.resume(engine.Resumption{Answers: []engine.Answer{{Text: "yes", By: "me"}}}).retime()

	attempts := r.attempts()
	equal(t, "afterwards", outline(attempts), "sub 1.1 completed, sub/ask 1.1 completed")
	equal(t, "the gate's time", attempts[1].Worked(time.Hour), 0)
	equal(t, "the subgraph's time", attempts[0].Worked(time.Hour), 4*time.Second)
	equal(t, "who answered", attempts[1].AnsweredBy, "me")
}

func TestChangedGraphGivesAttemptsUp(t *testing.T) {
	for name, c := range map[string]struct{ graph, want string }{
		"another prompt": {
			`"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "Rest"}}`, "a 1.1 cancelled, a 1.1 completed"},
		"a node that is gone": {
			`"entry": "b", "nodes": {"b": {"type": "agent", "prompt": "Work"}}`, "a 1.1 cancelled, b 1.1 completed"},
		"a node that is due later": {
			`"entry": "b", "edges": [{"from": "b", "to": "a"}],
			"nodes": {"a": {"type": "agent", "prompt": "Work"}, "b": {"type": "agent", "prompt": "Work"}}`,
			"a 1.1 cancelled, b 1.1 completed, a 1.1 completed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := cancelled(t, oneAgent)
			attempts := r.resume(engine.Resumption{Graph: r.graph(c.graph)}).attempts()
			equal(t, "attempts", outline(attempts), c.want)
			for _, a := range attempts {
				equal(t, "whether it is over", a.Over(), true)
				equal(t, "its turns", a.Usage.Turns, 1)
			}
		})
	}
}

func TestLiveTrackerAgreesWithAReplay(t *testing.T) {
	r := newRecording(t)
	var live []*history.Attempt
	tracker := history.Tracker{Began: func(a *history.Attempt) { live = append(live, a) }}
	r.observe = func(e *engine.Event, run *engine.Run) { tracker.Observe(e, run) }
	r.answer = func(_ context.Context, w *engine.Work, to engine.Reporter) (engine.Reply, error) {
		_ = to.Spend(engine.Usage{Turns: 1}) // there is no limit to refuse it
		if w.Instance == "each[1]/try" && w.Try <= 2 {
			return engine.Reply{}, engine.Failf(engine.CodeAgentFailed, "no luck")
		}
		return engine.Reply{Text: "ok"}, nil
	}
	r.start(t.Context(), `"entry": "each", "initialState": {"list": [0, 1]}, "nodes": {"each": {
		"type": "graph", "forEach": {"path": "list", "maxConcurrency": 1}, "graph": {
			"schemaVersion": 2, "name": "inner", "entry": "try",
			"nodes": {"try": {"type": "agent", "prompt": "Try", "retry": {"maxAttempts": 2}}}}}}`, state.Object())
	stored := r.resume(engine.Resumption{}).attempts()

	equal(t, "the stored run", outline(stored), "each 1.1 failed, each[0] 1.1 completed, each[0]/try 1.1 completed, "+
		"each[1] 1.1 failed, each[1]/try 1.1 retrying, each[1]/try 1.2 failed, "+
		"each 1.1 completed, each[1] 1.1 completed, each[1]/try 1.1 completed")
	equal(t, "the live run", outline(live), outline(stored))
	equal(t, "the turns of the first try of the forEach", stored[0].TotalUsage().Turns, 3)
	equal(t, "what is inside its second", outline(stored[6].Parts), "each[1] 1.1 completed")
}

func TestStoredRunsHaveAWholeHistory(t *testing.T) {
	for version := 1; version <= journal.FormatVersion; version++ {
		data := t.TempDir()
		if err := os.CopyFS(data, os.DirFS(fmt.Sprintf("../../testdata/runs/v%d/data", version))); err != nil {
			t.Fatal(err)
		}
		for _, id := range []string{"looping", "nested", "threads"} {
			t.Run(fmt.Sprint(id, " of format ", version), func(t *testing.T) {
				checkStoredRun(t, journal.Open(data, journal.Options{}), id)
			})
		}
	}
}

func checkStoredRun(t *testing.T, j *journal.Journal, id string) {
	r := newRecording(t)
	run, err := j.Load(id)
	r.check(err)
	files, err := j.Files(id)
	r.check(err)
	steps, _, err := history.Steps(j.Events(id))
	r.check(err)

	tokens, requests := 0, 0
	latest := map[engine.Instance]*history.Attempt{}
	for i, step := range steps {
		equal(t, "the step's number", step.Number, i+1)
		tokens += step.Usage.Tokens()
		for _, a := range step.Attempts {
			latest[a.Instance] = a
			request, err := a.Request(files)
			r.check(err)
			if a.Executed && !a.Holds() && a.Node.Type != ir.HumanNode {
				requests++
				equal(t, "the length of a digest", len(request.Digest), 64)
			}
		}
	}
	equal(t, "tokens", tokens, run.Usage.Tokens())
	equal(t, "whether anything ran", requests > 0, true)
	for _, task := range run.Tasks() {
		if task.Status.Ended() {
			equal(t, "the status of "+string(task.Instance), latest[task.Instance].Status, task.Status)
		}
	}
}
