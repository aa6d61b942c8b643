package ir

// This file lists what each node reads from the state and writes to it.

import (
	"slices"
	"strconv"

	"github.com/pi-graph/pigraph/engine/state"
)

// An origin says which part of a node makes a write.
type origin uint8

const (
	fromOutput origin = iota
	fromAssignment
	fromChannel
	fromWorkspace
	fromError
)

type write struct {
	node   *Node
	path   state.Path
	origin origin
	mode   WriteMode
	item   int // in node.Assign
}

// field returns the place of the write within its node.
func (w write) field() []string {
	if w.origin == fromAssignment {
		return []string{"assign", strconv.Itoa(w.item), "path"}
	}
	return map[origin][]string{
		fromOutput: {"output"}, fromChannel: {"context", "messagesPath"},
		fromWorkspace: {"workspace", "output"}, fromError: {"onError", "output"},
	}[w.origin]
}

func writesOf(n *Node) (all []write) {
	for i, a := range n.Assign {
		all = append(all, write{n, a.Path, fromAssignment, a.Mode, i})
	}
	if n.HasOutput() {
		all = append(all, write{node: n, path: n.Output, origin: fromOutput})
	}
	if n.Context.Captures() {
		all = append(all, write{node: n, path: n.Context.MessagesPath, origin: fromChannel})
	}
	if n.Workspace != nil {
		all = append(all, write{node: n, path: n.Workspace.Output, origin: fromWorkspace})
	}
	if n.OnError.Strategy != Fail {
		all = append(all, write{node: n, path: n.OnError.Output, origin: fromError})
	}
	return slices.DeleteFunc(all, func(w write) bool { return w.path == nil })
}

// Writes returns the paths that n may write.
func (n *Node) Writes() (paths []state.Path) {
	for _, w := range writesOf(n) {
		paths = append(paths, w.path)
	}
	return paths
}

// HasOutput reports whether n writes a result to its Output.
func (n *Node) HasOutput() bool {
	return n.Type != SetNode && n.Type != FailNode && n.Response.StoreOutput
}

// reduces reports whether other writes to the same path can combine with w.
func (c *checker) reduces(w write) bool {
	return w.mode == Reduce && c.g.Reducers[w.path.String()] != ""
}

// A placedTemplate is a template with its place in its node.
type placedTemplate struct {
	state.Template
	field place
}

// templatesOf returns the templates of n that are not empty.
func templatesOf(n *Node) (all []placedTemplate) {
	add := func(t state.Template, field ...string) {
		if t.Source != "" {
			// With the copy, only the templates that a node has cost an allocation.
			all = append(all, placedTemplate{t, slices.Clone(field)})
		}
	}
	add(n.Prompt, "prompt")
	add(n.SystemPrompt, "systemPrompt")
	add(n.Stdin, "stdin")
	add(n.Message, "message")
	add(n.Code, "code")
	if n.Type == CommandNode {
		add(n.Cwd, "cwd")
	}
	for i, t := range n.Images {
		add(t, "images", strconv.Itoa(i))
	}
	for i, t := range n.Argv {
		add(t, "argv", strconv.Itoa(i))
	}
	for _, v := range n.Env {
		add(v.Value, "env", v.Name)
	}
	for i, a := range n.Assign {
		if a.Template != nil {
			add(*a.Template, "assign", strconv.Itoa(i), "template")
		}
	}
	if n.Workspace != nil {
		for i, t := range n.Workspace.Scope {
			add(t, "workspace", "scope", strconv.Itoa(i))
		}
	}
	return all
}

// templatePaths returns the paths of the placeholders in all of n's templates.
func templatePaths(n *Node) (all []state.Path) {
	for _, t := range templatesOf(n) {
		all = append(all, t.Paths...)
	}
	return all
}

// comparisonsIn returns the parts of a condition that test a path, in the order written.
func comparisonsIn(c *state.Condition) (all []*state.Condition) {
	if c.Path != nil {
		all = append(all, c)
	}
	for _, term := range c.Terms {
		all = append(all, comparisonsIn(term)...)
	}
	return all
}

// A pathTree keeps a T for each path that it has been asked about.
type pathTree[T any] struct {
	value T
	kids  map[string]*pathTree[T]
}

// descend returns the entry for p, after showing each one above it to visit,
// if that is not nil.
func (t *pathTree[T]) descend(p state.Path, visit func(*T)) *T {
	for _, key := range p {
		if visit != nil {
			visit(&t.value)
		}
		if t.kids == nil {
			t.kids = map[string]*pathTree[T]{}
		}
		if t.kids[key] == nil {
			t.kids[key] = &pathTree[T]{}
		}
		t = t.kids[key]
	}
	return &t.value
}

// has reports whether the tree has an entry for p.
func (t *pathTree[T]) has(p state.Path) bool {
	for i := 0; t != nil && i < len(p); i++ {
		t = t.kids[p[i]]
	}
	return t != nil
}

// A pathSet is a set of paths. The zero value is empty.
type pathSet struct{ pathTree[bool] }

func (s *pathSet) add(p state.Path) { *s.descend(p, nil) = true }

// overlaps reports whether the set has p, a path inside it, or one that it lies in.
func (s *pathSet) overlaps(p state.Path) bool {
	t := &s.pathTree
	for _, key := range p {
		t = t.kids[key]
		if t == nil || t.value {
			return t != nil
		}
	}
	return true
}

// GivenLists returns the forEach nodes whose list can be judged before a run:
// no node writes it, no run completes without them, and they are not its entry.
func (g *Graph) GivenLists() []*Node {
	var given []*Node
	arrivals := map[*Edge]int{}
	fired := map[*Node]int{}
	certain := union(g.indexes(g.Entry), nil)
	for _, i := range certain {
		fired[g.Nodes[i]] = len(g.Nodes[i].In) + 1 // so that it is not added again
	}
	for at := 0; at < len(certain); at++ { // the loop adds nodes
		n := g.Nodes[certain[at]]
		if n.OnError.To != nil || g.Ready && n.OnError.Strategy != Fail {
			continue
		}
		for _, e := range n.Out {
			arrivals[e]++
			if arrivals[e] != len(e.From) {
				continue
			}
			for _, i := range union(g.indexes(e.To), nil) {
				next := g.Nodes[i]
				fired[next]++
				if g.Ready && fired[next] == len(next.In) || !g.Ready && fired[next] == 1 {
					certain = append(certain, i)
					if next.ForEach != nil && next.OnError.Strategy == Fail {
						given = append(given, next)
					}
				}
			}
		}
	}
	if given == nil {
		return nil
	}
	var written pathSet
	for _, n := range g.Nodes {
		for _, w := range writesOf(n) {
			written.add(w.path)
		}
	}
	return slices.DeleteFunc(given, func(n *Node) bool { return written.overlaps(n.ForEach.Path) })
}
