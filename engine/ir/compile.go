package ir

// This file is the front door of validation, and fixes the order of its passes.

import (
	"errors"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// Compile validates a graph's JSON, subgraphs included, and returns all its
// findings in source order. The graph is nil if any of them is an error.
// locate may be nil, and is called only for findings.
//
// The warnings that follow the flow of a run need a sound graph, so they come
// only when there is no error.
func Compile(doc state.Value, locate Locator) (*Graph, Diagnostics) {
	r := newReport()
	if !recognize(r, doc) {
		return nil, r.diagnostics(locate)
	}
	shapeWalker{report: r}.walkDefinition("graph", doc, nil)
	g := Decode(doc)
	checkers := newCheckers(r, g, nil, nil)
	for _, c := range checkers {
		c.checkWiring()
		c.checkNodes()
		c.checkFailIf()
		c.checkConcurrency()
	}
	if r.count[Error] > 0 {
		return nil, r.diagnostics(locate)
	}
	for _, c := range checkers {
		c.checkFlow()
	}
	return g, r.diagnostics(locate)
}

// recognize refuses, in one line, what is not a graph of ours at all.
func recognize(r *report, doc state.Value) bool {
	version := doc.Get("schemaVersion")
	nodes := doc.Get("nodes")
	looksLikeGraph := nodes.Kind() == state.ObjectKind && doc.Get("entry").Exists()
	switch {
	case doc.Kind() != state.ObjectKind:
		r.errorf("GRAPH_STRUCTURE", nil, "not a pi-graph graph: it is %s, not an object", doc.Kind().Phrase())
	case doc.Depth() > state.MaxDepth:
		r.errorf("GRAPH_STRUCTURE", nil, "the graph is nested deeper than the limit of %d levels", state.MaxDepth)
	case !version.Exists() && !looksLikeGraph:
		r.errorf("SCHEMA_VERSION", nil, "not a pi-graph graph: it has no schemaVersion")
	case version.Exists() && !state.Equal(version, state.Int(2)) && !looksLikeGraph:
		r.errorf("SCHEMA_VERSION", place{"schemaVersion"},
			"not a pi-graph graph: schemaVersion must be 2, not %s", describe(version))
	case nodes.Exists() && nodes.Kind() != state.ObjectKind:
		r.errorf("GRAPH_STRUCTURE", place{"nodes"},
			"not a pi-graph graph: nodes must be an object keyed by node id, not %s", nodes.Kind().Phrase())
	case present(doc, "nodes", "entry") == 0:
		r.errorf("GRAPH_STRUCTURE", nil, "not a pi-graph graph: it has neither nodes nor entry")
	default:
		return true
	}
	return false
}

// A checker applies the rules of meaning to one graph.
type checker struct {
	*report
	g      *Graph
	at     place
	parent *Node     // the node that holds the graph, or nil for the root
	writes [][]write // by Node.Index
	net    *network
	// clashes are the pairs of nodes whose writes have been warned about.
	clashes map[[2]*Node]bool
}

// newCheckers returns a checker for g and for each graph inside it.
func newCheckers(r *report, g *Graph, at place, parent *Node) []*checker {
	c := &checker{report: r, g: g, at: at, parent: parent, net: newNetwork(g), clashes: map[[2]*Node]bool{}}
	all := []*checker{c}
	for _, n := range g.Nodes {
		c.writes = append(c.writes, writesOf(n))
		if n.Graph != nil {
			all = append(all, newCheckers(r, n.Graph, c.node(n, "graph"), n)...)
		}
	}
	return all
}

// node returns the place of a node, or of a field in it.
func (c *checker) node(n *Node, field ...string) place {
	return append(c.at.in("nodes", n.ID), field...)
}

// CheckLimits returns an error unless doc is a valid limits object of a graph.
func CheckLimits(doc state.Value) error {
	r := newReport()
	shapeWalker{report: r}.walkDefinition("limits", doc, place{"limits"})
	var messages []string
	for _, f := range r.findings {
		messages = append(messages, f.message)
	}
	if messages == nil {
		return nil
	}
	return errors.New(strings.Join(messages, "; "))
}
