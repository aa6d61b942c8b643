package workspace

import (
	"fmt"
	"path/filepath"
	"testing"
)

const withSubmodule = `git init -q ../lib; (cd ../lib; echo 1 > l; commit)
	git -c protocol.file.allow=always submodule -q add ../lib lib; `

func (f *fixture) treeID(dir string) string {
	f.Helper()
	s, err := Snap(f.Context(), dir)
	must(f, err)
	return s.ID
}

func TestTreeID(t *testing.T) {
	t.Parallel()
	f := setUp(t, withSubmodule+dirty)
	last := f.treeID(f.root)
	seen := map[string]bool{last: true}
	for _, c := range []struct {
		script  string
		changes bool
	}{
		{"touch a src/deep/c; echo x > .env; echo x > build/x; git checkout -qb side", false},
		{"git add -A", false}, {"git reset -q; git rm -q --cached src/deep/c", false}, {"git reset -q", false},
		{"echo STAGED > a", true}, {"chmod +x a", true}, {"rm src/b", true},
		{"ln -s a 'l k'", true}, {"echo 2 > untracked", true},
		{"echo 2 > lib/l", true}, {"cd lib; commit", true}, {"commit", true},
		{"git update-index --assume-unchanged a", false}, {"echo hidden > a", true},
	} {
		f.sh(c.script)
		before := f.everything()
		id := f.treeID(filepath.Join(f.root, "src"))
		equal(t, f.everything(), before)
		if c.changes && seen[id] || !c.changes && id != last {
			t.Fatalf("after %q the id is %s", c.script, id)
		}
		last, seen[id] = id, true
	}
	equal(t, f.treeID(f.opened(f.space("w", "discard"))), last)
}

func TestMaterialize(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"dirty": withSubmodule + dirty + `; rm -r src/deep; echo file > src/deep; ln -s a link; echo 2 > lib/l
			echo 1 > "$(printf 'x\ny')"; chmod +x a`,
		"unborn": "mkdir src lib; echo 1 > a; echo 1 > src/b; git add a",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, script)
			want := f.contents()
			saved, file, err := f.SaveTree(t.Context(), f.root)
			must(t, err)
			f.sh(`echo later > a; echo later > added; rm src/b; commit
				echo later > loose; echo later > src/staged; git add src; git init -q clone`)
			before := f.everything()
			target := filepath.Join(f.data, "forks", "one")
			dir, err := Materialize(t.Context(), filepath.Join(f.root, "src"), file, target)
			must(t, err)
			equal(t, dir, filepath.Join(target, "src"))
			equal(t, f.treeID(dir), saved.ID)
			f.in(target, "mkdir -p lib") // Git keeps no empty folder
			equal(t, describe(t, target, false), want)
			equal(t, f.everything(), before)
			if _, err := Materialize(t.Context(), f.root, file, target); err == nil {
				t.Fatal("it wrote over a tree")
			}
		})
	}
}

func TestDriftSince(t *testing.T) {
	t.Parallel()
	f := setUp(t, withSubmodule+`for n in clean dirty undone gone patched; do echo 1 > $n; done; commit
		echo 2 > dirty; echo 2 > undone; rm gone; ln -s dirty link; echo 1 > loose; echo 1 > mode`)
	_, file, err := f.SaveTree(t.Context(), f.root)
	must(t, err)
	kept := f.completed(f.work("echo 2 | tee patched new again; rm loose", publishing), "changes", "patch").Text()
	drifts := func(kept, want string) {
		d, err := DriftSince(t.Context(), f.root, file, kept)
		must(t, err)
		equal(t, fmt.Sprint(d.Changed, d.Added), want)
	}
	drifts("", "[loose patched] [again new]")
	drifts(kept, "[] []")
	f.sh("echo 3 | tee clean patched again gone mine lib/l; echo 1 > undone; chmod +x mode; ln -sf clean link")
	drifts(kept, "[clean lib/l link mode patched undone] [again gone mine]")
}
