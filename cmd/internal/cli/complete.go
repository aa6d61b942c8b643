package cli

// This file completes arguments in a shell.

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
)

func (c *CLI) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "completion <bash|zsh|fish>",
		Short:     "Print a shell's completion script",
		Example:   "  source <(pi-graph completion bash)",
		Args:      Between(1, 1),
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(_ *cobra.Command, args []string) (err error) {
			var script strings.Builder
			switch args[0] {
			case "bash":
				err = c.Root.GenBashCompletionV2(&script, true)
			case "zsh":
				err = c.Root.GenZshCompletion(&script)
			case "fish":
				err = c.Root.GenFishCompletion(&script, true)
			default:
				err = Usagef("shell %q: want bash, zsh or fish", args[0])
			}
			if err != nil {
				return err
			}
			return c.Print(map[string]string{"shell": args[0], "script": script.String()}, script.String())
		},
	}
}

// first completes only a command's first argument.
func first(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

// completeGraph offers discovered names, and leaves files to the shell.
func (c *CLI) completeGraph(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if c.configure() != nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	catalog, _ := c.App.Catalog(cmd.Context()) // a shell has no place for the error
	for _, g := range catalog.Graphs {
		if g.Graph != nil && !g.Shadowed && strings.HasPrefix(g.Name, prefix) {
			names = append(names, cobra.CompletionWithDesc(safe.Line(g.Name), safe.Brief(g.Graph.Description, 60)))
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

func (c *CLI) completeRun(_ *cobra.Command, _ []string, prefix string) (ids []string, _ cobra.ShellCompDirective) {
	if c.configure() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	runs, _ := c.App.Runs() // a shell has no place for the error
	for _, r := range runs {
		if strings.HasPrefix(r.RunID, prefix) {
			about := report.Title(r.GraphName, r.Rehearsal) + ", " + report.ListedStanding(r)
			ids = append(ids, cobra.CompletionWithDesc(safe.Line(r.RunID), about))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// offer completes a flag, which must exist, with fixed values.
func offer(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (c *CLI) offerGraphs(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("graph", c.completeGraph)
}
