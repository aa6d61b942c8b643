package viewer

// This file shows what ran when, and what it cost. However long the run, the
// answer is no larger than a screen can show.

import (
	"net/http"
	"slices"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
)

const (
	maxRows  = 300
	maxLanes = 12
	// slots is how many bars fit in a lane. Shorter neighbours become one bar.
	slots = 150
)

type timeline struct {
	Ms   int64  `json:"ms"`
	Rows []*row `json:"rows"`
	More int    `json:"more"` // rows that are left out
}

// A row is all the attempts of one node, whatever item they were for.
type row struct {
	Title string `json:"title"`
	// Instance is what a click on the row selects: the node, or the outermost forEach around it.
	Instance engine.Instance `json:"instance"`
	Attempts int             `json:"attempts"`
	Ms       int64           `json:"ms"`
	Tokens   int             `json:"tokens"`
	Reused   int             `json:"reused,omitzero"`
	spending
	Lanes [][]bar `json:"lanes"`

	hidden bool
}

type bar struct {
	From     int64           `json:"from"`
	To       int64           `json:"to"`
	Status   engine.Status   `json:"status"`
	Instance engine.Instance `json:"instance"`
	Index    int             `json:"index"` // among the instance's attempts
	Count    int             `json:"count"` // of the attempts that it stands for
	Model    string          `json:"model,omitzero"`
	spending
}

func (w *watch) timeline(*http.Request) (any, error) {
	m := w.present()
	t := &timeline{Ms: m.now.Milliseconds()}
	rows := rowIndex{graph: m.run.Graph, byNode: map[*ir.Node]*row{}, byPath: map[engine.Instance]*row{}}
	seen := map[engine.Instance]int{}
	for _, a := range m.attempts {
		index := seen[a.Instance]
		seen[a.Instance]++
		if a.Node == nil || a.Holds() || a.Status == engine.Skipped {
			continue
		}
		r := rows.rowOf(a)
		// The rows must add up to the run's cost, so what has spent is never hidden.
		if r.hidden && !report.NeedsAttention(a.Status) && a.Usage == (engine.Usage{}) {
			continue
		}
		if r.Attempts == 0 {
			t.Rows = append(t.Rows, r)
		}
		r.Attempts++
		r.Ms += a.Worked(m.now).Milliseconds()
		r.Tokens += a.Usage.Tokens()
		r.Reused += a.TotalReused()
		r.add(spendingOf(a.Usage))
		r.place(bar{
			From:     a.From.Milliseconds(),
			To:       a.Until(m.now).Milliseconds(),
			Status:   m.attemptStatus(a),
			Instance: a.Instance,
			Index:    index,
			Count:    1,
			Model:    a.Model,
			spending: spendingOf(a.Usage),
		}, t.Ms/slots+1)
	}
	if len(t.Rows) > maxRows {
		t.More = len(t.Rows) - maxRows
		t.Rows = t.Rows[:maxRows]
	}
	return t, nil
}

// A rowIndex finds the row of an attempt.
type rowIndex struct {
	graph  *ir.Graph
	byNode map[*ir.Node]*row
	// byPath is by the instance without its items. A run that changed its graph has two nodes for one path.
	byPath map[engine.Instance]*row
}

func (x rowIndex) rowOf(a *history.Attempt) *row {
	if r := x.byNode[a.Node]; r != nil {
		return r
	}
	var path engine.Instance
	for _, level := range a.Instance.Segments() {
		path = path.Child(level.ID)
	}
	if x.byPath[path] == nil {
		r := &row{Title: report.Label(x.graph, path), hidden: report.Hidden(x.graph, path)}
		for _, level := range enclosing(a.Instance) {
			if level.IsItem() {
				break
			}
			r.Instance = level
		}
		x.byPath[path] = r
	}
	x.byNode[a.Node] = x.byPath[path]
	return x.byPath[path]
}

// place puts a bar in the first lane that is free or, if none is, in the one that will be soonest.
// It merges the bar with the one before it if they overlap, or together are shorter than slot.
func (r *row) place(b bar, slot int64) {
	end := func(lane []bar) int64 { return lane[len(lane)-1].To }
	i := slices.IndexFunc(r.Lanes, func(lane []bar) bool { return end(lane) <= b.From })
	if i < 0 && len(r.Lanes) < maxLanes {
		r.Lanes = append(r.Lanes, []bar{b})
		return
	}
	if i < 0 {
		i = 0
		for j, lane := range r.Lanes {
			if end(lane) < end(r.Lanes[i]) {
				i = j
			}
		}
	}
	last := &r.Lanes[i][len(r.Lanes[i])-1]
	if last.To <= b.From && b.To-last.From >= slot {
		r.Lanes[i] = append(r.Lanes[i], b)
		return
	}
	last.To = max(last.To, b.To)
	last.Count++
	last.add(b.spending)
	if last.Model != b.Model {
		last.Model = ""
	}
	if b.Status != engine.Completed { // trouble must not vanish among successes
		last.Status, last.Instance, last.Index = b.Status, b.Instance, b.Index
	}
}
