package ir

// This file orders the nodes of a graph that has no cycle.

import (
	"container/heap"
	"math/big"
)

// An order ranks the nodes that entry can reach by edges. Its slices are
// indexed by Node.Index.
type order struct {
	nodes     []*Node
	reached   []bool
	ancestors []big.Int // bit sets of Node.Index
}

// Order returns the nodes that entry can reach by edges, each after all its
// ancestors, with ties in file order. It is the order in which a ready graph
// folds writes. Nodes on or after a cycle are left out.
func (g *Graph) Order() []*Node { return g.order().nodes }

// Reaches reports whether entry reaches n by edges.
func (g *Graph) Reaches(n *Node) bool { return g.order().reached[n.Index] }

// Before reports whether a is an ancestor of b, both being in [Graph.Order].
func (g *Graph) Before(a, b *Node) bool { return g.order().ancestors[b.Index].Bit(a.Index) == 1 }

func newOrder(g *Graph) *order {
	o := &order{reached: make([]bool, len(g.Nodes)), ancestors: make([]big.Int, len(g.Nodes))}
	sources := map[*Edge]int{}           // reachable sources not yet placed
	waiting := make([]int, len(g.Nodes)) // incoming edges that have such a source
	targets := map[*Edge][]*Node{}
	for _, n := range g.Nodes {
		for _, e := range n.In {
			targets[e] = append(targets[e], n)
		}
	}

	var found []*Node
	reach := func(n *Node) {
		if n != nil && !o.reached[n.Index] {
			o.reached[n.Index], found = true, append(found, n)
		}
	}
	for _, id := range g.Entry {
		reach(g.Node(id))
	}
	for i := 0; i < len(found); i++ { //nolint:intrange // the loop adds to found
		for _, e := range found[i].Out {
			if sources[e]++; sources[e] == 1 {
				for _, n := range targets[e] {
					waiting[n.Index]++
					reach(n)
				}
			}
		}
	}

	free := &indexHeap{}
	for _, n := range found {
		if waiting[n.Index] == 0 {
			heap.Push(free, n.Index)
		}
	}
	behind := map[*Edge]*big.Int{}
	for free.Len() > 0 {
		n := g.Nodes[heap.Pop(free).(int)]
		o.nodes = append(o.nodes, n)
		for _, e := range n.Out {
			if behind[e] == nil {
				behind[e] = new(big.Int)
			}
			set := behind[e]
			set.Or(set, &o.ancestors[n.Index]).SetBit(set, n.Index, 1)
			if sources[e]--; sources[e] > 0 {
				continue
			}
			delete(behind, e)
			for _, next := range targets[e] {
				o.ancestors[next.Index].Or(&o.ancestors[next.Index], set)
				if waiting[next.Index]--; waiting[next.Index] == 0 {
					heap.Push(free, next.Index)
				}
			}
		}
	}
	return o
}

type indexHeap []int

func (h *indexHeap) Len() int           { return len(*h) }
func (h *indexHeap) Less(i, j int) bool { return (*h)[i] < (*h)[j] }
func (h *indexHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *indexHeap) Push(x any)         { *h = append(*h, x.(int)) }

func (h *indexHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
