package starlarkgraph

// This file lists the constructors, and binds their arguments to fields.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A constructor makes one kind of object of the JSON. Its keywords are that
// object's fields in the schema.
type constructor struct {
	name string
	kind string
	// fixed is "field=value" for a field that the constructor's name implies.
	fixed string
	// signature lists the positional parameters, as "field" or "name:field". A
	// final ? makes one optional, and a leading * gathers the rest.
	signature string
	// extra lists the keywords that are no field of that object, and without lists fields that are no keyword.
	extra, without string

	params   []parameter
	extras   []string
	shapes   map[string]shape  // by field
	keywords map[string]string // the field of each
	names    []string          // the keywords, in order
}

type parameter struct {
	name, field    string
	optional, rest bool
}

// Parameters that are no field of the JSON.
const (
	idField    = "id"
	fnField    = "fn"
	chainField = "chain"
)

var constructors = sync.OnceValue(func() []*constructor {
	all := []*constructor{
		{name: "graph", kind: "graph", signature: "name entry?", extra: "flow input"},
		{name: "agent", kind: "node", fixed: "type=agent", signature: "id prompt", extra: "returns"},
		{name: "human", kind: "node", fixed: "type=human", signature: "id prompt"},
		{name: "assign", kind: "node", fixed: "type=set", signature: "id *writes:assign"},
		{name: "command", kind: "node", fixed: "type=command", signature: "id argv", extra: "returns"},
		{name: "subgraph", kind: "node", fixed: "type=graph", signature: "id graph"},
		{name: "call", kind: "node", fixed: "type=call", signature: "id fn?"},
		{name: "stop", kind: "node", fixed: "type=fail", signature: "id message"}, // fail is Starlark's own
		{
			name: "each", kind: "node", fixed: "type=graph", signature: "id list function",
			extra: "list function maxItems maxConcurrency maxFailures", without: "graph input forEach",
		},
		{name: "parallel", kind: "flow", signature: "*parts"},
		{name: "branch", kind: "flow", signature: "*whens:cases", extra: "default"},
		{name: "loop", kind: "flow", signature: "*steps", extra: "until atMost otherwise"},
		{name: "unset", kind: "assignment", fixed: "mode=unset", signature: "path"},
		{name: "put", kind: "assignment", signature: "path value"},
		{name: "render", kind: "assignment", signature: "path template"},
		{name: "copy", kind: "assignment", signature: "path source:from"},
		{name: "edge", kind: "edge", signature: "*chain"},
		{name: "route", kind: "route", signature: "source:from *whens:cases"},
		{name: "when", kind: "case", signature: "condition:when to"},
		{name: "all_of", kind: "condition", signature: "*conditions:all"},
		{name: "any_of", kind: "condition", signature: "*conditions:any"},
		{name: "not_", kind: "condition", signature: "condition:not"},
		{name: "exists", kind: "condition", fixed: "op=exists", signature: "path"},
		{name: "truthy", kind: "condition", fixed: "op=truthy", signature: "path"},
		{name: "isolated", kind: "context", fixed: "mode=isolated"},
		{name: "thread", kind: "context", fixed: "mode=thread", signature: "key:threadKey?"},
		{name: "shared", kind: "context", fixed: "mode=shared", signature: "messagesPath?"},
		{name: "response", kind: "response", signature: "format?"},
		{name: "retry", kind: "retry", signature: "maxAttempts?"},
		{name: "on_error", kind: "onError", signature: "strategy? to?"},
		{name: "limits", kind: "limits"},
		{name: "policy", kind: "policy"},
		{name: "state_policy", kind: "statePolicy", signature: "paths?"},
		{name: "result", kind: "result", signature: "paths?"},
		{name: "for_each", kind: "forEach", signature: "path"},
		{name: "workspace", kind: "workspace", signature: "mode"},
	}
	for op := range strings.FieldsSeq("eq ne gt gte lt lte includes matches") {
		all = append(all, &constructor{name: op, kind: "condition", fixed: "op=" + op, signature: "path value"})
	}
	for _, c := range all {
		c.prepare()
	}
	return all
})

