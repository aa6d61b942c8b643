package dag

// This file shows the engine which subtasks begin alike, so that a provider can cache what they share.
//
// The engine finds that in the templates of agents, and a subtask's template has only what compose returns.
// So a prompt is cut wherever it parts from another, and each piece gets a placeholder whose name stands for
// all of the prompt up to there. Two templates then begin alike just as far as their prompts do.

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// pieces returns an object with the start and the end of each piece of a subtask's prompt, in order and by name.
// It returns no value if the prompt shares little with the others.
func (p *Plan) pieces(t *Subtask) state.Value {
	var ends []int
	for _, other := range p.Subtasks {
		if other == t {
			continue
		}
		start := commonStart(t.Prompt, other.Prompt)
		// An answer that is inserted may be of any size.
		if len(start) >= work.LeastShared || strings.Contains(start, "}}") {
			ends = append(ends, len(start))
		}
	}
	if len(ends) == 0 {
		return state.Value{}
	}
	slices.Sort(ends)
	var pieces state.Builder
	start := 0
	for _, end := range slices.Compact(append(ends, len(t.Prompt))) {
		pieces.Add(pieceName(t.Prompt[:end]), state.List(state.Int(start), state.Int(end)))
		start = end
	}
	return pieces.Object()
}

// pieceName names the piece with which the start of a prompt ends.
func pieceName(start string) string {
	sum := sha256.Sum256([]byte(start))
	return fmt.Sprintf("to%x", sum[:8])
}

// fillPieces returns an object with each piece of a prompt, as fill gives it.
// If a rerun has changed the prompt since it was cut, the first piece has all of it.
func fillPieces(prompt string, pieces state.Value, fill func(string) state.Value) state.Value {
	planned := pieces.Get(pieceName(prompt)).Exists()
	var filled state.Builder
	for name, span := range pieces.Members() {
		start, end := span.Index(0).Int(), span.Index(1).Int()
		text := ""
		switch {
		case planned && 0 <= start && start <= end && end <= len(prompt):
			text = prompt[start:end]
		case start == 0:
			text = prompt
		}
		filled.Add(name, fill(text))
	}
	return filled.Object()
}

// commonStart returns what a prompt has in common with another, but for half of a placeholder.
func commonStart(prompt, other string) string {
	start := work.CommonStart(prompt, other)
	for _, match := range placeholder().FindAllStringIndex(prompt, -1) {
		if match[0] < len(start) && len(start) < match[1] {
			return start[:match[0]]
		}
	}
	return start
}

// inPieces returns a subtask's graph, changed to have its prompt composed in pieces.
func inPieces(graph, pieces state.Value) state.Value {
	var template strings.Builder
	for name := range pieces.Members() {
		template.WriteString("{{prompt." + name + "}}")
	}
	nodes := graph.Get("nodes")
	for _, id := range []string{attemptNode, retryNode} {
		prompt := strings.Replace(nodes.Get(id).Get("prompt").Text(), "{{prompt}}", template.String(), 1)
		nodes = nodes.With(id, nodes.Get(id).With("prompt", state.String(prompt)))
	}
	nodes = state.Merge(nodes, state.MustParse(`{"`+composeNode+`": {"args": {"pieces": "pieces"}}}`))
	return graph.With("nodes", nodes).With("initialState", state.Object().With("pieces", pieces))
}
