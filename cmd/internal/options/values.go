package options

// This file reads the values of flags.

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// NearestFlag returns a clause that offers the flag which an unknown one may have meant, or "".
func NearestFlag(flags *pflag.FlagSet, err error) string {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return ""
	}
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return app.Suggest("--"+unknown.GetSpecifiedName(), names)
}

// ReadFile is a [Reader] for a path.
func ReadFile(path string) (state.Value, error) {
	f, err := os.Open(path)
	if err != nil {
		return state.Value{}, engine.Failf(engine.CodeInvalidInput, "%v", err)
	}
	defer f.Close()
	return app.ReadJSON(path, f)
}

// parseLimits reads NAME=NUMBER pairs. It returns a missing value for none.
func parseLimits(pairs []string) (limits state.Value, err error) {
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		n, err := state.Parse([]byte(text))
		if err != nil || n.Kind() != state.NumberKind {
			return state.Value{}, Usagef("--limit %s: want NAME=NUMBER, as in maxTokens=2000000", pair)
		}
		limits = limits.Or(state.Object()).With(name, n)
	}
	return limits, nil
}

// parseEdits reads PATH=JSON pairs.
func parseEdits(pairs []string) (edits []engine.Write, err error) {
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, Usagef("--set %s: want PATH=JSON, as in review.approved=true", pair)
		}
		path, err := state.ParsePath(name)
		if err != nil {
			return nil, Usagef("--set %s: %v", pair, err)
		}
		value, err := state.Parse([]byte(text))
		if err != nil {
			const format = `--set %s: the value is not JSON (%v); text needs quotes, as in --set '%s="text"'`
			return nil, Usagef(format, pair, err, name)
		}
		edits = append(edits, engine.Write{Mode: ir.Overwrite, Path: path, Value: value})
	}
	return edits, nil
}

// ParseMaxWait reads the longest wait for a provider, as an [app.Launch] takes it. There zero is the default.
func ParseMaxWait(text string) (time.Duration, error) {
	const never = -1
	wait, err := parseDuration(text)
	return cmp.Or(wait, never), err
}

// parseDuration reads a Go duration, which may begin with a number of days or weeks.
func parseDuration(text string) (age time.Duration, err error) {
	rest := text
	if m := regexp.MustCompile(`^(\d{1,4})([dw])(\d.*)?$`).FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		if m[2] == "w" {
			days *= 7
		}
		age = time.Duration(days) * 24 * time.Hour
		rest = "0h" + m[3]
	}
	more, err := time.ParseDuration(rest)
	if err != nil || more < 0 || age+more < 0 {
		return 0, errors.New("want a duration such as 30d, 12h or 90m")
	}
	return age + more, nil
}
