package machine

// This file holds a running instance of a graph, and works out its state.

import (
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A scope is one instance of a graph: the root, or the child of a graph node.
type scope struct {
	graph *ir.Graph
	owner *Task // nil for the root
	try   int   // of the owner's attempt that began it

	// state is the step state or, in a ready graph, what the
	// graph started from.
	state    state.Value
	next     state.Value // state with the writes that are due, once worked out
	step     int
	nodeRuns int
	// uncountedSteps are those up to the last fail node that a resume passed. maxSteps leaves them out.
	uncountedSteps int
	passedFailNode bool     // in this graph, or in one inside it
	pending        []string // the nodes of the next step
	// tasks are those of the current step, or all those of a ready graph.
	tasks []*Task
	open  int              // how many of them have not ended
	last  map[string]*Task // the latest task of each node

	completions map[string]int // how often each node has committed
	// arrived holds, for each barrier, the completions that it has not consumed.
	arrived map[*ir.Edge]map[string]int
	threads map[string]thread
	anew    news

	// problems are those of the committed steps, which become the warnings of the run.
	problems []problem
	gaps     gapList
	erred    *Task // see [scope.noteError]
	// previous is the last step that committed, and graphChanged is true if the graph
	// has been replaced since what follows that step was decided.
	previous     committedStep
	graphChanged bool
	// rewind is a subgraph as it stood before it first committed a handled failure. See apply_old.go.
	rewind *scope
	// beforeEdits has, by node, the graph as it stood before that node last edited a workspace. See sendback.go.
	beforeEdits map[string]*scope
}

// A thread is where a thread key's memory ends.
type thread struct {
	event.Conversation
	// mayBeLonger is true if the file may hold more than Bytes.
	mayBeLonger bool
}

func newScope(g *ir.Graph, owner *Task, first state.Value) *scope {
	s := &scope{graph: g, owner: owner, state: first, last: map[string]*Task{}, completions: map[string]int{}}
	if !g.Ready {
		var entry targets
		entry.add(g.Entry)
		s.pending = entry.ids
	}
	return s
}

// instance returns that of the graph node which runs s, or "" for the root.
func (s *scope) instance() event.Instance {
	if s.owner == nil {
		return ""
	}
	return s.owner.Instance
}

// parent returns the graph around s, or nil.
func (s *scope) parent() *scope {
	if s.owner == nil {
		return nil
	}
	return s.owner.scope
}

// within reports whether s is outer, or lies inside it.
func (s *scope) within(outer *scope) bool {
	for s != nil && s != outer {
		s = s.parent()
	}
	return s != nil
}

// underWay reports whether s is the root, or the subgraph of an attempt that has not ended.
func (s *scope) underWay() bool {
	t := s.owner
	return t == nil || t.child == s && t.Status == event.Running && t.held == nil && !t.abandoned()
}

// latest returns the latest task of each node that has been scheduled, in file order.
func (s *scope) latest() (tasks []*Task) {
	tasks = slices.Collect(maps.Values(s.last))
	slices.SortFunc(tasks, func(a, b *Task) int { return a.Node.Index - b.Node.Index })
	return tasks
}

// addTask schedules a visit to a node.
func (s *scope) addTask(n *ir.Node) *Task {
	t := &Task{
		Instance: s.instance().Child(n.ID),
		Node:     n,
		Status:   event.Queued,
		Visit:    s.completions[n.ID] + 1,
		scope:    s,
	}
	s.tasks = append(s.tasks, t)
	s.last[n.ID] = t
	s.open++
	return t
}

func (s *scope) setThread(key string, t thread) {
	if s.threads == nil {
		s.threads = map[string]thread{}
	}
	s.threads[key] = t
}

// arrive counts a completion of id at a barrier.
func (s *scope) arrive(e *ir.Edge, id string, times int) {
	if s.arrived == nil {
		s.arrived = map[*ir.Edge]map[string]int{}
	}
	if s.arrived[e] == nil {
		s.arrived[e] = map[string]int{}
	}
	s.arrived[e][id] += times
}

// arriveAll counts the tasks of the current step at the barriers that they lead to.
func (s *scope) arriveAll() {
	for _, t := range s.tasks {
		for _, edge := range t.Node.Out {
			if edge.IsBarrier() {
				s.arrive(edge, t.Node.ID, 1)
			}
		}
	}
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

// edge returns the edge at an index of the graph's JSON, or nil.
func (s *scope) edge(index int) *ir.Edge {
	byIndex := func(e *ir.Edge, index int) int { return e.Index - index }
	i, found := slices.BinarySearchFunc(s.graph.Edges, index, byIndex)
	if !found {
		return nil
	}
	return s.graph.Edges[i]
}

// clone returns a copy that later steps of s leave alone. The two share their tasks.
func (s *scope) clone() *scope {
	c := *s
	c.beforeEdits = nil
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

// afterStep returns the state with the writes of the current step.
func (s *scope) afterStep() (v state.Value, err error) {
	if !s.next.Exists() {
		s.next, err = commit(s.graph, s.state, s.tasks)
	}
	return s.next, err
}

// targets is a list of node ids without repeats or ends.
type targets struct {
	ids  []string
	seen map[string]bool // made once the list is too long to search
}

func (l *targets) has(id string) bool {
	return l.seen[id] || l.seen == nil && slices.Contains(l.ids, id)
}

func (l *targets) add(ids []string) {
	for _, id := range ids {
		if id == ir.End || l.has(id) {
			continue
		}
		l.ids = append(l.ids, id)
		if l.seen != nil {
			l.seen[id] = true
		} else if len(l.ids) > 16 {
			l.seen = map[string]bool{}
			for _, id := range l.ids {
				l.seen[id] = true
			}
		}
	}
}

// A search adds to its targets the nodes that they can reach. It is lazy: it stops once it has
// found what was asked for, and goes on from there when it is asked again.
type search struct {
	targets
	graph    *ir.Graph
	closed   func(*ir.Edge) bool // the edges not to follow, or nil
	followed int                 // how many of the targets have had their successors added
}

// finds reports whether any of the nodes can be reached.
func (s *search) finds(ids ...string) bool {
	if slices.ContainsFunc(ids, s.has) {
		return true
	}
	var wanted targets
	wanted.add(ids)
	for s.followed < len(s.ids) {
		next := s.graph.Node(s.ids[s.followed]).SuccessorsBut(s.closed)
		s.followed++
		s.add(next)
		if slices.ContainsFunc(next, wanted.has) {
			return true
		}
	}
	return false
}
