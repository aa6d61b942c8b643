package viewer

// This file finds the steps of a run, and of the subgraphs in it, among its events.

import (
	"net/http"
	"slices"
	"sort"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
)

// A mark is the start of a graph or the commit of one of its steps, with the number of events up to it.
type mark struct{ step, events int }

// marks are those of one graph, in order. There is at least one.
type marks []mark

func (ms marks) first() int { return ms[0].step }

func (ms marks) last() int { return ms[len(ms)-1].step }

// index returns that of the last mark among the first n events, or 0 if there is none.
func (ms marks) index(n int) int {
	return max(0, sort.Search(len(ms), func(i int) bool { return ms[i].events > n })-1)
}

func (ms marks) eventsUpTo(step int) (events int, found bool) {
	i, found := slices.BinarySearchFunc(ms, step, func(m mark, step int) int { return m.step - step })
	if !found {
		return 0, false
	}
	return ms[i].events, true
}

// scopeOf returns the instance whose subgraph a request steps through, which is empty for the run itself.
func scopeOf(r *http.Request) engine.Instance { return engine.Instance(r.URL.Query().Get("scope")) }

// marksOf returns the marks of the run or of a subgraph, whose steps are numbered through all its visits.
// Those of subgraphs are in the archive, since keeping them from the start would slow the opening of a wide run.
func (w *watch) marksOf(scope engine.Instance) (marks, error) {
	if scope == "" {
		return w.marks, nil
	}
	seen := w.head.run.Events
	if _, err := w.events(seen); err != nil {
		return nil, err
	}
	found := w.archive.marks[scope]
	if found == nil || found[0].events > seen { // the archive may have read further
		return nil, engine.Failf(engine.CodeInvalidStep, "%q has not started in run %q", scope, w.id)
	}
	return found[:found.index(seen)+1], nil
}

// A slider is the steps that can be asked for, and the one that a moment is at.
type slider struct {
	// Title is that of the subgraph, if they are not the run's own.
	Title string `json:"title,omitzero"`
	First int    `json:"first"`
	Last  int    `json:"last"`
	At    int    `json:"at"`
}

func (w *watch) slider(scope engine.Instance, m *moment) (slider, error) {
	steps, err := w.marksOf(scope)
	if err != nil {
		return slider{}, err
	}
	at := steps[steps.index(m.run.Events)]
	return slider{Title: report.Label(m.run.Graph, scope), First: steps.first(), Last: steps.last(), At: at.step}, nil
}
