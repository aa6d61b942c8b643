package cli

// This file has the commands that read graphs without running them.

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/starlarkgraph"
)

// A graphObject is a graph in the output of --json.
type graphObject struct {
	Name        string         `json:"name"`
	File        string         `json:"file"`
	Scope       discover.Scope `json:"scope,omitzero"`
	Description string         `json:"description,omitzero"`
	Hash        string         `json:"hash,omitzero"`
	Valid       bool           `json:"valid"`
	Overridden  bool           `json:"overridden,omitzero"`
	Diagnostics ir.Diagnostics `json:"diagnostics"`
}

func describe(s *app.Source) graphObject {
	o := graphObject{
		Name:        s.Name,
		File:        s.File,
		Scope:       s.Scope,
		Valid:       s.Graph != nil,
		Overridden:  s.Shadowed,
		Diagnostics: s.Diagnostics,
	}
	if o.Valid {
		o.Description = s.Graph.Description
		o.Hash = s.Graph.Hash()
	}
	return o
}

// catalog returns the discovered graphs, and says why if some or all are missing.
func (c *CLI) catalog(cmd *cobra.Command) (app.Catalog, error) {
	catalog, err := c.App.Catalog(cmd.Context())
	c.Sayf("%s", c.voice().CatalogNotes(catalog))
	return catalog, err
}

func (c *CLI) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the discovered graphs",
		Args:  Between(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			catalog, err := c.catalog(cmd)
			if err != nil {
				return err
			}
			var list struct {
				Graphs    []graphObject `json:"graphs"`
				Untrusted string        `json:"untrustedProject,omitzero"`
			}
			for _, s := range catalog.Graphs {
				list.Graphs = append(list.Graphs, describe(s))
			}
			list.Untrusted = catalog.Withheld
			return c.Print(list, report.CatalogTable(catalog))
		},
	}
}

func (c *CLI) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "validate [graph…]",
		Short:             "Check graphs; with none named, all that are discovered",
		ValidArgsFunction: c.completeGraph,
	}
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var catalog app.Catalog
		if len(args) == 0 {
			catalog, err = c.catalog(cmd)
			if err != nil {
				return err
			}
		}
		for _, ref := range args {
			s, err := c.App.Open(cmd.Context(), ref)
			if err != nil {
				return err
			}
			catalog.Graphs = append(catalog.Graphs, s)
		}
		if len(catalog.Graphs) == 0 && catalog.Withheld != "" {
			return engine.Failf(app.CodeNotTrusted, "nothing was checked")
		}
		verdict := struct {
			Valid  bool          `json:"valid"`
			Graphs []graphObject `json:"graphs"`
		}{Valid: true}
		var text strings.Builder
		for i, s := range catalog.Graphs {
			o := describe(s)
			o.Valid = o.Valid && (!*strict || len(s.Diagnostics) == 0)
			verdict.Valid = verdict.Valid && o.Valid
			verdict.Graphs = append(verdict.Graphs, o)
			name := s.File
			if len(args) > 0 {
				name = args[i]
			}
			text.WriteString(report.Judgement(s, name, o.Valid))
		}
		if err := c.Print(verdict, text.String()); err != nil || verdict.Valid {
			return err
		}
		return ExitRefused
	}
	return cmd
}

// A translation turns a graph into a text, and into the object that --json prints.
type translation func(*cobra.Command, *app.Source) (object any, text string, err error)

// translator makes a command that turns one graph into a text. Under --json it
// prints the object, or else says which file it wrote.
func (c *CLI) translator(use, short string, translate translation) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: Between(1, 1), ValidArgsFunction: first(c.completeGraph)}
	output := cmd.Flags().StringP("output", "o", "-", "write to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := c.App.Graph(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		object, text, err := translate(cmd, s)
		if err != nil {
			return err
		}
		text = strings.TrimSuffix(text, "\n") + "\n"
		if *output == "-" {
			return c.Print(object, text)
		}
		source, _ := os.Stat(s.File)
		if target, err := os.Stat(*output); err == nil && os.SameFile(source, target) {
			return Usagef("-o %s would overwrite the graph itself", *output)
		}
		if err := os.WriteFile(*output, []byte(text), 0o666); err != nil {
			return err
		}
		return c.Print(map[string]string{"name": s.Name, "hash": s.Graph.Hash(), "output": *output}, "")
	}
	return cmd
}

func (c *CLI) compileCommand() *cobra.Command {
	var portable bool
	compile := func(cmd *cobra.Command, s *app.Source) (any, string, error) {
		if portable {
			if err := c.App.Portable(cmd.Context(), s); err != nil {
				return nil, "", err
			}
		}
		c.diagnose(s.Diagnostics)
		return s.Graph.Doc, s.Graph.Doc.Indented(), nil
	}
	cmd := c.translator("compile <graph>", "Print a graph as JSON", compile)
	cmd.Flags().BoolVar(&portable, "portable", false, "refuse what pi-graph 0.0.3 cannot load")
	return cmd
}

func (c *CLI) decompileCommand() *cobra.Command {
	decompile := func(_ *cobra.Command, s *app.Source) (any, string, error) {
		source, err := starlarkgraph.Decompile(s.Graph.Doc)
		return map[string]string{"name": s.Name, "source": source}, source, err
	}
	return c.translator("decompile <graph>", "Print a graph as Starlark", decompile)
}

func (c *CLI) visualizeCommand() *cobra.Command {
	var format string
	draw := func(cmd *cobra.Command, s *app.Source) (_ any, text string, err error) {
		if !cmd.Flags().Changed("format") && strings.HasSuffix(cmd.Flag("output").Value.String(), ".svg") {
			format = "svg"
		}
		switch format {
		case "mermaid":
			text = diagram.Of(s.Graph).Mermaid()
		case "svg":
			text, err = diagram.Of(s.Graph).SVG()
			if err != nil {
				err = engine.AsFailure(err, "CANNOT_DRAW")
			}
		default:
			err = Usagef("--format %s: want mermaid or svg", format)
		}
		return map[string]string{"name": s.Name, "format": format, "diagram": text}, text, err
	}
	cmd := c.translator("visualize <graph>", "Draw a graph as Mermaid or SVG", draw)
	cmd.Flags().StringVar(&format, "format", "mermaid", "mermaid or svg; -o FILE.svg implies svg")
	offer(cmd, "format", "mermaid", "svg")
	return cmd
}
