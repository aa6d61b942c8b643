package ir

// This file finds the input that a graph's nodes read and a run has not been given.

import (
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine/state"
)

// A MissingInput is a path under "input" that a node reads, and that holds nothing.
type MissingInput struct {
	Path state.Path
	// Node is the id of a node that reads it, after those of its subgraphs, as in "polish/write".
	Node string
	// List is true if the node wants a list there.
	List bool
	// Near is a key that the input has, and that may be a misspelling of the one that it lacks.
	Near string
}

// MissingInput returns what the agents, gates and commands of a valid graph read of
// the input, directly, as an item of a forEach or through the input of a subgraph,
// and now does not hold. now is the state that the due nodes will see.
//
// A path is not missing if a graph on the way gives it a value, lists it as optional
// in its inputSchema, or routes around the node when it is absent or the input is as it is.
func (g *Graph) MissingInput(due []string, now state.Value) (all []MissingInput) {
	given := func(p state.Path) (state.Value, bool) { return now.Lookup(p), true }
	reported := map[string]bool{}
	for _, r := range newInputReader(g, due, given).reads(nil) {
		key := r.path.String()
		if reported[key] {
			continue
		}
		if m, lacks := r.lackIn(now, nil); lacks {
			reported[key] = true
			all = append(all, m)
		}
	}
	return all
}

// everyItem stands in a path for each item of a list. No real key is empty.
const everyItem = ""

// An inputRead is one read of a graph's input, by a node of that graph or of one inside it.
type inputRead struct {
	node string
	path state.Path
	list bool
	// excuses has a test for each graph that the read passes through. It reports whether that
	// graph can do without the value if so many keys at the end of the path lead nowhere.
	// The end of a path is the same in all those graphs, while the start is not.
	excuses []func(lacking int) bool
}

// lackIn follows the rest of the read's path from v, which is at the path taken.
// In a list it reports only the first item that lacks the value.
func (r inputRead) lackIn(v state.Value, taken state.Path) (MissingInput, bool) {
	rest := r.path[len(taken):]
	if len(rest) == 0 {
		return MissingInput{}, false
	}
	if rest[0] == everyItem {
		for i, item := range v.Items() {
			if m, lacks := r.lackIn(item, append(taken, strconv.Itoa(i))); lacks {
				return m, true
			}
		}
		return MissingInput{}, false
	}
	if inner := v.Lookup(rest[:1]); inner.Exists() {
		return r.lackIn(inner, append(taken, rest[0]))
	}
	excused := slices.ContainsFunc(r.excuses, func(excuse func(int) bool) bool { return excuse(len(rest)) })
	if excused || slices.Contains(rest, everyItem) { // a missing list is a read of its own
		return MissingInput{}, false
	}
	return MissingInput{slices.Concat(taken, rest), r.node, r.list, Nearest(rest[0], v.Keys())}, true
}

// A lookup returns the value at a path, which may be missing, if that is known.
type lookup func(state.Path) (v state.Value, known bool)

// An inputReader lists the reads of one graph's input.
type inputReader struct {
	g       *Graph
	due     []string
	given   lookup  // of paths inside the input, as the due nodes will see it
	reached []bool  // by Node.Index
	changed pathSet // by the nodes that can run, whatever the input
	written pathSet // the same, but for what they unset
	tested  pathSet // by their routes
	// without keeps the nodes that can be reached when a path is absent, by its String.
	without map[string][]bool
}

func newInputReader(g *Graph, due []string, given lookup) *inputReader {
	in := &inputReader{g: g, due: due, given: given, without: map[string][]bool{}}
	canRun := g.reach(due, func(c *state.Condition) (holds, known bool) {
		in.tested.add(c.Path)
		return false, false
	})
	for _, n := range g.Nodes {
		for _, w := range writesOf(n) {
			if canRun[n.Index] {
				in.changed.add(w.path)
			}
			if canRun[n.Index] && w.mode != Unset {
				in.written.add(w.path)
			}
		}
	}
	in.reached = g.reach(due, in.decide)
	return in
}

// constant returns the value at a path inside the input, if it is known and no node changes it.
func (in *inputReader) constant(p state.Path) (v state.Value, known bool) {
	if len(p) < 2 || p[0] != "input" || in.changed.overlaps(p) {
		return state.Value{}, false
	}
	return in.given(p)
}

// decide is the verdict on comparisons that depend on the input alone.
func (in *inputReader) decide(c *state.Condition) (holds, known bool) {
	v, known := in.constant(c.Path)
	if !known || c.ValuePath != nil {
		return false, false
	}
	holds, err := c.Compare(v)
	return holds, err == nil
}

