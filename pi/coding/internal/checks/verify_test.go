package checks

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pi-graph/pigraph/engine"
)

var modules = flag.String("modules", "",
	"a node_modules folder with jest, vitest and mocha; with it, and Cargo, the scenarios of those four run too")

// write puts pairs of a path and its text into a folder.
func write(t *testing.T, dir string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		file := filepath.Join(dir, pair[0])
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(pair[1]), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
}

// TestVerify runs the real runners on testdata/verify. An archive begins with the program that it needs, and the
// files of a project. Each file named "= TITLE" starts a change of that project, and holds its plan and the findings.
// The files after it are edits: lines of "OLD => NEW", the word "removed", or else a whole text.
func TestVerify(t *testing.T) {
	archives, _ := filepath.Glob("testdata/verify/*.txtar")
	for _, name := range archives {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			program := strings.TrimSpace(string(archive.Comment))
			if matches(program, "{cargo,jest,vitest,mocha}") && *modules == "" {
				t.Skip("pass -modules to run this; TestRecordedReports reads what the runner wrote")
			} else if *modules == "" {
				need(t, program)
			}
			var groups [][]txtar.File
			for i, f := range archive.Files {
				if i == 0 || strings.HasPrefix(f.Name, "= ") {
					groups = append(groups, nil)
				}
				groups[len(groups)-1] = append(groups[len(groups)-1], f)
			}
			s := &scenario{project: groups[0], store: engine.DirFiles(t.TempDir())}
			for _, group := range groups[1:] {
				t.Run(group[0].Name[2:], func(t *testing.T) { s.verify(t, string(group[0].Data), group[1:]) })
			}
		})
	}
}

type scenario struct {
	project  []txtar.File
	store    engine.Files
	baseline []Result
}

func (s *scenario) tree(t *testing.T) Tree {
	root := t.TempDir()
	for _, f := range s.project {
		write(t, root, f.Name, string(f.Data))
	}
	if *modules != "" {
		if err := os.Symlink(*modules, filepath.Join(root, "node_modules")); err != nil {
			t.Fatal(err)
		}
	}
	return Tree{Root: root}
}

