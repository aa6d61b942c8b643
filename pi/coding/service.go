package coding

// This file starts, resumes and forks threads, for any front end.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/journal"
)

// An observer is an [engine.Options.Observe].
type observer = func(*engine.Event, *engine.Run)

// A Service does what the tool langgraph_orchestrate and the hooks of a Pi
// session ask for. It is a value to be made for each call. A run that fails or is
// cancelled is no error, but a [Result] that says so.
type Service struct {
	Journal *journal.Journal
	// Start and Resume execute runs of the workflow in that journal, with [Functions] among their functions.
	// Resume must have a person confirm an answer, and takes one that names no gate as guidance: see [WithGuidance].
	Start  func(ctx context.Context, id string, input state.Value, observe observer) (*engine.Run, error)
	Resume func(ctx context.Context, id string, answers []engine.Answer, observe observer) (*engine.Run, error)

	// Branch holds the links on the current branch of the conversation, oldest first.
	Branch []Link
	// OnCheckpoint hears of each new checkpoint and its links, if it has any, on
	// the caller's goroutine. Each link belongs in the session as one entry.
	OnCheckpoint func(Checkpoint, []Link)
}

// Run starts a thread. An empty id stands for a new UUID.
func (s *Service) Run(ctx context.Context, id string, r Request) (*Result, error) {
	input, err := r.Input()
	if err != nil {
		return nil, err
	}
	id = cmp.Or(id, uuid.NewString())
	return resultOrError(s.Attend(ctx, id, func(observe observer) (*engine.Run, error) {
		return s.Start(ctx, id, input, observe)
	}))
}

// carryOn resumes a thread. Without a decision, one that is paused shows its pause again, and one that has
// completed repeats its result. One that needs attention is verified again, and may be given guidance.
func (s *Service) carryOn(ctx context.Context, id string, decision state.Value, guidance string) (*Result, error) {
	h, err := s.open(id)
	if err != nil {
		return nil, err
	}
	r, err := resultOrError(h.run, h.allowsResume(s.Branch))
	if err != nil {
		return nil, err
	}
	var answers []engine.Answer
	switch {
	case guidance != "" && (r.Status != NeedsAttention || decision.Exists()):
		return nil, engine.Failf(engine.CodeInvalidInput,
			"guidance is for a thread that needs attention, and comes with no decision; thread %q is %s", id, r.Status)
	case guidance != "":
		answers = []engine.Answer{{Text: guidance}}
	case decision.Exists():
		answer, err := r.answer(decision)
		if err != nil {
			return nil, err
		}
		answers = []engine.Answer{answer}
	case r.Status == AwaitingApproval || h.run.Status == engine.Completed:
		return r, nil
	}
	return resultOrError(s.Attend(ctx, id, func(observe observer) (*engine.Run, error) {
		return s.Resume(ctx, id, answers, observe)
	}))
}

func resultOrError(run *engine.Run, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	return ResultOf(run)
}

// Attend has execute start or resume a run, if the conversation's links allow that, and reports the checkpoints
// that it reaches. execute must pass observe on. A run that is no thread is simply executed.
func (s *Service) Attend(
	ctx context.Context, id string, execute func(observe observer) (*engine.Run, error),
) (*engine.Run, error) {
	// To find checkpoints is to look at the state of each step, which is slow in a large run of another graph.
	if begun, err := engine.Replay(s.Journal.Events(id), 0); err == nil && !Uses(begun.Graph) {
		return execute(func(*engine.Event, *engine.Run) {})
	}
	h := &history{follower: s.Journal.Follow(id)}
	if h.poll() == nil && Uses(h.run.Graph) { // or else the run is new, or execute says why it cannot be read
		if err := h.allowsResume(s.Branch); err != nil {
			return nil, err
		}
	}
	s.sweep(ctx)
	told := len(h.checkpoints)
	tell := func() {
		if s.OnCheckpoint == nil || h.poll() != nil || !Uses(h.run.Graph) {
			return
		}
		for ; told < len(h.checkpoints); told++ {
			s.OnCheckpoint(*h.checkpoints[told], h.checkpoints[told].links(id))
		}
	}
	defer tell()
	return execute(func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.NodeStarted {
			tell()
		}
	})
}

