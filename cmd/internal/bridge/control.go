package bridge

// This file has what Pi does with a live run, in whichever process: watch, steer, answer and cancel.

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// sender says who makes the request, for the audit.
func (c *call) sender() string {
	if c.byModel {
		return "the model in Pi"
	}
	return "the user in Pi"
}

func (c *call) watchVerb(*pflag.FlagSet) handler {
	return func(ctx context.Context, args []string) (result, error) {
		ref, err := c.ownRun(args)
		if err != nil {
			return result{}, err
		}
		stored, err := c.app.Inspect(ref, engine.AllSteps)
		if err != nil {
			return result{}, err
		}
		if err := c.checkOrigin(stored.Run); err != nil { // an answer to a gate could resume it
			return result{}, err
		}
		id := stored.RunID
		if c.isLive(id) {
			return result{Text: "The board of run " + shortID(id) + " is below the editor.", Watch: id}, nil
		}
		c.following = true
		au, done := c.attend()
		defer done()
		run, err := c.app.Watch(ctx, id, au)
		if ctx.Err() != nil {
			return result{Text: fmt.Sprintf("No longer watching run %s, which is left as it is.", id)}, nil
		}
		if err != nil {
			return result{}, err
		}
		return c.conclude(run)
	}
}

func (c *call) steerVerb(flags *pflag.FlagSet) handler {
	readSteering := options.Steer(flags)
	return func(ctx context.Context, args []string) (result, error) {
		if len(args) == 0 || len(args) == 1 && c.namesRun(args[0]) {
			return result{}, usagef("say what to tell the agent")
		}
		last := len(args) - 1
		run, err := c.ownRun(args[:last])
		if err != nil {
			return result{}, err
		}
		steering, err := readSteering(run, args[last])
		if err != nil {
			return result{}, err
		}
		return c.steer(ctx, steering)
	}
}

// namesRun reports whether the first word of a message is a run. It must be the whole
// id, or as much as is shown of one, since "add" and "face" could begin an id too.
func (c *call) namesRun(word string) bool {
	id, err := c.app.Journal.Resolve(word)
	return err == nil && strings.HasPrefix(word, shortID(id))
}

func (c *call) steer(ctx context.Context, s app.Steering) (result, error) {
	s.By = c.sender()
	s.Notify = c.notify
	steered, err := c.app.Steer(ctx, s)
	if err != nil {
		return result{}, err
	}
	// Pi keeps no record of a command, so the message is repeated.
	text := fmt.Sprintf("Run %s: %s> %s", shortID(steered.RunID), report.Steered(steered), s.Text)
	return result{Text: report.Bound(text, shownBytes, ""), Details: steered}, nil
}

func (c *call) answerVerb(flags *pflag.FlagSet) handler {
	name := flags.String("gate", "", "the `ID` of the gate; the default is the first that is open")
	return func(ctx context.Context, args []string) (result, error) {
		ref, err := c.ownRun(args)
		if err != nil {
			return result{}, err
		}
		stored, err := c.app.Inspect(ref, engine.AllSteps)
		if err != nil {
			return result{}, err
		}
		if !c.Caller.HasUI || stored.Run == nil {
			return result{}, usagef("give the answer with /pi-graph resume %s ANSWER", stored.RunID)
		}
		if gates := stored.Run.Gates(); *name == "" && len(gates) > 0 {
			*name = gates[0].ID
		}
		gate, err := stored.Run.Gate(*name)
		if err != nil {
			return result{}, err
		}
		answer, err := user{c}.Ask(ctx, gate)
		if errors.Is(err, errDismissed) {
			return result{}, nil
		}
		return c.resume(ctx, app.Resumption{Run: stored.RunID, Answers: []engine.Answer{answer}})
	}
}

// concludeDelivery says that a live run has taken an answer.
func (c *call) concludeDelivery(d *app.Delivered) result {
	text := fmt.Sprintf("%s\nThe run has not ended, and its result will not come here. %s",
		d, c.voice().Remedies(app.Remedy{Action: app.ActionWatch, Run: d.RunID}))
	if c.isLive(d.RunID) {
		text = fmt.Sprintf("Run %s has taken the answer to %s.", shortID(d.RunID), report.Names(d.Gates))
	}
	details := map[string]any{"runId": d.RunID, "status": engine.Running, "answered": d.Gates, "pid": d.PID}
	return result{Text: text, Details: details}
}

func (c *call) cancelVerb(flags *pflag.FlagSet) handler {
	readNode := options.Cancel(flags)
	return func(ctx context.Context, args []string) (result, error) {
		node, err := readNode()
		if err != nil {
			return result{}, err
		}
		run, err := c.ownRun(args) // the extension itself serves a bare cancel
		if err != nil {
			return result{}, err
		}
		return c.cancel(ctx, run, node)
	}
}

// cancel stops one node of a run or, if node is empty, all of it.
func (c *call) cancel(ctx context.Context, run, node string) (result, error) {
	cancellation := app.Cancellation{Run: run, By: c.sender(), Notify: c.notify}
	if node != "" {
		stopped, err := c.app.CancelNode(ctx, cancellation, node)
		if err != nil {
			return result{}, err
		}
		return result{Text: report.NodeStopped(stopped), Details: stopped}, nil
	}
	stopped, err := c.app.Cancel(ctx, cancellation)
	if err != nil {
		return result{}, err
	}
	if c.isLive(stopped.RunID) && !c.byModel {
		return result{}, nil // the run's own result says it all
	}
	text, hint := c.voice().Stopped(stopped)
	return result{Text: text + hint, Details: stopped}, nil
}
