package ir

// This file checks a graph against its JSON Schema. It reads the few keywords
// that the schema uses by itself: compiling the schema with a general validator
// would cost every command several milliseconds, and its errors know nothing of
// spelling. A test holds the two to the same verdicts.

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/engine/ir/internal/display"
	"github.com/pi-graph/pigraph/engine/state"
)

//go:embed graph.schema.json
var schemaText string

// JSONSchema returns the JSON Schema of a graph. Each kind of object is one
// entry of its $defs, and "x-addition" marks what pi-graph 0.0.3 lacks.
func JSONSchema() []byte { return []byte(schemaText) }

var graphSchema = sync.OnceValue(func() state.Value { return state.MustParse(schemaText) })

func definition(name string) state.Value {
	if name == "graph" {
		return graphSchema()
	}
	return graphSchema().Get("$defs").Get(name)
}

// A shapeWalker reports where a value breaks the graph schema.
type shapeWalker struct {
	*report
	// visit, if set, sees each value with each schema that applies to it, and
	// that schema's name if it is a definition.
	visit func(name string, schema, v state.Value, at place)
}

func (w shapeWalker) walkDefinition(name string, v state.Value, at place) {
	w.walk(name, definition(name), v, at)
}

func (w shapeWalker) walk(name string, schema, v state.Value, at place) {
	if w.visit != nil {
		w.visit(name, schema, v, at)
	}
	ref := schema.Get("$ref").Text()
	switch ref {
	case "":
	case "#":
		w.walkDefinition("graph", v, at)
	default:
		w.walkDefinition(strings.TrimPrefix(ref, "#/$defs/"), v, at)
	}
	if fault := w.fault(schema, v); fault != "" {
		w.errorf(shapeCode(at), at, "%s %s", at.field(), fault)
		return
	}
	if items := schema.Get("items"); items.Exists() {
		for i, item := range v.Items() {
			w.walk("", items, item, at.item(i))
		}
	}
	if v.Kind() == state.ObjectKind {
		w.members(name, schema, v, at)
	}
	for _, part := range schema.Get("allOf").Items() {
		w.branch(part, v, at)
	}
	w.branch(schema, v, at)
	w.refine(name, v, at)
}

// branch follows an if, which tests for fields and for constants in them.
func (w shapeWalker) branch(schema, v state.Value, at place) {
	test := schema.Get("if")
	if !test.Exists() {
		return
	}
	next := schema.Get("then")
	for _, key := range test.Get("required").Items() {
		got := v.Get(key.Text())
		want := test.Get("properties").Get(key.Text()).Get("const")
		if !got.Exists() || want.Exists() && !state.Equal(got, want) {
			next = schema.Get("else")
		}
	}
	if next.Exists() {
		w.walk("", next, v, at)
	}
}

var typePhrases = map[string]string{
	"object": "an object", "array": "a list", "string": "a string",
	"boolean": "a boolean", "number": "a number", "integer": "a whole number",
}

// fault says how v itself breaks the schema, if it does.
func (w shapeWalker) fault(schema, v state.Value) string {
	types := schema.Get("type").Texts()
	if types != nil && !slices.ContainsFunc(types, func(t string) bool { return hasType(v, t) }) {
		for i, t := range types {
			types[i] = typePhrases[t]
		}
		return fmt.Sprintf("must be %s, not %s", strings.Join(types, " or "), describe(v))
	}
	if want := schema.Get("const"); want.Exists() && !state.Equal(v, want) {
		return fmt.Sprintf("must be %s, not %s", want, describe(v))
	}
	if names := schema.Get("enum").Texts(); names != nil && !slices.Contains(names, v.Text()) {
		return fmt.Sprintf("must be %s, not %s%s",
			quoteAll(names, "or"), describe(v), w.suggest(v.Text(), slices.Values(names)))
	}
	least := schema.Get("minimum")
	switch {
	case least.Exists() && v.Float() < least.Float():
		return fmt.Sprintf("must be at least %s, not %s", least, describe(v))
	case v.Kind() == state.ListKind && v.Len() < schema.Get("minItems").Int():
		return "must not be an empty list"
	case v.Kind() == state.StringKind && schema.Get("pattern").Exists() && blank(v.Text()):
		return "must not be blank"
	}
	return ""
}

func hasType(v state.Value, name string) bool {
	if name == "integer" {
		return v.Kind() == state.NumberKind && v.Float() == math.Trunc(v.Float())
	}
	return typePhrases[name] == v.Kind().Phrase()
}

func (w shapeWalker) members(name string, schema, v state.Value, at place) {
	fields := schema.Get("properties")
	others := schema.Get("additionalProperties")
	keys := schema.Get("propertyNames")
	if fields.Exists() || others.Exists() {
		for key, member := range v.Members() {
			if keys.Exists() {
				w.walk("", keys, state.String(key), at.in(key))
			}
			field := fields.Get(key)
			switch {
			case field.Exists():
				w.walk("", field, member, at.in(key))
			case others.Kind() == state.ObjectKind:
				w.walk("", others, member, at.in(key))
			case others.Exists():
				w.errorf("UNKNOWN_FIELD", at.in(key), "unknown field %s%s", quote(key), w.fieldHint(name, key, fields))
			}
		}
	}
	for _, key := range schema.Get("required").Items() {
		if !v.Get(key.Text()).Exists() {
			w.errorf(shapeCode(at.in(key.Text())), at, "%s is missing", at.in(key.Text()).field())
		}
	}
}

