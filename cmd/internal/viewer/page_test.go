package viewer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

func TestPageFollowsALiveRun(t *testing.T) {
	s := newSite(t)
	s.write("cache.go", "package cache\n\nvar entries = map[string]string{}\n")
	const draft = "Two races are confirmed.\n\n" +
		"1. cache.go writes to entries without the lock that Get holds, so a refresh can corrupt the map.\n\n" +
		"2. evict.go reads the size before it"
	m := s.model(
		pitest.On("List the files", pitest.Turn{
			Text:  `{"files": ["cache.go", "evict.go", "lease.go", "shard.go", "stats.go", "store.go"]}`,
			Input: 5200, Output: 300, DelayMs: 200,
		}),
		pitest.On("Audit store.go",
			pitest.Turn{Text: "Reading how Flush takes the lock", Hold: "audit", Input: 14000, Output: 900}),
		pitest.On("Audit", pitest.Turn{Text: "No race here.", Input: 9000, Output: 700, DelayMs: 300}),
		pitest.On("Name the lines.", pitest.Use("read", `{"path": "cache.go"}`),
			pitest.Turn{Text: draft, Hold: "report", Input: 8000, Output: 1500}),
		pitest.On("Write a report", pitest.Turn{Text: "There may be races.", Input: 7000, Output: 1200, DelayMs: 300}),
		pitest.On("Review There may",
			pitest.Turn{Text: `{"ok": false, "notes": "Name the lines."}`, Input: 3000, Output: 200, DelayMs: 200}),
		pitest.On("Review Two", pitest.Say(`{"ok": true}`)),
	)
	b := s.serve(viewer.Options{}).browser().open("")
	b.sees(".empty", "No runs yet")
	b.shot("empty")
	if *shots != "" { // company in the list
		s.start("run", fixture("migrate")).exits(1)
		s.start("run", fixture("release"), "v2.3.9", "--run-id", "release-2.3.9").exits(3)
		s.start("resume", "release-2.3.9", "no").exits(0)
		s.start("run", fixture("release"), "v2.4.0", "--run-id", "release-2.4.0").exits(3)
	}

	run := s.start("run", fixture("audit"), "data races in the cache")
	b.sees(card("audit", "running"), "5/6", "Reading how Flush takes the lock")
	b.sees(card("report", "pending"))
	b.click(card("audit", "running"), "")
	b.sees(".cells [data-status=running]", "5")
	b.shot("fan-out")
	b.click(".cells [data-status=running]", "")
	b.sees(".live", "Reading how Flush takes the lock")
	b.sees("[data-key=Prompt]", "Audit store.go")

	m.Release("audit")
	b.sees(card("report", "running"), "×2", "reads the size before it")
	b.click(card("report", "running"), "")
	b.sees(".live", draft)
	b.sees(".call[data-status=completed]", "read", "var entries")
	b.sees(".label[data-taken]", "else")
	b.click("[data-key=Prompt] summary span", "") // folds it, which brings the live text into sight
	b.inSight(".live", "")
	b.shot("live")
	b.click(`[aria-label="Earlier attempt"]`, "")
	b.sees("[data-key=Output]", "There may be races.")

	m.Release("report")
	run.exits(0)
	b.sees("#header .badge", "completed")
	b.sees(".label[data-taken]", "if review.ok")
	b.sees(`.row[data-key=audit]`, "×6", "63.4K", "$0.0678")
	if lanes := b.eval(`document.querySelector(".row[data-key=audit] .lanes").children.length`); lanes == "1" {
		t.Error("the timeline shows the items one after another")
	}

	// Back in time, by the keyboard.
	b.press("[[[s")
	b.sees("#inspector h2", "State after step 4")
	b.sees(".after", "Name the lines.")
	b.press("]]")
	b.sees(".before", "false")
	b.press("t")
	b.shot("state")
	b.press("[[[[[")
	b.sees(card("audit", "pending"))
	b.press("p")
	b.sees(".position", "Latest")
	b.sees(card("review", "completed"), "×2")

	// A replay asks for moments inside steps.
	id := s.get("/api/runs").Get("runs").Index(0).Get("runId").Text()
	began := s.get("/api/timeline?run=" + id).Lookup(state.Path{"rows", "0", "lanes", "0", "0", "from"})
	s.has(s.get("/api/node?node=plan&run="+id+"&ms="+began.String()), "status", `"running"`, "shown.gave", "[]")
}

