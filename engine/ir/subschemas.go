package ir

// This file finds the parts of a JSON Schema that describe a place in a value.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pi-graph/pigraph/engine/state"
)

// A subschema is a compiled schema, or any part of one.
type subschema = *jsonschema.Schema

// closure returns the roots and all that next leads to from them, each once and the nearest first.
func closure(next func(subschema) []subschema, roots ...subschema) (all []subschema) {
	seen := map[subschema]bool{nil: true}
	for queue := slices.Clip(roots); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s] = true
			all = append(all, s)
			queue = append(queue, next(s)...)
		}
	}
	return all
}

// certainParts returns the parts of s that hold for every value that s describes.
func certainParts(s subschema) []subschema { return append([]subschema{s.Ref}, s.AllOf...) }

// possibleParts returns the parts of s that hold for at least some values.
func possibleParts(s subschema) []subschema {
	return slices.Concat(certainParts(s), s.AnyOf, s.OneOf, []subschema{s.Then, s.Else})
}

// memberSchemas returns the schemas that s has for one member of an object.
func memberSchemas(s subschema, key string) (all []subschema) {
	if property := s.Properties[key]; property != nil {
		all = append(all, property)
	}
	for _, p := range patternsOf(s) {
		matches, _ := p.(pattern).Regexp.MatchString(key) // validation reports a pattern that is too slow
		if matches {
			all = append(all, s.PatternProperties[p])
		}
	}
	if others, ok := s.AdditionalProperties.(subschema); ok && all == nil {
		all = append(all, others)
	}
	return all
}

// patternsOf returns the keys of patternProperties, in a fixed order.
func patternsOf(s subschema) []jsonschema.Regexp {
	return slices.SortedFunc(maps.Keys(s.PatternProperties), func(a, b jsonschema.Regexp) int {
		return cmp.Compare(a.String(), b.String())
	})
}

// itemSchemas returns the schemas that s has for the first items of a list, and
// the one for the rest, which may be nil. Older drafts spell these in other ways.
func itemSchemas(s subschema) (first []subschema, rest subschema) {
	switch items := s.Items.(type) {
	case subschema:
		return nil, items
	case []subschema:
		rest, _ = s.AdditionalItems.(subschema)
		return items, rest
	}
	return s.PrefixItems, s.Items2020
}

// itemSchema returns the schema that s has for one item of a list, or nil.
func itemSchema(s subschema, index int) subschema {
	first, rest := itemSchemas(s)
	if index >= 0 && index < len(first) {
		return first[index]
	}
	return rest
}

// holders returns the schemas of the object that holds the last key of p.
func (s *Schema) holders(p state.Path) []subschema { return s.describing(p[:len(p)-1]) }

// listedIn returns the properties that the schema lists for the object at p.
func (s *Schema) listedIn(p state.Path) (keys []string) {
	for _, part := range closure(possibleParts, s.describing(p)...) {
		keys = slices.AppendSeq(keys, maps.Keys(part.Properties))
	}
	return keys
}

// describing returns the schemas that the value at p may have to meet.
func (s *Schema) describing(p state.Path) []subschema {
	root, _ := s.compiled() // an unusable schema is nil, and describes nothing
	all := []subschema{root}
	for _, key := range p {
		var inner []subschema
		for _, part := range closure(possibleParts, all...) {
			inner = append(inner, memberSchemas(part, key)...)
			if index, err := strconv.Atoi(key); err == nil {
				inner = append(inner, itemSchema(part, index))
			}
		}
		all = inner
	}
	return all
}

// listings returns the schemas under which the last key of p is named among properties.
func (s *Schema) listings(p state.Path) (all []subschema) {
	for _, part := range closure(possibleParts, s.holders(p)...) {
		if property := part.Properties[p[len(p)-1]]; property != nil {
			all = append(all, property)
		}
	}
	return all
}

// listsAsOptional reports whether the schema lists the last key of p, and a value need not come with it.
func (s *Schema) listsAsOptional(p state.Path) bool {
	hasDefault := func(part subschema) bool { return part.Default != nil }
	if slices.ContainsFunc(closure(certainParts, s.listings(p)...), hasDefault) {
		return true
	}
	requires := func(part subschema) bool { return slices.Contains(part.Required, p[len(p)-1]) }
	return s.listings(p) != nil && !slices.ContainsFunc(closure(certainParts, s.holders(p)...), requires)
}
