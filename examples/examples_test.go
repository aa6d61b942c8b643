package examples_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/starlarkgraph"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
)

var update = flag.Bool("update", false, "rewrite the JSON and the pictures")

func TestExamples(t *testing.T) {
	files, _ := filepath.Glob("[a-z]*.star")
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		name := strings.TrimSuffix(file, ".star")
		if strings.HasSuffix(name, "_test") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			g, findings := starlarkgraph.Load(t.Context(), file, starlarkgraph.Options{})
			if len(findings) > 0 {
				t.Fatal(findings)
			}
			picture, err := diagram.Of(g).SVG()
			if err != nil {
				t.Fatal(err)
			}
			compare(t, filepath.Join("json", name+".json"), g.Doc.Indented()+"\n")
			compare(t, filepath.Join("..", "docs", "images", name+".svg"), picture)

			report := graphtest.Run(t.Context(), name+"_test.star", graphtest.Options{})
			if report.Failures() > 0 || len(report.Coverage) != 1 || len(report.Coverage[0].Missed()) > 0 {
				t.Error(report.Text(false))
			}
		})
	}
}

func compare(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is missing or stale; run go test ./examples -update", path)
	}
}