func (c *constructor) prepare() {
	c.shapes = map[string]shape{}
	c.keywords = map[string]string{}
	accept := func(keyword, field string) {
		if _, known := c.keywords[keyword]; !known {
			c.keywords[keyword] = field
			c.names = append(c.names, keyword)
		}
	}
	for word := range strings.FieldsSeq(c.signature) {
		name, field, _ := strings.Cut(strings.Trim(word, "*?"), ":")
		p := parameter{Keyword(name), cmp.Or(field, name), strings.HasSuffix(word, "?"), word[0] == '*'}
		c.params = append(c.params, p)
		if !p.rest {
			accept(p.name, p.field)
		}
	}
	fixedField, fixedValue, _ := strings.Cut(c.fixed, "=")
	objects := []shape{definition(c.kind)}
	switch c.kind {
	case "node":
		objects[0] = definition(fixedValue + "Node")
	case "limits":
		objects = append(objects, definition("nodeLimits"))
	}
	for _, object := range objects {
		for _, field := range object.fields() {
			if field != fixedField && !slices.Contains(strings.Fields(c.without), field) {
				c.shapes[field] = object.field(field)
				accept(Keyword(field), field)
			}
		}
	}
	c.extras = strings.Fields(c.extra)
	for _, field := range c.extras {
		accept(Keyword(field), field)
	}
}

// usage shows how the constructor is called.
func (c *constructor) usage() string {
	var names []string
	for _, p := range c.params {
		if p.rest {
			names = append(names, "*"+p.name)
		} else if !p.optional || p.field == "entry" {
			names = append(names, p.name)
		}
	}
	if names == nil && c.name != "isolated" && c.name != "thread" {
		return c.name + "(...)"
	}
	return c.name + "(" + strings.Join(names, ", ") + ")"
}

// faultf returns an error of a call, at one argument unless that is nil.
func (c *constructor) faultf(a *argument, format string, args ...any) *fault {
	f := faultf(codeArgument, c.name+": "+format, args...)
	if a != nil {
		f.at = &target{argument: *a}
	}
	return f
}

// bind names the field of each argument, and leaves out those that are None.
// It reports an unknown keyword and carries on, so that all are found at once.
func (c *constructor) bind(in *Interpreter, args starlark.Tuple, kwargs []starlark.Tuple) ([]argument, error) {
	if c.name == "agent" {
		var err error
		kwargs, err = in.withProfile(kwargs)
		if err != nil {
			return nil, err
		}
	}
	bound := make([]argument, 0, len(args)+len(kwargs))
	for i, v := range args {
		if i >= len(c.params) {
			return nil, c.faultf(&argument{index: i},
				"too many positional arguments; write %s and give the rest by keyword", c.usage())
		}
		if c.params[i].rest {
			bound = append(bound, argument{field: c.params[i].field, index: i, value: args[i:]})
			break
		}
		bound = append(bound, argument{field: c.params[i].field, index: i, value: v})
	}
	has := func(field string) bool {
		return slices.ContainsFunc(bound, func(a argument) bool { return a.field == field })
	}
	for _, pair := range kwargs {
		a := argument{keyword: string(pair[0].(starlark.String)), value: pair[1]}
		a.field = c.keywords[a.keyword]
		if a.field == "" {
			meant, hint := c.keywordHint(a.keyword)
			in.report(c.faultf(&a, "unknown keyword %q%s", a.keyword, hint))
			a.field = c.keywords[meant]
			if a.field == "" || has(a.field) {
				continue
			}
		}
		if has(a.field) {
			return nil, c.faultf(&a, "%s is given twice", a.keyword)
		}
		bound = append(bound, a)
	}
	bound = slices.DeleteFunc(bound, func(a argument) bool {
		return a.value == starlark.None && (a.field != "value" || c.kind == "result")
	})
	if c.name == "stop" {
		bound = in.withStopID(bound)
	}
	for _, p := range c.params {
		if !p.optional && !has(p.field) && p.field != chainField {
			return nil, c.faultf(nil, "missing %s; write %s", p.name, c.usage())
		}
	}
	return bound, nil
}

