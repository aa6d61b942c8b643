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
		if len(text) > c.Limit || !utf8.ValidString(text) || truncated != (len(whole) > c.Limit) || !truncated && text != whole {
			t.Fatalf("got %q, %v", text, truncated)
		}
		if parts := strings.Split(text, "\n"); len(parts) == 3 &&
			(!strings.HasPrefix(whole, parts[0]) || !strings.HasSuffix(whole, parts[2]) || len(text) < c.Limit-6) {
			t.Fatalf("%q is not the ends of %q", text, whole)
		}
	})
}
