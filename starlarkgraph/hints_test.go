package starlarkgraph

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each line is one that a Python programmer might write, and the advice that it
// should get. Every habit must be among them.
func TestEveryHabitGetsItsAdvice(t *testing.T) {
	const before = "a = agent(\"a\", \"Do it\"); g = graph(\"g\", entry = a); load(\"lib.star\", \"ITEMS\")\n"
	dir := t.TempDir()
	save := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("lib.star", "ITEMS = []")
	var messages []string
	for _, c := range [][2]string{
		{`x = f"Do {a}"`, "no f-strings"},
		{`x = agent("b", f'Do {a}')`, "no f-strings"},
		{`x = "\d+"`, "raw string"},
		{`print "hello"`, "print is a function"},
		{`assert a, "why"`, "no assert"},
		{`assert a`, "no assert"},
		{`x = ("one" "two")`, "adjacent strings"},
		{`import json`, "no import"},
		{`from langgraph import graph`, "no import"},
		{`class A: pass`, "no classes"},
		{`try: pass`, "no exceptions"},
		{`raise ValueError("x")`, "no exceptions"},
		{`with open("x") as f: pass`, "no with"},
		{`global x`, "cannot rebind"},
		{`del a`, "no del"},
		{`async def f(): pass`, "no coroutines"},
		{`@tool`, "no decorators"},
		{`x = for_each("xs", as = "x")`, "as_"},
		{`x = for_each("xs", as="x")`, "as_"},
		{`x = copy("x", from="y")`, "source = ..."},
		{`x = route(a, else=END)`, "default = ..."},
		{`x = dict(not=1)`, "not_(condition)"},
		{`x = a is None`, "== None"},
		{`x = a is not None`, "== None"},
		{`x = any(n for n in [])`, "no generator"},
		{`x = 2 ** 8`, "math.pow"},
		{`x = [*ITEMS, 1]`, "unpack only in a call"},
		{`x = {**{}, "a": 1}`, "unpack only in a call"},
		{`def f(x: int): pass`, "no type annotations"},
		{`def f(x) -> int: pass`, "no type annotations"},
		{`x: int = 1`, "no type annotations"},
		{`x = 1 < 2 < 3`, "do not chain"},
		{`x = {"a", "b"}`, "no set literals"},
		{`x = "one`, "does not end on its line"},
		{`x = agent("b", "x"),`, "ends in a comma"},
		{`x = truthy(a.output.ok)`, `node.out.key`},
		{`// note`, "starts with #"},
		{`x = truthy("a") && truthy("b")`, "all_of(a, b)"},
		{`x = truthy("a") || truthy("b")`, "all_of(a, b)"},
		{`x = “one”`, "curly quote"},
		{`x = [a a]`, "comma missing"},
		{`x = agent("b", "x" output = "y")`, "comma missing"},
		{`x = true`, "True or False"},
		{`x = null`, "write None"},
		{`x = state["ok"]`, "name it by path"},
		{`x = agent("b", "x", returns = list[str])`, "the type [str]"},
		{`x = edge(START, a)`, "entry = node"},
		{`x = edge(a, end)`, "write END"},
		{`x = StateGraph(dict)`, "write main = graph"},
		{`x = open("p.md")`, "read_file"},
		{`x = os.environ["KEY"]`, "no clock"},
		{`x = re.compile("x")`, "matches(path, pattern)"},
		{`x = isinstance(a, str)`, "type(x)"},
		{`x = map(str, [])`, "for x in items"},
		{`x = round(1.5)`, "math.round"},
		{`x = textwrap.dedent("x")`, "at the margin"},
		{`if __name__ == "__main__": pass`, "the global main"},
		{`x = edge(a, later)`, "its id as a string"},
		{`x = edge(a, later); later = a`, "its id as a string"},
		{`x = (lambda: later)(); later = a`, "define it above"},
		{`x = a >> a`, "edge(a, b)"},
		{`x = [a] | a`, "edge(a, b)"},
		{`x = truthy("a") | truthy("b")`, "any_of(a, b)"},
		{`x = ~truthy("a")`, "not_(a)"},
		{`x = "See " + a`, "node.out"},
		{`x = "See %s" % later.out`, "write OUT.id"},
		{`x = [f for f in INPUT.files]`, "each(id, list, function)"},
		{`x = len(INPUT.files)`, "no value until the graph runs"},
		{`x = "%d" % INPUT.count`, "format it with %s"},
		{`x = "n" + 1`, "str(x)"},
		{`x = [] + edge(a, a)`, "put it in a list"},
		{`x = "score" > 3`, "gt(path, value)"},
		{`result = agent("r", "x"); x = result(paths = [])`, "rename the variable"},
		{`g.add_edge(a, a)`, "made whole"},
		{`a.output = "x"`, "pass the value as a keyword"},
		{`x = {}.name`, `value["key"]`},
		{`x = json.dumps({})`, "json.encode"},
		{`[].sort()`, "sorted(items)"},
		{`x = [c for c in "abc"]`, "codepoints"},
		{`x = '{"a": 1} {n}'.format(n = 1)`, "every brace"},
		{`x = "100% of %s" % 1`, "%% for a percent"},
		{`x = "%.2f" % 1.0`, "no width"},
		{`f = lambda: f(); f()`, "no recursion"},
		{`ITEMS.append(1)`, "copy with list(x)"},
	} {
		save("main.star", before+c[0]+"\nmain = g\n")
		_, findings := Load(t.Context(), "main.star", Options{Dir: dir})
		if len(findings) == 0 || findings[0].Line != 2 || !strings.Contains(findings[0].Message, c[1]) {
			t.Errorf("%s\nwant %q on line 2, got\n%s", c[0], c[1], findings)
			continue
		}
		messages = append(messages, findings[0].Message)
	}
	for _, h := range slices.Concat(syntaxHabits, otherHabits) {
		if !slices.ContainsFunc(messages, func(m string) bool { return strings.HasSuffix(m, h.advice) }) {
			t.Errorf("nothing got the advice %q", h.advice)
		}
	}
}
