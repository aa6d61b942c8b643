package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
)

const dirty = `mkdir -p src/deep build; echo a > a; echo b > src/b; echo c > src/deep/c
	printf 'build/\n.env\n' > .gitignore; commit
	echo staged > a; git add a; echo unstaged >> src/b; echo new > untracked
	echo secret > .env; echo cache > build/out`

func TestCopyIsTheTreeAsItIs(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty+"; mkdir empty; git tag v1; git config my.setting 7")
	f.dir = filepath.Join(f.root, "src")
	dir := f.opened(f.space("w", ir.Discard))
	equal(t, filepath.Base(dir), "src")
	equal(t, describe(t, filepath.Dir(dir), false), f.contents())
	const view = "git status --short --branch; git log --oneline --decorate; git diff --cached; git config my.setting"
	equal(t, f.in(filepath.Dir(dir), view), f.sh(view))
}

func TestWorkerCannotTouchTheUser(t *testing.T) {
	t.Parallel()
	const worker = `echo more >> a; echo more >> build/out; chmod 600 src/b; git stash -q -u; git stash pop -q; commit
		git branch other; git tag t; git config user.name x; git gc -q --prune=now
		git checkout -q --detach; git clean -qfdx; git reset -q --hard HEAD~`
	for name, script := range map[string]string{
		"plain": dirty,
		"linked": `git commit -q --allow-empty -m first; mv .git ../main.git; git -C ../main.git config core.bare true
			git -C ../main.git worktree add -q -b side "$PWD"; ` + dirty,
		"worktree": dirty + `; git config core.worktree "$PWD"; git update-index --split-index`,
		"sha256":   `rm -rf .git; git init -q --object-format=sha256; ` + dirty,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, script)
			all := func() string { return f.everything() + f.sh("git show-ref --head; git ls-files -s; git config -l") }
			before := all()
			f.completed(f.work(worker, `, "workspace": {"mode": "keep"}`))
			equal(t, all(), before)
			equal(t, f.published("echo published > a"), "a")
		})
	}
}

// Each edit must leave the user's tree as running it there would, and so must its patch.
func TestDelta(t *testing.T) {
	t.Parallel()
	const base = `mkdir -p d/e; echo a > a; echo f > d/e/f; echo x > x; chmod +x x; ln -s a link
		head -c 3000 /dev/zero > bin; printf 'one\r\ntwo\r\n' > crlf.txt; echo lower > f.up
		printf '*.txt text eol=lf\n*.up filter=up\n' > .gitattributes
		git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge cat; git config core.safecrlf false
		commit; echo dirty >> a; echo u > u`
	for name, c := range map[string]struct{ edit, paths string }{
		"nothing":      {`touch a; cp x y; mv y x; mkdir -p gone; rmdir gone`, ""},
		"content":      {`echo more >> a; echo v > u; printf 'no newline' > new; : > empty`, "a empty new u"},
		"same size":    {`cp -p d/e/f keep; echo g > d/e/f; touch -r keep d/e/f; rm keep`, "d/e/f"},
		"rename":       {`mv d/e/f moved; rm -r d; rm u`, "d/e/f moved u"},
		"modes":        {`chmod +x a; chmod -x x`, "a x"},
		"binary":       {`printf '\001\000\377' >> bin; printf '\000' > new`, "bin new"},
		"types":        {`rm link a; echo file > link; ln -s d/e/f a; ln -s ../../x d/e/up`, "a d/e/up link"},
		"file, folder": {`rm -r a d; mkdir -p a/b; echo 1 > a/b/c; echo 2 > d`, "a a/b/c d d/e/f"},
		"link, folder": {`rm -r link d; mkdir link; echo 1 > link/a; ln -s link d`, "d d/e/f link link/a"},
		"odd names": {
			`for n in -rf ':(top)x' 'a b' '"q\' "$(printf 'l\nf')" 'é*'; do echo 1 > "./$n"; done`,
			"\"q\\ -rf :(top)x a b l\nf é*",
		},
		"filters": {
			`printf 'three\r\n' >> crlf.txt; printf 'new\r\n' > new.txt; echo more >> f.up`,
			"crlf.txt f.up new.txt",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, want := setUp(t, base), setUp(t, base)
			changes := f.completed(f.work(c.edit, publishing), "changes")
			equal(t, strings.Join(changes.Get("paths").Texts(), " "), c.paths)
			original := want.contents()
			want.sh(c.edit)
			equal(t, f.contents(), want.contents())
			if c.paths == "" {
				equal(t, changes.Get("patch").Text(), "")
				return
			}
			other := setUp(t, base)
			if name == "filters" {
				other.sh("rm -rf .git") // inside a repository, git apply runs them
				patch := quote(changes.Get("patch").Text())
				other.sh("mv .gitattributes ..; git apply " + patch + "; mv ../.gitattributes .")
			} else {
				other.sh("git apply " + quote(changes.Get("patch").Text()))
			}
			equal(t, other.contents(), want.contents())
			// Another run has none of the blobs.
			fork := setUp(t, base)
			equal(t, fork.contents(), original)
			fork.completed(fork.publishPatch(changes.Get("patch").Text(), ""))
			equal(t, fork.contents(), want.contents())
		})
	}
}

