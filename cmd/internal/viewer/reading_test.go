package viewer_test

// These tests read results, diffs and failures in the browser.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// inSight waits until all of an element is in the window, with nothing over its middle.
func (b *tab) inSight(selector, text string) {
	b.t.Helper()
	b.until(`((e) => {
		const r = e?.getBoundingClientRect();
		return r?.width > 0 && r.top >= 0 && r.left >= 0 && r.bottom <= innerHeight && r.right <= innerWidth &&
			e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2));
	})(` + finding(selector, text) + ")")
}

func (b *tab) lacks(selector, text string) {
	b.t.Helper()
	b.until("!" + finding(selector, text))
}

func inTimezone(name string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetTimezoneOverride,
			emulation.SetTimezoneOverrideParams{TimezoneID: name})
		return err
	})
}

// shots saves the page in light and in dark.
func (b *tab) shots(name string) {
	for _, theme := range []string{"dark", "light"} {
		b.eval(`document.documentElement.dataset.theme = "` + theme + `"`)
		b.shot(name + "-" + theme)
	}
}

// download returns what the reader's link gives.
func (b *tab) download() string {
	b.t.Helper()
	b.eval(`window.got = null, fetch(document.querySelector("#reader a[download]").href)
		.then((r) => r.text()).then((text) => window.got = text)`)
	b.until("window.got !== null")
	return b.eval("window.got")
}

// subscribe gives Pi the model acme/m, which a subscription pays for.
func (s *site) subscribe(m *pitest.Server) {
	s.write(filepath.Join(s.app.Site.AgentDir, "auth.json"),
		`{"acme": {"type": "oauth", "access": "a", "refresh": "r", "expires": 99999999999999}}`)
	s.write(filepath.Join(s.app.Site.AgentDir, "extensions", "acme.js"), `export default (pi) => pi.registerProvider(
		"acme", {baseUrl: "`+m.URL+`", api: "openai-completions", apiKey: "k",
		models: [{id: "m", name: "m", reasoning: false, input: ["text"], contextWindow: 99999, maxTokens: 999,
			cost: {input: 900, output: 900, cacheRead: 0, cacheWrite: 0}}],
		oauth: {name: "plan", isSubscription: true, login() {}, refreshToken: (c) => c, getApiKey: () => "k"}});`)
}

