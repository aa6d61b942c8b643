package machine

// This file converts between a run and its snapshot.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// history is a ring of the newest outcomes in the root graph.
type history struct {
	entries []pastVisit
	oldest  int
}

type pastVisit struct {
	event.HistoryEntry // without its times, which are spelt only when asked for
	started, ended     event.Millis
}

const historyLength = 1000

func (h *history) add(t *Task, now event.Millis) {
	if t.outer() != nil {
		return
	}
	entry := event.HistoryEntry{Step: t.scope.step, NodeID: t.Node.ID, Status: t.Status, Attempts: t.Attempt, Usage: t.Usage}
	if t.scope.graph.Ready {
		entry.Step++ // the step that it is about to be
	}
	if t.Failure != nil {
		entry.Status, entry.Error = event.Failed, t.Failure.Message
	}
	h.push(pastVisit{entry, t.Started, now})
}

func (h *history) push(v pastVisit) {
	if len(h.entries) < historyLength {
		h.entries = append(h.entries, v)
		return
	}
	h.entries[h.oldest], h.oldest = v, (h.oldest+1)%historyLength
}

// Snapshot returns the run as its mirror shows it.
func (r *Run) Snapshot() *event.Snapshot {
	root := r.root
	s := &event.Snapshot{
		Version: 2, RunID: r.ID, GraphName: r.Graph.Name, GraphHash: r.Graph.Hash(), GraphSource: r.Info.Source,
		Status: r.Status, CreatedAt: r.Created.String(), UpdatedAt: r.Updated.String(), StartedAt: r.Created.String(),
		ActiveTimeMs: r.Active.Milliseconds(), Step: root.step, NodeRuns: root.nodeRuns, State: r.State(),
		Pending: append([]string{}, root.pending...), CompletionCounts: maps.Clone(root.completions),
		BarrierConsumed: map[string]map[string]int{}, Usage: r.Usage, History: []event.HistoryEntry{},
		Threads: map[string]event.ThreadRecord{}, Rehearsal: r.Info.Rehearsal(), Gaps: r.Gaps(),
	}
	if r.Status != event.Running && r.Status != event.Interrupted {
		s.EndedAt = s.UpdatedAt
	}
	if r.Failure != nil {
		s.Error = r.Failure.Message
	}
	for _, v := range slices.Concat(r.history.entries[r.history.oldest:], r.history.entries[:r.history.oldest]) {
		v.StartedAt, v.EndedAt, v.Step = v.started.String(), v.ended.String(), min(v.Step, s.Step)
		s.History = append(s.History, v.HistoryEntry)
	}
	for key, t := range root.threads {
		if t.ID != "" {
			s.Threads[key] = event.ThreadRecord{Key: key, SessionID: t.ID}
		}
	}
	for _, e := range r.Graph.Edges {
		consumed := map[string]int{}
		for _, id := range e.From {
			if n := root.completions[id] - root.arrived[e][id]; n > 0 && e.IsBarrier() {
				consumed[id] = n
			}
		}
		if len(consumed) > 0 {
			s.BarrierConsumed[strconv.Itoa(e.Index)] = consumed
		}
	}
	if tasks := slices.DeleteFunc(slices.Clone(root.tasks), func(t *Task) bool { return t.committed }); len(tasks) > 0 {
		s.InFlight = inFlight(root.step, tasks)
	}
	if gates := r.gateTasks(); r.Status == event.Interrupted {
		outermost, g := gates[0].Instance.Segments()[0], gates[0].Gate
		s.Interrupt = &event.InterruptRecord{NodeID: outermost.ID, Kind: g.Kind, Prompt: g.Prompt, Options: g.Options, CreatedAt: g.CreatedAt}
	}
	return s
}

func inFlight(step int, tasks []*Task) *event.InFlight {
	f := &event.InFlight{Step: step, Unresolved: []string{}, Completed: map[string]event.NodeRecord{}}
	for _, t := range tasks {
		id := t.Node.ID
		if f.Scheduled = append(f.Scheduled, id); !t.Status.Settled() || t.Status == event.Failed {
			f.Unresolved = append(f.Unresolved, id)
			continue
		}
		record := event.NodeRecord{
			Kind: "success", Writes: []event.WriteRecord{}, Output: t.Output, Usage: t.Usage, Attempts: t.Attempt,
			StartedAt: t.Started.String(), EndedAt: t.Ended.String(),
		}
		if t.Status == event.Handled {
			record.Next = t.Node.OnError.To
		}
		for _, w := range t.Writes {
			record.Writes = append(record.Writes, event.WriteRecord{Path: w.Path, Value: w.Value, NodeID: id, Mode: cmp.Or(string(w.Mode), "reduce")})
			if t.Node.Type == ir.SetNode && t.Status == event.Completed {
				record.Output = record.Output.Or(state.Object()).With(w.Path.String(), w.Value)
			}
		}
		f.Completed[id] = record
	}
	return f
}

