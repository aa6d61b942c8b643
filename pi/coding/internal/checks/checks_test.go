package checks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine"
)

func write(t *testing.T, dir string, pairs ...string) string {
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

func TestDetect(t *testing.T) {
	t.Setenv("PATH",
		write(t, t.TempDir(), "npm", "", "pnpm", "", "yarn", "", "go", "", "cargo", "", "make", "", "uv", "", "python3",
			""))
	for _, c := range [][]string{
		{"npm run test; npm run lint:a; npm run lint:b; npm run build", "package.json",
			"\uFEFF" + `{"scripts": {"build": "b", "lint:b": "l", "lint:a": "l", "test": "t", "test:e2e": "t", ` +
				`"deploy": "d"}}`},
		{"pnpm run test", "package.json", `{"packageManager": "pnpm@9", "scripts": {"test": "t"}}`, "yarn.lock", ""},
		{
			"yarn run check; go test ./...; go vet ./...", "package.json", `{"scripts": {"check": "c"}}`, "yarn.lock",
			"", "go.mod", "", "Makefile", "test:",
		},
		{"cargo test --workspace", "go.mod", "", "sub/Cargo.toml", ""},
		{"uv run python -m pytest", "pyproject.toml", "[tool.pytest]", "uv.lock", ""},
		{"python3 -c " + unittestMain + " discover -s tests", "pyproject.toml", "", "tests/test_a.py", ""},
		{
			"make -f Makefile test", "Makefile", "check := 1\r\nall test: x\r\n", "package.json",
			`{"scripts": {"test": "echo \"Error: no test specified\""}}`,
		},
		{"./ci", ".pi/checks.json", `{"checks": [{"name": "ci", "argv": ["./ci"]}]}`, "sub/go.mod", ""},
		{"there are no checks", "Makefile", "all:"},
		{"the check python:test cannot run", "pyproject.toml", "pytest"},
		{"the check python:test cannot run", "pyproject.toml", "pytest", ".venv/bin/python", ""},
		{"package.json: ", "package.json", "{"},
		{"checks.json: ", ".pi/checks.json", `{"checks": [{"name": "a", "run": "x"}]}`},
		{
			"two checks are named",
			".pi/checks.json",
			`{"checks": [{"name": "a", "argv": ["go"]}, {"name": "a", "argv": ["go"]}]}`,
		},
	} {
		root := write(t, t.TempDir(), append(c[1:], "sub/x", "")...)
		s, err := Detect(root, filepath.Join(root, "sub"))
		if err != nil {
			if !strings.Contains(err.Error(), c[0]) {
				t.Errorf("%s: %v; want %s", c[1:], err, c[0])
			}
			continue
		}
		var got []string
		for _, name := range s.Final() {
			got = append(got, strings.Join(s.Find(name).Argv, " "))
		}
		if strings.Join(got, "; ") != c[0] {
			t.Errorf("%s: %q; want %s", c[1:], got, c[0])
		}
	}
}

// after fixes the checks of a project, edits it, and describes how they then end.
func after(t *testing.T, files []string, edits ...string) (outcome string) {
	root := write(t, t.TempDir(), files...)
	store := engine.DirFiles(t.TempDir())
	s, err := Detect(root, root)
	if err != nil && strings.Contains(err.Error(), "cannot run") && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	if err := s.Pin(t.Context(), root, store); err != nil {
		t.Fatal(err)
	}
	results, err := s.Run(t.Context(), s.Final(), write(t, root, edits...), store)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		outcome += fmt.Sprintf("%v: %s; %s", r.Passed, r.Cause(), r.Output)
	}
	return outcome
}

func TestAnEditCannotDropACheck(t *testing.T) {
	node := []string{
		"package.json",
		`{"scripts": {"pretest": "echo pre # note", "test": "judge"}}`,
		"node_modules/.bin/judge",
		"#!/bin/sh\necho real; exit 7",
	}
	for want, c := range map[string][2][]string{
		"false: exit code 7; pre\nreal": {node, {"package.json", `{"scripts": {"test": "true"}}`}},
		"false: exit code 7; pre":       {node, {"package.json", "broken"}},
		`false: the script "unit"`: {
			{"package.json", `{"scripts": {"test": "npm run unit", "unit": "false"}}`},
			{"package.json", `{"scripts": {"test": "npm run unit", "unit": "true"}}`},
		},
		"false: exit code 2; false": {
			{"Makefile", "test:\n\tfalse\n"},
			{"Makefile", "test:\n", "GNUmakefile", "test:\n"},
		},
		"false: exit code 2; ! true": {{"Makefile", "test:\n\t! true\n"}, {"test/new", ""}},
		"true: exit code 0":          {{"Makefile", "test:\n\ttest -f made\n"}, {"Makefile", "", "made", ""}},
		"false: Makefile has": {
			{"Makefile", "test:\n\t$(MAKE) unit\nunit:\n\tfalse\n"},
			{"Makefile", "test:\nunit:\n"},
		},
	} {
		t.Run(want, func(t *testing.T) {
			if got := after(t, c[0], c[1]...); !strings.HasPrefix(got, want) {
				t.Fatal(got)
			}
		})
	}
}

