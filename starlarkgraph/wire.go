package starlarkgraph

// This file compiles the steps of a flow to nodes, edges and routes.
//
// An output is always what its node gave when the flow last came by: a handled failure removes it,
// and so does a branch that passes the node over. A step can thus read what a later one gave in the
// pass before, and never what it gave in a pass before that.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// CodeLoopRanOut is the code of the failure of a loop that used all its passes.
const CodeLoopRanOut = "LOOP_RAN_OUT"

// codeInvalidBound is that of a loop whose at_most turns out to be no number.
const codeInvalidBound = "LOOP_BOUND_INVALID"

// resultPath is where a graph's result is by default.
const resultPath = "result"

// A wiring is one graph of the JSON in the making: a region, or a part of a parallel that runs apart.
// Steps are wired from the last to the first, so that each knows what follows it.
type wiring struct {
	*region
	made          []*part // the nodes, with their final JSON
	edges, routes []piece
	counters      []string
	// last are the steps whose output is copied to lastPath.
	last     map[*step]bool
	lastPath string
	// defaults has, for each node with a route of the author's, where the flow goes on.
	defaults map[string][]string
	stops    map[*step]*part
}

func (r *region) newWiring() *wiring {
	return &wiring{region: r, last: map[*step]bool{}, defaults: map[string][]string{}, stops: map[*step]*part{}}
}

// wireAll wires a flow or a part of one, and returns the nodes that it starts with.
func (w *wiring) wireAll(s *step) []string {
	entry := w.wire(s, []string{ir.End})
	for stop, p := range w.stops {
		resumeAt := []string{p.id} // which makes the failure final
		if point := w.resumePoint(stop); point != nil {
			resumeAt = point.entry
		}
		p.doc = p.doc.With("resumeAt", idsDoc(resumeAt))
	}
	slices.Reverse(w.made)
	slices.Reverse(w.edges)
	slices.Reverse(w.routes)
	return entry
}

// wire makes a step lead on to next, and returns the nodes that it starts with.
func (w *wiring) wire(s *step, next []string) []string {
	if w.last[s] {
		next = w.noteResult(s, next)
	}
	switch s.kind {
	case nodeStep:
		s.entry = w.wireNode(s, next)
	case endStep:
		s.entry = []string{ir.End}
	case sequenceStep:
		for _, inner := range slices.Backward(s.steps) {
			next = w.wire(inner, next)
		}
		s.entry = next
	case parallelStep:
		s.entry = w.wireParallel(s, next)
	case branchStep:
		s.entry = w.wireBranch(s, next)
	case loopStep:
		s.entry = w.wireLoop(s, next)
	}
	return s.entry
}

// add puts a node of the author's in the graph, and returns the copy that it made.
func (w *wiring) add(p *part) *part {
	n := p.decoded()
	own := &part{id: p.id, piece: p.piece}
	own.doc = w.check(p.site(), definition("node"), w.steps[p])
	if p.flow != nil {
		own.piece = w.withBody(p, own.doc)
	}
	onError := own.doc.Get("onError")
	mayFail := n.OnError.Strategy != ir.Fail && n.HasOutput()
	if w.steps[p] != nil && mayFail && !w.hasReducer(n.Output) && !onError.Get("unsetOutput").Exists() {
		own.doc = own.doc.With("onError", onError.With("unsetOutput", state.Bool(true)))
	}
	w.made = append(w.made, own)
	return own
}

func (w *wiring) wireNode(s *step, next []string) []string {
	p := w.add(s.part)
	switch {
	case s.isStop() && !p.doc.Get("resumeAt").Exists():
		w.stops[s] = p
	case s.isStop():
	case w.hasRoute[p.id]:
		w.defaults[p.id] = next
	default:
		w.edge(s, []string{p.id}, next)
	}
	return []string{p.id}
}

