package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// long is a stream whose middle, which no stand-in has, is a needle.
var long = strings.Repeat("line\n", 20_000) + "NEEDLE" + strings.Repeat("line\n", 20_000)

// cutShort is what an executor leaves of a stream that it cannot keep.
var cutShort = engine.Reply{Text: "start\n[... cut from 999999999 bytes ...]\nend", Stderr: "fine", Truncated: true}

// printing returns an executor in which the node "print" gives reply, and any other "done".
func printing(reply engine.Reply) *fake {
	return &fake{answer: func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		if w.Node.ID == "print" {
			return reply, nil
		}
		return engine.Reply{Text: "done"}, nil
	}}
}

// given returns all that the nodes other than "print" were given, with the open gates and the result.
func given(r *trial, x *fake) string {
	var all strings.Builder
	for _, w := range x.work {
		fmt.Fprintln(&all, w.Prompt, w.System, w.Argv, w.Env, w.Cwd, w.Stdin, w.Args)
	}
	for _, gate := range r.Gates() {
		all.WriteString(gate.Prompt)
	}
	all.WriteString(r.log.replay(r.T).Result().String())
	return all.String()
}

// hasWhole reports whether text holds the long stream, as it is or as JSON, and nothing that says it was cut.
func hasWhole(text string) bool {
	found := strings.Contains(text, long) || strings.Contains(text, state.String(long).String())
	flagged := strings.Contains(strings.ReplaceAll(text, " ", ""), `"truncated":true`)
	return found && !flagged && !strings.Contains(text, "[... cut")
}

const (
	printNode = `"print": {"type": "command", "argv": ["print"], "output": "out"}`
	noResult  = `, "result": {"paths": ["input"]}`
)

// then returns a graph in which the nodes, "read" and perhaps "next", follow "print".
func then(nodes string) string {
	edges := `{"from": "print", "to": "read"}`
	if strings.Contains(nodes, `"next":`) {
		edges += `, {"from": "read", "to": "next"}`
	}
	return `"entry": "print", "edges": [` + edges + `], "nodes": {` + printNode + `, ` + nodes + `}`
}

// printWith returns a graph in which the node "print" has more members.
func printWith(graph, members string) string {
	return strings.Replace(graph, `"output": "out"`, `"output": "out", `+members, 1)
}

func streamsSubgraph(members string) string {
	return `"type": "graph", "graph": {"schemaVersion": 2, "name": "inner", ` + members + `}`
}

func asks(prompt string) string { return `{"type": "agent", "prompt": "` + prompt + `"}` }

