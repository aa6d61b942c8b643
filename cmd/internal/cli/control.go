package cli

// This file has what the command does with a run that another process executes.

import (
	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// concludeDelivery says that a live run has taken an answer. Neither the status nor the exit
// code is one with which a run ends, even if this one has ended since.
func (c *CLI) concludeDelivery(d *app.Delivered) error {
	c.Sayf("%s\n%s", d, c.voice().Remedies(app.Remedy{Action: app.ActionWatch, Run: d.RunID}))
	object := struct {
		*app.Delivered `json:",inline"`
		Status         engine.Status `json:"status"`
	}{d, engine.Running}
	_ = c.Print(object, "") // the answer is taken all the same, which the exit code must say
	return ExitDelivered
}

func (c *CLI) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel <run>",
		Short: "Stop a run that another process is executing, or one of its nodes",
		Long: `Stop a run's agents and commands, as Ctrl-C does in its own terminal, and wait until they have stopped.
Finished nodes are kept, and resume carries on.
With --node, only that node or item stops. It fails, is not retried, and its onError applies.`,
		Args:              Between(1, 1),
		ValidArgsFunction: first(c.completeRun),
	}
	readNode := options.Cancel(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := readNode()
		if err != nil {
			return err
		}
		cancellation := app.Cancellation{Run: args[0], By: caller("cancel"), Notify: c.notify}
		if node != "" {
			stopped, err := c.App.CancelNode(cmd.Context(), cancellation, node)
			if err != nil {
				return err
			}
			return c.Print(stopped, report.NodeStopped(stopped))
		}
		stopped, err := c.App.Cancel(cmd.Context(), cancellation)
		if err != nil {
			return err
		}
		text, hint := c.voice().Stopped(stopped)
		err = c.Print(stopped, text)
		c.Sayf("%s", hint)
		return err
	}
	return cmd
}
