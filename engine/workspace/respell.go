package workspace

// This file lets a publication rename a file or a folder to another spelling of its name, such
// as util.js to Util.js, on a file system that takes the two for one.

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"
)

// foldName returns a text that is equal for all names that some file system takes for the same.
func foldName(path string) string { return strings.ToLower(norm.NFD.String(path)) }

// respeltIn returns the spellings of each file and folder that some changes spell in
// more than one way, by its [foldName].
func respeltIn(changes []change) map[string][]string {
	spellings := map[string][]string{}
	for _, c := range changes {
		for path := c.path; path != ""; path = parent(path) {
			if folded := foldName(path); !slices.Contains(spellings[folded], path) {
				spellings[folded] = append(spellings[folded], path)
			}
		}
	}
	maps.DeleteFunc(spellings, func(_ string, paths []string) bool { return len(paths) == 1 })
	return spellings
}

// onDisk returns a path with its last name as the tree spells it, or "" if the tree has no such name.
// It reads the folder, since a look-up succeeds in any spelling.
func (p *publication) onDisk(path string) string {
	names, _, _ := readDir(filepath.Join(p.root, parent(path))) // the step itself reports an error
	if slices.Contains(names, filepath.Base(path)) {
		return path
	}
	for _, name := range names {
		if other := join(parent(path), name); foldName(other) == foldName(path) {
			return other
		}
	}
	return ""
}

// misspelt returns the parts of a path, innermost first, that the patch spells in two ways and that
// the tree seems to have, though not in this spelling. Only a file system that folds names has any.
func (p *publication) misspelt(path string) (parts []string) {
	for ; path != "" && len(p.respelt) > 0; path = parent(path) {
		if p.respelt[foldName(path)] != nil && exists(filepath.Join(p.root, path)) && p.onDisk(path) != path {
			parts = append(parts, path)
		}
	}
	return parts
}

// replacesItself reports whether the file that seems to be at a new path is one that the patch removes
// under its other spelling. It must be as it was, or gone and only remembered by the kernel.
func (p *publication) replacesItself(path string) bool {
	if len(p.misspelt(path)) == 0 {
		return false
	}
	return p.onDisk(path) == "" || slices.ContainsFunc(p.respelt[foldName(path)], func(twin string) bool {
		i, found := slices.BinarySearchFunc(p.patch.changes, twin, func(c change, path string) int {
			return strings.Compare(c.path, path)
		})
		return found && p.removed[twin] && p.holds(twin, p.patch.changes[i].old)
	})
}

// respell renames the folders on the way to a path, so that they are spelt as it spells them.
func (p *publication) respell(path string) error {
	for _, wanted := range p.misspelt(parent(path)) {
		if found := p.onDisk(wanted); found != "" {
			// os.Rename would refuse, as the folder seems to exist.
			if err := unix.Rename(filepath.Join(p.root, found), filepath.Join(p.root, wanted)); err != nil {
				return &os.LinkError{Op: "rename", Old: found, New: wanted, Err: err}
			}
		}
	}
	return nil
}
