package ir_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	unicodetext "golang.org/x/text/encoding/unicode"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/engine/state"
)

func ExampleLoad() {
	_, diagnostics := ir.Load("review.json", strings.NewReader(`{
  "schemaVersion": 2, "name": "review", "entry": "write", "limits": {},
  "nodes": {
    "write": {"type": "agent", "prompt": "Write it", "output": "draft"},
    "check": {"type": "agent", "prompt": "Check {{darft}}"}
  },
  "edges": [{"from": "write", "to": "check"}]
}`))
	fmt.Println(diagnostics)
	// Output:
	// review.json:5:32: warning: node "check": nothing writes "darft"; did you mean "draft"? [UNWRITTEN_PATH]
	//       "check": {"type": "agent", "prompt": "Check {{darft}}"}
	//                                  ^
}

func TestUnusableFiles(t *testing.T) {
	var out strings.Builder
	for _, text := range []string{
		"", "[]", `{"name": "a-package", "version": "1.0.0"}`, `{"schemaVersion": 2, "mediaType": "x", "layers": []}`,
		`{"schemaVersion": 2, "nodes": [{"id": "a"}], "links": []}`, `{"schemaVersion": "1.0", "panels": []}`,
		"{\"a\": 1,\n \"b\": {\"k\": 1, \"k\": 2},\n \"a\": 3}", "{\n  // why\n}", `{"a": [1,]}`, `{'a': 1}`,
		`{"a": 1} x`, `{"a": 1e999}`,
		"{\"a\": \"caf\xe9\"}", "{\"日本\":\t\x1b[31m}", strings.Repeat("[", 300),
		strings.Repeat(" ", state.MaxFileBytes+1),
	} {
		g, ds := ir.Load("g.json", strings.NewReader(text))
		if _, ok := errors.AsType[*ir.InvalidError](ds.Err()); g != nil || !ok {
			t.Errorf("%.40q was accepted", text)
		}
		fmt.Fprintf(&out, "%s\n\n", ds)
	}
	golden(t, "unusable.txt", out.String())
}

func TestSavedFormsLoadAlike(t *testing.T) {
	clean := strings.Replace(readFile(t, "everything.json"), "Ship {{built", "Expédier {{biult", 1)
	want, wantFound := ir.Load("g.json", strings.NewReader(clean))
	if len(wantFound) != 1 {
		t.Fatalf("got %s", wantFound)
	}
	wide, err := unicodetext.UTF16(unicodetext.LittleEndian, unicodetext.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM":    "\uFEFF" + clean,
		"CRLF":   strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16": wide,
	} {
		if g, ds := ir.Load("g.json", strings.NewReader(text)); g == nil || g.Hash() != want.Hash() ||
			ds.String() != wantFound.String() {
			t.Errorf("%s: got %s", name, ds)
		}
	}
}

func TestCleanGraphIsNeverLocated(t *testing.T) {
	ir.Compile(state.MustParse(readFile(t, "everything.json")), func(path []string) ir.Position {
		t.Errorf("asked for %q", path)
		return ir.Position{}
	})
}

func TestPortable(t *testing.T) {
	for _, c := range []struct {
		doc       state.Value
		additions bool
		want      string
	}{
		{
			state.MustParse(readFile(t, "everything.json")),
			true,
			"inputSchema nodes.scout.response.schema nodes.build nodes.count edges.0.wait",
		},
		{sketch(`'$schema': 'x', 'entry': 'a', 'initialState': {'l': [{'constructor': 1}]}, 'nodes': {'a': {}},
			'edges': [{'from': 'a', 'cases': [{'when': {'path': 'a', 'op': 'exists'}, 'to': 'a'}]}]`), false,
			"initialState.l.0.constructor $schema edges.0"},
		{
			sketch(`'entry': 'a', 'nodes': {'a': {'type': 'human', 'prompt': 'x', 'limits': {'timeoutMs': 5}}}`),
			true,
			"",
		},
	} {
		g := mustCompile(t, c.doc)
		var paths []string
		for _, d := range ir.Portable(g, nil) {
			paths = append(paths, d.Path)
		}
		if got := strings.Join(paths, " "); got != c.want || g.UsesAdditions() != c.additions {
			t.Errorf("got %q and %t, want %q and %t", got, g.UsesAdditions(), c.want, c.additions)
		}
	}
}

func TestDiff(t *testing.T) {
	text := readFile(t, "everything.json")
	before := mustCompile(t, state.MustParse(text))
	after := mustCompile(t,
		state.MustParse(strings.NewReplacer("Fix {{", "Mend {{", "give_up", "stop", `"maxSteps": 20`,
			`"maxSteps": 9`).Replace(text)))
	const want = `changed nodes "scout" and "build/edit"; added node "stop"; removed node "give_up"; changed "limits"`
	if got := ir.Diff(before, after).String(); got != want {
		t.Errorf("got %s", got)
	}
	if got := ir.Diff(before, before).String(); got != "" {
		t.Errorf("a graph differs from itself: %s", got)
	}
}

func TestCheckLimits(t *testing.T) {
	for text, want := range map[string]string{
		`{"maxTokens": 5, "maxCostUsd": 0.5}`: "<nil>",
		`{"maxToken": 5}`:                     `unknown field "maxToken"; did you mean "maxTokens"?`,
		`{"maxSteps": 0}`:                     "limits.maxSteps must be at least 1, not 0",
	} {
		if got := fmt.Sprint(ir.CheckLimits(state.MustParse(text))); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestNearest(t *testing.T) {
	names := []string{"a", "plan", "review", "reviewer", "readOnly", "résumé"}
	for name, want := range map[string]string{
		"pln":       "plan",
		"paln":      "plan",
		"reveiwer":  "reviewer",
		"read_only": "readOnly",
		"PLAN":      "plan",
		"resumé":    "résumé",
		"b":         "",
		"":          "",
		"plan":      "",
		"deploy":    "",
	} {
		if got := ir.Nearest(name, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}

// exercise puts a text through everything that takes a graph.
func exercise(t interface{ Fatalf(string, ...any) }, text string) {
	g, ds := ir.Load("g.json", strings.NewReader(text))
	if (g == nil) != ds.HasErrors() ||
		slices.ContainsFunc(ds, func(d ir.Diagnostic) bool { return d.Line < 1 || d.Column < 1 }) {
		t.Fatalf("graph %t with findings %s", g != nil, ds)
	}
	shown := ds.String()
	if g != nil {
		picture, err := diagram.Of(g).SVG()
		if err != nil {
			t.Fatalf("%v", err)
		}
		shown += picture + diagram.Of(g).Mermaid() + ir.Portable(g, nil).String()
	}
	if strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Fatalf("control character in %q", shown)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(readFile(f, "everything.json"))
	f.Add(`{"a": 1, "a": [}`)
	for _, c := range recorded(f, "run.jsonl")[:20] {
		f.Add(c.Get("graph").String())
	}
	f.Fuzz(func(t *testing.T, text string) { exercise(t, text) })
}
