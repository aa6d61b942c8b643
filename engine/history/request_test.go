package history_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestRequestIsWhatTheExecutorGot(t *testing.T) {
	printed := strings.Repeat("caf\xe9 and so on\n", 20_000)
	r := newRecording(t)
	r.answer = func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		if w.Instance == "print" {
			return engine.Reply{Text: printed}, nil
		}
		return engine.Reply{Text: "ok", Value: state.Int(1)}, nil
	}
	r.start(t.Context(), `"entry": "print", "initialState": {"list": ["x", "y"]}, "nodes": {
		"print": {"type": "command", "argv": ["print"], "output": "printed"},
		"pipe": {"type": "command", "argv": ["pipe", "{{item}}"], "forEach": {"path": "list"},
			"stdin": "{{item}}: {{printed.stdout}}", "cwd": "in/{{item}}", "env": {"N": "{{itemIndex}}"}},
		"sub": {"type": "graph", "input": {"text": "printed.stdout"}, "graph": {
			"schemaVersion": 2, "name": "inner", "schedule": "ready", "entry": "ask", "nodes": {
				"ask": {"type": "agent", "prompt": "Well?", "cwd": "docs"},
				"call": {"type": "call", "source": "def f(**args): return 1",
					"args": {"text": "input.text", "said": "outputs.ask"}}},
			"edges": [{"from": "ask", "to": "call"}]}},
		"erase": {"type": "set", "assign": [{"path": "printed", "value": 0}]}},
		"edges": [{"from": "print", "to": ["pipe", "sub"]}, {"from": ["pipe", "sub"], "to": "erase"}]`, state.Object())

	equal(t, "how much work there was", len(r.work), 5)
	for in, w := range r.work {
		request := r.request(in)
		equal(t, string(in), fmt.Sprint(request.Prompt, request.System, request.Model, request.Argv, request.Env),
			fmt.Sprint(w.Prompt, w.System, w.Model, w.Argv, w.Env))
		equal(t, "its stdin", request.Stdin, w.Stdin)
		equal(t, "its cwd", request.Cwd, w.Cwd)
		equal(t, "its arguments", request.Args.String(), w.Args.String())
		equal(t, "its digest", request.Digest, w.Digest(r.files.Dir(engine.Artifacts), ""))
	}
	equal(t, "the stdin of an item", r.request("pipe[1]").Stdin, "y: "+printed)
	if stored := len(bytes.Join(r.lines, nil)); stored > len(printed)/10 {
		t.Errorf("the events take %d bytes, for a stream of %d that three attempts read", stored, len(printed))
	}

	// Without the stream's file, the record says what it lacks and names nothing.
	r.check(os.RemoveAll(r.files.Dir(engine.Artifacts)))
	for _, a := range r.attempts() {
		if a.Instance == "pipe[0]" {
			request, err := a.Request(r.files)
			equal(t, "the error", engine.HasCode(err, engine.CodeStreamLost), true)
			equal(t, "what is left", fmt.Sprint(request.Argv, request.Stdin, request.Digest), "[pipe x]")
		}
	}
}

// digestOf runs a node "n" after one that leaves an artifact, in a run and a folder of its own.
func digestOf(t *testing.T, node string) string {
	r := newRecording(t)
	r.answer = func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		return engine.Reply{Text: "{}", Value: state.Object()}, nil
	}
	r.start(t.Context(), `"entry": "save", "edges": [{"from": "save", "to": "n"}], "nodes": {
		"save": {"type": "agent", "prompt": "Write", "output": "file", "response": {"storage": "artifact"}},
		"n": `+node+`}`, state.Object())
	return r.request("n").Digest
}

func TestDigestIsOfWhatWasGiven(t *testing.T) {
	for base, changes := range map[string][]string{
		`{"type": "agent", "prompt": "Read {{file.uri}}"}`: {
			`{"prompt": "Read {{file.uri}}!"}`, `{"systemPrompt": "Be brief"}`, `{"model": "other/model"}`,
			`{"thinking": "high"}`, `{"tools": ["read"]}`, `{"cwd": "docs"}`, `{"loadSkills": true}`,
			`{"response": {"schema": {"type": "object"}}}`,
		},
		`{"type": "command", "argv": ["cat", "{{file.uri}}"], "stdin": "{{file}}", "env": {"KEY": "a"}}`: {
			`{"argv": ["cat{{file.uri}}"]}`, `{"argv": ["cat", "{{file.uri}}", ""]}`, `{"stdin": "{{file}}."}`,
			`{"env": {"KEY": "b"}}`, `{"cwd": "docs"}`,
		},
		`{"type": "call", "source": "def f(**args): return 1", "args": {"f": "file"}}`: {
			`{"source": "def f(**args): return 2"}`, `{"args": {"g": "file"}}`, `{"args": {"f": "file.uri"}}`,
		},
	} {
		changed := func(change string) string {
			node := state.MustParse(base)
			for key, v := range state.MustParse(change).Members() {
				node = node.With(key, v)
			}
			return digestOf(t, node.String())
		}
		seen := map[string]string{digestOf(t, base): base}
		const harmless = `{"retry": {"maxAttempts": 3}, "limits": {"timeoutMs": 90000}, "title": "T", "output": "o"}`
		equal(t, "in another run, with other limits", seen[changed(harmless)], base)
		for _, change := range changes {
			digest := changed(change)
			equal(t, "what has the digest of "+change, seen[digest], "")
			seen[digest] = change
		}
	}
}

func TestDigestCoversTheThread(t *testing.T) {
	digestAfter := func(said string) string {
		r := newRecording(t)
		r.answer = func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
			return engine.Reply{Text: "ok"}, os.WriteFile(w.Conversation, []byte(said), 0o600)
		}
		const node = `{"type": "agent", "prompt": "Go on", "context": {"mode": "thread", "threadKey": "t"}}`
		r.start(t.Context(), `"entry": "a", "edges": [{"from": "a", "to": "b"}],
			"nodes": {"a": `+node+`, "b": `+node+`}`, state.Object())
		return r.request("b").Digest
	}
	equal(t, "after the same", digestAfter("yes"), digestAfter("yes"))
	equal(t, "whether it is the same after another", digestAfter("yes") == digestAfter("nay"), false)
}

func TestSecretsOfANodeAreHidden(t *testing.T) {
	r := newRecording(t).start(t.Context(), `"entry": "n", "nodes": {"n": {"type": "command", "argv": ["x"], "env": {
		"GH_TOKEN": "{{input.s}}", "api_key": "s", "DB_PASS": "s", "DB": "postgres://me:s@db/x",
		"KEYBOARD": "de", "PATH": "/bin", "SITE": "https://me@db/x"}}}`, state.MustParse(`{"s": "s"}`))
	equal(t, "env", strings.Join(r.request("n").Env, " "),
		"GH_TOKEN=[hidden] api_key=[hidden] DB_PASS=[hidden] DB=[hidden] KEYBOARD=de PATH=/bin SITE=https://me@db/x")
}
