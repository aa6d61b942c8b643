package machine

// This file finds the work that is missing from a completed run.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Gaps returns the work that the run lacks, once it has completed. A failure is
// no gap if its node later succeeded on an equal item, or its error path was unset.
func (r *Run) Gaps() []event.Gap {
	if r.Status != event.Completed {
		return nil
	}
	var gaps []event.Gap
	for _, g := range r.root.finalGaps() {
		gaps = append(gaps, g.Gap)
	}
	return gaps
}

// Gaps returns the work that is missing from the items or the subgraph of a task that has completed.
func (t *Task) Gaps() []event.Gap {
	if t.Status != event.Completed || t.child == nil && t.items == nil {
		return nil
	}
	var gaps []event.Gap
	for _, g := range gapsOf([]*Task{t}) {
		gaps = append(gaps, g.Gap)
	}
	return gaps
}

// Succeeded reports whether the run has completed, is not flagged, and has no gap but those that its graph allows.
func (r *Run) Succeeded() bool {
	lacksWork := slices.ContainsFunc(r.Gaps(), func(g event.Gap) bool { return !g.Allowed })
	return r.Status == event.Completed && !r.flagged && !lacksWork
}

// An openGap is a gap that later work may still fill.
type openGap struct {
	event.Gap
	// work is the same for a later try of the same node on equal items. See [workKey].
	work string
	// record is where the failure is written in the scope that holds the gap, or nil.
	record state.Path
	// number orders the gaps of a scope.
	number int
	// step is the step of that scope which left the gap.
	step int
}

// A gapList holds the open gaps of a scope's committed steps. The zero value is empty.
type gapList struct {
	byWork map[string][]openGap
	// records has the record of each key of byWork that has one.
	records map[string]state.Path
	added   int
}

func (l *gapList) add(gaps []openGap, step int) {
	for _, g := range gaps {
		if l.byWork == nil {
			l.byWork = map[string][]openGap{}
			l.records = map[string]state.Path{}
		}
		l.added++
		g.number = l.added
		g.step = step
		l.byWork[g.work] = append(l.byWork[g.work], g)
		if g.record != nil {
			l.records[g.work] = g.record
		}
	}
}

func (l *gapList) remove(work string) {
	delete(l.byWork, work)
	delete(l.records, work)
}

// removeUnset removes the failures whose records are gone from a state.
func (l *gapList) removeUnset(v state.Value) {
	for work, record := range l.records {
		if !v.Lookup(record).Exists() {
			l.remove(work)
		}
	}
}

// forgetOverwritten forgets the records that the failure of another node replaces. To unset
// such a path later says nothing about the earlier failure.
func (l *gapList) forgetOverwritten(tasks []*Task) {
	for _, t := range tasks {
		if t.Status != event.Handled || t.scope.graph.Reducers[t.Node.OnError.Output.String()] != "" {
			continue
		}
		maps.DeleteFunc(l.records, func(work string, record state.Path) bool {
			return record.Equal(t.Node.OnError.Output) && l.byWork[work][0].NodeID != t.Node.ID
		})
	}
}

// removeSucceeded removes the gaps that tasks have filled, themselves or with their parts.
func (l *gapList) removeSucceeded(tasks []*Task) {
	for _, t := range tasks {
		if len(l.byWork) > 0 && t.Status == event.Completed {
			l.remove(t.workKey())
			l.removeSucceeded(t.Parts())
		}
	}
}

// commit brings the list up to date with a step, whose tasks turn the state before into after.
// A success fills only the gaps of earlier steps, so that equal items of one forEach stay apart.
func (l *gapList) commit(step int, tasks []*Task, before, after state.Value) {
	opened := gapsOf(tasks)
	if len(opened) == 0 && len(l.byWork) == 0 {
		return
	}
	l.removeUnset(before) // a fork may have edited it
	l.removeSucceeded(tasks)
	l.forgetOverwritten(tasks)
	l.add(opened, step)
	l.removeUnset(after)
}

func (l *gapList) clone() gapList {
	return gapList{byWork: maps.Clone(l.byWork), records: maps.Clone(l.records), added: l.added}
}

func (l *gapList) sorted() []openGap {
	var all []openGap
	for _, gaps := range l.byWork {
		all = append(all, gaps...)
	}
	slices.SortFunc(all, func(a, b openGap) int { return cmp.Compare(a.number, b.number) })
	return all
}

// workKey names a node of the graph that owner runs. Unlike an instance, it has
// the items around the node in place of their positions.
func workKey(owner *Task, id string) string {
	if owner == nil {
		return strconv.Quote(id)
	}
	return owner.workKey() + strconv.Quote(id)
}

func (t *Task) workKey() string {
	key := workKey(t.scope.owner, t.Node.ID)
	if t.each != nil {
		key += t.Item().Hash()
	}
	return key
}

