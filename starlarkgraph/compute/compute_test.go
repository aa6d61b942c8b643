package compute_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
	"github.com/pi-graph/pigraph/starlarkgraph/compute"
)

func TestCallTakesItsHelpersAlong(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"lib.star": "K = 10\ndef scale(x):\n    return x * K\nfirst = lambda xs: xs[0]\n",
		"main.star": `load("./lib.star", "first", grow = "scale")
K = {"add": 1}
def make(extra):
    def pick(items, base = K["add"] + 1):
        if not items:
            fail("nothing to pick")
        return [grow(first(items)) + K["add"] + extra + base, """a
        b"""]
    return pick
main = graph("g", entry = call("n", make(100), args = {"items": "input.items"}))`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	g, findings := starlarkgraph.Load(t.Context(), "main.star", starlarkgraph.Options{Dir: dir})
	if g == nil {
		t.Fatal(findings)
	}
	var e compute.Executor
	if err := e.Check(t.Context(), g, engine.Info{}); err != nil {
		t.Fatal(err)
	}
	w := &engine.Work{Node: g.Node("n"), Args: state.MustParse(`{"items": [4]}`)}
	if reply, err := e.Execute(t.Context(), w, nil); err != nil || reply.Value.String() != `[143,"a\n        b"]` {
		t.Errorf("got %v, %v from\n%s", reply.Value, err, w.Node.Source)
	}
	w.Args = state.MustParse(`{"items": []}`)
	_, err := e.Execute(t.Context(), w, nil)
	if f := engine.AsFailure(err, ""); f.Code != engine.CodeCallFailed || f.Message != "nothing to pick" {
		t.Errorf("got %+v", f)
	}
}

func TestUnfitSourceIsRefused(t *testing.T) {
	var e compute.Executor
	for source, want := range map[string]string{
		"x = 1":                  "defines no function",
		"def f(:":                "line 1",
		"def f(items): return 1": `did you mean "items"`,
		"while True: pass":       "million steps",
	} {
		if err := e.Fits(t.Context(), source, []string{"item"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
