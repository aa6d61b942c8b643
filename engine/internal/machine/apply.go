package machine

// This file folds events into a run. What it does with an event is part of the
// stored format.

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Apply folds the run's next event into it. An error means that the event
// cannot follow those before it, and leaves the run unusable. Apply keeps what
// e points to, but not e itself, and changes neither.
func (r *Run) Apply(e *event.Event) error {
	if e.Type == event.RunLocated {
		return r.locate(e.Setup)
	}
	if e.Type != event.RunResumed && e.Type != event.RunForked {
		r.Active = r.activeAt(e.Time)
	}
	if err := r.apply(e); err != nil {
		return fmt.Errorf("event %d (%s %s): %w", r.Events+1, e.Type, e.Instance, err)
	}
	r.Events++
	r.Updated = e.Time
	return nil
}

func (r *Run) apply(e *event.Event) error {
	switch {
	case (r.root == nil) != (e.Type == event.RunStarted):
		return errors.New("a run has one start, and begins with it")
	case e.Type == event.RunStarted || e.Type == event.RunResumed || e.Type == event.RunForked:
		if e.Setup == nil {
			return errors.New("it has no setup")
		}
		r.epoch = e.Time
		r.format = max(e.Setup.Format, 1)
		if e.Type == event.RunStarted {
			return r.start(e)
		}
		return r.resume(e)
	case r.Status != event.Running && e.Type != event.StepRescheduled: // a fork is rescheduled before it runs
		return fmt.Errorf("the run is %s", r.Status)
	case e.Type == event.RunEnded:
		return r.end(e)
	case e.Type == event.CancelRequested:
		return nil
	case e.Type == event.StepStarted, e.Type == event.StepCommitted, e.Type == event.StepRescheduled,
		e.Type == event.NodeReady:
		return r.applyToScope(e)
	}
	t := r.Task(e.Instance)
	if t == nil {
		return errors.New("no such task")
	}
	if t.Status.Settled() {
		return fmt.Errorf("the task is already %s", t.Status)
	}
	return r.applyToTask(e, t)
}

// locate applies a RunLocated event. That is not stored, so it counts neither as an event nor as time.
func (r *Run) locate(setup *event.Setup) error {
	if r.root == nil || setup == nil || setup.RunID == "" {
		return errors.New("a run can be located only once it has started, and under an id")
	}
	r.ID = setup.RunID
	r.relocate(setup.Artifacts)
	return nil
}

func (r *Run) start(e *event.Event) error {
	setup := e.Setup
	if setup.RunID == "" || setup.Graph.Kind() != state.ObjectKind {
		return errors.New("it has no run id or no graph")
	}
	if r.Graph == nil || r.Graph.Doc != setup.Graph { // a new run may come with its graph decoded
		r.Graph = ir.Decode(setup.Graph)
	}
	r.ID = setup.RunID
	r.Info = setup.Info
	r.Input = setup.Input
	r.artifacts = setup.Artifacts
	r.Limits = r.Graph.Limits
	r.Status = event.Running
	r.Created = e.Time
	r.root = newScope(r.Graph, nil, r.startState(r.Graph, setup.Input))
	r.tries = map[event.Instance]int{}
	r.gates = map[*Task]int{}
	if setup.Checkpoint != nil {
		return r.restore(setup.Checkpoint)
	}
	return nil
}

func (r *Run) end(e *event.Event) error {
	switch {
	case e.Status == event.Completed && (r.root.open > 0 || len(r.root.pending) > 0):
		return errors.New("the run has work left")
	case e.Status == event.Interrupted && len(r.gates) == 0:
		return errors.New("no gate is open")
	case (e.Status == event.Failed) != (e.Error != nil):
		return errors.New("a run that failed needs an error, and no other may have one")
	case !slices.Contains([]event.Status{event.Completed, event.Interrupted, event.Failed, event.Cancelled}, e.Status):
		return fmt.Errorf("a run cannot end as %q", e.Status)
	}
	r.Status = e.Status
	r.Failure = e.Error
	r.result = wholeResult{e.Output, r.artifacts}
	return nil
}

