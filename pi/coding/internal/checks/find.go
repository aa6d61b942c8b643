// Package checks is the host's evidence about a change. It finds the checks that cover the changed files, runs
// them, and compares them test by test with how they ended before. It reports facts, and leaves policy to its caller.
//
// All paths are relative to the root of the repository.
package checks

// This file finds the checks that a folder defines.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/kballard/go-shellquote"

	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// SettingFile is where a project lists its checks.
const SettingFile = ".pi/checks.json"

// A Check is one command. It passes only by exiting with 0. Only those that [Find] returns can be run.
type Check struct {
	Name      string   `json:"name"` // unique in the repository: "go:test" at its root, "api/go:test" below
	Dir       string   `json:"cwd"`
	Argv      []string `json:"argv"`
	TimeoutMs int      `json:"timeoutMs,omitzero"`

	language   *language // nil if the command could check anything
	definition string    // the file in which the project says what the command does, if it does
	static     bool      // it runs no tests
	added      bool      // the change brought it
	env        []string
}

// String returns the command as one would type it at the root of the repository.
func (c Check) String() string {
	if c.Dir == "." {
		return shellquote.Join(c.Argv...)
	}
	return shellquote.Join("cd", c.Dir) + " && " + shellquote.Join(c.Argv...)
}

// checksIn returns the checks of the project in a folder. A Makefile counts only if nothing else gives any.
func checksIn(root, dir string) (checks []Check) {
	folder := filepath.Join(root, dir)
	for _, l := range languages {
		if !l.isProject(folder) {
			continue
		}
		for _, c := range l.checks(folder) {
			c.language = l
			checks = append(checks, c)
		}
	}
	if len(checks) == 0 {
		checks = makeChecks(folder)
	}
	return placed(checks, dir)
}

// placed makes the names and paths of a folder's checks relative to the root.
func placed(checks []Check, dir string) []Check {
	for i := range checks {
		c := &checks[i]
		c.Name = strings.TrimPrefix(dir+"/"+c.Name, "./")
		c.Dir = path.Join(dir, c.Dir)
		if c.definition != "" {
			c.definition = path.Join(dir, c.definition)
		}
	}
	return checks
}

const settingSchema = `{
	"type": "object", "required": ["checks"], "additionalProperties": false,
	"properties": {"checks": {"type": "array", "minItems": 1, "maxItems": 64, "items": {
		"type": "object", "required": ["name", "argv"], "additionalProperties": false,
		"properties": {
			"name": {"type": "string", "minLength": 1, "maxLength": 200},
			"argv": {"type": "array", "minItems": 1, "items": {"type": "string"}},
			"cwd": {"type": "string"},
			"timeoutMs": {"type": "integer", "minimum": 1, "maximum": 86400000}
		}
	}}}
}`

// listedIn returns the checks of a folder's [SettingFile], if it has one.
func listedIn(root, dir string) (checks []Check, err error) {
	file := path.Join(dir, SettingFile)
	if !exists(root, file) {
		return nil, nil
	}
	doc, err := state.Parse([]byte(read(root, file)))
	if err == nil {
		err = cmp.Or(ir.NewSchema(state.MustParse(settingSchema)).Validate(doc), doc.Get("checks").Decode(&checks))
	}
	for i, c := range checks {
		checks[i].definition = SettingFile
		if has(checks[:i], c.Name) {
			err = fmt.Errorf("two checks are named %q", c.Name)
		}
		if c.Dir != "" && !filepath.IsLocal(c.Dir) {
			err = errors.New("a cwd must be a relative path inside the project")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return placed(checks, dir), nil
}

func has(checks []Check, name string) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return c.Name == name })
}

func goChecks(string) []Check {
	return []Check{
		{Name: "go:test", Argv: []string{"go", "test", "./..."}},
		{Name: "go:vet", Argv: []string{"go", "vet", "./..."}, static: true},
	}
}

func cargoChecks(string) []Check {
	return []Check{{Name: "cargo:test", Argv: []string{"cargo", "test"}}}
}

// tolerant reads JSON as package managers do.
var tolerant = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

type packageJSON struct {
	Name           string            `json:"name"`
	Scripts        map[string]string `json:"scripts"`
	PackageManager string            `json:"packageManager"`
}

func readPackage(folder string) (p packageJSON) {
	if json.Unmarshal([]byte(read(folder, "package.json")), &p, tolerant) != nil {
		p.Scripts = map[string]string{"test": "unknown"} // the manager will say what is wrong with the file
	}
	return p
}

