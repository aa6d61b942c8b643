package bridge

// This file reads the arguments of the tools for stored graphs. Their schemas
// are in pi/extension/tools.json.

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// The names of the tools.
const (
	runTool     = "pi_graph_run"
	resumeTool  = "pi_graph_resume"
	inspectTool = "pi_graph_inspect"
)

// withArgs calls a tool with its arguments. Pi has checked only their types, since each rule in
// tools.json would be paid for in every request.
func withArgs[T any](ctx context.Context, c *call, tool func(context.Context, T) (result, error)) (result, error) {
	var args T
	if err := json.Unmarshal(c.Args.AppendJSON(nil), &args, json.RejectUnknownMembers(true)); err != nil {
		return result{}, usagef("%v", err)
	}
	return tool(ctx, args)
}

type runArgs struct {
	Graph      string `json:"graph"`
	Source     string `json:"source"`
	Task       string `json:"task"`
	InputJSON  string `json:"inputJson"`
	Scope      string `json:"scope"`
	Checkpoint *bool  `json:"checkpoint"`
}

func (args runArgs) input() (input state.Value, err error) {
	if args.InputJSON != "" {
		input, err = app.ReadJSON("inputJson", strings.NewReader(args.InputJSON))
		if err != nil {
			return input, err
		}
	}
	input, err = app.Input(input, "")
	if err == nil && args.Task != "" {
		input = input.With("task", state.String(args.Task))
	}
	return input, err
}

func (c *call) runByTool(ctx context.Context, args runArgs) (result, error) {
	if err := c.narrow(args.Scope); err != nil {
		return result{}, err
	}
	input, err := args.input()
	if err != nil {
		return result{}, err
	}
	launch := app.Launch{Input: input, NoCheckpoint: args.Checkpoint != nil && !*args.Checkpoint}
	switch {
	case (args.Graph == "") == (args.Source == ""):
		return result{}, usagef("give either graph or source")
	case args.Source != "":
		return c.runOneOff(ctx, args.Source, launch)
	}
	launch.Graph, err = c.find(ctx, args.Graph)
	if err != nil {
		return result{}, err
	}
	if err := c.vouchPolicy(ctx, launch.Graph); err != nil {
		return result{}, err
	}
	return c.start(ctx, launch)
}

// find loads the valid graph that a model names. If there is none, it tells the model which there are.
func (c *call) find(ctx context.Context, name string) (*app.Source, error) {
	source, err := app.Valid(c.app.Find(ctx, name))
	if !engine.HasCode(err, app.CodeGraphNotFound) && !engine.HasCode(err, app.CodeNotTrusted) {
		return source, err
	}
	var listing string
	if catalog, _ := c.app.Catalog(ctx); len(catalog.Graphs) > 0 { // Find has read the same folders
		listing = "The graphs are:\n" + report.CatalogTable(catalog)
	}
	return nil, fmt.Errorf("%w\n%sThis tool takes the name of a discovered graph, never a path", err, listing)
}

type resumeArgs struct {
	RunID             string `json:"runId"`
	Value             string `json:"value"`
	ValueJSON         string `json:"valueJson"`
	Gate              string `json:"gate"`
	RetryFailed       bool   `json:"retryFailed"`
	Rerun             bool   `json:"rerun"`
	ForceGraphVersion bool   `json:"forceGraphVersion"`
	StoredGraph       bool   `json:"storedGraph"`
	Scope             string `json:"scope"`

	Steer  string `json:"steer"`
	Node   string `json:"node"`
	Cancel bool   `json:"cancel"`
}

func (c *call) resumeByTool(ctx context.Context, args resumeArgs) (result, error) {
	if err := c.narrow(args.Scope); err != nil {
		return result{}, err
	}
	r := app.Resumption{
		Run:         args.RunID,
		RetryFailed: args.RetryFailed,
		ForceGraph:  args.ForceGraphVersion,
		StoredGraph: args.StoredGraph,
	}
	order := resumeArgs{RunID: args.RunID, Scope: args.Scope, Steer: args.Steer, Node: args.Node, Cancel: args.Cancel}
	changesRun := args != order
	switch {
	case args.Cancel && args.Steer == "" && !changesRun:
		return c.cancel(ctx, args.RunID, args.Node)
	case args.Steer != "" && !args.Cancel && !changesRun:
		return c.steer(ctx, app.Steering{Run: args.RunID, Node: args.Node, Text: args.Steer})
	case args.Cancel, args.Steer != "", args.Node != "":
		return result{}, usagef("cancel takes only runId, and steer only runId and node")
	case args.Rerun && args != resumeArgs{RunID: args.RunID, Rerun: true, Scope: args.Scope}:
		return result{}, usagef("rerun starts a new run, and takes only runId")
	case args.Rerun:
		return c.rerun(ctx, []string{args.RunID}, app.Launch{}, false)
	case args.ForceGraphVersion && args.StoredGraph:
		return result{}, usagef("give forceGraphVersion or storedGraph, not both")
	case args.ValueJSON != "" && args.Value != "":
		return result{}, usagef("give value or valueJson, not both")
	case args.ValueJSON != "":
		value, err := app.ReadJSON("valueJson", strings.NewReader(args.ValueJSON))
		if err != nil {
			return result{}, err
		}
		r.Answers = []engine.Answer{{Gate: args.Gate, Value: value, By: "the model in Pi"}}
	case args.Value != "":
		r.Answers = []engine.Answer{{Gate: args.Gate, Value: state.String(args.Value), By: "the model in Pi"}}
	case args.Gate != "":
		return result{}, usagef("gate needs a value or valueJson to give it")
	}
	return c.resume(ctx, r)
}

type inspectArgs struct {
	RunID    string `json:"runId"`
	Limit    *int   `json:"limit"`
	View     string `json:"view"`
	Path     string `json:"path"`
	Node     string `json:"node"`
	Step     *int   `json:"step"`
	MaxBytes int    `json:"maxBytes"`
}

func (c *call) inspectByTool(_ context.Context, args inspectArgs) (result, error) {
	switch {
	case args.Limit != nil && (*args.Limit < 1 || *args.Limit > 100):
		return result{}, usagef("limit must be from 1 to 100")
	case args.MaxBytes != 0 && (args.MaxBytes < 256 || args.MaxBytes > 200_000):
		return result{}, usagef("maxBytes must be from 256 to 200000")
	case args.Step != nil && *args.Step < 0:
		return result{}, usagef("step must be 0 or more")
	}
	switch {
	case args.View == "" && args.Path != "":
		args.View = report.PathView
	case args.View == "" && args.Node != "":
		args.View = report.TranscriptView
	case args.View == report.PathView && args.Path == "":
		return result{}, usagef(`the view "path" needs a path`)
	case args.View == report.TranscriptView && args.Node == "":
		return result{}, usagef(`the view "transcript" needs a node`)
	}
	query := report.Query{
		Run:      args.RunID,
		View:     args.View,
		Path:     args.Path,
		Node:     args.Node,
		Step:     args.Step,
		Limit:    args.Limit,
		MaxBytes: args.MaxBytes,
	}
	return c.inspect(query, "raise maxBytes, or ask for a path, for the rest")
}
