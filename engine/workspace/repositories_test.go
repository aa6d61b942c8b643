package workspace

// This file tests copies of repositories as people have them: with environments,
// submodules, filters and conditional settings, and on the move.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	programs "github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const discarding = `, "workspace": {"mode": "discard"}`

// lacks skips a test for want of a tool, or fails it if CI is "true".
func lacks(t *testing.T, packages string) {
	if os.Getenv("CI") == "true" {
		t.Fatal("this test needs " + packages)
	}
	t.Skip("this test needs " + packages)
}

// python returns a Python that can make an environment and an editable install with no network.
func python(t *testing.T) string {
	for _, program := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(program, "-c", "import ensurepip, setuptools, wheel").Run() == nil {
			return program
		}
	}
	lacks(t, "python3-venv, python3-setuptools and python3-wheel")
	return ""
}

// setuptools installs calc, with its src layout, by a .pth file, and tool, whose folder has another name, by a finder.
const pythonProject = `mkdir -p src/calc plugin/code
	printf '.venv\n*.egg-info\n__pycache__\n' > .gitignore
	echo 'def main(): print("calc", "good")' > src/calc/__init__.py
	echo 'state = "good"' > plugin/code/__init__.py
	project() { printf '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n'
		printf '[project]\nname = "%s"\nversion = "1"\n%s\n' "$1" "$2"; }
	project calc 'scripts = {calc = "calc:main"}' > pyproject.toml
	project tool '[tool.setuptools]
		packages = ["tool"]
		package-dir = {tool = "code"}' > plugin/pyproject.toml
	commit
	$PYTHON -m venv --system-site-packages --without-pip .venv
	wheel=$($PYTHON -c 'import ensurepip, glob, os
print((glob.glob("/usr/share/python-wheels/pip-*") + glob.glob(ensurepip.__path__[0] + "/_bundled/pip-*"))[0])')
	pip="install -q --isolated --disable-pip-version-check --no-index --no-compile --no-build-isolation"
	.venv/bin/python "$wheel/pip" $pip --ignore-installed "$wheel" -e . -e plugin
	ls .venv/lib/*/site-packages/__editable__*tool*finder.py`

func TestCopyUsesItsOwnPythonEnvironment(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	// The project has a plain path, and its copy one that fits in no header of a script.
	f.root = filepath.Join(filepath.Dir(f.root), "project")
	f.dir = f.root
	f.data = filepath.Join(filepath.Dir(f.root), "the data")
	f.restart()
	f.in(filepath.Dir(f.root), "mv 'my repo' project")
	f.sh("PYTHON=" + python(t) + "; " + pythonProject)
	const look = `.venv/bin/calc; .venv/bin/python -c 'import tool; print(tool.state)'; . .venv/bin/activate; calc`
	equal(t, f.sh(look), "calc good\ngood\ncalc good")
	before := f.everything()

	const breakIt = `sed -i.old s/good/broken/ src/calc/__init__.py plugin/code/__init__.py; rm */*/*.old; `
	w := f.space("w", ir.Keep)
	dir := f.opened(w)
	equal(t, f.in(dir, breakIt+look), "calc broken\nbroken\ncalc broken")

	// The user has the environment active, or one outside the tree that has the project installed.
	outside := filepath.Join(f.data, "outside")
	f.sh(fmt.Sprintf("cp -R .venv %q", outside))
	for _, c := range []struct{ environment, script string }{
		{f.root + "/.venv", "calc"}, {outside, "python -c 'import calc; calc.main()'"},
	} {
		work := &engine.Work{Node: &ir.Node{}, Dir: dir, Argv: []string{"sh", "-c", c.script}}
		var err error
		work.Relocate, err = f.Relocation(t.Context(), w)
		must(t, err)
		active := []string{"VIRTUAL_ENV=" + c.environment, "PATH=" + c.environment + "/bin:" + os.Getenv("PATH")}
		reply, err := programs.Executor{Env: active}.Execute(t.Context(), work, unheard{})
		must(t, err)
		equal(t, reply.Text+reply.Stderr, "calc broken\n")
	}

	f.in(dir, ".venv/bin/pip uninstall -q -y calc; test ! -e .venv/bin/calc")
	equal(t, strings.Join(f.end(w, true).Get("paths").Texts(), " "), "plugin/code/__init__.py src/calc/__init__.py")
	equal(t, f.everything(), before)
	equal(t, f.in(f.opened(f.space("next", ir.Discard)), breakIt+".venv/bin/calc"), "calc broken")
}

