package app

// This file is all that the service knows of Starlark, which this build refuses.

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

type starlark struct{}

var errNoStarlark = errors.New("this build reads only JSON graphs")

func (a *App) compileStarlark(_ context.Context, file string, _ bool) (*ir.Graph, ir.Diagnostics) {
	return nil, ir.Diagnostics{{Level: ir.Error, Code: CodeGraphFile, Message: errNoStarlark.Error(), Position: ir.Position{File: file}}}
}

// calls returns the executor of call nodes that have source.
func (a *App) calls() engine.Executor { return engine.Mux{} }

// Close ends the processes that the App has started.
func (a *App) Close() { a.starlark = starlark{} }

// Decompile writes a graph as Starlark.
func Decompile(*ir.Graph) (string, error) { return "", errNoStarlark }

// keyword spells a JSON field as a Starlark keyword.
func keyword(field string) string {
	return strings.ToLower(regexp.MustCompile(`[A-Z]`).ReplaceAllString(field, "_$0"))
}
