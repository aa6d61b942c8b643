package cli

// This file watches over a run that executes: signals, progress, questions,
// and what is printed when it stops.

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/board"
	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/cmd/internal/terminal"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// A watch says how to attend a run. It holds the flags that all commands which execute one share.
type watch struct {
	yes, state, events, quiet bool
	outputs                   outputs
	// unstored is true if the run has no journal, and so cannot be resumed.
	unstored bool
	// readBackground is nil if the command only looks on.
	readBackground func(*app.Audience) error
	// log, if set, replaces the usual lines of progress where there is no board.
	log func(*engine.Event, *engine.Run)
}

// newAttendance is [newWatch] for a command that executes the run.
func newAttendance(cmd *cobra.Command) *watch {
	w := newWatch(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&w.yes, "yes", "y", false, "answer confirmations and repeat effects, but answer no human node")
	w.readBackground = options.Background(flags)
	return w
}

// newWatch adds the shared flags to a command.
func newWatch(cmd *cobra.Command) *watch {
	w := &watch{}
	flags := cmd.Flags()
	flags.BoolVar(&w.state, "state", false, "also print the whole state")
	flags.BoolVar(&w.events, "events", false, "stream events to stdout as JSON lines, and end with the --json object")
	flags.BoolVarP(&w.quiet, "quiet", "q", false, "show no progress")
	flags.Var(&w.outputs, "output", "write a value of the state to a file, as `PATH=FILE` (repeatable)")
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

func userName() string {
	return cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"), "uid "+strconv.Itoa(os.Getuid()))
}

// An execution starts or resumes a run before an audience.
type execution func(context.Context, app.Audience) (*engine.Run, error)

// attend carries out an execution with the terminal as its audience, and prints how the run
// stopped. A signal cancels it. The error is a refusal, or the exit code of a run that did not succeed.
func (c *CLI) attend(ctx context.Context, w *watch, execute execution) error {
	audience, err := w.audience()
	if err != nil {
		return err
	}
	run, err := c.showProgress(ctx, w, audience, execute)
	if detached, ok := errors.AsType[*app.Detached](err); ok {
		return c.concludeDetaching(detached, audience.Detach)
	}
	if delivered, live := errors.AsType[*app.Delivered](err); live {
		return c.concludeDelivery(delivered)
	}
	if err != nil {
		return err
	}
	outcome, err := app.OutcomeOf(run)
	if err != nil {
		return err
	}
	if audience.Detach && !c.JSON { // it has ended before it could be detached, and a script still expects its id
		c.Sayf("%s%s%s", report.Headline(outcome), report.Problems(outcome), c.voice().Remedies(outcome.Next...))
		return cmp.Or(c.write(safe.Line(run.ID)+"\n"), exits[outcome.Verdict])
	}
	return c.conclude(w, outcome)
}

// audience returns what the flags say of the audience.
func (w *watch) audience() (app.Audience, error) {
	au := app.Audience{Yes: w.yes}
	if w.readBackground == nil {
		return au, nil
	}
	err := w.readBackground(&au)
	if au.Detach && (w.state || w.events || w.outputs != nil) {
		err = Usagef("--detach prints only the run's id, so give --state, --events and --output to watch")
	}
	return au, err
}

func (c *CLI) showProgress(
	ctx context.Context, w *watch, audience app.Audience, execute execution,
) (*engine.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if w.events {
		audience.Observe = c.streamEvents(cancel)
	}
	// pause takes the board off the screen, and returns the function that brings it back.
	pause := func() func() { return func() {} }
	switch {
	case w.quiet, audience.Detach:
	case isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" && (!w.events || !isTerminal(os.Stdout)):
		b := &board.Board{}
		painter := board.Paint(b, os.Stderr, os.Getenv("NO_COLOR") == "")
		defer painter.Close()
		audience = audience.AlsoObserving(b.Observe)
		audience.Progress = b.Progress
		pause = painter.Pause
	case w.log != nil:
		audience = audience.AlsoObserving(w.log)
	default:
		audience = audience.AlsoObserving((&board.Log{Out: os.Stderr}).Observe)
	}
	audience.Notify = func(n app.Notice) {
		defer pause()()
		c.notify(n)
	}
	if p := person(); p != nil {
		p.Pause = pause
		audience.Person = report.Person(p)
	}
	onSignal(cancel, func() {
		pause()
		if w.readBackground != nil {
			c.Sayf("\nStopping. Interrupt again to quit at once.\n")
		}
	})
	return execute(ctx, audience)
}

func (c *CLI) notify(n app.Notice) { c.Sayf("%s\n", c.voice().Notice(n)) }

// streamEvents writes each event as it comes. Nothing is queued: a reader that
// stalls holds the run up, and one that goes away cancels it.
func (c *CLI) streamEvents(cancel func()) func(*engine.Event, *engine.Run) {
	var line []byte
	return func(e *engine.Event, _ *engine.Run) {
		var err error
		line, err = engine.AppendEvent(line[:0], e)
		if err == nil {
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

// exits has the exit code of each verdict but a success.
var exits = map[app.Verdict]error{
	app.Flagged:      ExitFlagged,
	app.HasGaps:      ExitGaps,
	app.Paused:       ExitInterrupted,
	app.Waiting:      ExitInterrupted,
	app.StoppedAfter: ExitInterrupted,
	app.Failed:       ExitFailed,
	app.Cancelled:    ExitCancelled,
}

// conclude prints how a run stopped and how to go on, and returns its exit code.
func (c *CLI) conclude(w *watch, o *app.Outcome) error {
	if w.state {
		o.Summary.State = o.Run.State()
	}
	c.Sayf("%s%s", report.Headline(o), report.Problems(o))
	written := c.writeOutputs(w.outputs, o.Run)
	// A run that did not complete keeps its own exit code, even if nobody could be told.
	if err := cmp.Or(c.printResult(o), written); err != nil && o.Run.Status == engine.Completed {
		return err
	}
	if w.unstored {
		c.Sayf("%s", report.Unstored(o))
	} else {
		c.Sayf("%s", c.voice().Remedies(o.Next...))
	}
	return exits[o.Verdict]
}

// printResult writes to stdout what a run has given so far.
func (c *CLI) printResult(o *app.Outcome) error {
	if c.JSON && o.Account != nil && o.Account.Members.Exists() {
		summary, err := state.From(o.Summary)
		if err != nil {
			return err
		}
		return c.Print(state.Merge(summary, o.Account.Members), "")
	}
	var text string
	switch {
	case c.JSON:
		return c.Print(o.Summary, "")
	case o.Account != nil:
		text = o.Account.Text
	case o.Run.Status == engine.Completed && isTerminal(os.Stdout):
		text = report.Result(o.Run)
	case o.Run.Status == engine.Completed:
		text = report.SavedResult(o.Run)
	case o.Run.Status == engine.Interrupted:
		text = report.Paused(o.Run)
	}
	if o.Summary.State.Exists() {
		text += report.Value(o.Summary.State)
	}
	return c.write(text)
}
