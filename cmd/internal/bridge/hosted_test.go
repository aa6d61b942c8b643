package bridge_test

// This file tests that the agents of a run work in the session's own Pi, and leave the rest of it alone.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

const unconfirmed = `, "policy": {"confirmMutatingNodes": false}`

// resident is an extension of the user's, given the model's address. It logs its hooks, has a tool, and
// has commands that add a provider to the session and that list what has changed in the process.
const resident = `import { ChildProcess } from "node:child_process";
import { appendFileSync } from "node:fs";
export default function (pi) {
	const log = (line) => appendFileSync("extension.log", line + "\n");
	const spawn = ChildProcess.prototype.spawn;
	const models = [{id: "m", name: "m", reasoning: false, input: ["text"], contextWindow: 100000, maxTokens: 1000,
		cost: {input: 0, output: 0, cacheRead: 0, cacheWrite: 0}}];
	const provider = {baseUrl: %q, api: "openai-completions", apiKey: "k", models};
	log("loaded");
	pi.registerTool({name: "mine", label: "t", description: "t", parameters: {type: "object"}, execute() {}});
	for (const hook of ["before_agent_start", "tool_call", "session_shutdown"]) pi.on(hook, () => log(hook));
	pi.registerCommand("provide", {handler() {
		pi.registerProvider("local", provider);
	}});
	pi.registerCommand("changes", {handler(_, ctx) {
		const variables = Object.keys(process.env).filter((name) => name.startsWith("PI_GRAPH"));
		ctx.ui.notify(JSON.stringify([variables, spawn !== ChildProcess.prototype.spawn]));
	}});
}`

func worker(prompt string) string {
	return fmt.Sprintf(`"type": "agent", "tools": ["bash"], "prompt": %q`, prompt)
}

// stray returns a shell command that leaves a process behind, and notes its id in a file.
func stray(file string) string {
	return fmt.Sprintf("sleep 600 >/dev/null 2>&1 & echo $! >%s.new; mv %[1]s.new %[1]s", file)
}

// take waits for a file of the project, returns its text, and removes it.
func (w *world) take(file string) string {
	w.Helper()
	var text []byte
	w.await(file, func() bool {
		text, _ = os.ReadFile(filepath.Join(w.dir, file))
		return len(text) > 0
	})
	w.check(os.Remove(filepath.Join(w.dir, file)))
	return strings.TrimSpace(string(text))
}

func (w *world) pid(file string) int {
	w.Helper()
	pid, err := strconv.Atoi(w.take(file))
	w.check(err)
	return pid
}

// usersStray has the user leave a process behind, which no run may end.
func (s *session) usersStray() int {
	s.do("bash", object{"command": stray("user")})
	pid := s.pid("user")
	s.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
	return pid
}

func (w *world) alive(pid int) bool { return w.processes()[pid] > 0 }

func (w *world) newestRun() string {
	return at(state.MustParse(w.shell("pi-graph", "inspect", "--json")), "runs.0.runId").Text()
}

