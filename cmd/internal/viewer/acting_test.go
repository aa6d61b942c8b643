package viewer_test

// These tests act on runs from the page: they fill in forms, steer, answer, resume and fork.

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// enter types at the end of the field for a path of the input.
func (b *tab) enter(path, keys string) {
	b.t.Helper()
	selector := "dialog[open] [data-path='" + path + "']"
	b.sees(selector)
	b.eval(finding(selector, "") + ".focus()")
	b.press(kb.End + keys)
}

// holds waits for a field that has a text in it.
func (b *tab) holds(selector, text string) {
	b.t.Helper()
	b.until(finding(selector, "") + "?.value === " + state.String(text).String())
}

const reviewGraph = `{"schemaVersion": 2, "name": "review", "description": "Review some files, each by itself.",
	"schedule": "ready", "entry": ["look", "ship"], "result": {"paths": ["input", "found"]},
	"inputSchema": {"type": "object", "required": ["files", "focus"], "properties": {
		"focus": {"type": "string", "description": "What the reviewers look for"},
		"files": {"type": "array", "items": {"type": "string"}},
		"depth": {"type": "integer", "title": "Depth", "default": 2, "maximum": 5},
		"tone": {"enum": ["kind", "blunt"], "default": "kind"},
		"repo": {"$ref": "#/$defs/repo"},
		"weights": {"type": "object"}},
		"$defs": {"repo": {"type": "object", "properties": {"draft": {"type": "boolean"}}}}},
	"nodes": {
		"look": {"type": "agent", "readOnly": true, "prompt": "Review {{item}} for {{input.focus}}", "output": "found",
			"forEach": {"path": "input.files"}, "onError": {"strategy": "continue"}},
		"ship": {"type": "human", "kind": "input", "prompt": "What is the release called?"}}}`

func TestPageStartsAndSteersALiveRun(t *testing.T) {
	s := newSite(t)
	rules := []pitest.Rule{
		pitest.On("Mind the cache", pitest.Say("The cache has a race.")),
		pitest.On("Review a.go", pitest.Turn{Text: "Reading a.go", Hold: "a"}),
		pitest.On("Review b.go", pitest.Turn{Text: "Reading b.go", Hold: "b"}),
		pitest.On("Review c.go", pitest.Say("It is clean.")),
	}
	for i := range rules {
		rules[i].Unruly = pitest.Unruly{Seed: 3, Faults: 0.4, WaitMs: 20, Sloppy: 0.3}
	}
	m := s.model(rules...)
	s.write("review.json", reviewGraph)
	b := s.serve(viewer.Options{Graph: "review.json"}).browser().open("")

	// The form is the schema's, and a refusal leaves it filled in.
	b.click("#run", "")
	b.sees("dialog[open] .field", "focusrequiredWhat the reviewers look for", "Default: kind")
	b.enter("focus", "races")
	b.enter("files", "a.go\rb.go\rc.go\r")
	b.enter("depth", "9")
	b.enter("repo.draft", "")
	b.enter("weights", `{"a.go": 2}`)
	b.click("dialog summary", "Input as JSON")
	b.fill("json", `{"ticket": 12}`)
	b.click("dialog .primary", "Start")
	b.sees("dialog[open] .notice", "depth")
	b.holds("[data-path=focus]", "races")
	b.shots("form")
	b.enter("depth", kb.Backspace)
	b.click("dialog .primary", "Start")
	b.sees(card("look", "running"), "1/3")
	id := s.get("/api/runs").Get("runs").Index(0).Get("runId").Text()

	// The run outlives the viewer.
	s.stopViewer()
	s.serve(viewer.Options{})
	b.open("#run=" + id + "&node=look[0]")
	b.sees(".live", "Reading a.go")
	b.click(".steer textarea", "")
	b.press("Mind the cache")
	b.shots("steer")
	b.click(".steer button", "Steer")
	b.sees(".steered", "tester in the viewer · not read yet", "Mind the cache")
	b.holds(".steer textarea", "")
	m.Release("a")
	b.sees("[data-key=Output]", "The cache has a race.")
	b.sees(".steered", "tester in the viewer · read")
	b.lacks(".steer", "")

	b.click(card("look", "running"), "")
	b.click(".cells [data-status=running]", "1")
	b.sees(".live", "Reading b.go")
	b.click("#stop", "")
	b.click("dialog .primary", "Stop it")
	b.sees("#inspector .notice", "NODE_CANCELLED")

	// While it only waits, a live run can be given other settings.
	b.sees("#header .badge", "waiting")
	b.click("#resume", "Settings")
	holder := s.get("/api/run/" + id).Get("pid").String()
	b.click("dialog summary", "Limits")
	b.fill("maxCostUsd", "3")
	b.fill("model", "nobody/nothing")
	b.click("dialog .primary", "Resume")
	b.sees("dialog[open] .notice", "nobody/nothing")
	s.has(s.get("/api/run/"+id), "pid", holder) // a refusal leaves it alone
	b.fill("model", "test/small")
	b.click("dialog .primary", "Resume")
	s.await("/api/setup?run="+id, "limits.maxCostUsd", "3")
	s.await("/api/run/"+id, "onlyWaits", "true")

	b.click(".gate textarea", "")
	b.press("Aster")
	b.click(".gate button", "Answer")
	b.sees("#header .badge", "completed with gaps")
	s.has(s.get("/api/run/"+id), "result.input", `{"focus":"races","files":["a.go","b.go","c.go"],`+
		`"repo":{"draft":false},"weights":{"a.go":2},"ticket":12,"depth":2,"tone":"kind"}`)

	s.await("/api/run/"+id, "liveness", `"idle"`)
	b.click("#rerun", "")
	b.sees(".forecast [data-fate=reuse]", "look[2]")
	b.sees(".forecast [data-fate=run]", "look[1]")
	b.sees(".forecast [data-fate=ask]", "ship")
	b.inSight(".forecast [data-fate=reuse]", "look[2]")
	b.holds("[data-path=files]", "a.go\nb.go\nc.go")
	b.shots("rerun-live")
	faults := 0
	for _, request := range m.Requests() {
		if !request.Answered && !strings.Contains(request.Prompt, "b.go") {
			faults++
		}
	}
	if faults == 0 {
		t.Error("the model gave no trouble")
	}
}

