package workspace

// This file decides which paths a worker may change.

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pi-graph/pigraph/engine"
)

// A scope is a list of files, folders and globs, from the root of the repository.
// Nil is the whole tree, and an empty one is nothing.
type scope []string

func parseScope(patterns []string) (scope, error) {
	s := make(scope, len(patterns))
	for i, pattern := range patterns {
		if !filepath.IsLocal(pattern) || slices.Contains(strings.Split(pattern, "/"), "..") {
			return nil, engine.Failf(engine.CodeScopeViolation,
				`the scope %q must be a path from the root of the repository, without ".."`, pattern)
		}
		s[i] = path.Clean(pattern)
	}
	return s, nil
}

func scopeOf(w *engine.Workspace) (scope, error) {
	if w.Scope == nil && w.Node.Workspace.Scope == nil {
		return nil, nil
	}
	return parseScope(w.Scope)
}

func (s scope) allows(file string) bool {
	return s == nil || slices.ContainsFunc(s, func(pattern string) bool {
		// A name such as "app/[id]" is also taken literally.
		if pattern == "." || strings.HasPrefix(file+"/", pattern+"/") {
			return true
		}
		if !endsInGlob(pattern) {
			pattern += "/**"
		}
		matches, _ := doublestar.Match(pattern, file) // one that is malformed is only a name
		return matches
	})
}

// endsInGlob reports whether the last part of a pattern has a wildcard. Then it names files and not folders.
func endsInGlob(pattern string) bool {
	last := path.Base(pattern)
	for i := 0; i < len(last); i++ {
		switch last[i] {
		case '\\':
			i++
		case '*', '?':
			return true
		}
	}
	return false
}

// CheckScope returns a SCOPE_VIOLATION if any path lies outside a scope, whose
// patterns are those of a workspace. With no patterns it allows nothing.
func CheckScope(patterns, paths []string) error {
	s, err := parseScope(patterns)
	if err != nil {
		return err
	}
	return s.check(paths, naming{})
}

func (s scope) check(paths []string, names naming) error {
	keys := slices.Clone(s)
	for i, pattern := range keys {
		keys[i] = names.key(pattern)
	}
	outside := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return keys.allows(names.key(path)) })
	if len(outside) == 0 {
		return nil
	}
	return engine.Failf(engine.CodeScopeViolation,
		"it changed %s, outside its scope (%s)", listPaths(outside), listPaths(s))
}

// listPaths lists the first few of some paths, for a message.
func listPaths(paths []string) string {
	const most = 10
	if len(paths) == 0 {
		return "nothing"
	}
	var quoted []string
	for _, p := range paths[:min(most, len(paths))] {
		quoted = append(quoted, strconv.Quote(p))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(paths)-most)
	}
	return strings.Join(quoted, ", ")
}
