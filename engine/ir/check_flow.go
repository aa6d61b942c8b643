package ir

// This file warns about the ways that a run can take through a valid graph.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

func (c *checker) checkFlow() {
	unresumed := c.net
	if c.g.hasFailNode() {
		unresumed = newUnresumedNetwork(c.g)
	}
	for _, n := range c.g.Nodes {
		if !c.net.reached[n.Index] && !IsGenerated(n.ID) {
			c.warnf("UNREACHABLE_NODE", c.node(n), "nothing leads to it from the entry, so it never runs")
		}
		if unresumed.cyclic(n.Index) {
			c.checkGrowth(n)
		}
		c.checkOverlap([]*Node{n})
	}
	var p *simulation
	if !c.g.Ready {
		p = c.simulate()
	}
	c.checkJoins(p)
	if p != nil {
		c.checkEndings(p)
		c.checkSteps(p)
	}
	c.checkReads(p)
}

// checkGrowth finds the lists that a node in a loop keeps adding to.
func (c *checker) checkGrowth(n *Node) {
	for _, w := range c.writes[n.Index] {
		reducer := c.g.Reducers[w.path.String()]
		grows := w.mode == Reduce && w.origin != fromError && (reducer == state.Append || reducer == state.Concat)
		if !grows || c.meantToGrow(w) {
			continue
		}
		remedy := `the reducer "collect" keeps only the latest`
		if w.origin == fromChannel {
			remedy = "bound the messages that it stores"
		}
		c.advisef("ACCUMULATING_REDUCER_IN_CYCLE", c.node(n, w.field()...),
			`%s grows on every pass of a loop; %s, or if it is meant to grow, set "accumulates" for it in statePolicy`,
			quote(w.path.String()), remedy)
	}
}

// meantToGrow reports whether the author has shown that they know that a write adds up.
func (c *checker) meantToGrow(w write) bool {
	for key, rule := range c.g.Doc.Get("statePolicy").Get("paths").Members() {
		boundsCall := w.node.Type == CallNode && rule.Get("maxBytes").Exists()
		if path(key).Equal(w.path) && (rule.Get("accumulates").Bool() || boundsCall) {
			return true
		}
	}
	return slices.ContainsFunc(c.g.Channels, func(bound PathLimit) bool { return bound.Path.Equal(w.path) })
}

// checkJoins finds the edges that wait for ever. p may be nil.
func (c *checker) checkJoins(p *simulation) {
	for i, e := range c.g.Edges {
		if e.Active || !e.IsBarrier() && !c.g.Ready || p != nil && p.fired[i] {
			continue
		}
		absent := slices.DeleteFunc(slices.Clone(e.From), func(id string) bool {
			n := c.g.Node(id).Index
			return c.net.reached[n] && (p == nil || p.at[n] != nil)
		})
		// Under ready, all the edges into a node make one join.
		holdsUp := c.g.Ready && slices.ContainsFunc(c.g.indexes(e.To), func(n int) bool { return c.net.reached[n] })
		switch {
		case len(absent) > 0 && (len(absent) < len(e.From) || holdsUp):
			c.warnf("JOIN_NEVER_FIRES", c.edge(e), "the join into %s waits for %s, which cannot run before it",
				quoteAll(e.To, "and"), quoteAll(absent, "and"))
		case len(absent) == 0 && p != nil:
			c.warnf("JOIN_NEVER_FIRES", c.edge(e),
				`the join into %s waits for %s, but no run takes them all; set its wait to "active"`,
				quoteAll(e.To, "and"), quoteAll(e.From, "and"))
		}
	}
}

// checkEndings finds the loops that a run cannot leave, and a maxSteps that it cannot meet.
func (c *checker) checkEndings(p *simulation) {
	moments := &network{next: p.next}
	moments.findComponents(nil)
	warned := map[int]bool{}
	for id, members := range moments.members {
		leaves := func(next int) bool { return moments.component[next] != id }
		var nodes []int
		hasExit := false
		for _, m := range members {
			nodes = append(nodes, p.moments[m].pending...)
			hasExit = hasExit || slices.ContainsFunc(p.next[m], leaves)
		}
		nodes = slices.DeleteFunc(union(nodes, nil), func(n int) bool { return !c.net.cyclic(n) })
		if !hasExit && len(nodes) > 0 && !warned[nodes[0]] {
			warned[nodes[0]] = true
			c.warnf("LOOP_WITHOUT_EXIT", c.node(c.g.Nodes[nodes[0]]),
				"the loop through %s has no way out, so a run that enters it ends at a limit; leave it by a route",
				quoteAll(namesOf(c.nodes(nodes)), "and"))
		}
	}
	shortest := -1
	p.walk(func(m moment, steps int) bool {
		if len(m.pending) == 0 && shortest < 0 {
			shortest = steps
		}
		return shortest < 0
	})
	if shortest > c.g.Limits.MaxSteps {
		c.warnf("MAX_STEPS_TOO_LOW", c.at.in("limits", "maxSteps"),
			"the shortest way to finish takes %d steps, but the limit is %d", shortest, c.g.Limits.MaxSteps)
	}
}

