package starlarkgraph

// This file writes a graph's JSON as Starlark, by reading the table of
// constructors backwards.

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bazelbuild/buildtools/build"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// maxListed is below the 255 positional arguments that a call may spell out.
const maxListed = 250

// Decompile returns a Starlark file that compiles to doc: the same hash, the
// same order of nodes, and the same order of keys in the author's own data.
// It refuses an invalid graph, and one whose file would be too large to load.
func Decompile(doc state.Value) (string, error) {
	if g, findings := ir.Compile(doc, nil); g == nil {
		return "", findings.Err()
	}
	d := &decompiler{
		globals:   map[string]int{"main": 1},
		subgraphs: map[string]string{},
		functions: map[string]*starlark.Function{},
	}
	statements, main := d.graph(doc, 0)
	statements = append(statements, assignment("main", main, 0, true))
	text := strings.Join(append(d.blocks, format(statements...)), "\n")
	if len(text) > state.MaxFileBytes {
		return "", fmt.Errorf("as Starlark the graph would be larger than the limit of %d MiB; keep it as JSON",
			state.MaxFileBytes>>20)
	}
	return text, nil
}

// A decompiler holds the functions that come before the main graph.
type decompiler struct {
	blocks    []string
	globals   map[string]int                // see [decompiler.claim]
	subgraphs map[string]string             // the function that builds each, by its JSON
	functions map[string]*starlark.Function // by a call's source; nil if that stays text
}

func (d *decompiler) taken(name string) bool {
	return d.globals[name] > 0 || graphNames().Has(name) || starlark.Universe.Has(name)
}

// claim adds a free name to names, which count how often each was asked for.
func (d *decompiler) claim(names map[string]int, wanted string) string {
	name := wanted
	for names[name] > 0 || d.taken(name) {
		names[wanted] = max(names[wanted], 1) + 1
		name = wanted + "_" + strconv.Itoa(names[wanted])
	}
	names[name] = 1
	return name
}

// assignment returns a statement, after a blank line if it stands apart.
func assignment(name string, value *form, indent int, apart bool) build.Expr {
	return &build.AssignExpr{
		LHS: &build.Ident{Name: name, NamePos: gap(apart)},
		Op:  "=",
		RHS: value.labelled(name).expr(indent),
	}
}

// gap returns a position before which the formatter leaves a blank line, if one is wanted.
func gap(wanted bool) build.Position {
	if wanted {
		return build.Position{Line: 2}
	}
	return build.Position{}
}

// graph returns a statement for each node, in order, and the call that joins them.
func (d *decompiler) graph(doc state.Value, indent int) (statements []build.Expr, whole *form) {
	s := &scope{decompiler: d, variables: map[string]string{}, mentioned: map[string]bool{}}
	nodes := doc.Get("nodes")
	// Functions are named first, so that no variable hides one.
	for id, node := range nodes.Members() {
		d.defineSubgraph(id, node.Get("graph"))
		d.defineFunction(node.Get("source").Text())
	}
	names := map[string]int{}
	wasTall := false
	hoist := func(f *form) string {
		name := d.claim(names, "inner")
		statements = append(statements, assignment(name, f, indent, true))
		return name
	}
	for id, node := range nodes.Members() {
		name := identifier(id)
		if d.taken(name) {
			name += "_node"
		}
		name = d.claim(names, name)
		f := s.object(node.With(idField, state.String(id)), "node")
		f.unnest(hoist)
		tall := indent+len(name+" = ")+f.width >= pageWidth
		statements = append(statements, assignment(name, f, indent, tall || wasTall))
		s.variables[id] = name
		wasTall = tall
	}

	args := []*form{dataForm(doc.Get("name"))}
	for _, field := range definition("graph").fields() {
		if v := doc.Get(field); v.Exists() && field != "schemaVersion" && field != "name" && field != "nodes" {
			args = append(args, s.value(v, definition("graph").field(field)).labelled(Keyword(field)))
		}
	}
	var others []*form
	for id := range nodes.Members() {
		if !s.mentioned[id] {
			others = append(others, token(s.variables[id]))
		}
	}
	if others != nil {
		entry := slices.IndexFunc(args, func(f *form) bool { return f.label == "entry" })
		args = slices.Insert(args, entry+1, group("", '[', others).labelled("nodes"))
	}
	whole = group("graph", '(', args)
	whole.unnest(hoist)
	return statements, whole
}

// defineSubgraph writes a function that builds a graph, once for equal graphs.
func (d *decompiler) defineSubgraph(id string, doc state.Value) {
	if !doc.Exists() || d.subgraphs[doc.String()] != "" {
		return
	}
	body, whole := d.graph(doc, indentWidth)
	body = append(body, &build.ReturnStmt{Return: gap(true), Result: whole.labelled("return").expr(indentWidth)})
	name := d.claim(d.globals, identifier(id)+"_graph")
	d.subgraphs[doc.String()] = name
	d.blocks = append(d.blocks, format(&build.DefStmt{Name: name, Function: build.Function{Body: body}}))
}

