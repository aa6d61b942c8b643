package starlarkgraph_test

// This file runs random nested flows, and compares them with a direct reading of their source.

import (
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

var flowSeeds = flag.Int("flows", 60, "how many random flows to run")

// A sketch is a step of a random flow.
type sketch struct {
	kind  string // node, list, parallel, branch, loop, each or checked
	id    string // of a node or an each
	steps []*sketch

	reads            []string // the nodes whose outputs a node's prompt shows
	mayFail, threads bool     // of a node; an each that may fail carries on past a failed item
	tests            []string // the node that each case of a branch, a loop or a check tests
	negated          bool     // the tests are of not_(ok)
	passes           int      // of a loop, or -1 for INPUT.passes
}

// A setting is what a step may refer to and hold, where it stands.
type setting struct {
	visible []string // nodes and eaches
	depth   int
	inLoop  bool
	// simple is true in an item that ends when it fails. What runs beside a failure may or may not finish.
	simple bool
}

type sketcher struct {
	*rand.Rand
	count int
}

func (g *sketcher) newID(prefix string) string {
	g.count++
	return fmt.Sprint(prefix, g.count)
}

func (g *sketcher) node(id string, at *setting) *sketch {
	n := &sketch{kind: "node", id: id, mayFail: g.IntN(3) == 0, threads: g.IntN(8) == 0}
	for range min(3, len(at.visible)) {
		n.reads = append(n.reads, at.visible[g.IntN(len(at.visible))])
	}
	if at.inLoop {
		n.reads = append(n.reads, id)
	}
	at.visible = append(slices.Clip(at.visible), id)
	return n
}

// list makes a sequence, and adds its nodes to those that are visible.
func (g *sketcher) list(at *setting, least int) *sketch {
	s := &sketch{kind: "list"}
	at.depth++
	for range least + g.IntN(2) {
		s.steps = append(s.steps, g.steps(at)...)
	}
	at.depth--
	return s
}

// ways makes sequences that cannot see each other.
func (g *sketcher) ways(at *setting, count, least int, thenNode bool) (ways []*sketch) {
	before := *at
	for range count {
		inner := before
		way := g.list(&inner, least)
		if thenNode {
			way.steps = append(way.steps, g.node(g.newID("n"), &inner))
		}
		ways = append(ways, way)
		at.visible = append(slices.Clip(at.visible), inner.visible[len(before.visible):]...)
	}
	return ways
}

func (g *sketcher) steps(at *setting) []*sketch {
	tested := slices.DeleteFunc(slices.Clone(at.visible), func(id string) bool { return id[0] != 'n' })
	kind := g.IntN(7)
	switch {
	case at.depth > 3 || g.count > 30 || kind < 2 || tested == nil || at.simple && (kind == 2 || kind == 3):
		return []*sketch{g.node(g.newID("n"), at)}
	case kind == 2 && g.IntN(2) == 0:
		return []*sketch{{kind: "parallel", steps: g.ways(at, 2+g.IntN(2), 0, true)}}
	case kind == 2:
		return []*sketch{{kind: "parallel", steps: g.ways(at, 2, 1, false)}, g.node(g.newID("n"), at)}
	case kind == 3:
		s := &sketch{kind: "each", id: g.newID("e"), mayFail: g.IntN(3) == 0}
		s.steps = []*sketch{g.list(&setting{visible: at.visible, depth: at.depth, simple: s.mayFail}, 1)}
		if s.mayFail { // the words of its errors are not this test's concern
			return []*sketch{s, g.node(g.newID("n"), at)}
		}
		at.visible = append(slices.Clip(at.visible), s.id)
		return []*sketch{s}
	case kind == 4:
		s := &sketch{kind: "branch", negated: g.IntN(3) == 0}
		for range 1 + g.IntN(2) {
			s.tests = append(s.tests, tested[g.IntN(len(tested))])
		}
		s.steps = g.ways(at, len(s.tests)+1, 0, false)
		if s.steps[0].steps == nil {
			s.steps[0].steps = []*sketch{g.node(g.newID("n"), &setting{})}
		}
		return []*sketch{s}
	case kind == 5:
		return []*sketch{g.loop(at)}
	}
	check := g.node(g.newID("n"), at)
	return []*sketch{{kind: "checked", tests: []string{check.id}, steps: []*sketch{check, g.list(at, 0)}}}
}

// loop makes one whose body reads its last two nodes, of which one is in a branch, before they have run.
func (g *sketcher) loop(at *setting) *sketch {
	check, extra := g.newID("n"), g.newID("n")
	inner := *at
	inner.inLoop = true
	inner.visible = append(slices.Clip(at.visible), check, extra)
	body := g.list(&inner, 0)
	body.steps = append(body.steps, g.node(check, &inner), &sketch{
		kind: "branch", tests: []string{check}, negated: g.IntN(2) == 0,
		steps: []*sketch{{kind: "list", steps: []*sketch{g.node(extra, &inner)}}, {kind: "list"}},
	})
	at.visible = inner.visible
	s := &sketch{kind: "loop", steps: []*sketch{body}, passes: 1 + g.IntN(3), negated: g.IntN(2) == 0}
	s.tests = []string{[]string{check, extra}[g.IntN(2)]}
	if g.IntN(2) == 0 {
		s.steps = append(s.steps, g.list(at, 0))
		if g.IntN(2) == 0 {
			s.passes = -1
		}
	}
	return s
}

func (s *sketch) test(i int) string {
	test := "OUT." + s.tests[i] + ".ok"
	if s.kind != "loop" {
		test = "eq(" + test + ", INPUT.yes)" // or else validation would see which ways exclude each other
	}
	if s.negated {
		return "not_(" + test + ")"
	}
	return test
}

// source spells the step inside the eaches whose items are named.
func (s *sketch) source(items []string) string {
	if s.kind == "each" {
		items = append(slices.Clip(items), s.id)
	}
	var inner []string
	for _, step := range s.steps {
		inner = append(inner, step.source(items))
	}
	onError := "None"
	if s.mayFail {
		onError = `on_error("continue")`
	}
	switch s.kind {
	case "node":
		prompt := []string{strconv.Quote(s.id)}
		for _, item := range items {
			prompt = append(prompt, `"/"`, item)
		}
		for _, id := range s.reads {
			prompt = append(prompt, `"|"`, "OUT."+id)
		}
		memory := map[bool]string{true: "thread()", false: "None"}[s.threads]
		return fmt.Sprintf("\nagent(%q, %s, returns = {'ok': bool, 'call': int}, context = %s, on_error = %s)",
			s.id, strings.Join(prompt, " + "), memory, onError)
	case "parallel":
		return "\nparallel(" + strings.Join(inner, ", ") + ")"
	case "each":
		return fmt.Sprintf("\neach(%q, INPUT.items, lambda %[1]s: %s, on_error = %s)", s.id, inner[0], onError)
	case "branch":
		for i := range s.tests {
			inner[i] = fmt.Sprintf("when(%s, %s)", s.test(i), inner[i])
		}
		inner[len(s.tests)] = "default = " + inner[len(s.tests)]
		return "\nbranch(" + strings.Join(inner, ", ") + ")"
	case "loop":
		passes := strings.Replace(fmt.Sprint(s.passes), "-1", "INPUT.passes", 1)
		otherwise := append(inner, "None")[1]
		return fmt.Sprintf("\nloop(%s, until = %s, at_most = %s, otherwise = %s)",
			inner[0], s.test(0), passes, otherwise)
	case "checked":
		inner = append(inner, fmt.Sprintf("branch(when(%s, []), default = stop('no'))", s.test(0)))
	}
	return "[" + strings.Join(inner, ", ") + "]"
}

// A world answers the calls of nodes. An answer depends only on the node, its items and how often it has been called.
type world struct {
	seed  int
	mu    sync.Mutex
	calls map[string]int
	log   []string
}

// call returns a name for the call, which holds its prompt, and an output that is missing for a failure.
func (w *world) call(prompt string, mayFail bool) (string, state.Value) {
	w.mu.Lock()
	defer w.mu.Unlock()
	who, _, _ := strings.Cut(prompt, "|")
	w.calls[who]++
	name := fmt.Sprint(w.calls[who], ". call of ", prompt)
	w.log = append(w.log, name)
	hash := fnv.New64()
	fmt.Fprint(hash, who, w.calls[who])
	dice := rand.New(rand.NewPCG(uint64(w.seed), hash.Sum64()))
	if mayFail && dice.IntN(3) == 0 {
		return name, state.Value{}
	}
	return name, state.Object().With("ok", state.Bool(dice.IntN(5) < 3)).With("call", state.Int(w.calls[who]))
}

func (*world) Check(context.Context, *ir.Graph, engine.Info) error { return nil }
func (*world) Dir(engine.Area) string                              { return "/nowhere" }
func (*world) Put(engine.Area, string, io.Reader) error            { return nil }

func (w *world) Execute(_ context.Context, work *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	prompt, _, _ := strings.Cut(work.Prompt, "\n\n") // what follows asks for JSON
	_, output := w.call(prompt, work.Node.OnError.Strategy == ir.Continue)
	if !output.Exists() {
		return engine.Reply{}, engine.Failf(engine.CodeAgentFailed, "down")
	}
	return engine.Reply{Text: output.String()}, nil
}

// A reader follows a flow as its guide says.
type reader struct {
	*world
	input state.Value
	// after has, for each call, those that must come before it.
	after map[string][]string
	stops int
}

// A position is where a reader stands in one line of work.
type position struct {
	outputs map[string]state.Value
	items   string
	latest  []string // the calls that have just ended
	last    state.Value
	// ends is true where a stop ends the item. Elsewhere the run is resumed.
	ends bool
}

// endless is the number of calls at which a reader gives up on a flow whose loops never get their way.
const endless = 400

func (s *sketch) forget(outputs map[string]state.Value) {
	delete(outputs, s.id)
	for _, inner := range s.steps {
		inner.forget(outputs)
	}
}

// read follows a step, and reports whether the line of work goes on after it.
func (r *reader) read(s *sketch, at *position) bool {
	holds := func(i int) bool { return at.outputs[s.tests[i]].Get("ok").Bool() != s.negated }
	switch s.kind {
	case "node":
		prompt := []string{s.id + at.items}
		for _, id := range s.reads {
			prompt = append(prompt, at.outputs[id].Display())
		}
		name, output := r.call(strings.Join(prompt, "|"), s.mayFail)
		r.after[name] = at.latest
		at.latest = []string{name}
		at.outputs[s.id] = output
		at.last = output
	case "list":
		for _, inner := range s.steps {
			if !r.read(inner, at) {
				return false
			}
		}
	case "parallel":
		before := *at
		at.last = state.Object()
		for _, part := range s.steps {
			line := before
			r.read(part, &line)
			at.latest = slices.Concat(at.latest, line.latest)
			at.last = at.last.With(part.steps[len(part.steps)-1].id, line.last)
		}
	case "each":
		r.readEach(s, at)
	case "branch":
		taken := 0
		for taken < len(s.tests) && !holds(taken) {
			taken++
		}
		goesOn := r.read(s.steps[taken], at)
		for _, other := range slices.Delete(slices.Clone(s.steps), taken, taken+1) {
			other.forget(at.outputs)
		}
		return goesOn
	case "loop":
		return r.readLoop(s, at, func() bool { return at.outputs[s.tests[0]].Exists() && holds(0) })
	case "checked":
		return r.read(s.steps[0], at) && r.read(s.steps[1], at) && (holds(0) || r.resumes(at) && r.read(s, at))
	}
	return true
}

func (r *reader) resumes(at *position) bool {
	if !at.ends {
		r.stops++
	}
	return !at.ends && len(r.log) < endless
}

func (r *reader) readEach(s *sketch, at *position) {
	before := at.latest
	var outputs []state.Value
	for _, item := range r.input.Get("items").Texts() {
		line := position{outputs: maps.Clone(at.outputs), items: at.items + "/" + item, latest: before, ends: s.mayFail}
		r.read(s.steps[0], &line)
		at.latest = slices.Concat(at.latest, line.latest)
		outputs = append(outputs, line.last.Or(state.Null()))
	}
	at.last = state.List(outputs...)
	at.outputs[s.id] = at.last
}

func (r *reader) readLoop(s *sketch, at *position, done func() bool) bool {
	passes := s.passes
	if passes < 0 {
		passes = r.input.Get("passes").Int()
	}
	for range passes {
		if !r.read(s.steps[0], at) {
			return false
		}
		if done() {
			for _, otherwise := range s.steps[1:] {
				otherwise.forget(at.outputs)
			}
			return true
		}
	}
	if len(s.steps) > 1 {
		return r.read(s.steps[1], at)
	}
	return r.resumes(at) && r.readLoop(s, at, done)
}

func TestRandomFlowsRunAsTheyRead(t *testing.T) {
	ran, calls, stops := 0, 0, 0
	for seed := range *flowSeeds {
		g := &sketcher{Rand: rand.New(rand.NewPCG(uint64(seed), 18))}
		flow := g.list(&setting{}, 3)
		input := state.Object().
			With("items", state.Strings([]string{"x", "y"}[:min(g.IntN(6), 2)]...)).
			With("yes", state.Bool(true)).
			With("passes", state.Int(g.IntN(3)))
		answers := &world{seed: seed, calls: map[string]int{}}
		direct := &reader{world: answers, input: input, after: map[string][]string{}}
		end := &position{outputs: map[string]state.Value{}}
		direct.read(flow, end)
		if len(direct.log) >= endless {
			continue
		}
		source := "main = graph('g', input = {'items': [str], 'yes': bool, 'passes': int},\nflow = " +
			flow.source(nil) + ")\n"
		if err := runAsRead(t.Context(), source, direct, end.last); err != nil {
			t.Fatalf("seed %d, input %s: %v\n%s", seed, input, err, source)
		}
		ran++
		calls += len(direct.log)
		stops += direct.stops
	}
	t.Logf("%d flows, %d calls, %d stops", ran, calls, stops)
	if ran < *flowSeeds/2 || stops == 0 {
		t.Error("too few flows came to an end, or none stopped")
	}
}

// runAsRead runs a flow, resuming it whenever it stops, and says how that differs from the direct reading.
func runAsRead(ctx context.Context, source string, direct *reader, result state.Value) error {
	g, findings := starlarkgraph.Load(ctx, "random.star", starlarkgraph.Options{Text: source})
	if g == nil || len(findings.WithoutAdvice()) > 0 {
		return fmt.Errorf("findings:\n%s", findings)
	}
	w := &world{seed: direct.seed, calls: map[string]int{}}
	o := engine.Options{Executor: w, Files: w}
	run, err := engine.Start(ctx, g, engine.Launch{RunID: "random", Input: direct.input}, o)
	resumes := 0
	for ; err == nil && run.Status == engine.Failed && resumes < direct.stops; resumes++ {
		if code := run.Failure.Code; code != engine.CodeFailNode && code != starlarkgraph.CodeLoopRanOut {
			return run.Failure
		}
		err = engine.Resume(ctx, run, engine.Resumption{}, o)
	}
	if err != nil {
		return err
	}
	for i, name := range w.log {
		before, expected := direct.after[name]
		if !expected {
			return fmt.Errorf("the reading has no %s\nit has %q", name, direct.log)
		}
		for _, earlier := range before {
			if !slices.Contains(w.log[:i], earlier) {
				return fmt.Errorf("the %s came before the %s", name, earlier)
			}
		}
	}
	switch got := run.Result().Get("result"); {
	case run.Status != engine.Completed || len(w.log) != len(direct.log) || (resumes == 0) != (direct.stops == 0):
		return fmt.Errorf("%s (%s) after %d calls and %d resumes; the reading has %d calls and %d stops",
			run.Status, run.Summary().Error, len(w.log), resumes, len(direct.log), direct.stops)
	case !state.Equal(got, result):
		return fmt.Errorf("the result is %s, and the last output %s", got, result)
	}
	return nil
}