// walk visits the moments that take no error route, nearest first, with the
// number of steps before each. It goes past those for which visit returns true.
func (p *simulation) walk(visit func(m moment, steps int) bool) {
	steps := map[int]int{0: 0}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		i := queue[0]
		if visit(p.moments[i], steps[i]) {
			for _, next := range p.withoutFailure[i] {
				if _, seen := steps[next]; !seen {
					steps[next] = steps[i] + 1
					queue = append(queue, next)
				}
			}
		}
	}
}

func (c *checker) nodes(indexes []int) []*Node {
	nodes := make([]*Node, len(indexes))
	for i, index := range indexes {
		nodes[i] = c.g.Nodes[index]
	}
	return nodes
}

func namesOf(nodes []*Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name())
	}
	return slices.Compact(names)
}

// checkSteps looks at the nodes that can run side by side.
func (c *checker) checkSteps(p *simulation) {
	ways := make([]int, len(c.net.next)) // how many vertices lead forward to each
	for v := range c.net.next {
		for _, next := range c.forward(v) {
			ways[next]++
		}
	}
	for _, n := range union(c.g.indexes(c.g.Entry), nil) {
		ways[n]++
	}
	budget := c.newBudget(30)
	warned := map[int]bool{}
	threadWarned := map[*Node]bool{}
	p.walk(func(m moment, _ int) bool {
		if len(m.pending) < 2 {
			return true
		}
		c.checkOverlap(c.nodes(m.pending))
		eachSharedThread(c.nodes(m.pending), func(n *Node, message string) {
			if !threadWarned[n] {
				threadWarned[n] = true
				c.warnf("OVERLAPPING_THREAD", c.node(n, "context"), "%s", message)
			}
		})
		early, late, found := c.findLateBranch(m.pending, ways, &budget)
		if found && !warned[early] {
			warned[early] = true
			c.warnf("NODE_RUNS_TWICE", c.node(c.g.Nodes[early]),
				"branches of unequal length lead here, so it runs beside node %s and again after it; "+
					"join the branches with one edge from all of them", quote(c.g.Nodes[late].Name()))
		}
		return !found // what follows would only repeat it
	})
}

// forward returns where a vertex leads in one pass in which nothing fails.
func (c *checker) forward(v int) []int {
	next := c.net.next[v]
	if v < len(c.g.Nodes) {
		next = next[len(c.g.indexes(c.g.Nodes[v].afterFailure())):]
	}
	return slices.DeleteFunc(union(next, nil), func(to int) bool { return c.net.rank[to] <= c.net.rank[v] })
}

// findLateBranch finds, in one step, a node where branches meet and another node
// that is still on its way there.
func (c *checker) findLateBranch(pending, ways []int, budget *budget) (early, late int, found bool) {
	meeting := map[int]bool{}
	last := 0
	from := map[int]int{} // the pending node that each vertex was reached from
	for _, n := range pending {
		from[n] = n
		if ways[n] > 1 {
			meeting[n] = true
			last = max(last, c.net.rank[n])
		}
	}
	for queue := slices.Clone(pending); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if c.net.rank[v] >= last || !budget.spend(len(c.net.next[v])) {
			continue
		}
		for _, next := range c.forward(v) {
			if meeting[next] && !c.loopsTo(next, v, pending, budget) {
				return next, from[v], true
			}
			if _, seen := from[next]; !seen {
				from[next] = from[v]
				queue = append(queue, next)
			}
		}
	}
	return 0, 0, false
}

// loopsTo reports whether a node leads to a vertex by way of no other pending
// node. What comes back from there is the next pass of a loop, and no late branch.
func (c *checker) loopsTo(node, vertex int, pending []int, budget *budget) bool {
	if !c.net.cyclic(node) {
		return false
	}
	seen := map[int]bool{}
	for _, n := range pending {
		seen[n] = true
	}
	for queue := []int{node}; len(queue) > 0; queue = queue[1:] {
		if !budget.spend(len(c.net.next[queue[0]])) {
			return true
		}
		for _, next := range c.net.next[queue[0]] {
			if !seen[next] && next == vertex {
				return true
			} else if !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return false
}

// checkOverlap finds the writes of one step that would fail its commit.
func (c *checker) checkOverlap(nodes []*Node) {
	if len(nodes) == 1 && len(c.writes[nodes[0].Index]) < 2 {
		return
	}
	c.eachClash(nodes, func(a, b write) bool {
		who := "this node and node " + quote(a.node.ID) + " can run in the same step and"
		if a.node == b.node {
			if a.origin == fromError || b.origin == fromError {
				return false // a node succeeds or fails, never both
			}
			who = "two of its writes cannot be committed together: they"
		}
		if !c.clashes[[2]*Node{a.node, b.node}] && !c.clashes[[2]*Node{b.node, a.node}] {
			c.clashes[[2]*Node{a.node, b.node}] = true
			c.warnf("OVERLAPPING_WRITES", c.node(b.node, b.field()...), "%s %s", who, clashText(a, b)).
				see(c.node(a.node, a.field()...), "the other write is here")
		}
		return true
	})
}
