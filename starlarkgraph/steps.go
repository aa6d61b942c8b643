package starlarkgraph

// This file reads a flow as a tree of steps, and has the constructors of its forms.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

type stepKind int

const (
	nodeStep     stepKind = iota // each and stop are nodes too
	endStep                      // END
	sequenceStep                 // its steps run in order
	parallelStep                 // its steps are the parts
	branchStep                   // it has a step for each case, and then the default
	loopStep                     // its steps are the body, and otherwise if that is given
)

// A step is a node, or a form that holds other steps. A constructor's steps are shared and never change.
// A graph works on copies of its own, which know their place.
type step struct {
	kind  stepKind
	part  *part // the node, or the call that made the form; nil for a sequence and for END
	steps []*step
	cases []*part // of a branch
	// size counts the step and all inside it, and depth their levels.
	size, depth int

	parent *step
	number int           // in reading order
	tests  []state.Value // a branch's conditions or a loop's until, once they have been checked
	entry  []string      // the nodes that it starts with, once it has been wired
}

const (
	maxFlowSteps = 100_000
	maxFlowDepth = 100
)

func newStep(kind stepKind, p *part, steps ...*step) *step {
	s := &step{kind: kind, part: p, steps: steps, size: 1}
	for _, inner := range steps {
		s.size += inner.size
		s.depth = max(s.depth, inner.depth+1)
	}
	if p != nil && kind == nodeStep && p.flow != nil { // an each, which is compiled along with the flow around it
		s.size += p.flow.size
		s.depth = p.flow.depth + 1
	}
	return s
}

// steps reads a step or a list of them as a sequence.
func (c *converter) steps(v starlark.Value) (*step, error) {
	var steps []*step
	err := c.flatten(v, 0, func(item starlark.Value) error {
		p, _ := item.(*part)
		switch {
		case item == starlark.String(ir.End):
			steps = append(steps, newStep(endStep, nil))
		case p != nil && p.kind == "node":
			steps = append(steps, newStep(nodeStep, p))
		case p != nil && p.kind == "flow" && p.flow.kind == sequenceStep:
			steps = append(steps, p.flow.steps...)
		case p != nil && p.kind == "flow":
			steps = append(steps, p.flow)
		default:
			return mismatch(item, "flow")
		}
		return nil
	})
	s := newStep(sequenceStep, nil, steps...)
	if err == nil && (s.size > maxFlowSteps || s.depth > maxFlowDepth) {
		err = faultf(CodeLimit, "a flow has at most %d steps, in %d levels", maxFlowSteps, maxFlowDepth)
	}
	return s, err
}

// stepsOf reads the steps that an argument gives, and returns nil if there is no such argument.
func (b *building) stepsOf(field string) (*step, error) {
	a, given := b.argument(field)
	if !given {
		return nil, nil
	}
	s, err := b.steps(a.value)
	return s, b.blame(a, err)
}

// all returns s and the steps inside it, in reading order. It does not look inside an each.
func (s *step) all() []*step {
	var steps []*step
	var visit func(*step)
	visit = func(s *step) {
		steps = append(steps, s)
		for _, inner := range s.steps {
			visit(inner)
		}
	}
	visit(s)
	return steps
}

// nodes returns the nodes of s, in reading order.
func (s *step) nodes() (nodes []*part) {
	for _, inner := range s.all() {
		if inner.kind == nodeStep {
			nodes = append(nodes, inner.part)
		}
	}
	return nodes
}

// firstNode returns the first node of s, or nil.
func (s *step) firstNode() *part {
	if s.kind == nodeStep {
		return s.part
	}
	for _, inner := range s.steps {
		if first := inner.firstNode(); first != nil {
			return first
		}
	}
	return nil
}

func (s *step) has(kind stepKind) bool {
	return slices.ContainsFunc(s.all(), func(inner *step) bool { return inner.kind == kind })
}

func (s *step) isStop() bool { return s.kind == nodeStep && s.part.decoded().Type == ir.FailNode }

// boundIsPath reports whether a loop's at_most is known only when the graph runs.
func (s *step) boundIsPath() bool { return s.part.doc.Get("atMost").Kind() == state.StringKind }

// leaves reports whether no run gets past s, as every way through it has a stop or an END.
func (s *step) leaves() bool {
	switch s.kind {
	case branchStep:
		return !slices.ContainsFunc(s.steps, func(arm *step) bool { return !arm.leaves() })
	case loopStep:
		return s.steps[0].leaves() && !s.boundIsPath()
	}
	return s.kind == endStep || s.isStop() || slices.ContainsFunc(s.steps, (*step).leaves)
}

