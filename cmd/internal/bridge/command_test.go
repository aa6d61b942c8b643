package bridge_test

import (
	"bufio"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

func turns(cost float64) float64 { return math.Round(cost / costPerTurn) }

func TestCommand(t *testing.T) {
	w := newWorld(t)
	w.graph("echo", `, "description": "Says it back"`, "say", reader("Say {{input.task}}"))
	w.graph("paused", "", "ok", pause)
	w.graph("mutate", "", "touch", touch)
	w.graph("ask", "",
		"sure", `"type": "human", "kind": "confirm", "prompt": "Sure?\u001b[2J"`,
		"pick", `"type": "human", "kind": "select", "prompt": "Which?", "options": ["a b", "a  b"]`,
		"name", `"type": "human", "kind": "input", "prompt": "Name?"`)
	broken := strings.Replace(chain("broken", "", "ok", pause), `"entry": "ok"`, `"entry": "oj"`, 1)
	w.write(filepath.Join(w.agent, "graphs", "broken.json"), broken)
	s := w.open()

	w.step("reads graphs", func() {
		w.works(s.say("/pi-graph"), "/pi-graph run <graph>")
		w.works(s.say("/pi-graph list"), "Says it back", "invalid: broken.json")
		w.works(s.say("/pi-graph validate echo"), "echo: valid")
		w.fails(s.say("/pi-graph validate"),
			"broken.json:1:", "[UNKNOWN_TARGET]", "Invalid: broken", "broken: invalid", "echo: valid")
		w.works(s.say("/pi-graph visualize ask"), "```mermaid\nflowchart", "pick")
		w.is("requests", len(w.model.Requests()), 0)
	})
	w.step("refuses", func() {
		for line, want := range map[string]string{
			"lst":              `did you mean "list"`,
			"run":              "usage: /pi-graph run <graph>",
			"list x":           "usage",
			"run eco":          `did you mean "echo"`,
			"run broken":       "[INVALID_GRAPH]",
			`run echo {"a": 1`: "looks like JSON",
			"resume nothing":   "nothing",
			"resume x --gat y": `did you mean "--gate"`,
			"inspect --full":   "say which run",
		} {
			w.fails(s.say("/pi-graph "+line), want)
		}
	})
	w.step("runs on the caller's model and bill", func() {
		w.script(nil)
		s.do("set_model", object{"provider": "test", "modelId": "large"})
		o := s.say("/pi-graph run echo it's  \"two\"\n--lines \x1b[31m")
		w.works(o, "echo completed", "Say it's  \"two\"\n--lines \\u001b[31m")
		w.is("requests, with no turn of the caller", len(w.model.Requests()), 1)
		w.is("model", w.model.Requests()[0].Model, "large")
		w.is("turns billed", turns(s.cost()), 1)
		w.has(o.boards[0].String(), "echo · step ")
		w.works(s.say("/pi-graph inspect"), o.run())
		w.works(s.say("/pi-graph inspect "+o.run()[:8]), "completed", "largest")
		w.works(s.say("/pi-graph inspect "+o.run()+" input.task"), "two")
		w.works(s.say("/pi-graph inspect "+o.run()+" --inventory"), "SIZE")
		w.works(s.say("/pi-graph inspect --full "+o.run()), `"formatVersion": 2`)
	})
	w.step("puts gates as dialogs", func() {
		o := s.say("/pi-graph run ask", "No", "a b (2)", nil)
		w.works(o, "ask interrupted", "Name?", "/pi-graph resume "+o.run()+" ANSWER")
		w.has(o.dialogs[0], `Sure?\u001b[2J`)
		w.works(s.say("/pi-graph resume "+o.run()), "interrupted", "Name?")
		w.works(s.say("/pi-graph resume "+o.run()+" Ada  L --gate name"), "completed", "Ada  L")
		w.is("sure", s.say("/pi-graph inspect "+o.run()+" sure").text, "false")
		w.is("pick", s.say("/pi-graph inspect "+o.run()+" pick").text, "a  b")
		w.works(s.say("/pi-graph run ask", nil), "interrupted", "Sure?") // Escape is not a no
		w.works(s.say("/pi-graph run ask", "Yes", "a b", "Bo"), "completed", "Bo")
	})
	w.step("confirms mutations", func() {
		w.fails(s.say("/pi-graph run mutate", false), "[DECLINED]")
		w.is("touched", w.touched(), false)
		w.has(s.say("/pi-graph run mutate", true).dialogs[0], "touch runs touch touched")
		w.is("touched", w.touched(), true)
	})
	w.step("takes a path from a person", func() {
		w.write("some graph.json", chain("local", "", "ok", pause))
		w.works(s.say(`/pi-graph run "some graph.json"`), "local interrupted")
	})
	w.step("asks before it discovers a project", func() {
		w.write(".pi/graphs/ours.json", chain("ours", "", "ok", pause))
		w.works(s.say("/pi-graph list", false), "left out until you trust")
		w.fails(s.say("/pi-graph run ours", false), "[PROJECT_NOT_TRUSTED]")
		o := s.say("/pi-graph run ours", true, true)
		w.works(o, "ours interrupted")
		w.has(strings.Join(o.dialogs, ""), "Trust this project?", "ours.json", "Run it?")
		w.works(s.say("/pi-graph list"), "project")

		w.write(filepath.Join(w.agent, "trust.json"), fmt.Sprintf(`{%q: false}`, w.dir))
		w.fails(s.say("/pi-graph run ours"), "[PROJECT_NOT_TRUSTED]")
		w.fails(s.say("/pi-graph trust", true), "a no wins")
		w.write(filepath.Join(w.agent, "trust.json"), `{}`)
		wary := w.open("--no-approve")
		w.fails(wary.say("/pi-graph run ours"), "Pi does not trust this project")
		w.fails(wary.say("/pi-graph resume "+o.run()+" yes"), "Pi does not trust this project")
	})
	w.step("completes", func() {
		paused := s.say("/pi-graph run paused").run()
		for text, want := range map[string]string{
			"r": "[run resume rerun]", "run e": "[run echo]", "run b": "[]", "validate b": "[validate broken]",
			"resume " + paused[:8]: "[resume " + paused + "]",
			"inspect x --f":        "[inspect x --full]",
			"run echo e":           "[]",
		} {
			w.is(text, w.complete(text), want)
		}
	})
}

// complete asks the program itself, since Pi offers completions only in a terminal.
func (w *world) complete(text string) (values []string) {
	cmd := w.program("pi-graph", "bridge")
	const request = `{"protocol": 4, "kind": "complete", "text": %q, "caller": {"dir": "."}}` + "\n"
	cmd.Stdin = strings.NewReader(fmt.Sprintf(request, text))
	out, err := cmd.Output()
	w.check(err)
	for lines := bufio.NewScanner(strings.NewReader(string(out))); lines.Scan(); {
		for _, offer := range at(state.MustParse(lines.Text()), "result.completions").Items() {
			values = append(values, offer.Get("value").Text())
		}
	}
	return values
}

// TestStopping ends a run, whose agent is in a shell command, in each way that Pi has.
func TestStopping(t *testing.T) {
	w := newWorld(t)
	w.graph("slow", `, "policy": {"confirmMutatingNodes": false}`,
		"first", reader("FIRST"),
		"second", `"type": "agent", "tools": ["bash"], "prompt": "SECOND"`)
	s := w.open()
	for _, way := range []struct {
		name, prompt string
		stop         func(finish func() *outcome)
	}{
		{"abort", "CALL", func(finish func() *outcome) {
			s.send("abort", nil)
			o := finish()
			w.fails(o, "slow cancelled", "/pi-graph resume")
			w.is("turns billed", turns(o.cost), 2)
		}},
		{"cancel", "/pi-graph run slow", func(finish func() *outcome) {
			s.send("prompt", object{"message": "/pi-graph cancel"})
			w.fails(finish(), "slow cancelled")
		}},
		{"new session", "/pi-graph run slow", func(func() *outcome) {
			s.answers = []any{nil} // outside the terminal, to dismiss the question is to stop
			s.do("new_session", nil)
		}},
		{"quit", "CALL", func(func() *outcome) { s.quit(); s = w.open() }},
		{"kill", "/pi-graph run slow", func(func() *outcome) { w.check(s.cmd.Process.Kill()); s = w.open() }},
	} {
		t.Log(way.name)
		w.script(runs("slow"), pitest.On("SECOND", pitest.Bash("touch touched; sleep 600")))
		finish := s.begin(way.prompt)
		w.await("the shell command", w.touched)
		processes := w.descendants(s.cmd.Process.Pid)
		way.stop(finish)
		w.is("the bridge, a host and a shell", len(processes) >= 3, true)
		w.awaitGone(processes)

		run := w.newestRun()
		w.is("status", w.status(run), "cancelled")
		w.model.Script(pitest.On("", pitest.Say("finished")))
		before := s.cost()
		w.works(s.say("/pi-graph resume "+run), "slow completed", "finished")
		w.is("requests of the resume", len(w.model.Requests()), 1)
		w.is("turns billed for the resume", turns(s.cost()-before), 1)
	}
}
