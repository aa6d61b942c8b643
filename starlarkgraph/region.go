package starlarkgraph

// This file knows, of a graph or the body of an each, which nodes write what, and in which order they run.

import (
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A region is nodes that share a state, as their author sees it: those of a graph, or of the body of an each.
type region struct {
	b        *building
	settings state.Value // the graph's fields, as written
	outer    *region     // around an each, and else nil
	each     *part

	flow    *step // or nil
	nodes   []*part
	steps   map[*part]*step // of the nodes that are in the flow
	writers state.PathIndex[*part]
	ids     nameSet // of the generated nodes

	// hasRoute are the ids that the author gave a route. routed adds those with an error route,
	// and linked those with an edge.
	hasRoute, routed, linked map[string]bool
	// targets has the nodes that one of those leads to, or at which a run or a resume begins.
	targets map[string]bool
	// jumps is true if one of those leads into the flow, which then does not say all about the order.
	jumps bool
	// hasStop is true if the flow has a stop, after which a resume may come to a step again.
	hasStop bool
}

// newRegion places a flow, which may be nil, and gathers its nodes with those that are listed or mentioned.
func (b *building) newRegion(flow *step, listed, mentioned []*part) *region {
	r := &region{b: b, steps: map[*part]*step{}, ids: nameSet{}}
	if flow != nil {
		r.flow = r.place(flow, nil)
		for i, s := range r.flow.all() {
			s.number = i
			r.hasStop = r.hasStop || s.isStop()
		}
		listed = append(r.flow.nodes(), listed...)
	}
	r.nodes = b.gather(listed, mentioned)
	return r
}

// place returns a copy of a step for this region.
func (r *region) place(shared, parent *step) *step {
	s := &step{kind: shared.kind, part: shared.part, cases: shared.cases, parent: parent}
	for _, inner := range shared.steps {
		s.steps = append(s.steps, r.place(inner, s))
	}
	if s.kind != nodeStep {
		return s
	}
	if name, unnamed := strings.CutPrefix(s.part.id, ir.GeneratedPrefix); unnamed && r.steps[s.part] != nil {
		again := *s.part // one stop may stand in several places
		again.id = ir.GeneratedPrefix + r.b.in.stopIDs.claim(name)
		again.node = nil
		s.part = &again
	}
	if r.steps[s.part] != nil {
		r.b.in.reportAt(site{piece: piece{origin: r.originOf(parent)}}, faultf(codeDuplicate,
			"node %q is in the flow twice; make it in a function, and call that with an id for each place", s.part.id))
	}
	r.steps[s.part] = s
	return s
}

// index notes what the nodes write, and where edges and routes lead.
func (r *region) index(links []state.Value) {
	r.hasRoute = map[string]bool{}
	r.linked = map[string]bool{}
	var targets []string
	for _, link := range links {
		for _, id := range link.Get("from").Texts() {
			r.linked[id] = true
			r.hasRoute[id] = r.hasRoute[id] || link.Get("cases").Exists()
		}
		targets = append(targets, link.Get("to").Texts()...)
		targets = append(targets, link.Get("default").Texts()...)
		for _, c := range link.Get("cases").Items() {
			targets = append(targets, c.Get("to").Texts()...)
		}
	}
	r.routed = maps.Clone(r.hasRoute)
	inFlow := map[string]bool{}
	for _, p := range r.nodes {
		n := p.decoded()
		for _, path := range n.Writes() {
			r.writers.Add(path, p)
		}
		if n.OnError.To != nil {
			r.linked[n.ID] = true
			r.routed[n.ID] = true
		}
		targets = append(targets, slices.Concat(n.OnError.To, n.ResumeAt)...)
		inFlow[n.ID] = r.steps[p] != nil
	}
	r.targets = map[string]bool{}
	for _, id := range targets {
		r.targets[id] = true
		r.jumps = r.jumps || inFlow[id]
	}
}

// holds reports whether a step, which may be nil, is s or lies inside it.
func (s *step) holds(inner *step) bool {
	for inner != nil && inner != s {
		inner = inner.parent
	}
	return inner != nil
}

// isBody reports whether s is the body of a loop.
func (s *step) isBody() bool {
	return s.parent != nil && s.parent.kind == loopStep && s.parent.steps[0] == s
}

// isChosen reports whether s is an arm of a branch, or the otherwise of a loop.
func (s *step) isChosen() bool {
	return s.parent != nil && (s.parent.kind == branchStep || s.parent.kind == loopStep && !s.isBody())
}

// mayBeSkipped reports whether a run can get past the form around s without running s.
func (s *step) mayBeSkipped() bool {
	return s.isChosen() || s.isBody() && s.parent.boundIsPath()
}

// within reports whether s, or a step between it and top, passes a test. A nil top is the whole flow.
func (s *step) within(top *step, test func(*step) bool) bool {
	for ; s != nil && s != top; s = s.parent {
		if test(s) {
			return true
		}
	}
	return false
}

// end returns a step that stands for the moment after the last step of a sequence.
func (s *step) end() *step { return &step{parent: s, number: maxFlowSteps} }

// precedes reports whether a writer can have run when a reader starts. If it can only in
// an earlier pass, loop is the innermost loop around them both.
func (r *region) precedes(writer *part, reader *step) (can bool, loop *step) {
	w := r.steps[writer]
	if w == nil || reader == nil || r.jumps {
		return true, nil // validation follows the edges and routes
	}
	for s := reader; s.parent != nil; s = s.parent {
		around := s.parent
		switch {
		case around.kind == sequenceStep && around.holds(w) && w.number < s.number:
			return true, nil
		case s.isBody() && s.holds(w):
			return true, around
		case around.kind == loopStep && around.steps[0].holds(w):
			return true, nil
		}
	}
	return false, nil
}

// startsWith reports whether the region may hold something at p before any of its nodes has run.
// An each starts with what the flow around it holds, but with no outputs of its own nodes.
func (r *region) startsWith(p state.Path) bool {
	if r.outer == nil {
		return p[0] == "input" || r.settings.Get("initialState").Lookup(p).Exists()
	}
	return !r.isOwnOutput(p) && r.outer.mayHold(p, r.outer.steps[r.each])
}

// isOwnOutput reports whether p lies in the default place for the output or the error of one of the region's nodes.
func (r *region) isOwnOutput(p state.Path) bool {
	return len(p) > 1 && (p[0] == "outputs" || p[0] == "errors") && r.writers.Overlapping(p) != nil
}

// mayHold reports whether there may be something at p when a step starts.
func (r *region) mayHold(p state.Path, at *step) bool {
	return r.startsWith(p) || slices.ContainsFunc(r.writers.Overlapping(p), func(writer *part) bool {
		can, _ := r.precedes(writer, at)
		return can
	})
}

func (r *region) hasReducer(p state.Path) bool {
	return r.settings.Get("reducers").Get(p.String()).Exists()
}

// resumePoint returns the step at which a resume starts after a stop, or nil if it could only stop again.
// That is the first step whose output decided on the stop. It is never outside the stop's part of a parallel,
// as the other parts carry on.
func (r *region) resumePoint(stop *step) *step {
	for s := stop; s.parent != nil && s.parent.kind != parallelStep; s = s.parent {
		if !s.isChosen() {
			continue
		}
		choice := s.parent
		if choice.kind == loopStep {
			return choice
		}
		var tested []state.Path
		for _, test := range choice.tests[:min(slices.Index(choice.steps, s)+1, len(choice.tests))] {
			tested = append(tested, readsOf(test, definition("condition"))...)
		}
		if first := firstAround(r.checksOf(tested, choice, map[*step]bool{}), choice); first != nil {
			return first
		}
	}
	return nil
}

// checksOf returns the steps that last wrote some paths before a reader. A node that only
// computes would give the same again, so those that wrote what it reads take its place.
func (r *region) checksOf(paths []state.Path, reader *step, seen map[*step]bool) (checks []*step) {
	for _, p := range paths {
		var last *step
		for _, writer := range r.writers.Overlapping(p) {
			w := r.steps[writer]
			if w != nil && firstAround([]*step{w}, reader) != nil && (last == nil || w.number > last.number) {
				last = w
			}
		}
		if last == nil || seen[last] {
			continue
		}
		seen[last] = true
		if last.part.decoded().OnlyComputes() {
			checks = append(checks, r.checksOf(readsOf(last.part.doc, definition("node")), last, seen)...)
		} else {
			checks = append(checks, last)
		}
	}
	return checks
}

// firstAround returns the first step on the way to s, in this pass and this part, that holds one of checks.
func firstAround(checks []*step, s *step) (first *step) {
	holdsCheck := func(s *step) bool { return slices.ContainsFunc(checks, s.holds) }
	for ; s.parent != nil && s.parent.kind != parallelStep; s = s.parent {
		around := s.parent
		if around.kind == sequenceStep {
			earlier := around.steps[:slices.Index(around.steps, s)]
			if i := slices.IndexFunc(earlier, holdsCheck); i >= 0 {
				first = earlier[i]
			}
		} else if around.kind == loopStep && s.isChosen() && holdsCheck(around.steps[0]) {
			first = around
		}
	}
	return first
}

// originOf places what is generated for a step at the call that made the step, or the nearest form around it.
func (r *region) originOf(s *step) *origin {
	made := &origin{stack: r.b.origin.stack, generated: true}
	for ; s != nil; s = s.parent {
		if s.part != nil {
			made.stack = s.part.origin.stack
			break
		}
	}
	return made
}