func (c *constructor) call(
	thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	in := interpreterOf(thread)
	bound, err := c.bind(in, args, kwargs)
	if err != nil {
		return nil, err
	}
	in.serial++
	p := &part{in: in, maker: c, kind: c.kind, serial: in.serial}
	p.origin = &origin{stack: thread.CallStack(), args: bound}
	b := &building{part: p, converter: newConverter(true)}
	b.nodeShown = in.nodeShown
	switch c.name {
	case "graph":
		err = b.graph()
	case "edge":
		err = b.edge()
	case "when":
		err = b.when()
	case "parallel":
		err = b.parallel()
	case "branch":
		err = b.branch()
	case "loop":
		err = b.loop()
	case "each":
		err = b.each()
	default:
		err = b.object()
	}
	if err != nil {
		return nil, err
	}
	thread.Steps += uint64(b.work)
	if c.kind != "graph" {
		p.mentions = b.nodes
	}
	in.track(p)
	return p, nil
}

// A building is a part under construction.
type building struct {
	*part
	*converter
}

// argument returns the argument that gives a field, if the call has one.
func (b *building) argument(field string) (argument, bool) {
	i := slices.IndexFunc(b.origin.args, func(a argument) bool { return a.field == field })
	if i < 0 {
		return argument{}, false
	}
	return b.origin.args[i], true
}

// convert returns an argument as JSON.
func (b *building) convert(a argument, want shape) (piece, error) {
	made, err := b.converter.piece(a.value, want, 0)
	return made, b.blame(a, err)
}

// blame places an error at an argument.
func (b *building) blame(a argument, err error) error {
	if err == nil {
		return nil
	}
	name := a.keyword
	if name == "" {
		name = b.maker.params[min(a.index, len(b.maker.params)-1)].name
	}
	f := b.maker.faultf(&a, "%s: %v", name, err)
	f.code = codeOf(err, f.code)
	return f
}

// object makes the part from its arguments, in the order in which they were written.
func (b *building) object() (err error) {
	var fields state.Builder
	fixedField, fixedValue, _ := strings.Cut(b.maker.fixed, "=")
	if fixedField == "type" || b.kind == "context" {
		fields.Add(fixedField, state.String(fixedValue))
	}
	for i, a := range b.origin.args {
		if slices.Contains(b.maker.extras, a.field) {
			continue
		}
		if _, isReference := a.value.(*reference); isReference && b.kind == "condition" && a.field == "value" {
			a.field = "valuePath"
			b.origin.args[i] = a
		}
		var made piece
		switch a.field {
		case idField:
			text, ok := a.value.(starlark.String)
			if !ok {
				return b.blame(a, fmt.Errorf("got %s, want a string; write %s", a.value.Type(), b.maker.usage()))
			}
			b.id = string(text)
			if _, err := b.convert(a, shape{}); err != nil {
				return err
			}
			continue
		case fnField:
			a.field, made.doc, err = b.function(a)
			b.origin.args[i] = a
		default:
			made, err = b.convert(a, b.maker.shapes[a.field])
		}
		if err != nil {
			return err
		}
		b.origin.hold(a.field, made.origin)
		fields.Add(a.field, made.doc)
		if a.field == "path" && fixedField != "" {
			fields.Add(fixedField, state.String(fixedValue))
		}
	}
	b.doc = fields.Object()
	if a, given := b.argument("returns"); given {
		return b.returns(a)
	}
	return nil
}

