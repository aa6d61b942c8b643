package workspace

// This file has the rules for symbolic links that lead out of a tree.

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// deadTarget is the target of a link that has no safe equivalent in a copy.
const deadTarget = "/dev/null/outside-the-workspace"

// redirect returns where the copy of a link must point so that it means the
// same, but never reaches the source's files. It returns "" if the link is
// right as it is.
func redirect(root, path, target string) string {
	if !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(parent(path), target)) {
		return ""
	}
	dir, end := filepath.Join(root, parent(path)), target
	if !filepath.IsAbs(target) {
		end = dir + "/" + target
	}
	resolved := resolveExisting(end)
	if _, inside := within(root, resolved); inside {
		rel, _ := within(dir, resolved)
		return rel
	}
	if _, above := within(resolved, root); above {
		return deadTarget
	}
	if filepath.IsAbs(target) {
		return ""
	}
	return resolved
}

// resolveExisting follows the links in as much of an absolute path as exists. Any other path stays as it is.
func resolveExisting(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(resolveExisting(cmp.Or(parent(path), "/")), filepath.Base(path))
}

// escapes reports whether following a path leaves its tree or enters a .git.
// readlink returns the target of a link in the tree, and "" for anything else.
func escapes(path string, readlink func(path string) string) bool {
	const maxHops = 40 // as in Linux
	at := ""           // the folder that has been reached
	rest := strings.Split(path, "/")
	hops := 0
	for len(rest) > 0 {
		name := rest[0]
		rest = rest[1:]
		switch {
		case name == "" || name == ".":
		case name == ".." && at == "", strings.EqualFold(name, ".git"):
			return true
		case name == "..":
			at = parent(at)
		default:
			target := readlink(join(at, name))
			if target == "" {
				at = join(at, name)
				continue
			}
			hops++
			if filepath.IsAbs(target) || hops > maxHops {
				return true
			}
			rest = slices.Concat(strings.Split(target, "/"), rest)
		}
	}
	return false
}
