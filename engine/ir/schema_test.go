package ir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestSchemaErrors(t *testing.T) {
	for _, c := range [][3]string{
		{`{"properties": {"l": {"items": {"required": ["n"], "properties": {"n": {"type": "integer"}}}}}}`,
			`{"l": [{"n": "1"}, {"n": 2}, {}]}`,
			"l.0.n: got string, want integer; l.2: missing property 'n'"},
		{`{"additionalProperties": false}`, `{"b": 1, "a": 2}`, "additional properties 'a', 'b' not allowed"},
		{
			`{"properties": {"v": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}`,
			`{"v": 1}`,
			"v: fits no alternative (got number, want string; or got number, want null)",
		},
		{`{"pattern": "^(?!x)(.)\\1$"}`, `"aa"`, "<nil>"},
		{`{"pattern": "^(?!x)"}`, `"x"`, "'x' does not match pattern '^(?!x)'"},
		{`{"const": 9007199254740993}`, `9007199254740992`, "value must be 9007199254740993"},
	} {
		if got := fmt.Sprint(ir.NewSchema(state.MustParse(c[0])).Validate(state.MustParse(c[1]))); got != c[2] {
			t.Errorf("%s on %s: got %s", c[0], c[1], got)
		}
	}
}

func TestSchemaErrorsStayShort(t *testing.T) {
	long := slices.Repeat([]string{strings.Repeat("y", 10_000)}, 100)
	err := ir.NewSchema(state.MustParse(`{"items": {"pattern": "x"}}`)).Validate(state.Strings(long...))
	if text := fmt.Sprint(err); len(text) > 2500 || !strings.HasSuffix(text, "; 90 more") {
		t.Errorf("got %d bytes: %.300s", len(text), text)
	}
}

func TestSlowPatternIsNeverAPass(t *testing.T) {
	err := ir.NewSchema(state.MustParse(`{"not": {"pattern": "^(a+)+\\1$"}}`)).Validate(state.String(strings.Repeat("a",
		60) + "!"))
	if !errors.Is(err, state.ErrSlowPattern) {
		t.Errorf("got %v", err)
	}
}

func TestSchemaLoadsNoFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "any.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, keyword := range []string{"$ref", "$schema"} {
		err := ir.NewSchema(state.Object().With(keyword, state.String("file://"+file))).Validate(state.Null())
		if !strings.Contains(fmt.Sprint(err), "never load") {
			t.Errorf("%s: got %v", keyword, err)
		}
	}
}

// mutate replaces, removes or adds one part somewhere in v.
func mutate(t *rapid.T, v state.Value) state.Value {
	if v.Len() == 0 || rapid.IntRange(0, 9).Draw(t, "stop") == 9 {
		return state.MustParse(rapid.SampledFrom([]string{
			`null`, `true`, `0`, `1`, `1.5`, `-1`, `""`, `" "`, `"a..b"`, `"ask"`, `"\u001b"`, `"set"`, `"__end__"`,
			`[]`, `["ask"]`, `[1]`, `{}`, `{"x": 1}`,
		}).Draw(t, "value"))
	}
	i := int(rapid.Uint32().Draw(t, "part")*2654435761>>8) % v.Len() // spread evenly
	if v.Kind() == state.ListKind {
		items := make([]state.Value, v.Len())
		for j, item := range v.Items() {
			items[j] = item
		}
		items[i] = mutate(t, items[i])
		return state.List(items...)
	}
	key := v.Keys()[i]
	switch rapid.IntRange(0, 11).Draw(t, "edit") {
	case 10:
		return v.With(key, state.Value{})
	case 11:
		return v.With(rapid.SampledFrom([]string{"cases", "prompt", "forEach", "other"}).Draw(t, "key"), v.Get(key))
	default:
		return v.With(key, mutate(t, v.Get(key)))
	}
}

// Compile reads the graph schema by itself, and editors use general validators.
func TestCompileAgreesWithAGeneralValidator(t *testing.T) {
	schema := ir.NewSchema(state.MustParse(string(ir.JSONSchema())))
	seeds := []state.Value{state.MustParse(readFile(t, "everything.json"))}
	for _, c := range recorded(t, "validate.jsonl") {
		seeds = append(seeds, seeds[0], c.Get("graph"))
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 4 {
			doc := mutate(t, rapid.SampledFrom(seeds).Draw(t, "graph"))
			_, ds := ir.Compile(doc, nil)
			misshapen := slices.ContainsFunc(ds, func(d ir.Diagnostic) bool {
				return slices.Contains([]string{
					"GRAPH_STRUCTURE", "UNKNOWN_FIELD", "SCHEMA_VERSION", "GRAPH_NAME", "NODE_TYPE",
				}, d.Code)
			})
			if err := schema.Validate(doc); misshapen != (err != nil) {
				t.Fatalf("%s\nthe validator says %v, and Compile %s", doc, err, ds)
			}
			exercise(t, doc.String())
		}
	})
}
