package sandbox

// This file holds each kind of request, on the parent's side and on the child's.

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
	"github.com/pi-graph/pigraph/starlarkgraph/compute"
	"github.com/pi-graph/pigraph/starlarkgraph/graphtest"
)

// A request has exactly one member set.
type request struct {
	Compile *File
	Call    *callRequest
	Test    *testRequest
}

// A response with a Task only announces it, and another follows.
type response struct {
	Task string

	JSON        []byte
	Diagnostics ir.Diagnostics
	Printed     []string
	Files       []string
	Error       string
	Report      graphtest.Report
}

func (s *server) answer(req *request) response {
	switch {
	case req.Compile != nil:
		return s.compile(req.Compile)
	case req.Test != nil:
		return s.test(req.Test)
	}
	return s.call(req.Call)
}

// A File is a graph to compile, or its tests. Dir and Root are those of [starlarkgraph.Options].
type File struct {
	Name, Dir, Root string
	// Library and Modules are those of [starlarkgraph.Options].
	Library starlarkgraph.Library
	Modules map[string]string
	// Text, if set, is a graph that has no file and may read none. Name is then only for diagnostics.
	Text string
	// Portable refuses what pi-graph 0.0.3 cannot load.
	Portable bool
}

// Compiled is what became of a file.
type Compiled struct {
	// Graph is nil if any of the diagnostics is an error.
	Graph       *ir.Graph
	Diagnostics ir.Diagnostics
	// Files are those of [starlarkgraph.Draft]. A script that outgrows the sandbox reports none.
	Files []string
}

// Compile evaluates and validates a file, and passes what it prints to output, if that is set.
func (s *Sandbox) Compile(ctx context.Context, f File, output func(line string)) Compiled {
	resp, err := s.ask(ctx, &request{Compile: &f})
	var doc state.Value
	if err == nil && resp.JSON != nil {
		err = doc.UnmarshalJSON(resp.JSON)
	}
	if err != nil {
		return Compiled{Diagnostics: diagnose(f.Name, err)}
	}
	if output != nil {
		for _, line := range resp.Printed {
			output(line)
		}
	}
	c := Compiled{Diagnostics: resp.Diagnostics, Files: resp.Files}
	if doc.Exists() {
		c.Graph = ir.Decode(doc)
	}
	return c
}

// diagnose blames a whole file, since a child that dies cannot say where it was.
func diagnose(file string, err error) ir.Diagnostics {
	return ir.Diagnostics{{
		Level:    ir.Error,
		Code:     starlarkgraph.CodeLimit,
		Message:  err.Error(),
		Position: ir.Position{File: file, Line: 1, Column: 1},
	}}
}

func (s *server) compile(f *File) (resp response) {
	draft := starlarkgraph.Evaluate(context.Background(), f.Name, starlarkgraph.Options{
		Dir: f.Dir, Root: f.Root, Library: f.Library, Modules: f.Modules, Text: f.Text, NoFiles: f.Text != "",
		Print: func(line string) { resp.Printed = append(resp.Printed, line) },
	})
	resp.Files = draft.Files
	s.guard.rest() // what follows is bounded by the size of the graph
	g, diagnostics := draft.Compile()
	if g != nil && f.Portable {
		checkPortable := func(locate ir.Locator) ir.Diagnostics { return ir.Portable(g, locate) }
		if unportable := draft.Annotate(checkPortable); len(unportable) > 0 {
			resp.Diagnostics = unportable
			return resp
		}
	}
	resp.Diagnostics = diagnostics
	if g != nil {
		resp.JSON = g.Doc.AppendJSON(nil)
	}
	return resp
}

// A callRequest with no Args only asks whether the function takes Keys.
type callRequest struct {
	Source string
	Keys   []string
	Args   []byte
}

