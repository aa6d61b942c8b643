package report

// This file folds a run's events into its audit trail.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Step is what happened in one step of the root graph.
type Step struct {
	Step int `json:"step"`
	// Committed is false for a last step whose writes have not reached the state.
	Committed  bool         `json:"committed"`
	StartedAt  string       `json:"startedAt"`
	DurationMs int64        `json:"durationMs"`
	Usage      engine.Usage `json:"usage"`
	// Notes tell of resumes, forks and edits.
	Notes  []string   `json:"notes,omitempty"`
	Nodes  []*Attempt `json:"nodes"`
	Routes []Route    `json:"routes,omitempty"`
	Next   []string   `json:"next,omitempty"`
}

// An Attempt is one try of a node, an item or a node of a subgraph.
type Attempt struct {
	Instance   engine.Instance `json:"instance"`
	Attempt    int             `json:"attempt"`
	Status     engine.Status   `json:"status"`
	DurationMs int64           `json:"durationMs"`
	Usage      engine.Usage    `json:"usage"`
	Writes     []engine.Write  `json:"writes,omitempty"`
	AnsweredBy string          `json:"answeredBy,omitzero"`
	Error      *engine.Failure `json:"error,omitzero"`

	order   int
	started engine.Millis
}

// A Route is a way that was taken, and the reason.
type Route struct {
	From engine.Instance `json:"from"`
	To   []string        `json:"to"`
	Why  string          `json:"why"`
}

// A History gathers steps from events. The zero History is ready for use.
type History struct {
	steps []*Step
	open  map[engine.Instance]*Attempt
	// What has not been committed, by the root node that it belongs to.
	attempts  map[string][]*Attempt
	routes    map[string][]Route
	notes     []string
	count     int
	committed int
	last      engine.Millis
}

// Observe adds an event, which r has just applied.
func (h *History) Observe(e *engine.Event, r *engine.Run) {
	if h.open == nil {
		h.open, h.attempts, h.routes = map[engine.Instance]*Attempt{}, map[string][]*Attempt{}, map[string][]Route{}
	}
	h.last = e.Time
	switch e.Type {
	case engine.RunStarted:
		if e.Setup.Checkpoint != nil {
			h.Recall(e.Setup.Checkpoint)
			h.notes = append(h.notes, "restored from a mirror, which has no writes or routes of the earlier steps")
		}
	case engine.RunResumed, engine.RunForked:
		h.notes = append(h.notes, setupNote(e, r))
		for in := range h.open {
			if r.Task(in) == nil { // the new graph lacks its node
				h.giveUp(in)
			}
		}
	case engine.NodeStarted:
		a := h.attempt(e)
		if a.Attempt, a.Status = max(e.Attempt, 1), engine.Running; e.Gate != nil {
			a.Status = engine.Interrupted
		}
	case engine.NodeSpent:
		a := h.attempt(e)
		a.Usage = a.Usage.Plus(*e.Usage)
	case engine.NodeStopped:
		h.attempt(e).Status = engine.Cancelled
	case engine.NodeFinished:
		h.end(e, r, engine.Completed)
	case engine.NodeFailed:
		h.end(e, r, e.Then)
	case engine.NodeSkipped:
		h.end(e, r, engine.Skipped)
	case engine.StepCommitted:
		h.commit(e, r)
	case engine.NodeReset:
		h.giveUp(e.Instance)
	case engine.StepRescheduled:
		for _, id := range e.Nodes {
			h.giveUp(e.Instance.Child(id))
		}
	}
}

// giveUp ends the open attempts of an instance, and of those inside it.
func (h *History) giveUp(in engine.Instance) {
	for open, a := range h.open {
		rest, inside := strings.CutPrefix(string(open), string(in))
		if inside && (rest == "" || rest[0] == '/' || rest[0] == '[') {
			a.Status = engine.Cancelled
			delete(h.open, open)
		}
	}
}

// Recall adds the steps that a checkpoint tells of.
func (h *History) Recall(c *engine.Checkpoint) {
	var step *Step
	var started engine.Millis
	for _, entry := range c.Visits {
		if step == nil || step.Step != entry.Step {
			step = &Step{Step: entry.Step, Committed: len(c.Tasks) == 0 || entry.Step < c.Step, StartedAt: entry.Started.String()}
			started = entry.Started
			if h.steps = append(h.steps, step); step.Committed {
				h.committed = step.Step
			}
		}
		a := &Attempt{
			Instance: engine.Instance("").Child(entry.NodeID), Attempt: entry.Attempts, Status: entry.Status,
			DurationMs: int64(entry.Ended - entry.Started), Usage: entry.Usage,
		}
		if entry.Error != "" {
			a.Error = &engine.Failure{Message: entry.Error}
		}
		step.Nodes, step.Usage = append(step.Nodes, a), step.Usage.Plus(a.Usage)
		step.DurationMs = max(step.DurationMs, int64(entry.Ended-started))
	}
}

func setupNote(e *engine.Event, r *engine.Run) string {
	note := "resumed at " + e.Time.String()
	if e.Type == engine.RunForked {
		note = fmt.Sprintf("forked from step %d of %s", r.ParentStep, r.Parent)
	}
	if e.Setup == nil {
		return note
	}
	if e.Setup.Graph.Exists() {
		note += ", with a changed graph"
	}
	if e.Setup.Limits.Exists() {
		note += ", with limits " + e.Setup.Limits.String()
	}
	if e.Setup.RetryFailed {
		note += ", to retry what failed"
	}
	for _, w := range e.Setup.Edits {
		note += ", " + write(w)
	}
	return note
}

