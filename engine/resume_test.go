package engine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestOnlyFailedWorkRunsAgain(t *testing.T) {
	agent := saying(func(w *engine.Work) string {
		if (w.Prompt == "7" || w.Prompt == "93") && w.Try <= 5 {
			return "!REQUEST_REFUSED"
		}
		return w.Prompt
	})
	r := start(t, `"entry": "a", "limits": {"maxConcurrency": 100},
		"nodes": {"a": {"type": "agent", "prompt": "{{itemIndex}}", "forEach": {"path": "input.items"}}}`,
		`{"items": [`+strings.Repeat("0,", 99)+`0]}`, engine.Options{Executor: agent})
	contains(t, r.is("REQUEST_REFUSED").Failure.Message, `node "a[7]" failed: scripted failure (1 more`)
	equal(t, len(strings.Fields(agent.take())), 100)
	for range 5 {
		r.resume(engine.Resumption{})
		equal(t, agent.take(), "a[7] a[93]")
	}
	equal(t, r.is("completed").has("outputs.a.93", `"93"`).Summary().NodeRuns, 1)
}

func TestSyncComesBeforeEffects(t *testing.T) {
	log := &memoryLog{}
	call := func(context.Context, *engine.Work) (state.Value, error) {
		if log.synced != len(log.lines) {
			return state.Value{}, errors.New("the start is not durable")
		}
		return state.Int(1), nil
	}
	functions := map[string]engine.Function{"one": {Effects: true, Call: call}}
	run, err := engine.Start(t.Context(), loopOf(callTick, 50), engine.Launch{},
		engine.Options{Store: log, Functions: functions})
	equal(t, err, nil)
	equal(t, run.Status, engine.Completed)
	equal(t, log.syncs, 51) // one covers a result, its commit and the next start

	for _, node := range []string{setTick, callTick} {
		log = &memoryLog{}
		_, err = engine.Start(t.Context(), loopOf(node, 5000), engine.Launch{},
			engine.Options{Store: log, Functions: one})
		equal(t, err, nil)
		equal(t, log.syncs, 1)
	}
}

func TestCommandThatWasCutOff(t *testing.T) {
	graph := `"entry": "a", "nodes": {"a": {"type": "command", "argv": ["deploy"]%s}}`
	command := echo()
	r := start(t, fmt.Sprintf(graph, ""), `{}`, engine.Options{Executor: command})
	r.crash(engine.NodeStarted, "a").resume(engine.Resumption{}).is("OUTCOME_UNKNOWN")
	equal(t, command.take(), "a")
	r.resume(engine.Resumption{}).is("completed")

	for _, safe := range []string{`, "readOnly": true`, `, "idempotent": true`} {
		start(t, fmt.Sprintf(graph, safe), `{}`, engine.Options{Executor: command}).crash(engine.NodeStarted, "a").
			resume(engine.Resumption{}).is("completed")
	}

	command = echo()
	r = start(t, fmt.Sprintf(graph, ""), `{}`, engine.Options{Executor: command, Collects: true})
	r.crash(engine.NodeStarted, "a").resume(engine.Resumption{}).is("completed")
	equal(t, command.work[1].ID, command.work[0].ID)
	equal(t, command.work[1].Continued && command.work[1].Unsafe, true)
}

func TestUnavailableExecutorLeavesTheAttemptOpen(t *testing.T) {
	agent := saying(func(w *engine.Work) string {
		return map[bool]string{false: "!EXECUTOR_UNAVAILABLE", true: "ok"}[w.Continued]
	})
	start(t, twoAgents, `{}`, engine.Options{Executor: agent}).is("EXECUTOR_UNAVAILABLE").resume(engine.Resumption{}).
		has("outputs.a", `"ok"`)
}

const twoGates = `"entry": ["ok", "size"], "edges": [{"from": ["ok", "size"], "to": "ok"}], "nodes": {
	"ok": {"type": "human", "kind": "confirm", "prompt": "Ship {{input.task}}?"},
	"size": {"type": "human", "kind": "select", "options": ["1.0", "2"], "prompt": "Which?"}}`

