package workspace

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

// Whichever of our own Git commands is killed, the worker is not blamed and does not run again.
func TestOurGitIsKilled(t *testing.T) {
	bin := t.TempDir()
	f := setUp(t, "")
	shim := fmt.Sprintf(`#!/bin/sh
		if test -n "$GIT_OPTIONAL_LOCKS" && test -e %[1]s/armed; then
			echo >> %[1]s/calls
			test $(wc -l < %[1]s/calls) -ne $(cat %[1]s/armed) || kill -TERM $$
		fi
		exec %[2]s "$@"`, quote(bin), quote(f.sh("command -v git")))
	must(t, os.WriteFile(filepath.Join(bin, "git"), []byte(shim), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for n := 1; ; n++ {
		f := setUp(t, "echo 1 > a; rm -f "+quote(bin)+"/armed "+quote(bin)+"/calls")
		worker := fmt.Sprintf(`git config user.name x; echo 2 >> a; echo 2 > b; commit
			echo ran >> "$USER_TREE/../runs"; echo %d > %s/armed`, n, quote(bin))
		run := f.work(worker, publishing+`, "onError": {"strategy": "continue"}`)
		killed := run.Status != engine.Completed
		if killed {
			f.failure(run.Failure, CodeUnavailable, "signal: terminated")
			must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
		}
		f.completed(run)
		equal(t, f.sh("echo $(cat a b ../runs)"), "1 2 2 ran")
		if calls, _ := strconv.Atoi(f.sh("wc -l < " + quote(bin) + "/calls")); calls < n {
			equal(t, n > 8, true)
			return
		}
	}
}

func TestCopyThatCannotBeMadeIsNoFailureOfTheNode(t *testing.T) {
	t.Parallel()
	f := setUp(t, "echo 1 > a")
	f.point = func(string) error { return os.ErrInvalid }
	run := f.work("echo 2 >> a", publishing+`, "onError": {"strategy": "continue"}`)
	f.failure(run.Failure, CodeUnavailable, "cannot copy")
	f.restart()
	must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
	f.completed(run)
	equal(t, f.sh("echo $(cat a)"), "1 2")
}

var fanOutItems = flag.Int("items", 12, "the length of the fan-out whose copies are counted")

func TestItemsAreFinishedBeforeNewOnesStart(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	edit := command(`echo edit >> "$USER_TREE/../log"; ls ../.. | wc -l >> "$USER_TREE/../copies"`, "")
	test := command(`echo test >> "$USER_TREE/../log"`, "")
	items := strings.Join(slices.Repeat([]string{"0"}, *fanOutItems), ",")
	f.completed(f.start(`"entry": "g", "limits": {"maxConcurrency": 4}, "initialState": {"items": [` + items + `]},
		"nodes": {"g": ` + subgraph(`"a": `+edit+`, "b": `+test, publishing+`, "forEach": {"path": "items"}`) + `}`))
	equal(t, f.sh(`head -5 ../log | grep -m1 test`), "test")
	if most, _ := strconv.Atoi(f.sh("sort -n ../copies | tail -1")); most < 1 || most > 4 {
		t.Fatalf("there were %d copies at once", most)
	}
}

func TestResumedCheckSeesTheMend(t *testing.T) {
	t.Parallel()
	f := setUp(t, `echo 1 > a; printf '.env\n*.o\n' > .gitignore`)
	build := command(`echo 2 >> a; mkdir out; echo built > out/x.o; echo 1 > out/x.c`, "")
	check := command(`cat .env mended out/x.o`, `, "onError": {"strategy": "route", "to": "stop"}`)
	const stop = `{"type": "fail", "message": "mend it", "resumeAt": "b"}`
	nodes := `"a": ` + build + `, "b": ` + check + `, "stop": ` + stop
	run := f.start(`"entry": "g", "nodes": {"g": ` + subgraph(nodes, publishing) + `}`)
	f.failure(run.Failure, engine.CodeFailNode, "mend it")
	f.sh("echo key > .env; echo yes > mended")
	f.restart()
	must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
	f.completed(run)
	equal(t, f.sh("echo $(cat a; ls out)"), "1 2 x.c")
}

func TestThreadKeepsItsPath(t *testing.T) {
	t.Parallel()
	f := setUp(t, "echo 1 > a")
	turn := func(id, thread string) string {
		w := f.space(id, ir.Publish)
		w.Thread = thread
		defer f.end(w, true)
		return f.opened(w)
	}
	path := turn("first", "mine")
	equal(t, turn("other", "theirs") != path, true)
	equal(t, f.opened(f.space("busy", ir.Publish)) != path, true)
	equal(t, turn("second", "mine"), path)
	must(t, f.Tidy(t.Context(), &engine.Run{Status: engine.Interrupted}))
	equal(t, exists(path), false)
	f.restart()
	equal(t, turn("after a pause", "mine"), path)
}
