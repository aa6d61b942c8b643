package coding_test

// These tests use the tool, its links and its forks.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// A caller uses the tool, and keeps the links that it hears of.
type caller struct {
	*world
	links []coding.Link
}

func (c *caller) service() *coding.Service {
	s := c.app.Coding(app.Audience{})
	s.OnCheckpoint = func(_ coding.Checkpoint, links []coding.Link) { c.links = append(c.links, links...) }
	return s
}

func (c *caller) call(args string, more ...any) (coding.Reply, error) {
	return c.service().Call(c.Context(), state.MustParse(fmt.Sprintf(args, more...)))
}

func (c *caller) expect(status, args string, more ...any) *coding.Result {
	c.Helper()
	reply, err := c.call(args, more...)
	c.must(err)
	contains(c.T, reply.Text, status+": ")
	return reply.Details.(*coding.Result)
}

func (c *caller) refuses(code, args string, more ...any) {
	c.Helper()
	_, err := c.call(args, more...)
	refused(c.T, err, code)
}

func approval(id string, paused *coding.Result) string {
	d := paused.Interrupt.With("reasons", state.Value{}).With("action", state.String("approve"))
	return fmt.Sprintf(`{"resumeThreadId": %q, "decision": %s}`, id, d)
}

const askFirst = `{"objective": "Fix a.txt", "threadId": "t", "approval": "before_changes"}`

func TestAResumeNamesWhatHasChanged(t *testing.T) {
	c := &caller{world: newWorld(t, plain...)}
	// What a run writes in a data folder inside the tree is no outside edit.
	c.app.Journal = journal.Open(filepath.Join(c.dir, "data"), journal.Options{})
	c.script(runs(implementer, mendText))
	paused := c.expect(coding.AwaitingApproval, askFirst)

	_, err := c.app.Resume(t.Context(), app.Resumption{Run: thread, Model: pitest.LargeModel}, app.Audience{})
	refused(t, err, coding.CodeOtherModels)
	equal(t, app.AsRefusal(err).Remedies[0].Action, app.ActionAcceptDrift)
	c.write("mine.txt", "x")
	c.refuses(coding.CodeOtherTree, "%s", approval(thread, paused))
	c.sh("rm mine.txt")
	c.expect(coding.Completed, "%s", approval(thread, paused))
	c.changed("a.txt")
}

func TestLinksFollowTheRun(t *testing.T) {
	c := &caller{world: newWorld(t, plain...)}
	c.script(runs(implementer, "echo poor > a.txt"), runs(repairer, mendText))
	c.expect(coding.Completed, `{"objective": "Fix a.txt", "threadId": "t"}`)
	var labels, phases []string
	for _, l := range c.links {
		labels = append(labels, l.Label)
	}
	equal(t, strings.Join(labels, " "), "post-discovery pre-mutation post-repair last-known-green last-known-green")
	reply, err := c.call(`{"action": "history", "threadId": "t"}`)
	c.must(err)
	history := reply.Details.(map[string]any)["history"].([]*coding.Checkpoint)
	for _, at := range history {
		phases = append(phases, at.Phase)
	}
	equal(t, strings.Join(phases, " "),
		"synthesized verified repaired verified implemented analyzed discovered classified")
	equal(t, history[0].ParentID, history[1].ID)

	for _, row := range []struct {
		want  string
		alter func(*coding.Link)
	}{
		{"", func(*coding.Link) {}},
		{"", func(l *coding.Link) { l.ThreadID = "another" }},
		{coding.CodeRequiresFork, func(l *coding.Link) { *l = c.links[1] }},
		{coding.CodeNoCheckpoint, func(l *coding.Link) { l.CheckpointID = "x" }},
	} {
		s := c.service()
		s.Branch = []coding.Link{c.links[4]}
		row.alter(&s.Branch[0])
		if _, err := s.Call(t.Context(), state.MustParse(`{"resumeThreadId": "t"}`)); row.want != "" || err != nil {
			refused(t, err, row.want)
		}
	}
}

func TestLinksOfAnEarlierReleaseDoNotHideItsResult(t *testing.T) {
	c := &caller{world: newWorld(t, plain...)}
	c.must(os.CopyFS(c.app.Journal.Dir(), os.DirFS("../../testdata/runs/v1/coding")))
	s := c.service()
	s.Branch = []coding.Link{{ThreadID: "mended", CheckpointID: "of that release", Label: coding.LastKnownGreen}}
	reply, err := s.Call(t.Context(), state.MustParse(`{"resumeThreadId": "mended"}`))
	c.must(err)
	contains(t, reply.Text, "The sum adds now.")
	_, err = s.Resolve(s.Branch[0])
	refused(t, err, coding.CodeNoCheckpoint)
}

func TestAForkRestoresItsTreeAndLeavesTheSourceAlone(t *testing.T) {
	c := &caller{world: newWorld(t, plain...)}
	c.write("notes.txt", "uncommitted")
	c.script(runs(implementer, mendText))
	paused := c.expect(coding.AwaitingApproval, askFirst)
	c.expect(coding.Completed, "%s", approval(thread, paused))

	const fork = `{"action": "fork", "sourceThreadId": "t", "checkpointId": %q, "gitCommit": %q, "forkThreadId": %q}`
	at := c.links[1]
	head := c.sh("git rev-parse HEAD")
	c.refuses("missing-checkpoint", fork, "x", head, "f")
	c.refuses("repository-mismatch", fork, at.CheckpointID, fmt.Sprintf("%040d", 0), "f")
	c.refuses("RUN_EXISTS", fork, at.CheckpointID, head, "t")
	c.refuses("INVALID_INPUT", fork, at.CheckpointID, head, "../f")
	reply, err := c.call(fork, at.CheckpointID, head, "f")
	c.must(err)
	tree := reply.Details.(*coding.Fork).WorkspacePath
	equal(t, c.sh(fmt.Sprintf("cd %q; cat a.txt notes.txt", tree)), "bad\nuncommitted")

	again := c.expect(coding.AwaitingApproval, `{"resumeThreadId": "f"}`)
	c.refuses(coding.CodeBadDecision, "%s", approval("f", paused))
	c.script(runs(implementer, "echo good too > a.txt"))
	c.expect(coding.Completed, "%s", approval("f", again))
	equal(t, c.sh(fmt.Sprintf("cat a.txt %q/a.txt", tree)), "good\ngood too")

	// Of the trees of deleted forks, only one that holds no work is removed.
	unused, err := c.service().ForkAt(t.Context(), at)
	c.must(err)
	for id, dir := range map[string]string{"f": tree, unused.ThreadID: unused.WorkspacePath} {
		c.must(c.app.Journal.Delete(id))
		c.must(os.Chtimes(dir, time.Time{}, time.Now().Add(-25*time.Hour)))
	}
	c.script(surveys("review"))
	c.expect(coding.Completed, `{"objective": "Audit it"}`)
	left, _ := filepath.Glob(filepath.Join(tree, "..", "*"))
	equal(t, fmt.Sprint(left), "["+tree+"]")
}
