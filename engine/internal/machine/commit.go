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

func (g *group) writers() string {
	if g.first == g.last {
		return fmt.Sprintf("node %q", g.first.Instance)
	}
	return fmt.Sprintf("nodes %q and %q", g.first.Instance, g.last.Instance)
}

// commit returns v with the writes of tasks, or a STATE_CONFLICT.
func commit(g *ir.Graph, v state.Value, tasks []*Task) (state.Value, error) {
	var room [2]group
	groups, index := room[:0], map[string]int{}
	for _, t := range tasks {
		for _, w := range t.Writes {
			key := w.Path.String()
			i, ok := index[key]
			if !ok {
				i, index[key] = len(groups), len(groups)
				groups = append(groups, group{key: key, path: w.Path, first: t})
			}
			groups[i].values, groups[i].last = append(groups[i].values, w.Value), t
			if w.Mode != ir.Reduce {
				groups[i].mode = w.Mode
			}
		}
	}
	for i := range groups {
		gr := &groups[i]
		for end := 0; len(groups) > 1 && end < len(gr.key); end++ {
			if gr.key[end] != '.' {
				continue
			}
			if j, ok := index[gr.key[:end]]; ok {
				return state.Value{}, event.Failf(event.CodeStateConflict, "%s wrote %q in the same step as %s wrote %q, which is inside it",
					groups[j].writers(), groups[j].key, gr.writers(), gr.key)
			}
		}
		var err error
		if v, err = gr.write(v, g.Reducers[gr.key]); err != nil {
			return state.Value{}, event.Failf(event.CodeStateConflict, "%s wrote %q: %v", gr.writers(), gr.key, err)
		}
	}
	for _, channel := range g.Channels {
		if all := v.Lookup(channel.Path); all.Len() > channel.Max {
			if trimmed, err := v.Set(channel.Path, all.Last(channel.Max)); err == nil {
				v = trimmed
			}
		}
	}
	return v, nil
}

func (g *group) write(v state.Value, reducer state.Reducer) (_ state.Value, err error) {
	value := g.values[0]
	switch {
	case len(g.values) > 1 && g.mode != ir.Reduce:
		err = fmt.Errorf("an %s must be the only write to its path in a step", g.mode)
	case len(g.values) > 1 && reducer == "":
		err = fmt.Errorf("%d writes to one path in a step need a reducer", len(g.values))
	case g.mode == ir.Reduce && reducer != "":
		value, err = reducer.Reduce(v.Lookup(g.path), g.values)
	}
	if err != nil {
		return state.Value{}, err
	}
	return v.Set(g.path, value)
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
		return event.Failf(event.CodeMaxStateBytes, "the state would take %d bytes, over maxStateBytes (%d); %q takes %d",
			v.Size(), maxBytes, largest, v.Get(largest).Size())
	}
	for _, limit := range g.PathBytes {
		if size := v.Lookup(limit.Path).Size(); size > limit.Max {
			return event.Failf(event.CodeMaxStatePathBytes, "%q would take %d bytes, over its maxBytes (%d)", limit.Path, size, limit.Max)
		}
	}
	if v.Depth() > bounds.StateDepth {
		return event.Failf(event.CodeMaxStateDepth, "the state would be nested deeper than the limit of %d levels", bounds.StateDepth)
	}
	return nil
}
