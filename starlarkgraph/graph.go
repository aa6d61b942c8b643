package starlarkgraph

// This file puts a graph together, and notices what no graph took.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// graph makes the part.
func (b *building) graph() error {
	fields := state.Object()
	var listed []*part
	var flow *step
	for _, a := range b.origin.args {
		var made piece
		var err error
		switch a.field {
		case "nodes":
			listed, err = b.listedNodes(a.value)
			err = b.blame(a, err)
		case "flow":
			flow, err = b.graphFlow(a)
		case "input":
			made, err = b.inputSchema(a)
			a.field = "inputSchema"
		default:
			made, err = b.convert(a, b.maker.shapes[a.field])
		}
		if err != nil {
			return err
		}
		fields = fields.With(a.field, made.doc)
		b.origin.hold(a.field, made.origin)
	}
	if !fields.Get("entry").Exists() && flow == nil && len(b.in.mistakes) == 0 {
		return b.maker.faultf(nil, "missing flow; write flow = [first, second], or entry = the node that runs first")
	}
	r := b.newRegion(flow, listed, b.nodes)
	r.settings = fields
	b.doc = r.compile(piece{fields, b.origin}).doc
	if b.doc.Size() > state.MaxFileBytes {
		return errTooLarge
	}
	return nil
}

func (b *building) graphFlow(a argument) (*step, error) {
	flow, err := b.steps(a.value)
	if _, ready := b.argument("schedule"); err == nil && ready {
		err = errors.New("a flow has no schedule; the parts of a parallel run at their own pace")
	} else if err == nil && flow.firstNode() == nil {
		err = errors.New("there are no steps")
	}
	return flow, b.blame(a, err)
}

// compile returns the JSON of a graph, given the fields that its author wrote.
func (r *region) compile(graph piece) piece {
	w := r.newWiring()
	isEach := func(p *part) bool { return p.flow != nil }
	if r.flow == nil && len(r.b.in.referred) == 0 && !slices.ContainsFunc(r.nodes, isEach) {
		w.made = r.nodes // there is nothing to check or to add
		return w.finish(graph, nil)
	}
	var links []state.Value
	for _, field := range []string{"edges", "routes"} {
		for _, link := range graph.doc.Get(field).Items() {
			links = append(links, link)
		}
	}
	r.index(links)
	for _, id := range graph.doc.Get("entry").Texts() {
		r.targets[id] = true
	}
	if r.flow != nil {
		result := graph.doc.Get("result")
		named := result.Get("paths").Or(result.Get("value")).Exists()
		hasDefault := r.mayHold(state.Path{resultPath}, nil) || r.mayHold(state.Path{"report"}, nil)
		if links == nil && !named && !hasDefault {
			w.keepLastOutput(resultPath)
		}
		graph.doc = graph.doc.With("entry", graph.doc.Get("entry").Or(idsDoc(w.wireAll(r.flow))))
	}
	w.addOthers()
	for _, field := range []string{"edges", "routes", "result"} {
		checked := r.check(site{piece: graph}.in(field), definition("graph").field(field), nil)
		graph.doc = graph.doc.With(field, w.withDefaults(checked))
	}
	return w.finish(graph, r.flow)
}

// withDefaults returns a list of the author's routes, in which those from a step of the flow go on with it by default.
func (w *wiring) withDefaults(links state.Value) state.Value {
	if links.Kind() != state.ListKind {
		return links
	}
	var all []state.Value
	for _, link := range links.Items() {
		if next := w.defaults[link.Get("from").Text()]; next != nil && link.Get("cases").Exists() {
			link = link.With("default", link.Get("default").Or(idsDoc(next)))
		}
		all = append(all, link)
	}
	return state.List(all...)
}

// finish adds what has been wired to the fields of a graph, and puts them in the order of the schema.
func (w *wiring) finish(graph piece, flow *step) piece {
	var nodes state.Builder
	made := &origin{}
	for _, n := range w.made {
		nodes.Add(n.id, n.doc)
		made.hold(n.id, n.origin)
	}
	graph.doc = graph.doc.With("schemaVersion", state.Int(2)).With("nodes", nodes.Object())
	graph.origin.hold("nodes", made)
	graph.extend("edges", w.edges)
	graph.extend("routes", w.routes)
	for _, counter := range w.counters {
		reducers := graph.doc.Get("reducers").Or(state.Object())
		graph.doc = graph.doc.With("reducers", reducers.With(counter, state.String(string(state.Sum))))
	}
	if flow != nil {
		// A step runs each node at most once, so the limit on steps is enough.
		limits := graph.doc.Get("limits").Or(state.Object())
		spare := ir.Decode(state.Object()).Limits.MaxSteps // for edges and routes
		limits = limits.With("maxSteps", limits.Get("maxSteps").Or(state.Int(min(flow.mostSteps()+spare, noLimit))))
		limits = limits.With("maxNodeRuns", limits.Get("maxNodeRuns").Or(state.Int(noLimit)))
		graph.doc = graph.doc.With("limits", limits)
	}
	var fields state.Builder
	for _, field := range definition("graph").fields() {
		fields.Add(field, graph.doc.Get(field))
	}
	return piece{fields.Object(), graph.origin}
}

