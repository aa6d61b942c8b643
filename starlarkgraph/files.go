package starlarkgraph

// This file is a script's view of the disk, but for profiles: load and read_file.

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

const (
	stdPrefix  = "@std//"
	userPrefix = "@user//"
)

var errNoFiles = errors.New("this source cannot read files; put what it needs in its own text")

// A file is a path inside a root, which is a folder that no link may lead out of.
type file struct{ root, path string }

func (f file) abs() string { return filepath.Join(f.root, f.path) }

func (in *Interpreter) openMain(name string) error {
	in.main = &source{name: name}
	full := name
	if !filepath.IsAbs(name) {
		full = filepath.Join(in.opts.Dir, name)
	}
	full, err := filepath.Abs(full)
	if err == nil {
		in.main.file.root = rootOf(full, in.opts.Root)
		in.main.file.path, err = filepath.Rel(in.main.file.root, full)
	}
	in.main.text = in.opts.Text
	if err == nil && in.main.text == "" {
		in.sought[full] = true
		in.main.text, err = readText(full, os.Stat, os.Open)
	}
	if err == nil {
		return nil
	}
	d := ir.Diagnostic{
		Level:    ir.Error,
		Code:     codeFile,
		Message:  "cannot read the file: " + err.Error(),
		Position: ir.Position{File: name, Line: 1, Column: 1},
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

// resolve returns the file of a name that a source mentions.
func (in *Interpreter) resolve(from *source, name string) (file, error) {
	beside := from.file
	name, isUsers := strings.CutPrefix(name, userPrefix)
	switch {
	case in.opts.NoFiles:
		return file{}, errNoFiles
	case isUsers && in.opts.Library.User == "":
		return file{}, errors.New("this program has no folder of the user's graphs")
	case isUsers:
		beside = file{root: in.opts.Library.User}
	}
	f := file{beside.root, filepath.Join(filepath.Dir(beside.path), name)}
	if filepath.IsAbs(name) || !filepath.IsLocal(f.path) {
		return file{}, fmt.Errorf("it is outside the graph's root; give a relative path inside %s", in.shownRoot(f))
	}
	return f, nil
}

// shown spells a file as the main file's name was spelt or, if it has another root, in full.
func (in *Interpreter) shown(f file) string {
	if f.root != in.main.file.root {
		return f.abs()
	}
	up := strings.Repeat("../", strings.Count(in.main.file.path, "/"))
	return filepath.Join(filepath.Dir(in.main.name), up, f.path)
}

func (in *Interpreter) shownRoot(f file) string { return in.shown(file{f.root, "."}) }

func (in *Interpreter) read(f file) (string, error) {
	if text, ok := in.texts[f]; ok {
		return text, nil
	}
	in.sought[f.abs()] = true
	root, err := os.OpenRoot(f.root)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("there is no file " + in.shown(f))
	} else if err != nil {
		return "", err
	}
	defer root.Close()
	text, err := readText(f.path, root.Stat, root.Open)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no file %s%s",
			in.shown(f), suggest(filepath.Base(f.path), namesIn(root.FS(), filepath.Dir(f.path))))
	case err != nil && strings.Contains(err.Error(), "escapes"):
		return "", errors.New("a link leads outside the graph's root; copy the file into " + in.shownRoot(f))
	case err == nil:
		in.texts[f] = text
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
	f, err := in.resolve(in.caller(thread), name)
	if err == nil {
		text, err = in.read(f)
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
	if strings.HasPrefix(module, "@") && !strings.HasPrefix(module, userPrefix) {
		return in.findEmbedded(module)
	}
	if path.Ext(module) == ".json" {
		return nil, fmt.Errorf("it is not Starlark; write json.decode(read_file(%q))", module)
	}
	f, err := in.resolve(from, module)
	if err != nil {
		return nil, err
	}
	if f == in.main.file {
		return in.main, nil
	}
	if s := in.files[in.shown(f)]; s != nil {
		return s, nil
	}
	text, err := in.read(f)
	return &source{name: in.shown(f), file: f, text: text}, err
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
		return nil, fmt.Errorf("the embedded files are %s; a file of your own graphs folder is %sNAME",
			strings.Join(names, ", "), userPrefix)
	}
	return &source{name: module, text: string(text), embedded: true}, nil
}
