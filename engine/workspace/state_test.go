package workspace

import (
	"path/filepath"
	"testing"
)

func TestWorkingTreeAnswersManyQuestionsAtOnce(t *testing.T) {
	t.Parallel()
	f := setUp(t, `echo '*.o' > .gitignore; echo 1 > a; git init -q sub; (cd sub; echo 1 > s; commit); commit 2>&1`)
	tree := WorkingTree{Dir: f.root}
	want := map[string]bool{"a": true, "new": true, "x.o": false, "sub/s": false, ".git/HEAD": false, "../out": false}
	var paths []string
	for name := range want {
		paths = append(paths, filepath.Join(f.root, name))
	}
	covered := tree.Covers(t.Context(), paths)
	for name, counts := range want {
		if covered[filepath.Join(f.root, name)] != counts {
			t.Errorf("%s is covered: %t", name, !counts)
		}
	}

	clean := tree.IDs(t.Context(), nil)[0]
	f.sh("echo 2 > a")
	ids := tree.IDs(t.Context(), []string{filepath.Join(f.root, "a")}, nil)
	equal(t, ids[0], clean)
	equal(t, ids[1] == clean, false)
}
