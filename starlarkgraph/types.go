package starlarkgraph

// This file turns the types of returns and input, such as {"files": [str]}, into JSON Schemas.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/state"
)

// A typeValue is what one_of, optional and field return.
type typeValue struct {
	// of is the type inside optional or field, and choices are those of one_of.
	of       starlark.Value
	choices  starlark.Tuple
	optional bool
	keywords state.Value // of the schema, beside those that the type gives
}

func (*typeValue) String() string        { return "<type>" }
func (*typeValue) Type() string          { return "type" }
func (*typeValue) Freeze()               {}
func (*typeValue) Truth() starlark.Bool  { return true }
func (*typeValue) Hash() (uint32, error) { return 0, errors.New("unhashable type: type") }

// plainTypes gives the schema's name for each of Starlark's own functions that stands for a type.
var plainTypes = map[string]string{
	"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object",
}

// schemaKeywords are those that field takes.
var schemaKeywords = strings.Fields(`additionalProperties allOf anyOf const contains contentEncoding contentMediaType
	default dependentRequired dependentSchemas deprecated description else enum examples exclusiveMaximum
	exclusiveMinimum format if items maxContains maxItems maxLength maxProperties maximum minContains minItems
	minLength minProperties minimum multipleOf not oneOf pattern patternProperties prefixItems properties
	propertyNames readOnly required then title type unevaluatedItems unevaluatedProperties uniqueItems writeOnly`)

func oneOf(
	_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	// A list of one type is a type, and any other list holds the choices.
	if list, ok := soleList(args); ok && (list.Len() != 1 || isConstant(list.Index(0))) {
		args = slices.Collect(starlark.Elements(list))
	}
	if len(args) == 0 || len(kwargs) > 0 {
		return nil, faultf(codeArgument, `one_of: give the choices, as in one_of("yes", "no") or one_of(int, None)`)
	}
	return checkedType("one_of", &typeValue{choices: args})
}

func optional(
	_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	if len(args) != 1 || len(kwargs) > 0 {
		return nil, faultf(codeArgument,
			"optional: give one type, as in optional(str); for a default, write field(str, default = ...)")
	}
	return checkedType("optional", &typeValue{of: args[0], optional: true})
}

func field(
	_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	if len(args) != 1 {
		return nil, faultf(codeArgument, `field: give one type and then keywords, as in field(int, default = 3)`)
	}
	var spellings []string
	for _, keyword := range schemaKeywords {
		spellings = append(spellings, Keyword(keyword))
	}
	var keywords state.Builder
	for _, pair := range kwargs {
		a := argument{keyword: string(pair[0].(starlark.String))}
		value, err := newConverter(true).data(pair[1], 0)
		i := slices.Index(spellings, Keyword(a.keyword))
		if i < 0 {
			err = fmt.Errorf("no JSON Schema has this keyword%s", suggest(a.keyword, spellings))
		}
		if err != nil {
			return nil, &fault{codeArgument, fmt.Sprintf("field: %s: %v", a.keyword, err), &target{argument: a}}
		}
		keywords.Add(schemaKeywords[i], value)
	}
	return checkedType("field", &typeValue{of: args[0], keywords: keywords.Object()})
}

// checkedType returns t, or what is wrong with it, so that a slip is reported where it was made.
func checkedType(function string, t *typeValue) (starlark.Value, error) {
	if _, _, err := (typeReader{converter: newConverter(true)}).member(t, 0); err != nil {
		return nil, faultf(codeOf(err, codeArgument), "%s: %v", function, err)
	}
	return t, nil
}

// soleList returns the only argument of a call, if that is a list.
func soleList(args starlark.Tuple) (*starlark.List, bool) {
	if len(args) != 1 {
		return nil, false
	}
	list, ok := args[0].(*starlark.List)
	return list, ok
}

func isConstant(v starlark.Value) bool {
	switch v.(type) {
	case starlark.String, starlark.Int, starlark.Float, starlark.Bool, starlark.NoneType:
		return true
	}
	return false
}

// A typeReader makes the schema of a type.
type typeReader struct {
	*converter
	// fillsDefaults is true for input. Nothing fills in a reply, so there a field with a default is still required.
	fillsDefaults bool
}

func (r typeReader) schema(v starlark.Value, depth int) (state.Value, error) {
	schema, mayBeLeftOut, err := r.member(v, depth)
	if err == nil && mayBeLeftOut {
		err = errors.New(`only a field of a dict can be optional, as in {"note": optional(str)}`)
	}
	return schema, err
}

