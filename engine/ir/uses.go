package ir

// This file says which parts of the state a graph uses, so that an edit of the state can be judged.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
)

// pathsRead returns the paths that n reads before it writes.
func pathsRead(n *Node) []state.Path {
	paths := slices.Concat(n.Reads, []state.Path{n.Context.MessagesPath}, templatePaths(n))
	for _, a := range n.Assign {
		paths = append(paths, a.From)
	}
	for _, arg := range n.Args {
		paths = append(paths, arg.Path)
	}
	if n.ForEach != nil {
		paths = append(paths, n.ForEach.Path)
	}
	return slices.DeleteFunc(paths, func(p state.Path) bool { return p == nil })
}

// pathsTested returns the paths that n's route reads, which it does after n has written.
func pathsTested(n *Node) []state.Path {
	if n.Route == nil {
		return nil
	}
	return pathsInCases(n.Route.Cases)
}

func pathsInCases(cases []Case) (paths []state.Path) {
	for _, c := range cases {
		for _, comparison := range comparisonsIn(c.When) {
			paths = append(paths, comparison.Paths()...)
		}
	}
	return paths
}

// KeysIn returns the keys that the graph names directly inside the object at p: in a path
// that it reads or writes, or in its inputSchema. readsAll is true if it reads the whole object.
func (g *Graph) KeysIn(p state.Path) (keys []string, readsAll bool) {
	name := func(q state.Path) {
		if len(q) > len(p) && p.Contains(q) {
			keys = append(keys, q[len(p)])
		}
	}
	for _, n := range g.Nodes {
		for _, q := range slices.Concat(pathsRead(n), pathsTested(n)) {
			name(q)
			readsAll = readsAll || q.Contains(p) || n.ForEach != nil && n.ForEach.Path.Contains(p)
		}
		for _, w := range writesOf(n) {
			name(w.path)
		}
	}
	for _, q := range slices.Concat(g.Result.Paths, g.Result.tested()) {
		name(q)
	}
	if g.InputSchema != nil && len(p) > 0 && p[0] == "input" {
		keys = append(keys, g.InputSchema.listedIn(p[1:])...)
	}
	slices.Sort(keys)
	return slices.Compact(keys), readsAll
}

// MayRead reports whether a run in which the nodes are due may read what is now at p,
// before a node overwrites it.
func (g *Graph) MayRead(due []string, p state.Path) bool {
	isRead := slices.ContainsFunc(g.Result.tested(), p.Overlaps)
	g.walk(due, func(n *Node) []string {
		isRead = isRead || slices.ContainsFunc(pathsRead(n), p.Overlaps)
		if isRead || g.overwrites(n, p) {
			return nil
		}
		isRead = slices.ContainsFunc(pathsTested(n), p.Overlaps)
		return n.Successors()
	})
	return isRead
}

// overwrites reports whether nothing is left of the value at p once the run has gone past n.
func (g *Graph) overwrites(n *Node, p state.Path) bool {
	return n.OnError.Strategy == Fail && slices.ContainsFunc(writesOf(n), func(w write) bool {
		combines := w.mode == Reduce && g.Reducers[w.path.String()] != ""
		return w.path.Contains(p) && !combines && (w.origin == fromOutput || w.origin == fromAssignment)
	})
}
