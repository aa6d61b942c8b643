package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/pi-graph/pigraph/engine"
)

// fed returns an input that holds text and then ends.
func fed(t *testing.T, text string) *os.File {
	in, typing, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close() })
	defer typing.Close()
	if _, err := typing.WriteString(text); err != nil {
		t.Fatal(err)
	}
	return in
}

func TestSelect(t *testing.T) {
	gate := engine.Gate{ID: "size@1", Kind: "select", Options: []string{"small", "1", "large"}}
	for typed, want := range map[string]string{"3\n": "large", "1\n": "1", "9\nsmall\r\n": "small"} {
		answer, err := New(fed(t, typed), io.Discard).Ask(t.Context(), gate)
		if got, _ := gate.Accept(answer); err != nil || got.Text() != want {
			t.Errorf("%q chose %s, %v; want %s", typed, got, err, want)
		}
	}
}

func TestSilenceIsNoAnswer(t *testing.T) {
	for _, typed := range []string{"", "\n", "yes"} {
		_, err := New(fed(t, typed), io.Discard).Ask(t.Context(), engine.Gate{Kind: "confirm"})
		if !errors.Is(err, ErrDismissed) {
			t.Errorf("Ask with %q: %v", typed, err)
		}
		if yes, err := New(fed(t, typed), io.Discard).Confirm(t.Context(), "Sure?", ""); yes || err != nil {
			t.Errorf("Confirm with %q: %t, %v", typed, yes, err)
		}
	}
}

func TestQuestionEndsWithItsContext(t *testing.T) {
	in, typing, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	defer typing.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := New(in, io.Discard).Confirm(ctx, "Sure?", ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
