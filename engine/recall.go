package engine

// This file is the runner's side of reuse: it searches for earlier results, and
// records the state of the working tree, by which a later run judges effects.

import (
	"context"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// recall begins the search of a RecallJob, and returns the function that finishes it.
func (r *runner) recall(j *machine.Job) func(context.Context) machine.Outcome {
	q := j.Query
	search := r.Recall(q)
	return func(ctx context.Context) (o machine.Outcome) {
		q.Dir = q.Work.Dir
		if q.Copy != nil && !r.rehearsal {
			q.Dir, _ = r.Workspaces.Open(ctx, q.Copy) // without it nothing is reused, and the attempt says why
		}
		found := search(ctx)
		o.Cut = ctx.Err() != nil
		o.Recollection = &found
		o.Reply = found.Reply
		o.Value = found.Output
		if found.Reused && found.Failure == nil {
			r.storeOutput(j, &o)
		}
		return o
	}
}

// A treeWatch knows when the working tree is worth a look. That is between the stretches in which
// work can change it, so that the run's own changes can be told from those of others.
type treeWatch struct {
	begun   bool
	running int  // how many jobs can change the tree
	open    bool // the last mark began a stretch
	changed bool // a job of that stretch may have used its chance
	// read is true once a result may rest on the tree. Before that, it is of no use to know which effect changed it.
	read bool
}

// mayChangeTree reports whether a job can change the user's files.
func (r *runner) mayChangeTree(j *machine.Job) bool {
	n := j.Work.Node
	if j.Kind == machine.AttemptJob {
		return n.Mutates() || r.Functions[n.Function].Effects
	}
	return j.Kind == machine.CloseJob
}

// noteJobEnded tells the watch of a job's outcome.
func (r *runner) noteJobEnded(j *machine.Job, o *machine.Outcome) {
	if r.Tree == nil || !r.mayChangeTree(j) {
		return
	}
	n := j.Work.Node
	onlyRead := j.Kind == machine.AttemptJob && n.Type == ir.AgentNode && !work.HadEffects(n, o.Reply.Tools, false)
	r.watch.running--
	r.watch.changed = r.watch.changed || !onlyRead
}

// markTree adds the state of the tree to the last event of a decision, if that is due.
func (r *runner) markTree(d *machine.Decision) {
	if r.Tree == nil {
		return
	}
	w := &r.watch
	starts := slices.ContainsFunc(d.Start, r.mayChangeTree)
	due := !w.begun || w.open != starts || w.open && w.changed && w.read
	if due && w.running == 0 && len(d.Events) > 0 {
		d.Events[len(d.Events)-1].Tree = &event.TreeMark{ID: r.Tree(r.ctx), Changing: starts}
		*w = treeWatch{begun: true, open: starts, read: w.read || d.Events[0].Type == RunResumed}
	}
	for _, j := range d.Start {
		if r.mayChangeTree(j) {
			w.running++
		}
		if n := j.Work.Node; n != nil && (n.Type == ir.AgentNode || n.ReadOnly || n.Idempotent) {
			w.read = true
		}
	}
}
