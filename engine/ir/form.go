package ir

// This file works out what a write can hold, before any run. The answer, a
// form, is a JSON Schema. The missing value is the form of anything.

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

func typeForm(name string) state.Value { return state.Object().With("type", state.String(name)) }

func constantForm(v state.Value) state.Value { return state.Object().With("const", v) }

func listForm(item state.Value) state.Value { return typeForm("array").With("items", item) }

func eitherForm(forms ...state.Value) state.Value {
	return state.Object().With("anyOf", state.List(forms...))
}

// recordForm is an object with only the given keys, which hold anything.
func recordForm(keys ...string) state.Value {
	fields := state.Object()
	for _, key := range keys {
		fields = fields.With(key, state.Object())
	}
	return typeForm("object").With("properties", fields).With("additionalProperties", state.Bool(false))
}

// withField returns an object's form with the form of one more path in it.
func withField(record state.Value, p state.Path, form state.Value) state.Value {
	fields := record.Get("properties")
	if len(p) > 1 {
		inner := fields.Get(p[0]).Or(recordForm())
		if inner.Len() == 0 {
			return record // it holds anything already
		}
		form = withField(inner, p[1:], form)
	}
	return record.With("properties", fields.With(p[0], form.Or(state.Object())))
}

func errorForm() state.Value {
	return recordForm("message", "code", "retryable", "attempts", "patch", "because")
}

// outputForm is the form of what one instance of a node gives.
func outputForm(n *Node) state.Value {
	switch {
	case n.Response.Artifact:
		return recordForm("kind", "uri", "mediaType", "bytes", "sha256", "preview")
	case n.Response.Schema != nil:
		return n.Response.Schema.Doc
	case n.Response.JSON:
	case n.Type == AgentNode:
		return typeForm("string")
	case n.Type == HumanNode && n.Kind == "select":
		return typeForm("string").With("enum", n.Doc.Get("options"))
	case n.Type == HumanNode && n.Kind == "confirm":
		return typeForm("boolean")
	case n.Type == CommandNode:
		form := recordForm()
		for _, field := range [...][2]string{
			{"exitCode", "integer"},
			{"ok", "boolean"},
			{"truncated", "boolean"},
			{"stdout", "string"},
			{"stderr", "string"},
		} {
			form = withField(form, state.Path{field[0]}, typeForm(field[1]))
		}
		return form
	case n.Type == GraphNode && n.Graph.Result.Paths == nil:
		return recordForm("result", "report", "outputs")
	case n.Type == GraphNode && !n.Graph.Result.Bare:
		form := recordForm()
		for _, p := range n.Graph.Result.Paths {
			form = withField(form, p, state.Value{})
		}
		return form
	}
	return state.Value{}
}

// formOf is the form of a write's path, once its reducer has taken the write.
func (c *checker) formOf(w write) (form state.Value) {
	n := w.node
	switch w.origin {
	case fromAssignment:
		if a := n.Assign[w.item]; a.Template != nil {
			form = typeForm("string")
		} else if a.Value.Exists() {
			form = constantForm(a.Value)
		}
	case fromError:
		form = errorForm()
	case fromWorkspace:
		form = recordForm("patch", "paths", "bytes", "tools", "commits")
	case fromOutput:
		form = n.TypeOfAll(Type{outputForm(n)}).form
	}
	if n.ForEach != nil && w.origin == fromWorkspace {
		form = listForm(form)
	}
	if w.mode != Reduce {
		return form
	}
	old := c.g.InitialState.Lookup(w.path)
	switch c.g.Reducers[w.path.String()] {
	case state.Sum:
		return typeForm("number")
	case state.Concat:
		return typeForm("array")
	case state.Append:
		if old.Exists() && old.Kind() != state.ListKind {
			form = eitherForm(form, constantForm(old))
		}
		return listForm(form)
	case state.Collect:
		return listForm(form)
	}
	return form
}

// tooHardToFollow are the keywords with which a schema is taken to allow any key.
var tooHardToFollow = []string{
	"$ref", "$dynamicRef", "if", "patternProperties", "dependentSchemas", "dependencies", "prefixItems",
}

// inside returns the forms that a key can lead to within a form. An object
// whose schema lists properties has no others, unless the schema says so.
func inside(form state.Value, key string) (forms []state.Value) {
	anything := []state.Value{{}}
	_, err := strconv.Atoi(key)
	if constant := form.Get("const"); constant.Exists() {
		if member := constant.Get(key); member.Exists() {
			return []state.Value{constantForm(member)}
		} else if err != nil {
			return nil
		} else if constant.Len() > 64 && constant.Kind() == state.ListKind {
			return anything
		}
		for _, item := range constant.Items() {
			forms = append(forms, constantForm(item))
		}
		return forms
	}
	if present(form, tooHardToFollow...) > 0 {
		return anything
	}
	branches := branchesOf(form)
	for _, branch := range branches {
		forms = append(forms, inside(branch, key)...)
	}
	fields := form.Get("properties")
	others := form.Get("additionalProperties").Or(form.Get("unevaluatedProperties"))
	switch {
	case err == nil && mayBe(form, "array") && !fields.Exists() && (branches == nil || form.Get("items").Exists()):
		return append(forms, form.Get("items"))
	case !mayBe(form, "object"):
		return nil
	case fields.Get(key).Exists():
		return append(forms, fields.Get(key))
	case others.Truthy(), slices.Contains(form.Get("required").Texts(), key),
		!others.Exists() && fields.Len() == 0 && branches == nil:
		return append(forms, others)
	}
	return forms
}

func branchesOf(form state.Value) (all []state.Value) {
	for _, keyword := range [...]string{"anyOf", "oneOf", "allOf"} {
		for _, branch := range form.Get(keyword).Items() {
			all = append(all, branch)
		}
	}
	return all
}

// mayBe reports whether a form allows a JSON Schema type.
func mayBe(form state.Value, name string) bool {
	if constant := form.Get("const"); constant.Exists() {
		return hasType(constant, name)
	}
	types := form.Get("type").Texts()
	return types == nil || slices.Contains(types, name)
}

// keysOf returns the keys that a form is known to have.
func keysOf(form state.Value) []string {
	keys := form.Get("const").Or(form.Get("properties")).Keys()
	for _, branch := range branchesOf(form) {
		keys = append(keys, keysOf(branch)...)
	}
	return keys
}

// follow goes as far along p as any of the forms allows. It returns how many
// keys it took, and the forms there.
func follow(forms []state.Value, p state.Path) (taken int, _ []state.Value) {
	for ; taken < len(p); taken++ {
		var next []state.Value
		for _, form := range forms {
			next = append(next, inside(form, p[taken])...)
		}
		if next == nil {
			break
		}
		forms = next
	}
	return taken, forms
}

// singleBraces returns the paths that a template has in single braces.
func singleBraces(source string) (all []state.Path) {
	for rest := source; ; {
		before, after, ok := strings.Cut(rest, "{")
		if !ok {
			return all
		}
		rest = strings.TrimLeft(after, "{")
		end := strings.IndexAny(rest, "{}\"':,\n")
		if len(rest) < len(after) || strings.HasSuffix(before, "$") || end < 0 || rest[end] != '}' {
			continue
		}
		if p, err := state.ParsePath(rest[:end]); err == nil {
			all = append(all, p)
		}
	}
}
