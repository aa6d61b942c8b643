package viewer

// This file shows what ran when, and what it cost. However long the run, the
// answer is no larger than a screen can show.

import (
	"net/http"
	"slices"

	"github.com/pi-graph/pigraph/engine"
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
	Title    string          `json:"title"`
	Instance engine.Instance `json:"instance"`
	Attempts int             `json:"attempts"`
	Ms       int64           `json:"ms"`
	Tokens   int             `json:"tokens"`
	CostUSD  float64         `json:"costUsd"`
	Lanes    [][]bar         `json:"lanes"`
}

type bar struct {
	From     int64           `json:"from"`
	To       int64           `json:"to"`
	Status   engine.Status   `json:"status"`
	Instance engine.Instance `json:"instance"`
	Index    int             `json:"index"` // among the instance's attempts, or -1
	Count    int             `json:"count"` // of the attempts that it stands for
	CostUSD  float64         `json:"costUsd"`
}

func (w *watch) timeline(*http.Request) (any, error) {
	m := w.present()
	t, rows, seen := &timeline{Ms: m.now}, map[*ir.Node]*row{}, map[engine.Instance]int{}
	titled := map[string]*row{} // a run that changed its graph has two nodes for one title
	for _, s := range m.spans {
		seen[s.instance]++
		if s.holds || s.status == engine.Skipped || m.plan != nil && s.node.Type != ir.AgentNode {
			continue
		}
		if rows[s.node] == nil {
			key, r := m.newRow(s.instance)
			if titled[key] == nil {
				titled[key], t.Rows = r, append(t.Rows, r)
			}
			rows[s.node] = titled[key]
		}
		r := rows[s.node]
		b := bar{s.from, m.until(s, m.now), m.spanStatus(s), s.instance, seen[s.instance] - 1, 1, s.usage.CostUSD}
		if m.plan != nil {
			b.Instance, b.Index = r.Instance, r.Attempts
		}
		r.Attempts, r.Ms, r.Tokens, r.CostUSD = r.Attempts+1, r.Ms+b.To-b.From, r.Tokens+s.usage.Tokens(), r.CostUSD+b.CostUSD
		r.place(b, m.now/slots+1)
	}
	t.More, t.Rows = max(0, len(t.Rows)-maxRows), t.Rows[:min(len(t.Rows), maxRows)]
	return t, nil
}

func (m *moment) newRow(in engine.Instance) (key string, r *row) {
	var node engine.Instance
	for _, level := range in.Segments() {
		node = node.Child(level.ID)
	}
	r = &row{Title: string(node)}
	for outer := range enclosing(in) {
		if _, t := m.subtask(outer); t != nil {
			return string(outer), &row{Title: t.Title, Instance: outer}
		}
		if len(outer) > len(r.Instance) && outer[len(r.Instance)] == '[' && r.Instance != "" {
			break // the row stands for the forEach
		}
		r.Instance = outer
	}
	return r.Title, r
}

// place puts a bar in the first lane that is free or, if none is, in the one that will be soonest.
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
	last.To, last.Count, last.CostUSD = max(last.To, b.To), last.Count+1, last.CostUSD+b.CostUSD
	if b.Status != engine.Completed { // trouble must not vanish among successes
		last.Status, last.Instance, last.Index = b.Status, b.Instance, b.Index
	}
}
