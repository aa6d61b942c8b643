package starlarkgraph

// This file is the Starlark value that constructors return.

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A piece is JSON with its origin.
type piece struct {
	doc    state.Value
	origin *origin
}

// A part is a frozen piece of a graph.
type part struct {
	piece
	in       *Interpreter
	maker    *constructor
	kind     string  // the schema's name for it
	id       string  // of a node
	chain    []piece // of an edge: one for each adjacent pair
	mentions []*part // the nodes that it refers to by value
	serial   int
	used     bool

	// flow is the step of a form, the steps of a when, or the body of an each.
	flow       *step
	references []*reference // to nodes, made in the function of an each
	itemName   string       // the parameter of that function
	node       *ir.Node     // see [part.decoded]

	compiled *ir.Graph // see [Interpreter.Graph]
	findings ir.Diagnostics
}

var _ starlark.HasAttrs = (*part)(nil)

func (p *part) Type() string          { return Keyword(p.kind) }
func (p *part) Freeze()               {}
func (p *part) Hash() (uint32, error) { return uint32(p.serial), nil }

// nodeMark starts the text of a node, which no constructor takes for a prompt or a path.
const nodeMark = "<node "

func (p *part) String() string {
	if p.kind == "node" {
		p.in.nodeShown = true
		return fmt.Sprintf("%s%q>", nodeMark, p.id)
	}
	return p.maker.name + "(...)"
}

// Truth refuses a condition, which and, or, not and if would silently misread.
func (p *part) Truth() starlark.Bool {
	if p.kind == "condition" {
		p.in.abort(faultf(codeCondition,
			"a condition is tested when the graph runs, so and, or, not and if cannot use it; "+
				"write all_of(a, b), any_of(a, b) or not_(a), and choose with branch(when(condition, steps))"))
	}
	return true
}

// decoded returns a node as the engine would read it.
func (p *part) decoded() *ir.Node {
	if p.node == nil {
		p.node = ir.DecodeNode(p.id, p.doc)
	}
	return p.node
}

// outputType returns what is known of a node's output.
func (p *part) outputType() ir.Type {
	n := p.decoded()
	if p.flow == nil {
		return n.TypeOfAll(n.OutputType())
	}
	writesResult := func(inner *part) bool {
		return slices.ContainsFunc(inner.decoded().Writes(), state.Path{resultPath}.Overlaps)
	}
	var one ir.Type
	if sole := p.flow.soleLast(); sole != nil && !slices.ContainsFunc(p.flow.nodes(), writesResult) {
		one = sole.outputType()
	}
	return n.TypeOfAll(one)
}

// Attr gives a node's id, its output as a reference and as a path, and any field as it was written.
func (p *part) Attr(name string) (starlark.Value, error) {
	field, ok := p.maker.keywords[name]
	switch {
	case name == "out" && p.kind == "node":
		return p.out()
	case name == "out" && p.kind == "flow":
		return p.lastOutput()
	case p.kind == "flow":
		return nil, faultf(codeReference, "a %s has no .%s; refer to a node inside it", p.maker.name, name)
	case !ok || p.kind == "edge":
		return nil, nil
	case field == idField:
		return starlark.String(p.id), nil
	case field == "output" && p.kind == "node":
		return ToStarlark(p.doc.Get(field).Or(state.String("outputs." + p.id))), nil
	}
	v := ToStarlark(p.doc.Get(field))
	v.Freeze()
	return v, nil
}

func (p *part) AttrNames() []string {
	if p.kind == "edge" {
		return nil
	}
	if p.kind == "node" {
		return append(slices.Clone(p.maker.names), "out")
	}
	return slices.Clone(p.maker.names)
}
