package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// logging returns nodes that each add their id to the list at "log".
func logging(ids string) string {
	var nodes []string
	for id := range strings.FieldsSeq(ids) {
		nodes = append(nodes, fmt.Sprintf(`%q: {"type": "set", "assign": [{"path": "log", "value": %[1]q}]}`, id))
	}
	return `"reducers": {"log": "append"}, "nodes": {` + strings.Join(nodes, ",") + `}`
}

func TestJoins(t *testing.T) {
	graph := logging("s a b1 b2 c join") + `, "entry": "s",
		"routes": [{"from": "s", "cases": [{"when": {"path": "input.both", "op": "truthy"}, "to": ["a", "b1"]},
			{"when": {"path": "input.c", "op": "truthy"}, "to": "c"}], "default": "a"}],
		"edges": [{"from": "b1", "to": "b2"}, {"from": ["a", "b2", "c"], "to": "join"%s}]`
	active := fmt.Sprintf(graph, `, "wait": "active"`)
	start(t, active, `{}`, engine.Options{}).has("log", `["s","a","join"]`)
	start(t, active, `{"both": true}`, engine.Options{}).has("log", `["s","a","b1","b2","join"]`)

	r := start(t, fmt.Sprintf(graph, ""), `{}`, engine.Options{}).is("completed").has("log", `["s","a"]`)
	equal(t, r.Warnings()[0], engine.Warning{Code: "JOIN_NOT_REACHED",
		Message: `the join before join never fired: "b2", "c" did not run`})
}

func TestNestedActiveJoinsInALoop(t *testing.T) {
	start(t, logging("s a b x inner outer")+`, "entry": "s",
		"routes": [{"from": "s", "cases": [{"when": {"path": "never", "op": "exists"}, "to": "b"}],
			"default": ["a", "x"]},
		           {"from": "outer", "cases": [{"when": {"path": "log.5", "op": "exists"}, "to": "__end__"}],
			"default": "s"}],
		"edges": [{"from": ["inner", "x"], "to": "outer", "wait": "active"},
			{"from": ["a", "b"], "to": "inner", "wait": "active"}]`,
		`{}`, engine.Options{}).has("log", `["s","a","x","inner","outer","s","a","x","inner","outer"]`)
}

const unevenDAG = `"schedule": "ready", "entry": ["slow", "fast"], "reducers": {"all": "collect"}, "nodes": {
	"slow": {"type": "agent", "prompt": "10s", "output": "all"},
	"fast": {"type": "agent", "prompt": "1s", "onError": {"strategy": "continue"}},
	"next": {"type": "agent", "prompt": "9s{{all}}", "output": "all"},
	"last": {"type": "agent", "prompt": "1s"},
	"anyway": {"type": "agent", "prompt": "0s"}},
	"edges": [{"from": "fast", "to": "next"}, {"from": "slow", "to": "last"}, {"from": "next", "to": "last"},
		{"from": ["slow", "next"], "to": "anyway", "wait": "active"}]`

// sleeper takes as long as its prompt says, and fails the first try of one instance.
func sleeper(flaky engine.Instance) *fake {
	return &fake{answer: func(ctx context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		d, err := time.ParseDuration(w.Prompt)
		if err != nil || w.Instance == flaky && w.Try == 1 {
			return engine.Reply{}, errors.New("scripted failure")
		}
		return engine.Reply{Text: string(w.Instance)}, sleep(ctx, d)
	}}
}

func TestReady(t *testing.T) {
	simulated(t, "a run takes its critical path, and a node sees only its ancestors", func(t *testing.T) {
		began := time.Now()
		r := start(t, unevenDAG, `{}`, engine.Options{Executor: sleeper("")}).is("completed").
			has("all", `["slow","next"]`)
		equal(t, time.Since(began), 11*time.Second)
		equal(t, r.Step(), 5)
	})
	simulated(t, "descendants of a handled failure are skipped, and can be retried", func(t *testing.T) {
		agent := sleeper("fast")
		r := start(t, unevenDAG, `{}`, engine.Options{Executor: agent}).is("completed")
		r.has("errors.next", `{"code":"SKIPPED","because":["fast"]}`).has("errors.last.because", `["next"]`)
		equal(t, agent.take(), "anyway fast slow")
		r.retry().is("completed").has("errors", "null")
		equal(t, agent.take(), "fast last next")
	})
	simulated(t, "a fork's edit overrides what was committed", func(t *testing.T) {
		r := start(t, unevenDAG, `{}`, engine.Options{Executor: sleeper("")})
		edit := engine.Write{Path: state.Path{"outputs", "fast"}, Value: state.Int(7)}
		r.fork(engine.Forking{Step: 1, Edits: []engine.Write{edit}}).resume(engine.Resumption{}).is("completed").
			has("outputs.fast", "7")
	})
}

