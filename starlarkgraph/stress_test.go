package starlarkgraph_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/starlarkgraph"
)

// chain is a graph of 10,000 agents, each of which reads the path, with %d for its predecessor.
func chain(path, more string) string {
	return fmt.Sprintf(`
steps = [agent("n%%d" %% i, "Improve {{%s}}" %% (i - 1) if i else "Start", output = "v%%d" %% i%s)
         for i in range(10000)]
main = graph("big", entry = steps[0], edges = [edge(*steps)], limits = limits(max_steps = 10000))`, path, more)
}

func BenchmarkLoad10000Nodes(b *testing.B) {
	spelt := func(text string) string {
		text, err := starlarkgraph.Decompile(mustLoad(b, text).Doc)
		if err != nil {
			b.Fatal(err)
		}
		return text
	}
	for _, c := range []struct {
		name, text string
		clean      bool
	}{
		{"loop", chain("v%d", ""), true},
		{"spelt out", spelt(chain("v%d", "")), true},
		{"warnings", chain("w%d", ""), false},
		{"spelt out with warnings", spelt(chain("w%d", "")), false},
		{"errors", chain("v%d", `, thinking = "hgih"`), false},
		{"unknown keywords", chain("v%d", `, readOnly = True`), false},
	} {
		b.Run(c.name, func(b *testing.B) {
			opts := starlarkgraph.Options{Dir: write(b, "main.star", c.text)}
			for b.Loop() {
				if _, findings := starlarkgraph.Load(b.Context(), "main.star", opts); (len(findings) == 0) != c.clean {
					b.Fatalf("%.500s", findings)
				}
			}
		})
	}
}

func BenchmarkDecompile10000Nodes(b *testing.B) {
	doc := mustLoad(b, chain("v%d", "")).Doc
	for b.Loop() {
		if _, err := starlarkgraph.Decompile(doc); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFilesLoadSideBySide(t *testing.T) {
	opts := starlarkgraph.Options{Dir: write(t, "main.star", everyField)}
	hashes := make([]string, 4)
	var wg sync.WaitGroup
	for i := range hashes {
		wg.Go(func() {
			if g, _ := starlarkgraph.Load(t.Context(), "main.star", opts); g != nil {
				hashes[i] = g.Hash()
			}
		})
	}
	wg.Wait()
	if want := mustLoad(t, everyField).Hash(); strings.Count(strings.Join(hashes, " "), want) != len(hashes) {
		t.Error(hashes)
	}
}

// Any text gives a graph that survives decompiling, or an error with a place.
func FuzzLoad(f *testing.F) {
	f.Add(everyField)
	f.Add("K = {'a': [1.5]}\ndef make(n):\n  def f(x = K['a']):\n    return '''\n  %s''' % n\n  return f\n" +
		"main = graph('g', entry = call('c', make(1)))")
	f.Add(`main = graph("g", entry = "a", nodes = {"a": {"type": "human", "prompt": "x"}}, edges = [{"from": "a", ` +
		`"to": END}])`)
	f.Add("load('@std//patterns.star', 'x')\nmain = f'{x}'")
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		dir := write(t, "main.star", text)
		g, findings := starlarkgraph.Load(ctx, "main.star", starlarkgraph.Options{Dir: dir})
		if (g == nil) != findings.HasErrors() {
			t.Fatalf("graph %v with findings\n%s", g != nil, findings)
		}
		for _, d := range findings {
			if d.File == "" || strings.HasPrefix(d.Message, "the interpreter failed") {
				t.Fatal(findings)
			}
		}
		if g != nil {
			roundTrip(t, dir, g.Doc)
		}
	})
}