// extend adds to a list in the piece's object.
func (p *piece) extend(field string, more []piece) {
	if more == nil {
		return
	}
	var docs []state.Value
	for _, doc := range p.doc.Get(field).Items() {
		docs = append(docs, doc)
	}
	list := p.origin.inner[field].clone()
	for _, item := range more {
		list.hold(strconv.Itoa(len(docs)), item.origin)
		docs = append(docs, item.doc)
	}
	p.doc = p.doc.With(field, state.List(docs...))
	p.origin.hold(field, list)
}

// noLimit is a limit that no run reaches.
const noLimit = 1_000_000_000

// mostSteps returns a number of the engine's steps that is enough for s, with the nodes that are generated for it.
func (s *step) mostSteps() int {
	const generated = 4
	steps := 1 + generated
	for _, inner := range s.steps {
		passes := 1
		if inner.isBody() && s.boundIsPath() {
			passes = noLimit
		} else if inner.isBody() {
			passes = s.part.doc.Get("atMost").Int()
		}
		steps = min(steps+passes*inner.mostSteps(), noLimit)
	}
	return steps
}

// listedNodes reads the nodes keyword: a list of nodes, or a dict by id as in the JSON.
func (b *building) listedNodes(v starlark.Value) (listed []*part, err error) {
	byID, ok := v.(*starlark.Dict)
	if !ok {
		err = b.flatten(v, 0, func(item starlark.Value) error {
			n, ok := item.(*part)
			if !ok || n.kind != "node" {
				return mismatch(item, "node")
			}
			listed = append(listed, n)
			return nil
		})
		return listed, err
	}
	for key, value := range byID.Entries() {
		id, err := keyOf(key)
		if err != nil {
			return nil, err
		}
		made, err := b.converter.piece(value, definition("node"), 0)
		if err != nil {
			return nil, err
		}
		n, ok := value.(*part)
		if !ok {
			n = &part{piece: made, id: id, serial: b.serial}
		} else if n.id != id {
			return nil, fmt.Errorf("the key %q holds the node %q; give the nodes as a list", id, n.id)
		}
		listed = append(listed, n)
	}
	return listed, nil
}

// gather returns the listed nodes and all that are mentioned, in the order in
// which they were built, unless the list has them all and so gives the order.
func (b *building) gather(listed, mentioned []*part) (nodes []*part) {
	seen := map[*part]bool{}
	add := func(more []*part) {
		for _, n := range more {
			b.work++
			if !seen[n] {
				seen[n] = true
				n.used = true
				nodes = append(nodes, n)
			}
		}
	}
	add(listed)
	count := len(nodes)
	add(mentioned)
	for i := 0; i < len(nodes); i++ { //nolint:intrange // nodes grows
		add(nodes[i].mentions)
	}
	if len(nodes) > count {
		slices.SortStableFunc(nodes, func(x, y *part) int { return cmp.Compare(x.serial, y.serial) })
	}
	byID := make(map[string]*part, len(nodes))
	return slices.DeleteFunc(nodes, func(n *part) bool {
		first, taken := byID[n.id]
		if taken {
			b.duplicate(first, n)
		} else {
			byID[n.id] = n
		}
		return taken
	})
}

func (b *building) duplicate(first, second *part) {
	if len(b.in.mistakes) >= maxFindings {
		return
	}
	stackOf := func(n *part) starlark.CallStack {
		if n.maker == nil { // written as a dict
			return b.origin.stack
		}
		return n.origin.stack
	}
	f := faultf(codeDuplicate,
		"the node id %q is used twice; give each node its own id, or use one node in both places",
		second.id)
	d := b.in.diagnostic(f, stackOf(second))
	at, callers := b.in.place(stackOf(first), nil)
	d.Path = "nodes." + second.id
	d.Notes = slices.Concat(d.Notes, []ir.Note{{Message: "it is first used here", Position: at}}, callers)
	b.in.mistakes = append(b.in.mistakes, d)
}

// track remembers a part that should end up in a graph. What a loaded file
// builds by itself is there to be chosen from, and is left out.
func (in *Interpreter) track(p *part) {
	if p.kind != "node" && p.kind != "edge" && p.kind != "route" && p.kind != "graph" {
		return
	}
	stack := p.origin.stack
	isFile := func(f starlark.CallFrame) bool { return f.Name == "<toplevel>" }
	if isFile(stack[0]) && !slices.ContainsFunc(stack[1:], isFile) {
		in.built = append(in.built, p)
	}
}

func (in *Interpreter) unused() (warnings ir.Diagnostics) {
	for _, p := range in.built {
		if p.used || p.kind == "graph" || len(warnings) == maxFindings {
			continue
		}
		f := faultf(codeUnusedFlow, "this %[1]s is built but never used; add it to the graph's %[1]ss = [...]", p.kind)
		if p.kind == "node" {
			f = faultf(codeUnusedNode,
				"node %q is built but never used; put it in the flow, mention its value in entry, an edge or a route, "+
					"or add it to nodes = [...]", p.decoded().Name())
		}
		d := in.diagnostic(f, p.origin.stack)
		d.Level = ir.Warning
		warnings = append(warnings, d)
	}
	return warnings
}
