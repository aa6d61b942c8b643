package viewer_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// requests gives a route that takes each action, with a member of its body if that is what asks for it.
var requests = map[app.Action]string{
	app.ActionListGraphs:  "/api/graphs",
	app.ActionValidate:    "/api/graph",
	app.ActionVisualize:   "/api/graph",
	app.ActionInspect:     "/api/run",
	app.ActionHistory:     "/api/timeline",
	app.ActionTranscript:  "/api/node",
	app.ActionStart:       "/api/start graph",
	app.ActionRehearse:    "/api/start replies",
	app.ActionNameRun:     "/api/start runId",
	app.ActionResume:      "/api/resume run",
	app.ActionAnswer:      "/api/resume answer",
	app.ActionGuide:       "/api/resume answer",
	app.ActionRetryFailed: "/api/resume retryFailed",
	app.ActionRaiseLimit:  "/api/resume limits",
	app.ActionForceGraph:  "/api/resume forceGraph",
	app.ActionStoredGraph: "/api/resume storedGraph",
	app.ActionLocateGraph: "/api/resume graph",
	app.ActionAcceptDrift: "/api/resume acceptDrift",
	app.ActionChangeModel: "/api/resume model",
	app.ActionChangeDir:   "/api/resume dir",
	app.ActionModelFor:    "/api/resume modelFor",
	app.ActionFallback:    "/api/resume fallbackModels",
	app.ActionMaxWait:     "/api/resume maxWait",
	"cancel":              "/api/cancel run",
	app.ActionRerun:       "/api/rerun run",
	app.ActionRedo:        "/api/rerun redo",
	app.ActionUntil:       "/api/rerun until",
	app.ActionPreview:     "/api/preview run",
	app.ActionSteer:       "/api/steer text",
	app.ActionCancelNode:  "/api/stop node",
	app.ActionDetach:      "/api/start graph",
	app.ActionFork:        "/api/fork run",
	app.ActionDelete:      "/api/delete run",
}

// leftOut says why the viewer lacks each of the other actions.
var leftOut = map[app.Action]string{
	app.ActionOpenFile:        "the address must not give access to every file",
	app.ActionTrust:           "the address must not widen what it can run",
	app.ActionDistrust:        "it goes with trust",
	app.ActionSave:            "the address must not write files",
	app.ActionNotify:          "the address must not run commands of its own",
	app.ActionHandOver:        "a run that the page starts is detached already, and any other belongs to its terminal",
	app.ActionWatch:           "the page follows every run by itself",
	app.ActionEditPolicy:      "it is done in an editor",
	app.ActionForceDelete:     "the page cancels a live run first",
	app.ActionResumeOnWorkers: "it needs pi-graph-temporal",
	app.ActionResumeLocally:   "it needs pi-graph-temporal",
}

func TestNoActionIsLeftOutByAccident(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	for _, action := range app.Actions() {
		if (requests[action] == "") == (leftOut[action] == "") {
			t.Errorf("%s needs either a request or a reason", action)
		}
	}
	for action, request := range requests {
		route, member, isPost := strings.Cut(request, " ")
		body := ""
		if isPost {
			body = `{"` + member + `": null}`
		}
		code := s.post(route, body).Get("errorCode").Text()
		if code == "ROUTE_NOT_FOUND" || code == "BAD_REQUEST" {
			t.Errorf("%s: %s gives %s", action, request, code)
		}
	}
}

// asksThenWrites is a graph with a gate, and then a node that writes a result.
func asksThenWrites(result string) string {
	return graph("asks", `"entry": "ask", "edges": [{"from": "ask", "to": "write"}], "nodes": {
		"ask": {"type": "human", "kind": "confirm", "prompt": "Go on?"},
		"write": {"type": "set", "assign": [{"path": "result", "value": "`+result+`"}]}}`)
}

func TestPageOffersTheRemediesOfAChangedGraph(t *testing.T) {
	s := newSite(t)
	s.write("g.json", asksThenWrites("old"))
	for _, id := range []string{"kept", "taken", "forked"} {
		s.start("run", "g.json", "--run-id", id).exits(3)
	}
	s.write("g.json", asksThenWrites("new"))
	b := s.serve(viewer.Options{}).browser().open("")
	choose := func(run, remedy string) {
		b.eval(`location.hash = "run=` + run + `"`) // the rows of the list may be changing places
		b.sees(".subject", run)
		b.click(".gate button", "Yes")
		b.sees("dialog[open] .notice", "GRAPH_CHANGED")
		b.shot("remedies")
		b.click("dialog button", remedy)
	}
	// The answer goes with the remedy.
	choose("kept", "Keep the stored graph")
	b.sees("[data-key='Result · result']", "old")
	choose("taken", "Use the new graph")
	b.sees("[data-key='Result · result']", "new")

	choose("forked", "Fork")
	b.sees("#inspector dt", "Fork of")
	b.click("#resume", "")
	b.click("dialog .primary", "Resume")
	b.click(".gate button", "Yes")
	b.sees("[data-key='Result · result']", "new")
	s.has(s.get("/api/run/forked"), "status", `"interrupted"`)
}