func (s *Service) open(id string) (*history, error) {
	h := &history{follower: s.Journal.Follow(id)}
	if err := h.poll(); err != nil {
		return nil, err
	}
	if !Uses(h.run.Graph) {
		const cause = "run %q is of the graph %q, not of the coding workflow"
		return nil, engine.Failf(CodeNoThread, cause, id, h.run.Graph.Name)
	}
	return h, nil
}

// Resolve returns the checkpoint that a link from a session stands for. It runs nothing and touches no file.
func (s *Service) Resolve(l Link) (*Checkpoint, error) {
	h, err := s.open(l.ThreadID)
	if err != nil {
		return nil, engine.Failf(CodeNoCheckpoint, "the link %s is stale: %v", l, err)
	}
	return h.find(l.CheckpointID)
}

// A Fork is a new thread that begins at a checkpoint of another.
type Fork struct {
	SourceThreadID string `json:"sourceThreadId"`
	CheckpointID   string `json:"checkpointId"`
	GitCommit      string `json:"gitCommit"`
	ThreadID       string `json:"forkThreadId"`
	// WorkspacePath is the directory in which the fork works.
	WorkspacePath string `json:"workspacePath,omitzero"`
}

// ForkAt forks a thread at a link, for a Pi session that is forked there.
func (s *Service) ForkAt(ctx context.Context, l Link) (*Fork, error) {
	c, err := s.Resolve(l)
	if err != nil {
		return nil, err
	}
	f := &Fork{SourceThreadID: l.ThreadID, CheckpointID: c.ID, GitCommit: c.GitCommit, ThreadID: uuid.NewString()}
	return f, s.fork(ctx, f)
}

// fork copies a thread up to a checkpoint, and gives the copy a working tree of its own as it was then,
// uncommitted work included. It runs nothing. OnCheckpoint hears of the fork's newest links.
// The fork's id names a folder, so it must fit the pattern in [Parameters].
func (s *Service) fork(ctx context.Context, f *Fork) error {
	h, err := s.open(f.SourceThreadID)
	if err != nil {
		return err
	}
	c, err := h.find(f.CheckpointID)
	if err != nil {
		return err
	}
	if f.GitCommit != c.GitCommit {
		return engine.Failf(CodeOtherTree, "the checkpoint was made at commit %s, not %s", c.GitCommit, f.GitCommit)
	}
	if _, err := s.Journal.Stat(f.ThreadID); err == nil {
		return engine.Failf(journal.CodeExists, "thread %q exists", f.ThreadID)
	}
	files, err := s.Journal.Files(f.SourceThreadID)
	if err = cmp.Or(err, os.MkdirAll(s.forks(), 0o700)); err != nil {
		return err
	}
	saved := filepath.Join(files.Dir(engine.Artifacts), c.tree.Saved)
	target := filepath.Join(s.forks(), f.ThreadID+forkSuffix(c.tree.ID))
	f.WorkspacePath, err = workspace.Materialize(ctx, h.run.Info.Dir, saved, target)
	if err != nil {
		return err
	}
	forking := engine.Forking{RunID: f.ThreadID, Step: c.Step, Info: engine.Info{Dir: f.WorkspacePath}}
	w, run, err := s.Journal.Fork(f.SourceThreadID, forking)
	if err != nil {
		return errors.Join(err, os.RemoveAll(target))
	}
	if at := h.labelled(c.Step); at != nil && s.OnCheckpoint != nil {
		s.OnCheckpoint(*at, at.links(f.ThreadID))
	}
	return w.Close(run)
}

// forkSuffix ends the name of a fork's folder, and tells which tree it began with.
func forkSuffix(treeID string) string { return fmt.Sprintf(".%.12s", treeID) }

func (s *Service) forks() string { return filepath.Join(s.Journal.Dir(), dataFolder, "forks") }

// sweep removes the working trees of forks that were deleted, unless they hold any work.
func (s *Service) sweep(ctx context.Context) {
	const lease = 24 * time.Hour // which covers a fork that is still being made
	entries, _ := os.ReadDir(s.forks())
	for _, entry := range entries {
		dir := filepath.Join(s.forks(), entry.Name())
		began := filepath.Ext(entry.Name())
		_, err := s.Journal.Stat(strings.TrimSuffix(entry.Name(), began))
		if !engine.HasCode(err, journal.CodeNotFound) {
			continue
		}
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < lease {
			continue
		}
		if now, err := workspace.Snap(ctx, dir); err == nil && forkSuffix(now.ID) == began {
			_ = os.RemoveAll(dir) // the next call tries again
		}
	}
}
