package app

// This file is all that the service knows of Starlark.

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/pi-graph/pigraph/cmd/internal/sandbox"
	"github.com/pi-graph/pigraph/engine/ir"
)

func (a *App) compileStarlark(ctx context.Context, file string, portable bool) (*ir.Graph, ir.Diagnostics) {
	f := sandbox.File{Name: file, Dir: a.Site.Dir, Root: filepath.Join(a.Site.AgentDir, "graphs"), Portable: portable}
	return a.Sandbox.Compile(ctx, f, func(line string) {
		if a.Print != nil {
			a.Print(line)
		}
	})
}

// Close ends the processes that the App has started.
func (a *App) Close() { a.Sandbox.Close() }

// Decompile writes a graph as Starlark.
func Decompile(*ir.Graph) (string, error) { return "", errors.New("this build cannot decompile") }