func (w *wiring) wireBranch(s *step, next []string) []string {
	for _, c := range s.cases {
		s.tests = append(s.tests, w.check(c.site().in("when"), definition("condition"), s))
	}
	targets := make([][]string, len(s.steps))
	for i, arm := range slices.Backward(s.steps) {
		targets[i] = w.wire(arm, w.forget(s, arm, s.steps, next))
	}
	var cases []routeCase
	for i, c := range s.cases {
		cases = append(cases, routeCase{s.tests[i], c.site().in("when"), targets[i]})
	}
	id := w.set(s, w.name("branch", s))
	w.route(s, id, cases, targets[len(cases)])
	return []string{id}
}

// wireLoop makes a node that sets the count of passes to 0, and one after the body that counts and decides.
func (w *wiring) wireLoop(s *step, next []string) []string {
	body := s.steps[0]
	start := w.name("start", s)
	counter := w.name("loop", s) // the id of that node, and the path of the count
	w.counters = append(w.counters, counter)
	atMost := w.check(s.part.site().in("atMost"), definition("path"), s)
	another := routeCase{doc: compare(counter, "lt").With("value", atMost), site: s.part.site().in("atMost")}
	if s.boundIsPath() {
		another.doc = compare(counter, "lt").With("valuePath", atMost)
		w.checkBoundIsFixed(s)
	}

	ranOut := next
	var cases []routeCase
	if s.part.doc.Get("until").Exists() {
		at := s.part.site().in("until")
		until := w.withoutMissing(w.check(at, definition("condition"), body.end()), false)
		w.checkCanChange(s, until)
		if len(s.steps) > 1 {
			ranOut = w.wire(s.steps[1], next)
		} else {
			// A resume gives the loop all its passes anew.
			ranOut = w.fail(s, w.name("ran_out", s), "loop limit", w.whyRanOut(s, counter), CodeLoopRanOut, start)
		}
		cases = append(cases, routeCase{until, at, w.forget(s, body, s.steps, next)})
	}
	another.to = w.wire(body, []string{counter})
	if !body.leaves() {
		w.set(s, counter, write(counter).With("value", state.Int(1)))
		w.route(s, counter, append(cases, another), ranOut)
	}

	w.set(s, start, overwrite(counter).With("value", state.Int(0)))
	if s.boundIsPath() { // which may hold 0, or no number at all
		none := routeCase{compare(counter, "gte").With("valuePath", atMost), another.site, nil}
		none.to = w.forget(s, nil, s.steps[:1], ranOut)
		id := w.name("no_bound", s)
		message := fmt.Sprintf("the at_most of the %s is no number: %s holds {{%[2]s}}", w.title(s), atMost.Text())
		w.route(s, start, []routeCase{another, none}, w.fail(s, id, "loop limit", message, codeInvalidBound, id))
	} else {
		w.edge(s, []string{start}, another.to)
	}
	return []string{start}
}

// whyRanOut returns the message of a loop that has run out, which is a template.
func (w *wiring) whyRanOut(loop *step, counter string) string {
	lines := []string{fmt.Sprintf("the %s ran out of passes ({{%s}})", w.title(loop), counter)}
	for _, p := range loop.steps[0].lastNodes() {
		output := p.decoded().Output
		caveat := ""
		if w.uncertainOutput(output) != nil {
			caveat = ", if it gave one"
		}
		lines = append(lines, fmt.Sprintf("the last output of %s%s: {{%s}}", withoutBraces(p.id), caveat, output))
	}
	return strings.Join(lines, "\n")
}

// fail makes a fail node for a step, and returns the way to it.
func (w *wiring) fail(s *step, id, title, message, code, resumeAt string) []string {
	doc := state.Object().
		With("type", state.String(string(ir.FailNode))).
		With("message", state.String(message)).
		With("code", state.String(code)).
		With("resumeAt", state.String(resumeAt)).
		With("title", state.String(title))
	w.made = append(w.made, &part{id: id, piece: piece{doc, w.originOf(s)}})
	return []string{id}
}

