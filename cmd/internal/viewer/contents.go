package viewer

// This file tells what is inside a run, a forEach or a subgraph, and what has gone wrong there.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// contents is the part of a [detail] that leads to other instances.
type contents struct {
	// Cells are the items of a forEach, each as its index in Statuses. For an
	// earlier visit, CellAttempts has the attempt that each item made in it, or -1.
	Cells        string          `json:"cells,omitzero"`
	Statuses     []engine.Status `json:"statuses,omitzero"`
	CellAttempts []int           `json:"cellAttempts,omitzero"`
	// Inside are the nodes of a subgraph that have been scheduled.
	Inside []lead `json:"inside,omitzero"`
	// Failures are the first of the gaps and the failed items, and FailureCount counts them all.
	Failures     []failure `json:"failures,omitzero"`
	FailureCount int       `json:"failureCount,omitzero"`
	// Cause is the innermost node that its failure came from.
	Cause *lead `json:"cause,omitzero"`
}

// A lead is a way to an instance.
type lead struct {
	Instance engine.Instance `json:"instance"`
	Title    string          `json:"title"`
	Status   engine.Status   `json:"status,omitzero"`
	// Attempt is the index of the one to show, if that is not the last.
	Attempt *int `json:"attempt,omitzero"`
	// Within are the subgraphs to open, for its card to be in sight.
	Within []engine.Instance `json:"within,omitempty"`
}

type failure struct {
	lead
	Code    string `json:"code"`
	Message string `json:"message"`
	Item    string `json:"item,omitzero"` // as JSON, in brief
	Allowed bool   `json:"allowed,omitzero"`
}

func leadTo(g *ir.Graph, in engine.Instance) lead {
	return lead{Instance: in, Title: report.Label(g, in), Within: subgraphsOf(g, in.Outer())}
}

// subgraphsOf returns those of an instance and the ones around it that run a subgraph, outermost first.
func subgraphsOf(g *ir.Graph, in engine.Instance) []engine.Instance {
	return slices.DeleteFunc(enclosing(in), func(level engine.Instance) bool {
		n := level.NodeIn(g)
		return n == nil || n.Graph == nil || n.ForEach != nil && !level.IsItem()
	})
}

// contentsOf describes a task. earlier is its attempt, if the node has made another since.
func (m *moment) contentsOf(t *engine.Task, earlier *history.Attempt) (c contents) {
	if t.Items() > 0 {
		c.addItems(m, t, earlier)
	} else {
		c.addNodes(m, t, earlier)
	}
	c.addFailures(m, slices.Concat(t.Gaps(), failedItems(t)), earlier)
	if t.Failure != nil && earlier == nil {
		c.Cause = m.causeOf(t.Failure, t.Parts())
	}
	return c
}

func (c *contents) addItems(m *moment, each *engine.Task, earlier *history.Attempt) {
	cells := make([]byte, each.Items())
	for i, item := range each.Parts() {
		status := m.standing(item)
		if !slices.Contains(c.Statuses, status) {
			c.Statuses = append(c.Statuses, status)
		}
		cells[i] = '0' + byte(slices.Index(c.Statuses, status))
		if earlier != nil {
			c.CellAttempts = append(c.CellAttempts, m.lastAttempt(item.Instance, earlier, nil))
		}
	}
	c.Cells = string(cells)
}

func (c *contents) addNodes(m *moment, owner *engine.Task, earlier *history.Attempt) {
	for _, t := range owner.Parts() {
		status := m.standing(t)
		if len(c.Inside) == maxEntries || t.Node.Hidden && !report.NeedsAttention(status) {
			continue
		}
		l := m.leadToAttempt(t.Instance, earlier, nil)
		l.Title, l.Status = t.Node.Label(), status
		c.Inside = append(c.Inside, l)
	}
}

// failedItems returns the failures of the items of a forEach that has not completed, in the form of gaps.
func failedItems(each *engine.Task) (gaps []engine.Gap) {
	if each.Items() == 0 || each.Status == engine.Completed {
		return nil
	}
	for _, t := range each.Parts() {
		gaps = append(gaps, t.Gaps()...)
		if t.Status == engine.Failed || t.Status == engine.Handled {
			gap := engine.Gap{Instance: t.Instance, Code: t.Failure.Code, Message: t.Failure.Message, Item: t.Item()}
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func (c *contents) addFailures(m *moment, gaps []engine.Gap, earlier *history.Attempt) {
	c.FailureCount = len(gaps)
	for _, g := range gaps[:min(len(gaps), maxTexts)] {
		isTheOne := func(a *history.Attempt) bool {
			return a.Error != nil && (m.tasks[a] == nil || state.Equal(m.tasks[a].Item(), g.Item))
		}
		f := failure{Code: g.Code, Message: g.Message, Allowed: g.Allowed}
		f.lead = m.leadToAttempt(g.Instance, earlier, isTheOne)
		isQuoted := g.Item.Text() != "" && strings.HasSuffix(g.Message, ": "+g.Item.Text())
		if g.Item.Exists() && !isQuoted {
			f.Item = safe.Brief(g.Item.String(), 200)
		}
		c.Failures = append(c.Failures, f)
	}
}

// lastAttempt returns the index of an instance's last attempt that is
// inside outer and that accept accepts, or -1. Either may be nil.
func (f *fold) lastAttempt(in engine.Instance, outer *history.Attempt, accept func(*history.Attempt) bool) int {
	for i, a := range slices.Backward(f.byInstance[in]) {
		around := a.Outer
		for around != nil && around != outer {
			around = around.Outer
		}
		if around == outer && (accept == nil || accept(a)) {
			return i
		}
	}
	return -1
}

// leadToAttempt returns the way to the attempt that [fold.lastAttempt] finds.
func (f *fold) leadToAttempt(in engine.Instance, outer *history.Attempt, accept func(*history.Attempt) bool) lead {
	l := leadTo(f.run.Graph, in)
	if i := f.lastAttempt(in, outer, accept); i >= 0 && i < len(f.byInstance[in])-1 {
		l.Attempt = &i
	}
	return l
}

// causeOf returns the innermost of tasks and their parts that a failure came from, or nil if it is none of theirs.
func (m *moment) causeOf(f *engine.Failure, tasks []*engine.Task) *lead {
	for _, t := range tasks {
		if t.Status != engine.Failed || t.Failure.Code != f.Code {
			continue
		}
		if inner := m.causeOf(f, t.Parts()); inner != nil {
			return inner
		}
		return new(leadTo(m.run.Graph, t.Instance))
	}
	return nil
}
