package report

// This file shows a run's steps as an audit trail.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Step is a [history.Step] as inspect shows it.
type Step struct {
	Step int `json:"step"`
	// Committed is false for a last step whose writes have not reached the state.
	Committed  bool         `json:"committed"`
	StartedAt  string       `json:"startedAt"`
	DurationMs int64        `json:"durationMs"`
	Usage      engine.Usage `json:"usage"`
	// Notes tell of cancels, resumes, forks and edits.
	Notes  []string  `json:"notes,omitempty"`
	Nodes  []Attempt `json:"nodes"`
	Routes []Route   `json:"routes,omitempty"`
	Next   []string  `json:"next,omitempty"`
}

// An Attempt is a [history.Attempt] in brief.
type Attempt struct {
	Instance   engine.Instance `json:"instance"`
	Attempt    int             `json:"attempt"`
	Status     engine.Status   `json:"status"`
	Model      string          `json:"model,omitzero"`
	DurationMs int64           `json:"durationMs"`
	Usage      engine.Usage    `json:"usage"`
	Writes     []engine.Write  `json:"writes,omitempty"`
	AnsweredBy string          `json:"answeredBy,omitzero"`
	Error      *engine.Failure `json:"error,omitzero"`
	Recall     *engine.Recall  `json:"recall,omitzero"`
	// Faults are those of providers that the attempt has waited out, or left a model for.
	Faults []*engine.Failure `json:"faults,omitempty"`
	Steers []engine.Steer    `json:"steers,omitempty"`

	name       string // in the text
	isPlumbing bool   // of a flow, which the text leaves out
}

// A Route is a way that was taken, and the reason.
type Route struct {
	From engine.Instance `json:"from"`
	To   []string        `json:"to"`
	Why  string          `json:"why"`

	name string // of From, in the text
}

// History shows each step: who ran, what was written, the routes and the cost.
func (in Inspection) History() (View, error) {
	past, now, err := in.steps()
	if err != nil {
		return View{}, err
	}
	var steps []Step
	var text strings.Builder
	text.WriteString(in.heading())
	for _, step := range past {
		shown := showStep(step, now)
		steps = append(steps, shown)
		text.WriteString(shown.String())
	}
	return in.view(map[string]any{"history": steps}, text.String()), nil
}

func (in Inspection) steps() (steps []*history.Step, now time.Duration, err error) {
	if in.Run == nil {
		return history.RecalledSteps(in.Mirror.Run.Checkpoint()), 0, nil
	}
	return history.Steps(in.Events())
}

// showStep describes a step. now is where the run's clock stands.
func showStep(step *history.Step, now time.Duration) Step {
	s := Step{
		Step:       step.Number,
		Committed:  step.Committed,
		StartedAt:  step.StartedAt.String(),
		DurationMs: step.Worked.Milliseconds(),
		Usage:      step.Usage,
		Next:       step.Next,
	}
	for _, intervention := range step.Interventions {
		s.Notes = append(s.Notes, interventionNote(intervention))
	}
	for _, a := range step.Attempts {
		s.Nodes = append(s.Nodes, Attempt{
			Instance:   a.Instance,
			Attempt:    a.Number,
			Status:     a.Status,
			Model:      a.Model,
			DurationMs: a.Worked(now).Milliseconds(),
			Usage:      a.Usage,
			Writes:     a.Writes,
			AnsweredBy: a.AnsweredBy,
			Error:      a.Error,
			Recall:     a.Recall,
			Faults:     faultsOf(a),
			Steers:     a.Steers,

			name:       authorsName(a.Instance, a.Node),
			isPlumbing: ir.IsGenerated(a.Instance.Node()) && (a.Error == nil || a.Node.Graph != nil),
		})
	}
	for _, route := range step.Routes {
		shown := Route{From: route.From, To: route.To, Why: why(route), name: authorsName(route.From, route.Node)}
		s.Routes = append(s.Routes, shown)
	}
	return s
}

func faultsOf(a *history.Attempt) (faults []*engine.Failure) {
	for _, f := range a.Faults {
		faults = append(faults, f.Error)
	}
	return faults
}

