package starlarkgraph

// This file converts between Starlark values and JSON.

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/pi-graph/pigraph/engine/state"
)

// ToStarlark returns JSON as new, mutable Starlark data. A whole number becomes
// an int, and a missing value None.
func ToStarlark(v state.Value) starlark.Value {
	switch v.Kind() {
	case state.BoolKind:
		return starlark.Bool(v.Bool())
	case state.StringKind:
		return starlark.String(v.Text())
	case state.NumberKind:
		if n := v.Int(); float64(n) == v.Float() && max(n, -n) < 1<<53 {
			return starlark.MakeInt(n)
		}
		if n, ok := new(big.Int).SetString(v.String(), 10); ok {
			return starlark.MakeBigInt(n)
		}
		return starlark.Float(v.Float())
	case state.ListKind:
		items := make([]starlark.Value, v.Len())
		for i, item := range v.Items() {
			items[i] = ToStarlark(item)
		}
		return starlark.NewList(items)
	case state.ObjectKind:
		dict := starlark.NewDict(v.Len())
		for key, member := range v.Members() {
			_ = dict.SetKey(starlark.String(key), ToStarlark(member)) // a new dict takes any string
		}
		return dict
	}
	return starlark.None
}

// FromStarlark returns data as JSON. Tuples, ranges and sets become lists, and
// structs objects. It refuses what is larger than [state.MaxFileBytes] or
// deeper than [state.MaxDepth].
func FromStarlark(v starlark.Value) (state.Value, error) {
	made, err := newConverter(false).piece(v, shape{}, 0)
	return made.doc, err
}

var (
	errTooLarge = faultf(CodeLimit, "the JSON would be larger than the limit of %d MiB", state.MaxFileBytes>>20)
	errTooDeep  = faultf(CodeLimit,
		"the value holds itself, or is nested deeper than the limit of %d levels", state.MaxDepth)
	errNotText = errors.New("a string is cut in the middle of a character; " +
		"slices count bytes, so slice list(text.codepoints()) instead")
	errNodeText = errors.New(`a node was formatted into this text; for what it wrote, write "%s" % node.out, ` +
		`and for its name node.id`)
)

// A converter makes JSON of the arguments of one call.
type converter struct {
	strict bool    // refuse a broken character, and do not replace it
	size   int     // at most that of the JSON so far
	work   int     // in steps
	nodes  []*part // mentioned by value

	nodeShown bool // refuse the text of a node
	// large remembers big values, so that one that holds another many times
	// over reaches the limit without being walked as often.
	large map[identity]state.Value
}

func newConverter(strict bool) *converter { return &converter{strict: strict} }

func (c *converter) charge(size, depth int) error {
	c.work += 4
	c.size += size
	if c.size > state.MaxFileBytes {
		return errTooLarge
	}
	if depth > state.MaxDepth {
		return errTooDeep
	}
	return nil
}

// piece converts a value for a place that wants the given shape. It refuses
// only what would be unclear once it is JSON, and leaves the rest to validation.
func (c *converter) piece(v starlark.Value, want shape, depth int) (piece, error) {
	dict, isDict := v.(*starlark.Dict)
	items, isList := sequence(v)
	r, isReference := v.(*reference)
	switch {
	case !want.schema.Exists():
	case isReference && spellings[want.item().name] == "":
		return c.reference(r, want, depth)
	case isList && want.item().takesReference():
		doc, err := c.list(items, want.item(), depth)
		return piece{doc: doc}, err
	case isDict && want.field("").takesReference():
		return c.members(dict, want, depth)
	case want.name == "ids":
		return c.ids(v, depth)
	case spellings[want.name] != "":
		return c.object(v, want, depth)
	case spellings[want.item().name] != "":
		return c.objects(v, want.item(), depth)
	}
	doc, err := c.data(v, depth)
	return piece{doc: doc}, err
}

// sequence returns v if JSON would hold it as a list.
func sequence(v starlark.Value) (starlark.Sequence, bool) {
	_, isDict := v.(*starlark.Dict)
	items, ok := v.(starlark.Sequence)
	return items, ok && !isDict
}

