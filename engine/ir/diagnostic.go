package ir

import "slices"

// The levels of a [Diagnostic].
const (
	Error   = "error"
	Warning = "warning"
)

// A Position is a place in an author's file.
type Position struct {
	File   string `json:"file,omitzero"`
	Line   int    `json:"line"`   // from 1, or 0 if unknown
	Column int    `json:"column"` // from 1, in characters
	// Source is the text of the line.
	Source string `json:"-"`
}

// A Locator returns where the author wrote the part of a graph's JSON that the
// keys and list indexes in path lead to, or else the nearest part around it.
type Locator func(path []string) Position

// A Diagnostic is one finding about a graph.
type Diagnostic struct {
	Level   string `json:"level"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Path is the place in the graph's JSON, such as "nodes.review.prompt".
	Path string `json:"path"`
	Position
	// Notes point at related places, such as the callers of a helper.
	Notes []Note `json:"notes,omitzero"`
}

// A Note adds a related place to a diagnostic.
type Note struct {
	Message string `json:"message"`
	Position
}

// Diagnostics are all the findings about a graph.
type Diagnostics []Diagnostic

// HasErrors reports whether any finding makes the graph invalid.
func (ds Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return d.Level == Error })
}
