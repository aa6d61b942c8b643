package starlarkgraph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

const everyField = `
def count(items):
    return len(items)

def common(id):
    return dict(description = "d", title = "t", hidden = True, reads = ["r"], output = id, idempotent = True,
                retry = retry(2, backoff_ms = 1.5, backoff_multiplier = 3),
                    on_error = on_error("route", END, output = "why", unset_output = True, also = ["PROVIDER_BUSY"]),
                limits = limits(timeout_ms = 1, max_turns = 2, max_tokens = 3, max_cost_usd = 0.5,
                    max_prompt_bytes = 4))

each = for_each("xs", as_ = "x", max_items = 5, max_concurrency = 1, max_failures = 2)
copied = workspace("keep", scope = ["src"], output = "patch")
a = agent("a", "p", system_prompt = "s", purpose = "reviewer", model = "m", thinking = "low",
          tools = ["read"], read_only = True, cache = True, fallback_models = ["n"], images = ["{{shot}}"],
          cwd = "c", load_extensions = False, load_skills = True,
              load_prompt_templates = True, include_context_files = False,
          context = shared("talk", max_messages = 1, max_prompt_bytes = 2,
              max_message_bytes = 3, max_stored_messages = 4, capture = "none"),
          response = response("json", schema = {"type": "object"}, max_bytes = 9, store_output = True,
              storage = "artifact",
                              media_type = "a/b", preview_bytes = 1),
          for_each = each, workspace = copied, **common("a"))
b = assign("b", put("p", None, mode = "overwrite"), render("q", "t"), copy("r", source = "p", optional = True),
          unset("s"), **common("b"))
c = human("c", "p", kind = "select", options = ("x", "y"), pause = True, for_each = each, **common("c"))
d = command("d", ["ls"], stdin = "i", env = {"A": "1"}, cwd = "c", allow_failure = True, read_only = True,
          response = response(),
            for_each = each, workspace = copied, **common("d"))
e = call("e", count, args = {"items": "xs"}, for_each = each, **common("e"))
inner = graph("inner", schedule = "ready", result = result(value = "outputs.t"),
              entry = [call("go", "lookup"), agent("t", "p", context = thread("key"))])
f = subgraph("f", inner, input = {"k": "xs"}, for_each = each, workspace = copied, **common("f"))
g = stop("g", "m", code = "C", resume_at = a, description = "d", title = "t", hidden = False)

main = graph(
    "all", schema_url = "s.json", description = "d", entry = a, input_schema = True, initial_state = {"xs": []},
    edges = [edge(a, [b, c], d, wait = "active")],
    routes = [route(d, when(all_of(exists("p"), any_of(not_(gte("q", 1)))), [e, f]), when(exists("q"), g),
        when({"path": "p", "op": "lt", "valuePath": "q"}, END),
        default = END)],
    reducers = {"n": "sum"},
    limits = limits(max_steps = 1, max_node_runs = 2, max_concurrency = 3, max_cost_usd = 4,
        max_tokens = 5, timeout_ms = 6,
                    max_state_bytes = 7, max_prompt_bytes = 8),
    state_policy = state_policy({"p": {"maxBytes": 9, "accumulates": True}}),
    policy = policy(allow_non_interactive = True, allow_non_interactive_mutations = True, confirm_project_graph = False,
                    confirm_mutating_nodes = False),
    result = result(["a"], fail_if = truthy("a"), allow_gaps = True, include_state = True, max_bytes = 10),
)
`

// A field that is added to the schema fails this test until it is written above.
func TestEveryFieldCanBeWritten(t *testing.T) {
	doc := mustLoad(t, everyField).Doc
	schema := state.MustParse(string(ir.JSONSchema()))
	defs := schema.Get("$defs").With("#", schema)
	written := map[string]bool{}
	var walk func(v, shape state.Value, name string)
	walk = func(v, shape state.Value, name string) {
		if ref := shape.Get("else").Or(shape).Get("$ref").Text(); ref != "" {
			name = strings.TrimPrefix(ref, "#/$defs/")
			if name == "node" {
				written["node.type"] = true
				name = v.Get("type").Text() + "Node"
			}
			shape = defs.Get(name)
		}
		for _, item := range v.Items() {
			walk(item, shape.Get("items"), "")
		}
		for key, member := range v.Members() {
			written[name+"."+key] = true
			walk(member, shape.Get("properties").Get(key).Or(shape.Get("additionalProperties")), "")
		}
	}
	walk(doc, schema, "#")
	for name, def := range defs.Members() {
		for field := range def.Get("properties").Members() {
			if !written[name+"."+field] {
				t.Errorf("%s.%s is not written", name, field)
			}
		}
	}
	roundTrip(t, t.TempDir(), doc)
}

