package engine

// This file is the runner's side of the search for an earlier result.

import (
	"context"

	"github.com/pi-graph/pigraph/engine/internal/machine"
)

// recall begins the search of a RecallJob, and returns the function that finishes it.
func (r *runner) recall(j *machine.Job) func(context.Context, *machine.Outcome) {
	q := j.Query
	search := r.Recall(q)
	return func(ctx context.Context, o *machine.Outcome) {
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
			r.storeOutput(j, o)
		}
	}
}
