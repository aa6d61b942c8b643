package ir

// This file checks data against the JSON Schemas that graphs carry.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
	"github.com/pi-graph/pigraph/engine/state"
)

// schemaURL is a base that lets a relative reference resolve, and so be refused.
const schemaURL = "pi-graph:///"

// A Schema is a JSON Schema, compiled on first use. It never loads a file or a
// URL, and its patterns are ECMAScript's.
type Schema struct {
	Doc      state.Value
	compiled func() (*jsonschema.Schema, error)
	defaults func() state.Value
}

// NewSchema returns the schema that doc describes, or nil if doc is missing.
func NewSchema(doc state.Value) *Schema {
	if !doc.Exists() {
		return nil
	}
	compiled := sync.OnceValues(func() (*jsonschema.Schema, error) {
		c := jsonschema.NewCompiler()
		c.UseLoader(jsonschema.SchemeURLLoader{})
		c.UseRegexpEngine(func(expr string) (jsonschema.Regexp, error) {
			re, err := state.CompilePattern(expr)
			return pattern{re}, err
		})
		if err := c.AddResource(schemaURL, plain(doc)); err != nil {
			return nil, err
		}
		return c.Compile(schemaURL)
	})
	defaults := sync.OnceValue(func() state.Value { return findDefaults(doc, "", state.Value{}) })
	return &Schema{doc, compiled, defaults}
}

// Validate returns nil if v meets the schema, and otherwise an error of one
// line that says where and why it does not, such as
// "issues.2.line: got string, want integer". It gives at most ten causes.
func (s *Schema) Validate(v state.Value) error {
	compiled, err := s.compiled()
	if err != nil {
		return errors.New("the schema is unusable: " + summarize(s.faults(), "; "))
	}
	return validate(compiled, v)
}

// validate is [Schema.Validate] for any part of a schema.
func validate(compiled *jsonschema.Schema, v state.Value) (err error) {
	defer func() {
		r := recover()
		if slow, ok := r.(pattern); ok {
			err = fmt.Errorf("%s: %w", quote(slow.String()), state.ErrSlowPattern)
		} else if r != nil {
			panic(r)
		}
	}()
	err = compiled.Validate(plain(v))
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(summarize(causes(invalid), "; "))
	}
	return err
}

// faults says why the schema does not compile.
func (s *Schema) faults() []cause {
	_, err := s.compiled()
	if err == nil {
		return nil
	}
	if meta, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](meta.Err); ok {
			return causes(invalid)
		}
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		url := strings.TrimPrefix(load.URL, schemaURL)
		return []cause{{why: "it refers to " + quote(url) + ", and schemas never load files or URLs"}}
	}
	return []cause{{why: strings.ReplaceAll(err.Error(), schemaURL, "")}}
}

type pattern struct{ *regexp2.Regexp }

// MatchString panics with p when it runs out of time. The validator has no way
// to take an error, and "no match" would let a value pass under a "not".
func (p pattern) MatchString(s string) bool {
	ok, err := p.Regexp.MatchString(s)
	if err != nil {
		panic(p)
	}
	return ok
}

// A cause is one way in which a value breaks a schema.
type cause struct {
	at  []string
	why string
}

func (c cause) String() string {
	if len(c.at) == 0 {
		return c.why
	}
	return display.Clip(strings.Join(c.at, "."), 120) + ": " + c.why
}

// causes returns the leaves of an error, in a fixed order.
func causes(e *jsonschema.ValidationError) []cause {
	var all []cause
	for _, sub := range e.Causes {
		all = append(all, causes(sub)...)
	}
	switch k := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
	case *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		all = nil // their causes are about other values, and mislead
	case *kind.AnyOf, *kind.OneOf:
		if len(all) > 1 {
			for i := range all {
				all[i].at = all[i].at[min(len(e.InstanceLocation), len(all[i].at)):]
			}
			return []cause{{e.InstanceLocation, display.Clip("fits no alternative ("+summarize(all, "; or ")+")", 400)}}
		}
	}
	if all == nil {
		why := e.ErrorKind.LocalizedString(message.NewPrinter(language.English))
		return []cause{{e.InstanceLocation, display.Clip(why, 200)}}
	}
	slices.SortStableFunc(all, func(a, b cause) int {
		return slices.CompareFunc(a.at, b.at, func(x, y string) int { // puts item 2 before item 10
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		})
	})
	return slices.CompactFunc(all, func(a, b cause) bool { return a.why == b.why && slices.Equal(a.at, b.at) })
}

func summarize(all []cause, separator string) string {
	const most = 10
	var texts []string
	for _, c := range all[:min(len(all), most)] {
		texts = append(texts, c.String())
	}
	if len(all) > most {
		texts = append(texts, fmt.Sprintf("%d more", len(all)-most))
	}
	return strings.Join(texts, separator)
}

// plain converts a value to the Go data that the validator takes.
func plain(v state.Value) any {
	switch v.Kind() {
	case state.BoolKind:
		return v.Bool()
	case state.NumberKind:
		return json.Number(v.String())
	case state.StringKind:
		return v.Text()
	case state.ListKind:
		items := make([]any, v.Len())
		for i, item := range v.Items() {
			items[i] = plain(item)
		}
		return items
	case state.ObjectKind:
		members := make(map[string]any, v.Len())
		for key, member := range v.Members() {
			members[key] = plain(member)
		}
		return members
	}
	return nil
}
