package graphtest

// This file keeps track of the parts of graphs that tests have reached.

import (
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
)

// Coverage tells which parts of one graph were reached.
type Coverage struct {
	Graph string `json:"graph"`
	Hash  string `json:"hash"`
	Parts []Part `json:"parts"`
}

// A Part is a node, or one way out of it by a route.
type Part struct {
	// Node is an instance without indexes.
	Node string `json:"node"`
	// Case is empty for the node itself. Else it describes a case of the node's
	// route, that route's default, or the node's error route.
	Case    string `json:"case,omitzero"`
	Reached bool   `json:"reached"`
}

// Merge adds more to all, in which each graph appears once.
func Merge(all []Coverage, more ...Coverage) []Coverage {
	for _, c := range more {
		i := slices.IndexFunc(all, func(known Coverage) bool { return known.Hash == c.Hash })
		if i < 0 {
			all = append(all, Coverage{c.Graph, c.Hash, slices.Clone(c.Parts)})
			continue
		}
		for j, part := range c.Parts {
			all[i].Parts[j].Reached = all[i].Parts[j].Reached || part.Reached
		}
	}
	return all
}

// A tally is the coverage of a graph while tests run.
type tally struct {
	Coverage
	graph *ir.Graph
	index map[partKey]int // into Parts
}

type partKey struct {
	node *ir.Node
	way  int // as in engine.RouteTaken, or itself
}

const itself = -100

func newTally(g *ir.Graph) *tally {
	t := &tally{Coverage: Coverage{Graph: g.Name, Hash: g.Hash()}, graph: g, index: map[partKey]int{}}
	t.list(g, "")
	return t
}

func (t *tally) list(g *ir.Graph, owner engine.Instance) {
	for _, n := range g.Nodes {
		add := func(way int, description string) {
			t.index[partKey{n, way}] = len(t.Parts)
			t.Parts = append(t.Parts, Part{Node: string(owner.Authored().Child(n.Name())), Case: description})
		}
		if !ir.IsGenerated(n.ID) { // the ways of a flow are covered by the cases of its routes
			add(itself, "")
		}
		if n.Route != nil {
			for i, c := range n.Route.Cases {
				add(i, fmt.Sprintf("case %d (%s)", i+1, c.Label()))
			}
			if n.Route.Default != nil {
				add(engine.DefaultCase, "the default")
			}
		}
		if n.OnError.To != nil {
			add(engine.ErrorCase, "the error route")
		}
		if n.Graph != nil {
			t.list(n.Graph, owner.Child(n.ID))
		}
	}
}

func (t *tally) observe(e *engine.Event) {
	reach := func(in engine.Instance, way int) {
		if i, listed := t.index[partKey{rehearsal.Resolve(t.graph, in), way}]; listed {
			t.Parts[i].Reached = true
		}
	}
	switch e.Type {
	case engine.NodeStarted, engine.NodeFinished, engine.NodeFailed:
		reach(e.Instance, itself)
	case engine.StepCommitted:
		for _, taken := range e.Routes {
			reach(e.Instance.Child(taken.From), taken.Case)
		}
	}
}
