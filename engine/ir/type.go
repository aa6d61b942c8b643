package ir

// This file tells a compiler what the validator knows of values before a run. See form.go.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

// A Type is what is known of a value before a run. The zero Type may be anything.
type Type struct{ form state.Value }

// TypeOf returns the type of the values that meet a JSON Schema.
func TypeOf(schema state.Value) Type { return Type{schema} }

// OutputType returns the type of what n gives each time that it runs, or each item of its forEach does.
func (n *Node) OutputType() Type { return Type{outputForm(n)} }

// TypeOfAll returns the type of all that n writes to its output, if each instance gives the type one.
func (n *Node) TypeOfAll(one Type) Type {
	switch {
	case n.ForEach == nil:
		return one
	case n.OnError.Strategy == Continue:
		return Type{listForm(eitherForm(one.form, recordForm("item", "error")))}
	}
	return Type{listForm(one.form.Or(state.Object()))}
}

// Field returns the type of a member of an object, or of an item of a list.
// The error says what the type is or has instead, and follows the name of the value.
func (t Type) Field(key string) (Type, error) {
	forms := inside(t.form, key)
	keys := keysOf(t.form)
	switch {
	case len(forms) == 1:
		return Type{forms[0]}, nil
	case len(forms) > 1:
		return Type{eitherForm(forms...)}, nil
	case t.Kind() == "array":
		return Type{}, fmt.Errorf("is a list, so it has no field %s; take an item by its position, from 0", quote(key))
	case keys == nil:
		return Type{}, fmt.Errorf("is %s, so it has no field %s", t.Phrase(), quote(key))
	case Nearest(key, keys) != "":
		return Type{}, fmt.Errorf("has no field %s%s", quote(key), didYouMean(Nearest(key, keys)))
	}
	return Type{}, fmt.Errorf("has no field %s; it has %s", quote(key), quoteAll(keys, "and"))
}

// Kind returns the JSON Schema type of every value of t, with "number" for an integer too.
// It returns "" if that is not known, or differs among them.
func (t Type) Kind() string {
	var kinds []string
	for _, form := range alternatives([]state.Value{t.form}) {
		for _, kind := range []string{"null", "boolean", "number", "string", "array", "object"} {
			allowed := mayBe(form, kind) || kind == "number" && mayBe(form, "integer")
			listed := !form.Get("enum").Exists()
			for _, v := range form.Get("enum").Items() {
				listed = listed || hasType(v, kind)
			}
			if allowed && listed && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	if len(kinds) != 1 {
		return ""
	}
	return kinds[0]
}

// Phrase names the kind of t for a message, as in "a list".
func (t Type) Phrase() string { return cmp.Or(typePhrases[t.Kind()], "of no one known type") }

// WhyImpossible returns a message if no value of t can pass a comparison with a constant, and else "".
func (t Type) WhyImpossible(c *state.Condition) string {
	return whyImpossible(c, []state.Value{t.form})
}
