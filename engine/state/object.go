package state

// This file holds objects.

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// An object is a persistent hash trie whose members remember when they were
// added. A small object is a single leaf, which is already in that order.
type object struct {
	root  trie
	count int
	bytes int // the sum over members of key, colon and value
	next  int // the rank of the next new member
}

type member struct {
	key   string
	value Value
	rank  int // orders the members by when they were added
}

// A trie is a leaf of members or, if kids is set, a branch.
type trie struct {
	members []member
	kids    *[fanOut]*trie
	depth   int // the greatest depth of a value below
}

const (
	fanBits  = 4
	fanOut   = 1 << fanBits
	leafSize = 16
	levels   = 64 / fanBits
)

var (
	seed        = maphash.MakeSeed()
	emptyObject = &object{}
	emptyTrie   = &trie{}
)

// Object returns the empty object. Add to it with [Value.With] or a [Builder].
func Object() Value { return Value{emptyObject} }

// A Builder makes an object in one pass. Its zero value is ready to use.
type Builder struct {
	members []member
}

// Add appends a member, unless its value is missing. Keys must be distinct.
func (b *Builder) Add(key string, v Value) {
	if v.Exists() {
		b.members = append(b.members, member{validKey(key), v, len(b.members)})
	}
}

// Object returns the members added so far, and empties the builder.
func (b *Builder) Object() Value {
	if len(b.members) == 0 {
		return Object()
	}
	o := &object{root: grow(b.members, 0), count: len(b.members), next: len(b.members)}
	for _, m := range b.members {
		o.bytes += memberSize(m.key, m.value)
	}
	b.members = nil
	return Value{o}
}

func validKey(key string) string {
	if utf8.ValidString(key) {
		return key
	}
	return strings.ToValidUTF8(key, "\uFFFD")
}

func memberSize(key string, v Value) int { return quotedSize(key) + 1 + v.Size() }

// slot returns which child of a branch at some level holds a key.
func slot(key string, level int) uint64 {
	return maphash.String(seed, key) >> (level * fanBits) % fanOut
}

// grow makes a trie that owns members.
func grow(members []member, level int) trie {
	var t trie
	for _, m := range members {
		t.depth = max(t.depth, m.value.Depth())
	}
	if len(members) <= leafSize || level == levels {
		t.members = members
		return t
	}
	var groups [fanOut][]member
	for _, m := range members {
		i := slot(m.key, level)
		groups[i] = append(groups[i], m)
	}
	t.kids = new([fanOut]*trie)
	for i, group := range groups {
		t.kids[i] = emptyTrie
		if group != nil {
			t.kids[i] = new(grow(group, level+1))
		}
	}
	return t
}

// put returns t with m added, replaced or, if its value is missing, removed.
func (t *trie) put(m member, level int) trie {
	if t.kids != nil {
		out := trie{kids: new(*t.kids)}
		i := slot(m.key, level)
		out.kids[i] = new(t.kids[i].put(m, level+1))
		for _, kid := range out.kids {
			out.depth = max(out.depth, kid.depth)
		}
		return out
	}
	i := t.find(m.key)
	if i < 0 {
		return grow(slices.Concat(t.members, []member{m}), level)
	}
	members := slices.Clone(t.members)
	members[i].value = m.value
	if !m.value.Exists() {
		members = slices.Delete(members, i, i+1)
	}
	return grow(members, level)
}

func (t *trie) find(key string) int {
	for i := range t.members {
		if t.members[i].key == key {
			return i
		}
	}
	return -1
}

func (t *trie) appendTo(all []member) []member {
	if t.kids == nil {
		return append(all, t.members...)
	}
	for _, kid := range t.kids {
		all = kid.appendTo(all)
	}
	return all
}

// ordered returns the members in insertion order. The caller must not change them.
func (o *object) ordered() []member {
	if o.root.kids == nil {
		return o.root.members
	}
	all := o.root.appendTo(make([]member, 0, o.count))
	slices.SortFunc(all, func(a, b member) int { return cmp.Compare(a.rank, b.rank) })
	return all
}

// Get returns a member of an object, which is missing if there is none.
func (v Value) Get(key string) Value {
	o, ok := v.v.(*object)
	if !ok {
		return Value{}
	}
	t := &o.root
	for level := 0; t.kids != nil; level++ {
		t = t.kids[slot(key, level)]
	}
	if i := t.find(key); i >= 0 {
		return t.members[i].value
	}
	return Value{}
}

// With returns the object v with one member set, or removed if value is
// missing. An existing key keeps its place. Any other v counts as empty.
func (v Value) With(key string, value Value) Value {
	o, ok := v.v.(*object)
	if !ok {
		o = emptyObject
	}
	key = validKey(key)
	old := v.Get(key)
	if old == value {
		return Value{o}
	}
	out := *o
	out.root = o.root.put(member{key, value, o.next}, 0)
	out.next++
	if old.Exists() {
		out.count--
		out.bytes -= memberSize(key, old)
	}
	if value.Exists() {
		out.count++
		out.bytes += memberSize(key, value)
	}
	return Value{&out}
}

// Members iterates over an object in insertion order.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		o, ok := v.v.(*object)
		if !ok {
			return
		}
		for _, m := range o.ordered() {
			if !yield(m.key, m.value) {
				return
			}
		}
	}
}

// Keys returns the keys of an object in insertion order.
func (v Value) Keys() []string {
	var keys []string
	for key := range v.Members() {
		keys = append(keys, key)
	}
	return keys
}

// Merge lays over on top of base. Objects merge deeply; anything else in over
// replaces what base has.
func Merge(base, over Value) Value {
	if base.Kind() != ObjectKind || over.Kind() != ObjectKind {
		return over.Or(base)
	}
	for key, value := range over.Members() {
		base = base.With(key, Merge(base.Get(key), value))
	}
	return base
}
