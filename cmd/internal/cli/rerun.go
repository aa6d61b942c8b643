package cli

// This file has the command that runs a graph again, and the preview that it shares with run.

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

func (c *CLI) rerunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rerun <run> [task words… | JSON object]",
		Short: "Run a graph again, and pay only for what changed",
		Long: `Start a new run from a run's graph file as it is now, and reuse each result that still holds.
The run is an id, a unique prefix, or "last" for the newest run of this folder.
Its input, folder and models carry over unless they are given anew.
Before an effect is repeated you are asked; --yes says to repeat.`,
		Example: `  pi-graph rerun last --dry-run
  pi-graph rerun last --until review
  pi-graph rerun 3f2a --set depth=3 --redo 'review[2]'`,
		Args:              Between(1, -1),
		ValidArgsFunction: first(c.completeRun),
	}
	w, readLaunch := launchFlags(cmd)
	_ = cmd.Flags().MarkHidden("no-checkpoint") // the service refuses it
	readTrial := options.Trial(cmd.Flags())
	readInput := inputFlag(cmd)
	graph := options.RerunGraph(cmd.Flags())
	c.offerGraphs(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		launch, err := readLaunch()
		if err != nil {
			return err
		}
		dryRun, err := readTrial(&launch, c.App.Site.Abs)
		if err != nil {
			return err
		}
		if *graph != "" {
			launch.Graph, err = c.App.Graph(cmd.Context(), *graph)
			if err != nil {
				return err
			}
		}
		if len(args) > 1 || cmd.Flags().Changed("input") {
			launch.Input, err = readInput(args[1:])
			if err != nil {
				return err
			}
		}
		if dryRun {
			return c.preview(cmd.Context(), args[0], launch)
		}
		return c.attend(cmd.Context(), w, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
			return c.App.Rerun(ctx, args[0], launch, au)
		})
	}
	return cmd
}

// preview prints what a launch would do. run is the one to rerun, or empty.
func (c *CLI) preview(ctx context.Context, run string, l app.Launch) error {
	preview, err := c.App.Preview(ctx, run, l, app.Audience{})
	if err != nil {
		return err
	}
	return c.Print(preview, report.Preview(preview))
}
