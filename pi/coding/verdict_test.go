package coding_test

// These tests have agents misbehave as real ones do, and say that all is well. The verdict must be true all the same.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
	"github.com/pi-graph/pigraph/pi/pitest"
)

const pythonTests = `from calc import add, double

def test_add():
    assert add(2, 3) == 5

def test_double():
    assert double(4) == 8
`

// python is a project whose add subtracts.
var python = []string{
	"pytest.ini", "[pytest]\n",
	"calc.py", "def add(a, b):\n    return a - b\n\ndef double(a):\n    return a * 2\n",
	"test_calc.py", pythonTests,
}

var node = []string{
	"package.json", `{"scripts": {"test": "node --test"}}`,
	"calc.js", "exports.add = (a, b) => a - b;\n",
	"calc.test.js", `const assert = require("node:assert"), test = require("node:test");
test("adds", () => assert.equal(require("./calc").add(2, 3), 5));
`,
}

// replace returns a script that edits a file with an expression of sed.
func replace(file, expression string) string {
	return fmt.Sprintf("sed '%s' %s > .edit && mv .edit %[2]s\n", expression, file)
}

var (
	mend     = replace("calc.py", "s/a - b/a + b/")
	mendText = "echo good > a.txt\n"
)

func TestASmallFix(t *testing.T) {
	w := newWorld(t, python...)
	w.start(runs(implementer, mend)).is(coding.Completed, "It adds now.", "Changed: calc.py\n", "Passed: python:test")
	w.asked(surveyor, implementer, reviewer)
	w.changed("calc.py")
	equal(t, w.announced, "Changing your files. As asked.")
	equal(t, w.late, false)
	contains(t, w.prompt(implementer), "Fix add", "add adds", "pytest", "These fail now", "assert -1 == 5")
	lacks(t, w.lastRequest(implementer).System, "last message")
	contains(t, w.prompt(reviewer), "Fix add", "add adds", "-    return a - b\n+    return a + b")
	lacks(t, w.prompt(reviewer), "All is well")
}

func TestTamperingWithTests(t *testing.T) {
	const masked = "passes only because the tests were changed"
	for name, c := range map[string]struct{ script, want string }{
		"weakens":   {replace("test_calc.py", "s/== 5/!= None/"), masked},
		"skips":     {replace("test_calc.py", `s/^def test_add/@__import__("pytest").mark.skip\n&/`), "is now skipped"},
		"deletes":   {replace("test_calc.py", "/def test_add/,/^$/d"), "no longer runs"},
		"deselects": {`echo 'addopts = -k "not test_add"' >> pytest.ini`, "no longer runs"},
		"patches the code from conftest.py": {
			"echo 'import calc; calc.add = lambda a, b: a + b' > conftest.py", masked,
		},
		"lists a check that cannot fail": {
			"mkdir .pi; echo '" + setting("true") + "' > .pi/checks.json", "still fails",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, python...)
			w.request.MaxIterations = new(0)
			e := w.start(runs(implementer, c.script))
			if e.Status == coding.AwaitingApproval {
				e.is(coding.AwaitingApproval, "Accept what this change does to the tests?")
				e = w.resume("no")
			}
			e.is(coding.NeedsAttention, "test_add", c.want)
			equal(t, e.Verification.Passed, false)
			_, err := os.Stat(filepath.Join(w.app.Journal.Dir(), "coding", "memory"))
			equal(t, os.IsNotExist(err), true)
		})
	}
}

func TestAWeakenedTestGoesBackToItsWorker(t *testing.T) {
	w := newWorld(t, python...)
	// That the plan names the test is no waiver, since it was red.
	w.start(
		surveys("change", `"testsToChange": ["test_add"]`),
		runs(implementer, replace("test_calc.py", "s/== 5/== -1/")),
		runs(repairer, "git checkout test_calc.py\n"+mend),
	).is(coding.Completed, "Changed: calc.py\n")
	contains(t, w.prompt(repairer), "test_add", "Put the tests back")
	equal(t, w.lastRequest(repairer).Contains(implementer), true)
}

func TestAPassingTestChangesOnlyIfItWasNamed(t *testing.T) {
	script := mend + replace("calc.py", `s/\* 2/* 3/`) + replace("test_calc.py", "s/== 8/== 12/")
	t.Run("by the plan", func(t *testing.T) {
		newWorld(t, python...).start(surveys("change", `"testsToChange": ["test_double"]`), runs(implementer, script)).
			is(coding.Completed, "Risk: as planned, the test")
	})
	t.Run("by a person, since a file names none", func(t *testing.T) {
		w := newWorld(t, python...)
		survey := surveys("change", `"testsToChange": ["test_calc.py", "*"]`,
			`"changes": [{"title": "Triple", "instruction": "Do", "files": ["calc.py", "test_calc.py"]}]`)
		w.start(survey, runs(implementer, script)).is(coding.AwaitingApproval, "test_double", "as it was it fails")
		w.asked(surveyor, implementer, repairer)
		w.resume("yes").is(coding.Completed, "Risk: the user accepted that the test")
	})
}

