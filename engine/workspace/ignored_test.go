package workspace

// This file tests the ignored files that are a worker's work, and the ignored folders that a copy borrows.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const ignoringLib = `mkdir src; echo 1 > src/main.js; printf 'lib/\n.env\n' > .gitignore; commit; echo secret > .env`

const forceAdd = `mkdir src/lib; echo 1 > src/lib/util.js; echo 1 > src/lib/litter; echo import >> src/main.js
	echo more >> .env; git add -f src/lib/util.js .env`

func words(list state.Value) string { return strings.Join(list.Texts(), " ") }

func TestForceAddedFiles(t *testing.T) {
	t.Parallel()
	f := setUp(t, ignoringLib)
	changes := f.completed(f.work(forceAdd, publishing), "changes")
	equal(t, words(changes.Get("paths")), "src/lib/util.js src/main.js")
	equal(t, words(changes.Get("forceAdded")), "src/lib/util.js")
	equal(t, f.sh("ls src/lib; cat .env"), "util.js\nsecret")
	// The user's index lacks it, and a later worker's edit still counts.
	equal(t, f.published("echo 2 > src/lib/util.js; echo 2 > src/lib/litter"), "src/lib/util.js")

	f = setUp(t, ignoringLib)
	scoped := `, "workspace": {"mode": "publish", "scope": ["src/main.js"]}`
	f.failure(f.work(forceAdd, scoped).Failure, engine.CodeScopeViolation, `"src/lib/util.js"`)
}

// The outer copy gets the file from a patch, first of the inner workspace and then of its own.
func TestForceAddedFileLeavesANestedWorkspace(t *testing.T) {
	t.Parallel()
	f := setUp(t, ignoringLib)
	nodes := `"a": ` + command(forceAdd, publishing) + `, "b": ` + command(`test -e "$USER_TREE/../mended"`, "")
	run := f.start(`"entry": "g", "nodes": {"g": ` + subgraph(nodes, publishing) + `}`)
	f.failure(run.Failure, engine.CodeProcessError, "")
	must(t, f.release(t.Context(), run.ID+"/g/1", false))
	f.sh("touch ../mended")
	must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
	equal(t, words(f.completed(run, "changes", "paths")), "src/lib/util.js src/main.js")
}

// agent returns the workspace of an agent that has some tools.
func (f *fixture) agent(id string, tools ...string) *engine.Workspace {
	w := f.space(id, ir.Publish)
	w.Node.Type = ir.AgentNode
	w.Node.Tools = tools
	return w
}

// write does what the tool of that name does.
func (f *fixture) write(w *engine.Workspace, path, content string) error {
	file := filepath.Join(f.opened(w), path)
	if err := f.BeforeWrite(f.Context(), w, file); err != nil {
		return err
	}
	must(f, os.MkdirAll(filepath.Dir(file), 0o755))
	return os.WriteFile(file, []byte(content), 0o644)
}

func TestIgnoredFilesOfFileToolsAreKept(t *testing.T) {
	t.Parallel()
	f := setUp(t, ignoringLib)
	w := f.agent("w", "write", "bash")
	for _, path := range []string{".env", "src/lib/util.js", "src/lib/removed", "src/main.js"} {
		must(t, f.write(w, path, "new\n"))
	}
	f.in(f.opened(w), "echo 1 > src/lib/litter; rm src/lib/removed")
	f.end(w, false)
	// A copy that is made anew has them too.
	must(t, f.release(t.Context(), w.ID, false))
	f.completed(f.work("true", discarding))
	equal(t, f.in(f.opened(w), "cat .env src/lib/*"), "new\nnew")

	changes := f.end(w, true)
	equal(t, words(changes.Get("paths")), "src/main.js")
	equal(t, words(changes.Get("ignored")), ".env src/lib/util.js")
	equal(t, f.sh("ls src; cat .env"), "main.js\nsecret")
	archive := changes.Get("archive").Text()
	equal(t, f.sh("tar -xf "+quote(archive)+"; cat .env src/lib/*"), "new\nnew")
	unpublished, err := f.Unpublished()
	must(t, err)
	equal(t, strings.Contains(fmt.Sprint(unpublished), archive), true)
}

const withModules = `mkdir -p node_modules/dep/deep build/cache logs pkg env/lib; echo 1 > pkg/index; echo 1 > a
	printf 'node_modules/\nbuild/\n*.log\n' > .gitignore; echo '*' > env/.gitignore
	for f in node_modules/dep/deep/index build/tracked build/cache/c logs/a.log env/lib/l; do echo dep > $f; done
	ln -s ../pkg node_modules/pkg; ln -s node_modules/dep shortcut; git add -f build/tracked; commit`