func withoutBraces(text string) string { return strings.NewReplacer("{", "(", "}", ")").Replace(text) }

// withoutMissing returns a loop's condition, or its negation, so that no test of a missing output can end the loop.
// Otherwise not_(review.out.issues) would hold for a review that had failed.
func (w *wiring) withoutMissing(c state.Value, negated bool) state.Value {
	if inner := c.Get("not"); inner.Exists() {
		return w.withoutMissing(inner, !negated)
	}
	for op, opposite := range map[string]string{"all": "any", "any": "all"} {
		var terms []state.Value
		for _, term := range c.Get(op).Items() {
			terms = append(terms, w.withoutMissing(term, negated))
		}
		if terms != nil && negated {
			return state.Object().With(opposite, state.List(terms...))
		} else if terms != nil {
			return c.With(op, state.List(terms...))
		}
	}
	op := c.Get("op").Text()
	holdsIfMissing := (op == "ne") != negated
	var terms []state.Value
	for _, p := range readsOf(c, definition("condition")) {
		output := w.uncertainOutput(p)
		asksIfMissing := op == "exists" && p.Equal(output)
		if holdsIfMissing && output != nil && !asksIfMissing {
			terms = append(terms, compare(output.String(), "exists"))
		}
	}
	if negated {
		c = state.Object().With("not", c)
	}
	if terms == nil {
		return c
	}
	return state.Object().With("all", state.List(append(terms, c)...))
}

// uncertainOutput returns the output that p lies in, if its node may fail or be passed over.
func (w *wiring) uncertainOutput(p state.Path) state.Path {
	for _, writer := range w.writers.Overlapping(p) {
		n := writer.decoded()
		uncertain := n.OnError.Strategy != ir.Fail || w.steps[writer].within(nil, (*step).mayBeSkipped)
		if uncertain && n.HasOutput() && n.Output.Contains(p) {
			return n.Output
		}
	}
	return nil
}

// forget leads from one way through a form to next, by a node that removes the outputs of the ways not taken.
// It leaves alone what has a reducer, and what something else may have put there.
func (w *wiring) forget(form, taken *step, ways []*step, next []string) []string {
	if taken != nil && taken.leaves() {
		return next
	}
	isOthers := func(writer *part) bool {
		s := w.steps[writer]
		return taken.holds(s) || !slices.ContainsFunc(ways, func(way *step) bool { return way.holds(s) })
	}
	var stale []state.Path
	for _, way := range ways {
		for _, p := range way.nodes() {
			for _, output := range outputsOf(p.decoded()) {
				kept := w.hasReducer(output) || w.startsWith(output)
				if !kept && !slices.ContainsFunc(w.writers.Overlapping(output), isOthers) {
					stale = append(stale, output)
				}
			}
		}
	}
	var writes []state.Value
	for _, p := range outermost(stale) {
		writes = append(writes, unset(p.String()))
	}
	return w.then(form, "forget", writes, next)
}

func outputsOf(n *ir.Node) (paths []state.Path) {
	if n.HasOutput() && n.Output != nil {
		paths = append(paths, n.Output)
	}
	if n.Workspace != nil && n.Workspace.Output != nil {
		paths = append(paths, n.Workspace.Output)
	}
	return paths
}

// keepLastOutput has the wiring copy the last output of the region's flow to a path.
func (w *wiring) keepLastOutput(path string) {
	w.lastPath = path
	last, _ := w.flow.last()
	for _, s := range last {
		w.last[s] = true
	}
}

// noteResult leads from a step to next, by nodes that make its output the result.
// That of a parallel has the last output of each part, under the id of its node.
func (w *wiring) noteResult(s *step, next []string) []string {
	if s.kind == nodeStep {
		return w.then(s, "result", []state.Value{copyIfThere(w.lastPath, s.part.decoded().Output.String())}, next)
	}
	var writes []state.Value
	keys := nameSet{}
	for _, p := range s.lastNodes() {
		key := keys.claim(strings.ReplaceAll(p.id, ".", "_"))
		writes = append(writes, copyIfThere(w.lastPath+"."+key, p.decoded().Output.String()))
	}
	empty := overwrite(w.lastPath).With("value", state.Object())
	return w.then(s, "results", []state.Value{empty}, w.then(s, "result", writes, next))
}

