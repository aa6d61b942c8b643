package command

// This file finds programs and directories, before a run and during it.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Codes of a command that cannot start. It is not retried.
const (
	CodeProgramNotFound = "PROGRAM_NOT_FOUND"
	CodeCwdNotFound     = "CWD_NOT_FOUND"
	CodeBadArguments    = "INVALID_ARGUMENTS" // the system cannot pass them to a program
)

// Check implements [engine.Executor]. It reports a program that is not on PATH.
// A missing directory, or a missing program given by its path, is reported
// unless another node could make it. What depends on a template is not checked.
func (e Executor) Check(_ context.Context, g *ir.Graph, info engine.Info) (err error) {
	makers := 0
	g.Walk(func(n *ir.Node) {
		if n.Mutates() || n.Function != "" {
			makers++
		}
	})
	g.Walk(func(n *ir.Node) {
		if n.Type != ir.CommandNode || len(n.Argv) == 0 || err != nil {
			return
		}
		filesFixed := makers == 0 || makers == 1 && n.Mutates()
		if problem := e.check(n, info.Dir, filesFixed); problem != nil {
			err = engine.AsFailure(fmt.Errorf("node %q: %w", n.ID, problem), CodeProgramNotFound)
		}
	})
	return err
}

// check checks one node. If filesFixed is true, no other node can change the files that it needs.
func (e Executor) check(n *ir.Node, dir string, filesFixed bool) error {
	dir = (&engine.Work{Dir: dir, Cwd: n.Cwd.Source}).WorkDir()
	filesFixed = filesFixed && literal(n.Cwd)
	if filesFixed {
		if err := CheckDir(dir); err != nil {
			return err
		}
	}
	program := n.Argv[0].Source
	ownPath := slices.ContainsFunc(n.Env, func(v ir.EnvVar) bool { return v.Name == "PATH" })
	if !literal(n.Argv[0]) || ownPath || strings.Contains(program, "/") && !filesFixed {
		return nil
	}
	_, err := LookPath(program, dir, e.environ(nil))
	return err
}

// literal reports whether a template has no placeholder.
func literal(t state.Template) bool { return t.Render(state.Object()) == t.Source }

// CheckDir returns a CWD_NOT_FOUND failure unless dir is a directory.
func CheckDir(dir string) error {
	dir = absolute(dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return engine.Failf(CodeCwdNotFound, "there is no directory %q; create it or correct cwd", dir)
	}
	return nil
}

// LookPath returns the absolute path of a program, or a PROGRAM_NOT_FOUND
// failure. A name with a slash is relative to dir; any other is looked for on
// the PATH of env, whose relative entries are relative to dir too.
func LookPath(name, dir string, env []string) (string, error) {
	within := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(absolute(dir), path)
	}
	if strings.Contains(name, "/") {
		path, err := exec.LookPath(within(name))
		if err != nil {
			return "", engine.Failf(CodeProgramNotFound, "cannot run %s", strings.TrimPrefix(err.Error(), "exec: "))
		}
		return path, nil
	}
	var list string
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			list = value
		}
	}
	for _, folder := range filepath.SplitList(list) {
		// A stray colon does not make the working directory a source of programs.
		if path, err := exec.LookPath(filepath.Join(within(folder), name)); err == nil && folder != "" {
			return path, nil
		}
	}
	fix := "install it or give its path"
	if strings.Contains(name, " ") {
		fix = "there is no shell, so give each argument as an item of argv"
	}
	return "", engine.Failf(CodeProgramNotFound, "program %q is not on PATH; %s", name, fix)
}

func absolute(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		return abs
	}
	return dir
}