// member returns the schema of a type that may be optional.
func (r typeReader) member(v starlark.Value, depth int) (schema state.Value, mayBeLeftOut bool, err error) {
	if err := r.charge(16, depth); err != nil {
		return schema, false, err
	}
	switch v := v.(type) {
	case *starlark.Builtin:
		if plainTypes[v.Name()] != "" && starlark.Universe[v.Name()] == v {
			return schemaOfType(plainTypes[v.Name()]), false, nil
		}
	case *starlark.List:
		if v.Len() != 1 {
			return schema, false, errors.New("a list holds the one type of its items, as in [str]; " +
				"for a choice, write one_of(a, b)")
		}
		item, err := r.schema(v.Index(0), depth+1)
		return schemaOfType("array").With("items", item), false, err
	case *starlark.Dict:
		schema, err = r.record(v, depth)
		return schema, false, err
	case *typeValue:
		if v.choices != nil {
			schema, err = r.choice(v.choices, depth)
			return schema, false, err
		}
		schema, mayBeLeftOut, err = r.member(v.of, depth+1)
		if err != nil {
			return schema, false, err
		}
		for keyword, value := range v.keywords.Members() {
			schema = schema.With(keyword, value)
		}
		return schema, mayBeLeftOut || v.optional, r.charge(v.keywords.Size(), depth)
	case starlark.String:
		return schema, false, fmt.Errorf("got the string %s, want a type such as str, with no quotes; "+
			"a JSON Schema goes in response(schema = ...) or input_schema", v)
	}
	return schema, false, fmt.Errorf(`got %s, want a type: str, int, float, bool, [T], {"field": T}, `+
		"one_of(...), optional(T) or field(T, ...)", v.Type())
}

func schemaOfType(name string) state.Value { return state.Object().With("type", state.String(name)) }

func (r typeReader) record(dict *starlark.Dict, depth int) (state.Value, error) {
	var fields state.Builder
	var required []string
	for key, value := range dict.Entries() {
		name, err := keyOf(key)
		if err != nil {
			return state.Value{}, err
		}
		r.size += len(name)
		schema, mayBeLeftOut, err := r.member(value, depth+2)
		if _, isLimit := errors.AsType[*fault](err); isLimit {
			return state.Value{}, err
		} else if err != nil {
			return state.Value{}, fmt.Errorf("field %q: %w", name, err)
		}
		fields.Add(name, schema)
		isFilledIn := r.fillsDefaults && schema.Get("default").Exists()
		if !mayBeLeftOut && !isFilledIn {
			required = append(required, name)
		}
	}
	schema := schemaOfType("object")
	if dict.Len() > 0 {
		schema = schema.With("properties", fields.Object())
	}
	if required != nil {
		schema = schema.With("required", state.Strings(required...))
	}
	return schema, nil
}

// choice returns the schema of one_of, whose choices are constants or types.
func (r typeReader) choice(choices starlark.Tuple, depth int) (state.Value, error) {
	var constants, schemas []state.Value
	for _, choice := range choices {
		read, list := r.schema, &schemas
		if isConstant(choice) {
			read, list = r.data, &constants
		}
		doc, err := read(choice, depth+2)
		if err != nil {
			return doc, err
		}
		*list = append(*list, doc)
	}
	if constants != nil {
		listed := state.Object()
		if !slices.ContainsFunc(constants, func(v state.Value) bool { return v.Kind() != state.StringKind }) {
			listed = schemaOfType("string") // some providers want a type beside an enum
		}
		schemas = append(schemas, listed.With("enum", state.List(constants...)))
	}
	if len(schemas) == 1 {
		return schemas[0], nil
	}
	return state.Object().With("anyOf", state.List(schemas...)), nil
}

// returns gives a node the schema of its returns.
func (b *building) returns(a argument) error {
	schema, err := typeReader{converter: b.converter}.schema(a.value, 0)
	response := b.doc.Get("response")
	if err == nil && response.Get("schema").Exists() {
		err = errors.New("the response has a schema already; give only one of them")
	}
	if err != nil {
		return b.blame(a, err)
	}
	b.doc = b.doc.With("response", response.Or(state.Object()).With("schema", schema))
	if !response.Exists() {
		b.origin.hold("response", b.origin.at(a))
	}
	return nil
}

// inputSchema returns the schema of a graph's input.
func (b *building) inputSchema(a argument) (piece, error) {
	schema, err := typeReader{converter: b.converter, fillsDefaults: true}.schema(a.value, 0)
	if _, twice := b.argument("inputSchema"); twice {
		err = errors.New("give only one of input and input_schema")
	} else if err == nil && schema.Get("type").Text() != "object" {
		err = errors.New(`the input is an object; write {"task": str}`)
	}
	return piece{schema, b.origin.at(a)}, b.blame(a, err)
}
