package workspace

// This file tests how copies are kept, reused and shared.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

func TestOpenFindsTheCopyAsItWasLeft(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	w := f.space("w", ir.Publish)
	dir := f.opened(w)
	f.in(dir, "echo half > a")
	f.sh("echo later > later")
	f.restart()
	must(t, f.Tidy(t.Context(), &engine.Run{Status: engine.Cancelled}))
	copies, err := f.Copies()
	must(t, err)
	equal(t, fmt.Sprint(copies), fmt.Sprint([]Leftover{{"w", dir}}))
	equal(t, f.in(f.opened(w), "cat a; test ! -e later"), "half")

	must(t, os.RemoveAll(f.data))
	_, err = f.Close(t.Context(), w, true)
	f.refused(err, engine.CodeProcessError, "has been removed")
}

func TestCopyReplacedByALink(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	before := f.everything()
	run := f.work(`cd ..; rm -rf "my repo"; ln -s "$USER_TREE" "my repo"`, publishing)
	f.failure(run.Failure, engine.CodeProcessError, "has been removed")
	f.completed(f.work("echo x > a", `, "workspace": {"mode": "discard"}`))
	must(t, f.Tidy(t.Context(), &engine.Run{Status: engine.Completed, Info: run.Info}))
	equal(t, f.everything(), before)
	equal(t, exists(f.path(copiesFolder)), false)
}

func TestReuseLeavesNoTrace(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	var first string
	for i, c := range []struct{ worker, user string }{
		{`echo x >> a; echo x > build/out; commit; git init -q src
			mkdir -p ro/ro; touch ro/ro/f; chmod 500 ro/ro ro`, "echo STAGED > a"},
		{`rm -r src; ln -s "$USER_TREE/src" src; rm a; mkdir a; touch a/f`, "echo Staged > a; git checkout -qb side"},
		{"chmod 0 untracked src; rm -rf .git", "rm -r build; echo file > build; rm a; mkdir a; echo 1 > a/f; commit"},
		{"true", "true"},
	} {
		w := f.space(fmt.Sprint(i), ir.Discard)
		if i%2 == 0 {
			f.restart() // so the copy is scanned, and not handed over
		}
		dir := f.opened(w)
		if i == 0 {
			first = dir
		}
		equal(t, dir, first)
		equal(t, describe(t, dir, false), f.contents())
		const view = "git status -sb; git log --all --oneline; find . -name .git"
		equal(t, f.in(dir, view), f.sh(view))
		if os.Geteuid() != 0 {
			c.worker = strings.Replace(c.worker, "chmod 0 untracked", "chmod 0", 1) // which only root can read
		}
		f.in(dir, c.worker)
		f.end(w, true)
		f.sh(c.user)
	}
}

func TestPoolIsBounded(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	spaces := make([]*engine.Workspace, maxIdle+maxParked+2)
	dirs, errs := make([]string, len(spaces)), make([]error, len(spaces))
	var group sync.WaitGroup
	for i := range spaces {
		spaces[i] = f.space(fmt.Sprint(i), ir.Keep)
		spaces[i].Node.Type = ir.GraphNode
		group.Go(func() { dirs[i], errs[i] = New(f.files).Open(t.Context(), spaces[i]) }) // as separate processes would
	}
	group.Wait()
	for i, dir := range dirs {
		must(t, errs[i])
		f.in(dir, fmt.Sprintf("test ! -e mine; echo %d > mine", i))
	}
	for _, w := range spaces {
		f.end(w, false)
	}
	equal(t, f.sh("ls "+quote(f.path(copiesFolder))+" | grep -c ."), fmt.Sprint(maxIdle+maxParked))
	for i, w := range spaces {
		equal(t, f.in(f.opened(w), "cat mine"), fmt.Sprint(i))
	}
}

func TestReadersShare(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	reader := func(id string) *engine.Workspace {
		w := f.space(id, ir.Discard)
		w.Node.ReadOnly = true
		return w
	}
	dir := f.opened(reader("1"))
	f.in(dir, "echo cache > build/more; git status")
	equal(t, f.opened(reader("2")), dir)
	f.end(reader("1"), true)
	equal(t, f.opened(f.space("writer", ir.Discard)) == dir, false)
	f.sh("echo STAGED > a")
	later := f.opened(reader("3"))
	equal(t, f.in(later, "cat a; echo x > a")+f.in(dir, "cat a"), "STAGEDstaged")
	equal(t, f.in(f.opened(reader("4")), "cat a"), "STAGED")
	f.end(reader("2"), true)
	_, err := f.Close(t.Context(), reader("3"), true)
	f.refused(err, engine.CodeScopeViolation,
		`read-only, but "a" changed in its copy of the working tree; its work is kept in `+f.data)
}

func TestReuseFollowsNoLinkThatReplacedAFolder(t *testing.T) {
	t.Parallel()
	f := setUp(t, small)
	before, first := f.contents(), f.space("first", ir.Discard)
	f.in(f.opened(first), `rm -r d; ln -s "$USER_TREE/d" d`)
	f.end(first, true)
	equal(t, describe(t, f.opened(f.space("second", ir.Discard)), false), before)
	equal(t, f.contents(), before)
}

func TestReuseKeepsOnlyAnUntouchedGitFolder(t *testing.T) {
	t.Parallel()
	f := setUp(t, small+"; commit; mkdir .git/hooks; echo 1 > .git/hooks/h")
	const look = "git show-ref --head; git ls-files -s; cat .git/hooks/*"
	last := stamp{}
	for i, c := range []struct{ user, worker string }{
		{"true", "echo 2 > a"}, {"echo 3 > z", "git tag t"}, {"true", "echo 2 > .git/hooks/h"}, {"true", "true"},
		{"git add z", "true"}, {"git tag u", "true"}, {"echo 33 > .git/hooks/h", "rm -r .git"}, {"true", "true"},
	} {
		f.sh(c.user)
		w := f.space(fmt.Sprint(i), ir.Discard)
		dir := f.opened(w)
		now, err := lstat(filepath.Join(dir, ".git/HEAD"))
		must(t, err)
		equal(t, now == last, i == 1)
		equal(t, f.in(dir, look+"; "+c.worker), f.sh(look))
		f.end(w, true)
		last = now
	}
}
