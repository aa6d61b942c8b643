package ir

// This file checks what nodes that run at the same time may share.

import (
	"fmt"

	"github.com/pi-graph/pigraph/engine/state"
)

func (c *checker) checkConcurrency() {
	if c.g.Ready {
		c.checkReady()
		return
	}
	c.eachTargetList(func(ids state.Value, at place) {
		if ids.Len() < 2 {
			return
		}
		var nodes []*Node
		seen := map[int]bool{}
		for _, i := range c.g.indexes(ids.Texts()) {
			if !seen[i] {
				seen[i] = true
				nodes = append(nodes, c.g.Nodes[i])
			}
		}
		eachSharedThread(nodes, func(_ *Node, message string) {
			c.errorf("PARALLEL_THREAD_CONTEXT", at, "%s", message)
		})
		c.eachClash(nodes, func(a, b write) bool {
			if a.node == b.node || a.origin == fromError || b.origin == fromError {
				return false
			}
			c.clashes[[2]*Node{a.node, b.node}] = true
			c.warnf("POSSIBLE_PARALLEL_STATE_CONFLICT", at,
				"nodes %s and %s run in the same step and %s", quote(a.node.ID), quote(b.node.ID), clashText(a, b)).
				see(c.node(b.node, b.field()...), "the second write is here")
			return true
		})
	})
}

// eachSharedThread finds, in one step, the nodes whose thread an earlier one uses.
func eachSharedThread(nodes []*Node, found func(n *Node, message string)) {
	threads := map[string]*Node{}
	for _, n := range nodes {
		key := n.Context.ThreadKey
		if other := threads[key]; other != nil {
			found(n, fmt.Sprintf("nodes %s and %s would use the thread %s at the same time",
				quote(other.ID), quote(n.ID), quote(key)))
		} else if key != "" {
			threads[key] = n
		}
	}
}

// eachClash offers to found the pairs of writes that one commit could not hold,
// the earlier first. Once found takes a pair, no other is offered for its later write.
func (c *checker) eachClash(nodes []*Node, found func(a, b write) bool) {
	const most = 16 // earlier writes remembered at each path, which keeps this linear
	type entry struct{ here, exclusive, below []write }
	var tree pathTree[entry]
	for _, n := range nodes {
		for _, w := range c.writes[n.Index] {
			done := false
			meet := func(earlier []write) {
				for _, other := range earlier[max(0, len(earlier)-most):] {
					done = done || found(other, w)
				}
			}
			e := tree.descend(w.path, func(above *entry) {
				meet(above.here)
				above.below = append(above.below, w)
			})
			meet(e.below)
			if c.reduces(w) {
				meet(e.exclusive)
			} else {
				meet(e.here)
				e.exclusive = append(e.exclusive, w)
			}
			e.here = append(e.here, w)
		}
	}
}

func clashText(a, b write) string {
	switch {
	case !a.path.Equal(b.path):
		return fmt.Sprintf("write %s and %s, one inside the other", quote(a.path.String()), quote(b.path.String()))
	case a.mode != Reduce || b.mode != Reduce:
		return fmt.Sprintf("both write %s, where an overwrite or unset must be the only write", quote(a.path.String()))
	}
	return fmt.Sprintf("both write %s, which has no reducer", quote(a.path.String()))
}

func (c *checker) checkReady() {
	errorsBefore := c.count[Error]
	for _, r := range c.g.Routes {
		c.errorf("READY_ROUTE", c.route(r),
			`a graph with the schedule "ready" cannot have a route; move the choice into a subgraph`)
	}
	for _, n := range c.g.Nodes {
		if n.Type == FailNode {
			c.errorf("READY_ROUTE", c.node(n),
				`a graph with the schedule "ready" has no route to choose a fail node; move both into a subgraph`)
		}
		if n.OnError.Strategy == RouteTo {
			c.errorf("READY_ROUTE", c.node(n, "onError"),
				`a graph with the schedule "ready" cannot have an error route; use "continue", or a subgraph`)
		}
	}
	if c.count[Error] > errorsBefore {
		return
	}
	for _, loop := range c.loops() {
		c.errorf("READY_CYCLE", c.node(loop[0]),
			`a graph with the schedule "ready" cannot have a cycle, and one runs through %s`,
			quoteAll(idsOf(loop), "and"))
	}
	c.checkReadyContexts()
	c.checkReadyWrites()
}

// checkReadyContexts requires the users of a thread or a channel to form a chain.
func (c *checker) checkReadyContexts() {
	last := map[[2]string]*Node{}
	for _, n := range c.g.Order() {
		code := "PARALLEL_THREAD_CONTEXT"
		what := "thread"
		name := n.Context.ThreadKey
		if n.Context.Mode == Shared {
			code = "READY_CONFLICT"
			what = "shared channel"
			name = n.Context.MessagesPath.String()
		}
		if other := last[[2]string{what, name}]; name != "" && other != nil && !c.g.Before(other, n) {
			c.errorf(code, c.node(n, "context"),
				"node %s uses the %s %s too, and no edge orders the two", quote(other.ID), what, quote(name)).
				see(c.node(other, "context"), "the other use is here")
		}
		last[[2]string{what, name}] = n
	}
}

// checkReadyWrites requires writes that no reducer combines to be ordered. Such
// a write comes after all before it at or below its path, and so stands for them.
func (c *checker) checkReadyWrites() {
	type entry struct{ exclusive, reduced, below []write }
	var tree pathTree[entry]
	for _, n := range c.g.Order() {
		for _, w := range c.writes[n.Index] {
			done := false
			follow := func(earlier []write) {
				for i := 0; i < len(earlier) && !done; i++ {
					if other := earlier[i]; other.node != n && !c.g.Before(other.node, n) {
						done = true
						c.errorf("READY_CONFLICT", c.node(n, w.field()...),
							"no edge orders node %s and this one, and they %s",
							quote(other.node.ID), clashText(other, w)).
							see(c.node(other.node, other.field()...), "the other write is here")
					}
				}
			}
			e := tree.descend(w.path, func(above *entry) {
				follow(above.exclusive)
				follow(above.reduced)
				above.below = append(above.below, w)
			})
			follow(e.exclusive)
			follow(e.below)
			if c.reduces(w) {
				e.reduced = append(e.reduced, w)
			} else {
				follow(e.reduced)
				*e = entry{exclusive: []write{w}}
			}
		}
	}
}
