package engine

// This file applies the events that begin a later execution or a fork.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func (r *Run) resume(e *Event) error {
	setup, forked := e.Setup, e.Type == RunForked
	if r.Status == Completed && !forked && !setup.RetryFailed {
		return errors.New("the run is completed")
	}
	r.cutOff(r.root.tasks, forked)
	if setup.RetryFailed {
		r.retryHandled(r.root)
	} else if r.Status == Failed {
		r.reopen(r.root.tasks, false)
	}
	edits := setup.Edits
	if setup.Graph.Exists() {
		g := ir.Decode(setup.Graph)
		if err := r.root.fits(g); err != nil {
			return err
		}
		r.Graph = g
		if r.root.untouched() {
			r.root, edits = newScope(g, nil, r.Input), slices.Concat(r.firstEdits, edits)
		} else {
			r.rebind(r.root, g)
		}
	}
	r.overrides = state.Merge(r.overrides, setup.Limits)
	r.Limits, r.Info = r.Graph.Limits.With(r.overrides), r.Info.with(setup.Info)
	r.Relocate(setup.Artifacts)
	if r.root.untouched() {
		r.firstEdits = append(r.firstEdits, setup.Edits...)
	}
	for _, edit := range edits {
		if err := r.root.edit(edit); err != nil {
			return Failf(CodeInvalidInput, "%v", err)
		}
	}
	r.Status, r.Failure = Running, nil
	if forked {
		r.ID, r.Parent, r.ParentStep, r.Created = setup.RunID, setup.Parent, r.root.step, e.Time
		r.Status = r.restingStatus()
	}
	return nil
}

// Relocate says in which folder the run's artifacts are now, and makes the
// references in its state follow. A resume and a fork do so themselves.
func (r *Run) Relocate(artifacts string) {
	if artifacts == "" {
		return
	}
	if old := r.artifacts; old != "" && old != artifacts {
		r.root.mapText(strings.NewReplacer(old+"/", artifacts+"/").Replace)
	}
	r.artifacts = artifacts
}

// restingStatus is that of a run that has work left and nobody executing it.
func (r *Run) restingStatus() Status {
	if len(r.gates) > 0 {
		return Interrupted
	}
	return Cancelled
}

// with returns i with the fields that are set in changes.
func (i Info) with(changes Info) Info {
	for _, field := range [...][2]*string{{&i.Source, &changes.Source}, {&i.Dir, &changes.Dir}, {&i.Model, &changes.Model}} {
		if *field[1] != "" {
			*field[0] = *field[1]
		}
	}
	if i.Rehearsal() {
		i.Replies = changes.Replies.Or(i.Replies)
	}
	i.Meta = changes.Meta.Or(i.Meta)
	return i
}

// cutOff deals with the attempts that the last execution left running. A
// resume takes them up again. A fork makes its own, since those belong to the
// source, and so do their workspaces.
func (r *Run) cutOff(tasks []*Task, forked bool) {
	for _, t := range tasks {
		if t.Status.Settled() {
			continue
		}
		r.cutOff(t.inner(), forked)
		working := t.Status == Running && t.busy()
		switch {
		case forked && (working || t.Status == Cancelled || t.child != nil && t.Node.Workspace != nil):
			r.suspend(t.inner())
			r.setStatus(t, Queued)
			t.Attempt, t.child, t.held = max(t.Attempt-1, 0), nil, nil
		case working && t.held == nil:
			r.setStatus(t, Cancelled)
		}
	}
}

