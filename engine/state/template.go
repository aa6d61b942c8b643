package state

// This file holds templates.

import (
	"errors"
	"fmt"
	"strings"
)

// A Template is text with {{path}} placeholders. The zero Template is empty.
type Template struct {
	// Source is the text as written.
	Source string
	// Paths are the placeholders, in order.
	Paths []Path

	literals []string // the text before each placeholder, and after the last
}

// ParseTemplate finds the placeholders in source: two opening braces, text
// with no braces, and two closing ones. A placeholder that is no valid path is
// reported, and stays as text in the template returned.
func ParseTemplate(source string) (Template, error) {
	t := Template{Source: source}
	var errs []error
	done := 0
	for at := 0; ; {
		open := strings.Index(source[at:], "{{")
		if open < 0 {
			break
		}
		open += at
		length := strings.IndexAny(source[open+2:], "{}")
		if length < 0 {
			break
		}
		end := open + 2 + length
		if length == 0 || !strings.HasPrefix(source[end:], "}}") {
			at = open + 1
			continue
		}
		at = end + 2
		path, err := ParsePath(source[open+2 : end])
		if err != nil {
			errs = append(errs, fmt.Errorf("in %s: %w", source[open:at], err))
			continue
		}
		t.literals = append(t.literals, source[done:open])
		t.Paths = append(t.Paths, path)
		done = at
	}
	t.literals = append(t.literals, source[done:])
	return t, errors.Join(errs...)
}

// Sole returns the path of a template that is one placeholder and nothing
// else, or nil.
func (t Template) Sole() Path {
	if len(t.Paths) == 1 && t.literals[0] == "" && t.literals[1] == "" {
		return t.Paths[0]
	}
	return nil
}

// Render fills each placeholder with the [Value.Display] of its path in v.
// Inserted text is not scanned again.
func (t Template) Render(v Value) string { return t.RenderFunc(v, Value.Display) }

// RenderFunc is like Render, with show deciding the text of each value.
func (t Template) RenderFunc(v Value, show func(Value) string) string {
	if len(t.Paths) == 0 {
		return t.Source
	}
	var out strings.Builder
	for i, path := range t.Paths {
		out.WriteString(t.literals[i])
		out.WriteString(show(v.Lookup(path)))
	}
	out.WriteString(t.literals[len(t.Paths)])
	return out.String()
}

// Without returns the template with the placeholders that are picked left out, in two parts:
// what stands before the first of them, and what stands after it.
func (t Template) Without(picked func(Path) bool) (before, after Template) {
	part := &before
	part.literals = []string{""}
	for i, literal := range t.literals {
		part.literals[len(part.literals)-1] += literal
		part.Source += literal
		switch {
		case i == len(t.Paths):
		case !picked(t.Paths[i]):
			part.Source += "{{" + t.Paths[i].String() + "}}"
			part.Paths = append(part.Paths, t.Paths[i])
			part.literals = append(part.literals, "")
		case part == &before:
			part = &after
			part.literals = []string{""}
		}
	}
	return before, after
}

// MapPaths returns the source with the path of each placeholder replaced by what f gives for it.
func (t Template) MapPaths(f func(Path) Path) string {
	if len(t.Paths) == 0 {
		return t.Source
	}
	var out strings.Builder
	for i, path := range t.Paths {
		out.WriteString(t.literals[i] + "{{" + f(path).String() + "}}")
	}
	return out.String() + t.literals[len(t.Paths)]
}

// MinSize returns a lower bound on the length of Render(v), without rendering.
func (t Template) MinSize(v Value) int {
	size := 0
	for _, literal := range t.literals {
		size += len(literal)
	}
	for _, path := range t.Paths {
		if value := v.Lookup(path); value.Kind() == StringKind {
			size += len(value.Text())
		} else {
			size += value.Size()
		}
	}
	return size
}
