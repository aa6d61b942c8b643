package cli

// This file has the test command.

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
)

const codeNoTests = "NO_TESTS"

func (c *CLI) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [files or folders]",
		Short: "Run graph tests, with scripted replies and no model",
		Long:  "Run the test_* functions of *_test.star files, by default those under the current folder.",
		Example: `  pi-graph test
  pi-graph test review_test.star --run approved -v`,
	}
	pattern := cmd.Flags().String("run", "", "run only the tests whose names match `REGEXP`")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "also list the tests that pass")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		match, err := regexp.Compile(*pattern)
		if err != nil {
			return Usagef("--run: %v", err)
		}
		if len(args) == 0 {
			args = []string{"."}
		}
		files, err := testFiles(args)
		if err != nil {
			return err
		}
		var all graphtest.Report
		for _, file := range files {
			report := c.App.Test(cmd.Context(), file, match)
			all.Tests = append(all.Tests, report.Tests...)
			all.Coverage = graphtest.Merge(all.Coverage, report.Coverage...)
		}
		if len(all.Tests) == 0 {
			const format = "there is no test to run in %s\n" +
				"A test is a function named test_* in a file named *_test.star."
			return engine.Failf(codeNoTests, format, strings.Join(args, ", "))
		}
		object := struct {
			Passed bool `json:"passed"`
			graphtest.Report
		}{all.Failures() == 0, all}
		if err := c.Print(object, all.Text(*verbose)); err != nil || object.Passed {
			return err
		}
		return ExitFailed
	}
	return cmd
}

// testFiles returns the files named, and the test files under the folders named.
// It leaves out node_modules, and hidden folders other than Pi's.
func testFiles(names []string) (files []string, err error) {
	for _, name := range names {
		stat, err := os.Stat(name)
		if err != nil {
			return nil, engine.Failf(codeNoTests, "%v", err)
		}
		if !stat.IsDir() {
			files = append(files, filepath.Clean(name))
			continue
		}
		err = fs.WalkDir(os.DirFS(name), ".", func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", name, err)
			case d.IsDir() && path != "." && (d.Name() == "node_modules" || d.Name()[0] == '.' && d.Name() != ".pi"):
				return fs.SkipDir
			case !d.IsDir() && strings.HasSuffix(path, "_test.star"):
				files = append(files, filepath.Join(name, path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}