const findLoans = "find . -type l ! -name shortcut ! -name pkg | sort | xargs"

func TestOnlyNodesThatRunProgramsGetIgnoredFolders(t *testing.T) {
	t.Parallel()
	f := setUp(t, withModules)
	f.Lend = true
	const agent = `{"type": "agent", "prompt": "x", `
	const reader = agent + `"readOnly": true}`
	for i, c := range []struct {
		node    string
		borrows bool
	}{
		{reader, true},
		{agent + `"tools": ["edit", "write"]}`, true},
		{subgraph(`"a": `+reader+`, "b": `+reader, ""), true},
		{agent + `"tools": ["read", "bash"]}`, false},
		{agent + `"tools": ["*"]}`, false},
		{agent + `"tools": [], "loadExtensions": true}`, false},
		{command("true", `, "readOnly": true`), false}, // while the first reader is at work
		{subgraph(`"a": `+reader+`, "b": `+command("true", ""), ""), false},
	} {
		w := f.space(fmt.Sprint(i), ir.Discard)
		node := graph(`"entry": "n", "nodes": {"n": ` + c.node + `}`).Nodes[0]
		node.Workspace = w.Node.Workspace
		w.Node = node
		dir := f.opened(w)
		equal(t, f.in(dir, "cat node_modules/dep/deep/index build/cache/c"), "dep\ndep")
		if c.borrows {
			equal(t, f.in(dir, findLoans), "./build/cache ./env/lib ./node_modules")
		} else {
			equal(t, describe(t, dir, false), f.contents())
		}
	}
}

func TestNothingIsWrittenThroughABorrowedFolder(t *testing.T) {
	t.Parallel()
	f := setUp(t, withModules)
	f.Lend = true
	before := f.everything()
	for path, want := range map[string]string{
		"node_modules/dep/deep/index": "ignored node_modules/dep/deep/index",
		"shortcut/new/file":           "ignored node_modules/dep/new/file",
		"env/lib/l":                   "ignored env/lib/l",
		"logs/notes":                  "paths logs/notes",
	} {
		f.data = filepath.Join(f.data, "next") // or the copy would be reused with what it has
		f.restart()
		f.Lend = true
		w := f.agent(path, "write")
		w.Node.Workspace.Mode = ir.Keep
		must(t, f.write(w, path, "mine"))
		equal(t, f.in(f.opened(w), "cat "+path+" node_modules/pkg/index"), "mine1")
		member, paths, _ := strings.Cut(want, " ")
		equal(t, words(f.end(w, true).Get(member)), paths)
		equal(t, f.everything(), before)
	}

	// A link in the borrowed folder leads back into the tree, so both names must give what the agent wrote.
	for _, path := range []string{"pkg/index", "node_modules/pkg/index"} {
		f.data = filepath.Join(f.data, "next")
		f.restart()
		f.Lend = true
		w := f.agent(path, "write")
		w.Node.Workspace.Mode = ir.Keep
		must(t, f.write(w, path, "mine"))
		equal(t, f.in(f.opened(w), "cat pkg/index node_modules/pkg/index"), "minemine")
		equal(t, words(f.end(w, true).Get("paths")), "pkg/index")
	}

	// A resume with another graph gives the node a shell.
	w := f.agent("later", "write")
	f.opened(w)
	w.Node.Tools = []string{"bash"}
	equal(t, describe(t, f.opened(w), false), f.contents())
	equal(t, f.end(w, true).Get("paths").Len(), 0)
	equal(t, f.everything(), before)
}

func TestBorrowingCopyIsReusedAndFollowsAMove(t *testing.T) {
	t.Parallel()
	f := setUp(t, withModules)
	f.Lend = true
	open, done := f.agent("open", "read"), f.agent("done", "read")
	f.opened(open)
	dir := f.opened(done)
	f.end(done, true)
	f.sh(`mv "$PWD" ../moved; mkdir ../to; mv ../moved "../to/my repo"`)
	f.root = filepath.Join(filepath.Dir(f.root), "to", "my repo")
	f.dir = f.root
	f.restart()
	f.Lend = true
	for _, w := range []*engine.Workspace{f.agent("next", "read"), f.agent("open", "read")} {
		equal(t, f.in(f.opened(w), "cat node_modules/dep/deep/index"), "dep")
		equal(t, f.end(w, true).Get("paths").Len(), 0)
	}
	f.opened(f.agent("other", "read"))
	equal(t, f.opened(f.space("shell", ir.Discard)), dir)
	equal(t, describe(t, dir, false), f.contents())
}
