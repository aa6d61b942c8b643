package ir

// This file warns about reads of a path that nothing can have written.

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// A source is something that puts a value at a path.
type source struct {
	node *Node // nil for what is there from the start
	path state.Path
	form state.Value
	name string // for a message, if node is nil
}

// sourcesAt are the sources of one path, and of the paths inside it.
type sourcesAt struct{ here, below []*source }

// A phase says when, within its step, a node's read happens.
type phase bool

const (
	beforeCommit phase = false
	afterCommit  phase = true
)

// A flow matches the reads of a graph with its sources.
type flow struct {
	*checker
	simulation *simulation // nil under ready, and for a graph with too many moments
	sources    pathTree[sourcesAt]
	budget     budget

	search         int   // numbers the calls of precedes
	wanted, walked []int // the last search that marked each node and moment
}

func (c *checker) checkReads(p *simulation) {
	f := &flow{checker: c, simulation: p, budget: c.newBudget(500), wanted: make([]int, len(c.g.Nodes))}
	if p != nil {
		f.walked = make([]int, len(p.moments))
	}
	f.addSources()
	c.checkSchemaConstrains(c.g.InputSchema, c.at.in("inputSchema"))
	for _, n := range c.g.Nodes {
		if c.net.reached[n.Index] && (p == nil || p.at[n.Index] != nil) {
			f.checkNode(n)
		}
	}
	for i, path := range c.g.Result.Paths {
		at := c.at.in("result", "paths").item(i)
		if c.g.Result.Bare {
			at = c.at.in("result", "value")
		}
		f.check(read{path: path, at: at})
	}
	if failIf := c.g.Result.FailIf; failIf != nil {
		f.checkCondition(nil, failIf, c.at.in("result", "failIf"))
	}
}

func (f *flow) add(s source) {
	entry := f.sources.descend(s.path, func(above *sourcesAt) { above.below = append(above.below, &s) })
	entry.here = append(entry.here, &s)
}

func (f *flow) addSources() {
	input := source{path: state.Path{"input"}, name: "the input schema"}
	if f.g.InputSchema != nil {
		input.form = f.g.InputSchema.Doc
	}
	if f.parent != nil { // only what the parent passes, and what has a default
		passed := recordForm()
		pass := func(key string) { passed = withField(passed, state.Path{key}, input.form.Get("properties").Get(key)) }
		for _, arg := range f.parent.Args {
			pass(arg.Key)
		}
		for key := range f.g.InputSchema.WithDefaults(state.Object()).Members() {
			pass(key)
		}
		input.form = passed
		input.name = "the input that node " + quote(f.parent.ID) + " passes"
	}
	f.add(input)
	for key, value := range f.g.InitialState.Members() {
		f.add(source{path: state.Path{key}, form: constantForm(value), name: "the initial state"})
	}
	skips := f.g.Ready && slices.ContainsFunc(f.g.Nodes, func(n *Node) bool { return n.OnError.Strategy == Continue })
	for _, n := range f.g.Nodes {
		for _, w := range f.writes[n.Index] {
			if w.mode != Unset {
				f.add(source{node: n, path: w.path, form: f.formOf(w)})
			}
		}
		if skips && n.In != nil && n.OnError.Strategy == Fail {
			f.add(source{node: n, path: n.OnError.Output, form: errorForm()})
		}
	}
}

// A read is one use of a path.
type read struct {
	path  state.Path
	at    place
	node  *Node // nil for the graph's result
	phase phase
	local []*source // a forEach's item and index, which hide the state
}

func (f *flow) checkNode(n *Node) {
	f.checkSchemaConstrains(n.Response.Schema, f.node(n, "response", "schema"))
	f.checkToolSchema(n, f.node(n, "response", "schema"))
	local := f.checkForEach(n)
	use := func(p state.Path, field ...string) read {
		return read{path: p, at: f.node(n, field...), node: n, local: local}
	}
	for _, t := range templatesOf(n) {
		seen := map[string]bool{}
		for _, p := range t.Paths {
			if key := p.String(); !seen[key] {
				seen[key] = true
				f.check(use(p, t.field...))
			}
		}
		for _, p := range singleBraces(t.Source) {
			// Programs such as jq and awk have single braces of their own.
			code := n.Type == CommandNode && len(p) == 1 && t.Source != "{"+p[0]+"}"
			if key := "{" + p.String() + "}"; !code && !seen[key] && f.resolve(use(p)).written && f.budget > 0 {
				seen[key] = true
				f.warnf("SINGLE_BRACE_TEMPLATE", f.node(n, t.field...),
					"%s stays as it is; write {%[1]s} to insert the value", key)
			}
		}
	}
	for i, p := range n.Reads {
		f.check(use(p, place{"reads"}.item(i)...))
	}
	for i, a := range n.Assign {
		if a.From != nil {
			f.check(use(a.From, place{"assign"}.item(i).in("from")...))
		} else if a.Value.Kind() == state.StringKind {
			f.checkConstant(a.Value, use(nil, place{"assign"}.item(i).in("value")...))
		}
	}
	for _, arg := range n.Args {
		if n.Type == GraphNode {
			f.check(use(arg.Path, "input", arg.Key))
		} else {
			f.check(use(arg.Path, "args", arg.Key))
		}
	}
	if n.Route != nil {
		for i, c := range n.Route.Cases {
			f.checkCondition(n, c.When, f.route(n.Route).in("cases").item(i).in("when"))
		}
	}
}

