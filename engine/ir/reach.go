package ir

// This file finds the nodes that a run can reach, also when some comparisons are decided in advance.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

// walk returns the nodes with the given ids, and all that next leads to from them.
// It calls next once for each, the nearest first, and passes over ids that name no node.
func (g *Graph) walk(ids []string, next func(*Node) []string) map[*Node]bool {
	found := map[*Node]bool{}
	for queue := slices.Clone(ids); len(queue) > 0; queue = queue[1:] {
		if n := g.Node(queue[0]); n != nil && !found[n] {
			found[n] = true
			queue = append(queue, next(n)...)
		}
	}
	return found
}

// A decider says whether a comparison holds, if that is known.
type decider func(comparison *state.Condition) (holds, known bool)

// reach reports, by Node.Index, which nodes a run of a valid graph may come to from those that are due.
// It takes one source to be enough for a barrier.
func (g *Graph) reach(due []string, decide decider) []bool {
	reached := make([]bool, len(g.Nodes))
	followed := map[*Edge]bool{}
	g.walk(due, func(n *Node) []string {
		reached[n.Index] = true
		next := slices.Concat(n.afterFailure(), decide.targets(n.Route))
		for _, e := range n.Out {
			if !followed[e] {
				followed[e] = true
				next = append(next, e.To...)
			}
		}
		return next
	})
	return reached
}

// targets returns the ids that a route, which may be nil, can still choose.
func (decide decider) targets(r *Route) (ids []string) {
	if r == nil {
		return nil
	}
	for _, c := range r.Cases {
		holds, known := decide.condition(c.When)
		if holds || !known {
			ids = append(ids, c.To...)
		}
		if holds && known {
			return ids
		}
	}
	return append(ids, r.Default...)
}

// condition extends the decider to all, any and not.
func (decide decider) condition(c *state.Condition) (holds, known bool) {
	switch c.Op {
	case "not":
		holds, known = decide.condition(c.Terms[0])
		return !holds, known
	case "all", "any":
		decisive := c.Op == "any"
		known = true
		for _, term := range c.Terms {
			termHolds, termKnown := decide.condition(term)
			if termKnown && termHolds == decisive {
				return decisive, true
			}
			known = known && termKnown
		}
		return !decisive, known
	}
	return decide(c)
}
