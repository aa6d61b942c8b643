package cli

// This file has the commands that work on stored runs.

import (
	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
)

func (c *CLI) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [run] [state.path]",
		Short: "List runs, or look into one",
		Long: `List runs or, given one, show its summary, a path of its state, or the view that a flag names.
The run may be live.`,
		Example: `  pi-graph inspect 3f2a review.issues --step 4
  pi-graph inspect 3f2a --transcript review`,
		Args:              Between(0, 2),
		ValidArgsFunction: first(c.completeRun),
	}
	readQuery := options.Inspect(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		query, err := readQuery(args)
		if err != nil {
			return err
		}
		if c.JSON && query.Limit == nil {
			query.Limit = new(0) // a program gets all runs
		}
		view, err := c.voice().Show(c.App, query)
		if err != nil {
			return err
		}
		return c.Print(view.Object, report.Bound(view.Text, query.MaxBytes, "raise --max-bytes for the rest"))
	}
	return cmd
}

func (c *CLI) forkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork <run> --step N",
		Short: "Make a new run from a step of another",
		Long: `Make a new run that shares another's first steps, and print its id. Resume it to run it.
The source is not changed.`,
		Example:           `  pi-graph fork 3f2a --step 2 --set 'plan="Start with the tests"'`,
		Args:              Between(1, 1),
		ValidArgsFunction: first(c.completeRun),
	}
	readForking := options.Fork(cmd.Flags())
	c.offerGraphs(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		forking, err := readForking(args[0])
		if err != nil {
			return err
		}
		forking.Notify = c.notify
		fork, err := c.App.Fork(cmd.Context(), forking)
		if err != nil {
			return err
		}
		c.Sayf("%s", c.voice().Forked(fork))
		return c.Print(fork.Summary(), fork.ID+"\n")
	}
	return cmd
}

func (c *CLI) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete <run…> | --older-than DURATION",
		Short:             "Delete runs, with their conversations and artifacts",
		ValidArgsFunction: c.completeRun,
	}
	readDeletion := options.Delete(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		deletion, err := readDeletion(args)
		if err != nil {
			return err
		}
		ids, spared, err := c.App.Delete(cmd.Context(), deletion)
		view, hint := report.Deleted(ids, spared)
		if err != nil {
			c.Sayf("%s", view.Text)
			return err
		}
		c.Sayf("%s", hint)
		return c.Print(view.Object, view.Text)
	}
	return cmd
}