const eachBuild = `"entry": "build", "nodes": {"build": {"type": "graph",
	"forEach": {"path": "input.items", "as": "part"}, "input": {"part": "part"},
	"onError": {"strategy": "continue"}, "graph": {"schemaVersion": 2, "name": "inner", "entry": "make",
		"result": {"paths": ["outputs.test"]},
		"nodes": {"make": {"type": "agent", "prompt": "0s"}, "a/sk": {"type": "human", "prompt": "ok?"},
			"test": {"type": "agent", "prompt": "0s"}},
		"routes": [{"from": "make", "cases": [{"when": {"path": "input.part", "op": "eq", "value": "risky"},
			"to": "a/sk"}], "default": "test"}],
		"edges": [{"from": "a/sk", "to": "test"}]}}}`

func TestForEach(t *testing.T) {
	agent := sleeper("build[2]/test")
	r := start(t, eachBuild, `{"items": ["risky", "b", "c"]}`, engine.Options{Executor: agent}).is("interrupted")
	equal(t, agent.take(), "build[0]/make build[1]/make build[1]/test build[2]/make build[2]/test")
	r.answer(`build[0]/a\/sk@1`, "yes").is("completed").has("outputs.build.0", `{"outputs":{"test":"build[0]/test"}}`)
	r.has("outputs.build.2", `{"item":"c","error":{"code":"PROCESS_ERROR","retryable":true,"attempts":1}}`)
	contains(t, r.Warnings()[0].Message, "1 of 3 items")

	agent.take()
	r.retry().
		has("outputs.build.2.outputs.test", `"build[2]/test"`)
	equal(t, agent.take(), "build[2]/test")

	start(t, eachBuild, `{"items": []}`, engine.Options{Executor: agent}).has("outputs.build", `[]`)
	for _, items := range []string{`"text"`, `[` + strings.Repeat("0,", 1000) + `0]`} {
		start(t, eachBuild, `{"items": `+items+`}`, engine.Options{Executor: agent}).
			has("errors.build.code", `"FOR_EACH_INVALID"`)
	}
}

func TestRefusalsComeBeforeAnyWork(t *testing.T) {
	for _, c := range []struct{ members, code, cause string }{
		{`"nodes": {"a": {"type": "call", "function": "onee"}}`, "UNKNOWN_FUNCTION",
			`node "a" calls the unknown function "onee"; this program has: one`},
		{`"nodes": {"a": {"type": "agent", "prompt": "a"}}`, "NO_EXECUTOR", "agent nodes"},
		{`"nodes": {"a": {"type": "call", "function": "one"}}, "inputSchema": {"required": ["task"]}`, "INVALID_INPUT",
			"task"},
	} {
		log := &memoryLog{}
		_, err := engine.Start(t.Context(), graphOf(t, `"entry": "a", `+c.members), engine.Launch{},
			engine.Options{Store: log, Functions: one})
		refused(t, err, c.code, c.cause)
		equal(t, len(log.lines), 0)
	}
}

func TestPanicFailsTheNode(t *testing.T) {
	functions := map[string]engine.Function{"f": {Call: func(context.Context, *engine.Work) (state.Value, error) {
		panic("oops")
	}}}
	r := start(t, `"entry": "a", "nodes": {"a": {"type": "call", "function": "f"}}`, `{}`,
		engine.Options{Functions: functions})
	contains(t, r.is("CALL_FAILED").Failure.Message, "oops")
}

func TestSlowPatternFailsTheRun(t *testing.T) {
	start(t, logging("a")+`, "entry": "a", "routes": [{"from": "a",
		"cases": [{"when": {"path": "input.s", "op": "matches", "value": "^(a|a?)+\\1b$"}, "to": "a"}]}]`,
		`{"s": "`+strings.Repeat("a", 64)+`cb"}`, engine.Options{}).is("CONDITION_ERROR")
}

