package coding_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/coding"
)

func TestAResumeNamesWhatHasChanged(t *testing.T) {
	w := twoChanges(t, "low")
	paused := w.decide("awaiting_approval", w.fix("awaiting_approval", `, "approval": "before_changes"`), "approve")
	w.ran("discover analyze implement")
	approve := decision(thread, paused.Interrupt.Binding, "approve")

	w.model = "test/large"
	w.refuses("tool-model-config-mismatch", "%s", approve)
	w.model = "test/small"
	w.write(w.dir, "mine.txt", "x")
	w.refuses("repository-mismatch", "%s", approve)
	w.git("commit", "-qam", "second")
	contains(t, w.refuses("repository-mismatch", "%s", approve), "HEAD")
	w.ran("")

	// The acceptance outlasts an execution that fails before it records the tree.
	w.accept = true
	w.workers["implement"] = nil
	w.expect("failed", "%s", approve)
	w.accept, w.workers["implement"] = false, w.edits("b.txt", "good")
	w.expect("completed", resume)
}

func TestLinksFollowTheRun(t *testing.T) {
	w := newWorld(t)
	w.workers["implement"] = w.edits("a.txt", "poor")
	w.fix("completed")
	var labels, phases string
	for _, l := range w.links {
		labels += l.Label + " "
	}
	equal(t, labels, "post-discovery pre-mutation post-repair last-known-green last-known-green ")
	equal(t, w.links[0].String(), "lg:post-discovery:t:"+w.links[0].CheckpointID[:12])
	history, err := w.service().History(thread)
	w.must(err)
	for _, c := range history {
		phases += c.Phase + " "
	}
	equal(t, phases, "synthesized verified repaired diagnosed verified implemented analyzed discovered classified ")
	equal(t, history[0].ParentID, history[1].ID)

	for want, alter := range map[coding.Mismatch]func(*coding.Link){
		"":                       func(*coding.Link) {},
		coding.RequiresFork:      func(l *coding.Link) { *l = w.links[1] },
		coding.MissingCheckpoint: func(l *coding.Link) { l.CheckpointID = "x" },
		coding.InvalidMetadata:   func(l *coding.Link) { l.Version = 0 },
		coding.Lineage:           func(l *coding.Link) { l.Label = coding.PostRepair },
		coding.Repository:        func(l *coding.Link) { l.TreeID = "x" },
		coding.EffectLedger:      func(l *coding.Link) { l.LedgerDigest = "x" },
		coding.ActiveWorktree:    func(l *coding.Link) { l.Worktree = "x" },
		coding.Fingerprint:       func(l *coding.Link) { l.Fingerprint = "x" },
	} {
		s := w.service()
		link := w.links[4]
		alter(&link)
		s.Branch = []coding.Link{link}
		if _, err := s.Resume(t.Context(), thread, nil); want != "" || err != nil {
			refused(t, err, string(want))
		}
	}
}

func TestAForkRestoresItsTreeAndLeavesTheSourceAlone(t *testing.T) {
	w := newWorld(t)
	w.write(w.dir, "notes.txt", "uncommitted")
	paused := w.fix("awaiting_approval", `, "approval": "before_changes"`)
	w.decide("completed", paused, "approve")
	before, err := w.call(`{"action": "history", "threadId": "t"}`)
	w.must(err)

	const fork = `{"action": "fork", "sourceThreadId": "t", "checkpointId": %q, "gitCommit": %q, "forkThreadId": %q}`
	at := w.links[1]
	w.refuses("missing-checkpoint", fork, "x", at.Head, "f")
	w.refuses("repository-mismatch", fork, at.CheckpointID, fmt.Sprintf("%040d", 0), "f")
	w.refuses("RUN_EXISTS", fork, at.CheckpointID, at.Head, "t")
	reply, err := w.call(fork, at.CheckpointID, at.Head, "f")
	w.must(err)
	tree := reply.Details.(*coding.Fork).WorkspacePath
	equal(t, w.read(tree, "a.txt")+" "+w.read(tree, "notes.txt"), "bad uncommitted")

	s := w.service()
	s.Branch = w.links
	again, err := s.Resume(t.Context(), "f", nil)
	w.must(err)
	w.refuses(coding.CodeBadDecision, "%s", decision("f", paused.Interrupt.Binding, "approve"))
	w.workers["implement"] = w.edits("a.txt", "good too")
	w.decide("completed", again, "approve")
	equal(t, w.read(w.dir, "a.txt")+", "+w.read(tree, "a.txt"), "good, good too")
	after, err := w.call(`{"action": "history", "threadId": "t"}`)
	w.must(err)
	equal(t, after.Text, before.Text)

	// Of the trees of deleted forks, only one that holds no work is removed.
	unused, err := s.ForkAt(t.Context(), at)
	w.must(err)
	for id, dir := range map[string]string{"f": tree, unused.ThreadID: unused.WorkspacePath} {
		w.must(w.journal.Delete(id))
		w.must(os.Chtimes(dir, time.Time{}, time.Now().Add(-25*time.Hour)))
	}
	w.expect("completed", audit)
	left, _ := filepath.Glob(filepath.Join(tree, "..", "*"))
	equal(t, fmt.Sprint(left), "["+tree+"]")
}

func TestAnOutsideEditIsNoticedWhereverTheRunStopped(t *testing.T) {
	for node, file := range map[engine.Instance]string{"publish": "new.txt", "check": "a.txt", "verify": "b.txt"} {
		t.Run(string(node), func(t *testing.T) {
			w := newWorld(t, "b.txt", "old")
			w.crash(engine.NodeFinished, node, 1)
			w.write(w.dir, file, "good, and mine")
			contains(t, w.refuses("repository-mismatch", resume), `stopped: "`+file+`"`)
			w.ran("discover analyze implement")
			w.accept = true
			w.expect("completed", resume)
			equal(t, w.read(w.dir, file), "good, and mine")
		})
	}
}

func TestADataFolderInTheTreeIsNoOutsideEdit(t *testing.T) {
	w := newWorld(t)
	w.journal = journal.Open(filepath.Join(w.dir, "data"), journal.Options{})
	r := w.decide("completed", w.fix("awaiting_approval", `, "approval": "before_changes"`), "approve")
	equal(t, len(r.UnresolvedRisks), 0)
	w.changed("a.txt")
}
