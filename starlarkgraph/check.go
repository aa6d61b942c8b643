package starlarkgraph

// This file checks the references of a graph, once its nodes, their order and its input are all known.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A reading is a piece of JSON whose references are checked.
type reading struct {
	*region
	site
	step *step // when it is read, or nil if the flow does not say
}

// check reports the faults of the references in a piece, and returns it with each bare one made a condition.
func (r *region) check(where site, is shape, when *step) state.Value {
	x := reading{r, where, when}
	doc := where.doc.Lookup(where.path)
	mapReads(doc, is, func(p state.Path, at []string) state.Path {
		x.checkPath(p, at)
		return p
	})
	return rewrite(doc, is, nil, func(v state.Value, is shape, at []string) state.Value {
		switch is.name {
		case "condition":
			return x.checkCondition(v, at)
		case "text", "data":
			x.checkConstant(v, at)
		}
		return v
	})
}

// refuse reports a fault of the reference to p, where that was written if there is only one such place.
func (x reading) refuse(p state.Path, at []string, format string, args ...any) {
	ref := x.b.in.referred[p.String()]
	f := faultf(codeReference, "%s %s", ref.name, fmt.Sprintf(format, args...))
	where := x.in(at...)
	if len(ref.stack) > 0 {
		where = site{piece: piece{origin: &origin{stack: ref.stack}}}
	}
	x.b.in.reportAt(where, f)
}

func (x reading) isReference(p state.Path) bool { return x.b.in.referred[p.String()] != nil }

// neededIn are the fields whose node fails if a path is missing. A prompt shows nothing, and a condition does not hold.
var neededIn = []string{"argv", "stdin", "env", "cwd", "workspace", "forEach", "atMost"}

func (x reading) checkPath(p state.Path, at []string) {
	if !x.isReference(p) {
		return
	}
	place := slices.Concat(x.path, at, []string{""})
	isCopy := place[0] == "assign" && place[2] == "from" && !x.doc.Lookup(place[:2]).Get("optional").Bool()
	if err := x.checkOrder(p, x.step, isCopy || slices.Contains(neededIn, place[0])); err != nil {
		x.refuse(p, at, "%v", err)
		return
	}
	t, err := x.typeAt(p)
	kind := t.Kind()
	switch {
	case err != nil:
		x.refuse(p, at, "is never there: %v", err)
	case place[0] == "forEach" && kind != "" && kind != "array":
		x.refuse(p, at, "is %s, and not a list to go through", t.Phrase())
	case place[0] == "atMost" && kind != "" && kind != "number":
		x.refuse(p, at, "is %s, and not a number of passes", t.Phrase())
	}
}

// checkOrder returns an error if nothing can be at p when a step starts, or if it needs what its first pass lacks.
func (r *region) checkOrder(p state.Path, reader *step, needed bool) error {
	writers := r.writers.Overlapping(p)
	switch {
	case r.outer != nil && r.each.decoded().ForEach.As.Contains(p):
		return nil
	case writers == nil && r.outer != nil:
		return r.outer.checkOrder(p, r.outer.steps[r.each], needed && !reader.within(nil, (*step).isChosen))
	case r.startsWith(p):
		return nil
	case writers == nil:
		return r.whyUnwritten(p)
	}
	err := fmt.Errorf("is read before node %q can have run", writers[0].id)
	for _, writer := range writers {
		can, loop := r.precedes(writer, reader)
		if can && (loop == nil || !needed || reader.within(loop, (*step).isChosen)) {
			return nil
		} else if can {
			err = fmt.Errorf("is needed here, but in the first pass node %q has not run; "+
				"put this step after it, or in branch(when(exists(reference), step))", writer.id)
		}
	}
	return err
}

func (r *region) whyUnwritten(p state.Path) error {
	var ids []string
	for _, n := range r.nodes {
		if len(p) > 1 && p[0] == "outputs" && p[1] == n.id && n.decoded().HasOutput() {
			return fmt.Errorf("is not where node %q writes; write {{%s}}", n.id, n.decoded().Output)
		}
		ids = append(ids, n.id)
	}
	return errors.New("is not in the state of this graph: its node is left out of the flow, " +
		"or lies inside an each or on the other side of a subgraph" + suggest(p[min(1, len(p)-1)], ids))
}