// millis reads a time that has been checked.
func millis(text string) event.Millis {
	m, _ := event.ParseMillis(text)
	return m
}

func (r *Run) restore(s *event.Snapshot) error {
	if err := s.Check(); err != nil {
		return err
	}
	root := r.root
	r.Status, r.Usage, r.Created = s.Status, s.Usage, millis(s.CreatedAt)
	r.Active = time.Duration(s.ActiveTimeMs) * time.Millisecond
	root.state, root.step, root.nodeRuns, root.pending = s.State, s.Step, s.NodeRuns, nil
	maps.Copy(root.completions, s.CompletionCounts)
	for id, n := range s.CompletionCounts {
		r.tries[event.Instance("").Child(id)] = n
	}
	for key, t := range s.Threads {
		root.setThread(key, thread{Conversation: event.Conversation{ID: t.SessionID, Bytes: t.Bytes}})
	}
	for _, h := range s.History {
		r.history.push(pastVisit{h, millis(h.StartedAt), millis(h.EndedAt)})
	}
	// A barrier fires as soon as it can, so the counts tell what it has consumed.
	for _, e := range r.Graph.Edges {
		for id, times := range unconsumed(e, s.CompletionCounts) {
			root.arrive(e, id, times)
		}
	}
	var due targets
	if s.InFlight != nil {
		due.add(s.InFlight.Scheduled)
	} else {
		due.add(s.Pending)
		root.pending = due.ids
	}
	for _, id := range due.ids {
		if r.Graph.Node(id) == nil || r.Graph.Ready {
			return event.Failf(event.CodeGraphChanged, "the run cannot carry on with this graph: it has no step with node %q", id)
		}
		if s.InFlight != nil {
			r.restoreTask(root.addTask(r.Graph.Node(id)), s)
		}
	}
	r.restoreGaps(s)
	switch s.Status {
	case event.Failed:
		r.Failure = &event.Failure{Code: "RUN_FAILED", Message: s.Error}
	case event.Running, event.Interrupted:
		r.Status = r.restingStatus()
	}
	return nil
}

func (r *Run) restoreTask(t *Task, s *event.Snapshot) {
	if record, done := s.InFlight.Completed[t.Node.ID]; done {
		t.Attempt, t.Usage, t.Output = record.Attempts, record.Usage, record.Output
		t.Started, t.Ended = millis(record.StartedAt), millis(record.EndedAt)
		for _, w := range record.Writes {
			switch mode := ir.WriteMode(w.Mode); mode {
			case ir.Unset:
				t.Writes = append(t.Writes, event.Write{Path: w.Path, Mode: mode})
			case ir.Overwrite:
				t.Writes = append(t.Writes, event.Write{Path: w.Path, Mode: mode, Value: w.Value})
			default:
				t.Writes = append(t.Writes, event.Write{Path: w.Path, Value: w.Value})
			}
		}
		r.setStatus(t, event.Completed)
		wroteError := t.Node.OnError.Strategy == ir.Continue && !t.Node.OnError.Output.Equal(t.Node.Output) &&
			len(t.Writes) == 1 && t.Writes[0].Path.Equal(t.Node.OnError.Output)
		if len(record.Next) > 0 || wroteError {
			t.Status, t.Failure = event.Handled, &event.Failure{Code: "NODE_FAILED", Message: "the node failed before the run was restored"}
		}
	} else if s.Status == event.Interrupted && t.Node.Type == ir.HumanNode {
		r.tries[t.Instance]++
		t.Attempt, t.try, t.Started = 1, r.tries[t.Instance], millis(s.Interrupt.CreatedAt)
		t.Gate = newGate(t, t.try, s.State, t.Started)
		r.setStatus(t, event.Interrupted)
		r.gates[t] = len(r.gates) - len(s.InFlight.Scheduled) // in scheduled order, before any later gate
	}
}

// restoreGaps finds the failures that were passed over before a snapshot was taken. Each has left
// its record in the state, and the history shows whether its node has succeeded since.
func (r *Run) restoreGaps(s *event.Snapshot) {
	failed := map[string]bool{}
	recovered := map[string]bool{}
	for _, h := range s.History {
		failed[h.NodeID] = failed[h.NodeID] || h.Status == event.Failed
		recovered[h.NodeID] = failed[h.NodeID] && h.Status == event.Completed
	}
	for _, n := range r.Graph.Nodes {
		if n.OnError.Strategy == ir.Fail || s.CompletionCounts[n.ID] == 0 || recovered[n.ID] {
			continue
		}
		if record := s.State.Lookup(n.OnError.Output); record.Get("code").Exists() {
			failure := &event.Failure{Code: record.Get("code").Text(), Message: record.Get("message").Text()}
			t := &Task{Instance: event.Instance("").Child(n.ID), Node: n, Status: event.Handled, Failure: failure, scope: r.root}
			r.root.gaps.add(gapsOf([]*Task{t}))
		}
	}
}
