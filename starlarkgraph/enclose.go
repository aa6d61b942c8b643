package starlarkgraph

// This file compiles the steps that run as a subgraph: the body of an each, and the parts of a parallel.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// withBody returns the node of an each, with its graph and its input.
func (r *region) withBody(each *part, doc state.Value) piece {
	inner := r.b.newRegion(each.flow, nil, nil)
	inner.outer = r
	inner.each = each
	inner.settings = r.settings
	inner.index(nil)
	inner.checkShadows()

	w := inner.newWiring()
	result := state.Object().With("paths", state.List()) // for steps that have no output
	sole := inner.flow.soleLast()
	switch {
	case inner.writers.Overlapping(state.Path{resultPath}) != nil:
		result = state.Object().With("value", state.String(resultPath))
	case sole != nil:
		result = state.Object().With("value", state.String(sole.decoded().Output.String()))
	case inner.flow.lastNodes() != nil:
		w.keepLastOutput(ir.GeneratedPrefix + "last")
		result = state.Object().With("value", state.String(w.lastPath))
	}
	entry := w.wireAll(inner.flow)
	w.addOthers()
	node := piece{doc, each.origin.clone()}
	node = w.enclose(node, each.id, inner.flow, entry, result, nil, inner.startsWith)
	inner.checkItemIsRead(node.doc.Get("input"))
	return node
}

// addOthers adds the nodes that are not in the flow.
func (w *wiring) addOthers() {
	for _, p := range w.nodes {
		if w.steps[p] == nil {
			w.add(p)
		}
	}
}

// wireParallel starts the parts together, and joins them. In one graph each step would wait for the
// slowest node of the step before, so a part with several steps is a subgraph, if it can be.
func (w *wiring) wireParallel(s *step, next []string) []string {
	apart := w.canRunApart(s)
	entries := make([][]string, len(s.steps))
	ends := make([]string, len(s.steps))
	var writes []state.Value
	for i, lane := range slices.Backward(s.steps) {
		switch {
		case w.isOneNode(lane):
			ends[i] = w.add(lane.steps[0].part).id
			entries[i] = ends[i : i+1]
		case apart:
			id, outputs := w.runApart(lane)
			ends[i] = id
			entries[i] = ends[i : i+1]
			for _, p := range outputs {
				writes = append(writes, copyIfThere(p, id+"."+p))
			}
			writes = append(writes, unset(id))
		default:
			ends[i] = w.set(lane, w.name("done", lane))
			entries[i] = w.wire(lane, ends[i:i+1])
		}
	}
	w.edge(s, ends, w.then(s, "join", writes, next))
	return slices.Concat(entries...)
}

func (w *wiring) isOneNode(lane *step) bool {
	first := lane.steps[0]
	return len(lane.steps) == 1 && first.kind == nodeStep && !first.isStop() && !w.routed[first.part.id]
}

// canRunApart reports whether the parts of a parallel would do the same as subgraphs. A subgraph has
// threads of its own, hands over its writes all at once, and is out of the reach of edges and routes.
func (w *wiring) canRunApart(s *step) bool {
	repeats := w.jumps || s.within(nil, (*step).isBody)
	for _, lane := range s.steps {
		if w.isOneNode(lane) {
			continue
		}
		isOutside := func(p *part) bool { return !lane.holds(w.steps[p]) }
		isBeside := func(p *part) bool { return s.holds(w.steps[p]) && isOutside(p) }
		for _, p := range lane.nodes() {
			n := p.decoded()
			sharesThread := func(other *part) bool {
				return isOutside(other) && other.decoded().Context.ThreadKey == n.Context.ThreadKey
			}
			sharesPath := func(path state.Path) bool {
				return slices.ContainsFunc(w.writers.Overlapping(path), isBeside)
			}
			switch {
			case w.targets[n.ID], w.linked[n.ID], n.ResumeAt != nil:
				return false
			case n.Context.Mode == ir.Shared, slices.ContainsFunc(n.Writes(), sharesPath):
				return false
			case n.Context.Mode == ir.Thread && (repeats || slices.ContainsFunc(w.nodes, sharesThread)):
				return false
			}
		}
	}
	return true
}