// waiting is a graph whose second command speaks, and then waits for the file "go".
var waiting = graph("waiting", `"entry": "first",
	"edges": [{"from": "first", "to": "second"}, {"from": "second", "to": "third"}], "nodes": {
	"first": {"type": "command", "argv": ["echo", "early"]},
	"second": {"type": "command", "readOnly": true,
		"argv": ["sh", "-c", "printf 'so%s' ' far'; until [ -e go ]; do sleep 0.02; done"]},
	"third": {"type": "set", "assign": [{"path": "result", "value": "the end"}]}}`)

func TestPageOpenedLateCatchesUpAndReconnects(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	run := s.start("run", s.write("waiting.json", waiting), "--run-id", "late")
	s.await("/api/node?run=late&node=second", "shown.live", `"so far"`)

	b := s.browser().open("")
	b.sees(card("first", "completed"))
	b.click(card("second", "running"), "")
	b.sees(".live", "so far")
	b.click("[data-tab=Log]", "")
	b.sees(".event", "run started", "wrote outputs.first")

	s.lines.setDown(true)
	b.sees("#connection", "Reconnecting")
	s.write("go", "")
	run.exits(0)
	s.lines.setDown(false)
	b.sees(card("third", "completed"))
	b.sees("#connection", "Following")
	b.sees(".event", "run ended")
	stored, err := s.app.Journal.Load("late")
	s.check(err)
	b.until(`document.querySelectorAll(".event").length === ` + state.Int(stored.Events).String())
	b.shot("log")

	// A run of another process can be cancelled, and resumed here.
	b.press(kb.Escape)
	s.check(os.Remove(s.app.Site.Abs("go")))
	run = s.start("run", "waiting.json")
	b.sees(card("second", "running"))
	b.click("#cancel", "")
	b.click("dialog .primary", "Cancel the run")
	run.exits(130)
	b.sees(card("second", "cancelled"))
	s.write("go", "")
	b.click("#resume", "")
	b.click("dialog .primary", "Resume")
	b.sees("[data-key='Result · result']", "the end")
}

func TestPageStartsAnswersAndForks(t *testing.T) {
	s := newSite(t)
	release, err := os.ReadFile(fixture("release"))
	s.check(err)
	s.write(filepath.Join(s.app.Site.UserFolder().Path, "release.json"), string(release))
	b := s.serve(viewer.Options{}).browser().open("")
	b.click("[data-tab=Graphs]", "")
	b.click("#new", "")
	b.click("dialog textarea", "")
	b.press("v2.4.0")
	b.shot("start")
	b.click("dialog .primary", "Start")
	b.sees("dialog[open]", "Allow this?", "build runs echo")
	b.click("dialog button", "Not now")
	b.sees("dialog[open] h2", "New run")
	s.has(s.get("/api/runs"), "total", "0")
	b.click("dialog .primary", "Start") // with the task that was typed before
	b.click("dialog button", "Yes")
	b.sees("#sidebar [aria-current][href^='#run=']", "release")

	b.sees(".gate fieldset:enabled")
	b.sees(".gate", "Ship v2.4.0 to all users?")
	b.sees(card("approve", "interrupted"))
	b.until(`document.querySelector(".card[data-key=notes]").offsetLeft <
		document.querySelector(".card[data-key=shelve]").offsetLeft`)
	b.shot("gate")
	b.click(".gate button", "Yes")
	b.click(".gate textarea", "")
	b.press("It is out")
	b.undimmed(".gate button", "Answer")
	b.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.sees("[data-key='Result · result']", "It is out")
	b.sees(card("shelve", "pending"))
	b.click(card("approve", "completed"), "")
	b.sees("[data-key='Answered by']", "tester in the viewer")

	b.press("[[[")
	b.sees(".position", "Step 1 of 3")
	b.click("#fork", "")
	b.click("dialog [name=path]", "")
	b.press("input.task\tv3")
	b.click("dialog .primary", "Fork")
	b.sees("dialog[open] .notice", "text needs quotes")
	b.eval(`document.querySelector("dialog [name=value]").value = '"v3"'`)
	b.click("dialog .primary", "Fork")
	b.sees("#inspector dt", "Fork of")
	b.click("#resume", "")
	b.click("dialog .primary", "Resume")
	b.sees(".gate", "Ship v3 to all users?")
	b.click(".gate button", "No")
	b.sees(card("shelve", "completed"))
}

