package state_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine/state"
)

func items(list state.Value) (all []state.Value) {
	for _, item := range list.Items() {
		all = append(all, item)
	}
	return all
}

func TestReducers(t *testing.T) {
	for _, c := range [][4]string{ // reducer, old value, writes, result
		{"replace", `1`, `[2, 3]`, `3`},
		{"append", ``, `[[1], 2]`, `[[1],2]`},
		{"append", `null`, `[1]`, `[null,1]`},
		{"concat", `"a"`, `[[1, [2]], 3]`, `["a",1,[2],3]`},
		{"concat", ``, `[[]]`, `[]`},
		{"collect", `[0]`, `[1]`, `[1]`},
		{"merge", `{"a": {"x": 1, "l": [1]}, "b": 1}`, `[{"a": {"l": [2]}}, {"c": 1, "b": null}]`,
			`{"a":{"x":1,"l":[2]},"b":null,"c":1}`},
		{"merge", ``, `[[]]`, `reducer merge: needs an object, but a list was written`},
		{"sum", ``, `[0.1, 0.2]`, `0.30000000000000004`},
		{"sum", `1e308`, `[1e308]`, `reducer sum: number is out of range`},
		{"sum", `null`, `[1]`, `reducer sum needs a number, but the path holds null`},
		{"min", ``, `[3, 2]`, `2`},
		{"max", ``, `[-3, -4]`, `-3`},
		{"max", `9007199254740992`, `[9007199254740993]`, `9007199254740993`},
		{"mean", ``, `[1]`, `unknown reducer "mean"`},
	} {
		if got := outcome(state.Reducer(c[0]).Reduce(parse(c[1]), items(parse(c[2])))); got != c[3] {
			t.Errorf("%s of %s onto %s: got %s", c[0], c[2], c[1], got)
		}
	}
}

// Except for collect, it makes no difference how writes are split into steps.
func TestReducersFoldStepByStep(t *testing.T) {
	numbers := rapid.Map(rapid.Int64(), state.Int[int64])
	for reducer, writes := range map[state.Reducer]*rapid.Generator[state.Value]{
		state.Replace: values(1), state.Append: values(1), state.Concat: values(2), state.DeepMerge: objects(values(1)),
		state.Sum: numbers, state.Min: numbers, state.Max: numbers,
	} {
		t.Run(string(reducer), rapid.MakeCheck(func(t *rapid.T) {
			all := rapid.SliceOfN(writes, 2, 6).Draw(t, "writes")
			cut := rapid.IntRange(1, len(all)-1).Draw(t, "cut")
			first, err := reducer.Reduce(state.Value{}, all[:cut])
			got, want := outcome(reducer.Reduce(first, all[cut:])), outcome(reducer.Reduce(state.Value{}, all))
			if err != nil || got != want {
				t.Fatalf("got %s, %v; want %s", got, err, want)
			}
		}))
	}
}

func holds(t interface{ Fatalf(string, ...any) }, got state.Value, op string, value state.Value) bool {
	doc := parse(`{"path": "x"}`).With("op", state.String(op)).With("value", value)
	ok, err := state.ParseCondition(doc).Eval(state.Object().With("x", got))
	if err != nil {
		t.Fatalf("%s: %v", doc, err)
	}
	return ok
}

func TestComparisons(t *testing.T) {
	for want, cases := range map[bool][][3]string{
		true: {
			{`null`, "exists"}, {`[]`, "truthy"}, {`{}`, "truthy"}, {`"0"`, "truthy"},
			{`{"a":1,"b":2.0}`, "eq", `{"b":2,"a":1}`}, {``, "ne", `null`},
			{`9007199254740993`, "gt", `9007199254740992`}, {`"10"`, "lt", `"9"`}, {`"😀"`, "lt", `"ﬁ"`},
			{`1`, "lte", `1`},
			{`"abc"`, "includes", `"b"`}, {`[{"a":1}]`, "includes", `{"a":1}`}, {`{"k":null}`, "includes", `"k"`},
			{`"xaab"`, "matches", `"(a)\\1(?=b)"`}, {`"ab"`, "matches", `"(?<=a)(?<n>b)"`},
			{`"\n"`, "matches", `"^[^]$"`}, {`"\u00a0"`, "matches", `"\\s"`},
		},
		false: {
			{``, "exists"}, {`0`, "truthy"}, {`""`, "truthy"}, {`null`, "truthy"}, {`1`, "eq", `"1"`},
			{``, "eq", `null`}, {`[1,2]`, "eq", `[2,1]`},
			{`2`, "gt", `"1"`}, {`null`, "gte", `null`}, {``, "lt", `1`}, {`"1"`, "includes", `1`},
			{`{"k":1}`, "includes", `1`},
			{`1`, "matches", `"1"`}, {`"a\n"`, "matches", `"^a$"`}, {`"٣"`, "matches", `"\\d"`},
			{`"é"`, "matches", `"\\w"`}, {`"\r"`, "matches", `"."`},
		},
	} {
		for _, c := range cases {
			if holds(t, parse(c[0]), c[1], parse(c[2])) != want {
				t.Errorf("%s should be %t", c, want)
			}
		}
	}
}