// name returns the id of a node that is generated for a step. It is made of the id of the step's
// first node, so that it stays the same when the graph is edited elsewhere, and a run can go on.
func (w *wiring) name(role string, s *step) string {
	if first := s.firstNode(); first != nil {
		role += "_" + identifier(strings.TrimPrefix(first.id, ir.GeneratedPrefix))
	}
	return ir.GeneratedPrefix + w.ids.claim(role)
}

// title says what a form is, by the author's nodes in it.
func (w *wiring) title(s *step) string {
	const most = 3
	var labels []string
	for _, p := range s.nodes() {
		labels = append(labels, withoutBraces(p.decoded().Label()))
	}
	if len(labels) > most {
		labels = append(labels[:most], "…")
	}
	kind := map[stepKind]string{loopStep: "loop of ", branchStep: "branch to ", parallelStep: "parallel of "}[s.kind]
	return strings.TrimSpace(kind + strings.Join(labels, ", "))
}

// set makes a set node for a step, and returns its id. With no writes it is only a place to go to.
func (w *wiring) set(s *step, id string, writes ...state.Value) string {
	if writes == nil {
		writes = []state.Value{unset(id)}
	}
	doc := state.Object().
		With("type", state.String(string(ir.SetNode))).
		With("assign", state.List(writes...)).
		With("title", state.String(cmp.Or(w.title(s), "flow"))).
		With("hidden", state.Bool(true))
	w.made = append(w.made, &part{id: id, piece: piece{doc, w.originOf(s)}})
	return id
}

// then returns the way to next, which leads through a new set node if there are writes to make.
func (w *wiring) then(s *step, role string, writes []state.Value, next []string) []string {
	if writes == nil {
		return next
	}
	id := []string{w.set(s, w.name(role, s), writes...)}
	w.edge(s, id, next)
	return id
}

func (w *wiring) edge(s *step, from, to []string) {
	if to[0] != ir.End {
		doc := state.Object().With("from", idsDoc(from)).With("to", idsDoc(to))
		w.edges = append(w.edges, piece{doc, w.originOf(s)})
	}
}

// A routeCase is a condition, where the author wrote it, and its targets.
type routeCase struct {
	doc  state.Value
	site site
	to   []string
}

func (w *wiring) route(s *step, from string, cases []routeCase, otherwise []string) {
	var docs []state.Value
	list := &origin{}
	for i, c := range cases {
		docs = append(docs, state.Object().With("when", c.doc).With("to", idsDoc(c.to)))
		list.hold(strconv.Itoa(i), &origin{inner: map[string]*origin{"when": {as: &c.site}}})
	}
	made := w.originOf(s)
	made.hold("cases", list)
	doc := state.Object().
		With("from", state.String(from)).
		With("cases", state.List(docs...)).
		With("default", idsDoc(otherwise))
	w.routes = append(w.routes, piece{doc, made})
}

func idsDoc(ids []string) state.Value {
	if len(ids) == 1 {
		return state.String(ids[0])
	}
	return state.Strings(ids...)
}

func compare(path, op string) state.Value { return write(path).With("op", state.String(op)) }

func write(path string) state.Value { return state.Object().With("path", state.String(path)) }

func unset(path string) state.Value { return write(path).With("mode", state.String(string(ir.Unset))) }

func overwrite(path string) state.Value {
	return write(path).With("mode", state.String(string(ir.Overwrite)))
}

func copyIfThere(path, from string) state.Value {
	return overwrite(path).With("from", state.String(from)).With("optional", state.Bool(true))
}