// A ledger records what is asked of workspaces.
type ledger struct {
	mu     sync.Mutex
	calls  []string
	refuse error
}

func (l *ledger) note(what string, w *engine.Workspace) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, id, _ := strings.Cut(w.ID, "/")
	l.calls = append(l.calls, fmt.Sprint(what, " ", id, w.Scope))
}

func (*ledger) Check(context.Context, string) error { return nil }

func (l *ledger) Open(_ context.Context, w *engine.Workspace) (string, error) {
	l.note("open", w)
	return "/copy", nil
}

func (l *ledger) Close(_ context.Context, w *engine.Workspace, ok bool) (state.Value, error) {
	l.note(fmt.Sprint("close ", ok), w)
	return state.MustParse(`{"patch": "kept"}`), l.refuse
}

func TestAWorkspaceReportsTheToolsOfEveryAttemptInsideIt(t *testing.T) {
	agent := &fake{answer: func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		if w.Try == 1 {
			return engine.Reply{Tools: []string{"bash", "read"}}, engine.Failf(engine.CodeAgentFailed, "overloaded")
		}
		return engine.Reply{Text: "done", Tools: []string{"read", "edit"}}, nil
	}}
	r := start(t, `"entry": "g", "nodes": {"g": {"type": "graph", "workspace": {"mode": "keep", "output": "changes"},
		"graph": {"schemaVersion": 2, "name": "inner", "entry": "a",
			"nodes": {"a": {"type": "agent", "prompt": "a"}}}}}`,
		`{}`, engine.Options{Executor: agent, Workspaces: &ledger{}})
	r.is("AGENT_FAILED").resume(engine.Resumption{}).has("changes.tools", `["bash","read","edit"]`)
}

func TestWorkspaces(t *testing.T) {
	const workspace = `"workspace": {"mode": "publish", "scope": ["*/{{input.dir}}"], "output": "changes"}`
	agent, spaces := echo(), &ledger{}
	r := start(t, `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "a", `+workspace+`}}`, `{"dir": "x*"}`,
		engine.Options{Executor: agent, Workspaces: spaces})
	equal(t, agent.work[0].Dir, "/copy")
	r.crash(engine.NodeHeld, "a").resume(engine.Resumption{}).has("changes", `{"patch":"kept"}`).
		has("outputs.a", `"re: a"`)
	equal(t, agent.take(), "a")
	equal(t, strings.Join(spaces.calls, "; "), `open a/1[*/x\*]; close true a/1[*/x\*]; close true a/1[*/x\*]`)

	spaces.refuse = engine.Failf(engine.CodeScopeViolation, "out of scope")
	r.crash(engine.NodeHeld, "a").resume(engine.Resumption{}).is("SCOPE_VIOLATION")

	spaces = &ledger{}
	r = start(t, `"entry": "g", "nodes": {"g": {"type": "graph", `+workspace+
		`, "graph": {"schemaVersion": 2, "name": "inner", "entry": "a",
		"nodes": {"a": {"type": "agent", "prompt": "0s"}}}}}`, `{"dir": "d"}`,
		engine.Options{Executor: sleeper("g/a"), Workspaces: spaces})
	equal(t, r.is("PROCESS_ERROR").Failure.Patch, "kept")
	r.resume(engine.Resumption{}).is("completed")
	equal(t, strings.Join(spaces.calls, "; "),
		`open g/1[*/d]; close false g/1[*/d]; open g/1[*/d]; close true g/1[*/d]`)
}

func TestBrokenJSONIsNoAnswer(t *testing.T) {
	r := start(t, `"entry": "h", "nodes": {"h": {"type": "human", "prompt": "?", "output": "result"}}`, `{}`,
		engine.Options{})
	for _, slip := range []string{`{"a": 1`, `{a: 1}`, `{"a": 1, "a": 2}`, `["a",]`,
		strings.Repeat("[", 300) + strings.Repeat("]", 300)} {
		refused(t, r.try(engine.Resumption{Answers: []engine.Answer{{Text: slip}}}), "INVALID_ANSWER",
			"looks like JSON")
	}
	for _, words := range []string{"{{name}}", "{braces}", "[1] is best", "[[page]]", `"Yes," she said`} {
		got, err := r.Gates()[0].Accept(engine.Answer{Text: words})
		equal(t, err, nil)
		equal(t, got.Text(), words)
	}
}