// fieldHint says what an author may have meant by a field that owner lacks.
func (w shapeWalker) fieldHint(owner, key string, fields state.Value) string {
	if kind, ok := strings.CutSuffix(owner, "Node"); ok {
		owners := slices.DeleteFunc(definition("nodeType").Get("enum").Texts(), func(t string) bool {
			return !definition(t + "Node").Get("properties").Get(key).Exists()
		})
		if len(owners) > 0 {
			return fmt.Sprintf("; it belongs to %s nodes, not to %s nodes", join(owners, "and"), kind)
		}
	}
	if hint := w.suggest(key, slices.Values(fields.Keys())); hint != "" {
		return hint
	}
	return "; the fields here are " + join(fields.Keys(), "and")
}

func shapeCode(at place) string {
	ids, rest := at.split()
	switch {
	case len(rest) == 0:
	case len(rest) == 1 && rest[0] == "type" && ids != nil:
		return "NODE_TYPE"
	case slices.Equal(rest, place{"schemaVersion"}), slices.Equal(rest, place{"graph", "schemaVersion"}):
		return "SCHEMA_VERSION"
	case slices.Equal(rest, place{"name"}), slices.Equal(rest, place{"graph", "name"}):
		return "GRAPH_NAME"
	}
	return "GRAPH_STRUCTURE"
}

// refine applies the rules on a definition that the schema does not state.
func (w shapeWalker) refine(name string, v state.Value, at place) {
	switch name {
	case "path":
		if _, err := state.ParsePath(v.Text()); err != nil {
			w.errorf("STATE_PATH", at, "%v", err)
		}
	case "template":
		if _, err := state.ParseTemplate(v.Text()); err != nil {
			w.errorf("TEMPLATE_PATH", at, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	case "schema":
		w.checkSchema(v, at)
	case "condition":
		w.checkCondition(v, at)
	case "assignment":
		sources := present(v, "value", "template", "from")
		unset := v.Get("mode").Text() == string(Unset)
		switch {
		case unset && sources > 0:
			w.errorf("SET_ASSIGNMENT_SOURCE", at, "a write that unsets takes no value, template or path to copy from")
		case !unset && sources != 1:
			w.errorf("SET_ASSIGNMENT_SOURCE", at,
				"a write needs exactly one of a value, a template and a path to copy from; this one has %d", sources)
		case v.Get("optional").Bool() && !v.Get("from").Exists():
			w.errorf("SET_ASSIGNMENT_SOURCE", at.in("optional"), "only a write that copies can be optional")
		}
	case "result":
		if present(v, "paths", "value") == 2 {
			w.errorf("RESULT_PATHS", at, `a result has either "paths" or "value"`)
		}
	case "onError":
		routes := v.Get("strategy").Text() == RouteTo
		to := v.Get("to").Exists()
		switch {
		case routes && !to:
			w.errorf("ERROR_ROUTE", at, `the error strategy "route" needs "to", the nodes to go to`)
		case !routes && to:
			w.errorf("ERROR_ROUTE", at.in("to"), `"to" needs the error strategy "route"`)
		}
	case "callNode":
		if present(v, "function", "source") != 1 {
			w.errorf("CALL_TARGET", at, `a call needs exactly one of "function" and "source"`)
		}
	}
}

func (w shapeWalker) checkCondition(v state.Value, at place) {
	compares := min(present(v, "path", "op", "value", "valuePath"), 1)
	op := v.Get("op").Text()
	switch {
	case present(v, "all", "any", "not")+compares != 1:
		w.errorf("CONDITION", at, `a condition is exactly one of "all", "any", "not" and a comparison`)
	case compares == 0:
	case present(v, "path", "op") != 2:
		w.errorf("CONDITION", at, `a comparison needs both "path" and "op"`)
	case present(v, "value", "valuePath") == 2:
		w.errorf("CONDITION_VALUE", at, `a comparison has either "value" or "valuePath"`)
	case v.Get("valuePath").Exists():
		if op == "exists" || op == "truthy" || op == "matches" {
			w.errorf("CONDITION_VALUE", at.in("valuePath"), "the operator %s cannot compare two paths", quote(op))
		}
	case op != "exists" && op != "truthy" && !v.Get("value").Exists():
		w.errorf("CONDITION_VALUE", at, "the operator %s needs a value to compare with", quote(op))
	case op == "matches":
		if _, err := state.CompilePattern(v.Get("value").Text()); err != nil {
			w.errorf("CONDITION_VALUE", at.in("value"), "not an ECMAScript pattern: %v", err)
		}
	}
}

func (w shapeWalker) checkSchema(v state.Value, at place) {
	text := v.String()
	faults, done := w.schemas[text]
	if !done {
		faults = NewSchema(v).faults()
		w.schemas[text] = faults
	}
	for _, f := range faults {
		w.errorf("INVALID_SCHEMA", at.in(f.at...), "%s is not a usable JSON Schema: %s", at.field(), f)
	}
}

// present counts the given keys in an object.
func present(v state.Value, keys ...string) (n int) {
	for _, key := range keys {
		if v.Get(key).Exists() {
			n++
		}
	}
	return n
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

// describe shows a scalar, and names the kind of anything else.
func describe(v state.Value) string {
	switch v.Kind() {
	case state.StringKind:
		return quote(v.Text())
	case state.ListKind, state.ObjectKind:
		return v.Kind().Phrase()
	}
	return display.Clip(v.String(), 40)
}

func quote(s string) string { return strconv.Quote(display.Clip(s, 80)) }

func quoteAll(names []string, conjunction string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("%d more", len(names)-most))
	}
	return join(quoted, conjunction)
}

func join(words []string, conjunction string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
	}
	return strings.Join(words, "")
}
