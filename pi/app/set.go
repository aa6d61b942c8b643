package app

// This file changes single members of a run's input.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Setting gives one member of the input a value, as a person typed it.
type Setting struct {
	// Key is a path in the input, such as "depth" or "repo.branch".
	Key string
	// Text is the value. It is read as JSON only if the graph's inputSchema allows no text there.
	Text string
}

// withSettings returns an input with some members changed.
func withSettings(g *ir.Graph, input state.Value, settings []Setting) (state.Value, error) {
	root := g.Doc.Get("inputSchema")
	for _, s := range settings {
		path, err := state.ParsePath(s.Key)
		if err != nil {
			return input, refusef(engine.CodeInvalidInput, "cannot set the input %q: %v", s.Key, err)
		}
		schema := root
		for _, key := range path {
			schema = Referent(root, schema)
			schema = schema.Get("properties").Get(key).Or(schema.Get("items")).Or(schema.Get("additionalProperties"))
		}
		value := state.String(s.Text)
		if !takesText(root, schema, 0) {
			value, err = state.Parse([]byte(s.Text))
			if err != nil {
				const cause = "the input %q takes no text, and its value is not JSON: %v"
				return input, refusef(engine.CodeInvalidInput, cause, s.Key, err)
			}
		}
		input, err = input.Set(path, value)
		if err != nil {
			return input, refusef(engine.CodeInvalidInput, "cannot set the input %q: %v", s.Key, err)
		}
	}
	return input, nil
}

// Referent returns the part of root that a JSON Schema refers to, or else the schema.
func Referent(root, schema state.Value) state.Value {
	if pointer, local := strings.CutPrefix(schema.Get("$ref").Text(), "#/"); local {
		return root.Lookup(strings.Split(pointer, "/"))
	}
	return schema
}

// takesText reports whether a schema, which may be missing, allows some text. depth ends a circle of references.
func takesText(root, schema state.Value, depth int) bool {
	schema = Referent(root, schema)
	anyOf := func(list state.Value, fits func(state.Value) bool) bool {
		for _, item := range list.Items() {
			if fits(item) {
				return true
			}
		}
		return !list.Exists()
	}
	isText := func(v state.Value) bool { return v.Kind() == state.StringKind }
	inner := func(s state.Value) bool { return depth > 8 || takesText(root, s, depth+1) }
	types := schema.Get("type")
	return (!types.Exists() || types.Text() == "string" || slices.Contains(types.Texts(), "string")) &&
		isText(schema.Get("const").Or(state.String(""))) &&
		anyOf(schema.Get("enum"), isText) && anyOf(schema.Get("anyOf"), inner) && anyOf(schema.Get("oneOf"), inner)
}