// readers has a graph for each way to read a stream.
var readers = map[string]string{
	"prompt":        then(`"read": `+asks("{{out.stdout}}")) + noResult,
	"its object":    then(`"read": `+asks("{{out}} {{out.stdout}}")) + noResult,
	"system prompt": then(`"read": {"type": "agent", "prompt": "go", "systemPrompt": "{{out.stdout}}"}`) + noResult,
	"reads":         then(`"read": {"type": "agent", "prompt": "go", "reads": ["out"]}`) + noResult,
	"gate":          then(`"read": {"type": "human", "prompt": "{{out.stdout}}"}`) + noResult,
	"stdin":         then(`"read": {"type": "command", "argv": ["x"], "stdin": "<{{out.stdout}}>"}`) + noResult,
	"argv":          then(`"read": {"type": "command", "argv": ["x", "{{out.stdout}}"]}`) + noResult,
	"env":           then(`"read": {"type": "command", "argv": ["x"], "env": {"V": "{{out.stdout}}"}}`) + noResult,
	"cwd":           then(`"read": {"type": "command", "argv": ["x"], "cwd": "{{out.stdout}}"}`) + noResult,
	"call":          then(`"read": {"type": "call", "source": "def f(o): return 1", "args": {"o": "out"}}`) + noResult,
	"set copy": then(`"read": {"type": "set", "assign": [{"path": "copy", "from": "out.stdout"}]},
		"next": `+asks("{{copy}}")) + noResult,
	"set template": then(`"read": {"type": "set", "assign": [{"path": "copy", "template": "<{{out.stdout}}>"}]},
		"next": `+asks("{{copy}}")) + noResult,
	"channel": `"entry": "print", "reducers": {"messages": "append"}, "nodes": {` + printNode + `,
		"a": {"type": "set", "assign": [{"path": "m.content", "from": "out.stdout"},
			{"path": "m.role", "value": "user"}]},
		"b": {"type": "set", "assign": [{"path": "messages", "from": "m"}]},
		"c": {"type": "agent", "prompt": "go",
			"context": {"mode": "shared", "capture": "none", "maxPromptBytes": 300000}}},
		"edges": [{"from": "print", "to": "a"}, {"from": "a", "to": "b"}, {"from": "b", "to": "c"}]` + noResult,
	"subgraph input": then(`"read": {"input": {"o": "out"}, `+
		streamsSubgraph(`"entry": "a", "nodes": {"a": `+asks("{{input.o.stdout}}")+`}`)+`}`) + noResult,
	"input schema": then(`"read": {"input": {"text": "out.stdout"}, `+streamsSubgraph(`"entry": "a",
		"inputSchema": {"properties": {"text": {"minLength": 200000}}},
		"nodes": {"a": `+asks("{{input.text}}")+`}`)+`}`) + noResult,
	"subgraph result": `"entry": "sub", "edges": [{"from": "sub", "to": "read"}], "nodes": {
		"sub": {` + streamsSubgraph(`"entry": "print", "nodes": {`+printNode+`}, "result": {"paths": ["out"]}`) + `},
		"read": ` + asks("{{outputs.sub.out.stdout}}") + `}` + noResult,
	"forEach list": printWith(then(`"read": {"type": "agent", "prompt": "{{item.stdout}}",
		"forEach": {"path": "out"}}`),
		`"forEach": {"path": "input.list"}`) + noResult,
	"list item": printWith(then(`"read": `+asks("{{out.0.stdout}}")), `"forEach": {"path": "input.list"}`) +
		noResult,
	"ready graph":    then(`"read": `+asks("{{out.stdout}}")) + `, "schedule": "ready"` + noResult,
	"result":         `"entry": "print", "nodes": {` + printNode + `}, "result": {"paths": ["out.stdout"]}`,
	"default result": `"entry": "print", "nodes": {"print": {"type": "command", "argv": ["print"]}}`,
	"condition": `"entry": "print", "nodes": {` + printNode + `,
		"read": {"type": "command", "argv": ["found"], "stdin": "{{out.stdout}}"}},
		"routes": [{"from": "print", "default": "__end__", "cases": [
			{"when": {"path": "out.truncated", "op": "truthy"}, "to": "__end__"},
			{"when": {"path": "out.stdout", "op": "includes", "value": "NEEDLE"}, "to": "read"}]}]` + noResult,
}

const oneItem = `{"list": [1]}`

func limitsOf(text string) engine.Resumption { return engine.Resumption{Limits: state.MustParse(text)} }

func countPrints(x *fake) int { return strings.Count(x.take(), "print") }

func TestEveryReaderGetsTheWholeStream(t *testing.T) {
	for name, graph := range readers {
		t.Run(name, func(t *testing.T) {
			x := printing(engine.Reply{Text: long})
			r := start(t, graph, oneItem, engine.Options{Executor: x})
			if r.Failure != nil || !hasWhole(given(r, x)) {
				t.Fatalf("%v: got %.300q", r.Failure, given(r, x))
			}
		})
	}
}

func TestEveryReaderFailsOnTheLimitAndGetsThroughOnceItIsRaised(t *testing.T) {
	for name, graph := range readers {
		t.Run(name, func(t *testing.T) {
			const limit = `"limits": {"maxStateBytes": 100000}, `
			x := printing(engine.Reply{Text: long})
			graph = limit + strings.ReplaceAll(graph, `"name": "inner", `, `"name": "inner", `+limit)
			r := start(t, graph, oneItem, engine.Options{Executor: x}).is("MAX_STATE_BYTES")
			contains(t, r.Failure.Message, "reads 200006 bytes", "maxStateBytes (100000)", "the stdout of")
			equal(t, len(x.work), 1)

			r.resume(limitsOf(`{"maxStateBytes": 1000000}`))
			if r.Failure != nil || !hasWhole(given(r, x)) {
				t.Fatalf("%v: got %.300q", r.Failure, given(r, x))
			}
			equal(t, countPrints(x), 1)
		})
	}
}

