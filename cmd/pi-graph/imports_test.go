package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/pi-graph/pigraph/"

// layers maps each folder to the folders of ours that it may import, beside
// itself. A package belongs to the nearest folder that is listed.
var layers = func() map[string][]string {
	graphs := []string{"engine/state", "engine/ir"}
	core := slices.Concat(graphs, []string{"engine", "engine/history"})
	executors := slices.Concat(core,
		[]string{"engine/command", "engine/workspace", "engine/rehearsal", "engine/reuse", "engine/temporal"})
	rehearsed := slices.Concat(core, []string{"engine/rehearsal", "starlarkgraph", "starlarkgraph/compute"})
	workflows := slices.Concat(executors, rehearsed, []string{"journal", "pi", "starlarkgraph/graphtest"})
	service := slices.Concat(workflows, []string{"pi/dag", "pi/coding", "starlarkgraph/sandbox"})
	return map[string][]string{
		"engine/state": nil, "engine/ir": graphs, "engine": graphs,
		"engine/command": core, "engine/workspace": core, "engine/rehearsal": core, "engine/temporal": core,
		"engine/history": core,
		"engine/reuse":   slices.Concat(core, []string{"engine/rehearsal"}),
		"journal":        core,
		"starlarkgraph":  graphs, "starlarkgraph/graphtest": rehearsed, "starlarkgraph/compute": rehearsed,
		"starlarkgraph/sandbox": slices.Concat(rehearsed, []string{"starlarkgraph/graphtest"}),
		"pi":                    executors,
		"pi/dag":                workflows, "pi/coding": workflows,
		"pi/app":   service,
		"examples": workflows,
		"cmd":      slices.Concat(service, []string{"pi/app", "examples"}),
	}
}()

// confined maps a library to the only folders that may import it.
var confined = map[string][]string{
	"go.starlark.net": {"starlarkgraph"},
	"go.temporal.io":  {"engine/temporal", "cmd/pi-graph-temporal"},
	// Importing this would link the SDK into the plain binary.
	module + "engine/temporal": {"engine/temporal", "cmd/pi-graph-temporal"},
}

func within(dir, folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") }

func layerOf(dir string) string {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, listed := layers[dir]; listed {
			return dir
		}
	}
	return ""
}

func mayImport(dir, imported string) bool {
	for library, folders := range confined {
		if within(imported, library) && !slices.ContainsFunc(folders, func(f string) bool { return within(dir, f) }) {
			return false
		}
	}
	ours, ok := strings.CutPrefix(imported, module)
	return !ok || layerOf(ours) == layerOf(dir) || slices.Contains(layers[layerOf(dir)], layerOf(ours))
}

func TestImportsFollowTheLayers(t *testing.T) {
	if mayImport("journal", module+"starlarkgraph") ||
		mayImport("engine", "go.starlark.net/syntax") ||
		mayImport("engine/ir", module+"engine") {
		t.Fatal("the rules let through what they exist to stop")
	}
	err := fs.WalkDir(os.DirFS(repo), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." &&
			(d.Name()[0] == '.' || d.Name() == "testdata" || d.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		if layerOf(path.Dir(name)) == "" {
			t.Errorf("%s is in no layer", name)
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(repo, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported := strings.Trim(spec.Path.Value, `"`); !mayImport(path.Dir(name), imported) {
				t.Errorf("%s may not import %s", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
