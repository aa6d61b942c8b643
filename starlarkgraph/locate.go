package starlarkgraph

// This file leads from a place in a graph's JSON back to the author's text.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An origin says how a piece of JSON was made. Plain data has none.
type origin struct {
	stack starlark.CallStack // of the constructor; nil for a plain list or dict
	args  []argument
	inner map[string]*origin // by key or index
	// as, if it is set, is what the piece was compiled from. The rest is then unset.
	as *site
	// sole, if it is set, is the one argument that gave all of the piece.
	sole *argument
	// generated is true for what a flow adds, which the author did not write.
	generated bool
}

// at returns the origin of what one argument of the call was compiled to.
func (o *origin) at(a argument) *origin { return &origin{stack: o.stack, sole: &a} }

// clone returns an origin that can be added to. o may be nil.
func (o *origin) clone() *origin {
	if o == nil {
		return &origin{}
	}
	copied := *o
	copied.inner = maps.Clone(o.inner)
	return &copied
}

// A site is a place in a piece of JSON.
type site struct {
	piece
	path []string
}

func (p *part) site() site { return site{piece: p.piece} }

func (s site) in(keys ...string) site { return site{s.piece, slices.Concat(s.path, keys)} }

func (o *origin) hold(key string, inner *origin) {
	if inner == nil {
		return
	}
	if o.inner == nil {
		o.inner = map[string]*origin{}
	}
	o.inner[key] = inner
}

// An argument is one argument of a call, and the field that it gives.
type argument struct {
	field   string
	keyword string // empty if positional
	index   int
	value   starlark.Value
}

// find returns where a call has the argument, and its expression if that is known.
func (a argument) find(call *syntax.CallExpr) (syntax.Position, syntax.Expr) {
	for i, arg := range call.Args {
		named, isNamed := arg.(*syntax.BinaryExpr)
		spread, isSpread := arg.(*syntax.UnaryExpr)
		switch {
		case isNamed && named.Op == syntax.EQ:
			if named.X.(*syntax.Ident).Name == a.keyword {
				return syntax.Start(arg), named.Y
			}
		case isSpread && (spread.Op == syntax.STAR || spread.Op == syntax.STARSTAR):
			if (spread.Op == syntax.STAR) == (a.keyword == "") {
				return spread.OpPos, nil
			}
		case a.keyword == "" && i == a.index:
			return syntax.Start(arg), arg
		}
	}
	return syntax.Start(call), nil
}

// A target is a part of a call: an argument, and a path in that argument's JSON.
type target struct {
	argument
	doc  state.Value
	path []string
}

// within follows the target into the lists and dicts that the call spells out.
func (t *target) within(call *syntax.CallExpr) syntax.Position {
	pos, expr := t.find(call)
	doc := t.doc
	for _, key := range t.path {
		var next syntax.Expr
		switch e := expr.(type) {
		case *syntax.ListExpr:
			// Indexes mean nothing once inner lists have been flattened.
			if i, err := strconv.Atoi(key); err == nil && len(e.List) == doc.Len() && i >= 0 && i < len(e.List) {
				pos = syntax.Start(e.List[i])
				next = e.List[i]
			}
		case *syntax.DictExpr:
			for _, item := range e.List {
				entry := item.(*syntax.DictEntry)
				if literal, ok := entry.Key.(*syntax.Literal); ok && literal.Value == key {
					pos = literal.TokenPos
					next = entry.Value
				}
			}
		}
		expr = next
		doc = doc.Lookup(state.Path{key})
	}
	return pos
}

// place returns the innermost place on a stack that is the author's, with notes
// for its callers. If that is the call on top, t may narrow it.
func (in *Interpreter) place(stack starlark.CallStack, t *target) (at ir.Position, notes []ir.Note) {
	const maxNotes = 8
	callee := ""
	for _, frame := range slices.Backward(stack) {
		s := in.files[frame.Pos.Filename()]
		if s == nil {
			continue
		}
		if s.embedded {
			if t != nil {
				// A pattern's keyword is often the one that it passes on.
				t = &target{argument: argument{keyword: Keyword(t.field), field: t.field}}
			}
			continue
		}
		pos := frame.Pos
		if call, ok := s.nodeAt(pos).(*syntax.CallExpr); ok {
			pos = syntax.Start(call)
			if t != nil {
				pos = t.within(call)
			}
		}
		switch {
		case at.File == "":
			at = s.position(pos)
		case len(notes) == maxNotes:
		case callee == "<toplevel>":
			notes = append(notes, ir.Note{Message: "loaded here", Position: s.position(pos)})
		default:
			notes = append(notes, ir.Note{Message: "in this call of " + callee, Position: s.position(pos)})
		}
		callee = frame.Name
		t = nil
	}
	if at.File == "" && in.main != nil {
		at = ir.Position{File: in.main.name}
	}
	return at, notes
}

// maker returns the origin of the innermost call that made a site, or nil, and how deep in the path that is.
// The site that it returns is the one which the author wrote.
func (s site) maker() (written site, maker *origin, depth int) {
	for i, o := 0, s.origin; o != nil; i++ {
		if o.as != nil {
			return o.as.in(s.path[i:]...).maker()
		}
		if o.stack != nil {
			maker, depth = o, i
		}
		if i == len(s.path) {
			break
		}
		o = o.inner[s.path[i]]
	}
	return s, maker, depth
}

// locate returns where the author wrote a site. The position is zero if no constructor made it.
func (in *Interpreter) locate(s site) (ir.Position, []ir.Note) {
	s, maker, depth := s.maker()
	path := s.path
	if maker == nil {
		return ir.Position{}, nil
	}
	if maker.sole != nil {
		return in.place(maker.stack, &target{argument: *maker.sole})
	}
	for _, a := range maker.args {
		if depth < len(path) && a.field == path[depth] {
			return in.place(maker.stack, &target{a, s.doc.Lookup(path[:depth+1]), path[depth+1:]})
		}
	}
	return in.place(maker.stack, nil)
}

// Annotate runs a check with the draft's locator, and adds to each finding the
// calls of helpers that led to its place.
func (d *Draft) Annotate(check func(ir.Locator) ir.Diagnostics) ir.Diagnostics {
	callers := map[string][]ir.Note{}
	generated := map[string]bool{}
	findings := check(func(path []string) ir.Position {
		s := site{piece{d.Doc, d.origin}, path}
		at, notes := d.in.locate(s)
		_, maker, _ := s.maker()
		callers[strings.Join(path, ".")] = notes
		generated[strings.Join(path, ".")] = maker != nil && maker.generated
		return cmp.Or(at, d.whole)
	})
	// What a flow adds may read an output in case there is one.
	findings = slices.DeleteFunc(findings, func(f ir.Diagnostic) bool { return f.TooEarly != "" && generated[f.Path] })
	for i, f := range findings {
		findings[i].Notes = slices.Concat(callers[f.Path], f.Notes)
	}
	return findings
}
