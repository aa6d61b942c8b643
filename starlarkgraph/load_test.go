package starlarkgraph_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// write saves files, given as pairs of name and text, in a new folder.
func write(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// load compiles text as main.star, beside the other files.
func load(t testing.TB, text string, others ...string) (*ir.Graph, ir.Diagnostics) {
	t.Helper()
	return starlarkgraph.Load(t.Context(), "main.star", starlarkgraph.Options{Dir: write(t, append(others, "main.star", text)...)})
}

func mustLoad(t testing.TB, text string, others ...string) *ir.Graph {
	t.Helper()
	g, findings := load(t, text, others...)
	if g == nil {
		t.Fatal(findings)
	}
	return g
}

func TestTwinsHaveOneHash(t *testing.T) {
	g := mustLoad(t, `
research = agent("research", "Research {{input.task}}", read_only = True, output = "notes")
write = agent("write", "Write from {{notes}}. Last review: {{review}}",
              read_only = True, context = thread(), output = "draft")
review = agent("review", "Review {{draft}}", purpose = "reviewer", read_only = True,
               output = "review", response = response(format = "json"))

main = graph(
    "research-review",
    entry = research,
    edges = [edge(research, write, review)],
    routes = [route(review, when(eq("review.approved", True), END), default = write)],
    limits = limits(max_steps = 8),
    policy = policy(allow_non_interactive = True),
)`)
	twin := state.MustParse(`{"schemaVersion": 2, "name": "research-review", "entry": "research",
	"nodes": {
		"research": {"type": "agent", "prompt": "Research {{input.task}}", "readOnly": true, "output": "notes"},
		"write": {"type": "agent", "prompt": "Write from {{notes}}. Last review: {{review}}", "readOnly": true, "context": {"mode": "thread"}, "output": "draft"},
		"review": {"type": "agent", "prompt": "Review {{draft}}", "purpose": "reviewer", "readOnly": true, "output": "review", "response": {"format": "json"}}},
	"edges": [{"from": "research", "to": "write"}, {"from": "write", "to": "review"}],
	"routes": [{"from": "review", "cases": [{"when": {"path": "review.approved", "op": "eq", "value": true}, "to": "__end__"}], "default": "write"}],
	"limits": {"maxSteps": 8}, "policy": {"allowNonInteractive": true}}`)
	if g.Hash() != twin.Hash() || g.Doc.String() != twin.String() {
		t.Errorf("got  %s\nwant %s", g.Doc, twin)
	}
}
