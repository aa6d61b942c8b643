package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "test", "GIT_COMMITTER_NAME": "test",
		"GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// A fixture is a user's repository, and one run's files.
type fixture struct {
	testing.TB
	*Manager
	root, data string
	dir        string // where the run starts
}

// setUp runs a script in a new repository, in which "commit" commits everything.
func setUp(t testing.TB, script string) *fixture { return setUpIn(t, t.TempDir(), script) }

func setUpIn(t testing.TB, dir, script string) *fixture {
	base, err := canonical(dir)
	must(t, err)
	f := &fixture{TB: t, root: filepath.Join(base, "my repo"), data: filepath.Join(base, "data")}
	f.dir = f.root
	must(t, os.Mkdir(f.root, 0o755))
	f.sh("git init -q -b main --template=; " + script)
	f.restart()
	return f
}

// restart stands for a new process.
func (f *fixture) restart() { f.Manager = New(engine.DirFiles(f.data)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%v\nwant:\n%v", got, want)
	}
}

func (f *fixture) shell(dir, script string) (string, error) {
	cmd := exec.Command("sh", "-ec", "umask 022; commit() { git add -A; git commit -qm change; }; "+script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "USER_TREE="+f.root, "PWD="+dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

func (f *fixture) in(dir, script string) string {
	f.Helper()
	out, err := f.shell(dir, script)
	must(f, err)
	return out
}

func (f *fixture) sh(script string) string {
	f.Helper()
	return f.in(f.root, script)
}

// Execute runs a command's one argument as a script.
func (f *fixture) Execute(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	out, err := f.shell(w.WorkDir(), w.Argv[0])
	return engine.Reply{Text: out}, err
}

type executor struct{ *fixture }

func (executor) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (f *fixture) options() engine.Options {
	return engine.Options{
		Executor: executor{f}, Workspaces: f.Manager, Files: f.files,
		Functions: map[string]engine.Function{PublishFunction: f.Publish()},
	}
}

func graph(members string) *ir.Graph {
	return ir.Decode(state.MustParse(`{"schemaVersion": 2, "name": "test", ` + members + `}`))
}

// command returns a node that runs a script.
func command(script, members string) string {
	return `{"type": "command", "argv": [` + state.String(script).Indented() + `]` + members + `}`
}

const publishing = `, "workspace": {"mode": "publish", "output": "changes"}`

func (f *fixture) start(members string) *engine.Run {
	f.Helper()
	launch := engine.Launch{Info: engine.Info{Dir: f.dir}, Input: state.MustParse(`{"odd": "[x]*"}`)}
	run, err := engine.Start(f.Context(), graph(members), launch, f.options())
	must(f, err)
	return run
}

// work runs one worker through the engine.
func (f *fixture) work(script, members string) *engine.Run {
	f.Helper()
	return f.start(`"entry": "a", "nodes": {"a": ` + command(script, members) + `}`)
}

// completed returns the value at a path of a run's final state.
func (f *fixture) completed(run *engine.Run, path ...string) state.Value {
	f.Helper()
	if run.Status != engine.Completed {
		f.Fatalf("the run is %s: %v", run.Status, run.Failure)
	}
	v := run.State()
	for _, key := range path {
		v = v.Get(key)
	}
	return v
}

// published runs a worker that must succeed, and returns the paths that it changed.
func (f *fixture) published(script string) string {
	f.Helper()
	return strings.Join(f.completed(f.work(script, publishing), "changes", "paths").Texts(), " ")
}

// failure checks a failure, and returns its patch.
func (f *fixture) failure(got *engine.Failure, code, text string) string {
	f.Helper()
	if got == nil || got.Code != code || !strings.Contains(got.Message, text) {
		f.Fatalf("got %#v, want %s with %q", got, code, text)
	}
	return got.Patch
}

func (f *fixture) refused(err error, code, text string) string {
	f.Helper()
	if err == nil {
		f.Fatalf("got no error, want %s", code)
	}
	return f.failure(engine.AsFailure(err, ""), code, text)
}

// space returns a workspace for calling the manager directly.
func (f *fixture) space(id, mode string) *engine.Workspace {
	node := &ir.Node{Type: ir.CommandNode, Workspace: &ir.Workspace{Mode: mode}}
	return &engine.Workspace{ID: id, Dir: f.dir, Node: node}
}

func (f *fixture) opened(w *engine.Workspace) string {
	f.Helper()
	dir, err := f.Open(f.Context(), w)
	must(f, err)
	return dir
}

func (f *fixture) end(w *engine.Workspace, ok bool) state.Value {
	f.Helper()
	out, err := f.Close(f.Context(), w, ok)
	must(f, err)
	return out
}

// describe lists all of a tree, with or without Git's files, by other means than the package's.
func describe(t testing.TB, root string, withGit bool) string {
	t.Helper()
	lines := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		if d.Name() == ".git" && !withGit {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
			if len(data) > 40 {
				content = digest(content)
			}
		}
		lines[path] = fmt.Sprintf("%q", path[len(root)+1:])
		if !d.IsDir() {
			lines[path] += fmt.Sprintf(" %v %q", info.Mode(), content)
		}
		return nil
	}))
	return strings.Join(slices.Sorted(maps.Values(lines)), "\n")
}

func (f *fixture) contents() string   { return describe(f, f.root, false) }
func (f *fixture) everything() string { return describe(f, f.root, true) }