// last returns the nodes and parallels that can give the last output of s, and whether a run can get past it with none.
func (s *step) last() (steps []*step, mayBeNone bool) {
	switch s.kind {
	case nodeStep:
		if s.part.decoded().HasOutput() {
			return []*step{s}, false
		}
		return nil, !s.isStop()
	case endStep:
		return nil, true
	case parallelStep:
		return []*step{s}, false
	case branchStep:
		for _, arm := range s.steps {
			more, none := arm.last()
			steps = append(steps, more...)
			mayBeNone = mayBeNone || none
		}
		return steps, mayBeNone
	case loopStep:
		for _, inner := range s.steps {
			more, none := inner.last()
			steps = append(steps, more...)
			mayBeNone = mayBeNone || none && inner == s.steps[0]
		}
		return steps, mayBeNone || s.boundIsPath()
	}
	// An END makes what stands before it the last, whatever follows.
	mayBeNone = true
	for _, inner := range slices.Backward(s.steps) {
		if mayBeNone || inner.has(endStep) {
			more, none := inner.last()
			steps = append(more, steps...)
			mayBeNone = none || inner.has(endStep)
		}
	}
	return steps, mayBeNone
}

// lastNodes is like [step.last], with the last nodes of the parts in place of a parallel.
func (s *step) lastNodes() (nodes []*part) {
	last, _ := s.last()
	for _, inner := range last {
		if inner.kind == nodeStep {
			nodes = append(nodes, inner.part)
		}
		for _, part := range inner.steps {
			nodes = append(nodes, part.lastNodes()...)
		}
	}
	return nodes
}

// soleLast returns the one node that gives the last output of s, if there is only one.
func (s *step) soleLast() *part {
	last, mayBeNone := s.last()
	if mayBeNone || len(last) != 1 || last[0].kind != nodeStep {
		return nil
	}
	return last[0].part
}

// parallel makes the form. One list holds the parts, since side by side with nothing it would mean nothing.
func (b *building) parallel() error {
	a, _ := b.argument("parts")
	values := a.value.(starlark.Tuple)
	if list, ok := soleList(values); ok {
		values = slices.Collect(starlark.Elements(list))
	}
	var parts []*step
	for _, v := range values {
		s, err := b.steps(v)
		switch {
		case err != nil:
			return b.blame(a, err)
		case s.has(endStep):
			return b.blame(a, errors.New("END cannot end the flow from inside one part; branch after the parallel"))
		case len(s.steps) == 1 && s.steps[0].kind == parallelStep:
			parts = append(parts, s.steps[0].steps...)
		case len(s.steps) > 0:
			parts = append(parts, s)
		}
	}
	switch len(parts) {
	case 0:
		b.flow = newStep(sequenceStep, nil)
	case 1:
		b.flow = parts[0]
	default:
		b.flow = newStep(parallelStep, b.part, parts...)
	}
	return nil
}

func (b *building) branch() error {
	a, _ := b.argument("cases")
	var cases []*part
	var arms []*step
	err := b.flatten(a.value, 0, func(item starlark.Value) error {
		p, ok := item.(*part)
		if !ok || p.kind != "case" {
			return faultf(codeOf(mismatch(item, "condition"), codeArgument),
				"got %s, want when(condition, steps), and default = steps for the rest", item.Type())
		}
		if p.flow == nil {
			return errors.New("a when of a branch holds the steps themselves, and not their ids")
		}
		cases = append(cases, p)
		arms = append(arms, p.flow)
		return nil
	})
	if err == nil && cases == nil {
		err = errors.New("there is no when(condition, steps)")
	}
	if err != nil {
		return b.blame(a, err)
	}
	otherwise, err := b.stepsOf("default")
	if otherwise == nil {
		otherwise = newStep(sequenceStep, nil)
	}
	b.flow = newStep(branchStep, b.part, append(arms, otherwise)...)
	b.flow.cases = cases
	return err
}

// when makes a case, for a route or for a branch. Only the first can name nodes by id, and only the second hold forms.
func (b *building) when() error {
	a, _ := b.argument("to")
	steps, err := newConverter(true).steps(a.value)
	if codeOf(err, "") == CodeLimit {
		return b.blame(a, err)
	}
	if err == nil {
		b.flow = steps
		if _, err := newConverter(true).ids(a.value, 0); err != nil {
			b.origin.args = slices.DeleteFunc(b.origin.args, func(a argument) bool { return a.field == "to" })
		}
	}
	return b.object()
}

