package viewer

// This file marks on a picture what a run has done.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/journal/control"
	"github.com/pi-graph/pigraph/pi/dag"
)

// pending is the status of a node that has not been scheduled.
const pending engine.Status = "pending"

// progress is how an instance stands. Time and money are of all its visits.
type progress struct {
	Status  engine.Status `json:"status,omitzero"`
	Visits  int           `json:"visits,omitzero"`
	Attempt int           `json:"attempt,omitzero"`
	Ms      int64         `json:"ms,omitzero"`
	CostUSD float64       `json:"costUsd,omitzero"`
	// Items counts those of a forEach by status.
	Items map[engine.Status]int `json:"items,omitzero"`
	Chars int                   `json:"chars,omitzero"`
	// Doing is the end of the live text, or the latest tool. Reason is why it did not succeed.
	Doing  string `json:"doing,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// status tells a task that is being worked on from one that was left so.
func (m *moment) status(t *engine.Task) engine.Status {
	switch {
	case t == nil:
		return pending
	case m.moving || t.Status != engine.Running && t.Status != engine.Retrying:
		return t.Status
	case m.run.Status == engine.Interrupted:
		return engine.Interrupted
	}
	return engine.Cancelled
}

func (m *moment) progress(in engine.Instance) progress {
	t := m.run.Task(in)
	p := progress{Status: m.status(t)}
	if earlier, ok := m.recalled[in]; ok && t == nil {
		return earlier
	} else if t == nil {
		return p
	}
	p.Visits, p.Attempt = t.Visit, t.Attempt
	if past := m.tallies[in]; past != nil {
		p.Ms, p.CostUSD = past.ms, past.usage.CostUSD
	}
	if s := m.open[in]; s != nil {
		p.Ms += m.until(s, m.now) - s.from
	}
	if t.Failure != nil {
		p.Reason = t.Failure.Message
	}
	if t.Items() > 0 {
		p.Items = map[engine.Status]int{}
		for _, item := range t.Parts() {
			p.Items[m.status(item)]++
		}
	}
	return p
}

// subtask returns what a task graph says of the node at an instance, or nil.
func (m *moment) subtask(in engine.Instance) (int, *dag.Subtask) {
	if m.plan != nil {
		for i, t := range m.plan.Subtasks {
			if engine.Instance("").Child(t.Node) == in {
				return i, t
			}
		}
	}
	return -1, nil
}

// judge puts progress in the terms of a task graph.
func (p *progress) judge(o dag.Outcome) {
	if p.Chars = o.Chars; o.Retried {
		p.Attempt = 2
	}
	switch {
	case p.Status == engine.Running && o.Retried:
		p.Status = engine.Retrying
	case p.Status == engine.Handled:
		p.Status, p.Reason = engine.Failed, o.Failure
	case p.Status == engine.Skipped:
		p.Reason = o.SkipReason
	}
}

func (m *moment) paint(p *picture) {
	var outcomes []dag.Outcome
	if m.plan != nil {
		outcomes = m.plan.Result(m.run).Details.Nodes
	}
	streams := gather(m.streams(""))
	for i := range p.Boxes {
		b := &p.Boxes[i]
		if b.Instance == "" {
			continue
		}
		b.progress = m.progress(b.Instance)
		if i, t := m.subtask(b.Instance); t != nil {
			b.judge(outcomes[i])
		}
		if s, ok := streams[b.Instance]; ok && !b.Status.Settled() {
			b.Chars, b.Doing = s.Chars, strings.Join(strings.Fields(s.Text), " ")
			if b.Doing == "" && s.Tool != "" {
				b.Doing = "using " + s.Tool
			}
		}
		b.Reason = safe.Brief(b.Reason, 200)
	}
	for i := range p.Links {
		l := &p.Links[i]
		from, to := &p.Boxes[l.From], &p.Boxes[l.To]
		l.Taken = m.taken(l, from, to)
		works := func(b *box) bool { return b.Status == engine.Running || b.Status == engine.Retrying }
		l.Active = works(from) && from.Opened == "" && l.Kind != diagram.OnError
		if to.Kind == diagram.End && l.Taken > 0 && m.ended(to.scope) {
			to.Status = engine.Completed
		}
		if from.Instance == "" && l.Taken > 0 {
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
		for outer := range enclosing(in) {
			sum := all[outer]
			all[outer] = control.Stream{Text: cmp.Or(sum.Text, s.Text), Tool: cmp.Or(sum.Tool, s.Tool), Chars: sum.Chars + s.Chars}
		}
	}
	return all
}

// taken counts the times that the run followed a link.
func (m *moment) taken(l *link, from, to *box) int {
	source := from.Instance
	switch {
	case from.Kind == diagram.Start || from.Opened != "":
		if to.Instance != "" && to.Status != pending {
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
		levels := slices.Collect(enclosing(from.scope))
		if source = from.scope; from.scope.Segments()[len(from.scope.Segments())-1].Index >= 0 {
			source = levels[len(levels)-2]
		}
	}
	switch {
	case l.Kind == diagram.OnError:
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
	n := nodeAt(m.run.Graph, scope)
	return n != nil && n.Graph.Ready
}

// nodeAt returns the node of an instance, which need not have run, or nil.
func nodeAt(g *ir.Graph, in engine.Instance) (n *ir.Node) {
	for _, level := range in.Segments() {
		if g == nil {
			return nil
		}
		if n = g.Node(level.ID); n == nil {
			return nil
		}
		g = n.Graph
	}
	return n
}
