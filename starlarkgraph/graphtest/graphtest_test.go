package graphtest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
)

// A plainFile is plain Starlark whose graphs are the JSON files in testdata.
type plainFile string

func (f plainFile) Exec(_ context.Context, predeclared starlark.StringDict) (starlark.StringDict, ir.Diagnostics) {
	globals, err := starlark.ExecFileOptions(&syntax.FileOptions{}, &starlark.Thread{}, "a_test.star", string(f), predeclared)
	return globals, diagnose(err)
}

func (plainFile) Call(_ context.Context, fn starlark.Callable) (output string, failure ir.Diagnostics) {
	_, err := starlark.Call(&starlark.Thread{Print: func(_ *starlark.Thread, text string) { output += text + "\n" }}, fn, nil, nil)
	return output, diagnose(err)
}

func diagnose(err error) ir.Diagnostics {
	if err == nil {
		return nil
	}
	d := ir.Diagnostic{Level: ir.Error, Code: "TEST", Message: err.Error()}
	if e, ok := errors.AsType[*starlark.EvalError](err); ok && len(e.CallStack) > 1 {
		at := e.CallStack.At(1).Pos
		d.Position = ir.Position{File: at.Filename(), Line: int(at.Line), Column: int(at.Col)}
	}
	return ir.Diagnostics{d}
}

func (plainFile) Graph(v starlark.Value) (*ir.Graph, ir.Diagnostics) {
	name, _ := starlark.AsString(v)
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		return nil, diagnose(err)
	}
	return ir.Load(name, strings.NewReader(string(data)))
}

func (plainFile) ToJSON(v starlark.Value) (state.Value, error) {
	text, err := starlark.Call(&starlark.Thread{}, json.Module.Members["encode"], starlark.Tuple{v}, nil)
	if err != nil {
		return state.Value{}, err
	}
	return state.Parse([]byte(text.(starlark.String)))
}

func (plainFile) FromJSON(v state.Value) starlark.Value {
	data, _ := starlark.Call(&starlark.Thread{}, json.Module.Members["decode"], starlark.Tuple{starlark.String(v.String())}, nil)
	return data
}

const preamble = `
REPLIES = {"scout": {"json": ["a", "b"], "tokens": 7, "costUsd": 0.5}, "read": "fine", "lint": {"exitCode": 0}}
def go(replies = {}, answers = {"ask": True}, **more):
    return rehearse("review.json", {"task": "T"}, REPLIES | replies, answers, **more)
`

func run(t testing.TB, source string, o graphtest.Options) graphtest.Report {
	return graphtest.Run(t.Context(), "a_test.star", plainFile(preamble+source), o)
}

func TestWhatARunShows(t *testing.T) {
	report := run(t, `
def test_all():
    r = go({"each[1]/read": "odd"}, {"ask": [False, True]})
    assert.eq(r.path, ["scout", "each", "ask", "scout", "each", "ask"])
    assert.eq(r.path_in("each[0]"), ["read", "lint"])
    assert.eq(r.prompts("read"), ["Read a", "Read a", "Read b", "Read b"])
    assert.eq(r.prompts("each[1]/read"), ["Read b", "Read b"])
    assert.eq(r.prompts("ask"), ["Is T done?"] * 2)
    assert.contains(r.system_prompts("scout")[0], "read-only")
    assert.eq(r.argv("each/lint")[-1], ["lint", "b"])
    assert.eq(r.result, {"notes": [{"result": "fine"}, {"result": "odd"}]})
    assert.eq([r.get("files.1"), r.state["ok"], r.cost_usd, r.tokens, r.error], ["b", True, 1, 14, None])
def test_gate():
    assert.eq(go(answers = {}, status = "interrupted").gates, ["ask"])
def test_nothing_waits():
    r = go({"scout": {"text": "[]", "delayMs": 9000000}})
    assert.eq([r.get("errors.scout.code"), r.get("errors.scout.attempts"), r.warnings], ["NODE_TIMEOUT", 2, ["HANDLED_FAILURES"]])
def test_failure():
    assert.eq(go({"lint": {"exitCode": 1}}, status = None).error_code, "COMMAND_FAILED")
    assert.fails(lambda: go({"raed": "x"}), 'did you mean "read"?')
    assert.eq(warnings("review.json"), [])
`, graphtest.Options{})
	if got, want := report.Text(false), "review: the tests reach every node and route case.\n4 tests, all passed\n"; got != want {
		t.Error(got)
	}
}