func quote(path string) string { return "'" + path + "'" }

// publishPatch runs a graph that calls workspace.publish. Its further args may refer to "none", an empty list.
func (f *fixture) publishPatch(patch, args string) *engine.Run {
	return f.start(fmt.Sprintf(`"entry": "p", "initialState": {"file": %q, "none": []},
		"nodes": {"p": {"type": "call", "function": "workspace.publish", "args": {"patch": "file"%s}}}`, patch, args))
}

func TestBytesThatAreNoText(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("APFS takes only UTF-8 names")
	}
	t.Parallel()
	f := setUp(t, `echo 1 > "$(printf 'caf\351')"; echo 1 > key`)
	f.published(`echo 2 >> "$(printf 'caf\351')"; echo 3 > "$(printf '\377')"; chmod 600 key`)
	equal(t, f.contents(), `"\xff" -rw-r--r-- "3\n"`+"\n"+`"caf\xe9" -rw-r--r-- "1\n2\n"`+"\n"+`"key" -rw------- "1\n"`)
}

func TestIgnoredFiles(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty+`; echo 1 > build/tracked; git add -f build/tracked
		mkdir -p .git/info venv; echo '*.log' > .git/info/exclude; echo '*' > venv/.gitignore`)
	scoped := `, "workspace": {"mode": "publish", "scope": ["a"]}`
	f.completed(f.work(`echo x > .env; rm build/out; echo x > build/new; echo x > x.log
		mkfifo build/pipe; echo x > venv/lib`, scoped))
	equal(t, f.published(`echo 2 > build/tracked`), "build/tracked")
	equal(t, f.published(`printf 'dist\nuntracked\n' > .gitignore; rm venv/.gitignore
		for n in .env build/new venv/lib dist untracked; do echo x > $n; done
		git add -f .env`), ".gitignore untracked")
	equal(t, f.sh("cat .env; ls . build; ls -A venv"),
		"secret\n.:\na\nbuild\nsrc\nuntracked\nvenv\n\nbuild:\nout\ntracked\n.gitignore")
}

func TestRulesChangeBetweenWorkers(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty+"; mkdir -p .git/info; git config core.excludesFile \"$PWD/../global\"; touch b c d")
	const worker = "for n in .env b c d; do echo x >> $n; done"
	for _, c := range [][2]string{
		{"true", "b c d"}, {"true", "b c d"}, {"echo b > .git/info/exclude", "c d"}, {"echo c > ../global", "d"},
		{"echo d >> .gitignore", ""}, {"git add -f .env", ".env"}, {"rm .gitignore", ".env d"},
	} {
		f.sh(c[0])
		equal(t, f.published(worker), c[1])
	}
}

