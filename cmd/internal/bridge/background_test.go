package bridge_test

// These tests have runs work in the background of Pi's terminal UI.

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/pi/pitest"
)

// holds has the agent with a prompt stall until that prompt is released.
func holds(prompt, text string) pitest.Rule {
	return pitest.On(prompt, pitest.Turn{Text: text, Hold: prompt})
}

func (w *world) awaitAsked(text string) {
	w.Helper()
	w.await("a request with "+text, func() bool { return len(w.asked(text)) > 0 })
}

// reads is like shows, and then takes as long as a person must before a key can be meant for a gate's dialog.
func (tty *terminal) reads(parts ...string) {
	tty.Helper()
	tty.shows(parts...)
	time.Sleep(350 * time.Millisecond)
}

// clear starts a session with an empty screen.
func (tty *terminal) clear() {
	tty.enter("/new")
	tty.shows("New session started", "!(run ")
}

func TestTheChatIsFree(t *testing.T) {
	w := newWorld(t)
	w.graph("slow", `, "description": "Takes its time"`,
		"first", reader("FIRST"), "glue", reader("GLUE")+`, "hidden": true`, "second", reader("SECOND"))
	w.write(filepath.Join(w.agent, "graphs", "pair.star"), `
left = agent("left", "LEFT", tools = [], on_error = on_error("continue"))
main = graph("pair", flow = [parallel(left, agent("right", "RIGHT", tools = []))])`)
	w.graph("gated", "", "before", reader("BEFORE"), "sure", `"type": "human", "kind": "confirm", "prompt": "Sure?"`)
	long := "The **answer** is here.\n" + strings.Repeat("\n- a point", 30) + "\n- the last point"
	w.script(nil, holds("SECOND", "working"), holds("LEFT", "l"), holds("RIGHT", "r"), holds("BEFORE", "b"),
		holds("CHAT", "a slow reply"), pitest.On("wrong file", pitest.Say(long)))
	tty := w.terminal()

	w.step("while several runs work, and Escape on a reply spares them", func() {
		tty.press("-l", "/pi-graph run s")
		tty.shows("Takes its time")
		tty.press("Tab")
		tty.shows("/pi-graph run slow")
		tty.press("Enter")
		screen := tty.shows("is running in the background", "✓ first", "● second", "working", "!glue")
		editorEnd := strings.LastIndex(screen, "────")
		w.is("the board is below the editor", strings.Index(screen, "slow · step") > editorEnd, true)
		tty.enter("/pi-graph run --run-id two pair")
		tty.shows("slow · step", "pair · step", "● left", "● right")
		tty.enter("CHAT")
		tty.shows("a slow reply")
		tty.press("Escape")
		tty.shows("aborted")
		tty.press("Escape")
		tty.enter("/pi-graph watch two")
		tty.shows("slow · step", "!● second", "● left")
	})
	w.step("one node is cancelled, and then its run", func() {
		tty.enter("/pi-graph cancel --node left")
		tty.shows("say which run", "two  ")
		tty.enter("/pi-graph cancel two --node left")
		tty.shows("left is cancelled, which onError handles", "● right")
		tty.enter("/pi-graph cancel two")
		tty.shows("pair cancelled", "/pi-graph resume two", "!pair · step", "● second")
	})
	w.step("an agent is steered, and its answer arrives as a card", func() {
		tty.enter("/pi-graph steer --wait 0s stop, wrong file!")
		tty.shows("queued for second")
		w.model.Release("SECOND")
		tty.shows("✓ slow completed", "The answer is here.", "more lines", "!the last point", "!slow · step")
		w.is("turns of the session's model", len(w.asked("slow completed")), 0)
		tty.press("C-o")
		tty.shows("the last point")
		tty.press("C-o")
		tty.clear()
	})
	w.step("a gate waits for the end of a sentence", func() {
		tty.enter("/pi-graph run --run-id gate gated")
		tty.shows("● before")
		tty.press("-l", "half a sen")
		tty.shows("half a sen")
		w.model.Release("BEFORE")
		tty.shows("? sure")
		time.Sleep(2 * time.Second) // longer than a dialog waits for a still keyboard
		tty.press("-l", "tence")
		tty.shows("half a sentence", "pi-graph has a question", "!sure asks")
		tty.press("Enter")
		tty.reads("gated (run gate)", "sure asks: Sure?", "!has a question")
	})
	w.step("and steps aside for the next, which does not answer it", func() {
		tty.press("-l", "just one more thing")
		tty.shows("just one more thing", "!sure asks")
		tty.press("Enter")
		w.awaitAsked("just one more thing")
		w.is("the prompt", w.asked("just one more thing")[0].Prompt, "just one more thing")
		tty.reads("sure asks: Sure?")
		tty.press("Escape")
		tty.shows("gated interrupted", "/pi-graph answer gate", "!gated · step")
		tty.enter("/pi-graph answer  gate")
		tty.shows("sure asks: Sure?")
		tty.press("Enter")
		tty.shows("gated completed")
	})
	w.step("a run of a shell is watched", func() {
		owner := w.background("theirs")
		tty.enter("/pi-graph watch theirs")
		tty.reads("Watching beside", "● work", "ship asks")
		tty.press("Enter")
		tty.shows("name asks")
		w.delivers("resume", "theirs", "Ada")
		w.write("go", "")
		w.check(owner.Wait())
		tty.shows("beside completed", `"name": "Ada"`, "!name asks")
		tty.clear()
	})
	w.step("ulw works in the background too, and a message stops its edit", func() {
		w.repository()
		report := pitest.Turn{Text: `{"summary": "editing", "status": "done"}`, Hold: "report"}
		w.model.Script(slices.Insert(workers(), 0,
			holds("wrong file", "undoing"),
			pitest.On("Implement the change", rewrite("wrong.txt", "oops"), report),
			pitest.On("CHAT", pitest.Say("I am free")))...)
		tty.enter("ulw Fix it")
		tty.shows("● Implement", `{"summary"`, "!lg:", "!loop limit")
		tty.enter("CHAT")
		tty.shows("I am free", "● Implement")
		tty.enter("/pi-graph steer --wait 0s stop, wrong file!")
		tty.shows("queued for implement")
		w.model.Release("report")
		tty.shows("● Implement", "undo")
		w.is("what is published", w.shell("git", "status", "--porcelain", "wrong.txt"), "")
		tty.enter("/pi-graph cancel")
		tty.shows("cancelled", "/pi-graph resume", "!ulw · step")
		tty.enter("/tree")
		tty.shows("Session Tree")
		tty.press("C-l")
		tty.shows("[lg:post-discovery:", "[lg:pre-mutation:")
	})
}