// Check implements [engine.Executor], for call nodes that have source.
func (s *Sandbox) Check(ctx context.Context, g *ir.Graph, _ engine.Info) error {
	return compute.CheckWith(ctx, g, func(ctx context.Context, source string, keys []string) error {
		_, err := s.call(ctx, &callRequest{Source: source, Keys: keys})
		return err
	})
}

// Diagnose reports the calls of a JSON graph whose source does not compile, or
// does not take their args.
func (s *Sandbox) Diagnose(ctx context.Context, g *ir.Graph, locate ir.Locator) (faults ir.Diagnostics) {
	var walk func(g *ir.Graph, at []string)
	walk = func(g *ir.Graph, at []string) {
		for _, n := range g.Nodes {
			if n.Graph != nil {
				walk(n.Graph, slices.Concat(at, []string{"nodes", n.ID, "graph"}))
			}
			if n.Source == "" {
				continue
			}
			_, err := s.call(ctx, &callRequest{Source: n.Source, Keys: n.Doc.Get("args").Keys()})
			if err != nil && ctx.Err() == nil {
				path := slices.Concat(at, []string{"nodes", n.ID, "source"})
				faults = append(faults, ir.Diagnostic{
					Level: ir.Error, Code: "CALL_SOURCE", Message: fmt.Sprintf("node %q: %v", n.ID, err),
					Path: strings.Join(path, "."), Position: locate(path),
				})
			}
		}
	}
	walk(g, nil)
	return faults
}

// Execute implements [engine.Executor]. Any fault of the function is CALL_FAILED.
func (s *Sandbox) Execute(ctx context.Context, w *engine.Work, _ engine.Reporter) (reply engine.Reply, err error) {
	result, err := s.call(ctx, &callRequest{Source: w.Node.Source, Args: w.Args.AppendJSON(nil)})
	if err == nil {
		err = reply.Value.UnmarshalJSON(result)
	}
	if err != nil && ctx.Err() == nil {
		err = engine.AsFailure(err, engine.CodeCallFailed)
	}
	return reply, err
}

func (s *Sandbox) call(ctx context.Context, req *callRequest) ([]byte, error) {
	resp, err := s.ask(ctx, &request{Call: req})
	if err == nil && resp.Error != "" {
		err = errors.New(resp.Error)
	}
	return resp.JSON, err
}

func (s *server) call(req *callRequest) response {
	result, err := s.evaluate(req)
	if err != nil {
		return response{Error: err.Error()}
	}
	return response{JSON: result.AppendJSON(nil)}
}

func (s *server) evaluate(req *callRequest) (state.Value, error) {
	if req.Args == nil {
		return state.Value{}, s.calls.Fits(context.Background(), req.Source, req.Keys)
	}
	var args state.Value
	if err := args.UnmarshalJSON(req.Args); err != nil {
		return state.Value{}, err
	}
	return s.calls.Call(context.Background(), req.Source, args)
}

type testRequest struct {
	File  File
	Match string
}

// Test runs those tests of a file whose names match, or all if match is nil.
// One that outgrows the sandbox is the only one reported.
func (s *Sandbox) Test(ctx context.Context, f File, match *regexp.Regexp) graphtest.Report {
	req := &testRequest{File: f}
	if match != nil {
		req.Match = match.String()
	}
	resp, err := s.ask(ctx, &request{Test: req})
	if err == nil {
		return resp.Report
	}
	failed := graphtest.Test{File: f.Name, Diagnostics: diagnose(f.Name, err)}
	if limit, ok := errors.AsType[*LimitError](err); ok {
		failed.Name = limit.Task
	}
	return graphtest.Report{Tests: []graphtest.Test{failed}}
}

func (s *server) test(req *testRequest) response {
	return response{Report: graphtest.Run(context.Background(), req.File.Name, graphtest.Options{
		Dir: req.File.Dir, Root: req.File.Root, Library: req.File.Library, Modules: req.File.Modules,
		Match: regexp.MustCompile(req.Match), Starting: s.announce,
	})}
}
