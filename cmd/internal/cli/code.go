package cli

// This file has the code command.

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
)

func (c *CLI) codeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "code <objective…>",
		Short: "Review a repository, or change it until its checks pass",
		Long: `Turn one objective into an answer, a review or a verified change of the Git repository here.
Workers edit private copies. Their edits reach your working tree uncommitted, and the run
exits 0 only if the checks that cover them pass, with the existing tests as they were.`,
		Example: `  pi-graph code Fix the failing checkout test
  pi-graph code Audit the session handling --max-cost 2
  pi-graph code --print > ulw.star`,
	}
	w, readLaunch := launchFlags(cmd)
	flags := cmd.Flags()
	request := coding.Request{MaxIterations: new(int)}
	flags.StringVar(&request.Workflow, "workflow", coding.Auto, "auto, delivery, or review, which changes nothing")
	flags.IntVar(request.MaxIterations, "max-iterations", 2, "how often to repair, from 0 to 5")
	flags.StringVar(&request.Approval, "approval", "none",
		"before_changes asks before every edit, and none only before a risky one")
	withLimits := limitFlags(flags)
	graph := flags.String("graph", "", "use this `GRAPH`, made from what --print gives")
	printSource := flags.Bool("print", false, "print the workflow as Starlark, and run nothing")
	offer(cmd, "workflow", coding.Auto, coding.Delivery, coding.Review)
	offer(cmd, "approval", "none", coding.BeforeChanges)
	_ = flags.MarkHidden("no-checkpoint") // the graph has a gate, so it is refused
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *printSource == (len(args) > 0) {
			return Usagef("code takes either an objective or --print")
		}
		if *printSource {
			return c.Print(map[string]string{"source": coding.Source}, coding.Source)
		}
		launch, err := readLaunch()
		if err != nil {
			return err
		}
		request.Objective = strings.Join(args, " ")
		launch.Input, err = request.Input()
		if err != nil {
			return err
		}
		launch.Limits, err = withLimits(launch.Limits)
		if err != nil {
			return err
		}
		if flags.Changed("graph") {
			launch.Graph, err = c.App.Graph(cmd.Context(), *graph)
			if err != nil {
				return err
			}
		}
		err = c.attend(cmd.Context(), w, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
			return c.App.StartCode(ctx, launch, au)
		})
		if engine.HasCode(err, app.CodeInvalidGraph) {
			return fmt.Errorf("%w\nBegin with: %s --print", err, cmd.CommandPath())
		}
		return err
	}
	return cmd
}

// limitFlags adds the flags that stand for a limit, and returns the function that puts them among others.
func limitFlags(flags *pflag.FlagSet) func(limits state.Value) (state.Value, error) {
	cost := flags.Float64("max-cost", 0, "the budget in `DOLLARS` (default 10)")
	concurrency := flags.Int("concurrency", 0, "the most workers at a time (default 16)")
	return func(limits state.Value) (state.Value, error) {
		if flags.Changed("max-cost") {
			budget, err := state.Float(*cost)
			if err != nil {
				return limits, Usagef("--max-cost: %v", err)
			}
			limits = limits.With("maxCostUsd", budget)
		}
		if flags.Changed("concurrency") {
			limits = limits.With("maxConcurrency", state.Int(*concurrency))
		}
		return limits, nil
	}
}
