package coding

// This file says how a run stands, for programs and for people.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// The values of [Result.Status]. A run that ended in an error or was cancelled
// has the engine's status, "failed" or "cancelled", and can be resumed.
const (
	Running          = "running"
	AwaitingApproval = "awaiting_approval"
	Completed        = "completed"
	NeedsAttention   = "needs_attention"
)

// A Result is how a run stands.
type Result struct {
	ThreadID  string `json:"threadId"`
	Objective string `json:"objective"`
	Pattern   string `json:"pattern"`
	Status    string `json:"status"`
	Phase     string `json:"phase"`

	WorkItems []WorkItem `json:"workItems"`
	Findings  []Finding  `json:"findings"`
	Plan      *Plan      `json:"plan"`
	// Changes are the reports of the edits that were published, and ChangeResults
	// the outcomes of all edits.
	Changes       []Report      `json:"changes"`
	ChangeResults []Entry       `json:"changeResults"`
	Verification  *Verification `json:"verification"`

	EvidenceRefs    []Artifact `json:"evidenceRefs"`
	UnresolvedRisks []string   `json:"unresolvedRisks"`
	Iteration       int        `json:"iteration"`
	Summary         string     `json:"summary"`
	// Trace names the nodes that have run, in order. Only [ResultOf] fills it in.
	Trace []string `json:"trace"`

	Interrupt *Interrupt `json:"interrupt,omitzero"`
	Backtrack *Backtrack `json:"automaticBacktrack,omitzero"`
}

// A Verification is the latest run of the final checks.
type Verification struct {
	Passed bool          `json:"passed"`
	Checks []CheckResult `json:"checks"`
}

// changeStatus gives a [Change.Status] for the status of the change's last attempt.
var changeStatus = map[string]string{Passed: "applied", Deferred: "applied", Failed: Failed, Refused: Failed}

// result returns the record so far, with no verdict.
func (f *facts) result() *Result {
	r := &Result{
		Objective: f.Input.Objective, WorkItems: f.Work.Survey.Items, Findings: f.Work.Findings, Plan: f.Plan,
		Iteration: published(f.ofKind(kindRepair)),
	}
	if f.Setup != nil {
		r.Objective = f.Setup.Objective
		r.Pattern = f.Setup.Pattern
	}
	if r.Pattern == Review {
		r.UnresolvedRisks = f.Work.risks()
	}
	for _, e := range f.Log {
		if e.Kind == kindVerify {
			r.Verification = &Verification{e.Status == Passed, e.Checks}
		} else {
			r.ChangeResults = append(r.ChangeResults, e)
		}
		if e.Report != nil && e.Status != Refused {
			r.Changes = append(r.Changes, *e.Report)
			r.UnresolvedRisks = append(r.UnresolvedRisks, e.Report.Risks...)
		}
		if e.Winner != nil && e.Status != Refused {
			r.Backtrack = &Backtrack{Kind: "promoted", Winner: e.Winner, FinalTreeID: e.Tree.ID}
		}
		for _, c := range e.Checks {
			r.EvidenceRefs = append(r.EvidenceRefs, c.Stdout, c.Stderr)
			if c.Restored {
				r.UnresolvedRisks = append(r.UnresolvedRisks,
					"The definition of "+c.Name+" was edited. The check ran as it was before; the new one has not run.")
			}
		}
	}
	r.EvidenceRefs = slices.DeleteFunc(distinct(r.EvidenceRefs), func(a Artifact) bool { return a.Digest == "" })
	r.UnresolvedRisks = distinct(r.UnresolvedRisks)
	if f.Plan != nil {
		for _, c := range f.Plan.order() {
			c.Status = "pending"
			if last := lastOf(f.attemptsOf(c)); last != nil {
				c.Status = changeStatus[last.Status]
			}
		}
	}
	return r
}

// conclude gives the verdict. Whatever route led here, a delivery is completed
// only if the last thing done was a verification that passed.
func (h *host) conclude(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	r := f.result()
	j := cmp.Or(f.Job, &job{})
	tree := f.tree()
	r.ThreadID = w.RunID
	defer h.store.prune()
	n := len(f.Log)
	verified := n > 0 && f.Log[n-1].Kind == kindVerify && f.Log[n-1].Status == Passed
	if r.Pattern == Delivery && !verified {
		r.Status = NeedsAttention
		r.Phase = phaseEscalated
		r.Summary = cmp.Or(j.Why, "The changes have not been verified.")
		if j.Approved != nil && !*j.Approved {
			r.Summary = fmt.Sprintf("Attempt %d of %s was rejected. Earlier changes stay.", j.Attempt, j.ChangeID)
		}
		r.Backtrack = cmp.Or(r.Backtrack, j.Backtrack, noBacktrack(notFailedDelivery, ""))
		return r, nil
	}
	r.Status = Completed
	r.Phase = phaseSynthesized
	r.Summary = f.Synthesis.Summary
	if r.Pattern == Delivery && len(r.filesChanged()) == 0 {
		r.UnresolvedRisks = append(r.UnresolvedRisks, "No file was changed.")
	}
	if h.unchanged(ctx, w.Dir, tree.ID) {
		save(h.store, memory, tree.ID, &fact{
			SchemaVersion:  version,
			Objective:      r.Objective,
			Summary:        r.Summary,
			SourceThreadID: w.RunID,
			ArtifactRefs:   r.EvidenceRefs,
			ObservedAt:     engine.At(time.Now()).String(),
			Confidence:     map[string]string{Review: "reported", Delivery: "verified"}[r.Pattern],
		})
	} else {
		r.UnresolvedRisks = append(r.UnresolvedRisks, "The working tree has changed since it was examined.")
	}
	return r, nil
}

