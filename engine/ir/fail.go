package ir

// This file works out where a resume goes from a fail node, and checks such nodes.
//
// A fail node is reached because a route, or an error route, judged what some node gave. That node
// is its check. To judge the same state again would fail again, and to go on would ignore the
// verdict, so a resume goes back to the check and the run takes whichever way it then leads.

import (
	"regexp"
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

var codePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,63}$`)

// IsCode reports whether text can be the code of a fail node's failure.
func IsCode(text string) bool { return codePattern.MatchString(text) }

func (g *Graph) hasFailNode() bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Type == FailNode })
}

// fillResumeAt gives each fail node that has exactly one check its default [Node.ResumeAt].
func (g *Graph) fillResumeAt() {
	for _, n := range g.Nodes {
		if n.Type != FailNode || n.ResumeAt != nil {
			continue
		}
		if checks := g.checksOf(n); len(checks) == 1 {
			n.ResumeAt = idsOf(checks)
		}
	}
}

// A chooser is a node from which a choice leads to a fail node, directly or by way of plain edges.
type chooser struct {
	node *Node
	// byError is true if its error route leads there, and byRoute if its route does.
	byError, byRoute bool
	// tested are the paths that its route looks at before it takes that way.
	tested []state.Path
}

// choosersOf returns the choosers of a fail node, in file order.
func (g *Graph) choosersOf(fail *Node) (all []chooser) {
	certain := map[string]bool{} // the nodes whose edges lead to fail
	for queue := []*Node{fail}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if n == nil || certain[n.ID] {
			continue
		}
		certain[n.ID] = true
		for _, e := range n.In {
			for _, id := range e.From {
				queue = append(queue, g.Node(id))
			}
		}
	}
	leadThere := func(ids []string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return certain[id] })
	}
	for _, n := range g.Nodes {
		c := chooser{node: n, byError: leadThere(n.OnError.To)}
		for i, targets := range n.routeTargets() {
			if leadThere(targets) {
				c.byRoute = true
				c.tested = pathsInCases(n.Route.Cases[:min(i+1, len(n.Route.Cases))])
			}
		}
		if c.byError || c.byRoute {
			all = append(all, c)
		}
	}
	return all
}

// checksOf returns, in file order, the nodes whose outcomes decide whether a fail node is reached.
// A node that only computes would give the same again, so the writers of what it reads count instead.
func (g *Graph) checksOf(fail *Node) []*Node {
	choosers := g.choosersOf(fail)
	earlier := g.leadingTo(fail)
	var judged pathSet
	deciding := map[*Node]bool{}
	decides := func(n *Node) {
		deciding[n] = true
		if n.onlyComputes() {
			for _, p := range pathsRead(n) {
				judged.add(p)
			}
		}
	}
	for _, c := range choosers {
		if c.byError {
			decides(c.node)
		}
		for _, p := range c.tested {
			judged.add(p)
		}
	}
	isJudged := func(w write) bool { return judged.overlaps(w.path) }
	for grown := true; grown; {
		grown = false
		for _, n := range earlier {
			if !deciding[n] && slices.ContainsFunc(writesOf(n), isJudged) {
				decides(n)
				grown = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return !deciding[n] || n.onlyComputes() })
}

// onlyComputes reports whether what n writes follows from the state alone.
func (n *Node) onlyComputes() bool { return n.Type == SetNode || n.Source != "" }

// leadingTo returns the nodes that can lead to target without a resume, nearest first.
func (g *Graph) leadingTo(target *Node) []*Node {
	before := map[string][]*Node{}
	for _, n := range g.Nodes {
		if n.Type == FailNode {
			continue
		}
		for _, id := range n.Successors() {
			before[id] = append(before[id], n)
		}
	}
	found := []*Node{target}
	seen := map[*Node]bool{}
	for i := 0; i < len(found); i++ { //nolint:intrange // the loop adds nodes
		for _, n := range before[found[i].ID] {
			if !seen[n] {
				seen[n] = true
				found = append(found, n)
			}
		}
	}
	return found[1:]
}

// leadsBack reports whether the nodes that a resume runs can, by themselves, reach the fail node again.
func (g *Graph) leadsBack(fail *Node) bool {
	reached := map[*Node]bool{}
	arrivals := map[*Edge]int{}
	for queue := slices.Clone(fail.ResumeAt); len(queue) > 0; queue = queue[1:] {
		n := g.Node(queue[0])
		if n == nil || reached[n] {
			continue
		}
		reached[n] = true
		queue = append(queue, n.OnError.To...)
		queue = append(queue, slices.Concat(n.routeTargets()...)...)
		for _, e := range n.Out {
			arrivals[e]++
			if e.Active || arrivals[e] == len(e.From) {
				queue = append(queue, e.To...)
			}
		}
	}
	return reached[fail]
}

func (c *checker) checkFailNode(n *Node) {
	if code := n.Code; !blank(code.Source) && len(code.Paths) == 0 && !IsCode(code.Source) {
		c.errorf("FAIL_CODE", c.node(n, "code"),
			`a code is one word of at most 64 characters, such as "TESTS_RED", not %s`,
			quote(code.Source))
	}
	const nothingFollows = "nothing can follow the fail node %s; its resumeAt says where a resume goes"
	for _, e := range n.Out {
		c.errorf("FAIL_HAS_SUCCESSOR", c.edge(e), nothingFollows, quote(n.ID))
	}
	if n.Route != nil {
		c.errorf("FAIL_HAS_SUCCESSOR", c.route(n.Route), nothingFollows, quote(n.ID))
	}
	c.checkResumeAt(n)
	for _, chooser := range c.g.choosersOf(n) {
		c.checkChooser(chooser, n)
	}
}

func (c *checker) checkResumeAt(n *Node) {
	unknown := func(id string) bool { return id != End && c.g.Node(id) == nil }
	switch {
	case n.ResumeAt == nil:
		if checks := c.g.checksOf(n); len(checks) > 1 {
			c.errorf("FAIL_RESUME", c.node(n),
				"what leads here depends on %s; say in resumeAt where a resume goes back to",
				quoteAll(idsOf(checks), "and"))
		}
	case slices.ContainsFunc(n.ResumeAt, unknown): // reported with the wiring
	case !c.g.leadsBack(n):
		c.errorf("FAIL_RESUME", c.node(n, "resumeAt"),
			"a resume would go to %s, from where nothing leads back here, so the failure would go unchecked; "+
				"name in resumeAt the check, and all that a join after it waits for",
			quoteAll(n.ResumeAt, "and"))
	}
}

// checkChooser warns about the edges that are followed even when the choice is to fail.
func (c *checker) checkChooser(chooser chooser, fail *Node) {
	for _, e := range chooser.node.Out {
		// An error route replaces a node's plain edges, but the node still arrives at its barriers.
		followed := chooser.byRoute || e.IsBarrier()
		if followed && len(c.g.indexes(e.To)) > 0 {
			c.warnf("FAIL_BESIDE_WORK", c.edge(e),
				"this edge leads on to %s even when node %s goes to the fail node %s; "+
					"let it start from a node that runs only if the check passes",
				quoteAll(e.To, "and"), quote(chooser.node.ID), quote(fail.ID))
		}
	}
}
