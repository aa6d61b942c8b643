package bridge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

func resumeArgs(run, more string) string { return fmt.Sprintf(`{"runId": %q %s}`, run, more) }

func rewrite(path, text string) pitest.Turn {
	args := state.Object().With("path", state.String(path)).With("content", state.String(text))
	return pitest.Use("write", args.String())
}

// runs returns the turn in which the model runs a graph.
func runs(graph string) []pitest.Turn {
	return []pitest.Turn{pitest.Use("pi_graph_run", fmt.Sprintf(`{"graph": %q}`, graph))}
}

// editsThenRuns returns the turns in which the model writes a file, and then runs a graph.
func editsThenRuns(path, text, graph string) []pitest.Turn {
	edit := rewrite(path, text)
	edit.DelayMs = 20 // a file's time can be a tick behind the clock
	return append([]pitest.Turn{edit}, runs(graph)...)
}

func TestTools(t *testing.T) {
	w := newWorld(t)
	echo := w.graph("echo", "", "say", reader("Say {{input.task}} {{input.n}}"))
	w.graph("paused", "", "before", reader("BEFORE"), "ok", pause, "after", reader("AFTER {{ok}}"))
	s := w.open()

	w.step("take names only", func() {
		w.write("here.json", chain("here", "", "ok", pause))
		for _, name := range []string{echo, "here.json", "./here", "here", "../graphs/echo"} {
			o := s.use("pi_graph_run", fmt.Sprintf(`{"graph": %q}`, name))
			w.fails(o, "[GRAPH_NOT_FOUND]", "never a path", "paused")
		}
		w.fails(s.use("pi_graph_run", `{"graph": "echo", "scope": "project"}`), "[GRAPH_NOT_FOUND]")
		w.fails(s.use("pi_graph_run", `{"graph": "echo", "inputJson": "[1]"}`), "want an object")
		w.fails(s.use("pi_graph_run", `{"graph": "paused", "checkpoint": false}`), "[CHECKPOINT_REQUIRED]")
		w.fails(s.use("pi_graph_resume", resumeArgs("x", `, "value": "a", "valueJson": "1"`)), "not both")
		w.fails(s.use("pi_graph_inspect", `{"maxBytes": 1}`), "maxBytes")
		w.fails(s.use("pi_graph_inspect", `{"run": "x"}`), `"run"`)
		w.fails(s.use("pi_graph_resume", resumeArgs("x", `, "steer": "a", "value": "b"`)), "steer only")
	})
	w.step("run and inspect", func() {
		task := strings.Repeat("long ", 12_000)
		o := s.use("pi_graph_run", `{"graph": "echo", "task": "`+task+`", "inputJson": "{\"n\": 7}"}`)
		w.works(o, "echo completed", "Say long")
		w.has(w.asked("Say long")[0].Prompt, "long  7")
		w.is("bounded", len(o.text)+o.details.Size() < 40_000, true)
		w.is("turns billed", turns(o.cost), 1)
		w.works(s.use("pi_graph_inspect", `{"limit": 1}`), o.run())
		w.works(s.use("pi_graph_inspect", resumeArgs(o.run(), "")), "largest")
		w.works(s.use("pi_graph_inspect", resumeArgs(o.run(), `, "view": "inventory"`)), "input.task")
		w.is("a path", s.use("pi_graph_inspect", resumeArgs(o.run(), `, "view": "path", "path": "input.n"`)).text, "7")
		full := s.use("pi_graph_inspect", resumeArgs(o.run(), `, "view": "full", "maxBytes": 300`))
		w.is("bounded", len(full.text) <= 300 && full.details.Size() < 300, true)
	})
	w.step("wait outside the terminal, whatever they ask for", func() {
		w.works(s.use("pi_graph_run", `{"graph": "echo", "task": "a", "inputJson": "{\"n\": 1}", "background": true}`),
			"echo completed")
	})
	w.step("stream a board, and fail as errors", func() {
		var nodes []string
		for i := range 14 {
			nodes = append(nodes, fmt.Sprint("n", i), reader("WORK"))
		}
		w.graph("wide", "", nodes...)
		w.script(runs("wide"), pitest.On("WORK", pitest.Turn{Text: "so far\x1b]0;x\a", Hold: "h", Cut: true}))
		finish := s.begin("CALL")
		s.until(func(state.Value) bool {
			return slices.ContainsFunc(s.seen.cards, func(card string) bool { return strings.Contains(card, "so far") })
		})
		card := s.seen.cards[len(s.seen.cards)-1]
		w.is("boards beside the card", len(s.seen.boards), 0)
		w.is("lines", strings.Count(card, "\n")+1, 10)
		w.has(card, `so far\u001b`, "6 more")
		w.model.Release("h")
		w.fails(finish(), "wide failed", `Carry on: pi_graph_resume {"runId":`)
	})
	w.step("answer only with the user's yes", func() {
		o := s.use("pi_graph_run", `{"graph": "paused"}`)
		w.works(o, "interrupted", "Ship it?", "Never answer for them")
		w.works(s.use("pi_graph_resume", resumeArgs(o.run(), "")), "interrupted", "Ship it?")
		w.fails(s.use("pi_graph_resume", resumeArgs(o.run(), `, "value": "perhaps"`)), "[INVALID_ANSWER]")
		w.fails(s.use("pi_graph_resume", resumeArgs(o.run(), `, "value": "yes", "gate": "other"`)), "[UNKNOWN_GATE]")
		for _, answer := range []any{false, nil} {
			w.fails(s.use("pi_graph_resume", resumeArgs(o.run(), `, "value": "yes"`), answer), "[DECLINED]")
		}
		w.is("status", w.status(o.run()), "interrupted")
		s.do("set_model", object{"provider": "test", "modelId": "large"})
		done := s.use("pi_graph_resume", resumeArgs(o.run(), `, "valueJson": "true"`), true)
		w.works(done, "completed", "AFTER true")
		w.has(done.dialogs[0], "Ship it?", "The model answers: true")
		w.is("model", w.asked("AFTER")[0].Model, "large")
		w.is("turns billed", turns(done.cost), 1)
		w.has(w.shell("pi-graph", "inspect", o.run(), "--history"), "confirmed by the user")
	})
	w.step("force a changed graph only with the user's yes", func() {
		w.graph("shifty", "", "ok", pause, "then", reader("THEN"))
		run := s.use("pi_graph_run", `{"graph": "shifty"}`).run()
		w.graph("shifty", "", "ok", pause, "then", touch)
		w.fails(s.use("pi_graph_resume", resumeArgs(run, `, "value": "yes"`)), "[GRAPH_CHANGED]")
		forced := resumeArgs(run, `, "value": "yes", "forceGraphVersion": true`)
		o := s.use("pi_graph_resume", forced, false)
		w.fails(o, "declined forceGraphVersion")
		w.has(o.dialogs[0], "then runs touch touched")
		w.fails(s.use("pi_graph_resume", forced, true, true, false), "[DECLINED]") // the mutation

		w.script([]pitest.Turn{pitest.Use("pi_graph_resume", forced)})
		finish := s.begin("CALL", true, true, true)
		dialog := s.until(func(e state.Value) bool { return e.Get("method").Text() == "confirm" })
		w.graph("shifty", "", "ok", pause, "then", `"type": "command", "argv": ["touch", "swapped"]`)
		s.answer(dialog)
		w.works(finish(), "completed") // with the graph that the user was shown
		w.is("touched", w.touched(), true)
	})
	w.step("rerun an edited graph only with the user's yes, and pay for the edit", func() {
		w.graph("edited", "", "first", reader("KEPT"), "then", reader("OLD"))
		run := s.use("pi_graph_run", `{"graph": "edited"}`).run()
		w.graph("edited", "", "first", reader("KEPT"), "then", reader("EDITED"))
		w.works(s.say("/pi-graph rerun --dry-run "+run), "reuse   first", "then: its prompt changed")
		rerun := resumeArgs(run, `, "rerun": true`)
		w.fails(s.use("pi_graph_resume", rerun, false), "[DECLINED]")
		w.works(s.use("pi_graph_resume", rerun, true), "completed", "1 reused, 1 run")
		w.is("requests", len(w.asked("KEPT")), 0)
		w.is("requests", len(w.asked("EDITED")), 1)
	})
	w.step("confirm again when a model resumes", func() {
		w.graph("flaky", "", "test", `"type": "command", "argv": ["sh", "-c", "touch touched; exit 1"]`)
		run := s.use("pi_graph_run", `{"graph": "flaky"}`, true).run()
		w.is("touched", w.touched(), true)
		w.fails(s.use("pi_graph_resume", resumeArgs(run, ""), false), "[DECLINED]")
		w.is("touched", w.touched(), false)
	})
	w.step("do not let a model waive a confirmation", func() {
		text := chain("own", `, "policy": {"confirmMutatingNodes": false}`, "touch", touch)
		w.script(editsThenRuns(filepath.Join(w.agent, "graphs", "own.json"), text, "own"))
		w.fails(s.say("CALL", false), "[DECLINED]")
		w.is("touched", w.touched(), false)
	})
	w.step("not even through a file that Starlark loads", func() {
		lib := w.write(filepath.Join(w.agent, "graphs", "_lib.star"), "ASK = True")
		w.write(filepath.Join(w.agent, "graphs", "star.star"), `load("./_lib.star", "ASK")
main = graph("star", entry = command("touch", ["touch", "touched"]), policy = policy(confirm_mutating_nodes = ASK))`)
		w.works(s.use("pi_graph_run", `{"graph": "star"}`, true), "star completed")
		w.is("touched", w.touched(), true)
		w.script(editsThenRuns(lib, "ASK = False", "star"))
		w.has(s.say("CALL", false).dialogs[0], "Run the edited graph?")
		w.is("touched", w.touched(), false)
	})
	w.step("answer a run that has only a mirror", func() {
		w.graph("old", "", "ok", pause)
		run := s.use("pi_graph_run", `{"graph": "old"}`).run()
		w.check(os.RemoveAll(filepath.Join(w.agent, "pi-graph", "journal", run)))
		w.fails(s.use("pi_graph_resume", resumeArgs(run, `, "value": "no"`), false), "[DECLINED]")
		w.works(s.use("pi_graph_resume", resumeArgs(run, `, "value": "no"`), true), "old completed", "false")
	})
	w.step("are hidden from agents", func() {
		w.graph("nested", "", "a", `"type": "agent", "prompt": "INSIDE", "loadExtensions": true, "loadSkills": true,
					"tools": ["read", "pi_graph_run", "graph_run"]`)
		w.works(s.use("pi_graph_run", `{"graph": "nested"}`, true), "completed")
		inside := w.asked("INSIDE")[0]
		w.is("tools", inside.Tools, "[read]")
		w.is("the skill is offered", strings.Contains(string(inside.Body), "SKILL.md"), false)
		w.has(string(w.asked("CALL")[0].Body), "skills/pi-graph/SKILL.md")
	})
}