// nodeManager returns the package manager of a folder, or of the workspace that it is in.
func nodeManager(folder string) string {
	for ; ; folder = filepath.Dir(folder) {
		declared, _, _ := strings.Cut(readPackage(folder).PackageManager, "@")
		for _, i := range installers {
			if i.language == node && (declared == i.argv[0] || declared == "" && i.marks(folder)) {
				return i.argv[0]
			}
		}
		if exists(folder, ".git") || folder == filepath.Dir(folder) {
			return "npm"
		}
	}
}

func nodeChecks(folder string) (checks []Check) {
	scripts := readPackage(folder).Scripts
	maps.DeleteFunc(scripts, func(name, script string) bool {
		// An empty script cannot fail, the one that npm init writes cannot pass, and some never end or edit files.
		return strings.TrimSpace(script) == "" || strings.Contains(script, "Error: no test specified") ||
			matches(name, "*:{watch,dev,ui,debug,fix,update}")
	})
	manager := nodeManager(folder)
	for _, family := range []string{"test", "check", "lint", "build"} {
		for _, name := range slices.Sorted(maps.Keys(scripts)) {
			if name == family || scripts[family] == "" && strings.HasPrefix(name, family+":") {
				checks = append(checks, Check{
					Name:       "package:" + name,
					Argv:       []string{manager, "run", name},
					definition: "package.json",
					static:     family != "test",
				})
			}
		}
	}
	return checks
}

const pythonTests = "**/{test*,*_test}.py"

func pythonChecks(folder string) []Check {
	tests := only(filesUnder(folder, "."), func(file string) bool { return matches(file, pythonTests) })
	if len(tests) == 0 || matches(filepath.Base(folder), "{test,tests}") {
		return nil // a requirements.txt can be anywhere
	}
	wanted := exists(folder, "pytest.ini") || exists(folder, "conftest.py") ||
		strings.Contains(readAll(folder, pythonManifests), "pytest")
	_, missing := command.LookPath("pytest", folder, os.Environ())
	var argv []string
	switch {
	case exists(folder, ".venv/bin/pytest"):
		argv = []string{".venv/bin/pytest"}
	case exists(folder, "uv.lock"):
		argv = []string{"uv", "run", "python"}
	case exists(folder, "poetry.lock"):
		argv = []string{"poetry", "run", "python"}
	case exists(folder, ".venv/bin/python") && !wanted &&
		!strings.Contains(read(folder, ".venv/pyvenv.cfg"), "include-system-site-packages = true"):
		argv = []string{".venv/bin/python"}
	case wanted || missing == nil:
		argv = []string{"pytest"}
	default:
		argv = []string{"python3"}
	}
	switch {
	case path.Base(argv[0]) == "pytest":
	case wanted:
		argv = append(argv, "-m", "pytest")
	case exists(folder, "tests") && !exists(folder, "tests/__init__.py"):
		argv = append(argv, "-m", "unittest", "discover", "-s", "tests")
	default:
		argv = append(argv, "-m", "unittest", "discover")
	}
	return []Check{{Name: "python:test", Argv: argv}}
}

func makeChecks(folder string) (checks []Check) {
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if len(namesIn(folder, name)) == 0 {
			continue
		}
		for _, target := range []string{"test", "check"} {
			rule := regexp.MustCompile(`(?m)^([\w./-]+ +)*` + target + `( +[\w./-]+)* *::?([^=:]|$)`)
			if rule.MatchString(read(folder, name)) {
				checks = append(checks, Check{Name: "make:" + target, Argv: []string{"make", target}, definition: name})
			}
		}
		break
	}
	return checks
}

// read returns the text of a regular file, or "" if it cannot. A check that needs the file will say why.
func read(elements ...string) string {
	file := filepath.Join(elements...)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := os.ReadFile(file)
	return strings.TrimPrefix(string(content), "\uFEFF")
}

// readAll joins the files of a folder that match a pattern.
func readAll(folder, pattern string) (text string) {
	for _, name := range namesIn(folder, pattern) {
		text += read(folder, name) + "\n"
	}
	return text
}

// namesIn returns the names in a folder that match a pattern, in their own case on any file system.
func namesIn(folder, pattern string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if matches(e.Name(), pattern) {
			names = append(names, e.Name())
		}
	}
	return names
}

// filesUnder returns the files below dir, but for hidden folders and those of dependencies, builds and test data.
func filesUnder(root, dir string) (files []string) {
	const foreign = "{.?*,node_modules,site-packages,vendor,target,testdata,fixtures,__pycache__}"
	_ = fs.WalkDir(os.DirFS(root), dir, func(file string, e fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be read holds no checks
		case !e.IsDir():
			files = append(files, file)
		case file != dir && matches(e.Name(), foreign):
			return fs.SkipDir
		}
		return nil
	})
	return files
}

func exists(elements ...string) bool {
	_, err := os.Lstat(filepath.Join(elements...))
	return err == nil
}