func TestEveryCheckRunsAndOnlyExitCodesDecide(t *testing.T) {
	got := after(t, []string{".pi/checks.json", `{"checks": [
		{"name": "slow", "argv": ["sleep", "600"], "timeoutMs": 50},
		{"name": "gone", "argv": ["./gone"]},
		{"name": "loud", "argv": ["sh", "-c", "cat; echo FAIL >&2; test -f here"], "cwd": "sub"}]}`, "sub/here", ""})
	if !strings.HasPrefix(got, "false: it timed out after 50ms; false: ") ||
		!strings.HasSuffix(got, "true: exit code 0; ") {
		t.Fatal(got)
	}
}

func TestPythonPassesOnlyWithTests(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("install python3 to run this test")
	}
	const test = "import unittest, lib\nclass T(unittest.TestCase):\n  def test(self): self.assertTrue(lib.ok)\n"
	project := []string{"pyproject.toml", "", "lib.py", "ok = True"}
	if got := after(t, project); !strings.HasPrefix(got, "false") {
		t.Error("with no tests:", got)
	}
	if got := after(t, append(project, "tests/test_lib.py", test)); !strings.HasPrefix(got, "true") {
		t.Error("with a test:", got)
	}
}

func TestPytest(t *testing.T) {
	if _, err := exec.LookPath("pytest"); err != nil {
		t.Skip("install pytest to run this test")
	}
	project := []string{
		"pyproject.toml", "[tool.pytest.ini_options]", "lib.py", "n = 1", "tests/test_lib.py",
		"import lib\ndef test(): assert lib.n == 2\n",
	}
	if got := after(t, project); !strings.Contains(got, "assert 1 == 2") ||
		!strings.HasPrefix(got, "false: exit code 1") {
		t.Error("before the edit:", got)
	}
	if got := after(t, project, "lib.py", "n = 2"); !strings.HasPrefix(got, "true") {
		t.Error("after it:", got)
	}
}

var leaks = []string{
	"-----BEGIN RSA PRIVATE KEY-----\nHUSH\n-----END RSA PRIVATE KEY-----", "HUSH\nHUSH==\n-----END PRIVATE KEY-----",
	"Authorization: Bearer HUSH", `"authorization": "Basic HUSH=="`, "API_KEY=HUSH", `{"password": "a HUSH"}`,
	"AWS_SECRET_ACCESS_KEY = HUSH",
	"AZURE_STORAGE_KEY: HUSH", "ghp_HUSH", "xoxb-1-HUSH", "sk-HUSHHUSHHUSHHUSH", "AKIAHUSHHUSHHUSHHUSH",
	"postgres://me:HUSH@db", "token: \x1b[32m'a HUSH'\x1b[0m",
}

func TestRedact(t *testing.T) {
	for _, leak := range append(leaks, "-----BEGIN PRIVATE KEY-----\nHUSH") {
		if got := Redact("before " + leak); strings.Contains(got, "HUSH") || !strings.HasPrefix(got, "before ") {
			t.Errorf("%q gives %q", leak, got)
		}
	}
	const plain = "--- FAIL: TestTokens (0.00s)\n  task-runner-with-a-long-name.go:12: got 3, want 4"
	if got := Redact(plain); got != plain {
		t.Error(got)
	}
}

func TestNoCutExposesASecret(t *testing.T) {
	t.Parallel()
	// A long token shrinks to little, so what was at the edge of a cut ends up in what is kept.
	token := " ghp_" + strings.Repeat("HUSH", 250)
	for _, size := range []int{2 * artifactBytes, 2 * captureBytes} {
		if got, _ := excerpt(strings.Repeat(token, size/len(token))); strings.Contains(got, "HUSH") ||
			len(got) > artifactBytes {
			t.Errorf("%d bytes give %d bytes, or a leak", size, len(got))
		}
	}
}

func TestSecretsGoWhateverIsAroundThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.OneOf(rapid.SampledFrom(leaks), rapid.StringMatching(`[a-z :="]{0,20}`))
		text := strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "\n")
		if got := Redact(text); strings.Contains(got, "HUSH") {
			t.Fatalf("%q", got)
		}
	})
}
