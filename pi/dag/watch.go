package dag

// This file follows a plan's run in the plan's own terms, for progress and for the trace.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
)

// deltaEvery is how long streaming text is gathered before it is passed on.
const deltaEvery = 120 * time.Millisecond

// A Notice is a moment in a plan's run, and a line of its trace.
type Notice struct {
	Time engine.Millis `json:"ts"`
	Run  string        `json:"run"`
	// Type is plan, wave_start, node_start, node_delta, violation, retry_start,
	// node_ok, node_failed, skip, wave_end, abort or done. Waves overlap: one
	// starts with its first subtask and ends with its last. A trace has no node_start.
	Type string `json:"t"`

	ID     string `json:"id,omitzero"` // of a subtask
	Wave   int    `json:"wave,omitzero"`
	Text   string `json:"text,omitzero"` // more of an answer, or for node_ok all of it
	Tool   string `json:"tool,omitzero"`
	Reason string `json:"reason,omitzero"`

	// Of plan.
	Subtasks []*Subtask `json:"nodes,omitempty"`
	Edges    []Edge     `json:"edges,omitempty"`
	Waves    [][]string `json:"waves,omitempty"`
	// Of done.
	Details *Details `json:"details,omitzero"`
}

// String returns the notice as progress for a person, or "" if it is not worth a line.
func (n Notice) String() string {
	switch n.Type {
	case "plan":
		lines := []string{
			count(len(n.Subtasks), "subtask") + ", " + count(len(n.Waves), "wave") + ", " + count(len(n.Edges), "edge"),
		}
		for _, e := range n.Edges {
			if e.Implicit {
				lines = append(lines,
					fmt.Sprintf("%s waits for %s, whose answer its prompt uses (implicit edge)", e.To, e.From))
			}
		}
		return strings.Join(lines, "\n")
	case "node_start":
		return n.ID + " started"
	case "retry_start":
		return n.ID + " is retried: " + n.Reason
	case "node_ok":
		return n.ID + " succeeded"
	case "node_failed":
		return n.ID + " failed: " + n.Reason
	case "skip":
		return n.ID + " skipped: " + n.Reason
	case "done":
		return n.Details.headline()
	}
	return ""
}

// A Watcher turns the events of one execution into notices. Give its methods to
// [engine.Options]. It does nothing for a run that carries out no plan.
type Watcher struct {
	// Notify, if set, is called with each notice, one at a time and from any goroutine.
	Notify func(Notice)
	// TraceDir, if set, is where the notices are added to <run id>.jsonl. A fault
	// in tracing is ignored.
	TraceDir string

	mu     sync.Mutex
	plan   *Plan
	run    string
	trace  *os.File
	begun  map[int]bool      // waves
	left   map[*Subtask]bool // that have not ended
	deltas map[*Subtask]*strings.Builder
}

// Observe is for [engine.Options.Observe].
func (w *Watcher) Observe(e *engine.Event, r *engine.Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Type == engine.RunStarted || e.Type == engine.RunResumed {
		w.begin(r)
	}
	if w.plan == nil {
		return
	}
	if e.Type == engine.RunEnded {
		w.end(r)
	}
	t, part := w.locate(e.Instance)
	if t == nil {
		return
	}
	if e.Type != engine.NodeSpent {
		w.flush(t)
	}
	switch {
	case e.Type == engine.NodeStarted && part == attemptNode:
		w.say(t, Notice{Type: "node_start"})
	case e.Type == engine.NodeFinished && part == judgeNode && e.Result().Truthy():
		w.say(t, Notice{Type: "violation", Reason: e.Result().Get("reason").Text()})
	case e.Type == engine.NodeStarted && part == retryNode:
		w.say(t, Notice{Type: "retry_start", Reason: t.part(r, judgeNode).Output.Get("reason").Text()})
	case part == "" && (e.Type == engine.NodeFinished || e.Type == engine.NodeFailed || e.Type == engine.NodeSkipped):
		w.reportEnd(t, r)
	}
}

