package history

// This file is the fold from events to attempts.

import (
	"cmp"
	"iter"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Tracker folds events into attempts. It holds only those that are not over,
// so it is for the caller to keep the ones that it wants. The zero Tracker is
// ready for use, and is not safe for concurrent use.
//
// A Tracker that begins at a resume knows nothing of what an attempt did before.
type Tracker struct {
	// Began, if set, is called with each new attempt. Later events fill it in.
	Began func(*Attempt)

	open map[engine.Instance]*Attempt
}

// Attempts reads a stored run, and returns the attempts that keep accepts, in
// the order that they began. Keep sees each as it begins; nil accepts all.
func Attempts(events iter.Seq2[*engine.Event, error], keep func(*Attempt) bool) ([]*Attempt, error) {
	var kept []*Attempt
	tracker := Tracker{Began: func(a *Attempt) {
		if keep == nil || keep(a) {
			kept = append(kept, a)
		}
	}}
	_, err := replay(events, func(e *engine.Event, run *engine.Run) { tracker.Observe(e, run) })
	return kept, err
}

// replay folds events into a run, and calls observe after each.
func replay(events iter.Seq2[*engine.Event, error], observe func(*engine.Event, *engine.Run)) (*engine.Run, error) {
	run := &engine.Run{}
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		if err := run.Apply(e); err != nil {
			return nil, err
		}
		observe(e, run)
	}
	return run, nil
}

// Observe takes in an event that run has applied, and returns the attempt that
// it is about, or nil. It does not keep e.
//
// Under [engine.Options.Observe] the run may be some events ahead. An attempt that
// was never Executed may then get the Visit, Step and copied values of a later one.
func (t *Tracker) Observe(e *engine.Event, run *engine.Run) *Attempt {
	switch e.Type {
	case engine.RunStarted:
		t.open = nil
		for _, a := range Recalled(e.Setup.Checkpoint) {
			t.announce(a)
		}
	case engine.RunResumed, engine.RunForked:
		t.pauseAll(engine.Cancelled, run) // a crash leaves no event of its own
		t.carryOver(run)
	case engine.RunEnded:
		t.pauseAll(e.Status, run)
	case engine.StepRescheduled:
		for _, id := range e.Nodes {
			t.giveUp(t.open[e.Instance.Child(id)], run)
		}
	case engine.NodeReset:
		t.giveUp(t.open[e.Instance], run)
	case engine.NodeRecalled:
		return t.recalled(e, run)
	case engine.NodeStarted, engine.NodeExpanded:
		return t.start(e, run)
	case engine.NodeSpent:
		a := t.current(e.Instance, e, run)
		a.Usage = a.Usage.Plus(*e.Usage)
		a.Steers = a.task.Steers()
		return a
	case engine.NodeSteered:
		if a := t.open[e.Instance]; a != nil { // or else the next attempt gets it
			a.Steers = a.task.Steers()
			return a
		}
	case engine.NodeHeld:
		a := t.current(e.Instance, e, run)
		a.noteReply(e)
		return a
	case engine.NodeSentBack:
		a := t.current(e.Instance, e, run)
		a.noteFollowUp(e)
		if e.To == e.Instance {
			a.setStatus(engine.Cancelled, run.Active)
		}
		return a
	case engine.NodeStopped:
		return t.stop(e, run, engine.Cancelled)
	case engine.NodeWaiting:
		return t.stop(e, run, engine.Waiting)
	case engine.NodeFinished:
		return t.end(e, run, engine.Completed)
	case engine.NodeFailed:
		return t.end(e, run, e.Then)
	case engine.NodeSkipped:
		return t.end(e, run, engine.Skipped)
	}
	return nil
}

func (t *Tracker) announce(a *Attempt) {
	if t.Began != nil {
		t.Began(a)
	}
}

