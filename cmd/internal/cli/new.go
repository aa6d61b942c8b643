package cli

// This file has the commands that write a graph's files: from an example, and from a run.

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/examples"
	"github.com/pi-graph/pigraph/pi/app"
)

func (c *CLI) newCommand() *cobra.Command {
	names := strings.Join(examples.Names(), ", ")
	cmd := &cobra.Command{
		Use:   "new [example]",
		Short: "Write a graph and its test to start from",
		Long: "Write an example graph and its test to start from. No file is overwritten.\n" +
			"The default is " + examples.First + ". The examples are:\n  " + strings.Join(examples.Names(), "\n  "),
		Example:   "  pi-graph new\n  pi-graph new test-repair --dir .pi/graphs",
		Args:      Between(0, 1),
		ValidArgs: examples.Names(),
	}
	dir := cmd.Flags().String("dir", ".", "the `FOLDER` to write in")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name := examples.First
		if len(args) > 0 {
			name = args[0]
		}
		files := examples.Files(name)
		if files == nil {
			return Usagef("there is no example %q%s\nThe examples are %s",
				name, app.Suggest(name, examples.Names()), names)
		}
		written, err := createFiles(*dir, files)
		if err != nil {
			return err
		}
		var text strings.Builder
		for _, path := range written {
			text.WriteString("wrote " + safe.Line(path) + "\n")
		}
		err = c.Print(map[string]any{"name": name, "written": written}, text.String())
		test := filepath.Join(*dir, name+"_test.star")
		c.Sayf("Test it, with no model: %s test %s\n", c.Root.Name(), safe.Word(test))
		return err
	}
	return cmd
}

// createFiles writes texts to new files of a folder, and returns their paths. It passes over a file that
// has its text already, as examples may share one. If one has another text, it writes nothing.
func createFiles(dir string, texts map[string]string) (written []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err != nil {
			written = append(written, path)
		} else if old, _ := os.ReadFile(path); string(old) != texts[name] {
			const format = "%s exists, so nothing was written; choose another folder with --dir"
			return nil, engine.Failf(app.CodeFileExists, format, path)
		}
	}
	for _, path := range written {
		if err := app.CreateFile(path, texts[filepath.Base(path)]); err != nil {
			return nil, err
		}
	}
	return written, nil
}

func (c *CLI) saveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "save <run> [file]",
		Short: "Keep the source that the model wrote for a run",
		Long: `Write the one-off graph of a run, which the model wrote in Pi, to a new .star file.
With no file it goes to your own graphs folder, and then runs by its name.`,
		Args:              Between(1, 2),
		ValidArgsFunction: first(c.completeRun),
		RunE: func(cmd *cobra.Command, args []string) error {
			var file string
			if len(args) > 1 {
				file = args[1]
			}
			file, err := c.App.Save(cmd.Context(), args[0], file)
			if err != nil {
				return err
			}
			return c.Print(map[string]string{"file": file}, report.Saved(file))
		},
	}
}
