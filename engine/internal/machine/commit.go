package machine

// This file folds one step's writes into the state.

import (
	"fmt"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A group is the writes of one step to one path.
type group struct {
	key         string
	path        state.Path
	values      []state.Value
	mode        ir.WriteMode // not Reduce if any of the writes is not
	first, last *Task
}

// writers names the first and the last node of the group, for a message.
func (g *group) writers() string {
	if g.first == g.last {
		return fmt.Sprintf("node %q", g.first.Instance)
	}
	return fmt.Sprintf("nodes %q and %q", g.first.Instance, g.last.Instance)
}

// commit returns v with the writes of tasks, or a STATE_CONFLICT.
func commit(g *ir.Graph, v state.Value, tasks []*Task) (state.Value, error) {
	if len(tasks) == 1 && len(tasks[0].Writes) == 1 { // the usual step, whose write needs no grouping
		t := tasks[0]
		w := &t.Writes[0]
		sole := group{key: w.Path.String(), path: w.Path, mode: w.Mode, first: t, last: t}
		next, err := sole.write(g, v, []state.Value{w.Value})
		return trimChannels(g, next), err
	}
	groups := make([]group, 0, 2) // this many stay on the stack
	index := map[string]int{}     // of each path's group
	for _, t := range tasks {
		for _, w := range t.Writes {
			key := w.Path.String()
			i, found := index[key]
			if !found {
				i = len(groups)
				index[key] = i
				groups = append(groups, group{key: key, path: w.Path, first: t})
			}
			groups[i].add(t, w)
		}
	}
	for i := range groups {
		inner := &groups[i]
		if j, found := groupAround(inner.key, index); found {
			return state.Value{}, event.Failf(event.CodeStateConflict,
				"%s wrote %q in the same step as %s wrote %q, which is inside it",
				groups[j].writers(), groups[j].key, inner.writers(), inner.key)
		}
		next, err := inner.write(g, v, inner.values)
		if err != nil {
			return state.Value{}, err
		}
		v = next
	}
	return trimChannels(g, v), nil
}

// groupAround returns the group of a path that contains the path key, if there is one.
func groupAround(key string, index map[string]int) (int, bool) {
	for end := range len(key) {
		if key[end] != '.' {
			continue
		}
		if i, found := index[key[:end]]; found {
			return i, true
		}
	}
	return 0, false
}

// trimChannels drops the oldest messages of each shared channel that holds too many.
func trimChannels(g *ir.Graph, v state.Value) state.Value {
	for _, channel := range g.Channels {
		messages := v.Lookup(channel.Path)
		if messages.Len() <= channel.Max {
			continue
		}
		if trimmed, err := v.Set(channel.Path, messages.Last(channel.Max)); err == nil {
			v = trimmed
		}
	}
	return v
}

func (g *group) add(t *Task, w event.Write) {
	g.values = append(g.values, w.Value)
	g.last = t
	if w.Mode != ir.Reduce {
		g.mode = w.Mode
	}
}

// write returns v with the values that the group writes, combined by the reducer of its path.
func (g *group) write(graph *ir.Graph, v state.Value, values []state.Value) (state.Value, error) {
	reducer := graph.Reducers[g.key]
	value := values[0]
	var err error
	switch {
	case len(values) > 1 && g.mode != ir.Reduce:
		err = fmt.Errorf("an %s must be the only write to its path in a step", g.mode)
	case len(values) > 1 && reducer == "":
		err = fmt.Errorf("%d writes to one path in a step need a reducer", len(values))
	case g.mode == ir.Reduce && reducer != "":
		value, err = reducer.Reduce(v.Lookup(g.path), values)
	}
	if err == nil {
		v, err = v.Set(g.path, value)
	}
	if err != nil {
		return state.Value{}, event.Failf(event.CodeStateConflict, "%s wrote %q: %v", g.writers(), g.key, err)
	}
	return v, nil
}

// checkSize tests a state against the limits on its size.
func checkSize(g *ir.Graph, maxBytes int, v state.Value) error {
	if v.Size() > maxBytes {
		largest := ""
		for key, member := range v.Members() {
			if member.Size() > v.Get(largest).Size() {
				largest = key
			}
		}
		return event.Failf(event.CodeMaxStateBytes,
			"the state would take %d bytes, over maxStateBytes (%d); %q takes %d",
			v.Size(), maxBytes, largest, v.Get(largest).Size())
	}
	for _, limit := range g.PathBytes {
		if size := v.Lookup(limit.Path).Size(); size > limit.Max {
			return event.Failf(event.CodeMaxStatePathBytes,
				"%q would take %d bytes, over its maxBytes (%d)", limit.Path, size, limit.Max)
		}
	}
	if v.Depth() > bounds.StateDepth {
		return event.Failf(event.CodeMaxStateDepth,
			"the state would be nested deeper than the limit of %d levels", bounds.StateDepth)
	}
	return nil
}
