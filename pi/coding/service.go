package coding

// This file starts, resumes, lists and forks threads, for any front end.

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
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

// A Runner executes runs of the workflow in a [Service]'s journal, with
// [Functions] among its functions. It is the runner that must have a person confirm an answer.
type Runner interface {
	Start(ctx context.Context, id string, input state.Value, observe observer) (*engine.Run, error)
	// Resume takes an answer that names no gate as guidance. See [WithGuidance].
	Resume(ctx context.Context, id string, answers []engine.Answer, observe observer) (*engine.Run, error)
}

// A Service does what the tool langgraph_orchestrate and the hooks of a Pi
// session ask for. It is a value to be made for each call. A run that fails or is
// cancelled is no error, but a [Result] that says so.
type Service struct {
	Journal *journal.Journal
	Runner  Runner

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
	h := &history{follower: s.Journal.Follow(id)}
	if h.poll() == nil { // there is something to read only if the same job is asked for again
		if err := h.allowsResume(s.Branch); err != nil {
			return nil, err
		}
	}
	return s.execute(ctx, h, func(observe observer) (*engine.Run, error) {
		return s.Runner.Start(ctx, id, input, observe)
	})
}

// Resume carries on with a thread. Without a decision, one that is paused shows its pause again, and one
// that has completed repeats its result. One that needs attention is verified again, and may be given guidance.
func (s *Service) Resume(ctx context.Context, id string, d *Decision, guidance string) (*Result, error) {
	h, err := s.open(id)
	if err != nil {
		return nil, err
	}
	r, err := ResultOf(h.run)
	if err == nil {
		err = h.allowsResume(s.Branch)
	}
	if err != nil {
		return nil, err
	}
	var answers []engine.Answer
	switch {
	case guidance != "" && (r.Status != NeedsAttention || d != nil):
		return nil, engine.Failf(engine.CodeInvalidInput,
			"guidance is for a thread that needs attention, and comes with no decision; thread %q is %s", id, r.Status)
	case guidance != "":
		answers = []engine.Answer{{Text: guidance}}
	case d != nil:
		if err := d.answers(r); err != nil {
			return nil, err
		}
		// If the run has moved on meanwhile, that gate is closed.
		answers = []engine.Answer{
			{Gate: d.CheckpointID, Value: state.Bool(d.Action == "approve"), By: "the user, in Pi"},
		}
	case r.Status == AwaitingApproval || h.run.Status == engine.Completed:
		return r, nil
	}
	return s.execute(ctx, h, func(observe observer) (*engine.Run, error) {
		return s.Runner.Resume(ctx, id, answers, observe)
	})
}

// Continue is [Service.Resume] for a front end that resumes the run itself, as with an answer
// that a person has typed. It must pass observe on. A run that is no thread is simply resumed.
func (s *Service) Continue(
	ctx context.Context, id string, resume func(observe observer) (*engine.Run, error),
) (*engine.Run, error) {
	h, err := s.open(id)
	if err != nil { // if the run cannot be read, resume says why
		return resume(func(*engine.Event, *engine.Run) {})
	}
	if err := h.allowsResume(s.Branch); err != nil {
		return nil, err
	}
	var ended *engine.Run
	_, err = s.execute(ctx, h, func(observe observer) (*engine.Run, error) {
		ended, err = resume(observe)
		return ended, err
	})
	return ended, err
}

func (s *Service) execute(
	ctx context.Context, h *history, run func(observe observer) (*engine.Run, error),
) (*Result, error) {
	s.sweep(ctx)
	told := len(h.checkpoints)
	tell := func() {
		if s.OnCheckpoint == nil || h.poll() != nil { // the run's own error comes from the runner
			return
		}
		for ; told < len(h.checkpoints); told++ {
			s.OnCheckpoint(*h.checkpoints[told], h.links(h.checkpoints[told]))
		}
	}
	ended, err := run(func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.NodeStarted {
			tell()
		}
	})
	if err != nil {
		return nil, err
	}
	tell()
	return ResultOf(ended)
}

func (s *Service) open(id string) (*history, error) {
	h := &history{follower: s.Journal.Follow(id)}
	if err := h.poll(); err != nil {
		return nil, err
	}
	if !Uses(h.run.Graph) {
		return nil, MissingMetadata.because("run %q is of the graph %q, not of the coding workflow",
			id, h.run.Graph.Name)
	}
	return h, nil
}

