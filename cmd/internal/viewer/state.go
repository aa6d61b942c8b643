package viewer

// This file shows the state at a step, and how the step changed it.

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

const (
	maxShown   = 64 << 10 // bytes of one value; a larger one is fetched by its path
	maxEntries = 200
)

// An entry is a value at a path, or only its size.
type entry struct {
	field
	Path  []string `json:"path"`
	Bytes int      `json:"bytes"`
	Large bool     `json:"large,omitzero"`
}

// entryAt returns nil for a value that is missing.
func entryAt(path state.Path, v state.Value) *entry {
	if !v.Exists() {
		return nil
	}
	e := &entry{
		field: field{Title: path.String(), Form: formOf(v)},
		Path:  path,
		Bytes: v.Size(),
		Large: v.Size() > maxShown,
	}
	if !e.Large {
		e.Text = v.Display()
	}
	return e
}

// A change lacks Before if it adds a value, and After if it removes one.
type change struct {
	Before *entry `json:"before,omitzero"`
	After  *entry `json:"after,omitzero"`
}

// A stateView is the state after a step, and what the step changed.
type stateView struct {
	Step    int      `json:"step"`
	Changes []change `json:"changes"`
	Members []*entry `json:"members"`
	// MoreChanges and MoreMembers count those that are left out.
	MoreChanges int `json:"moreChanges"`
	MoreMembers int `json:"moreMembers"`
}

// compare adds the innermost changes between two values.
func (view *stateView) compare(path state.Path, before, after state.Value) {
	inside := func(key string) state.Path { return append(slices.Clip(path), key) }
	switch kind := before.Kind(); {
	case before == after:
	case kind == state.ObjectKind && after.Kind() == kind:
		for key, v := range after.Members() {
			view.compare(inside(key), before.Get(key), v)
		}
		for key, v := range before.Members() {
			if !after.Get(key).Exists() {
				view.compare(inside(key), v, state.Value{})
			}
		}
	case kind == state.ListKind && after.Kind() == kind:
		for i := range max(before.Len(), after.Len()) {
			view.compare(inside(strconv.Itoa(i)), before.Index(i), after.Index(i))
		}
	case state.Equal(before, after):
	case len(view.Changes) == maxEntries:
		view.MoreChanges++
	default:
		view.Changes = append(view.Changes, change{entryAt(path, before), entryAt(path, after)})
	}
}

// state answers with a stateView or, given "whole", with the value that each "key" leads to.
func (w *watch) state(r *http.Request) (any, error) {
	n, _, err := w.position(r)
	if err != nil {
		return nil, err
	}
	scope := scopeOf(r)
	steps, err := w.marksOf(scope)
	if err != nil {
		return nil, err
	}
	at := steps.index(n)
	before := state.Object()
	if at > 0 {
		before, err = w.stateAfter(&w.states, steps[at-1].events, scope)
		if err != nil {
			return nil, err
		}
	}
	after, err := w.stateAfter(&w.past, n, scope)
	if err != nil {
		return nil, err
	}
	if query := r.URL.Query(); query.Has("whole") {
		path := state.Path(query["key"])
		if v := after.Lookup(path); v.Exists() {
			return v, nil
		}
		return nil, engine.Failf(app.CodePathNotFound, "the state has no %q", path)
	}
	before, after = authored(before), authored(after)
	view := &stateView{Step: steps[at].step, MoreMembers: max(0, after.Len()-maxEntries)}
	view.compare(nil, before, after)
	for key, v := range after.Members() {
		if len(view.Members) < maxEntries {
			view.Members = append(view.Members, entryAt(state.Path{key}, v))
		}
	}
	return view, nil
}

// stateAfter returns the state of the run, or of a subgraph, after n events.
func (w *watch) stateAfter(cursor **fold, n int, scope engine.Instance) (state.Value, error) {
	f, err := w.seek(cursor, n)
	if err != nil {
		return state.Value{}, err
	}
	if scope == "" {
		return f.run.State(), nil
	}
	if t := f.run.Task(scope); t != nil {
		return t.State().Or(state.Object()), nil
	}
	return state.Object(), nil
}

// authored returns a state without the books that a flow keeps in it.
func authored(v state.Value) state.Value {
	for _, key := range v.Keys() {
		if ir.IsGenerated(key) {
			v = v.With(key, state.Value{})
		}
	}
	return v
}
