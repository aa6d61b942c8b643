package coding

// This file has the rules of one edit: what it is to be, whether it needs
// approval, whether it may be published, and how it did.

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

// The kinds of job. The first four are also the kinds of [Entry].
const (
	kindChange    = "change"
	kindRepair    = "repair"
	kindCompare   = "compare"
	kindVerify    = "verify"
	kindDone      = "done"
	kindConfirmed = "confirmed" // done, and the summary is written
	kindEscalate  = "escalate"
)

// A job is what happens next.
type job struct {
	Kind string `json:"kind"`
	// Entries is the length of the log when the job was made.
	Entries int `json:"entries"`

	ChangeID    string   `json:"changeId,omitzero"`
	Attempt     int      `json:"attempt,omitzero"`
	Title       string   `json:"title,omitzero"`
	Instruction string   `json:"instruction,omitzero"`
	Scope       []string `json:"scope,omitempty"`
	// Checks judge the job: a change at once, and any other in the next verification.
	Checks []string `json:"checks,omitempty"`
	// Last tells the worker what failed, and History what has been tried.
	Last      string     `json:"last,omitzero"`
	History   []string   `json:"history,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitzero"`

	// Question is set if there are Reasons to ask a person first.
	Reasons  []string `json:"reasons,omitempty"`
	Question string   `json:"question,omitzero"`
	Approved *bool    `json:"approved,omitzero"`

	// Why explains an escalation. Backtrack says why there is no best-of-two, if it ends here.
	Why       string     `json:"why,omitzero"`
	Backtrack *Backtrack `json:"backtrack,omitzero"`
}

// A Report is an editing worker's answer.
type Report struct {
	Summary      string     `json:"summary"`
	FilesChanged []string   `json:"filesChanged"`
	Evidence     []Evidence `json:"evidence"`
	Risks        []string   `json:"unresolvedRisks"`
}

// A Diagnosis says why a verification failed.
type Diagnosis struct {
	Summary      string   `json:"summary"`
	RootCauses   []string `json:"rootCauses"`
	Instructions []string `json:"repairInstructions"`
	PlanInvalid  bool     `json:"planInvalid,omitzero"`
	Ambiguous    bool     `json:"ambiguous,omitzero"`
}

// A CheckResult is the evidence of one check.
type CheckResult = checks.Result

// An Artifact refers to the redacted output of a check.
type Artifact = checks.Artifact

// The values of [Entry.Status].
const (
	Passed   = "passed"
	Deferred = "integration-deferred" // published, with no check due yet
	Failed   = "failed"
	Refused  = "refused" // nothing was published
)

// An Entry is the outcome of an edit or of a verification.
type Entry struct {
	Kind   string        `json:"kind"` // "change", "repair", "compare" or "verify"
	Status string        `json:"status"`
	Checks []CheckResult `json:"checks"`
	// Tree is the working tree afterwards.
	Tree Tree `json:"tree,omitzero"`

	// Edits.
	ChangeID  string          `json:"changeId,omitzero"`
	Attempt   int             `json:"attempt,omitzero"`
	Report    *Report         `json:"report,omitzero"`
	Diagnosis *Diagnosis      `json:"diagnosis,omitzero"`
	Error     *engine.Failure `json:"error,omitzero"` // why it was refused
	// Effect is "reversible" if the worker called only file tools, and else "unknown".
	Effect string `json:"effect,omitzero"`
	// Winner is the candidate that was promoted.
	Winner *int `json:"winnerCandidateIndex,omitzero"`
}

const (
	reversible = "reversible"
	unknown    = "unknown"
)

func (e *Entry) failed() (names []string) {
	for _, c := range e.Checks {
		if !c.Passed {
			names = append(names, c.Name)
		}
	}
	return names
}

