package checks

// This file has the checks of a single project, fixed before any edit.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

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

// A setCheck is one command. It passes only by exiting with 0.
type setCheck struct {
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
	Dir    string     `json:"dir"`
	Checks []setCheck `json:"checks"`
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
func (s *Set) Find(name string) *setCheck {
	for _, want := range []string{name, scriptPrefix + name} {
		if i := slices.IndexFunc(s.Checks, func(c setCheck) bool { return c.Name == want }); i >= 0 {
			return &s.Checks[i]
		}
	}
	return nil
}

func (s *Set) add(name string, argv ...string) {
	s.Checks = append(s.Checks, setCheck{Name: name, Argv: argv})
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
			s.Checks = append(s.Checks, setCheck{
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

// lenient reads package.json as package managers do.
var lenient = jsontext.AllowDuplicateNames(true)

// Pin keeps the set's definition as it is now, for work in dir.
func (s *Set) Pin(ctx context.Context, dir string, files engine.Files) error {
	if s.Definition == "" {
		return nil
	}
	folder, err := s.folder(dir)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(filepath.Join(folder, s.Definition))
	if err != nil {
		return err
	}
	git := exec.CommandContext(ctx, "git", "-C", folder, "rev-parse", "-q", "--verify", "HEAD:./"+s.Definition)
	id, _ := git.Output() // none if the file is untracked
	s.Blob = strings.TrimSpace(string(id))
	if committed, err := s.original(ctx, folder, files); err == nil && bytes.Equal(committed, content) {
		return nil
	}
	s.Blob = ""
	s.Saved = digest(string(content))
	return files.Put(engine.Artifacts, s.Saved, bytes.NewReader(content))
}

func (s *Set) folder(dir string) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	return filepath.Join(dir, s.Dir), err
}

// original returns what [Set.Pin] kept.
func (s *Set) original(ctx context.Context, folder string, files engine.Files) ([]byte, error) {
	switch {
	case s.Saved != "":
		return os.ReadFile(filepath.Join(files.Dir(engine.Artifacts), s.Saved))
	case s.Blob != "":
		return exec.CommandContext(ctx, "git", "-C", folder, "cat-file", "blob", s.Blob).Output()
	}
	return nil, nil
}

// asDefined returns the command that does what c did when its definition held
// original, and whether that differs from c.Argv. A file that it needs goes in scratch.
func (s *Set) asDefined(c *setCheck, original []byte, folder, scratch string) (argv []string, restored bool, err error) {
	script, isScript := strings.CutPrefix(c.Name, scriptPrefix)
	file := filepath.Join(folder, s.Definition)
	if s.Definition == "" || s.Definition == packageFile && !isScript {
		return c.Argv, false, nil
	}
	argv = slices.Clone(c.Argv)
	if !isScript && exists(folder, strings.TrimPrefix(c.Name, makePrefix)) {
		argv = append(argv, "-B") // or a file or folder named like the target would make it pass unrun
	}
	if now, _ := os.ReadFile(file); bytes.Equal(now, original) {
		return argv, false, nil
	}
	if !isScript {
		argv[2] = filepath.Join(scratch, s.Definition)
		if regexp.MustCompile(`\$[({]MAKE[)}]`).Match(original) {
			// A make that it starts would read the edited file, so there is no going round that.
			return nil, false, fmt.Errorf("%s has changed, and the original calls make again; restore it", s.Definition)
		}
		return argv, true, os.WriteFile(argv[2], original, 0o600)
	}

	text, err := state.ReadText(bytes.NewReader(original))
	if err != nil {
		return nil, false, err
	}
	before, err := parseManifest(text)
	if err != nil {
		return nil, false, err
	}
	text, _ = readText(file)
	after, _ := parseManifest(text) // one that is gone or broken has no scripts
	changed := func(name string) bool { return before.Scripts[name] != after.Scripts[name] }
	called := before.calledBy(script)
	if i := slices.IndexFunc(called, changed); i >= 0 {
		return nil, false, fmt.Errorf("the script %q in %s has changed, and %q runs it; restore it",
			called[i], packageFile, script)
	}
	if !slices.ContainsFunc(withHooks(script), changed) {
		return c.Argv, false, nil
	}
	// The scripts are arguments, so that each is parsed by itself, as npm has it.
	argv = []string{
		"sh", "-c", `PATH="$1:$PATH"; shift; for script; do sh -c "$script" || exit; done`, "sh", binFolders(folder),
	}
	for _, name := range withHooks(script) {
		argv = append(argv, before.Scripts[name])
	}
	return argv, true, nil
}

func withHooks(script string) []string { return []string{"pre" + script, script, "post" + script} }

// calledBy returns the scripts, with their hooks, that a script may start
// through a package manager, directly or not.
func (m *manifest) calledBy(script string) (called []string) {
	runner := regexp.MustCompile(`\b(npm|pnpm|yarn|bun|run-[sp]|npm-run-all|concurrently|turbo|node --run)\b`)
	word := regexp.MustCompile(`[\w:@./*-]+`)
	names := slices.Sorted(maps.Keys(m.Scripts))
	for queue := withHooks(script); len(queue) > 0; queue = queue[1:] {
		text := m.Scripts[queue[0]]
		if !runner.MatchString(text) {
			continue
		}
		for _, w := range word.FindAllString(text, -1) {
			prefix, _, wild := strings.Cut(strings.TrimPrefix(w, "npm:"), "*")
			for _, name := range names {
				named := name == prefix || wild && prefix != "" && strings.HasPrefix(name, prefix)
				if named && name != script && !slices.Contains(called, name) {
					called = append(called, withHooks(name)...)
					queue = append(queue, withHooks(name)...)
				}
			}
		}
	}
	return called
}

// binFolders returns what a package manager puts first on PATH.
func binFolders(folder string) string {
	var folders []string
	for ; ; folder = filepath.Dir(folder) {
		folders = append(folders, filepath.Join(folder, "node_modules", ".bin"))
		if folder == filepath.Dir(folder) {
			return strings.Join(folders, ":")
		}
	}
}

// Run runs the named checks for work in dir, one after another and all of them.
// A check that fails is no error.
func (s *Set) Run(ctx context.Context, names []string, dir string, files engine.Files) ([]Result, error) {
	folder, err := s.folder(dir)
	if err != nil {
		return nil, err
	}
	original, err := s.original(ctx, folder, files)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as it was before the edits: %w", s.Definition, err)
	}
	scratch, err := os.MkdirTemp("", "pi-graph-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	results := make([]Result, len(names))
	for i, name := range names {
		c := s.Find(name)
		r := &results[i]
		if c == nil {
			return nil, fmt.Errorf("there is no check %q", name)
		}
		var reply engine.Reply
		var argv []string
		began := time.Now()
		argv, r.Restored, err = s.asDefined(c, original, folder, scratch)
		if err == nil {
			reply, err = c.execute(ctx, argv, folder)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r.Name = c.Name
		r.DurationMs = time.Since(began).Milliseconds()
		if err != nil {
			r.Problem = Redact(err.Error())
		} else {
			r.ExitCode = &reply.ExitCode
			r.Passed = reply.ExitCode == 0
		}
		if err := cmp.Or(r.keep(&r.Stdout, reply.Text, files), r.keep(&r.Stderr, reply.Stderr, files)); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (c *setCheck) execute(ctx context.Context, argv []string, folder string) (engine.Reply, error) {
	timeout := time.Duration(cmp.Or(c.TimeoutMs, defaultTimeoutMs)) * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("it timed out after "+timeout.String()))
	defer cancel()
	return command.Executor{}.Execute(ctx, &engine.Work{
		Node: &ir.Node{Response: ir.Response{MaxBytes: captureBytes}}, Argv: argv, Dir: folder, Cwd: c.Cwd,
		// Python trusts bytecode whose source has the same size and second, as a quick repair can.
		Env: []string{"PYTHONDONTWRITEBYTECODE=1"},
	}, unheard{})
}
