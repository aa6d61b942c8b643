package main

// This file holds the machine, and the rules that it applies, to having no disk, network, goroutines or clock.

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// purePackages are the packages that must be pure.
var purePackages = []string{
	"engine/internal/machine", "engine/internal/prompt", "engine/internal/stream", "engine/internal/bounds",
}

// pureImports is all that they may import, beside each other. If names are listed, they may use only those.
var pureImports = map[string][]string{
	"cmp": nil, "container/heap": nil, "crypto/sha256": nil, "encoding/hex": nil, "errors": nil, "iter": nil,
	"maps": nil, "math": nil, "slices": nil, "strconv": nil, "strings": nil, "unicode": nil, "unicode/utf8": nil,

	"fmt":           {"Sprintf", "Errorf"},
	"path/filepath": {"Base", "Join"},
	"time":          {"Time", "Duration", "Millisecond", "Second", "Minute", "Hour"},

	"github.com/go-json-experiment/json/jsontext": nil,

	module + "engine/state": nil, module + "engine/ir": nil, module + "engine/event": nil, module + "engine/work": nil,
	module + "engine/internal/clip": nil,
}

// impurities returns what a file uses that a pure package may not. src is as for [parser.ParseFile].
func impurities(t *testing.T, name string, src any) []string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), name, src, 0)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	allowed := map[string][]string{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		names, listed := pureImports[imported]
		if spec.Name != nil || !listed && !slices.Contains(purePackages, strings.TrimPrefix(imported, module)) {
			found = append(found, imported)
		}
		allowed[path.Base(imported)] = names
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.GoStmt, *ast.ChanType:
			found = append(found, "a goroutine or a channel")
		case *ast.SelectorExpr:
			from, ok := node.X.(*ast.Ident)
			if ok && allowed[from.Name] != nil && !slices.Contains(allowed[from.Name], node.Sel.Name) {
				found = append(found, from.Name+"."+node.Sel.Name)
			}
		}
	}
	return found
}

func TestImportsKeepTheMachinePure(t *testing.T) {
	const impure = `package p; import ("os"; "time"); func f(time.Duration) { go time.Now() }`
	want := []string{"os", "a goroutine or a channel", "time.Now"}
	if got := impurities(t, "p.go", impure); !slices.Equal(got, want) {
		t.Fatalf("in a file made to be impure, found %q, want %q", got, want)
	}
	for _, dir := range purePackages {
		names, err := filepath.Glob(filepath.Join(repo, dir, "*.go"))
		if err != nil || len(names) == 0 {
			t.Fatalf("%s has no Go files: %v", dir, err)
		}
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			for _, impurity := range impurities(t, name, nil) {
				t.Errorf("%s uses %s", name, impurity)
			}
		}
	}
}
