package pi_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

var (
	on   = pitest.On
	say  = pitest.Say
	look = pitest.Use("ls", `{}`)
)

func TestThreadRemembersAndIsolatedDoesNot(t *testing.T) {
	r := newRig(t, on("", say("noted")))
	const thread = `, "context": {"mode": "thread", "threadKey": "k"}`
	run := r.run(chain(
		`"prompt": "the word is plum", "model": "large"`+thread,
		`"prompt": "which?"`+thread,
		`"prompt": "which?"`,
	), "")
	got := r.requests(3)
	equal(t, "the thread remembers", got[1].Contains("plum"), true)
	equal(t, "the thread's second model", got[1].Model, "small")
	equal(t, "the isolated node remembers", got[2].Contains("plum"), false)
	equal(t, "turns", run.Usage.Turns, 3)
	if want := 30*pitest.InputPrice + 15*pitest.OutputPrice; math.Abs(run.Usage.CostUSD-want) > 1e-12 {
		t.Errorf("cost %v, want %v", run.Usage.CostUSD, want)
	}
}

func TestNodeSettings(t *testing.T) {
	r := newRig(t, on("where", pitest.Bash("pwd; echo agent=$PI_GRAPH_AGENT"), say("ok")), on("", say("ok")))
	write(t, filepath.Join(r.dir, "sub dir", "AGENTS.md"), "house rules")
	r.configure("skills/dance/SKILL.md", "---\nname: dance\ndescription: waltzing\n---\nStep.")
	r.configure("prompts/greet.md", "Greet $1 warmly")
	r.run(chain(
		`"prompt": "where", "cwd": "sub dir", "model": "test/lar:high", "systemPrompt": "AGENTS.md"`,
		`"prompt": "/greet you", "cwd": "sub dir", "model": "large:high", "thinking": "low", "tools": [],
			"includeContextFiles": false`,
		`"prompt": "/greet you", "loadSkills": true, "loadPromptTemplates": true, "tools": ["read", "pi_graph_run"]`,
	), "")
	got := r.requests(4)
	describe := func(q pitest.Request) string {
		return fmt.Sprint(q.Model, " ", q.Thinking, q.Tools, " ", q.Prompt, " ",
			strings.Count(q.System, "house rules"), strings.Count(q.System, "waltzing"))
	}
	equal(t, "a", describe(got[0]), "large high[read bash edit write] where 1 0")
	contains(t, got[1].Messages[2].Text, "sub dir\nagent=1")
	equal(t, "b", describe(got[2]), "large low[] /greet you 0 0")
	equal(t, "c", describe(got[3]), "small [read] Greet you warmly 0 1")
}

func TestModelObjectAndAgentDir(t *testing.T) {
	r := newRig(t, on("", say("ok")))
	model := state.MustParse(`{"provider": "test", "id": "unlisted", "name": "u",
		"api": "openai-completions", "input": ["text"],
		"contextWindow": 99999, "maxTokens": 99, "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}}`)
	r.apart(pi.Options{
		Env:      append([]string{"PI_OFFLINE=1", "HOME=" + t.TempDir()}, shared.env[0]),
		AgentDir: pitest.AgentDir(shared.home), Model: model.With("baseUrl", state.String(r.URL)),
	})
	r.run(chain(`"prompt": "x"`, `"prompt": "x", "model": "large"`), "")
	got := r.requests(2)
	equal(t, "models", got[0].Model+" "+got[1].Model, "unlisted large")
}

func TestReadOnlyAgentCannotWrite(t *testing.T) {
	r := newRig(t, on("", pitest.Use("write", `{"path": "f", "content": "x"}`), pitest.Bash("touch f"), say("done")))
	for _, readOnly := range []bool{true, false} {
		r.run(chain(fmt.Sprintf(`"prompt": "write", "readOnly": %v`, readOnly)), "")
		_, err := os.Stat(filepath.Join(r.dir, "f"))
		equal(t, "the file is missing", err != nil, readOnly)
	}
}