func (b *building) loop() error {
	body, err := b.stepsOf("steps")
	if err != nil {
		return err
	}
	if body.firstNode() == nil {
		return b.maker.faultf(nil, "there are no steps to repeat")
	}
	b.doc = state.Object()
	until, hasUntil := b.argument("until")
	if hasUntil {
		made, err := b.convert(until, definition("condition"))
		if err != nil {
			return err
		}
		b.doc = b.doc.With("until", made.doc)
		b.origin.hold("until", made.origin)
	}
	if err := b.atMost(); err != nil {
		return err
	}
	otherwise, err := b.stepsOf("otherwise")
	switch {
	case err != nil:
		return err
	case otherwise == nil:
		b.flow = newStep(loopStep, b.part, body)
	case hasUntil:
		b.flow = newStep(loopStep, b.part, body, otherwise)
	default:
		return b.maker.faultf(nil, "otherwise runs if until never holds, so it needs until = condition")
	}
	return nil
}

// atMost reads the bound of a loop, which its JSON holds as a number or a path.
func (b *building) atMost() error {
	a, given := b.argument("atMost")
	if !given {
		return b.maker.faultf(nil, "missing at_most; write loop(steps, until = condition, at_most = 3)")
	}
	if r, ok := a.value.(*reference); ok {
		b.doc = b.doc.With("atMost", state.String(r.use()))
		return nil
	}
	passes, err := starlark.AsInt32(a.value)
	if err != nil || passes < 1 {
		return b.blame(a, fmt.Errorf("got %s, want a whole number from 1, or a reference to one", a.value))
	}
	b.doc = b.doc.With("atMost", state.Int(passes))
	return nil
}

// each makes a graph node with a forEach. It still lacks its graph and its input, which graph() works out.
func (b *building) each() error {
	if err := b.object(); err != nil {
		return err
	}
	list, _ := b.argument("list")
	if _, isList := sequence(list.value); isList {
		return b.blame(list, errors.New("want a reference to a list that the run gives; "+
			"for a list that is known now, write parallel([f(x) for x in items])"))
	}
	path, err := b.convert(list, definition("path"))
	if err != nil {
		return err
	}
	item := &reference{in: b.in, path: state.Path{identifier(b.id) + "_item"}, name: "item", stack: b.origin.stack}
	forEach := state.Object().With("path", path.doc).With("as", state.String(item.path[0]))
	made := b.origin.at(list)
	for _, a := range b.origin.args {
		if definition("forEach").field(a.field).name == "count" {
			bound, err := b.convert(a, definition("count"))
			if err != nil {
				return err
			}
			forEach = forEach.With(a.field, bound.doc)
			made.hold(a.field, b.origin.at(a))
		}
	}
	b.doc = b.doc.With("forEach", forEach)
	b.origin.hold("forEach", made)
	if r, ok := list.value.(*reference); ok {
		item.known, _ = r.known.Field("0") // graph() reports what is no list
	}
	return b.body(item)
}

// body calls the function of an each, once, with a reference that stands for every item.
func (b *building) body(item *reference) error {
	a, _ := b.argument("function")
	fn, ok := a.value.(*starlark.Function)
	if !ok || fn.NumParams() == 0 {
		return b.blame(a, errors.New("want a def or a lambda that takes the item and returns its steps, "+
			"as in lambda file: agent(...)"))
	}
	item.name, _ = fn.Param(0)
	b.itemName = item.name
	in := b.in
	earlier := len(in.usedInEach)
	in.eachDepth++
	result, err := starlark.Call(in.thread, fn, starlark.Tuple{item}, nil)
	in.eachDepth--
	if err != nil {
		return err
	}
	b.references = slices.Clone(in.usedInEach[earlier:])
	b.flow, err = b.steps(result)
	if err == nil && b.flow.firstNode() == nil {
		err = errors.New("it returns no steps")
	}
	return b.blame(a, err)
}

// withStopID gives stop("why") the id that stop(id, "why") has. It is made of the message's first
// words, so that it stays the same when the graph is edited elsewhere.
func (in *Interpreter) withStopID(bound []argument) []argument {
	isText := func(a argument) bool { return a.field == idField || a.field == "message" }
	i := slices.IndexFunc(bound, isText)
	if i < 0 || bound[i].keyword == idField || slices.ContainsFunc(bound[i+1:], isText) {
		return bound
	}
	bound[i].field = "message"
	text, _ := starlark.AsString(bound[i].value)
	text, _, _ = strings.Cut(text, "{{")
	words := strings.Fields(text)
	id := in.stopIDs.claim(identifier("stop " + strings.Join(words[:min(len(words), 4)], " ")))
	return append(bound, argument{field: idField, value: starlark.String(ir.GeneratedPrefix + id)})
}

// A nameSet hands out names that differ.
type nameSet map[string]int

// claim returns the wanted name, with a number after it if it has been claimed before.
func (names nameSet) claim(wanted string) string {
	name := wanted
	for names[name] > 0 {
		names[wanted]++
		name = fmt.Sprintf("%s_%d", wanted, names[wanted])
	}
	names[name] = 1
	return name
}
