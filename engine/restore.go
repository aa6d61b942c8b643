package engine

// This file converts between a run and its snapshot.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// history is a ring of the newest outcomes in the root graph.
type history struct {
	entries []pastVisit
	oldest  int
}

type pastVisit struct {
	HistoryEntry   // without its times, which are spelt only when asked for
	started, ended Millis
}

const historyLength = 1000

func (h *history) add(t *Task, now Millis) {
	if t.outer() != nil {
		return
	}
	entry := HistoryEntry{Step: t.scope.step, NodeID: t.Node.ID, Status: t.Status, Attempts: t.Attempt, Usage: t.Usage}
	if t.scope.graph.Ready {
		entry.Step++ // the step that it is about to be
	}
	if t.Failure != nil {
		entry.Status, entry.Error = Failed, t.Failure.Message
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
func (r *Run) Snapshot() *Snapshot {
	root := r.root
	s := &Snapshot{
		Version: 2, RunID: r.ID, GraphName: r.Graph.Name, GraphHash: r.Graph.Hash(), GraphSource: r.Info.Source,
		Status: r.Status, CreatedAt: r.Created.String(), UpdatedAt: r.Updated.String(), StartedAt: r.Created.String(),
		ActiveTimeMs: r.Active.Milliseconds(), Step: root.step, NodeRuns: root.nodeRuns, State: r.State(),
		Pending: append([]string{}, root.pending...), CompletionCounts: maps.Clone(root.completions),
		BarrierConsumed: map[string]map[string]int{}, Usage: r.Usage, History: []HistoryEntry{},
		Threads: map[string]ThreadRecord{}, Rehearsal: r.Info.Rehearsal(), Gaps: r.Gaps(),
	}
	if r.Status != Running && r.Status != Interrupted {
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
			s.Threads[key] = ThreadRecord{Key: key, SessionID: t.ID}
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
	if gates := r.gateTasks(); r.Status == Interrupted {
		outermost, g := gates[0].Instance.Segments()[0], gates[0].Gate
		s.Interrupt = &InterruptRecord{outermost.ID, g.Kind, g.Prompt, g.Options, g.CreatedAt}
	}
	return s
}

func inFlight(step int, tasks []*Task) *InFlight {
	f := &InFlight{Step: step, Unresolved: []string{}, Completed: map[string]NodeRecord{}}
	for _, t := range tasks {
		id := t.Node.ID
		if f.Scheduled = append(f.Scheduled, id); !t.Status.Settled() || t.Status == Failed {
			f.Unresolved = append(f.Unresolved, id)
			continue
		}
		record := NodeRecord{
			Kind: "success", Writes: []WriteRecord{}, Output: t.Output, Usage: t.Usage, Attempts: t.Attempt,
			StartedAt: t.Started.String(), EndedAt: t.Ended.String(),
		}
		if t.Status == Handled {
			record.Next = t.Node.OnError.To
		}
		for _, w := range t.Writes {
			record.Writes = append(record.Writes, WriteRecord{w.Path, w.Value, id, cmp.Or(string(w.Mode), "reduce")})
			if t.Node.Type == ir.SetNode && t.Status == Completed {
				record.Output = record.Output.Or(state.Object()).With(w.Path.String(), w.Value)
			}
		}
		f.Completed[id] = record
	}
	return f
}

func parseMillis(text string) (Millis, error) {
	t, err := time.Parse(time.RFC3339, text)
	return At(t), err
}

// millis reads a time that has been checked.
func millis(text string) Millis {
	m, _ := parseMillis(text)
	return m
}

// Check reports the first way in which the snapshot contradicts itself.
func (s *Snapshot) Check() (err error) {
	require := func(ok bool, format string, args ...any) {
		if !ok && err == nil {
			err = fmt.Errorf(format, args...)
		}
	}
	times := func(where string, texts ...string) {
		for _, text := range texts {
			_, bad := parseMillis(text)
			require(bad == nil, "%s has %q for a time", where, text)
		}
	}
	require(s.Version == 2, "version is %d, not 2", s.Version)
	require(s.RunID != "" && s.GraphName != "" && s.GraphHash != "", "runId, graphName or graphHash is empty")
	require(slices.Contains([]Status{Running, Completed, Failed, Interrupted, Cancelled}, s.Status), "status %q is unknown", s.Status)
	times("the run", s.CreatedAt, s.UpdatedAt, s.StartedAt, cmp.Or(s.EndedAt, s.UpdatedAt))
	require(s.ActiveTimeMs >= 0 && s.Step >= 0 && s.NodeRuns >= 0 && s.Usage.valid(), "a count is negative")
	require(s.State.Kind() == state.ObjectKind, "state is %s, not an object", s.State.Kind().Phrase())
	for id, n := range s.CompletionCounts {
		require(0 <= n && n <= s.Step, "completionCounts has %d for %q after %d steps", n, id, s.Step)
	}
	for key, consumed := range s.BarrierConsumed {
		for id, n := range consumed {
			require(0 <= n && n <= s.CompletionCounts[id], "barrier %q has consumed %d completions of %q", key, n, id)
		}
	}
	for i, h := range s.History {
		times(fmt.Sprintf("history[%d]", i), h.StartedAt, h.EndedAt)
		known := h.Status == Completed || h.Status == Failed || h.Status == Interrupted || h.Status == Cancelled
		require(known && h.NodeID != "" && 0 <= h.Step && h.Step <= s.Step && h.Attempts >= 0 && h.Usage.valid(),
			"history[%d] has a bad node, step, status or count", i)
	}
	for key, t := range s.Threads {
		require(uuid.Validate(t.SessionID) == nil && len(t.SessionID) == 36, "thread %q has a sessionId that is no UUID", key)
	}
	require(s.Status != Completed || s.InFlight == nil && len(s.Pending) == 0, "a completed run has work left")
	require(s.Status != Interrupted || s.Interrupt != nil, "an interrupted run has no interrupt")
	if s.Interrupt != nil {
		times("interrupt", s.Interrupt.CreatedAt)
		require(s.InFlight != nil && slices.Contains(s.InFlight.Unresolved, s.Interrupt.NodeID), "the interrupt's node is not in flight")
	}
	if f := s.InFlight; f != nil {
		require(f.Step == s.Step, "inFlight is for step %d, not %d", f.Step, s.Step)
		parts := slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(f.Unresolved), maps.Keys(f.Completed))))
		scheduled := slices.Compact(slices.Sorted(slices.Values(f.Scheduled)))
		require(len(scheduled) > 0 && len(scheduled) == len(f.Scheduled) && slices.Equal(parts, scheduled),
			"each scheduled node must be either unresolved or completed")
		for id, record := range f.Completed {
			times("the result of "+id, record.StartedAt, record.EndedAt)
			require(record.Kind == "success" && record.Attempts >= 0 && record.Usage.valid(), "the result of %q is malformed", id)
			for _, w := range record.Writes {
				known := slices.Contains([]string{"", "reduce", "overwrite", "unset"}, w.Mode)
				require(known && len(w.Path) > 0 && (w.Mode == "unset" || w.Value.Exists()), "a write of %q is malformed", id)
			}
		}
	}
	return err
}