func TestAwkwardTextArrivesUnchanged(t *testing.T) {
	r := newRig(t, on("", pitest.Turn{Echo: true}))
	r.configure("prompts/greet.md", "expanded")
	g := graph(`"limits": {"maxPromptBytes": 4000000, "maxStateBytes": 4000000},
		"nodes": {"a": {"type": "agent", "prompt": "{{input.text}}",
		"loadPromptTemplates": true, "response": {"maxBytes": 2000000}}}`)
	for _, text := range []string{
		"/greet", `/pi-graph-host {"op":"close"}`, "@file", "--help",
		"\"'`$(id)` {{x}} \\n \u2028 \x00 é 🙂\r\nend", strings.Repeat("$(é)/@-", 1<<17),
	} {
		run := r.ended(r.start(t.Context(), g, state.Object().With("text", state.String(text))), "")
		equal(t, "echo", output(run).Text(), text)
	}
}

func TestProviderErrorsFail(t *testing.T) {
	for _, c := range []struct {
		turn        pitest.Turn
		code, words string
		requests    int
	}{
		{pitest.Turn{Status: 500, Error: "gears jammed"}, engine.CodeAgentFailed, "gears jammed", 2},
		{pitest.Turn{Status: 400, Error: "bad schema"}, engine.CodeRequestRefused, "bad schema", 1},
		{pitest.Turn{Status: 401, Error: "who are you"}, engine.CodeProviderRefused, "who are you", 1},
		{pitest.Turn{Status: 429, Error: "insufficient_quota"}, engine.CodeProviderRefused, "insufficient_quota", 1},
		{pitest.Turn{Text: "half", Cut: true}, engine.CodeAgentFailed, "test/small", 2},
		{pitest.Turn{Text: "half", Length: true}, engine.CodeOutputTruncated, "output limit", 2},
		{pitest.Turn{Text: strings.Repeat("x", 1<<16), Flood: true}, engine.CodeOutputLimit, "cut off", 1},
	} {
		t.Run(c.words, func(t *testing.T) {
			r := newRig(t, on("", c.turn))
			contains(t, r.run(chain(`"prompt": "x", "retry": {"maxAttempts": 2}`), c.code).Summary().Error, c.words)
			r.requests(c.requests)
		})
	}
}

func TestPiRetriesKeepEarlierTurns(t *testing.T) {
	r := newRig(t, pitest.Rule{Times: 2, Turns: []pitest.Turn{look, {Status: 503}}}, on("", say("done")))
	r.settings(`"retry": {"baseDelayMs": 1}`)
	run := r.run(chain(`"prompt": "x", "readOnly": true, "limits": {"maxTurns": 2}`), "")
	equal(t, "messages in the repeated request", len(r.requests(3)[2].Messages), 3)
	equal(t, "turns", run.Usage.Turns, 2)
}

func TestSharedCapture(t *testing.T) {
	for capture, want := range map[string]string{
		"none":           "false false false",
		"compact":        "true false false",
		"assistant-only": "true false false",
		"full":           "true true true",
	} {
		t.Run(capture, func(t *testing.T) {
			first := pitest.Bash("echo tool-$((1+1))")
			first.Text = "musing"
			r := newRig(t, on("second", say("ok")), on("first", first, say("verdict")))
			r.run(chain(
				`"prompt": "first", "context": {"mode": "shared", "capture": "`+capture+`"}`,
				`"prompt": "second", "context": {"mode": "shared", "capture": "none"}`,
			), "")
			q := r.requests(3)[2]
			got := fmt.Sprint(q.Contains("verdict"), q.Contains("tool-2"), q.Contains("musing"))
			equal(t, "answer, tool result and musing", got, want)
		})
	}
}

func TestNodeLimitsStopAnAgent(t *testing.T) {
	for limit, code := range map[string]string{
		`"maxTurns": 3`:         engine.CodeNodeMaxTurns,
		`"maxTokens": 40`:       engine.CodeNodeMaxTokens,
		`"maxCostUsd": 0.00005`: engine.CodeNodeMaxCost,
	} {
		r := newRig(t, on("", look))
		run := r.run(chain(`"prompt": "x", "readOnly": true, "limits": {`+limit+`}`), code)
		r.requests(3)
		equal(t, "tokens", run.Usage.Tokens(), 45)
	}
}

