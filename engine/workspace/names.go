package workspace

// This file compares the names of files as Git does.

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A naming says which spellings of a path are the same to a repository. Git sets
// both members when it makes a repository on a file system such as that of macOS.
type naming struct {
	IgnoreCase bool // core.ignoreCase
	Precompose bool // core.precomposeUnicode
}

// namingIn reads a naming from the entries of a configuration.
func namingIn(config []string) naming {
	isOn := func(key string) bool {
		value, set := lastValue(config, key)
		return set && !slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(value))
	}
	return naming{IgnoreCase: isOn("core.ignorecase"), Precompose: isOn("core.precomposeunicode")}
}

// naming returns that of the repository around dir.
func (m *Manager) naming(ctx context.Context, dir string) (naming, error) {
	s, err := m.userSite(ctx, dir)
	if err != nil {
		return naming{}, err
	}
	config, err := s.origin.config(ctx)
	return namingIn(config), err
}

// composed returns a path of the disk as Git reads it.
func (n naming) composed(path string) string {
	if n.Precompose {
		return norm.NFC.String(path)
	}
	return path
}

// key returns a text that is equal for the spellings of one path. Like Git, it folds only ASCII letters.
func (n naming) key(path string) string {
	path = n.composed(path)
	if !n.IgnoreCase {
		return path
	}
	folded := []byte(path)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// keys returns the set of the keys of some paths.
func (n naming) keys(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[n.key(path)] = true
	}
	return set
}
