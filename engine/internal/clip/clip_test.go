package clip

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestClipKeepsBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &Writer{Limit: rapid.IntRange(1, 150).Draw(t, "limit")}
		chunks := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("abcé🙂")))).Draw(t, "chunks")
		for _, chunk := range chunks {
			_, _ = c.Write([]byte(chunk))
		}
		whole := strings.Join(chunks, "")
		text, truncated := c.Text()
		if len(text) > c.Limit || !utf8.ValidString(text) || truncated != (len(whole) > c.Limit) ||
			!truncated && text != whole {
			t.Fatalf("got %q, %v", text, truncated)
		}
		if parts := strings.Split(text, "\n"); len(parts) == 3 &&
			(!strings.HasPrefix(whole, parts[0]) || !strings.HasSuffix(whole, parts[2]) || len(text) < c.Limit-6) {
			t.Fatalf("%q is not the ends of %q", text, whole)
		}
	})
}

func TestShortenKeepsBothEndsAndOneGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.StringOf(rapid.RuneFrom([]rune("abcé🙂"))).Draw(t, "whole")
		text := whole
		for range 2 {
			gap := Gap(int64(len(whole)), rapid.SampledFrom([]string{"", "a note"}).Draw(t, "note"))
			limit := rapid.IntRange(0, 100).Draw(t, "limit")
			text = Shorten(text, gap, limit)
			head, tail, _ := strings.Cut(text, gap)
			size, cut := WholeSize(text)
			if len(text) > max(limit, len(gap)) || !utf8.ValidString(text) || !cut || size != int64(len(whole)) ||
				!strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) {
				t.Fatalf("got %q", text)
			}
		}
	})
}