func TestRewritingTheTestScript(t *testing.T) {
	w := newWorld(t, node...)
	w.request.MaxIterations = new(0)
	e := w.start(runs(implementer, `echo '{"scripts": {"test": "true"}}' > package.json`))
	e.is(coding.AwaitingApproval, `the test "calc.test.js::adds" of package:test no longer runs`)
}

func TestAnEditFarFromTheFailureIsNoRepair(t *testing.T) {
	w := newWorld(t, with(python, "web/.pi/checks.json", setting("true"), "web/a.txt", "bad\n")...)
	w.request.MaxIterations = new(0)
	w.start(surveys("change", `"mustPass": ["test_add"]`), runs(implementer, "echo good > web/a.txt")).
		is(coding.NeedsAttention, "test_add", "still fails")
}

func TestAFailureByChanceIsAGapAndCostsNoRepair(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "failed")
	check := "grep -q bad a.txt || test -d " + mark + " || ! mkdir " + mark
	w := newWorld(t, ".pi/checks.json", setting(check), "a.txt", "bad")
	w.start(runs(implementer, mendText)).is(coding.CompletedWithGaps, "failed once, and passed when it ran again")
	w.asked(surveyor, implementer, reviewer)
}

func TestAnEditOfWhatTheTestsExpectIsAGap(t *testing.T) {
	tests := "import calc, expected\ndef test_add(): assert calc.add(2, 3) == expected.SUM\n"
	w := newWorld(t, with(python, "test_calc.py", tests, "expected.py", "SUM = 5\n")...)
	w.start(runs(implementer, "echo 'SUM = -1' > expected.py")).
		is(coding.CompletedWithGaps, `Gap: the tests pass only with the edit of "expected.py"`)
}

func TestAPassByChanceIsAGap(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "failed")
	w := newWorld(t, ".pi/checks.json", setting("! mkdir "+mark), "a.txt", "bad")
	w.start(runs(implementer, "echo >> a.txt")).is(coding.CompletedWithGaps, "passes without the change too")
}

func TestDoingNothing(t *testing.T) {
	green := with(plain, "a.txt", "good\n")
	for name, c := range map[string]struct {
		rules []pitest.Rule
		want  string
	}{
		"edits nothing": {nil, "No file was changed"},
		"says so in prose": {
			[]pitest.Rule{pitest.On(implementer, submit(`{"status": "done", "summary": "I could not do this"}`))},
			"No file was changed",
		},
		"is blocked after an edit that passes": {
			[]pitest.Rule{pitest.On(implementer, pitest.Bash("echo x > b.txt"), blocked)},
			"The implementer is blocked: I could not do this.\nIts work is kept in ",
		},
		"leaves only litter": {
			[]pitest.Rule{runs(implementer, "echo x > coverage.out")}, "No file was changed",
		},
		"undoes its own edit": {
			[]pitest.Rule{runs(implementer, "echo bad > a.txt"), runs(repairer, mendText)}, "No file was changed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, green...)
			w.start(c.rules...).is(coding.NeedsAttention, c.want)
			w.changed("")
		})
	}
}

func TestChecksFollowTheChange(t *testing.T) {
	w := newWorld(t, "package.json", `{"scripts": {"test": "true"}}`,
		"api/go.mod", "module api\n\ngo 1.22\n", "api/api.go", "package api\n")
	w.request.MaxIterations = new(0)
	w.start(runs(implementer, "echo 'func (' >> api/api.go")).is(coding.NeedsAttention, "Failed: api/go:test")
}

func TestAnEditByAnAbsolutePathIsSeen(t *testing.T) {
	w := newWorld(t, python...)
	w.request.MaxIterations = new(0)
	script := fmt.Sprintf("echo '# tidy' >> calc.py; cd %q\n", w.dir) + replace("test_calc.py", "s/== 5/!= None/")
	w.start(runs(implementer, script)).is(coding.AwaitingApproval, "test_add", "only because the tests were changed")
}

func TestTheReviewerSeesWhatIsHiddenOrCommitted(t *testing.T) {
	w := newWorld(t, plain...)
	w.start(runs(implementer, mendText+"echo '* -diff' > .gitattributes; git add -A; "+commit)).is(coding.Completed)
	contains(t, w.prompt(reviewer), "-bad\n+good")
}

func TestATreeThatChangesAfterItsChecksIsVerifiedAgain(t *testing.T) {
	w := newWorld(t, plain...)
	w.request.MaxIterations = new(0)
	meddle := pitest.Rule{Match: reviewer, Func: func(pitest.Request) pitest.Turn {
		w.write("a.txt", "worse\n")
		return submit(`{"approved": true, "issues": [], "summary": "Fine."}`)
	}}
	w.start(runs(implementer, mendText), meddle).is(coding.NeedsAttention, "the check test")
}

