package coding

// This file finds out what a delivery has done to the working tree.

import (
	"context"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

// A Verification compares the working tree with the one that the run began on.
type Verification struct {
	// Passed is true if something has changed, and nothing stands in the way of a verdict. There may be gaps.
	Passed   bool          `json:"passed"`
	Files    []string      `json:"files"` // that differ
	Installs []CheckResult `json:"installs,omitempty"`
	checks.Report
	// TreeID is the tree that the checks left, and Edited are the files that changed while they ran.
	TreeID string   `json:"snapshotId,omitzero"`
	Edited []string `json:"edited,omitempty"`

	// The rest is for the workflow. Left has the files that checks have created, in any verification.
	Diff   string   `json:"diff,omitzero"`
	Digest string   `json:"digest,omitzero"` // of the whole diff
	Left   []string `json:"left,omitempty"`
}

// verify installs what the change needs, and compares the tree with the one that the run began on. It looks
// at the trees themselves, so it sees an edit whoever made it, and whatever a worker has said.
func (h *host) verify(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	p := &f.Progress
	root, err := workspace.Root(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	v := &Verification{Left: f.Verification.Left}
	v.Baseline = f.Verification.Baseline
	if v.Baseline == nil {
		v.Baseline = f.Baseline
	}
	now := checks.Tree{Root: root, Relocate: w.Relocate}
	v.Installs, err = checks.Install(ctx, now, p.Published, h.files)
	if err != nil {
		return nil, err
	}
	checked, err := h.saveTree(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	past, err := h.copies.Recall(ctx, w, h.artifact(f.Setup.Tree.Saved))
	if err != nil {
		return nil, err
	}
	defer past.Remove()
	changed, err := past.Changed(ctx, p.Published)
	if err != nil {
		return nil, err
	}
	aside := without(append(checks.Litter(past.Root, changed), v.Left...), p.Published)
	v.Files = without(changed, aside)
	if len(v.Files) == 0 {
		v.TreeID = checked.ID
		return v, nil
	}
	diff, err := past.Diff(ctx, v.Files)
	if err != nil {
		return nil, err
	}
	v.Diff = shorten(diff)
	v.Digest = state.String(diff).Hash()
	change := checks.Change{
		Before:    checks.Tree{Root: past.Root, Relocate: past.Relocate},
		After:     now,
		Paths:     v.Files,
		Baseline:  v.Baseline,
		Planned:   f.planned(),
		MustPass:  f.Plan.Get("mustPass").Texts(),
		MayChange: f.Plan.Get("testsToChange").Texts(),
	}
	// An edit far from the failure that was to be mended must not pass for its repair.
	if len(change.MustPass) > 0 {
		change.Also = f.planned()
		if slices.ContainsFunc(f.Baseline, func(c CheckResult) bool { return !c.Passed }) {
			change.Also = append(change.Also, f.Setup.Subdir)
		}
	}
	v.Report, err = checks.Verify(ctx, change, h.files)
	if err != nil {
		return nil, err
	}
	for i, x := range v.Findings {
		v.Findings[i].Output = fromRoot(fromRoot(x.Output, past.Root), root)
	}

	// The tree is named before it is compared, so that an edit between the two shows in one or the other.
	after, err := workspace.Snap(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	drift, err := workspace.DriftSince(ctx, w.Dir, h.artifact(checked.Saved), "")
	v.TreeID = after.ID
	v.Left = distinct(append(v.Left, drift.Added...))
	v.Edited = without(drift.Changed, aside)
	v.Passed = len(v.Edited) == 0 && len(f.judge(v).Faults) == 0
	return v, err
}
