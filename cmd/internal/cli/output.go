package cli

// This file is the flag --output, which writes values of a run's state to files.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// An output asks for the value at a path of the state to be written to a file.
type output struct {
	path state.Path
	file string
}

// outputs is a [pflag.Value].
type outputs []output

func (*outputs) String() string { return "" }
func (*outputs) Type() string   { return "output" }

// Set adds an output. It refuses a file that plainly cannot be written, before the run spends anything.
func (all *outputs) Set(text string) error {
	name, file, _ := strings.Cut(text, "=")
	if file == "" {
		return errors.New("want PATH=FILE, as in report=review.md")
	}
	path, err := state.ParsePath(name)
	if err != nil {
		return err
	}
	if isFolder(file) {
		return fmt.Errorf("%s is a folder", file)
	}
	if folder := filepath.Dir(file); !isFolder(folder) {
		return fmt.Errorf("there is no folder %s", folder)
	}
	for _, other := range *all {
		if filepath.Clean(other.file) == filepath.Clean(file) {
			return fmt.Errorf("%s already takes %s", file, other.path)
		}
	}
	*all = append(*all, output{path, file})
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// writeOutputs writes each value that the run has. It says which it could not, and then returns [ExitFailed].
func (c *CLI) writeOutputs(all outputs, run *engine.Run) (exit error) {
	for _, o := range all {
		if err := c.writeOutput(o, run); err != nil {
			c.Sayf("error: %s was not written: %s\n", safe.Line(o.file), safe.Line(err.Error()))
			exit = ExitFailed
		}
	}
	return exit
}

// writeOutput writes a text as it is, and any other value as JSON.
func (c *CLI) writeOutput(o output, run *engine.Run) error {
	files, err := c.App.Journal.Files(run.ID)
	if err != nil {
		return err
	}
	v, err := engine.Whole(run, files, o.path)
	if err != nil {
		return err
	}
	if !v.Exists() {
		return report.NoSuchPath(run.State(), o.path)
	}
	text := v.Display()
	if v.Kind() != state.StringKind {
		text += "\n"
	}
	return os.WriteFile(o.file, []byte(text), 0o666)
}
