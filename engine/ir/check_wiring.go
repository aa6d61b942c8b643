package ir

// This file checks that the ids in a graph name its nodes.

import (
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

func (c *checker) checkWiring() {
	g := c.g
	if nodes := g.Doc.Get("nodes"); nodes.Kind() != state.ObjectKind {
		return // reported as a fault of shape, and every id would be unknown
	} else if nodes.Len() == 0 {
		c.errorf("EMPTY_GRAPH", c.at.in("nodes"), "the graph has no nodes")
	}
	c.eachTargetList(func(ids state.Value, at place) { c.checkIDs("UNKNOWN_TARGET", "target", ids, at) })
	for _, e := range g.Edges {
		c.checkIDs("EDGE_SOURCE", "source", g.Doc.Get("edges").Index(e.Index).Get("from"), c.edge(e).in("from"))
	}
	for _, r := range g.Routes {
		c.checkIDs("ROUTE_SOURCE", "source", g.Doc.Get(r.Field).Index(r.Index).Get("from"), c.route(r).in("from"))
		if n := g.Node(r.From); n != nil && n.Route != r {
			c.errorf("DUPLICATE_ROUTE", c.route(r),
				"node %s has a second route; put all its cases in one", quote(n.ID)).
				see(c.route(n.Route), "its first route is here")
		}
	}
	if c.parent != nil {
		return
	}
	if !g.Doc.Get("limits").Exists() {
		c.advisef("DEFAULT_LIMITS", c.at,
			"the graph sets no limits, so the defaults apply: %d steps, %d tokens, $%g and %g minutes",
			g.Limits.MaxSteps, g.Limits.MaxTokens, g.Limits.MaxCostUSD, g.Limits.Timeout.Minutes())
	}
	if len(g.Nodes) == 1 && g.Nodes[0].ForEach == nil && g.Nodes[0].Graph == nil {
		c.advisef("SINGLE_NODE_GRAPH", c.at.in("nodes"), "the graph has only one node; Pi by itself may serve as well")
	}
}

func (c *checker) edge(e *Edge) place   { return c.at.in("edges").item(e.Index) }
func (c *checker) route(r *Route) place { return c.at.in(r.Field).item(r.Index) }

// eachTargetList visits every group of ids that are scheduled together.
func (c *checker) eachTargetList(visit func(ids state.Value, at place)) {
	doc := c.g.Doc
	visit(doc.Get("entry"), c.at.in("entry"))
	for _, e := range c.g.Edges {
		visit(doc.Get("edges").Index(e.Index).Get("to"), c.edge(e).in("to"))
	}
	for _, r := range c.g.Routes {
		route := doc.Get(r.Field).Index(r.Index)
		for i, branch := range route.Get("cases").Items() {
			visit(branch.Get("to"), c.route(r).in("cases").item(i).in("to"))
		}
		visit(route.Get("default"), c.route(r).in("default"))
	}
	for _, n := range c.g.Nodes {
		if n.OnError.To != nil {
			visit(n.Doc.Get("onError").Get("to"), c.node(n, "onError", "to"))
		}
		if written := n.Doc.Get("resumeAt"); n.Type == FailNode && written.Exists() {
			visit(written, c.node(n, "resumeAt"))
		}
	}
}

func (c *checker) checkIDs(code, role string, ids state.Value, at place) {
	for i, id := range ids.Items() {
		if id.Kind() == state.StringKind {
			c.checkIDs(code, role, id, at.item(i))
		}
	}
	id := ids.Text()
	switch {
	case ids.Kind() != state.StringKind, id == End && role == "target":
	case id == End:
		c.errorf(code, at, "nothing can follow the end of a branch")
	case c.g.Node(id) == nil:
		c.errorf(code, at, "the %s %s is not a node%s", role, quote(id), c.suggest(id, func(yield func(string) bool) {
			if role == "target" && strings.EqualFold(strings.Trim(id, "_"), "end") && !yield(End) {
				return
			}
			for _, n := range c.g.Nodes {
				if !yield(n.ID) {
					return
				}
			}
		}))
	}
}
