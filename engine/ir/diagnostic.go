package ir

// This file defines the findings about a graph, and prints them.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
)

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
	// Advice marks a warning about style or cost, of a graph that will run as it was written.
	Advice bool `json:"advice,omitzero"`
	// Path is the place in the graph's JSON, such as "nodes.review.prompt".
	Path string `json:"path"`
	// TooEarly is the path of the state that a READ_BEFORE_WRITE is about.
	TooEarly string `json:"-"`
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

// WithoutAdvice returns the findings that are worth repeating each time the graph runs.
func (ds Diagnostics) WithoutAdvice() Diagnostics {
	return slices.DeleteFunc(slices.Clone(ds), func(d Diagnostic) bool { return d.Advice })
}

// Err returns nil if the graph is valid, and otherwise an [*InvalidError].
func (ds Diagnostics) Err() error {
	if !ds.HasErrors() {
		return nil
	}
	return &InvalidError{ds}
}

// String returns the findings one after another, with no final newline.
func (ds Diagnostics) String() string {
	texts := make([]string, len(ds))
	for i, d := range ds {
		texts[i] = d.String()
	}
	return strings.Join(texts, "\n")
}

// An InvalidError carries the findings about an invalid graph.
type InvalidError struct {
	Diagnostics Diagnostics
}

// Error lists the errors, and leaves out the warnings.
func (e *InvalidError) Error() string {
	return slices.DeleteFunc(slices.Clone(e.Diagnostics), func(d Diagnostic) bool { return d.Level != Error }).String()
}

// String returns "file:line:col: level: message [CODE]", then the source line
// with a caret, then the notes in the same form. It has no final newline and
// nothing that could control a terminal.
func (d Diagnostic) String() string {
	parts := []string{d.show(fmt.Sprintf("%s: %s [%s]", d.Level, d.Message, d.Code))}
	for _, note := range d.Notes {
		parts = append(parts, note.show("note: "+note.Message))
	}
	return strings.Join(parts, "\n")
}

func (p Position) show(message string) string {
	switch {
	case p.Line > 0:
		message = strings.TrimPrefix(fmt.Sprintf("%s:%d:%d: ", p.File, p.Line, p.Column), ":") + message
	case p.File != "":
		message = p.File + ": " + message
	}
	message = display.Printable(message)
	if p.Line == 0 || blank(p.Source) {
		return message
	}
	before, after := p.excerpt()
	return message + "\n  " + before + after + "\n  " + strings.Repeat(" ", display.Cells(before)) + "^"
}

// excerpt returns the text on either side of the column, cut to fit a terminal.
func (p Position) excerpt() (before, after string) {
	const margin = 70
	source := strings.TrimRight(p.Source, "\r\n")
	start := 0
	at := len(source)
	end := len(source)
	column := 0
	for i := range source {
		column++
		switch column - max(p.Column, 1) {
		case -margin:
			start = i
		case 0:
			at = i
		case margin:
			end = i
		}
		if end == i {
			break
		}
	}
	before = display.Printable(source[start:at])
	after = display.Printable(source[at:end])
	if start > 0 {
		before = "…" + before
	}
	if end < len(source) {
		after += "…"
	}
	return before, after
}
