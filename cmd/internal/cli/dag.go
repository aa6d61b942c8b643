package cli

// This file has the dag command, and prints the runs that it starts.

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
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
	w, readLaunch := NewWatch(cmd), launchFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		launch, err := readLaunch(w)
		if err != nil {
			return err
		}
		params, err := ReadJSON(args[0])
		if err != nil {
			return err
		}
		plan, err := dag.New(params, dag.SettingsFrom(os.Getenv))
		if err != nil {
			return err
		}
		run, err := c.Execute(cmd.Context(), w, func(ctx context.Context, a app.Audience) (*engine.Run, error) {
			return c.App.StartDAG(ctx, plan, launch, a)
		})
		if err != nil {
			return err
		}
		return c.Conclude(w, run)
	}
	return cmd
}

// logDAG reports a task graph by its subtasks, and leaves other runs to log.
func (c *CLI) logDAG(log func(*engine.Event, *engine.Run)) func(*engine.Event, *engine.Run) {
	w := &dag.Watcher{Notify: func(n dag.Notice) {
		if line := n.String(); line != "" {
			c.Sayf("%s\n", line)
		}
	}}
	return func(e *engine.Event, r *engine.Run) {
		if !dag.Is(r.Graph) {
			log(e, r)
		}
		w.Observe(e, r)
	}
}

// concludeDAG is [CLI.Conclude] for the run of a plan, which has a result
// however it stopped, and succeeds only if every subtask did.
func (c *CLI) concludeDAG(w *Watch, r *engine.Run, plan *dag.Plan) error {
	summary, result := r.Summary(), plan.Result(r)
	text := result.Text
	if w.state {
		summary.State, text = r.State(), text+report.Value(r.State())
	}
	if result.Succeeded() {
		summary.Warnings = nil // they tell of first attempts, as details.violations does
	}
	c.Sayf("Run %s %s.\n", r.ID, r.Status)
	err := c.Print(struct {
		engine.Summary
		dag.Result
	}{summary, result}, text)
	hint, exit := c.next(r), ExitFor(r)
	switch {
	case r.Status != engine.Completed:
	case result.Succeeded():
		return err
	default:
		hint, exit = "Run what failed or was skipped again: "+c.App.Command("resume", r.ID, "--retry-failed"), ExitFailed
	}
	if !w.fleeting {
		c.Sayf("%s\n", hint)
	}
	return exit
}
