package graphtest

// This file has the assertions, and says how two values differ.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

// An assertion returns why its operands fail it, or "".
type assertion func(got, other starlark.Value) (string, error)

// asserts is the module assert, with advice for those who use it as in Python.
type asserts struct{ *starlarkstruct.Module }

func (asserts) Name() string { return "assert" }

func (asserts) CallInternal(*starlark.Thread, starlark.Tuple, []starlark.Tuple) (starlark.Value, error) {
	return nil, errors.New("assert is a module; write assert.eq(got, want) or assert.true(got)")
}

func (a asserts) Attr(name string) (starlark.Value, error) {
	if member := a.Members[name]; member != nil {
		return member, nil
	}
	return nil, starlark.NoSuchAttrError(fmt.Sprintf("assert has no .%s; it has %s",
		name, strings.Join(a.AttrNames(), ", ")))
}

func assertModule() asserts {
	members := starlark.StringDict{}
	add := func(name, other string, check assertion) {
		members[name] = starlark.NewBuiltin("assert."+name, func(
			_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
		) (starlark.Value, error) {
			var got, operand starlark.Value
			var note string
			params := []any{"got", &got, other, &operand, "msg?", &note}
			if other == "" {
				params = append(params[:2], params[4:]...)
			}
			if err := starlark.UnpackArgs(b.Name(), args, kwargs, params...); err != nil {
				return nil, err
			}
			why, err := check(got, operand)
			switch {
			case err != nil:
				return nil, fmt.Errorf("%s: %w", b.Name(), err)
			case why == "":
				return starlark.None, nil
			case note != "":
				why = note + ": " + why
			}
			return nil, errors.New(why)
		})
	}
	add("eq", "want", equal)
	for name, op := range map[string]syntax.Token{
		"ne":  syntax.NEQ,
		"lt":  syntax.LT,
		"lte": syntax.LE,
		"gt":  syntax.GT,
		"gte": syntax.GE,
	} {
		add(name, "other", func(got, other starlark.Value) (string, error) {
			holds, err := starlark.Compare(op, got, other)
			if holds || err != nil {
				return "", err
			}
			return fmt.Sprintf("got %s, want it %s %s", brief(got), op, brief(other)), nil
		})
	}
	add("true", "", truth(starlark.True))
	add("false", "", truth(starlark.False))
	add("contains", "item", membership(starlark.True, "is not in"))
	add("lacks", "item", membership(starlark.False, "is in"))
	members["fails"] = starlark.NewBuiltin("assert.fails", fails)
	return asserts{&starlarkstruct.Module{Name: "assert", Members: members}}
}

func fails(
	thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	var function starlark.Callable
	var text string
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "function", &function, "text", &text); err != nil {
		return nil, err
	}
	_, err := starlark.Call(thread, function, nil, nil)
	switch {
	case err == nil:
		return nil, fmt.Errorf("got no error, want one that contains %q", text)
	case !strings.Contains(err.Error(), text):
		return nil, fmt.Errorf("got the error %q, want one that contains %q", err.Error(), text)
	}
	return starlark.None, nil
}

func truth(want starlark.Bool) assertion {
	return func(got, _ starlark.Value) (string, error) {
		if got.Truth() == want {
			return "", nil
		}
		return fmt.Sprintf("got %s, want a %t value", brief(got), want), nil
	}
}

func membership(want starlark.Bool, otherwise string) assertion {
	return func(got, item starlark.Value) (string, error) {
		in, err := starlark.Binary(syntax.IN, item, got)
		if err != nil || in == want {
			return "", err
		}
		if text, ok := got.(starlark.String); ok {
			return fmt.Sprintf("%s %s this text:\n%s", brief(item), otherwise, cut(string(text), longText)), nil
		}
		return fmt.Sprintf("%s %s %s", brief(item), otherwise, brief(got)), nil
	}
}

// How much a message shows of a value, of a text, and of the places that differ.
const (
	longValue       = 300
	longText        = 4000
	mostDifferences = 10
)

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(text[:limit], ""), len(text))
}

func brief(v starlark.Value) string {
	if v == nil {
		return "nothing"
	}
	return cut(v.String(), longValue)
}

// same compares to the depth that a run's state can have.
func same(a, b starlark.Value) (bool, error) { return starlark.EqualDepth(a, b, 2048) }

func equal(got, want starlark.Value) (string, error) {
	if eq, err := same(got, want); eq || err != nil {
		return "", err
	}
	var d differences
	d.compare("", got, want)
	if len(d) == 1 && !strings.HasPrefix(d[0], "at ") {
		return d[0], nil
	}
	if len(d) > mostDifferences {
		d = append(d[:mostDifferences], "and more")
	}
	return fmt.Sprintf("the values differ\n%s\ngot  %s\nwant %s", strings.Join(d, "\n"), brief(got), brief(want)), nil
}

// differences are the innermost places at which two values disagree.
type differences []string

// compare takes nil for a member that one side lacks.
func (d *differences) compare(path string, got, want starlark.Value) {
	if len(*d) > mostDifferences {
		return
	}
	if got != nil && want != nil {
		eq, _ := same(got, want) // values of two types can be equal, as 1 and 1.0 are
		if eq || got.Type() == want.Type() && d.descend(path, got, want) {
			return
		}
	}
	d.add(path, fmt.Sprintf("got %s, want %s", brief(got), brief(want)))
}

func (d *differences) add(path, how string) {
	if path != "" {
		how = "at " + path + ": " + how
	}
	*d = append(*d, how)
}

// descend compares the parts of two values of one type, and reports whether they have any.
func (d *differences) descend(path string, got, want starlark.Value) bool {
	switch got := got.(type) {
	case *starlark.Dict:
		want := want.(*starlark.Dict)
		member := func(dict *starlark.Dict, key starlark.Value) starlark.Value {
			if v, has, _ := dict.Get(key); has {
				return v
			}
			return nil
		}
		for _, key := range want.Union(got).Keys() {
			d.compare(path+"["+key.String()+"]", member(got, key), member(want, key))
		}
	case *starlark.List:
		want := want.(*starlark.List)
		item := func(list *starlark.List, i int) starlark.Value {
			if i < list.Len() {
				return list.Index(i)
			}
			return nil
		}
		before := len(*d)
		for i := range max(got.Len(), want.Len()) {
			d.compare(fmt.Sprintf("%s[%d]", path, i), item(got, i), item(want, i))
			if got.Len() != want.Len() && len(*d) > before {
				break // after an insertion every item differs, so only the first is worth showing
			}
		}
	case starlark.String:
		a := string(got) + "\n"
		b := string(want.(starlark.String)) + "\n"
		if strings.Count(a+b, "\n") == 2 && len(a)+len(b) < longValue {
			return false
		}
		_, lines, _ := strings.Cut(string(diff.Diff("want", []byte(b), "got", []byte(a))), "\n")
		d.add(path, "the texts differ\n"+cut(strings.TrimSuffix(lines, "\n"), longText))
	default:
		return false
	}
	return true
}
