package report

// This file describes graphs.

import (
	"fmt"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// Untrusted explains why a project's graphs are not discovered.
func (spell Voice) Untrusted(project string) string {
	trust := spell(app.Remedy{Action: app.ActionTrust, Project: project})
	folder := discover.ProjectFolder(project).Path
	return fmt.Sprintf("The graphs in %s are left out until you trust the project: %s", folder, trust)
}

// CatalogNotes says why some or all graphs are missing from a catalog, if they are.
func (spell Voice) CatalogNotes(c app.Catalog) (text string) {
	if len(c.Graphs) == 0 {
		for _, folder := range c.Folders {
			text += "There are no graphs in " + folder.Path + ".\n"
		}
	}
	if c.Withheld != "" {
		text += spell.Untrusted(c.Withheld) + "\n"
	}
	return text
}

// CatalogTable lists a catalog's graphs, one to a line.
func CatalogTable(c app.Catalog) string {
	var rows [][]string
	for _, s := range c.Graphs {
		about := "overridden: " + s.File
		if err := s.Err(); err != nil {
			about = "invalid: " + safe.Brief(err.Error(), 100)
		} else if !s.Shadowed {
			about = safe.Brief(s.Graph.Description, 100)
		}
		rows = append(rows, []string{s.Name, string(s.Scope), about})
	}
	return Table(rows)
}

// Judgement shows a source's diagnostics, and then a verdict on it under the given name.
func Judgement(s *app.Source, name string, valid bool) string {
	text := safe.Line(name) + ": invalid"
	if valid {
		text = safe.Line(name) + ": valid"
	}
	counts := map[string]int{}
	for _, d := range s.Diagnostics {
		counts[d.Level]++
	}
	for _, level := range []string{ir.Error, ir.Warning} {
		if counts[level] > 0 {
			text += ", " + Count(counts[level], level)
		}
	}
	if len(s.Diagnostics) > 0 {
		text = s.Diagnostics.String() + "\n" + text
	}
	return text + "\n"
}