func TestConstructorsWriteExactlyWhatIsGiven(t *testing.T) {
	for _, c := range [][3]string{
		{
			`entry = command("n", ["ls", "{{x}}"], allow_failure = True, cwd = None)`,
			"nodes.n",
			`{"type":"command","argv":["ls","{{x}}"],"allowFailure":true}`,
		},
		{`entry = call("n", "lookup")`, "nodes.n", `{"type":"call","function":"lookup"}`},
		{
			`entry = call("n", lambda x: x, args = {"x": "y"})`,
			"nodes.n",
			`{"type":"call","source":"n = lambda x: x\n","args":{"x":"y"}}`,
		},
		{
			`entry = subgraph("n", graph("in", entry = [a]))`,
			"nodes.n.graph",
			`{"schemaVersion":2,"name":"in","entry":["a"],"nodes":{"a":{"type":"human","prompt":"x"}}}`,
		},
		{`entry = human("n", "x", for_each = for_each("xs", as_ = "x"))`, "nodes.n.forEach", `{"path":"xs","as":"x"}`},
		{`entry = agent("n", "x", workspace = workspace("publish"))`, "nodes.n.workspace", `{"mode":"publish"}`},
		{
			`entry = assign("n", [put("x", None), [unset("y")]])`,
			"nodes.n.assign",
			`[{"path":"x","value":null},{"path":"y","mode":"unset"}]`,
		},
		{
			`entry = a, edges = edge(a, [a, "b"], END, wait = "active")`,
			"edges",
			`[{"from":"a","to":["a","b"]},{"from":["a","b"],"to":"__end__","wait":"active"}]`,
		},
		{
			`entry = a, initial_state = {"s": struct(r = range(2), t = (1 << 70,))}`,
			"initialState",
			`{"s":{"r":[0,1],"t":[1180591620717411303424]}}`,
		},
		{`entry = a, description = a.id + " " + a.output`, "description", `"a outputs.a"`},
	} {
		dir := write(t, "main.star", "a = human('a', 'x')\nmain = graph('g', "+c[0]+")")
		draft := starlarkgraph.Evaluate(t.Context(), "main.star", starlarkgraph.Options{Dir: dir})
		if got := draft.Doc.Lookup(strings.Split(c[1], ".")).String(); got != c[2] {
			t.Errorf("%s\ngot  %s\nwant %s\n%s", c[0], got, c[2], draft.Diagnostics)
		}
	}
}

func TestWhatIsBuiltAndNotUsedIsAWarning(t *testing.T) {
	g, findings := load(t, `load("lib.star", "step")
a = agent("a", "x", on_error = on_error("route", agent("handler", "x")))
forgotten = agent("forgotten", "x")
edge(a, forgotten)
route(a, when(truthy("input.x"), END))
step("made")
main = graph("g", entry = a, nodes = [agent("listed", "x")], edges = [edge(a, "listed")])`,
		"lib.star", "spare = agent('spare', 'x')\ndef step(id):\n    return agent(id, 'x')")
	var got []string
	for _, d := range findings {
		if strings.HasPrefix(d.Code, "UNUSED") {
			got = append(got, fmt.Sprint(d.File, ":", d.Line, " ", d.Code))
		}
	}
	if want := []string{
		"lib.star:3 UNUSED_NODE",
		"main.star:3 UNUSED_NODE",
		"main.star:4 UNUSED_EDGE",
		"main.star:5 UNUSED_EDGE",
	}; g == nil || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q\n%s", got, want, findings)
	}
}

func TestANodeNamedOnlyByItsIDIsExplained(t *testing.T) {
	g, findings := load(t,
		"a = agent('a', 'x')\nb = agent('b', 'x')\nmain = graph('g', entry = a, edges = [edge(a, 'b')])")
	if got := findings.String(); g != nil || !strings.Contains(got, "UNKNOWN_TARGET") ||
		!strings.Contains(got, "add it to nodes") {
		t.Error(got)
	}
}