// Progress is for [engine.Options.Progress].
func (w *Watcher) Progress(in engine.Instance, p engine.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t, _ := w.locate(in)
	if t == nil {
		return
	}
	if p.Text != "" {
		if w.deltas[t] == nil {
			w.deltas[t] = &strings.Builder{}
			time.AfterFunc(deltaEvery, func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.flush(t)
			})
		}
		w.deltas[t].WriteString(p.Text)
	}
	if p.Tool != "" {
		w.flush(t)
		w.say(t, Notice{Type: "node_delta", Tool: p.Tool})
	}
}

func (w *Watcher) begin(r *engine.Run) {
	w.plan = Of(r)
	w.run = r.ID
	if w.plan == nil {
		return
	}
	w.begun = map[int]bool{}
	w.left = map[*Subtask]bool{}
	w.deltas = map[*Subtask]*strings.Builder{}
	for _, t := range w.plan.Subtasks {
		w.left[t] = t.status(r) == Skipped
	}
	if w.TraceDir != "" && os.MkdirAll(w.TraceDir, 0o700) == nil {
		w.trace, _ = os.OpenFile(filepath.Join(w.TraceDir, filepath.Base(r.ID)+".jsonl"),
			os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	w.say(nil, Notice{Type: "plan", Subtasks: w.plan.Subtasks, Edges: w.plan.Edges, Waves: w.plan.Waves})
}

func (w *Watcher) end(r *engine.Run) {
	if r.Status == engine.Cancelled {
		w.say(nil, Notice{Type: "abort"})
	}
	for _, t := range w.plan.Subtasks {
		w.flush(t)
		if w.left[t] {
			w.reportEnd(t, r)
		}
	}
	w.say(nil, Notice{Type: "done", Details: new(w.plan.Result(r).Details)})
	_ = w.trace.Close() // which a nil file allows
	w.plan, w.trace = nil, nil
}

// locate returns the subtask that an instance belongs to, and the node inside it, if any.
func (w *Watcher) locate(in engine.Instance) (t *Subtask, part string) {
	levels := in.Segments()
	if w.plan == nil || len(levels) == 0 {
		return nil, ""
	}
	if len(levels) > 1 {
		part = levels[1].ID
	}
	i := slices.IndexFunc(w.plan.Subtasks, func(t *Subtask) bool { return t.Node == levels[0].ID })
	return w.plan.Subtasks[i], part
}

func (w *Watcher) reportEnd(t *Subtask, r *engine.Run) {
	o := t.outcome(r)
	types := map[string]string{OK: "node_ok", Failed: "node_failed", Skipped: "skip"}
	w.say(t, Notice{Type: types[o.Status], Text: o.answer, Reason: o.Failure + o.SkipReason})
	w.left[t] = false
	if !slices.ContainsFunc(w.plan.Subtasks, func(u *Subtask) bool { return u.Wave == t.Wave && w.left[u] }) {
		w.say(nil, Notice{Type: "wave_end", Wave: t.Wave})
	}
}

func (w *Watcher) flush(t *Subtask) {
	if text := w.deltas[t]; text != nil {
		delete(w.deltas, t)
		w.say(t, Notice{Type: "node_delta", Text: text.String()})
	}
}

// say passes on a notice, which is about t unless that is nil.
func (w *Watcher) say(t *Subtask, n Notice) {
	if t != nil {
		n.ID = t.ID
		n.Wave = t.Wave
		if !w.begun[t.Wave] {
			w.begun[t.Wave] = true
			w.say(nil, Notice{Type: "wave_start", Wave: t.Wave})
		}
	}
	n.Time = engine.At(time.Now())
	n.Run = w.run
	if w.trace != nil && n.Type != "node_start" {
		if line, err := json.Marshal(n, jsontext.AllowInvalidUTF8(true)); err == nil {
			_, _ = w.trace.Write(append(line, '\n'))
		}
	}
	if w.Notify != nil {
		w.Notify(n)
	}
}