func TestPageKeepsHTMLAsText(t *testing.T) {
	const html = `</pre><img src=x onerror="window.owned=1"><script>window.owned=1</script><b id=planted>&amp;</b>`
	s := newSite(t)
	m := s.model(pitest.On("Say", pitest.Use("read", `{"path": `+state.String(html).String()+`}`),
		pitest.Turn{Text: html, Hold: "reply"}))
	text, id := state.String(html).String(), `"<i id=planted>"`
	s.write("html.json", graph("html", `"description": `+text+`, "entry": `+id+`,
		"edges": [{"from": `+id+`, "to": "ask"}], "nodes": {
		`+id+`: {"type": "agent", "readOnly": true, "prompt": "Say {{input.task}}", "output": "said"},
		"ask": {"type": "human", "kind": "select", "prompt": "{{said}}", "options": [`+text+`, "no"]}}`))
	run := s.start("run", "html.json", html, "--run-id", "<u id=planted>/..")
	b := s.serve(viewer.Options{}).browser().open("")
	clean := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			b.sees(selector, html)
		}
		found := b.eval(`window.owned ?? document.querySelector("#planted, img[src=x], body script")?.outerHTML`)
		if found != "undefined" {
			t.Fatalf("text became markup: %s", found)
		}
	}
	clean("[data-key=Task]", ".doing")
	b.click(".face", "<i id=planted>")
	clean(".live", "[data-key=Prompt]")
	m.Release("reply")
	run.exits(3)
	clean("[data-key=Output]", ".question", ".gate button")
	b.click("[data-tab=Log]", "")
	b.click("[data-tab=State]", "")
	clean(".event", ".entry")
	b.sees(".item", "<u id=planted>/..")
	b.shot("html")
}

func TestPageOpensSubgraphsOfAFailedRun(t *testing.T) {
	s := newSite(t)
	s.start("run", fixture("migrate"), "--run-id", "m").exits(1)
	b := s.serve(viewer.Options{}).browser().open("#run=m")
	b.sees(card("packages", "failed"), "2/3", "1 failed")
	b.sees("#inspector .notice", "undefined: store.Open")
	if n := b.eval(`document.querySelectorAll(".card").length`); n != "2" {
		t.Errorf("%s cards show before anything is opened", n)
	}
	b.shot("failed")
	b.press(kb.ArrowDown)
	b.click(".cells [data-status=failed]", "2")
	b.sees("[data-key=Item] pre", "store")
	b.sees(card("packages[2]/edit", "completed"))
	b.click(card("packages[2]/test", "failed"), "try 2")
	b.sees(".pager", "attempt 2")
	b.sees("#inspector .notice", "COMMAND_FAILED")
	b.press("t")
	b.shot("subgraph")
	b.press(kb.ArrowUp)
	b.sees("#inspector h2", "packages[2]/edit")

	const camera = `document.getElementById("scene").style.transform`
	fitted := b.eval(camera)
	b.press("+")
	zoomed := b.eval(camera)
	b.do(chromedp.DragAndDropXY(300, 100, 400, 200, 4))
	if dragged := b.eval(camera); zoomed == fitted || dragged == zoomed {
		t.Errorf("the camera went from %s to %s and %s", fitted, zoomed, dragged)
	}
	b.press("0")
	b.until(camera + " === " + state.String(fitted).String())
	b.click(".fold", "")
	b.until(`document.querySelectorAll(".card").length === 2`)
}