// defineFunction writes the source of a call as code, if its names are free and
// call(id, fn) would give back that very text.
func (d *decompiler) defineFunction(text string) {
	if _, seen := d.functions[text]; seen {
		return
	}
	d.functions[text] = nil
	names := d.plainDefs(text)
	if names == nil {
		return
	}
	f, err := CompileFunction(context.Background(), text)
	if err != nil {
		return
	}
	s := &source{name: functionFile, text: text}
	in := NewInterpreter(Options{})
	if _, err := s.compile(pureNames()); err != nil {
		return
	}
	in.files[s.name] = s
	if again, err := in.capture(f.fn, ""); err != nil || again != text {
		return
	}
	for _, name := range names {
		d.claim(d.globals, name)
	}
	d.functions[text] = f.fn
	d.blocks = append(d.blocks, text)
}

// plainDefs returns the names in a text that only defines functions, so that
// executing it computes nothing. It returns nil for any other, or if a name is taken.
func (d *decompiler) plainDefs(text string) (names []string) {
	file, err := dialect.Parse(functionFile, text, 0)
	if err != nil || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
		return nil
	}
	for _, stmt := range file.Stmts {
		def, ok := stmt.(*syntax.DefStmt)
		if !ok || d.taken(def.Name.Name) {
			return nil
		}
		for _, param := range def.Params {
			if optional, ok := param.(*syntax.BinaryExpr); ok {
				switch optional.Y.(type) {
				case *syntax.Literal, *syntax.Ident:
				default:
					return nil
				}
			}
		}
		names = append(names, def.Name.Name)
	}
	return names
}

// A scope spells the parts of one graph.
type scope struct {
	*decompiler
	variables map[string]string // by id, of the nodes that are defined so far
	mentioned map[string]bool   // by their variable, which puts them in the graph
}

// value is the inverse of [converter.piece].
func (s *scope) value(v state.Value, want shape) *form {
	switch {
	case want.name == "ids":
		return s.ids(v)
	case want.name == "graph":
		return group(s.subgraphs[v.String()], '(', nil)
	case spellings[want.name] != "":
		return s.object(v, want.name)
	case want.item().name == "edge":
		return s.edges(v)
	case spellings[want.item().name] != "":
		return listForm(v, func(item state.Value) *form { return s.object(item, want.item().name) })
	}
	return dataForm(v)
}

func (s *scope) ids(v state.Value) *form {
	id := v.Text()
	switch {
	case v.Kind() == state.ListKind:
		return listForm(v, s.ids)
	case id == ir.End:
		return token("END")
	case s.variables[id] != "":
		s.mentioned[id] = true
		return token(s.variables[id])
	default:
		return token(quoteLine(id))
	}
}

// edges makes a chain of those that follow on from each other.
func (s *scope) edges(list state.Value) *form {
	var items []*form
	for i := 0; i < list.Len(); i++ {
		first := list.Index(i)
		if first.Get("cases").Exists() {
			items = append(items, s.object(first, "route"))
			continue
		}
		args := []*form{s.ids(first.Get("from")), s.ids(first.Get("to"))}
		if wait := first.Get("wait"); wait.Exists() {
			args = append(args, dataForm(wait).labelled("wait"))
		}
		for ; continues(list.Index(i), list.Index(i+1)); i++ {
			longer := slices.Concat(args, []*form{s.ids(list.Index(i + 1).Get("to"))})
			if group("edge", '(', longer).width >= pageWidth-3*indentWidth {
				break
			}
			args = longer
		}
		items = append(items, group("edge", '(', args))
	}
	return group("", '[', items)
}

func continues(edge, next state.Value) bool {
	return next.Get("to").Exists() && state.Equal(edge.Get("to"), next.Get("from")) && !edge.Get("wait").Exists() &&
		!next.Get("wait").Exists()
}

// makes reports whether the constructor can be called to make an object.
func (c *constructor) makes(v state.Value, kind string) bool {
	field, value, fixed := strings.Cut(c.fixed, "=")
	return (c.kind == kind || c.kind == "limits" && kind == "nodeLimits") && (!fixed || v.Get(field).Text() == value) &&
		!slices.ContainsFunc(c.params, func(p parameter) bool { return !p.optional && !v.Get(p.field).Exists() })
}

// object returns the call that makes v, or a dict if there is none.
func (s *scope) object(v state.Value, kind string) *form {
	i := slices.IndexFunc(constructors(), func(c *constructor) bool { return c.makes(v, kind) })
	if i < 0 {
		return dataForm(v)
	}
	c := constructors()[i]
	fixedField, _, _ := strings.Cut(c.fixed, "=")
	given := []string{fixedField}
	var args []*form
	var spread *form // the grammar wants it last
	for _, p := range c.params {
		if p.optional {
			continue
		}
		given = append(given, p.field)
		f := s.value(v.Get(p.field), c.shapes[p.field])
		switch {
		case !p.rest:
			args = append(args, f)
		case len(f.items) > maxListed:
			spread = f.labelled("*")
		default:
			args = append(args, f.items...)
		}
	}
	if fn := s.functions[v.Get("source").Text()]; fn != nil && fits(fn, v.Get("args").Keys()) == nil {
		args = append(args, token(fn.Name()))
		given = append(given, "source")
	}
	for field, member := range v.Members() {
		if !slices.Contains(given, field) {
			keyword := c.names[slices.IndexFunc(c.names, func(name string) bool { return c.keywords[name] == field })]
			args = append(args, s.value(member, c.shapes[field]).labelled(keyword))
		}
	}
	if spread != nil {
		args = append(args, spread)
	}
	return group(c.name, '(', args)
}