// applyToScope applies an event that is about a graph: the root, or a subgraph that is running.
func (r *Run) applyToScope(e *event.Event) error {
	owner := e.Instance
	id := ""
	if e.Type == event.NodeReady {
		id = e.Instance.Node()
		owner = e.Instance[:max(0, len(e.Instance)-len(event.Instance("").Child(id))-1)]
	}
	s := r.scope(owner)
	if s == nil {
		return errors.New("no such subgraph is running")
	}
	switch {
	case e.Type == event.NodeReady:
		if !s.graph.Ready || s.graph.Node(id) == nil || s.last[id] != nil {
			return errors.New("the node cannot be scheduled")
		}
		s.addTask(s.graph.Node(id))
		return nil
	case e.Type == event.StepStarted:
		return s.startStep(e)
	case e.Type == event.StepRescheduled:
		return r.reschedule(s, e)
	case s.graph.Ready:
		return s.commitNode(e)
	}
	return r.commitStep(s, e)
}

func (s *scope) startStep(e *event.Event) error {
	if len(s.tasks) > 0 || e.Step != s.step+1 || len(e.Nodes) == 0 || !slices.Equal(e.Nodes, s.pending) {
		return fmt.Errorf("step %d of %q does not follow step %d, after which %q are due",
			e.Step, e.Nodes, s.step, s.pending)
	}
	s.step = e.Step
	s.pending = nil
	for _, id := range e.Nodes {
		n := s.graph.Node(id)
		if n == nil {
			return fmt.Errorf("no node %q", id)
		}
		s.addTask(n)
	}
	return nil
}

// commitStep folds the writes of a step into the state, and notes what is due next.
func (r *Run) commitStep(s *scope, e *event.Event) error {
	if len(s.tasks) == 0 || s.open > 0 || e.Step != s.step || firstFailed(s.tasks) != nil {
		return fmt.Errorf("step %d is not ready to commit", e.Step)
	}
	next, err := s.afterStep()
	if err != nil {
		return err
	}
	problems := problemsOf(s.tasks)
	if s.owner != nil && s.rewind == nil && r.retries(problems) {
		s.rewind = s.clone()
	}
	for _, t := range s.tasks {
		s.completions[t.Node.ID]++
	}
	s.arriveAll()
	joins := s.previous.joins[:0]
	for _, index := range e.Joins {
		edge := s.edge(index)
		if s.arrived[edge] == nil {
			return fmt.Errorf("nothing has arrived at edge %d", index)
		}
		joins = append(joins, firedJoin{edge: edge, sources: slices.Collect(maps.Keys(s.arrived[edge]))})
		s.consume(edge)
	}
	s.gaps.commit(s.step, s.tasks, s.state, next)
	s.problems = append(s.problems, problems...)
	s.state = next
	s.next = state.Value{}
	s.pending = e.Next
	s.graphChanged = false
	spare := s.previous.tasks[:0] // the two steps swap their slices, so that a loop allocates none
	s.previous = committedStep{graph: s.graph, tasks: s.tasks, joins: joins, state: next}
	s.tasks = spare
	return nil
}

// edge returns the edge at an index of the graph's JSON, or nil.
func (s *scope) edge(index int) *ir.Edge {
	byIndex := func(e *ir.Edge, index int) int { return e.Index - index }
	i, found := slices.BinarySearchFunc(s.graph.Edges, index, byIndex)
	if !found {
		return nil
	}
	return s.graph.Edges[i]
}

// consume takes one completion of each source that has arrived at a barrier.
func (s *scope) consume(e *ir.Edge) {
	arrived := s.arrived[e]
	for id := range arrived {
		arrived[id]--
		if arrived[id] == 0 {
			delete(arrived, id)
		}
	}
	if len(arrived) == 0 {
		delete(s.arrived, e)
	}
}

// clone returns a copy that later steps of s leave alone. The two share their tasks.
func (s *scope) clone() *scope {
	c := *s
	c.tasks = slices.Clone(s.tasks)
	c.problems = slices.Clip(s.problems)
	c.last = maps.Clone(s.last)
	c.completions = maps.Clone(s.completions)
	c.threads = maps.Clone(s.threads)
	c.gaps = s.gaps.clone()
	c.previous.tasks = slices.Clone(s.previous.tasks)
	c.previous.joins = slices.Clone(s.previous.joins)
	c.arrived = maps.Clone(s.arrived)
	for e, arrived := range c.arrived {
		c.arrived[e] = maps.Clone(arrived)
	}
	return &c
}