func TestNoReaderGetsAStreamThatWasNotKept(t *testing.T) {
	for name, graph := range readers {
		t.Run(name, func(t *testing.T) {
			x := printing(cutShort)
			graph = strings.Replace(graph, `"out.truncated"`, `"out.exitCode"`, 1) // so that the route goes on to read
			r := start(t, graph, oneItem, engine.Options{Executor: x}).is("STREAM_LOST")
			contains(t, r.Failure.Message, "999999999 bytes", "maxStateBytes", "at step 0", "response.maxBytes")
			r.resume(engine.Resumption{}).is("STREAM_LOST")
			equal(t, len(x.work), 1)
		})
	}
}

func TestAnOverrideRaisesEveryPromptLimit(t *testing.T) {
	const limit = `"limits": {"maxPromptBytes": 1000}, `
	for _, graph := range []string{
		limit + readers["prompt"],
		strings.Replace(readers["prompt"], `"type": "agent", `, `"type": "agent", `+limit, 1),
		strings.Replace(readers["subgraph input"], `"name": "inner", `, `"name": "inner", `+limit, 1),
	} {
		x := printing(engine.Reply{Text: long})
		r := start(t, graph, `{}`, engine.Options{Executor: x}).is("PROMPT_BUDGET_EXCEEDED")
		r.resume(limitsOf(`{"maxPromptBytes": 300000}`)).is("completed")
		equal(t, hasWhole(given(r, x)), true)
		equal(t, countPrints(x), 1)
	}
}

func TestAStreamThatNobodyReadsFailsNoRun(t *testing.T) {
	// The route looks at the output, the copy passes it on, and the case that would read it is not reached.
	const graph = `"entry": "print", "limits": {"maxStateBytes": 1000000}, "nodes": {
		"print": {"type": "command", "argv": ["print"], "output": "out", "forEach": {"path": "input.list"}},
		"copy": {"type": "set", "assign": [{"path": "first", "from": "out.0"},
			{"path": "ok", "template": "{{out.99.ok}}"}]}},
		"routes": [{"from": "print", "default": "__end__", "cases": [
			{"when": {"path": "out", "op": "exists"}, "to": "copy"},
			{"when": {"path": "out.0.stdout", "op": "eq", "value": ""}, "to": "__end__"}]}],
			"result": {"paths": ["ok"]}`
	input := `{"list": [` + strings.Repeat("0,", 99) + `0]}`
	for _, reply := range []engine.Reply{
		{Text: long, Stderr: long}, {Text: long[:60_000]}, {Text: strings.Repeat("\x00", 2000)}, cutShort,
	} {
		r := start(t, graph, input, engine.Options{Executor: printing(reply)}).is("completed")
		r.has("ok", `"true"`).has("first.truncated", "true")
		if size := len(bytes.Join(r.log.lines, nil)); size > 2<<20 {
			t.Errorf("the events take %d bytes", size)
		}
	}
}

func TestOnlyTheStreamThatWasCutIsLost(t *testing.T) {
	x := printing(cutShort)
	r := start(t, then(`"read": `+asks("{{out.stderr}} {{out.truncated}}"))+noResult, `{}`, engine.Options{Executor: x})
	r.is("completed")
	equal(t, x.work[1].Prompt, "fine true")
}

func TestTheAuthorsCutStands(t *testing.T) {
	x := printing(cutShort)
	graph := printWith(readers["its object"], `"response": {"maxBytes": 99}`)
	start(t, graph, `{}`, engine.Options{Executor: x}).is("completed")
	contains(t, x.work[1].Prompt, cutShort.Text, `"truncated": true`)
}

func TestAChangeOfGraphMayAcceptTheCut(t *testing.T) {
	graph := `"limits": {"maxStateBytes": 100000}, ` + readers["its object"]
	bounded := graphOf(t, printWith(graph, `"response": {"maxBytes": 20000}`))
	for reply, least := range map[*engine.Reply]int{{Text: long}: 40_000, &cutShort: 0} {
		x := printing(*reply)
		r := start(t, graph, `{}`, engine.Options{Executor: x})
		equal(t, r.Status, engine.Failed)
		r.resume(engine.Resumption{Graph: bounded}).is("completed")
		prompt := x.work[1].Prompt
		contains(t, prompt, "\n[... cut from ", `"truncated": true`)
		equal(t, least <= len(prompt) && len(prompt) < 50_000, true)
		equal(t, countPrints(x), 1)
	}
}

