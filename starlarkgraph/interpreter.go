package starlarkgraph

// This file runs Starlark code within its bounds.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// MaxSteps bounds one evaluation of a file, or one call of a function.
	MaxSteps = 50_000_000
	// MaxPrintBytes is how much of that one's printed text is passed on.
	MaxPrintBytes = 1 << 20
)

var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true}

// pureNames are what the function of a call node sees, beside Starlark's own.
var pureNames = sync.OnceValue(func() starlark.StringDict {
	return starlark.StringDict{
		"json": json.Module, "math": math.Module,
		"struct": starlark.NewBuiltin("struct", starlarkstruct.Make),
		"sum":    starlark.NewBuiltin("sum", sum),
	}
})

// graphNames are what a graph's files see.
var graphNames = sync.OnceValue(func() starlark.StringDict {
	names := maps.Clone(pureNames())
	names["END"] = starlark.String(ir.End)
	names["read_file"] = starlark.NewBuiltin("read_file", readFile)
	names["one_of"] = starlark.NewBuiltin("one_of", oneOf)
	names["optional"] = starlark.NewBuiltin("optional", optional)
	names["field"] = starlark.NewBuiltin("field", field)
	for _, c := range constructors() {
		names[c.name] = starlark.NewBuiltin(c.name, c.call)
	}
	return names
})

func sum(
	_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value = starlark.MakeInt(0)
	err := starlark.UnpackArgs(b.Name(), args, kwargs, "iterable", &items, "start?", &total)
	if err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		total, err = starlark.Binary(syntax.PLUS, total, item)
		if err != nil {
			return nil, fmt.Errorf("sum: %w", err)
		}
	}
	return total, nil
}

// An Interpreter executes one file and calls its functions. Only one goroutine
// may use it, or the values that it made, at a time.
type Interpreter struct {
	opts   Options
	main   *source
	files  map[string]*source // by the name that positions give
	texts  map[file]string    // what has been read
	sought map[string]bool    // see [Draft.Files]
	thread *starlark.Thread   // nil unless code is running
	// profiles has what [profilesIn] gave for each folder.
	profiles map[string]map[string]string

	serial    int
	built     []*part        // the nodes, edges, routes and graphs of the main file
	mistakes  ir.Diagnostics // errors that did not stop evaluation
	warnings  ir.Diagnostics // findings that leave the graph valid
	nodeShown bool           // a node has been turned into text
	aborted   error          // raised where no error can be returned

	referred   map[string]*reference // those that were put to use, by path
	eachDepth  int                   // how many functions of an each are running
	usedInEach []*reference          // to nodes, put to use while one was
	stopIDs    nameSet
}

// NewInterpreter returns an interpreter that has executed nothing yet.
func NewInterpreter(opts Options) *Interpreter {
	return &Interpreter{
		opts: opts, files: map[string]*source{}, texts: map[file]string{}, sought: map[string]bool{},
		referred: map[string]*reference{}, stopIDs: nameSet{}, profiles: map[string]map[string]string{},
	}
}

const interpreterKey = "starlarkgraph"

func interpreterOf(thread *starlark.Thread) *Interpreter {
	return thread.Local(interpreterKey).(*Interpreter)
}

// Exec executes a file and returns its globals, which are not frozen. Call it
// once, and pass any error to [Interpreter.Diagnose].
func (in *Interpreter) Exec(ctx context.Context, file string) (starlark.StringDict, error) {
	globals, err := in.execMain(ctx, file)
	return globals, in.withMistakes(err)
}

// Call calls a function with a fresh allowance of steps or, from inside a
// built-in function, with what is left of the current one. Pass any error to
// [Interpreter.Diagnose]; one that a built-in function returned is in its chain.
func (in *Interpreter) Call(
	ctx context.Context, fn starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple,
) (result starlark.Value, err error) {
	err = in.run(ctx, func(thread *starlark.Thread) (err error) {
		result, err = starlark.Call(thread, fn, args, kwargs)
		return err
	})
	return result, in.withMistakes(err)
}

// withMistakes turns the errors that did not stop evaluation into the result.
func (in *Interpreter) withMistakes(err error) error {
	if in.mistakes != nil {
		err = append(in.mistakes, in.Diagnose(err)...).Err()
		in.mistakes = nil
	}
	return err
}

func (in *Interpreter) run(ctx context.Context, body func(*starlark.Thread) error) error {
	if in.thread != nil {
		return body(in.thread)
	}
	defer func() {
		in.thread = nil
		in.aborted = nil
	}()
	err := bounded(ctx, in.opts.Print, func(thread *starlark.Thread) error {
		in.thread = thread
		thread.Load = in.load
		thread.SetLocal(interpreterKey, in)
		return body(thread)
	})
	if in.aborted != nil {
		return in.aborted
	}
	return err
}

// abort stops the running code with an error at its present place.
func (in *Interpreter) abort(f *fault) {
	if in.thread != nil && in.aborted == nil {
		in.aborted = ir.Diagnostics{in.diagnostic(f, in.thread.CallStack())}.Err()
		in.thread.Cancel(f.message)
	}
}

// bounded runs body on a new thread, which stops when ctx ends or its steps run out.
func bounded(ctx context.Context, output func(string), body func(*starlark.Thread) error) (err error) {
	printed := 0
	thread := &starlark.Thread{
		Print: func(_ *starlark.Thread, line string) {
			if output == nil || printed > MaxPrintBytes {
				return
			}
			printed += len(line) + 1
			if printed > MaxPrintBytes {
				line = "(further output is dropped)"
			}
			output(line)
		},
		OnMaxSteps: func(thread *starlark.Thread) {
			thread.Cancel(fmt.Sprintf("stopped after %d million steps; look for a loop that does not end",
				MaxSteps/1_000_000))
		},
	}
	thread.SetMaxExecutionSteps(MaxSteps)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer context.AfterFunc(ctx, func() { thread.Cancel(context.Cause(ctx).Error()) })()
	defer func() {
		// Built-in functions panic when asked for a list that cannot exist.
		if cause := recover(); cause != nil {
			if text := fmt.Sprint(cause); strings.Contains(text, "makeslice") {
				err = &fault{code: CodeLimit, message: "a value is too large to fit in memory"}
			} else {
				err = errors.New("the interpreter failed: " + text)
			}
		}
	}()
	return body(thread)
}

// exec runs a file that has been read.
func (in *Interpreter) exec(
	thread *starlark.Thread, s *source, names starlark.StringDict,
) (starlark.StringDict, error) {
	in.files[s.name] = s
	all := starlark.StringDict{
		"INPUT": &reference{in: in, path: state.Path{"input"}, name: "INPUT"},
		"OUT":   &reference{in: in, path: state.Path{"outputs"}, name: "OUT"},

		searchGuard: starlark.NewBuiltin(searchGuard, refuseSearch),
	}
	maps.Copy(all, names)
	names = all
	program, err := s.compile(names)
	if err != nil {
		return nil, err
	}
	s.running = true
	defer func() { s.running = false }()
	return program.Init(thread, names)
}

func (in *Interpreter) execMain(ctx context.Context, file string) (globals starlark.StringDict, err error) {
	if err := in.openMain(file); err != nil {
		return nil, err
	}
	names := maps.Clone(graphNames())
	maps.Copy(names, in.opts.Predeclared)
	err = in.run(ctx, func(thread *starlark.Thread) (err error) {
		globals, err = in.exec(thread, in.main, names)
		return err
	})
	return globals, err
}