// typeAt returns what is known of the value at p, or an error if its type has no such field.
func (r *region) typeAt(p state.Path) (ir.Type, error) {
	writers := r.writers.Overlapping(p)
	switch {
	case r.outer != nil && r.each.decoded().ForEach.As.Contains(p):
		list, _ := r.outer.typeAt(r.each.decoded().ForEach.Path) // the list has its own report
		item, _ := list.Field("0")
		return typeWithin(item, "the item", p[1:])
	case writers == nil && r.outer != nil:
		return r.outer.typeAt(p)
	case writers == nil && p[0] == "input":
		t, err := typeWithin(ir.TypeOf(r.settings.Get("inputSchema")), "the input", p[1:])
		if r.settings.Get("initialState").Lookup(p).Exists() {
			err = nil
		}
		return t, err
	}
	// Of several writers, any may be the one that is meant.
	var known ir.Type
	var fault error
	found := false
	for _, writer := range writers {
		output := writer.decoded().Output
		var t ir.Type
		var err error
		if writer.decoded().HasOutput() && output.Contains(p) && !r.hasReducer(output) {
			t, err = typeWithin(writer.outputType(), writer.id+".out", p[len(output):])
		}
		if err != nil {
			fault = err
			continue
		}
		found = true
		if known.Kind() == "" {
			known = t
		}
	}
	if found {
		fault = nil
	}
	return known, fault
}

func typeWithin(t ir.Type, name string, keys state.Path) (ir.Type, error) {
	for _, key := range keys {
		inner, err := t.Field(key)
		if err != nil {
			return inner, fmt.Errorf("%s %w", name, err)
		}
		t = inner
		name += "." + key
	}
	return t, nil
}

// checkCondition refuses a test of a reference that would not mean what it seems to.
func (x reading) checkCondition(v state.Value, at []string) state.Value {
	c := state.ParseCondition(v.With("all", state.Value{}).With("any", state.Value{}).With("not", state.Value{}))
	if c.Err != nil || !slices.ContainsFunc(c.Paths(), x.isReference) {
		return v
	}
	t, err := x.typeAt(c.Path)
	if c.Op == bareOp && t.Kind() == "array" && slices.Equal(x.path, []string{"result"}) {
		return v.With("op", state.String("ne")).With("value", state.List()) // so that a missing list fails the run
	} else if c.Op == bareOp && t.Kind() == "array" {
		return v.With("path", state.String(c.Path.String()+".0")).With("op", state.String("exists"))
	}
	if why := x.whyMisleading(c, t); why != "" && err == nil && x.checkOrder(c.Path, x.step, false) == nil {
		x.b.in.reportAt(x.in(at...), faultf(codeCondition, "%s", why))
	}
	if c.Op == bareOp {
		return v.With("op", state.String("truthy"))
	}
	return v
}

// whyMisleading says what is wrong with a comparison of a value of type t, or returns "".
func (x reading) whyMisleading(c *state.Condition, t ir.Type) string {
	kind := t.Kind()
	other := ir.TypeOf(state.Object().With("const", c.Value))
	if c.ValuePath != nil {
		other, _ = x.typeAt(c.ValuePath) // the path has its own report
	}
	name := c.Path.String()
	if ref := x.b.in.referred[name]; ref != nil {
		name = ref.name
	}
	is := name + " is " + t.Phrase()
	orders := slices.Contains([]string{"gt", "gte", "lt", "lte"}, c.Op)
	differ := kind != "" && other.Kind() != "" && kind != other.Kind()
	switch {
	case c.Op == bareOp && kind == "":
		return fmt.Sprintf("only a bool or a list is a condition by itself, and the type of %s is not known; "+
			"declare it with returns or input, or write eq(%[1]s, True)", name)
	case c.Op == bareOp && kind != "boolean":
		return is + `, and only a bool or a list is a condition by itself, since "No" and {} would hold; ` +
			"compare it with eq, or test a field of it that is a bool"
	case c.Op == "truthy" && (kind == "array" || kind == "object"):
		return is + ", which is truthy even when it is empty; a list is a condition by itself"
	case c.Op == "matches" && kind != "" && kind != "string":
		return is + ", which no pattern matches"
	case c.Op == "includes" && (kind == "number" || kind == "boolean"):
		return is + ", which includes nothing"
	case orders && kind != "" && kind != "number" && kind != "string":
		return is + ", and only numbers and strings have an order"
	case differ && (orders || c.Op == "eq" || c.Op == "ne") && c.Value.Kind() != state.NullKind:
		return fmt.Sprintf("%s and is compared with %s, so %s is always %t; nothing is converted, "+
			"so declare the type with returns or input", is, other.Phrase(), c.Op, c.Op == "ne")
	}
	return t.WhyImpossible(c)
}

