package report

// This file describes graphs.

import (
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
)

// CatalogNotes says why some or all graphs are missing from the catalog, if they are.
func CatalogNotes(c app.Catalog) (text string) {
	for _, folder := range c.Folders {
		if len(c.Graphs) == 0 {
			text += "There are no graphs in " + folder.Path + ".\n"
		}
	}
	if c.Withheld != "" {
		text += app.Untrusted(c.Withheld) + "\n"
	}
	return text
}

// CatalogTable lists the catalog's graphs, one to a line.
func CatalogTable(c app.Catalog) string {
	var rows [][]string
	for _, s := range c.Graphs {
		about := "overridden: " + s.File
		if s.Graph == nil {
			about = "invalid: " + safe.Brief((&app.InvalidGraph{Source: s}).Error(), 100)
		} else if !s.Shadowed {
			about = safe.Brief(s.Graph.Description, 100)
		}
		rows = append(rows, []string{s.Name, string(s.Scope), about})
	}
	return Table(rows)
}

// Judgement shows a source's diagnostics, and then a verdict on it under the given name.
func Judgement(s *app.Source, name string, valid bool) string {
	text := safe.Line(name) + map[bool]string{true: ": valid", false: ": invalid"}[valid]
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
