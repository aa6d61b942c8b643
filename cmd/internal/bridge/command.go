package bridge

// This file is the /pi-graph command, which a person types.

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/pi/app"
)

type verb struct {
	name, args, about string
	// flags that end in a space take a value.
	flags []string
}

var verbs = []verb{
	{"list", "", "List the discovered graphs", nil},
	{"validate", "[graph]", "Check one graph, or all", nil},
	{"run", "<graph> [task or JSON object]", "Run a graph", nil},
	{"resume", "<run> [value or JSON]", "Answer a gate, or carry on with a run", []string{"--gate ", "--limit ", "--retry-failed", "--force-graph-version", "--stored-graph", "--accept-drift"}},
	{"inspect", "[run] [state.path]", "List runs, or look into one", []string{"--inventory", "--full", "--history"}},
	{"visualize", "<graph>", "Draw a graph", nil},
	{"trust", "", "Let this project's graphs be discovered", nil},
	{"cancel", "", "Stop what is running, as Escape does", nil}, // the extension does this itself
}

func verbNamed(name string) (verb, bool) {
	i := slices.IndexFunc(verbs, func(v verb) bool { return v.name == name })
	return verbs[max(i, 0)], i >= 0
}

func (v verb) usage() string {
	words := []string{"/pi-graph", v.name, v.args}
	for _, flag := range v.flags {
		words = append(words, "["+strings.Replace(flag, " ", " …", 1)+"]")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// word cuts the first word off a text. Quotes hold together a word with spaces.
func word(text string) (first, rest string) {
	text = strings.TrimSpace(text)
	for _, quote := range []string{`"`, "'"} {
		if inside, quoted := strings.CutPrefix(text, quote); quoted {
			if first, rest, closed := strings.Cut(inside, quote); closed {
				return first, strings.TrimSpace(rest)
			}
		}
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

// takeFlags removes a verb's flags from both ends of a text, and leaves the rest as typed.
func (v verb) takeFlags(text string) (flags map[string][]string, rest string) {
	flags = map[string][]string{}
	for taken := true; taken; {
		taken = false
		for _, flag := range v.flags {
			pattern := strings.Replace(flag, " ", `[= ]\s*(\S+)`, 1)
			re := regexp.MustCompile(`^` + pattern + `(?:\s+|$)|\s+` + pattern + `$`)
			if m := re.FindStringSubmatch(text); m != nil {
				at, name := re.FindStringIndex(text), strings.TrimSpace(flag)
				value, _ := word(strings.Join(m[1:], ""))
				flags[name], text, taken = append(flags[name], value), text[:at[0]]+text[at[1]:], true
			}
		}
	}
	return flags, text
}

func (c *call) command(ctx context.Context) (result, error) {
	name, rest := word(c.Text)
	v, known := verbNamed(name)
	if !known {
		return help(name)
	}
	flags, rest := v.takeFlags(rest)
	ref, rest := word(rest)
	more, rest := v.takeFlags(rest)
	for flag, values := range more {
		flags[flag] = append(flags[flag], values...)
	}
	wanted := strings.Fields(v.args)
	switch {
	case strings.HasPrefix(ref, "--") || strings.HasPrefix(rest, "--") && name != "run":
		return result{}, usagef("unknown or incomplete flag; usage: %s", v.usage())
	case ref == "" && strings.HasPrefix(v.args, "<"), ref != "" && len(wanted) == 0, rest != "" && len(wanted) < 2:
		return result{}, usagef("usage: %s", v.usage())
	}
	switch name {
	case "run":
		source, err := app.Valid(c.open(ctx, ref))
		if err != nil {
			return result{}, err
		}
		input, err := app.InputOfLine(source.Graph, rest)
		if err != nil {
			return result{}, err
		}
		return c.start(ctx, app.Launch{Graph: source, Input: input})
	case "resume":
		return c.resumeCommand(ctx, ref, rest, flags)
	case "inspect":
		args := inspectArgs{RunID: ref, Path: rest}
		for flag := range flags {
			if args.View = flag[2:]; len(flags) > 1 || rest != "" {
				return result{}, usagef("give only one of a path, %s", strings.Join(v.flags, ", "))
			}
		}
		return c.inspectTool(ctx, args)
	case "visualize":
		return c.visualize(ctx, ref)
	case "trust":
		if c.Caller.Distrusts {
			return result{}, errDistrusted()
		}
		project, err := c.app.Trust(ctx, true, c.person())
		return result{Text: "The graphs of " + project + " are trusted."}, err
	}
	return c.survey(ctx, ref, name == "validate")
}

func help(name string) (result, error) {
	var names []string
	var rows [][]string
	for _, v := range verbs {
		names, rows = append(names, v.name), append(rows, []string{"/pi-graph " + v.name + " " + v.args, v.about})
	}
	if name == "" || name == "help" {
		return result{Text: report.Table(rows)}, nil
	}
	return result{}, usagef("unknown command %q%s\n%s", name, app.Suggest(name, names), report.Table(rows))
}

func (c *call) resumeCommand(ctx context.Context, run, answer string, flags map[string][]string) (_ result, err error) {
	r := app.Resumption{
		Run: run, RetryFailed: flags["--retry-failed"] != nil, AcceptDrift: flags["--accept-drift"] != nil,
		ForceGraph: flags["--force-graph-version"] != nil, StoredGraph: flags["--stored-graph"] != nil,
	}
	switch gate := cmp.Or(flags["--gate"]...); {
	case r.ForceGraph && r.StoredGraph:
		return result{}, usagef("give only one of --force-graph-version and --stored-graph")
	case answer != "":
		r.Answers = []engine.Answer{{Gate: gate, Text: answer, By: "the user in Pi, with resume"}}
	case gate != "":
		return result{}, usagef("--gate needs an answer to give")
	}
	if r.Limits, err = app.ParseLimits(flags["--limit"]); err != nil {
		return result{}, err
	}
	return c.resume(ctx, r)
}

// survey lists or validates the graph that ref names, or else all that are discovered.
func (c *call) survey(ctx context.Context, ref string, validate bool) (r result, err error) {
	var catalog app.Catalog
	if ref != "" {
		s, err := c.open(ctx, ref)
		if err != nil {
			return result{}, err
		}
		catalog.Graphs = []*app.Source{s}
	} else if _, err = c.offerTrust(ctx, c.app.Site.Project()); err != nil {
		return result{}, err
	} else if catalog, err = c.app.Catalog(ctx); err != nil {
		return result{}, err
	}
	if r.Text = report.CatalogNotes(catalog); ref == "" && c.Caller.Distrusts && c.app.Site.Project() != "" {
		r.Text += distrusted + ".\n"
	}
	if validate {
		var invalid []string
		for _, s := range catalog.Graphs {
			if r.Text += report.Judgement(s, s.Name, s.Graph != nil); s.Graph == nil {
				invalid = append(invalid, s.Name)
			}
		}
		if r.IsError = len(invalid) > 0; r.IsError && ref == "" { // first, since the rest may be cut
			r.Text = "Invalid: " + report.Names(invalid) + "\n" + r.Text
		}
	} else {
		r.Text += report.CatalogTable(catalog)
	}
	r.Text = report.Bound(r.Text, shownBytes, "pi-graph, in a shell, shows the rest")
	return r, ctx.Err() // a graph whose loading was cut short is not invalid
}

func (c *call) visualize(ctx context.Context, ref string) (result, error) {
	s, err := app.Valid(c.open(ctx, ref))
	if err != nil {
		return result{}, err
	}
	return result{Text: "```mermaid\n" + strings.TrimSpace(diagram.Of(s.Graph).Mermaid()) + "\n```"}, nil
}

// A completion is Pi's AutocompleteItem. Its value replaces all of the arguments.
type completion struct {
	Value       string `json:"value"`
	Label       string `json:"label"`
	Description string `json:"description,omitzero"`
}

// complete offers what can finish the last word. It asks nothing, and has no place for an error.
func (c *call) complete(ctx context.Context) (offers []completion) {
	cut := strings.LastIndexByte(c.Text, ' ') + 1
	before, partial := strings.Fields(c.Text[:cut]), c.Text[cut:]
	offer := func(text, about string) {
		if strings.HasPrefix(text, partial) && text != partial {
			offers = append(offers, completion{c.Text[:cut] + safe.Word(text), safe.Line(text), safe.Brief(about, 80)})
		}
	}
	if len(before) == 0 {
		for _, v := range verbs {
			offer(v.name, v.about)
		}
		return offers
	}
	switch v, known := verbNamed(before[0]); {
	case !known:
	case strings.HasPrefix(partial, "-"):
		for _, flag := range v.flags {
			offer(strings.TrimSpace(flag), "")
		}
	case len(before) > 1:
	case strings.Contains(v.args, "graph"):
		catalog, _ := c.app.Catalog(ctx)
		for _, s := range catalog.Graphs {
			if s.Graph != nil && !s.Shadowed {
				offer(s.Name, s.Graph.Description)
			} else if !s.Shadowed && v.name == "validate" {
				offer(s.Name, "invalid")
			}
		}
	case strings.Contains(v.args, "run"):
		runs, _ := c.app.Runs()
		for _, r := range runs {
			if len(offers) < 50 && (v.name == "inspect" || r.Status != engine.Completed || r.Gaps > 0) {
				offer(r.RunID, report.Title(r.GraphName, r.Rehearsal)+", "+report.ListedStanding(r))
			}
		}
	}
	return offers
}