func TestPageRedrawsASavedGraph(t *testing.T) {
	s := newSite(t)
	s.write("draft.json", waiting)
	b := s.serve(viewer.Options{Graph: "draft.json"}).browser().open("")
	b.sees(".card", "third")
	s.write("draft.json", strings.Replace(waiting, `"to": "third"`, `"to": "thrid"`, 1))
	b.sees(".finding", "draft.json:1:", "thrid")
	b.sees(".note", "last version")
	b.shot("preview")
	s.write("draft.json", strings.ReplaceAll(waiting, "third", "last"))
	b.sees(".card", "last")
	b.sees("#run")
}

func TestPageRedrawsWhenAFileThatWasReadIsSaved(t *testing.T) {
	s := newSite(t)
	for i := range 650 {
		s.write(fmt.Sprintf(".pi/graphs/team/a%d.txt", i), "")
	}
	s.write(".pi/graphs/common.star", `NAME = "draft"`)
	s.write(".pi/graphs/team/prompt.md", "Write")
	s.write(".pi/graphs/team/main.star", `load("../common.star", "NAME")
main = graph("loads", entry = agent(NAME, read_file("prompt.md"), read_only = True))`)
	b := s.serve(viewer.Options{Graph: ".pi/graphs/team/main.star"}).browser().open("")
	b.sees(".card", "draft")
	s.write(".pi/graphs/common.star", `NAME = nothing`)
	b.sees(".finding", "common.star:1:8", "nothing")
	b.sees("#header .badge", "invalid")
	s.write(".pi/graphs/common.star", `NAME = "revised"`)
	b.sees(".card", "revised")

	s.check(os.Remove(s.app.Site.Abs(".pi/graphs/team/prompt.md")))
	b.sees(".finding", "prompt.md")
	s.write(".pi/graphs/team/prompt.md", "Write again")
	b.sees("#run")
}

func TestPageDrawsATaskGraph(t *testing.T) {
	s := newSite(t)
	long := strings.Repeat("Postgres suits this load. ", 400) + "THE END"
	s.model(pitest.On("Compare", pitest.Say(long)), pitest.On("Price", pitest.Say("")),
		pitest.On("", pitest.Say("A survey that is long enough to pass.")))
	s.start("dag", s.write("plan.json", `{"subtasks": [
		{"id": "pg", "title": "Survey Postgres", "prompt": "Survey Postgres"},
		{"id": "lite", "title": "Survey SQLite", "prompt": "Survey SQLite"},
		{"id": "price", "title": "Find hosting prices", "prompt": "Price it"},
		{"id": "compare", "title": "Compare the two", "prompt": "Compare {{pg}} with {{lite}}", "dependsOn": ["pg"]},
		{"id": "budget", "title": "Draft a budget", "prompt": "Budget", "dependsOn": ["price", "compare"]}]}`)).exits(1)

	b := s.serve(viewer.Options{}).browser().open("")
	b.sees(card("price", "handled"), "Find hosting prices", "no answer in two attempts")
	b.sees("#header .badge", "completed with gaps")
	b.sees(card("budget", "skipped"), "price did not succeed")
	const lefts = `["pg", "lite", "price"].map((id) => document.querySelector(".card[data-key=" + id + "]").style.left)`
	b.until(`new Set(` + lefts + `).size === 1`)
	b.sees(".wave", "Wave 3")
	b.until(`document.querySelectorAll(".link[data-kind=implicit]").length === 1`)
	b.sees(".gap", "EMPTY_OUTPUT")
	b.click(card("compare", "completed"), "Compare the two")
	b.sees("[data-key='Output · answer.text']", long)
	b.shot("dag")
	b.click("[data-key=Inside] button", "attempt")
	b.sees("[data-key=Prompt]", "A survey that is long enough")
	b.sees("#inspector .facts", "test/small")
}