// reopen gives the failed ones of tasks a fresh set of attempts and, if handled
// is true, also those whose failure was handled. What succeeded inside them stays.
func (r *Run) reopen(tasks []*Task, handled bool) {
	for _, t := range tasks {
		if t.Status.Settled() && t.Status != Failed && (!handled || !anyHandled(t.flaws())) {
			continue
		}
		switch {
		case !handled || t.child == nil:
			r.reopen(t.inner(), handled)
		case t.Status.Settled() && t.Status != Completed && !worthContinuing(t.child.tasks),
			t.Status == Completed && t.Node.Workspace != nil: // its copy is gone
			t.child = nil
		default:
			r.retryHandled(t.child)
		}
		if !t.Status.Settled() {
			continue
		}
		if t.items != nil {
			r.setStatus(t, Running)
		} else {
			r.setStatus(t, Queued)
			t.Attempt = 0
		}
		t.Writes, t.Output, t.Failure, t.after = nil, state.Value{}, nil, state.Value{}
		t.scope.next = state.Value{}
	}
}

// worthContinuing reports whether a failed subgraph may end otherwise if it
// carries on. It cannot if it failed on a pure node or on a limit of its own.
func worthContinuing(tasks []*Task) bool {
	return slices.ContainsFunc(tasks, func(t *Task) bool {
		switch {
		case t.Status != Failed:
			return !t.Status.Settled()
		case t.inner() != nil:
			return worthContinuing(t.inner())
		}
		return t.Node.Type != ir.SetNode && (t.Node.Type != ir.CallNode || t.effects)
	})
}

// retryHandled takes a graph back to its handled failures, and reopens them.
func (r *Run) retryHandled(s *scope) {
	if s.rewind != nil {
		r.suspend(s.tasks)
		*s = *s.rewind
		for key, t := range s.threads {
			s.threads[key] = thread{t.Conversation, true}
		}
	}
	if s.graph.Ready {
		below := search{graph: s.graph}
		for _, t := range s.tasks {
			if t.committed && anyHandled(t.flaws()) {
				below.add(t.Node.Successors())
				t.committed = false
				delete(s.completions, t.Node.ID)
			}
		}
		s.tasks = slices.DeleteFunc(s.tasks, func(t *Task) bool {
			stale := below.finds(t.Node.ID)
			if stale {
				r.suspend([]*Task{t})
				r.setStatus(t, Skipped)
				delete(s.last, t.Node.ID)
				delete(s.completions, t.Node.ID)
			}
			return stale
		})
	}
	r.reopen(s.tasks, true)
}

// untouched reports whether s is a root that has scheduled nothing. Under
// another graph it begins as that graph does.
func (s *scope) untouched() bool { return s.owner == nil && s.step == 0 && len(s.tasks) == 0 }

