package checks

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
)

func TestFind(t *testing.T) {
	t.Setenv("PATH", write(t, t.TempDir(), "pytest", ""))
	root := write(t, t.TempDir(), ".git", "", "yarn.lock", "",
		"package.json",
		"\uFEFF"+`{"scripts": {"lint:a": "l", "lint:fix": "l", "test": "t", "test:e2e": "t", "up": "u"}}`,
		"lib/deep/index.js", "",
		"api/go.mod", "module x/api", "api/a.go", "package a", "stray.go", "",
		"api/testdata/go.mod", "", "cli/go.mod", "replace x/api => ../api", "lone/go.mod", "module rapid",
		"ui/package.json",
		`{"packageManager": "pnpm@9", "scripts": {"build": "b", "test": "echo Error: no test specified"}}`,
		"bad/package.json", "{", "my crate/Cargo.toml", "",
		"py1/requirements.txt", "", "py1/test_a.py", "", "py1/docs/requirements.txt", "",
		"py2/setup.py", "", "py2/tests/test_a.py", "", "py2/.venv/bin/python", "",
		"py3/pytest.ini", "", "py3/a_test.py", "", "py3/uv.lock", "",
		"c/Makefile", "check := 1\r\nall test: x\r\n",
		"own/.pi/checks.json", `{"checks": [{"name": "ci", "argv": ["./ci"], "cwd": "in"}]}`, "own/sub/go.mod", "",
		"e1/.pi/checks.json", `{"checks": [{"name": "a", "run": "x"}]}`,
		"e2/.pi/checks.json", `{"checks": [{"name": "a", "argv": ["a"]}, {"name": "a", "argv": ["a"]}]}`,
		"e3/.pi/checks.json", `{"checks": [{"name": "a", "argv": ["a"], "cwd": ".."}]}`,
	)
	const top = "yarn run test; yarn run lint:a; "
	const api = "cd api && go test ./...; cd api && go vet ./...; cd cli && go test ./...; cd cli && go vet ./...; "
	for file, want := range map[string]string{
		".":                   top,
		"lib":                 top,
		"lib/deep/index.js":   top,
		"README.md":           top,
		"stray.go":            top,
		"./api/a.go":          api,
		"api/removed.go":      api,
		"api/testdata/go.mod": api,
		"api/testdata/in.txt": api,
		"ui/a.ts":             "cd ui && pnpm run build; " + top,
		"bad/package.json":    "cd bad && yarn run test; ",
		"my crate/Cargo.toml": "cd 'my crate' && cargo test; ",
		"py1/docs":            "cd py1 && pytest; ",
		"py1/used.py":         "cd py1 && pytest; ",
		"py2/setup.py":        "cd py2 && .venv/bin/python -m unittest discover -s tests; ",
		"py3/a_test.py":       "cd py3 && uv run python -m pytest; ",
		"c/main.c":            "cd c && make test; ",
		"own/sub/a.go":        "cd own/in && ./ci; ",
		"e1":                  "e1/.pi/checks.json: ",
		"e2":                  `e2/.pi/checks.json: two checks are named "a"`,
		"e3":                  "e3/.pi/checks.json: a cwd must",
	} {
		checks, err := Find(root, []string{file})
		var commands strings.Builder
		for _, c := range checks {
			commands.WriteString(c.String() + "; ")
		}
		got := commands.String()
		if err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %s (%v); want %s", file, got, err, want)
		}
	}
}

func TestLitter(t *testing.T) {
	root := write(t, t.TempDir(), "kept/coverage.out", "", "kept/yarn.lock", "")
	for paths, want := range map[string]string{
		"a.py x/__pycache__/a.pyc .pytest_cache/x coverage.out": "[x/__pycache__/a.pyc .pytest_cache/x coverage.out]",
		"a.js package-lock.json node_modules/x/package.json":    "[package-lock.json node_modules/x/package.json]",
		"a/package.json b/yarn.lock go.mod":                     "[b/yarn.lock]",
		"a/package.json package-lock.json go.sum":               "[]",
		"kept/coverage.out kept/yarn.lock testdata/c.out":       "[]",
		"coverage/report.py target/main.go htmlcov.go":          "[]",
	} {
		if got := fmt.Sprint(Litter(root, strings.Fields(paths))); got != want {
			t.Errorf("%s: %s; want %s", paths, got, want)
		}
	}
}

func TestInstallerIsTheProjects(t *testing.T) {
	for _, c := range [][]string{
		{"cd a && pnpm install", "a/package.json", "{}", "pnpm-lock.yaml", ""},
		{"yarn install --ignore-scripts", "package.json", `{"packageManager": "yarn@1"}`, "package-lock.json", ""},
		{"yarn install --mode=skip-build", "package.json", "{}", "yarn.lock", "", ".yarnrc.yml", ""},
		{"cd a && uv sync", "a/pyproject.toml", "", "uv.lock", ""},
		{".venv/bin/python -m pip install --only-binary=:all: -e .", "setup.py", "", ".venv/x", ""},
	} {
		root := write(t, t.TempDir(), append(c[1:], ".git", "")...)
		if got := fmt.Sprint(installing(root, c[1])); !strings.HasPrefix(got, "["+c[0]) {
			t.Errorf("%s; want %s", got, c[0])
		}
	}
}

