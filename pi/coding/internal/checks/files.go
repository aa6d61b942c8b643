package checks

// This file reads and writes the files of a tree.

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A version is what a tree has at a path. The zero value is no file.
type version struct {
	text string // or the target of a link
	mode fs.FileMode
}

func (v version) exists() bool { return v.mode != 0 }

func versionOf(file string) (version, error) {
	info, err := os.Lstat(file)
	switch {
	case err != nil || info.IsDir():
		return version{}, nil //nolint:nilerr // there is no such file
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		return version{target, fs.ModeSymlink}, err
	}
	text, err := os.ReadFile(file)
	return version{string(text), info.Mode().Perm()}, err
}

// contents are versions of the changed files, by path. With the files that have not changed, they make a tree.
type contents map[string]version

// writeTo also rewrites what is the same, so that nothing that was built from another version looks up to date.
func (tree contents) writeTo(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for file := range tree {
		_ = root.RemoveAll(file) // all go first, since a file may have become a folder; if one stays, writing fails
	}
	for file, v := range tree {
		if v.mode == fs.ModeSymlink {
			err = cmp.Or(err, root.MkdirAll(path.Dir(file), 0o777), root.Symlink(v.text, file))
		} else if v.exists() {
			err = cmp.Or(err, root.MkdirAll(path.Dir(file), 0o777), root.WriteFile(file, []byte(v.text), v.mode))
		}
	}
	return err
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

// filesUnder returns the files below a folder, but for hidden folders and those of dependencies, builds and test data.
func filesUnder(folder string) (files []string) {
	const foreign = "{.?*,node_modules,site-packages,vendor,target,testdata,fixtures,__pycache__}"
	_ = fs.WalkDir(os.DirFS(folder), ".", func(file string, e fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be read holds no checks
		case !e.IsDir():
			files = append(files, file)
		case file != "." && matches(e.Name(), foreign):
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

// upward returns a path and the folders above it, nearest first.
func upward(file string) []string {
	if file == path.Dir(file) {
		return []string{file}
	}
	return append([]string{file}, upward(path.Dir(file))...)
}

func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return doublestar.MatchUnvalidated(p, name) })
}

// only returns the elements that keep accepts, or nil.
func only[T any](list []T, keep func(T) bool) (kept []T) {
	for _, element := range list {
		if keep(element) {
			kept = append(kept, element)
		}
	}
	return kept
}
