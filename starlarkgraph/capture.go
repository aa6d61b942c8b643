package starlarkgraph

// This file writes a function out as the source of a call node: its own text,
// after that of the helpers and the values of the constants that it uses.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A capture is source in the making. Functions come from several files and
// closures, but share one scope here, so a name that is taken gets a suffix.
type capture struct {
	in        *Interpreter
	blocks    []string
	functions map[*starlark.Function]string
	constants map[[2]string]string // by the author's name and the value's text
	taken     map[string]bool
	locals    map[string]bool // of every function seen, which a new spelling must avoid
	size      int
}

func (in *Interpreter) capture(fn *starlark.Function, id string) (string, error) {
	c := &capture{
		in: in, functions: map[*starlark.Function]string{}, constants: map[[2]string]string{},
		taken: map[string]bool{}, locals: map[string]bool{},
	}
	_, err := c.function(fn, identifier(id))
	return strings.Join(c.blocks, "\n"), err
}

// claim returns a global name that is free. Unless it is the spelling that the
// author used at the place that refers to it, no local may hide it either.
func (c *capture) claim(wanted string, written bool) string {
	name := wanted
	unusable := func(name string) bool {
		hidden := c.locals[name] && (!written || name != wanted)
		return c.taken[name] || pureNames().Has(name) || starlark.Universe.Has(name) || hidden
	}
	for n := 2; unusable(name); n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	c.taken[name] = true
	return name
}

// An edit replaces a range of a file's text.
type edit struct {
	start, end int
	text       string
}

// function emits fn once, and returns its name. A lambda is given the fallback.
func (c *capture) function(fn *starlark.Function, fallback string) (string, error) {
	if name, done := c.functions[fn]; done {
		return name, nil
	}
	s := c.in.files[fn.Position().Filename()]
	if s == nil {
		return "", fmt.Errorf("the text of %s is not at hand", fn.Name())
	}
	node := s.nodeAt(fn.Position())
	def, isDef := node.(*syntax.DefStmt)
	var info *resolve.Function
	if isDef {
		info = def.Function.(*resolve.Function)
		fallback = def.Name.Name
	} else {
		info = node.(*syntax.LambdaExpr).Function.(*resolve.Function)
	}
	outer, locals := namesOf(info)
	for _, local := range locals {
		c.locals[local] = true
	}
	name := c.claim(fallback, isDef)
	c.functions[fn] = name

	edits, err := c.defaults(s, fn, info)
	if err != nil {
		return "", err
	}
	rename := func(id *syntax.Ident, to string) {
		start := s.offset(id.NamePos)
		edits = append(edits, edit{start, start + len(id.Name), to})
	}
	spelt := map[string]string{}
	for _, id := range outer {
		if spelt[id.Name] == "" {
			spelt[id.Name], err = c.reference(fn, id, locals)
			if err != nil {
				return "", err
			}
		}
		rename(id, spelt[id.Name])
	}
	if isDef {
		rename(def.Name, name)
		return name, c.emit(s.excerpt(node, edits))
	}
	text := s.excerpt(node, edits)
	if strings.Contains(text, "\n") {
		text = "(" + text + ")"
	}
	return name, c.emit(name + " = " + text)
}

func (c *capture) emit(block string) error {
	c.blocks = append(c.blocks, block+"\n")
	return c.charge(len(block))
}

func (c *capture) charge(size int) error {
	c.size += size
	if c.size > state.MaxFileBytes {
		return errTooLarge
	}
	return nil
}

// namesOf returns the identifiers in a function's body that refer to something
// outside it, and the names of those that do not.
func namesOf(info *resolve.Function) (outer []*syntax.Ident, locals []string) {
	free := map[*syntax.Ident]bool{}
	for _, b := range info.FreeVars {
		free[b.First] = true
	}
	for _, b := range info.Locals {
		locals = append(locals, b.First.Name)
	}
	for _, stmt := range info.Body {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			id, ok := n.(*syntax.Ident)
			if !ok {
				return true
			}
			scope := scopeOf(id)
			switch {
			case scope == resolve.Global, scope == resolve.Predeclared,
				scope == resolve.Free && free[id.Binding.(*resolve.Binding).First]:
				outer = append(outer, id)
			case scope == resolve.Local, scope == resolve.Cell:
				locals = append(locals, id.Name)
			}
			return true
		})
	}
	return outer, locals
}

