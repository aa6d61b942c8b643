package bridge

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
)

// parsed returns the arguments of a line and the values of --gate and --force, or the error.
func parsed(line string, tail tail) string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	gate := flags.String("gate", "", "")
	force := flags.Bool("force", false, "")
	args, err := parseLine(flags, line, tail, func(word string) bool { return word == "r" })
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s gate=%s force=%t", strings.Join(args, "|"), *gate, *force)
}

func TestParseLine(t *testing.T) {
	for _, c := range []struct {
		tail       tail
		line, want string
	}{
		{moreArguments, `"a b" --gate 'c="d e"' f`, `a b|f gate=c="d e" force=false`},
		{moreArguments, `--gate='it'\''s' -- --force`, `--force gate=it's force=false`},
		{moreArguments, `a --gate`, `flag needs an argument: --gate`},
		{answerText, `--force r it's  "so" --gate 'a b'`, `r|it's  "so" gate=a b force=true`},
		{answerText, `r --gate=x {"a": "b c"} --force`, `r|{"a": "b c"} gate=x force=true`},
		{answerText, `r -5`, `r|-5 gate= force=false`},
		{answerText, `r use --force only if stuck`, `r|use --force only if stuck gate= force=false`},
		{answerText, `r -- --force`, `r|--force gate= force=false`},
		{answerText, `r --forse`, `unknown flag: --forse; did you mean "--force"?`},
		{messageText, `--gate x r --force it's  "so"`, `r|it's  "so" gate=x force=true`},
		{messageText, `stop,  wrong "file"! --gate x`, `stop,  wrong "file"! gate=x force=false`},
		{taskText, "g --force --other\n thing", "g|--other\n thing gate= force=true"},
		{taskText, `g -- explain --force`, `g|explain --force gate= force=false`},
		{taskText, `g explain --force`, `put flags before the task; if --force is part of it, put -- before the task`},
	} {
		if got := parsed(c.line, c.tail); got != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.line, got, c.want)
		}
	}
}

// What a remedy quotes comes back whole, and text after two dashes arrives as it was typed.
func FuzzParseLine(f *testing.F) {
	for _, seed := range []string{"a b", "it's", `x="y z"`, "--force", `\'`, "'\n'", "review[2]@1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.Trim(strings.ToValidUTF8(text, "?"), " \t\n\f\r")
		if text == "" {
			t.Skip()
		}
		got := parsed("r --gate "+safe.Word(text)+" -- "+text, answerText)
		if want := "r|" + text + " gate=" + text + " force=false"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