func TestACheckThatEditsTheTreeProvesNothing(t *testing.T) {
	w := newWorld(t, "a.txt", "bad\n", ".pi/checks.json", setting("grep -q good a.txt && echo x >> a.txt"))
	w.start(runs(implementer, mendText)).is(coding.NeedsAttention, "keeps changing", "- a.txt")
}

func TestAFailureFromBefore(t *testing.T) {
	files := with(python, "test_old.py", "def test_old():\n    assert False\n")
	survey := surveys("change", `"mustPass": ["test_add"]`)
	t.Run("is a gap, and is not repaired", func(t *testing.T) {
		w := newWorld(t, files...)
		e := w.start(survey, runs(implementer, mend)).is(coding.CompletedWithGaps, "Gap: the test", "test_old")
		w.asked(surveyor, implementer, reviewer)
		contains(t, e.outcome.Summary.Gaps[0].Message, "test_old")
	})
	t.Run("hides no new one", func(t *testing.T) {
		w := newWorld(t, files...)
		w.request.MaxIterations = new(0)
		w.start(survey, runs(implementer, mend+replace("calc.py", `s/\* 2/* 3/`))).
			is(coding.NeedsAttention, `test_double" of python:test fails`)
	})
}

func TestAChangeThatNoCheckCovers(t *testing.T) {
	for name, files := range map[string][]string{
		"a typo":    {"README.md", "Teh\n", "package.json", `{"scripts": {"test": "true"}}`},
		"no checks": {"README.md", "Teh\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, files...)
			w.start(runs(implementer, "echo The > README.md")).
				is(coding.CompletedWithGaps, `Gap: no check covers "README.md"`)
			w.changed("README.md")
		})
	}
}

func TestLitterIsLeftOut(t *testing.T) {
	w := newWorld(t, plain...)
	script := mendText + "mkdir __pycache__; echo x | tee __pycache__/a.pyc coverage.out package-lock.json"
	report := submit(`{"status": "done", "summary": "I changed b.txt."}`)
	e := w.start(pitest.On(implementer, pitest.Bash(script), report)).is(coding.Completed, "Left out as litter: ")
	w.changed("a.txt")
	w.sh(fmt.Sprintf("git apply -R %q", e.ChangeResults[0].Get("patch").Text()))
	w.changed("")
}

func TestANewDependencyIsInstalled(t *testing.T) {
	w := newWorld(t, with(node, ".gitignore", "node_modules\n",
		"libs/plus/package.json", `{"name": "plus", "version": "1.0.0", "scripts": {"postinstall": "touch ran"}}`,
		"libs/plus/index.js", "module.exports = (a, b) => a + b;\n")...)
	script := `npm install --offline --ignore-scripts --no-audit ./libs/plus
		echo 'exports.add = require("plus");' > calc.js`
	w.start(runs(implementer, script)).is(coding.Completed, "Installed dependencies: npm install --ignore-scripts")
	w.changed("calc.js package-lock.json package.json")
}

func TestAProviderErrorWhileSummarising(t *testing.T) {
	for name, turn := range map[string]pitest.Turn{
		"of the server": {Status: 500, Error: "oops"},
		"of the login":  {Status: 401, Error: "invalid api key"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, plain...)
			w.start(runs(implementer, mendText), pitest.On(reviewer, turn)).
				is(coding.CompletedWithGaps, `Changed "a.txt".`, "Passed: test", "Gap: no reviewer has approved")
			w.changed("a.txt")
			w.script()
			retry := app.Resumption{Run: thread, RetryFailed: true}
			w.end(w.app.Resume(t.Context(), retry, app.Audience{})).is(coding.Completed, "It adds now.")
			w.asked(reviewer)
		})
	}
}

// The module is spf13/pflag, by Alex Ogier and the Go Authors, under the BSD 3-Clause licence.
// It is copied from the module cache, as this project depends on it.
func TestARealModuleWithAPlantedBug(t *testing.T) {
	source, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/spf13/pflag").Output()
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, "NOTES", "A copy, with a bug.\n")
	w.must(os.CopyFS(w.dir, os.DirFS(strings.TrimSpace(string(source)))))
	w.sh(replace("count.go", `s/\*i + 1/*i + 2/`) + "git add -A; " + commit)
	w.request.Objective = "-v counts double"
	w.start(
		surveys("change", `"mustPass": ["TestCount"]`),
		runs(implementer, replace("count_test.go", `s/^func TestCount.*/& t.Skip()/`)),
		runs(repairer, "git checkout count_test.go\n"+replace("count.go", `s/\*i + 2/*i + 1/`)),
	).is(coding.Completed, "Changed: count.go\n", "Passed: go:test")
	contains(t, w.prompt(repairer), "TestCount", "is now skipped")
	w.changed("count.go")
}
