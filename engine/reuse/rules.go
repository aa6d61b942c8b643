package reuse

// This file has the rules by which a result for the same request is reused, or not.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// judge returns what the task takes from a result, or else why it takes nothing.
func (s *search) judge(ctx context.Context, r *result) (found work.Recollection, objection string) {
	objection = s.objection(ctx, r)
	if objection != "" {
		return found, objection
	}
	if r.Status == engine.Cancelled {
		found.Recall = event.Recall{Why: "it carries on where it stopped", Result: r.ID, Run: r.Run, Saved: r.Usage}
		found.Steered = r.Steered
		found.Matters = s.ledger.Retry
		if err := s.adopt(r, &found); err != nil {
			return found, err.Error()
		}
		return found, ""
	}
	found, err := s.take(r)
	switch {
	case err != nil:
		return found, "its earlier result cannot be used: " + err.Error()
	case r.Status != engine.Completed:
	case r.Kind == effect:
		found.InPlace = true
		found.Edit = r.Edit
		found.Tree = s.treeOf(ctx, r)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.passed[r.Edit] = true
	case s.stands(ctx, r):
		found.Edit = r.Edit
	}
	return found, ""
}

// isSpared reports whether a result is one of a retry that the failure has no bearing on, whatever else has changed.
func (s *search) isSpared(r *result) bool {
	return s.ledger.Retry && r.cached == "" && !r.Foreign && s.AfterEffect == ""
}

// objection says why a result cannot be reused or carried on. It returns "" if it can.
func (s *search) objection(ctx context.Context, r *result) string {
	spared := s.isSpared(r)
	switch {
	case r.Spoiled != "":
		return r.Spoiled
	case r.Request.Dir != s.request.Dir && !spared && r.Kind != gate:
		return "the run's folder changed"
	case r.Steered && !spared:
		return "it was steered"
	case r.Status == engine.Cancelled:
		return s.objectionToCarryingOn(ctx, r, spared)
	case r.Status == engine.Failed && (r.Failure == nil || !spared):
		return "it failed before"
	case s.lacksWorkOf(r):
		return "it worked in a copy of the tree that is gone"
	case r.InCopy && !isInPatch(s.node):
		return "the new copy of the tree lacks any ignored files that it wrote"
	case r.Kind == gate && spared && s.After != "":
		return fmt.Sprintf("it comes after %s, which ran again", s.After.Authored())
	case spared:
		return ""
	case r.Kind == gate:
		return "a gate is always asked again"
	case r.Kind == pure:
		return "a function is always called again"
	case r.Kind == probe && s.stands(ctx, r):
		return ""
	case s.node.Type == ir.CommandNode && (r.Kind == probe || !s.mayHaveEffects()):
		return "a read-only or idempotent command always runs again"
	case r.Kind == effect && s.AfterEffect != "":
		return fmt.Sprintf("it comes after %s, which had its effects anew", s.AfterEffect.Authored())
	case s.Info.Rehearsal() && r.Request.Script != s.request.Script:
		return "its replies or its model changed"
	case s.Info.Rehearsal():
		return ""
	case r.Kind == effect:
		return cmp.Or(s.objectionToEffect(ctx, r), s.objectionToSettings(ctx, r))
	}
	if objection := s.objectionToSettings(ctx, r); objection != "" {
		return objection
	}
	return s.objectionToReads(ctx, r)
}

func (s *search) objectionToEffect(ctx context.Context, r *result) string {
	trees := s.currentTrees(ctx)
	switch {
	case s.Copy != nil:
		return "it now works in a copy of the tree"
	case s.Tree == nil:
		return "outside a Git working tree, nothing shows that its effects are still in place"
	case r.Tree == "":
		return "the earlier run did not record how it left the working tree"
	case !slices.Contains(trees, r.Tree):
		return "the working tree is not as the earlier run left it"
	}
	return ""
}

// objectionToCarryingOn says why an unfinished task must start again.
func (s *search) objectionToCarryingOn(ctx context.Context, r *result, spared bool) string {
	const unfinished = "it did not finish"
	switch {
	case s.node.Type != ir.AgentNode, r.Conversation.ID == "", s.node.Response.MaxBytes <= r.TooLongFor:
		return unfinished
	case spared && (s.Work.Workspace == nil || !s.node.Mutates()):
		return ""
	case s.Witness == nil:
		return unfinished
	}
	stale, err := s.reread(ctx, r)
	switch {
	case err == nil && len(stale) > 0:
		return unfinished + ", and " + s.describe(stale)
	case err == nil:
		return ""
	case !s.node.Mutates(), s.Work.Workspace != nil: // what it did to its copy is in no other
		return unfinished
	case s.AfterEffect != "", r.Tree != "" && !slices.Contains(s.currentTrees(ctx), r.Tree):
		return unfinished + ", and the working tree has changed since"
	}
	return ""
}

// A settingKey is all that an agent's setting depends on.
type settingKey struct {
	dir, model, thinking string
	loads                [4]bool
}

// objectionToSettings compares what the executor gave an agent, or those of a subgraph, with what it would give now.
func (s *search) objectionToSettings(ctx context.Context, r *result) string {
	if s.node.Type == ir.AgentNode {
		return s.objectionToSetting(ctx, s.node, cmp.Or(r.Basis, &event.Basis{}).Setting)
	}
	if s.node.Type != ir.GraphNode || r.Basis == nil {
		return ""
	}
	for _, path := range slices.Sorted(maps.Keys(r.Basis.Inner)) {
		if objection := s.objectionToSetting(ctx, path.NodeIn(s.node.Graph), r.Basis.Inner[path]); objection != "" {
			return fmt.Sprintf("for %s, %s", path, objection)
		}
	}
	return ""
}