// current returns the attempt of an instance that is not over. If there is none, it begins one.
func (t *Tracker) current(in engine.Instance, e *engine.Event, run *engine.Run) *Attempt {
	a := t.open[in]
	if a != nil && a.Status == engine.Cancelled && a.task != run.Task(in) {
		t.giveUp(a, run) // it was cut off in a subgraph that has since begun again
	}
	if t.open[in] == nil {
		t.begin(in, e, run)
	}
	return t.open[in]
}

func (t *Tracker) begin(in engine.Instance, e *engine.Event, run *engine.Run) {
	task := run.Task(in)
	if task == nil { // the run is ahead, and has left the subgraph that the task was in
		task = &engine.Task{Node: in.NodeIn(run.Graph)}
	}
	a := &Attempt{
		Instance:  in,
		Node:      task.Node,
		Visit:     task.Visit,
		Number:    max(task.Attempt, 1),
		Step:      run.Step(),
		Status:    engine.Running,
		StartedAt: e.Time,
		From:      run.Active,
		until:     run.Active,
		task:      task,
	}
	if in == e.Instance {
		a.Visit = cmp.Or(e.Visit, a.Visit)
		a.Number = cmp.Or(e.Attempt, a.Number)
	}
	// A forEach or a subgraph that carries on may have no event of its own, so its first part begins its attempt.
	if outer := in.Outer(); outer != "" {
		a.Outer = t.current(outer, e, run)
		a.Outer.Parts = append(a.Outer.Parts, a)
	}
	if t.open == nil {
		t.open = map[engine.Instance]*Attempt{}
	}
	t.open[in] = a
	t.announce(a)
}

// recalled begins an attempt with what became of the search for an earlier result, or with a question about that.
func (t *Tracker) recalled(e *engine.Event, run *engine.Run) *Attempt {
	if a := t.open[e.Instance]; a != nil && !a.due {
		t.giveUp(a, run)
	}
	a := t.current(e.Instance, e, run)
	a.due = true
	a.Recall = e.Recall
	a.Gate = e.Gate
	a.AnsweredBy = e.By
	if e.Gate != nil {
		a.setStatus(engine.Interrupted, run.Active)
	} else {
		a.setStatus(engine.Running, run.Active)
	}
	return a
}

// start begins an attempt, or takes up one that was cut off.
func (t *Tracker) start(e *engine.Event, run *engine.Run) *Attempt {
	continued := e.Request != nil && e.Request.Continued
	if open := t.open[e.Instance]; !continued && open != nil && !open.due {
		t.giveUp(open, run) // as when a gate is asked anew
	}
	a := t.current(e.Instance, e, run)
	a.due = false
	a.Recall = cmp.Or(e.Recall, a.Recall)
	if !a.Executed {
		a.Executed = true
		a.Effects = e.Request != nil && e.Request.Effects
		if e.Type == engine.NodeStarted && a.task == run.Task(e.Instance) {
			a.given = machine.GivenTo(run, a.task, e)
		}
	}
	if e.Request != nil {
		a.Fallback = e.Request.Fallback
		a.CarriesOn = a.CarriesOn || e.Request.CarriesOn
	}
	a.noteFollowUp(e)
	a.Steers = a.task.Steers()
	a.Gate = e.Gate
	if e.Gate != nil {
		a.setStatus(engine.Interrupted, run.Active)
	} else {
		a.setStatus(engine.Running, run.Active)
	}
	if c := e.Conversation; c != nil {
		// An attempt that is taken up goes on in a copy of its file.
		a.Transcript = Transcript{File: c.File(), Start: c.Bytes, End: -1}
	}
	return a
}

// stop notes that an attempt has stopped, and is to be taken up again.
func (t *Tracker) stop(e *engine.Event, run *engine.Run, status engine.Status) *Attempt {
	a := t.current(e.Instance, e, run)
	a.noteReply(e)
	a.noteFollowUp(e)
	if e.Error != nil {
		a.Faults = append(a.Faults, Fault{At: e.Time, Error: e.Error, Until: e.RetryAt})
	}
	a.setStatus(status, run.Active)
	return a
}