func (f *flow) checkCondition(n *Node, c *state.Condition, at place) {
	if c.Path != nil {
		res := f.check(read{path: c.Path, at: at.in("path"), node: n, phase: afterCommit})
		operand := read{at: at.in("value"), node: n, phase: afterCommit}
		if c.ValuePath != nil {
			f.check(read{path: c.ValuePath, at: at.in("valuePath"), node: n, phase: afterCommit})
		} else if p := f.placeholderIn(c, operand); p != nil {
			f.warnf("TEMPLATE_IN_VALUE", operand.at,
				"a condition's value is a constant, so {{%s}} is compared as that very text; "+
					"write the value itself, or give the path as valuePath, which in Starlark is a reference", p)
		} else if why := whyImpossible(c, res.forms); res.written && why != "" {
			f.warnf("IMPOSSIBLE_COMPARISON", operand.at, "%s", why)
		}
	}
	for i, term := range c.Terms {
		if c.Op == "not" {
			f.checkCondition(n, term, at.in("not"))
		} else {
			f.checkCondition(n, term, at.in(c.Op).item(i))
		}
	}
}

// checkForEach returns what an instance of the node sees beside the state.
func (f *flow) checkForEach(n *Node) []*source {
	each := n.ForEach
	if each == nil {
		return nil
	}
	at := f.node(n, "forEach", "path")
	list := f.check(read{path: each.Path, at: at, node: n})
	if list.written && !slices.ContainsFunc(list.forms, func(form state.Value) bool { return mayBe(form, "array") }) {
		f.warnf("FOR_EACH_NOT_LIST", at, "%s never holds a list", quote(each.Path.String()))
	}
	var item state.Value
	if taken, forms := follow(list.forms, state.Path{"0"}); taken == 1 {
		item = eitherForm(forms...)
	}
	name := "an item of " + quote(each.Path.String())
	return []*source{
		{path: each.As, form: item, name: name},
		{path: each.AsIndex, form: typeForm("integer"), name: "the position of " + name},
	}
}

// A resolution is what the sources have to offer a read.
type resolution struct {
	written bool          // in time
	forms   []state.Value // of what is written
	writers []*Node

	// If nothing is written: how many keys of the path lead somewhere, the
	// keys that could have come next, and the source with its forms there.
	taken  int
	keys   iter.Seq[string] // or nil
	source *source
	last   []state.Value
}

func (f *flow) resolve(r read) (res resolution) {
	object := []state.Value{typeForm("object")}
	offer := func(s *source) {
		forms := object // s lies inside the path
		if s.path.Contains(r.path) {
			var taken int
			taken, forms = follow([]state.Value{s.form}, r.path[len(s.path):])
			taken += len(s.path)
			if taken < len(r.path) {
				// An output says more about a fault than a placeholder in the initial state.
				if taken > res.taken || taken == res.taken && s.node != nil {
					res.taken = taken
					res.source = s
					res.last = forms
				}
				return
			}
		}
		res.forms = append(res.forms, forms...)
		if s.node == nil {
			res.written = true
		} else {
			res.writers = append(res.writers, s.node)
		}
	}
	if i := slices.IndexFunc(r.local, func(s *source) bool { return s.path.Overlaps(r.path) }); i >= 0 {
		offer(r.local[i])
		return res
	}
	tree := &f.sources
	depth := 0
	for ; depth < len(r.path) && tree.kids[r.path[depth]] != nil; depth++ {
		tree = tree.kids[r.path[depth]]
		found := tree.value.here
		if depth+1 == len(r.path) && f.budget > 0 {
			found = slices.Concat(found, tree.value.below)
		}
		// Once the budget is spent, a path that has any source at all passes.
		if !f.budget.spend(8*len(found)) && (found != nil || depth+1 == len(r.path)) {
			return resolution{written: true, forms: []state.Value{{}}}
		}
		for _, s := range found {
			offer(s)
		}
	}
	res.written = res.written || res.writers != nil && f.precedes(res.writers, r)
	if res.forms == nil && depth >= res.taken && depth < len(r.path) && tree.kids != nil {
		if depth > res.taken {
			res.last = nil
		}
		res.taken = depth
		res.source = nil
		res.keys = maps.Keys(tree.kids)
	}
	return res
}

