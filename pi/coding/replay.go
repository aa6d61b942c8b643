package coding

// This file follows the working tree, and refuses a resume into other surroundings.

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
)

// A Tree is the working tree at one moment.
type Tree struct {
	ID   string `json:"snapshotId"`
	Head string `json:"head"`
	// Saved names the artifact from which a fork brings it back.
	Saved string `json:"saved,omitzero"`
}

func (h *host) tree(ctx context.Context, dir string) (Tree, error) {
	if h.rehearsal {
		return Tree{}, nil
	}
	s, err := workspace.Snap(ctx, dir)
	if err != nil {
		return Tree{}, err
	}
	return Tree{ID: s.ID, Head: s.Head}, nil
}

func (h *host) saveTree(ctx context.Context, dir string) (Tree, error) {
	s, file, err := workspace.New(h.files).SaveTree(ctx, dir)
	if err != nil {
		return Tree{}, err
	}
	return Tree{s.ID, s.Head, filepath.Base(file)}, nil
}

// A Mismatch is why a thread cannot be resumed or forked. It is the code of the refusal.
type Mismatch string

// The mismatches.
const (
	MissingCheckpoint Mismatch = "missing-checkpoint"
	MissingMetadata   Mismatch = "missing-replay-metadata"
	InvalidMetadata   Mismatch = "invalid-replay-metadata"
	GraphVersion      Mismatch = "graph-version-mismatch"
	Lineage           Mismatch = "checkpoint-lineage-mismatch"
	ModelConfig       Mismatch = "tool-model-config-mismatch"
	EffectLedger      Mismatch = "effect-ledger-mismatch"
	Repository        Mismatch = "repository-mismatch"
	Fingerprint       Mismatch = "fingerprint-mismatch"
	ActiveLink        Mismatch = "active-link-mismatch"
	RequiresFork      Mismatch = "active-checkpoint-requires-fork"
	ActiveWorktree    Mismatch = "active-worktree-mismatch"
)

func (m Mismatch) because(format string, args ...any) error {
	return engine.Failf(string(m), format, args...)
}

// acceptedKey is the member of a run's Meta that has the drift that a person accepted.
const acceptedKey = "acceptedTree"

type acceptance struct {
	Tree    Tree `json:"tree"`
	Entries int  `json:"entries"` // the length of the log then
}

// drift compares the working tree with one that the run saved. See [workspace.DriftSince].
func (h *host) drift(ctx context.Context, dir string, since Tree, patch string) (workspace.Drift, error) {
	return workspace.DriftSince(ctx, dir, filepath.Join(h.files.Dir(engine.Artifacts), since.Saved), patch)
}

// checkReplay compares the surroundings of a resume with those that the run left.
func (h *host) checkReplay(ctx context.Context, x *engine.Execution) error {
	run := x.Run
	if v := run.State().Get("setup").Get("version"); v.Exists() && v.Int() != version {
		return GraphVersion.because("run %q was made by another version of the coding workflow; start it anew", run.ID)
	}
	f, err := factsOf(run.State())
	switch {
	case err != nil:
		return InvalidMetadata.because("the state of run %q is not the coding workflow's: %v", run.ID, err)
	case f.Setup == nil || f.Result != nil:
		return nil
	case x.Info.Model != run.Info.Model && !x.AcceptDrift:
		return ModelConfig.because("run %q uses the model %q, not %q", run.ID, run.Info.Model, x.Info.Model)
	case !slices.Equal(firstModels(x.Graph, x.Info), firstModels(x.Graph, run.Info)) && !x.AcceptDrift:
		return ModelConfig.because("run %q has other models for its roles", run.ID)
	}
	now, err := h.tree(ctx, x.Info.Dir)
	if err != nil {
		return Repository.because("%v", err)
	}
	// An acceptance lasts until the run next records the tree.
	left := f.tree()
	accepted := acceptance{}
	if run.Info.Meta.Get(acceptedKey).Decode(&accepted) == nil && accepted.Tree.ID != "" &&
		accepted.Entries == len(f.Log) {
		left = accepted.Tree
	}
	switch {
	case now.ID == left.ID || now.ID == f.tree().ID:
		return nil
	case x.AcceptDrift:
		now, err = h.saveTree(ctx, x.Info.Dir)
		if err != nil {
			return err
		}
		v, err := state.From(acceptance{now, len(f.Log)})
		x.Info.Meta = x.Info.Meta.With(acceptedKey, v)
		return err
	case now.Head != left.Head:
		return Repository.because("HEAD in %s has moved from %.12s to %.12s since run %q stopped",
			x.Info.Dir, left.Head, now.Head, run.ID)
	}
	var patch string
	if stoppedAt(run, workspace.PublishFunction, functionPrefix+"check") && f.Audit != nil && f.Audit.Patch != nil {
		patch = *f.Audit.Patch
	}
	d, err := h.drift(ctx, x.Info.Dir, left, patch)
	if err != nil {
		return Repository.because("%v", err)
	}
	// Checks leave reports and build products behind, and they will run again.
	if !stoppedAt(run, functionPrefix+"check", functionPrefix+"verify") {
		d.Changed = append(d.Changed, d.Added...)
	}
	if len(d.Changed) > 0 {
		return Repository.because("files in %s have changed since run %q stopped: %s",
			x.Info.Dir, run.ID, some(d.Changed))
	}
	return nil
}

// stoppedAt reports whether a run stopped in, or just before, a call of one of some functions.
func stoppedAt(run *engine.Run, functions ...string) bool {
	c := run.Checkpoint()
	due := c.Pending
	for _, task := range c.Tasks {
		due = append(due, task.NodeID)
	}
	return slices.ContainsFunc(due, func(id string) bool {
		return slices.Contains(functions, run.Graph.Node(id).Function)
	})
}

// stale reports whether a delivery's checks may have passed on other files than
// the tree now has: it has changed since they ended, or a file was edited while they ran.
func (h *host) stale(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	n := len(f.Log)
	if n < 2 || h.rehearsal {
		return false, nil
	}
	now, err := h.tree(ctx, w.Dir)
	before := f.Log[n-2].Tree
	after := f.Log[n-1].Tree
	if err != nil || now.ID != after.ID || now.ID == before.ID {
		return now.ID != after.ID, err
	}
	d, err := h.drift(ctx, w.Dir, before, "")
	return len(d.Changed) > 0, err
}
