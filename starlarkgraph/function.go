package starlarkgraph

// This file compiles and calls the source of a call node.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/state"
)

// A Function is the compiled source of a call node. It is safe for concurrent use.
type Function struct {
	fn   *starlark.Function
	text string
}

const functionFile = "source"

// CompileFunction runs the top level of a call node's source. The function is
// the last one there that no other statement uses.
func CompileFunction(ctx context.Context, text string) (*Function, error) {
	f := &Function{}
	s := &source{name: functionFile, text: text}
	var globals starlark.StringDict
	err := bounded(ctx, nil, func(thread *starlark.Thread) error {
		program, err := s.compile(pureNames())
		if err != nil {
			return err
		}
		if program.NumLoads() > 0 {
			return errors.New("the source of a call cannot load files")
		}
		globals, err = program.Init(thread, pureNames())
		return err
	})
	f.text = s.text
	if err != nil {
		return nil, f.explain(err)
	}
	globals.Freeze()
	for _, name := range entries(s.tree) {
		if fn, ok := globals[name].(*starlark.Function); ok {
			f.fn = fn
			return f, nil
		}
	}
	return nil, errors.New("the source defines no function; write one with def")
}

// entries returns the globals of a resolved file, the likeliest to be its
// function first.
func entries(file *syntax.File) []string {
	used := map[string]bool{}
	var names []string
	for _, stmt := range slices.Backward(file.Stmts) {
		own := boundBy(stmt)
		if own != nil {
			names = append(names, own.Name)
		}
		syntax.Walk(stmt, func(n syntax.Node) bool {
			if id, ok := n.(*syntax.Ident); ok && scopeOf(id) == resolve.Global && (own == nil || id.Name != own.Name) {
				used[id.Name] = true
			}
			return true
		})
	}
	return append(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return used[name] }), names...)
}

func scopeOf(id *syntax.Ident) resolve.Scope {
	if b, ok := id.Binding.(*resolve.Binding); ok {
		return b.Scope
	}
	return resolve.Undefined
}

// Fits returns an error unless the function can be called with these keys of args.
func (f *Function) Fits(keys []string) error { return fits(f.fn, keys) }

func fits(fn *starlark.Function, keys []string) error {
	count := fn.NumParams()
	if fn.HasKwargs() {
		count--
	}
	if fn.HasVarargs() {
		count--
	}
	names := make([]string, count)
	for i := range names {
		names[i], _ = fn.Param(i)
	}
	for _, key := range keys {
		if !fn.HasKwargs() && !slices.Contains(names, key) {
			return fmt.Errorf("args has the key %q, which is no parameter of %s(%s)%s",
				key, fn.Name(), strings.Join(names, ", "), suggest(key, names))
		}
	}
	for i, name := range names {
		if fn.ParamDefault(i) == nil && !slices.Contains(keys, name) {
			return fmt.Errorf("nothing gives %s its parameter %q; add it to args with a path in the state, "+
				"as in {%[2]q: \"input.%[2]s\"}", fn.Name(), name)
		}
	}
	return nil
}

// Call passes the members of args as keywords, and returns the result as JSON.
func (f *Function) Call(ctx context.Context, args state.Value) (state.Value, error) {
	kwargs := make([]starlark.Tuple, 0, args.Len())
	for key, value := range args.Members() {
		kwargs = append(kwargs, starlark.Tuple{starlark.String(key), ToStarlark(value)})
	}
	var result starlark.Value
	err := bounded(ctx, nil, func(thread *starlark.Thread) (err error) {
		result, err = starlark.Call(thread, f.fn, nil, kwargs)
		return err
	})
	if err != nil {
		return state.Value{}, f.explain(err)
	}
	doc, err := FromStarlark(result)
	if err != nil {
		return state.Value{}, fmt.Errorf("the result of %s: %w", f.fn.Name(), err)
	}
	return doc, nil
}

// explain rewords an error on one line. What the author passed to fail stays as it is.
func (f *Function) explain(err error) error {
	in := &Interpreter{files: map[string]*source{functionFile: {name: functionFile, text: f.text}}}
	d := in.Diagnose(err)[0]
	switch {
	case strings.HasPrefix(err.Error(), "fail: "):
	case strings.HasPrefix(d.Message, "function ") && strings.Contains(d.Message, " missing ") && len(d.Notes) == 0:
		d.Message += "; a path in args that the state lacks is left out, so give the parameter a default"
	case d.Line > 0:
		d.Message += fmt.Sprintf(" (line %d of the source: %s)", d.Line, clip(strings.TrimSpace(d.Source)))
	}
	return errors.New(d.Message)
}
