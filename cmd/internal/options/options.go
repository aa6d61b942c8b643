// Package options defines the flags that the command and /pi-graph share, so that
// an option which is added here is in both.
//
// Each function adds the flags of one verb to a set. It returns the function that,
// once the set is parsed, makes the service's request of them.
package options

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// A Reader reads a JSON file that the user named.
type Reader func(name string) (state.Value, error)

// Usagef returns the error for a command line that makes no sense.
func Usagef(format string, args ...any) error { return engine.Failf(app.CodeUsage, format, args...) }

// Launch has the flags of a verb that starts a run. The caller supplies the graph and the input.
func Launch(flags *pflag.FlagSet, read Reader) func() (app.Launch, error) {
	var l app.Launch
	flags.StringVar(&l.Model, "model", "", "the `MODEL` of agents that name none (default: Pi's)")
	providerFlags(flags, &l.ModelFor, &l.FallbackModels, &l.MaxWait)
	limits := flags.StringArray("limit", nil, "replace a limit of the graph, as `NAME=N` (repeatable)")
	replies := jsonFile(flags, "replies", "rehearse: answer agents and commands from `FILE`", read)
	flags.BoolVar(&l.NoCheckpoint, "no-checkpoint", false, "store nothing; the run cannot be resumed or inspected")
	flags.StringVar(&l.RunID, "run-id", "",
		"create the run with this `ID`, or resume it if graph and input are the same")
	flags.StringVar(&l.Dir, "dir", "", "the `FOLDER` in which agents and commands work (default: this one)")
	return func() (_ app.Launch, err error) {
		if err := checkExclusive(flags, "run-id", "no-checkpoint"); err != nil {
			return l, err
		}
		if err := checkRunID(flags, l.RunID); err != nil {
			return l, err
		}
		l.Limits, err = parseLimits(*limits)
		if err != nil {
			return l, err
		}
		l.Replies, err = replies()
		return l, err
	}
}

// Resume has the flags of resume. The answer is nil if none was typed.
func Resume(flags *pflag.FlagSet, read Reader) func(run string, answer *engine.Answer) (app.Resumption, error) {
	var r app.Resumption
	gate := flags.String("gate", "", "the `ID` of the gate to answer, when several are open")
	limits := flags.StringArray("limit", nil, "change a limit from now on, as `NAME=N` (repeatable)")
	flags.BoolVar(&r.RetryFailed, "retry-failed", false, "run again the nodes whose failures were handled")
	flags.StringVar(&r.Graph, "graph", "", "the run's `GRAPH`, if it has moved or the run has only a mirror")
	flags.BoolVar(&r.ForceGraph, "force-graph-version", false, "carry on with a graph that has changed")
	flags.StringVar(&r.Model, "model", "", "change the `MODEL` of agents that name none")
	providerFlags(flags, &r.ModelFor, &r.FallbackModels, &r.MaxWait)
	flags.BoolVar(&r.StoredGraph, "stored-graph", false,
		"carry on with the run's own graph, whatever its source is now")
	flags.BoolVar(&r.AcceptDrift, "accept-drift", false,
		"carry on with a run of code after an outside edit, or with another --model")
	flags.StringVar(&r.Dir, "dir", "", "change the `FOLDER` in which agents and commands work")
	replies := jsonFile(flags, "replies", "change the replies `FILE` of a rehearsal", read)
	return func(run string, answer *engine.Answer) (_ app.Resumption, err error) {
		for _, other := range []string{"graph", "force-graph-version"} {
			if err := checkExclusive(flags, "stored-graph", other); err != nil {
				return r, err
			}
		}
		r.Run = run
		if answer != nil {
			r.Answers = []engine.Answer{*answer}
			r.Answers[0].Gate = *gate
		} else if *gate != "" {
			return r, &app.Refusal{
				Code:     app.CodeUsage,
				Cause:    Usagef("--gate needs an answer to give"),
				Remedies: []app.Remedy{{Action: app.ActionAnswer, Run: run, Gate: *gate}},
			}
		}
		r.Limits, err = parseLimits(*limits)
		if err != nil {
			return r, err
		}
		r.Replies, err = replies()
		return r, err
	}
}

// providerFlags adds the flags about models that a start and a resume share.
func providerFlags(flags *pflag.FlagSet, modelFor *map[string]string, fallbacks *[]string, maxWait *time.Duration) {
	flags.StringToStringVar(modelFor, "model-for", nil,
		"the model of a role or an agent, as `NAME=MODEL` (repeatable)")
	flags.Lookup("model-for").DefValue = "" // or the help would say "(default [])"
	flags.StringArrayVar(fallbacks, "fallback-model", nil,
		"a `MODEL` that carries on while another is out of quota or refused (repeatable)")
	const usage = "pause the run rather than wait longer than `DURATION` for a provider " +
		"(default 15m; with --detach 24h, and for gates too)"
	flags.Func("max-wait", usage, func(text string) (err error) {
		*maxWait, err = ParseMaxWait(text)
		return err
	})
}

