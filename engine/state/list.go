package state

// This file holds lists.

import (
	"iter"
	"slices"
	"sync/atomic"
)

// A list shares its backing array with the list it grew from. The spare
// capacity goes to the first Append that claims it, so a list that grows step
// by step is not copied each time, and a second Append to the same list copies.
type list struct {
	items    []Value
	bytes    int // the sum of the items' sizes
	depth    int // the greatest of the items' depths
	extended atomic.Bool
}

// List returns a list of the given items. A missing item becomes null.
func List(items ...Value) Value { return ownList(slices.Clone(items)) }

// Strings returns a list of strings.
func Strings(texts ...string) Value {
	items := make([]Value, len(texts))
	for i, s := range texts {
		items[i] = String(s)
	}
	return ownList(items)
}

// ownList makes a list of a slice that nobody else will change.
func ownList(items []Value) Value {
	l := &list{items: items}
	l.measure(0)
	return Value{l}
}

// measure counts the size and the depth of the items from an index on, and makes missing ones null.
func (l *list) measure(from int) {
	for i := from; i < len(l.items); i++ {
		if !l.items[i].Exists() {
			l.items[i] = Null()
		}
		l.bytes += l.items[i].Size()
		l.depth = max(l.depth, l.items[i].Depth())
	}
}

func (v Value) items() []Value {
	if l, ok := v.v.(*list); ok {
		return l.items
	}
	return nil
}

// Items iterates over a list.
func (v Value) Items() iter.Seq2[int, Value] { return slices.All(v.items()) }

// Index returns item i of a list, which is missing if there is none.
func (v Value) Index(i int) Value {
	if items := v.items(); 0 <= i && i < len(items) {
		return items[i]
	}
	return Value{}
}

// Texts returns the strings in a list, or a string as a list of one.
func (v Value) Texts() []string {
	if v.Kind() == StringKind {
		return []string{v.Text()}
	}
	var texts []string
	for _, item := range v.items() {
		if item.Kind() == StringKind {
			texts = append(texts, item.Text())
		}
	}
	return texts
}

// Append returns the list v with more items. Any other v counts as empty.
func (v Value) Append(items ...Value) Value {
	old, ok := v.v.(*list)
	if !ok {
		return List(items...)
	}
	base := old.items
	if old.extended.Swap(true) {
		base = slices.Clip(base)
	}
	l := &list{items: append(base, items...), bytes: old.bytes, depth: old.depth}
	l.measure(len(base))
	return Value{l}
}

// Last returns the last n items of a list. A shorter list, or any other value,
// comes back as it is.
func (v Value) Last(n int) Value {
	if items := v.items(); len(items) > n {
		return List(items[len(items)-n:]...)
	}
	return v
}
