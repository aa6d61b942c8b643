package graphtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
)

const preamble = `REVIEW = json.decode(read_file("review.json"))
REPLIES = {"scout": {"json": ["a", "b"], "tokens": 7, "costUsd": 0.5}, "read": "fine", "lint": {"exitCode": 0}}
def go(replies = {}, answers = {"ask": True}, **more):
    return rehearse(REVIEW, {"task": "T"}, REPLIES | replies, answers, **more)
`

func run(t testing.TB, source string, o graphtest.Options) graphtest.Report {
	o.Dir = t.TempDir()
	if err := os.CopyFS(o.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(o.Dir, "a_test.star"), []byte(preamble+source), 0o600); err != nil {
		t.Fatal(err)
	}
	return graphtest.Run(t.Context(), "a_test.star", o)
}

func TestPatterns(t *testing.T) {
	if report := graphtest.Run(t.Context(), "../std/patterns_test.star",
		graphtest.Options{}); report.Failures() > 0 || len(report.Tests) == 0 {
		t.Error(report.Text(false))
	}
}

func TestARunawayFailsAlone(t *testing.T) {
	report := run(t, "def test_a():\n    while True:\n        pass\ndef test_b():\n    go()", graphtest.Options{})
	if len(report.Tests) != 2 || report.Tests[0].Passed || !report.Tests[1].Passed {
		t.Error(report.Text(true))
	}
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
    assert.eq([r.get("errors.scout.code"), r.get("errors.scout.attempts"), r.warnings],
        ["NODE_TIMEOUT", 2, ["HANDLED_FAILURES"]])
def test_failure():
    assert.eq(go({"lint": {"exitCode": 1}}, status = None).error_code, "COMMAND_FAILED")
    assert.fails(lambda: go({"raed": "x"}), 'did you mean "read"?')
    assert.eq(warnings(REVIEW), [])
`, graphtest.Options{})
	got := report.Text(false)
	want := "review: the tests reach every node and route case.\n4 tests, all passed\n"
	if got != want {
		t.Error(got)
	}
}

func TestFailures(t *testing.T) {
	for line, want := range map[string]string{
		`assert(1 == 2)`:                                    "write assert.eq(got, want)",
		`assert.equal(1, 2)`:                                "it has contains, eq, fails",
		`assert.eq(1, 2, msg = "count")`:                    "count: got 1, want 2",
		`assert.eq({"a": [1, {"b": 2}]}, {"a": [1.0, {}]})`: `at ["a"][1]["b"]: got 2, want nothing` + "\ngot ",
		`assert.eq({}, {"a": None})`:                        `at ["a"]: got nothing, want None`,
		`assert.eq([1, 2, 3], [2, 3])`:                      "at [0]: got 1, want 2\ngot ",
		`assert.eq("a\nb", "a\nc")`:                         " a\n-c\n+b",
		`assert.ne(1, 1)`:                                   "got 1, want it != 1",
		`assert.lt(2, 2)`:                                   "want it < 2",
		`assert.gte(1, "a")`:                                "assert.gte: int >= string",
		`assert.true([])`:                                   "got [], want a true value",
		`assert.false(1)`:                                   "want a false value",
		`assert.contains("a\nb", "c")`:                      "^\na\nb",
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
		`rehearse(REVIEW)`:                                  `no entry for "scout"`, // though onError handles it
		`rehearse({})`:                                      "the graph is not valid",
		`rehearse(())`:                                      "got tuple, want a graph",
		`go().get("notes.0.text")`:                          "state.notes.0 holds result",
		`go().prompts("scuot")`:                             `did you mean "scout"?`,
		`go().argv("scout")`:                                "no command node",
		`go().path_in("each")`:                              `as in "each[0]"`,
		`go().path_in("ask")`:                               "no subgraph ran",
	} {
		report := run(t, "def test_it():\n    "+line, graphtest.Options{})
		if text := strings.ReplaceAll(report.Text(false), "\n    ", "\n"); report.Failures() != 1 ||
			!strings.Contains(text, want) {
			t.Errorf("%s\ngave %s\nwant %s", line, text, want)
		}
	}
}

func TestReport(t *testing.T) {
	source := "def test_z():\n    go({\"scout\": \"[]\"})\ndef test_a():\n    print(\"seen\")\n    assert.eq(1, 2)\n" +
		"def test_other():\n    fail()\n"
	report := run(t, source, graphtest.Options{Match: regexp.MustCompile("_.$")})
	const want = `ok   test_z (a_test.star)
FAIL test_a (a_test.star)
seen
a_test.star:9:5: error: got 1, want 2 [STARLARK_ERROR]
      assert.eq(1, 2)
      ^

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
