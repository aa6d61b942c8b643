package pi

// This file makes of a node's schema the parameters of a tool, in a form that providers take.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

var (
	// sharedKeywords belong at the root of the parameters, wherever the schema itself goes.
	sharedKeywords = []string{"$schema", "$defs", "definitions"}
	// rootKeywords are those that Pi passes on to Anthropic, and those that constrain nothing.
	rootKeywords = slices.Concat(sharedKeywords, []string{
		"type", "properties", "required", "additionalProperties",
		"$id", "$comment", "title", "description", "default", "examples",
	})
	// strictKeywords are those that OpenAI takes in a strict schema. Pi itself knows Anthropic's.
	strictKeywords = []string{
		"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf",
		"title", "description", "minimum", "maximum", "minItems", "maxItems",
	}
)

// needsWrapping reports whether a schema must become the parameter "value". Providers take only the
// schema of a plain object, and Pi would drop some of its keywords without a word.
func needsWrapping(doc state.Value) bool {
	isOdd := func(name string) bool { return !ir.IsParameterName(name) }
	return doc.Get("type").Text() != "object" || !hasOnly(doc, rootKeywords) ||
		slices.ContainsFunc(doc.Get("properties").Keys(), isOdd)
}

func hasOnly(part state.Value, keywords []string) bool {
	return !slices.ContainsFunc(part.Keys(), func(key string) bool { return !slices.Contains(keywords, key) })
}

func hasType(part state.Value, name string) bool {
	return part.Get("type").Text() == name || slices.Contains(part.Get("type").Texts(), name)
}

// parameters returns the schema of the tool through which a value of schema is handed in.
func parameters(schema *ir.Schema, wrapped bool) state.Value {
	id := strings.TrimSuffix(schema.Doc.Get("$id").Text(), "#")
	var resource []string // the path of a part with an $id of its own, from which its references start
	doc := schema.Rewrite(func(at []string, part state.Value) state.Value {
		if len(at) < len(resource) || !slices.Equal(at[:len(resource)], resource) {
			resource = nil
		}
		if own := part.Get("$id").Text(); resource == nil && len(at) > 0 && own != "" && own[0] != '#' {
			resource = at
		}
		if ref := part.Get("$ref").Text(); ref != "" && resource == nil {
			part = part.With("$ref", state.String(moveReference(ref, id, wrapped)))
		}
		if hasType(part, "array") { // OpenAI refuses a list that says nothing of its items
			part = part.With("items", part.Get("items").Or(state.Object()))
		}
		return part
	})
	if doc.Kind() != state.ObjectKind { // true or false
		doc = state.Object()
	}
	doc = doc.With("$id", state.Value{})
	if !wrapped {
		return doc.With("properties", doc.Get("properties").Or(state.Object()))
	}
	root := state.MustParse(`{"type": "object", "required": ["value"]}`)
	for _, keyword := range sharedKeywords {
		root = root.With(keyword, doc.Get(keyword))
		doc = doc.With(keyword, state.Value{})
	}
	return root.With("properties", state.Object().With("value", doc))
}

// moveReference returns what a reference must be in the parameters, which lack the schema's id.
func moveReference(ref, id string, wrapped bool) string {
	document, pointer, _ := strings.Cut(ref, "#")
	if document != "" && document != id {
		return ref
	}
	isAnchor := pointer != "" && pointer[0] != '/'
	isShared := strings.HasPrefix(pointer, "/$defs/") || strings.HasPrefix(pointer, "/definitions/")
	if wrapped && !isAnchor && !isShared {
		return "#/properties/value" + pointer
	}
	return "#" + pointer
}

// mayBeStrict reports whether a provider may be asked to hold the model to these parameters. It then allows
// only the properties that are listed, and so would force an object that lists none to be empty.
func mayBeStrict(parameters state.Value) bool {
	const maxBytes, maxDepth = 4000, 10 // well within OpenAI's limits
	ok := parameters.Size() <= maxBytes && parameters.Depth() <= maxDepth
	ir.NewSchema(parameters).Rewrite(func(_ []string, part state.Value) state.Value {
		isOpen := hasType(part, "object") && part.Get("properties").Len() == 0
		ok = ok && !isOpen && hasOnly(part, strictKeywords)
		return part
	})
	return ok
}
