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

// The labels of checkpoints.
const (
	PostDiscovery  = "post-discovery"
	PreMutation    = "pre-mutation"
	LastKnownGreen = "last-known-green"
	PostRepair     = "post-repair"
)

// A Checkpoint is a step at which a thread finished a phase. Its id is a digest of when that and all earlier ones
// were recorded, so it stands for one tree, input, graph and model. A fork shares the checkpoints that it copied.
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
	reached int // how many times a delivery has finished a phase
}

// A Link ties an entry of a Pi session to a labelled checkpoint.
type Link struct {
	ThreadID     string `json:"threadId"`
	CheckpointID string `json:"checkpointId"`
	Label        string `json:"label"`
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
	c.ID = state.List(state.String(cmp.Or(parent.ID, run.ID)), state.Int(e.Step), state.Int(int64(e.Time))).Hash()
	c.tree = f.tree()
	c.Trace = traceOf(run)
	c.GitCommit = c.tree.Head
	h.checkpoints = append(h.checkpoints, c)
}

// links returns one link for each label of a checkpoint.
func (c *Checkpoint) links(thread string) (links []Link) {
	for _, label := range c.Labels {
		links = append(links, Link{thread, c.ID, label})
	}
	return links
}

// labelled returns the newest checkpoint with a label, up to a step, or nil.
func (h *history) labelled(step int) *Checkpoint {
	for _, c := range slices.Backward(h.checkpoints) {
		if c.Step <= step && len(c.Labels) > 0 {
			return c
		}
	}
	return nil
}

func (h *history) find(id string) (*Checkpoint, error) {
	i := slices.IndexFunc(h.checkpoints, func(c *Checkpoint) bool { return c.ID == id })
	if i < 0 {
		return nil, engine.Failf(CodeNoCheckpoint, "thread %q has no checkpoint %q", h.run.ID, id)
	}
	return h.checkpoints[i], nil
}

// allowsResume returns nil if a branch of the conversation has no link of this thread, or has reached its newest.
func (h *history) allowsResume(branch []Link) error {
	newest := h.labelled(h.run.Step())
	for _, l := range slices.Backward(branch) {
		if newest == nil || l.ThreadID != h.run.ID {
			continue
		}
		c, err := h.find(l.CheckpointID)
		if err != nil || c == newest {
			return err
		}
		return engine.Failf(CodeRequiresFork, "the conversation is at %s, and the thread has gone on since; "+
			"fork that checkpoint, or go to the newest", l)
	}
	return nil
}