// authorsName spells an instance by its ids, but a node that a flow was compiled to by what it stands for.
func authorsName(in engine.Instance, n *ir.Node) string {
	if n != nil && ir.IsGenerated(n.ID) {
		return string(in.Authored().Child(n.Name()))
	}
	return string(in.Authored())
}

func interventionNote(o history.Intervention) string {
	var note string
	switch o.Type {
	case engine.RunStarted:
		return "restored from a mirror, which has no writes or routes of the earlier steps"
	case engine.CancelRequested:
		return "cancelled by " + o.By + " at " + o.Time.String()
	case engine.RunForked:
		note = fmt.Sprintf("forked from step %d of %s", o.ParentStep, o.Setup.Parent)
	default:
		note = "resumed at " + o.Time.String()
	}
	if o.HandedOver {
		note = "detached at " + o.Time.String()
	}
	if o.Setup.Graph.Exists() {
		note += ", with a changed graph"
	}
	if o.Setup.Limits.Exists() {
		note += ", with limits " + o.Setup.Limits.String()
	}
	if o.Setup.RetryFailed || o.Setup.Rerun != nil {
		note += ", to retry what failed"
	}
	for _, w := range o.Setup.Edits {
		note += ", " + describeWrite(w)
	}
	return note
}

// why says what made a route go the way it did.
func why(route history.Route) string {
	n := route.Node
	switch {
	case route.Case == engine.ErrorCase:
		return "it failed"
	case route.Case == engine.DefaultCase:
		return "no case matched"
	case n == nil || n.Route == nil || route.Case >= len(n.Route.Cases):
		return fmt.Sprintf("case %d matched", route.Case+1)
	}
	return n.Route.Cases[route.Case].Label()
}

func (s Step) String() string {
	attempts := slices.DeleteFunc(slices.Clone(s.Nodes), func(a Attempt) bool { return a.isPlumbing })
	if len(s.Nodes) > 0 && len(attempts)+len(s.Routes)+len(s.Notes) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "step %d at %s: %s", s.Step, s.StartedAt, Effort(millis(s.DurationMs), s.Usage))
	if !s.Committed {
		b.WriteString(", not committed")
	}
	b.WriteString("\n")
	for _, note := range s.Notes {
		fmt.Fprintf(&b, "  (%s)\n", safe.Line(note))
	}
	for _, a := range attempts {
		b.WriteString(a.String())
	}
	for _, r := range s.Routes {
		to := "nowhere"
		if len(r.To) > 0 {
			to = cmp.Or(Names(slices.DeleteFunc(slices.Clone(r.To), ir.IsGenerated)), "onward")
		}
		fmt.Fprintf(&b, "  route %s -> %s: %s\n", safe.Line(r.name), to, safe.Brief(r.Why, 200))
	}
	return b.String()
}

func (a Attempt) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "  %s %s", safe.Line(a.name), a.Status)
	if a.Attempt > 1 {
		fmt.Fprintf(&b, ", attempt %d", a.Attempt)
	}
	b.WriteString(AnsweredBy(cmp.Or(a.AnsweredBy, a.Model)))
	fmt.Fprintf(&b, " (%s)\n", Effort(millis(a.DurationMs), a.Usage))
	if n := len(a.Faults); n > 0 {
		b.WriteString("    met " + Count(n, "provider fault") + "; the last was of " + fault(a.Faults[n-1], "") + "\n")
	}
	if a.Recall != nil {
		b.WriteString("    " + Recalled(a.Recall) + "\n")
	}
	for _, s := range a.Steers {
		b.WriteString("    " + steerNote(s) + ": " + safe.Brief(s.Text, 200) + "\n")
	}
	if a.Error != nil {
		b.WriteString("    error: " + Failure(a.Error, 200) + "\n")
	}
	for _, w := range a.Writes {
		b.WriteString("    " + describeWrite(w) + "\n")
	}
	return b.String()
}

// AnsweredBy returns the clause that names a person or a model, or nothing if who is empty.
func AnsweredBy(who string) string {
	if who == "" {
		return ""
	}
	return ", answered by " + safe.Line(who)
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func describeWrite(w engine.Write) string {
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
