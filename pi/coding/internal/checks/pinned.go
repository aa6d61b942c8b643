package checks

// This file makes a check do what it did before any edit, whatever has become
// of package.json or the Makefile.

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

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
func (s *Set) asDefined(c *Check, original []byte, folder, scratch string) (argv []string, restored bool, err error) {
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
