package bridge

// This file is the /pi-graph command, which a person types: its table of verbs, its help and its completions.

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// A verb is one thing that /pi-graph does.
type verb struct {
	// args is the usage: a word in angle brackets is required, and one in square brackets is not.
	name, args, about string
	// most is the number of arguments that it takes at most.
	most int
	tail tail
	// define adds the verb's flags to a set, and returns what carries it out once they are parsed.
	define func(*call, *pflag.FlagSet) handler
}

type handler func(ctx context.Context, args []string) (result, error)

const anyNumber = 1 << 30

var verbs = []verb{
	{"list", "", "List the discovered graphs", 0, moreArguments, (*call).listVerb},
	{"validate", "[graph]", "Check one graph, or all", 1, moreArguments, (*call).validateVerb},
	{"run", "<graph> [task or JSON object]", "Run a graph", 2, taskText, (*call).runVerb},
	{"resume", "<run> [value or JSON]", "Answer a gate, or carry on with a run", 2, answerText, (*call).resumeVerb},
	{"rerun", "<run> [task or JSON object]", "Run again, paying only for changes", 2, taskText, (*call).rerunVerb},
	{"inspect", "[run] [state.path]", "List runs, or look into one", 2, moreArguments, (*call).inspectVerb},
	{"fork", "<run> --step N", "Make a new run from a step of another", 1, moreArguments, (*call).forkVerb},
	{"delete", "[run…]", "Delete runs", anyNumber, moreArguments, (*call).deleteVerb},
	{"visualize", "<graph>", "Draw a graph", 1, moreArguments, (*call).visualizeVerb},
	{"save", "<run> [file]", "Keep the source that the model wrote for a run", 2, moreArguments, (*call).saveVerb},
	{"trust", "", "Let this project's graphs be discovered", 0, moreArguments, (*call).trustVerb},
	{"watch", "[run]", "Show the board of a run, here or in another process", 1, moreArguments, (*call).watchVerb},
	{"steer", "[run] <text>", "Send a message to an agent that is at work", 2, messageText, (*call).steerVerb},
	{"answer", "[run]", "Open the question that a run waits at", 1, moreArguments, (*call).answerVerb},
	{"cancel", "[run]", "Stop a run, one node, or all that this session runs", 1, moreArguments, (*call).cancelVerb},
}

func verbNamed(name string) (v verb, known bool) {
	for _, v := range verbs {
		if v.name == name {
			return v, true
		}
	}
	return verb{}, false
}

// prepare returns a verb's flags, and what carries it out.
func (v verb) prepare(c *call) (*pflag.FlagSet, handler) {
	flags := pflag.NewFlagSet(v.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags, v.define(c, flags)
}

func (v verb) usage() string { return strings.TrimSpace("/pi-graph " + v.name + " " + v.args) }

func (c *call) command(ctx context.Context) (result, error) {
	words := splitWords(c.Text)
	if len(words) == 0 {
		return c.help("help")
	}
	name := words[0].typed
	v, known := verbNamed(name)
	if !known {
		return c.help(name)
	}
	flags, handle := v.prepare(c)
	wantsHelp := flags.Bool("help", false, "show this")
	args, err := parseLine(flags, c.Text[words[0].start+len(name):], v.tail, c.namesRun)
	switch {
	case err != nil:
		return result{}, err
	case *wantsHelp:
		return result{Text: v.usage() + "\n" + v.about + "\n" + flags.FlagUsages()}, nil
	case len(args) > v.most, len(args) == 0 && strings.HasPrefix(v.args, "<"):
		return result{}, usagef("usage: %s", v.usage())
	}
	return handle(ctx, args)
}

// help lists the verbs: as the result of "help", and as the refusal of any other name.
func (c *call) help(name string) (result, error) {
	var names []string
	var rows [][]string
	for _, v := range verbs {
		names = append(names, v.name)
		rows = append(rows, []string{v.usage(), v.about})
	}
	text := report.Table(rows) + "Add --help to one for its flags."
	if name == "help" || name == "--help" {
		return result{Text: text + "\n" + c.liveRuns()}, nil
	}
	return result{}, usagef("unknown command %q%s\n%s", name, app.Suggest(name, names), text)
}

// A completion is Pi's AutocompleteItem. Its value replaces all of the arguments.
type completion struct {
	Value       string `json:"value"`
	Label       string `json:"label"`
	Description string `json:"description,omitzero"`
}

// A candidate is a word that could come next.
type candidate struct{ text, about string }

// complete offers what can finish the last word. It asks nothing, and has no place for an error.
func (c *call) complete(ctx context.Context) (offers []completion) {
	const most = 50
	cut := strings.LastIndexByte(c.Text, ' ') + 1
	before, partial := c.Text[:cut], c.Text[cut:]
	for _, next := range c.candidates(ctx, strings.Fields(before), partial) {
		if len(offers) < most && strings.HasPrefix(next.text, partial) && next.text != partial {
			offer := completion{before + safe.Word(next.text), safe.Line(next.text), safe.Brief(next.about, 80)}
			offers = append(offers, offer)
		}
	}
	return offers
}

func (c *call) candidates(ctx context.Context, before []string, partial string) (all []candidate) {
	if len(before) == 0 {
		for _, v := range verbs {
			all = append(all, candidate{v.name, v.about})
		}
		return all
	}
	v, known := verbNamed(before[0])
	switch {
	case !known:
	case strings.HasPrefix(partial, "-"):
		flags, _ := v.prepare(c)
		flags.VisitAll(func(f *pflag.Flag) {
			_, usage := pflag.UnquoteUsage(f)
			all = append(all, candidate{"--" + f.Name, usage})
		})
	case len(before) > 1:
	case strings.Contains(v.args, "graph"):
		catalog, _ := c.app.Catalog(ctx)
		for _, s := range catalog.Graphs {
			if s.Graph != nil && !s.Shadowed {
				all = append(all, candidate{s.Name, s.Graph.Description})
			} else if !s.Shadowed && v.name == "validate" {
				all = append(all, candidate{s.Name, "invalid"})
			}
		}
	case strings.Contains(v.args, "run"):
		runs, _ := c.app.Runs()
		for _, r := range runs {
			if takesRun(v.name, r) {
				about := report.Title(r.GraphName, r.Rehearsal) + ", " + report.ListedStanding(r)
				all = append(all, candidate{r.RunID, about})
			}
		}
	}
	return all
}

// takesRun reports whether a verb can do anything with a run.
func takesRun(verb string, r app.Listing) bool {
	switch verb {
	case "resume":
		return r.Status != engine.Completed || r.Gaps > 0
	case "answer":
		return r.Status == engine.Running || r.Status == engine.Interrupted
	case "watch", "steer", "cancel":
		return r.Status == engine.Running
	}
	return true
}
