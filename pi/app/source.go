package app

// This file reads a graph from its file.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
	"github.com/pi-graph/pigraph/starlarkgraph/sandbox"
)

// A Source is a graph with where it came from. One that a program made needs only Graph.
type Source struct {
	// Name is the graph's name, or the stem of its file if it is invalid.
	Name string
	// File is absolute. Scope is empty unless the graph was discovered.
	File  string
	Scope discover.Scope
	// Graph is nil if Diagnostics has an error.
	Graph       *ir.Graph
	Diagnostics ir.Diagnostics
	// Shadowed is set in a catalog if the name stands for another file.
	Shadowed bool
}

// Err returns the refusal of a graph that is invalid, or nil.
func (s *Source) Err() error {
	if s.Graph != nil {
		return nil
	}
	errs := slices.DeleteFunc(slices.Clone(s.Diagnostics), func(d ir.Diagnostic) bool { return d.Level != ir.Error })
	name := filepath.Base(s.File)
	var refusal *Refusal
	switch len(errs) {
	case 0:
		refusal = refusef(CodeInvalidGraph, "the source has no graph")
	case 1:
		refusal = refusef(CodeInvalidGraph, "%s has 1 error, first: %s", name, errs[0].Message)
	default:
		refusal = refusef(CodeInvalidGraph, "%s has %d errors, first: %s", name, len(errs), errs[0].Message)
	}
	refusal.Diagnostics = s.Diagnostics
	return refusal
}

// Valid passes on the results of [App.Find] or [App.Open], unless the graph is invalid.
func Valid(s *Source, err error) (*Source, error) {
	if err != nil {
		return nil, err
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// origin returns what a run remembers of where its graph came from, with the rest of its Meta.
func (s *Source) origin(meta state.Value) engine.Info {
	return engine.Info{Source: s.File, Meta: meta.Or(state.Object()).With(scopeKey, state.String(string(s.Scope)))}
}

// sourceOf is the converse of [Source.origin].
func sourceOf(run *engine.Run) *Source {
	return &Source{Name: run.Graph.Name, File: run.Info.Source, Scope: ScopeOf(run), Graph: run.Graph}
}

// ScopeOf returns where a run's graph was discovered, or "" if it was not.
func ScopeOf(run *engine.Run) discover.Scope {
	return discover.Scope(run.Info.Meta.Get(scopeKey).Text())
}

// Load reads the graph in a file. Whatever is wrong with the file, even that it
// is missing, is among the diagnostics.
func (a *App) Load(ctx context.Context, file string) *Source {
	s := &Source{Name: discover.Stem(file), File: a.Site.Abs(file)}
	s.Graph, s.Diagnostics = a.compile(ctx, file, false)
	if s.Graph != nil {
		s.Name = s.Graph.Name
	}
	return s
}

// Portable refuses, as invalid, a graph that pi-graph 0.0.3 cannot load.
func (a *App) Portable(ctx context.Context, s *Source) error {
	if len(ir.Portable(s.Graph, nil)) == 0 {
		return nil
	}
	// Only now are the author's lines worth finding.
	judged := Source{Name: s.Name, File: s.File}
	judged.Graph, judged.Diagnostics = a.compile(ctx, s.File, true)
	return judged.Err()
}

// compile returns a nil graph if any finding is an error.
func (a *App) compile(ctx context.Context, file string, portable bool) (*ir.Graph, ir.Diagnostics) {
	info, err := os.Stat(a.Site.Abs(file))
	switch {
	case err != nil:
		return nil, unreadable(file, err)
	case info.IsDir():
		return nil, unreadable(file, errors.New("it is a folder"))
	case discover.IsStarlark(file):
		return a.compileStarlark(ctx, file, portable)
	}
	return a.compileJSON(ctx, file, portable)
}

func unreadable(file string, err error) ir.Diagnostics {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return ir.Diagnostics{{
		Level:    ir.Error,
		Code:     CodeGraphFile,
		Message:  "cannot read the graph: " + err.Error(),
		Position: ir.Position{File: file},
	}}
}

func (a *App) compileJSON(ctx context.Context, file string, portable bool) (*ir.Graph, ir.Diagnostics) {
	f, err := os.Open(a.Site.Abs(file))
	if err != nil {
		return nil, unreadable(file, err)
	}
	defer f.Close()
	doc, locate, diagnostics := ir.ReadJSON(file, f)
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	g, diagnostics := ir.Compile(doc, locate)
	if g == nil {
		return nil, diagnostics
	}
	if faults := a.sandbox.Diagnose(ctx, g, locate); faults != nil {
		return nil, append(faults, diagnostics...)
	}
	if portable {
		if unportable := ir.Portable(g, locate); len(unportable) > 0 {
			return nil, unportable
		}
	}
	return g, diagnostics
}

func (a *App) compileStarlark(ctx context.Context, file string, portable bool) (*ir.Graph, ir.Diagnostics) {
	f := a.starlarkFile(file)
	f.Portable = portable
	return a.sandbox.Compile(ctx, f, a.Print)
}

func (a *App) starlarkFile(name string) sandbox.File {
	return sandbox.File{Name: name, Dir: a.Site.Dir, Root: a.Site.UserFolder().Path, Modules: builtInModules}
}

// Test runs those tests of a Starlark file whose names match, or all if match is nil.
func (a *App) Test(ctx context.Context, file string, match *regexp.Regexp) graphtest.Report {
	return a.sandbox.Test(ctx, a.starlarkFile(file), match)
}