// Fork has the flags of fork.
func Fork(flags *pflag.FlagSet) func(run string) (app.Forking, error) {
	var f app.Forking
	flags.IntVar(&f.Step, "step", 0, "keep the steps up to `N`; 0 is the start")
	edits := flags.StringArray("set", nil, "overwrite a part of the state, as `PATH=JSON` (repeatable)")
	flags.StringVar(&f.Graph, "graph", "", "carry on with this `GRAPH`")
	flags.StringVar(&f.RunID, "run-id", "", "the `ID` of the new run")
	return func(run string) (_ app.Forking, err error) {
		if !flags.Changed("step") {
			return f, Usagef("say with --step N where the fork begins; 0 is the start")
		}
		if err := checkRunID(flags, f.RunID); err != nil {
			return f, err
		}
		f.Run = run
		f.Edits, err = parseEdits(*edits)
		return f, err
	}
}

// Inspect has the flags of inspect. Its arguments are a run and a path, as far as they are given.
func Inspect(flags *pflag.FlagSet) func(args []string) (report.Query, error) {
	var q report.Query
	views := map[string]*bool{
		report.InventoryView: flags.Bool("inventory", false, "list the paths of the state by size"),
		report.FullView:      flags.Bool("full", false, "show the whole checkpoint"),
		report.HistoryView: flags.Bool("history", false,
			"show each step: who ran, writes, routes, answers, time and cost"),
		report.RepliesView: flags.Bool("replies", false, "print a replies file that rehearses the run"),
	}
	flags.StringVar(&q.Node, "transcript", "", "show the prompts, tool calls and replies of `NODE`")
	step := flags.Int("step", 0, "look at the run as it was after step `N`; 0 is the start")
	limit := flags.Int("limit", 0, "list the newest `N` runs; 0 is all (default 20, or all with --json)")
	flags.IntVar(&q.MaxBytes, "max-bytes", 0, "cut the text to `N` bytes")
	return func(args []string) (report.Query, error) {
		views[report.TranscriptView] = new(flags.Changed("transcript"))
		views[report.PathView] = new(len(args) > 1)
		for view, asked := range views {
			if *asked && q.View != "" {
				return q, Usagef("give only one of a path, --inventory, --full, --history, --transcript and --replies")
			}
			if *asked {
				q.View = view
			}
		}
		if min(*step, *limit, q.MaxBytes) < 0 {
			return q, Usagef("--step, --limit and --max-bytes cannot be negative")
		}
		if len(args) > 0 && args[0] == "" { // as from an unset shell variable, which must not list all runs
			return q, Usagef("the run's id is empty")
		}
		if len(args) > 0 {
			q.Run = args[0]
		}
		if len(args) > 1 {
			q.Path = args[1]
		}
		if flags.Changed("step") {
			q.Step = step
		}
		if flags.Changed("limit") {
			q.Limit = limit
		}
		return q, nil
	}
}

// Delete has the flags of delete.
func Delete(flags *pflag.FlagSet) func(runs []string) (app.Deletion, error) {
	older := flags.String("older-than", "", "delete the runs unchanged for `DURATION`, such as 30d or 12h")
	force := flags.Bool("force", false,
		"also delete a named run that executes, or old runs that are paused or have unpublished work")
	return func(runs []string) (app.Deletion, error) {
		d := app.Deletion{Runs: runs, Force: *force}
		if (*older == "") == (len(runs) == 0) {
			return d, Usagef("name the runs to delete or give --older-than, but not both")
		}
		if *older == "" {
			return d, nil
		}
		age, err := parseDuration(*older)
		if err != nil {
			return d, Usagef("--older-than %s: %v", *older, err)
		}
		d.OlderThan = &age
		return d, nil
	}
}

// jsonFile adds a flag that names a JSON file. It returns the function that reads it, which gives a
// missing value if the flag is absent. An empty name, as from an unset shell variable, is an error.
func jsonFile(flags *pflag.FlagSet, flag, usage string, read Reader) func() (state.Value, error) {
	name := flags.String(flag, "", usage)
	return func() (state.Value, error) {
		if !flags.Changed(flag) {
			return state.Value{}, nil
		}
		return read(*name)
	}
}

func checkExclusive(flags *pflag.FlagSet, first, second string) error {
	if flags.Changed(first) && flags.Changed(second) {
		return Usagef("give only one of --%s and --%s", first, second)
	}
	return nil
}

// checkRunID refuses a --run-id that was given, and that later commands could not be.
func checkRunID(flags *pflag.FlagSet, id string) error {
	if flags.Changed("run-id") && (id == "" || id[0] == '-') {
		return Usagef("--run-id %q: an id cannot be empty or start with a dash", id)
	}
	return nil
}
