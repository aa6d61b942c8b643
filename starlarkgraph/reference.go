package starlarkgraph

// This file is the Starlark value that stands for something in a run's state, such as scout.out.files.

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A reference is a path, with what is known so far of the value there. It becomes plain text in
// the JSON. The interpreter notes each path that did, and graph() checks those; see check.go.
type reference struct {
	in    *Interpreter
	path  state.Path
	known ir.Type
	name  string             // as the author would write it
	node  *part              // whose output it is in, or nil
	stack starlark.CallStack // where it was written
}

var (
	_ starlark.HasAttrs   = (*reference)(nil)
	_ starlark.Mapping    = (*reference)(nil)
	_ starlark.HasBinary  = (*reference)(nil)
	_ starlark.Comparable = (*reference)(nil)
)

// bareOp is the operator of a condition that is only a reference. graph() replaces it, as only then
// is the type of the input known.
const bareOp = "reference"

// here returns the calls that are under way, if any.
func (in *Interpreter) here() starlark.CallStack {
	if in.thread == nil {
		return nil
	}
	return in.thread.CallStack()
}

// out returns the reference to a node's output.
func (p *part) out() (starlark.Value, error) {
	n := p.decoded()
	if !n.HasOutput() || n.Output == nil {
		return nil, faultf(codeReference, "node %q has no output to refer to; name what it writes by its path", p.id)
	}
	r := &reference{in: p.in, path: n.Output, known: p.outputType(), name: p.id + ".out", node: p, stack: p.in.here()}
	return r, nil
}

// lastOutput returns the out of a form: that of its last node or, for a parallel, text that shows that of each part.
func (p *part) lastOutput() (starlark.Value, error) {
	if sole := p.flow.soleLast(); sole != nil {
		return sole.out()
	}
	if p.flow.kind != parallelStep {
		return nil, faultf(codeReference, "no one node ends this %s, so it has no out; "+
			"refer to the nodes inside it, or give them the same output", p.maker.name)
	}
	var sections []string
	for _, n := range p.flow.lastNodes() {
		out, err := n.out()
		if err != nil {
			return nil, err
		}
		sections = append(sections, withoutBraces(n.id)+":\n"+out.String())
	}
	return starlark.String(strings.Join(sections, "\n\n")), nil
}

// use returns the path as text, and notes that it came from a reference.
func (r *reference) use() string {
	key := r.path.String()
	first, seen := r.in.referred[key]
	if !seen {
		r.in.referred[key] = r
	} else if !slices.Equal(first.stack, r.stack) {
		r.in.referred[key] = &reference{name: first.name} // written in several places
	}
	if r.node != nil && r.in.eachDepth > 0 {
		r.in.usedInEach = append(r.in.usedInEach, r)
	}
	return key
}

// String returns the placeholder, which is how a reference gets into a template.
func (r *reference) String() string { return "{{" + r.use() + "}}" }

func (r *reference) Freeze()             {}
func (r *reference) AttrNames() []string { return nil }

func (r *reference) Attr(name string) (starlark.Value, error) { return r.member(name, "."+name) }

// Get gives an item by its position, or a field whose name is no identifier.
func (r *reference) Get(key starlark.Value) (starlark.Value, bool, error) {
	r.refuseComparison()
	text, isText := starlark.AsString(key)
	position, err := starlark.AsInt32(key)
	if !isText && (err != nil || position < 0) {
		return nil, false, faultf(codeReference,
			"%s takes a field's name or a position from 0, known as the file compiles; "+
				"compute anything else in a call node", r.name)
	}
	if !isText {
		text = key.String()
	}
	v, err := r.member(text, "["+key.String()+"]")
	return v, err == nil, err
}

func (r *reference) member(key, spelling string) (starlark.Value, error) {
	parsed, err := state.ParsePath(key)
	if err != nil || parsed[0] != key || strings.ContainsAny(key, "{}") {
		return nil, faultf(codeReference, "no path can hold the key %q; read it in a call node", key)
	}
	known, err := r.known.Field(key)
	if err != nil {
		return nil, faultf(codeReference, "%s %v%s", r.name, err, r.hintForText())
	}
	inner := *r
	inner.path = slices.Concat(r.path, parsed)
	inner.known = known
	inner.name += spelling
	inner.stack = r.in.here()
	return &inner, nil
}

// hintForText says how an agent that gives text can be made to give fields.
func (r *reference) hintForText() string {
	if r.node != nil && r.node.maker.name == "agent" && r.known.Kind() == "string" && !r.node.decoded().Response.JSON {
		return `; say what the agent gives, as in returns = {"field": str}`
	}
	return ""
}

// Binary joins a reference and a string.
func (r *reference) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	text, isText := other.(starlark.String)
	switch {
	case op != syntax.PLUS || !isText:
		return nil, faultf(codeReference, "%s has no value until the graph runs, so %s cannot use it; compute in "+
			"a call node, and combine conditions with all_of, any_of and not_", r.name, op)
	case side == starlark.Left:
		return starlark.String(r.String()) + text, nil
	}
	return text + starlark.String(r.String()), nil
}

