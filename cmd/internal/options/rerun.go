package options

// This file has the flags that run and rerun add to those of every launch.

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// Trial has the flags with which a graph is tried. The function adds them to a launch, and reports whether
// only a preview is wanted. It reads the files that --set names, at the paths that abs gives for them.
func Trial(flags *pflag.FlagSet) func(l *app.Launch, abs func(string) string) (dryRun bool, err error) {
	settings := flags.StringArray("set", nil, "change one input, as `KEY=VALUE` or KEY=@FILE (repeatable)")
	redo := flags.StringArray("redo", nil, "run this `NODE` or item, whatever could be reused (repeatable)")
	until := flags.String("until", "", "pause after this `NODE`")
	dryRun := flags.Bool("dry-run", false, "spend nothing; say what would be reused, and why the rest would run")
	return func(l *app.Launch, abs func(string) string) (bool, error) {
		for _, pair := range *settings {
			setting, err := parseSetting(pair, abs)
			if err != nil {
				return false, err
			}
			l.Set = append(l.Set, setting)
		}
		for _, name := range *redo {
			l.Redo = append(l.Redo, engine.Instance(name))
		}
		if flags.Changed("until") && *until == "" {
			return false, Usagef("--until needs a node")
		}
		l.Until = engine.Instance(*until)
		return *dryRun, nil
	}
}

// parseSetting reads KEY=VALUE. A value that begins with @ names a file, and @@ stands for a plain @.
func parseSetting(pair string, abs func(string) string) (app.Setting, error) {
	key, text, ok := strings.Cut(pair, "=")
	if !ok || key == "" {
		return app.Setting{}, Usagef("--set %s: want KEY=VALUE, as in depth=2", pair)
	}
	name, marked := strings.CutPrefix(text, "@")
	if !marked || strings.HasPrefix(name, "@") {
		return app.Setting{Key: key, Text: name}, nil
	}
	file, err := os.Open(abs(name))
	if err != nil {
		return app.Setting{}, engine.Failf(engine.CodeInvalidInput, "--set %s: %v; for a plain @, write @@", pair, err)
	}
	defer file.Close()
	data, err := state.ReadText(file)
	if err != nil {
		return app.Setting{}, engine.Failf(engine.CodeInvalidInput, "--set %s: %v", pair, err)
	}
	return app.Setting{Key: key, Text: string(data)}, nil
}

// RerunGraph adds the flag that gives a rerun another graph.
func RerunGraph(flags *pflag.FlagSet) *string {
	return flags.String("graph", "", "run this `GRAPH`, and not the one in the run's own file")
}
