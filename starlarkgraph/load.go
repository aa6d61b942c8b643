// Package starlarkgraph compiles Starlark files to graphs.
//
// It builds a graph's JSON and remembers where each part was written; the rules
// that a graph must meet are those of package ir. A script has no clock,
// randomness, environment or network, and reads only files inside its root,
// and those of [Options.Library].
//
// Evaluation happens in this process. Steps, printed text and the size of
// values that become JSON are bounded. Memory is not, nor is the time that one
// built-in function takes, so run a script that you do not trust in a process
// of its own.
package starlarkgraph

import (
	"context"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Options say where files are and where output goes. The zero value works.
type Options struct {
	// Dir is what a relative file name is resolved against, if not the working directory.
	Dir string
	// Root is the folder that load and read_file may reach, if the file lies in
	// it. Otherwise that is the .pi/graphs folder around the file, or else the
	// file's own folder.
	Root string
	// Text, if set, stands for the content of the file, which then need not exist.
	Text string
	// Library says where the files are that graphs share.
	Library Library
	// NoFiles keeps the script from reading any file, of its root or of the library. Set Text with it.
	NoFiles bool
	// Modules are further embedded files that load can name, such as "@builtin//code.star", with their text.
	Modules map[string]string
	// Print receives the lines of print, which are dropped if it is nil.
	Print func(line string)
	// Predeclared are further names, seen by the file that is executed but not
	// by those that it loads.
	Predeclared starlark.StringDict
}

// A Library has the folders that a script may read beside its root. Their paths are absolute.
type Library struct {
	// User is the folder that a path beginning with @user// is in.
	User string
	// Profiles are the folders of named agents, the one that overrides first.
	Profiles []ProfileFolder
}

// Load evaluates and validates a file. The graph is nil if any finding is an error.
func Load(ctx context.Context, file string, opts Options) (*ir.Graph, ir.Diagnostics) {
	return Evaluate(ctx, file, opts).Compile()
}

// A Draft is a graph's JSON before validation.
type Draft struct {
	// Doc is missing if evaluation did not get as far as a graph.
	Doc state.Value
	// Diagnostics are the findings of evaluation alone.
	Diagnostics ir.Diagnostics
	// Files are the absolute paths that evaluation read, or looked for in vain, in order of name.
	// The main file is among them, unless [Options.Text] stood for it.
	Files []string

	in     *Interpreter
	origin *origin
	whole  ir.Position // stands for what no constructor made
}

// Evaluate runs a file, and returns its global main.
func Evaluate(ctx context.Context, file string, opts Options) *Draft {
	in := NewInterpreter(opts)
	d := in.evaluate(ctx, file)
	d.Diagnostics = append(d.Diagnostics, in.warnings...)
	d.Files = slices.Sorted(maps.Keys(in.sought))
	return d
}

func (in *Interpreter) evaluate(ctx context.Context, file string) *Draft {
	globals, err := in.execMain(ctx, file)
	if err != nil {
		return &Draft{Diagnostics: append(in.mistakes, in.Diagnose(err)...)}
	}
	main, ok := globals["main"]
	if !ok {
		return &Draft{Diagnostics: append(in.mistakes, in.noMain(globals))}
	}
	d := in.draft(main, in.main.binding("main"))
	d.Diagnostics = append(in.mistakes, d.Diagnostics...)
	if d.Doc.Exists() {
		d.Diagnostics = append(d.Diagnostics, in.unused()...)
	}
	return d
}

// Graph validates a value that a script made with graph(). The result is
// remembered, so asking again costs nothing.
func (in *Interpreter) Graph(v starlark.Value) (*ir.Graph, ir.Diagnostics) {
	p, ok := v.(*part)
	if ok && p.compiled != nil {
		return p.compiled, p.findings
	}
	var here ir.Position
	if in.thread != nil {
		here, _ = in.place(in.thread.CallStack(), nil)
	}
	g, findings := in.draft(v, here).Compile()
	if ok {
		p.compiled = g
		p.findings = findings
	}
	return g, findings
}

func (in *Interpreter) draft(v starlark.Value, at ir.Position) *Draft {
	made, err := newConverter(true).piece(v, definition("graph"), 0)
	if err != nil {
		d := ir.Diagnostic{Level: ir.Error, Code: codeMain, Message: "not a graph: " + err.Error(), Position: at}
		return &Draft{Diagnostics: ir.Diagnostics{d}}
	}
	return &Draft{Doc: made.doc, in: in, origin: made.origin, whole: at}
}

func (in *Interpreter) noMain(globals starlark.StringDict) ir.Diagnostic {
	d := ir.Diagnostic{
		Level: ir.Error, Code: codeMain, Message: "the file has no graph named main; write main = graph(...)",
		Position: in.main.position(syntax.MakePosition(nil, 1, 1)),
	}
	for _, p := range in.built {
		if p.kind == "graph" {
			d.Position, _ = in.place(p.origin.stack, nil)
		}
	}
	for _, name := range globals.Keys() {
		if p, ok := globals[name].(*part); ok && p.kind == "graph" {
			d.Message += ", or main = " + name
			break
		}
	}
	return d
}

// Compile validates the draft, and returns its own findings with those of
// [ir.Compile]. The graph is nil if any of them is an error.
func (d *Draft) Compile() (*ir.Graph, ir.Diagnostics) {
	if !d.Doc.Exists() {
		return nil, inSourceOrder(d.Diagnostics)
	}
	var g *ir.Graph
	findings := d.Annotate(func(locate ir.Locator) (ds ir.Diagnostics) {
		g, ds = ir.Compile(d.Doc, locate)
		return ds
	})
	if !d.Diagnostics.HasErrors() {
		d.in.refuseEarlyReads(findings)
	}
	if d.Diagnostics.HasErrors() || g != nil && findings.HasErrors() {
		// Warnings about a graph that lacks what was miswritten would mislead.
		g = nil
		findings = errorsOf(findings)
	}
	return g, inSourceOrder(append(findings, d.Diagnostics...))
}