type unheard struct{}

func (unheard) Spend(engine.Usage) error { return nil }
func (unheard) Progress(engine.Progress) {}

func TestOnlyInstalledFilesAreRelocated(t *testing.T) {
	t.Parallel()
	f := setUp(t, `mkdir -p bin env/bin ignored/bin; echo ignored > .gitignore
		for f in bin/tracked env/pyvenv.cfg env/bin/new ignored/data ignored/a.pth; do echo "$PWD/x" > $f; done
		printf '%s\0' "$PWD" > ignored/bin/binary; git add bin`)
	w := f.space("w", ir.Publish)
	dir := f.opened(w)
	equal(t, f.in(dir, `grep -rlF "$PWD" bin env ignored | sort`), "env/bin/new\nenv/pyvenv.cfg\nignored/a.pth")
	equal(t, f.end(w, true).Get("paths").Len(), 0)
}

func TestReplaceRoot(t *testing.T) {
	t.Parallel()
	base, err := canonical(t.TempDir())
	must(t, err)
	must(t, os.Symlink(".", filepath.Join(base, "link")))
	must(t, os.Mkdir(filepath.Join(base, "app"), 0o700))
	expand := strings.NewReplacer("@", base).Replace
	for text, want := range map[string]string{
		"@/app\n@/app/app":       "/c/app\n/c/app/app",
		"#!@/app/.venv/bin/py":   "#!/c/app/.venv/bin/py",
		`{"file://@/app"}`:       `{"file:///c/app"}`,
		"P='@/app/a:@/app/b'":    "P='/c/app/a:/c/app/b'",
		"@/link/app/src":         "/c/app/src",
		"@/app2 @/app.old ./app": "@/app2 @/app.old ./app",
		"/mnt@/app/src":          "/mnt@/app/src",
	} {
		equal(t, replaceRoot(expand(text), base+"/app", "/c/app", false), expand(want))
	}
	equal(t, replaceRoot(expand(`A=@/app/v B="@/app/v"`), base+"/app", "/a b", true), `A='/a b'/v B="/a b/v"`)
}

// The library has the commits v1 and v2. The user has lib at v1, and has not checked out absent.
const withSubmodules = `git init -q ../lib; (cd ../lib; echo 1 > l; commit; git tag v1; echo 2 > l; commit; git tag v2)
	for name in lib absent; do
		git -c protocol.file.allow=always submodule -q add "$PWD/../lib" $name; git -C $name checkout -q v1
	done
	echo 1 > a; commit; git submodule -q deinit absent`

func TestSubmodulesAreNeverPublishedInPart(t *testing.T) {
	t.Parallel()
	const submodule = "git -c protocol.file.allow=always submodule -q "
	f := setUp(t, withSubmodules)
	before := f.everything()
	for script, message := range map[string]string{
		"git -C lib checkout -q v2":                   `moved the submodule "lib" to another commit`,
		"git -C lib checkout -q v2; commit":           `moved the submodule "lib" to another commit`,
		"(cd lib; echo 3 > l; commit); git add lib":   `moved the submodule "lib" to another commit`,
		submodule + `add "$USER_TREE/../lib" new`:     `added the submodule "new"`,
		"git rm -q absent":                            `removed the submodule "absent"`,
		submodule + "update --init; echo 3 >absent/l": `edited the submodule "absent" at a commit that your tree`,
	} {
		f.failure(f.work("echo 2 > a; "+script, publishing).Failure, engine.CodeScopeViolation, message)
		equal(t, f.everything(), before)
	}

	// An update moves lib back from where the user has it, and fills absent.
	f.sh("git -C lib checkout -q v2")
	update := submodule + `update --init; test "$(cat lib/l absent/l)" = "$(echo 1; echo 1)"; echo 2 > a`
	equal(t, f.published(update), "a")
	equal(t, f.published("echo 3 > a; commit"), "a") // which stages the user's own bump
	equal(t, f.sh("cat lib/l; ls -A absent"), "2")
}