func TestANewGraphReadsWhatTheOldOneDidNot(t *testing.T) {
	old := then(`"read": {"type": "human", "prompt": "Go on?"}, "next": `+asks("nothing")) + noResult
	for _, changed := range []*ir.Graph{
		graphOf(t, strings.Replace(old, "nothing", "{{out.stdout}}", 1)),
		graphOf(t, strings.Replace(old, "Go on?", "{{out.stdout}}", 1)),
	} {
		x := printing(engine.Reply{Text: long})
		r := start(t, old, `{}`, engine.Options{Executor: x}).is("interrupted")
		fork := r.fork(engine.Forking{Step: 1, Graph: changed})
		for _, run := range []*trial{r, fork} {
			x.work = nil
			seen := given(run.resume(engine.Resumption{Graph: changed}).is("interrupted"), x)
			seen += given(run.answer("", "yes").is("completed"), x)
			equal(t, hasWhole(seen), true)
			equal(t, os.RemoveAll(r.options.Files.Dir(engine.Artifacts)), nil) // the fork has its own
		}
	}
}

func TestAStreamWhoseFileIsDamagedIsNotRead(t *testing.T) {
	for _, content := range []string{long[:1000], strings.ToLower(long)} {
		x := printing(engine.Reply{Text: long})
		graph := then(`"read": {"type": "human", "prompt": "Go on?"}, "next": `+asks("{{out.stdout}}")) + noResult
		r := start(t, graph, `{}`, engine.Options{Executor: x})
		files, _ := filepath.Glob(filepath.Join(r.options.Files.Dir(engine.Artifacts), "*"))
		contains(t, r.State().Get("out").Get("stdout").Text(), "cut from 200006 bytes", files[0])
		equal(t, os.WriteFile(files[0], []byte(content), 0o600), nil)
		contains(t, r.answer("", "yes").is("STREAM_LOST").Failure.Message, "cannot be used")
	}
}

// Format 1 cut each stream as response.maxBytes does now, so such a run is made by taking that out of its graph.
func TestAStreamThatAnEarlierReleaseCutIsNotRead(t *testing.T) {
	for response, prompt := range map[string]string{``: "{{out.stdout}}", `,"storage":"artifact"`: "{{out.uri}}"} {
		graph := then(`"read": {"type": "human", "prompt": "Go on?"}, "next": `+asks(prompt)) + noResult
		graph = printWith(graph, `"response": {"maxBytes":65536`+response+`}`)
		x := printing(cutShort)
		r := start(t, graph, `{}`, engine.Options{Executor: x}).is("interrupted")
		r.log.lines[0] = bytes.Replace(r.log.lines[0], []byte(`"maxBytes":65536`), []byte(`"storeOutput":true`), 1)
		equal(t, state.Equal(r.log.replay(t).State(), r.State()), true)
		r.answer("", "yes").is("STREAM_LOST")
		equal(t, len(x.work), 1)
	}
}

func TestAnArtifactHoldsTheWholeOutput(t *testing.T) {
	graph := then(`"read": `+asks("{{out.uri}} {{out.preview}}")) + noResult
	graph = printWith(graph, `"response": {"storage": "artifact"}`)
	x := printing(engine.Reply{Text: long})
	r := start(t, graph, `{}`, engine.Options{Executor: x}).is("completed")
	content, err := os.ReadFile(r.State().Get("out").Get("uri").Text())
	equal(t, err == nil && hasWhole(string(content)), true)
	equal(t, r.State().Get("out").Get("preview").Text(), string(content[:2048]))
	contains(t, x.work[1].Prompt, fmt.Sprintf("%s\n[... cut from %d bytes ...]", content[:2048], len(content)))

	start(t, graph, `{}`, engine.Options{Executor: printing(cutShort)}).is("STREAM_LOST")
	unread := strings.Replace(graph, "{{out.uri}} ", "", 1)
	start(t, unread, `{}`, engine.Options{Executor: printing(cutShort)}).is("completed")
}

