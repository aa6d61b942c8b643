package workspace

// This file tests names that differ only in case or in how their accents are composed.

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine/ir"
)

var foldingDir = flag.String("folding", "", "a folder on a file system that folds case, if the temporary one does not")

// Git goes by its settings and not by the file system, so any will do.
func TestNamesAreComparedAsGitDoes(t *testing.T) {
	t.Parallel()
	f := setUp(t, `mkdir utils; echo 1 > utils/edited; echo 1 > utils/gone; commit
		git config core.ignoreCase true; mv utils other; mv other Utils`)
	const scoped = `, "workspace": {"mode": "publish", "scope": ["utils"]}`
	f.completed(f.work("echo 2 > Utils/edited; rm Utils/gone", scoped))
	equal(t, f.sh("ls Utils; cat Utils/edited"), "edited\n2")

	// Git lists only the composed name of a tracked file. On Linux it takes the other for a
	// second file, which it would list too if that were not ignored.
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	f = setUp(t, "echo 1 > "+composed+"; commit; git config core.precomposeUnicode true; echo 'caf*' > .gitignore;"+
		"mv "+composed+" other; mv other "+decomposed)
	equal(t, f.published("echo 2 > "+decomposed), decomposed)
	f.sh("echo " + composed + ".log > .gitignore")
	equal(t, f.published("echo 1 > "+decomposed+".log; rm "+decomposed), decomposed)
}

// setUpFolding is [setUp] on a file system that folds case.
func setUpFolding(t *testing.T, script string) *fixture {
	base, err := os.MkdirTemp(*foldingDir, "fold")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(base)) })
	if !exists(filepath.Join(filepath.Dir(base), strings.ToUpper(filepath.Base(base)))) {
		t.Skip("this test needs a file system that folds case: name a folder on one with -folding")
	}
	return setUpIn(t, base, script)
}

func TestFoldedNames(t *testing.T) {
	t.Parallel()
	f := setUpFolding(t, `mkdir utils; echo 1 > utils/edited; echo 1 > utils/gone; commit; mv utils x; mv x Utils`)
	equal(t, f.published("echo 2 > Utils/edited; rm Utils/gone"), "Utils/edited Utils/gone")
	equal(t, f.sh("git status --short"), "M utils/edited\n D utils/gone")
}

func TestRenamesThatOnlyChangeCase(t *testing.T) {
	t.Parallel()
	const base = "mkdir -p lib/sub; echo 1 > util; echo 2 > lib/a; echo 3 > lib/sub/b; echo '*.o' > .gitignore; commit"
	for name, c := range map[string]struct{ user, worker string }{
		"file":                     {"true", "git mv util Util"},
		"file with an edit":        {"true", "mv util x; mv x UTIL; echo more >> UTIL"},
		"folders":                  {"true", "mv lib/sub x; mv x lib/Sub; mv lib x; mv x Lib"},
		"folder with ignored file": {"echo 4 > lib/a.o", "mv lib x; mv x LIB; mv LIB/a LIB/c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := setUpFolding(t, base+"; "+c.user+"; "+c.worker).contents()
			// The publication fails at each point in turn, and is tried again.
			for n, failed := 0, true; failed; n++ {
				f := setUpFolding(t, base+"; "+c.user)
				before := f.contents()
				w := f.space("w", ir.Publish)
				f.in(f.opened(w), c.worker)
				left := n
				f.point = func(name string) error {
					if name == "step" || name == "stepped" {
						left--
						if left == -1 {
							return errors.New("injected")
						}
					}
					return nil
				}
				changes, err := f.Close(t.Context(), w, true)
				failed = left < 0
				equal(t, err != nil, failed)
				if failed {
					equal(t, f.contents(), before)
					f.end(w, true)
				}
				equal(t, f.contents(), want)
				equal(t, describe(t, f.opened(f.space("next", ir.Discard)), false), want)
				if !failed { // Git itself takes the two names for a collision, unless they come one after the other
					undo := "git apply -R " + quote(changes.Get("patch").Text())
					f.sh(undo + " --include='[UL]*'; " + undo + " --exclude='[UL]*'")
					equal(t, strings.ToLower(f.contents()), before)
				}
			}
		})
	}
}

func TestCaseRenameSurvivesAKill(t *testing.T) {
	t.Parallel()
	const base, work = "mkdir lib; echo 1 > lib/a; echo 2 > util", "mv lib x; mv x Lib; mv util x; mv x Util"
	want := setUpFolding(t, base+"; "+work).contents()
	for n, point := 0, "first"; point != ""; n++ {
		f := setUpFolding(t, base)
		w := f.space("w", ir.Publish)
		f.in(f.opened(w), work)
		point = f.closeAndDie(n, "plain")
		f.end(w, true)
		equal(t, f.contents(), want)
	}

	// The user's edit under the old name is a conflict.
	f := setUpFolding(t, base)
	run := f.work(work+`; echo user > "$USER_TREE/util"`, publishing)
	f.failure(run.Failure, "WORKSPACE_CONFLICT", `"util"`)
	equal(t, f.sh("ls; cat util"), "lib\nutil\nuser")
}
