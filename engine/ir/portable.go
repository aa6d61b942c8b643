package ir

// This file compares a graph with what pi-graph 0.0.3 loads, and with another graph.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// Portable returns an error for each part of a valid graph that pi-graph 0.0.3
// cannot load. locate may be nil.
func Portable(g *Graph, locate Locator) Diagnostics {
	r := newReport()
	var last place // nothing inside a refused part is reported again
	refuse := func(at place, what string) {
		if last == nil || !state.Path(last).Contains(state.Path(at)) {
			last = at
			r.errorf("NOT_PORTABLE", at, "pi-graph 0.0.3 cannot load %s", what)
		}
	}
	var checkData func(v state.Value, at place)
	checkData = func(v state.Value, at place) {
		for i, item := range v.Items() {
			checkData(item, at.item(i))
		}
		for key, member := range v.Members() {
			if state.Reserved(key) {
				refuse(at.in(key), "data with the key "+quote(key))
			}
			checkData(member, at.in(key))
		}
	}
	checkData(g.InitialState, place{"initialState"})
	g.walkSchema(func(name string, schema, v state.Value, at place) {
		added := schema.Get("x-addition").Bool()
		switch {
		case added && name != "":
			refuse(at, strings.TrimSuffix(name, "Node")+" nodes")
		case added:
			refuse(at, at.field())
		case name == "route" && at[0] == "edges":
			refuse(at, "a route among the edges; move it to the routes")
		case name == "data":
			checkData(v, at)
		}
	})
	return r.diagnostics(locate)
}

// UsesAdditions reports whether running the graph takes a feature that
// pi-graph 0.0.3 lacks. Unlike [Portable] it passes over mere spelling, such
// as $schema or a route among the edges, and counts a gate that expires.
func (g *Graph) UsesAdditions() (uses bool) {
	g.walkSchema(func(name string, schema, v state.Value, at place) {
		expires := name == "humanNode" && v.Get("limits").Get("timeoutMs").Exists()
		uses = uses || expires || schema.Get("x-addition").Bool() && at[0] != "$schema"
	})
	return uses
}

func (g *Graph) walkSchema(visit func(name string, schema, v state.Value, at place)) {
	shapeWalker{newReport(), visit}.walkDefinition("graph", g.Doc, nil)
}

// A Difference names the parts in which two graphs differ. A node of a
// subgraph is named as "build/test", and a field of one as "build/edges".
type Difference struct {
	Added, Removed, Changed []string // nodes
	Fields                  []string // such as "edges" and "limits"
}

// Diff compares two graphs as written. It finds nothing if their hashes are equal.
func Diff(before, after *Graph) Difference {
	var d Difference
	d.compare("", before, after)
	d.Added = slices.Compact(d.Added) // the nodes that one form of a flow is compiled to share a name
	d.Removed = slices.Compact(d.Removed)
	d.Changed = slices.Compact(d.Changed)
	return d
}

func (d *Difference) compare(prefix string, before, after *Graph) {
	for _, n := range before.Nodes {
		if after.Node(n.ID) == nil {
			d.Removed = append(d.Removed, prefix+n.Name())
		}
	}
	for _, n := range after.Nodes {
		old := before.Node(n.ID)
		if old == nil {
			d.Added = append(d.Added, prefix+n.Name())
			continue
		}
		was := old.Doc
		is := n.Doc
		if old.Graph != nil && n.Graph != nil {
			inner := prefix + n.ID + "/"
			if IsGenerated(n.ID) {
				inner = prefix
			}
			d.compare(inner, old.Graph, n.Graph)
			was = was.With("graph", state.Value{})
			is = is.With("graph", state.Value{})
		}
		if !state.Equal(was, is) {
			d.Changed = append(d.Changed, prefix+n.Name())
		}
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(append(before.Doc.Keys(), after.Doc.Keys()...)))) {
		if key != "nodes" && !state.Equal(before.Doc.Get(key), after.Doc.Get(key)) {
			d.Fields = append(d.Fields, prefix+key)
		}
	}
}

// String returns one short line, such as `changed node "review"; changed "limits"`,
// or "" if nothing differs.
func (d Difference) String() string {
	var parts []string
	add := func(verb string, ids []string) {
		if len(ids) == 1 {
			parts = append(parts, verb+" node "+quote(ids[0]))
		} else if len(ids) > 1 {
			parts = append(parts, verb+" nodes "+quoteAll(ids, "and"))
		}
	}
	add("changed", d.Changed)
	add("added", d.Added)
	add("removed", d.Removed)
	if d.Fields != nil {
		parts = append(parts, "changed "+quoteAll(d.Fields, "and"))
	}
	return strings.Join(parts, "; ")
}
