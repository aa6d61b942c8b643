package coding

// This file decides what follows a verification, and picks the best of two candidates.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine"
)

// A Backtrack says what became of best-of-two.
type Backtrack struct {
	Kind string `json:"kind"` // "promoted" or "needs_attention"
	// Reason says why nothing was promoted. For "manual-escalation", Rule is
	// "plan-invalidated", "ambiguous-risk" or "budget-exhausted".
	Reason string `json:"reason,omitzero"`
	Rule   string `json:"rule,omitzero"`

	Winner      *int   `json:"winnerCandidateIndex,omitzero"`
	FinalTreeID string `json:"finalSnapshotId,omitzero"`
}

// The values of [Backtrack.Reason].
const (
	notFailedDelivery   = "not-a-failed-delivery"
	unsafeEffects       = "unsafe-effects"
	manualEscalation    = "manual-escalation"
	sourceChanged       = "source-changed"
	candidateFailed     = "candidate_failed"
	noEligibleCandidate = "no_eligible_candidate"
	tieCriticFailed     = "tie_critic_failed"
	promotionFailed     = "promotion_failed"
)

func noBacktrack(reason, rule string) *Backtrack {
	return &Backtrack{Kind: NeedsAttention, Reason: reason, Rule: rule}
}

func (h *host) decide(_ context.Context, _ *engine.Work, f *facts) (any, error) {
	return f.decide(h.attended), nil
}

// decide returns what follows a verification, or a comparison that promoted nothing.
func (f *facts) decide(attended bool) *job {
	verifications := f.ofKind(kindVerify)
	repairs := f.ofKind(kindRepair)
	verified := lastOf(verifications)
	compared := lastOf(f.ofKind(kindCompare))
	n := len(f.Log)
	if verified.Status == Passed {
		if n > 1 && f.Log[n-2].Kind == kindVerify && f.Log[n-2].Status == Passed {
			return &job{Kind: kindConfirmed}
		}
		return &job{Kind: kindDone}
	}
	giveUp := func(reason, rule, why string) *job {
		why = fmt.Sprintf("Verification fails %s after %s. %s",
			list(verified.failed()), count(published(repairs), "repair"), why)
		return &job{Kind: kindEscalate, Why: why, Backtrack: noBacktrack(reason, rule)}
	}
	whole := f.Plan.whole()
	editJob := func(kind, id, title string, attempt int, reasons ...string) *job {
		whole.ID = id
		whole.Title = title
		j := f.newJob(kind, &whole, attempt, f.finalChecks(), reasons...)
		j.Last = verified.feedback()
		if len(repairs) > 0 && lastOf(repairs).Error != nil {
			j.Last += lastOf(repairs).feedback()
		}
		for _, e := range f.entries(func(e *Entry) bool { return e.Report != nil && e.Status != Refused }) {
			j.History = append(j.History,
				fmt.Sprintf("%s (%s): %s", e.ChangeID, list(e.Report.FilesChanged), e.Report.Summary))
		}
		return j
	}
	unsafe := len(f.entries(func(e *Entry) bool { return e.Effect == unknown })) > 0
	var diagnosis Diagnosis
	if last := lastOf(repairs); last != nil && last.Diagnosis != nil {
		diagnosis = *last.Diagnosis
	}

	switch {
	case compared != nil && compared.Error != nil:
		reason := compared.Error.Code
		if !slices.Contains([]string{candidateFailed, noEligibleCandidate, tieCriticFailed}, reason) {
			reason = promotionFailed
		}
		return giveUp(reason, "", "No candidate was promoted: "+compared.Error.Message+".")
	case compared != nil:
		return giveUp("", "", "The promoted candidate passed in its copy, but not here.")
	case published(repairs) < f.Setup.MaxIterations:
		return editJob(kindRepair, kindRepair, "Repair the failing checks", len(repairs)+1)
	case len(repairs) == 0:
		return giveUp(notFailedDelivery, "", "No repair is allowed.")
	case diagnosis.PlanInvalid:
		return giveUp(manualEscalation, "plan-invalidated",
			"The diagnosis is that the plan cannot work: "+diagnosis.Summary)
	case unsafe && !attended:
		return giveUp(unsafeEffects, "",
			"A worker used the shell, so best-of-two needs a person's consent, and there is nobody to ask.")
	case diagnosis.Ambiguous:
		return giveUp(manualEscalation, "ambiguous-risk",
			"The diagnosis is that a person must decide: "+diagnosis.Summary)
	case progressed(verifications):
		return giveUp(manualEscalation, "budget-exhausted",
			"The last one made progress, but the budget of repairs is spent.")
	case verified.Tree.Head != f.Setup.Tree.Head:
		return giveUp(sourceChanged, "", "HEAD has moved since the run began.")
	}
	ifRejected := manualEscalation
	reasons := []string{}
	if unsafe {
		ifRejected = unsafeEffects
		reasons = []string{"a worker used the shell, so its effects outside the repository are unknown"}
	}
	j := editJob(kindCompare, "best-of-two", "Try two candidates, and publish the better", 1, reasons...)
	j.Backtrack = noBacktrack(ifRejected, "")
	return j
}

