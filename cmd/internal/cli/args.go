package cli

// This file reads the parts of a command line that cobra leaves to us.

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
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
		text := len(name) > 1 && name[0] == '-' && (name[1] >= '0' && name[1] <= '9' || strings.ContainsAny(name, " \t\n"))
		if text && (i == 0 || !takesValue(cmd, args[i-1])) {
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

// nearestFlag suggests the flag that an unknown one may have meant.
func nearestFlag(cmd *cobra.Command, err error) string {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return ""
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return app.Suggest("--"+unknown.GetSpecifiedName(), names)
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

// checkRunID refuses a --run-id that was given, and that later commands could not be.
func checkRunID(cmd *cobra.Command, id string) error {
	if cmd.Flags().Changed("run-id") && (id == "" || id[0] == '-') {
		return Usagef("--run-id %q: an id cannot be empty or start with a dash", id)
	}
	return nil
}

// ReadJSON reads a JSON file that the user named, or stdin for "-".
func ReadJSON(name string) (state.Value, error) {
	f, err := Open(name)
	if err != nil {
		return state.Value{}, engine.Failf(engine.CodeInvalidInput, "%v", err)
	}
	defer f.Close()
	return app.ReadJSON(name, f)
}

// parseEdits reads PATH=JSON pairs.
func parseEdits(pairs []string) (edits []engine.Write, err error) {
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, Usagef("--set %s: want PATH=JSON, as in review.approved=true", pair)
		}
		edit := engine.Write{Mode: ir.Overwrite}
		if edit.Path, err = state.ParsePath(name); err != nil {
			return nil, Usagef("--set %s: %v", pair, err)
		}
		if edit.Value, err = state.Parse([]byte(text)); err != nil {
			return nil, Usagef(`--set %s: the value is not JSON (%v); text needs quotes, as in --set '%s="text"'`, pair, err, name)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// parseAge reads a Go duration, which may begin with a number of days or weeks.
func parseAge(text string) (age time.Duration, err error) {
	rest := text
	if m := regexp.MustCompile(`^(\d{1,4})([dw])(\d.*)?$`).FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		if m[2] == "w" {
			days *= 7
		}
		age, rest = time.Duration(days)*24*time.Hour, "0h"+m[3]
	}
	more, err := time.ParseDuration(rest)
	if err != nil || more < 0 || age+more < 0 {
		return 0, Usagef("--older-than %s: want a duration such as 30d, 12h or 90m", text)
	}
	return age + more, nil
}