func TestScope(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ pattern, in, out string }{
		{"a.go", "a.go", "b/a.go"},
		{"./src/", "src/x/y", "srcs/y"},
		{"src/*", "src/y", "src/x/y"},
		{"**/*.go", "a/b/c.go", "a.go/c"},
		{"*/test", "a/test/x", "a/b/test/x"},
		{"{a,b}", "b/c", "c"},
		{"app/[id]", "app/[id]/page", "app/x"},
		{`a\*`, "a*/b", "ab"},
		{"[", "[", "a"},
	} {
		s, err := parseScope([]string{c.pattern})
		if err != nil || !s.allows(c.in) || s.allows(c.out) {
			t.Errorf("%q must allow %q and not %q (%v)", c.pattern, c.in, c.out, err)
		}
	}

	f := setUp(t, dirty)
	f.dir = filepath.Join(f.root, "src")
	within := func(patterns string) string { return `, "workspace": {"mode": "publish", "scope": [` + patterns + `]}` }
	before := f.contents()
	for _, bad := range []string{`"../x"`, `"/etc"`, `""`} {
		f.failure(f.work(`touch "$USER_TREE/ran"`, within(bad)).Failure, engine.CodeScopeViolation, "from the root")
	}
	stray := f.work(`echo 1 > b; echo 1 > xy`, within(`"src/b", "src/{{input.odd}}"`))
	patch := f.failure(stray.Failure, engine.CodeScopeViolation, `"src/xy"`)
	equal(t, f.contents(), before)
	equal(t, f.sh("git apply --numstat "+quote(patch)), "1\t2\tsrc/b\n1\t0\tsrc/xy")
	f.completed(f.work(`echo 1 > b; echo 1 > '[x]*'`, within(`"src/b", "src/{{input.odd}}"`)))
	equal(t, f.sh("cat src/b 'src/[x]*'"), "1\n1")
}

func TestBreachesPublishNothing(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty+"; ln -s . here; ln -s ../.. src/deep/top")
	before := f.everything()
	for script, message := range map[string]string{
		`ln -s ../.. src/out`:                       `link "src/out"`,
		`ln -s "$PWD/a" absolute`:                   `link "absolute"`,
		`ln -s src/deep/top/.. sly`:                 `link "sly"`,
		`ln -s .git/hooks hooks`:                    `link "hooks"`,
		`rm a; mkfifo a`:                            `it left "a"`,
		`echo x > .git/hooks/pre-commit`:            `".git/hooks/pre-commit"`,
		`git config core.autocrlf input`:            `".git/config"`,
		`rm -rf .git; ! git rev-parse 2> /dev/null`: `".git"`,
	} {
		got := f.failure(f.work("echo 1 > good; "+script, publishing).Failure, engine.CodeScopeViolation, message)
		f.sh("git apply --numstat " + quote(got) + " | grep good")
		equal(t, f.everything(), before)
	}
}

func TestLinksThatAlreadyEscape(t *testing.T) {
	t.Parallel()
	f := setUp(t, `mkdir src ../lib; echo 1 > src/a; echo shared > ../lib/x
		ln -s "$PWD/src" abs; ln -s "../my repo/src/a" round; ln -s .. up; ln -s ../lib lib
		ln -s "$PWD/later" dangling; commit`)
	before := f.everything()
	const script = `git reset -q --hard; test -z "$(git status -s)"; test "$(cat lib/x)" = shared
		echo 2 >> abs/a; echo 3 >> round; echo 4 > dangling; ! (echo 5 > "up/my repo/src/a") 2> /dev/null`
	f.completed(f.work(script, `, "workspace": {"mode": "discard"}`))
	equal(t, f.everything(), before)
	equal(t, f.published(script+"; rm lib"), "later lib src/a")
	equal(t, f.sh("cat src/a ../lib/x; readlink round"), "1\n2\n3\nshared\n../my repo/src/a")
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	f := setUp(t, `git init -q ../lib; (cd ../lib; echo 1 > l; echo out > .gitignore; commit)
		git -c protocol.file.allow=always submodule -q add ../lib lib
		git -c protocol.file.allow=always submodule -q add ../lib absent
		echo vendor > .gitignore; commit; git submodule -q deinit absent
		git clone -q ../lib vendor; git clone -q ../lib nested; echo 2 >> lib/l`)
	metadata := func() string { return describe(t, f.root+"/.git", true) + describe(t, f.root+"/vendor", true) }
	before := metadata()
	changes := f.completed(f.work(`test "$(git status -s)" = "$(git -C "$USER_TREE" --no-optional-locks status -s)"
		for d in lib nested vendor; do
			(cd $d; echo 3 >> l; echo n > n; echo o > out; commit)
		done`, publishing), "changes")
	equal(t, strings.Join(changes.Get("paths").Texts(), " "), "lib/l lib/n nested/l nested/n")
	equal(t, changes.Get("commits").Len(), 2)
	equal(t, f.sh("cat lib/l"), "1\n2\n3")
	equal(t, metadata(), before)
}

