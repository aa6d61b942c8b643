package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"

	// Each test here then shows that the sandbox works in a program that has such a package.
	_ "github.com/pi-graph/pigraph/starlarkgraph/sandbox/testdata/demanding"
)

func compile(ctx context.Context, t *testing.T, s *Sandbox, script string) (*ir.Graph, string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "g.star"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	var printed string
	compiled := s.Compile(ctx, File{Name: "g.star", Dir: dir}, func(line string) { printed += line })
	g, diagnostics := compiled.Graph, compiled.Diagnostics
	return g, printed + diagnostics.String()
}

const good = `print("hello")
main = graph("g", entry = assign("a", put("x", 1)))`

func TestRunawayScripts(t *testing.T) {
	for script, want := range map[string]string{
		`x = list(range(1 << 30))`:                             "512 MiB of memory",
		"def f(s):\n  for _ in range(40):\n    s += s\nf('x')": "512 MiB of memory",
		"x = [[i] * 1000 for i in range(1 << 20)]":             "STARLARK_LIMIT",
		`max(range(1 << 40))`:                                  "limit of 5s",
		"def f():\n  for _ in range(1 << 40):\n    pass\nf()":  "STARLARK_LIMIT",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			var s Sandbox
			defer s.Close()
			g, said := compile(t.Context(), t, &s, script)
			oneError := strings.Count(said, "error:") == 1 && !strings.Contains(said, "goroutine")
			if g != nil || !strings.Contains(said, want) || !oneError {
				t.Errorf("got %s; want one error with %q", said, want)
			}
			if g, said := compile(t.Context(), t, &s, good); g == nil || !strings.HasPrefix(said, "hello") {
				t.Errorf("the next file gave %s", said)
			}
		})
	}
}

func TestCancelEndsTheChild(t *testing.T) {
	var s Sandbox
	defer s.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, said := compile(ctx, t, &s, `max(range(1 << 40))`)
	if !strings.Contains(said, "deadline exceeded") || s.child != nil {
		t.Fatalf("got %s", said)
	}
}

func eachSize(sizes state.Value, s *Sandbox) (*engine.Run, error) {
	g := ir.Decode(state.MustParse(`{"name": "g", "entry": "a", "limits": {"maxStateBytes": 99999999},
		"nodes": {"a": {"type": "call",
		"source": "def f(n):\n  return len(list(range(n)))", "args": {"n": "item"},
		"forEach": {"path": "input.sizes", "maxItems": 9999999}, "onError": {"strategy": "continue"}}}}`))
	launch := engine.Launch{Input: state.Object().With("sizes", sizes)}
	return engine.Start(context.Background(), g, launch, engine.Options{Executor: s})
}

func TestRunawayCallFailsAlone(t *testing.T) {
	var s Sandbox
	defer s.Close()
	run, err := eachSize(state.MustParse(`[1, 1073741824, 3, 4]`), &s)
	if err != nil {
		t.Fatal(err)
	}
	got := run.State().Get("outputs").Get("a")
	code := got.Index(1).Get("error").Get("code").Text()
	if got.Index(0).Int() != 1 || code != "CALL_FAILED" || got.Last(2).String() != "[3,4]" {
		t.Fatalf("got %v", got)
	}
}

func BenchmarkCall(b *testing.B) {
	var s Sandbox
	defer s.Close()
	sizes := state.List()
	for range b.N {
		sizes = sizes.Append(state.Int(3))
	}
	if run, err := eachSize(sizes, &s); err != nil || run.Status != engine.Completed || run.Warnings() != nil {
		b.Fatal(run, err)
	}
}