// List returns the ids of the threads, the most recently updated first.
func (s *Service) List() ([]string, error) {
	entries, err := s.Journal.List()
	ids := []string{}
	for _, e := range entries {
		if e.GraphName == Name {
			ids = append(ids, e.ID)
		}
	}
	return ids, err
}

// History returns the checkpoints of a thread, the newest first.
func (s *Service) History(id string) ([]*Checkpoint, error) {
	h, err := s.open(id)
	if err != nil {
		return nil, err
	}
	slices.Reverse(h.checkpoints)
	return h.checkpoints, nil
}

// Resolve returns the checkpoint that a link from a session stands for, or a
// [Mismatch]. It runs nothing and touches no file.
func (s *Service) Resolve(l Link) (*Checkpoint, error) {
	h, err := s.open(l.ThreadID)
	if err != nil {
		return nil, MissingCheckpoint.because("the link %s is stale: %v", l, err)
	}
	return h.resolve(l)
}

// A Fork is a new thread that begins at a checkpoint of another.
type Fork struct {
	SourceThreadID string `json:"sourceThreadId"`
	CheckpointID   string `json:"checkpointId"`
	GitCommit      string `json:"gitCommit"`
	ThreadID       string `json:"forkThreadId"`

	// WorkspacePath is the directory in which the fork works.
	WorkspacePath string `json:"workspacePath,omitzero"`
	// Links are the fork's own, for its newest labelled checkpoint. They belong in
	// the session that is to resume it.
	Links []Link `json:"-"`
}

// ForkAt is [Service.Fork] at a link, for a Pi session that is forked there.
func (s *Service) ForkAt(ctx context.Context, l Link) (*Fork, error) {
	if _, err := s.Resolve(l); err != nil {
		return nil, err
	}
	return s.Fork(ctx, Fork{
		SourceThreadID: l.ThreadID,
		CheckpointID:   l.CheckpointID,
		GitCommit:      l.Head,
		ThreadID:       uuid.NewString(),
	})
}

// Fork copies a thread up to a checkpoint, and gives the copy a working tree of
// its own as it was then, uncommitted work included. It runs nothing.
func (s *Service) Fork(ctx context.Context, f Fork) (*Fork, error) {
	h, err := s.open(f.SourceThreadID)
	if err != nil {
		return nil, err
	}
	c, err := h.find(f.CheckpointID)
	if err != nil {
		return nil, err
	}
	if f.GitCommit != c.GitCommit {
		return nil, Repository.because("the checkpoint was made at commit %s, not %s", c.GitCommit, f.GitCommit)
	}
	if _, err := s.Journal.Stat(f.ThreadID); err == nil {
		return nil, engine.Failf(journal.CodeExists, "thread %q exists", f.ThreadID)
	}
	if !filepath.IsLocal(f.ThreadID) || strings.Contains(f.ThreadID, "/") {
		return nil, engine.Failf(journal.CodeInvalidID, "%q is no id for a thread", f.ThreadID)
	}
	files, err := s.Journal.Files(f.SourceThreadID)
	if err != nil {
		return nil, err
	}
	target := filepath.Join(s.forks(), f.ThreadID+"."+first12(c.tree.ID))
	if err := os.MkdirAll(s.forks(), 0o700); err != nil {
		return nil, err
	}
	saved := filepath.Join(files.Dir(engine.Artifacts), c.tree.Saved)
	f.WorkspacePath, err = workspace.Materialize(ctx, h.run.Info.Dir, saved, target)
	if err != nil {
		return nil, err
	}
	w, run, err := s.Journal.Fork(f.SourceThreadID, engine.Forking{
		RunID: f.ThreadID,
		Step:  c.Step,
		Info:  engine.Info{Dir: f.WorkspacePath},
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(target))
	}
	if err := w.Close(run); err != nil {
		return nil, err
	}
	h, err = s.open(f.ThreadID)
	if err != nil {
		return nil, err
	}
	for _, c := range h.checkpoints {
		if len(c.Labels) > 0 {
			f.Links = h.links(c)
		}
	}
	return &f, nil
}

func first12(id string) string { return id[:min(12, len(id))] }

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
		if now, err := workspace.Snap(ctx, dir); err == nil && "."+first12(now.ID) == began {
			_ = os.RemoveAll(dir) // the next call tries again
		}
	}
}