func TestPageKeepsWhatIsTypedAndWhatIsRead(t *testing.T) {
	s := newSite(t)
	s.write("done.json", counter(1))
	s.write("many.json", graph("many", `"entry": "ask", "limits": {"maxConcurrency": 30},
		"initialState": {"all": [`+strings.Repeat("0, ", 22)+`0]}, "nodes": {
		"ask": {"type": "human", "prompt": "Name this one", "forEach": {"path": "all"}}}`))
	s.start("run", "done.json", "--run-id", "first").exits(0)
	b := s.serve(viewer.Options{}).browser().open("")

	// A newer run does not take the place of a result under the pointer.
	b.click("#inspector h2", "counter")
	s.start("run", "many.json", "--run-id", "many").exits(3)
	b.sees("#connection", "Connected")
	b.sees(".subject", "first")

	const box = `.gate[data-key$="ask[1]@1"] textarea`
	b.click(".item[data-key=many]", "")
	b.click(box, "")
	b.press("Kept ")
	b.click(".item[data-key=first]", "")
	b.lacks(".gate", "")
	b.click(".item[data-key=many]", "")
	b.holds(box, "Kept ")
	b.do(chromedp.Reload())
	b.holds(box, "Kept ")

	// The box keeps the focus while the gates around it change.
	b.click(box, "")
	s.start("resume", "many", "--gate", "ask[0]", "zero").exits(3)
	b.sees(".gates p", "2 more are open")
	b.press("in sight")
	b.holds(box, "Kept in sight")
	b.shots("gate")

	// When its own gate goes, the rest of the sentence is no shortcut. The keys carry the time of a steady hand.
	b.eval(`addEventListener("input", (event) => window.typedAt = event.timeStamp)`)
	b.press(" ")
	s.start("resume", "many", "--gate", "ask[1]", "one").exits(3)
	b.lacks(box, "")
	const theme = "document.documentElement.dataset.theme"
	before := b.eval(theme)
	b.eval(`document.body.dispatchEvent(Object.defineProperty(
		new KeyboardEvent("keydown", {key: "t", bubbles: true}), "timeStamp", {value: typedAt + 200}))`)
	if b.eval(theme) != before {
		t.Error("a key of the sentence was taken for a shortcut")
	}
	b.press(kb.Escape + "t")
	b.until(theme + " !== " + state.String(before).String())

	// A gate for which the list has no room is reached through its item.
	b.click(".card[data-key=ask] .face", "")
	b.click(".cells button", "22")
	b.click(`.gate[data-key$="ask[22]@1"] textarea`, "")
	b.press("Last")
	b.click(`.gate[data-key$="ask[22]@1"] button`, "Answer")
	b.sees("[data-key=Output]", "Last")
}

func TestPageKeepsTheInputOfAGraphThatWasNotStarted(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"one", "two"} {
		s.write(filepath.Join(s.app.Site.AgentDir, "graphs", name+".json"),
			graph(name, `"entry": "a", "nodes": {"a": {"type": "set", "assign": [{"path": "v", "value": 1}]}}`))
	}
	b := s.serve(viewer.Options{}).browser().open("")
	const task = "dialog[open] [name=task]"
	choose := func(name string) {
		b.sees(task)
		b.eval(`((s) => { s.value = "` + name + `"; s.dispatchEvent(new Event("change")) })(
			document.querySelector("dialog[open] [name=graph]"))`)
	}
	b.sees(".empty", "No runs yet")
	b.press("n")
	choose("one")
	b.fill("task", "For later")
	choose("two")
	b.fill("task", "Now")
	b.click("dialog .primary", "Start")
	b.sees("#header .badge", "completed")
	b.press("n")
	choose("one")
	b.holds(task, "For later")
	choose("two")
	b.holds(task, "")
}

