package reuse

// This file turns the attempts of a run into results.

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// A book follows the events of a run, and has an entry for each task that may leave a result.
type book struct {
	files engine.Files
	// retry is true if prompts are worked out again, so that a new wording of the engine's does not count as a change.
	retry bool

	tracker   history.Tracker
	entries   []*entry // in the order in which they began
	byTask    map[*engine.Task]*entry
	byAttempt map[*history.Attempt]*entry
	timeline  timeline
	// rechecked has the entries that a resume has gone back over, from a fail node, until they are made anew.
	rechecked map[engine.Instance]*entry
	// effectAnew is true if an effect has run since the run last began to draw on earlier results.
	effectAnew bool
}

// An entry gathers the attempts of one task. Its result is that of the last.
type entry struct {
	result
	attempt *history.Attempt
	given   *machine.Given
	info    engine.Info
	// thread is where the conversation stood before the first attempt. Those that failed are part of it.
	thread int64
	// kept is true if the last attempt failed, and its conversation can be carried on.
	kept bool
	// carried is what was spent on its conversation before the last attempt.
	carried engine.Usage
	// void is true if the task has been taken back, or must run again with the subgraph around it.
	void bool
	// stays is true for a result that is InCopy, and that a retry has a use for.
	stays bool

	// A subgraph with a workspace also has what went on inside it.
	inner        map[engine.Instance]event.Setting
	innerEffects bool
	innerUnsafe  bool
	innerActed   bool
	innerGate    bool
}

// endings are the events after which an attempt does nothing, for good or for now.
var endings = []event.Type{engine.NodeFinished, engine.NodeFailed, engine.NodeStopped, engine.NodeWaiting}

func newBook(files engine.Files) *book {
	return &book{
		files:     files,
		byTask:    map[*engine.Task]*entry{},
		byAttempt: map[*history.Attempt]*entry{},
		rechecked: map[engine.Instance]*entry{},
	}
}

// read folds a whole run, and returns its ledger.
func (b *book) read(events iter.Seq2[*engine.Event, error]) (*Ledger, error) {
	run := &engine.Run{}
	for e, err := range events {
		if err == nil {
			err = run.Apply(e)
		}
		if err != nil {
			return nil, err
		}
		b.observe(e, run)
	}
	if run.Graph == nil {
		return nil, errors.New("the run has no events")
	}
	b.timeline.end()
	l := &Ledger{Of: run.ID, Retry: b.retry, Aside: ownFiles(run.Info), Run: run, files: b.files}
	if b.retry {
		l.retry = run.Retry()
	}
	if l.retry != nil {
		b.prepareRetry(l.retry)
		b.keepWorkInCopies()
	} else {
		b.spoilAround(run.OpenGaps())
	}
	for _, en := range b.entries {
		if b.finish(en) {
			l.Results = append(l.Results, &en.result)
		}
	}
	left, err := leftOver(run, b.files, b.effectAnew)
	own := map[string]bool{}
	for _, r := range l.Results {
		own[r.ID] = true
	}
	l.Results = append(l.Results, slices.DeleteFunc(left, func(r *result) bool { return own[r.ID] })...)
	return l, err
}

// observe takes in an event that the run has applied. It returns the entry whose attempt that ends, or nil.
func (b *book) observe(e *engine.Event, run *engine.Run) (ended *entry) {
	a := b.tracker.Observe(e, run)
	if e.Tree != nil {
		b.timeline.mark(*e.Tree, fmt.Sprintf("%s#%d", run.ID, run.Events))
	}
	if e.Setup != nil {
		b.noteSetup(e.Setup, run)
	}
	begins := e.Type == engine.NodeStarted || slices.Contains(endings, e.Type) && e.Recall != nil
	if begins && b.byAttempt[a] == nil && leavesResult(a) {
		b.begin(a, e, run)
	}
	if e.Type == engine.NodeFinished && a != nil && a.Node != nil && a.Node.Type == ir.FailNode {
		b.noteRecheck(a, run.Graph)
	}
	over := slices.Contains(endings, e.Type)
	if en := b.byAttempt[a]; en != nil && over {
		en.kept = e.Kept
		en.Attempts = e.Attempt
		b.noteEnd(en)
		ended = en
	}
	return ended
}