// feedback tells a worker what went wrong.
func (e *Entry) feedback() string {
	var b strings.Builder
	if e.Error != nil {
		fmt.Fprintf(&b, "The edit was refused, and none of it is in your copy: %s\n", e.Error.Message)
	} else if e.Report != nil {
		fmt.Fprintf(&b, "This edit is in your copy: %s\n", e.Report.Summary)
	}
	for _, c := range e.Checks {
		if !c.Passed {
			fmt.Fprintf(&b, "The check %s failed: %s. Its output ends:\n%s\n", c.Name, c.Cause(), c.Output)
		}
	}
	return b.String()
}

// entries returns those that fit.
func (f *facts) entries(fits func(*Entry) bool) (found []*Entry) {
	for i := range f.Log {
		if fits(&f.Log[i]) {
			found = append(found, &f.Log[i])
		}
	}
	return found
}

func (f *facts) ofKind(kind string) []*Entry {
	return f.entries(func(e *Entry) bool { return e.Kind == kind })
}

func (f *facts) attemptsOf(c *Change) []*Entry {
	return f.entries(func(e *Entry) bool { return e.Kind == kindChange && e.ChangeID == c.ID })
}

// published counts the edits that use up a budget. A refused one is tried again only because a person resumes the run.
func published(edits []*Entry) (n int) {
	for _, e := range edits {
		if e.Status != Refused {
			n++
		}
	}
	return n
}

func lastOf[T any](list []*T) *T {
	if len(list) == 0 {
		return nil
	}
	return list[len(list)-1]
}

// pick returns the next attempt of a change, or what follows the changes.
func (f *facts) pick() *job {
	for _, c := range f.Plan.order() {
		attempts := f.attemptsOf(c)
		last := lastOf(attempts)
		if last != nil && (last.Status == Passed || last.Status == Deferred) {
			continue
		}
		if n := published(attempts); n > f.Setup.MaxIterations {
			why := fmt.Sprintf("The change %s still fails %s after %s.", c.ID, list(last.failed()), count(n, "attempt"))
			return &job{Kind: kindEscalate, Why: why}
		}
		j := f.newJob(kindChange, c, len(attempts)+1, f.Plan.due(c, f.Setup.Checks))
		if last != nil {
			j.Last = last.feedback()
		}
		return j
	}
	return &job{Kind: kindVerify}
}

// newJob returns a job that edits, with a question if there is any reason to ask.
func (f *facts) newJob(kind string, c *Change, attempt int, checks []string, reasons ...string) *job {
	if f.Setup.Approval == BeforeChanges {
		reasons = append(reasons, "approval is before_changes")
	}
	if c.Risk.Level == "high" {
		reasons = append(append(reasons, "the risk is high"), c.Risk.Reasons...)
	}
	j := &job{
		Kind: kind, Entries: len(f.Log), ChangeID: c.ID, Attempt: attempt, Title: c.Title, Instruction: c.Instruction,
		Scope: c.Scope.Files, Checks: checks, Reasons: reasons,
	}
	if len(reasons) > 0 {
		// What a model wrote is quoted, so that it cannot pass for a line of ours.
		j.Question = fmt.Sprintf("Allow %s, attempt %d: %q?\nMay edit: %s\nThen runs: %s\nAsking because: %s",
			c.ID, attempt, c.Title, strings.ReplaceAll(quoted(j.Scope), `"."`, "the whole repository"),
			cmp.Or(strings.Join(checks, ", "), "the final checks, after the last change"), quoted(reasons))
		if c.Instruction != "" {
			j.Question += fmt.Sprintf("\nInstruction: %q", c.Instruction)
		}
	}
	return j
}

// An edit is what a workspace saw its worker do.
type edit struct {
	Patch *string  `json:"patch"`
	Paths []string `json:"paths"`
	Bytes int      `json:"bytes"`
	Tools []string `json:"tools"`
}

func (e *edit) effect() string {
	fileTools := append(ir.ReadOnlyTools(), "edit", "write")
	if slices.ContainsFunc(e.Tools, func(tool string) bool { return !slices.Contains(fileTools, tool) }) {
		return unknown
	}
	return reversible
}

