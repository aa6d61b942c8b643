package state_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine/state"
)

// parse reads JSON, and "" as the missing value.
func parse(text string) state.Value {
	if text == "" {
		return state.Value{}
	}
	return state.MustParse(text)
}

func path(t *testing.T, text string) state.Path {
	t.Helper()
	p, err := state.ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func values(depth int) *rapid.Generator[state.Value] {
	kinds := []*rapid.Generator[state.Value]{
		rapid.Just(state.Null()), rapid.Map(rapid.Bool(), state.Bool), rapid.Map(rapid.Int64(), state.Int[int64]),
		rapid.Map(rapid.String(), state.String),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) state.Value { return state.String(string(b)) }),
		rapid.Map(rapid.Float64(), func(f float64) state.Value {
			v, _ := state.Float(f) // the generator gives finite numbers
			return v
		}),
	}
	if depth > 0 {
		inner := values(depth - 1)
		kinds = append(kinds, rapid.Map(rapid.SliceOfN(inner, 0, 5),
			func(items []state.Value) state.Value { return state.List(items...) }), objects(inner))
	}
	return rapid.OneOf(kinds...)
}

func objects(members *rapid.Generator[state.Value]) *rapid.Generator[state.Value] {
	return rapid.Custom(func(t *rapid.T) state.Value {
		v := state.Object()
		for _, key := range rapid.SliceOfN(rapid.StringN(0, 3, -1), 0, 20).Draw(t, "keys") {
			v = v.With(key, members.Draw(t, "member"))
		}
		return v
	})
}

// checkEncoding tests what a value knows of itself against its text.
func checkEncoding(t interface{ Fatalf(string, ...any) }, v state.Value) {
	text := v.String()
	if len(text) != v.Size() || !json.Valid([]byte(text)) {
		t.Fatalf("%s has %d bytes, and claims %d", text, len(text), v.Size())
	}
	depth := 0
	for _, item := range v.Items() {
		depth = max(depth, item.Depth())
	}
	for _, member := range v.Members() {
		depth = max(depth, member.Depth())
	}
	if v.Kind() >= state.ListKind {
		depth++
	}
	for _, encoded := range []string{text, v.Indented()} {
		back, err := state.Parse([]byte(encoded))
		if err != nil || !state.Equal(back, v) || back.String() != text || back.Hash() != v.Hash() ||
			back.Depth() != depth || v.Depth() != depth {
			t.Fatalf("%s came back as %s, %v", encoded, back, err)
		}
	}
}

func TestValuesKnowTheirEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkEncoding(t, values(3).Draw(t, "v")) })
}

// Each version of an object must stay as it was, however wide it grows.
func TestObjectsPersist(t *testing.T) {
	type version struct {
		v    state.Value
		keys []string
		text string
	}
	rapid.Check(t, func(t *rapid.T) {
		var b state.Builder
		var keys []string
		for i := range rapid.SampledFrom([]int{0, 15, 17, 15, 17, 300}).Draw(t, "width") {
			keys = append(keys, strconv.Itoa(i*7%300))
			b.Add(keys[i], state.Int(i))
		}
		first := b.Object()
		versions := []version{{first, keys, first.String()}}
		for range 12 {
			old := versions[len(versions)-1-rapid.IntRange(0, len(versions)-1).Draw(t, "age")]
			key := strconv.Itoa(rapid.IntRange(0, 320).Draw(t, "key"))
			value := rapid.OneOf(values(1), rapid.Just(state.Value{})).Draw(t, "value")
			v, keys := old.v.With(key, value), slices.Clone(old.keys)
			if !value.Exists() {
				keys = slices.DeleteFunc(keys, func(k string) bool { return k == key })
			} else if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
			if v.Get(key) != value {
				t.Fatalf("%s holds %s, not %s", key, v.Get(key), value)
			}
			versions = append(versions, version{v, keys, v.String()})
		}
		for _, old := range versions {
			if !slices.Equal(old.v.Keys(), old.keys) || old.v.Len() != len(old.keys) || old.v.String() != old.text {
				t.Fatalf("%s was %s, with the keys %q", old.v, old.text, old.keys)
			}
			checkEncoding(t, old.v)
		}
	})
}

func TestListsPersist(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lists, models := []state.Value{state.List()}, [][]state.Value{nil}
		for range 20 {
			i := len(lists) - 1 - rapid.IntRange(0, len(lists)-1).Draw(t, "age")
			more := rapid.SliceOfN(values(1), 0, 2).Draw(t, "items")
			lists, models = append(lists, lists[i].Append(more...)), append(models, slices.Concat(models[i], more))
		}
		for i, list := range lists {
			want := state.List(models[i]...)
			if !state.Equal(list, want) || !state.Equal(list.Last(2), state.List(models[i][max(0, want.Len()-2):]...)) {
				t.Fatalf("got %s, want %s", list, want)
			}
			checkEncoding(t, list)
		}
	})
}

