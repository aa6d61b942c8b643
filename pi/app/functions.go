package app

// This file names what the built-in workflows give to every graph.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/dag"
)

// allFunctions returns all that call nodes can name: the built-in functions, and the program's own.
func (a *App) allFunctions() map[string]engine.Function {
	return engine.JoinFunctions(workspace.Functions(), dag.Functions(), coding.Functions(a.Journal.Dir()), a.Functions)
}

// builtInModules are the files that any Starlark graph can load, beside those of @std.
var builtInModules = map[string]string{coding.Module: coding.Source}