func TestAModelsRuns(t *testing.T) {
	w := newWorld(t)
	w.graph("slow", "", "work", reader("WORK"))
	tty := w.terminal()
	calls := 0
	// use has the model call a tool, and returns what it was told.
	use := func(tool, args string) (told string) {
		calls++
		prompt, over := fmt.Sprint("CALL ", calls), fmt.Sprint("over ", calls)
		w.model.Script(pitest.On("slow completed", pitest.Say("I am awake")),
			pitest.On("faster", pitest.Say("A **bold** answer")),
			pitest.On(prompt, pitest.Use(tool, args), pitest.Say(over)), holds("WORK", "working"))
		tty.enter(prompt)
		tty.shows(over)
		for _, request := range w.model.Requests() {
			for _, m := range request.Messages {
				if m.Role == "tool" {
					told = m.Text
				}
			}
		}
		return told
	}
	const inBackground = `{"graph": "slow", "background": true}`

	w.step("a tool waits, with one board, and Escape cancels its run", func() {
		w.script(runs("slow"), holds("WORK", "working"))
		tty.enter("CALL")
		screen := tty.shows("Run graph slow", "● work", "working")
		w.is("boards", strings.Count(screen, "slow · step"), 1)
		tty.press("Escape")
		tty.shows("slow cancelled", "!slow · step")
	})
	w.step("but not one in the background, which the model can cancel", func() {
		reply := pitest.Turn{Text: "a slow reply", Hold: "never"}
		w.script([]pitest.Turn{pitest.Use("pi_graph_run", inBackground), reply}, holds("WORK", "working"))
		tty.enter("CALL again")
		tty.shows("in the background", "a slow reply", "Working")
		tty.press("Escape")
		tty.shows("!Working", "● work")
		w.has(use("pi_graph_resume", resumeArgs(w.newestRun(), `, "cancel": true, "node": "work"`)), "[NEEDS_PERSON]")
		w.has(use("pi_graph_resume", resumeArgs(w.newestRun(), `, "cancel": true`)), "is cancelled")
		tty.shows("!slow · step")
		tty.clear()
	})
	w.step("and not the user's, though it has resumed that", func() {
		tty.enter("/pi-graph run --run-id mine slow")
		tty.shows("● work")
		w.has(use("pi_graph_resume", resumeArgs("mine", `, "cancel": true`)), "[NEEDS_PERSON]")
		tty.enter("/pi-graph cancel mine")
		tty.shows("slow cancelled")
		w.has(use("pi_graph_resume", resumeArgs("mine", `, "background": true`)), "in the background")
		w.has(use("pi_graph_resume", resumeArgs("mine", `, "steer": "faster"`)), "[NEEDS_PERSON]")
		tty.enter("/pi-graph cancel")
		tty.shows("!slow · step")
		tty.clear()
	})
	w.step("it steers its own, whose end wakes it", func() {
		w.has(use("pi_graph_run", inBackground), "in the background", "do not wait or poll")
		tty.shows("working")
		w.has(use("pi_graph_resume", resumeArgs(w.newestRun(), `, "steer": "faster"`)), "queued for work")
		w.model.Release("WORK")
		tty.shows("✓ slow completed", "A bold answer", "I am awake")
		w.has(w.asked("slow completed")[0].Prompt, "not the user", "A **bold** answer")
	})
	w.step("a collapsed card shows the answers", func() {
		use("graph_run", `{"subtasks": [{"title": "The title", "prompt": "faster", "minOutputChars": 0}]}`)
		tty.shows("1/1 subtasks succeeded", "The title")
	})
	w.step("a run stops when Pi loses its terminal", func() {
		use("pi_graph_run", inBackground)
		tty.shows("working")
		tty.tmux("new-window", "-d", "cat") // which keeps the server
		tty.tmux("kill-pane")
		w.await("the run to stop", func() bool { return w.status(w.newestRun()) == "cancelled" })
	})
}