func (s *site) git(args ...string) {
	s.t.Helper()
	git := exec.Command("git", append([]string{"-c", "user.name=T", "-c", "user.email=t@example.test"}, args...)...)
	git.Dir, git.Env = s.app.Site.Dir, s.env
	if out, err := git.CombinedOutput(); err != nil {
		s.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func TestReaderShowsAReportAndRunsNoneOfIt(t *testing.T) {
	s := newSite(t)
	report, err := os.ReadFile(filepath.Join("testdata", "report.md"))
	s.check(err)
	whole := strings.TrimSpace(string(report))
	s.write("replies.json", `{"write": `+state.String(whole).String()+`, "keep": `+state.String(whole).String()+`}`)
	s.write("g.json", graph("survey", `"entry": ["write", "keep"], "result": {"paths": ["report", "kept"]}, "nodes": {
		"write": {"type": "agent", "readOnly": true, "prompt": "Write", "output": "report"},
		"keep": {"type": "agent", "readOnly": true, "prompt": "Write", "output": "kept",
			"response": {"storage": "artifact", "previewBytes": 40}}}`))
	s.start("run", "g.json", "--replies", "replies.json", "--run-id", "r").exits(0)

	b := s.serve(viewer.Options{}).browser().open("#run=r")
	b.sees("[data-key='Result · report']")
	b.shot("result")
	b.click("[data-key='Result · report'] .read", "Read")
	b.sees("#reader h1", "Races in the cache")
	b.sees("#reader th", "Severity")
	b.sees("#reader td.right", "212")
	b.sees("#reader pre", "c.mu.Lock()")
	b.sees("#reader li.completed", "Reproduce")
	b.sees("#reader p", "R&D", `<img src="x" onerror="window.owned=1">`, "<script>window.owned=1</script>")
	b.until(finding("#reader p", "Postgres") + `.matches(":dir(rtl)")`)
	b.until(`document.querySelector("#reader article").clientWidth > 600`)
	const links = `[...document.querySelectorAll("#reader article a")].map((a) => a.href).join(" ")`
	if got, want := b.eval(links), "https://go.dev/ref/mem https://example.test/chart.png"; got != want {
		t.Errorf("the links are %s; want %s", got, want)
	}
	b.sees("#reader abbr", "a script")
	b.until(`!window.owned && !document.querySelector("#reader img, #reader script")`)
	b.until(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`)
	b.shots("report")
	b.eval(`document.querySelector("#reader .scroll").scrollTop = 1e6`)
	b.shot("report-end")

	b.click("#reader [data-tab=Source]", "")
	b.sees("#reader .block", whole)
	b.eval(`navigator.clipboard.writeText = async (text) => { window.copied = text }`)
	b.click("#copy", "")
	b.until("window.copied === " + state.String(whole).String())
	b.sees(`#reader a[download="survey-result-report.md"][href^="blob:"]`)
	b.press(kb.Escape)

	b.lacks("[data-key='Result · kept · text']", "Severity")
	b.click("[data-key='Result · kept · text'] .read", "Read")
	b.sees("#reader th", "Severity")
	if got := b.download(); got != whole {
		t.Errorf("the artifact came as %q", got)
	}
	s.has(s.get("/api/file?run=r&name=../../runs/r.json"), "errorCode", `"PATH_NOT_FOUND"`)
	s.has(s.get("/api/file?run=r&name=."), "error", `"\".\" is a folder"`)

	// A rerun marks what it has reused, and has the artifact too.
	b.press(kb.Escape)
	s.start("rerun", "r", "--replies", "replies.json", "--run-id", "again").exits(0)
	b.click(".item[data-key=again]", "2 reused")
	b.sees(".row[data-key=keep]", "reused")
	b.click(card("keep", "completed"), "reused")
	b.sees("#inspector .facts", "reused from run r")
	b.click("[data-key='Output · text'] .read", "Read")
	b.sees("#reader th", "Severity")
}

// The model is unruly here: it is busy at random, and then out of quota.
func TestPageShowsDiffsAndWaitsOfALiveRun(t *testing.T) {
	s := newSite(t)
	var source strings.Builder
	source.WriteString("package cache\n\nfunc Put(key, value string) {\n\tentries[key] = value\n}\n")
	for i := range 12 {
		fmt.Fprintf(&source, "\nconst shard%d = %d\n", i, i)
	}
	s.write("cache.go", source.String())
	s.write("g.json", graph("mend", `"entry": "lock", "edges": [{"from": "lock", "to": "tidy"},
		{"from": "tidy", "to": "test"}, {"from": "test", "to": "review"}, {"from": "review", "to": "spoil"}], "nodes": {
		"lock": {"type": "agent", "prompt": "Add a lock", "model": "acme/m", "workspace": {"mode": "publish"}},
		"tidy": {"type": "command", "workspace": {"mode": "publish"}, "argv": ["sh", "-c",
			"sed -e s/mu.Lock/guard.Lock/ -e s/shard11/last/ cache.go > new && mv new cache.go"]},
		"test": {"type": "command", "readOnly": true,
			"argv": ["printf", "10%%\\r100%%\\r\\033[0m\\n\\033[32mok\\033[0m -\\b\"cache\"\\n"]},
		"review": {"type": "agent", "readOnly": true, "prompt": "Review it"},
		"spoil": {"type": "command", "workspace": {"mode": "publish"},
			"argv": ["sh", "-c", "echo half done > draft.txt; exit 1"]}}`))
	lock := pitest.On("Add a lock",
		pitest.Use("edit", `{"path": "cache.go", "edits": [{"oldText": "\tentries[key] = value",
			"newText": "\tmu.Lock()\n\tentries[key] = value"}]}`),
		pitest.Use("write", `{"path": "lock.go", "content": "package cache\n\nvar mu sync.Mutex\n"}`),
		pitest.Use("bash", `{"command": "test -s \"lock.go\""}`),
		pitest.Say("Locked."))
	lock.Unruly = pitest.Unruly{Seed: 1, Faults: 0.3, WaitMs: 50}
	spent := pitest.On("Review it", pitest.Fail("codex-limit"))
	spent.Model = "codex/coder"
	s.subscribe(s.model(lock, spent, pitest.On("Review it", pitest.Say("Fine."))))
	s.git("init", "-q")
	s.git("add", ".")
	s.git("commit", "-qm", "Begin")
	run := s.start("run", "g.json", "--run-id", "r", "--model", "codex/coder", "--max-wait", "5h")

	b := s.serve(viewer.Options{}).browser()
	b.do(inTimezone("Asia/Kolkata"))
	b.open("")
	b.sees(card("lock", "completed"), "acme/m", "(sub)")
	b.sees(card("review", "waiting"), "until")
	b.sees(".row[data-key=lock]", "(sub)")
	b.sees(".item .caveat", "Waiting for codex/coder until")
	s.has(s.get("/api/runs?q=waiting"), "total", "1")
	b.click(card("review", "waiting"), "")
	b.sees("#inspector .scroll .notice", "Waiting for a model until", "usage limit")
	b.shot("waiting")
	b.click("[data-tab=Log]", "")
	until := s.get("/api/run/r").Get("waits").Index(0).Get("until").String()
	b.sees(".event", b.eval("new Date("+until+").toLocaleTimeString()")+": ")

	s.check(run.Process.Kill())
	b.inSight("#banner", "This run has crashed")
	b.sees(".item .caveat", "crashed")
	s.start("resume", "r", "--fallback-model", "test/small").exits(1)
	b.sees(card("review", "completed"), "test/small")
	b.sees("#inspector .notice", "PROVIDER_QUOTA")
	b.lacks("#banner", "crashed")

	b.click(card("lock", "completed"), "")
	b.sees("[data-key='Faults of providers']", "PROVIDER_BUSY")
	b.click(".call summary", "edit")
	b.sees(".call .added", "mu.Lock()", "var mu sync.Mutex")
	b.sees(".call .kept", "entries[key] = value")
	b.sees(".call .block", `test -s "lock.go"`)
	b.shot("calls")
	b.click("[data-key=Changes] .read", "Diff")
	b.sees("#reader .file[data-key='cache.go'] .added", "mu.Lock()")
	b.press(kb.Escape)

	b.click(card("test", "completed"), "")
	b.sees("[data-key='Output · stdout'] [style*=green]", "ok")
	b.until(`document.querySelector("[data-key='Output · stdout'] pre").textContent === '100%\nok "cache"\n'`)

	b.press(kb.Escape)
	b.sees("[data-key='Changes · spoil']", "not published")
	b.shot("changes")
	b.click("[data-key='Changes · spoil'] .read", "Diff")
	b.sees("#reader .added", "half done")
	b.press(kb.Escape)
	b.click("[data-key='All published changes'] .read", "Diff")
	b.sees("#reader .patch > p", "2 files +5 −1")
	b.sees("#reader .added", "guard.Lock()", "const last")
	b.lacks("#reader .added", "mu.Lock()")
	b.shots("diff")
	s.git("apply", "-R", s.write("../total.patch", b.download()))
	s.git("diff", "--exit-code")
}

// This is shaped like the coding workflow: its result names each patch, and each gap's message is its item.
func TestRunDetailsLeadWithTheTotal(t *testing.T) {
	s := newSite(t)
	s.write("dos.txt", "one\r\n")
	s.write("g.star", `
edit = command("edit", ["sh", "-c", "echo one > dos.txt; ln -s dos.txt link"],
    workspace = workspace("publish", output = "edit"))
gaps = each("gaps", "input.gaps", lambda gap: stop("%s" % gap), on_error = on_error("continue"))
main = graph("g", flow = [edit, gaps], result = result(["edit"]),
    policy = {"allowNonInteractive": True, "allowNonInteractiveMutations": True})`)
	s.git("init", "-q")
	s.start("run", "g.star", `{"gaps": ["no check covers it"]}`, "--run-id", "r").exits(4)
	d := s.serve(viewer.Options{}).get("/api/node?run=r")

	var titles []string
	for _, f := range d.Get("fields").Items() {
		titles = append(titles, f.Get("title").Text())
	}
	const want = "Input, All published changes, Result · edit, Changes · edit"
	if got := strings.Join(titles, ", "); got != want {
		t.Errorf("the fields are %s; want %s", got, want)
	}
	if gap := d.Get("failures").Index(0); strings.Count(gap.String(), "no check covers it") != 1 {
		t.Errorf("the gap should give its item once: %s", gap)
	}

	b := s.browser().open("#run=r")
	b.click("[data-key='All published changes'] .read", "Diff")
	b.sees("#reader .file[data-key='dos.txt'] small", "CRLF to LF")
	b.sees("#reader .file[data-key=link] small", "new, symbolic link")
}

func TestLogOfALongRunHasOnlyItsLastEvents(t *testing.T) {
	s := newSite(t)
	s.start("run", s.write("g.json", counter(400)), "--run-id", "r", "--quiet").exits(0)
	b := s.serve(viewer.Options{}).browser().open("#run=r")
	b.click("[data-tab=Log]", "")
	b.sees(".event:last-child", "run ended")
	b.lacks(".event", "run started")
	s.has(s.get("/api/state?run=r&step=7"), "changes.0.after.text", `"7"`)
}

// sweeps loops twice over a forEach of subgraphs, each of which loops too. The check of "b" fails, and is passed over.
const sweeps = `
def sweep(name):
    count = command("count", ["echo", name], read_only = True)
    check = command("check", ["test", name, "!=", "b"], read_only = True, on_error = on_error("continue"))
    tick = command("tick", ["true"], read_only = True)
    return [loop(count, tick, at_most = 2), check]

names = command("names", ["sh", "-c", "cat list.json; echo '[\"d\"]' > list.json"], read_only = True, returns = [str])
lint = [command("vet", ["true"], read_only = True), command("format", ["true"], read_only = True)]
docs = [command("spell", ["true"], read_only = True), command("links", ["true"], read_only = True)]
main = graph("sweeps", policy = {"allowNonInteractive": True},
    flow = [loop(names, each("sweep", names.out, sweep), at_most = 2), parallel(lint, docs)])
`

func TestPageLooksInsideLoopsAndItems(t *testing.T) {
	s := newSite(t)
	s.write("list.json", `["a", "b", "c"]`)
	s.start("run", s.write("sweeps.star", sweeps), "--run-id", "r").exits(4)
	b := s.serve(viewer.Options{}).browser().open("#run=r")
	noneGenerated := func() {
		t.Helper()
		if text := b.eval("document.body.textContent"); strings.Contains(text, "flow:") {
			t.Errorf("the page names what a flow has generated: %s", text)
		}
	}
	b.sees(card("sweep", "completed"), "1/1")
	b.sees(".card", "vet", "links")
	b.click("[data-tab=Log]", "")
	b.sees(".event", "run ended")
	b.shot("flow")
	noneGenerated()
	b.click("[data-tab=Timeline]", "")

	// The first visit has its own items.
	b.click(card("sweep", "completed"), "")
	b.click(`[aria-label="Earlier attempt"]`, "")
	b.sees(".pager", "Visit 1")
	b.sees("[data-key='3 items'] .filters", "2 completed", "1 completed with gaps")
	b.sees(".heading .badge", "completed with gaps")
	b.sees(".gap", `sweep[1]/check ("b")`)
	b.shot("visit")
	b.click(".cells button", "0")
	b.sees("[data-key=Item] pre", "a")
	b.sees(".pager", "1 of 2")

	// Its loop can be stepped through, and a reload keeps the place.
	b.click("#scope", "Step inside")
	b.sees("#scope", "sweep[0]")
	b.eval(`((s) => { s.value = 0; s.dispatchEvent(new Event("input")) })(document.getElementById("step"))`)
	b.sees(card("sweep[0]/count", "pending") + "," + card("sweep[0]/count", "queued"))
	b.press("]]]]]]")
	b.sees(card("sweep[0]/tick", "completed"), "×2")
	b.sees(card("sweep[0]/check", "pending"))
	b.until(`location.hash.includes("step=6")`)
	b.do(chromedp.Reload())
	b.sees(".position", "Step 6 of")
	b.sees("#inspector h2", "sweep[0]")
	b.sees(".card[data-key='sweep[0]/tick']", "×2")
	b.press("s")
	b.sees(".entry", "tick")
	b.shot("inside")
	noneGenerated()

	// After that visit, the card counts the item whose check failed.
	b.eval(`location.hash = "#run=r&step=` + fmt.Sprint(firstSweep(s)) + `"`)
	b.sees(card("sweep", "completed with gaps"), "2/3", "1 with gaps")
}

// firstSweep returns the step of the first visit to "sweep".
func firstSweep(s *site) int {
	return s.get("/api/node?run=r&node=sweep&attempt=0").Get("shown").Get("step").Int()
}

func TestPageListsRunsAndLeadsToTheirErrors(t *testing.T) {
	s := newSite(t)
	var nodes, edges []string
	for i := range 17 {
		nodes = append(nodes, fmt.Sprintf(`"n%d": {"type": "set", "assign": [{"path": "v", "value": 1}]}`, i))
		edges = append(edges, fmt.Sprintf(`{"from": "n%d", "to": "n%d"}`, i, i+1))
	}
	s.write("long.json", graph("long", `"entry": "n0", "edges": [`+strings.Join(edges, ",")+`], "nodes": {`+
		strings.Join(nodes, ",")+`, "n17": {"type": "graph", "graph": {"schemaVersion": 2, "name": "in", "entry": "try",
		"nodes": {"try": {"type": "command", "title": "Upload", "retry": {"maxAttempts": 2, "backoffMs": 0},
		"argv": ["sh", "upload.sh"]}}}}}`))
	s.write("upload.sh", "[ -e once ] && echo disk full >&2 || echo no route >&2; touch once; exit 1")
	s.write("mended.json", graph("mended", `"entry": "try", "nodes": {
		"try": {"type": "command", "argv": ["false"], "onError": {"strategy": "route", "to": "mend"}},
		"mend": {"type": "command", "readOnly": true, "argv": ["true"]}}`))
	s.write("ask.json", graph("ask", `"entry": "think",
		"nodes": {"think": {"type": "agent", "prompt": "Hm", "tools": []},
		"q": {"type": "human", "title": "Release manager", "kind": "confirm", "prompt": "Ship \u202etxt.exe?"}},
		"edges": [{"from": "think", "to": "q"}]`))
	s.write("replies.json", `{"think": "Yes"}`)
	s.start("run", "long.json", "Upload the site", "--run-id", "long").exits(1)
	s.start("run", "mended.json", "--run-id", "mended").exits(0)
	s.start("run", "ask.json", "--replies", "replies.json", "--run-id", "ask").exits(3)

	b := s.serve(viewer.Options{}).browser()
	b.do(inTimezone("Asia/Kolkata"))
	b.open("")
	b.sees(`.item[data-key=mended][data-status="completed with failures"]`)
	b.sees(".item[data-key=long]", "Upload the site", "disk full")
	// Each filter gives another list than the one before, so that a late answer cannot pass for the next.
	for _, filter := range [][2]string{{"the site", "long"}, {"waiting", "ask"}, {"DISK full", "long"}} {
		words, want := filter[0], filter[1]
		b.press("/")
		b.eval(`search.select()`)
		b.press(words)
		b.until(`[...document.querySelectorAll(".item")].map((e) => e.dataset.key).join() === "` + want + `"`)
		b.press(kb.Escape)
		b.until(`document.activeElement !== search && search.value === "` + words + `"`)
	}
	b.eval(`search.value = "", search.dispatchEvent(new Event("input"))`)
	b.sees(".item[data-key=ask]")

	b.click(".item[data-key=long]", "")
	b.inSight(card("n17", "failed"), "")
	long, err := s.app.Journal.Load("long")
	s.check(err)
	b.sees("#inspector dd", b.eval(fmt.Sprintf(
		`new Date(%d).toLocaleTimeString(undefined, {timeZone: "Asia/Kolkata"})`, long.Created)))
	b.shot("error")
	b.press(kb.ArrowDown)
	b.inSight(`.card[data-key=n0] [aria-pressed=true]`, "")
	b.press(kb.Escape)
	b.click(".cause button", "n17/Upload")
	b.inSight(card("n17/try", "failed")+"[aria-pressed=true]", "")
	b.sees("#inspector .notice", "disk full")
	b.click(`[aria-label="Earlier attempt"]`, "")
	b.sees("#inspector .notice", "no route")
	b.lacks("#inspector .notice", "disk full")

	b.click(".item[data-key=ask]", "")
	b.sees(".gate .question", `Ship \u202etxt.exe?`)
	for _, size := range [][2]int64{{900, 700}, {375, 667}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		b.inSight(".gate h3", "Release manager asks")
		b.inSight(".gate button", "Yes")
		b.inSight("#inspector h2", "ask")
		b.until(`document.documentElement.scrollWidth <= innerWidth`)
		b.shot(fmt.Sprint("width-", size[0]))
	}
	b.click(".menu button", "")
	b.click(".item[data-key=mended]", "")
	b.inSight("#header .badge", "completed with failures")

	// A late answer about where to begin does not take the reader from where they have gone since.
	b.eval(`((real) => window.fetch = (url, options) => !url.includes("/home") ? real(url, options) :
		new Promise((resolve) => window.answerHome = () => resolve({ok: true, json: () => ({run: "ask"})})))(fetch)`)
	b.eval(`location.hash = ""`)
	b.until("window.answerHome")
	b.eval(`location.hash = "run=long"`)
	b.sees(".subject", "long")
	b.eval(`answerHome(), setTimeout(() => window.settled = true, 300)`)
	b.until(`window.settled && location.hash === "#run=long"`)

	s.lines.setDown(true)
	b.inSight("#banner", "The viewer has stopped")
}
