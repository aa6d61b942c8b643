package state_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
)

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "line 1, column 1: unexpected end",
		"{\"é\": [1,\n":          "line 2, column 1: unexpected end",
		`{"é": 1, "é": 2}`:       "line 1, column 10: duplicate",
		"1 2":                    "line 1, column 3: unexpected text after",
		"[1e400]":                "out of range",
		strings.Repeat("[", 257): "limit of 256 levels",
	} {
		if got := outcome(state.Parse([]byte(text))); !strings.Contains(got, want) {
			t.Errorf("%.20q: got %s, want %s", text, got, want)
		}
	}
	if v := parse(strings.Repeat("[", 256) + strings.Repeat("]", 256)); v.Depth() != state.MaxDepth {
		t.Errorf("depth %d", v.Depth())
	}
}

func TestReadText(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "é": "é", "\uFEFFé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "\uFFFD": "\uFFFD",
		"a\n\xe9":               "line 2, column 1: byte 0xE9 is not UTF-8 text; save the file as UTF-8",
		"\uFEFF\xe9":            "line 1, column 1: byte 0xE9 is not UTF-8 text; save the file as UTF-8",
		"a\x00b\x00":            "line 1, column 2: byte 0x00 is not UTF-8 text; save the file as UTF-8",
		"\xff\xfea\x00b":        "the file begins as UTF-16, but is cut short or damaged; save it as UTF-8",
		"\xff\xfe\x00\xd8a\x00": "the file begins as UTF-16, but is cut short or damaged; save it as UTF-8",
		"\xff\xfe\xfd\xff":      "\uFFFD",
		strings.Repeat("x", state.MaxFileBytes+1): "file is larger than the limit of 16 MiB",
	} {
		got, err := state.ReadText(strings.NewReader(saved))
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%.20q: got %.80q", saved, got)
		}
	}
}

func TestGoData(t *testing.T) {
	type record struct {
		Name  string         `json:"name"`
		Sizes map[string]int `json:"sizes"`
		Rest  state.Value    `json:"rest"`
	}
	const want = `{"name":"<a>","sizes":{"a":2,"b":1},"rest":{"z":9007199254740993,"a":null}}`
	var decoded, standard record
	if err := errors.Join(parse(want).Decode(&decoded), json.Unmarshal([]byte(want), &standard)); err != nil {
		t.Fatal(err)
	}
	for _, r := range []record{decoded, standard} {
		if got := outcome(state.From(r)); got != want {
			t.Errorf("got %s", got)
		}
	}
	for _, data := range []any{math.NaN(), []float64{math.Inf(1)}, make(chan int)} {
		if v, err := state.From(data); err == nil {
			t.Errorf("%v became %s", data, v)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a": [1.5e3, "\ud83d\ude00\u2028\u007f", null, {}], "": -9007199254740993}`, `[1,`,
		`{"a":1,"a":2}`, `1e20`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := state.Parse(data)
		if err != nil {
			if syntax, ok := errors.AsType[*state.SyntaxError](err); !ok || syntax.Offset > len(data) {
				t.Fatalf("no place in %v", err)
			}
			return
		}
		if !json.Valid(data) {
			t.Fatal("accepted invalid JSON")
		}
		checkEncoding(t, v)
	})
}
