package bridge_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// oneOff returns the arguments with which the model runs a graph of one node, with more keywords.
func oneOff(name, node, more string) string {
	return withSource("main = graph('" + name + "', entry = " + node + ", " + more + ")")
}

func withSource(text string) string {
	return state.Object().With("source", state.String(text)).With("task", state.String("caches")).String()
}

const (
	looks    = `agent("look", "LOOK at {{input.task}}", read_only = True, output = "result")`
	touches  = `command("touch", ["touch", "touched"])`
	lavishly = `limits = limits(max_cost_usd = 500)`
)

func TestOneOffGraphs(t *testing.T) {
	w := newWorld(t)
	w.write("secret.star", `secret = "hidden"`)
	w.write(filepath.Join(w.agent, "graphs", "_lib.star"), `secret = "hidden"`)
	w.write(filepath.Join(w.agent, "agents", "r.md"), "hidden")
	w.write(".pi/graphs/ours.json", chain("ours", "", "ok", pause)) // the project is not trusted, and need not be
	s := w.open()
	run := func(args string, answers ...any) *outcome { return s.use("pi_graph_run", args, answers...) }

	w.step("mistakes go back to the model, and nothing runs", func() {
		w.fails(run(`{}`), "either graph or source")
		w.fails(run(`{"graph": "ours", "source": "x"}`), "either graph or source")
		slip := withSource("\na = agent('a', 'LOOK', raed_only = True)")
		w.fails(run(slip), "source:2:24", `did you mean "read_only"`)
		o := run(oneOff("g", `agent("a", "LOOK at {{inptu.task}}", tools = [])`, ""))
		w.fails(o, "source:1:", `did you mean "input.task"`)
		w.is("requests", len(w.asked("LOOK at ")), 0)
	})
	w.step("the source reads no file, and grants itself nothing", func() {
		for _, text := range []string{
			`load("secret.star", "secret"); fail(secret)`, `load("@user//_lib.star", "secret"); fail(secret)`,
			`fail(read_file("secret.star"))`, `fail(agent("a", "x", profile = "r").system_prompt)`,
		} {
			w.fails(run(withSource(text)), "cannot read files")
		}
		w.fails(run(oneOff("g", touches, "policy = policy(confirm_mutating_nodes = False)")), "cannot have a policy")
		w.fails(run(oneOff("g", `agent("a", "x", load_extensions = True)`, "")), "[TOOL_NOT_AVAILABLE]")
		o := run(oneOff("g", looks, lavishly), false)
		w.fails(o, "[DECLINED]")
		w.has(o.dialogs[0], "may spend $500")
		w.works(run(oneOff("g", looks, lavishly), true), "g completed")
	})
	w.step("the user confirms changes", func() {
		o := run(oneOff("g", touches, ""), false)
		w.fails(o, "[DECLINED]")
		w.has(o.dialogs[0], "which the model wrote", "touch runs touch touched")
		w.fails(run(oneOff("g", `command("c", ["touch", "touched"], read_only = True)`, ""), false), "[DECLINED]")
		w.is("touched", w.touched(), false)
		w.works(run(oneOff("g", touches, ""), true), "g completed")
		w.is("touched", w.touched(), true)
	})
	w.step("a run that is flagged says so", func() {
		o := run(oneOff("g", looks, `result = result(fail_if = includes("result", "caches"))`))
		w.works(o, "completed and flagged", "Tell the user so", "LOOK at caches")
	})
	w.step("a flow pauses, and keeps its source and its rules when a shell resumes it", func() {
		flow := func(last string) string {
			return withSource(`ask = human("ask", "Go on?", kind = "confirm", pause = True)
main = graph("g", flow = [ask, branch(when(ask.out, ` + last + `))])`)
		}
		harmless := run(flow(`assign("note", put("result", "noted"))`)).run()
		w.has(w.shell("pi-graph", "resume", harmless, "yes"), "noted", "pi-graph save "+harmless)
		mutating := run(flow(touches), true).run()
		out, _ := w.program("pi-graph", "resume", mutating, "yes").CombinedOutput() // it is refused
		w.has(string(out), "[NON_INTERACTIVE]")
		w.is("touched", w.touched(), false)
	})
	w.step("the user can save it", func() {
		args := oneOff("../my_test", looks, "")
		o := run(args)
		w.works(o, "LOOK at caches", "/pi-graph save "+o.run())
		w.is("dialogs", len(o.dialogs), 0)
		file := filepath.Join(w.agent, "graphs", "my-test.star")
		w.works(s.say("/pi-graph save "+o.run()), "Saved "+file)
		saved, err := os.ReadFile(file)
		w.check(err)
		w.is("the text", string(saved), state.MustParse(args).Get("source").Text()+"\n")
		again := run(`{"graph": "../my_test", "task": "queues"}`)
		w.works(again, "LOOK at queues")

		w.fails(s.say("/pi-graph save "+o.run()), "[FILE_EXISTS]")
		w.fails(s.say("/pi-graph save "+o.run()+" secret.star"), "[FILE_EXISTS]")
		w.fails(s.say("/pi-graph save "+again.run()), "not of a one-off graph")
		w.has(w.shell("pi-graph", "save", o.run(), "kept/g.star"), "Saved", "kept/g.star")
	})
}

func TestOneOffGraphsWithoutDialogs(t *testing.T) {
	w := newWorld(t)
	use := func(args string) pitest.Turn { return pitest.Use("pi_graph_run", args) }
	w.script([]pitest.Turn{
		use(oneOff("g", looks, "")),
		use(oneOff("g", looks, lavishly)),
		use(oneOff("g", `agent("a", "x", tools = ["write"])`, "")),
		use(oneOff("g", `agent("a", "x")`, "")),
		use(oneOff("g", `subgraph("s", graph("s", entry = command("c", ["touch", "touched"], read_only = True)))`, "")),
		use(withSource(`load("@builtin//code.star", "code"); main = graph("g", entry = code("code"))`)),
	})
	_, results := w.headless("--tools", "read,write,pi_graph_run", "CALL")
	w.works(results[0], "LOOK at caches")
	w.fails(results[1], "[USER_CONFIRMATION_REQUIRED]")
	w.fails(results[2], "[NON_INTERACTIVE]", "a has write")
	w.fails(results[3], "[TOOL_NOT_AVAILABLE]", "needs bash, edit")
	w.fails(results[4], "[TOOL_NOT_AVAILABLE]", "needs bash")
	w.fails(results[5], "[TOOL_NOT_AVAILABLE]")
	w.is("touched", w.touched(), false)
}