func (b *book) noteSetup(setup *engine.Setup, run *engine.Run) {
	b.timeline.interrupt()
	if setup.Rerun != nil {
		b.effectAnew = false
	}
	if !setup.RetryFailed && setup.Rerun == nil {
		return
	}
	for _, en := range b.entries { // a retry in place has taken some tasks and subgraphs back
		root := en.Instance
		for outer := root.Outer(); outer != "" && (outer.Outer() != "" || !root.IsItem()); outer = outer.Outer() {
			root = outer
		}
		t := run.Task(root)
		en.void = en.void || t == nil || t.Status == engine.Queued && root != en.Instance
	}
}

// noteRecheck is called when a resume goes back from a fail node. The results that led there
// give way to those that follow, or a later run would take them first and fail at the same node.
func (b *book) noteRecheck(fail *history.Attempt, g *ir.Graph) {
	if fail.Outer != nil {
		g = fail.Outer.Node.Graph
	}
	reached := reachedFrom(g, fail.Node.ResumeAt)
	lastVisit := map[string]int{} // of each node that the resume goes back to
	var since []*entry            // all from the first of those visits on, last first
	count := 0
	for _, en := range slices.Backward(b.entries) {
		visit := en.attempt
		for visit != nil && (visit.Instance.Outer() != fail.Instance.Outer() || visit.Instance.IsItem()) {
			visit = visit.Outer
		}
		if visit == nil || !reached[visit.Node.ID] {
			continue
		}
		since = append(since, en)
		id := visit.Node.ID
		lastVisit[id] = cmp.Or(lastVisit[id], visit.Visit)
		if slices.Contains(fail.Node.ResumeAt, id) && visit.Visit == lastVisit[id] {
			count = len(since)
		}
	}
	for _, en := range since[:count] {
		b.rechecked[en.Instance] = en
	}
}

// leavesResult reports whether an attempt is of the sort for which the engine looks for an earlier result.
func leavesResult(a *history.Attempt) bool {
	n := a.Node
	if n.Type == ir.GraphNode {
		return n.Workspace != nil
	}
	return n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Type == ir.HumanNode || n.Function != ""
}

// begin makes an attempt the last of its task's entry.
func (b *book) begin(a *history.Attempt, e *engine.Event, run *engine.Run) {
	task := run.Task(a.Instance)
	if task == nil { // a live run may be some events ahead
		return
	}
	en := b.byTask[task]
	if en == nil {
		en = &entry{thread: a.Transcript.Start}
		en.Instance = a.Instance
		en.Item = hashOf(task.Item())
		b.byTask[task] = en
		b.entries = append(b.entries, en)
		if replaced := b.rechecked[a.Instance]; replaced != nil {
			replaced.void = true
			delete(b.rechecked, a.Instance)
		}
	}
	switch {
	case !a.CarriesOn:
		en.carried = engine.Usage{}
	case en.attempt != nil:
		en.carried = en.carried.Plus(en.attempt.Usage)
	case a.Recall != nil:
		en.carried = a.Recall.Saved
	}
	b.byAttempt[a] = en
	en.attempt = a
	en.given = machine.GivenTo(run, task, e)
	en.info = run.Info
	en.kept = false
	en.Run = run.ID
	en.At = e.Time
	en.ID = fmt.Sprintf("%s#%d", run.ID, run.Events)
}

// kindOf returns the rule for an attempt, going by what it is known to have done.
func kindOf(a *history.Attempt) kind {
	switch n := a.Node; {
	case n.Type == ir.GraphNode, work.HadEffects(n, a.Tools, a.Effects):
		return effect
	case n.Type == ir.AgentNode:
		return reader
	case n.Type == ir.CommandNode:
		return probe
	case n.Type == ir.HumanNode:
		return gate
	}
	return pure
}