// defaults returns edits that put their values in place of computed defaults.
func (c *capture) defaults(s *source, fn *starlark.Function, info *resolve.Function) (edits []edit, err error) {
	values := map[string]starlark.Value{}
	for i := range fn.NumParams() {
		name, _ := fn.Param(i)
		values[name] = fn.ParamDefault(i)
	}
	for _, param := range info.Params {
		if p, ok := param.(*syntax.BinaryExpr); ok && !literal(p.Y) {
			name := p.X.(*syntax.Ident).Name
			text, err := c.value(values[name], name, 0)
			if err != nil {
				return nil, fmt.Errorf("the default of %s in %s: %w", name, fn.Name(), err)
			}
			edits = append(edits, edit{s.offset(syntax.Start(p.Y)), s.end(p.Y), text})
		}
	}
	return edits, nil
}

// literal reports whether an expression only spells data out.
func literal(e syntax.Expr) bool {
	plain := true
	syntax.Walk(e, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil, *syntax.Literal, *syntax.ListExpr, *syntax.TupleExpr, *syntax.ParenExpr, *syntax.DictExpr,
			*syntax.DictEntry, *syntax.UnaryExpr:
		case *syntax.Ident:
			plain = plain && scopeOf(n) == resolve.Universal
		default:
			plain = false
		}
		return plain
	})
	return plain
}

// reference emits what an outer name of fn holds now, and returns how to spell it.
func (c *capture) reference(fn *starlark.Function, id *syntax.Ident, locals []string) (string, error) {
	var v starlark.Value
	switch scopeOf(id) {
	case resolve.Predeclared:
		if pureNames().Has(id.Name) {
			return id.Name, nil
		}
		if id.Name != "END" {
			return "", fmt.Errorf("%s uses %s, which a call cannot: it runs later, with only data and functions",
				fn.Name(), id.Name)
		}
		v = starlark.String(ir.End)
	case resolve.Global:
		v = fn.Globals()[id.Name]
	default:
		for i := range fn.NumFreeVars() {
			if binding, value := fn.FreeVar(i); binding.Name == id.Name {
				v = value
			}
		}
	}
	if v == nil {
		return "", fmt.Errorf("%s uses %s, which has no value yet; define it above this call", fn.Name(), id.Name)
	}
	text, err := c.value(v, id.Name, 0)
	if err != nil {
		return "", fmt.Errorf("%s uses %s: %w", fn.Name(), id.Name, err)
	}
	if _, isFunction := v.(*starlark.Function); isFunction && (text == id.Name || !slices.Contains(locals, text)) {
		return text, nil
	}
	key := [2]string{id.Name, text}
	if name := c.constants[key]; name == id.Name || name != "" && !slices.Contains(locals, name) {
		return name, nil
	}
	c.constants[key] = c.claim(id.Name, true)
	return c.constants[key], c.emit(c.constants[key] + " = " + text)
}

