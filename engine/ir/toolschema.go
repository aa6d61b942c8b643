package ir

// This file has what it takes to use a schema as the parameters of a model's tool.

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// The keywords that hold schemas: one or a list of them, or else one for each name.
var (
	nestingKeywords = []string{
		"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if", "items", "not",
		"oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
	}
	namingKeywords = []string{
		"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties",
	}
)

// Rewrite returns the schema's document with each schema in it that is an object, the outermost
// first, replaced by what change makes of it. At is the path of that part within the document.
func (s *Schema) Rewrite(change func(at []string, part state.Value) state.Value) state.Value {
	return rewrite(nil, s.Doc, change)
}

func rewrite(at place, part state.Value, change func([]string, state.Value) state.Value) state.Value {
	if part.Kind() == state.ListKind {
		items := state.List()
		for i, item := range part.Items() {
			items = items.Append(rewrite(at.item(i), item, change))
		}
		return items
	}
	if part.Kind() != state.ObjectKind {
		return part
	}
	part = change(at, part)
	for keyword, inner := range part.Members() {
		switch {
		case slices.Contains(nestingKeywords, keyword):
			part = part.With(keyword, rewrite(at.in(keyword), inner, change))
		case slices.Contains(namingKeywords, keyword):
			for name, named := range inner.Members() {
				inner = inner.With(name, rewrite(at.in(keyword, name), named, change))
			}
			part = part.With(keyword, inner)
		}
	}
	return part
}

// Mend undoes two habits that models have in tool calls: it reads a list or an object that came as
// a string of JSON, and drops a null that stands for an optional property. It changes only what
// the schema refuses as it is. The result still has to be validated.
func (s *Schema) Mend(v state.Value) state.Value {
	if s.Validate(v) == nil {
		return v
	}
	return s.mend(nil, v)
}

// mend returns the value at p mended, or no value if it is to be dropped.
func (s *Schema) mend(p state.Path, v state.Value) state.Value {
	switch v.Kind() {
	case state.NullKind:
		if len(p) > 0 && s.listsAsOptional(p) && s.refuses(p, v) {
			return state.Value{}
		}
	case state.StringKind:
		parsed, _ := state.Parse([]byte(v.Text())) // other text gives no value
		if (parsed.Kind() == state.ListKind || parsed.Kind() == state.ObjectKind) && s.refuses(p, v) {
			return s.mend(p, parsed)
		}
	case state.ListKind:
		items := state.List()
		for i, item := range v.Items() {
			items = items.Append(s.mend(append(slices.Clip(p), strconv.Itoa(i)), item).Or(item))
		}
		return items
	case state.ObjectKind:
		for key, member := range v.Members() {
			v = v.With(key, s.mend(append(slices.Clip(p), key), member))
		}
	}
	return v
}

// refuses reports whether the schema describes the place p, and nothing that it says of it allows v.
func (s *Schema) refuses(p state.Path, v state.Value) bool {
	parts := slices.DeleteFunc(s.describing(p), func(part subschema) bool { return part == nil })
	allows := func(part subschema) bool { return validate(part, v) == nil }
	return len(parts) > 0 && !slices.ContainsFunc(parts, allows)
}

// IsParameterName reports whether every provider takes name for a property in the parameters of a tool.
func IsParameterName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

// checkToolSchema warns about what an agent's schema cannot send to some providers.
func (c *checker) checkToolSchema(n *Node, at place) {
	if n.Type != AgentNode || n.Response.Schema == nil {
		return
	}
	n.Response.Schema.Rewrite(func(inner []string, part state.Value) state.Value {
		for _, name := range part.Get("properties").Keys() {
			if !IsParameterName(name) {
				c.warnf("SCHEMA_PROPERTY_NAME", at.in(inner...).in("properties", name),
					`Anthropic's models may refuse the property %s; name it with 1 to 64 ASCII letters, `+
						`digits, "_", "." or "-"`, quote(name))
			}
		}
		return part
	})
}
