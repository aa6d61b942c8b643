package viewer

// This file keeps what a run forgets: earlier visits and attempts, and the ways taken.

import (
	"iter"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A fold is a run after some of its events, with its past.
type fold struct {
	run     *engine.Run
	spans   []*span // in order of their start
	open    map[engine.Instance]*span
	tallies map[engine.Instance]*tally
	ways    map[way]int
	// scheduled holds the nodes of each graph's latest step.
	scheduled map[engine.Instance][]string
	// recalled is how nodes had ended in the mirror that the run was restored from.
	recalled map[engine.Instance]progress
}

// A span is one attempt, or a stretch of one that was cut off.
type span struct {
	instance             engine.Instance
	node                 *ir.Node
	holds                bool // other tasks: it is a forEach or a subgraph
	step, visit, attempt int
	status               engine.Status
	from, to             int64 // on the clock of [engine.Run.Active], in milliseconds
	usage                engine.Usage
	request              *engine.Request
	start, end           *engine.Event // either may be nil
	writes               []engine.Write
}

// A tally sums up all visits to an instance.
type tally struct {
	spans []*span
	ms    int64 // of the spans that have ended
	usage engine.Usage
}

// A way is a route's case, or with one of the cases below something else that leads on.
type way struct {
	from  engine.Instance
	index int
}

const (
	byEdges   = engine.ErrorCase - 1
	byBarrier = engine.ErrorCase - 2 // and downwards, by the index of the edge; from is the graph
)

func newFold(run *engine.Run) *fold {
	return &fold{
		run: run, open: map[engine.Instance]*span{}, tallies: map[engine.Instance]*tally{},
		ways: map[way]int{}, scheduled: map[engine.Instance][]string{},
	}
}

// enclosing yields the forEach and graph nodes around an instance, outermost first, and then itself.
func enclosing(in engine.Instance) iter.Seq[engine.Instance] {
	return func(yield func(engine.Instance) bool) {
		var at engine.Instance
		for _, level := range in.Segments() {
			if at = at.Child(level.ID); !yield(at) {
				return
			}
			if level.Index >= 0 {
				if at = at.Item(level.Index); !yield(at) {
					return
				}
			}
		}
	}
}

func (f *fold) tally(in engine.Instance) *tally {
	if f.tallies[in] == nil {
		f.tallies[in] = &tally{}
	}
	return f.tallies[in]
}

// observe notes an event that the run has just applied.
func (f *fold) observe(e *engine.Event) {
	switch e.Type {
	case engine.RunStarted:
		if e.Setup.Checkpoint != nil {
			f.recall(e.Setup.Checkpoint)
		}
	case engine.NodeStarted, engine.NodeExpanded:
		f.begin(e)
	case engine.NodeSpent:
		if s := f.open[e.Instance]; s != nil {
			s.usage = s.usage.Plus(*e.Usage)
		}
		for in := range enclosing(e.Instance) {
			t := f.tally(in)
			t.usage = t.usage.Plus(*e.Usage)
		}
	case engine.NodeFinished, engine.NodeFailed, engine.NodeSkipped, engine.NodeStopped:
		s, t := f.open[e.Instance], f.run.Task(e.Instance)
		if s == nil {
			s = f.begin(e)
		}
		if s.end, s.writes = e, t.Writes; t.Status == engine.Retrying {
			f.finish(s, engine.Failed)
		} else {
			f.finish(s, t.Status)
		}
	case engine.RunEnded, engine.RunResumed, engine.RunForked:
		for _, s := range f.open {
			if s.status == engine.Running && !s.holds || f.run.Task(s.instance) == nil {
				f.finish(s, engine.Cancelled)
			}
		}
	case engine.StepCommitted:
		f.commit(e)
	case engine.StepStarted:
		f.scheduled[e.Instance] = e.Nodes
	case engine.StepRescheduled:
		f.scheduled[e.Instance] = e.Next
		for _, id := range e.Nodes {
			f.giveUp(e.Instance.Child(id))
		}
	case engine.NodeReset:
		f.giveUp(e.Instance)
	}
}

// giveUp ends the open spans of an instance, and of those inside it.
func (f *fold) giveUp(in engine.Instance) {
	for open, s := range f.open {
		if slices.Contains(slices.Collect(enclosing(open)), in) {
			f.finish(s, engine.Cancelled)
		}
	}
}

func (f *fold) recall(c *engine.Checkpoint) {
	f.recalled = map[engine.Instance]progress{}
	for _, entry := range c.Visits {
		in := engine.Instance("").Child(entry.NodeID)
		t := f.tally(in)
		t.usage = t.usage.Plus(entry.Usage)
		f.recalled[in] = progress{Status: entry.Status, Visits: c.Completions[entry.NodeID], CostUSD: t.usage.CostUSD, Reason: entry.Error}
	}
}

func (f *fold) begin(e *engine.Event) *span {
	if cut := f.open[e.Instance]; cut != nil {
		f.finish(cut, engine.Cancelled)
	}
	t, past := f.run.Task(e.Instance), f.tally(e.Instance)
	s := &span{
		instance: e.Instance, node: t.Node, holds: t.Node.Graph != nil || e.Type == engine.NodeExpanded, status: t.Status,
		step: f.run.Step(), visit: t.Visit, attempt: t.Attempt, from: f.run.Active.Milliseconds(), request: e.Request,
	}
	if e.Type == engine.NodeStarted {
		s.start = e
	}
	if n := len(past.spans); n > 0 && e.Request != nil && e.Request.Continued {
		s.request = past.spans[n-1].request
	}
	f.spans, past.spans, f.open[e.Instance] = append(f.spans, s), append(past.spans, s), s
	return s
}

func (f *fold) finish(s *span, status engine.Status) {
	s.status, s.to = status, f.run.Active.Milliseconds()
	f.tally(s.instance).ms += s.to - s.from
	delete(f.open, s.instance)
}

func (f *fold) commit(e *engine.Event) {
	ids := e.Nodes
	if len(ids) == 0 {
		ids = f.scheduled[e.Instance]
	}
	for _, id := range ids {
		f.ways[way{e.Instance.Child(id), byEdges}]++
	}
	for _, taken := range e.Routes {
		from := e.Instance.Child(taken.From)
		if f.ways[way{from, taken.Case}]++; taken.Case == engine.ErrorCase {
			f.ways[way{from, byEdges}]--
		}
	}
	for _, edge := range e.Joins {
		f.ways[way{e.Instance, byBarrier - edge}]++
	}
}

// until returns where a span ends, which for an open one is now.
func (f *fold) until(s *span, now int64) int64 {
	if f.open[s.instance] == s {
		return max(now, s.from)
	}
	return s.to
}