// value returns an expression for v, and emits the functions in it.
func (c *capture) value(v starlark.Value, name string, depth int) (string, error) {
	if depth > state.MaxDepth {
		return "", errTooDeep
	}
	var parts []string
	var err error
	add := func(prefix string, item starlark.Value) {
		if err == nil {
			var text string
			text, err = c.value(item, name, depth+1)
			parts = append(parts, prefix+text)
			err = cmp.Or(err, c.charge(2))
		}
	}
	var format string
	switch v := v.(type) {
	case *starlark.Function:
		return c.function(v, name)
	case starlark.Float:
		if f := float64(v); math.IsInf(f, 0) || math.IsNaN(f) {
			return fmt.Sprintf("float(%q)", v.String()), nil
		}
		return v.String(), nil
	case starlark.NoneType, starlark.Bool, starlark.Int, starlark.String, starlark.Bytes:
		text := v.String()
		return text, c.charge(len(text) * min(depth, 1))
	case *starlark.Dict:
		for key, item := range v.Entries() {
			add("", key)
			if err == nil {
				text := parts[len(parts)-1]
				parts = parts[:len(parts)-1]
				add(text+": ", item)
			}
		}
		format = "{%s}"
	case *starlarkstruct.Struct:
		for key, item := range v.Entries() {
			add(syntax.Quote(key, false)+": ", item)
		}
		format = "struct(**{%s})"
	case starlark.Sequence:
		if v.Type() == "range" {
			return v.String(), nil
		}
		for item := range starlark.Elements(v) {
			add("", item)
		}
		format = map[string]string{"list": "[%s]", "set": "set([%s])", "tuple": "(%s)"}[v.Type()]
		if v.Type() == "tuple" && v.Len() == 1 {
			format = "(%s,)"
		}
	default:
		return builtinName(v)
	}
	return fmt.Sprintf(format, strings.Join(parts, ", ")), err
}

// builtinName spells a value that every call's source has at hand.
func builtinName(v starlark.Value) (string, error) {
	for _, names := range []starlark.StringDict{starlark.Universe, pureNames()} {
		for name, known := range names {
			if known == v {
				return name, nil
			}
			if module, ok := known.(*starlarkstruct.Module); ok {
				if b, ok := v.(*starlark.Builtin); ok && module.Members[strings.TrimPrefix(b.Name(), name+".")] == v {
					return name + "." + strings.TrimPrefix(b.Name(), name+"."), nil
				}
			}
		}
	}
	return "", fmt.Errorf("a call runs later, with only data and functions, and cannot take %s along; "+
		"work out the value that it needs beforehand, or pass it in args", v)
}

// end returns the offset just after a node.
func (s *source) end(node syntax.Node) int {
	last := syntax.End(node)
	syntax.Walk(node, func(n syntax.Node) bool {
		// The span of these two stops short of their bracket.
		var bracket syntax.Position
		switch n := n.(type) {
		case *syntax.IndexExpr:
			bracket = n.Rbrack
		case *syntax.SliceExpr:
			bracket = n.Rbrack
		}
		if bracket.Line == last.Line && bracket.Col >= last.Col {
			last.Col = bracket.Col + 1
		}
		return true
	})
	return s.offset(last)
}

// excerpt returns a function's text with the edits made, and moved to the margin.
func (s *source) excerpt(node syntax.Node, edits []edit) string {
	start := s.offset(syntax.Start(node))
	end := s.end(node)
	indent := ""
	if def, ok := node.(*syntax.DefStmt); ok {
		margin, _ := s.line(def.Def.Line)
		indent = s.text[margin:start]
	}
	if indent != "" {
		// Moving the lines of a long string would change it.
		syntax.Walk(node, func(n syntax.Node) bool {
			if l, ok := n.(*syntax.Literal); ok && strings.Contains(l.Raw, "\n") {
				quoted := syntax.Quote(l.Value.(string), l.Token == syntax.BYTES)
				edits = append(edits, edit{s.offset(l.TokenPos), s.end(l), quoted})
			}
			return true
		})
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var text strings.Builder
	for _, e := range edits {
		if e.start >= start { // else it lies in a default that has been replaced
			text.WriteString(s.text[start:e.start] + e.text)
			start = e.end
		}
	}
	text.WriteString(s.text[start:end])
	return strings.ReplaceAll(text.String(), "\n"+indent, "\n")
}

// identifier returns a Starlark name that resembles a node's id.
func identifier(id string) string {
	name := strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, id), "_")
	if expr, err := dialect.ParseExpr("", name, 0); err == nil && name != "assert" {
		if _, ok := expr.(*syntax.Ident); ok {
			return name
		}
	}
	return strings.TrimSuffix("node_"+name, "_")
}