// gateway is a provider that only a Pi with this extension has.
const gateway = `import { readFileSync } from "node:fs"
const { test } = JSON.parse(readFileSync(process.env.PI_CODING_AGENT_DIR + "/models.json", "utf8")).providers
const cost = {input: 0, output: 0, cacheRead: 0, cacheWrite: 0}
const model = {id: "far", name: "far", input: ["text"], cost, contextWindow: 100000, maxTokens: 1000}
export default (pi) => pi.registerCommand("gateway", {
	handler: async (_, ctx) => {
		pi.registerProvider("gateway", {baseUrl: test.baseUrl, api: test.api, apiKey: "key", models: [model]})
		ctx.ui.notify("the gateway is up")
	},
})`

func TestLeavingWithLiveRuns(t *testing.T) {
	w := newWorld(t)
	w.write(filepath.Join(w.agent, "extensions", "gateway.js"), gateway)
	// The command is stopped at once by a hand-over, and so shows that one has begun.
	w.write(filepath.Join(w.agent, "graphs", "slow.star"), `
idle = command("idle", ["sh", "-c", "test -e $0 && exit; touch $0; sleep 1000", INPUT.task], read_only = True)
main = graph("slow", flow = [parallel(agent("work", "WORK %s" % INPUT.task, read_only = True), idle)])`)
	// inTwoTurns has an agent stall in a turn that calls a tool, and again in its answer.
	inTwoTurns := func(task string) pitest.Rule {
		look := pitest.Use("ls", `{}`)
		look.Text = "working"
		look.Hold = task + " looks"
		return pitest.On("WORK "+task, look, pitest.Turn{Text: "done", Hold: task + " answers"})
	}
	w.script([]pitest.Turn{pitest.Use("pi_graph_run", `{"graph": "slow", "task": "last"}`)},
		inTwoTurns("first"), inTwoTurns("last"), holds("WORK", "working"))
	tty := w.terminal()
	t.Cleanup(func() { _ = w.program("pi-graph", "cancel", w.newestRun()).Run() }) // only a failure leaves one

	w.step("a new session asks, and the user can stay or detach", func() {
		tty.enter("/pi-graph run --run-id first slow first")
		tty.shows("working")
		tty.enter("/new")
		tty.shows("slow (run first) is still running", "Stop,", "Go on detached", "Stay")
		tty.press("Escape")
		tty.shows("!still running", "● work")
		tty.enter("/new")
		tty.shows("Go on detached")
		tty.press("Down", "Enter")
		tty.shows("Detaching", "■ idle")
		w.model.Release("first looks")
		tty.shows("New session started", "!slow · step")
		tty.enter("/pi-graph watch first")
		tty.shows("● work")
		w.model.Release("first answers")
		tty.shows("slow completed")
		w.is("requests, of which none is made twice", len(w.asked("WORK first")), 2)
	})
	w.step("a run that needs this Pi can only be stopped", func() {
		tty.enter("/gateway")
		tty.shows("the gateway is up")
		tty.enter("/pi-graph run --run-id far --model gateway/far slow far")
		tty.shows("● work", "working")
		tty.enter("/reload")
		tty.shows("It can only be stopped", "Stop,", "!Go on detached")
		tty.press("Enter")
		tty.shows("Reloaded", "slow cancelled")
		w.is("status", w.status("far"), "cancelled")
	})
	w.step("quitting asks too, even while a tool waits for the run", func() {
		tty.enter("CALL")
		tty.shows("Run graph slow", "● work")
		tty.press("C-d")
		tty.shows("is still running", "2. Go on detached")
		tty.press("2", "Enter")
		w.await("the hand-over", func() bool {
			return strings.Contains(w.shell("pi-graph", "inspect", w.newestRun(), "--history"), "idle cancelled")
		})
		w.model.Release("last looks")
		tty.shows("goes on detached", "pi-graph watch", "shell>")
		w.is("status", w.status(w.newestRun()), "running")
		w.model.Release("last answers")
		w.has(w.shell("pi-graph", "watch", w.newestRun()), "slow completed")
		w.is("requests", len(w.asked("WORK last")), 2)
	})
}

func TestULWInPrintMode(t *testing.T) {
	w := newWorld(t)
	w.repository()
	const report = `{"status": "done", "summary": "edited"}`
	inVain := pitest.Rule{Match: "The work is not finished", Func: func(r pitest.Request) pitest.Turn {
		if r.Place.Replies > 0 {
			return pitest.Say(report)
		}
		return rewrite("answer.txt", fmt.Sprint("wrong ", len(w.model.Requests())))
	}}
	w.model.Script(slices.Insert(workers(), 0, inVain, pitest.On("Finish a change", pitest.Say(report)))...)
	out, err := w.program("pi", "--print", "ulw Fix it").Output()
	exit, _ := errors.AsType[*exec.ExitError](err)
	w.is("Pi fails", exit != nil, true)
	w.has(string(out), "needs_attention")
}
