package cli

// This file has the commands for runs that work in the background.

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// concludeDetaching says that a run goes on in the background. Only the command that was asked for that succeeds.
func (c *CLI) concludeDetaching(d *app.Detached, asked bool) error {
	c.Sayf("%s", c.voice().Detached(d))
	object := struct {
		*app.Detached `json:",inline"`
		Status        engine.Status `json:"status"`
	}{d, engine.Running}
	if !asked {
		_ = c.Print(object, "") // the exit code says that there is no result
		return ExitDelivered
	}
	return c.Print(object, safe.Line(d.RunID)+"\n")
}

// detachedCommand is the process of a detached run.
func (c *CLI) detachedCommand() *cobra.Command {
	return &cobra.Command{
		Use:    app.DetachedVerb,
		Hidden: true,
		Args:   Between(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			onSignal(cancel, func() {})
			return c.App.ServeDetached(ctx, os.Stdin, os.Stdout, func(n app.Notice) {
				if _, transient := n.(app.QuestionClosed); !transient {
					c.notify(n)
				}
			})
		},
	}
}

func (c *CLI) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch <run>",
		Short: "Follow a run that another process is executing",
		Long: `Show a run's progress, ask its gates at a terminal, and end with its own output and exit code.
Ctrl-C leaves the run going. If you answer a gate of a run that is paused, it goes on in the background.`,
		Example:           `  pi-graph watch "$(pi-graph run review --detach)" --json`,
		Args:              Between(1, 1),
		ValidArgsFunction: first(c.completeRun),
	}
	w := newWatch(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := c.attend(cmd.Context(), w, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
			return c.App.Watch(ctx, args[0], au)
		})
		if errors.Is(err, context.Canceled) {
			again := app.Remedy{Action: app.ActionWatch, Run: args[0]}
			c.Sayf("\nThe run is left as it is. %s", c.voice().Remedies(again))
			_ = c.Print(report.Refusal{Message: "the watch was interrupted", Code: "CANCELLED"}, "")
			return ExitCancelled
		}
		return err
	}
	return cmd
}

func (c *CLI) steerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "steer <run> <text…>",
		Short: "Send a message to an agent that is at work",
		Long: `Give an agent a message before its next request, and say whether it is read or queued.
If the agent answers first, it is asked again with the message. A running tool is not interrupted.`,
		Example:           `  pi-graph steer 3f2a --node 'fix[2]' Leave the public API alone`,
		Args:              Between(2, -1),
		ValidArgsFunction: first(c.completeRun),
	}
	readSteering := options.Steer(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := sentence(args[1:])
		if err != nil {
			return err
		}
		steering, err := readSteering(args[0], text)
		if err != nil {
			return err
		}
		steering.By = caller("steer")
		steering.Notify = c.notify
		steered, err := c.App.Steer(cmd.Context(), steering)
		if err != nil {
			return err
		}
		return c.Print(steered, report.Steered(steered))
	}
	return cmd
}

// caller says, for the audit, who has typed a verb.
func caller(verb string) string {
	if byModel() {
		return "a model with " + verb
	}
	return userName() + " with " + verb
}
