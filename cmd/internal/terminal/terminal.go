// Package terminal puts a run's questions to a person at a terminal.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// doublePress is how soon after an answer another line is taken for a slip of the hand.
	doublePress = 500 * time.Millisecond
	// pasteGap is how soon after a line the next one of the same paste arrives.
	pasteGap = 30 * time.Millisecond
	// longestLine is where Linux cuts a line that is typed at a terminal, without a sign.
	longestLine = 4095
)

// A Person answers in lines. Questions must be put one at a time. Only what is
// typed after a question is shown answers it.
type Person struct {
	// Name is recorded with each answer.
	Name string
	// Pause, if set, clears the screen of whatever redraws it while a question is open.
	Pause func() (resume func())

	in        keyboard
	out       io.Writer
	lastAsked time.Time // when the last question was answered or withdrawn
}

// New returns a person who reads out and types into in.
func New(in *os.File, out io.Writer) *Person { return &Person{in: keyboard{file: in}, out: out} }

// show shows a question once the keyboard is quiet. It holds the question back,
// and does not ignore early answers to it, so that whoever sees it can answer at once.
func (p *Person) show(ctx context.Context, question string) error {
	dropped, err := p.in.discard(ctx, p.lastAsked.Add(doublePress), doublePress)
	if err != nil {
		return err
	}
	if dropped {
		fmt.Fprintln(p.out, "What was typed before this question is ignored.")
	}
	fmt.Fprint(p.out, question)
	return nil
}

func (p *Person) read(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(p.out, prompt)
	line, err := p.in.line(ctx)
	p.lastAsked = time.Now()
	if err != nil {
		fmt.Fprintln(p.out)
	}
	return line, err
}

// Confirm asks a question whose default answer is no.
func (p *Person) Confirm(ctx context.Context, question, detail string) (bool, error) {
	if p.Pause != nil {
		defer p.Pause()()
	}
	if err := p.show(ctx, safe.Text(detail)+"\n"); err != nil {
		return false, err
	}
	line, err := p.read(ctx, safe.Line(question)+" [y/N] ")
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes", err
}

// ErrDismissed is the person's choice to answer a gate later.
var ErrDismissed = errors.New("the question was dismissed")

// Ask puts a gate's question until the answer is usable. An empty line or the
// end of input dismisses it.
func (p *Person) Ask(ctx context.Context, g engine.Gate) (engine.Answer, error) {
	if p.Pause != nil {
		defer p.Pause()()
	}
	question := fmt.Sprintf("%s asks: %s\n", safe.Line(string(g.Instance)), strings.TrimSpace(safe.Text(g.Question())))
	if err := p.show(ctx, question); err != nil {
		return engine.Answer{}, errors.Join(ErrDismissed, err)
	}
	prompt := "Answer"
	switch g.Kind {
	case "confirm":
		prompt = "yes or no"
	case "select":
		prompt = "Number or text"
		for i, option := range g.Options {
			fmt.Fprintf(p.out, "  %d) %s\n", i+1, safe.Line(option))
		}
	}
	for {
		line, err := p.read(ctx, prompt+" (Enter to answer later)> ")
		if err != nil || strings.TrimSpace(line) == "" {
			return engine.Answer{}, errors.Join(ErrDismissed, err)
		}
		if g.Kind == "input" && p.isPartial(ctx, line) {
			fmt.Fprintf(p.out, "An answer here is one line of under %d bytes. To give more, press Enter, "+
				"and pass it in quotes to pi-graph resume.\n", longestLine)
			continue
		}
		answer := engine.Answer{Gate: g.ID, Text: line, By: p.Name}
		// An option that is itself a number wins over the option in that place.
		line = strings.TrimSpace(line)
		number, _ := strconv.Atoi(line) // 0 if it is no number
		if g.Kind == "select" && number >= 1 && number <= len(g.Options) && !slices.Contains(g.Options, line) {
			answer.Value = state.String(g.Options[number-1])
		}
		_, err = g.Accept(answer)
		if err == nil {
			return answer, nil
		}
		fmt.Fprintln(p.out, safe.Line(err.Error()))
	}
}

// isPartial reports whether a line that was just read is only the start of
// what was pasted. If so, it drops the rest.
func (p *Person) isPartial(ctx context.Context, line string) bool {
	moreLines, err := p.in.discard(ctx, time.Now().Add(pasteGap), doublePress)
	return err != nil || moreLines || len(line) == longestLine
}