// precedes reports whether any of the writers can commit before a read.
func (f *flow) precedes(writers []*Node, r read) bool {
	writers = slices.DeleteFunc(slices.Clone(writers), func(w *Node) bool { return !f.net.reached[w.Index] })
	switch {
	case r.node == nil, f.simulation == nil && !f.g.Ready:
		return len(writers) > 0
	case f.g.Ready:
		return slices.ContainsFunc(writers, func(w *Node) bool { return f.g.Before(w, r.node) })
	}
	f.search++
	for _, w := range writers {
		if f.simulation.at[w.Index] == nil {
			return true // it waits behind a join, which has its own warning
		}
		f.wanted[w.Index] = f.search
	}
	var queue []int
	for _, m := range f.simulation.at[r.node.Index] {
		if r.phase == afterCommit {
			queue = append(queue, m)
		} else {
			queue = append(queue, f.simulation.previous[m]...)
		}
	}
	for i := 0; i < len(queue); i++ {
		m := queue[i]
		if f.walked[m] == f.search {
			continue
		}
		pending := f.simulation.moments[m].pending
		isWriter := func(n int) bool { return f.wanted[n] == f.search }
		if !f.budget.spend(len(pending)+len(f.simulation.previous[m])) || slices.ContainsFunc(pending, isWriter) {
			return true
		}
		f.walked[m] = f.search
		queue = append(queue, f.simulation.previous[m]...)
	}
	return false
}

func (f *flow) check(r read) resolution {
	res := f.resolve(r)
	// An odd key is in order if a writer or a schema has it.
	advice := pathSyntaxAdvice(r.path)
	if res.written && (advice == "" || slices.ContainsFunc(res.forms, state.Value.Exists) || f.sources.has(r.path)) {
		return res
	}
	name := quote(r.path.String())
	switch {
	case advice != "":
		f.warnf("PATH_SYNTAX", r.at, "nothing is known at %s: %s", name, advice)
	case res.writers != nil:
		early := f.warnf("READ_BEFORE_WRITE", r.at,
			"%s is always missing here: it is written only by %s, and never earlier",
			name, quoteAll(namesOf(res.writers), "and"))
		early.see(f.node(res.writers[0]), "the writer is here")
		early.tooEarly = r.path.String()
	case res.source == nil:
		f.warnf("UNWRITTEN_PATH", r.at, "nothing writes %s%s", name, f.suggestPath(r, res))
	default:
		f.explain(r, res)
	}
	return res
}

// explain warns about a path that goes astray inside a value.
func (f *flow) explain(r read, res resolution) {
	s := res.source
	name := quote(r.path.String())
	parent := quote(r.path[:res.taken].String())
	owner := s.name
	if s.node != nil {
		owner = "what node " + quote(s.node.Name()) + " writes"
	}
	only := func(kind string) bool {
		return !slices.ContainsFunc(res.last, func(form state.Value) bool {
			return !mayBe(form, kind) || mayBe(form, "object")
		})
	}
	hint := f.suggestPath(r, res)
	switch {
	case only("string"):
		if s.node != nil && len(s.path) == res.taken && s.node.Type == AgentNode {
			hint = `; give that node's response the format "json" or a schema`
		}
		f.warnf("PATH_INSIDE_TEXT", r.at, "%s is always missing: %s is plain text in %s%s", name, parent, owner, hint)
	case only("array"):
		f.warnf("UNKNOWN_PROPERTY", r.at,
			"%s is always missing: %s is a list in %s; name an item by its position, from 0", name, parent, owner)
	default:
		if keys := keysOf(eitherForm(res.last...)); hint == "" && keys != nil {
			hint = "; it has " + quoteAll(keys, "and")
		}
		f.warnf("UNKNOWN_PROPERTY", r.at,
			"%s is always missing: %s has no %s in %s%s", name, parent, quote(r.path[res.taken]), owner, hint)
	}
}

// suggestPath offers the path that the author may have meant.
func (f *flow) suggestPath(r read, res resolution) string {
	f.suggestions++
	if f.suggestions > maxSuggestions {
		return ""
	}
	keys := keysOf(eitherForm(res.last...))
	if res.keys != nil {
		keys = append(keys, slices.Sorted(res.keys)...)
	}
	for _, s := range r.local {
		if res.taken == 0 {
			keys = append(keys, s.path[0])
		}
	}
	meant := slices.Clone(r.path)
	meant[res.taken] = Nearest(r.path[res.taken], keys)
	if meant[res.taken] != "" {
		return didYouMean(meant.String())
	}
	if len(r.path) > 1 && r.path[0] == "errors" {
		if n := f.g.Node(r.path[1]); n != nil && n.OnError.Strategy == Fail {
			return fmt.Sprintf("; a failure of node %s fails the run, unless its error strategy handles it",
				quote(n.ID))
		}
	}
	// A node's id is often taken for its output.
	rest := r.path
	if len(rest) > 1 && rest[0] == "outputs" {
		rest = rest[1:]
	}
	if n := f.g.Node(rest[0]); n != nil && n.HasOutput() && !n.Output.Contains(r.path) {
		return fmt.Sprintf("; node %s writes to %s", quote(n.ID), quote(n.Output.String()))
	}
	if res.taken == 0 && strings.EqualFold(r.path[0], "task") {
		return didYouMean("input.task")
	}
	return ""
}
