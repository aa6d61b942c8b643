package dag

// This file turns a plan into a graph, and has the functions that the graph calls.

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

//go:embed subtask.json
var subtaskGraph string

// The nodes of subtask.json.
const (
	composeNode = "compose"
	attemptNode = "attempt"
	judgeNode   = "judge"
	retryNode   = "retry"
	settleNode  = "settle"
)

// The default cost limit stands. The token limit would be crossed first, by
// cache reads alone, when a dozen agents use tools.
const rootGraph = `{
	"schemaVersion": 2, "name": "` + Name + `", "schedule": "ready",
	"limits": {"maxConcurrency": 12, "maxTokens": 100000000, "maxStateBytes": 268435456},
	"policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true},
	"result": {"paths": ["subtasks"]}
}`

const (
	maxAnswerBytes = 4 << 20
	reminder       = "\n\nGive your final answer as text in your reply."
	retryWarning   = "An earlier attempt at this task may have left changes behind. " +
		"Look at what is there before you repeat a step."
	// backoff gives a provider that has just failed a moment to recover.
	backoff = 500 * time.Millisecond
)

// document returns the JSON of the plan's graph.
func (p *Plan) document(timeout time.Duration) state.Value {
	ms := cmp.Or(timeout.Milliseconds(), math.MaxInt32)
	template := state.MustParse(subtaskGraph)
	var nodes state.Builder
	var entry []string
	var edges []state.Value
	for i, t := range p.Subtasks {
		bindings := state.Object().
			With("subtask", state.String("input.subtasks."+strconv.Itoa(i))).
			With("routeCap", state.String("input.routeCap"))
		var sources []string
		for _, u := range t.needs {
			sources = append(sources, u.Node)
		}
		if sources == nil {
			entry = append(entry, t.Node)
		} else {
			bindings = bindings.With("upstream", state.String("subtasks"))
			edges = append(edges,
				state.Object().With("from", state.Strings(sources...)).With("to", state.String(t.Node)))
		}
		graph := t.subgraph(template, ms)
		if pieces := p.pieces(t); pieces.Exists() {
			graph = inPieces(graph, pieces)
		}
		nodes.Add(t.Node, state.Object().
			With("type", state.String(string(ir.GraphNode))).
			With("description", state.String(t.Title)).
			With("title", state.String(t.Title)).
			With("input", bindings).
			With("output", state.String("subtasks."+t.Node)).
			With("onError", state.Object().With("strategy", state.String(ir.Continue))).
			With("graph", graph))
	}
	doc := state.MustParse(rootGraph)
	// Each attempt has its own timer, so the run's must never be the first to ring.
	limits := doc.Get("limits").With("timeoutMs", state.Int(ms*4*MaxSubtasks+time.Hour.Milliseconds()))
	return doc.
		With("limits", limits).
		With("entry", state.Strings(entry...)).
		With("nodes", nodes.Object()).
		With("edges", state.List(edges...))
}

func (t *Subtask) subgraph(template state.Value, timeoutMs int64) state.Value {
	agent := state.Object().
		With("tools", state.Strings(t.Tools...)).
		With("limits", state.Object().With("timeoutMs", state.Int(timeoutMs))).
		With("response", state.Object().With("maxBytes", state.Int(maxAnswerBytes)))
	if t.Workdir != "" {
		agent = agent.With("cwd", state.String(t.Workdir))
	}
	if t.Model != "" {
		agent = agent.With("model", state.String(t.Model))
	}
	second := agent
	if slices.ContainsFunc(t.Tools, func(tool string) bool { return !slices.Contains(ir.ReadOnlyTools(), tool) }) {
		second = second.With("systemPrompt", state.String(retryWarning))
	}
	return state.Merge(template,
		state.Object().With("nodes", state.Object().With(attemptNode, agent).With(retryNode, second)))
}

// Functions returns the pure functions that a plan's graph calls. Opening them makes the
// folders that its subtasks work in.
func Functions() map[string]engine.Function {
	openCompose := func(_ context.Context, x *engine.Execution) (engine.CallFunc, error) {
		if x.Info.Rehearsal() || !Is(x.Graph) {
			return compose, nil
		}
		return compose, makeWorkdirs(x.Graph, x.Info.Dir)
	}
	return map[string]engine.Function{
		"dag.compose": {Open: openCompose},
		"dag.judge":   {Call: judge},
		"dag.settle":  {Call: settle},
	}
}