// progressed reports whether the last verification mended a check and broke none.
func progressed(verifications []*Entry) bool {
	n := len(verifications)
	if n < 2 {
		return false
	}
	before := verifications[n-2].failed()
	now := verifications[n-1].failed()
	return len(now) < len(before) &&
		!slices.ContainsFunc(now, func(name string) bool { return !slices.Contains(before, name) })
}

// A candidate is the outcome of one item of the comparison.
type candidate struct {
	Report Report `json:"report"`
	Trial  struct {
		Verification Entry `json:"verification"`
	} `json:"trial"`
	Error *engine.Failure `json:"error"`
}

// A receipt is a candidate's score. Only one that passes every check is eligible,
// so failures never rank candidates.
type receipt struct {
	Index int `json:"candidateIndex"`
	// Problem is why the candidate is not eligible, or "".
	Problem string `json:"flaw,omitzero"`
	Summary string `json:"summary"`
	Risks   int    `json:"unresolvedRisks"`
	Paths   int    `json:"changedPaths"`
	Bytes   int    `json:"changedBytes"`
}

// compare orders eligible candidates, the best first.
func (r receipt) compare(s receipt) int {
	return cmp.Or(cmp.Compare(r.Risks, s.Risks), cmp.Compare(r.Paths, s.Paths), cmp.Compare(r.Bytes, s.Bytes))
}

type verdict struct {
	Winner int `json:"winnerCandidateIndex"`
}

// A choice is the scores, and the winner if the scores or else the critic name one.
type choice struct {
	Receipts []receipt `json:"receipts"`
	Tie      bool      `json:"tie"`
	Verdict  *verdict  `json:"verdict,omitzero"`
}

func (f *facts) score() choice {
	var c choice
	var eligible []receipt
	for i, rival := range f.Candidates {
		e := &f.Edits[i]
		r := receipt{
			Index:   i,
			Summary: rival.Report.Summary,
			Risks:   len(distinct(rival.Report.Risks)),
			Paths:   len(e.Paths),
			Bytes:   e.Bytes,
		}
		a := e.audit(rival.Report, f.Job.Scope)
		trial := &rival.Trial.Verification
		switch {
		case rival.Error != nil:
			r.Problem = rival.Error.Message
		case a.Error != nil:
			r.Problem = a.Error.Message
		case a.Effect != reversible:
			r.Problem = "it used more than file tools"
		case trial.Status != Passed:
			r.Problem = "it fails " + list(trial.failed())
		default:
			eligible = append(eligible, r)
		}
		c.Receipts = append(c.Receipts, r)
	}
	slices.SortStableFunc(eligible, receipt.compare)
	c.Tie = len(eligible) > 1 && eligible[0].compare(eligible[1]) == 0
	if !c.Tie && len(eligible) > 0 {
		c.Verdict = &verdict{eligible[0].Index}
	}
	return c
}

// promote returns the winner's audit, provided that the tree is still the one that failed.
func (h *host) promote(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	refuse := func(code, why string) (any, error) {
		return audit{Error: &engine.Failure{Code: code, Message: why}}, nil
	}
	c := f.Choice
	if c.Verdict == nil || c.Verdict.Winner >= len(c.Receipts) || c.Receipts[c.Verdict.Winner].Problem != "" {
		if c.Tie {
			return refuse(tieCriticFailed, "the candidates tied, and the critic chose neither")
		}
		code := noEligibleCandidate
		problems := make([]string, len(c.Receipts))
		for i, r := range c.Receipts {
			problems[i] = fmt.Sprintf("candidate %d: %s", i, r.Problem)
			if f.Candidates[i].Error != nil {
				code = candidateFailed
			}
		}
		return refuse(code, list(problems))
	}
	winner := c.Verdict.Winner
	a := f.Edits[winner].audit(f.Candidates[winner].Report, f.Job.Scope)
	now, err := h.tree(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	if now.ID != lastOf(f.ofKind(kindVerify)).Tree.ID {
		return refuse(promotionFailed,
			"the working tree changed while the candidates ran; the winner is kept in "+
				*cmp.Or(a.Patch, new("no patch, since it changed nothing")))
	}
	a.Winner = &winner
	return a, nil
}