// Restore begins a run's events from a snapshot, and syncs them. files is where
// the run's threads already are. Whether g is the graph that the snapshot was
// taken of is the caller's to judge.
func Restore(s *Snapshot, g *ir.Graph, info Info, store Store, files Files) (*Run, error) {
	if s.Rehearsal {
		return nil, errors.New("a rehearsal cannot be restored from its mirror")
	}
	sized := *s
	sized.Threads = map[string]ThreadRecord{}
	for key, t := range s.Threads {
		if t.InvocationCount != nil && *t.InvocationCount == 0 {
			continue
		}
		t.Bytes = 1 // so that a missing file is noticed when the thread is used
		if stat, err := os.Stat(filepath.Join(files.Dir(Threads), Conversation{ID: t.SessionID}.File())); err == nil {
			t.Bytes = max(stat.Size(), 1)
		}
		sized.Threads[key] = t
	}
	e := Event{Type: RunStarted, Time: At(time.Now()), Setup: &Setup{
		Format: Format, RunID: s.RunID, Graph: g.Doc, Input: s.State.Get("input"), Info: info, Snapshot: &sized,
		Artifacts: cmp.Or(s.copiedFrom(files.Dir(Artifacts)), files.Dir(Artifacts)),
	}}
	r := &Run{Graph: g}
	if err := r.start(&e); err != nil {
		return nil, err
	}
	r.Events, r.Updated = 1, e.Time
	r.Relocate(files.Dir(Artifacts))
	if err := store.Append([]Event{e}); err != nil {
		return nil, err
	}
	return r, store.Sync()
}

