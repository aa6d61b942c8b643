package terminal

// These tests type into a real pseudo-terminal.

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pi-graph/pigraph/engine"
)

// A typist reads the screen, and types the next of its replies at each prompt.
type typist struct {
	t       *testing.T
	keys    *os.File
	replies []string
	screen  strings.Builder
	shown   time.Time // when the last prompt appeared
}

func newTypist(t *testing.T, replies ...string) (*typist, *Person) {
	t.Parallel()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	t.Cleanup(func() { keys.Close() })
	check(unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keys.Fd()), unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	t.Cleanup(func() { tty.Close() })
	ty := &typist{t: t, keys: keys, replies: replies}
	return ty, New(tty, ty)
}

func (ty *typist) press(keys string) {
	if _, err := ty.keys.WriteString(keys); err != nil {
		ty.t.Fatal(err)
	}
}

func (ty *typist) Write(text []byte) (int, error) {
	if strings.HasSuffix(string(text), " ") {
		if len(ty.replies) == 0 {
			ty.t.Fatalf("one prompt too many, after:\n%s", &ty.screen)
		}
		ty.shown = time.Now()
		ty.press(ty.replies[0])
		ty.replies = ty.replies[1:]
	}
	return ty.screen.Write(text)
}

func (ty *typist) answers(p *Person, kind, want string) {
	ty.t.Helper()
	answer, err := p.Ask(ty.t.Context(), engine.Gate{Kind: kind})
	if err != nil || answer.Text != want {
		ty.t.Fatalf("the answer is %.40q, %v; want %q, after:\n%s", answer.Text, err, want, &ty.screen)
	}
}

func TestDoubledYesAnswersOneQuestion(t *testing.T) {
	ty, p := newTypist(t, "y\ny\n", "no\n", "n\n")
	if yes, err := p.Confirm(t.Context(), "Run it?", ""); !yes || err != nil {
		t.Fatalf("got %t, %v", yes, err)
	}
	ty.answers(p, "confirm", "no")
	ty.press("y\n")
	if yes, err := p.Confirm(t.Context(), "And this?", ""); yes || err != nil {
		t.Fatalf("got %t, %v", yes, err)
	}
}

func TestNextQuestionWaitsForASecondPress(t *testing.T) {
	ty, p := newTypist(t, "y\n", "no\n")
	ty.answers(p, "confirm", "y")
	first := ty.shown
	ty.answers(p, "confirm", "no")
	if gap := ty.shown.Sub(first); gap < doublePress {
		t.Errorf("the next question came after %v", gap)
	}
}

func TestTypingDuringARunAnswersNothing(t *testing.T) {
	ty, p := newTypist(t, "\n")
	ty.press("git status\nyes") // the second has no Enter yet
	if answer, err := p.Ask(t.Context(), engine.Gate{Kind: "input"}); !errors.Is(err, ErrDismissed) {
		t.Errorf("the answer is %q, %v", answer.Text, err)
	}
	if !strings.Contains(ty.screen.String(), "is ignored") {
		t.Errorf("the screen reads:\n%s", &ty.screen)
	}
}

func TestAnswerToAWithdrawnQuestionIsDropped(t *testing.T) {
	ty, p := newTypist(t, "no\n")
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Ask(expired, engine.Gate{Kind: "confirm"}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	ty.press("yes\n")
	ty.answers(p, "confirm", "no")
}

func TestPartOfAPasteIsNoAnswer(t *testing.T) {
	ty, p := newTypist(t, "Ship it,\nbut not today.\n", strings.Repeat("long ", 1000)+"\n", "Wait.\n")
	ty.answers(p, "input", "Wait.")
}

func TestAnswersThatAProgramFeedsAreKept(t *testing.T) {
	ty, p := newTypist(t, "", "")
	ty.press("first\nsecond\n\x04")
	ty.answers(p, "input", "first")
	ty.answers(p, "input", "second")
}