func TestAgentsWorkInTheSessionsPi(t *testing.T) {
	w := newWorld(t)
	w.write(filepath.Join(w.agent, "extensions", "resident.js"), fmt.Sprintf(resident, w.model.URL))
	s := w.open("--model", "plan/member", "--api-key", "of this session")
	const whoAmI = `echo "$PPID agent=$PI_GRAPH_AGENT" >who`
	w.graph("shell", unconfirmed, "a", worker("A"))

	w.step("with none of the user's tools or hooks", func() {
		w.script(nil, pitest.On("A", pitest.Bash(whoAmI), pitest.Say("finished")))
		w.works(s.say("/pi-graph run shell"), "finished")
		w.is("the agent's shell", w.take("who"), fmt.Sprint(s.cmd.Process.Pid, " agent=1"))
		w.is("its tools", w.model.Requests()[0].Tools, "[bash]")
		w.is("what the extension saw", w.take("extension.log"), "loaded")
		w.is("what has changed in Pi", s.say("/changes").notices, "[[[],false]]")
	})

	w.step("with a key that no other Pi has", func() {
		w.is("the model", w.model.Requests()[0].Model, "member")
		s.do("set_model", object{"provider": "test", "modelId": "large"})
		w.graph("own", unconfirmed, "a", worker("A")+`, "loadExtensions": true, "model": "plan/member"`)
		w.fails(s.say("/pi-graph run own"), "no credentials for the model plan/member")
	})

	w.step("unless they load extensions", func() {
		w.graph("own", unconfirmed, "a", worker("A")+`, "loadExtensions": true`)
		w.works(s.say("/pi-graph run own"), "finished")
		parent, agent, _ := strings.Cut(w.take("who"), " ")
		w.is("in the session's Pi", parent == fmt.Sprint(s.cmd.Process.Pid), false)
		w.is("the mark", agent, "agent=1")
		w.has(w.take("extension.log"), "loaded", "tool_call")
	})

	w.step("with a provider that no other Pi has", func() {
		s.say("/provide")
		w.graph("local", "", "a", reader("A")+`, "model": "local/m"`)
		w.script(nil)
		w.works(s.say("/pi-graph run local"), "local completed")
		w.is("the model", w.model.Requests()[0].Model, "m")
	})

	w.step("of several runs at once, beside the user's commands", func() {
		for _, name := range []string{"one", "two"} {
			w.graph(name, unconfirmed, "a", worker("RUN "+name))
		}
		leave := func(name string) pitest.Rule {
			return pitest.On("RUN "+name, pitest.Bash(stray(name)), pitest.Turn{Text: "finished", Hold: name})
		}
		w.script([]pitest.Turn{pitest.Bash(whoAmI)}, leave("one"), leave("two"))
		first := s.send("prompt", object{"message": "/pi-graph run one"})
		second := s.send("prompt", object{"message": "/pi-graph run two"})
		one, two := w.pid("one"), w.pid("two")

		users := s.usersStray()
		unmarked := fmt.Sprint(s.cmd.Process.Pid, " agent=")
		s.do("bash", object{"command": whoAmI})
		w.is("the user's shell", w.take("who"), unmarked)
		s.send("prompt", object{"message": "CALL"})
		s.until(func(e state.Value) bool { return e.Get("type").Text() == "agent_settled" })
		w.is("the shell of the user's model", w.take("who"), unmarked)

		w.model.Release("one")
		s.response(first)
		w.awaitGone([]int{one})
		w.is("the other run's process lives", w.alive(two), true)
		w.model.Release("two")
		s.response(second)
		w.works(s.seen, "two completed")
		w.awaitGone([]int{two})
		w.is("the user's process lives", w.alive(users), true)
	})

	w.step("at the session's thinking level", func() {
		w.graph("think", unattended, "follows", reader("1"), "own", reader("2")+`, "thinking": "minimal"`,
			"other", reader("3")+`, "model": "`+pitest.ResponsesModel+`"`, "gate", pause, "later", reader("4"))
		levels := func() (all []string) {
			for _, r := range w.model.Requests() {
				all = append(all, r.Thinking)
			}
			w.script(nil)
			return all
		}
		w.script(nil)
		s.do("set_thinking_level", object{"level": "high"})
		run := s.say("/pi-graph run think").run()
		w.is("levels", levels(), "[high minimal medium]")
		w.shell("pi-graph", "resume", run, "yes")
		w.is("the level in a shell", levels(), "[high]")

		s.say("/pi-graph rerun " + run)
		w.is("levels of a rerun", levels(), "[]")
		s.do("set_thinking_level", object{"level": "low"})
		w.is("an error", s.say("/pi-graph rerun "+run).isError, false)
		w.is("levels of a rerun at another level", levels(), "[low]")
	})

	w.step("and one that floods or does not stop harms no other", func() {
		fifo := filepath.Join(w.dir, "fifo")
		w.check(syscall.Mkfifo(fifo, 0o600))
		const handled = `, "onError": {"strategy": "continue"}`
		w.graph("unruly", unconfirmed,
			"flood", reader("FLOOD")+handled,
			"stuck", `"type": "agent", "tools": ["write"], "prompt": "STUCK", "limits": {"timeoutMs": 2000}`+handled,
			"last", reader("LAST"))
		w.script(nil,
			pitest.On("FLOOD", pitest.Turn{Text: strings.Repeat("x", 1<<16), Flood: true}),
			pitest.On("STUCK", pitest.Use("write", `{"path": "fifo", "content": "x"}`)))
		w.has(s.say("/pi-graph run unruly").text, "OUTPUT_LIMIT", "NODE_TIMEOUT", "LAST")

		// The tool now ends, and its agent must not go on.
		reader, err := os.OpenFile(fifo, os.O_RDWR, 0)
		w.check(err)
		defer reader.Close()
		w.works(s.say("/pi-graph run local"), "local completed")
		w.is("requests after the timeout", len(w.asked("STUCK")) > 1, false)
	})
}

// TestKillingAHostedRun kills each side of a run whose agent is in a shell command, and then both.
func TestKillingAHostedRun(t *testing.T) {
	w := newWorld(t)
	w.graph("slow", unconfirmed, "a", worker("A")+`, "onError": {"strategy": "continue"}`)
	s := w.open()
	for _, killed := range [][]string{{"pi-graph"}, {"Pi"}, {"pi-graph", "Pi"}} {
		t.Log(killed)
		w.script(nil, pitest.On("A", pitest.Bash(stray("left")), pitest.Bash("echo $$ >running; sleep 600")))
		finish := s.begin("/pi-graph run slow")
		agents := []int{w.pid("left"), w.pid("running")}
		all := slices.Concat(agents, w.descendants(s.cmd.Process.Pid))
		users := s.usersStray()
		pids := map[string]int{"Pi": s.cmd.Process.Pid}
		for pid, parent := range w.processes() {
			if parent == pids["Pi"] && pid != agents[1] {
				pids["pi-graph"] = pid
			}
		}
		// Both are stopped first, so that neither can tidy up after the other.
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, name := range killed {
				w.check(syscall.Kill(pids[name], signal))
			}
		}
		w.awaitGone(all)
		w.is("the user's process lives", w.alive(users), true)
		if slices.Contains(killed, "Pi") {
			s = w.open()
		} else {
			w.fails(finish(), "ended early")
		}

		// The death of Pi is no failure of the node, which onError would have passed over.
		w.model.Script(pitest.On("", pitest.Say("finished")))
		w.works(s.say("/pi-graph resume "+w.newestRun()), "slow completed", "finished")
	}
}