// copiedFrom returns the folder that the snapshot's references to artifacts name,
// if those have been copied to dir, and otherwise "".
func (s *Snapshot) copiedFrom(dir string) (old string) {
	var search func(v state.Value)
	search = func(v state.Value) {
		if uri := v.Get("uri").Text(); v.Get("kind").Text() == "artifact" && filepath.IsAbs(uri) {
			// The input may refer to an artifact of another run, with the same content.
			if _, err := os.Stat(filepath.Join(dir, filepath.Base(uri))); err == nil && filepath.Base(filepath.Dir(uri)) == filepath.Base(dir) {
				old = filepath.Dir(uri)
			}
		}
		for _, member := range v.Members() {
			search(member)
		}
		for _, item := range v.Items() {
			search(item)
		}
	}
	if search(s.State); s.InFlight != nil {
		for _, record := range s.InFlight.Completed {
			for _, w := range record.Writes {
				search(w.Value)
			}
		}
	}
	return old
}

func (r *Run) restore(s *Snapshot) error {
	if err := s.Check(); err != nil {
		return err
	}
	root := r.root
	r.Status, r.Usage, r.Created = s.Status, s.Usage, millis(s.CreatedAt)
	r.Active = time.Duration(s.ActiveTimeMs) * time.Millisecond
	root.state, root.step, root.nodeRuns, root.pending = s.State, s.Step, s.NodeRuns, nil
	maps.Copy(root.completions, s.CompletionCounts)
	for id, n := range s.CompletionCounts {
		r.tries[Instance("").Child(id)] = n
	}
	for key, t := range s.Threads {
		root.setThread(key, thread{Conversation: Conversation{t.SessionID, t.Bytes}})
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
			return Failf(CodeGraphChanged, "the run cannot carry on with this graph: it has no step with node %q", id)
		}
		if s.InFlight != nil {
			r.restoreTask(root.addTask(r.Graph.Node(id)), s)
		}
	}
	r.restoreGaps(s)
	switch s.Status {
	case Failed:
		r.Failure = &Failure{Code: "RUN_FAILED", Message: s.Error}
	case Running, Interrupted:
		r.Status = r.restingStatus()
	}
	return nil
}

func (r *Run) restoreTask(t *Task, s *Snapshot) {
	if record, done := s.InFlight.Completed[t.Node.ID]; done {
		t.Attempt, t.Usage, t.Output = record.Attempts, record.Usage, record.Output
		t.Started, t.Ended = millis(record.StartedAt), millis(record.EndedAt)
		for _, w := range record.Writes {
			switch mode := ir.WriteMode(w.Mode); mode {
			case ir.Unset:
				t.Writes = append(t.Writes, Write{Path: w.Path, Mode: mode})
			case ir.Overwrite:
				t.Writes = append(t.Writes, Write{Path: w.Path, Mode: mode, Value: w.Value})
			default:
				t.Writes = append(t.Writes, Write{Path: w.Path, Value: w.Value})
			}
		}
		r.setStatus(t, Completed)
		wroteError := t.Node.OnError.Strategy == ir.Continue && !t.Node.OnError.Output.Equal(t.Node.Output) &&
			len(t.Writes) == 1 && t.Writes[0].Path.Equal(t.Node.OnError.Output)
		if len(record.Next) > 0 || wroteError {
			t.Status, t.Failure = Handled, &Failure{Code: "NODE_FAILED", Message: "the node failed before the run was restored"}
		}
	} else if s.Status == Interrupted && t.Node.Type == ir.HumanNode {
		r.tries[t.Instance]++
		t.Attempt, t.try, t.Started = 1, r.tries[t.Instance], millis(s.Interrupt.CreatedAt)
		t.Gate = newGate(t, t.try, s.State, t.Started)
		r.setStatus(t, Interrupted)
		r.gates[t] = len(r.gates) - len(s.InFlight.Scheduled) // in scheduled order, before any later gate
	}
}

// restoreGaps finds the failures that were passed over before a snapshot was taken. Each has left
// its record in the state, and the history shows whether its node has succeeded since.
func (r *Run) restoreGaps(s *Snapshot) {
	failed := map[string]bool{}
	recovered := map[string]bool{}
	for _, h := range s.History {
		failed[h.NodeID] = failed[h.NodeID] || h.Status == Failed
		recovered[h.NodeID] = failed[h.NodeID] && h.Status == Completed
	}
	for _, n := range r.Graph.Nodes {
		if n.OnError.Strategy == ir.Fail || s.CompletionCounts[n.ID] == 0 || recovered[n.ID] {
			continue
		}
		if record := s.State.Lookup(n.OnError.Output); record.Get("code").Exists() {
			failure := &Failure{Code: record.Get("code").Text(), Message: record.Get("message").Text()}
			t := &Task{Instance: Instance("").Child(n.ID), Node: n, Status: Handled, Failure: failure, scope: r.root}
			r.root.gaps.add(gapsOf([]*Task{t}))
		}
	}
}
