package bridge_test

// These tests follow what Pi tells a person or a model to do next.

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/pi/pitest"
)

// advice returns the first part of a text that matches a pattern.
func (w *world) advice(o *outcome, pattern string) string {
	w.Helper()
	found := regexp.MustCompile(pattern).FindString(o.text)
	if found == "" {
		w.Fatalf("no %s in:\n%s", pattern, o.text)
	}
	return found
}

func TestAModelReadsOfGaps(t *testing.T) {
	w := newWorld(t)
	w.graph("holes", "", "check", reader("CHECK")+`, "onError": {"strategy": "continue"}`, "sum", reader("SUM"))
	s := w.open()

	w.script(runs("holes"), pitest.On("CHECK", pitest.Turn{Status: 500}))
	o := s.say("CALL")
	turns := w.asked("CALL")
	messages := turns[len(turns)-1].Messages
	w.has(messages[len(messages)-1].Text, "holes completed with gaps", "gap: check: ", "Tell the user so")

	tool, args, _ := strings.Cut(w.advice(o, `pi_graph_resume \{.*\}`), " ")
	retried := s.use(tool, args)
	w.works(retried, "holes completed: ")
	w.works(s.use("pi_graph_inspect", resumeArgs(retried.run(), `, "node": "check"`)), "check, visit 1", "CHECK")
	w.works(s.use("pi_graph_inspect", resumeArgs(retried.run(), `, "step": 1`)), "state after step 1")
}

func TestRemediesInPi(t *testing.T) {
	w := newWorld(t)
	const file = "it's mine.json"
	w.write(file, chain("mine", "", "first", reader("OLD"), "ok", pause, "last", reader("LAST {{first}}")))
	w.graph("deep", "", "say", reader("Say {{input.task}} {{input.depth}}"))
	s := w.open()
	w.script(nil)

	w.step("words beside an input object are refused", func() {
		const meant = `{"task":"the topic","depth":1}`
		w.fails(s.say(`/pi-graph run deep the topic {"depth": 1}`), "[INVALID_INPUT]", meant)
		w.fails(s.say(`/pi-graph run deep {"depth": 1} the topic`), "[INVALID_INPUT]", meant)
		w.fails(s.say(`/pi-graph run deep the topic`), "[MISSING_INPUT]", "input.depth")
		w.is("requests", len(w.model.Requests()), 0)
		w.works(s.say("/pi-graph run deep "+meant), "Say the topic 1")
	})
	w.step("a rehearsal spends nothing", func() {
		w.script(nil)
		w.write("replies.json", `{"say": "scripted"}`)
		w.works(s.say(`/pi-graph run deep --replies replies.json {"task": "a", "depth": 1}`), "(rehearsal)", "scripted")
		w.fails(s.say(`/pi-graph run deep a --replies replies.json`), "put flags before the task")
		w.is("requests", len(w.model.Requests()), 0)
	})
	w.step("a fork has its edit, and a transcript", func() {
		w.works(s.say(`/pi-graph run --run-id job-12 "`+file+`" draft`), "mine interrupted")
		forked := s.say(`/pi-graph fork job-12 --step 1 --set 'first="my  own"'`)
		w.works(s.say("/pi-graph inspect"), "not started")
		w.works(s.say(w.advice(forked, `/pi-graph resume .*`)), "mine interrupted")
		w.works(s.say("/pi-graph resume "+forked.run()+" yes"), "mine completed", "LAST my  own")
		w.works(s.say("/pi-graph inspect "+forked.run()+" --transcript last"), "last, visit 1", "LAST my  own")
		w.works(s.say("/pi-graph delete "+forked.run()), "deleted "+forked.run())
	})
	w.step("a part of a chosen id answers no run", func() {
		w.fails(s.say("/pi-graph resume job-1 yes"), "[RUN_NOT_FOUND]")
	})
	w.step("the way on from a changed graph can be pasted", func() {
		w.write(file, chain("mine", "", "first", reader("NEW"), "ok", pause, "last", reader("LAST {{first}}")))
		byModel := s.use("pi_graph_resume", resumeArgs("job-12", `, "value": "yes"`))
		w.fails(byModel, "[GRAPH_CHANGED]", `"storedGraph":true`, "the user can type /pi-graph fork", "not for you")

		refused := s.say("/pi-graph resume job-12 yes")
		w.fails(refused, "[GRAPH_CHANGED]", "/pi-graph resume job-12 --stored-graph")
		forked := s.say(w.advice(refused, `/pi-graph fork .*`))
		w.works(s.say("/pi-graph resume "+forked.run()), "mine interrupted")
		w.works(s.say("/pi-graph resume "+forked.run()+" yes"), "LAST NEW")
	})
}