func TestComparisonsAreConsistent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := values(0).Draw(t, "a")
		b := rapid.OneOf(values(0), rapid.Just(a)).Draw(t, "b")
		is := func(op string) bool { return holds(t, a, op, b) }
		ordered := a.Kind() == b.Kind() && (a.Kind() == state.NumberKind || a.Kind() == state.StringKind)
		if is("eq") == is("ne") || is("lt") != holds(t, b, "gt", a) || (is("lt") != is("gte")) != ordered ||
			(is("lte") && is("gte")) != (ordered && is("eq")) {
			t.Fatalf("inconsistent on %s and %s", a, b)
		}
	})
}

func TestCombinedConditions(t *testing.T) {
	c := state.ParseCondition(parse(`{"all": [{"path": "n", "op": "gte", "value": 8},
		{"any": [{"not": {"path": "veto", "op": "truthy"}}, {"not": {"path": "n", "op": "lt", "value": 10}}]}]}`))
	if got := c.String(); got != "n >= 8 and (not veto or not (n < 10))" {
		t.Errorf("got %s", got)
	}
	for text, want := range map[string]bool{`{"n": 7}`: false, `{"n": 8}`: true, `{"n": 8, "veto": 1}`: false,
		`{"n": 10, "veto": 1}`: true} {
		if got, err := c.Eval(parse(text)); got != want || err != nil {
			t.Errorf("%s: got %t, %v", text, got, err)
		}
	}
}

func TestSlowPatternFailsEvenUnderNot(t *testing.T) {
	c := state.ParseCondition(parse(`{"not": {"path": "x", "op": "matches", "value": "^(a+)+\\1$"}}`))
	ok, err := c.Eval(state.Object().With("x", state.String(strings.Repeat("a", 60)+"!")))
	if ok || !errors.Is(err, state.ErrSlowPattern) {
		t.Errorf("got %t, %v", ok, err)
	}
}

func ExampleTemplate_Render() {
	t, _ := state.ParseTemplate("{{ text }}|{{missing}}|{{{list.0}}}|{{list}}")
	fmt.Println(t.Render(state.MustParse(`{"text": "<{{list}}>", "list": [1e21, {}]}`)))
	// Output:
	// <{{list}}>||{1e+21}|[
	//   1e+21,
	//   {}
	// ]
}

// The scanner must agree with the grammar written as a regular expression.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"{{a}}", " {{a}}", "{{{ a }}}{{b.0}}", "{{}} {{ }} {{a..b}}", "{{a}{{a}}}}", "{{",
		"{{a{b}}", "{{b\n}}"} {
		f.Add(seed)
	}
	placeholder, v := regexp.MustCompile(`\{\{[^{}]+\}\}`), parse(`{"a": "{{b}}", "b": [1]}`)
	f.Fuzz(func(t *testing.T, source string) {
		valid, sole := true, false
		want := placeholder.ReplaceAllStringFunc(source, func(match string) string {
			p, err := state.ParsePath(match[2 : len(match)-2])
			if err != nil {
				valid = false
				return match
			}
			sole = match == source
			return v.Lookup(p).Display()
		})
		template, err := state.ParseTemplate(source)
		got := template.Render(v)
		if got != want || (err == nil) != valid || (template.Sole() != nil) != sole || template.MinSize(v) > len(got) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