// commitNode commits one node of a ready graph. Its writes are folded when a view needs them.
func (s *scope) commitNode(e *event.Event) error {
	if len(e.Nodes) != 1 || e.Step != s.step+1 {
		return fmt.Errorf("step %d of %q does not follow step %d", e.Step, e.Nodes, s.step)
	}
	t := s.last[e.Nodes[0]]
	if t == nil || t.committed || !t.Status.Settled() || t.Status == event.Failed {
		return fmt.Errorf("node %q is not ready to commit", e.Nodes[0])
	}
	t.committed = true
	s.step = e.Step
	s.next = state.Value{}
	s.completions[t.Node.ID]++
	return nil
}

func firstFailed(tasks []*Task) *Task {
	for _, t := range tasks {
		if t.Status == event.Failed {
			return t
		}
	}
	return nil
}

// applyToTask applies an event that is about a task which has not ended.
func (r *Run) applyToTask(e *event.Event, t *Task) error {
	for _, tool := range e.Tools {
		for around := t; around != nil && !slices.Contains(around.tools, tool); around = around.outer() {
			around.tools = append(slices.Clip(around.tools), tool)
		}
	}
	switch e.Type {
	case event.NodeExpanded:
		return r.expand(e, t)
	case event.NodeStarted:
		return r.startAttempt(e, t)
	case event.NodeFinished, event.NodeFailed, event.NodeSkipped:
		return r.endAttempt(e, t)
	case event.NodeReset:
		r.reset(t)
		return nil
	case event.NodeSpent, event.NodeStopped, event.NodeHeld:
	default:
		return errors.New("unknown type of event")
	}
	if t.Status != event.Running {
		return fmt.Errorf("the task is %s, not running", t.Status)
	}
	switch e.Type {
	case event.NodeSpent:
		if e.Usage == nil || !e.Usage.Valid() {
			return errors.New("usage is missing or negative")
		}
		r.Usage = r.Usage.Plus(*e.Usage)
		for ; t != nil; t = t.outer() {
			t.Usage = t.Usage.Plus(*e.Usage)
			t.spent = t.spent.Plus(*e.Usage)
		}
	case event.NodeStopped:
		r.setStatus(t, event.Cancelled)
	default:
		t.held = new(*e)
		r.suspend(t.inner())
	}
	return nil
}

// countAttempt begins a new attempt of t.
func (r *Run) countAttempt(t *Task, now event.Millis) {
	t.Attempt++
	t.spent = event.Usage{}
	t.since = r.Active
	t.Failure = nil
	t.conversation = nil
	if t.Started == 0 {
		t.Started = now
	}
	if t.each == nil {
		t.scope.nodeRuns++
	}
	if t.Node.Type != ir.SetNode {
		r.tries[t.Instance]++
		t.try = r.tries[t.Instance]
		t.epoch = r.epoch
	}
}

// expand makes the items of a forEach.
func (r *Run) expand(e *event.Event, t *Task) error {
	view, err := t.view()
	if err != nil {
		return err
	}
	if !t.fansOut() || t.items != nil || view.Lookup(t.Node.ForEach.Path).Len() != e.Items {
		return fmt.Errorf("there is no list of %d items to expand", e.Items)
	}
	r.countAttempt(t, e.Time)
	r.setStatus(t, event.Running)
	t.list = view.Lookup(t.Node.ForEach.Path)
	t.open = e.Items
	t.items = make([]*Task, e.Items)
	for i := range t.items {
		t.items[i] = &Task{
			Instance: t.Instance.Item(i),
			Node:     t.Node,
			Status:   event.Queued,
			Visit:    t.Visit,
			scope:    t.scope,
			each:     t,
			index:    i,
		}
	}
	return nil
}