func TestJSONIsNeverReadFromACutStream(t *testing.T) {
	const graph = `"entry": "print", "limits": {"maxStateBytes": 100000}, "nodes": {"print":
		{"type": "command", "argv": ["print"], "onError": {"strategy": "continue"}, "response": {"format": "json"%s}}}`
	o := engine.Options{Executor: printing(engine.Reply{Text: "[1,9]", Truncated: true})}
	start(t, fmt.Sprintf(graph, ""), `{}`, o).is("MAX_STATE_BYTES")
	start(t, fmt.Sprintf(graph, `, "maxBytes": 5`), `{}`, o).has("errors.print.code", `"OUTPUT_LIMIT"`)

	x := printing(engine.Reply{Text: state.String(long).String()})
	r := start(t, fmt.Sprintf(graph, ""), `{}`, engine.Options{Executor: x}).is("MAX_STATE_BYTES")
	equal(t, hasWhole(given(r.resume(limitsOf(`{"maxStateBytes": 1000000}`)).is("completed"), x)), true)
	equal(t, countPrints(x), 1)
}

func TestBytesThatAreNotTextReachACommandUnchanged(t *testing.T) {
	const graph = `"entry": "print", "nodes": {
		"print": {"type": "command", "argv": ["{{item}}"], "output": "out", "forEach": {"path": "input.list"}},
		"copy": {"type": "set", "assign": [{"path": "copy", "from": "out.1.stdout"}]},
		"read": {"type": "command", "argv": ["read", "{{out.0.stdout}}"], "stdin": "{{out.0.stdout}}|{{copy}}"}},
		"edges": [{"from": "print", "to": "copy"}, {"from": "copy", "to": "read"}],
		"result": {"paths": ["copy"]}`
	x := saying(func(w *engine.Work) string { return map[string]string{"a": "caf\xe9", "b": "caf\xe8"}[w.Argv[0]] })
	r := start(t, graph, `{"list": ["a", "b"]}`, engine.Options{Executor: x}).is("completed")
	r.has("out.0.truncated", "false")
	equal(t, x.work[2].Stdin, "caf\xe9|caf\xe8")
	equal(t, x.work[2].Argv[1], "caf\xe9")
	equal(t, r.Result().Get("copy").Text(), "caf\uFFFD")
}

func TestARunWithNoFilesLeavesNoStreamBehind(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	o := engine.Options{Executor: printing(engine.Reply{Text: long})}
	run, err := engine.Start(t.Context(), graphOf(t, readers["result"]), engine.Launch{}, o)
	equal(t, err == nil && hasWhole(run.Result().String()), true)
	left, _ := os.ReadDir(temp)
	equal(t, len(left), 0)
}

func TestAnAgentIsToldWhatItsChannelLeavesOut(t *testing.T) {
	const graph = `"entry": "a", "edges": [{"from": "a", "to": "b"}],
		"initialState": {"messages": [{"role": "user", "content": "first"}]},
		"nodes": {"a": {"type": "agent", "prompt": "ask", "context": {"mode": "shared", "capture": %q}},
		"b": {"type": "agent", "prompt": "go", "context": {"mode": "shared", "maxPromptBytes": %d}}}`
	for _, c := range []struct {
		capture string
		room    int
		want    []string
	}{
		{"assistant-only", 65536, []string{"\n[... cut from 10000 bytes ...]\n"}},
		{"compact", 10020, []string{"Of the 2 messages in this conversation, the oldest 1 are left out"}},
		{"compact", 5000, []string{"The start of the newest message is left out", "the oldest 1"}},
	} {
		x := saying(func(*engine.Work) string { return long[:10_000] })
		start(t, fmt.Sprintf(graph, c.capture, c.room), `{}`, engine.Options{Executor: x}).is("completed")
		contains(t, x.work[1].Prompt, c.want...)
		equal(t, strings.Contains(x.work[0].Prompt, "left out"), false)
	}
}

func TestTheErrorOfACommandSaysThatItsOutputIsCut(t *testing.T) {
	o := engine.Options{Executor: printing(engine.Reply{Stderr: long + "last", ExitCode: 1})}
	contains(t, start(t, readers["prompt"], `{}`, o).is("COMMAND_FAILED").Failure.Message, "only the end", "last")
}
