package app

// This file finds graphs by their names.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/pi/app/discover"
)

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

// Graph is like [App.Open], but refuses an invalid graph.
func (a *App) Graph(ctx context.Context, ref string) (*Source, error) { return Valid(a.Open(ctx, ref)) }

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
		slices.SortFunc(files, func(x, y string) int { return cmp.Compare(rank(x, name), rank(y, name)) })
		for _, file := range files {
			s := a.Load(ctx, file)
			s.Scope = folder.Scope
			if s.Name == name {
				return s, nil
			}
			names = append(names, s.Name)
			if byStem == nil && discover.Stem(file) == name {
				byStem = s
			}
		}
	}
	if byStem != nil {
		return byStem, nil
	}
	return nil, a.notFound(name, names, folders, withheld)
}

// rank returns a key that orders the files of a folder that could hold the graph of
// a name: the file of that name comes first, and Starlark before what was compiled
// from it. The rest go by the alphabet.
func rank(file, name string) string {
	key := "2"
	if discover.Stem(file) == name {
		key = "0"
	}
	if !discover.IsStarlark(file) {
		key += "1"
	}
	return key + "/" + file
}

func (a *App) notFound(name string, names []string, folders []discover.Folder, withheld string) error {
	cause := fmt.Sprintf("there is no graph named %q", name)
	if len(folders) > 0 {
		var paths []string
		for _, folder := range folders {
			paths = append(paths, folder.Path)
		}
		cause += " in " + strings.Join(paths, " or ")
	}
	for _, file := range []string{name + ".star", name + ".json"} {
		if _, err := os.Stat(a.Site.Abs(file)); err == nil {
			return refusef(CodeGraphNotFound, "%s", cause).with(Remedy{Action: ActionOpenFile, Graph: file})
		}
	}
	cause += Suggest(name, names)
	if withheld != "" {
		return refusef(CodeNotTrusted, "%s", cause).with(Remedy{Action: ActionTrust, Project: withheld})
	}
	return refusef(CodeGraphNotFound, "%s", cause)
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
func (a *App) Catalog(ctx context.Context) (Catalog, error) {
	folders, withheld, err := a.Site.Folders(a.Scope)
	if err != nil {
		return Catalog{}, err
	}
	c := Catalog{Folders: folders, Withheld: withheld}
	for _, folder := range folders {
		files, err := folder.Files()
		if err != nil {
			return Catalog{}, err
		}
		for _, file := range files {
			s := a.Load(ctx, file)
			s.Scope = folder.Scope
			c.Graphs = append(c.Graphs, s)
		}
	}
	slices.SortFunc(c.Graphs, func(x, y *Source) int {
		return cmp.Or(
			cmp.Compare(x.Name, y.Name),
			cmp.Compare(x.Scope, y.Scope), // "project" sorts before "user"
			cmp.Compare(rank(x.File, x.Name), rank(y.File, y.Name)),
		)
	})
	for i, s := range c.Graphs {
		s.Shadowed = i > 0 && c.Graphs[i-1].Name == s.Name
	}
	return c, nil
}