func TestPageRehearsesNamesAndDeletesARun(t *testing.T) {
	s := newSite(t)
	s.write("g.json", graph("g", `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "Hi", "output": "result"}}`))
	b := s.serve(viewer.Options{Graph: "g.json"}).browser().open("")
	b.click("#run", "")
	b.click("dialog summary", "More")
	b.fill("runId", "trial")
	b.fill("replies", `{"a": `)
	b.click("dialog .primary", "Start")
	b.sees("dialog[open] .notice", "the replies: ")
	b.shot("more")
	b.fill("replies", `{"a": "scripted"}`)
	b.click("dialog .primary", "Start")
	b.sees("[data-key='Result · result']", "scripted")
	b.sees("#header", "trial", "rehearsal")

	b.click("#delete", "")
	b.click("dialog .primary", "Delete")
	b.sees(".empty", "No runs yet")
	s.has(s.get("/api/run/trial"), "errorCode", `"RUN_NOT_FOUND"`)
}

func TestResumeTakesAGraphOnlyByItsName(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	s.start("run", s.write("g.json", asksThenWrites("old")), "--run-id", "r").exits(3)
	s.write("other.json", asksThenWrites("new"))
	const resume = `{"run": "r", "gate": "ask", "answer": "yes", "forceGraph": true, "graph": `
	s.has(s.post("/api/resume", resume+`"./other.json"}`), "errorCode", `"GRAPH_NOT_FOUND"`)

	s.write(filepath.Join(s.app.Site.UserFolder().Path, "asks.json"), asksThenWrites("moved"))
	s.has(s.post("/api/resume", resume+`"asks"}`), "runId", `"r"`)
	s.await("/api/run/r", "result.result", `"moved"`)
}

func TestPageChangesTheModelAndAcceptsDrift(t *testing.T) {
	const plan = `{"intent": "change", "reason": "Use +", "acceptanceCriteria": ["It adds"]}`
	submit := func(result string) pitest.Turn { return pitest.Use("submit_result", result) }
	s := newSite(t)
	s.model(
		pitest.On("Survey this", submit(plan)),
		pitest.On("Implement the change", pitest.Use("write", `{"path": "sum.js", "content": "a + b"}`),
			submit(`{"status": "done", "summary": "Edited it"}`)),
		pitest.On("Review this", submit(`{"approved": true, "issues": [], "summary": "The sum adds now."}`)),
	)
	s.write(".pi/checks.json", `{"checks": [{"name": "test", "argv": ["true"]}]}`)
	s.write("sum.js", "a - b")
	git := exec.Command("sh", "-c",
		"git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm first")
	git.Dir, git.Env = s.app.Site.Dir, s.env
	s.check(git.Run())
	s.start("code", "Fix the sum", "--approval", "before_changes", "--run-id", "fix").exits(3)

	b := s.serve(viewer.Options{}).browser().open("#run=fix")
	b.click("#resume", "Settings")
	b.fill("model", "test/large")
	b.click("dialog .primary", "Resume")
	b.sees("dialog[open] .notice", "tool-model-config-mismatch")
	b.click("dialog button", "Carry on regardless")
	b.sees("#inspector dd", "test/large")
	b.shot("code")

	s.await("/api/run/fix", "onlyWaits", "true")
	s.has(s.post("/api/cancel", `{"run": "fix"}`), "runId", `"fix"`)
	s.write("notes.txt", "an edit from outside")
	b.sees("#news", "Stopping") // which moves the gate, and so has it ignore a press
	b.click(".gate button", "Yes")
	b.sees("dialog[open] .notice", "repository-mismatch")
	b.click("dialog button", "Carry on regardless")
	b.sees("#header .badge", "completed")
	edited, err := os.ReadFile(s.app.Site.Abs("sum.js"))
	s.check(err)
	if string(edited) != "a + b" {
		t.Errorf("sum.js holds %q", edited)
	}
}

func TestAWaitIsShownAndAFallbackEndsIt(t *testing.T) {
	s := newSite(t)
	limited := pitest.Rule{Model: pitest.Model, Turns: []pitest.Turn{pitest.Fail("ultra-day")}}
	s.model(limited, pitest.On("", pitest.Say("hi")))
	file := s.write("ask.json", graph("ask", `"entry": "ask",
		"nodes": {"ask": {"type": "agent", "prompt": "Ask", "tools": []}}`))
	s.start("run", file, "--run-id", "ask").exits(3)

	b := s.serve(viewer.Options{}).browser().open("#run=ask")
	b.sees("#waits .notice", "Waiting for test/small until")
	b.sees("#sidebar small", "Waiting for test/small until")
	b.shot("waits")
	b.click("#resume", "Resume")
	b.click("dialog summary", "Providers")
	b.fill("fallbacks", "test/large")
	b.fill("maxWait", "1h")
	b.click("dialog .primary", "Resume")
	b.sees("#header .badge", "completed")
}
