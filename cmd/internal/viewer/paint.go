package viewer

// This file marks on a picture what a run has done.

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/journal/control"
	"github.com/pi-graph/pigraph/pi/app"
)

// The statuses that only the page has.
const (
	pending  engine.Status = "pending" // it has not been scheduled
	withGaps engine.Status = "completed with gaps"
)

// progress is how an instance stands. Time and money are of all its visits.
type progress struct {
	Status  engine.Status `json:"status,omitzero"`
	Visits  int           `json:"visits,omitzero"`
	Attempt int           `json:"attempt,omitzero"`
	Ms      int64         `json:"ms,omitzero"`
	spending
	// Model is the one that answered last. Until is when a wait for a provider is to end.
	Model string        `json:"model,omitzero"`
	Until engine.Millis `json:"until,omitzero"`
	// Reused counts the results that the instance, or those inside it, took from earlier runs.
	Reused int `json:"reused,omitzero"`
	// Items counts those of a forEach by status.
	Items map[engine.Status]int `json:"items,omitzero"`
	Chars int                   `json:"chars,omitzero"`
	// Doing is the end of the live text, or the latest tool. Reason is why it did not succeed.
	Doing  string `json:"doing,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// spending is a cost, and the part of it that a subscription covers.
type spending struct {
	CostUSD         float64 `json:"costUsd,omitzero"`
	SubscriptionUSD float64 `json:"subscriptionUsd,omitzero"`
}

func spendingOf(u engine.Usage) spending { return spending{u.CostUSD, u.SubscriptionUSD} }

func (s *spending) add(more spending) {
	s.CostUSD += more.CostUSD
	s.SubscriptionUSD += more.SubscriptionUSD
}

// standing is like [moment.status], and tells a task that is whole from one with work missing inside it.
func (m *moment) standing(t *engine.Task) engine.Status {
	if t != nil && len(t.Gaps()) > 0 {
		return withGaps
	}
	return m.status(t)
}

// status tells a task that is being worked on from one that was left so.
func (m *moment) status(t *engine.Task) engine.Status {
	switch {
	case t == nil:
		return pending
	case m.moving || t.Status != engine.Running && t.Status != engine.Retrying && t.Status != engine.Waiting:
		return t.Status
	case m.run.Status == engine.Interrupted && t.Status == engine.Waiting:
		return engine.Waiting
	case m.run.Status == engine.Interrupted:
		return engine.Interrupted
	}
	return engine.Cancelled
}

// attemptStatus is like [moment.status], for an attempt.
func (m *moment) attemptStatus(a *history.Attempt) engine.Status {
	switch {
	case a.Status == engine.Retrying:
		return engine.Failed
	case a.Status == engine.Running && !m.moving: // the run has crashed
		return engine.Cancelled
	}
	return a.Status
}

func (m *moment) progress(in engine.Instance) progress {
	t := m.run.Task(in)
	attempts := m.byInstance[in]
	p := progress{Status: m.standing(t)}
	switch {
	case t != nil:
		p.Visits, p.Attempt = t.Visit, t.Attempt
		p.Reason = message(t.Failure)
		p.Items = m.countItems(t)
	case len(attempts) > 0 && attempts[len(attempts)-1].Node == nil: // it ran before the run was restored
		last := attempts[len(attempts)-1]
		p.Status, p.Visits = last.Status, last.Visit
		p.Reason = message(last.Error)
	default:
		return p
	}
	var worked time.Duration
	for _, a := range attempts {
		worked += a.Worked(m.now)
		p.add(spendingOf(a.TotalUsage()))
		p.Model = cmp.Or(modelOf(a), p.Model)
		p.Reused += a.TotalReused()
	}
	p.Ms = worked.Milliseconds()
	p.Until = m.waitsUntil(in)
	return p
}

// waitsUntil returns when an instance's wait for a provider is to end, or one inside it. It
// returns 0 if there is none, or if the run has been left in mid-wait.
func (m *moment) waitsUntil(in engine.Instance) engine.Millis {
	if m.until == nil && (m.moving || m.run.Status == engine.Interrupted) {
		m.until = map[engine.Instance]engine.Millis{}
		for _, w := range m.run.Waits() {
			for _, waiting := range w.Instances {
				for _, around := range enclosing(waiting) {
					m.until[around] = w.Until
				}
			}
		}
	}
	return m.until[in]
}

// modelOf returns the model that answered an attempt or, for a forEach of agents, each that answered an item.
func modelOf(a *history.Attempt) string {
	if !a.Holds() || a.Node.Graph != nil {
		return a.Model
	}
	var models []string
	for _, item := range a.Parts {
		if item.Model != "" && !slices.Contains(models, item.Model) {
			models = append(models, item.Model)
		}
	}
	return strings.Join(models, ", ")
}

func message(f *engine.Failure) string {
	if f == nil {
		return ""
	}
	return f.Message
}

// countItems counts the items of a forEach by status. It returns nil for any other task.
func (m *moment) countItems(t *engine.Task) map[engine.Status]int {
	if t == nil || t.Items() == 0 {
		return nil
	}
	counts := map[engine.Status]int{}
	for _, item := range t.Parts() {
		counts[m.standing(item)]++
	}
	return counts
}

// draw returns the run's picture, painted. A hidden node is a dot, unless it needs attention.
func (m *moment) draw(l *layouts, open []string) *picture {
	p := l.picture(m.run.Graph, folding{open: open})
	gates := m.run.Gates()
	var revealed []engine.Instance
	for _, b := range p.Boxes {
		if b.Kind != diagram.Dot || b.Opened != "" {
			continue
		}
		asks := slices.ContainsFunc(gates, func(g engine.Gate) bool { return b.at.Contains(g.Instance) })
		if asks || report.NeedsAttention(m.status(m.run.Task(b.at))) {
			revealed = append(revealed, b.at)
		}
	}
	if revealed != nil {
		p = l.picture(m.run.Graph, folding{open: open, revealed: revealed})
	}
	m.paintBoxes(p)
	m.paintLinks(p)
	return p
}

func (m *moment) paintBoxes(p *picture) {
	streams := gather(m.streams(""))
	for i := range p.Boxes {
		b := &p.Boxes[i]
		if b.at == "" {
			continue
		}
		b.progress = m.progress(b.at)
		b.Reason = safe.Brief(b.Reason, 200)
		stream, speaks := streams[b.at]
		if !speaks || b.Status.Ended() {
			continue
		}
		b.Chars = stream.Chars
		b.Doing = strings.Join(strings.Fields(stream.Text), " ")
		if b.Doing == "" && stream.Tool != "" {
			b.Doing = "using " + stream.Tool
		}
	}
}

func (m *moment) paintLinks(p *picture) {
	implicit := app.ImplicitEdges(m.run)
	for i := range p.Links {
		l := &p.Links[i]
		from, to := &p.Boxes[l.From], &p.Boxes[l.To]
		l.Taken = m.taken(l, from, to)
		l.Implicit = implicit[[2]engine.Instance{from.at, to.at}]
		working := from.Status == engine.Running || from.Status == engine.Retrying
		l.Active = working && from.Opened == "" && l.Kind != diagram.OnError
		if l.Taken == 0 {
			continue
		}
		if to.Kind == diagram.End && m.ended(to.scope) {
			to.Status = engine.Completed
		}
		if from.at == "" {
			from.Status = engine.Completed
		}
	}
}

// ended reports whether the graph that an instance runs has completed.
func (m *moment) ended(scope engine.Instance) bool {
	if scope == "" {
		return m.run.Status == engine.Completed
	}
	return m.status(m.run.Task(scope)) == engine.Completed
}

// gather adds each stream to those of the instances around it.
func gather(streams map[engine.Instance]control.Stream) map[engine.Instance]control.Stream {
	all := map[engine.Instance]control.Stream{}
	for _, in := range slices.Sorted(maps.Keys(streams)) {
		s := streams[in]
		for _, outer := range enclosing(in) {
			sum := all[outer]
			sum.Text = cmp.Or(sum.Text, s.Text)
			sum.Tool = cmp.Or(sum.Tool, s.Tool)
			sum.Chars += s.Chars
			all[outer] = sum
		}
	}
	return all
}

// taken counts the times that the run followed a link.
func (m *moment) taken(l *link, from, to *box) int {
	source := from.at
	switch {
	case from.Kind == diagram.Start || from.Opened != "":
		if to.at != "" && to.Status != pending {
			return 1
		}
		return 0
	case from.Kind == diagram.Join:
		fired := m.ways[way{from.scope, byBarrier - from.edge.Index}]
		if fired == 0 && m.isReady(from.scope) && to.Status != pending && to.Status != engine.Skipped {
			return 1 // a ready graph records no joins
		}
		return fired
	case from.Kind == diagram.End: // of a subgraph, so the link is its node's
		source = from.scope
		if source.IsItem() {
			source = source.Outer()
		}
	}
	switch {
	case l.Kind == diagram.OnError && !from.stops: // a fail node goes its one way when it commits
		return m.ways[way{source, engine.ErrorCase}]
	case l.Kind == diagram.Conditional:
		return m.ways[way{source, l.Case}]
	case from.Status == engine.Skipped || to.Status == engine.Skipped:
		return 0
	}
	return m.ways[way{source, byEdges}]
}

func (m *moment) isReady(scope engine.Instance) bool {
	if scope == "" {
		return m.run.Graph.Ready
	}
	n := scope.NodeIn(m.run.Graph)
	return n != nil && n.Graph.Ready
}