func zipOf(t *testing.T, pairs ...string) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for i := 0; i < len(pairs); i += 2 {
		w, err := archive.Create(pairs[i])
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(w, pairs[i+1])
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func TestChecksPassOnlyOnceADependencyIsInstalled(t *testing.T) {
	shelf := write(t, t.TempDir(),
		"x.test/dep/@v/v1.0.0.mod", "module x.test/dep",
		"x.test/dep/@v/v1.0.0.info", `{"Version": "v1.0.0"}`,
		"x.test/dep/@v/v1.0.0.zip", zipOf(t, "x.test/dep@v1.0.0/dep.go", "package dep"),
		"dep-1-py3-none-any.whl", zipOf(t, "dep.py", "", "dep-1.dist-info/RECORD", "",
			"dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
			"dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"))
	for name, value := range map[string]string{
		"GOPROXY": "file://" + shelf, "GOSUMDB": "off", "GOMODCACHE": t.TempDir(), "GOFLAGS": "-modcacherw",
		"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": shelf, "PIP_DISABLE_PIP_VERSION_CHECK": "1",
		"npm_config_offline": "true",
	} {
		t.Setenv(name, value)
	}
	for program, files := range map[string][]string{
		"go":     {"go.mod", "module m\nrequire x.test/dep v1.0.0\n", "m.go", `package m; import _ "x.test/dep"`},
		"pytest": {"requirements.txt", "dep", "test_a.py", "import dep\ndef test(): pass"},
		"npm": {
			"package.json", `{"scripts": {"test": "node -r dep -e 0", "postinstall": "touch ran"},
				"dependencies": {"dep": "file:dep"}}`,
			"dep/package.json", `{"name": "dep", "version": "1.0.0"}`, "dep/index.js", "",
		},
	} {
		t.Run(program, func(t *testing.T) {
			need(t, program)
			tree := Tree{Root: write(t, t.TempDir(), append(files, ".git", "")...)}
			store := engine.DirFiles(t.TempDir())
			passes := func() bool {
				checks, _ := Find(tree.Root, files[:1])
				results, err := Run(t.Context(), tree, checks[:1], store)
				return err == nil && results[0].Passed
			}
			if passes() {
				t.Fatal("it passes without its dependency")
			}
			results, err := Install(t.Context(), tree, []string{files[0], files[2] + "~"}, store)
			if err != nil || !passes() {
				t.Fatalf("%+v, %v", results, err)
			}
			if left := namesIn(tree.Root, "{ran,package-lock.json}"); left != nil {
				t.Errorf("it left %s", left)
			}
			for _, made := range namesIn(tree.Root, "{.venv,node_modules}") {
				if !exists(tree.Root, filepath.Join(made, ".gitignore")) {
					t.Errorf("Git would list %s", made)
				}
			}
		})
	}
}

func TestOnlyTestsUse(t *testing.T) {
	root := write(t, t.TempDir(),
		"test_calc.py", "import calc, deep, expected\nopen('want.txt'), glob('golden/*'), open('rates.csv')",
		"calc.py", "from . import (\n deep,\n)\nopen('./rates.csv')\nd['expected'] = f(\n expected,\n)",
		"main.js", `require("./lib/a.js"); cases.length`, "test.js", `import "./cases"; import "./lib/a"`,
		"test/all.js", `import "../src"`, "src/index.js", "", "src/b.test.js", `import "./rows"`,
		"src/lib.rs", "mod used;\n#[cfg(test)]\nmod sums;",
		"a.go", "var X = Used", "used.go", "func Used()", "want.go", "const (\n\tWant = 1)", "a_test.go", "Used, Want")
	for file, want := range map[string]bool{
		"expected.py": true, "want.txt": true, "golden/one.out": true, "cases.js": true, "src/sums.rs": true,
		"want.go": true, "calc.py": false, "deep.py": false, "rates.csv": false, "unused.py": false,
		"lib/a.ts": false, "src/used.rs": false, "used.go": false, "src/index.js": false, "src/rows.js": true,
	} {
		if onlyTestsUse(root, file, "") != want {
			t.Errorf("%s: want %v", file, want)
		}
	}
	root = write(t, t.TempDir(), "sum.js", "", "test.js", `import "./sum"`, "package.json", "")
	if onlyTestsUse(root, "sum.js", "") {
		t.Error("the only source is taken for a helper")
	}
}