// Item returns the item of the innermost forEach around t, which may be nil.
func (t *Task) Item() state.Value {
	item, _ := t.itemAndList()
	return item
}

// itemAndList returns [Task.Item], and the list that it is from.
func (t *Task) itemAndList() (item, list state.Value) {
	for ; t != nil; t = t.outer() {
		if t.each != nil {
			return t.each.list.Index(t.index), t.each.list
		}
	}
	return item, list
}

// gapsOf returns the gaps that tasks leave once they have ended.
func gapsOf(tasks []*Task) []openGap {
	var gaps []openGap
	for _, t := range tasks {
		switch {
		case t.Status == event.Handled && !hasHandler(t.Node):
			gaps = append(gaps, t.failureGaps()...)
		case t.Status != event.Completed:
		case t.child != nil:
			gaps = append(gaps, t.child.finalGaps()...)
		default:
			gaps = append(gaps, gapsOf(t.items)...)
		}
	}
	return gaps
}

// hasHandler reports whether a node's failure is routed to another node.
func hasHandler(n *ir.Node) bool {
	return n.OnError.Strategy == ir.RouteTo && slices.ContainsFunc(n.OnError.To, isNode)
}

func isNode(id string) bool { return id != ir.End }

// failureGaps returns the gap of a failed task. A forEach has one for each item that failed it.
func (t *Task) failureGaps() []openGap {
	failed := slices.DeleteFunc(slices.Clone(t.items), func(item *Task) bool { return item.Status != event.Failed })
	if len(failed) == 0 {
		failed = []*Task{t}
	}
	var record state.Path
	if t.each == nil { // an item's failure is written in its place in the list
		record = t.Node.OnError.Output
	}
	var gaps []openGap
	for _, part := range failed {
		gap := event.Gap{
			Kind:     event.FailureGap,
			Instance: part.Instance,
			NodeID:   part.Node.ID,
			Code:     part.Failure.Code,
			Message:  part.Failure.Message,
			Item:     part.Item(),
		}
		gaps = append(gaps, openGap{Gap: gap, work: part.workKey(), record: record})
	}
	return gaps
}

// finalGaps returns the gaps of a graph that has finished, as the graph around it sees them.
func (s *scope) finalGaps() []openGap {
	list := s.gaps
	if s.graph.Ready {
		list.add(gapsOf(s.latest()), s.step)
	}
	if len(list.records) > 0 {
		list = list.clone()
		final, _ := s.committed() // a graph finishes only once this has been checked
		list.removeUnset(final)
	}
	gaps := append(list.sorted(), s.joinGaps()...)
	for i := range gaps {
		gaps[i].record = nil
		gaps[i].Allowed = gaps[i].Allowed || s.graph.Result.AllowGaps
	}
	return gaps
}

func (s *scope) joinGaps() []openGap {
	var gaps []openGap
	for _, j := range s.waitingJoins() {
		i := slices.IndexFunc(j.targets, func(id string) bool { return isNode(id) && s.completions[id] == 0 })
		if i < 0 {
			continue
		}
		target := j.targets[i]
		gap := event.Gap{
			Kind:     event.JoinGap,
			Instance: s.instance().Child(target),
			NodeID:   target,
			Code:     WarnJoinNotReached,
			Message:  fmt.Sprintf("it never ran, because its join still waits for %s", s.quoted(j.missing)),
			Item:     s.owner.Item(),
		}
		gaps = append(gaps, openGap{Gap: gap, work: workKey(s.owner, target)})
	}
	return gaps
}

// A waitingJoin is a join that some of its sources have arrived at, and others have not.
type waitingJoin struct {
	targets []string
	missing []string
}

func (s *scope) waitingJoins() []waitingJoin {
	var joins []waitingJoin
	add := func(targets, sources []string, hasArrived func(id string) bool) {
		missing := slices.DeleteFunc(slices.Clone(sources), hasArrived)
		if len(missing) > 0 && len(missing) < len(sources) {
			joins = append(joins, waitingJoin{targets: targets, missing: missing})
		}
	}
	if s.graph.Ready {
		for _, n := range s.graph.Nodes {
			if s.last[n.ID] == nil {
				add([]string{n.ID}, predecessors(n), func(id string) bool { return s.completions[id] > 0 })
			}
		}
		return joins
	}
	for _, e := range s.graph.Edges {
		if arrived := s.arrived[e]; arrived != nil && !e.Active {
			add(e.To, e.From, func(id string) bool { return arrived[id] > 0 })
		}
	}
	return joins
}

// quoted lists the instances of some of the scope's nodes.
func (s *scope) quoted(ids []string) string {
	var names []string
	for _, id := range ids {
		names = append(names, strconv.Quote(string(s.instance().Child(id))))
	}
	return abridge(names, ", ")
}

func predecessors(n *ir.Node) []string {
	var sources targets
	for _, e := range n.In {
		sources.add(e.From)
	}
	return sources.ids
}
