package cli

// This file has the code command, and prints the runs of the coding workflow.

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
)

func (c *CLI) codeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "code <objective…>",
		Short: "Review a repository, or change it until its checks pass",
		Long: `Turn one objective into a review or a verified change of the Git repository here.
Workers edit private copies. Their edits reach your working tree uncommitted, and the
run completes only if the repository's own checks then pass.`,
		Example: `  pi-graph code Fix the failing checkout test
  pi-graph code Audit the session handling --max-cost 2
  pi-graph code --print > ulw.star`,
	}
	request, tuning := coding.Request{MaxIterations: new(int)}, coding.Tuning{}
	var graph string
	var source bool
	var cost float64
	var concurrency int
	w, flags, readLaunch := NewWatch(cmd), cmd.Flags(), launchFlags(cmd)
	flags.StringVar(&request.Workflow, "workflow", coding.Auto, "auto, delivery, or review, which changes nothing")
	flags.IntVar(request.MaxIterations, "max-iterations", 2, "how often to repair, from 0 to 5")
	flags.StringVar(&request.Approval, "approval", "none", "before_changes asks before every edit, and none only before a risky one")
	flags.StringToStringVar(&tuning.Models, "model-for", nil, "the model of a role, as `ROLE=MODEL` (repeatable)")
	flags.Float64Var(&cost, "max-cost", 0, "the budget in `DOLLARS` (default 10)")
	flags.IntVar(&concurrency, "concurrency", 0, "the most workers at a time (default 16)")
	flags.StringVar(&graph, "graph", "", "use this `GRAPH`, made from what --print gives")
	flags.BoolVar(&source, "print", false, "print the workflow as Starlark, and run nothing")
	offer(cmd, "workflow", coding.Auto, coding.Delivery, coding.Review)
	offer(cmd, "approval", "none", coding.BeforeChanges)
	_ = flags.MarkHidden("no-checkpoint") // the graph has a gate, so it is refused
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if source == (len(args) > 0) {
			return Usagef("code takes either an objective or --print")
		} else if source {
			return c.Print(map[string]string{"source": coding.Source}, coding.Source)
		}
		launch, err := readLaunch(w)
		if err != nil {
			return err
		}
		request.Objective = strings.Join(args, " ")
		if launch.Input, err = request.Input(); err != nil {
			return err
		}
		if flags.Changed("max-cost") {
			budget, err := state.Float(cost)
			if err != nil {
				return Usagef("--max-cost: %v", err)
			}
			tuning.Limits = tuning.Limits.With("maxCostUsd", budget)
		}
		if flags.Changed("concurrency") {
			tuning.Limits = tuning.Limits.With("maxConcurrency", state.Int(concurrency))
		}
		if flags.Changed("graph") {
			if launch.Graph, err = c.App.Graph(cmd.Context(), graph); err != nil {
				return err
			}
		}
		run, err := c.Execute(cmd.Context(), w, func(ctx context.Context, a app.Audience) (*engine.Run, error) {
			return c.App.StartCode(ctx, launch, tuning, a)
		})
		if err != nil {
			return err
		}
		return c.Conclude(w, run)
	}
	return cmd
}

// concludeCode is [CLI.Conclude] for the coding workflow, which has a result however it stopped.
func (c *CLI) concludeCode(w *Watch, r *engine.Run) error {
	result, err := coding.ResultOf(r)
	if err != nil {
		return err
	}
	summary, text, hint := r.Summary(), result.Text(), c.next(r)
	if summary.Result, err = state.From(result); err != nil {
		return err
	}
	if w.state {
		summary.State, text = r.State(), text+report.Value(r.State())
	}
	switch result.Status {
	case coding.NeedsAttention:
		hint = "What was published stays in the working tree. See each step: " + c.App.Command("inspect", r.ID, "--history")
	case coding.AwaitingApproval:
		if result.Interrupt != nil {
			hint = "Answer yes or no: " + c.App.Command("resume", r.ID, "--gate", result.Interrupt.CheckpointID, "ANSWER")
		}
	case string(engine.Failed):
		text = strings.TrimPrefix(text, result.Summary+"\n\n") // the outcome has it
	}
	outcome := report.Outcome(r)
	if result.Status == coding.NeedsAttention {
		outcome, _, _ = strings.Cut(outcome, "\n")
		outcome += "\n"
	}
	c.Sayf("%s", outcome)
	if err = c.Print(summary, text); hint != "" {
		c.Sayf("%s\n", hint)
	}
	return cmp.Or(ExitFor(r), err)
}
