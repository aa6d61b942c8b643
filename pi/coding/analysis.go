package coding

// This file has the rules that come before any edit.

import (
	"context"
	"path/filepath"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

// A setup is all that is fixed before the first worker starts.
type setup struct {
	Version       int         `json:"version"`
	Objective     string      `json:"objective"`
	Pattern       string      `json:"pattern"`
	MaxIterations int         `json:"maxIterations"`
	Approval      string      `json:"approval"`
	Checks        *checks.Set `json:"checks,omitzero"` // nil for a review
	// Subdir leads from the root of the repository to the run's directory.
	Subdir string `json:"subdir"`
	Tree   Tree   `json:"tree"`
	// Depth counts the workspaces around the workflow, which only a subgraph can have.
	Depth int `json:"depth,omitzero"`
}

// prepare finds out whether a request can be met in dir. It changes nothing.
func prepare(ctx context.Context, r Request, dir string) (*setup, error) {
	s, err := r.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := workspace.New(nil).Check(ctx, dir); err != nil {
		return nil, err
	}
	root, err := workspace.Root(ctx, dir)
	if err != nil {
		return nil, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	s.Subdir, err = filepath.Rel(root, dir)
	if err != nil || s.Pattern == Review {
		return s, err
	}
	s.Checks, err = checks.Detect(root, dir)
	if err != nil {
		return nil, engine.AsFailure(err, CodeNoChecks)
	}
	return s, nil
}

func (h *host) classify(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	s, err := prepare(ctx, f.Input, w.Dir)
	if err != nil || h.rehearsal {
		return s, err
	}
	if s.Checks != nil {
		if err := s.Checks.Pin(ctx, w.Dir, h.files); err != nil {
			return nil, err
		}
	}
	s.Version = version
	s.Depth = depthOf(w.Workspace)
	s.Tree, err = h.saveTree(ctx, w.Dir)
	return s, err
}

// depthOf counts a workspace, which may be nil, and those around it.
func depthOf(w *engine.Workspace) int {
	if w == nil {
		return 0
	}
	return 1 + depthOf(w.Parent)
}

// A discovery is what the first worker is told, and its answer.
type discovery struct {
	TreeID string   `json:"snapshot"`
	Checks []string `json:"checks"`
	Memory *fact    `json:"memory"`
	// Answer comes from the cache, if Cached is true.
	Answer *survey `json:"answer,omitzero"`
	Cached bool    `json:"cached"`
}

// key names an answer in the cache. Memory is no part of it, or a run would spoil the cache for its own repeat.
func (h *host) key(treeID string, question ...string) string {
	return state.Strings(append(question, treeID, h.policy())...).Hash()
}

// recall looks discovery up in memory and the cache.
func (h *host) recall(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	tree, err := h.tree(ctx, w.Dir)
	d := &discovery{TreeID: tree.ID}
	if f.Setup.Checks != nil {
		d.Checks = f.Setup.Checks.Final()
	}
	d.Memory = load[fact](h.store, memory, tree.ID)
	d.Answer = load[survey](h.store, cache, h.key(tree.ID, f.Setup.question()...))
	d.Cached = d.Answer != nil
	return d, err
}

func (s *setup) question() []string { return []string{s.Pattern, s.Subdir, s.Objective} }

// vet accepts a survey, and only then caches it.
func (h *host) vet(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	d := f.Discovery
	if err := d.Answer.check(f.Setup.Checks); err != nil {
		return analysis{
			Error: engine.Failf(CodeInvalidPlan, "discovery's answer was refused, and no file was changed: %v", err),
		}, nil
	}
	if !d.Cached && h.unchanged(ctx, w.Dir, d.TreeID) {
		save(h.store, cache, h.key(d.TreeID, f.Setup.question()...), d.Answer)
	}
	return analysis{Survey: *d.Answer}, nil
}

// unchanged reports whether workers that began on a tree can only have seen that one.
func (h *host) unchanged(ctx context.Context, dir, treeID string) bool {
	now, err := h.tree(ctx, dir)
	return err == nil && now.ID == treeID
}

// A round is one fan-out of specialists.
type round struct {
	TreeID string `json:"snapshot"`
	// Keys and Cached have an entry for each item with no finding yet.
	Keys   []string   `json:"keys"`
	Cached []*Finding `json:"cached"`
	// Items are those that the cache lacks, and Answers their findings.
	Items   []WorkItem `json:"items"`
	Answers []Finding  `json:"answers"`
}

// brief finds the work items that need a specialist.
func (h *host) brief(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	tree, err := h.tree(ctx, w.Dir)
	r := &round{TreeID: tree.ID}
	for _, item := range f.Work.Survey.Items[len(f.Work.Findings):] {
		key := h.key(tree.ID, append(f.Setup.question(), item.ID, item.Title, item.Instruction)...)
		found := load[Finding](h.store, cache, key)
		if found == nil {
			r.Items = append(r.Items, item)
		}
		r.Keys = append(r.Keys, key)
		r.Cached = append(r.Cached, found)
	}
	return r, err
}

// replan takes in a round's findings and caches them, or else refuses them all.
func (h *host) replan(ctx context.Context, w *engine.Work, f *facts) (any, error) {
	r := f.Round
	findings := make([]Finding, len(r.Cached))
	for i, found := range r.Cached {
		if found == nil {
			found = &r.Answers[0]
			r.Answers = r.Answers[1:]
		}
		findings[i] = *found
	}
	next := f.Work
	f.Work.Error = next.expand(findings)
	if f.Work.Error != nil {
		return f.Work, nil
	}
	next.Error = nil
	if len(r.Items) > 0 && h.unchanged(ctx, w.Dir, r.TreeID) {
		for i, key := range r.Keys {
			if r.Cached[i] == nil {
				save(h.store, cache, key, &findings[i])
			}
		}
	}
	return next, nil
}

// makePlan returns the plan that the analysis leads to.
func (f *facts) makePlan() *Plan { return f.Work.plan(f.Setup.Objective) }