func TestHooksPathIsAllowedAndNotPublished(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty)
	equal(t, f.published(`mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_
		echo 2 > a`), "a")
	f.sh("! git config core.hooksPath")
}

func TestRepositoryMovesWhileARunIsPaused(t *testing.T) {
	t.Parallel()
	f := setUp(t, withSubmodules+"; git config my.setting 7; echo build > .gitignore")
	a := command("echo first >> a; echo built > build; echo first >> lib/l", "")
	const gate = `{"type": "human", "kind": "confirm", "prompt": "Go on?"}`
	c := command(`test -z "$(git log 2>&1 > /dev/null)$(git -C lib log 2>&1 > /dev/null)"
		git config my.setting >> a; cat build >> a`, publishing)
	run := f.start(`"entry": "g", "nodes": {"g": {"type": "graph", "graph": {"schemaVersion": 2, "name": "inner",
		"entry": "a", "nodes": {"a": ` + a + `, "b": ` + gate + `, "c": ` + c + `},
		"edges": [{"from": "a", "to": "b"}, {"from": "b", "to": "c"}]}` + publishing + `}}`)
	equal(t, run.Status, engine.Interrupted)
	must(t, f.Tidy(t.Context(), run))

	f.sh("mv \"$PWD\" ../moved")
	f.root = filepath.Join(filepath.Dir(f.root), "moved")
	f.restart()
	with := engine.Resumption{Info: engine.Info{Dir: f.root}, Answers: []engine.Answer{{Value: state.Bool(true)}}}
	must(t, engine.Resume(t.Context(), run, with, f.options()))
	f.completed(run)
	equal(t, f.sh("cat a lib/l"), "1\nfirst\n7\nbuilt\n1\nfirst")
}

func TestConditionalIncludes(t *testing.T) {
	t.Parallel()
	f := setUp(t, dirty+`; printf '[user]\nemail = work@example.com\n[my "a.b"]\nv = 1\nv = "2 \\"#"\nflag\n' > ../work
		printf '[user]\nemail = home@example.com\n' > ../home; git config include.path "$PWD/../home"
		git config "includeIf.gitdir:$PWD/.path" "$PWD/../work"`)
	const look = "git config user.email; git config --get-all my.a.b.v; git config --bool my.a.b.flag"
	equal(t, f.sh(look), "work@example.com\n1\n2 \"#\ntrue")
	w := f.space("w", ir.Publish)
	equal(t, f.in(f.opened(w), look), f.sh(look))
	f.end(w, true)
}

func TestFiltersWithStateInGit(t *testing.T) {
	t.Parallel()
	for program, setup := range map[string]string{
		"git-crypt": `git-crypt init; echo 'data filter=git-crypt diff=git-crypt' > .gitattributes`,
		"git-lfs":   `git lfs install --local; git lfs track data`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(program); err != nil {
				lacks(t, program)
			}
			f := setUp(t, setup+"; echo old > data; commit; echo plain > data; commit")
			const look = "git checkout -q HEAD~ data; cat data; git checkout -q HEAD data; echo more >> data; git diff"
			before := f.everything()
			w := f.space("w", ir.Keep)
			inCopy := f.in(f.opened(w), look)
			equal(t, strings.Join(f.end(w, true).Get("paths").Texts(), " "), "data")
			equal(t, f.everything(), before)
			equal(t, inCopy, f.sh(look))
		})
	}
}