// startAttempt applies a NodeStarted event.
func (r *Run) startAttempt(e *event.Event, t *Task) error {
	continued := e.Request != nil && e.Request.Continued
	// A gate that is open may be asked anew.
	if t.fansOut() || t.Status == event.Running || continued != (t.Status == event.Cancelled) {
		return fmt.Errorf("the task is %s", t.Status)
	}
	if !continued {
		r.countAttempt(t, e.Time)
	}
	if e.Attempt != t.Attempt || (e.Gate != nil) != (t.Node.Type == ir.HumanNode) {
		return fmt.Errorf("it is not attempt %d of a %s node", t.Attempt, t.Node.Type)
	}
	t.conversation = e.Conversation
	t.effects = e.Request != nil && e.Request.Effects
	t.Gate = e.Gate
	if key := t.Node.Context.ThreadKey; key != "" && e.Conversation != nil {
		t.scope.setThread(key, thread{Conversation: t.scope.threads[key].Conversation, mayBeLonger: true})
	}
	if e.Gate != nil {
		r.setStatus(t, event.Interrupted)
		r.history.add(t, e.Time)
		return nil
	}
	r.setStatus(t, event.Running)
	if t.child != nil {
		r.reopen(t.child.tasks, false)
	} else if t.Node.Graph != nil {
		view, err := t.view()
		if err != nil {
			return err
		}
		t.child = newScope(t.Node.Graph, t, r.startState(t.Node.Graph, arguments(t.Node, view)))
		t.child.try = t.try
	}
	return nil
}

// arguments returns the args of a call, or the input of a subgraph.
func arguments(n *ir.Node, view state.Value) state.Value {
	var args state.Builder
	for _, arg := range n.Args {
		args.Add(arg.Key, view.Lookup(arg.Path))
	}
	return args.Object()
}

// endAttempt applies a NodeFinished, NodeFailed or NodeSkipped event.
func (r *Run) endAttempt(e *event.Event, t *Task) (err error) {
	status := event.Completed
	switch e.Type {
	case event.NodeSkipped:
		status = event.Skipped
	case event.NodeFailed:
		status = e.Then
		if e.Error == nil || status != event.Retrying && status != event.Handled && status != event.Failed {
			return errors.New("a failure needs an error, and what follows it")
		}
	}
	if status != event.Skipped && (t.Status == event.Queued || t.Status == event.Retrying) {
		r.countAttempt(t, e.Time) // a set node, or an attempt that failed before it could start
	}
	t.Writes, err = resolveCopies(t, e.Writes)
	if err != nil {
		return err
	}
	if key := t.Node.Context.ThreadKey; key != "" && e.Conversation != nil {
		t.scope.setThread(key, thread{Conversation: *e.Conversation})
	}
	t.Failure = e.Error
	t.Ended = e.Time
	t.retryAt = e.RetryAt
	t.changes = e.Changes
	t.held = nil
	if status == event.Completed && t.Node.Type != ir.SetNode {
		t.answeredBy = e.By
		t.Output = e.Result()
		r.noteStandIns(t, e.Streams)
	}
	if t.Node.Type == ir.FailNode {
		t.noteFailNode(e)
	}
	if status != event.Completed {
		r.suspend(t.inner())
	}
	r.setStatus(t, status)
	if status != event.Retrying && status != event.Skipped {
		r.history.add(t, e.Time)
	}
	return nil
}

// resolveCopies returns writes with the value of each that was stored as the path that it came from.
func resolveCopies(t *Task, writes []event.Write) ([]event.Write, error) {
	if slices.ContainsFunc(writes, func(w event.Write) bool { return w.From != nil }) {
		view, err := t.view()
		if err != nil {
			return nil, err
		}
		writes = slices.Clone(writes) // they are an event's
		for i, w := range writes {
			if w.From != nil {
				writes[i].Value = view.Lookup(w.From)
			}
		}
	}
	for _, w := range writes {
		if len(w.Path) == 0 || w.Value.Exists() == (w.Mode == ir.Unset) {
			return nil, fmt.Errorf("the write to %q lacks its value", w.Path)
		}
	}
	return writes, nil
}

// suspend closes the gates and backoffs inside a task that has failed. They
// start anew if it carries on.
func (r *Run) suspend(tasks []*Task) {
	for _, t := range tasks {
		switch t.Status {
		case event.Interrupted, event.Retrying:
			r.setStatus(t, event.Queued)
		case event.Running:
			r.suspend(t.inner())
		}
	}
}
