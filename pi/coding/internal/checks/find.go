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
	dueFor     []string  // the paths that call for it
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
		if namesIn(folder, l.manifests) == nil {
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
	Scripts        map[string]string `json:"scripts"`
	PackageManager string            `json:"packageManager"`
}

func readPackage(folder string) (p packageJSON) {
	if json.Unmarshal([]byte(read(folder, "package.json")), &p, tolerant) != nil {
		p.Scripts = map[string]string{"test": "unknown"} // the manager will say what is wrong with the file
	}
	return p
}

func nodeChecks(folder string) (checks []Check) {
	scripts := readPackage(folder).Scripts
	maps.DeleteFunc(scripts, func(name, script string) bool {
		// An empty script cannot fail, the one that npm init writes cannot pass, and some never end or edit files.
		return strings.TrimSpace(script) == "" || strings.Contains(script, "Error: no test specified") ||
			matches(name, "*:{watch,dev,ui,debug,fix,update}")
	})
	manager := installerOf(folder, nodeInstallers).argv[0]
	for _, family := range []string{"test", "check", "typecheck", "lint", "build"} {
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
	tests := only(filesUnder(folder), func(file string) bool { return matches(file, pythonTests) })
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
	names := slices.Concat(namesIn(folder, "{GNUm,m}akefile"), namesIn(folder, "Makefile")) // as make prefers them
	for _, target := range []string{"test", "check"} {
		rule := regexp.MustCompile(`(?m)^([\w./-]+ +)*` + target + `( +[\w./-]+)* *::?([^=:]|$)`)
		if names != nil && rule.MatchString(read(folder, names[0])) {
			c := Check{Name: "make:" + target, Argv: []string{"make", target}, definition: names[0]}
			c.static = checks != nil // beside "test", "check" is a linter's
			checks = append(checks, c)
		}
	}
	return checks
}