func TestConcurrentAppendsDoNotMix(t *testing.T) {
	base := state.Strings("a", "b").Append(state.Null()) // has spare capacity
	var group sync.WaitGroup
	got := make([]state.Value, 8)
	for i := range got {
		group.Go(func() { got[i] = base.Append(state.Int(i)) })
	}
	group.Wait()
	for i, list := range got {
		if want := fmt.Sprintf(`["a","b",null,%d]`, i); list.String() != want {
			t.Errorf("got %s, want %s", list, want)
		}
	}
}

func TestNumbers(t *testing.T) {
	for text, want := range map[string]string{
		"1.0": "1", "-0": "0", "-0.0": "0", "1e2": "100", "1e21": "1e+21", "1e20": "100000000000000000000",
		"1e-7": "1e-7", "0.000001": "0.000001",
		"9007199254740993": "9007199254740993", "9007199254740993.0": "9007199254740992",
		"-123456789012345678901234567890": "-123456789012345678901234567890",
	} {
		if got := parse(text).String(); got != want {
			t.Errorf("%s prints as %s, want %s", text, got, want)
		}
	}
}

func TestHashIsOfTheCanonicalForm(t *testing.T) {
	// printf '{"1":[1,"é<"],"😀":9007199254740993,"ﬁ":null}' | sha256sum
	const want = "d84fbbc09268e4a27ef05fd67e32d0ee2004b6758726d7ef20a685773231faf9"
	if got := parse(`{"ﬁ": null, "😀": 9007199254740993, "1": [1.0, "\u00e9\u003c"]}`).Hash(); got != want {
		t.Errorf("got %s", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		v, shuffled := objects(values(1)).Draw(t, "v"), state.Object()
		for _, key := range rapid.Permutation(v.Keys()).Draw(t, "order") {
			shuffled = shuffled.With(key, v.Get(key))
		}
		other := values(2).Draw(t, "other")
		if !state.Equal(v, shuffled) || v.Hash() != shuffled.Hash() ||
			state.Equal(v, other) != (v.Hash() == other.Hash()) {
			t.Fatalf("hash and equality disagree on %s, %s and %s", v, shuffled, other)
		}
	})
}

func TestMapText(t *testing.T) {
	v := parse(`{"k": ["a", 1, {"b": "c"}]}`)
	got := v.MapText(func(s string) string { return s + "\n" })
	checkEncoding(t, got)
	if got.String() != `{"k":["a\n",1,{"b":"c\n"}]}` || v.String() != `{"k":["a",1,{"b":"c"}]}` {
		t.Errorf("got %s from %s", got, v)
	}
}

func TestPaths(t *testing.T) {
	for _, bad := range []string{"", " ", "a..b", ".a", "a.__proto__", "prototype", " constructor "} {
		if p, err := state.ParsePath(bad); err == nil {
			t.Errorf("%q parsed as %q", bad, p)
		}
	}
	v := parse(`{"a": {"l": [{"k": 1}], "0": 2, "n": null}, "z": 3}`)
	for at, want := range map[string]string{"a . l.0.k": "1", "a.0": "2", "a.n": "null", "a.l.00": "", "a.l.-1": "",
		"a.l.1": "", "a.l.length": "", "z.y": ""} {
		if got := v.Lookup(path(t, at)); !state.Equal(got, parse(want)) {
			t.Errorf("%s holds %s, want %s", at, got, want)
		}
	}
	for _, c := range [][3]string{
		{"a", "1", `{"a":1,"z":3}`},
		{"a", "", `{"z":3}`},
		{"p.q", "null", `{"a":[],"z":3,"p":{"q":null}}`},
		{"p.q", "", `{"a":[],"z":3}`},
		{"a.0", "1", `cannot write "a.0": "a" holds a list, not an object`},
		{"z.y", "", `cannot write "z.y": "z" holds a number, not an object`},
	} {
		if got := outcome(parse(`{"a": [], "z": 3}`).Set(path(t, c[0]), parse(c[1]))); got != c[2] {
			t.Errorf("setting %s to %s: got %s", c[0], c[1], got)
		}
	}
}

func outcome(v state.Value, err error) string {
	if err != nil {
		return err.Error()
	}
	return v.String()
}

func BenchmarkSetInWideObject(b *testing.B) {
	for _, width := range []int{100, 100_000} {
		v := state.Object()
		for i := range width {
			v = v.With(strconv.Itoa(i), state.Int(i))
		}
		b.Run(strconv.Itoa(width), func(b *testing.B) {
			for b.Loop() {
				v.With("7", state.Null())
			}
		})
	}
}

func TestALargeValueIsEncodedInPartsToTheSameText(t *testing.T) {
	long := state.String(strings.Repeat("a \"word\"\n", 40_000))
	list := state.List(long, state.Int(1), state.Object().With("k", long))
	v := state.Object().With("z", list).With("a", state.Null())
	text, err := jsonv2.Marshal(v)
	if err != nil || string(text) != v.String() {
		t.Errorf("got %.200s, %v", text, err)
	}
}