// function reads the fn of a call as the field that it stands for.
func (b *building) function(a argument) (field string, doc state.Value, err error) {
	var keys []string
	for _, other := range b.origin.args {
		if other.field == "function" || other.field == "source" {
			return "", doc, b.maker.faultf(&other, "give only one of fn, function and source")
		}
		if args, ok := other.value.(*starlark.Dict); ok && other.field == "args" {
			for _, key := range args.Keys() {
				name, _ := starlark.AsString(key)
				keys = append(keys, name)
			}
		}
	}
	switch fn := a.value.(type) {
	case starlark.String:
		return "function", state.String(string(fn)), nil
	case *starlark.Function:
		text, err := b.in.capture(fn, b.id)
		if err == nil {
			err = fits(fn, keys)
		}
		b.work += len(text)
		return "source", state.String(text), b.blame(a, err)
	}
	return "", doc, b.blame(a,
		fmt.Errorf("got %s, want a def or a lambda, without calling it, or the name of a Go function", a.value.Type()))
}

// edge makes one edge for each adjacent pair. Of a longer chain, only the
// joins take its wait, if it has any.
func (b *building) edge() error {
	var stops []argument
	var wait []argument
	ends := map[string]argument{}
	for _, a := range b.origin.args {
		switch a.field {
		case chainField:
			for i, v := range a.value.(starlark.Tuple) {
				stops = append(stops, argument{index: i, value: v})
			}
		case "wait":
			wait = append(wait, a)
		default:
			ends[a.field] = a
		}
	}
	if from, ok := ends["from"]; ok {
		stops = slices.Insert(stops, 0, from)
	}
	if to, ok := ends["to"]; ok {
		stops = append(stops, to)
	}
	if len(stops) < 2 {
		return b.maker.faultf(nil, "an edge needs two ends; write edge(a, b), or edge(*nodes) to chain a list")
	}
	var docs []state.Value
	for _, a := range slices.Concat(stops, wait) {
		made, err := b.convert(a, b.maker.shapes[cmp.Or(a.field, "to")])
		if err != nil {
			return err
		}
		docs = append(docs, made.doc)
	}
	joins := slices.ContainsFunc(docs[:len(stops)-1], func(v state.Value) bool { return v.Len() > 1 })
	for i := range len(stops) - 1 {
		from := stops[i]
		to := stops[i+1]
		from.field = "from"
		to.field = "to"
		doc := state.Object().With("from", docs[i]).With("to", docs[i+1])
		if wait != nil && (!joins || docs[i].Len() > 1) {
			doc = doc.With("wait", docs[len(stops)])
		}
		made := &origin{stack: b.origin.stack, args: append([]argument{from, to}, wait...)}
		b.chain = append(b.chain, piece{doc, made})
	}
	return nil
}

// keywordHint returns the keyword that an unknown one is likely to mean, if any,
// and the end of a message about it.
func (c *constructor) keywordHint(keyword string) (meant, hint string) {
	meant = synonyms[keyword]
	if c.keywords[meant] == "" {
		meant = ir.Nearest(keyword, c.names)
	}
	if meant == "" && c.name == "agent" {
		meant = ir.Nearest(keyword, []string{profileKeyword})
	}
	if meant != "" {
		return meant, fmt.Sprintf("; did you mean %q?", meant)
	}
	snake := Keyword(keyword)
	for _, other := range constructors() {
		_, nested := c.keywords[Keyword(other.kind)]
		if nested && other.kind != "graph" && other.keywords[snake] != "" {
			return "", fmt.Sprintf("; write %s = %s(%s = ...)", Keyword(other.kind), other.name, snake)
		}
	}
	return "", "; the keywords are " + strings.Join(c.names, ", ")
}

// synonyms are keywords that other tools use, with ours.
var synonyms = map[string]string{
	"name":            "id",
	"start":           "entry",
	"entry_point":     "entry",
	"system":          "system_prompt",
	"instructions":    "system_prompt",
	"timeout":         "timeout_ms",
	"attempts":        "max_attempts",
	"choices":         "options",
	"otherwise":       "default",
	"else_":           "default",
	"recursion_limit": "max_steps",
	"state":           "initial_state",
	"steps":           "flow",
	"rounds":          "at_most",
	"times":           "at_most",
	"max_iterations":  "at_most",
	"max_rounds":      "at_most",
	"max":             "at_most",
	"concurrency":     "max_concurrency",
}
