package ir

// This file fills a value with the defaults of a JSON Schema. Stored runs are replayed
// through it, so what it gives for a schema and a value must not change.

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// WithDefaults returns v with the default of each property that it lacks, at any depth.
// An object that v lacks is added if the defaults inside it are enough to make it valid.
// Defaults under anyOf, oneOf and if are not applied, as it is unsure which part is meant.
// A nil schema has none.
func (s *Schema) WithDefaults(v state.Value) state.Value {
	if !s.Defaults().Exists() {
		return v
	}
	root, _ := s.compiled() // an unusable schema is nil, and describes nothing
	return s.fill(v, []subschema{root}, nil)
}

// Defaults returns an object with every member named "default" in the schema, by its
// place. It is missing if there is none.
func (s *Schema) Defaults() state.Value {
	if s == nil {
		return state.Value{}
	}
	return s.defaults()
}

func findDefaults(v state.Value, at string, found state.Value) state.Value {
	if value := v.Get("default"); value.Exists() {
		found = found.Or(state.Object()).With(at, value)
	}
	for key, member := range v.Members() {
		found = findDefaults(member, at+"/"+key, found)
	}
	for i, item := range v.Items() {
		found = findDefaults(item, at+"/"+strconv.Itoa(i), found)
	}
	return found
}

// fill completes a value that the schemas describe. making holds the properties whose values
// are being made up around this one, so that a schema which contains itself comes to an end.
func (s *Schema) fill(v state.Value, schemas, making []subschema) state.Value {
	parts := closure(certainParts, schemas...)
	switch {
	case parts == nil:
	case v.Kind() == state.ListKind:
		var items []state.Value
		for i, item := range v.Items() {
			var inner []subschema
			for _, part := range parts {
				inner = append(inner, itemSchema(part, i))
			}
			items = append(items, s.fill(item, inner, making))
		}
		return state.List(items...)
	case v.Kind() == state.ObjectKind:
		for _, key := range keysToFill(v, parts) {
			var inner []subschema
			for _, part := range parts {
				inner = append(inner, memberSchemas(part, key)...)
			}
			if member := v.Get(key); member.Exists() {
				v = v.With(key, s.fill(member, inner, making))
			} else {
				v = v.With(key, s.makeUp(inner, making))
			}
		}
	}
	return v
}

// keysToFill returns the keys of an object and of the properties in its schemas, in order.
func keysToFill(object state.Value, parts []subschema) []string {
	keys := slices.Clone(object.Keys())
	for _, part := range parts {
		keys = slices.AppendSeq(keys, maps.Keys(part.Properties))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// makeUp returns the value of a property that was left out, which may be missing.
func (s *Schema) makeUp(schemas, making []subschema) state.Value {
	parts := closure(certainParts, schemas...)
	if slices.ContainsFunc(parts, func(part subschema) bool { return slices.Contains(making, part) }) {
		return state.Value{}
	}
	making = slices.Concat(making, parts)
	fits := func(v state.Value) bool {
		return !slices.ContainsFunc(schemas, func(schema subschema) bool { return validate(schema, v) != nil })
	}
	for _, part := range parts {
		value := s.written(part).Get("default")
		// Schema generators write a null default for "none", whatever the type.
		if value.Exists() && (value.Kind() != state.NullKind || fits(value)) {
			return s.fill(value, schemas, making)
		}
	}
	saysObject := func(part subschema) bool { return len(part.Properties) > 0 }
	if slices.ContainsFunc(parts, saysObject) {
		if object := s.fill(state.Object(), schemas, making); object.Len() > 0 && fits(object) {
			return object
		}
	}
	return state.Value{}
}

// written returns a part of the schema as its author wrote it, with the order of its keys.
func (s *Schema) written(part subschema) state.Value {
	_, pointer, _ := strings.Cut(part.Location, "#")
	v := s.Doc
	for _, token := range strings.Split(pointer, "/")[1:] {
		token, _ = url.PathUnescape(token) // the validator escaped it
		v = v.Lookup(state.Path{strings.NewReplacer("~1", "/", "~0", "~").Replace(token)})
	}
	return v
}
