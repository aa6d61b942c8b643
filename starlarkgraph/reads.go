package starlarkgraph

// This file finds and rewrites the places where a piece of a graph's JSON reads the state.

import (
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine/state"
)

// A visitor is shown a value with its shape and its place, and returns what is to stand there.
type visitor func(v state.Value, is shape, at []string) state.Value

// rewrite shows v and all that is in it to a visitor, the inner values first.
// It passes over subgraphs, which have a state of their own, and over the paths that are written.
func rewrite(v state.Value, is shape, at []string, visit visitor) state.Value {
	switch {
	case !is.schema.Exists(), is.name == "graph":
		return v
	case is.name == "node":
		is = definition(v.Get("type").Text() + "Node")
	case is.name == "edge" && v.Get("cases").Exists():
		is = definition("route")
	}
	for key, member := range v.Members() {
		if !is.writes(key) {
			changed := rewrite(member, is.field(key), append(slices.Clip(at), key), visit)
			if changed != member {
				v = v.With(key, changed)
			}
		}
	}
	if v.Kind() == state.ListKind && is.item().schema.Exists() {
		var items []state.Value
		for i, item := range v.Items() {
			items = append(items, rewrite(item, is.item(), append(slices.Clip(at), strconv.Itoa(i)), visit))
		}
		v = state.List(items...)
	}
	return visit(v, is, at)
}

// writes reports whether a field of the shape is a path that is written, and not read.
func (s shape) writes(field string) bool {
	return s.name != "" && (field == "output" || field == "as") || s.name == "assignment" && field == "path"
}

// mapReads returns v with each path that it reads replaced by what f gives for it.
func mapReads(v state.Value, is shape, f func(p state.Path, at []string) state.Path) state.Value {
	return rewrite(v, is, nil, func(v state.Value, is shape, at []string) state.Value {
		if v.Kind() != state.StringKind || !is.takesReference() {
			return v
		}
		changed := false
		replace := func(p state.Path) state.Path {
			q := f(p, at)
			changed = changed || !q.Equal(p)
			return q
		}
		// What does not parse is left as it is, for validation to report.
		var text string
		if is.isTemplate() {
			t, _ := state.ParseTemplate(v.Text())
			text = t.MapPaths(replace)
		} else if p, err := state.ParsePath(v.Text()); err == nil {
			text = replace(p).String()
		}
		if !changed {
			return v
		}
		return state.String(text)
	})
}

// readsOf returns the paths that v reads.
func readsOf(v state.Value, is shape) (paths []state.Path) {
	mapReads(v, is, func(p state.Path, _ []string) state.Path {
		paths = append(paths, p)
		return p
	})
	return paths
}

// outermost returns those of paths that lie in no other, each once.
func outermost(paths []state.Path) (kept []state.Path) {
	paths = slices.SortedFunc(slices.Values(paths), slices.Compare)
	for _, p := range paths {
		if len(kept) == 0 || !kept[len(kept)-1].Contains(p) {
			kept = append(kept, p)
		}
	}
	return kept
}
