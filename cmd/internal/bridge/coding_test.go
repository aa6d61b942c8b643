package bridge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// repository makes the project one whose only check wants "fixed" in answer.txt.
func (w *world) repository() {
	w.write("answer.txt", "broken")
	w.write("package.json", `{"scripts": {"test": "grep -q fixed answer.txt"}}`)
	w.shell("git", "init", "-q")
	w.shell("git", "add", ".")
	w.shell("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "start")
}

func (w *world) read(path string) string {
	data, err := os.ReadFile(path)
	w.check(err)
	return string(data)
}

func (w *world) answer() string { return w.read(filepath.Join(w.dir, "answer.txt")) }

// workers get it wrong at first, and repair it.
func workers() []pitest.Rule {
	const report = `{"status": "done", "summary": "edited"}`
	return []pitest.Rule{
		pitest.On("Survey this repository", pitest.Say(
			`{"intent": "change", "reason": "Mend it", "acceptanceCriteria": ["It passes"], "mustPass": ["*"]}`)),
		pitest.On("Implement the change", rewrite("answer.txt", "nearly"), pitest.Say(report)),
		pitest.On("The work is not finished", rewrite("answer.txt", "fixed"), pitest.Say(report)),
		pitest.On("", pitest.Say(`{"approved": true, "issues": [], "summary": "All is well"}`)),
	}
}

func (s *session) orchestrate(args string, answers ...any) *outcome {
	s.Helper()
	s.script([]pitest.Turn{pitest.Use(coding.ToolName, args)}, workers()...)
	return s.say("CALL", answers...)
}

func (o *outcome) thread() string { return o.details.Get("threadId").Text() }

// links returns the session's link entries and their labels, in order.
func (s *session) links() (entries []state.Value, labels []string) {
	for _, e := range s.do("get_entries", nil).Get("entries").Items() {
		if e.Get("customType").Text() == "pi-graph-link" {
			entries = append(entries, e)
		} else if e.Get("type").Text() == "label" {
			labels = append(labels, e.Get("label").Text())
		}
	}
	return entries, labels
}

// navigator gives RPC mode what /tree and /fork do in a terminal.
const navigator = `export default (pi) => {
	pi.registerCommand("goto", {handler: async (id, ctx) => void await ctx.navigateTree(id)})
	pi.registerCommand("fork-at", {handler: async (id, ctx) => void await ctx.fork(id, {position: "at"})})
	pi.registerCommand("forge", {handler: async (data) => pi.appendEntry("pi-graph-link", JSON.parse(data))})
	pi.registerCommand("relay", {handler: async (text) => pi.sendUserMessage(text)})
}`

func TestULW(t *testing.T) {
	w := newWorld(t)
	w.write(filepath.Join(w.agent, "extensions", "navigator.js"), navigator)
	s := w.open()
	runs := func() int { return state.MustParse(w.shell("pi-graph", "inspect", "--json")).Get("runs").Len() }
	leaf := func() string { return s.do("get_entries", nil).Get("leafId").Text() }

	w.step("leaves other input to Pi", func() {
		w.script(nil)
		for _, text := range []string{"ulw", "ulw ulw x", "ulw: x", "ulwfoo x", "ulw ?!"} {
			s.say(text)
			w.is("the model's prompt", w.model.Requests()[len(w.model.Requests())-1].Prompt, text)
		}
		s.send("prompt", object{"message": "/relay ulw fix it"})
		s.until(func(e state.Value) bool { return e.Get("type").Text() == "agent_settled" })
		w.is("the extension's message", len(w.asked("ulw fix it")), 1)
		w.fails(s.say("ulw fix it"), "ulw failed", "Git")
		w.is("runs", runs(), 0)
	})

	w.repository()
	var thread string
	var links []state.Value
	w.step("delivers, with no turn of the model", func() {
		const dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
		w.model.Script(pitest.On("", pitest.Say("That is the login page")))
		image := object{"type": "image", "mimeType": "image/png", "data": dot}
		s.send("prompt", object{"message": "What is this?", "images": []object{image}})
		s.until(func(e state.Value) bool { return e.Get("type").Text() == "agent_settled" })
		w.model.Script(workers()...)
		before := s.cost()
		o := s.say("Fix login ULW")
		w.works(o, "All is well", "completed")
		w.is("objective", o.details.Get("objective").Text(), "Fix login")
		w.has(string(w.asked("Implement the change")[0].Body), "assistant: That is the login page", "base64,"+dot)
		w.has(strings.Join(o.notices, "\n"), "Changing your files. Mend it")
		w.is("the file", w.answer(), "fixed")
		w.is("turns of the caller", len(w.asked("login ULW")), 0)
		w.is("turns billed", turns(s.cost()-before), len(w.model.Requests()))
		w.has(fmt.Sprint(o.events), "ulw: Fix login", "ulw: analyzed", "ulw: repaired")

		var labels, kinds []string
		thread = o.thread()
		links, labels = s.links()
		for i, e := range links {
			kinds = append(kinds, at(e, "data.label").Text())
			w.is("label", labels[i], fmt.Sprintf("lg:%s:%s:%.12s", kinds[i], thread, at(e, "data.checkpointId").Text()))
		}
		w.is("links", slices.Compact(kinds), "[post-discovery pre-mutation post-repair last-known-green]")
	})
	if t.Failed() {
		return
	}
	resume, newest, old := fmt.Sprintf(`{"resumeThreadId": %q}`, thread), leaf(), links[1].Get("id").Text()
	history := func() string {
		return s.orchestrate(fmt.Sprintf(`{"action": "history", "threadId": %q}`, thread)).details.String()
	}
	recorded := history()

	w.step("an old link demands a fork", func() {
		w.model.Script()
		w.has(strings.Join(s.say("/goto "+old).notices, ""), "At lg:pre-mutation:"+thread)
		w.is("requests", len(w.model.Requests()), 0)
		w.is("the file", w.answer(), "fixed")
		w.fails(s.orchestrate(resume), "[active-checkpoint-requires-fork]")
		again := fmt.Sprintf(`{"objective": "Fix login", "threadId": %q}`, thread)
		w.fails(s.orchestrate(again), "[active-checkpoint-requires-fork]")
		w.fails(s.say("/pi-graph resume "+thread), "[active-checkpoint-requires-fork]")
		s.say("/goto " + newest)
		w.works(s.orchestrate(resume), "All is well")
	})
	w.step("a bad link cancels the move, once", func() {
		unknown := links[1].Get("data").With("checkpointId", state.String("0")).String()
		for data, want := range map[string]string{`7`: "malformed", unknown: "missing-checkpoint"} {
			s.say("/forge " + data)
			forged := leaf()
			s.say("/goto " + newest)
			before := leaf()
			w.has(strings.Join(s.say("/goto "+forged).notices, ""), want)
			w.is("the leaf", leaf(), before)
			s.say("/goto " + forged)
			w.is("the leaf", leaf(), forged)
			s.say("/goto " + newest)
			w.has(strings.Join(s.say("/fork-at "+forged).notices, ""), want)
		}
		w.is("runs", runs(), 1)
	})
	w.step("a session's fork forks the thread", func() {
		w.write("answer.txt", "the user's own")
		o := s.say("/fork-at " + old)
		w.works(o, "Forked thread "+thread)
		fork := o.details.Get("forkThreadId").Text()
		file := filepath.Join(o.details.Get("workspacePath").Text(), "answer.txt")
		w.is("runs", runs(), 2)
		w.is("the fork's file", w.read(file), "broken")
		w.works(s.orchestrate(fmt.Sprintf(`{"resumeThreadId": %q}`, fork)), "completed")
		w.is("surveys", len(w.asked("Survey this")), 0)
		w.is("the fork's file", w.read(file), "fixed")
		w.is("the source's file", w.answer(), "the user's own")
		w.is("the source's history", history(), recorded)
	})
}

// decide answers a pause with its own binding.
func decide(paused *outcome, action string) state.Value {
	var b state.Builder
	for key, v := range paused.details.Get("interrupt").Members() {
		if key != "reasons" {
			b.Add(key, v)
		}
	}
	return b.Object().With("action", state.String(action))
}

func decision(d state.Value) string {
	return state.Object().With("resumeThreadId", d.Get("threadId")).With("decision", d).String()
}

func TestOrchestrate(t *testing.T) {
	w := newWorld(t)
	w.repository()
	s := w.open()
	start := func(id string) string {
		return fmt.Sprintf(`{"objective": "Fix it", "approval": "before_changes", "threadId": %q}`, id)
	}

	w.step("refuses other shapes", func() {
		for _, args := range []string{
			`{"objective": "x", "maxIterations": 6}`,
			`{"objective": "x", "nodes": []}`,
			`{"action": "list", "objective": "x"}`,
			`{}`,
		} {
			w.fails(s.orchestrate(args))
			w.is("workers", len(w.asked("Survey")), 0)
		}
	})
	w.step("ulw is cancelled, and resumed", func() {
		w.model.Script(pitest.On("", pitest.Turn{Hold: "h"}))
		finish := s.begin("ulw Audit it")
		w.check(w.model.Wait(t.Context(), 1))
		s.send("prompt", object{"message": "/pi-graph cancel"})
		o := finish()
		w.fails(o, "cancelled", "/pi-graph resume "+o.thread())
		w.model.Script(
			pitest.On("Survey this", pitest.Say(`{"intent": "review", "reason": "Audit", "acceptanceCriteria": []}`)),
			pitest.On("Write the review", pitest.Say(`{"summary": "Fine"}`)))
		w.works(s.say("/pi-graph resume "+o.thread()), "completed")
		_, labels := s.links()
		w.has(strings.Join(labels, " "), "lg:post-discovery:"+o.thread())
	})
	w.step("a decision needs the user's yes", func() {
		paused := s.orchestrate(start("one"), nil)
		w.works(paused, "awaiting_approval", "interruptId")
		approve := decide(paused, "approve")
		w.fails(s.orchestrate(decision(approve.With("attempt", state.Int(2)))), "[INVALID_DECISION]")
		w.fails(s.orchestrate(decision(approve), false), "[DECLINED]")
		w.fails(s.use("pi_graph_resume", resumeArgs("one", `, "value": "yes"`), false), "[DECLINED]")
		w.is("the file", w.answer(), "broken")
		w.works(s.orchestrate(decision(approve), true, nil), "awaiting_approval") // of the repair
		w.is("the file", w.answer(), "nearly")
		w.works(s.say("/pi-graph resume one no"), "needs_attention")
		w.is("the file", w.answer(), "nearly")
	})
	w.step("lists, shows history and forks", func() {
		w.has(s.orchestrate(`{"action": "list"}`).details.Get("threadIds").String(), `"one"`)
		newest := at(s.orchestrate(`{"action": "history", "threadId": "one"}`).details, "history.0")
		o := s.orchestrate(fmt.Sprintf(
			`{"action": "fork", "sourceThreadId": "one", "checkpointId": %s, "gitCommit": %s, "forkThreadId": "copy"}`,
			newest.Get("checkpointId"), newest.Get("gitCommit")))
		w.works(o, "Forked one as copy")
		w.is("the fork's file", w.read(filepath.Join(o.details.Get("workspacePath").Text(), "answer.txt")), "nearly")
	})
	w.step("without dialogs, a decision needs a later message", func() {
		w.write("answer.txt", "broken")
		// The caller starts a thread, and approves it in the same turn and again in the next.
		var approve string
		caller := pitest.Rule{Match: "CALL", Func: func(r pitest.Request) pitest.Turn {
			last := r.Messages[len(r.Messages)-1]
			switch {
			case len(r.Messages) == 1:
				return pitest.Use(coding.ToolName, start("two"))
			case approve == "":
				binding := state.MustParse(last.Text[strings.LastIndexByte(last.Text, '\n'):])
				approve = decision(binding.With("action", state.String("approve")))
			case last.Role != "user":
				return pitest.Say("over")
			}
			return pitest.Use(coding.ToolName, approve)
		}}
		w.model.Script(append([]pitest.Rule{caller}, workers()...)...)
		_, results := w.headless("CALL", "CALL, yes")
		w.fails(results[1], "[USER_CONFIRMATION_REQUIRED]")
		w.works(results[2], "awaiting_approval")
		w.is("edits", len(w.asked("Implement the change")), 2) // one worker's two turns
	})
	w.step("shows a thread that an earlier release completed", func() {
		const stored = "../../../testdata/runs/v1/coding"
		w.check(os.CopyFS(filepath.Join(w.agent, "pi-graph"), os.DirFS(stored)))
		w.works(s.use("pi_graph_inspect", resumeArgs("mended", `, "path": "result"`)), "The sum adds now.")
		w.works(s.orchestrate(`{"action": "history", "threadId": "mended"}`), "synthesized")
		o := s.orchestrate(`{"resumeThreadId": "mended"}`)
		w.works(o, w.read(stored+"/report.txt"))
		printed := state.MustParse(w.read(stored + "/result.json"))
		w.is("the result, with all that was printed then", state.Merge(o.details, printed), o.details)
	})
	w.step("a model that cannot edit gets no delivery", func() {
		w.script([]pitest.Turn{pitest.Use(coding.ToolName, start("three"))})
		o, _ := w.headless("--tools", "read,"+coding.ToolName, "CALL")
		w.fails(o, "[TOOL_NOT_AVAILABLE]")
	})
}
