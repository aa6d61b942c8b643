package machine

// This file folds what a run has taken from earlier ones, and what it has done anew.

import (
	"errors"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/bounds"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// beginRerun notes which results the run draws on from now on. With nil it draws on none.
func (r *Run) beginRerun(rerun *event.Rerun) {
	r.Rerun = rerun
	r.reuse = event.Reuse{}
	r.taken = nil
	r.root.anew = news{}
	if rerun != nil {
		r.reuse.Of = rerun.Of
	}
}

// Reuse sums up what the run took from earlier ones. It is nil unless the run is a rerun, or found a cached result.
func (r *Run) Reuse() *event.Reuse {
	if r.Rerun == nil && r.reuse.Reused == 0 {
		return nil
	}
	reuse := r.reuse
	reuse.SavedUSD = bounds.RoundCost(reuse.SavedUSD)
	return &reuse
}

// Taken returns what the run has recorded of each earlier result that it took or replaced, by the result's name.
// The caller must not change the map.
func (r *Run) Taken() map[string]*event.Recall { return r.taken }

// applyRecalled applies a NodeRecalled event: a question, its answer, or the decision to run.
func (r *Run) applyRecalled(e *event.Event, t *Task) error {
	isAnswer := e.Gate == nil && e.Recall == nil
	switch {
	case isAnswer && t.Status == event.Interrupted && t.Gate.Effect:
		t.edit().consent = e.Output.Text()
		t.edit().answeredBy = e.By
		r.setStatus(t, event.Queued)
	case isAnswer, t.Status != event.Queued:
		return errors.New("the task is not about to begin")
	case e.Gate != nil:
		t.Gate = e.Gate
		r.setStatus(t, event.Interrupted)
	default:
		t.edit().earlierAnswer = e.Output
		r.noteRecall(t, e.Recall)
		if e.Conversation != nil {
			r.takeOver(t, e)
		}
	}
	return nil
}

// takeOver gives a task the unfinished conversation of another run, as if an attempt of its own had left it.
func (r *Run) takeOver(t *Task, e *event.Event) {
	thread := t.scope.threads[t.Node.Context.ThreadKey].Conversation
	t.edit().kept = &keptAttempt{runID: r.ID, node: t.Node, end: thread, failure: &event.Failure{}}
	t.conversation = e.Conversation
	t.edit().spent = e.Recall.Saved
	t.workspaceTry = r.tries[t.Instance] + 1
}

func (r *Run) noteRecall(t *Task, recall *event.Recall) {
	t.Recall = recall
	if recall.Result == "" {
		return
	}
	if r.taken == nil {
		r.taken = map[string]*event.Recall{}
	}
	r.taken[recall.Result] = recall
}

// noteOutcome counts an attempt that has just ended as reused or as run, and tells what follows it.
func (r *Run) noteOutcome(e *event.Event, t *Task) {
	n := t.Node
	works := !t.fansOut() && (n.Type == ir.AgentNode || n.Type == ir.CommandNode || t.effects)
	succeeded := t.Status == event.Completed
	if e.Recall != nil {
		r.noteRecall(t, e.Recall)
		t.Attempt = max(t.Attempt, e.Attempt) // a failure that recurs has taken as many
		if succeeded && (works || e.Recall.InPlace) {
			r.reuse.Reused++
			r.reuse.SavedUSD += e.Recall.Saved.CostUSD
		}
		if e.Recall.InPlace {
			r.reuse.InPlace = append(r.reuse.InPlace, t.Instance)
		}
		return
	}
	if works && t.Status != event.Retrying && t.Status != event.Skipped {
		r.reuse.Ran++
	}
	if r.Rerun == nil || t.Recall == nil {
		return
	}
	// To a retry, what fails again is nothing new.
	isNew := (succeeded || !r.Rerun.Retry) && !t.Recall.Restores
	effects := works && isNew && work.HadEffects(n, t.extras().tools, t.effects)
	for around := t; around != nil; around = around.scope.owner {
		s := around.scope
		if effects && !s.graph.Ready && !r.Rerun.Retry && s.anew.firstEffect.task == "" {
			s.anew.firstEffect = newTask{t.Instance, s.step}
		}
		if effects {
			s.anew.effects = s.spread(s.anew.effects, around.Node, t.Instance)
		}
		if succeeded && t.Recall.Matters {
			s.anew.successes = s.spread(s.anew.successes, around.Node, t.Instance)
		}
	}
}

// news is what a rerun has done anew in one graph. The maps have, by id, the nodes that such a task leads to.
type news struct {
	effects, successes map[string]newTask
	// firstEffect comes before all later steps, whether or not an edge says so.
	firstEffect newTask
}

// A newTask is a task that ran anew, and the step that its graph was in.
type newTask struct {
	task event.Instance
	step int
}

// spread adds a task that is at a node, or inside it, to the nodes that it leads to.
func (s *scope) spread(reached map[string]newTask, from *ir.Node, task event.Instance) map[string]newTask {
	if reached == nil {
		reached = map[string]newTask{}
	}
	for next := from.Successors(); len(next) > 0; {
		id := next[0]
		next = next[1:]
		if _, known := reached[id]; !known && id != ir.End {
			reached[id] = newTask{task, s.step}
			next = append(next, s.graph.Node(id).Successors()...)
		}
	}
	return reached
}

// cameAfter returns [work.Query.AfterEffect] and [work.Query.After]. The tasks of one step,
// and the items of one forEach, come neither before nor after each other.
func (t *Task) cameAfter() (effect, success event.Instance) {
	for ; t != nil; t = t.scope.owner {
		s := t.scope
		take := func(into *event.Instance, n newTask) {
			if *into == "" && (s.graph.Ready || n.step < s.step) {
				*into = n.task
			}
		}
		take(&effect, s.anew.effects[t.Node.ID])
		take(&effect, s.anew.firstEffect)
		take(&success, s.anew.successes[t.Node.ID])
	}
	return effect, success
}
