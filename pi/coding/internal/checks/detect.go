// Package checks finds the commands that decide whether a change is good, fixes
// them before any edit, and runs them.
package checks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// SettingFile is where a project lists its checks.
const SettingFile = ".pi/checks.json"

// A Check is one command. It passes only by exiting with 0.
type Check struct {
	Name      string   `json:"name"`
	Argv      []string `json:"argv"`
	Cwd       string   `json:"cwd,omitzero"` // below the folder of its Set
	TimeoutMs int      `json:"timeoutMs,omitzero"`
	// Optional is true for a package script that runs only if a plan names it.
	Optional bool `json:"optional,omitzero"`
}

// A Set is the checks of one project.
type Set struct {
	// Dir leads from the run's directory to the project's: ".", "..", "../.." and so on.
	Dir    string  `json:"dir"`
	Checks []Check `json:"checks"`
	// Definition names the file that says what the checks do, if there is one.
	// [Set.Pin] finds its content in the Git object Blob or else, since scripts can
	// hold secrets only as a last resort, saves it as the artifact Saved.
	Definition string `json:"definition,omitzero"`
	Blob       string `json:"blob,omitzero"`
	Saved      string `json:"saved,omitzero"`
}

// Final returns the names of the checks that a delivery must pass.
func (s *Set) Final() (names []string) {
	for _, c := range s.Checks {
		if !c.Optional {
			names = append(names, c.Name)
		}
	}
	return names
}

// Find returns the check that has a name, or is the package script of that name, or nil.
func (s *Set) Find(name string) *Check {
	for _, want := range []string{name, scriptPrefix + name} {
		if i := slices.IndexFunc(s.Checks, func(c Check) bool { return c.Name == want }); i >= 0 {
			return &s.Checks[i]
		}
	}
	return nil
}

func (s *Set) add(name string, argv ...string) {
	s.Checks = append(s.Checks, Check{Name: name, Argv: argv})
}

// Detect returns the checks for work in dir, which is inside root. Both are
// canonical. The nearest setting wins, and else the nearest folder with any
// check. It is an error to find none, or one whose program is missing.
func Detect(root, dir string) (*Set, error) {
	for _, find := range []func(*Set, string) error{fromSetting, fromManifests} {
		for folder, up := dir, "."; ; folder, up = filepath.Dir(folder), filepath.Join(up, "..") {
			s := &Set{Dir: up}
			if err := find(s, folder); err != nil {
				return nil, err
			}
			if len(s.Final()) > 0 {
				return s, s.runnable(folder)
			}
			if len(folder) <= len(root) {
				break
			}
		}
	}
	return nil, fmt.Errorf("there are no checks in %s, so no change could be verified\n"+
		"Checks come from the scripts test, check, lint and build in package.json, from go.mod, "+
		"Cargo.toml or pyproject.toml, or from the targets test and check in a Makefile.\n"+
		`Or list them in %s: {"checks": [{"name": "test", "argv": ["./run-tests"]}]}`, dir, SettingFile)
}

// runnable refuses a program that no worker can supply. One given by its path may be yet to be written.
func (s *Set) runnable(folder string) error {
	for _, c := range s.Checks {
		if c.Optional || strings.Contains(c.Argv[0], "/") {
			continue
		}
		if _, err := command.LookPath(c.Argv[0], folder, os.Environ()); err != nil {
			return unrunnable(c.Name, err)
		}
	}
	return nil
}

func unrunnable(name string, cause error) error {
	advice := "Install it, or list other checks in " + SettingFile + "."
	return fmt.Errorf("the check %s cannot run: %w\n%s", name, cause, advice)
}

