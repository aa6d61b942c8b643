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
		near := ir.Nearest(key, known)
		switch {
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
	return r.Graph.MayRead(r.outlook().due, path)
}

// An outlook is what lies before a run: the nodes of a graph that are due, and the state that they will see.
type outlook struct {
	graph *ir.Graph
	due   []string
	state state.Value
}

func (r *Run) outlook() outlook {
	if r.Graph.Ready {
		return outlook{r.Graph, r.root.notCompleted(r.Graph), r.State()}
	}
	return outlook{r.Graph, r.root.due(), r.State()}
}

// outlookUnder returns the outlook that the run would have with g, which fits it.
func (r *Run) outlookUnder(g *ir.Graph, routes router) (outlook, error) {
	switch {
	case r.root.untouched():
		first := startState(g, r.Input)
		for _, edit := range r.firstEdits {
			edited, err := first.Set(edit.Path, edit.Value)
			if err != nil {
				return outlook{}, event.Failf(event.CodeInvalidInput, "%v", err)
			}
			first = edited
		}
		return outlook{g, g.Entry, first}, nil
	case g.Ready:
		return outlook{g, r.root.notCompleted(g), r.State()}, nil
	}
	due, _, err := r.root.decideAgain(g, routes)
	return outlook{g, due, r.State()}, err
}

// notCompleted returns the nodes of the ready graph g that have not completed in the scope.
func (s *scope) notCompleted(g *ir.Graph) (ids []string) {
	for _, n := range g.Nodes {
		if s.completions[n.ID] == 0 && g.Reaches(n) {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// checkAgainst makes the checks of a run's input again after a change of its graph or state.
// It refuses only what the change has caused, so that a run which was let in can go on.
func (now outlook) checkAgainst(before outlook) error {
	if err := now.checkSchema(); err != nil && before.checkSchema() == nil {
		return err
	}
	missingBefore := before.graph.MissingInput(before.due, before.state)
	missing := slices.DeleteFunc(now.graph.MissingInput(now.due, now.state), func(m ir.MissingInput) bool {
		return slices.ContainsFunc(missingBefore, func(old ir.MissingInput) bool { return old.Path.Equal(m.Path) })
	})
	if len(missing) == 0 {
		return nil
	}
	return event.Failf(event.CodeMissingInput, "the run would have no %s\n"+
		"Give it a value in a fork, or list it in the properties of inputSchema, and not in required.",
		listMissing(missing))
}

func (now outlook) checkSchema() error { return checkSchema(now.graph, now.state.Get("input")) }
