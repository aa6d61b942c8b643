package bridge

// This file carries out the verbs of /pi-graph. Their flags are those of the command.

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir/diagram"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// inShell ends a text that was cut.
const inShell = "pi-graph, in a shell, shows the rest"

// readJSON is an [options.Reader] for the session's folder.
func (c *call) readJSON(name string) (state.Value, error) {
	return options.ReadFile(c.app.Site.Abs(name))
}

func (c *call) listVerb(*pflag.FlagSet) handler {
	return func(ctx context.Context, _ []string) (result, error) {
		catalog, notes, err := c.catalog(ctx)
		return result{Text: report.Bound(notes+report.CatalogTable(catalog), shownBytes, inShell)}, err
	}
}

// catalog returns the discovered graphs, and says why if some or all are missing.
// It first asks about a project on which there is no decision.
func (c *call) catalog(ctx context.Context) (catalog app.Catalog, notes string, err error) {
	if _, err := c.offerTrust(ctx, c.app.Site.Project()); err != nil {
		return catalog, "", err
	}
	catalog, err = c.app.Catalog(ctx)
	if err != nil {
		return catalog, "", err
	}
	// A graph whose loading was cut short is not invalid.
	return catalog, c.voice().CatalogNotes(catalog) + c.distrustNote(), ctx.Err()
}

func (c *call) validateVerb(*pflag.FlagSet) handler {
	return func(ctx context.Context, args []string) (result, error) {
		if len(args) > 0 {
			s, err := c.app.Open(ctx, args[0])
			if err != nil {
				return result{}, err
			}
			text := report.Judgement(s, s.Name, s.Graph != nil)
			return result{Text: report.Bound(text, shownBytes, inShell), IsError: s.Graph == nil}, ctx.Err()
		}
		catalog, text, err := c.catalog(ctx)
		var invalid []string
		for _, s := range catalog.Graphs {
			text += report.Judgement(s, s.Name, s.Graph != nil)
			if s.Graph == nil {
				invalid = append(invalid, s.Name)
			}
		}
		if len(invalid) > 0 { // first, since the rest may be cut
			text = "Invalid: " + report.Names(invalid) + "\n" + text
		}
		return result{Text: report.Bound(text, shownBytes, inShell), IsError: len(invalid) > 0}, err
	}
}

func (c *call) runVerb(flags *pflag.FlagSet) handler {
	readLaunch := options.Launch(flags, c.readJSON)
	readTrial := options.Trial(flags)
	return func(ctx context.Context, args []string) (result, error) {
		launch, err := readLaunch()
		if err != nil {
			return result{}, err
		}
		launch.Graph, err = c.app.Graph(ctx, args[0])
		if err != nil {
			return result{}, err
		}
		launch.Input, err = app.InputOfLine(launch.Graph.Graph, strings.Join(args[1:], ""))
		if err != nil {
			return result{}, err
		}
		dryRun, err := readTrial(&launch, c.app.Site.Abs)
		if err != nil {
			return result{}, err
		}
		if dryRun {
			return c.preview(ctx, "", launch)
		}
		return c.start(ctx, launch)
	}
}

func (c *call) resumeVerb(flags *pflag.FlagSet) handler {
	readResumption := options.Resume(flags, c.readJSON)
	return func(ctx context.Context, args []string) (result, error) {
		var answer *engine.Answer
		if len(args) > 1 {
			answer = &engine.Answer{Text: args[1], By: "the user in Pi, with resume"}
		}
		resumption, err := readResumption(args[0], answer)
		if err != nil {
			return result{}, err
		}
		return c.resume(ctx, resumption)
	}
}

func (c *call) inspectVerb(flags *pflag.FlagSet) handler {
	readQuery := options.Inspect(flags)
	return func(_ context.Context, args []string) (result, error) {
		query, err := readQuery(args)
		if err != nil {
			return result{}, err
		}
		return c.inspect(query, "raise --max-bytes for the rest")
	}
}

func (c *call) forkVerb(flags *pflag.FlagSet) handler {
	readForking := options.Fork(flags)
	return func(ctx context.Context, args []string) (result, error) {
		forking, err := readForking(args[0])
		if err != nil {
			return result{}, err
		}
		var notices strings.Builder
		forking.Notify = func(n app.Notice) { notices.WriteString(c.voice().Notice(n) + "\n") }
		fork, err := c.app.Fork(ctx, forking)
		if err != nil {
			return result{}, err
		}
		return result{Text: notices.String() + c.voice().Forked(fork), Details: fork.Summary()}, nil
	}
}

func (c *call) deleteVerb(flags *pflag.FlagSet) handler {
	readDeletion := options.Delete(flags)
	return func(ctx context.Context, args []string) (result, error) {
		deletion, err := readDeletion(args)
		if err != nil {
			return result{}, err
		}
		ids, spared, err := c.app.Delete(ctx, deletion)
		view, hint := report.Deleted(ids, spared)
		text := report.Bound(view.Text, shownBytes, "the rest is left out")
		if err != nil {
			return result{Text: text + c.refusal(err).Text, IsError: true}, nil
		}
		return result{Text: text + hint}, nil
	}
}

func (c *call) visualizeVerb(*pflag.FlagSet) handler {
	return func(ctx context.Context, args []string) (result, error) {
		s, err := c.app.Graph(ctx, args[0])
		if err != nil {
			return result{}, err
		}
		text := "```mermaid\n" + strings.TrimSpace(diagram.Of(s.Graph).Mermaid()) + "\n```"
		return result{Text: text, Card: &card{Answer: safe.Text(text)}}, nil
	}
}

func (c *call) trustVerb(flags *pflag.FlagSet) handler {
	revoke := flags.Bool("revoke", false, "record a no, which wins over any yes")
	return func(ctx context.Context, _ []string) (_ result, err error) {
		var project string
		switch {
		case *revoke:
			project, err = c.app.Distrust(ctx)
		case c.Caller.Distrusts:
			err = errDistrusted()
		default:
			project, err = c.app.Trust(ctx, c.person())
		}
		return result{Text: report.Trusted(project, !*revoke)}, err
	}
}
