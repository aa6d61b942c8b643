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
	return starlarkgraph.Load(t.Context(), "main.star",
		starlarkgraph.Options{Dir: write(t, append(others, "main.star", text)...)})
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
		"write": {"type": "agent", "prompt": "Write from {{notes}}. Last review: {{review}}",
			"readOnly": true, "context": {"mode": "thread"}, "output": "draft"},
		"review": {"type": "agent", "prompt": "Review {{draft}}", "purpose": "reviewer", "readOnly": true,
			"output": "review", "response": {"format": "json"}}},
	"edges": [{"from": "research", "to": "write"}, {"from": "write", "to": "review"}],
	"routes": [{"from": "review", "cases": [{"when": {"path": "review.approved", "op": "eq", "value": true},
		"to": "__end__"}], "default": "write"}],
	"limits": {"maxSteps": 8}, "policy": {"allowNonInteractive": true}}`)
	if g.Hash() != twin.Hash() || g.Doc.String() != twin.String() {
		t.Errorf("got  %s\nwant %s", g.Doc, twin)
	}
}

// A paused run goes on only with a graph of the same hash, so these can never change. They are
// those that the first release gave. A pattern that must change needs a new name.
func TestReleasedGraphsKeepTheirHashes(t *testing.T) {
	g, findings := starlarkgraph.Load(t.Context(), "testdata/released.star", starlarkgraph.Options{})
	if g == nil {
		t.Fatal(findings)
	}
	for id, want := range map[string]string{
		"loop":     "3344d0e13974a5e3929c0b79991f11cc83d2ac9ec144eadbfb4c4c11235acf48",
		"tested":   "60f20adc1cb396575fbdb87382c82c158f4b4596b0e2b3d9108908bbc58e7117",
		"panel":    "a16645797fa92be9755190ef3d62757dca7a98f8d00e2d3450f9d3fb3e9bf636",
		"debate":   "15e6930eded34f3ea643a8041d4a4700b1b5c74d243106e7dd5770de41d7f776",
		"required": "5d3e3b8f5bbe0e566a7b3a06c14e03245260cc38a92f2fed9021c8130ef4cedc",
		"optional": "ec60f8447157a24ecae85b4c4630a7a2c81019b66648c49829729f87234812b3",
		"own":      "1e13aab99c238b309dcfd73878b20537c897a060c69ae1098167672f241de4e5",
	} {
		if doc := g.Node(id).Doc; doc.Hash() != want {
			t.Errorf("node %q has changed, to %s", id, doc)
		}
	}
	if got := g.Hash(); got != "99228ff8c66627ffa6a62fd48ee093a5520170edc608fa8044e5e9448d564ec6" {
		t.Errorf("the graph has the hash %s", got)
	}
}
