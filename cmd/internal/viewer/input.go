package viewer

// This file describes the input of a graph as the fields of a form, and makes an input of what was typed there.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// A fieldKind says how a member of the input is typed in.
type fieldKind string

const (
	textField   fieldKind = "text"
	numberField fieldKind = "number"
	choiceField fieldKind = "choice"
	linesField  fieldKind = "lines" // a list of texts, one to a line
	jsonField   fieldKind = "json"
)

const (
	// An object that is deeper than maxFormDepth, or comes after maxFormFields, is one field of JSON.
	// So a schema that refers to itself gives a form of modest size.
	maxFormDepth  = 3
	maxFormFields = 60
)

// An inputField is one member of an input. Its values are JSON as text, since a browser would round long numbers.
type inputField struct {
	Path        []string  `json:"path"`
	Kind        fieldKind `json:"kind"`
	Title       string    `json:"title,omitzero"`
	Description string    `json:"description,omitzero"`
	Required    bool      `json:"required,omitzero"`
	Choices     []string  `json:"choices,omitempty"`
	// Default is what the graph takes if the field is left empty, and Value is what an earlier run was given.
	Default string `json:"default,omitzero"`
	Value   string `json:"value,omitzero"`
}

// An inputForm asks for the input of one graph.
type inputForm struct {
	Fields []inputField `json:"fields"`
	// TakesTask is true if there is also a box for words, as a command line takes them.
	TakesTask bool `json:"takesTask,omitzero"`

	schema   state.Value
	defaults state.Value
	earlier  state.Value
}

// inputFormOf returns the form for a graph. It is filled in with the input of an earlier run, if that exists.
func inputFormOf(g *ir.Graph, earlier state.Value) *inputForm {
	form := &inputForm{schema: g.Doc.Get("inputSchema"), defaults: g.InitialState.Get("input"), earlier: earlier}
	form.addMembers(nil, app.Referent(form.schema, form.schema), true)
	hasField := func(key string) bool {
		return slices.ContainsFunc(form.Fields, func(f inputField) bool { return f.Path[0] == key })
	}
	for _, key := range earlier.Keys() {
		if !hasField(key) {
			form.add(state.Path{key}, state.Value{}, false)
		}
	}
	named, _ := g.KeysIn(state.Path{"input"})
	form.TakesTask = len(form.Fields) == 0 || slices.Contains(named, "task") && !hasField("task")
	return form
}

// addMembers adds the fields for the properties of an object.
func (form *inputForm) addMembers(at state.Path, schema state.Value, isRequired bool) {
	required := schema.Get("required").Texts()
	for key, member := range schema.Get("properties").Members() {
		form.add(append(slices.Clone(at), key), member, isRequired && slices.Contains(required, key))
	}
}

func (form *inputForm) add(at state.Path, written state.Value, isRequired bool) {
	schema := app.Referent(form.schema, written)
	keyword := func(name string) state.Value { return written.Get(name).Or(schema.Get(name)) }
	fallback := form.defaults.Lookup(at).Or(keyword("default"))
	// A default for the whole object would be lost as soon as one of its members was given.
	hasRoom := len(at) < maxFormDepth && len(form.Fields) < maxFormFields
	if schema.Get("properties").Len() > 0 && hasRoom && !keyword("default").Exists() {
		form.addMembers(at, schema, isRequired)
		return
	}
	value := form.earlier.Lookup(at)
	f := inputField{
		Path:        at,
		Kind:        kindOf(schema, value),
		Title:       keyword("title").Text(),
		Description: keyword("description").Text(),
		Required:    isRequired && !fallback.Exists(),
		Default:     jsonOrNothing(fallback),
		Value:       jsonOrNothing(value),
	}
	for _, choice := range choicesOf(schema).Items() {
		f.Choices = append(f.Choices, choice.String())
	}
	form.Fields = append(form.Fields, f)
}

// kindOf returns the plainest kind of field that can hold what a schema allows, and a value that may be missing.
func kindOf(schema, value state.Value) fieldKind {
	isNoLine := func(item string) bool { return item == "" || strings.ContainsAny(item, "\r\n") }
	isText := value.Kind() == state.StringKind
	switch name := schema.Get("type").Text(); {
	case choicesOf(schema).Exists():
		return choiceField
	case name == "integer", name == "number":
		return numberField
	case name == "string", !schema.Exists() && isText:
		return textField
	case schema.Get("items").Get("type").Text() == "string" && !slices.ContainsFunc(value.Texts(), isNoLine):
		return linesField
	}
	return jsonField
}

// choicesOf returns the list of all values that a schema allows, or a missing value if it names none.
func choicesOf(schema state.Value) state.Value {
	if schema.Get("type").Text() == "boolean" {
		return schema.Get("enum").Or(state.List(state.Bool(true), state.Bool(false)))
	}
	return schema.Get("enum")
}

func jsonOrNothing(v state.Value) string {
	if !v.Exists() {
		return ""
	}
	return v.String()
}

// typedInput is the part of a request that has what was typed in an [inputForm].
type typedInput struct {
	Task string `json:"task,omitzero"`
	// Fields are those that were changed. One with no value is taken out.
	Fields []struct {
		Path  []string `json:"path"`
		Value string   `json:"value"`
	} `json:"fields,omitempty"`
	// JSON, if set, is an object that is merged over all else.
	JSON string `json:"json,omitzero"`
}

// over returns the input for a graph: what was typed, over an earlier input that may be missing.
func (typed typedInput) over(earlier state.Value, g *ir.Graph) (state.Value, error) {
	input, err := app.InputOfLine(g, typed.Task)
	if err != nil {
		return input, err
	}
	input = state.Merge(earlier.Or(state.Object()), input)
	for _, f := range typed.Fields {
		input, err = withField(input, f.Path, f.Value)
		if err != nil {
			return input, engine.Failf(engine.CodeInvalidInput, "the field %q: %v", strings.Join(f.Path, "."), err)
		}
	}
	if strings.TrimSpace(typed.JSON) == "" {
		return input, nil
	}
	object, err := app.ReadJSON("the input as JSON", strings.NewReader(typed.JSON))
	if err == nil {
		object, err = app.Input(object, "") // which refuses all but an object
	}
	return state.Merge(input, object), err
}

// withField returns an input that has a value, given as JSON, at a path. For no text, it has nothing there.
func withField(input state.Value, path state.Path, text string) (_ state.Value, err error) {
	var value state.Value
	if text != "" {
		value, err = state.Parse([]byte(text))
	}
	if err != nil {
		return input, err
	}
	return input.Set(path, value)
}
