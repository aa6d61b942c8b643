package report

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine/event"
)

func TestBoundHoldsAndSaysSo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, most := rapid.StringN(0, 400, -1).Draw(t, "text"), rapid.IntRange(1, 300).Draw(t, "most")
		got := Bound(text, most, "ask for more")
		if len(text) <= most && got != text {
			t.Fatalf("changed to %q", got)
		}
		cutInSilence := len(text) > most && !strings.Contains(got, "cut from")
		if len(got) > max(most, 100) || !utf8.ValidString(got) || cutInSilence {
			t.Fatalf("got %q", got)
		}
	})
}

func TestTableAlignsWideText(t *testing.T) {
	got := Table([][]string{{"日本", "a"}, {"x", "b\nc"}, {"\x1b", ""}})
	if want := "日本    a\nx       b c\n\\u001b\n"; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestSubscriptionsAreMarked(t *testing.T) {
	for covered, want := range map[float64]string{0: "$3.00", 1: "$2.00 + $1.00 (sub)", 3: "$3.00 (sub)"} {
		if got := event.MarkedCost(3, covered); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSpendShowsTheShareOfInputThatWasCached(t *testing.T) {
	usage := event.Usage{InputTokens: 100, CacheWriteTokens: 150, CacheReadTokens: 750, OutputTokens: 500, CostUSD: 2}
	if got, want := Spend(usage), "1500 tokens (75% of input cached), $2.00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