func TestPageNamesGapsAndRetriesThem(t *testing.T) {
	s := newSite(t)
	s.write("a.txt", "here")
	s.write("gaps.json", graph("gaps", `"entry": "read", "initialState": {"files": ["a.txt", "b.txt"]}, "nodes": {
		"read": {"type": "command", "readOnly": true, "argv": ["cat", "{{item}}"], "forEach": {"path": "files"},
			"onError": {"strategy": "continue"}}}`))
	s.start("run", "gaps.json", "--run-id", "holed").exits(4)

	b := s.serve(viewer.Options{}).browser().open("#run=holed")
	s.has(s.get("/api/runs?q=with+gaps"), "runs.0.standing", `"completed with gaps"`)
	b.sees(`.item[data-status="completed with gaps"] [aria-label="completed with gaps"]`)
	b.sees("#header .badge", "completed with gaps")
	b.sees(".gap", "COMMAND_FAILED", `read[1] ("b.txt")`)
	b.shot("gaps")
	b.click(".gap button", "read[1]")
	b.sees("#inspector h2", "read[1]")

	s.write("b.txt", "mended")
	b.click("#retry", "")
	b.click("dialog .primary", "Retry")
	b.sees(`#header .badge[data-status=completed]`)
	b.sees("[data-key='Result · outputs']", "mended")
	b.sees(`.item[data-key=holed][data-status="completed with gaps"]`)

	s.write("flag.json", graph("flag", `"entry": "a", "result": {"failIf": {"path": "n", "op": "gt", "value": 0}},
		"nodes": {"a": {"type": "set", "assign": [{"path": "n", "value": 1}]}}`))
	s.start("run", "flag.json", "--run-id", "red").exits(5)
	b.click(`.item[data-key=red][data-status="completed and flagged"]`, "")
	b.sees("#header .badge", "completed and flagged")
	b.sees("#inspector", "Flagged by failIf", "n > 0")
}

func TestPageSaysHowToGiveMissingInput(t *testing.T) {
	s := newSite(t)
	s.write("needs.json", graph("needs", `"entry": "say", "nodes": {
		"say": {"type": "command", "readOnly": true, "argv": ["echo", "{{input.diff}}"]}}`))
	b := s.serve(viewer.Options{Graph: "needs.json"}).browser().open("")
	b.click("#run", "")
	b.click("dialog .primary", "Start")
	b.sees("dialog[open] .notice", "MISSING_INPUT", `{"diff":"…"}`, "in the Task box")
	b.click("dialog textarea", "")
	b.press(`{"diff": "one line"}`)
	b.click("dialog .primary", "Start")
	b.sees("[data-key='Result · outputs']", "one line")
}

func TestPageShowsTitlesAndHidesPlumbingUntilItFails(t *testing.T) {
	s := newSite(t)
	s.write("plumbed.json", graph("plumbed", `"entry": "prepare", "nodes": {
		"prepare": {"type": "set", "hidden": true, "assign": [{"path": "text", "value": "some words"}]},
		"count": {"type": "command", "title": "Count the <b>words", "argv": ["wc", "-w"], "stdin": "{{text}}",
			"env": {"LC_ALL": "C", "API_TOKEN": "t-{{text}}"}},
		"check": {"type": "command", "hidden": true, "argv": ["test", "-e", "fine"]}},
		"edges": [{"from": "prepare", "to": "count"}, {"from": "count", "to": "check"}]`))
	s.start("run", "plumbed.json", "--run-id", "p").exits(1)
	b := s.serve(viewer.Options{}).browser().open("#run=p")
	b.sees(card("check", "failed"))
	b.sees(`.dot[title=prepare][data-status=completed]`)
	b.sees(".row .name", "Count the <b>words", "check")
	b.click(card("count", "completed"), "Count the <b>words")
	b.sees("[data-key='Standard input']", "some words")
	b.sees("[data-key=Environment]", "LC_ALL=C", "API_TOKEN=[hidden]")
	s.has(s.get("/api/timeline?run=p"), "rows.0.instance", `"count"`)
	b.shot("titles")

	s.write("fine", "")
	s.start("resume", "p").exits(0)
	b.sees(`.dot[title=check][data-status=completed]`)
	b.until(`document.querySelectorAll(".card").length === 1 && !document.querySelector(".link:not([data-taken])")`)
}
