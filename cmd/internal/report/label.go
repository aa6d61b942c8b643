package report

// This file says how displays name the instances of a graph, and which they leave out.

import (
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// Label spells an instance with the title of each node that has one, as in
// "Build a package[2]/test". The text is the author's, and is not yet safe to show.
func Label(g *ir.Graph, in engine.Instance) string {
	var levels []string
	segments := in.Segments()
	for i, level := range segments {
		name := string(engine.Instance("").Child(level.ID))
		n := nodeIn(g, level.ID)
		g = nil
		if n != nil {
			g = n.Graph
			if n.Label() != n.ID {
				name = n.Label()
			}
		}
		if ir.IsGenerated(level.ID) && i < len(segments)-1 {
			continue // a part of a parallel, which its author gave no name
		}
		if level.Index >= 0 {
			name += "[" + strconv.Itoa(level.Index) + "]"
		}
		levels = append(levels, name)
	}
	return strings.Join(levels, "/")
}

// Hidden reports whether an instance is of a hidden node, or inside one. A display
// leaves it out, unless it fails or waits for a person.
func Hidden(g *ir.Graph, in engine.Instance) bool {
	for in != "" {
		level, rest := in.Cut()
		in = rest
		n := nodeIn(g, level.ID)
		if n == nil {
			return false
		}
		if n.Hidden {
			return true
		}
		g = n.Graph
	}
	return false
}

// NeedsAttention reports whether a node with this status is shown though it is hidden.
func NeedsAttention(status engine.Status) bool {
	switch status {
	case engine.Failed, engine.Handled, engine.Retrying, engine.Waiting, engine.Interrupted:
		return true
	}
	return false
}

func nodeIn(g *ir.Graph, id string) *ir.Node {
	if g == nil {
		return nil
	}
	return g.Node(id)
}
