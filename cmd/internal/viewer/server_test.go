package viewer_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

func TestEveryDataRouteIsGuarded(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	s.start("run", fixture("release"), "secret", "--run-id", "r").exits(3)
	routes := map[string]string{
		"/api/home": "", "/api/runs": "", "/api/run/r": "", "/api/run?run=r": "",
		"/api/node?run=r": "", "/api/state?run=r": "",
		"/api/timeline?run=r": "", "/api/graphs": "", "/api/graph?graph=release": "", "/events": "",
		"/api/start": `{"graph": "release"}`, "/api/resume": `{"run": "r", "gate": "approve", "answer": "yes"}`,
		"/api/fork": `{"run": "r"}`, "/api/cancel": `{"run": "r"}`, "/api/delete": `{"run": "r"}`,
		"/api/steer": `{"run": "r"}`, "/api/stop": `{"run": "r"}`, "/api/setup?run=r": "",
		"/api/rerun": `{"run": "r"}`, "/api/preview": `{"run": "r"}`,
		"/api/file?run=r&name=published.patch": "", "/api/layout": `{"text": "a"}`,
	}
	for name, c := range map[string]struct {
		spoil  func(*http.Request)
		status int
	}{
		"no token":       {func(r *http.Request) { r.URL.RawQuery = "run=r" }, 401},
		"a wrong token":  {func(r *http.Request) { r.URL.RawQuery = "token=x&run=r" }, 401},
		"another host":   {func(r *http.Request) { r.Host = "example.test:" + r.URL.Port() }, 403},
		"another origin": {func(r *http.Request) { r.Header.Set("Origin", "http://example.test") }, 403},
		"another port":   {func(r *http.Request) { r.Header.Set("Origin", "http://127.0.0.1:1") }, 403},
		"a null origin":  {func(r *http.Request) { r.Header.Set("Origin", "null") }, 403},
	} {
		for route, body := range routes {
			r := s.request(route, body)
			c.spoil(r)
			status, header, text := s.do(r)
			leaks := strings.Contains(text, "secret") || header.Get("Access-Control-Allow-Origin") != ""
			if status != c.status || leaks {
				t.Errorf("%s with %s: %d %s", route, name, status, text)
			}
		}
	}
	s.has(s.get("/api/runs"), "total", "1", "runs.0.runId", `"r"`, "runs.0.status", `"interrupted"`)
	s.has(s.get("/api/run/r"), "interrupts.0.nodeId", `"approve"`)

	page := s.request("/", "")
	page.URL.RawQuery = ""
	_, token, _ := strings.Cut(s.url, "token=")
	status, header, text := s.do(page)
	policy := header.Get("Content-Security-Policy")
	strict := strings.HasPrefix(policy, "default-src 'none'") && !strings.Contains(policy, "unsafe")
	if status != 200 || strings.Contains(text, token) || !strict {
		t.Errorf("the page: %d, with the policy %q", status, policy)
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	s.start("run", fixture("release"), "v1", "--run-id", "r").exits(3)
	s.write("near.json", waiting)
	s.write(filepath.Join(discover.ProjectFolder(s.app.Site.Dir).Path, "waiting.json"), waiting)
	for _, c := range [][3]string{
		{"/api/nothing", "", "ROUTE_NOT_FOUND"},
		{"/api/run/nothing", "", "RUN_NOT_FOUND"},
		{"/api/run/r?step=2", "", "INVALID_STEP"},
		{"/api/run/r?step=-1", "", "BAD_REQUEST"},
		{"/api/node?run=r&node=build/x", "", "PATH_NOT_FOUND"},
		{"/api/state?run=r&whole&key=nothing", "", "PATH_NOT_FOUND"},
		{"/api/graph?graph=near.json", "", "PROJECT_NOT_TRUSTED"}, // a name, and never a path
		{"/api/start", `{"graph": "near.json"}`, "PROJECT_NOT_TRUSTED"},
		{"/api/start", `{"graph": "waiting"}`, "PROJECT_NOT_TRUSTED"},
		{"/api/start", `{"graph": "waiting", "yes": true}`, "BAD_REQUEST"},
		{"/api/resume", `{"run": "r", "gate": "approve", "answer": "perhaps"}`, "INVALID_ANSWER"},
		{"/api/resume", `{"run": "r", "gate": "approve@2", "answer": "yes"}`, "UNKNOWN_GATE"},
		{"/api/resume", `{"run": "r", "limits": {"maxFun": 1}}`, "INVALID_INPUT"},
		{"/api/fork", `{"run": "r", "step": 9}`, "INVALID_STEP"},
		{"/api/cancel", `{"run": "r"}`, "RUN_NOT_LIVE"},
		{"/api/steer", `{"run": "r", "node": "build", "text": "Hurry"}`, "RUN_NOT_LIVE"},
		{"/api/stop", `{"run": "r", "node": "build"}`, "RUN_NOT_LIVE"},
		{"/api/preview", `{"run": "r", "json": "[1]"}`, "INVALID_INPUT"},
		{"/api/preview", `{"run": "r", "fields": [{"path": ["n"], "value": "one"}]}`, "INVALID_INPUT"},
	} {
		if got := s.post(c[0], c[1]); got.Get("errorCode").Text() != c[2] {
			t.Errorf("%s %s: %s; want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestProjectGraphNeedsBothConfirmations(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	save := func(description string) {
		s.write(filepath.Join(discover.ProjectFolder(s.app.Site.Dir).Path, "touch.json"), graph("touch",
			`"description": "`+description+`", "entry": "n",
			"nodes": {"n": {"type": "command", "argv": ["touch", "made"]}}`))
	}
	save("shown")
	s.check(s.app.Site.SetTrust(s.app.Site.Dir, true))
	start := func(confirmed ...string) state.Value {
		return s.post("/api/start", `{"graph": "touch", "confirmed": `+state.Strings(confirmed...).String()+`}`)
	}
	idOf := func(asked state.Value, question string) string {
		s.has(asked, "confirm.question", question)
		return asked.Get("confirm").Get("id").Text()
	}
	first := idOf(start("guess"), `"Run it?"`)
	second := idOf(start(first), `"Allow this?"`)

	// A yes holds only for the graph that was shown.
	save("edited")
	idOf(start(first, second), `"Run it?"`)
	s.has(s.get("/api/runs"), "total", "0")

	save("shown")
	s.await("/api/run/"+start(first, second).Get("runId").Text(), "status", `"completed"`)
	_, err := os.Stat(s.app.Site.Abs("made"))
	s.check(err)
}

func TestGateIsAnsweredWhileOtherNodesWork(t *testing.T) {
	s := newSite(t).serve(viewer.Options{Graph: "both.json"})
	s.write("both.json", graph("both", `"entry": ["ask", "work"], "nodes": {
		"ask": {"type": "human", "kind": "confirm", "prompt": "Well?"},
		"work": {"type": "command", "readOnly": true, "argv": ["sh", "-c", "until [ -e go ]; do sleep 0.02; done"]}}`))
	answered := s.post("/api/start", `{"graph": "both.json"}`).Get("runId")
	left := s.post("/api/start", `{"graph": "both.json"}`).Get("runId")
	s.await("/api/run/"+answered.Text(), "interrupts.0.id", `"ask@1"`)
	answer := `{"run": ` + answered.String() + `, "gate": "ask@1", "answer": %q}`
	s.has(s.post("/api/resume", fmt.Sprintf(answer, "perhaps")), "errorCode", `"INVALID_ANSWER"`)
	s.has(s.post("/api/resume", fmt.Sprintf(answer, "yes")), "runId", answered.String())
	s.await("/api/node?node=ask&run="+answered.Text(), "status", `"completed"`)
	s.write("go", "")
	s.await("/api/run/"+answered.Text(), "status", `"completed"`)

	// With nothing else to do, the run waits for an answer from anywhere.
	s.has(s.await("/api/run/"+left.Text(), "onlyWaits", "true"), "standing", `"interrupted"`)
	s.start("resume", left.Text(), "no").exits(6)
	s.await("/api/run/"+left.Text(), "status", `"completed"`)
}

// drawn spells the links of a frame, as in "a→b×2".
func drawn(frame state.Value) string {
	var all []string
	boxes := frame.Get("picture").Get("boxes")
	for _, l := range frame.Get("picture").Get("links").Items() {
		title := func(end string) string { return boxes.Index(l.Get(end).Int()).Get("title").Text() }
		all = append(all, fmt.Sprintf("%s→%s×%d", title("from"), title("to"), l.Get("taken").Int()))
	}
	return strings.Join(all, " ")
}

// counter loops until it has counted to n. Two of its cases have the same target.
func counter(n int) string {
	return graph("counter", fmt.Sprintf(`"entry": "count",
		"limits": {"maxSteps": %d, "maxNodeRuns": %[1]d}, "reducers": {"n": "sum"},
		"nodes": {"count": {"type": "set", "assign": [{"path": "n", "value": 1}]}},
		"routes": [{"from": "count", "default": "count", "cases": [
			{"when": {"path": "n", "op": "lt", "value": 0}, "to": "__end__"},
				{"when": {"path": "n", "op": "gte", "value": %[1]d}, "to": "__end__"}]}]`, n))
}

func TestStepsShowTheRunAsItWas(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	s.start("run", s.write("counter.json", counter(400)), `{"big": 12345678901234567890}`, "--run-id", "c").exits(0)
	for _, step := range []int{399, 2, 3, 1, 200} { // forwards and back
		at := fmt.Sprint("?run=c&step=", step)
		s.has(s.get("/api/state"+at), "changes.0.after.text", fmt.Sprintf(`"%d"`, step), "changes.1", "null")
		s.has(s.get("/api/node"+at+"&node=count"), "visits", fmt.Sprint(step), "attempts", fmt.Sprint(step))
		got := drawn(s.get("/api/run" + at))
		want := fmt.Sprint("start→count×1 count→end×0 count→end×0 count→count×", step)
		if got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
	if got, want := drawn(s.get("/api/run/c")), "start→count×1 count→end×0 count→end×1 count→count×399"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
	s.has(s.get("/api/state?run=c&step=7"), "changes.0.before.text", `"6"`)
	s.has(s.get("/api/state?run=c&step=0"), "changes.0.after.text", `"{\n  \"big\": 12345678901234567890\n}"`)
	s.has(s.get("/api/state?run=c&step=5&whole&key=input"), "big", "12345678901234567890")
	timeline := s.get("/api/timeline?run=c")
	s.has(timeline, "rows.0.attempts", "400")
	if timeline.Size() > 20000 {
		t.Errorf("the timeline takes %d bytes", timeline.Size())
	}

	// A listener that names no run gets the newest, and its last 300 events.
	response, err := http.DefaultClient.Do(s.request("/events", ""))
	s.check(err)
	defer response.Body.Close()
	var data []string
	for lines := bufio.NewScanner(response.Body); lines.Scan() && lines.Text() != "event: change"; {
		if text, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			data = append(data, text)
		}
	}
	if len(data) != 301 || data[0] != `{"runId":"c"}` || !strings.Contains(data[300], "run_ended") {
		t.Errorf("%d events: %.300s", len(data), data)
	}
}

func TestACodingRunOfAnEarlierReleaseOpens(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	const stored = "../../../testdata/runs/v1/coding"
	s.check(os.CopyFS(s.app.Journal.Dir(), os.DirFS(stored)))
	printed, err := os.ReadFile(stored + "/result.json")
	s.check(err)
	s.has(s.get("/api/run/mended"), "status", `"completed"`)
	s.has(s.get("/api/node?run=mended&node=conclude"), "status", `"completed"`)
	// That release worked the trace out when it printed a result.
	got := s.get("/api/state?run=mended&whole&key=result").With("trace", state.Value{})
	if want := state.MustParse(string(printed)).With("trace", state.Value{}); !state.Equal(got, want) {
		t.Errorf("the result is %s; want %s", got, want)
	}
}

func TestEveryStepOfStoredRunsAgreesWithTheEngine(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	s.check(os.CopyFS(s.app.Journal.Dir(), os.DirFS("../../../testdata/runs/v1/data")))
	// Their seals have no gists, which the list works out.
	s.await("/api/runs?q=threads", "runs.0.openGates", "1")
	for _, id := range []string{"looping", "nested", "threads"} {
		frame := s.get("/api/run/" + id)
		for step := frame.Get("lastStep").Int(); step >= 0; step-- {
			run, err := engine.Replay(s.app.Journal.Events(id), step)
			s.check(err)
			at := fmt.Sprintf("?run=%s&step=%d", id, step)
			if got := s.get("/api/state" + at + "&whole"); !state.Equal(got, run.State()) {
				t.Errorf("%s: the state is %s; want %s", at, got, run.State())
			}
			for tasks := run.Tasks(); len(tasks) > 0; tasks = append(tasks[1:], tasks[0].Parts()...) {
				node := s.get("/api/node" + at + "&node=" + url.QueryEscape(string(tasks[0].Instance)))
				s.has(node, "status", fmt.Sprintf("%q", tasks[0].Status), "visits", fmt.Sprint(tasks[0].Visit))
			}
		}
		tokens := 0
		for _, row := range s.get("/api/timeline?run=" + id).Get("rows").Items() {
			tokens += row.Get("tokens").Int()
		}
		var usage engine.Usage
		s.check(frame.Get("usage").Decode(&usage))
		if tokens != usage.Tokens() {
			t.Errorf("the timeline of %s has %d tokens; want %d", id, tokens, usage.Tokens())
		}
	}
}

func TestWaysThroughSubgraphsJoinsAndErrors(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	const set = `{"type": "set", "assign": [{"path": "%s", "value": 1}]}`
	s.start("run", s.write("ways.json", graph("ways", fmt.Sprintf(`"entry": ["a/b", "try"], "nodes": {
		"a/b": {"type": "graph", "graph": {"schemaVersion": 2, "name": "inner",
			"schedule": "ready", "entry": ["x", "y"],
			"nodes": {"x": `+set+`, "y": `+set+`, "z": `+set+`}, "edges": [{"from": ["x", "y"], "to": "z"}]}},
		"try": {"type": "command", "argv": ["false"], "onError": {"strategy": "route", "to": "mend"}},
		"mend": `+set+`, "fine": `+set+`, "last": `+set+`},
		"edges": [{"from": "try", "to": "fine"}, {"from": ["a/b", "mend"], "to": "last"}]`,
		"x", "y", "z", "m", "f", "l"))), "--run-id", "w").exits(0)
	const outer = "start→a/b×1 start→try×1 try→fine×0 %s→wait for all×1 mend→wait for all×1 " +
		"wait for all→last×1 try→mend×1 fine→end×0 last→end×1"
	const inner = "a/b→x×1 a/b→y×1 x→wait for all×1 y→wait for all×1 wait for all→z×1 z→end×1 "
	for query, want := range map[string]string{
		"":               fmt.Sprintf(outer, "a/b"),
		"?open=a%5C%2Fb": inner + fmt.Sprintf(outer, "end"),
	} {
		if got := drawn(s.get("/api/run/w" + query)); got != want {
			t.Errorf("%q:\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestCrashedDamagedAndDeletedRuns(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	run := s.start("run", s.write("waiting.json", waiting), "--run-id", "r")
	s.await("/api/node?run=r&node=second", "shown.live", `"so far"`)
	s.check(run.Process.Kill())
	run.exits(-1)
	s.await("/api/run/r", "standing", `"crashed"`)
	s.has(s.get("/api/node?run=r&node=second"), "status", `"cancelled"`, "shown.live", "null")

	s.write("go", "")
	s.has(s.post("/api/resume", `{"run": "r"}`), "runId", `"r"`)
	s.has(s.await("/api/run/r", "liveness", `"idle"`), "status", `"completed"`)
	s.has(s.get("/api/node?run=r&node=second&attempt=0"), "attempts", "1", "shown.status", `"completed"`)
	if left, _ := filepath.Glob(filepath.Join(s.app.Journal.Dir(), "scratch", "*")); len(left) > 0 {
		t.Errorf("the live channel left %v", left)
	}

	log := filepath.Join(s.app.Journal.Dir(), "journal", "r", "3.log") // the detached process wrote it
	data, err := os.ReadFile(log)
	s.check(err)
	s.write(log, strings.Replace(string(data), "the end", "THE END", 1))
	s.serve(viewer.Options{})
	s.has(s.get("/api/run/r"), "problem.code", `"JOURNAL_CORRUPT"`,
		"picture.boxes.1.status", `"completed"`, "picture.boxes.3.status", `"pending"`)

	s.check(s.app.Journal.Delete("r"))
	s.has(s.get("/api/run/r"), "errorCode", `"RUN_NOT_FOUND"`)
	s.start("run", s.write("counter.json", counter(3)), "--run-id", "r").exits(0)
	s.has(s.await("/api/run/r", "graphName", `"counter"`), "lastStep", "3", "problem", "null")
}

func TestRunWithOnlyAMirrorCanBeResumed(t *testing.T) {
	const id, from = "e95ca770-fb01-4176-b59e-fea23fa30609", "../../../testdata/conformance/paused-run"
	s := newSite(t).serve(viewer.Options{})
	for name, folder := range map[string]string{
		id:             filepath.Join(s.app.Journal.Dir(), "runs"),
		"release-gate": s.app.Site.UserFolder().Path,
	} {
		data, err := os.ReadFile(filepath.Join(from, name+".json"))
		s.check(err)
		s.write(filepath.Join(folder, name+".json"), string(data))
	}
	s.has(s.get("/api/run/"+id), "errorCode", `"JOURNAL_MISSING"`)
	s.has(s.post("/api/resume", `{"run": "e95c", "gate": "approve", "answer": "yes"}`), "runId", `"`+id+`"`)
	s.await("/api/run/"+id, "status", `"completed"`)
	s.has(s.get("/api/node?node=prepare&run="+id), "status", `"completed"`, "visits", "1")
}

func TestGraphTooLargeToLayOutIsStillShown(t *testing.T) {
	s := newSite(t).serve(viewer.Options{Graph: "wide.json"})
	var ids, nodes []string
	for i := range 1000 {
		ids = append(ids, fmt.Sprint("n", i))
		nodes = append(nodes, fmt.Sprintf(`"n%d": {"type": "set", "assign": [{"path": "v%[1]d", "value": 1}]}`, i))
	}
	s.write("wide.json", graph("wide",
		`"entry": `+state.Strings(ids...).String()+`, "nodes": {`+strings.Join(nodes, ",")+`}`))
	picture := s.get("/api/graph?graph=wide.json").Get("picture")
	if picture.Get("boxes").Len() != 1000 || !picture.Get("note").Truthy() {
		t.Errorf("%d boxes, and the note %s", picture.Get("boxes").Len(), picture.Get("note"))
	}
}

func TestChangedGraphDropsAndAddsNodesOfAStep(t *testing.T) {
	wiring := func(second string) string {
		return graph("rewired", `"entry": "first", "edges": [{"from": "first", "to": "`+second+`"}], "nodes": {
			"first": {"type": "command", "argv": ["echo"]}, "`+second+`": {"type": "human", "prompt": "Go on?"}}`)
	}
	s := newSite(t).serve(viewer.Options{})
	s.start("run", s.write("g.json", wiring("old")), "--run-id", "r").exits(3)
	s.write("g.json", wiring("new"))
	s.start("resume", "r", "--force-graph-version").exits(3)
	s.start("resume", "r", "yes").exits(0)

	s.has(s.get("/api/timeline?run=r"), "rows.1.title", `"old"`, "rows.1.lanes.0.0.status", `"cancelled"`,
		"rows.2.title", `"new"`, "rows.2.lanes.0.0.status", `"completed"`)
	s.has(s.get("/api/run/r?step=2"), "lastStep", "2", "atStep", "2")
	history := s.start("inspect", "r", "--history")
	history.exits(0)
	for _, want := range []string{"step 2 at", "old cancelled", "new completed"} {
		if strings.Count(history.output.String(), want) != 1 {
			t.Errorf("want %q once in:\n%s", want, &history.output)
		}
	}
}

func TestWayPastAFailNodeIsCounted(t *testing.T) {
	s := newSite(t).serve(viewer.Options{})
	s.start("run", s.write("g.json", graph("g", `"entry": "check", "nodes": {
		"check": {"type": "command", "argv": ["test", "-e", "fine"], "allowFailure": true, "output": "check"},
		"stop": {"type": "fail", "message": "Not fine", "resumeAt": "check"}},
		"routes": [{"from": "check", "default": "stop",
			"cases": [{"when": {"path": "check.ok", "op": "truthy"}, "to": "__end__"}]}]`)), "--run-id", "r").exits(1)
	s.write("fine", "")
	s.start("resume", "r").exits(0)
	const want = "start→check×1 check→end×1 check→stop×1 stop→check×1"
	if got := drawn(s.get("/api/run/r")); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
	s.has(s.get("/api/node?run=r&node=stop&attempt=0"), "attempts", "2", "shown.error.message", `"Not fine"`)
}