func TestFailures(t *testing.T) {
	for line, want := range map[string]string{
		`assert.eq(1, 2, msg = "count")`:                    "count: got 1, want 2",
		`assert.eq({"a": [1, {"b": 2}]}, {"a": [1.0, {}]})`: "differ\n" + `at ["a"][1]["b"]: got 2, want nothing` + "\ngot ",
		`assert.eq({}, {"a": None})`:                        `at ["a"]: got nothing, want None`,
		`assert.eq([1, 2, 3], [2, 3])`:                      "at [0]: got 1, want 2\ngot ",
		`assert.eq("a\nb", "a\nc")`:                         " a\n-c\n+b",
		`assert.ne(1, 1)`:                                   "got 1, want it != 1",
		`assert.lt(2, 2)`:                                   "want it < 2",
		`assert.gte(1, "a")`:                                "assert.gte: int >= string",
		`assert.true([])`:                                   "got [], want a true value",
		`assert.false(1)`:                                   "want a false value",
		`assert.contains("a\nb", "c")`:                      "\"c\" is not in this text:\na\nb",
		`assert.lacks([1], 1)`:                              "1 is in [1]",
		`assert.fails(lambda: 1, "x")`:                      "got no error",
		`assert.fails(lambda: 1 // 0, "x y")`:               "division by zero",
		`go({"lint": {"exitCode": 1}})`:                     "the run failed: ",
		`go(status = "failed")`:                             "the run completed; want it failed",
		`go(status = "done")`:                               `got "done" for status`,
		`go(answers = {})`:                                  `the answers have none for "ask"`,
		`go(answers = {"aks": True})`:                       `did you mean "ask"?`,
		`go(answers = {"ask": []})`:                         "is empty",
		`go(answers = {"ask": "maybe"})`:                    "takes yes or no",
		`rehearse("review.json")`:                           `no entry for "scout"`, // though onError handles it
		`rehearse("absent.json")`:                           "the graph is not valid",
		`rehearse(())`:                                      "got a tuple",
		`go().get("notes.0.text")`:                          "state.notes.0 holds result",
		`go().prompts("scuot")`:                             `did you mean "scout"?`,
		`go().argv("scout")`:                                "no command node",
		`go().path_in("each")`:                              `as in "each[0]"`,
		`go().path_in("ask")`:                               "no subgraph ran",
	} {
		report := run(t, "def test_it():\n    "+line, graphtest.Options{})
		if text := strings.NewReplacer("\n    ", "\n", " [TEST]", "").Replace(report.Text(false)); report.Failures() != 1 || !strings.Contains(text, want) {
			t.Errorf("%s\ngave %s\nwant %s", line, text, want)
		}
	}
}

func TestReport(t *testing.T) {
	source := "def test_z():\n    go({\"scout\": \"[]\"})\ndef test_a():\n    print(\"seen\")\n    assert.eq(1, 2)\ndef test_other():\n    fail()\n"
	report := run(t, source, graphtest.Options{Match: regexp.MustCompile("_.$")})
	const want = `ok   test_z (a_test.star)
FAIL test_a (a_test.star)
seen
a_test.star:9:14: error: got 1, want 2 [TEST]

review: the tests reach 4 of 8 nodes and route cases. Not reached:
  scout: the error route
  each/read
  each/lint
  ask: the default
2 tests, 1 failed
`
	if got := report.Text(true); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	merged := graphtest.Merge(report.Coverage, run(t, "def test_it():\n    go()", graphtest.Options{}).Coverage...)
	if len(merged) != 1 || len(merged[0].Missed()) != 2 {
		t.Errorf("merged: %+v", merged)
	}
	if broken := run(t, "def test_it(:", graphtest.Options{}); broken.Failures() != 1 {
		t.Errorf("a file that does not load: %+v", broken)
	}
}

func BenchmarkThousandTests(b *testing.B) {
	var source strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&source, "def test_%d():\n    assert.eq(go().prompts(\"read\"), [\"Read a\", \"Read b\"])\n", i)
	}
	for b.Loop() {
		if report := run(b, source.String(), graphtest.Options{}); report.Failures() > 0 {
			b.Fatal(report.Text(false))
		}
	}
}