func TestTaskGraphs(t *testing.T) {
	w := newWorld(t)
	s := w.open("--tools", "read,write,graph_run,pi_graph_resume", "--model", pitest.LargeModel)
	const single = `{"subtasks": [{"title": "A", "prompt": "ALONE and long enough to count"}]}`

	w.step("a bad plan is an ordinary result", func() {
		o := s.use("graph_run", `{"subtasks": []}`)
		w.works(o)
		w.is("details.error", o.details.Get("error"), true)
	})
	w.step("subtasks get no tool that the caller lacks", func() {
		o := s.use("graph_run", `{"subtasks": [
			{"id": "a", "title": "A", "prompt": "ONE and long enough to count", "workdir": "sub",
			 "tools": ["read", " bash ", "*", "+edit", "graph_run", "write"]},
			{"title": "B", "prompt": "TWO {{a}}"}]}`)
		w.works(o, "2/2", "### B", "No subtask was given *, +edit, bash")
		one := w.asked("ONE")[0]
		w.is("tools", slices.Sorted(slices.Values(one.Tools)), "[read write]")
		w.is("model", one.Model, "large")
		w.is("waves", o.details.Get("waves"), `[["a"],["n2"]]`)
		w.is("turns billed", turns(o.cost), 2)
	})
	w.step("a quota pauses the plan, and the model is told until when", func() {
		const plan = `{"subtasks": [{"title": "A", "prompt": "ONE"}]}`
		w.script([]pitest.Turn{pitest.Use("graph_run", plan)}, pitest.On("ONE", pitest.Fail("ultra-day")))
		w.works(s.say("CALL"), "waiting for test/", "Do not start it anew", "Carry on after", "--fallback-model")
	})
	w.step("an abort keeps what finished", func() {
		const plan = `{"subtasks": [
			{"id": "a", "title": "A", "prompt": "ONE"}, {"title": "B", "prompt": "TWO", "dependsOn": ["a"]}]}`
		w.script([]pitest.Turn{pitest.Use("graph_run", plan)},
			pitest.On("ONE", pitest.Say(longEnough)), pitest.On("TWO", pitest.Turn{Hold: "h"}))
		finish := s.begin("CALL")
		w.await("the second subtask", func() bool { return len(w.asked("TWO")) > 0 })
		s.send("abort", nil)
		o := finish()
		w.works(o, "1/2", longEnough, "aborted")
		resume := pitest.Use("pi_graph_resume", resumeArgs(o.run(), ""))
		w.script([]pitest.Turn{resume}, pitest.On("", pitest.Say(longEnough)))
		w.works(s.say("CALL"), "2/2")
		w.is("requests for the first", len(w.asked("ONE")), 0)
	})
	w.step("resume gives no tool either", func() {
		w.model.Script(pitest.On("", pitest.Turn{Hold: "h"}))
		w.write("plan.json", `{"subtasks": [{"title": "A", "prompt": "x", "tools": ["bash"]}]}`)
		other := w.program("pi-graph", "dag", "plan.json", "--run-id", "theirs")
		w.check(other.Start())
		w.check(w.model.Wait(t.Context(), 1))
		w.check(other.Process.Signal(os.Interrupt))
		_ = other.Wait() // it is cancelled
		w.fails(s.use("pi_graph_resume", resumeArgs("theirs", "")), "[TOOL_NOT_AVAILABLE]", "bash")
	})
	w.step("a project's Pi configuration needs consent", func() {
		theirs := pitest.NewServer(pitest.On("", pitest.Say(longEnough)))
		defer theirs.Close()
		home := t.TempDir()
		_, err := theirs.Env(home)
		w.check(err)
		w.check(os.CopyFS(filepath.Join(w.dir, ".pi-agent"), os.DirFS(pitest.AgentDir(home))))
		o := s.use("graph_run", single, false)
		w.fails(o, "[PROJECT_NOT_TRUSTED]")
		w.has(o.dialogs[0], ".pi-agent")
		w.is("requests", len(theirs.Requests())+len(w.asked("ALONE")), 0)
		w.works(s.use("graph_run", single, true), longEnough)
		w.is("the project's model", theirs.Requests()[0].Model, "small")
	})
}