// Truth refuses what and, or, not and if would decide as the file compiles.
func (r *reference) Truth() starlark.Bool {
	r.in.abort(faultf(codeCondition, "%s has no value until the graph runs, so and, or, not and if cannot use it; "+
		"write branch(when(%[1]s, steps)), with all_of(a, b), any_of(a, b) or not_(a)", r.name))
	return true
}

// Type also refuses a comparison with a value of another type. Starlark would call the two
// unequal, and asks nothing of them but their types.
func (r *reference) Type() string {
	r.refuseComparison()
	return "reference"
}

func (r *reference) Hash() (uint32, error) {
	r.refuseComparison()
	return starlark.String(r.path.String()).Hash()
}

func (r *reference) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	r.refuseComparison()
	same, ok := other.(*reference)
	return (ok && r.path.Equal(same.path)) == (op == syntax.EQL), nil // as the key of a dict
}

// conditionFor names the condition that does, when the graph runs, what each operator would do now.
var conditionFor = map[syntax.Token]string{
	syntax.EQL: "eq(%s, value)", syntax.NEQ: "ne(%s, value)",
	syntax.GT: "gt(%s, value)", syntax.GE: "gte(%s, value)", syntax.LT: "lt(%s, value)", syntax.LE: "lte(%s, value)",
	syntax.IN:     "includes(%s, value), or any_of with an eq for each value",
	syntax.NOT_IN: "not_(includes(%s, value)), or all_of with a ne for each value",
}

// refuseComparison stops the file if the operator that it is applying is a comparison.
func (r *reference) refuseComparison() { r.refuseComparisonAt(0) }

// refuseComparisonAt looks at the call that is so many levels up the stack.
func (r *reference) refuseComparisonAt(depth int) {
	thread := r.in.thread
	if thread == nil || thread.CallStackDepth() == 0 {
		return
	}
	frame := thread.CallFrame(depth)
	if frame.Name == "get" && r.in.files[frame.Pos.Filename()] == nil { // the method of a dict
		r.in.abort(faultf(codeCondition, "%s has no value until the graph runs, so get cannot look it up; "+
			"write branch(when(eq(%[1]s, key), steps), ...), or look it up in a call node", r.name))
	}
	pos := frame.Pos
	s := r.in.files[pos.Filename()]
	if s == nil {
		return
	}
	e, ok := s.nodeAt(pos).(*syntax.BinaryExpr)
	if ok && conditionFor[e.Op] != "" && !asksIfGiven(e) {
		r.in.abort(r.cannotCompare(e.Op))
	}
}

func (r *reference) cannotCompare(op syntax.Token) *fault {
	return faultf(codeCondition, "%s has no value until the graph runs, so %s cannot compare it; write %s",
		r.name, op, fmt.Sprintf(conditionFor[op], r.name))
}

// searchGuard names the function that sees the x of each `x in y`, since a list of strings asks nothing of
// what is looked for in it. The name is a reserved word, so no file can use or hide it.
const searchGuard = "in"

// guardSearches makes each search in a file call the guard, until undo is called.
func guardSearches(tree *syntax.File) (undo func()) {
	var searches []*syntax.BinaryExpr
	syntax.Walk(tree, func(n syntax.Node) bool {
		if e, ok := n.(*syntax.BinaryExpr); ok && (e.Op == syntax.IN || e.Op == syntax.NOT_IN) {
			searches = append(searches, e)
		}
		return true
	})
	for _, e := range searches {
		guard := &syntax.Ident{NamePos: e.OpPos, Name: searchGuard}
		e.X = &syntax.CallExpr{Fn: guard, Lparen: e.OpPos, Args: []syntax.Expr{e.X}, Rparen: e.OpPos}
	}
	return func() {
		for _, e := range searches {
			e.X = e.X.(*syntax.CallExpr).Args[0]
		}
	}
}

// refuseSearch is the guard. It returns its argument, unless that is a reference.
func refuseSearch(
	_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple,
) (starlark.Value, error) {
	if r, ok := args[0].(*reference); ok {
		r.refuseComparisonAt(1)
	}
	return args[0], nil
}

// asksIfGiven reports whether e compares a variable with None, as a helper does with an optional parameter.
func asksIfGiven(e *syntax.BinaryExpr) bool {
	_, isVariable := e.X.(*syntax.Ident)
	other, ok := e.Y.(*syntax.Ident)
	return isVariable && ok && other.Name == "None"
}

// reference converts a reference for a place that wants the given shape.
func (c *converter) reference(r *reference, want shape, depth int) (piece, error) {
	var doc state.Value
	switch {
	case want.name == "path":
		doc = state.String(r.use())
	case want.isTemplate():
		doc = state.String(r.String())
	case want.name == "condition":
		doc = compare(r.use(), bareOp)
	case want.item().takesReference(): // one that stands for the whole list, as for argv
		doc, err := c.list(starlark.Tuple{r}, want.item(), depth)
		return piece{doc: doc}, err
	case want.name == "ids", spellings[want.name] != "":
		return piece{}, mismatch(r, want.name)
	default:
		return piece{}, mismatch(r, "data")
	}
	return piece{doc: doc}, c.charge(doc.Size(), depth)
}
