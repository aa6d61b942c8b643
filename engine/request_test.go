package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/work"
)

func TestPrompt(t *testing.T) {
	agent := saying(func(*engine.Work) string { return `{"ok": true}` })
	start(t, `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "Do {{input.task}}",
		"systemPrompt": "Mind {{input.n}}", "description": "the doer",
		"purpose": "reviewer", "readOnly": true, "reads": ["input.task", "input.o", "absent"],
		"response": {"format": "json"}}}`,
		`{"task": "{{input.n}} <$(x)>", "n": 1e21, "o": [1]}`, engine.Options{Executor: agent}).
		has("outputs.a", `{"ok":true}`)
	equal(t, agent.work[0].Prompt, "Do {{input.n}} <$(x)>\n\n"+
		"Values from the graph's state, by path:\n{\n  \"input.o\": [\n    1\n  ]\n}\n\n"+
		"Reply with exactly one JSON value, and no text around it.")
	contains(t, agent.work[0].System, `"a"`, "the doer", "reviewer", "read-only", "\n\nMind 1e+21")
}

func TestSharedChannel(t *testing.T) {
	const graph = `"entry": "a", "edges": [{"from": "a", "to": "between"}, {"from": "between", "to": "b"}],
		"initialState": {"messages": [{"role": "user", "content": "first"}]}, "nodes": {
		"a": {"type": "agent", "prompt": "ask", "context": {"mode": "shared", %s}},
		"between": {"type": "set", "assign": [%s]},
		"b": {"type": "agent", "prompt": %q, "context": {"mode": "shared", "capture": "none"%s}}}`
	const nothing, compact = `{"path": "x", "value": 1}`, `"capture": "compact"`
	for _, c := range []struct{ context, assign, prompt, reader, want string }{
		{compact, nothing, "go", "", "[user]\nfirst\n\n[assistant a]\nANSWER"},
		{compact, nothing, "{{outputs}}", "",
			"[user]\nfirst\n\n[assistant a]\nThe output of a is at outputs.a. It is shown elsewhere in this prompt."},
		{compact + `, "maxStoredMessages": 1`, `{"path": "outputs.a", "mode": "unset"}`, "go", "",
			"[assistant a]\nThe output of a is at outputs.a. That value is gone."},
		{compact, `{"path": "outputs.a", "value": [1]}`, "go", `, "maxMessages": 1`,
			"[assistant a]\nThe output of a is at outputs.a. That value has changed since."},
		{`"capture": "assistant-only", "maxMessageBytes": 5`, nothing, "go", `, "maxPromptBytes": 24`,
			"[assistant a]\nAN…"},
		{compact, nothing, "go", `, "maxPromptBytes": 19`, "[assistant a]\n…ER"},
		{`"capture": "full"`, nothing, "go", "",
			"[user]\nfirst\n\n[user a]\nask\n\n[tool ls]\nfiles\n\n[assistant a]\nANSWER"},
		{`"capture": "none"`, nothing, "go", "", "[user]\nfirst"},
	} {
		agent := &fake{answer: func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
			return engine.Reply{Text: "ANSWER",
				Messages: []work.Message{{Role: "tool", Name: "ls", Content: "files"}}}, nil
		}}
		start(t, fmt.Sprintf(graph, c.context, c.assign, c.prompt, c.reader), `{}`, engine.Options{Executor: agent}).
			is("completed")
		contains(t, agent.work[1].Prompt, "<shared-conversation>\n"+c.want+"\n</shared-conversation>\n\n")
	}
	start(t, fmt.Sprintf(graph, compact, `{"path": "messages", "value": 3}`, "go", ""), `{}`,
		engine.Options{Executor: echo()}).is("SHARED_CONTEXT_INVALID")
}

func TestCommand(t *testing.T) {
	const graph = `"entry": "a", "nodes": {"a": {"type": "command", "argv": ["ls", "{{input.files}}", "-x={{input.n}}"],
		"env": {"N": "{{input.n}}"}%s}}`
	const input = `{"files": ["a b", "$(c)"], "n": 1}`
	command := &fake{answer: func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "[2]\n", Stderr: "bad", ExitCode: 3}, nil
	}}
	o := engine.Options{Executor: command}
	contains(t, start(t, fmt.Sprintf(graph, ""), input, o).is("COMMAND_FAILED").Failure.Message,
		"exited with code 3: bad")
	equal(t, fmt.Sprintf("%q", slices.Concat(command.work[0].Argv, command.work[0].Env)),
		`["ls" "a b" "$(c)" "-x=1" "N=1"]`)
	start(t, fmt.Sprintf(graph, `, "allowFailure": true`), input, o).
		has("outputs.a", `{"exitCode":3,"ok":false,"stdout":"[2]\n","stderr":"bad","truncated":false}`)
	start(t, fmt.Sprintf(graph, `, "allowFailure": true, "response": {"format": "json"}`), input, o).
		has("outputs.a", `[2]`)
	optional := `"inputSchema": {"properties": {"files": {}}}, ` + fmt.Sprintf(graph, "")
	contains(t, start(t, optional, `{"n": 1}`, o).is("MISSING_PATH").Failure.Message, "{{input.files}}")
}

func TestResponseRules(t *testing.T) {
	for _, c := range [][3]string{
		{`{"maxBytes": 3}`, "four", "OUTPUT_LIMIT"},
		{`{"format": "json"}`, "no", "AGENT_EXECUTION_ERROR"},
		{`{"schema": {"type": "integer"}}`, `"7"`, "INVALID_OUTPUT"},
		{`{"schema": {"type": "integer"}}`, `7`, "completed"},
	} {
		agent := saying(func(*engine.Work) string { return c[1] })
		start(t, `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "a", "response": `+c[0]+`}}`, `{}`,
			engine.Options{Executor: agent}).is(c[2])
	}
}

func FuzzInstance(f *testing.F) {
	f.Add(`a/b[1]\`, "[", 3)
	f.Fuzz(func(t *testing.T, outer, inner string, index int) {
		if outer == "" || inner == "" || index < 0 || strings.ToValidUTF8(outer+inner, "") != outer+inner {
			return
		}
		got := engine.Instance("").Child(outer).Item(index).Child(inner).Segments()
		if !slices.Equal(got, []event.Segment{{ID: outer, Index: index}, {ID: inner, Index: -1}}) {
			t.Fatalf("got %v", got)
		}
	})
}
