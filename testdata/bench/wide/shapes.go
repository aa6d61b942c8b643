package main

// This file is the table of inputs.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	run      = "run g.json --run-id r"
	rehearse = run + " --replies replies.json"
	validate = "validate g.json"
	inspect  = "inspect r"
	history  = "inspect r --history"
	frame    = "GET /api/run/r"

	count = `{"type": "set", "assign": [{"path": "count", "value": 1}]}`
	agent = `{"type": "agent", "prompt": "Go.", "readOnly": true`
	sum   = `"reducers": {"count": "sum"}`
)

var (
	basic   = []string{validate, run, inspect}
	convert = []string{validate, "compile g.json", "decompile g.json -o g.star", "compile g.star", "visualize g.json"}
	look    = []string{inspect, history, "inspect r --full", frame, "GET /api/state?run=r", "GET /api/timeline?run=r"}
)

// each joins with commas the pattern for 0 to n-1, which # stands for. #+ is the number after.
func each(n int, pattern string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(pattern, "#+", strconv.Itoa(i+1)), "#", strconv.Itoa(i))
	}
	return strings.Join(parts, ", ")
}

// graph writes g.json with the given members and room to run, and replies to rehearse it.
func (p *place) graph(members string, args ...any) {
	p.write("g.json", `{"schemaVersion": 2, "name": "g",
		"policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true},
		"limits": {"maxSteps": 1000000, "maxNodeRuns": 1000000, "maxStateBytes": 100000000, "maxConcurrency": 200},
		`+fmt.Sprintf(members, args...)+"}")
}

// loop writes a graph that runs node a n times, and then waits at a gate if there is one.
func (p *place) loop(n int, a, reducers, more string) {
	p.graph(`"entry": "a", "nodes": {"a": %s, "b": %s, "ask": {"type": "human", "prompt": "Well?"}},
		"edges": [{"from": "a", "to": "b"}],
		"routes": [{"from": "b", "cases": [{"when": {"path": "count", "op": "lt", "value": %d}, "to": "a"}],
		            "default": "ask"}],
		"reducers": {%s"count": "sum"}, "initialState": {%s}`, a, count, n, reducers, more)
}

// forEach writes a graph that runs node a, whose closing brace is missing, on n items.
func (p *place) forEach(n int, a string) {
	p.graph(`"entry": "a", "nodes": {"a": %s, "forEach": {"path": "items", "maxItems": %d}}},
		"initialState": {"items": [%s]}`, a, n, each(n, "#"))
}

// diamonds writes n forks and joins in a row.
func (p *place) diamonds(n int, more, wait string) {
	p.graph(`%s"entry": "a0", "nodes": {%s, "a%d": %s}, "edges": [%s], %s`, more,
		each(n, `"a#": `+count+`, "b#": `+count+`, "c#": `+count), n, count,
		each(n, `{"from": "a#", "to": ["b#", "c#"]}, {"from": ["b#", "c#"], "to": "a#+"`+wait+`}`), sum)
}

func (p *place) fanOut(n int) {
	all := each(n, `"a#"`)
	p.graph(`"entry": [%s], "nodes": {%s, "end": %s}, "edges": [{"from": [%[1]s], "to": "end"}]`,
		all, each(n, `"a#": `+agent+`}`), count)
	p.write("replies.json", `{`+each(n, `"a#": "Done."`)+`}`)
}

func (p *place) repository(files int) {
	for i := range files {
		p.write(fmt.Sprintf("src/%d/%d.txt", i/50, i), strings.Repeat(fmt.Sprintln("a line of file", i), 100))
	}
	p.do("git", "init -q")
	p.do("git", "add -A")
	p.do("git", "-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 -c maintenance.auto=false "+
		"commit -qm files")
}

