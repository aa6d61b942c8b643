package app

// This file is all that the service knows of Starlark.

import (
	"context"
	"path/filepath"
	"regexp"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/starlarkgraph"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
	"github.com/pi-graph/pigraph/starlarkgraph/sandbox"
)

func (a *App) starlarkFile(name string) sandbox.File {
	return sandbox.File{Name: name, Dir: a.Site.Dir, Root: filepath.Join(a.Site.AgentDir, "graphs"), Modules: builtInModules}
}

// Test runs those tests of a file whose names match.
func (a *App) Test(ctx context.Context, file string, match *regexp.Regexp) graphtest.Report {
	return a.Sandbox.Test(ctx, a.starlarkFile(file), match)
}

func (a *App) compileStarlark(ctx context.Context, file string, portable bool) (*ir.Graph, ir.Diagnostics) {
	f := a.starlarkFile(file)
	f.Portable = portable
	return a.Sandbox.Compile(ctx, f, func(line string) {
		if a.Print != nil {
			a.Print(line)
		}
	})
}

// Close ends the processes that the App has started.
func (a *App) Close() { a.Sandbox.Close() }

// Decompile writes a graph as Starlark.
func Decompile(g *ir.Graph) (string, error) { return starlarkgraph.Decompile(g.Doc) }