func TestFailedWorkIsKept(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	before := f.contents()
	run := f.work(`git checkout -qb side; echo 1 > committed; commit; echo 2 > loose; exit 1`, publishing)
	file := f.failure(run.Failure, engine.CodeProcessError, "")
	must(t, f.Tidy(t.Context(), run))
	equal(t, f.contents(), before)
	equal(t, filepath.Dir(file), f.files.Dir(engine.Artifacts))
	kept, err := readPatch(file)
	must(t, err)
	commits := kept.output().Get("commits").Index(0).Text()
	equal(t, f.sh("git fetch -q "+quote(commits)+" side; git show FETCH_HEAD:committed"), "1")
	equal(t, f.sh("git apply "+quote(file)+"; cat committed loose"), "1\n2")
}

func TestConflicts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ worker, user, path string }{
		"both edit":        {"echo w > a", "echo u > a", "a"},
		"both alike":       {"echo 1 >> a", "echo 1 >> a", "a"},
		"both create":      {"echo w > n", "echo u > n", "n"},
		"user removes":     {"echo w > a", "rm a", "a"},
		"worker removes":   {"rm a", "echo u > a", "a"},
		"mode":             {"echo w > a", "chmod +x a", "a"},
		"folder in place":  {"echo w > n", "mkdir n; echo u > n/u", "n"},
		"folder refilled":  {"rm -r src; echo w > src", "echo u > src/u", "src"},
		"symlinked parent": {"echo w > src/n", "mv src ../elsewhere; ln -s ../elsewhere src", "src/n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, want := setUp(t, dirty), setUp(t, dirty+"; "+c.user)
			run := f.work("echo w > 0; "+c.worker+`; cd "$USER_TREE"; `+c.user, publishing)
			equal(t, exists(f.failure(run.Failure, engine.CodeWorkspaceConflict, `"`+c.path+`" also changed`)), true)
			equal(t, f.contents(), want.contents())
		})
	}
	f := setUp(t, dirty)
	equal(t, f.published(`echo w > a; cd "$USER_TREE"; echo u > src/b; touch a; commit`), "a")
	equal(t, f.sh("cat a src/b"), "w\nu")
}

func TestBestOfN(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	const publish = `{"type": "call", "function": "workspace.publish",
		"args": {"patch": "kept.1.patch", "scope": "allowed"}}`
	const keepEach = `, "forEach": {"path": "ways"}, "workspace": {"mode": "keep", "output": "kept"}`
	run := f.start(`"entry": "try", "initialState": {"allowed": ["a"], "ways": ["x", "yy", "zzz"]}, "nodes": {
		"try": ` + command("echo {{item}} >> a", keepEach) + `,
		"first": ` + publish + `, "edit": ` + command("echo user >> a", "") + `, "again": ` + publish + `,
		"see": ` + command("cat a", `, "workspace": {"mode": "discard"}`) + `},
		"edges": [{"from": "try", "to": "first"}, {"from": "first", "to": "edit"},
		          {"from": "edit", "to": "again"}, {"from": "again", "to": "see"}]`)
	equal(t, f.completed(run, "outputs", "again", "bytes").Int(), len("staged\nyy\n"))
	equal(t, f.sh("cat a"), "staged\nyy\nuser")
	equal(t, strings.Contains(f.completed(run, "outputs", "see").Display(), "user"), true)

	must(t, f.Tidy(t.Context(), run))
	equal(t, exists(f.path(copiesFolder)) || exists(f.path(storesFolder)), false)
	loser := f.completed(run, "kept").Index(0).Get("patch").Text()
	try := func(patch, args string) *engine.Failure { return f.publishPatch(patch, args).Failure }
	equal(t, f.failure(try(loser, ""), engine.CodeWorkspaceConflict, `"a"`), loser)
	f.failure(try(loser, `, "scope": "none"`), engine.CodeScopeViolation, `"a"`)
	f.failure(try(loser, `, "scop": "none"`), engine.CodeCallFailed, `unknown argument "scop"`)
	f.sh("sed s/+x/+y/ " + quote(loser) + " > ../edited; git diff > ../plain")
	f.failure(try("../edited", ""), engine.CodeCallFailed, "has been edited")
	f.failure(try("../plain", ""), engine.CodeCallFailed, "not a patch that a workspace kept")
}

