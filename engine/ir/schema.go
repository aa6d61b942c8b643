package ir

// This file checks data against the JSON Schemas that graphs carry.

import (
	"bytes"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pi-graph/pigraph/engine/state"
)

// A Schema is a JSON Schema, compiled on first use. It never loads a file or a URL.
type Schema struct {
	Doc      state.Value
	compiled func() (*jsonschema.Schema, error)
}

// NewSchema returns the schema that doc describes, or nil if doc is missing.
func NewSchema(doc state.Value) *Schema {
	if !doc.Exists() {
		return nil
	}
	return &Schema{doc, sync.OnceValues(func() (*jsonschema.Schema, error) {
		const name = "urn:pi-graph:schema"
		c := jsonschema.NewCompiler()
		c.UseLoader(jsonschema.SchemeURLLoader{})
		if err := c.AddResource(name, plain(doc)); err != nil {
			return nil, err
		}
		return c.Compile(name)
	})}
}

// Validate returns nil if v meets the schema, and otherwise an error that says
// where and why it does not.
func (s *Schema) Validate(v state.Value) error {
	compiled, err := s.compiled()
	if err != nil {
		return err
	}
	return compiled.Validate(plain(v))
}

func plain(v state.Value) any {
	data, _ := jsonschema.UnmarshalJSON(bytes.NewReader(v.AppendJSON(nil))) // a value always encodes to valid JSON
	return data
}
