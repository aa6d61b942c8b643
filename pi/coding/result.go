package coding

// This file says how a run stands, for programs and for people.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// The values of [Result.Status]. Any other run has the engine's status, such as "failed", and can be resumed.
const (
	AwaitingApproval  = "awaiting_approval"
	Completed         = "completed"
	CompletedWithGaps = "completed_with_gaps"
	NeedsAttention    = "needs_attention"
)

// A Result is how a run stands.
type Result struct {
	ThreadID  string `json:"threadId"`
	Objective string `json:"objective"`
	// Pattern is [Delivery] if the Intent is "change", and [Review] if it is "answer" or "review".
	Pattern string `json:"pattern"`
	Intent  string `json:"intent,omitzero"`
	Status  string `json:"status"`
	Phase   string `json:"phase"`
	Summary string `json:"summary"`

	// These have the shapes that the workflow gives them. Changes are the reports of
	// the edits that were published, and ChangeResults the outcomes of all edits.
	WorkItems     []state.Value `json:"workItems"`
	Findings      []state.Value `json:"findings"`
	Plan          state.Value   `json:"plan"`
	Changes       []state.Value `json:"changes"`
	ChangeResults []state.Value `json:"changeResults"`
	Backtrack     state.Value   `json:"automaticBacktrack,omitzero"`

	Verification *Verification `json:"verification"`
	// Gaps say what is not known about a change that has completed.
	Gaps            []string   `json:"gaps"`
	EvidenceRefs    []Artifact `json:"evidenceRefs"`
	UnresolvedRisks []string   `json:"unresolvedRisks"`
	Iteration       int        `json:"iteration"`
	// Trace names the nodes that have run, in order. Only [ResultOf] fills it in.
	Trace []string `json:"trace"`
	// Interrupt describes a pause for approval. A decision repeats it, but for its reasons.
	Interrupt state.Value `json:"interrupt,omitzero"`
}

// result returns the record so far, with no verdict.
func (f *facts) result() *Result {
	p := &f.Progress
	r := &Result{
		Objective: f.Input.Objective, Intent: f.Intent, Plan: f.Plan.Or(state.Null()),
		ChangeResults: p.Edits, Backtrack: p.Backtrack,
		Pattern: map[string]string{intentChange: Delivery, intentReview: Review, intentAnswer: Review}[f.Intent],
	}
	var risks []string
	for _, item := range f.Study.Get("workItems").Items() {
		r.WorkItems = append(r.WorkItems, item)
	}
	for _, finding := range f.Study.Get("findings").Items() {
		r.Findings = append(r.Findings, finding)
		risks = append(risks, finding.Get("risks").Texts()...)
	}
	for _, e := range p.Edits {
		if e.Get("kind").Text() == "repair" {
			r.Iteration++
		}
		if e.Get("status").Text() == "published" {
			r.Changes = append(r.Changes, e.Get("report"))
			risks = append(risks, e.Get("report").Get("unresolvedRisks").Texts()...)
		}
	}
	if v := f.Verification; v.Files != nil {
		s := f.judge(&v)
		v.Passed = s.passes()
		v.Diff, v.Digest, v.Left, v.Baseline = "", "", nil, nil
		r.Verification = &v
		risks = append(risks, s.Allowed...)
		for _, c := range slices.Concat(v.Installs, v.Checks) {
			r.EvidenceRefs = append(r.EvidenceRefs, c.Stdout, c.Stderr)
		}
	}
	r.EvidenceRefs = slices.DeleteFunc(r.EvidenceRefs, func(a Artifact) bool { return a.Digest == "" })
	r.UnresolvedRisks = distinct(risks)
	return r
}

// The phases of a run. The workflow also has "implemented".
const (
	phaseClassified  = "classified"
	phaseDiscovered  = "discovered"
	phaseAnalyzed    = "analyzed"
	phaseVerified    = "verified"
	phaseRepaired    = "repaired"
	phaseSynthesized = "synthesized"
	phaseEscalated   = "escalated"
)

// phaseOf returns the last phase that a state shows to be done, or "".
func phaseOf(s state.Value) string {
	switch {
	case s.Get("result").Exists():
		return s.Get("result").Get("phase").Text()
	case s.Get("brief").Exists():
		return cmp.Or(s.Get("progress").Get("phase").Text(), phaseAnalyzed)
	case s.Get("intent").Exists():
		return phaseDiscovered
	case s.Get("setup").Exists():
		return phaseClassified
	}
	return ""
}

