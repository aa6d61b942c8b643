package coding

// This file reads a thread's checkpoints from its events, and links them to Pi's conversation tree.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

// linkVersion changes when a thread can no longer give the links of earlier releases.
const linkVersion = 2

// The labels of checkpoints.
const (
	PostDiscovery  = "post-discovery"
	PreMutation    = "pre-mutation"
	LastKnownGreen = "last-known-green"
	PostRepair     = "post-repair"
)

// A Checkpoint is a step at which a thread finished a phase. A fork shares the
// checkpoints that it copied, ids included.
type Checkpoint struct {
	ID       string   `json:"checkpointId"`
	ParentID string   `json:"parentCheckpointId,omitzero"`
	Step     int      `json:"step"`
	Phase    string   `json:"phase"`
	Labels   []string `json:"semanticLabels"`
	Trace    []string `json:"trace"`
	// GitCommit is HEAD at the time, which a fork must name.
	GitCommit string `json:"gitCommit"`

	tree    Tree
	reached int    // how many times a delivery has finished a phase
	config  string // a digest of the input, the graph and the model
}

// A Link ties an entry of a Pi session to a labelled checkpoint. Keep it as JSON, whole.
type Link struct {
	Version      int    `json:"version"`
	ThreadID     string `json:"threadId"`
	CheckpointID string `json:"checkpointId"`
	Label        string `json:"label"`
	TreeID       string `json:"snapshotId"`
	Head         string `json:"head"`
	Fingerprint  string `json:"fingerprint"`
	// Worktree is the directory of a thread that is a fork.
	Worktree string `json:"worktree,omitzero"`
}

// String returns the link as Pi's tree shows it.
func (l Link) String() string {
	return fmt.Sprintf("lg:%s:%s:%.12s", l.Label, l.ThreadID, l.CheckpointID)
}

// A history keeps up with the checkpoints of one thread.
type history struct {
	follower    *journal.Follower
	run         *engine.Run
	checkpoints []*Checkpoint
}

// poll takes in what has been recorded since it was last called.
func (h *history) poll() (err error) {
	h.run, err = h.follower.Poll(func(e *engine.Event, run *engine.Run) {
		if e.Type == engine.RunStarted {
			h.checkpoints = nil
		} else if e.Type == engine.StepCommitted && e.Instance == "" {
			h.commit(e, run)
		}
	})
	return err
}

func (h *history) commit(e *engine.Event, run *engine.Run) {
	s := run.State()
	parent := &Checkpoint{}
	if n := len(h.checkpoints); n > 0 {
		parent = h.checkpoints[n-1]
	}
	c := &Checkpoint{Step: e.Step, Phase: phaseOf(s), reached: s.Get("progress").Get("reached").Int()}
	if c.Phase == parent.Phase && c.reached == parent.reached {
		return
	}
	f, err := factsOf(s)
	if err != nil || f.Setup == nil {
		return // a graph of someone's own has put something else there
	}
	switch {
	case c.Phase == phaseAnalyzed:
		c.Labels = []string{PostDiscovery, PreMutation}
	case c.Phase == phaseRepaired:
		c.Labels = []string{PostRepair}
	case c.Phase == phaseVerified && f.Verification.Passed,
		c.Phase == phaseSynthesized && f.Intent == intentChange:
		c.Labels = []string{LastKnownGreen}
	}
	c.ParentID = parent.ID
	c.ID = digest([]any{cmp.Or(parent.ID, run.ID), e.Step, e.Time})
	c.tree = f.tree()
	c.Trace = traceOf(run)
	c.GitCommit = c.tree.Head
	c.config = state.List(run.Input, state.Strings(run.Graph.Hash(), run.Info.Model)).Hash()
	h.checkpoints = append(h.checkpoints, c)
}

func (h *history) link(c *Checkpoint, label string) Link {
	l := Link{
		Version:      linkVersion,
		ThreadID:     h.run.ID,
		CheckpointID: c.ID,
		Label:        label,
		TreeID:       c.tree.ID,
		Head:         c.tree.Head,
	}
	if h.run.Parent != "" {
		l.Worktree = h.run.Info.Dir
	}
	l.Fingerprint = digest([]any{l, c.ParentID, c.config})
	return l
}

// links returns those of some checkpoints, oldest first.
func (h *history) links(checkpoints ...*Checkpoint) (links []Link) {
	for _, c := range checkpoints {
		for _, label := range c.Labels {
			links = append(links, h.link(c, label))
		}
	}
	return links
}

func (h *history) find(id string) (*Checkpoint, error) {
	i := slices.IndexFunc(h.checkpoints, func(c *Checkpoint) bool { return c.ID == id })
	if i < 0 {
		return nil, MissingCheckpoint.because("thread %q has no checkpoint %q", h.run.ID, id)
	}
	return h.checkpoints[i], nil
}

// resolve returns the checkpoint of a link that this thread could have given out.
func (h *history) resolve(l Link) (*Checkpoint, error) {
	if l.Version != linkVersion {
		return nil, InvalidMetadata.because("the link %s is of another release of the coding workflow", l)
	}
	c, err := h.find(l.CheckpointID)
	if err != nil {
		return nil, err
	}
	var mismatch Mismatch
	want := h.link(c, l.Label)
	switch {
	case !slices.Contains(c.Labels, l.Label):
		mismatch = Lineage
	case l.TreeID != want.TreeID || l.Head != want.Head:
		mismatch = Repository
	case l.Worktree != want.Worktree:
		mismatch = ActiveWorktree
	case l != want:
		mismatch = Fingerprint
	default:
		return c, nil
	}
	return nil, mismatch.because("the link %s does not fit what the thread recorded", l)
}

// allowsResume returns nil if a branch of the conversation has no link of this thread, or has reached its newest.
func (h *history) allowsResume(branch []Link) error {
	own := h.links(h.checkpoints...)
	for _, l := range slices.Backward(branch) {
		if l.ThreadID != h.run.ID || len(own) == 0 {
			continue
		}
		c, err := h.resolve(l)
		if err == nil && c.ID != own[len(own)-1].CheckpointID {
			return RequiresFork.because("the conversation is at %s, and the thread has gone on since; "+
				"fork that checkpoint, or go to the newest", l)
		}
		return err
	}
	return nil
}
