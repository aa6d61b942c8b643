package cli

// This file has the commands about the installation.

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
)

func (c *CLI) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this project's graphs be discovered",
		Long:  "Let the graphs in the nearest .pi/graphs be discovered. At a terminal it names them and asks first.",
		Args:  Between(0, 0),
	}
	revoke := cmd.Flags().Bool("revoke", false, "record a no, which wins over any yes")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var asked app.Person
		if p := person(); p != nil && !*yes {
			asked = report.Person(p)
		}
		var project string
		if *revoke {
			project, err = c.App.Distrust(cmd.Context())
		} else {
			project, err = c.App.Trust(cmd.Context(), asked)
		}
		if err != nil {
			return err
		}
		return c.Print(map[string]any{"project": project, "trusted": !*revoke}, report.Trusted(project, !*revoke))
	}
	return cmd
}

func (c *CLI) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check Pi, its model, the folders and the stored runs",
		Args:  Between(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := c.voice().Findings(c.App.Doctor(cmd.Context()))
			var rows [][]string
			for _, f := range findings {
				rows = append(rows, []string{f.Level, f.Name, f.Detail})
			}
			ok := !slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Level == report.Broken })
			if err := c.Print(map[string]any{"ok": ok, "checks": findings}, report.Table(rows)); err != nil || ok {
				return err
			}
			return ExitFailed
		},
	}
}

func (c *CLI) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a graph, for editors",
		Args:  Between(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return c.Print(jsontext.Value(ir.JSONSchema()), string(ir.JSONSchema()))
		},
	}
}

func (c *CLI) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  Between(0, 0),
		RunE: func(*cobra.Command, []string) error {
			object := map[string]any{
				"version":        app.Version(),
				"schemaVersion":  2,
				"journalVersion": journal.FormatVersion,
				"go":             runtime.Version(),
			}
			return c.Print(object, fmt.Sprintf("%s %s\n", c.Root.Name(), app.Version()))
		},
	}
}