func subgraph(nodes, members string) string {
	return `{"type": "graph", "graph": {"schemaVersion": 2, "name": "inner", "entry": "a", "nodes": {` + nodes + `},
		"edges": [{"from": "a", "to": "b"}]}` + members + `}`
}

func TestNestedAndResumed(t *testing.T) {
	t.Parallel()
	for _, evicted := range []bool{false, true} {
		f := setUp(t, dirty)
		before := f.contents()
		a := command("echo inner >> a; git log -1", publishing)
		b := command(`grep inner a; test -e "$USER_TREE/../mended"; echo b >> a`, "")
		run := f.start(`"entry": "g", "nodes": {"g": ` + subgraph(`"a": `+a+`, "b": `+b, publishing) + `}`)
		equal(t, exists(f.failure(run.Failure, engine.CodeProcessError, "")), true)
		equal(t, f.contents(), before)
		if evicted {
			must(t, f.release(t.Context(), run.ID+"/g/1", false))
			must(t, f.Tidy(t.Context(), run))
			equal(t, f.sh("ls "+quote(f.path(copiesFolder))), "")
		}
		f.sh("touch ../mended")
		f.restart()
		must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
		f.completed(run)
		equal(t, f.sh("cat a"), "staged\ninner\nb")
	}
}

func TestConflictCanBeMended(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	nodes := `"a": ` + command("echo w >> a", "") + `, "b": ` + command(`echo u > "$USER_TREE/a"`, "")
	run := f.start(`"entry": "g", "nodes": {"g": ` + subgraph(nodes, publishing) + `}`)
	f.failure(run.Failure, engine.CodeWorkspaceConflict, `"a"`)
	f.sh("git checkout -q a")
	must(t, engine.Resume(t.Context(), run, engine.Resumption{}, f.options()))
	f.completed(run)
	equal(t, f.sh("cat a"), "staged\nw")
}

func TestDataFolderInsideTheRepository(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	f.data = filepath.Join(f.root, "data")
	f.restart()
	f.published("echo 1 > a")
	equal(t, f.published("test ! -e data/scratch/copies; echo 2 > a"), "a")
}

func TestCheck(t *testing.T) {
	const clash = `echo 1 > a; commit; git checkout -qb side; echo 2 > a; commit
		git checkout -q main; echo 3 > a; commit; ! git `
	for script, message := range map[string]string{
		"rm -rf .git; echo > ../.git": "not in the working tree",
		clash + "merge side":          "git merge --abort",
		clash + "rebase side":         "git rebase --abort",
		clash + "cherry-pick side":    "git cherry-pick --abort",
	} {
		f := setUp(t, script)
		g := graph(`"entry": "a", "nodes": {"a": ` + command("true", publishing) + `}`)
		_, err := engine.Start(context.Background(), g, engine.Launch{Info: engine.Info{Dir: f.dir}}, f.options())
		f.refused(err, CodeUnavailable, message)
		equal(t, exists(f.data), false)
	}
	f := setUp(t, "")
	equal(t, f.published("echo 1 > first; commit"), "first")
	t.Setenv("GIT_INDEX_FILE", filepath.Join(f.root, ".git", "index"))
	f.refused(f.Check(t.Context(), f.root), CodeUnavailable, "GIT_INDEX_FILE")
}