// tree returns the working tree as the run last left it.
func (f *facts) tree() Tree {
	if n := len(f.Log); n > 0 {
		return f.Log[n-1].Tree
	}
	return f.Setup.Tree
}

// The phases of a run.
const (
	phaseClassified  = "classified"
	phaseDiscovered  = "discovered"
	phaseAnalyzed    = "analyzed"
	phaseImplemented = "implemented"
	phaseVerified    = "verified"
	phaseDiagnosed   = "diagnosed"
	phaseRepaired    = "repaired"
	phaseSynthesized = "synthesized"
	phaseEscalated   = "escalated"
)

// phaseOf returns the last phase that a state shows to be done, or "".
func phaseOf(s state.Value) string {
	log := s.Get("log")
	work := s.Get("work")
	last := log.Last(1).Index(0).Get("kind").Text()
	switch {
	case s.Get("result").Exists():
		return s.Get("result").Get("phase").Text()
	case s.Get("job").Get("diagnosis").Exists() && s.Get("job").Get("entries").Int() == log.Len():
		return phaseDiagnosed
	case last == kindChange:
		return phaseImplemented
	case last == kindVerify:
		return phaseVerified
	case last != "":
		return phaseRepaired
	case work.Get("done").Bool():
		return phaseAnalyzed
	case work.Get("survey").Get("workItems").Len() > 0:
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
		case run.Status == engine.Failed:
			r.Summary = run.Failure.Message
		case run.Status == engine.Interrupted && len(gates) == 0:
			w := run.Waits()[0]
			r.Summary = fmt.Sprintf("Waiting for %s until %s: %s", w.Model, run.ResumeAt, w.Message)
		case run.Status == engine.Interrupted:
			r.Status = AwaitingApproval
			r.Summary = strings.TrimSpace(gates[0].Prompt)
			r.Interrupt = f.interrupt(run.ID, gates[0])
		}
	}
	r.ThreadID = run.ID
	r.Trace = traceOf(run)
	return r, nil
}

func traceOf(run *engine.Run) (nodes []string) {
	for _, h := range run.Checkpoint().Visits {
		if h.Status == engine.Completed {
			nodes = append(nodes, h.NodeID)
		}
	}
	return nodes
}

func (r *Result) filesChanged() (files []string) {
	for _, c := range r.Changes {
		files = append(files, c.FilesChanged...)
	}
	return distinct(files)
}

// Text returns the result for a person or a model. It holds text from models and
// commands as they wrote it, control characters included.
func (r *Result) Text() string {
	var b strings.Builder
	var checks []CheckResult
	if r.Verification != nil {
		checks = r.Verification.Checks
	} else if n := len(r.ChangeResults); n > 0 {
		checks = r.ChangeResults[n-1].Checks
	}
	if r.Summary != "" {
		b.WriteString(r.Summary + "\n\n")
	}
	fmt.Fprintf(&b, "%s: %s, %s, %s\n",
		r.Status, count(len(r.Findings), "finding"), count(len(r.Changes), "change set"), count(len(checks), "check"))
	if files := r.filesChanged(); len(files) > 0 {
		fmt.Fprintf(&b, "Changed: %s\n", list(files))
	}
	for _, c := range checks {
		if c.Passed {
			fmt.Fprintf(&b, "Passed: %s\n", c.Name)
			continue
		}
		fmt.Fprintf(&b, "Failed: %s: %s\n", c.Name, c.Cause())
		lines := slices.Collect(strings.Lines(c.Output))
		for _, line := range lines[max(0, len(lines)-12):] {
			b.WriteString("    " + line)
		}
	}
	for _, risk := range r.UnresolvedRisks {
		fmt.Fprintf(&b, "Risk: %s\n", risk)
	}
	return b.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "nothing") }

func quoted(texts []string) string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = strconv.Quote(text)
	}
	return list(texts)
}

// some quotes the first few of a list of paths.
func some(paths []string) string {
	const most = 20
	if len(paths) <= most {
		return quoted(paths)
	}
	return fmt.Sprintf("%s and %d more", quoted(paths[:most]), len(paths)-most)
}