// fits reports why the scope cannot carry on as an instance of g.
func (s *scope) fits(g *ir.Graph) error {
	if s.untouched() {
		return nil
	}
	refuse := func(id, why string) error {
		return Failf(CodeGraphChanged, "the run cannot carry on with this graph: node %q %s", s.instance().Child(id), why)
	}
	if g.Ready != s.graph.Ready {
		return Failf(CodeGraphChanged, "the run cannot carry on with this graph: %q has another schedule", g.Name)
	}
	for _, id := range s.pending {
		if g.Node(id) == nil {
			return refuse(id, "is due to run, and is gone")
		}
	}
	for _, t := range s.tasks {
		n := g.Node(t.Node.ID)
		switch {
		case n == nil:
			return refuse(t.Node.ID, "is under way, and is gone")
		case n.Type != t.Node.Type || (n.ForEach == nil) != (t.Node.ForEach == nil) || (n.Workspace == nil) != (t.Node.Workspace == nil):
			if t.Status != Queued && t.Status != Failed || t.inner() != nil {
				return refuse(n.ID, "is under way, and is now another kind of node")
			}
		}
		for _, part := range append([]*Task{t}, t.items...) {
			if part.child != nil && part.Status != Completed {
				if err := part.child.fits(n.Graph); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// rebind makes the scope an instance of g, which it fits.
func (r *Run) rebind(s *scope, g *ir.Graph) {
	old, arrived := s.graph, s.arrived
	s.graph, s.arrived, s.next, s.rewind = g, nil, state.Value{}, nil
	maps.DeleteFunc(s.last, func(id string, _ *Task) bool { return g.Node(id) == nil })
	for _, t := range s.tasks {
		n := g.Node(t.Node.ID)
		for _, part := range append([]*Task{t}, t.items...) {
			old := part.Node
			part.Node, part.before, part.after = n, state.Value{}, state.Value{}
			if !t.committed && !state.Equal(old.Doc, n.Doc) {
				r.revise(part, old)
			}
			if part.child != nil && part.child.fits(n.Graph) == nil {
				r.rebind(part.child, n.Graph)
			}
		}
	}
	// A barrier that was there before keeps its arrivals. A new one starts with none.
	sources := func(e *ir.Edge) string { return fmt.Sprintf("%q", slices.Sorted(slices.Values(e.From))) }
	kept := map[string]map[string]int{}
	for _, e := range old.Edges {
		if arrived[e] != nil {
			kept[sources(e)] = arrived[e]
		}
	}
	for _, e := range g.Edges {
		for id, times := range kept[sources(e)] {
			s.arrive(e, id, times)
		}
	}
}

// revise brings a task that has not committed into line with its node, which
// was old. What was paid for is kept, and goes where the node now says.
func (r *Run) revise(t *Task, old *ir.Node) {
	t.Writes = slices.Clone(t.Writes) // they are an event's
	move := func(from, to state.Path) {
		if len(t.Writes) > 0 && t.Writes[0].Path.Equal(from) {
			t.Writes[0].Path = to
		}
	}
	switch n := t.Node; {
	case t.Status == Completed && n.Type == ir.SetNode:
		r.setStatus(t, Queued)
		t.Attempt, t.Writes = 0, nil
	case t.Status == Completed && n.Response.StoreOutput:
		move(old.Output, n.Output)
		for i, w := range t.Writes {
			if old.Context.Captures() && w.Path.Equal(old.Context.MessagesPath) {
				t.Writes[i].Value = repoint(w.Value, n.Output)
			}
		}
	case t.Status == Handled:
		move(old.OnError.Output, n.OnError.Output)
	case t.Status == Interrupted:
		view, _ := t.view() // it was good when the gate opened
		t.Gate = t.Gate.of(n)
		t.Gate.Prompt = n.Prompt.Render(view)
	}
}

// mapText rewrites the strings in all values that the scope holds.
func (s *scope) mapText(f func(string) string) {
	s.state, s.next = s.state.MapText(f), state.Value{}
	if s.rewind != nil {
		s.rewind.mapText(f)
	}
	for _, each := range s.tasks {
		for _, t := range append([]*Task{each}, each.items...) {
			t.Output, t.list, t.changes = t.Output.MapText(f), t.list.MapText(f), t.changes.MapText(f)
			t.before, t.after, t.Writes = state.Value{}, state.Value{}, slices.Clone(t.Writes)
			for i, w := range t.Writes {
				t.Writes[i].Value = w.Value.MapText(f)
			}
			if t.child != nil {
				t.child.mapText(f)
			}
		}
	}
}

// edit overwrites part of the state. In a ready graph, whose state is a fold,
// it also takes that part out of the writes committed so far.
func (s *scope) edit(edit Write) (err error) {
	if len(edit.Path) == 0 {
		return errors.New("an edit needs a path")
	}
	if s.state, err = s.state.Set(edit.Path, edit.Value); err != nil {
		return err
	}
	s.next = state.Value{}
	for _, t := range s.tasks {
		t.before, t.after = state.Value{}, state.Value{}
		if !t.committed {
			continue
		}
		t.Writes = slices.DeleteFunc(slices.Clone(t.Writes), func(w Write) bool { return edit.Path.Contains(w.Path) })
		for i, w := range t.Writes {
			if w.Path.Contains(edit.Path) && w.Mode != ir.Unset {
				if t.Writes[i].Value, err = w.Value.Set(edit.Path[len(w.Path):], edit.Value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
