// Service is a Go program that uses pi/app, as docs/go.md shows, to do what some arguments of pi-graph ask for.
// It is there to be timed by wide. It exits with 1 after a refusal, and if a run fails or is cancelled.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/dag"
)

// A request is the arguments after the verb.
type request struct {
	*app.App
	words    []string
	launch   app.Launch
	audience app.Audience

	gate, node, transcript       string
	step                         int
	wait                         time.Duration
	olderThan                    *time.Duration
	dryRun, history, retryFailed bool
}

func main() {
	service, err := app.New(app.Options{})
	if err != nil {
		log.Fatal(err)
	}
	r := &request{App: service}
	r.parse(os.Args[2:])
	result, err := r.do(context.Background(), os.Args[1])
	service.Close()
	unfinished, stopped := errors.AsType[*app.Unfinished](err)
	switch {
	case stopped && unfinished.Verdict != app.Failed && unfinished.Verdict != app.Cancelled:
		fmt.Println(unfinished.Verdict)
	case err != nil && !app.GoesOn(err):
		log.Fatal(err)
	default:
		fmt.Println(result)
	}
}

func (r *request) parse(args []string) {
	l := &r.launch
	flag.StringVar(&l.RunID, "run-id", "", "")
	flag.StringVar(&r.audience.NotifyCommand, "notify", "", "")
	flag.StringVar(&r.gate, "gate", "", "")
	flag.StringVar(&r.node, "node", "", "")
	flag.StringVar(&r.transcript, "transcript", "", "")
	flag.IntVar(&r.step, "step", engine.AllSteps, "")
	flag.DurationVar(&r.wait, "wait", 0, "")
	flag.BoolVar(&r.audience.Detach, "detach", false, "")
	flag.BoolVar(&r.dryRun, "dry-run", false, "")
	flag.BoolVar(&r.history, "history", false, "")
	flag.BoolVar(&r.retryFailed, "retry-failed", false, "")
	flag.BoolFunc("events", "", func(string) error {
		r.audience.Observe = func(e *engine.Event, _ *engine.Run) { fmt.Println(e.Type, e.Instance) }
		return nil
	})
	flag.Func("replies", "", func(file string) (err error) {
		l.Replies, err = readJSON(file)
		return err
	})
	flag.Func("limit", "", func(pair string) error {
		name, text, _ := strings.Cut(pair, "=")
		limit, err := state.Parse([]byte(text))
		l.Limits = state.Object().With(name, limit)
		return err
	})
	flag.Func("model-for", "", func(pair string) error {
		name, model, _ := strings.Cut(pair, "=")
		l.ModelFor = map[string]string{name: model}
		return nil
	})
	flag.Func("fallback-model", "", func(model string) error {
		l.FallbackModels = []string{model}
		return nil
	})
	flag.Func("redo", "", func(node string) error {
		l.Redo = []engine.Instance{engine.Instance(node)}
		return nil
	})
	flag.Func("older-than", "", func(text string) error {
		age, err := time.ParseDuration(text)
		r.olderThan = &age
		return err
	})
	for len(args) > 0 {
		_ = flag.CommandLine.Parse(args) // it exits after an error
		args = flag.Args()
		if len(args) > 0 {
			r.words = append(r.words, args[0])
			args = args[1:]
		}
	}
}

// word returns an argument that is no flag, or "".
func (r *request) word(i int) string {
	if i < len(r.words) {
		return r.words[i]
	}
	return ""
}

func readJSON(file string) (state.Value, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return state.Value{}, err
	}
	return state.Parse(data)
}

