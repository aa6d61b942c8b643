//go:build linux

package main

// This file is the table of inputs that try the graph, the engine and the store.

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

var graphShapes = []shape{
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
		p.write("g_test.star", "main = json.decode(read_file('g.json'))\n"+lines(n, test))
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
		p.runOften("g.json", n-1)
	}, []string{
		"run g.json", "inspect", "inspect --json", inspect, "GET /api/runs", "doctor", "delete --older-than 0s",
	}},
}
