package starlarkgraph_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bazelbuild/buildtools/build"
	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// ordered spells what the hash leaves out and a run can tell: the order of
// nodes, and of the keys in the author's data.
func ordered(v state.Value) (parts []string) {
	for _, item := range v.Items() {
		parts = append(parts, ordered(item)...)
	}
	for _, key := range []string{
		"initialState", "inputSchema", "reducers", "value", "schema", "env", "args", "input", "paths",
	} {
		if v.Get(key).Exists() {
			parts = append(parts, v.Get(key).String())
		}
	}
	for id, node := range v.Get("nodes").Members() {
		parts = append(append(parts, id), ordered(node)...)
	}
	for _, key := range []string{
		"graph", "assign", "response", "edges", "routes", "cases", "when", "all", "any", "not", "statePolicy",
	} {
		if v.Get(key).Exists() {
			parts = append(parts, ordered(v.Get(key))...)
		}
	}
	return parts
}

// roundTrip decompiles doc into dir, and checks what that compiles to.
func roundTrip(t rapid.TB, dir string, doc state.Value) string {
	t.Helper()
	text, err := starlarkgraph.Decompile(doc)
	if err != nil {
		t.Fatalf("%v\n%s", err, doc)
	}
	if err := os.WriteFile(filepath.Join(dir, "main.star"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	draft := starlarkgraph.Evaluate(context.Background(), "main.star", starlarkgraph.Options{Dir: dir})
	if len(draft.Diagnostics) > 0 {
		t.Fatalf("%s\n%.5000s", draft.Diagnostics, text)
	}
	if draft.Doc.Hash() != doc.Hash() || fmt.Sprint(ordered(draft.Doc)) != fmt.Sprint(ordered(doc)) {
		t.Fatalf("got  %.5000s\nwant %.5000s\n%.5000s", draft.Doc, doc, text)
	}
	return text
}

func TestDecompileGivesBackWhatAPersonWrote(t *testing.T) {
	const want = `def double(n):
    return 2 * n

def each_graph():
    lint = command("lint", ["lint", "{{input.file}}"], read_only = True)

    return graph("one", entry = lint)

draft = agent(
    "draft",
    """\
Write about "{{input.task}}", café style. This line is wider than the page, and so it goes on \
after a backslash.
Keep the space here:\x20
""",
    on_error = on_error(strategy = "route", to = "give-up"),
)

result_node = call("result", double, args = {"n": "input.n"})
each_node = subgraph("each", each_graph(), for_each = for_each("input.files", as_ = "file"))
give_up = assign("give-up", put("note", {"z": None, "a": 'say "no"'}), unset("draft"))

main = graph(
    "tidy",
    entry = draft,
    nodes = [give_up],
    edges = [edge(draft, [result_node], each_node)],
    routes = [route(each_node, when(matches("note", r"\d+"), END), default = draft)],
    limits = limits(max_steps = 8),
)
`
	got := roundTrip(t, t.TempDir(), mustLoad(t, want).Doc)
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	file, err := build.ParseDefault("main.star", []byte(got))
	if err != nil || string(build.FormatWithoutRewriting(file)) != got {
		t.Errorf("buildifier would change it: %v", err)
	}
}

func TestDecompileRefusesAnInvalidGraph(t *testing.T) {
	_, err := starlarkgraph.Decompile(state.MustParse(`{"schemaVersion": 2, "name": "g", "entry": "a", ` +
		`"nodes": {"a": {"type": "agent", "promt": "x"}}}`))
	if err == nil || !strings.Contains(err.Error(), "promt") {
		t.Error(err)
	}
}

func TestDecompileConformanceGraphs(t *testing.T) {
	dir := t.TempDir()
	valid := 0
	for _, name := range []string{"validate.jsonl", "run.jsonl"} {
		data, err := os.ReadFile("../testdata/conformance/" + name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			if g, _ := ir.Compile(state.MustParse(line).Get("graph"), nil); g != nil {
				roundTrip(t, dir, g.Doc)
				valid++
			}
		}
	}
	if valid < 100 {
		t.Errorf("only %d graphs are valid", valid)
	}
}

func TestDecompileAtTheLimits(t *testing.T) {
	const node = `{"type": "human", "prompt": "x"}`
	graph := func(node, rest string) string {
		return `{"schemaVersion": 2, "name": "g", "entry": "a", "nodes": {"a": ` + node + `}` + rest + `}`
	}
	nest := func(open, inner, end string, n int) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
	}
	many := func(item string) string { return "[" + strings.Repeat(item+",", 299) + item + "]" }
	routed := func(cases string) string {
		return graph(node, `, "routes": [{"from": "a", "default": "a", "cases": `+cases+`}]`)
	}
	const test = `{"path": "x", "op": "exists"}`
	subgraphs := graph(node, "")
	for range 84 {
		subgraphs = graph(`{"type": "graph", "graph": `+subgraphs+`}`, "")
	}
	for name, text := range map[string]string{
		"deep lists":      graph(node, `, "initialState": {"x": `+nest("[", "", "]", state.MaxDepth-2)+`}`),
		"deep objects":    graph(node, `, "initialState": `+nest(`{"x":`, "-1", "}", state.MaxDepth-1)),
		"deep conditions": routed(`[{"to": "a", "when": ` + nest(`{"not":`, test, "}", state.MaxDepth-6) + `}]`),
		"deep subgraphs":  subgraphs,
		"many writes": graph(`{"type": "set", "description": "d", "assign": `+many(`{"path": "x", "value": 1}`)+`}`,
			""),
		"many cases": routed(many(`{"to": "a", "when": ` + test + `}`)),
		"many terms": routed(`[{"to": "a", "when": {"any": ` + many(test) + `}}]`),
		"long chain": graph(node, `, "edges": `+many(`{"from": "a", "to": "a"}`)),
	} {
		t.Run(name, func(t *testing.T) { roundTrip(t, t.TempDir(), state.MustParse(text)) })
	}
}

func TestDecompileAnyGraph(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, dir, drawer{t}.graph(2)) })
}