func TestGates(t *testing.T) {
	r := start(t, twoGates, `{"task": "it"}`, engine.Options{}).is("interrupted")
	equal(t, r.Gates()[0].Prompt, "Ship it?")
	try := func(gate, text string) error {
		return r.try(engine.Resumption{Answers: []engine.Answer{{Gate: gate, Text: text}}})
	}
	events := len(r.log.lines)
	refused(t, try("", "yes"), "UNKNOWN_GATE", "ok@1, size@1")
	refused(t, try("ok", "maybe"), "INVALID_ANSWER", "maybe")
	refused(t, try("size", "1"), "INVALID_ANSWER", `["1.0","2"]`)
	equal(t, len(r.log.lines), events)

	r.answer("ok@1", " Approve ").is("interrupted").answer("", "1.0").is("interrupted").
		has("outputs", `{"ok":true,"size":"1.0"}`)
	refused(t, try("ok@1", "no"), "UNKNOWN_GATE", "ok@2")
	equal(t, r.answer("ok@2", "n").is("completed").has("outputs.ok", "false").Summary().NodeRuns, 3)
	refused(t, try("", "no"), "UNKNOWN_GATE", "completed")
}

func TestGateExpiry(t *testing.T) {
	const graph = `"entry": "a", "nodes": {"a": {"type": "human", "prompt": "a", "limits": {"timeoutMs": 60000},
		"onError": {"strategy": "continue"}}}`
	simulated(t, "in time", func(t *testing.T) {
		r := start(t, graph, `{}`, engine.Options{})
		time.Sleep(time.Minute)
		r.answer("", "x").has("outputs.a", `"x"`)
	})
	simulated(t, "late", func(t *testing.T) {
		r := start(t, graph, `{}`, engine.Options{})
		time.Sleep(time.Minute + time.Millisecond)
		r.answer("", "x").has("outputs", "null").has("errors.a.code", `"GATE_EXPIRED"`)
	})
	simulated(t, "while asking", func(t *testing.T) {
		start(t, graph, `{}`, engine.Options{Ask: func(ctx context.Context, _ engine.Gate) (engine.Answer, error) {
			return engine.Answer{}, sleep(ctx, time.Hour)
		}}).is("completed").has("errors.a.code", `"GATE_EXPIRED"`)
	})
}

func TestAsking(t *testing.T) {
	answers := []string{"maybe", "yes"}
	ask := func(context.Context, engine.Gate) (a engine.Answer, err error) {
		if len(answers) == 0 {
			return a, errors.New("dismissed")
		}
		a.Text, answers = answers[0], answers[1:]
		return a, nil
	}
	r := start(t, twoGates, `{"task": "it"}`, engine.Options{Ask: ask})
	equal(t, len(r.is("interrupted").Gates()), 1)
	equal(t, r.Gates()[0].ID, "size@1")
}

// diarist adds its prompt to its conversation, and replies with all of that.
func diarist() *fake {
	return &fake{answer: func(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
		known, err := os.ReadFile(w.Conversation)
		if err == nil && int64(len(known)) == w.Offset {
			known = append(known, w.Prompt...)
			err = os.WriteFile(w.Conversation, known, 0o600)
		}
		return engine.Reply{Text: string(known)}, err
	}}
}

const threadChain = `"entry": "a", "edges": [{"from": "a", "to": "b"}, {"from": "b", "to": "c"},
	{"from": "c", "to": "d"}], "nodes": {
	"a": {"type": "agent", "prompt": "A", "context": {"mode": "thread", "threadKey": "k"}},
	"b": {"type": "agent", "prompt": "B{{x}}", "context": {"mode": "thread", "threadKey": "k"}},
	"c": {"type": "agent", "prompt": "C", "response": {"storage": "artifact"}},
	"d": {"type": "agent", "prompt": "D", "context": {"mode": "thread", "threadKey": "k"}}}`

func TestThreads(t *testing.T) {
	agent := diarist()
	r := start(t, threadChain, `{}`, engine.Options{Executor: agent}).has("outputs.d", `"ABD"`).
		has("outputs.c.preview", `"C"`)

	edit := engine.Write{Path: state.Path{"x"}, Value: state.String("!")}
	fork := r.fork(engine.Forking{Step: 1, Edits: []engine.Write{edit}})
	equal(t, fork.Parent, r.ID)
	fork.resume(engine.Resumption{}).has("outputs.d", `"AB!D"`)

	agent.take()
	first := r.crash(engine.NodeStarted, "d").log.replay(t).Checkpoint().Threads["k"].Conversation.ID
	r.resume(engine.Resumption{}).has("outputs.d", `"ABD"`)
	if w := agent.work[0]; !w.Continued || strings.Contains(w.Conversation, first) {
		t.Fatalf("the attempt did not continue in a copy: %+v", w)
	}

	equal(t, os.RemoveAll(r.options.Files.Dir(engine.Threads)), nil)
	r.crash(engine.NodeFinished, "c").resume(engine.Resumption{}).is("THREAD_SESSION_MISSING")
}

