package cli

// This file has the dag command.

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/board"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/dag"
)

func (c *CLI) dagCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dag <FILE|->",
		Short: "Run a one-off graph of prompts, and print every answer",
		Long: `Run up to 12 subtasks, each as soon as those that it depends on have succeeded.
The file holds {"subtasks": [{"id", "title", "prompt", "dependsOn", "tools", …}]}.
In a prompt, {{id}} stands for the answer of that subtask.`,
		Example: `  pi-graph dag tasks.json
  pi-graph resume 3f2a --retry-failed`,
		Args: Between(1, 1),
	}
	w, readLaunch := launchFlags(cmd)
	subtasks := &dag.Watcher{Notify: func(n dag.Notice) {
		if line := n.String(); line != "" {
			c.Sayf("%s\n", line)
		}
	}}
	providers := &board.Log{Out: os.Stderr}
	w.log = func(e *engine.Event, r *engine.Run) {
		providers.ObserveProviders(e, r)
		subtasks.Observe(e, r)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		launch, err := readLaunch()
		if err != nil {
			return err
		}
		params, err := readJSON(args[0])
		if err != nil {
			return err
		}
		plan, err := dag.New(params, dag.SettingsFrom(os.Getenv))
		if err != nil {
			return err
		}
		return c.attend(cmd.Context(), w, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
			return c.App.StartDAG(ctx, plan, launch, au)
		})
	}
	return cmd
}
