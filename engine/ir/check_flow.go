package ir

// This file warns about the ways that a run can take through a valid graph.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

func (c *checker) checkFlow() {
	for _, n := range c.g.Nodes {
		if !c.net.reached[n.Index] {
			c.warnf("UNREACHABLE_NODE", c.node(n), "nothing leads to it from the entry, so it never runs")
		}
		if c.net.cyclic(n.Index) {
			c.checkGrowth(n)
		}
	}
}

func (c *checker) checkGrowth(n *Node) {
	for _, w := range c.writes[n.Index] {
		reducer := c.g.Reducers[w.path.String()]
		if w.mode != Reduce || w.origin == fromError || reducer != state.Append && reducer != state.Concat ||
			slices.ContainsFunc(c.g.Channels, func(bound PathLimit) bool { return bound.Path.Equal(w.path) }) {
			continue
		}
		advice := `the reducer "collect" keeps only the latest`
		if w.origin == fromChannel {
			advice = "bound the messages that it stores"
		}
		c.warnf("ACCUMULATING_REDUCER_IN_CYCLE", c.node(n, w.field()...), "%s grows on every pass of a loop; %s", quote(w.path.String()), advice)
	}
}