var shapes = []shape{
	{"chain of %d agents", 200, func(p *place, n int) {
		p.graph(`"entry": "a0", "nodes": {%s, "a%d": %s}}, "edges": [%s]`,
			each(n, `"a#+": {"type": "agent", "prompt": "Improve {{outputs.a#}}", "readOnly": true}`), 0, agent,
			each(n, `{"from": "a#", "to": "a#+"}`))
		p.write("replies.json", `{`+each(n+1, `"a#": "Better."`)+`}`)
	}, slices.Concat(convert, []string{rehearse, "inspect r --replies"}, look)},
	{"fan-out of %d agents", 200, (*place).fanOut, slices.Concat(convert, []string{rehearse, history, frame})},
	{"route of %d cases", 200, func(p *place, n int) {
		p.graph(`"entry": "a", "nodes": {"a": %s, %s},
			"routes": [{"from": "a", "cases": [%s], "default": "__end__"}], %s`,
			count, each(n, `"b#": `+count),
			each(n, `{"when": {"path": "count", "op": "eq", "value": #}, "to": "b#"}`), sum)
	}, basic},
	{"%d barriers in a row", 100, func(p *place, n int) { p.diamonds(n, "", "") }, basic},
	{"picture of %d barriers", 25, func(p *place, n int) {
		p.diamonds(n, "", "")
	}, []string{"visualize g.json --format svg", run, frame}},
	{"picture of %d branches", 90, (*place).fanOut, []string{"visualize g.json --format svg", rehearse, frame}},
	{"%d active barriers in a row", 100, func(p *place, n int) { p.diamonds(n, "", `, "wait": "active"`) }, basic},
	{"%d active barriers at once", 100, func(p *place, n int) {
		p.graph(`"entry": [%s], "nodes": {%s}, "edges": [%s], %s`, each(n, `"a#"`),
			each(n, `"a#": `+count+`, "b#": `+count+`, "c#": `+count+`, "d#": `+count),
			each(n, `{"from": "a#", "to": "b#"}, {"from": "b#", "to": "c#"},
				{"from": ["a#", "c#"], "to": "d#", "wait": "active"}`), sum)
	}, basic},
	{"ready graph of %d joins in a row", 100, func(p *place, n int) {
		p.diamonds(n, `"schedule": "ready", `, "")
	}, append([]string{validate, run}, look...)},
	{"ready graph of %d joins at once", 200, func(p *place, n int) {
		p.graph(`"schedule": "ready", "entry": [%s], "nodes": {%s}, "edges": [%s], %s`, each(n, `"a#", "b#"`),
			each(n, `"a#": `+count+`, "b#": `+count+`, "c#": `+count),
			each(n, `{"from": ["a#", "b#"], "to": "c#"}`), sum)
	}, append(basic, history, frame)},
	{"ready graph of two layers of %d", 100, func(p *place, n int) {
		p.graph(`"schedule": "ready", "entry": [%s], "nodes": {%s}, "edges": [{"from": [%[1]s], "to": [%[3]s]}], %s`,
			each(n, `"a#"`), each(n, `"a#": `+count+`, "b#": `+count), each(n, `"b#"`), sum)
	}, basic},
	{"ready graph of %d collectors", 300, func(p *place, n int) {
		p.graph(`"schedule": "ready", "entry": [%s], "nodes": {%s}, "reducers": {"count": "collect"}`,
			each(n, `"a#"`), each(n, `"a#": `+count))
	}, basic},
	{"ready chain of %d nodes", 1000, func(p *place, n int) {
		p.graph(`"schedule": "ready", "entry": "a0", "nodes": {%s}, "edges": [%s]`,
			each(n+1, `"a#": `+count), each(n, `{"from": "a#", "to": "a#+"}`))
	}, basic},
	{"ready graph of %d failures", 200, func(p *place, n int) {
		p.graph(`"schedule": "ready", "entry": [%s], "nodes": {%s}, "edges": [%s]`, each(n, `"a#"`),
			each(n, `"a#": `+agent+`, "onError": {"strategy": "continue"}}, "b#": `+agent+`}`),
			each(n, `{"from": "a#", "to": "b#"}`))
		p.write("replies.json", `{`+each(n, `"a#": {"error": "overloaded"}`)+`}`)
	}, slices.Concat([]string{rehearse + " --events !4", "resume r --retry-failed !4"}, look)},
	{"%d misspelt nodes", 100, func(p *place, n int) {
		p.graph(`"entry": "node0", "nodes": {%s}, "edges": [%s]`,
			each(n, `"node#": `+agent+`}`), each(n, `{"from": "node#", "to": "noed#+"}`))
	}, []string{validate + " !2"}},
	{"%d misspelt paths", 100, func(p *place, n int) {
		p.graph(`"entry": "a0", "nodes": {%s}, "edges": [%s]`,
			each(n+1, `"a#": {"type": "agent", "prompt": "Improve {{drafts.part#}}", "output": "drafts.prat#"}`),
			each(n, `{"from": "a#", "to": "a#+"}`))
	}, []string{validate, "decompile g.json -o g.star", "validate g.star"}},
	{"%d review loops in a row", 100, func(p *place, n int) {
		p.graph(`"entry": "a0", "nodes": {%s, "a%d": %s}, "edges": [%s], "routes": [%s]`,
			each(n, `"a#": {"type": "agent", "prompt": "Mend {{outputs.b#}}"},
				"b#": {"type": "agent", "prompt": "Judge {{outputs.a#}}"}`), n, count,
			each(n, `{"from": "a#", "to": "b#"}`),
			each(n, `{"from": "b#", "cases": [{"when": {"path": "outputs.b#", "op": "eq", "value": "no"}, "to": "a#"}],
				"default": "a#+"}`))
		p.write("replies.json", `{`+each(n, `"a#": "Done.", "b#": ["no", "yes"]`)+`}`)
	}, []string{validate, rehearse, history}},
	{"%d writes in one step", 2000, func(p *place, n int) {
		p.graph(`"entry": "a", "nodes": {"a": {"type": "set", "assign": [%s]}}`,
			each(n, `{"path": "wide.k#", "value": #}`))
	}, append(basic, history)},
	{"object of %d keys, merged into 1000 times", 5000, func(p *place, n int) {
		p.loop(1000, `{"type": "set", "assign": [{"path": "wide", "value": {"k1": {"seen": true}}}]}`,
			`"wide": "merge", `, `"wide": {`+each(n, `"k#": {"n": #}`)+`}`)
	}, []string{
		"decompile g.json", run + " !3", inspect, "inspect r --inventory", "inspect r wide", "GET /api/state?run=r",
	}},
	{"path of %d keys, written 1000 times", 20, func(p *place, n int) {
		p.loop(1000, `{"type": "set", "assign": [{"path": "`+strings.Repeat("k.", n)+`k", "value": 1}]}`, "", "")
	}, []string{run + " !3", history}},
	{"list of %d appends", 2000, func(p *place, n int) {
		p.loop(n, `{"type": "set", "assign": [{"path": "list", "template": "item {{count}} after {{list.0}}"}]}`,
			`"list": "append", `, "")
	}, slices.Concat(
		[]string{run + " !3", "resume r yes", "inspect r --step 3000", "fork r --step 3000 --run-id f", "resume f !3"},
		look, []string{"delete r f"},
	)},
	{"state of %d MB", 5, func(p *place, n int) {
		p.loop(n, `{"type": "call", "source": "def grow():\n    return 'word ' * 200000\n", "output": "list"}`,
			`"list": "append", `, "")
	}, []string{run + " !3", inspect, "resume r yes"}},
	{"shared transcript of %d turns", 50, func(p *place, n int) {
		p.loop(n, agent+`, "context": {"mode": "shared", "maxStoredMessages": `+strconv.Itoa(n/2)+`}}`, "", "")
		p.write("replies.json", `{"a": "`+strings.Repeat("word ", 1000)+`"}`)
	}, []string{rehearse + " !3", "inspect r --transcript a", "GET /api/node?run=r&node=a"}},
	{"shared transcript of %d appended outputs", 100, func(p *place, n int) {
		p.loop(n, agent+`, "context": {"mode": "shared"}}`, `"outputs.a": "append", `, "")
		p.write("replies.json", `{"a": [`+each(n, `"#`+strings.Repeat(" word", 200)+`"`)+`]}`)
	}, []string{rehearse + " !3"}},
	{"%d Starlark calls", 1000, func(p *place, n int) {
		p.forEach(n, `{"type": "call", "source": "def twice(x):\n    return 2 * x\n", "args": {"x": "item"}`)
	}, []string{run, history}},
	{"%d commands", 50, func(p *place, n int) {
		p.forEach(n, `{"type": "command", "argv": ["true"], "readOnly": true`)
	}, []string{run}},
	{"%d subgraphs", 500, func(p *place, n int) {
		p.forEach(n, `{"type": "graph", "graph": {"schemaVersion": 2, "name": "part", "entry": "x",
			"nodes": {"x": `+agent+`}, "y": `+count+`}, "edges": [{"from": "x", "to": "y"}]}`)
		p.write("replies.json", `{"x": "Done."}`)
	}, append([]string{rehearse}, look...)},
	{"%d open gates", 500, func(p *place, n int) { p.forEach(n, `{"type": "human", "prompt": "Is {{item}} right?"`) },
		[]string{run + " !3", "resume r yes --gate a[7] !3", inspect, frame}},
	{"%d subgraphs with a gate, in a test", 300, func(p *place, n int) {
		p.forEach(n, `{"type": "graph", "graph": {"schemaVersion": 2, "name": "part", "entry": "ask",
			"nodes": {"ask": {"type": "human", "prompt": "Well?"}}}`)
		p.write("g_test.star",
			"def test_all():\n    rehearse(json.decode(read_file('g.json')), answers = {'ask': 'yes'})\n")
	}, []string{"test", run + " !3", "resume r yes --gate a[7]/ask !3"}},
	{"%d handled failures", 500, func(p *place, n int) {
		p.loop(n, agent+`, "onError": {"strategy": "continue"}}`, "", "")
		p.write("replies.json", `{"a": {"error": "overloaded"}}`)
	}, []string{rehearse + " !3", inspect, frame, "resume r --retry-failed !3"}},
	{"%d tests", 50, func(p *place, n int) {
		p.loop(10, agent+"}", "", "")
		const test = "def test_#():\n" +
			"    assert.eq(rehearse(main,replies={'a':'Done.'},answers={'ask':#}).get('count'),10)\n"
		p.write("g_test.star", "main = json.decode(read_file('g.json'))\n"+strings.ReplaceAll(each(n, test), ", ", ""))
	}, []string{"test"}},
	{"%d graphs", 30, func(p *place, n int) {
		p.write("task", "")
		for i := range n {
			p.write(fmt.Sprintf("../.pi/agent/graphs/g%d.star", i), fmt.Sprintf(
				"steps = [agent('a%%d' %% i, 'Go.', read_only = True) for i in range(10)]\n"+
					"main = graph('g%d', entry = steps[0], edges = [edge(*steps)])\n", i))
		}
	}, []string{"list", "validate", "compile g7", "GET /api/graphs"}},
	{"%d runs", 100, func(p *place, n int) {
		p.diamonds(3, "", "")
		p.do(p.binary, run)
		for range n - 1 {
			p.do(p.binary, "run g.json")
		}
	}, []string{
		"run g.json", "inspect", "inspect --json", inspect, "GET /api/runs", "doctor", "delete --older-than 0s",
	}},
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
	}, []string{"run edit-one.json", "run eight-copies.json", "run edit-all.json"}},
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
		p.write("parts.txt", strings.ReplaceAll(each(n, "part #\n\n"), ", ", ""))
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
		p.reply = strings.Repeat("word ", 200*n)
		p.graph(`"entry": "a", "nodes": {"a": %s, "response": {"maxBytes": 10000000}}}`, agent)
	}, []string{run, "inspect r --transcript a", "GET /api/node?run=r&node=a"}},
}
