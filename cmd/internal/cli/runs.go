package cli

// This file has the commands that work on stored runs.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// A query is what inspect is asked to show.
type query struct {
	inventory, full, history, replies bool
	transcript                        string
	step, limit, maxBytes             int
}

func (c *CLI) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [run] [state.path]",
		Short: "List runs, or look into one",
		Long:  "List runs or, given one, show its summary, a path of its state, or the view that a flag names.\nThe run may be live.",
		Example: `  pi-graph inspect 3f2a review.issues --step 4
  pi-graph inspect 3f2a --transcript review`,
		Args:              Between(0, 2),
		ValidArgsFunction: first(c.completeRun),
	}
	var q query
	flags := cmd.Flags()
	flags.BoolVar(&q.inventory, "inventory", false, "list the paths of the state by size")
	flags.BoolVar(&q.full, "full", false, "show the whole checkpoint")
	flags.BoolVar(&q.history, "history", false, "show each step: who ran, writes, routes, answers, time and cost")
	flags.StringVar(&q.transcript, "transcript", "", "show the prompts, tool calls and replies of `NODE`")
	flags.BoolVar(&q.replies, "replies", false, "print a replies file that rehearses the run")
	flags.IntVar(&q.step, "step", 0, "look at the run as it was after step `N`; 0 is the start")
	flags.IntVar(&q.limit, "limit", 0, "list the newest `N` runs; 0 is all (default 20, or all with --json)")
	flags.IntVar(&q.maxBytes, "max-bytes", 0, "cut the text to `N` bytes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		view, err := c.inspect(cmd, q, args)
		if err != nil {
			return err
		}
		return c.Print(view.Object, report.Bound(view.Text, q.maxBytes, "raise --max-bytes for the rest"))
	}
	return cmd
}

func (c *CLI) inspect(cmd *cobra.Command, q query, args []string) (report.View, error) {
	given, views := cmd.Flags().Changed, 0
	for _, asked := range []bool{q.inventory, q.full, q.history, q.replies, given("transcript"), len(args) > 1} {
		if asked {
			views++
		}
	}
	switch {
	case views > 1:
		return report.View{}, Usagef("give only one of a path, --inventory, --full, --history, --transcript and --replies")
	case min(q.step, q.limit, q.maxBytes) < 0:
		return report.View{}, Usagef("--step, --limit and --max-bytes cannot be negative")
	case len(args) == 0 && (views > 0 || given("step")):
		return report.View{}, Usagef("say which run; inspect by itself lists them")
	case len(args) == 0 && !given("limit") && !c.JSON:
		return report.ListRuns(c.App, 20)
	case len(args) == 0:
		return report.ListRuns(c.App, q.limit)
	case !given("step"):
		q.step = engine.AllSteps
	}
	in, err := report.Inspect(c.App, args[0], q.step)
	switch {
	case err != nil:
		return report.View{}, err
	case len(args) > 1:
		return in.Value(args[1])
	case q.inventory:
		return in.Inventory(), nil
	case q.full:
		return in.Full()
	case q.history:
		return in.History()
	case q.replies:
		return in.Replies()
	case given("transcript"):
		return in.Transcript(q.transcript)
	}
	return in.Summary(), nil
}

func (c *CLI) forkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "fork <run> --step N",
		Short:             "Make a new run from a step of another",
		Long:              "Make a new run that shares another's first steps, and print its id. Resume it to run it.\nThe source is not changed.",
		Example:           `  pi-graph fork 3f2a --step 2 --set 'plan="Start with the tests"'`,
		Args:              Between(1, 1),
		ValidArgsFunction: first(c.completeRun),
	}
	var f app.Forking
	var edits []string
	flags := cmd.Flags()
	flags.IntVar(&f.Step, "step", 0, "keep the steps up to `N`; 0 is the start")
	flags.StringArrayVar(&edits, "set", nil, "overwrite a part of the state, as `PATH=JSON` (repeatable)")
	flags.StringVar(&f.Graph, "graph", "", "carry on with this `GRAPH`")
	flags.StringVar(&f.RunID, "run-id", "", "the `ID` of the new run")
	cmd.MarkFlagsOneRequired("step")
	c.offerGraphs(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		f.Edits, err = parseEdits(edits)
		if err = cmp.Or(err, checkRunID(cmd, f.RunID)); err != nil {
			return err
		}
		f.Run = args[0]
		f.ByModel = byModel()
		f.Notify = func(text string) { c.Sayf("%s\n", text) }
		run, err := c.App.Fork(cmd.Context(), f)
		if err != nil {
			return err
		}
		c.Sayf("Forked %s at step %d. Run it: %s\n", report.Title(run.Graph.Name, run.Info.Rehearsal()), f.Step, c.App.Command("resume", run.ID))
		return c.Print(run.Summary(), run.ID+"\n")
	}
	return cmd
}

func (c *CLI) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete <run…> | --older-than DURATION",
		Short:             "Delete runs, with their conversations and artifacts",
		ValidArgsFunction: c.completeRun,
	}
	older := cmd.Flags().String("older-than", "", "delete the runs unchanged for `DURATION`, such as 30d or 12h")
	force := cmd.Flags().Bool("force", false, "also delete a named run that executes, or old runs that are paused or have unpublished work")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if (*older == "") == (len(args) == 0) {
			return Usagef("name the runs to delete or give --older-than, but not both")
		}
		var ids []string
		var spared []app.Spared
		if len(args) > 0 {
			ids, err = c.App.Delete(args, *force)
		} else if age, invalid := parseAge(*older); invalid != nil {
			return invalid
		} else {
			ids, spared, err = c.App.DeleteOlder(age, *force)
		}
		var text strings.Builder
		for _, id := range ids {
			fmt.Fprintln(&text, "deleted", safe.Line(id))
		}
		for _, s := range spared {
			fmt.Fprintf(&text, "spared %s: %s\n", safe.Line(s.RunID), safe.Line(s.Reason))
		}
		if err != nil {
			c.Sayf("%s", text.String())
			return err
		}
		if len(spared) > 0 {
			c.Sayf("To delete what was spared, name it, or add --force.\n")
		} else if len(ids) == 0 {
			c.Sayf("No run is that old.\n")
		}
		return c.Print(map[string]any{"deleted": ids, "spared": spared}, text.String())
	}
	return cmd
}
