package workspace

// This file opens a workspace again for an agent whose work was refused, and words what the agent is told.

import (
	"context"
	"fmt"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// maxShownDiff bounds how much of its own changes an agent is shown again.
const maxShownDiff = 32 << 10

// sendBack leaves a workspace that is being closed open after all, and returns the error that says so.
// Until the workspace is next opened, a Close that is repeated after a crash gives the same.
func (m *Manager) sendBack(ctx context.Context, w *engine.Workspace, why error, message string) error {
	back := &work.SendBack{Why: engine.AsFailure(why, ""), Message: message}
	err := m.updateSlot(ctx, w.ID, func(s *slot) {
		s.Ready = true
		s.Renewing = false
		s.Collected = false
		s.SentBack = back
	})
	if err != nil {
		return err
	}
	return back
}

// sendBackClash moves a worker's changes onto the tree as it is now, but for the hunks that clash with it.
func (m *Manager) sendBackClash(ctx context.Context, w *engine.Workspace, kept *patch, first *clash) error {
	from, err := m.site(ctx, w.Parent, w.Dir)
	if err != nil {
		return err
	}
	blobs, err := m.store(ctx, from.origin)
	if err != nil {
		return err
	}
	// While the slot counts as collected, a crash leads back to the patch, whatever the copy holds.
	s, err := m.acquire(ctx, w, from.Root, func(s *slot) {
		s.Collected = true
		s.Behind = nil
		s.renew()
	})
	if err != nil {
		return err
	}
	if err := m.fillSlot(ctx, w, s, from, blobs); err != nil {
		return err
	}
	clashed, err := m.restore(ctx, w, kept, m.tree(s), blobs)
	if err != nil {
		return err
	}
	all := first
	if len(clashed) > 0 { // more may have been published since
		all = &clash{clashed}
	}
	message, err := all.explain(ctx, blobs, kept)
	if err != nil {
		return err
	}
	if err := m.point("rebased"); err != nil {
		return err
	}
	return m.sendBack(ctx, w, all, message)
}

// explain returns what an agent is told of a clash.
func (c *clash) explain(ctx context.Context, blobs store, kept *patch) (string, error) {
	var lost strings.Builder
	for _, change := range c.changes {
		switch {
		case change.new.Mode == 0:
			fmt.Fprintf(&lost, "\n%q: you had removed it.\n", change.path)
		case change.old.Mode == 0:
			fmt.Fprintf(&lost, "\n%q: you had created it, and so has the other worker.\n", change.path)
		default:
			diff, err := blobs.diff(ctx, change.old, change.new, 3)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&lost, "\n%q: you had changed it.\n", change.path)
			if at := hunkHeader.FindStringIndex(diff); at != nil {
				lost.WriteString(strings.ToValidUTF8(diff[at[0]:], "\uFFFD"))
			}
		}
	}
	shown := lost.String()
	if len(shown) > maxShownDiff {
		shown = state.Head(shown, maxShownDiff) + "\n(The list is cut here.)\n"
	}
	return fmt.Sprintf("Your work is not published yet: while you worked, another worker changed the same part of %s. "+
		"Your copy has been brought up to date. It still has your changes to other files, uncommitted. "+
		"The files below now hold the other worker's version. Of your edits to them, those that overlapped or "+
		"touched the other's are gone, and the rest are there. Their paths start at the root of the repository.\n%s\n"+
		"Read them again, and redo what is missing on top of what they hold now, keeping the other worker's change. "+
		"If it looks the same as yours, think whether yours is still needed: two increments make two. "+
		"Then give your answer again. All that you had done is in %s.",
		listPaths(pathsOf(c.changes)), shown, kept.file), nil
}