// checkConstant refuses a reference that was formatted into text which is no template.
func (x reading) checkConstant(v state.Value, at []string) {
	v.MapText(func(text string) string {
		t, _ := state.ParseTemplate(text) // a bad placeholder is no reference
		if i := slices.IndexFunc(t.Paths, x.isReference); i >= 0 {
			x.b.in.reportAt(x.in(at...), faultf(codeReference,
				"%s is in text that is no template, so it would never be filled in; "+
					"use render(path, text) for a write, and the reference by itself in a comparison",
				x.b.in.referred[t.Paths[i].String()].name))
		}
		return text
	})
}

// checkShadows refuses a reference from an each to an outer node, if a node inside has the same id.
func (r *region) checkShadows() {
	for _, ref := range r.each.references {
		if ref.node.serial < r.each.serial && !slices.Contains(r.nodes, ref.node) && r.isOwnOutput(ref.path) {
			r.b.in.reportAt(site{piece: piece{origin: &origin{stack: ref.stack}}}, faultf(codeReference,
				"%s is of a node outside the each %q, but one inside it has the same id; rename either",
				ref.name, r.each.id))
		}
	}
}

// refuseEarlyReads makes an error of each reference that validation, following edges and routes, finds read too early.
func (in *Interpreter) refuseEarlyReads(findings ir.Diagnostics) {
	for i, d := range findings {
		if ref := in.referred[d.TooEarly]; ref != nil {
			findings[i].Level = ir.Error
			findings[i].Code = codeReference
			findings[i].Message = ref.name + " is read before its node can have run"
		}
	}
}

// isWrittenIn reports whether a step of a loop's body writes at p.
func (r *region) isWrittenIn(loop *step, p state.Path) bool {
	inBody := func(writer *part) bool { return loop.steps[0].holds(r.steps[writer]) }
	return slices.ContainsFunc(r.writers.Overlapping(p), inBody)
}

// checkBoundIsFixed refuses an at_most that the loop's own steps write, and so could raise for ever.
func (r *region) checkBoundIsFixed(loop *step) {
	for _, p := range readsOf(loop.part.doc.Get("atMost"), definition("path")) {
		if r.mayHold(p, loop) && r.isWrittenIn(loop, p) {
			r.b.in.reportAt(loop.part.site().in("atMost"),
				faultf(codeReference, "at_most is written inside the loop, so it would not bound it"))
		}
	}
}

// checkCanChange warns of a loop's condition that is the same after every pass.
func (r *region) checkCanChange(loop *step, until state.Value) {
	changes := func(p state.Path) bool { return r.isWrittenIn(loop, p) }
	if !r.jumps && !slices.ContainsFunc(readsOf(until, definition("condition")), changes) {
		r.b.in.warnAt(loop.part.site().in("until"), faultf(codeCondition,
			"no step of the loop changes what until tests, so if one pass does not end it, none will; "+
				"put the step that gives it inside the loop"))
	}
}

// checkItemIsRead warns of an each whose steps are the same for every item. Input is what they are passed.
func (r *region) checkItemIsRead(input state.Value) {
	item := r.each.decoded().ForEach.As
	for _, passed := range input.Members() {
		if p, err := state.ParsePath(passed.Text()); err == nil && item.Contains(p) {
			return
		}
	}
	if !strings.HasPrefix(r.each.itemName, "_") {
		r.b.in.warnAt(r.each.site().in("function"), faultf(codeReference,
			`no step uses %s, so every item does the same; write "… %%s" %% %[1]s, or name it _%[1]s if that is meant`,
			r.each.itemName))
	}
}
