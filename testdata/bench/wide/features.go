//go:build linux

package main

// This file is the table of inputs that try flows, workspaces, agents, providers and the built-in workflows.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/pi/pitest"
)

const (
	itemAgent = `{"type": "agent", "prompt": "Look at {{item}}.", "readOnly": true`
	policy    = "policy = policy(allow_non_interactive = True, allow_non_interactive_mutations = True)"
)

// chain writes g.star, with n agents in a row. Their further keywords may use i, the number of each.
func (p *place) chain(n int, more string) {
	const source = `main = graph("g", flow = [agent("a%%d" %% i, "Go.", %s) for i in range(%d)])`
	p.write("g.star", fmt.Sprintf(source, more, n))
}

// coders has the model act as the agents of the coding workflow, who mend a repository at the first try.
func (p *place) coders(fix pitest.Turn) {
	p.script(
		pitest.On("Survey this repository", pitest.Say(
			`{"intent": "change", "reason": "Mend it", "acceptanceCriteria": ["It passes"], "mustPass": ["*"]}`)),
		pitest.On("Implement the change", fix, pitest.Say(`{"status": "done", "summary": "Mended"}`)),
		pitest.On("", pitest.Say(`{"approved": true, "issues": [], "summary": "All is well"}`)))
}

var featureShapes = []shape{
	{"repository of %d files", 500, func(p *place, n int) {
		const edit = `"entry": "a",
			"nodes": {"a": {"type": "command", "argv": ["sh", "-c", %q], "workspace": {"mode": "publish"}}}`
		p.graph(edit, "for f in src/*/*; do echo more >> $f; done")
		p.do("mv", "g.json edit-all.json")
		p.graph(edit, "echo more >> src/0/0.txt")
		p.do("mv", "g.json edit-one.json")
		p.forEach(8, `{"type": "command", "argv": ["true"], "workspace": {"mode": "discard"}`)
		p.do("mv", "g.json eight-copies.json")
		p.repository(n)
	}, []string{
		"run edit-one.json", "run eight-copies.json", "run edit-all.json --run-id r", frame,
		"GET /api/file?run=r&name=published.patch",
	}},
	{"flow of %d loops with branches", 100, func(p *place, n int) {
		p.write("g.star", fmt.Sprintf(`def stage(i):
    a = agent("a%%d" %% i, "Go.", read_only = True, returns = {"ok": bool})
    mend = agent("b%%d" %% i, "Mend %%s" %% a.out, read_only = True)
    return loop(a, branch(when(not_(a.out.ok), mend)), until = a.out.ok, at_most = 3)
main = graph("g", flow = [stage(i) for i in range(%d)])`, n))
		p.write("replies.json",
			`{`+each(n, `"a#": [{"json": {"ok": false}}, {"json": {"ok": true}}], "b#": "Done."`)+`}`)
	}, []string{
		"validate g.star", "run g.star --run-id r --replies replies.json", history, frame,
		"rerun r --dry-run", "rerun r",
	}},
	{"%d items that each merge a line into one file", 10, func(p *place, n int) {
		p.forEach(n, `{"type": "command", "argv": ["sed", "-i.old", "s/^part {{item}}$/&, done/", "parts.txt"],
			"workspace": {"mode": "publish"}`)
		p.write("parts.txt", lines(n, "part #\n\n"))
		p.write(".gitignore", "*.old\n")
		p.repository(10)
	}, []string{run, frame}},
	{"%d commands with effects, in a repository", 50, func(p *place, n int) {
		p.loop(n, `{"type": "command", "argv": ["true"]}`, "", "")
		p.repository(2000)
	}, []string{run + " !3", "rerun r --dry-run", "rerun r !3"}},
	{"%d agents on Pi that share 80 kB", 20, func(p *place, n int) {
		p.forEach(n, `{"type": "agent", "readOnly": true,
			"prompt": "`+strings.Repeat("word ", 16000)+`{{item}}"`)
	}, []string{run, "rerun r --dry-run", "rerun r"}},
	{"dag with prompts of %d kB", 10, func(p *place, n int) {
		subtasks := each(12, `{"title": "Task #", "prompt": "`+strings.Repeat("word ", 200*n)+`"}`)
		p.write("tasks.json", `{"subtasks": [`+subtasks+`]}`)
	}, []string{"dag tasks.json"}},
	{"%d agents at once on Pi", 20, func(p *place, n int) {
		p.forEach(n, agent)
	}, []string{run, "inspect r --transcript a"}},
	{"reply of %d kB from Pi", 400, func(p *place, n int) {
		p.script(pitest.On("", pitest.Say(strings.Repeat("word ", 200*n))))
		p.graph(`"entry": "a", "nodes": {"a": %s, "response": {"maxBytes": 10000000}}}`, agent)
	}, []string{run, "inspect r --transcript a", "GET /api/node?run=r&node=a"}},
	{"report of %d sections", 100, func(p *place, n int) {
		const section = `Part #\n---\n\nSome *words* and a [link](#).\n\n| a | b |\n|-|-|\n| # | 2 |\n\n`
		p.graph(`"entry": "a", "nodes": {"a": %s, "output": "result"}}`, agent)
		p.write("replies.json", `{"a": "`+lines(n, section)+`"}`)
	}, []string{rehearse, frame, "GET /api/node?run=r&node=a"}},

	{"%d agents on Pi, of which one meets a rate limit", 3, func(p *place, n int) {
		p.forEach(n, itemAgent)
		limited := pitest.Turn{Fault: "openai-rate", WaitMs: 5}
		p.script(pitest.Rule{Times: 1, Turns: []pitest.Turn{limited}}, pitest.On("", pitest.Say("Done.")))
	}, []string{run, history}},
	{"%d agents on Pi whose role falls back", 10, func(p *place, n int) {
		p.forEach(n, itemAgent+`, "model": "@fast"`)
		p.script(
			pitest.Rule{Model: pitest.LargeModel, Turns: []pitest.Turn{{Status: 401, Error: "bad key"}}},
			pitest.On("", pitest.Say("Done.")))
	}, []string{run + " --model-for fast=" + pitest.LargeModel + " --fallback-model " + pitest.Model}},
	{"%d items that pause for a quota", 1000, func(p *place, n int) {
		p.forEach(n, agent)
		p.write("replies.json", `{"a": {"error": "Usage limit reached", "code": "PROVIDER_QUOTA", "waitMs": 7200000}}`)
		p.write("later.json", `{"a": "Done."}`)
	}, []string{rehearse + " !3", inspect, frame, "resume r --replies later.json"}},
	{"%d branches that wait for a provider", 200, func(p *place, n int) {
		p.fanOut(n)
		const busy = `{"error": "Rate limit", "code": "PROVIDER_QUOTA", "waitMs": 7200000}`
		p.do("mv", "replies.json later.json")
		p.write("replies.json", `{`+each(n, `"a#": `+busy)+`}`)
	}, []string{rehearse + " !3", inspect, frame, "resume r --replies later.json"}},
	{"conversation of %d turns on Pi, cut by a limit", 15, func(p *place, n int) {
		p.graph(`"entry": "a", "nodes": {"a": %s, "limits": {"maxTurns": 1000}}}`, agent)
		turns := append(slices.Repeat([]pitest.Turn{pitest.Use("ls", "{}")}, n), pitest.Say("Done."))
		turns[n/2].Input = 10000
		p.script(pitest.On("", turns...))
	}, []string{run + " --limit maxTokens=10000 !1", "resume r --limit maxTokens=1000000", "inspect r --transcript a"}},

	{"%d cached agents on Pi that read a file", 10, func(p *place, n int) {
		p.forEach(n, itemAgent+`, "cache": true`)
		p.repository(50)
		p.script(pitest.On("", pitest.Use("read", `{"path": "src/0/0.txt"}`), pitest.Say("Done.")))
	}, []string{run, "run g.json", "rerun r --redo a[3]"}},

	{"%d commands in the background", 50, func(p *place, n int) {
		p.forEach(n, `{"type": "command", "argv": ["true"], "readOnly": true`)
	}, []string{run + " --detach --notify true", "watch r"}},
	{"live run of %d items", 1000, func(p *place, n int) {
		const atOnce = 4
		p.graph(`"entry": "a", "initialState": {"items": [%s]}, "nodes": {"a": %s, "onError": {"strategy": "continue"},
			"forEach": {"path": "items", "maxItems": %d, "maxConcurrency": %d}}}`, each(n, "#"), itemAgent, n, atOnce)
		p.script(pitest.On("", pitest.Turn{Text: "So far", Hold: "for good"}))
		p.do(p.binary, run+" --detach")
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		p.err = cmp.Or(p.err, p.model.Wait(ctx, atOnce))
	}, []string{
		inspect, frame, "steer r --node a[2] --wait 0s Hurry", "cancel r --node a[900]", "cancel r", "watch r !130",
	}},

	{"flow over %d typed items, flagged", 200, func(p *place, n int) {
		p.write("g.star", fmt.Sprintf(`scout = agent("scout", "List.", read_only = True, returns = {"files": [str]})
def study(file):
    both = [agent(id, "Study %%s" %% file, read_only = True, returns = {"ok": bool}) for id in ["x", "y"]]
    return [parallel(*both), agent("sum", "Sum up %%s and %%s" %% (both[0].out, both[1].out), read_only = True)]
main = graph("g", flow = [scout, each("all", scout.out.files, study, max_items = %d)],
    result = result(fail_if = scout.out.files), limits = limits(max_node_runs = 1000000))`, n))
		p.write("replies.json", `{"scout": {"json": {"files": [`+each(n, `"file #"`)+`]}},
			"x": {"json": {"ok": true}}, "y": {"json": {"ok": false}}, "sum": "Done."}`)
	}, []string{"run g.star --run-id r --replies replies.json !5", history, frame, "rerun r !5"}},
	{"%d agents with profiles", 30, func(p *place, n int) {
		for i := range n {
			p.write(fmt.Sprintf("../.pi/agent/agents/p%d.md", i), "---\ntools: read, grep\n---\nBe exact.")
		}
		p.chain(n, `profile = "p%d" % i`)
	}, []string{"validate g.star"}},
	{"one-off chain of %d agents on Pi", 10, func(p *place, n int) {
		p.chain(n, "read_only = True")
	}, []string{"SOURCE g.star"}},

	{"%d items that edit and test in workspaces", 4, func(p *place, n int) {
		p.write("g.star", fmt.Sprintf(`def port(file):
    test = command("test", ["test", "-f", "new/%%s" %% file], allow_failure = True)
    edit = agent("edit", "Write new/%%s" %% file, tools = ["write"], context = thread())
    return loop(edit, test, until = test.out.ok, at_most = 3)
main = graph("g", input = {"files": field([str], default = [%s])}, %s,
    flow = each("all", INPUT.files, port, workspace = workspace("publish"), max_concurrency = 4))`,
			each(n, `"f#"`), policy))
		p.repository(200)
		p.script(pitest.Rule{Func: func(r pitest.Request) pitest.Turn {
			if r.Place.Replies > 0 {
				return pitest.Say("Done.")
			}
			return pitest.Use("write", fmt.Sprintf(`{"path": %q, "content": "new"}`, strings.Fields(r.Prompt)[1]))
		}})
	}, []string{"run g.star"}},
	{"workspace beside %d ignored files", 1000, func(p *place, n int) {
		p.graph(`"entry": "a", "nodes": {"a": {"type": "command", "argv": ["true"], "workspace": {"mode": "publish"}}}`)
		p.write(".gitignore", "node_modules\n")
		for i := range n {
			p.write(fmt.Sprintf("node_modules/%d/%d.js", i/20, i), "module.exports = {}\n")
		}
		p.repository(50)
	}, []string{run}},

	{"code in a repository of %d files", 300, func(p *place, n int) {
		p.write(".pi/checks.json", `{"checks": [{"name": "test", "argv": ["grep", "-q", "mended", "answer.js"]}]}`)
		p.write("answer.js", "broken")
		p.repository(n)
		p.coders(pitest.Bash("echo mended > answer.js"))
	}, []string{"code Mend it", "inspect"}},
	{"code with %d tests", 100, func(p *place, n int) {
		p.write("package.json", `{"type": "module", "scripts": {"test": "node --test"}}`)
		p.write("answer.js", "export default 1\n")
		p.write("answer.test.js", "import test from 'node:test'\nimport assert from 'node:assert'\n"+
			"import answer from './answer.js'\ntest('mended', () => assert(answer === 2))\n"+
			lines(n, "test('case #', () => assert(answer > 0))\n"))
		p.repository(10)
		p.coders(pitest.Bash("echo export default 2 > answer.js"))
	}, []string{"code Mend it"}},
}