// readText returns nil for a file that does not exist.
func readText(file string) ([]byte, error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := state.ReadText(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return append([]byte{}, text...), nil
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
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

func fromSetting(s *Set, folder string) error {
	file := filepath.Join(folder, SettingFile)
	text, err := readText(file)
	if text == nil {
		return err
	}
	doc, err := state.Parse(text)
	if err == nil {
		err = cmp.Or(ir.NewSchema(state.MustParse(settingSchema)).Validate(doc), doc.Get("checks").Decode(&s.Checks))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for i, c := range s.Checks {
		if s.Find(c.Name) != &s.Checks[i] {
			return fmt.Errorf("%s: two checks are named %q", file, c.Name)
		}
		if c.Cwd != "" && !filepath.IsLocal(c.Cwd) {
			return fmt.Errorf("%s: the cwd of check %q must be a relative path inside the project", file, c.Name)
		}
	}
	return nil
}

func fromManifests(s *Set, folder string) error {
	if err := fromPackage(s, folder); err != nil {
		return err
	}
	if exists(folder, "go.mod") {
		s.add("go:test", "go", "test", "./...")
		s.add("go:vet", "go", "vet", "./...")
	}
	if exists(folder, "Cargo.toml") {
		s.add("cargo:test", "cargo", "test", "--workspace")
	}
	if err := fromPyproject(s, folder); err != nil || len(s.Final()) > 0 {
		return err
	}
	s.Checks = nil
	s.Definition = ""
	return fromMakefile(s, folder)
}

const (
	packageFile  = "package.json"
	scriptPrefix = "package:"
	makePrefix   = "make:"
)

type manifest struct {
	Scripts        map[string]string `json:"scripts"`
	PackageManager string            `json:"packageManager"`
}

func parseManifest(text []byte) (m manifest, err error) {
	err = json.Unmarshal(text, &m, lenient)
	return m, err
}

func fromPackage(s *Set, folder string) error {
	file := filepath.Join(folder, packageFile)
	text, err := readText(file)
	if text == nil {
		return err
	}
	m, err := parseManifest(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	valid := regexp.MustCompile(`^[A-Za-z0-9:_@./][A-Za-z0-9:_@./-]*$`)
	maps.DeleteFunc(m.Scripts, func(name, script string) bool {
		// An empty script cannot fail, and the one that npm init writes cannot pass.
		return !valid.MatchString(name) || strings.TrimSpace(script) == "" ||
			strings.Contains(script, "Error: no test specified")
	})
	manager := m.manager(folder)
	names := slices.Sorted(maps.Keys(m.Scripts))
	for _, family := range []string{"test", "check", "lint", "build"} {
		for _, name := range names {
			if name == family || m.Scripts[family] == "" && strings.HasPrefix(name, family+":") {
				s.add(scriptPrefix+name, manager, "run", name)
			}
		}
	}
	final := s.Final()
	for _, name := range names {
		if !slices.Contains(final, scriptPrefix+name) {
			s.Checks = append(s.Checks, Check{
				Name:     scriptPrefix + name,
				Argv:     []string{manager, "run", name},
				Optional: true,
			})
		}
	}
	s.Definition = packageFile
	return nil
}

func (m *manifest) manager(folder string) string {
	if name, _, _ := strings.Cut(m.PackageManager, "@"); slices.Contains([]string{"pnpm", "yarn", "npm", "bun"}, name) {
		return name
	}
	for _, lock := range [][2]string{
		{"bun.lock", "bun"},
		{"bun.lockb", "bun"},
		{"pnpm-lock.yaml", "pnpm"},
		{"yarn.lock", "yarn"},
	} {
		if exists(folder, lock[0]) {
			return lock[1]
		}
	}
	return "npm"
}

// unittestMain fails if there are no tests, which unittest does only since Python 3.12.
const unittestMain = "import sys, unittest; r = unittest.main(None, exit=False).result; " +
	"sys.exit(not (r.testsRun and r.wasSuccessful()))"

func fromPyproject(s *Set, folder string) error {
	text, err := readText(filepath.Join(folder, "pyproject.toml"))
	if text == nil {
		return err
	}
	var runner []string
	python := "python3"
	pytest := "pytest"
	switch {
	case exists(folder, "uv.lock"):
		runner = []string{"uv", "run"}
		python = "python"
	case exists(folder, ".venv/bin/python"):
		python = ".venv/bin/python"
		pytest = ".venv/bin/pytest"
	case exists(folder, "poetry.lock"):
		runner = []string{"poetry", "run"}
		python = "python"
	}
	_, missing := command.LookPath(pytest, folder, os.Environ())
	wanted := strings.Contains(string(text), "pytest")
	switch {
	case missing == nil && runner == nil:
		// Unlike "python -m pytest", the program leaves the project off the import path.
		s.add("python:test", "sh", "-c", `PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" exec `+pytest)
	case wanted && runner == nil:
		return unrunnable("python:test", missing)
	case wanted:
		s.add("python:test", append(runner, python, "-m", "pytest")...)
	case exists(folder, "tests") && !exists(folder, "tests/__init__.py"):
		s.add("python:test", append(runner, python, "-c", unittestMain, "discover", "-s", "tests")...)
	default:
		s.add("python:test", append(runner, python, "-c", unittestMain, "discover")...)
	}
	return nil
}

func fromMakefile(s *Set, folder string) error {
	entries, err := os.ReadDir(folder) // gives a name its own case, on any file system
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
			continue
		}
		text, err := readText(filepath.Join(folder, name))
		for _, target := range []string{"test", "check"} {
			if regexp.MustCompile(`(?m)^([\w./-]+ +)*` + target + `( +[\w./-]+)* *::?([^=:]|$)`).Match(text) {
				s.add(makePrefix+target, "make", "-f", name, target)
			}
		}
		s.Definition = name
		return err
	}
	return err
}
