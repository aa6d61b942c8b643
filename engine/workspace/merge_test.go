package workspace

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

var mergeSeeds = flag.Int("merge-seeds", 2, "how many sets of random edits to merge")

// edited returns a workspace that publishes, in which a script has run.
func (f *fixture) edited(id, script string) *engine.Workspace {
	f.Helper()
	w := f.space(id, ir.Publish)
	f.in(f.opened(w), script)
	return w
}

// set is a shell function that replaces a line of the file n, as "set_line 3 x".
const set = `set_line() { sed "$1s/.*/$2/" n > n.new; cat n.new > n; rm n.new; }; `

func TestOwnPublicationsMerge(t *testing.T) {
	t.Parallel()
	const overlap, users = "overlap others that this run published", "also changed in the working tree"
	for name, c := range map[string]struct{ first, user, second, want string }{
		"apart":           {"set_line 1 a", "", "set_line 3 b; printf end >> n", "a 2 b 4 5 end"},
		"mode and text":   {"chmod +x n", "", "set_line 3 b", "1 2 b 4 5 executable"},
		"neighbours":      {"set_line 2 a", "", "set_line 3 b", overlap},
		"identical":       {"set_line 5 6", "", "set_line 5 6", overlap},
		"partly the same": {"set_line 1 a; set_line 5 6", "", "set_line 3 b; set_line 5 6", overlap},
		"both append":     {"echo a >> n", "", "echo b >> n", overlap},
		"both create":     {"echo a > m", "", "echo a > m", overlap},
		"removed":         {"rm n", "", "set_line 3 b", overlap},
		"binary":          {`printf '\000' >> n`, "", "set_line 1 b", overlap},
		"user after":      {"set_line 1 a", "set_line 5 u", "set_line 3 b", users},
		"user alone":      {"echo a > m", "set_line 5 u", "set_line 3 b", users},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, "seq 5 > n")
			first, second := f.edited("first", set+c.first), f.edited("second", set+c.second+"; echo 1 > other")
			f.end(first, true)
			f.sh(set + c.user)
			before := f.contents()
			out, err := f.Close(t.Context(), second, true)
			if c.want == overlap || c.want == users {
				f.refused(err, engine.CodeWorkspaceConflict, c.want)
				equal(t, f.contents(), before)
				return
			}
			must(t, err)
			equal(t, f.sh(`echo $(cat n) $(test ! -x n || echo executable)`), c.want)
			equal(t, strings.Join(out.Get("merged").Texts(), " "), "n")
			f.restart()
			equal(t, f.end(second, true).Indented(), out.Indented())
			unpublished, err := f.Unpublished()
			must(t, err)
			equal(t, len(unpublished), 0)
			f.sh("git apply -R " + quote(out.Get("patch").Text()))
			equal(t, f.contents(), before)
		})
	}
}

// A later publication does not make what the user changed before it the run's own.
func TestUsersChangeIsNotMergedThroughOurs(t *testing.T) {
	t.Parallel()
	f := setUp(t, "seq 5 > n")
	early := f.edited("early", set+"set_line 1 a")
	f.sh(set + "set_line 3 u")
	f.end(f.edited("late", set+"set_line 5 b"), true)
	_, err := f.Close(t.Context(), early, true)
	f.refused(err, engine.CodeWorkspaceConflict, "also changed in the working tree")
}

// Workers each add, remove or replace lines in stretches of their own. In any order, all must arrive.
func TestRandomEditsMerge(t *testing.T) {
	t.Parallel()
	for seed := range *mergeSeeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		const workers = 3
		var base, all strings.Builder
		var texts [workers]string
		for line := range 40 {
			old := fmt.Sprintf("line %d\r\n", line)
			edit := []string{old, "", "new " + old, old + "after " + old, "before " + old + old}[random.IntN(5)]
			fence := fmt.Sprintf("fence %d\n", line)
			if line == 39 {
				fence = "no line break"
			}
			base.WriteString(old + fence)
			all.WriteString(edit + fence)
			editor := random.IntN(workers)
			for i := range texts {
				if i == editor {
					texts[i] += edit + fence
				} else {
					texts[i] += old + fence
				}
			}
		}
		f := setUp(t, "")
		must(t, os.WriteFile(filepath.Join(f.root, "n"), []byte(base.String()), 0o644))
		for i, text := range texts {
			dir := f.opened(f.space(strconv.Itoa(i), ir.Publish))
			must(t, os.WriteFile(filepath.Join(dir, "n"), []byte(text), 0o644))
		}
		for _, i := range random.Perm(workers) {
			f.end(f.space(strconv.Itoa(i), ir.Publish), true)
		}
		equal(t, f.sh("cat n"), all.String())
	}
}

// After the crash, another publication to the same files comes first.
func TestKilledWhileMerging(t *testing.T) {
	t.Parallel()
	for n, point := 0, "first"; point != ""; n++ {
		f := setUp(t, "seq 5 > m; seq 5 > n")
		edit := func(line int) string { return fmt.Sprintf("%sset_line %d x; cp n m", set, line) }
		first, w, last := f.edited("first", edit(1)), f.edited("w", edit(3)), f.edited("last", edit(5))
		f.end(first, true)
		point = f.closeAndDie(n, "plain")
		f.end(last, true)
		equal(t, f.end(w, true).Get("merged").Len(), 2)
		equal(t, f.sh("echo $(cat m n)"), "x 2 x 4 x x 2 x 4 x")
	}
}

func TestPatchOfPermissionsCanBeUndone(t *testing.T) {
	t.Parallel()
	const base = `echo 1 > 'k"é'; echo 1 > secret; chmod 600 secret`
	for _, edit := range []string{`chmod 600 k*`, `chmod 600 k*; echo 1 > new; chmod 600 new`} {
		f := setUp(t, base)
		before := f.contents()
		patch := f.completed(f.work(edit, publishing), "changes", "patch").Text()
		fork := setUp(t, base)
		fork.completed(fork.publishPatch(patch, ""))
		equal(t, fork.contents(), f.contents())
		f.sh("git apply -R " + quote(patch))
		equal(t, f.contents(), before)
	}
	f := setUp(t, base)
	out := f.completed(f.work(`git commit -q --allow-empty -m nothing`, publishing), "changes")
	equal(t, out.Get("patch").Text(), "")
	equal(t, out.Get("commits").Len(), 1)
}