func TestDecompileAnyData(t *testing.T) {
	dir := t.TempDir()
	base := state.MustParse(`{"schemaVersion": 2, "name": "g", "entry": "a", "nodes": {"a": {"type": "human", ` +
		`"prompt": "x"}}}`)
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		roundTrip(t, dir,
			base.With("initialState",
				state.Object().With("x", d.list(20, 20, func() state.Value { return d.data(2) }))))
	})
}

// A drawer draws valid graphs that are awkward to spell.
type drawer struct{ t *rapid.T }

func (d drawer) upTo(n int) int { return rapid.IntRange(0, n).Draw(d.t, "n") }

func (d drawer) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(d.t, "choice")
}

func (d drawer) text() string {
	var b strings.Builder
	for range d.upTo(8) {
		b.WriteString(d.pick("", `"`, `""`, `"""`, "'", `\`, `\n`, "\n", "\r", "\r\n", " ", " \n", "\t", "\x00", "\x1b",
			"\x7f", "\u0085", "\u2028",
			"\ufeff", "\ufffd", "é", "🙂", "\U000e0001", "%s", "#", "{{input.task}}", strings.Repeat("some words ", 9)))
		b.WriteString(strings.ReplaceAll(rapid.StringN(0, d.upTo(1), -1).Draw(d.t, "rune"), "{", ""))
	}
	return b.String()
}

func (d drawer) list(least, most int, item func() state.Value) state.Value {
	items := make([]state.Value, least+d.upTo(most-least))
	for i := range items {
		items[i] = item()
	}
	return state.List(items...)
}

func (d drawer) data(depth int) state.Value {
	kind := d.upTo(3 + 2*min(depth, 1))
	switch kind {
	case 0, 1:
		return state.String(d.text())
	case 2:
		return state.MustParse(d.pick("null", "true", "false", "0", "-0.0", "1.0", "-7", "1e21", "1e20", "-1.5e-7",
			"5e-324", "1.7976931348623157e308",
			"9007199254740993", "-9223372036854775808", "-123456789012345678901234567890"))
	case 3:
		v, _ := state.Float(rapid.Float64().Draw(d.t, "float"))
		return v.Or(state.Null())
	case 4:
		return d.list(0, 3, func() state.Value { return d.data(depth - 1) })
	}
	object := state.Object()
	for range d.upTo(3) {
		object = object.With(d.pick("z", "a", "10", "2", "type", "cases", "__proto__", d.text()), d.data(depth-1))
	}
	return object
}

// some adds to v some of the members of each object.
func (d drawer) some(v state.Value, objects ...string) state.Value {
	for _, object := range objects {
		for key, member := range state.MustParse(object).Members() {
			if d.upTo(2) == 0 {
				v = v.With(key, member)
			}
		}
	}
	return v
}

func (d drawer) condition(depth int) state.Value {
	inner := func() state.Value { return d.condition(depth - 1) }
	switch d.upTo(2 * min(depth, 1)) {
	case 1:
		return state.Object().With("not", inner())
	case 2:
		return state.Object().With(d.pick("all", "any"), d.list(1, 3, inner))
	}
	if d.upTo(2) == 0 {
		return d.some(state.MustParse(`{"op": "`+d.pick("exists", "truthy")+`", "path": "x"}`), `{"value": null}`)
	}
	return state.MustParse(`{"path": "x.y", "op": "`+d.pick("eq", "ne", "gt", "gte", "lt", "lte", "includes")+
		`"}`).With("value", d.data(1))
}

func (d drawer) node(depth int, ids func() state.Value) state.Value {
	var n state.Value
	prompt := state.String("Do " + d.text())
	switch d.upTo(4 + min(depth, 1)) {
	case 0:
		n = d.some(state.MustParse(`{"type": "agent"}`).With("prompt", prompt),
			`{"tools": [], "readOnly": false, "context": {}, "response": {}}`,
			`{"context": {"maxMessages": 3, "mode": "shared"}, "response": {"schema": true}}`,
			`{"context": {"mode": "isolated"}}`)
	case 1:
		n = state.MustParse(`{"type": "set"}`).With("assign", d.list(1, 3, func() state.Value {
			return state.MustParse(d.pick(`{"from": "y", "path": "x"}`,
				`{"path": "x", "mode": "unset"}`, `{"path": "x", "template": ""}`,
				`{"mode": "overwrite", "path": "x", "value": `+d.data(2).String()+`}`))
		}))
	case 2:
		n = d.some(state.MustParse(`{"type": "human"}`).With("prompt", prompt),
			`{"pause": false, "forEach": {"as": "x", "path": "xs"}}`)
	case 3:
		n = d.some(state.MustParse(`{"type": "command"}`).With("argv", state.Strings("ls", d.text())),
			`{"env": {"Z": "", "A": "1"}, "stdin": "", "workspace": {"mode": "keep"}}`)
	case 4:
		source := d.pick("def f(n):\n    return n\n",
			"def f(n = 1):\n    return [n]\n",
			"def f(n): return n", "def f(n):\r\n  return n\r\n", "def agent():\n    return 1\n",
			"def a(n):\n    return len(n)\n\ndef b(n = None):\n    return a(n)\n",
			"N = 2\n\nf = lambda n: N\n", "def main():\n    return 1\n", "def a_graph():\n    return END\n",
			"def g():\n    return 1  # one\n",
			"def g():\n    return 1\n    # more\n", "def h(n = fail('ran')):\n    pass\n", "not Starlark"+d.text())
		n = d.some(state.MustParse(`{"type": "call"}`).With(d.pick("source", "source", "function"),
			state.String(source)), `{"args": {"n": "x"}}`)
	default:
		n = d.some(state.MustParse(`{"type": "graph"}`).With("graph", d.graph(depth-1)),
			`{"input": {"z": "x", "a": "y"}}`)
	}
	if d.upTo(3) == 0 {
		n = n.With("onError", state.MustParse(`{"strategy": "route", "output": "why"}`).With("to", ids()))
	}
	return d.some(n.With("output", state.String("out")),
		`{"description": "", "reads": [], "retry": {"backoffMs": 0.5}, "limits": {"maxTurns": 2}}`)
}

func (d drawer) graph(depth int) state.Value {
	nodes := state.Object()
	for range 1 + d.upTo(5) {
		nodes = nodes.With(d.pick("a", "b", "f", "a-b", "a_b", "a_b_2", "a.b", "a_graph", "main", "graph", "graph_node",
			"END", "len", "None", "for", "class", "load",
			"1", "10", "é", "日本", "_", "-", "id"+d.text()), state.Null())
	}
	id := func() state.Value { return state.String(d.pick(nodes.Keys()...)) }
	ids := func() state.Value {
		if d.upTo(1) == 0 {
			return id()
		}
		return d.list(1, 3, id)
	}
	targets := func() state.Value {
		if d.upTo(4) == 0 {
			return state.MustParse(d.pick(`"__end__"`, `["__end__"]`))
		}
		return ids()
	}
	g := d.some(state.MustParse(`{"schemaVersion": 2, "name": "g"}`).With("entry", ids()),
		`{"$schema": "s.json", "description": "", "edges": [], "routes": [], "limits": {},
		"inputSchema": {"type": "object", "properties": {"z": {}, "a": {}}}, "reducers": {"z": "sum",
			"a": "merge"}, "statePolicy": {"paths": {"x": {"maxBytes": 9}}},
		"policy": {"allowNonInteractive": false}, "result": {"paths": []}}`).With("initialState",
		state.Object().With("x", d.data(2)))
	from := ids()
	for _, name := range nodes.Keys() {
		nodes = nodes.With(name, d.node(depth, targets))
		switch d.upTo(3) {
		case 0:
			route := state.Object().With("from", state.String(name)).With("cases", d.list(1, 2, func() state.Value {
				return state.Object().With("to", targets()).With("when", d.condition(2))
			}))
			field := d.pick("edges", "routes")
			g = g.With(field, g.Get(field).Append(d.some(route, `{"default": `+targets().String()+`}`)))
		case 1, 2:
			to := ids()
			g = g.With("edges",
				g.Get("edges").Append(d.some(state.Object().With("from", from).With("to", to), `{"wait": "active"}`)))
			from = to
		}
	}
	return g.With("nodes", nodes)
}
