package starlarkgraph

// This file is a script's whole view of the disk: load and read_file.

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

//go:embed std/*.star
var std embed.FS

const stdPrefix = "@std//"

func (in *Interpreter) openMain(file string) error {
	in.main = &source{name: file}
	full := file
	if !filepath.IsAbs(file) {
		full = filepath.Join(in.opts.Dir, file)
	}
	full, err := filepath.Abs(full)
	if err == nil {
		in.root = rootOf(full, in.opts.Root)
		in.main.path, err = filepath.Rel(in.root, full)
	}
	in.main.text = in.opts.Text
	if err == nil && in.main.text == "" {
		in.main.text, err = readText(full, os.Stat, os.Open)
	}
	if err == nil {
		return nil
	}
	d := ir.Diagnostic{
		Level:    ir.Error,
		Code:     codeFile,
		Message:  "cannot read the file: " + err.Error(),
		Position: ir.Position{File: file, Line: 1, Column: 1},
	}
	if bad, ok := errors.AsType[*state.SyntaxError](err); ok {
		d.Message = bad.Err.Error()
		d.Line = bad.Line
		d.Column = bad.Column
	}
	return ir.Diagnostics{d}.Err()
}

func rootOf(file, preferred string) string {
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Clean(preferred) || strings.HasSuffix(dir, "/.pi/graphs") {
			return dir
		}
	}
	return filepath.Dir(file)
}

// readText reads a regular file, whose lines then end in LF however it was saved.
func readText(
	name string, stat func(string) (fs.FileInfo, error), open func(string) (*os.File, error),
) (string, error) {
	// Opening a named pipe would block.
	if info, err := stat(name); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	f, err := open(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", pathErr.Err
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := state.ReadText(f)
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// resolve returns the path in the root of a name that a file mentions.
func (in *Interpreter) resolve(from *source, name string) (string, error) {
	inRoot := filepath.Join(filepath.Dir(from.path), name)
	if filepath.IsAbs(name) || !filepath.IsLocal(inRoot) {
		return "", fmt.Errorf("it is outside the graph's root; give a relative path inside %s", in.shown("."))
	}
	return inRoot, nil
}

// shown spells a path in the root as the main file's name was spelt.
func (in *Interpreter) shown(inRoot string) string {
	up := strings.Repeat("../", strings.Count(in.main.path, "/"))
	return filepath.Join(filepath.Dir(in.main.name), up, inRoot)
}

func (in *Interpreter) read(inRoot string) (string, error) {
	if text, ok := in.texts[inRoot]; ok {
		return text, nil
	}
	root, err := os.OpenRoot(in.root)
	if err != nil {
		return "", err
	}
	defer root.Close()
	text, err := readText(inRoot, root.Stat, root.Open)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no file %s%s",
			in.shown(inRoot), suggest(filepath.Base(inRoot), namesIn(root.FS(), filepath.Dir(inRoot))))
	case err != nil && strings.Contains(err.Error(), "escapes"):
		return "", errors.New("a link leads outside the graph's root; copy the file into " + in.shown("."))
	case err == nil:
		in.texts[inRoot] = text
	}
	return text, err
}

func namesIn(files fs.FS, dir string) (names []string) {
	entries, _ := fs.ReadDir(files, dir) // only for a hint
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// caller returns the innermost of the author's files that is running.
func (in *Interpreter) caller(thread *starlark.Thread) *source {
	for depth := range thread.CallStackDepth() {
		if s := in.files[thread.CallFrame(depth).Pos.Filename()]; s != nil && !s.embedded {
			return s
		}
	}
	return in.main
}

func readFile(
	thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	var name, text string
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "path", &name); err != nil {
		return nil, err
	}
	in := interpreterOf(thread)
	inRoot, err := in.resolve(in.caller(thread), name)
	if err == nil {
		text, err = in.read(inRoot)
	}
	if err != nil {
		return nil, faultf(codeFile, "cannot read %q: %v", name, err)
	}
	return starlark.String(text), nil
}

func (in *Interpreter) load(thread *starlark.Thread, module string) (starlark.StringDict, error) {
	s, err := in.find(in.caller(thread), module)
	switch {
	case err != nil:
		return nil, faultf(codeLoad, "cannot load %q: %v", module, err)
	case s.running:
		return nil, faultf(codeLoad,
			"cannot load %q: the files load each other in a cycle; move what they share to a third file", module)
	case s.globals == nil:
		s.globals, err = in.exec(thread, s, graphNames())
		if err != nil {
			return nil, err
		}
		s.globals.Freeze()
	}
	return s.globals, nil
}

func (in *Interpreter) find(from *source, module string) (*source, error) {
	if strings.HasPrefix(module, "@") {
		return in.findEmbedded(module)
	}
	if path.Ext(module) == ".json" {
		return nil, fmt.Errorf("it is not Starlark; write json.decode(read_file(%q))", module)
	}
	inRoot, err := in.resolve(from, module)
	if err != nil {
		return nil, err
	}
	if inRoot == in.main.path {
		return in.main, nil
	}
	if s := in.files[in.shown(inRoot)]; s != nil {
		return s, nil
	}
	text, err := in.read(inRoot)
	return &source{name: in.shown(inRoot), path: inRoot, text: text}, err
}

// findEmbedded returns a file of the standard library, or one of [Options.Modules].
func (in *Interpreter) findEmbedded(module string) (*source, error) {
	if s := in.files[module]; s != nil {
		return s, nil
	}
	if text, ok := in.opts.Modules[module]; ok {
		return &source{name: module, text: text, embedded: true}, nil
	}
	text, err := std.ReadFile("std/" + strings.TrimPrefix(module, stdPrefix))
	if err != nil {
		var names []string
		for _, name := range namesIn(std, "std") {
			names = append(names, stdPrefix+name)
		}
		names = append(names, slices.Sorted(maps.Keys(in.opts.Modules))...)
		return nil, fmt.Errorf("the embedded files are %s", strings.Join(names, ", "))
	}
	return &source{name: module, text: string(text), embedded: true}, nil
}
