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
)

// Timeout bounds one test.
const Timeout = 10 * time.Second

// A File is a test file in the sandbox.
type File interface {
	// Exec runs the top level with more predeclared names, and returns the
	// globals, frozen, or else errors.
	Exec(ctx context.Context, predeclared starlark.StringDict) (starlark.StringDict, ir.Diagnostics)
	// Call runs one of its functions with a fresh bound on steps, and returns
	// what that printed and why it failed.
	Call(ctx context.Context, fn starlark.Callable) (output string, failure ir.Diagnostics)
	// Graph compiles a graph value, or the JSON graph at a path.
	Graph(v starlark.Value) (*ir.Graph, ir.Diagnostics)
	// ToJSON and FromJSON convert data.
	ToJSON(v starlark.Value) (state.Value, error)
	FromJSON(v state.Value) starlark.Value
}

// Options may be zero.
type Options struct {
	// Match picks tests by name. Nil picks all.
	Match *regexp.Regexp
	// Calls runs call nodes that have source.
	Calls engine.Executor
}

// A suite is the tests of one file.
type suite struct {
	Options
	file File
	ctx  context.Context // of the test that is running

	// Each graph is compiled once, however many tests rehearse it.
	compiled map[starlark.Value]*tally
	tallies  []*tally
}

// Run runs a file's tests, in the order of their lines. The report calls the file name.
func Run(ctx context.Context, name string, file File, o Options) Report {
	s := &suite{Options: o, file: file, compiled: map[starlark.Value]*tally{}}
	var globals starlark.StringDict
	var failure ir.Diagnostics
	s.bounded(ctx, func() {
		globals, failure = file.Exec(s.ctx, starlark.StringDict{
			"rehearse": starlark.NewBuiltin("rehearse", s.rehearse),
			"warnings": starlark.NewBuiltin("warnings", s.warnings),
			"assert":   assertModule(),
		})
	})
	if failure.HasErrors() {
		return Report{Tests: []Test{{File: name, Diagnostics: failure}}}
	}
	names := slices.DeleteFunc(globals.Keys(), func(name string) bool {
		_, isFunction := globals[name].(*starlark.Function)
		return !isFunction || !strings.HasPrefix(name, "test_") || o.Match != nil && !o.Match.MatchString(name)
	})
	position := func(name string) syntax.Position { return globals[name].(*starlark.Function).Position() }
	slices.SortStableFunc(names, func(a, b string) int { return int(position(a).Line - position(b).Line) })
	var report Report
	for _, function := range names {
		t := Test{File: name, Name: function}
		s.bounded(ctx, func() { t.Output, t.Diagnostics = file.Call(s.ctx, globals[function].(*starlark.Function)) })
		t.Passed = !t.Diagnostics.HasErrors()
		report.Tests = append(report.Tests, t)
	}
	for _, t := range s.tallies {
		report.Coverage = Merge(report.Coverage, t.Coverage)
	}
	return report
}

func (s *suite) bounded(ctx context.Context, run func()) {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("the test took more than %s", Timeout))
	defer cancel()
	run()
}

// compile returns a valid graph and its warnings.
func (s *suite) compile(v starlark.Value) (*ir.Graph, ir.Diagnostics, error) {
	g, findings := s.file.Graph(v)
	if g != nil {
		return g, findings, nil
	}
	lines := []string{"the graph is not valid"}
	for _, d := range findings {
		lines = append(lines, strings.TrimRight(d.String(), "\n"))
	}
	return nil, nil, errors.New(strings.Join(lines, "\n"))
}

func (s *suite) warnings(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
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
	if _, isTuple := graph.(starlark.Tuple); isTuple { // the one kind of value that cannot be a key
		return nil, errors.New("got a tuple, want a graph")
	}
	if s.compiled[graph] == nil {
		g, _, err := s.compile(graph)
		if err != nil {
			return nil, err
		}
		s.compiled[graph] = newTally(g)
		s.tallies = append(s.tallies, s.compiled[graph])
	}
	return s.compiled[graph], nil
}

func (s *suite) rehearse(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var graph starlark.Value
	var status starlark.Value = starlark.String(engine.Completed)
	var dicts [3]*starlark.Dict
	err := starlark.UnpackArgs(b.Name(), args, kwargs, "graph", &graph, "input??", &dicts[0], "replies??", &dicts[1], "answers??", &dicts[2], "status?", &status)
	if err != nil {
		return nil, err
	}
	want, _ := starlark.AsString(status)
	if status != starlark.None && !slices.Contains([]engine.Status{engine.Completed, engine.Failed, engine.Interrupted}, engine.Status(want)) {
		return nil, fmt.Errorf(`rehearse: got %s for status, want "completed", "failed", "interrupted" or None`, brief(status))
	}
	data := [...]state.Value{state.Object(), state.Object(), state.Object()}
	for i, dict := range dicts {
		if dict == nil {
			continue
		}
		if data[i], err = s.file.ToJSON(dict); err != nil {
			return nil, fmt.Errorf("rehearse: %w", err)
		}
	}
	tally, err := s.tally(graph)
	if err != nil {
		return nil, fmt.Errorf("rehearse: %w", err)
	}
	t := &trial{tally: tally, show: s.file.FromJSON}
	if err := t.rehearse(s.ctx, data[0], data[1], data[2], s.Calls); err != nil {
		return nil, fmt.Errorf("rehearse: %w", err)
	}
	if want != "" && engine.Status(want) != t.run.Status {
		return nil, fmt.Errorf("the run %s; want it %s", t.outcome(), want)
	}
	return t.value(), nil
}

func (t *trial) outcome() string {
	switch r := t.run; r.Status {
	case engine.Failed:
		return fmt.Sprintf("failed: %s [%s]", r.Failure.Message, r.Failure.Code)
	case engine.Interrupted:
		return fmt.Sprintf("is interrupted, since the answers have none for %q", r.Gates()[0].Instance)
	default:
		return string(r.Status)
	}
}