// An audit is the verdict on an edit. It has a Patch only if that is to be published.
type audit struct {
	Patch  *string         `json:"patch,omitzero"`
	Error  *engine.Failure `json:"error,omitzero"`
	Report *Report         `json:"report,omitzero"`
	Effect string          `json:"effect,omitzero"`
	Winner *int            `json:"winner,omitzero"`
}

// auditEdit judges the edit of the current job.
func (f *facts) auditEdit() *audit { return f.Edit.audit(f.Report, f.Job.Scope) }

// audit refuses an edit unless it is in scope, and its report names exactly what was changed.
func (e *edit) audit(r Report, scope []string) *audit {
	a := &audit{Report: &r, Effect: e.effect()}
	left := map[string]bool{}
	for _, file := range e.Paths {
		left[file] = true
	}
	var extra, faults []string
	for _, file := range r.FilesChanged {
		if !left[path.Clean(file)] {
			extra = append(extra, file)
		}
		delete(left, path.Clean(file))
	}
	unreported := slices.DeleteFunc(slices.Clone(e.Paths), func(file string) bool { return !left[file] })
	if len(unreported) > 0 {
		faults = append(faults, "did not report changing "+some(unreported))
	}
	if len(extra) > 0 {
		faults = append(faults, "reported "+some(extra)+", which is unchanged, ignored by Git or listed twice")
	}
	r.FilesChanged = e.Paths
	err := workspace.CheckScope(scope, e.Paths)
	switch {
	case err != nil:
		a.Error = engine.Failf(engine.CodeScopeViolation,
			"the edit was not published, because %v", engine.AsFailure(err, "").Message)
	case faults != nil:
		a.Error = engine.Failf(CodeMisreported,
			"the worker %s, so nothing was published", strings.Join(faults, ", and "))
	default:
		a.Patch = e.Patch
		return a
	}
	if e.Patch != nil {
		a.Error.Patch = *e.Patch
		a.Error.Message += "; its work is kept in " + *e.Patch
	}
	return a
}

// check runs the checks that are due after an edit, and returns its entry.
func (h *host) check(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	j := f.Job
	a := f.Audit
	var due []string
	if j.Kind == kindChange && a.Error == nil {
		due = j.Checks
	}
	e, err := h.runChecks(ctx, w, f.Setup, due)
	if err != nil {
		return nil, err
	}
	e.Kind = j.Kind
	e.ChangeID = j.ChangeID
	e.Attempt = j.Attempt
	e.Diagnosis = j.Diagnosis
	e.Report = a.Report
	e.Effect = a.Effect
	e.Winner = a.Winner
	e.Error = a.Error
	if a.Error != nil {
		e.Status = Refused
	}
	return e, nil
}

// finalChecks are the project's, and any others that the plan relies on.
func (f *facts) finalChecks() []string {
	return distinct(append(f.Setup.Checks.Final(), checksOf(f.Setup.Checks, f.Plan.order()...)...))
}

func (h *host) verify(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	e, err := h.runChecks(ctx, w, f.Setup, f.finalChecks())
	e.Kind = kindVerify
	return e, err
}

// runChecks runs the named checks, and saves the tree that they leave.
func (h *host) runChecks(ctx context.Context, w *engine.Work, s *setup, names []string) (e Entry, err error) {
	e.Status = Deferred
	if len(names) > 0 {
		e.Checks, err = s.Checks.Run(ctx, names, w.Dir, h.files)
		if err != nil {
			return e, err
		}
		e.Status = Passed
		if len(e.failed()) > 0 {
			e.Status = Failed
		}
	}
	// A deeper workspace is a candidate's trial, whose tree is thrown away.
	if depthOf(w.Workspace) == s.Depth {
		e.Tree, err = h.saveTree(ctx, w.Dir)
	}
	return e, err
}
