package ir

// This file sees a graph as what can schedule what.

import "slices"

// A network has a vertex for each node, at Node.Index, and after those one for
// each edge, so that an edge from m nodes to n makes m+n arcs and not m×n.
type network struct {
	next [][]int // what follows a node's failure comes first
	// component numbers the strongly connected components so that no arc leads
	// to a higher number, and members lists the vertices of each.
	component []int
	members   [][]int
	// rank rises along every arc but those that close a loop.
	rank    []int
	reached []bool // from the entry
}

// newNetwork returns all that the nodes of g can schedule.
func newNetwork(g *Graph) *network { return networkWith(g, (*Node).afterFailure) }

// newUnresumedNetwork leaves out what follows a fail node, which takes a resume.
func newUnresumedNetwork(g *Graph) *network {
	return networkWith(g, func(n *Node) []string { return n.OnError.To })
}

func networkWith(g *Graph, afterFailure func(*Node) []string) *network {
	w := &network{next: make([][]int, len(g.Nodes)+len(g.Edges))}
	for _, n := range g.Nodes {
		w.next[n.Index] = g.indexes(afterFailure(n))
		for _, targets := range n.routeTargets() {
			w.next[n.Index] = append(w.next[n.Index], g.indexes(targets)...)
		}
	}
	for i, e := range g.Edges {
		w.next[len(g.Nodes)+i] = g.indexes(e.To)
		for _, source := range g.indexes(e.From) {
			w.next[source] = append(w.next[source], len(g.Nodes)+i)
		}
	}
	w.reached = make([]bool, len(w.next))
	for queue := g.indexes(g.Entry); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; !w.reached[v] {
			w.reached[v] = true
			queue = append(queue, w.next[v]...)
		}
	}
	w.findComponents(g.indexes(g.Entry))
	return w
}

// indexes returns the Index of each id that names a node.
func (g *Graph) indexes(ids []string) (all []int) {
	for _, id := range ids {
		if n := g.Node(id); n != nil {
			all = append(all, n.Index)
		}
	}
	return all
}

// routeTargets returns the targets of each case of the node's route, and then
// of its default, which may be none. It returns nil if there is no route.
func (n *Node) routeTargets() (all [][]string) {
	if n.Route == nil {
		return nil
	}
	for _, c := range n.Route.Cases {
		all = append(all, c.To)
	}
	return append(all, n.Route.Default)
}

// findComponents is Tarjan's algorithm. It also ranks the vertices, searching
// from the roots first.
func (w *network) findComponents(roots []int) {
	w.component = slices.Repeat([]int{-1}, len(w.next))
	w.rank = make([]int, len(w.next))
	low := make([]int, len(w.next)) // a height on the stack, from 1
	var stack []int
	rank := len(w.next)
	var visit func(v int)
	visit = func(v int) {
		if low[v] != 0 {
			return
		}
		stack = append(stack, v)
		height := len(stack)
		low[v] = height
		for _, next := range w.next[v] {
			visit(next)
			if w.component[next] < 0 {
				low[v] = min(low[v], low[next])
			}
		}
		w.rank[v] = rank
		rank--
		if low[v] == height {
			members := slices.Sorted(slices.Values(stack[height-1:]))
			for _, m := range members {
				w.component[m] = len(w.members)
			}
			w.members = append(w.members, members)
			stack = stack[:height-1]
		}
	}
	for _, v := range roots {
		visit(v)
	}
	for v := range w.next {
		visit(v)
	}
}

// cyclic reports whether a vertex can lead back to itself.
func (w *network) cyclic(v int) bool {
	return len(w.members[w.component[v]]) > 1 || slices.Contains(w.next[v], v)
}

// loops returns the nodes of each component that has a cycle, in file order.
func (c *checker) loops() (all [][]*Node) {
	for _, members := range slices.Backward(c.net.members) {
		var loop []*Node
		for _, v := range members {
			if v < len(c.g.Nodes) && c.net.cyclic(v) {
				loop = append(loop, c.g.Nodes[v])
			}
		}
		if loop != nil {
			all = append(all, loop)
		}
	}
	return all
}

func idsOf(nodes []*Node) []string {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}
