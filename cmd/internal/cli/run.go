package cli

// This file has the commands that execute a run.

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

func (c *CLI) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run <graph> [task words… | JSON object]",
		Short: "Run a graph",
		Long: `Run a graph, given as a discovered name or the path of a .star or .json file.
Task words become input.task, and a JSON object becomes the whole input.
To give both, put the words in the object, as its "task".`,
		Example: `  pi-graph run review.star Check the cache for races
  pi-graph run review '{"task": "Check the cache", "depth": 2}' --json
  pi-graph run review --replies replies.json`,
		Args:              Between(1, -1),
		ValidArgsFunction: first(c.completeGraph),
	}
	w, readLaunch := launchFlags(cmd)
	readTrial := options.Trial(cmd.Flags())
	readInput := inputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		launch, err := readLaunch()
		if err != nil {
			return err
		}
		dryRun, err := readTrial(&launch, c.App.Site.Abs)
		if err != nil {
			return err
		}
		launch.Graph, err = c.App.Graph(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if !w.quiet {
			c.diagnose(launch.Graph.Diagnostics.WithoutAdvice())
		}
		launch.Input, err = readInput(args[1:])
		if err != nil {
			return err
		}
		if dryRun {
			return c.preview(cmd.Context(), "", launch)
		}
		err = c.attend(cmd.Context(), w, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
			return c.App.Start(ctx, launch, au)
		})
		if engine.HasCode(err, engine.CodeMissingInput) {
			const format = "%w\nUsage: %s %s [WORDS… | 'OBJECT'] [--input FILE]"
			return fmt.Errorf(format, err, cmd.CommandPath(), safe.Word(args[0]))
		}
		return err
	}
	return cmd
}

// inputFlag adds --input. The function makes a run's input of that and of the words that follow the graph.
func inputFlag(cmd *cobra.Command) func(words []string) (state.Value, error) {
	file := cmd.Flags().String("input", "", "read the input object from `FILE`, or from stdin for -")
	return func(words []string) (input state.Value, err error) {
		if _, err := sentence(words); err != nil {
			return input, err
		}
		if cmd.Flags().Changed("input") {
			input, err = readJSON(*file)
			if err != nil {
				return input, err
			}
		}
		return app.InputOfArguments(input, words)
	}
}

// launchFlags adds the flags of a command that starts a run. The function reads those of the launch.
func launchFlags(cmd *cobra.Command) (*watch, func() (app.Launch, error)) {
	w := newAttendance(cmd)
	read := options.Launch(cmd.Flags(), readJSON)
	return w, func() (app.Launch, error) {
		launch, err := read()
		w.unstored = launch.NoCheckpoint
		if err == nil && w.unstored && w.outputs != nil {
			err = Usagef("--output reads the stored run, so it cannot go with --no-checkpoint")
		}
		return launch, err
	}
}

func (c *CLI) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume <run> [value | JSON]",
		Short: "Answer a gate, or carry on with a run that stopped",
		Long: `Carry on with a run, given as its id or a unique prefix. Finished nodes do not run again.
A value answers the open gate. With no value, a paused run lists its open gates.
If another process is executing the run, it is given the answer, and this exits with 6.`,
		Example: `  pi-graph resume 3f2a yes
  pi-graph resume 3f2a --gate 'review[2]' '{"score": 4}'
  pi-graph resume 3f2a --limit maxCostUsd=20`,
		Args:              Between(1, -1),
		ValidArgsFunction: first(c.completeRun),
	}
	w := newAttendance(cmd)
	readResumption := options.Resume(cmd.Flags(), readJSON)
	c.offerGraphs(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var answer *engine.Answer
		if len(args) > 1 {
			text, err := sentence(args[1:])
			if err != nil {
				return err
			}
			answer = &engine.Answer{Text: text, By: userName() + " with resume"}
		}
		resumption, err := readResumption(args[0], answer)
		if err != nil {
			return err
		}
		return c.attend(cmd.Context(), w, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
			return c.App.Resume(ctx, resumption, au)
		})
	}
	return cmd
}