// compose fills a subtask's placeholders. Its result goes into a template as a
// value, and so braces that are left in it reach the agent as they are.
// If it is given [Plan.pieces], its result has the text of each.
func compose(_ context.Context, w *engine.Work) (state.Value, error) {
	inserts := map[string]string{}
	for _, upstream := range w.Args.Get("upstream").Members() {
		answer := upstream.Get("answer")
		id := answer.Get("id").Text()
		text := truncate(answer.Get("text").Text(), w.Args.Get("routeCap").Int(), "")
		inserts[id] = fmt.Sprintf("\n<<< Answer of \"%s\" (%s) >>>\n%s\n<<< End of the answer of %[2]s >>>\n",
			answer.Get("title").Text(), id, text)
	}
	size := 0
	fill := func(text string) state.Value {
		return state.String(placeholder().ReplaceAllStringFunc(text, func(match string) string {
			insert := cmp.Or(inserts[strings.TrimSpace(strings.Trim(match, "{}"))], match)
			size += len(insert)
			if size > state.MaxFileBytes {
				return ""
			}
			return insert
		}))
	}
	prompt := w.Args.Get("subtask").Get("prompt").Text()
	var composed state.Value
	if pieces := w.Args.Get("pieces"); pieces.Exists() {
		composed = fillPieces(prompt, pieces, fill)
	} else {
		composed = fill(prompt)
	}
	if size > state.MaxFileBytes {
		return state.Value{}, fmt.Errorf("the answers in its prompt take %d bytes, over the limit of %d",
			size, state.MaxFileBytes)
	}
	return composed, nil
}

// truncate keeps the first limit characters of text, or all for 0, and notes
// the whole length.
func truncate(text string, limit int, more string) string {
	length := utf8.RuneCountInString(text)
	if limit == 0 || length <= limit {
		return text
	}
	return fmt.Sprintf("%s\n[truncated: the first %d of %d characters%s]",
		string([]rune(text)[:limit]), limit, length, more)
}

// judge returns why the first attempt calls for a second, or null.
func judge(ctx context.Context, w *engine.Work) (state.Value, error) {
	failure := w.Args.Get("error")
	if failure.Get("code").Text() == engine.CodeAgentFailed {
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return state.Value{}, ctx.Err()
		}
	}
	if failure.Exists() {
		return state.Object().
			With("reason", state.String(describe(failure))).
			With("reminder", state.String(reminder)), nil
	}
	length := utf8.RuneCountInString(strings.TrimSpace(w.Args.Get("text").Text()))
	if least := w.Args.Get("subtask").Get("minOutputChars").Int(); length <= least {
		reason := fmt.Sprintf("the answer is too short: %s, and it must be over %d", count(length, "character"), least)
		return state.Object().With("reason", state.String(reason)), nil
	}
	return state.Null(), nil
}

// describe says why an attempt gave no answer.
func describe(failure state.Value) string {
	message := failure.Get("message").Text()
	switch failure.Get("code").Text() {
	case engine.CodeEmptyOutput:
		return "the answer is empty"
	case engine.CodeNodeTimeout:
		return "the attempt timed out: " + message
	default:
		return "the attempt failed: " + message
	}
}

// settle picks the longer answer, or fails with the second attempt's code if there is none.
// Failing here, in a pure call, makes a later retry of the subtask start it over.
func settle(_ context.Context, w *engine.Work) (state.Value, error) {
	text := strings.TrimSpace(w.Args.Get("first").Text())
	second := strings.TrimSpace(w.Args.Get("second").Text())
	if utf8.RuneCountInString(second) >= utf8.RuneCountInString(text) {
		text = second
	}
	if text == "" {
		failure := w.Args.Get("error")
		return state.Value{}, &engine.Failure{
			Code:    cmp.Or(failure.Get("code").Text(), engine.CodeEmptyOutput),
			Message: "no answer in two attempts; in the second, " + describe(failure),
		}
	}
	subtask := w.Args.Get("subtask")
	return state.Object().
		With("id", subtask.Get("id")).
		With("title", subtask.Get("title")).
		With("text", state.String(text)), nil
}