func (h *History) attempt(e *engine.Event) *Attempt {
	a := h.open[e.Instance]
	if a == nil {
		h.count++
		a = &Attempt{Instance: e.Instance, Attempt: 1, Status: engine.Running, order: h.count, started: e.Time}
		root := e.Instance.Segments()[0].ID
		h.open[e.Instance], h.attempts[root] = a, append(h.attempts[root], a)
	}
	a.DurationMs = int64(e.Time - a.started)
	return a
}

func (h *History) end(e *engine.Event, r *engine.Run, status engine.Status) {
	a := h.attempt(e)
	a.Status, a.Writes, a.AnsweredBy, a.Error = status, e.Writes, e.By, e.Error
	if t := r.Task(e.Instance); t != nil && len(t.Writes) == len(e.Writes) {
		a.Writes = t.Writes // with copied values filled in
	}
	delete(h.open, e.Instance)
}

func (h *History) commit(e *engine.Event, r *engine.Run) {
	g := r.Graph
	for _, s := range e.Instance.Segments() {
		if n := g.Node(s.ID); n != nil && n.Graph != nil {
			g = n.Graph
		}
	}
	for _, taken := range e.Routes {
		from := e.Instance.Child(taken.From)
		root := from.Segments()[0].ID
		h.routes[root] = append(h.routes[root], Route{from, taken.To, why(g.Node(taken.From), taken.Case)})
	}
	if e.Instance == "" {
		step := h.gather(e.Nodes)
		step.Step, step.Committed, step.Next = r.Step(), true, e.Next
		h.steps, h.committed = append(h.steps, step), step.Step
	}
}

func why(n *ir.Node, index int) string {
	switch {
	case index == engine.ErrorCase:
		return "it failed"
	case index == engine.DefaultCase:
		return "no case matched"
	case n == nil || n.Route == nil || index >= len(n.Route.Cases):
		return fmt.Sprintf("case %d matched", index+1)
	}
	return n.Route.Cases[index].When.String()
}

// gather makes a step of what is uncommitted under the given root nodes, or under all.
func (h *History) gather(roots []string) *Step {
	if len(roots) == 0 {
		roots = slices.Sorted(maps.Keys(h.attempts))
	}
	step, started := &Step{Notes: h.notes}, h.last
	h.notes = nil
	for _, id := range roots {
		step.Nodes, step.Routes = append(step.Nodes, h.attempts[id]...), append(step.Routes, h.routes[id]...)
		delete(h.attempts, id)
		delete(h.routes, id)
	}
	slices.SortFunc(step.Nodes, func(a, b *Attempt) int { return cmp.Compare(a.order, b.order) })
	for _, a := range step.Nodes {
		step.Usage, started = step.Usage.Plus(a.Usage), min(started, a.started)
	}
	step.StartedAt, step.DurationMs = started.String(), int64(h.last-started)
	return step
}

// Steps ends the history and returns it.
func (h *History) Steps() []*Step {
	if len(h.attempts) > 0 || len(h.notes) > 0 {
		step := h.gather(nil)
		step.Step = h.committed + 1
		h.steps = append(h.steps, step)
	}
	return h.steps
}

func (s *Step) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "step %d at %s: %s", s.Step, s.StartedAt, Effort(Between(0, engine.Millis(s.DurationMs)), s.Usage))
	if !s.Committed {
		b.WriteString(", not committed")
	}
	b.WriteString("\n")
	for _, note := range s.Notes {
		fmt.Fprintf(&b, "  (%s)\n", safe.Line(note))
	}
	for _, a := range s.Nodes {
		fmt.Fprintf(&b, "  %s %s", safe.Line(string(a.Instance)), a.Status)
		if a.Attempt > 1 {
			fmt.Fprintf(&b, ", attempt %d", a.Attempt)
		}
		if a.AnsweredBy != "" {
			b.WriteString(", answered by " + safe.Line(a.AnsweredBy))
		}
		fmt.Fprintf(&b, " (%s)\n", Effort(Between(0, engine.Millis(a.DurationMs)), a.Usage))
		if a.Error != nil {
			b.WriteString("    error: " + Failure(a.Error, 200) + "\n")
		}
		for _, w := range a.Writes {
			b.WriteString("    " + write(w) + "\n")
		}
	}
	for _, r := range s.Routes {
		fmt.Fprintf(&b, "  route %s -> %s: %s\n", safe.Line(string(r.From)), cmp.Or(Names(r.To), "nowhere"), safe.Brief(r.Why, 200))
	}
	return b.String()
}

func write(w engine.Write) string {
	path := safe.Line(w.Path.String())
	switch {
	case w.Mode == ir.Unset:
		return "unset " + path
	case w.From != nil && !w.Value.Exists():
		return "wrote " + path + " from " + safe.Line(w.From.String())
	case w.Value.Size() > 64<<10:
		return fmt.Sprintf("wrote %s = %s of %s", path, w.Value.Kind().Phrase(), Bytes(w.Value.Size()))
	}
	return "wrote " + path + " = " + safe.Brief(w.Value.String(), 100)
}
