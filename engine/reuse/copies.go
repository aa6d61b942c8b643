package reuse

// This file lets a retry go on in a subgraph with a workspace that failed, or completed with a gap. The new copy
// starts from the work that was kept or published, so the agents inside are reused. That lacks the ignored files that a
// build or an installer has written, so the commands and calls that could change the copy are run again,
// or asked about.

import (
	"os"
	"path/filepath"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// keepWorkInCopies keeps the results that changed the copies of unfinished subgraphs,
// and marks each such subgraph whose work is to be gone on from.
func (b *book) keepWorkInCopies() {
	for _, en := range b.entries {
		if !en.InCopy || en.attempt.Status != engine.Completed {
			continue
		}
		around := b.unfinishedAround(en)
		en.stays = en.stays || around != nil
		for _, whole := range around {
			whole.stays = true
			whole.innerActed = false // each part is asked about by itself
			switch a := whole.attempt; {
			case a.Status == engine.Completed && a.Node.Workspace.Mode == ir.Publish: // the tree has its work
				whole.GoesOn = true
			case en.void || !isInPatch(en.attempt.Node):
			case a.Status == engine.Completed:
				whole.GoesOn = true
				whole.Patch = a.Changes.Get("patch").Text()
			default:
				whole.GoesOn = true
				whole.Patch = a.Error.Patch
			}
		}
	}
}

// unfinishedAround returns the subgraphs with a workspace around an entry, if it is part of the last attempt of each,
// and that has failed or has a gap, and has not dropped its work. Otherwise it returns nil.
func (b *book) unfinishedAround(en *entry) (around []*entry) {
	for outer := en.attempt.Outer; outer != nil; outer = outer.Outer {
		whole := b.byAttempt[outer]
		if whole == nil {
			continue
		}
		failed := outer.Error != nil && wasHandled(outer)
		dropped := outer.Changes.Get("paths").Len() > 0 && outer.Changes.Get("patch").Text() == ""
		hasGap := outer.Status == engine.Completed && whole.Incomplete && !dropped
		if whole.attempt != outer || !failed && !hasGap {
			return nil
		}
		around = append(around, whole)
	}
	return around
}

// isInPatch reports whether a patch is taken to hold all that a node has done to a copy.
func isInPatch(n *ir.Node) bool { return n.Type == ir.AgentNode || n.Workspace != nil }

// lacksWorkOf reports whether a result changed a copy from which the task's own does not go on.
func (s *search) lacksWorkOf(r *result) bool { return r.InCopy && (s.Copy == nil || !s.Copy.GoesOn) }

// goOnFrom adds to the decision to run a task what is left of its earlier result, which is for the same request.
func (s *search) goOnFrom(r *result, found *work.Recollection) {
	if !s.isSpared(r) || s.lacksWorkOf(r) {
		return
	}
	if r.InCopy && r.Status == engine.Completed && r.Spoiled == "" {
		found.Restores = true
		found.Matters = false
	}
	if !r.GoesOn {
		return
	}
	if r.Patch != "" {
		name := filepath.Base(r.Patch)
		if _, err := os.Stat(filepath.Join(s.artifacts, name)); err != nil {
			return
		}
		found.Patch = name
	}
	found.GoesOn = true
	found.Why += ", and goes on from its work"
}
