package machine

// This file judges the edits of a fork, so that a slip in one does not pass in silence.

import (
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// CheckEdit refuses a path with a key that neither the run's state nor g has. A new key
// may go into an object that g reads whole, unless it looks like a misspelling.
func (r *Run) CheckEdit(g *ir.Graph, path state.Path) error {
	v := r.State()
	for i, key := range path {
		named, readsAll := g.KeysIn(path[:i])
		known := slices.Concat(v.Keys(), named)
		isList := v.Kind() == state.ListKind
		v = v.Lookup(state.Path{key})
		if v.Exists() || isList || slices.Contains(known, key) {
			continue
		}
		advice := ""
		switch near := ir.Nearest(key, known); {
		case near != "":
			advice = fmt.Sprintf("; did you mean %s?", slices.Concat(path[:i], state.Path{near}, path[i+1:]))
		case readsAll:
			return nil
		case len(known) > 0:
			slices.Sort(known)
			advice = "; in its place there is " + abridge(slices.Compact(known), ", ")
		}
		return event.Failf(event.CodeInvalidInput, "cannot set %s: neither the state nor the graph has %s%s",
			path, path[:i+1], advice)
	}
	return nil
}

// MayRead reports whether a node or a route that is still to come may read what the state now has at path.
func (r *Run) MayRead(path state.Path) bool {
	due := r.root.due()
	if r.Graph.Ready {
		due = nil
		for _, n := range r.Graph.Nodes {
			if r.root.completions[n.ID] == 0 {
				due = append(due, n.ID)
			}
		}
	}
	return r.Graph.MayRead(due, path)
}