func (r *request) do(ctx context.Context, verb string) (any, error) {
	first := r.word(0)
	switch verb {
	case "list", "validate", "compile":
		return r.load(ctx, verb == "compile")
	case "run":
		return r.run(ctx)
	case "SOURCE":
		return r.runOneOff(ctx)
	case "dag":
		return r.runPlan(ctx)
	case "code":
		r.launch.Input = app.Task(strings.Join(r.words, " "))
		return resultOf(r.StartCode(ctx, r.launch, r.audience))
	case "resume":
		with := app.Resumption{Run: first, Limits: r.launch.Limits, Replies: r.launch.Replies}
		with.RetryFailed = r.retryFailed
		if text := r.word(1); text != "" {
			with.Answers = []engine.Answer{{Gate: r.gate, Text: text}}
		}
		return resultOf(r.Resume(ctx, with, r.audience))
	case "rerun":
		if r.dryRun {
			return r.Preview(ctx, first, r.launch, r.audience)
		}
		return resultOf(r.Rerun(ctx, first, r.launch, r.audience))
	case "watch":
		return resultOf(r.Watch(ctx, first, r.audience))
	case "steer":
		return r.Steer(ctx, app.Steering{Run: first, Node: r.node, Text: r.word(1), Wait: r.wait})
	case "cancel":
		if r.node != "" {
			return r.CancelNode(ctx, app.Cancellation{Run: first}, r.node)
		}
		return r.Cancel(ctx, app.Cancellation{Run: first})
	case "inspect":
		return r.inspect(ctx)
	case "fork":
		_, err := r.Fork(ctx, app.Forking{Run: first, Step: r.step, RunID: r.launch.RunID})
		return r.launch.RunID, err
	case "delete":
		deleted, _, err := r.Delete(ctx, app.Deletion{Runs: r.words, OlderThan: r.olderThan})
		return deleted, err
	case "test":
		report := r.Test(ctx, "g_test.star", nil)
		if len(report.Tests) == 0 || report.Failures() > 0 {
			return nil, errors.New(report.Text(false))
		}
		return len(report.Tests), nil
	case "doctor":
		found := r.Doctor(ctx)
		return found.DataDir, errors.Join(found.PiErr, found.CatalogErr, found.DataErr)
	}
	return nil, fmt.Errorf("unknown verb %q", verb)
}

// resultOf returns for a run that has stopped what [app.App.Run] would.
func resultOf(run *engine.Run, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	outcome, err := app.OutcomeOf(run)
	if err != nil {
		return nil, err
	}
	if outcome.Verdict != app.Succeeded {
		return nil, &app.Unfinished{Outcome: outcome}
	}
	return outcome.Summary.Result, nil
}

// load checks one graph, or all that are discovered.
func (r *request) load(ctx context.Context, whole bool) (any, error) {
	if len(r.words) == 0 {
		catalog, err := r.Catalog(ctx)
		return len(catalog.Graphs), err
	}
	source, err := r.Graph(ctx, r.word(0))
	if err != nil {
		return nil, err
	}
	if whole {
		return source.Graph.Doc, nil
	}
	return source.Name, nil
}

func (r *request) run(ctx context.Context) (result any, err error) {
	if !r.audience.Detach && r.audience.Observe == nil {
		return r.Run(ctx, r.word(0), r.launch)
	}
	r.launch.Graph, err = r.Graph(ctx, r.word(0))
	if err != nil {
		return nil, err
	}
	return resultOf(r.Start(ctx, r.launch, r.audience))
}

func (r *request) runOneOff(ctx context.Context) (any, error) {
	text, err := os.ReadFile(r.word(0))
	if err != nil {
		return nil, err
	}
	r.launch.Graph, err = r.OneOff(ctx, string(text))
	if err != nil {
		return nil, err
	}
	return resultOf(r.Start(ctx, r.launch, r.audience))
}

func (r *request) runPlan(ctx context.Context) (any, error) {
	tasks, err := readJSON(r.word(0))
	if err != nil {
		return nil, err
	}
	plan, err := dag.New(tasks, dag.SettingsFrom(os.Getenv))
	if err != nil {
		return nil, err
	}
	return resultOf(r.StartDAG(ctx, plan, r.launch, r.audience))
}

func (r *request) inspect(ctx context.Context) (any, error) {
	if len(r.words) == 0 {
		runs, err := r.Runs()
		return len(runs), err
	}
	in, err := r.Inspect(r.word(0), r.step)
	switch {
	case err != nil:
		return nil, err
	case r.word(1) != "":
		return in.State().Get(r.word(1)), nil
	case r.history:
		steps, _, err := history.Steps(in.Events())
		return len(steps), err
	case r.transcript != "":
		return transcriptOf(in, r.transcript)
	}
	_, err = in.Activity(ctx)
	return in.Run.Summary().Status, err
}

// transcriptOf reads the requests and the conversations of a node's attempts, and counts their parts.
func transcriptOf(in *app.Inspection, node string) (count int, err error) {
	files, filesErr := in.Files()
	attempts, err := history.Attempts(in.Events(), func(a *history.Attempt) bool { return a.Node.ID == node })
	err = errors.Join(filesErr, err)
	for _, a := range attempts {
		_, requestErr := a.Request(files)
		err = errors.Join(err, requestErr)
		count++
		if t := a.Transcript; t.File != "" {
			parts, partsErr := app.ReadParts(filepath.Join(files.Dir(engine.Threads), t.File), t.Start, t.End)
			err = errors.Join(err, partsErr)
			count += len(parts)
		}
	}
	return count, err
}
