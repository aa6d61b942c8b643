package temporal_test

// This file is one suite for the agent and command executors, which must pass
// both when the engine calls them and when a worker does.

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/temporal"
	"github.com/pi-graph/pigraph/engine/temporal/temporaltest"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// A scene is a run, its model, and the directory in which its work is done.
type scene struct {
	*trial
	model   *pitest.Server
	workDir string
}

func TestExecutors(t *testing.T) {
	for _, where := range []string{"local", "temporal"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			executors, model := realExecutors(t)
			dir := t.TempDir()
			var config *temporal.Config
			if where == "temporal" {
				config = new(newConfig(t))
				hire(t, temporal.Worker{Config: *config, Executor: executors, Dir: dir, AllowMutations: true})
			}
			for _, c := range suite {
				t.Run(c.name, func(t *testing.T) {
					if strings.HasPrefix(c.name, "agent") {
						pitest.Require(t)
					}
					s := scene{newTrial(t, config, nil), model, dir}
					if config == nil {
						s.options.Executor, s.dir = executors, dir
					}
					c.test(s)
				})
			}
		})
	}
}

func one(node string) string { return `"entry": "a", "nodes": {"a": {"output": "a", ` + node + `}}` }

func (s scene) exists(name string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(s.workDir, name))
		return err == nil
	}
}

var look = pitest.Use("ls", `{}`)

