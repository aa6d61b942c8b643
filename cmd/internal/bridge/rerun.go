package bridge

// This file runs a graph again, for a person and a model alike.

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/pi/app"
)

func (c *call) rerunVerb(flags *pflag.FlagSet) handler {
	readLaunch := options.Launch(flags, c.readJSON)
	_ = flags.MarkHidden("no-checkpoint") // the service refuses it
	readTrial := options.Trial(flags)
	graph := options.RerunGraph(flags)
	return func(ctx context.Context, args []string) (result, error) {
		launch, err := readLaunch()
		if err != nil {
			return result{}, err
		}
		dryRun, err := readTrial(&launch, c.app.Site.Abs)
		if err != nil {
			return result{}, err
		}
		if *graph != "" {
			launch.Graph, err = c.app.Graph(ctx, *graph)
			if err != nil {
				return result{}, err
			}
		}
		return c.rerun(ctx, args, launch, dryRun)
	}
}

// rerun starts or previews a rerun. args are the run and, if it is to change, its input as it was typed.
func (c *call) rerun(ctx context.Context, args []string, l app.Launch, dryRun bool) (result, error) {
	id, err := c.app.RunToRerun(args[0])
	if err != nil {
		return result{}, err
	}
	earlier, err := c.app.Journal.Load(id)
	if err != nil {
		return result{}, err
	}
	if err := c.checkOrigin(earlier); err != nil {
		return result{}, err
	}
	if c.byModel {
		if err := c.checkTools(earlier, true); err != nil {
			return result{}, err
		}
	}
	if len(args) > 1 {
		l.Input, err = app.InputOfLine(earlier.Graph, args[1])
		if err != nil {
			return result{}, err
		}
	}
	if dryRun {
		return c.preview(ctx, id, l)
	}
	au, done := c.attend()
	defer done()
	run, err := c.app.Rerun(ctx, id, l, au)
	if err != nil {
		return result{}, err
	}
	return c.conclude(run)
}

// preview says what a launch would do. run is the one to rerun, or empty.
func (c *call) preview(ctx context.Context, run string, l app.Launch) (result, error) {
	au := app.Audience{SessionModel: c.model(), SessionThinking: c.Caller.Thinking}
	preview, err := c.app.Preview(ctx, run, l, au)
	if err != nil {
		return result{}, err
	}
	return result{Text: report.Bound(report.Preview(preview), shownBytes, inShell)}, nil
}
