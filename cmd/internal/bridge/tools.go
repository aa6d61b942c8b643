package bridge

// This file reads the arguments of the tools for stored graphs. Their schemas
// are in pi/extension/tools.json.

import (
	"cmp"
	"context"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

type runArgs struct {
	Graph      string `json:"graph"`
	Task       string `json:"task"`
	InputJSON  string `json:"inputJson"`
	Scope      string `json:"scope"`
	Checkpoint *bool  `json:"checkpoint"`
}

func (c *call) runTool(ctx context.Context, args runArgs) (_ result, err error) {
	if err := c.narrow(args.Scope); err != nil {
		return result{}, err
	}
	l := app.Launch{NoCheckpoint: args.Checkpoint != nil && !*args.Checkpoint}
	if args.InputJSON != "" {
		if l.Input, err = app.ReadJSON("inputJson", strings.NewReader(args.InputJSON)); err != nil {
			return result{}, err
		}
	}
	if l.Input, err = app.Input(l.Input, ""); err != nil {
		return result{}, err
	}
	if args.Task != "" {
		l.Input = l.Input.With("task", state.String(args.Task))
	}
	if l.Graph, err = app.Valid(c.open(ctx, args.Graph)); err != nil {
		return result{}, err
	}
	return c.start(ctx, l)
}

type resumeArgs struct {
	RunID             string  `json:"runId"`
	Value             *string `json:"value"`
	ValueJSON         string  `json:"valueJson"`
	Gate              string  `json:"gate"`
	ForceGraphVersion bool    `json:"forceGraphVersion"`
	Scope             string  `json:"scope"`
}

func (c *call) resumeTool(ctx context.Context, args resumeArgs) (result, error) {
	if err := c.narrow(args.Scope); err != nil {
		return result{}, err
	}
	r := app.Resumption{Run: args.RunID, ForceGraph: args.ForceGraphVersion}
	switch {
	case args.ValueJSON != "" && args.Value != nil && *args.Value != "":
		return result{}, usagef("give value or valueJson, not both")
	case args.ValueJSON != "":
		value, err := app.ReadJSON("valueJson", strings.NewReader(args.ValueJSON))
		if err != nil {
			return result{}, err
		}
		r.Answers = []engine.Answer{{Gate: args.Gate, Value: value}}
	case args.Value != nil && *args.Value != "":
		r.Answers = []engine.Answer{{Gate: args.Gate, Value: state.String(*args.Value)}}
	case args.Gate != "":
		return result{}, usagef("gate needs a value or valueJson to give it")
	}
	return c.resume(ctx, r)
}

type inspectArgs struct {
	RunID    string `json:"runId"`
	Limit    int    `json:"limit"`
	View     string `json:"view"`
	Path     string `json:"path"`
	MaxBytes int    `json:"maxBytes"`
}

func (c *call) inspectTool(_ context.Context, args inspectArgs) (result, error) {
	view, err := c.view(args)
	if err != nil {
		return result{}, err
	}
	rest := "raise maxBytes, or ask for a path, for the rest"
	if !c.byModel {
		rest = "pi-graph inspect, in a shell, shows the rest"
	}
	most := cmp.Or(args.MaxBytes, shownBytes)
	r := result{Text: report.Bound(view.Text, most, rest)}
	if object, err := state.From(view.Object); err == nil && object.Size() <= most {
		r.Details = object
	}
	return r, nil
}

func (c *call) view(args inspectArgs) (report.View, error) {
	if args.View == "" && args.Path != "" {
		args.View = "path"
	}
	switch summary := args.View == "" || args.View == "summary"; {
	case args.RunID == "" && summary:
		return report.ListRuns(c.app, cmp.Or(args.Limit, 20))
	case args.RunID == "":
		return report.View{}, usagef("the view %q needs a run; with none, the runs are listed", args.View)
	case args.View == "path" && args.Path == "":
		return report.View{}, usagef(`the view "path" needs a path`)
	}
	in, err := report.Inspect(c.app, args.RunID, engine.AllSteps)
	if err != nil {
		return report.View{}, err
	}
	switch args.View {
	case "path":
		return in.Value(args.Path)
	case "inventory":
		return in.Inventory(), nil
	case "full":
		return in.Full()
	case "history":
		return in.History()
	}
	return in.Summary(), nil
}
