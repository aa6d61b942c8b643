package dag

// This file reports on a plan's run.

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
)

// How a subtask ended.
const (
	OK      = "ok"
	Failed  = "failed"
	Skipped = "skipped"
)

// A Result is every answer of a run, as text for a person or a model, and as data.
type Result struct {
	Text    string  `json:"text"`
	Details Details `json:"details"`
}

// Details describe a run without its answers.
type Details struct {
	// Error is true if the parameters were refused. Nothing else is then set.
	Error bool `json:"error,omitzero"`

	RunID       string      `json:"runId,omitzero"`
	Waves       [][]string  `json:"waves"`
	Edges       []Edge      `json:"edges"`
	Nodes       []Outcome   `json:"nodes"`
	WaveSeconds float64     `json:"waveSeconds"` // of the whole run
	Violations  []Violation `json:"violations"`
	CostUSD     float64     `json:"costUsd"`
	// SubscriptionUSD is the part of the cost that a subscription covers.
	SubscriptionUSD float64 `json:"subscriptionUsd,omitzero"`
}

// An Outcome is how one subtask ended.
type Outcome struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Wave    int    `json:"wave"`
	Status  string `json:"status"`
	Retried bool   `json:"retried"`
	// Seconds and Chars, the length of the whole answer, are set if it is OK.
	Seconds    *float64 `json:"seconds,omitzero"`
	Chars      int      `json:"chars,omitzero"`
	SkipReason string   `json:"skipReason,omitzero"`
	Failure    string   `json:"failure,omitzero"`
	CostUSD    float64  `json:"costUsd,omitzero"`

	answer string
}

// A Violation is why a subtask's first attempt did not do.
type Violation struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
}

// Refusal returns the result that tells a model why [New] refused its parameters.
func Refusal(err error) Result {
	return Result{Text: "The graph was refused, and nothing ran: " + err.Error(), Details: Details{Error: true}}
}

// Succeeded reports whether every subtask has an answer.
func (r Result) Succeeded() bool {
	return !r.Details.Error && !slices.ContainsFunc(r.Details.Nodes, func(o Outcome) bool { return o.Status != OK })
}

// Result reports on a run of the plan that has stopped. Nil stands for a run
// that was aborted before it began.
func (p *Plan) Result(r *engine.Run) Result {
	d := Details{Waves: p.Waves, Edges: p.Edges}
	if r != nil {
		d.RunID = r.ID
		d.WaveSeconds = seconds(r.Active)
		usage := r.Summary().Usage
		d.CostUSD, d.SubscriptionUSD = usage.CostUSD, usage.SubscriptionUSD
	}
	for _, t := range p.Subtasks {
		d.Nodes = append(d.Nodes, t.outcome(r))
		if judged := t.part(r, judgeNode); judged != nil && judged.Output.Truthy() {
			d.Violations = append(d.Violations, Violation{t.ID, t.Title, judged.Output.Get("reason").Text()})
		}
	}
	var text strings.Builder
	text.WriteString(d.headline())
	if r != nil && r.Info.Rehearsal() {
		text.WriteString(" (rehearsal)")
	}
	for wave := range p.Waves {
		fmt.Fprintf(&text, "\n\n── Wave %d ──", wave+1)
		for i, t := range p.Subtasks {
			if t.Wave == wave+1 {
				text.WriteString("\n\n" + t.section(d.Nodes[i], d.RunID))
			}
		}
	}
	return Result{text.String() + "\n", d}
}

func seconds(d time.Duration) float64 { return math.Round(d.Seconds()*10) / 10 }

// part returns a task inside the subtask, or for "" its own. It may be nil.
func (t *Subtask) part(r *engine.Run, id string) *engine.Task {
	if r == nil {
		return nil
	}
	in := engine.Instance("").Child(t.Node)
	if id != "" {
		in = in.Child(id)
	}
	return r.Task(in)
}

func (t *Subtask) status(r *engine.Run) string {
	task := t.part(r, "")
	switch {
	case task == nil:
	case task.Status == engine.Completed:
		return OK
	case task.Status == engine.Handled:
		return Failed
	}
	return Skipped
}

func (t *Subtask) outcome(r *engine.Run) Outcome {
	o := Outcome{ID: t.ID, Title: t.Title, Wave: t.Wave, Status: t.status(r)}
	task := t.part(r, "")
	if task != nil {
		o.CostUSD = math.Round(task.Usage.CostUSD*1e9) / 1e9
	}
	if retry := t.part(r, retryNode); retry != nil {
		o.Retried = retry.Attempt > 0
	}
	switch {
	case o.Status == OK:
		o.answer = task.Output.Get("answer").Get("text").Text()
		o.Chars = utf8.RuneCountInString(o.answer)
		o.Seconds = new(0.0)
		if first := t.part(r, composeNode); first != nil {
			*o.Seconds = seconds(task.Ended.Time().Sub(first.Started.Time()))
		}
	case o.Status == Failed:
		o.Failure = task.Failure.Message
		if last := t.part(r, settleNode); last != nil && last.Failure != nil {
			o.Failure = last.Failure.Message
		}
	case task != nil && task.Status == engine.Skipped:
		var missing []string
		for _, u := range t.needs {
			if u.status(r) != OK {
				missing = append(missing, u.ID)
			}
		}
		o.SkipReason = "it depends on " + strings.Join(missing, ", ") + ", which did not succeed"
	case r != nil && r.Status == engine.Failed:
		o.SkipReason = "the run stopped: " + r.Failure.Message
	case r != nil && r.Status == engine.Interrupted:
		o.SkipReason = "the run is paused for a provider until " + r.ResumeAt.String()
	default:
		o.SkipReason = "aborted by the user"
	}
	return o
}

func (d *Details) headline() string {
	counts := map[string]int{}
	for _, o := range d.Nodes {
		counts[o.Status]++
		if o.Retried {
			counts["retried"]++
		}
	}
	parts := []string{
		fmt.Sprintf("%d/%d subtasks succeeded in %s, %.1fs",
			counts[OK], len(d.Nodes), count(len(d.Waves), "wave"), d.WaveSeconds),
	}
	for _, what := range [...]string{"retried", Skipped, Failed} {
		if counts[what] > 0 {
			parts = append(parts, fmt.Sprint(counts[what], " ", what))
		}
	}
	if d.CostUSD > 0 {
		parts = append(parts, event.MarkedCost(d.CostUSD, d.SubscriptionUSD))
	}
	return strings.Join(parts, ", ")
}

// section returns the subtask's part of the result's text.
func (t *Subtask) section(o Outcome, runID string) string {
	heading := "### " + t.Title
	switch {
	case o.Status == Skipped:
		return heading + " (skipped: " + o.SkipReason + ")"
	case o.Status == Failed:
		return heading + " (failed: " + strings.Join(strings.Fields(o.Failure), " ") + ")"
	case o.Retried:
		heading += " (retried)"
	}
	return heading + "\n" + truncate(o.answer, t.OutputCap,
		fmt.Sprintf("; inspect run %s at subtasks.%s.answer.text for all", runID, t.Node))
}