// noteEnd tells the timeline, and the subgraphs around an attempt, what it has done.
func (b *book) noteEnd(en *entry) {
	a := en.attempt
	if en.Kind != effect { // the effects of an attempt that failed belong to the task as well
		en.Kind = kindOf(a)
	}
	mutates := en.Kind == effect || en.Kind == probe && a.Node.Mutates()
	en.Steered = en.Steered || len(a.Steers) > 0 || a.Recall != nil && a.Recall.Steered
	inCopy := false
	for outer := a.Outer; outer != nil; outer = outer.Outer {
		whole := b.byAttempt[outer]
		if whole == nil {
			continue
		}
		inCopy = true
		whole.Steered = whole.Steered || en.Steered
		if a.Over() {
			whole.Usage = whole.Usage.Plus(paidFor(a))
		}
		whole.innerEffects = whole.innerEffects || mutates
		unsafe := en.Kind == effect && !a.Node.Idempotent && a.Node.Graph == nil
		whole.innerUnsafe = whole.innerUnsafe || unsafe
		whole.innerActed = whole.innerActed || unsafe && a.Node.Type != ir.AgentNode && a.Status == engine.Completed
		whole.innerGate = whole.innerGate || en.Kind == gate
		if a.Node.Type == ir.AgentNode && a.Status == engine.Completed {
			if whole.inner == nil {
				whole.inner = map[engine.Instance]event.Setting{}
			}
			path := strings.TrimPrefix(string(a.Instance.Plain()), string(outer.Instance.Plain())+"/")
			whole.inner[engine.Instance(path)] = cmp.Or(a.Basis, &event.Basis{}).Setting
		}
	}
	if a.Node.Graph != nil && !a.Reused() && !en.innerEffects {
		en.void = true // the results of its parts will do
		return
	}
	en.void = false
	en.InCopy = inCopy && mutates
	b.effectAnew = b.effectAnew || en.Kind == effect && !a.Reused()
	if !en.InCopy {
		b.timeline.add(&en.result, mutates, a.Recall)
	}
}

// paidFor returns what the result of an attempt cost, in whichever run.
func paidFor(a *history.Attempt) engine.Usage {
	if a.Reused() {
		return a.Recall.Saved
	}
	return a.Usage
}

// finish fills in the result of an entry, and reports whether it has one.
func (b *book) finish(en *entry) bool {
	a := en.attempt
	n := a.Node
	r := &en.result
	if en.InCopy && !en.stays { // what it did to that copy is in no other
		return false
	}
	if en.void || a.Status != engine.Completed && n.Type == ir.HumanNode && r.Failure == nil {
		return false
	}
	switch {
	case a.Status == engine.Completed:
		r.Status = engine.Completed
	case a.Error != nil && a.Over() && !en.kept, r.Failure != nil:
		r.Status = engine.Failed
	default:
		r.Status = engine.Cancelled
	}
	r.Kind = cmp.Or(r.Kind, kindOf(a))
	r.Output = a.Output
	r.IsArtifact = n.Response.Artifact
	r.Artifacts = en.given.Artifacts
	r.Streams = a.Streams
	r.Changes = a.Changes
	r.Model = a.Model
	r.Tools = a.Tools
	r.Basis = a.Basis
	r.Usage = r.Usage.Plus(en.carried).Plus(paidFor(a))
	for _, w := range a.Writes {
		if keepsMessages(n) && w.Path.Equal(n.Context.MessagesPath) {
			r.Captured = w.Value
		}
	}
	if file := a.Transcript.File; file != "" {
		r.Conversation = event.Conversation{ID: strings.TrimSuffix(file, ".jsonl"), Bytes: a.Transcript.End}
		r.Offset = min(en.thread, a.Transcript.Start)
		r.ID = fmt.Sprintf("%s@%d", r.Conversation.ID, r.Offset) // the cache has the same name for it
	}
	if r.Status == engine.Cancelled && r.Offset != a.Transcript.Start {
		r.Spoiled = "it did not finish"
	}
	if r.Status == engine.Cancelled && a.Error != nil && a.Error.Code == engine.CodeOutputLimit {
		r.TooLongFor = n.Response.MaxBytes
	}
	if a.Reused() {
		r.ID = a.Recall.Result
		r.Run = a.Recall.Run
	}
	published := n.Workspace != nil && n.Workspace.Mode == ir.Publish && a.Changes.Get("paths").Len() > 0
	r.Edits = published || n.Workspace == nil && (slices.Contains(a.Tools, "edit") || slices.Contains(a.Tools, "write"))
	if n.Graph != nil && !a.Reused() {
		r.Basis = &event.Basis{Inner: en.inner}
		r.Harmless = !en.innerUnsafe && !published
		r.Acted = en.innerActed
		if en.innerGate && !b.retry {
			r.Spoiled = "a gate inside it is to be asked again"
		}
	}
	b.sumUpRequest(en)
	return true
}

func (b *book) sumUpRequest(en *entry) {
	describe := en.given.Work
	if b.retry || en.Kind == gate {
		describe = en.given.Rendered
	}
	w, err := describe(disk.Reader(b.files))
	w.Instance = en.Instance
	en.Request = requestOf(w, en.info, en.Artifacts)
	if err == nil {
		before := event.Conversation{ID: en.Conversation.ID, Bytes: en.Offset}
		en.Request.Thread, err = threadOf(b.files, before, en.Artifacts)
	}
	if err != nil {
		en.Spoiled = "what it was given is no longer known"
	}
}