func TestWithoutDialogs(t *testing.T) {
	w := newWorld(t)
	w.graph("attended", "", "ok", pause)
	twice := w.graph("twice", unattended, "first", pause, "second", pause)
	w.write(".pi/graphs/ours.json", chain("ours", unattended, "ok", pause))
	newest := func(more string) pitest.Turn {
		return pitest.Use("pi_graph_resume", resumeArgs(w.newestRun(), more))
	}
	// talk has the model take these turns in order, whoever speaks. Nil ends a reply.
	talk := func(turns ...func() pitest.Turn) {
		w.model.Script(pitest.Rule{Func: func(pitest.Request) pitest.Turn {
			if n := len(w.model.Requests()); n <= len(turns) && turns[n-1] != nil {
				turn := turns[n-1]()
				turn.DelayMs = 20 // a file's time can be a tick behind the clock
				return turn
			}
			return pitest.Say("over")
		}})
	}
	just := func(turn pitest.Turn) func() pitest.Turn { return func() pitest.Turn { return turn } }
	run := func(name string) func() pitest.Turn {
		return just(pitest.Use("pi_graph_run", fmt.Sprintf(`{"graph": %q}`, name)))
	}
	yes := func() pitest.Turn { return newest(`, "value": "yes"`) }
	force := func() pitest.Turn { return newest(`, "forceGraphVersion": true`) }

	w.step("a policy is needed, and not the model's", func() {
		file := filepath.Join(w.agent, "graphs", "attended.json")
		loosen := rewrite(file, chain("attended", unattended, "ok", pause))
		talk(run("attended"), run("ours"), just(loosen), run("attended"))
		_, results := w.headless("go")
		w.fails(results[0], "[NON_INTERACTIVE]", "for the user to decide")
		w.fails(results[1], "[PROJECT_NOT_TRUSTED]")
		w.fails(results[3], "[USER_CONFIRMATION_REQUIRED]")
	})
	w.step("a message answers only what was open before it", func() {
		nag := w.write("nag.js", `export default (pi) => { let sent; pi.on("agent_end", () => {
			if (!sent) pi.sendUserMessage("yes, approved", {deliverAs: "followUp"}); sent = true }) }`)
		talk(run("twice"), yes, nil, yes, nil, yes, yes, nil, yes)
		_, results := w.headless("-e", nag, "go", "yes", "yes again")
		w.is("the extension's message", len(w.asked("yes, approved")), 2)
		w.works(results[0], "interrupted", "gate first")
		w.fails(results[1], "[USER_CONFIRMATION_REQUIRED]")
		w.fails(results[2], "[USER_CONFIRMATION_REQUIRED]")
		w.works(results[3], "interrupted", "gate second")
		w.fails(results[4], "[USER_CONFIRMATION_REQUIRED]")
		w.works(results[5], "completed")
	})
	w.step("a changed graph needs a message after the change, and its own policy", func() {
		addCommand := rewrite(twice, chain("twice", unattended, "first", pause, "second", touch))
		talk(run("twice"), nil, just(addCommand), force, nil, force,
			just(rewrite(twice, chain("twice", unattended, "first", pause, "third", pause))), nil, force)
		_, results := w.headless("go", "change it", "force it", "force that")
		w.fails(results[2], "[USER_CONFIRMATION_REQUIRED]")
		w.fails(results[3], "[NON_INTERACTIVE]")
		w.works(results[5], "interrupted")
	})
	w.step("the command's result is shown", func() {
		o, _ := w.headless("/pi-graph inspect")
		w.works(o, "twice")
		w.has(w.shell("pi", "--print", "/pi-graph inspect"), "twice")
	})
}
