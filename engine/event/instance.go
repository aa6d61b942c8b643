package event

// This file defines the address of a node within a run.

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
)

// An Instance addresses a node within a run: "review" in the root graph,
// "build[2]" for an item of a forEach, "build[2]/test" inside a subgraph. In an
// id, a backslash goes before each of \ / and [. The empty Instance is the root graph.
type Instance string

// A Segment is one level of an [Instance].
type Segment struct {
	ID    string
	Index int // the item of a forEach, or -1
}

var escapeID = strings.NewReplacer(`\`, `\\`, `/`, `\/`, `[`, `\[`)

// Child returns the instance of the node id in the graph that in runs.
func (in Instance) Child(id string) Instance {
	if strings.ContainsAny(id, `\/[`) {
		id = escapeID.Replace(id)
	}
	if in == "" {
		return Instance(id)
	}
	return in + "/" + Instance(id)
}

// Item returns the instance of item i of a forEach.
func (in Instance) Item(i int) Instance { return in + "[" + Instance(strconv.Itoa(i)) + "]" }

// Outer returns the forEach that in is an item of, or the instance that runs the
// subgraph which it is in. For a node of the root graph that is the empty instance.
func (in Instance) Outer() Instance {
	end := 0
	for i := 0; i < len(in); i++ {
		switch in[i] {
		case '\\':
			i++
		case '/', '[':
			end = i
		}
	}
	return in[:end]
}

// IsItem reports whether in is an item of a forEach.
func (in Instance) IsItem() bool {
	outer := in.Outer()
	return outer != "" && in[len(outer)] == '['
}

// Contains reports whether other is the same instance, or one inside it.
func (in Instance) Contains(other Instance) bool {
	for len(other) > len(in) {
		other = other.Outer()
	}
	return other == in
}

// Authored returns the instance as the graph's author would name it, without the levels that a flow
// was compiled to. It is for people and for replies, and addresses nothing in a run.
func (in Instance) Authored() (authored Instance) {
	if !strings.Contains(string(in), ir.GeneratedPrefix) {
		return in
	}
	for _, level := range in.Segments() {
		if ir.IsGenerated(level.ID) {
			continue
		}
		authored = authored.Child(level.ID)
		if level.Index >= 0 {
			authored = authored.Item(level.Index)
		}
	}
	return authored
}

// Segments returns the levels of the instance, outermost first.
func (in Instance) Segments() []Segment {
	var all []Segment
	for in != "" {
		var s Segment
		s, in = in.Cut()
		all = append(all, s)
	}
	return all
}

// IsNamed reports whether a name that a person gave fits the instance. That may be the
// instance as it is or as it was authored, with or without positions, or the id of its node.
func (in Instance) IsNamed(name Instance) bool {
	id := in.Node()
	if name == in || name == in.Plain() || string(name) == id {
		return true
	}
	return !ir.IsGenerated(id) && (name == in.Authored() || name == in.Authored().Plain())
}

// Holds reports whether a name, its positions aside, fits a node of g, which is the graph that the instance runs.
func (in Instance) Holds(g *ir.Graph, name Instance) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		inner := in.Child(n.ID)
		return inner.IsNamed(name.Plain()) || n.Graph != nil && inner.Holds(n.Graph, name)
	})
}

// Plain returns the instance without the positions of items.
func (in Instance) Plain() (plain Instance) {
	if !strings.Contains(string(in), "[") {
		return in
	}
	for _, level := range in.Segments() {
		plain = plain.Child(level.ID)
	}
	return plain
}

// Node returns the id of the innermost node.
func (in Instance) Node() string {
	var s Segment
	for in != "" {
		s, in = in.Cut()
	}
	return s.ID
}

// NodeIn returns the node of the instance, which need not have run, or nil if g has none.
func (in Instance) NodeIn(g *ir.Graph) *ir.Node {
	var n *ir.Node
	for _, level := range in.Segments() {
		if g == nil {
			return nil
		}
		n = g.Node(level.ID)
		if n == nil {
			return nil
		}
		g = n.Graph
	}
	return n
}

// Cut splits off the outermost level.
func (in Instance) Cut() (first Segment, rest Instance) {
	text := string(in)
	end := 0 // of the id
	escaped := false
	for end < len(text) && text[end] != '/' && text[end] != '[' {
		if text[end] == '\\' && end+1 < len(text) {
			escaped = true
			end++
		}
		end++
	}
	first = Segment{ID: text[:end], Index: -1}
	if escaped {
		first.ID = unescapeID(first.ID)
	}
	index, after, _ := strings.Cut(text[end:], "/")
	if index != "" {
		if i, err := strconv.Atoi(strings.Trim(index, "[]")); err == nil {
			first.Index = i
		}
	}
	return first, Instance(after)
}

// unescapeID drops each backslash that stands before another character.
func unescapeID(id string) string {
	var plain strings.Builder
	for i := 0; i < len(id); i++ {
		if id[i] == '\\' && i+1 < len(id) {
			i++
		}
		plain.WriteByte(id[i])
	}
	return plain.String()
}
