package cli

// This file has the commands that execute a run.

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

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
	var input string
	w, flags, readLaunch := NewWatch(cmd), cmd.Flags(), launchFlags(cmd)
	flags.StringVar(&input, "input", "", "read the input object from `FILE`, or from stdin for -")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if _, err := sentence(args[1:]); err != nil {
			return err
		}
		launch, err := readLaunch(w)
		if err != nil {
			return err
		}
		if launch.Graph, err = c.App.Graph(cmd.Context(), args[0]); err != nil {
			return err
		}
		if !w.quiet {
			c.diagnose(launch.Graph.Diagnostics)
		}
		var base state.Value
		if flags.Changed("input") {
			if base, err = ReadJSON(input); err != nil {
				return err
			}
		}
		if launch.Input, err = app.InputOfArguments(base, args[1:]); err != nil {
			return err
		}
		run, err := c.Execute(cmd.Context(), w, func(ctx context.Context, a app.Audience) (*engine.Run, error) {
			return c.App.Start(ctx, launch, a)
		})
		if engine.HasCode(err, engine.CodeMissingInput) {
			return fmt.Errorf("%w\nUsage: %s [WORDS… | 'OBJECT'] [--input FILE]", err, c.App.Command("run", args[0]))
		}
		if err != nil {
			return err
		}
		return c.Conclude(w, run)
	}
	return cmd
}

// launchFlags adds the flags of a command that starts a run, and returns the function that reads them.
func launchFlags(cmd *cobra.Command) func(*Watch) (app.Launch, error) {
	var launch app.Launch
	var replies string
	flags := cmd.Flags()
	flags.StringVar(&launch.Model, "model", "", "the `MODEL` of agents that name none (default: Pi's)")
	flags.StringVar(&replies, "replies", "", "rehearse: answer agents and commands from `FILE`")
	flags.BoolVar(&launch.NoCheckpoint, "no-checkpoint", false, "store nothing; the run cannot be resumed or inspected")
	flags.StringVar(&launch.RunID, "run-id", "", "create the run with this `ID`, or resume it if graph and input are the same")
	flags.StringVar(&launch.Dir, "dir", "", "the `FOLDER` in which agents and commands work (default: this one)")
	cmd.MarkFlagsMutuallyExclusive("run-id", "no-checkpoint")
	return func(w *Watch) (app.Launch, error) {
		w.fleeting = launch.NoCheckpoint
		err := checkRunID(cmd, launch.RunID)
		// An empty name, as from an unset shell variable, must not start a real run.
		if err == nil && flags.Changed("replies") {
			launch.Replies, err = ReadJSON(replies)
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
If another process is executing the run, it is given the answer, and this exits with 5.`,
		Example: `  pi-graph resume 3f2a yes
  pi-graph resume 3f2a --gate 'review[2]' '{"score": 4}'
  pi-graph resume 3f2a --limit maxCostUsd=20`,
		Args:              Between(1, -1),
		ValidArgsFunction: first(c.completeRun),
	}
	var r app.Resumption
	var gate, replies string
	var limits []string
	w, flags := NewWatch(cmd), cmd.Flags()
	flags.StringVar(&gate, "gate", "", "the `ID` of the gate to answer, when several are open")
	flags.StringArrayVar(&limits, "limit", nil, "change a limit from now on, as `NAME=N` (repeatable)")
	flags.BoolVar(&r.RetryFailed, "retry-failed", false, "run again the nodes whose failures were handled")
	flags.StringVar(&r.Graph, "graph", "", "the run's `GRAPH`, if it has moved or the run has only a mirror")
	flags.BoolVar(&r.ForceGraph, "force-graph-version", false, "carry on with a graph that has changed")
	flags.StringVar(&r.Model, "model", "", "change the `MODEL` of agents that name none")
	flags.BoolVar(&r.StoredGraph, "stored-graph", false, "carry on with the run's own graph, whatever its source is now")
	flags.BoolVar(&r.AcceptDrift, "accept-drift", false, "carry on with a run of code after an outside edit, or with another --model")
	flags.StringVar(&r.Dir, "dir", "", "change the `FOLDER` in which agents and commands work")
	flags.StringVar(&replies, "replies", "", "change the replies `FILE` of a rehearsal")
	cmd.MarkFlagsMutuallyExclusive("stored-graph", "graph")
	cmd.MarkFlagsMutuallyExclusive("stored-graph", "force-graph-version")
	c.offerGraphs(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		answer, err := sentence(args[1:])
		if err != nil {
			return err
		}
		if r.Run, r.ByModel = args[0], byModel(); len(args) > 1 {
			r.Answers = []engine.Answer{{Gate: gate, Text: answer, By: userName() + " with resume"}}
		} else if gate != "" {
			return Usagef("--gate needs an answer to give: %s", c.App.Command("resume", r.Run, "--gate", safe.Word(gate), "ANSWER"))
		}
		if flags.Changed("replies") {
			if r.Replies, err = ReadJSON(replies); err != nil {
				return err
			}
		}
		if r.Limits, err = app.ParseLimits(limits); err != nil {
			return err
		}
		run, err := c.Execute(cmd.Context(), w, func(ctx context.Context, a app.Audience) (*engine.Run, error) {
			return c.App.Resume(ctx, r, a)
		})
		if delivered, live := errors.AsType[*app.Delivered](err); live {
			return c.concludeDelivery(delivered)
		}
		if err != nil {
			return err
		}
		return c.Conclude(w, run)
	}
	return cmd
}
