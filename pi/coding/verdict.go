package coding

// This file has the verdict. [host.conclude] is the only way to a completed run.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

// conclude returns the result. For a change it fails, whatever the graph has done and its agents have said, unless
// the last verification was of the final tree, the run has changed that tree, and there is no fault in it.
func (h *host) conclude(_ context.Context, w *engine.Work, f *facts) (any, error) {
	r := f.result()
	r.ThreadID = w.RunID
	r.Status = Completed
	r.Phase = phaseSynthesized
	r.Summary = f.Synthesis.Get("summary").Text()
	if r.Pattern != Review {
		s := f.judge(&f.Verification)
		if !s.passes() {
			return nil, engine.Failf(CodeNeedsAttention, "the change has not been verified")
		}
		r.Summary = cmp.Or(f.Progress.Review.Get("summary").Text(), "Changed "+some(f.Verification.Files)+".")
		r.Gaps = s.Gaps
		// An edit by hand shows that the work is done only if a test that was red for it now passes.
		if len(f.Progress.Published) == 0 && f.Plan.Get("mustPass").Len() == 0 && !h.rehearsal {
			r.Gaps = append(r.Gaps, "the only changes were made by hand, and no test shows that they do the task")
		}
		if !f.Progress.Review.Get("approved").Bool() {
			r.Gaps = append(r.Gaps, "no reviewer has approved the change")
		}
	}
	if len(r.Gaps) > 0 {
		r.Status = CompletedWithGaps
	} else {
		h.memory.remember(f.tree(), r)
	}
	return r, nil
}

// A standing is what a verification counts as.
type standing struct {
	Verified bool     `json:"verified"` // it is of the tree as it was last seen
	Changed  bool     `json:"changed"`
	Faults   []fault  `json:"faults"`
	Gaps     []string `json:"gaps"`
	Allowed  []string `json:"allowed"` // what would be faults, but for the plan or a person
}

func (s standing) passes() bool { return s.Verified && s.Changed && len(s.Faults) == 0 }

// A fault stands in the way of a verdict. One that Fails is a failure on the tree as it is, which nobody can waive.
type fault struct {
	Text   string `json:"text"`
	Test   string `json:"test"`
	Output string `json:"output"`
	Fails  bool   `json:"fails"`
}

var findingWords = map[checks.Kind]string{
	checks.Broken:   "fails",
	checks.StillRed: "failed before the change, and still fails",
	checks.Altered:  "was changed, and as it was it fails on the new code",
	checks.Masked:   "failed before, and passes only because the tests were changed",
	checks.Missing:  "no longer runs",
	checks.Skipped:  "is now skipped",
	checks.Flaky:    "failed once, and passed when it ran again",
	checks.Unproven: "passes without the change too",
}

// judge sorts what a verification has found. All is a fault, but for a failure from before that
// is not the objective, an outcome by chance, a passing test that the plan named, and what a person has waived.
func (f *facts) judge(v *Verification) (s standing) {
	s.Verified = v.TreeID == f.Look.Tree.ID && len(v.Edited) == 0
	// What the user has changed is no work of the run's, unless they did it to finish that work.
	var others []string
	if !f.Look.ByHand {
		others = without(v.Files, f.Progress.Published)
	}
	s.Changed = len(v.Files) > len(others)
	for _, c := range v.Installs {
		if !c.Passed {
			s.Faults = append(s.Faults, fault{Text: c.Name + " fails: " + c.Cause(), Output: c.Output, Fails: true})
		}
	}
	for _, x := range v.Findings {
		text := fmt.Sprintf("the check %s %s", x.Check, findingWords[x.Kind])
		if x.Test != "" {
			text = fmt.Sprintf("the test %q of %s %s", x.Test, x.Check, findingWords[x.Kind])
		}
		switch {
		case x.NeedsRepair():
			s.Faults = append(s.Faults, fault{text, x.Test, x.Output, true})
		case x.Kind == checks.StillRed, x.Kind == checks.Flaky, x.Kind == checks.Unproven:
			s.Gaps = append(s.Gaps, text)
		case x.Planned:
			s.Allowed = append(s.Allowed, "as planned, "+text)
		case slices.ContainsFunc(f.Progress.Waived, func(w fault) bool { return w.Text == text }):
			s.Allowed = append(s.Allowed, "the user accepted that "+text)
		default:
			s.Faults = append(s.Faults, fault{text, x.Test, x.Output, false})
		}
	}
	const mostGaps = 50 // the verification lists them all
	if more := len(s.Gaps) - mostGaps; more > 0 {
		s.Gaps = append(s.Gaps[:mostGaps], fmt.Sprintf("%d more tests fail, at least at times", more))
	}
	if len(v.Helpers) > 0 {
		s.Gaps = append(s.Gaps, "the tests pass only with the edit of "+some(v.Helpers)+
			", which only tests use and the plan did not name, so it may have changed what they expect")
	}
	if uncovered := without(v.Uncovered, others); len(uncovered) > 0 {
		s.Gaps = append(s.Gaps, "no check covers "+some(uncovered))
	}
	return s
}

// A look is what the host sees before each job of a delivery.
type look struct {
	standing
	Tree Tree `json:"tree"`
	// ByHand is true once the user has changed the tree while the run needed attention.
	ByHand   bool     `json:"byHand"`
	Guidance []string `json:"guidance"`
	// Checks are the commands that are likely to judge the plan.
	Checks []string `json:"checks"`
	// Litter and BeyondScope are paths of the last job's edits.
	Litter      []string `json:"litter"`
	BeyondScope []string `json:"beyondScope"`
}

func (h *host) look(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	root, err := workspace.Root(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	now, err := h.saveTree(ctx, w.Dir)
	did := f.Progress.Next
	byHand := f.Look.ByHand || h.rehearsal || did.Kind == "stop" && now.ID != f.Look.Tree.ID
	f.Look = look{Tree: now, ByHand: byHand, Guidance: h.guidance}
	l := &f.Look
	l.standing = f.judge(&f.Verification)

	edited := f.Edit.Get("paths").Texts()
	for _, e := range f.Edits {
		edited = append(edited, e.Get("paths").Texts()...)
	}
	l.Litter = checks.Litter(root, append(edited, f.Progress.Published...))
	l.BeyondScope = slices.DeleteFunc(edited, func(path string) bool {
		return workspace.CheckScope(did.Scope, []string{path}) == nil
	})

	// A list of checks that an edit has broken is for verify to report.
	found, _ := checks.Find(root, append(f.planned(), f.Progress.Published...))
	for _, c := range found {
		l.Checks = append(l.Checks, c.String())
	}
	return l, err
}

// planned returns the files and folders that the plan expects to change.
func (f *facts) planned() (places []string) {
	for _, change := range f.Plan.Get("changes").Items() {
		for _, pattern := range change.Get("scope").Get("files").Texts() {
			if at := strings.IndexAny(pattern, "*?{"); at >= 0 {
				pattern = pattern[:max(0, strings.LastIndex(pattern[:at], "/"))]
			}
			places = append(places, cmp.Or(strings.TrimSuffix(pattern, "."), f.Setup.Subdir))
		}
	}
	return places
}
