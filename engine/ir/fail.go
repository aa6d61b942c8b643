package ir

// This file works out where a resume goes from a fail node.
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
	writers state.PathIndex[*Node]
	before  map[string][]string // the ids of the nodes that can schedule an id without a resume
	// distance counts the nodes on the shortest way from the entry to each id. It is 0 if there is no way.
	distance map[string]int
}

func newCauseIndex(g *Graph) *causeIndex {
	x := &causeIndex{choices: map[string][]choicePoint{}, before: map[string][]string{}}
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
			x.writers.Add(w.path, n)
		}
		for _, id := range n.Successors() {
			x.before[id] = append(x.before[id], n.ID)
		}
	}
	x.distance = g.distances()
	return x
}

func (g *Graph) distances() map[string]int {
	distance := map[string]int{}
	for level, ids := 1, g.Entry; len(ids) > 0; level++ {
		var next []string
		for _, id := range ids {
			if n := g.Node(id); n != nil && distance[id] == 0 {
				distance[id] = level
				next = append(next, n.Successors()...)
			}
		}
		ids = next
	}
	return distance
}

// choicesOf returns the choices that lead to a fail node, directly or by way of plain edges.
func (g *Graph) choicesOf(fail *Node) (all []choicePoint) {
	g.walk([]string{fail.ID}, func(n *Node) (sources []string) {
		all = append(all, g.causes().choices[n.ID]...)
		for _, e := range n.In {
			sources = append(sources, e.From...)
		}
		return sources
	})
	return all
}

// checksOf returns, in file order, the nodes whose outcomes decide whether a fail node is reached.
// If a route only counts rounds, those are the nodes that decide whether there is another round.
func (g *Graph) checksOf(fail *Node) []*Node {
	checks := g.nearestChecks(fail)
	for _, c := range g.choicesOf(fail) {
		if len(checks) == 0 {
			for _, counter := range g.writersTestedBy(c) {
				checks = append(checks, g.nearestChecks(counter)...)
			}
		}
	}
	slices.SortFunc(checks, func(a, b *Node) int { return a.Index - b.Index })
	return slices.Compact(checks)
}

// writersTestedBy returns the nodes that write what a choice tests.
func (g *Graph) writersTestedBy(c choicePoint) (writers []*Node) {
	for _, p := range pathsInCases(c.cases) {
		writers = append(writers, g.causes().writers.Overlapping(p)...)
	}
	return writers
}

// nearestChecks returns the nodes that give what the choices just before a node judge.
func (g *Graph) nearestChecks(fail *Node) []*Node {
	checks := g.checksAmong(fail, func(*Node) bool { return true })
	if len(checks) <= 1 {
		return checks
	}
	// Some may write the same paths only later, or on another branch.
	earlier := g.leadingTo(fail)
	return g.checksAmong(fail, func(n *Node) bool { return earlier[n] })
}

// checksAmong is [Graph.nearestChecks] among the nodes that count. A node that only computes
// would give the same again, so the writers of what it reads take its place.
func (g *Graph) checksAmong(fail *Node, counts func(*Node) bool) (checks []*Node) {
	var queue []*Node
	followed := map[string]bool{}
	follow := func(paths []state.Path) {
		for _, p := range paths {
			if key := p.String(); p != nil && !followed[key] {
				followed[key] = true
				queue = append(queue, g.causes().writers.Overlapping(p)...)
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
		case n.OnlyComputes():
			follow(pathsRead(n))
		default:
			checks = append(checks, n)
		}
		seen[n] = true
	}
	return checks
}

// OnlyComputes reports whether what n writes follows from the state alone.
func (n *Node) OnlyComputes() bool { return n.Type == SetNode || n.Source != "" }

// leadingTo returns the nodes that can lead to target without a resume.
func (g *Graph) leadingTo(target *Node) map[*Node]bool {
	before := func(n *Node) []string { return g.causes().before[n.ID] }
	return g.walk(before(target), before)
}

// leadsBack reports whether the nodes that a resume runs can, by themselves, reach the fail node again.
func (g *Graph) leadsBack(fail *Node) bool {
	arrivals := map[*Edge]int{}
	found := false
	g.walk(fail.ResumeAt, func(n *Node) []string {
		found = found || n == fail
		if found {
			return nil // a long flow has many loops, so none may walk all that follows it
		}
		next := slices.Concat(n.routeTargets()...)
		next = append(next, n.OnError.To...)
		for _, e := range n.Out {
			arrivals[e]++
			if e.Active || arrivals[e] == len(e.From) {
				next = append(next, e.To...)
			}
		}
		return next
	})
	return found
}

// IsFinal reports whether n is a fail node at which a resume can only fail again.
func (n *Node) IsFinal() bool {
	return n.Type == FailNode && (len(n.ResumeAt) == 0 || slices.Contains(n.ResumeAt, n.ID))
}

// bypassed returns a node with a route to the fail node that a resume could get past
// without running it again. Its verdict would then be ignored. It returns nil if there is none.
func (g *Graph) bypassed(fail *Node) *Node {
	certain := g.walk(fail.ResumeAt, func(n *Node) (next []string) {
		for _, e := range n.Out {
			next = append(next, e.To...)
		}
		return next
	})
	for _, c := range g.choicesOf(fail) {
		decider := c.node
		if certain[decider] {
			continue
		}
		// A route may lead to it too, but only from a place that the run comes to before the decider.
		successors := func(n *Node) []string {
			if n == decider || n == fail {
				return nil
			}
			return n.Successors()
		}
		// The shortest way to a node passes none that is as far from the entry, which spares a long flow the walk.
		distance := g.causes().distance
		mayComeLater := func(id string) bool {
			return distance[id] == 0 || distance[id] > min(distance[decider.ID], distance[fail.ID])
		}
		from := fail.ResumeAt
		if slices.ContainsFunc(from, mayComeLater) {
			earlier := g.walk(g.Entry, successors)
			from = slices.DeleteFunc(slices.Clone(from), func(id string) bool { return !earlier[g.Node(id)] })
		}
		if !g.walk(from, successors)[decider] {
			return decider
		}
	}
	return nil
}
