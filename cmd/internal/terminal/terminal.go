// Package terminal puts a run's questions to a person at a terminal.
package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Person answers in lines. Questions must be put one at a time.
type Person struct {
	// Name is recorded with each answer.
	Name string
	// Pause, if set, clears the screen of whatever redraws it while a question is open.
	Pause func() (resume func())

	in      *bufio.Reader
	out     io.Writer
	reading chan typed // a read that has not been taken, or nil
}

type typed struct {
	line string
	err  error
}

// New returns a person who reads out and types into in.
func New(in io.Reader, out io.Writer) *Person { return &Person{in: bufio.NewReader(in), out: out} }

// read reads only while a question is open, so that what is typed after the
// last one is left for the shell.
func (p *Person) read(ctx context.Context, prompt string) (string, error) {
	if len(p.reading) > 0 {
		p.reading = nil // typed for a question that was withdrawn
	}
	fmt.Fprint(p.out, prompt)
	if p.reading == nil {
		reading := make(chan typed, 1)
		p.reading = reading
		go func() {
			line, err := p.in.ReadString('\n')
			reading <- typed{line, err}
		}()
	}
	select {
	case <-ctx.Done():
		fmt.Fprintln(p.out)
		return "", ctx.Err()
	case t := <-p.reading:
		if p.reading = nil; t.err != nil {
			fmt.Fprintln(p.out)
		}
		return strings.TrimRight(t.line, "\r\n"), t.err
	}
}

// Confirm asks a question whose default answer is no.
func (p *Person) Confirm(ctx context.Context, question, detail string) (bool, error) {
	if p.Pause != nil {
		defer p.Pause()()
	}
	fmt.Fprintln(p.out, safe.Text(detail))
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
	fmt.Fprintf(p.out, "%s asks: %s\n", safe.Line(string(g.Instance)), strings.TrimSpace(safe.Text(g.Prompt)))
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
		answer := engine.Answer{Gate: g.ID, Text: line, By: p.Name}
		// An option that is itself a number wins over the option in that place.
		line = strings.TrimSpace(line)
		if n, _ := strconv.Atoi(line); g.Kind == "select" && n >= 1 && n <= len(g.Options) && !slices.Contains(g.Options, line) {
			answer.Value = state.String(g.Options[n-1])
		}
		if _, err = g.Accept(answer); err == nil {
			return answer, nil
		}
		fmt.Fprintln(p.out, safe.Line(err.Error()))
	}
}
