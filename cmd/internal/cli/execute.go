package cli

// This file watches over a run that executes: signals, progress, questions,
// and what is printed when it stops.

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/board"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/cmd/internal/terminal"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/dag"
)

// A Watch holds the flags that all commands which execute a run share.
type Watch struct {
	yes, state, events, quiet bool
	// fleeting is true if the run is not stored, and so cannot be resumed.
	fleeting bool
}

// NewWatch adds the shared flags to a command.
func NewWatch(cmd *cobra.Command) *Watch {
	w, flags := &Watch{}, cmd.Flags()
	flags.BoolVarP(&w.yes, "yes", "y", false, "answer the confirmations of an interactive run, but no human node")
	flags.BoolVar(&w.state, "state", false, "also print the whole state")
	flags.BoolVar(&w.events, "events", false, "stream events to stdout as JSON lines, and end with the --json object")
	flags.BoolVarP(&w.quiet, "quiet", "q", false, "show no progress")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if w.events {
			_ = cmd.Flags().Set("json", "true") // the root command defines it
		}
	}
	return w
}

// person returns whoever is at the terminal, or nil.
func person() *terminal.Person {
	if !isTerminal(os.Stdin) {
		return nil
	}
	// A question must be seen even when stderr goes to a file.
	out := os.Stderr
	if !isTerminal(out) {
		if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			out = tty
		}
	}
	p := terminal.New(os.Stdin, out)
	p.Name = userName() + " at the terminal"
	return p
}

// byModel reports whether a model's shell tool runs us. Pi sets this variable
// for that tool, and not for a command that the user types after "!".
func byModel() bool { return os.Getenv("PI_SESSION_ID") != "" && !isTerminal(os.Stdin) }

func userName() string {
	return cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"), "uid "+strconv.Itoa(os.Getuid()))
}

// Execute calls execute with the terminal as its audience, and cancels it on a signal.
func (c *CLI) Execute(ctx context.Context, w *Watch, execute func(context.Context, app.Audience) (*engine.Run, error)) (*engine.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	audience, pause := app.Audience{Yes: w.yes}, func() func() { return func() {} }
	var observers []func(*engine.Event, *engine.Run)
	switch {
	case w.quiet:
	case isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" && (!w.events || !isTerminal(os.Stdout)):
		b := &board.Board{}
		painter := board.Paint(b, os.Stderr, os.Getenv("NO_COLOR") == "")
		defer painter.Close()
		observers, audience.Progress, pause = append(observers, b.Observe), b.Progress, painter.Pause
	default:
		observers = append(observers, c.logDAG((&board.Log{Out: os.Stderr}).Observe))
	}
	if w.events {
		observers = append(observers, c.streamEvents(cancel))
	}
	audience.Observe = func(e *engine.Event, r *engine.Run) {
		for _, observe := range observers {
			observe(e, r)
		}
	}
	audience.Notify = func(text string) {
		defer pause()()
		c.Sayf("%s\n", text)
	}
	if p := person(); p != nil {
		p.Pause, audience.Person = pause, p
	}
	onSignal(cancel, func() {
		pause()
		c.Sayf("\nStopping. Interrupt again to quit at once.\n")
	})
	return execute(ctx, audience)
}

// streamEvents writes each event as it comes. Nothing is queued: a reader that
// stalls holds the run up, and one that goes away cancels it.
func (c *CLI) streamEvents(cancel func()) func(*engine.Event, *engine.Run) {
	var line []byte
	return func(e *engine.Event, _ *engine.Run) {
		var err error
		if line, err = engine.AppendEvent(line[:0], e); err == nil {
			err = c.write(string(line) + "\n")
		}
		if err != nil {
			cancel()
		}
	}
}

// onSignal cancels at the first request to stop, and exits at the second, which
// leaves the run as a crash would. It lasts until the process ends.
func onSignal(cancel, announce func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe then fails the write, and does not kill the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		go announce() // stderr may block
		cancel()
		<-signals
		os.Exit(int(ExitCancelled))
	}()
}

// Conclude prints how a run stopped and how to go on, and returns its exit code.
func (c *CLI) Conclude(w *Watch, r *engine.Run) error {
	if plan := dag.Of(r); plan != nil {
		return c.concludeDAG(w, r, plan)
	}
	if coding.Uses(r.Graph) {
		return c.concludeCode(w, r)
	}
	summary, text := r.Summary(), ""
	switch {
	case c.JSON:
	case r.Status == engine.Completed && isTerminal(os.Stdout):
		text = report.Result(r)
	case r.Status == engine.Completed:
		text = report.SavedResult(r)
	case r.Status == engine.Interrupted:
		text = report.Gates(summary.Interrupts)
	}
	if w.state {
		if summary.State = r.State(); !c.JSON {
			text += report.Value(r.State())
		}
	}
	c.Sayf("%s", report.Outcome(r))
	if err := c.Print(summary, text); err != nil && r.Status == engine.Completed {
		return err
	}
	if hint := c.next(r); hint != "" && !w.fleeting {
		c.Sayf("%s\n", hint)
	}
	return ExitFor(r)
}

// ExitFor returns the exit code of a run that has stopped, or nil if it succeeded.
func ExitFor(r *engine.Run) error {
	switch r.Status {
	case engine.Completed:
		if r.Succeeded() {
			return nil
		}
		return ExitGaps
	case engine.Interrupted:
		return ExitInterrupted
	case engine.Cancelled:
		return ExitCancelled
	}
	return ExitFailed
}

// next says what the user can do with a run that has stopped.
func (c *CLI) next(r *engine.Run) string {
	switch r.Status {
	case engine.Completed:
		if app.HasFailedWork(r) {
			return "Run what failed again: " + c.App.Command("resume", r.ID, "--retry-failed")
		}
		if !r.Result().Exists() {
			return "The graph gives no result. See its state: " + c.App.Command("inspect", r.ID)
		}
		return ""
	case engine.Interrupted:
		if gates := r.Gates(); len(gates) > 1 {
			return "Answer one: " + c.App.Command("resume", r.ID, "--gate", safe.Word(gates[0].ID), "ANSWER")
		}
		return "Answer: " + c.App.Command("resume", r.ID, "ANSWER")
	case engine.Failed:
		if name := app.LimitName(r.Failure.Code); name != "" {
			return "Raise the limit and carry on: " + c.App.Command("resume", r.ID, "--limit", name+"=N")
		}
	}
	return "Carry on: " + c.App.Command("resume", r.ID)
}
