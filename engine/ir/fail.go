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

// A choicePoint is one way out of a node by its route, or by its error route.
type choicePoint struct {
	node    *Node
	byError bool
	// cases are those that the route tries before it takes this way, and the way's own.
	cases []Case
}

// A causeIndex finds what can lead to a fail node, without a search of the whole graph for each.
type causeIndex struct {
	choices map[string][]choicePoint // by target
	writers pathTree[writersAt]
	before  map[string][]*Node // the nodes that can schedule an id without a resume
}

// writersAt are the nodes that write one path, and those that write inside it.
type writersAt struct{ here, below []*Node }

func newCauseIndex(g *Graph) *causeIndex {
	x := &causeIndex{choices: map[string][]choicePoint{}, before: map[string][]*Node{}}
	for _, n := range g.Nodes {
		if n.Type == FailNode {
			continue
		}
		for _, id := range n.OnError.To {
			x.choices[id] = append(x.choices[id], choicePoint{node: n, byError: true})
		}
		for i, targets := range n.routeTargets() {
			tried := n.Route.Cases[:min(i+1, len(n.Route.Cases))]
			for _, id := range targets {
				x.choices[id] = append(x.choices[id], choicePoint{node: n, cases: tried})
			}
		}
		for _, w := range writesOf(n) {
			at := x.writers.descend(w.path, func(above *writersAt) { above.below = append(above.below, n) })
			at.here = append(at.here, n)
		}
		for _, id := range n.Successors() {
			x.before[id] = append(x.before[id], n)
		}
	}
	return x
}

// writersOf returns the nodes that write p, a path inside it, or one that it lies in.
func (x *causeIndex) writersOf(p state.Path) (nodes []*Node) {
	tree := &x.writers
	for _, key := range p {
		tree = tree.kids[key]
		if tree == nil {
			return nodes
		}
		nodes = append(nodes, tree.value.here...)
	}
	return append(nodes, tree.value.below...)
}

// choicesOf returns the choices that lead to a fail node, directly or by way of plain edges.
func (g *Graph) choicesOf(fail *Node) (all []choicePoint) {
	seen := map[*Node]bool{}
	for queue := []*Node{fail}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if n == nil || seen[n] {
			continue
		}
		seen[n] = true
		all = append(all, g.causes().choices[n.ID]...)
		for _, e := range n.In {
			for _, id := range e.From {
				queue = append(queue, g.Node(id))
			}
		}
	}
	return all
}

// checksOf returns, in file order, the nodes whose outcomes decide whether a fail node is reached.
func (g *Graph) checksOf(fail *Node) []*Node {
	checks := g.checksAmong(fail, func(*Node) bool { return true })
	if len(checks) <= 1 {
		return checks
	}
	// Some may write the same paths only later, or on another branch.
	earlier := g.leadingTo(fail)
	return g.checksAmong(fail, func(n *Node) bool { return earlier[n] })
}

// checksAmong is [Graph.checksOf] among the nodes that count. A node that only computes
// would give the same again, so the writers of what it reads take its place.
func (g *Graph) checksAmong(fail *Node, counts func(*Node) bool) (checks []*Node) {
	var queue []*Node
	followed := map[string]bool{}
	follow := func(paths []state.Path) {
		for _, p := range paths {
			if key := p.String(); p != nil && !followed[key] {
				followed[key] = true
				queue = append(queue, g.causes().writersOf(p)...)
			}
		}
	}
	for _, c := range g.choicesOf(fail) {
		if c.byError {
			queue = append(queue, c.node)
		}
		follow(pathsInCases(c.cases))
	}
	seen := map[*Node]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		switch {
		case seen[n] || !counts(n):
		case n.onlyComputes():
			follow(pathsRead(n))
		default:
			checks = append(checks, n)
		}
		seen[n] = true
	}
	slices.SortFunc(checks, func(a, b *Node) int { return a.Index - b.Index })
	return checks
}

// onlyComputes reports whether what n writes follows from the state alone.
func (n *Node) onlyComputes() bool { return n.Type == SetNode || n.Source != "" }

// leadingTo returns the nodes that can lead to target without a resume.
func (g *Graph) leadingTo(target *Node) map[*Node]bool {
	found := map[*Node]bool{}
	for queue := []*Node{target}; len(queue) > 0; queue = queue[1:] {
		for _, n := range g.causes().before[queue[0].ID] {
			if !found[n] {
				found[n] = true
				queue = append(queue, n)
			}
		}
	}
	return found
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
		if n == fail {
			return true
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
	return false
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
	c.checkWorkBeside(n)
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

// checkWorkBeside warns about the edges that are followed even when the choice is to fail.
func (c *checker) checkWorkBeside(fail *Node) {
	warned := map[*Edge]bool{}
	for _, choice := range c.g.choicesOf(fail) {
		for _, e := range choice.node.Out {
			// An error route replaces a node's plain edges, but the node still arrives at its barriers.
			followed := !choice.byError || e.IsBarrier()
			if !followed || warned[e] || len(c.g.indexes(e.To)) == 0 {
				continue
			}
			warned[e] = true
			c.warnf("FAIL_BESIDE_WORK", c.edge(e),
				"this edge leads on to %s even when node %s goes to the fail node %s; "+
					"let it start from a node that runs only if the check passes",
				quoteAll(e.To, "and"), quote(choice.node.ID), quote(fail.ID))
		}
	}
}
