package ir_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// golden compares got with a file in testdata.
func golden(t *testing.T, name, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile("testdata/"+name, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want := strings.Split(readFile(t, name), "\n")
	for i, line := range strings.Split(got, "\n") {
		if i >= len(want) || line != want[i] {
			t.Fatalf("testdata/%s:%d: got %q", name, i+1, line)
		}
	}
	if len(got) != len(readFile(t, name)) {
		t.Errorf("testdata/%s is longer than the output", name)
	}
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// sketch completes a graph as the top of testdata/rules.txt describes.
func sketch(members string) state.Value {
	doc := state.MustParse("{" + strings.ReplaceAll(members, "'", `"`) + "}")
	nodes := doc.Get("nodes")
	for id, n := range nodes.Members() {
		if !n.Get("type").Exists() {
			nodes = nodes.With(id, state.Merge(state.MustParse(`{"type": "agent", "prompt": "x"}`), n))
		}
	}
	return state.Merge(state.MustParse(`{"schemaVersion": 2, "name": "g", "limits": {}}`), doc.With("nodes", nodes))
}

func mustCompile(t testing.TB, doc state.Value) *ir.Graph {
	t.Helper()
	g, ds := ir.Compile(doc, nil)
	if err := ds.Err(); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestRules(t *testing.T) {
	cases := strings.Split(readFile(t, "rules.txt"), "\n== ")
	for i, text := range cases[1:] {
		text, _, _ = strings.Cut(text, "\n--")
		_, members, _ := strings.Cut(text, "\n")
		g, ds := ir.Compile(sketch(members), nil)
		if (g == nil) != ds.HasErrors() {
			t.Errorf("%s: the graph must be nil just when there are errors", text)
		}
		lines := []string{strings.TrimSpace(text), "--"}
		for _, d := range ds {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", d.Level, d.Code, d.Path, d.Message))
		}
		cases[i+1] = strings.Join(lines, "\n") + "\n"
	}
	golden(t, "rules.txt", strings.Join(cases, "\n== "))
}

// What a recorded run did, the flow checks must not call impossible.
func TestFlowWarningsAgreeWithRecordedRuns(t *testing.T) {
	var leaves func(v state.Value, at state.Path) []string
	leaves = func(v state.Value, at state.Path) (all []string) {
		for i, item := range v.Items() {
			all = append(all, leaves(item, append(at, strconv.Itoa(i)))...)
		}
		for key, member := range v.Members() {
			all = append(all, leaves(member, append(at, key))...)
		}
		if v.Len() == 0 {
			return []string{at.String()}
		}
		return all
	}
	completed := 0
	for _, c := range recorded(t, "run.jsonl") {
		run := c.Get("expect")
		if run.Get("status").Text() != "completed" || run.Get("step").Int() == 0 {
			continue
		}
		completed++
		doc := c.Get("graph").With("result",
			state.Object().With("paths", state.Strings(leaves(run.Get("state"), nil)...)))
		_, ds := ir.Compile(doc.With("limits", state.Object().With("maxSteps", run.Get("step"))), nil)
		for _, d := range ds {
			// The shortest way is measured without error routes.
			if strings.HasPrefix(d.Path, "result.") ||
				d.Code == "MAX_STEPS_TOO_LOW" && !strings.Contains(doc.String(), `"strategy":"route"`) {
				t.Errorf("%s: %s", c.Get("name"), d)
			}
		}
	}
	if completed < 100 {
		t.Errorf("only %d completed runs", completed)
	}
}

// large returns a graph of n agents in a chain, each reading the first, with a
// loop at every fifth node.
func large(n int) state.Value {
	var nodes, edges, routes []string
	for i := range n {
		nodes = append(nodes, fmt.Sprintf(`'n%d': {'prompt': 'After {{outputs.n0}}'}`, i))
		if i%5 < 4 {
			edges = append(edges, fmt.Sprintf(`{'from': 'n%d', 'to': 'n%d'}`, i, i+1))
		} else if i+1 < n {
			routes = append(routes,
				fmt.Sprintf(`{'from': 'n%d', 'cases': [{'when': {'path': 'outputs.n%[1]d', 'op': 'truthy'}, `+
					`'to': 'n%d'}], 'default': 'n%d'}`, i, i+1, i-4))
		}
	}
	return sketch(fmt.Sprintf(`'entry': 'n0', 'limits': {'maxSteps': %d}, 'nodes': {%s}, 'edges': [%s], 'routes': [%s]`,
		n, strings.Join(nodes, ","), strings.Join(edges, ","), strings.Join(routes, ",")))
}

func TestLargeGraphStillHasItsTypoFound(t *testing.T) {
	doc, _ := large(10_000).Set(state.Path{"nodes", "n9999", "prompt"}, state.String("{{outptus.n1}}"))
	if _, ds := ir.Compile(doc, nil); len(ds) != 1 || !strings.Contains(ds[0].Message, `did you mean "outputs.n1"`) {
		t.Errorf("got %.1000s", ds)
	}
}

// Forty parallel choices have 2^40 outcomes.
func TestTooManyOutcomesFallBackOnPlainChecks(t *testing.T) {
	var entry, nodes, routes []string
	for i := range 40 {
		entry = append(entry, fmt.Sprintf("'a%d'", i))
		nodes = append(nodes, fmt.Sprintf(`'a%d': {}, 'b%[1]d': {'prompt': '{{outputs.a%[1]d}}'}`, i))
		routes = append(routes,
			fmt.Sprintf(`{'from': 'a%d', 'cases': [{'when': {'path': 'input.x', 'op': 'truthy'}, 'to': 'b%[1]d'}]}`, i))
	}
	_, ds := ir.Compile(sketch(fmt.Sprintf(`'entry': [%s], 'nodes': {%s}, 'routes': [%s], `+
		`'result': {'paths': ['none']}`,
		strings.Join(entry, ","), strings.Join(nodes, ","), strings.Join(routes, ","))), nil)
	if len(ds) != 1 || ds[0].Code != "UNWRITTEN_PATH" {
		t.Errorf("got %s", ds)
	}
}

func TestFindingsAreBounded(t *testing.T) {
	doc := sketch(`'nodes': {'a': {}, 'b': {}}`).With("entry", state.Strings(slices.Repeat([]string{"none"}, 2000)...))
	if _, ds := ir.Compile(doc, nil); len(ds) != 501 || !strings.HasPrefix(ds[500].Message, "1500 more") {
		t.Errorf("got %d findings, the last %s", len(ds), ds[len(ds)-1])
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{10, 1000, 10_000} {
		text := large(n).Indented()
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				if _, ds := ir.Load("g.json", strings.NewReader(text)); ds != nil {
					b.Fatal(ds)
				}
			}
		})
	}
}

func TestAdviceIsMarked(t *testing.T) {
	_, ds := ir.Compile(sketch(`'entry': 'a', 'nodes': {'a': {'prompt': '{{nothing}}'}}`), nil)
	rest := ds.WithoutAdvice()
	if len(ds) != 2 || len(rest) != 1 || rest[0].Code != "UNWRITTEN_PATH" {
		t.Errorf("got %s, and without advice %s", ds, rest)
	}
}
