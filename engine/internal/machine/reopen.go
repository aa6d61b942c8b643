package machine

// This file applies the events that begin a later execution or a fork.

import (
	"errors"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// resume applies a RunResumed or a RunForked event.
func (r *Run) resume(e *event.Event) error {
	setup := e.Setup
	forked := e.Type == event.RunForked
	if r.Status == event.Completed && !forked && !setup.RetryFailed && setup.Rerun == nil {
		return errors.New("the run is completed")
	}
	r.cutOff(r.root.tasks, forked)
	if setup.Rerun != nil {
		r.beginRetry(setup.Rerun)
	}
	if setup.RetryFailed {
		r.retryHandled(r.root)
	} else if r.Status == event.Failed || setup.Graph.Exists() && r.format > 1 { // a new graph may mend a failure
		r.reopen(r.root.tasks)
	}
	edits := setup.Edits
	if setup.Graph.Exists() {
		g := ir.Decode(setup.Graph)
		if err := r.root.fits(g); err != nil {
			return err
		}
		r.Graph = g
		if r.root.untouched() {
			r.root = newScope(g, nil, r.startState(g, r.Input))
			edits = slices.Concat(r.firstEdits, edits)
		} else {
			r.rebind(r.root, g)
		}
	}
	r.overrides = state.Merge(r.overrides, setup.Limits)
	r.Limits = r.Graph.Limits.With(r.overrides)
	r.Info = r.Info.With(setup.Info)
	r.relocate(setup.Artifacts)
	if r.root.untouched() {
		r.firstEdits = append(r.firstEdits, setup.Edits...)
	}
	for _, edit := range edits {
		if err := r.root.edit(edit); err != nil {
			return event.Failf(event.CodeInvalidInput, "%v", err)
		}
	}
	r.Status = event.Running
	r.Failure = nil
	r.ResumeAt = 0
	r.StoppedAfter = ""
	if forked || setup.Rerun != nil { // a fork lacks the results that its source drew on
		r.beginRerun(setup.Rerun)
		r.until = ""
	}
	r.HandedOver = false
	r.NotStarted = forked
	if forked {
		r.Inherited = r.Usage
		r.ID = setup.RunID
		r.Parent = setup.Parent
		r.ParentStep = r.root.lastCommit()
		if setup.RetryFailed {
			r.ParentStep = r.root.step // the step that is retried
		}
		r.Created = e.Time
		r.Status = r.restingStatus()
	}
	return nil
}

// relocate notes in which folder the run's artifacts are now, and makes the references in its state follow.
func (r *Run) relocate(artifacts string) {
	if artifacts == "" {
		return
	}
	if r.artifacts != "" && r.artifacts != artifacts {
		r.root.mapText(strings.NewReplacer(r.artifacts+"/", artifacts+"/").Replace)
	}
	r.artifacts = artifacts
}

// restingStatus is that of a run that has work left and nobody executing it.
func (r *Run) restingStatus() event.Status {
	if len(r.gates) > 0 {
		return event.Interrupted
	}
	return event.Cancelled
}

// cutOff deals with the attempts that the last execution left running. A
// resume takes them up again. A fork makes its own, since those belong to the
// source, and so do their workspaces.
func (r *Run) cutOff(tasks []*Task, forked bool) {
	for _, t := range tasks {
		if t.Status.Ended() {
			continue
		}
		r.cutOff(t.inner(), forked)
		working := t.Status == event.Running && t.busy() || t.Status == event.Waiting
		switch {
		case forked && (working || t.Status == event.Cancelled || t.child != nil && t.Node.Workspace != nil):
			r.reset(t)
		case working && t.held == nil:
			r.setStatus(t, event.Cancelled)
		}
	}
}

// reset gives up a task's latest attempt, which does not count.
func (r *Run) reset(t *Task) {
	r.suspend(t.inner())
	r.setStatus(t, event.Queued)
	t.Attempt = max(t.Attempt-1, 0)
	t.child = nil
	t.items = nil
	t.held = nil
	t.outdated = false
}

// reopen gives the failed ones of tasks a fresh set of attempts. What succeeded inside them stays.
func (r *Run) reopen(tasks []*Task) {
	for _, t := range tasks {
		if t.Status == event.Failed || !t.Status.Ended() {
			r.reopen(t.inner())
			r.tryAgain(t)
		}
	}
}

// tryAgain gives a task a fresh set of attempts, if it has ended.
func (r *Run) tryAgain(t *Task) {
	if !t.Status.Ended() {
		return
	}
	if t.items != nil {
		r.setStatus(t, event.Running)
	} else {
		r.setStatus(t, event.Queued)
		t.Attempt = 0
	}
	t.Writes = nil
	t.Output = state.Value{}
	t.Failure = nil
	t.after = state.Value{}
	t.scope.next = state.Value{}
}

// rewindTo makes a graph what it was when an earlier clone of it was made.
func (r *Run) rewindTo(s, earlier *scope) {
	r.suspend(s.tasks)
	try := s.try // that names its workspace, which does not go back
	*s = *earlier
	s.try = try
	for key, t := range s.threads {
		s.threads[key] = thread{Conversation: t.Conversation, mayBeLonger: true}
	}
}

// takeBackCommits undoes the commits of some tasks of a ready graph, and forgets all nodes that came after them.
func (r *Run) takeBackCommits(s *scope, takes func(*Task) bool) {
	below := search{graph: s.graph}
	for _, t := range s.tasks {
		if t.committed && takes(t) {
			below.add(t.Node.Successors())
			t.committed = false
			delete(s.completions, t.Node.ID)
		}
	}
	r.dropTasks(s, func(t *Task) bool {
		stale := below.finds(t.Node.ID)
		if stale {
			delete(s.completions, t.Node.ID)
		}
		return stale
	})
}

// mapText rewrites the strings in all values that the scope holds.
func (s *scope) mapText(f func(string) string) {
	s.state = s.state.MapText(f)
	s.next = state.Value{}
	if s.rewind != nil {
		s.rewind.mapText(f)
	}
	for _, before := range s.beforeEdits {
		before.mapText(f)
	}
	for _, each := range s.tasks {
		for _, t := range each.withItems() {
			t.Output = t.Output.MapText(f)
			t.list = t.list.MapText(f)
			if x := t.extra; x != nil {
				x.changes = x.changes.MapText(f)
			}
			t.forgetViews()
			t.Writes = slices.Clone(t.Writes)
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
func (s *scope) edit(edit event.Write) error {
	if len(edit.Path) == 0 {
		return errors.New("an edit needs a path")
	}
	edited, err := s.state.Set(edit.Path, edit.Value)
	if err != nil {
		return err
	}
	s.state = edited
	s.next = state.Value{}
	overwritten := func(w event.Write) bool { return edit.Path.Contains(w.Path) }
	for _, t := range s.tasks {
		t.forgetViews()
		for _, part := range t.withItems() {
			part.dropKept() // its prompt may now be another
		}
		if !t.committed {
			continue
		}
		t.Writes = slices.DeleteFunc(slices.Clone(t.Writes), overwritten)
		for i, w := range t.Writes {
			if !w.Path.Contains(edit.Path) || w.Mode == ir.Unset {
				continue
			}
			t.Writes[i].Value, err = w.Value.Set(edit.Path[len(w.Path):], edit.Value)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
