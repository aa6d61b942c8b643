package main

// This file runs jobs through pi-graph's Go API.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/testdata/bench/internal/spec"
)

// The kinds of node that can take a job's steps.
const (
	setNode    = `"type": "set", "assign": [{"path": "out", "value": 1}]`
	pureNode   = `"type": "call", "function": "pure", "output": "out"`
	effectNode = `"type": "call", "function": "effect", "output": "out"`
)

// prepared is a job as a graph, with its input and functions.
type prepared struct {
	job     spec.Job
	graph   *ir.Graph
	input   state.Value
	options engine.Options
}

func prepareJob(j spec.Job, node string) (*prepared, error) {
	p := &prepared{job: j, input: state.Object().With("ballast", state.String(strings.Repeat("x", j.Ballast)))}
	output := func() state.Value { return state.Int(1) }
	reducer := "sum"
	until := fmt.Sprintf(`"path": "out", "op": "gte", "value": %d`, j.Count)
	if j.Append > 0 {
		output = func() state.Value { return state.String(strings.Repeat("y", j.Append)) }
		reducer = "append"
		until = fmt.Sprintf(`"path": "out.%d", "op": "exists"`, j.Count-1)
	}
	flow := fmt.Sprintf(`"reducers": {"out": %q},
		"routes": [{"from": "tick", "cases": [{"when": {%s}, "to": "__end__"}], "default": "tick"}]`, reducer, until)
	if j.FanOut {
		node += `, "forEach": {"path": "input.items"}`
		flow = `"edges": []`
		p.input = p.input.With("items", state.List(make([]state.Value, j.Count)...))
	}
	call := func(context.Context, *engine.Work) (state.Value, error) { return output(), nil }
	p.options.Functions = map[string]engine.Function{"pure": {Call: call}, "effect": {Call: call, Effects: true}}

	text := fmt.Sprintf(`{"schemaVersion": 2, "name": "job", "entry": "tick", "nodes": {"tick": {%s}}, %s,
		"limits": {"maxSteps": %d, "maxNodeRuns": %[3]d, "maxConcurrency": %[3]d}}`, node, flow, j.Count)
	var diagnostics ir.Diagnostics
	p.graph, diagnostics = ir.Load("job.json", strings.NewReader(text))
	return p, diagnostics.Err()
}

// run does the job, and keeps it in dir unless that is empty.
func (p *prepared) run(dir string) (err error) {
	ctx := context.Background()
	launch := engine.Launch{RunID: "job", Input: p.input}
	options := p.options
	var run *engine.Run
	if dir != "" {
		w, createErr := journal.Open(dir, journal.Options{}).Create(launch.RunID)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, w.Close(run)) }()
		ctx = w.Context(ctx)
		options.Store = w
		options.Files = w
	}
	run, err = engine.Start(ctx, p.graph, launch, options)
	if err != nil {
		return err
	}
	if out := run.State().Get("out"); run.Status != engine.Completed || out.Int()+out.Len() != p.job.Count {
		return fmt.Errorf("the run is %s after %d steps: %s", run.Status, run.Step(), run.Summary().Error)
	}
	return nil
}

func durable(j spec.Job, node string) func(string) (result, error) {
	return func(dir string) (r result, err error) {
		r.time, err = timeJob(j, node, dir+"/warm-up", dir+"/job")
		if err == nil {
			r.disk, err = diskUse(dir + "/job")
		}
		return r, err
	}
}

func inMemory(j spec.Job, node string) func(string) (result, error) {
	return func(string) (r result, err error) {
		r.time, err = timeJob(j, node, "", "")
		return r, err
	}
}

func timeJob(j spec.Job, node, warmUpDir, dir string) (time.Duration, error) {
	warmUp, err1 := prepareJob(j.WarmUp(), node)
	job, err2 := prepareJob(j, node)
	if err := errors.Join(err1, err2); err != nil {
		return 0, err
	}
	if err := warmUp.run(warmUpDir); err != nil {
		return 0, err
	}
	return timed(func() error { return job.run(dir) })
}

func timed(f func() error) (time.Duration, error) {
	began := time.Now()
	err := f()
	return time.Since(began), err
}
