package ir

// This file orders the nodes of a graph that has no cycle.

import (
	"container/heap"
	"math/big"
	"math/bits"
	"slices"
)

// An order ranks the nodes that entry can reach by edges. Its slices are
// indexed by Node.Index.
type order struct {
	nodes     []*Node
	reached   []bool
	rank      []int     // 1 + the position in nodes, or 0
	ancestors []big.Int // bit sets of ranks
	count     []int     // of ancestors
}

// Order returns the nodes that entry can reach by edges, each after all its
// ancestors, with ties in file order. It is the order in which a ready graph
// folds writes. Nodes on or after a cycle are left out.
func (g *Graph) Order() []*Node { return g.order().nodes }

// Reaches reports whether entry reaches n by edges.
func (g *Graph) Reaches(n *Node) bool { return g.order().reached[n.Index] }

// Before reports whether a is an ancestor of b, both being in [Graph.Order].
func (g *Graph) Before(a, b *Node) bool {
	o := g.order()
	return o.ancestors[b.Index].Bit(o.rank[a.Index]) == 1
}

// Ancestors splits the ancestors of n, as they stand in [Graph.Order], at the
// latest one that descends from all those before it. That is base, and rest are
// those after it. Base is nil only if n has no ancestor.
func (g *Graph) Ancestors(n *Node) (base *Node, rest []*Node) {
	o := g.order()
	for i, word := range slices.Backward(o.ancestors[n.Index].Bits()) {
		for word != 0 {
			top := bits.Len(uint(word)) - 1
			word &^= 1 << top
			a := o.nodes[i*bits.UintSize+top-1]
			if o.count[a.Index]+1+len(rest) == o.count[n.Index] {
				slices.Reverse(rest)
				return a, rest
			}
			rest = append(rest, a)
		}
	}
	return nil, nil
}

func newOrder(g *Graph) *order {
	size := len(g.Nodes)
	o := &order{
		reached:   make([]bool, size),
		rank:      make([]int, size),
		ancestors: make([]big.Int, size),
		count:     make([]int, size),
	}
	sources := map[*Edge]int{}   // reachable sources not yet placed
	waiting := make([]int, size) // incoming edges that have such a source
	targets := map[*Edge][]*Node{}
	for _, n := range g.Nodes {
		for _, e := range n.In {
			targets[e] = append(targets[e], n)
		}
	}

	var found []*Node
	reach := func(n *Node) {
		if n != nil && !o.reached[n.Index] {
			o.reached[n.Index] = true
			found = append(found, n)
		}
	}
	for _, id := range g.Entry {
		reach(g.Node(id))
	}
	for i := 0; i < len(found); i++ { //nolint:intrange // the loop adds to found
		for _, e := range found[i].Out {
			sources[e]++
			if sources[e] == 1 {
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
		o.rank[n.Index] = len(o.nodes)
		for _, word := range o.ancestors[n.Index].Bits() {
			o.count[n.Index] += bits.OnesCount(uint(word))
		}
		for _, e := range n.Out {
			if behind[e] == nil {
				behind[e] = new(big.Int)
			}
			set := behind[e]
			set.Or(set, &o.ancestors[n.Index]).SetBit(set, o.rank[n.Index], 1)
			sources[e]--
			if sources[e] > 0 {
				continue
			}
			delete(behind, e)
			for _, next := range targets[e] {
				o.ancestors[next.Index].Or(&o.ancestors[next.Index], set)
				waiting[next.Index]--
				if waiting[next.Index] == 0 {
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
