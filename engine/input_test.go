package engine_test

import (
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const reviewsDiff = `"entry": "plan", "edges": [{"from": "plan", "to": "review"}], "nodes": {
	"plan": {"type": "agent", "prompt": "Plan {{input.task}}"},
	"review": {"type": "agent", "prompt": "Review {{input.pr.diff}}"}}`

func TestMissingInputIsRefusedBeforeAnyWork(t *testing.T) {
	agent := echo()
	log := &memoryLog{}
	try := func(input string) error {
		launch := engine.Launch{Input: state.MustParse(input)}
		_, err := engine.Start(t.Context(), graphOf(t, reviewsDiff), launch,
			engine.Options{Executor: agent, Store: log})
		return err
	}
	refused(t, try(`{}`), "MISSING_INPUT",
		`no input.task, which node "plan" reads; no input.pr.diff, which node "review" reads`,
		`{"task":"…","pr":{"diff":"…"}}`)
	refused(t, try(`{"task": "x", "pr": {"dif": "y"}}`), "MISSING_INPUT", `(the input has "dif")`)
	refused(t, try(`{"pr": {"diff": "y"}}`), "MISSING_INPUT", "a task, in words")
	equal(t, agent.take(), "")
	equal(t, len(log.lines), 0)
}

func TestStoredRunWithMissingInputResumes(t *testing.T) {
	r := &trial{T: t, log: &memoryLog{}}
	r.options = engine.Options{Executor: echo(), Store: r.log}
	_, err := engine.Start(t.Context(), graphOf(t, reviewsDiff), engine.Launch{AllowMissingInput: true}, r.options)
	equal(t, err, nil)
	r.crash(engine.RunStarted, "").resume(engine.Resumption{}).is("completed").has("outputs.review", `"re: Review "`)
}

func TestTypedNumbers(t *testing.T) {
	text := engine.Gate{Kind: "input"}
	for _, c := range []struct{ typed, want string }{
		{"1.10", `"1.10"`}, {"1e3", `"1e3"`}, {"1.0", `"1.0"`}, {"-0", `"-0"`}, {"007", `"007"`}, {"1e999", `"1e999"`},
		{"0.1234567890123456789", `"0.1234567890123456789"`},
		{"12345678901234567890", "12345678901234567890"},
		{"7", "7"}, {" -1.5 ", "-1.5"}, {"[1.10]", "[1.1]"},
	} {
		got, err := text.Accept(engine.Answer{Text: c.typed})
		equal(t, err, nil)
		equal(t, got.String(), c.want)
	}

	choice := engine.Gate{Kind: "select", Options: []string{"1.1", "1.10", "1000"}}
	for _, c := range []struct{ typed, want string }{{"1.1", "1.1"}, {"1.10", "1.10"}, {" 1.10 ", "1.10"}} {
		got, err := choice.Accept(engine.Answer{Text: c.typed})
		equal(t, err, nil)
		equal(t, got.Text(), c.want)
	}
	_, err := choice.Accept(engine.Answer{Text: "1e3"})
	refused(t, err, "INVALID_ANSWER", `"1e3"`)
}