// flatten visits v, or else all that is in it and in its inner lists.
func (c *converter) flatten(v starlark.Value, depth int, visit func(starlark.Value) error) error {
	if err := c.charge(1, depth); err != nil {
		return err
	}
	items, ok := sequence(v)
	if !ok {
		return visit(v)
	}
	for item := range starlark.Elements(items) {
		if err := c.flatten(item, depth+1, visit); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) ids(v starlark.Value, depth int) (piece, error) {
	var ids []state.Value
	err := c.flatten(v, depth, func(item starlark.Value) error {
		if n, ok := item.(*part); ok && n.kind == "node" {
			c.nodes = append(c.nodes, n)
			item = starlark.String(n.id)
		}
		if _, ok := item.(starlark.String); !ok {
			return mismatch(item, "ids")
		}
		id, err := c.data(item, depth)
		ids = append(ids, id)
		return err
	})
	if _, many := sequence(v); many || err != nil {
		return piece{doc: state.List(ids...)}, err
	}
	return piece{doc: ids[0]}, nil
}

// take accepts a part into what is being made.
func (c *converter) take(p *part, depth int) error {
	if p.kind != "node" {
		p.used = true
	}
	c.nodes = append(c.nodes, p.mentions...)
	c.work += len(p.mentions) + len(p.chain)
	size := p.doc.Size()
	for _, link := range p.chain {
		size += link.doc.Size()
	}
	return c.charge(size, depth+p.doc.Depth())
}

// fits reports whether a part can stand where the schema wants a shape.
func (p *part) fits(want shape) bool {
	return p.kind == want.name ||
		p.kind == "limits" && want.name == "nodeLimits" ||
		p.kind == "route" && want.name == "edge"
}

// object converts what a constructor made, or a dict with the JSON's own keys.
func (c *converter) object(v starlark.Value, want shape, depth int) (piece, error) {
	if p, ok := v.(*part); ok && p.fits(want) {
		if p.kind == "case" && !p.doc.Get("to").Exists() {
			return piece{}, errors.New("a route leads to nodes; for a when that holds a loop, a parallel " +
				"or a branch, write branch(when(condition, steps)) in the flow")
		}
		return p.piece, c.take(p, depth)
	}
	if r, ok := v.(*reference); ok {
		return c.reference(r, want, depth)
	}
	dict, ok := v.(*starlark.Dict)
	if !ok {
		if p, ok := v.(*part); ok && p.kind == "node" && want.name == "condition" {
			return piece{}, fmt.Errorf("got a node, want a condition on what it gives, such as %s.out.ok", p.id)
		}
		return piece{}, mismatch(v, want.name)
	}
	switch want.name {
	case "graph": // whole, as from a JSON file
		want = shape{}
	case "node":
		nodeType, _, _ := dict.Get(starlark.String("type"))
		name, _ := starlark.AsString(nodeType)
		want = definition(name + "Node")
	case "edge":
		_, routes, _ := dict.Get(starlark.String("cases"))
		if routes {
			want = definition("route")
		}
	}
	return c.members(dict, want, depth)
}

func (c *converter) objects(v starlark.Value, want shape, depth int) (piece, error) {
	var docs []state.Value
	list := &origin{}
	err := c.flatten(v, depth, func(item starlark.Value) error {
		made, err := c.object(item, want, depth+1)
		pieces := []piece{made}
		if p, ok := item.(*part); ok && p.chain != nil {
			pieces = p.chain
		}
		for _, made := range pieces {
			list.hold(strconv.Itoa(len(docs)), made.origin)
			docs = append(docs, made.doc)
		}
		return err
	})
	return piece{state.List(docs...), list}, err
}

func keyOf(key starlark.Value) (string, error) {
	if r, ok := key.(*reference); ok {
		return r.use(), nil
	}
	text, ok := key.(starlark.String)
	if !ok {
		return "", fmt.Errorf("a dict has a key of type %s, but JSON keys are strings; write str(key)", key.Type())
	}
	if !utf8.ValidString(string(text)) {
		return "", errNotText
	}
	return string(text), nil
}

func (c *converter) members(dict *starlark.Dict, want shape, depth int) (piece, error) {
	if err := c.charge(2, depth+1); err != nil {
		return piece{}, err
	}
	var members state.Builder
	var whole origin
	for key, value := range dict.Entries() {
		name, err := keyOf(key)
		if err != nil {
			return piece{}, err
		}
		c.size += len(name)
		made, err := c.piece(value, want.field(name), depth+1)
		if err != nil {
			return piece{}, err
		}
		members.Add(name, made.doc)
		whole.hold(name, made.origin)
	}
	if whole.inner == nil {
		return piece{doc: members.Object()}, nil
	}
	return piece{members.Object(), &origin{inner: whole.inner}}, nil
}

// An identity tells one list, dict, struct or tuple from another.
type identity struct {
	pointer any
	length  int
}

func identityOf(v starlark.Value) identity {
	switch v := v.(type) {
	case *starlark.List, *starlark.Dict, *starlarkstruct.Struct:
		return identity{pointer: v}
	case starlark.Tuple:
		if len(v) > 0 {
			return identity{&v[0], len(v)}
		}
	}
	return identity{}
}

func (c *converter) data(v starlark.Value, depth int) (state.Value, error) {
	const large = 4096
	id := identityOf(v)
	if doc, ok := c.large[id]; ok {
		return doc, c.charge(doc.Size(), depth+doc.Depth())
	}
	doc, err := c.newData(v, depth)
	if err == nil && id.pointer != nil && doc.Size() > large {
		if c.large == nil {
			c.large = map[identity]state.Value{}
		}
		c.large[id] = doc
	}
	return doc, err
}

func (c *converter) newData(v starlark.Value, depth int) (doc state.Value, err error) {
	switch v := v.(type) {
	case starlark.NoneType:
		doc = state.Null()
	case starlark.Bool:
		doc = state.Bool(bool(v))
	case starlark.Int:
		if n, ok := v.Int64(); ok {
			doc = state.Int(n)
		} else {
			doc, err = state.Number(v.String())
		}
	case starlark.Float:
		doc, err = state.Float(float64(v))
		if err != nil {
			err = fmt.Errorf("JSON cannot hold the number %s", v)
		}
	case starlark.String:
		if len(v) > state.MaxFileBytes {
			return doc, errTooLarge
		}
		if c.strict && !utf8.ValidString(string(v)) {
			return doc, errNotText
		}
		if c.nodeShown && strings.Contains(string(v), nodeMark+`"`) {
			return doc, errNodeText
		}
		doc = state.String(string(v))
		c.work += len(v) / 16
	case *starlark.Dict:
		made, err := c.members(v, shape{}, depth)
		return made.doc, err
	case *starlarkstruct.Struct:
		dict := new(starlark.Dict)
		for name, value := range v.Entries() {
			_ = dict.SetKey(starlark.String(name), value) // a new dict takes any string
		}
		return c.data(dict, depth)
	case starlark.Sequence:
		return c.list(v, shape{}, depth)
	default:
		return doc, mismatch(v, "data")
	}
	if err != nil {
		return doc, err
	}
	return doc, c.charge(doc.Size(), depth)
}

func (c *converter) list(v starlark.Sequence, want shape, depth int) (state.Value, error) {
	if err := c.charge(1+min(v.Len(), state.MaxFileBytes), depth+1); err != nil {
		return state.Value{}, err
	}
	var items []state.Value
	for item := range starlark.Elements(v) {
		made, err := c.piece(item, want, depth+1)
		if err != nil {
			return state.Value{}, err
		}
		items = append(items, made.doc)
	}
	return state.List(items...), nil
}

// spellings say how to write each kind of object.
var spellings = map[string]string{
	"graph":       "graph(name, flow = [...])",
	"node":        "a node, such as agent(id, prompt)",
	"assignment":  "put(path, value), render(path, template), copy(path, source) or unset(path)",
	"edge":        "edge(a, b)",
	"route":       "route(source, when(condition, to), default = ...)",
	"case":        "when(condition, to), and default = ... for the rest",
	"condition":   `a condition, such as eq("path", value) or truthy("path")`,
	"context":     "isolated(), thread() or shared()",
	"response":    `response(format = "json", ...)`,
	"retry":       "retry(max_attempts = ...)",
	"onError":     `on_error(strategy = "continue") or on_error(strategy = "route", to = node)`,
	"limits":      "limits(...)",
	"nodeLimits":  "limits(...)",
	"policy":      "policy(...)",
	"statePolicy": "state_policy(paths = {...})",
	"result":      "result(paths = [...])",
	"forEach":     "for_each(path)",
	"workspace":   "workspace(mode)",
}

// mismatch explains that a value is not of the kind that its place wants.
func mismatch(v starlark.Value, kind string) error {
	want := spellings[kind]
	switch kind {
	case "ids":
		want = "a node, a node's id, END or a list of them"
	case "flow":
		want = "a step: a node, parallel, branch, loop, each, stop, END or a list of them"
	case "data":
		want = "data that JSON can hold"
	}
	code, hint := codeArgument, ""
	switch v := v.(type) {
	case starlark.Bool:
		if kind == "condition" {
			code = codeCondition
			hint = "; ==, != and in are worked out now, before there is a state, so write eq, ne or includes"
		}
	case starlark.NoneType:
		hint = "; is a return missing?"
	case starlark.Callable:
		switch kind {
		case "condition", "case", "ids", "flow":
			hint = "; to run a function, make it a node with call(id, fn)"
		case "graph":
			hint = "; give what the function returns, as in main = build()"
		default:
			hint = "; to call it, write " + v.Name() + "()"
		}
	case *reference:
		hint = "; " + v.name + " has no value until the graph runs, so it can stand only for a path, " +
			"in a template, or in a condition"
		if kind == "ids" || kind == "flow" {
			hint = "; give the node itself, without .out"
		}
	case *part:
		switch {
		case v.kind == "flow":
			hint = "; a " + v.maker.name + " is a step, and goes in the graph's flow = [...]"
		case v.kind == "case" && kind == "flow":
			hint = "; write branch(when(condition, steps))"
		case v.kind == "edge" && kind == "flow", v.kind == "route" && kind == "flow":
			hint = "; it goes in the graph's " + v.kind + "s = [...]"
		case v.kind == "node" && kind == "data":
			hint = "; for what it writes use node.out, and for its name node.id"
		case v.kind == "graph" && (kind == "ids" || kind == "node" || kind == "flow"):
			hint = "; make it a node with subgraph(id, graph)"
		case v.kind == "edge" && kind == "route":
			hint = "; edges go in edges = [...]"
		}
	}
	got := v.Type()
	if strings.HasPrefix(got, "builtin") {
		got = "function"
	}
	return faultf(code, "got %s, want %s%s", got, want, hint)
}