// passedTo returns what is known of the input of n's subgraph.
func (in *inputReader) passedTo(n *Node) lookup {
	return func(p state.Path) (state.Value, bool) {
		i := slices.IndexFunc(n.Args, func(arg Binding) bool { return arg.Key == p[1] })
		if i < 0 || n.ForEach != nil && n.ForEach.As.Overlaps(n.Args[i].Path) {
			return state.Value{}, false
		}
		v, known := in.constant(slices.Concat(n.Args[i].Path, p[2:]))
		fillsIn := n.Graph.InitialState.Lookup(p[:2]).Exists() || n.Graph.InputSchema.Defaults().Exists()
		isScalar := v.Exists() && v.Kind() != state.ObjectKind && v.Kind() != state.ListKind
		return v, known && (isScalar || !fillsIn)
	}
}

// reads returns the reads of paths inside the input to which the graph itself gives
// no value. To read a subgraph's whole input is to read each key that it is passed.
func (in *inputReader) reads(passed []Binding) (all []inputRead) {
	add := func(n *Node, r inputRead, path state.Path) {
		if in.gives(path) {
			return
		}
		excuse := func(lacking int) bool { return in.doesWithout(n, path[:max(2, len(path)-lacking+1)]) }
		all = append(all, inputRead{r.node, path, r.list, append(slices.Clip(r.excuses), excuse)})
	}
	for _, n := range in.g.Nodes {
		if !in.reached[n.Index] {
			continue
		}
		for _, r := range in.readsBy(n) {
			switch {
			case r.path[0] != "input":
			case len(r.path) > 1:
				add(n, r, r.path)
			default:
				for _, arg := range passed {
					add(n, inputRead{node: r.node}, state.Path{"input", arg.Key})
				}
				passed = nil // once is enough, and more would multiply with each level of subgraphs
			}
		}
	}
	return all
}

func (in *inputReader) gives(p state.Path) bool {
	return in.written.overlaps(p) || in.g.InitialState.Lookup(p).Exists()
}

// doesWithout reports whether the graph provides for the absence of a path that n reads, or reads inside.
func (in *inputReader) doesWithout(n *Node, absent state.Path) bool {
	if in.g.InputSchema != nil && in.g.InputSchema.listsAsOptional(firstItems(absent[1:])) {
		return true
	}
	if !in.tested.has(absent) {
		return false
	}
	key := absent.String()
	if in.without[key] == nil {
		in.without[key] = in.g.reach(in.due, func(c *state.Condition) (holds, known bool) {
			if c.ValuePath != nil {
				return c.Op == "ne", absent.Contains(c.Path) && !in.gives(c.Path)
			}
			holds, _ = c.Compare(state.Value{}) // only a match against text can fail
			return holds, absent.Contains(c.Path) && !in.gives(c.Path)
		})
	}
	return !in.without[key][n.Index]
}

// firstItems returns p with the first item of each list in place of [everyItem].
func firstItems(p state.Path) state.Path {
	p = slices.Clone(p)
	for i, key := range p {
		if key == everyItem {
			p[i] = "0"
		}
	}
	return p
}

// readsBy returns what n, if it is an agent, a gate or a command, or else those
// inside it, read from the state of n's graph.
func (in *inputReader) readsBy(n *Node) (all []inputRead) {
	if !showsInput(n) {
		return nil
	}
	paths := templatePaths(n)
	if n.Type == AgentNode {
		paths = append(paths, n.Reads...)
	}
	for _, p := range paths {
		all = append(all, inputRead{node: n.ID, path: p})
	}
	if n.Graph != nil {
		all = append(all, in.readsThrough(n)...)
	}
	each := n.ForEach
	if each == nil {
		return all
	}
	outer := []inputRead{{node: n.ID, path: each.Path, list: true}}
	for _, r := range all {
		switch {
		case each.As.Contains(r.path):
			r.path = slices.Concat(each.Path, state.Path{everyItem}, r.path[len(each.As):])
		case len(r.path) > 1 && r.path.Contains(each.As), each.AsIndex.Contains(r.path):
			continue // the item or its position is there
		}
		outer = append(outer, r)
	}
	return outer
}

// showsInput reports whether n is or holds an agent, a gate or a command.
func showsInput(n *Node) bool {
	if n.Graph != nil {
		return slices.ContainsFunc(n.Graph.Nodes, showsInput)
	}
	return n.Type == AgentNode || n.Type == HumanNode || n.Type == CommandNode
}

// readsThrough returns what the nodes of n's subgraph read of their input, at the
// paths from which n passes it. What n does not pass has a warning of its own.
func (in *inputReader) readsThrough(n *Node) (all []inputRead) {
	passed := map[string]state.Path{}
	for _, arg := range n.Args {
		passed[arg.Key] = arg.Path
	}
	for _, r := range newInputReader(n.Graph, n.Graph.Entry, in.passedTo(n)).reads(n.Args) {
		if from := passed[r.path[1]]; from != nil {
			if !IsGenerated(n.ID) {
				r.node = n.ID + "/" + r.node
			}
			r.path = slices.Concat(from, r.path[2:])
			all = append(all, r)
		}
	}
	return all
}