func TestBudgetStopsAnAgentAndResumeCarriesOn(t *testing.T) {
	r := newRig(t, on("long", look, look, look, say("done")), on("", say("next")))
	run := r.run(graph(`"limits": {"maxTokens": 20}, "edges": [{"from": "a", "to": "b"}], "nodes": {
		"a": {"type": "agent", "prompt": "long", "readOnly": true},
		"b": {"type": "agent", "prompt": "short"}}`), engine.CodeMaxTokens)
	r.requests(2)

	// The last turn crosses this budget, and its answer is kept.
	raised := engine.Resumption{Limits: state.MustParse(`{"maxTokens": 50}`)}
	if err := engine.Resume(t.Context(), run, raised, r.options()); err != nil {
		t.Fatal(err)
	}
	r.ended(run, engine.CodeMaxTokens)
	r.requests(4)

	r.resume(run, engine.Resumption{Limits: state.MustParse(`{"maxTokens": 500}`)})
	r.requests(5)
	equal(t, "answer", output(run).Text(), "done")
	equal(t, "tokens", run.Usage.Tokens(), 75)
}

func TestCompactionIsCountedAndNotWasted(t *testing.T) {
	full := pitest.Turn{Text: strings.Repeat("word ", 200), Input: 999_000, Output: 1}
	r := newRig(t, pitest.Rule{Func: func(q pitest.Request) pitest.Turn {
		switch q.Prompt {
		case "fill":
			return full
		case "more":
			return say("ok")
		}
		return pitest.Turn{Text: "the gist", Input: 7, Output: 3}
	}})
	r.settings(`"compaction": {"keepRecentTokens": 10}`)
	const thread = `, "context": {"mode": "thread", "threadKey": "k"}`
	r.run(chain(`"prompt": "fill"`), "")
	r.requests(1)

	run := r.run(chain(`"prompt": "fill"`+thread, `"prompt": "more"`+thread), "")
	equal(t, "the summary is used", r.requests(4)[3].Contains("the gist"), true)
	equal(t, "tokens", run.Usage.Tokens(), 999_001+10+15)
	equal(t, "turns", run.Usage.Turns, 2)
}

func TestSchema(t *testing.T) {
	const count = `{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}`
	submit := func(args string) pitest.Turn { return pitest.Use("submit_result", args) }
	both := submit(`{"n": 7}`)
	both.Calls = append(both.Calls, look.Calls...)
	for name, c := range map[string]struct {
		schema string
		turns  []pitest.Turn
		want   string // "" for a failure
	}{
		"tool":          {count, []pitest.Turn{submit(`{"n": 7}`)}, `{"n":7}`},
		"text":          {count, []pitest.Turn{say(`{"n": 7}`)}, `{"n":7}`},
		"beside a tool": {count, []pitest.Turn{both}, `{"n":7}`},
		"not rounded":   {count, []pitest.Turn{submit(`{"n": 9007199254740993}`)}, `{"n":9007199254740993}`},
		"not coerced":   {count, []pitest.Turn{submit(`{"n": "6"}`), say("seven"), submit(`{"n": 7}`)}, `{"n":7}`},
		"malformed":     {count, []pitest.Turn{submit(`{"n": 6, "m": [`), submit(`{"n": 7}`)}, `{"n":7}`},
		"list": {
			`{"type": "array", "items": {"$ref": "#/$defs/s"}, "$defs": {"s": {"type": "string"}}}`,
			[]pitest.Turn{submit(`{"value": [5]}`), submit(`{"value": ["5"]}`)},
			`["5"]`,
		},
		"null":           {`{"type": "null"}`, []pitest.Turn{submit(`{}`), submit(`{"value": null}`)}, `null`},
		"wrong values":   {count, []pitest.Turn{submit(`{}`), submit(`{}`), submit(`{}`)}, ""},
		"never hands in": {count, []pitest.Turn{say("no"), say("no"), say("no")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, on("count", c.turns...))
			g := chain(`"prompt": "count", "readOnly": true, "response": {"schema": ` + c.schema + `}`)
			if c.want == "" {
				r.run(g, engine.CodeInvalidOutput)
			} else {
				equal(t, "output", output(r.run(g, "")).String(), c.want)
			}
			got := r.requests(len(c.turns))
			required := "value"
			if c.schema == count {
				required = "n"
			}
			contains(t, string(got[0].Body), `"required":["`+required)
			for _, q := range got[1:] {
				if name != "malformed" {
					contains(t, q.Messages[len(q.Messages)-1].Text, "not accepted")
				}
			}
		})
	}
}

