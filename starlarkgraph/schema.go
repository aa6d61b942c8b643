package starlarkgraph

// This file reads the graph's JSON Schema, which is where keywords come from.

import (
	"strings"
	"sync"
	"unicode"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

var graphSchema = sync.OnceValue(func() state.Value { return state.MustParse(string(ir.JSONSchema())) })

// A shape is what the schema wants in one place. The zero shape is free data.
type shape struct {
	name   string // of the definition, if it is one
	schema state.Value
}

func definition(name string) shape {
	if name == "graph" {
		return shape{name, graphSchema()}
	}
	return shape{name, graphSchema().Get("$defs").Get(name)}
}

func shapeOf(schema state.Value) shape {
	// Of the choice between a route and an edge, the edge stands for both.
	ref := schema.Get("else").Or(schema).Get("$ref").Text()
	switch ref {
	case "":
		return shape{schema: schema}
	case "#":
		return definition("graph")
	default:
		return definition(strings.TrimPrefix(ref, "#/$defs/"))
	}
}

func (s shape) fields() []string { return s.schema.Get("properties").Keys() }

func (s shape) field(name string) shape {
	if s.name == "route" && name == "from" {
		return definition("ids")
	}
	return shapeOf(s.schema.Get("properties").Get(name).Or(s.schema.Get("additionalProperties")))
}

func (s shape) isTemplate() bool { return s.name == "template" || s.name == "prompt" }

// takesReference reports whether the shape is a path or a template.
func (s shape) takesReference() bool { return s.name == "path" || s.isTemplate() }

func (s shape) item() shape { return shapeOf(s.schema.Get("items")) }

// Keyword returns the keyword that stands for a field of the JSON.
func Keyword(field string) string {
	switch field {
	case "$schema":
		return "schema_url"
	case "as", "from", "not":
		return field + "_"
	}
	var b strings.Builder
	for _, r := range field {
		if unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}
