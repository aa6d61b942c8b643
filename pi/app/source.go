package app

// This file reads a graph from its file.

import (
	"cmp"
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
	"github.com/pi-graph/pigraph/starlarkgraph"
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
	// Files are the absolute paths on which the graph depends: its own, and all that it read or looked for.
	Files []string
	// Text is the Starlark of a one-off graph, which has no file. See [App.OneOff].
	Text string
	// Graph is nil if Diagnostics has an error.
	Graph       *ir.Graph
	Diagnostics ir.Diagnostics
	// Shadowed is set in a catalog if the name stands for another file.
	Shadowed bool

	// withheld is the project whose named agents lacked consent, or "".
	withheld string
}

// Err returns the refusal of a graph that is invalid, or nil.
func (s *Source) Err() error {
	if s.Graph != nil {
		return nil
	}
	errs := slices.DeleteFunc(slices.Clone(s.Diagnostics), func(d ir.Diagnostic) bool { return d.Level != ir.Error })
	name := filepath.Base(cmp.Or(s.File, oneOffName))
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
	if slices.ContainsFunc(errs, func(d ir.Diagnostic) bool { return d.Code == starlarkgraph.CodeUntrustedProfile }) {
		return refusal.with(Remedy{Action: ActionTrust, Project: s.withheld})
	}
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
	var text state.Value
	if s.Text != "" {
		text = state.String(s.Text)
	}
	meta = meta.Or(state.Object()).With(scopeKey, state.String(string(s.Scope))).With(oneOffKey, text)
	others := slices.DeleteFunc(slices.Clone(s.Files), func(file string) bool { return file == s.File })
	return engine.Info{Source: s.File, Files: others, Meta: meta}
}

// sourceOf is the converse of [Source.origin].
func sourceOf(run *engine.Run) *Source {
	text := run.Info.Meta.Get(oneOffKey).Text()
	return &Source{
		Name: run.Graph.Name, File: run.Info.Source, Files: run.Info.Files,
		Scope: ScopeOf(run), Text: text, Graph: run.Graph,
	}
}

// ScopeOf returns where a run's graph was discovered, or "" if it was not.
func ScopeOf(run *engine.Run) discover.Scope {
	return discover.Scope(run.Info.Meta.Get(scopeKey).Text())
}

// Load reads the graph in a file. Whatever is wrong with the file, even that it
// is missing, is among the diagnostics.
func (a *App) Load(ctx context.Context, file string) *Source { return a.load(ctx, file, a.Site, false) }

// Portable refuses, as invalid, a graph that pi-graph 0.0.3 cannot load.
func (a *App) Portable(ctx context.Context, s *Source) error {
	if len(ir.Portable(s.Graph, nil)) == 0 {
		return nil
	}
	// Only now are the author's lines worth finding.
	return a.load(ctx, s.File, a.Site, true).Err()
}

// load is [App.Load] with the named agents of a site. If portable is set, what pi-graph 0.0.3 cannot load is an error.
func (a *App) load(ctx context.Context, file string, site discover.Site, portable bool) *Source {
	s := &Source{Name: discover.Stem(file), File: a.Site.Abs(file)}
	info, err := os.Stat(s.File)
	switch {
	case err != nil:
		s.Diagnostics = unreadable(file, err)
	case info.IsDir():
		s.Diagnostics = unreadable(file, errors.New("it is a folder"))
	case discover.IsStarlark(file):
		f := a.starlarkFile(file)
		f.Library, s.withheld = a.library(site)
		f.Portable = portable
		compiled := a.sandbox.Compile(ctx, f, a.Print)
		s.Graph, s.Diagnostics, s.Files = compiled.Graph, compiled.Diagnostics, compiled.Files
	default:
		s.Graph, s.Diagnostics = a.compileJSON(ctx, file, portable)
	}
	if s.Files == nil {
		s.Files = []string{s.File}
	}
	if s.Graph != nil {
		s.Name = s.Graph.Name
	}
	return s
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

// library returns the files that the graphs of a site share. The named agents of a project
// that is distrusted are left out. If it lacks a yes, withheld is that project.
func (a *App) library(site discover.Site) (library starlarkgraph.Library, withheld string) {
	library.User = site.UserFolder().Path
	if project := site.ProjectWithAgents(); project != "" && !a.Distrusted && a.Scope != discover.User {
		trust, _ := site.Trust(project) // a record that cannot be read is no yes, and "trust" reports it
		if trust.Decision != discover.Yes {
			withheld = project
		}
		if trust.Decision != discover.No {
			folder := starlarkgraph.ProfileFolder{Path: discover.ProjectAgents(project), Untrusted: withheld != ""}
			library.Profiles = append(library.Profiles, folder)
		}
	}
	library.Profiles = append(library.Profiles, starlarkgraph.ProfileFolder{Path: site.UserAgents()})
	return library, withheld
}

func (a *App) starlarkFile(name string) sandbox.File {
	return sandbox.File{Name: name, Dir: a.Site.Dir, Root: a.Site.UserFolder().Path, Modules: builtInModules}
}

// Test runs those tests of a Starlark file whose names match, or all if match is nil.
func (a *App) Test(ctx context.Context, file string, match *regexp.Regexp) graphtest.Report {
	f := a.starlarkFile(file)
	f.Library, _ = a.library(a.Site)
	return a.sandbox.Test(ctx, f, match)
}