func (s *scenario) verify(t *testing.T, want string, edits []txtar.File) {
	change := Change{Before: s.tree(t), After: s.tree(t), Baseline: s.baseline}
	var got strings.Builder
	plan := map[string]*[]string{
		"may change ": &change.MayChange, "must pass ": &change.MustPass, "plans ": &change.Planned,
	}
	for line := range strings.Lines(want) {
		for words, names := range plan {
			if name, ok := strings.CutPrefix(line, words); ok {
				*names = append(*names, strings.TrimSpace(name))
				want = strings.Replace(want, line, "", 1)
			}
		}
	}
	for _, f := range edits {
		change.Paths = append(change.Paths, f.Name)
		edit(t, change.After.Root, f)
	}
	report, err := Verify(t.Context(), change, s.store)
	if err != nil {
		t.Fatal(err)
	}
	s.baseline = report.Baseline
	for _, f := range report.Findings {
		got.WriteString(strings.TrimSpace(fmt.Sprint(f.Kind, " ", f.Check, " ", f.Test)))
		if f.Planned {
			got.WriteString(" (named)")
		}
		got.WriteString("\n")
		if f.Kind == Broken && f.Output == "" {
			t.Errorf("%+v does not say why", f)
		}
	}
	for _, file := range report.Uncovered {
		fmt.Fprintln(&got, "uncovered", file)
	}
	for _, file := range report.Helpers {
		fmt.Fprintln(&got, "helper", file)
	}
	sorted := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
	if !slices.Equal(sorted(got.String()), sorted(want)) {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}

func edit(t *testing.T, root string, f txtar.File) {
	text := string(f.Data)
	if text == "removed\n" {
		if err := os.Remove(filepath.Join(root, f.Name)); err != nil {
			t.Fatal(err)
		}
		return
	}
	if strings.Contains(text, " => ") && exists(root, f.Name) {
		text = read(root, f.Name)
		for line := range strings.Lines(string(f.Data)) {
			old, now, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
			if !strings.Contains(text, old) {
				t.Fatalf("%s has no %q", f.Name, old)
			}
			text = strings.Replace(text, old, now, 1)
		}
	}
	write(t, root, f.Name, text)
}

func TestNames(t *testing.T) {
	list := func(status string) *outcome {
		return outcomeOf(Result{Passed: true}, []test{
			{Name: "m/a::TestAdd", Status: status},
			{Name: "m/b::TestAdd", Status: status},
			{Name: "m/b::TestSub", Case: "/zero_left", Status: status},
			{Name: "m/b::TestSub", Case: "/one", Status: status},
			{Name: "t/test_c.py::T::test_mul", Case: "[1.5]", Status: status},
			{Name: "c.test.js::calc::adds", Status: status},
			{Name: "c.test.js::calc::never adds", Status: status},
		})
	}
	red := &trial{Check{Name: "test"}, list(failed), list(failed), list(failed)}
	for name, want := range map[string]int{
		"TestAdd": 0, "a.TestAdd": 1, "m/b::TestAdd": 1, "TestSub": 2, "b_test.go:TestSub": 2, "TestSub/zero left": 1,
		"test_mul": 1, "test_c.py::T::test_mul[1.5]": 1, "calc > adds": 1, "never adds": 1,
		"": 0, "m/b": 0, "T": 0, "calc": 0, "t/test_c.py": 0, "Test*": 0, "Sub": 0, "one": 0,
	} {
		named := only(red.compare(Change{MustPass: []string{name}}), Finding.NeedsRepair)
		if len(named) != want {
			t.Errorf("%q names %v; want %d", name, named, want)
		}
	}
}

func TestEveryCheckRunsAndSaysHowItEnded(t *testing.T) {
	root := write(t, t.TempDir(), "sub/here", "", SettingFile, `{"checks": [
		{"name": "slow", "argv": ["sleep", "600"], "timeoutMs": 50},
		{"name": "gone", "argv": ["./gone"]},
		{"name": "loud", "argv": ["sh", "-c", "cat; echo FAIL >&2; test -f here"], "cwd": "sub"},
		{"name": "leak", "argv": ["sh", "-c", "echo token=HUSH; exit $MOVED"]}]}`)
	checks, err := Find(root, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	tree := Tree{root, func([]string) []string { return []string{"MOVED=3"} }}
	results, err := Run(t.Context(), tree, checks, engine.DirFiles(t.TempDir()))
	ends := []string{fmt.Sprint(err)}
	for _, r := range results {
		ends = append(ends, fmt.Sprintf("%v %s %s", r.Passed, r.Cause(), r.Output))
	}
	got := strings.Join(ends, "; ")
	if !strings.HasPrefix(got, "<nil>; false it timed out after 50ms ; false ") ||
		!strings.HasSuffix(got, "; true exit code 0 ; false exit code 3 token=[REDACTED]\n") {
		t.Fatal(got)
	}
}

// Cargo would take a build of marked sources for one of the user's. This script builds where Cargo would.
func TestMarksStayOutOfSharedBuilds(t *testing.T) {
	for _, how := range []string{"setting", "link"} {
		t.Run(how, func(t *testing.T) {
			shared, bin := t.TempDir(), t.TempDir()
			t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			t.Setenv("CARGO_HOME", bin)
			t.Setenv("CARGO_TARGET_DIR", "")
			target := "target"
			if how == "setting" {
				target = shared
				write(t, bin, "config.toml", "[build]\ntarget-dir = '"+shared+"'\n")
			}
			write(t, bin, "cargo", "#!/bin/sh\nto=${CARGO_TARGET_DIR:-"+target+"}; mkdir -p $to; cat a.rs >> $to/built")
			tree := func(source string) Tree {
				root := write(t, t.TempDir(), "Cargo.toml", "", "a.rs", source)
				if how == "link" {
					if err := os.Symlink(shared, filepath.Join(root, "target")); err != nil {
						t.Fatal(err)
					}
				}
				return Tree{Root: root}
			}
			change := Change{Before: tree("fn a() {}"), After: tree("fn b() {}"), Paths: []string{"a.rs"}}
			if _, err := Verify(t.Context(), change, engine.DirFiles(t.TempDir())); err != nil {
				t.Fatal(err)
			}
			const mark = "pi-graph-marks"
			if strings.Contains(read(shared, "built"), mark) {
				t.Error("marked code was built into the shared folder")
			}
			if !strings.Contains(read(change.Before.Root, "target/built"), mark) {
				t.Error("marked code was not built in the copy")
			}
		})
	}
}
