package graphtest

// This file rehearses one graph, and keeps what a test may ask about it.

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/state"
)

// A trial is one rehearsal.
type trial struct {
	*tally
	run *engine.Run
	// paths holds the nodes scheduled in the root graph, and in the latest visit to each subgraph.
	paths map[engine.Instance]*trail
	// attempts holds those that were started.
	attempts map[engine.Instance][]*history.Attempt
	tracker  history.Tracker
	// unanswered is the first attempt that had no reply. A graph's onError must not hide it.
	unanswered *engine.Failure
}

// A trail is the nodes that one graph scheduled, or one of them. A node that a flow was compiled to
// stands for the nodes inside it, so the parts of a parallel come one after another, whatever their timing.
type trail struct {
	id    string
	steps []*trail
}

func (t *trail) ids() (ids []string) {
	if t == nil {
		return nil
	}
	for _, step := range t.steps {
		if ir.IsGenerated(step.id) {
			ids = append(ids, step.ids()...)
		} else {
			ids = append(ids, step.id)
		}
	}
	return ids
}

// nowhere keeps no files. A rehearsal has no conversations, and the reference
// to an artifact says all that a test can know of it.
type nowhere struct{}

func (nowhere) Dir(area engine.Area) string              { return "/rehearsal/" + string(area) }
func (nowhere) Put(engine.Area, string, io.Reader) error { return nil }

// rehearse runs a graph until it ends, or waits at gates that have no answers.
func (t *trial) rehearse(ctx context.Context, input, replies, answers state.Value, calls engine.Executor) error {
	t.paths = map[engine.Instance]*trail{"": {}}
	t.attempts = map[engine.Instance][]*history.Attempt{}
	for key, list := range answers.Members() {
		if err := t.check(key, ir.HumanNode); err != nil {
			return fmt.Errorf("answers: %w", err)
		} else if list.Kind() == state.ListKind && list.Len() == 0 {
			return fmt.Errorf("answers: the list for %q is empty", key)
		}
	}
	x, err := rehearsal.New(replies, calls)
	if err != nil {
		return err
	}
	x.NoDelay = true
	o := engine.Options{Executor: x, Files: nowhere{}, Observe: t.observe, NoBackoff: true}
	info := engine.Info{Dir: "/rehearsal", Replies: replies}
	// A test of the routes need not make up the input that only prompts show.
	launch := engine.Launch{RunID: "test", Input: input, Info: info, AllowMissingInput: true}
	t.run, err = engine.Start(ctx, t.graph, launch, o)
	for err == nil && ctx.Err() == nil && t.run.Status == engine.Interrupted {
		given := t.answer(answers)
		if given == nil {
			break
		}
		err = engine.Resume(ctx, t.run, engine.Resumption{Answers: given}, o)
	}
	if err == nil && t.unanswered != nil {
		err = t.unanswered
	}
	return cmp.Or(context.Cause(ctx), err)
}

// answer returns the answers to the open gates. As with replies, there is one for each asking, and the last repeats.
func (t *trial) answer(answers state.Value) (given []engine.Answer) {
	for _, gate := range t.run.Gates() {
		var v state.Value
		for _, key := range rehearsal.Keys(gate.Instance) {
			v = v.Or(answers.Get(key))
		}
		if v.Kind() == state.ListKind {
			v = v.Index(min(len(t.attempts[gate.Instance]), v.Len()) - 1)
		}
		if v.Exists() {
			given = append(given, engine.Answer{Gate: gate.ID, Value: v, By: "a test"})
		}
	}
	return given
}

func (t *trial) observe(e *engine.Event, run *engine.Run) {
	t.tally.observe(e)
	attempt := t.tracker.Observe(e, run)
	switch e.Type {
	case engine.StepStarted:
		for _, id := range e.Nodes {
			step := &trail{id: id}
			t.paths[e.Instance].steps = append(t.paths[e.Instance].steps, step)
			if ir.IsGenerated(id) {
				t.paths[e.Instance.Child(id)] = step
			}
		}
	case engine.NodeStarted:
		if !ir.IsGenerated(e.Instance.Node()) {
			t.paths[e.Instance] = &trail{}
		}
		t.attempts[e.Instance] = append(t.attempts[e.Instance], attempt)
	case engine.NodeFailed:
		if e.Error.Code == rehearsal.CodeNoReply && t.unanswered == nil {
			t.unanswered = e.Error
		}
	}
}

// path returns the nodes that ran in the graph of an instance, or in the root graph.
func (t *trial) path(in engine.Instance) []string {
	g := t.graph
	tasks := t.run.Tasks()
	if in != "" {
		owner := t.run.Task(in)
		if owner == nil {
			return nil
		}
		g = owner.Node.Graph
		tasks = owner.Parts()
	}
	if !g.Ready {
		return t.paths[in].ids()
	}
	// Timing must not show, so these come in the graph's own order.
	ran := map[string]bool{}
	for _, task := range tasks {
		ran[task.Node.ID] = task.Attempt > 0
	}
	var ids []string
	for _, n := range g.Order() {
		if ran[n.ID] {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// check refuses a key that names no node of one of the types, as a key of replies would.
func (t *trial) check(key string, types ...ir.NodeType) error {
	var ids []string
	t.graph.Walk(func(n *ir.Node) {
		if slices.Contains(types, n.Type) {
			ids = append(ids, n.ID)
		}
	})
	n := rehearsal.Resolve(t.graph, engine.Instance(key))
	if n != nil && slices.Contains(types, n.Type) || slices.Contains(ids, key) {
		return nil
	}
	err := fmt.Errorf("%q has no %s node %q", t.graph.Name, types[0], key)
	if nearest := ir.Nearest(engine.Instance(key).Node(), ids); nearest != "" {
		err = fmt.Errorf("%w; did you mean %q?", err, nearest)
	}
	return err
}

// asked returns the requests of the instances that a key names: by instance, and then by attempt.
func (t *trial) asked(key string) (all []history.Request) {
	var instances []engine.Instance
	for in := range t.attempts {
		if slices.Contains(rehearsal.Keys(in), key) {
			instances = append(instances, in)
		}
	}
	slices.SortFunc(instances, func(a, b engine.Instance) int {
		return slices.CompareFunc(a.Segments(), b.Segments(), func(a, b event.Segment) int {
			return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Index, b.Index))
		})
	})
	for _, in := range instances {
		for _, a := range t.attempts[in] {
			request := a.Recorded()
			all = append(all, request)
		}
	}
	return all
}
