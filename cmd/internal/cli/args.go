package cli

// This file reads the parts of a command line that cobra leaves to us.

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// shieldMark cannot occur in a real argument.
const shieldMark = "\x00"

// shield hides from the flag parser the arguments that start with a dash and
// cannot be flags: a negative number, or a sentence.
func (c *CLI) shield(args []string) []string {
	cmd, _, err := c.Root.Find(args)
	if err != nil {
		return args
	}
	shielded := make([]string, 0, len(args))
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		dashed := len(name) > 1 && name[0] == '-'
		isText := dashed && (name[1] >= '0' && name[1] <= '9' || strings.ContainsAny(name, " \t\n"))
		if isText && (i == 0 || !takesValue(cmd, args[i-1])) {
			arg = shieldMark + arg
		}
		shielded = append(shielded, arg)
	}
	return shielded
}

func takesValue(cmd *cobra.Command, arg string) bool {
	var f *pflag.Flag
	if name, long := strings.CutPrefix(arg, "--"); long {
		f = cmd.Flag(name)
	} else if len(arg) == 2 && arg[0] == '-' {
		f = cmd.Flags().ShorthandLookup(arg[1:])
	}
	return f != nil && f.NoOptDefVal == ""
}

func unshield(args []string) []string {
	for i := range args {
		args[i] = strings.TrimPrefix(args[i], shieldMark)
	}
	return args
}

// Between accepts from least to most arguments; a negative most is no limit.
func Between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("missing argument; usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", unshield(args)[most], cmd.UseLine())
		}
		return nil
	}
}

// sentence joins the words of a task or an answer.
func sentence(words []string) (string, error) {
	text := strings.Join(words, " ")
	if !utf8.ValidString(text) {
		return "", Usagef("the argument %.40q is not UTF-8; check the terminal's encoding", text)
	}
	return text, nil
}

// readJSON reads a JSON file that the user named, or stdin for "-".
func readJSON(name string) (state.Value, error) {
	if name == "-" {
		return app.ReadJSON("stdin", os.Stdin)
	}
	return options.ReadFile(name)
}