func TestForkOwnsItsArtifacts(t *testing.T) {
	r := start(t, threadChain, `{}`, engine.Options{Executor: diarist()})
	fork := r.fork(engine.Forking{Step: 3})
	equal(t, os.RemoveAll(filepath.Dir(r.options.Files.Dir(engine.Artifacts))), nil)
	fork.resume(engine.Resumption{}).has("outputs.d", `"ABD"`)
	content, err := os.ReadFile(fork.State().Get("outputs").Get("c").Get("uri").Text())
	equal(t, err, nil)
	equal(t, string(content), "C")

	_, err = engine.Replay(fork.log.events(), 5)
	refused(t, err, "INVALID_STEP", "0 to 4")
}

func TestChangedGraph(t *testing.T) {
	agent := saying(func(w *engine.Work) string {
		return map[string]string{"a": "1", "b": "!OUTPUT_LIMIT", "better": "2"}[w.Prompt]
	})
	r := start(t, twoAgents, `{}`, engine.Options{Executor: agent}).is("OUTPUT_LIMIT")
	renamed := graphOf(t, strings.ReplaceAll(twoAgents, `"a"`, `"c"`))
	refused(t, r.try(engine.Resumption{Graph: renamed}), "GRAPH_CHANGED", `"a"`)
	r.resume(engine.Resumption{Graph: graphOf(t, strings.Replace(twoAgents, `"prompt": "b"`, `"prompt": "better"`, 1))})
	r.is("completed").has("outputs", `{"a":"1","b":"2"}`)
	equal(t, agent.take(), "a b b")
}

func TestReplayRefusesImpossibleEvents(t *testing.T) {
	lines := start(t, twoAgents, `{}`, engine.Options{Executor: echo()}).log.lines
	for i := range len(lines) - 1 {
		repeated := slices.Concat(lines[:i+1], lines[i:])
		swapped := slices.Concat(lines[:i], lines[i+1:i+2], lines[i:i+1], lines[i+2:])
		for _, damaged := range [][][]byte{repeated, swapped} {
			if _, err := engine.Replay((&memoryLog{lines: damaged}).events(), engine.AllSteps); err == nil {
				t.Errorf("no error for a change at %s", lines[i])
			}
		}
	}
}

func TestLargeValueIsStoredOnce(t *testing.T) {
	r := start(t, `"entry": "a", "edges": [{"from": "a", "to": "a"}],
		"limits": {"maxSteps": 1000, "maxNodeRuns": 1000, "maxStateBytes": 3000000},
		"nodes": {"a": {"type": "set", "assign": [{"path": "copy", "from": "input.big"}]}}`,
		`{"big": "`+strings.Repeat("x", 1<<20)+`"}`, engine.Options{})
	size := 0
	for _, line := range r.is("MAX_STEPS").log.lines {
		size += len(line)
	}
	if size > 3<<19 || r.log.replay(t).State().Get("copy").Size() < 1<<20 {
		t.Fatalf("the log takes %d bytes, or has lost the copy", size)
	}
}

func TestARunWithNoFilesKeepsItsThreadsUntilItCompletes(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	const agent = `{"type": "agent", "prompt": "go", "context": {"mode": "thread", "threadKey": "k"}}`
	g := graphOf(t, `"entry": "a", "edges": [{"from": "a", "to": "ask"}, {"from": "ask", "to": "b"}],
		"nodes": {"a": `+agent+`, "ask": {"type": "human", "prompt": "Go on?"}, "b": `+agent+`}`)
	o := engine.Options{Executor: saying(func(w *engine.Work) string {
		earlier, _ := os.ReadFile(w.Conversation)
		if err := os.WriteFile(w.Conversation, append(earlier, w.Node.ID...), 0o600); err != nil {
			return "!" + engine.CodeProcessError
		}
		return "after " + string(earlier)
	})}
	run, err := engine.Start(t.Context(), g, engine.Launch{}, o)
	equal(t, err, nil)
	runtime.GC() // the folder is kept for as long as the run is in use

	equal(t, engine.Resume(t.Context(), run, engine.Resumption{Answers: []engine.Answer{{Text: "yes"}}}, o), nil)
	equal(t, run.State().Get("outputs").Get("b").Text(), "after a")
	left, _ := os.ReadDir(temp)
	equal(t, len(left), 0)
}
