package workspace

// This file points the variables that select an environment at a copy. With the user's .venv
// activated, "pytest" would otherwise still be the user's, and import the user's code.

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

// selectors are the variables, beside those whose names end in PATH, that select an environment.
var selectors = []string{
	"VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "GEM_HOME", "BUNDLE_GEMFILE", "GOWORK", "GOBIN",
}

// Relocation implements [engine.Relocator].
func (m *Manager) Relocation(ctx context.Context, w *engine.Workspace) (func(env []string) []string, error) {
	s, err := m.site(ctx, w, w.Dir)
	return s.relocateVariables, err
}

// relocateVariables returns the variables of an environment that lead into the user's tree, as they are in a copy.
func (s site) relocateVariables(env []string) (changed []string) {
	before := map[string]string{}
	after := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if !strings.HasSuffix(name, "PATH") && !slices.Contains(selectors, name) {
			continue
		}
		paths := filepath.SplitList(value)
		for i, path := range paths {
			paths[i] = cmp.Or(s.standIn(path), path)
		}
		before[name] = value
		after[name] = strings.Join(paths, ":")
	}

	// A Python environment outside the tree is not copied. PYTHONPATH comes before its editable installs.
	if active := cmp.Or(before["VIRTUAL_ENV"], before["CONDA_PREFIX"]); active != "" && s.standIn(active) == "" {
		paths := filepath.SplitList(after["PYTHONPATH"])
		for _, line := range pathLines(active) {
			if path := s.standIn(line); path != "" {
				paths = append(paths, path)
			}
		}
		after["PYTHONPATH"] = strings.Join(paths, ":")
	}

	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			changed = append(changed, name+"="+after[name])
		}
	}
	return changed
}

// standIn returns the path in a copy that stands for an absolute path in the user's tree, or else "".
func (s site) standIn(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	rel, inside := within(s.origin.Root, resolveExisting(filepath.Clean(path)))
	if !inside {
		return ""
	}
	return filepath.Join(s.Root, rel)
}

// pathLines returns the lines of the .pth files in a Python environment.
func pathLines(environment string) (lines []string) {
	files, _ := fs.Glob(os.DirFS(environment), "lib/python*/site-packages/*.pth") // the pattern is sound
	for _, file := range files {
		content, _ := os.ReadFile(filepath.Join(environment, file)) // Python passes over it too
		lines = append(lines, strings.Split(string(content), "\n")...)
	}
	return slices.Compact(lines)
}
