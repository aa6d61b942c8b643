package engine_test

import (
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/state"
)

// startAt returns the first event of a run like r that begins at a checkpoint.
func (r *trial) startAt(c *event.Checkpoint) engine.Event {
	setup := &engine.Setup{Format: engine.Format, RunID: r.ID, Graph: r.Graph.Doc, Input: r.Input, Checkpoint: c}
	return engine.Event{Type: engine.RunStarted, Time: r.Updated, Setup: setup}
}

// restart replaces the run's events with a start at its checkpoint, which must give the same checkpoint.
func (r *trial) restart() *trial {
	r.Helper()
	before := r.Checkpoint()
	r.log.lines = nil
	equal(r, r.log.Append([]engine.Event{r.startAt(before)}), nil)
	r.Run = r.log.replay(r)
	equal(r, jsonOf(r, r.Checkpoint()).Hash(), jsonOf(r, before).Hash())
	return r
}

func TestCheckpointKeepsGatesAndAnswers(t *testing.T) {
	r := start(t, twoGates, `{"task": "it"}`, engine.Options{}).answer("size", "2").restart()
	r.answer("ok@1", "yes").restart().answer("ok@2", "no").restart()
	r.is("completed").has("outputs", `{"ok":false,"size":"2"}`)
}

func TestCheckpointKeepsThreads(t *testing.T) {
	agent := diarist()
	r := start(t, threadChain+`, "limits": {"maxSteps": 2}`, `{}`, engine.Options{Executor: agent})
	thread := r.restart().is("MAX_STEPS").Checkpoint().Threads["k"]
	equal(t, jsonOf(t, thread.Nodes).String(), `["a","b"]`)
	equal(t, thread.Attempts, 2)
	agent.take()
	r.resume(engine.Resumption{Limits: state.MustParse(`{"maxSteps": 9}`)}).has("outputs.d", `"ABD"`)
	equal(t, agent.take(), "c d")
}

func TestImpossibleCheckpointsAreRefused(t *testing.T) {
	r := start(t, twoGates, `{"task": "it"}`, engine.Options{})
	for message, spoil := range map[string]func(*event.Checkpoint){
		"no state":                      func(c *event.Checkpoint) { c.State = state.Value{} },
		`no step with node "other"`:     func(c *event.Checkpoint) { c.Tasks[0].NodeID = "other" },
		"cannot be in the step":         func(c *event.Checkpoint) { c.Tasks = append(c.Tasks, c.Tasks[0]) },
		"cannot be restored as handled": func(c *event.Checkpoint) { c.Tasks[0].Status = engine.Handled },
		"work left":                     func(c *event.Checkpoint) { c.Status = engine.Completed },
		"that failed needs an error":    func(c *event.Checkpoint) { c.Status = engine.Failed },
	} {
		c := r.Checkpoint()
		spoil(c)
		err := new(engine.Run).Apply(new(r.startAt(c)))
		if err == nil {
			t.Fatalf("no error, want one with %q", message)
		}
		contains(t, err.Error(), message)
	}
}