// runApart makes a graph node of one part of a parallel, and returns its id and the paths that it writes.
// The node's output, which is at its id, holds each of those at its own path.
func (w *wiring) runApart(s *step) (id string, outputs []string) {
	var written []state.Path
	for _, p := range s.nodes() {
		written = append(written, p.decoded().Writes()...)
	}
	written = outermost(written)
	for _, p := range written {
		outputs = append(outputs, p.String())
	}
	id = w.name("part", s)
	doc := state.Object().
		With("type", state.String(string(ir.GraphNode))).
		With("title", state.String(w.title(s))).
		With("output", state.String(id))
	inner := w.newWiring()
	entry := inner.wireAll(s)
	result := state.Object().With("paths", state.Strings(outputs...))
	mayHold := func(p state.Path) bool { return w.hasStop || w.mayHold(p, s) }
	node := inner.enclose(piece{doc, w.originOf(s)}, w.title(s), s, entry, result, written, mayHold)
	w.made = append(w.made, &part{id: id, piece: node})
	return id, outputs
}

// enclose makes the wiring the graph of a node. What its steps only read, the node passes as input, and they
// read it there. What they also write, or is handed back, is copied to its place first if mayHold says there is any.
func (w *wiring) enclose(
	node piece, name string, flow *step, entry []string, result state.Value,
	handedBack []state.Path, mayHold func(state.Path) bool,
) piece {
	var written state.PathIndex[bool]
	for _, p := range w.made {
		for _, path := range ir.DecodeNode(p.id, p.doc.With("graph", state.Value{})).Writes() {
			written.Add(path, true)
		}
	}
	input := &passing{keys: map[string]string{}, taken: nameSet{}, origin: w.originOf(flow)}
	shared := slices.Clone(handedBack)
	redirect := func(from *piece, is shape, local *ir.ForEach) {
		original := *from
		from.doc = mapReads(from.doc, is, func(p state.Path, at []string) state.Path {
			switch {
			case local != nil && at[0] != "forEach" && (local.As.Overlaps(p) || local.AsIndex.Overlaps(p)):
				return p
			case written.Overlapping(p) != nil:
				shared = append(shared, p)
				return p
			}
			return input.pass(p, &site{original, at})
		})
	}
	for _, p := range w.made {
		n := ir.DecodeNode(p.id, p.doc.With("graph", state.Value{}))
		if n.Context.Mode == ir.Shared { // spelt out, so that the default is redirected too
			channel := state.String(n.Context.MessagesPath.String())
			p.doc = p.doc.With("context", p.doc.Get("context").With("messagesPath", channel))
		}
		redirect(&p.piece, definition("node"), n.ForEach)
	}
	for i := range w.routes {
		redirect(&w.routes[i], definition("route"), nil)
	}
	var copies []state.Value
	for _, p := range outermost(shared) {
		if !ir.IsGenerated(p[0]) && mayHold(p) {
			copies = append(copies, copyIfThere(p.String(), input.pass(p, nil).String()))
		}
	}
	entry = w.then(flow, "begin", copies, entry)

	fields := state.Object().
		With("name", state.String(name)).
		With("entry", idsDoc(entry)).
		With("result", result).
		With("reducers", keepWritten(w.settings.Get("reducers"), &written)).
		With("limits", state.Object().
			With("maxStateBytes", w.settings.Get("limits").Get("maxStateBytes")).
			With("maxPromptBytes", w.settings.Get("limits").Get("maxPromptBytes")))
	if rules := keepWritten(w.settings.Get("statePolicy").Get("paths"), &written); rules.Exists() {
		fields = fields.With("statePolicy", state.Object().With("paths", rules))
	}
	graph := w.finish(piece{fields, &origin{}}, flow)
	node.doc = node.doc.With("graph", graph.doc).With("input", input.doc.Object())
	node.origin.hold("graph", graph.origin)
	node.origin.hold("input", input.origin)
	return node
}

// keepWritten returns the members of an object, whose keys are paths, that are about what is written.
// The object that it returns is missing if there are none.
func keepWritten(byPath state.Value, written *state.PathIndex[bool]) (kept state.Value) {
	for key, value := range byPath.Members() {
		if p, err := state.ParsePath(key); err == nil && written.Overlapping(p) != nil {
			kept = kept.Or(state.Object()).With(key, value)
		}
	}
	return kept
}

// A passing is the input that a node gives its subgraph.
type passing struct {
	doc    state.Builder
	origin *origin
	keys   map[string]string // by path
	taken  nameSet
}

// pass has the input hold what is at p outside, and returns where that is inside.
// Validation reports a fault of the path at the reader, which may be nil.
func (x *passing) pass(p state.Path, reader *site) state.Path {
	key := x.keys[p.String()]
	if key == "" {
		words := p
		if len(p) > 1 && (p[0] == "input" || p[0] == "outputs") {
			words = p[1:]
		}
		key = x.taken.claim(strings.Join(words, "_"))
		x.keys[p.String()] = key
		x.doc.Add(key, state.String(p.String()))
		if reader != nil {
			x.origin.hold(key, &origin{as: reader})
		}
	}
	return state.Path{"input", key}
}
