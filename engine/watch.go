package engine

// This file records the state of the working tree, by which a later run judges effects.

import (
	"context"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// A look at a large tree takes far longer than a quick command. After freeLooks, or freeTime spent on them, a
// look that can be done without is left out until the run has worked for lookRatio times as long as the last took.
const (
	freeLooks = 16
	freeTime  = 2 * time.Second
	lookRatio = 30
	// lookAfterCancel is how long a cancelled run waits for its last look.
	lookAfterCancel = time.Second
)

// A treeWatch knows when the working tree is worth a look. That is between the stretches in which work
// can change it, so that the run's own changes can be told from those of others.
//
// A look is made beside the loop. New jobs wait for it, and nothing else does.
type treeWatch struct {
	running int  // how many jobs can change the tree
	open    bool // such a job has started since the last look
	changed bool // and may have used its chance
	// read is true once a result may rest on the tree. Before that, it is of no use to know which effect changed it.
	read bool

	looks int
	spent time.Duration
	began time.Time // of the last look
	// affordable is when the run has made up for the last look.
	affordable time.Time

	look chan string // gets the outcome of the look under way, or is nil
	held []*machine.Job
	// mark is what the last look found, until the next event takes it.
	mark *event.TreeMark
}

// mayChangeTree reports whether a job can change the user's files.
func (r *runner) mayChangeTree(j *machine.Job) bool {
	n := j.Work.Node
	if j.Kind == machine.AttemptJob {
		return n.Mutates() || r.Functions[n.Function].Effects
	}
	return j.Kind == machine.CloseJob
}

// noteJobStarted tells the watch of a job that is about to start.
func (r *runner) noteJobStarted(j *machine.Job) {
	w := &r.watch
	if n := j.Work.Node; n != nil && (n.Type == ir.AgentNode || n.ReadOnly || n.Idempotent) {
		w.read = true
	}
	if !r.mayChangeTree(j) {
		return
	}
	w.running++
	w.open = true
	if w.mark != nil {
		w.mark.Changing = true
	}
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

// watchTree adds the last mark to a decision, and begins a look if one is due.
// While a look is under way, it takes the jobs out of the decision that must wait for it.
func (r *runner) watchTree(d *machine.Decision) {
	if r.Tree == nil {
		return
	}
	w := &r.watch
	if len(d.Events) > 0 {
		d.Events[0].Tree = w.mark
		w.mark = nil
		w.read = w.read || d.Events[0].Type == RunResumed
	}
	if w.look == nil && w.mark == nil && w.running == 0 && r.isLookDue(d) {
		r.beginLook()
	}
	if w.look != nil {
		jobs := slices.Concat(w.held, d.Start)
		w.held = nil
		d.Start = nil
		d.Alone = nil
		for _, j := range jobs {
			// A job that is killed ends at once, unless it is a publication.
			if j.Kind == machine.AskJob || j.Killed && j.Kind != machine.CloseJob {
				d.Start = append(d.Start, j)
			} else {
				w.held = append(w.held, j)
			}
		}
	}
	for _, j := range d.Start {
		r.noteJobStarted(j)
	}
}

// isLookDue reports whether to look at the tree, which no job can change at present, before the jobs of a decision.
func (r *runner) isLookDue(d *machine.Decision) bool {
	w := &r.watch
	changes := slices.ContainsFunc(d.Start, r.mayChangeTree)
	switch {
	case r.run.Status != Running:
		return w.open
	case !w.open:
		return changes || w.looks == 0
	case changes && (!w.changed || !w.read):
		return false
	}
	// Without this look the stretch goes on. That must not be for long, or others' changes would pass for the run's.
	isAgent := func(j *machine.Job) bool { return j.Kind == machine.AttemptJob && j.Work.Node.Type == ir.AgentNode }
	waits := func(e Event) bool { return e.Gate != nil || e.RetryAt != 0 }
	return w.looks < freeLooks && w.spent < freeTime || time.Now().After(w.affordable) ||
		slices.ContainsFunc(d.Start, isAgent) || slices.ContainsFunc(d.Events, waits)
}

func (r *runner) beginLook() {
	look := make(chan string, 1)
	r.watch.look = look
	r.watch.looks++
	r.watch.began = time.Now()
	r.workers.Go(func() { look <- r.Tree(r.ctx) })
}

// endLook takes in what a look has found, and starts the jobs that have waited for it.
func (r *runner) endLook(id string) {
	w := &r.watch
	w.look = nil
	took := time.Since(w.began)
	w.spent += took
	w.affordable = time.Now().Add(lookRatio * took)
	w.open = w.running > 0
	w.changed = false
	w.mark = &event.TreeMark{ID: id, Changing: w.open}
	for _, j := range w.held {
		r.noteJobStarted(j)
		r.launch(j)
	}
	w.held = nil
}

// carryOutLast carries out the decision that ends an execution while a look is
// under way. Only its last event waits for the look, and has the mark.
func (r *runner) carryOutLast(d *machine.Decision) error {
	last := len(d.Events) - 1
	before := *d
	before.Events = d.Events[:last]
	if err := r.carryOut(&before); err != nil {
		return err
	}
	ctx := r.workCtx
	if r.run.Status == Cancelled {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(r.ctx, lookAfterCancel)
		defer stop()
	}
	select {
	case id := <-r.watch.look:
		d.Events[last].Tree = &event.TreeMark{ID: id}
	case <-ctx.Done():
	}
	return r.carryOut(&machine.Decision{Events: d.Events[last:], Sync: d.Sync})
}
