package machine

// This file works out the state that a task sees, which in a ready graph is a fold of the writes
// of its ancestors. It caches what it finds in the tasks and the scope, which changes no result.

import (
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// committed returns the state with all that has been committed. With an error
// it returns the state short of the conflict.
func (s *scope) committed() (state.Value, error) {
	if !s.graph.Ready {
		return s.state, nil
	}
	if !s.next.Exists() {
		v, err := s.fold(s.state, s.commits(s.graph.Order()))
		if err != nil {
			return v, err
		}
		s.next = v
	}
	return s.next, nil
}

// viewOf returns the state that one of the scope's own tasks sees: the step's
// state or, in a ready graph, the writes of its ancestors.
func (s *scope) viewOf(t *Task) (state.Value, error) {
	if !s.graph.Ready || len(t.Node.In) == 0 {
		return s.state, nil
	}
	if !t.before.Exists() {
		v, whole, err := s.foldAncestors(t.Node)
		if err != nil {
			return v, err
		}
		t.before = v
		t.partial = !whole
	}
	return t.before, nil
}

// foldAncestors returns the state with the writes of n's ancestors, and whether every ancestor has
// committed. It builds on another task's view where it can, so that a join costs what it joins and
// not all that came before.
func (s *scope) foldAncestors(n *ir.Node) (_ state.Value, whole bool, _ error) {
	// A node with the same incoming edges sees the same.
	sibling := s.last[n.In[0].To[0]]
	if sibling != nil && sibling.before.Exists() && !sibling.partial && slices.Equal(sibling.Node.In, n.In) {
		return sibling.before, true, nil
	}
	base, rest := s.graph.Ancestors(n)
	if base == nil {
		return s.state, true, nil
	}

	// Otherwise, start from the view after one ancestor, and add those that it lacks.
	from := s.last[base.ID]
	tasks := s.commits(rest)
	if from != nil && from.committed && len(tasks) == len(rest) {
		v, err := s.viewAfter(from)
		if err != nil {
			return v, false, err
		}
		// A task that collects beside base needs to know who wrote what before it.
		collectsBeside := func(t *Task) bool {
			return slices.ContainsFunc(t.Writes, s.collects) && !s.graph.Before(base, t.Node)
		}
		if !from.partial && !slices.ContainsFunc(tasks, collectsBeside) {
			v, err = s.fold(v, tasks)
			return v, true, err
		}
	}

	// As a last resort, fold all ancestors from the start.
	all := slices.DeleteFunc(slices.Clone(s.graph.Order()), func(a *ir.Node) bool { return !s.graph.Before(a, n) })
	tasks = s.commits(all)
	v, err := s.fold(s.state, tasks)
	return v, len(tasks) == len(all), err
}

// viewAfter returns the view of a task in a ready graph, with its own writes.
func (s *scope) viewAfter(t *Task) (state.Value, error) {
	if t.after.Exists() {
		return t.after, nil
	}
	v, err := s.viewOf(t)
	if err == nil {
		t.after, err = commit(s.graph, v, []*Task{t})
	}
	return t.after, err
}

// forgetViews drops the cached views of a task, after a change to what they were made from.
func (t *Task) forgetViews() {
	t.before = state.Value{}
	t.after = state.Value{}
}

// commits returns the tasks of those nodes that have committed.
func (s *scope) commits(nodes []*ir.Node) (tasks []*Task) {
	for _, n := range nodes {
		if t := s.last[n.ID]; t != nil && t.committed {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// collects reports whether a write goes to a path with the reducer collect.
func (s *scope) collects(w event.Write) bool {
	return s.graph.Reducers[w.Path.String()] == state.Collect
}

// fold commits tasks of a ready graph to v, one at a time.
func (s *scope) fold(v state.Value, tasks []*Task) (state.Value, error) {
	collections := map[string]collection{}
	for _, t := range tasks {
		next, err := commit(s.graph, v, []*Task{t})
		if err != nil {
			return v, err
		}
		for _, w := range t.Writes {
			if !s.collects(w) {
				continue
			}
			key := w.Path.String()
			c := collections[key].with(s.graph, t, w)
			collections[key] = c
			if w.Mode == ir.Reduce {
				next, _ = next.Set(w.Path, c.list) // commit has just written there
			}
		}
		v = next
	}
	return v, nil
}

// A collection is what a path with the reducer collect has gathered. With no
// rounds to go by, a node drops the writes of its ancestors, and keeps those of
// nodes that are not ordered with it.
type collection struct {
	writers []*ir.Node // of each item
	list    state.Value
}

// with returns the collection after one more write.
func (c collection) with(g *ir.Graph, t *Task, w event.Write) collection {
	dropped := func(old *ir.Node) bool { return g.Before(old, t.Node) }
	if len(t.Node.In) > 0 && slices.ContainsFunc(c.writers, dropped) {
		var kept collection
		for i, old := range c.writers {
			if !dropped(old) {
				kept = collection{append(kept.writers, old), kept.list.Append(c.list.Index(i))}
			}
		}
		c = kept
	}
	if w.Mode != ir.Reduce {
		return c
	}
	return collection{append(c.writers, t.Node), c.list.Append(w.Value)}
}