func (s *search) objectionToSetting(ctx context.Context, n *ir.Node, then event.Setting) string {
	if s.Witness == nil || n == nil || then == (event.Setting{}) {
		return "its model and its context files were not recorded"
	}
	// A fallback that answered is one of the node's models for as long as the node lists it.
	var now event.Setting
	for _, model := range s.Info.Models(n) {
		var err error
		now, err = s.setting(ctx, n, model)
		if err != nil {
			return "its setting cannot be checked: " + err.Error()
		}
		if now.Model == then.Model {
			break
		}
	}
	switch {
	case now.Model != then.Model:
		return "its model changed from " + then.Model
	case now.Thinking != then.Thinking:
		return "its thinking level changed"
	case now.Context != then.Context:
		return "its context files changed"
	}
	return ""
}

// setting returns what an agent would be given with a model. Agents that are alike share one look.
func (s *search) setting(ctx context.Context, n *ir.Node, model string) (event.Setting, error) {
	w := &engine.Work{Node: n, Dir: s.Dir, Cwd: n.Cwd.Source, Model: model, Workspace: s.Copy}
	w.Thinking = s.Info.ThinkingFor(model)
	loads := [...]bool{n.LoadExtensions, n.LoadSkills, n.LoadPromptTemplates, n.IncludeContextFiles}
	key := settingKey{w.WorkDir(), model, cmp.Or(n.Thinking, w.Thinking), loads}
	s.mu.Lock()
	if s.settings[key] == nil {
		s.settings[key] = sync.OnceValues(func() (event.Setting, error) { return s.Witness.Setting(ctx, w) })
	}
	look := s.settings[key]
	s.mu.Unlock()
	return look()
}

// objectionToReads says which of an agent's reads would now give something else.
func (s *search) objectionToReads(ctx context.Context, r *result) string {
	if len(r.Tools) == 0 && r.Offset == 0 {
		return ""
	}
	s.mu.Lock()
	verdicts := s.verdicts
	verdict := verdicts[r]
	s.mu.Unlock()
	if verdict != "" && s.Copy == nil {
		return verdict
	}
	stale, err := s.reread(ctx, r)
	if len(stale) > 0 && r.Edit != "" && s.Tree != nil {
		// In a tree that is as the earlier run left it, what differs is that run's own doing. The rest is not.
		aside := slices.Concat(s.ledger.Aside, ownFiles(s.Info))
		var paths []string
		for _, read := range stale {
			paths = append(paths, read.Path)
		}
		covered := s.Tree.Covers(ctx, paths)
		rest := slices.DeleteFunc(slices.Clone(stale), func(read work.Read) bool {
			return !slices.Contains(aside, read.Path) && covered[read.Path]
		})
		if len(rest) > 0 || s.stands(ctx, r) {
			stale = rest
		}
	}
	switch {
	case err != nil:
		verdict = "its reads cannot be checked: " + err.Error()
	case len(stale) == 0:
		return ""
	default:
		verdict = s.describe(stale)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Copy == nil {
		verdicts[r] = verdict
	}
	return verdict
}

// reread checks the reads of an agent. One with a workspace of its own is checked in the tree that it would copy.
func (s *search) reread(ctx context.Context, r *result) ([]work.Read, error) {
	w := *s.Work
	w.Dir = s.Dir
	w.Workspace = s.Copy
	artifacts := s.artifacts
	if r.cached == "" {
		artifacts = s.shelf.Dir(engine.Artifacts) // a preview has no others
	}
	return s.Witness.Reread(ctx, &w, r.transcript(s.shelf, s.Dir, artifacts))
}

// describe names the first of some stale reads, and counts the rest.
func (s *search) describe(stale []work.Read) string {
	path := stale[0].Path
	if relative, err := filepath.Rel(s.Dir, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	text := fmt.Sprintf("its %s of %s gives something else now", stale[0].Tool, path)
	if len(stale) > 1 {
		text += fmt.Sprintf(", like %d more", len(stale)-1)
	}
	return text
}

// stands reports whether a result came before an edit that the run is still to reuse, in an unchanged tree.
func (s *search) stands(ctx context.Context, r *result) bool {
	tree := s.ledger.Standing[r.Edit]
	if tree == "" || r.Kind == effect || s.AfterEffect != "" || s.Copy != nil {
		return false
	}
	s.mu.Lock()
	passed := s.passed[r.Edit]
	s.mu.Unlock()
	return !passed && slices.Contains(s.currentTrees(ctx), tree)
}

// treeOf returns the state of the tree in which an effect that is reused is known to be in place, as this run names it.
func (s *search) treeOf(ctx context.Context, r *result) string {
	if s.ledger.Retry || s.Info.Rehearsal() {
		return r.Tree // a retry has not looked, so it vouches for nothing more than was known
	}
	return s.currentTrees(ctx)[0]
}

// currentTrees returns the names of the tree's state. The first is this run's, which leaves out the files of its graph.
// The others are for comparing with the earlier run, whose graph may have had other files.
func (m *Memory) currentTrees(ctx context.Context) []string {
	m.mu.Lock()
	if m.trees == nil {
		m.trees = sync.OnceValue(func() []string {
			if m.Tree == nil || m.Info.Rehearsal() {
				return []string{""}
			}
			own, earlier := ownFiles(m.Info), m.ledger.Aside
			return m.Tree.IDs(ctx, own, earlier, slices.Concat(own, earlier))
		})
	}
	look := m.trees
	m.mu.Unlock()
	return look()
}