func TestPageResumesAndSaysWhatCameOfIt(t *testing.T) {
	s := newSite(t)
	s.write("tight.json", strings.Replace(counter(4), `"maxSteps": 4`, `"maxSteps": 2`, 1))
	s.start("run", "tight.json", "--run-id", "tight").exits(1)
	b := s.serve(viewer.Options{}).browser().open("#run=tight")

	b.click("#resume", "")
	b.sees("dialog[open] .field", "StepsNow 2", "Cost ($)Now 10")
	b.shots("resume")
	b.click("dialog .primary", "Resume")
	b.sees("#news", "The run has stopped again · MAX_STEPS")
	b.shot("again")
	b.click("#resume", "")
	b.fill("maxSteps", "9")
	b.click("dialog .primary", "Resume")
	b.sees("#header .badge", "completed")
	b.lacks("#news", "")

	b.click("#fork", "")
	b.holds("dialog[open] [name=step]", "3")
	b.sees("dialog[open]", "The run ended with step 4")
	b.press(kb.Escape)

	// A gate expires while its run is paused. The page's clock is set to just before that.
	s.write("brief.json", graph("brief", `"entry": "ask", "nodes": {
		"ask": {"type": "human", "kind": "input", "prompt": "Quick?", "limits": {"timeoutMs": 3600000}}}`))
	s.start("run", "brief.json", "--run-id", "brief").exits(3)
	b.click(".item[data-key=brief]", "")
	b.click(".gate textarea", "")
	b.press("Too late")
	expiry := s.get("/api/run/brief").Get("interrupts").Index(0).Get("expiresAt").String()
	b.eval(`((now, ahead) => Date.now = () => now() + ahead)(Date.now, Date.parse(` + expiry + `) - Date.now() - 500)`)
	b.sees(".gate .expired", "The time to answer ran out")
	b.lacks(".gate button", "")
	b.sees(".gate .block", "Too late")

	// The stored graph is chosen once, though the run pauses again.
	twoGates := func(prompt string) string {
		return graph("two", `"entry": "a", "edges": [{"from": "a", "to": "b"}], "nodes": {
			"a": {"type": "human", "kind": "confirm", "prompt": "First?"},
			"b": {"type": "human", "kind": "confirm", "prompt": "`+prompt+`", "pause": true}}`)
	}
	s.start("run", s.write("two.json", twoGates("Second?")), "--run-id", "two").exits(3)
	s.write("two.json", twoGates("Edited?"))
	b.click(".item[data-key=two]", "")
	b.click(".gate button", "Yes")
	b.click("dialog button", "Keep the stored graph")
	b.sees(".gate", "Second?")
	s.post("/api/cancel", `{"run": "two"}`) // if its process still waits
	s.await("/api/run/two", "liveness", `"idle"`)
	b.sees("#delete") // the page has caught up, so no notice will move the gate under the press
	b.click(".gate button", "Yes")
	b.sees("#header .badge", "completed")
}

func TestPageLocksNoRunAndTellsOfUnfinishedWork(t *testing.T) {
	s := newSite(t)
	s.write("work.sh", "echo half > draft.txt; echo begun; exec sleep 600")
	git := exec.Command("sh", "-c",
		"git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm first")
	git.Dir, git.Env = s.app.Site.Dir, s.env
	s.check(git.Run())
	file := filepath.Join(t.TempDir(), "edit.json")
	edit := func(description string) string {
		return graph("edit", `"description": "`+description+`", "entry": "ask",
			"edges": [{"from": "ask", "to": "edit"}], "nodes": {
			"ask": {"type": "human", "kind": "confirm", "prompt": "Edit?"},
			"edit": {"type": "command", "argv": ["sh", "work.sh"], "workspace": {"mode": "publish"}}}`)
	}
	s.start("run", s.write(file, edit("old")), "--run-id", "r").exits(3)
	s.write(file, edit("new"))
	b := s.serve(viewer.Options{}).browser().open("#run=r&node=edit")
	answer := func() {
		b.click(".gate button", "Yes")
		b.click("dialog button", "Use the new graph")
		b.sees("dialog[open] h2", "Allow this?")
	}

	answer()
	s.has(s.get("/api/run/r"), "liveness", `"idle"`)
	b.do(chromedp.Reload())
	answer()
	b.click("dialog .primary", "Yes")
	b.sees(".live", "begun")
	b.click("#cancel", "")
	b.click("dialog .primary", "Cancel the run")
	b.sees("#toast", "The run is cancelled")
	b.sees("#news", "The unfinished work of edit is in")
	b.shots("notices")
}
