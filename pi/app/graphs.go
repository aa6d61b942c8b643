package app

// This file turns a name or a path into a graph.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app/discover"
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

// InvalidGraph is the refusal of a graph that has errors.
type InvalidGraph struct{ *Source }

func (e *InvalidGraph) Error() string { return e.Unwrap().Error() }

// Unwrap gives the refusal its code.
func (e *InvalidGraph) Unwrap() error {
	errs := slices.DeleteFunc(slices.Clone(e.Diagnostics), func(d ir.Diagnostic) bool { return d.Level != ir.Error })
	return engine.Failf(CodeInvalidGraph, "%s has %s, first: %s", filepath.Base(e.File), count(len(errs), "error"), errs[0].Message)
}

// Load reads the graph in a file. Whatever is wrong with the file, even that it
// is missing, is among the diagnostics.
func (a *App) Load(ctx context.Context, file string) *Source {
	s := &Source{Name: discover.Stem(file), File: a.Site.Abs(file)}
	if s.Graph, s.Diagnostics = a.compile(ctx, file, false); s.Graph != nil {
		s.Name = s.Graph.Name
	}
	return s
}

// Portable refuses, with [InvalidGraph], a valid graph that pi-graph 0.0.3 cannot load.
func (a *App) Portable(ctx context.Context, s *Source) error {
	if len(ir.Portable(s.Graph, nil)) == 0 {
		return nil
	}
	// Only now are the author's lines worth finding.
	g, diagnostics := a.compile(ctx, s.File, true)
	_, err := Valid(&Source{Name: s.Name, File: s.File, Graph: g, Diagnostics: diagnostics}, nil)
	return err
}

// compile returns a nil graph if any finding is an error.
func (a *App) compile(ctx context.Context, file string, portable bool) (*ir.Graph, ir.Diagnostics) {
	unreadable := func(err error) ir.Diagnostics {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return ir.Diagnostics{{Level: ir.Error, Code: CodeGraphFile, Message: "cannot read the graph: " + err.Error(), Position: ir.Position{File: file}}}
	}
	switch info, err := os.Stat(a.Site.Abs(file)); {
	case err != nil:
		return nil, unreadable(err)
	case info.IsDir():
		return nil, unreadable(errors.New("it is a folder"))
	case discover.IsStarlark(file):
		return a.compileStarlark(ctx, file, portable)
	}
	f, err := os.Open(a.Site.Abs(file))
	if err != nil {
		return nil, unreadable(err)
	}
	defer f.Close()
	doc, locate, diagnostics := ir.ReadJSON(file, f)
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	g, diagnostics := ir.Compile(doc, locate)
	if g != nil {
		if faults := a.Sandbox.Diagnose(ctx, g, locate); faults != nil {
			return nil, append(faults, diagnostics...)
		}
	}
	if g != nil && portable {
		if unportable := ir.Portable(g, locate); len(unportable) > 0 {
			return nil, unportable
		}
	}
	return g, diagnostics
}

// Open loads the graph that ref stands for, valid or not. Ref is a path if it
// ends in .star or .json, and otherwise a discovered name or, failing that, a
// path with a slash.
func (a *App) Open(ctx context.Context, ref string) (*Source, error) {
	if discover.IsGraphFile(ref) {
		return a.Load(ctx, ref), nil
	}
	s, err := a.Find(ctx, ref)
	if err != nil && strings.Contains(ref, "/") {
		return a.Load(ctx, ref), nil
	}
	return s, err
}

// Graph is like [App.Open], but refuses an invalid graph with [InvalidGraph].
func (a *App) Graph(ctx context.Context, ref string) (*Source, error) { return Valid(a.Open(ctx, ref)) }

// Valid passes on the results of [App.Find] or [App.Open], unless the graph is invalid.
func Valid(s *Source, err error) (*Source, error) {
	if err == nil && s.Graph == nil {
		return nil, &InvalidGraph{s}
	}
	return s, err
}

// Find loads the discovered graph of a name, and never takes it for a path. If
// no graph has the name, a file with that stem will do.
func (a *App) Find(ctx context.Context, name string) (*Source, error) {
	folders, withheld, err := a.Site.Folders(a.Scope)
	if err != nil {
		return nil, err
	}
	var names []string
	var byStem *Source
	for _, folder := range folders {
		files, err := folder.Files()
		if err != nil {
			return nil, err
		}
		slices.SortFunc(files, func(x, y string) int { return cmp.Compare(claim(x, name), claim(y, name)) })
		for _, file := range files {
			s := a.Load(ctx, file)
			if s.Scope = folder.Scope; s.Name == name {
				return s, nil
			}
			if names = append(names, s.Name); byStem == nil && discover.Stem(file) == name {
				byStem = s
			}
		}
	}
	if byStem != nil {
		return byStem, nil
	}
	return nil, a.notFound(name, names, folders, withheld)
}

// claim orders the files of a folder that could hold the graph of a name: the
// file of that name comes first, and Starlark before what was compiled from it.
// The rest go by the alphabet.
func claim(file, name string) string {
	rank := "2"
	if discover.Stem(file) == name {
		rank = "0"
	}
	if !discover.IsStarlark(file) {
		rank += "1"
	}
	return rank + "/" + file
}

func (a *App) notFound(name string, names []string, folders []discover.Folder, withheld string) error {
	message := fmt.Sprintf("there is no graph named %q", name)
	if len(folders) > 0 {
		var paths []string
		for _, folder := range folders {
			paths = append(paths, folder.Path)
		}
		message += " in " + strings.Join(paths, " or ")
	}
	for _, file := range []string{name + ".star", name + ".json"} {
		if _, err := os.Stat(a.Site.Abs(file)); err == nil {
			message += fmt.Sprintf("; for the file, say %s", file)
			return engine.Failf(CodeGraphNotFound, "%s", message)
		}
	}
	if message += Suggest(name, names); withheld != "" {
		return engine.Failf(CodeNotTrusted, "%s\n%s", message, Untrusted(withheld))
	}
	return engine.Failf(CodeGraphNotFound, "%s", message)
}

// Untrusted explains why a project's graphs are not discovered.
func Untrusted(project string) string {
	return fmt.Sprintf("The graphs in %s are left out until you trust the project: pi-graph trust", discover.ProjectFolder(project).Path)
}

// Suggest returns a clause that offers the nearest of names, or "".
func Suggest(name string, names []string) string {
	if nearest := ir.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// A Catalog is all that can be discovered.
type Catalog struct {
	// Graphs are in order of name. Of those with one name, the first counts.
	Graphs  []*Source
	Folders []discover.Folder
	// Withheld is a project whose graphs lack consent, or "".
	Withheld string
}

// Catalog loads every discovered graph.
func (a *App) Catalog(ctx context.Context) (c Catalog, err error) {
	if c.Folders, c.Withheld, err = a.Site.Folders(a.Scope); err != nil {
		return Catalog{}, err
	}
	for _, folder := range c.Folders {
		files, err := folder.Files()
		if err != nil {
			return Catalog{}, err
		}
		for _, file := range files {
			s := a.Load(ctx, file)
			s.Scope, c.Graphs = folder.Scope, append(c.Graphs, s)
		}
	}
	slices.SortFunc(c.Graphs, func(x, y *Source) int { // "project" sorts before "user"
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Scope, y.Scope), cmp.Compare(claim(x.File, x.Name), claim(y.File, y.Name)))
	})
	for i, s := range c.Graphs {
		s.Shadowed = i > 0 && c.Graphs[i-1].Name == s.Name
	}
	return c, nil
}
