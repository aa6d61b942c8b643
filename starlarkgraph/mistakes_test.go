package starlarkgraph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
)

func TestMistakesSayWhereAndWhat(t *testing.T) {
	const before = "a = agent(\"a\", \"Do it\")\n"
	for _, c := range []struct{ line, want string }{
		{`b = agent("b", f"Do {a}")`, "no f-strings"},
		{`b = agent("b", "one" "two")`, "adjacent strings"},
		{`b = agent("b", "x", readOnly = True)`, `did you mean "read_only"`},
		{`b = agent("b", "x", read_only = true)`, "write True or False"},
		{`b = agent("b", "x", max_attempts = 3)`, "retry = retry(max_attempts = ...)"},
		{`b = agent("b", "x", context = thread)`, "write thread()"},
		{`b = agent("b", "x", response = "json")`, `response(format = "json"`},
		{`b = agent("b", "x", reads = [a])`, "node.out"},
		{`b = agent("b")`, "write agent(id, prompt)"},
		{`b = agent("b", "See " + a)`, "node.out"},
		{`b = agent("b", "See %s" % a)`, "node.out"},
		{`b = command("b", ["echo", str(a)])`, "node.out"},
		{`def main(): pass`, "main = build()"},
		{`main = graph("g", a, [])`, "write graph(name, entry)"},
		{`load("@std//patterns.star", "nope")`, "nope not found"},
		{`w = when("ok" == True, END)`, "write eq, ne or includes"},
		{`c = truthy("x") and truthy("y")`, "all_of(a, b)"},
		{`c = not truthy("x")`, "not_(a)"},
		{`c = truthy("x") & truthy("y")`, "all_of(a, b)"},
		{`c = state.ok`, "name it by path"},
		{`c = matches("x", "\d+")`, "raw string"},
		{`e = a >> a`, "write edge(a, b)"},
		{`e = edge([a, a])`, "edge(*nodes)"},
		{`e = edge(START, a)`, "entry = node"},
		{`r = route(a, when(truthy("x"), a), END)`, "default = ..."},
		{`f = for_each("xs", as = "x")`, "as_"},
		{`w = copy("x", from = "y")`, "source = ..."},
		{`import json`, "no import"},
		{`class A: pass`, "no classes"},
		{`def f(x: int): pass`, "no type annotations"},
		{`x = a is None`, "== None"},
		{`x = any(n for n in [])`, "no generator expressions"},
		{`x = {"a", "b"}`, "no set literals"},
		{`x = open("p.md")`, "read_file"},
		{`x = read_file("../p.md")`, "outside the graph's root"},
		{`x = put("x", "x" * (1 << 25))`, "larger than the limit"},
		{`load("main.star", "x")`, "cycle"},
		{`n = call("n", lambda items: items)`, `parameter "items"`},
		{`main = graph("g", entry = [a, agent("a", "Again")])`, "used twice"},
		{`main = graph("g", entry = a, edges = [(a, a)])`, "want edge(a, b)"},
		{`g = graph("g", entry = a)`, "main = g"},
	} {
		g, findings := load(t, before+c.line+"\n")
		told := func(d ir.Diagnostic) bool { return d.Line == 2 && strings.Contains(d.Message, c.want) }
		if g != nil || !slices.ContainsFunc(findings, told) {
			t.Errorf("%s\nwant %q on line 2, got\n%s", c.line, c.want, findings)
		}
	}
}

func TestFindingsPointAtTheKeywordAndTheCaller(t *testing.T) {
	_, findings := load(t, "load(\"./lib.star\", \"step\")\nmain = graph(\"g\", entry = step(\"a\"))",
		"lib.star", "def step(id):\n    return agent(id, \"x\",\n        thinking = \"hgih\")")
	d := findings[0]
	if got := fmt.Sprint(d.File, ":", d.Line, ":", d.Column); got != "lib.star:3:9" || len(d.Notes) != 1 ||
		d.Notes[0].Line != 2 {
		t.Error(findings)
	}
}

func TestFlowsThatWouldWasteWorkAreWarnedOf(t *testing.T) {
	const before = `a = agent("a", "x", read_only = True, returns = {"ok": bool, "files": [str]})` + "\n"
	for _, c := range []struct{ step, want string }{
		{`loop(agent("b", "y"), until = a.out.ok, at_most = 3)`, "no step of the loop changes"},
		{`each("e", a.out.files, lambda file: agent("b", "{file}", read_only = True))`, "no step uses file"},
		{`each("e", a.out.files, lambda _: agent("b", "Vote", read_only = True))`, ""},
		{`each("e", a.out.files, lambda file: agent("b", "{{e_item}}", read_only = True))`, ""},
	} {
		g, findings := load(t, before+`main = graph("g", flow = [a, `+c.step+"])\n")
		findings = slices.DeleteFunc(findings, func(d ir.Diagnostic) bool { return !strings.HasPrefix(d.Code, "STAR") })
		told := len(findings) == 1 && findings[0].Line == 2 && strings.Contains(findings[0].Message, c.want)
		if g == nil || c.want == "" && len(findings) > 0 || c.want != "" && !told {
			t.Errorf("%s\nwant %q on line 2, got\n%s", c.step, c.want, findings)
		}
	}
}