var suite = []struct {
	name string
	test func(scene)
}{
	{"command gets its arguments, input and directory unchanged", func(s scene) {
		const text = "`$(x)` {{y}} \"é\" -n\n\x1b"
		must(s, os.Mkdir(filepath.Join(s.workDir, "sub dir"), 0o700))
		graph := one(`"type": "command", "cwd": "sub dir", "stdin": "{{input.t}}", "env": {"V": "{{input.t}}"},
			"argv": ["sh", "-c", "printf '%s|%s|%s|' \"$PWD\" \"$0\" \"$V\"; cat; printf end", "{{input.t}}"]`)
		must(s, s.try(s.Context(), graph, state.Object().With("t", state.String(text))))
		want := s.workDir + "/sub dir|" + text + "|" + text + "|" + text + "end"
		equal(s, s.is("completed").at("a.stdout").Text(), want)
		equal(s, s.progress.String(), want)
	}},
	{"agent names the model that answered", func(s scene) {
		s.model.Script(pitest.On("Who", pitest.Turn{Text: "me", Model: "routed"}))
		var model string
		s.options.Observe = func(e *engine.Event, _ *engine.Run) { model += e.Model }
		s.start(one(`"type": "agent", "readOnly": true, "prompt": "Who is there?"`)).is("completed")
		equal(s, model, "test/routed")
	}},
	{"command passes all its bytes to the next", func(s scene) {
		content := strings.Repeat("caf\xe9\x00 and so on\n", 50_000)
		must(s, os.WriteFile(filepath.Join(s.workDir, "original"), []byte(content), 0o600))
		s.start(`"entry": "a", "edges": [{"from": "a", "to": "b"}], "limits": {"maxStateBytes": 100000}, "nodes": {
			"a": {"type": "command", "argv": ["sh", "-c", "cat original; rm original"]},
			"b": {"type": "command", "argv": ["sh", "-c", "cat >copy"], "stdin": "{{outputs.a.stdout}}"}}`)
		s.is("MAX_STATE_BYTES").resume(`{"maxStateBytes": 1000000}`).is("completed")
		copied, err := os.ReadFile(filepath.Join(s.workDir, "copy"))
		must(s, err)
		equal(s, string(copied) == content, true)
	}},
	{"command that fails is retried by the graph alone", func(s scene) {
		s.start(one(`"type": "command", "retry": {"maxAttempts": 2},
			"argv": ["sh", "-c", "echo x >>tries; echo broken >&2; exit 3"]`))
		contains(s, s.is(engine.CodeCommandFailed).Failure.Message, "broken")
		tries, _ := os.ReadFile(filepath.Join(s.workDir, "tries"))
		equal(s, string(tries), "x\nx\n")
	}},
	{"command that is killed fails", func(s scene) {
		s.start(one(`"type": "command", "argv": ["sh", "-c", "kill -9 $$"]`)).is(engine.CodeProcessError)
	}},
	{"command that is missing is refused", func(s scene) {
		err := s.try(s.Context(), one(`"type": "command", "argv": ["no-such-program"]`), state.Object())
		refused(s, err, command.CodeProgramNotFound, "no-such-program")
	}},
	{"command times out", func(s scene) {
		s.start(one(`"type": "command", "limits": {"timeoutMs": 50}, "argv": ["sleep", "100"]`))
		s.is(engine.CodeNodeTimeout)
	}},
	{"command that is cancelled is stopped, and not repeated unasked", func(s scene) {
		const script = "test -e began && exit; trap 'touch stopped; exit 1' TERM; touch began; sleep 100 & wait"
		s.cancelled(one(`"type": "command", "argv": ["sh", "-c", "`+script+`"]`),
			func() { eventually(s.exists("began")) })
		eventually(s.exists("stopped"))
		equal(s, s.exists("stopped")(), true)
		s.resume(`{}`).is(engine.CodeOutcomeUnknown).resume(`{}`).is("completed")
	}},
	{"command takes and gives more than a payload", func(s scene) {
		big := strings.Repeat("é0123456789", temporaltest.PayloadLimit/10)
		graph := `"limits": {"maxStateBytes": 20000000}, ` +
			one(`"type": "command", "argv": ["cat"], "stdin": "{{input.big}}", "response": {"maxBytes": 6000000}`)
		must(s, s.try(s.Context(), graph, state.Object().With("big", state.String(big))))
		equal(s, s.is("completed").at("a.stdout").Text(), big)
	}},
	{"command reads an artifact", func(s scene) {
		s.start(`"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
			"a": {"type": "command", "argv": ["printf", "kept"], "output": "a", "response": {"storage": "artifact"}},
			"b": {"type": "command", "argv": ["sh", "-c", "grep -o kept \"$0\"; printf %s \"$0\"", "{{a.uri}}"],
			      "output": "b"}}`).is("completed")
		equal(s, s.at("b.stdout").Text(), "kept\n"+s.at("a.uri").Text())
		equal(s, filepath.Dir(s.at("a.uri").Text()), s.options.Files.Dir(engine.Artifacts))
	}},
	{"agent uses tools, and is counted turn by turn", func(s scene) {
		s.model.Script(pitest.On("Go", pitest.Bash("echo made | tee made"), pitest.Say("done")))
		s.start(one(`"type": "agent", "prompt": "Go", "tools": ["bash"]`)).is("completed")
		equal(s, s.at("a").Text(), "done")
		equal(s, s.exists("made")(), true)
		equal(s, [2]int{s.Usage.Turns, s.Usage.Tokens()}, [2]int{2, 30})
		equal(s, s.transcript(), "Go|made|done")
		equal(s, s.progress.String(), "done")
	}},
	{"agent hands in a value", func(s scene) {
		s.model.Script(pitest.Rule{Func: func(r pitest.Request) pitest.Turn {
			return pitest.Use(r.Tools[len(r.Tools)-1], `{"n": 12345678901234567890}`)
		}})
		s.start(one(`"type": "agent", "prompt": "Go", "readOnly": true,
			"response": {"schema": {"type": "object", "properties": {"n": {"type": "number"}}}}`))
		equal(s, s.is("completed").at("a.n").Float(), 12345678901234567890)
	}},
	{"agent fails in the provider's words", func(s scene) {
		s.model.Script(pitest.On("Go", pitest.Turn{Status: 400, Error: "no such luck"}))
		s.start(one(`"type": "agent", "prompt": "Go", "readOnly": true`))
		contains(s, s.is(engine.CodeAgentFailed).Failure.Message, "no such luck")
	}},
	{"agent with an unknown model is refused", func(s scene) {
		err := s.try(s.Context(), one(`"type": "agent", "prompt": "Go", "model": "none/such"`), state.Object())
		refused(s, err, pi.CodeUnknownModel, "none/such")
	}},
	{"agent keeps to its turns", func(s scene) {
		s.model.Script(pitest.On("Go", look))
		s.start(one(`"type": "agent", "prompt": "Go", "readOnly": true, "limits": {"maxTurns": 3}`))
		s.is(engine.CodeNodeMaxTurns)
		equal(s, len(s.model.Requests()), 3)
	}},
	{"agent stops at the run's budget, and carries on with more", func(s scene) {
		s.model.Script(pitest.On("Go", look, look, look, pitest.Say("done")))
		s.start(`"limits": {"maxTokens": 20}, ` + one(`"type": "agent", "prompt": "Go", "readOnly": true`))
		s.is(engine.CodeMaxTokens)
		equal(s, len(s.model.Requests()), 2)
		s.resume(`{"maxTokens": 100}`).is("completed")
		equal(s, [2]int{len(s.model.Requests()), s.Usage.Tokens()}, [2]int{4, 60})
	}},
	{"agent waits for its provider, pauses for it, and moves to a fallback", func(s scene) {
		after := func(turn, fault pitest.Turn) pitest.Turn {
			turn.First = []pitest.Turn{fault}
			return turn
		}
		s.model.Script(pitest.On("Go",
			after(look, pitest.Turn{Fault: "openai-rate", WaitMs: 50}),
			after(look, pitest.Turn{Fault: "openai-rate", WaitMs: 3_600_000}),
			after(pitest.Say("done"), pitest.Turn{Status: 401, Error: "who are you"})))
		s.start(one(`"type": "agent", "prompt": "Go", "readOnly": true`)).is("interrupted")
		equal(s, s.Waits()[0].Model, pitest.Model)
		must(s, s.execute(func(o engine.Options) error {
			fallback := engine.Info{Fallbacks: []string{pitest.LargeModel}}
			return engine.Resume(s.Context(), s.Run, engine.Resumption{Info: fallback}, o)
		}))
		equal(s, s.is("completed").at("a").Text(), "done")
		equal(s, [3]int{len(s.model.Requests()), len(s.model.Repeated()), s.Usage.Turns}, [3]int{6, 0, 3})
		equal(s, s.model.Requests()[5].Model, "large")
	}},
	{"agent carries on past its turns, and its long reply is taken once there is room", func(s scene) {
		s.model.Script(pitest.On("Go", look, look, pitest.Say("rather long")))
		const agent = `"type": "agent", "prompt": "Go", "readOnly": true, "limits": {"maxTurns": 2}`
		s.start(one(agent + `, "response": {"maxBytes": 4}`)).is(engine.CodeNodeMaxTurns)
		s.resume(`{}`).is(engine.CodeOutputLimit)
		must(s, s.execute(func(o engine.Options) error {
			return engine.Resume(s.Context(), s.Run, engine.Resumption{Graph: graphOf(s, one(agent))}, o)
		}))
		equal(s, s.is("completed").at("a").Text(), "rather long")
		equal(s, [2]int{len(s.model.Requests()), s.Usage.Turns}, [2]int{3, 3})
	}},
	{"agent whose reply is too long is asked for a shorter one on resume", func(s scene) {
		s.model.Script(pitest.On("shorter", pitest.Say("ok")), pitest.On("Go", look, pitest.Say("rather long")))
		s.start(one(`"type": "agent", "prompt": "Go", "readOnly": true, "response": {"maxBytes": 4}`))
		equal(s, s.is(engine.CodeOutputLimit).resume(`{}`).is("completed").at("a").Text(), "ok")
		equal(s, len(s.model.Requests()), 3)
	}},
	{"agent that is cancelled carries on in its conversation", func(s scene) {
		s.model.Script(pitest.On("Go", pitest.Bash("echo once | tee -a once"), pitest.Turn{Text: "done", Hold: "last"}))
		awaitLastTurn := func() { _ = s.model.Wait(s.Context(), 2) }
		s.cancelled(one(`"type": "agent", "prompt": "Go", "tools": ["bash"]`), awaitLastTurn)
		s.model.Release("last")
		equal(s, s.resume(`{}`).is("completed").at("a").Text(), "done")
		once, _ := os.ReadFile(filepath.Join(s.workDir, "once"))
		equal(s, string(once), "once\n")
		equal(s, len(s.model.Requests()), 3)
	}},
	{"agent remembers a thread that is larger than a payload", func(s scene) {
		big := strings.Repeat("word ", temporaltest.PayloadLimit/4)
		s.model.Script(pitest.On("First", pitest.Say("one")), pitest.On("Second", pitest.Say("two")))
		const thread = `"type": "agent", "readOnly": true, "context": {"mode": "thread", "threadKey": "t"}`
		graph := `"entry": "a", "edges": [{"from": "a", "to": "b"}],
			"limits": {"maxStateBytes": 9000000, "maxPromptBytes": 9000000},
			"nodes": {"a": {` + thread + `, "prompt": "First {{input.big}}."},
			          "b": {` + thread + `, "prompt": "Second"}}`
		must(s, s.try(s.Context(), graph, state.Object().With("big", state.String(big))))
		equal(s, s.is("completed").transcript(), "First "+big+".|one|Second|two")
		equal(s, s.model.Requests()[1].Contains(big), true)
	}},
}