const extension = `import { writeFileSync } from "node:fs";
export default function (pi) {
	writeFileSync("loaded", "");
	for (const name of ["lookup", "pi_graph_run"]) pi.registerTool({
		name, label: name, description: name, parameters: {type: "object", properties: {}},
		execute: async () => ({content: [{type: "text", text: "found it"}], details: {},
			usage: {input: 100, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 100, cost: {total: 0}}}),
	});
}`

func TestProjectExtensionsNeedSavedTrust(t *testing.T) {
	r := newRig(t, on("", pitest.Use("lookup", `{}`), say("done")))
	write(t, filepath.Join(r.dir, ".pi", "extensions", "e.js"), extension)
	write(t, filepath.Join(r.dir, ".pi", "SYSTEM.md"), "project orders")
	g := chain(`"prompt": "x", "loadExtensions": true, "tools": ["look*", "pi_graph_*"]`)
	err := r.executor.Check(t.Context(), g, engine.Info{Dir: r.dir})
	if _, missing := os.Stat(filepath.Join(r.dir, "loaded")); err == nil || missing == nil {
		t.Fatalf("an untrusted extension was loaded: %v", err)
	}
	r.run(chain(`"prompt": "x"`), "")
	equal(t, "untrusted system prompt", strings.Contains(r.requests(2)[0].System, "project orders"), false)

	dir, _ := filepath.EvalSymlinks(r.dir)
	r.configure("trust.json", fmt.Sprintf(`{%q: true}`, dir))
	m := new(meter)
	work := r.work(`"prompt": "x", "loadExtensions": true, "tools": ["look*", "pi_graph_*"]`)
	reply, err := r.executor.Execute(t.Context(), work, m)
	equal(t, "error", err, nil)
	equal(t, "tools used", fmt.Sprint(reply.Tools), "[lookup]")
	q := r.requests(4)[3]
	equal(t, "tools offered", fmt.Sprint(q.Tools), "[lookup]")
	contains(t, q.System, "project orders")
	equal(t, "tokens, with the tool's", m.usage.Tokens(), 130)
}

func TestManyAgentsAtOnce(t *testing.T) {
	const n = 200
	r := newRig(t, on("", pitest.Turn{Echo: true, Hold: "all"}))
	go func() {
		if r.Wait(t.Context(), n) == nil {
			r.Release("all")
		}
	}()
	run := r.fanOut(n, n)
	for i := range n {
		equal(t, "answer", output(run).Index(i).Text(), fmt.Sprint("item ", i))
	}
}

// fanOut runs n agents, so many at a time.
func (r *rig) fanOut(n, atOnce int) *engine.Run {
	items := make([]int, n)
	input, _ := state.From(map[string]any{"items": items})
	g := graph(fmt.Sprintf(`"limits": {"maxConcurrency": %d}, "nodes": {"a": {"type": "agent",
		"prompt": "item {{itemIndex}}", "forEach": {"path": "input.items", "maxItems": %d}}}`, atOnce, n))
	return r.ended(r.start(r.Context(), g, input), "")
}

// BenchmarkColdRun includes starting and ending Pi.
func BenchmarkColdRun(b *testing.B) {
	for _, c := range [][2]int{{1, 1}, {12, 12}, {40, 1}, {200, 200}, {4000, 8}} {
		b.Run(fmt.Sprintf("agents=%d/atOnce=%d", c[0], c[1]), func(b *testing.B) {
			for b.Loop() {
				r := newRig(b, on("", say("ok"))).apart(pi.Options{})
				r.fanOut(c[0], c[1])
				r.executor.Close()
			}
		})
	}
}