// ResultOf returns how a run of the workflow stands.
func ResultOf(run *engine.Run) (*Result, error) {
	f, err := factsOf(run.State())
	if err != nil {
		return nil, err
	}
	r := f.Result
	if r == nil {
		r = f.result()
		r.Status = string(run.Status)
		r.Phase = phaseOf(run.State())
		gates := run.Gates()
		switch {
		case needsAttention(run):
			r.Status = NeedsAttention
			r.Phase = phaseEscalated
			r.Summary = run.Failure.Message
			if job := f.Progress.Next; job.Kind == "stop" { // which spares the reader the name of the node
				r.Summary = job.Message
			}
		case run.Status == engine.Failed:
			r.Summary = run.Failure.Message
		case run.Status == engine.Interrupted && len(gates) > 0:
			r.Status = AwaitingApproval
			r.Summary = strings.TrimSpace(gates[0].Prompt)
			r.Interrupt = f.interrupt(run.ID, gates[0])
		case run.Status == engine.Interrupted && len(run.Waits()) > 0:
			w := run.Waits()[0]
			r.Summary = fmt.Sprintf("Waiting for %s until %s: %s", w.Model, run.ResumeAt, w.Message)
		}
	}
	r.ThreadID = run.ID
	r.Trace = traceOf(run)
	return r, nil
}

func traceOf(run *engine.Run) (nodes []string) {
	for _, visit := range run.Checkpoint().Visits {
		if visit.Status != engine.Completed {
			continue
		}
		nodes = append(nodes, visit.NodeID)
		if part := run.Task(engine.Instance(visit.NodeID)); part != nil && ir.IsGenerated(visit.NodeID) {
			for _, t := range part.Parts() { // the steps of one part of a parallel
				nodes = append(nodes, t.Node.ID)
			}
		}
	}
	return slices.DeleteFunc(nodes, ir.IsGenerated)
}

// Text returns the result for a person or a model. It holds text from models and
// commands as they wrote it, control characters included.
func (r *Result) Text() string {
	var b strings.Builder
	v := cmp.Or(r.Verification, &Verification{})
	if r.Summary != "" {
		b.WriteString(r.Summary + "\n\n")
	}
	fmt.Fprintf(&b, "%s: %s, %s, %s\n", r.Status,
		count(len(r.Findings), "finding"), count(len(r.Changes), "change set"), count(len(v.Checks), "check"))
	var files, litter []string
	for _, c := range r.Changes {
		files = append(files, c.Get("filesChanged").Texts()...)
	}
	if v.TreeID != "" {
		files = v.Files
	}
	for _, e := range r.ChangeResults {
		litter = append(litter, e.Get("litter").Texts()...)
	}
	if len(files) > 0 {
		fmt.Fprintf(&b, "Changed: %s\n", list(distinct(files)))
	}
	if len(litter) > 0 {
		fmt.Fprintf(&b, "Left out as litter: %s\n", some(distinct(litter)))
	}
	for _, c := range v.Installs {
		describeCheck(&b, "Installed dependencies", c)
	}
	for _, c := range v.Checks {
		describeCheck(&b, "Passed", c)
	}
	for _, gap := range r.Gaps {
		fmt.Fprintf(&b, "Gap: %s\n", gap)
	}
	for _, risk := range r.UnresolvedRisks {
		fmt.Fprintf(&b, "Risk: %s\n", risk)
	}
	return b.String()
}

func describeCheck(b *strings.Builder, ifPassed string, c CheckResult) {
	if c.Passed {
		fmt.Fprintf(b, "%s: %s\n", ifPassed, c.Name)
		return
	}
	fmt.Fprintf(b, "Failed: %s: %s\n", c.Name, c.Cause())
	lines := slices.Collect(strings.Lines(c.Output))
	for _, line := range lines[max(0, len(lines)-12):] {
		b.WriteString("    " + line)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "nothing") }

// some quotes the first few of a list of paths.
func some(paths []string) string {
	const most = 20
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", some(paths[:most]), len(paths)-most)
	}
	var names []string
	for _, path := range paths {
		names = append(names, strconv.Quote(path))
	}
	return list(names)
}
