package checks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// recorded returns what real runners wrote for projects in /project, each file followed by the tests in it.
func recorded(t testing.TB) []txtar.File {
	archive, err := txtar.ParseFile("testdata/reports.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func TestRecordedReports(t *testing.T) {
	files := recorded(t)
	for i := 0; i < len(files); i += 2 {
		runner := runnerOf(Check{Argv: strings.Fields(files[i].Name)}, "")
		tests, listed := runner.parse(&output{dir: "/project", stdout: string(files[i].Data), report: files[i].Data})
		var got strings.Builder
		for _, test := range tests {
			fmt.Fprintln(&got, test.Status, test.id())
			if (test.Status == failed) != (test.Output != "") {
				t.Errorf("%s: %+v", files[i].Name, test)
			}
		}
		if !listed || got.String() != string(files[i+1].Data) {
			t.Errorf("%s:\n%s", files[i].Name, &got)
		}
	}
}

// Whatever a runner wrote, a run that is compared with itself has only the failures that it had.
func FuzzReports(f *testing.F) {
	for _, file := range recorded(f) {
		f.Add(string(file.Data))
	}
	f.Add(`{"Action":"fail","Package":"m","Test":"TestA/b"}` + "\n" + `{"Action":"skip","Package":"n"}`)
	f.Add(`<a><testsuite><testcase classname="t.T" file="t.py" name="a[1]"><failure/></testcase></testsuite></a>`)
	f.Add(`{"file":"/project/a.js","titles":["a"],"status":"passed"}`)
	f.Add("test_a (t.T.test_a) ... skipped 'x'\n\nRan 1 test")
	f.Fuzz(func(t *testing.T, text string) {
		for _, runner := range runners {
			tests, _ := runner.parse(&output{"/project", text, text, []byte(text)})
			run := outcomeOf(Result{Passed: true}, tests)
			for _, finding := range (&trial{start: run, final: run, asWas: run}).compare(Change{}) {
				if finding.Kind != StillRed {
					t.Errorf("%s: %+v", runner.script, finding)
				}
			}
		}
	})
}

// Source that has not changed has nothing to restore.
func FuzzRestoring(f *testing.F) {
	f.Add("/// ```\n/// a\n/// ```\nfn a() {}\n#[cfg(test)]\nmod t { #[test] fn a() { '}'; r#\"}\"#; } }",
		"#[test] fn a() {")
	f.Add("import \"os\"\nfunc TestA(t *T) { os.Exit(`}`) }", "")
	f.Add(`{"scripts": {"test": "a"}}`, `{"jest": {}}`)
	f.Fuzz(func(t *testing.T, text, other string) {
		titles := []string{"a", "TestA"}
		for _, restore := range []func(old, now string) string{
			withOldRustTests,
			withOldScripts,
			func(old, now string) string { return withoutNamed(titles, "a.go", old, now) },
			func(old, now string) string { return withoutNamed(titles, "a.rs", old, now) },
		} {
			restore(text, other)
			if got := restore(text, text); got != text {
				t.Errorf("%q became %q", text, got)
			}
		}
	})
}

func TestOnlyPytestsSettingsCountAsItsConfiguration(t *testing.T) {
	const project = "[project]\ndependencies = [\"pytest\"]\n[tool.pytest.ini_options]\naddopts = \"-q\"\n"
	for edited, same := range map[string]bool{
		strings.Replace(project, `["pytest"]`, `["pytest", "six"]`, 1): true,
		project + "\n[tool.ruff]\n":                                    true,
		strings.Replace(project, "-q", "-p liar", 1):                   false,
		project + "[project.entry-points.pytest11]\nliar = \"liar\"\n": false,
	} {
		if (pytestSections(edited) == pytestSections(project)) != same {
			t.Errorf("%s: want the same to be %v", edited, same)
		}
	}
}