func (a *Attempt) noteFollowUp(e *engine.Event) {
	if e.FollowUp != "" {
		a.FollowUps = append(a.FollowUps, e.FollowUp)
	}
}

// noteReply takes from an event what the executor said of the attempt.
func (a *Attempt) noteReply(e *engine.Event) {
	a.Model = cmp.Or(e.Model, a.Model)
	a.Basis = cmp.Or(e.Basis, a.Basis)
	a.Recall = cmp.Or(e.Recall, a.Recall)
	for _, tool := range e.Tools {
		if !slices.Contains(a.Tools, tool) {
			a.Tools = append(a.Tools, tool)
		}
	}
	if e.Conversation != nil {
		a.Transcript.End = e.Conversation.Bytes
	}
}

func (t *Tracker) end(e *engine.Event, run *engine.Run, status engine.Status) *Attempt {
	a := t.current(e.Instance, e, run)
	a.noteReply(e)
	a.Node = a.task.Node // a resume may have changed it
	if status == engine.Completed && a.Node.Type == ir.FailNode {
		status = engine.Skipped // it has not succeeded; a resume has gone back to its check
	}
	a.Writes = e.Writes
	if len(a.task.Writes) == len(e.Writes) {
		a.Writes = a.task.Writes // with the values of copies
	}
	if status == engine.Completed && a.Node.Type != ir.SetNode {
		a.Output = e.Result()
	}
	a.Steers = a.task.Steers()
	a.Streams = e.Streams
	a.Changes = e.Changes
	a.AnsweredBy = cmp.Or(e.By, a.AnsweredBy)
	a.Error = e.Error
	a.setStatus(status, run.Active)
	t.close(a)
	if status != engine.Completed {
		t.suspend(a.Parts, run)
	}
	return a
}

func (t *Tracker) close(a *Attempt) {
	a.task = nil
	delete(t.open, a.Instance)
}

// suspend ends the gates, subgraphs and forEach attempts inside one that has failed. If it
// carries on, they begin anew. Only work that was cut off stays open, to be taken up again.
func (t *Tracker) suspend(parts []*Attempt, run *engine.Run) {
	for _, a := range parts {
		switch {
		case a.Over():
		case a.Gate != nil:
			t.giveUp(a, run)
		case a.Status == engine.Waiting:
			a.setStatus(engine.Cancelled, run.Active)
		case a.Holds():
			a.setStatus(engine.Cancelled, run.Active)
			t.close(a)
			t.suspend(a.Parts, run)
		}
	}
}

// giveUp ends an attempt that will not be taken up again, with those inside it. It does nothing with nil.
func (t *Tracker) giveUp(a *Attempt, run *engine.Run) {
	if a == nil || a.Over() {
		return
	}
	if a.Status != engine.Cancelled {
		a.setStatus(engine.Cancelled, run.Active)
	}
	t.close(a)
	for _, part := range a.Parts {
		t.giveUp(part, run)
	}
}

// pauseAll stops the clock of each attempt that was at work when an execution ended.
func (t *Tracker) pauseAll(ending engine.Status, run *engine.Run) {
	for _, a := range t.open {
		switch {
		case a.Status == engine.Waiting && ending != engine.Interrupted:
			a.setStatus(engine.Cancelled, run.Active)
		case a.Status != engine.Running:
		case ending == engine.Interrupted:
			a.setStatus(engine.Interrupted, run.Active)
		default:
			a.setStatus(engine.Cancelled, run.Active)
		}
	}
}

// carryOver brings the open attempts into line with what a resume or a fork has made of their tasks.
func (t *Tracker) carryOver(run *engine.Run) {
	for in, a := range t.open {
		switch task := run.Task(in); {
		case task != a.task || task.Status == engine.Queued:
			t.giveUp(a, run)
		case task.Status == engine.Interrupted:
			a.Gate = task.Gate // a new graph may have worded it anew
		case task.Status == engine.Running && run.Status == engine.Running:
			a.setStatus(engine.Running, run.Active)
		}
	}
}
