// Package graphtest runs the test_* functions of a Starlark file. Beside the
// constructors, such a file has rehearse, warnings and assert. A test spends no
// token, waits for nothing, and touches no file or process.
package graphtest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/starlarkgraph"
	"github.com/pi-graph/pigraph/starlarkgraph/compute"
)

// Timeout bounds one test.
const Timeout = 10 * time.Second

// Options may be zero.
type Options struct {
	// Dir, Root, Library and Modules are those of [starlarkgraph.Options].
	Dir, Root string
	Library   starlarkgraph.Library
	Modules   map[string]string
	// Match picks tests by name. Nil picks all.
	Match *regexp.Regexp
	// Starting, if set, is called with each test's name before it runs.
	Starting func(name string)
}

// A suite is the tests of one file.
type suite struct {
	in    *starlarkgraph.Interpreter
	calls engine.Executor

	// Of the test that is running.
	ctx    context.Context
	output strings.Builder

	// Each graph is compiled once, however many tests rehearse it.
	compiled map[any]*tally
	tallies  []*tally
}

// Run runs a file's tests, in the order of their lines. As with package
// starlarkgraph, only a process of its own can bound their memory.
func Run(ctx context.Context, file string, o Options) Report {
	s := &suite{calls: &compute.Executor{}, compiled: map[any]*tally{}}
	s.in = starlarkgraph.NewInterpreter(starlarkgraph.Options{
		Dir: o.Dir, Root: o.Root, Library: o.Library, Modules: o.Modules,
		Print: func(line string) { s.output.WriteString(line + "\n") },
		Predeclared: starlark.StringDict{
			"rehearse": starlark.NewBuiltin("rehearse", s.rehearse),
			"warnings": starlark.NewBuiltin("warnings", s.warnings),
			"assert":   assertModule(),
		},
	})
	var globals starlark.StringDict
	top := s.try(ctx, Test{File: file}, func() (err error) {
		globals, err = s.in.Exec(s.ctx, file)
		return err
	})
	if !top.Passed {
		return Report{Tests: []Test{top}}
	}
	globals.Freeze() // so that no test depends on another
	names := slices.DeleteFunc(globals.Keys(), func(name string) bool {
		_, isFunction := globals[name].(*starlark.Function)
		return !isFunction || !strings.HasPrefix(name, "test_") || o.Match != nil && !o.Match.MatchString(name)
	})
	position := func(name string) syntax.Position { return globals[name].(*starlark.Function).Position() }
	slices.SortStableFunc(names, func(a, b string) int { return int(position(a).Line - position(b).Line) })
	var report Report
	for _, function := range names {
		if o.Starting != nil {
			o.Starting(function)
		}
		report.Tests = append(report.Tests, s.try(ctx, Test{File: file, Name: function}, func() error {
			_, err := s.in.Call(s.ctx, globals[function], nil, nil)
			return err
		}))
	}
	for _, t := range s.tallies {
		report.Coverage = Merge(report.Coverage, t.Coverage)
	}
	return report
}

// try runs code within the bounds of one test, and fills in how that went.
func (s *suite) try(ctx context.Context, t Test, run func() error) Test {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("the test took more than %s", Timeout))
	defer cancel()
	s.output.Reset()
	err := run()
	t.Passed = err == nil
	t.Diagnostics = s.in.Diagnose(err)
	t.Output = s.output.String()
	return t
}

// compile returns a valid graph and its warnings.
func (s *suite) compile(v starlark.Value) (g *ir.Graph, findings ir.Diagnostics, err error) {
	switch v.Type() {
	case "graph":
		g, findings = s.in.Graph(v)
	case "dict":
		doc, err := starlarkgraph.FromStarlark(v)
		if err != nil {
			return nil, nil, err
		}
		g, findings = ir.Compile(doc, nil)
	default:
		return nil, nil, fmt.Errorf(`got %s, want a graph, or for a JSON graph json.decode(read_file("graph.json"))`,
			v.Type())
	}
	if g != nil {
		return g, findings, nil
	}
	lines := []string{"the graph is not valid"}
	for _, d := range findings {
		lines = append(lines, strings.TrimRight(d.String(), "\n"))
	}
	return nil, nil, errors.New(strings.Join(lines, "\n"))
}

func (s *suite) warnings(
	_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	var graph starlark.Value
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "graph", &graph); err != nil {
		return nil, err
	}
	_, findings, err := s.compile(graph)
	var lines []starlark.Value
	for _, d := range findings {
		lines = append(lines, starlark.String(d.Message+" ["+d.Code+"]"))
	}
	return starlark.NewList(lines), err
}

func (s *suite) tally(graph starlark.Value) (*tally, error) {
	var key any = graph
	if graph.Type() != "graph" {
		key = graph.String() // a dict can change
	}
	if s.compiled[key] == nil {
		g, _, err := s.compile(graph)
		if err != nil {
			return nil, err
		}
		s.compiled[key] = newTally(g)
		s.tallies = append(s.tallies, s.compiled[key])
	}
	return s.compiled[key], nil
}

func (s *suite) rehearse(
	_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	var graph starlark.Value
	var status starlark.Value = starlark.String(engine.Completed)
	var dicts [3]*starlark.Dict
	err := starlark.UnpackArgs(b.Name(), args, kwargs, "graph", &graph, "input??", &dicts[0], "replies??", &dicts[1],
		"answers??", &dicts[2], "status?", &status)
	if err != nil {
		return nil, err
	}
	want, _ := starlark.AsString(status)
	if status != starlark.None &&
		!slices.Contains([]engine.Status{engine.Completed, engine.Failed, engine.Interrupted}, engine.Status(want)) {
		return nil, fmt.Errorf(`rehearse: got %s for status, want "completed", "failed", "interrupted" or None`,
			brief(status))
	}
	data := [...]state.Value{state.Object(), state.Object(), state.Object()}
	for i, dict := range dicts {
		if dict == nil {
			continue
		}
		data[i], err = starlarkgraph.FromStarlark(dict)
		if err != nil {
			return nil, fmt.Errorf("rehearse: %w", err)
		}
	}
	tally, err := s.tally(graph)
	if err != nil {
		return nil, fmt.Errorf("rehearse: %w", err)
	}
	t := &trial{tally: tally}
	if err := t.rehearse(s.ctx, data[0], data[1], data[2], s.calls); err != nil {
		return nil, fmt.Errorf("rehearse: %w", err)
	}
	if want != "" && engine.Status(want) != t.run.Status {
		return nil, fmt.Errorf("the run %s; want it %s", t.outcome(), want)
	}
	return t.value(), nil
}

func (t *trial) outcome() string {
	r := t.run
	switch r.Status {
	case engine.Failed:
		return fmt.Sprintf("failed: %s [%s]", r.Failure.Message, r.Failure.Code)
	case engine.Interrupted:
		if len(r.Gates()) == 0 {
			return "is paused for a provider: " + r.Waits()[0].Message
		}
		return fmt.Sprintf("is interrupted, since the answers have none for %q", r.Gates()[0].Instance)
	default:
		return string(r.Status)
	}
}
