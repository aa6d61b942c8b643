package workspace

// This file finds what a worker changed in its copy.

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A change is a path whose content, type or mode differs.
type change struct {
	path     string
	old, new version
	size     int64 // of the new content
}

// A delta is the work in a copy.
type delta struct {
	changes []change // sorted by path
	special []string // sockets, pipes and devices that are not ignored
	ignored []string // sorted; the ignored paths that are new or touched
	found   listing  // in the copy
}

// delta compares a copy with its baseline. It reads only the files whose stamps have changed.
func (b *baseline) delta(ctx context.Context, tree string, s store) (d delta, err error) {
	l, err := b.scan(tree, true)
	if err != nil {
		return d, err
	}
	d.found = l
	var touched, unknown []string
	rulesChanged := false
	note := func(path string, list *[]string) {
		*list = append(*list, path)
		rulesChanged = rulesChanged || isIgnoreFile(path)
	}
	for path, now := range l.stamps {
		e, known := b.Files[path]
		// Size is left out. Only a loss of power changes it and not the times, and that is not the worker's doing.
		now.Size = e.Copy.Size
		switch {
		case now == e.Copy:
		case e.Visible:
			note(path, &touched)
		case now.Mode != 0 && !now.Mode.isDir():
			note(path, &unknown)
		case known && isIgnoreFile(path):
			rulesChanged = true
		}
	}

	// A path that the old rules or the new ones ignore is ignored.
	d.ignored, err = b.ignoredOf(ctx, unknown, tree)
	if err == nil && rulesChanged && len(d.ignored) < len(unknown) {
		var once []string
		once, err = b.onceIgnoredOf(ctx, without(unknown, d.ignored), s)
		d.ignored = append(d.ignored, once...)
	}
	if err != nil {
		return d, err
	}
	slices.Sort(d.ignored)
	err = b.addChanges(ctx, &d, tree, append(touched, without(unknown, d.ignored)...))
	return d, err
}

// without returns the paths that are not among some others.
func without(paths, others []string) []string {
	isOther := setOf(others)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return isOther[path] })
}

// addChanges adds to a delta those of some paths that differ.
func (b *baseline) addChanges(ctx context.Context, d *delta, tree string, paths []string) error {
	slices.Sort(paths)
	changes := make([]change, len(paths))
	err := inParallel(ctx, len(paths), func(i int) (err error) {
		changes[i], err = b.compare(tree, paths[i], d.found.stamps[paths[i]], b.Checkouts[0].Source.Format)
		return err
	})
	for _, path := range paths {
		if m := d.found.stamps[path].Mode; m != 0 && !m.isDir() && !m.hasContent() {
			d.special = append(d.special, path)
		}
	}
	d.changes = append(d.changes, slices.DeleteFunc(changes, func(c change) bool { return c.old.is(c.new) })...)
	slices.SortFunc(d.changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return err
}

// compare returns the change at one path, whose two sides may turn out to be equal.
func (b *baseline) compare(tree, path string, now stamp, f objectFormat) (c change, err error) {
	e, file := b.Files[path], filepath.Join(tree, path)
	c.path = path
	if e.Visible {
		c.old = e.version()
	}
	if e.Redirected != "" {
		if target, _ := os.Readlink(file); target == e.Redirected {
			c.new = c.old
			return c, nil
		}
	}
	if now.Mode.hasContent() {
		c.size = now.Size
		c.new, err = f.version(file, now.Mode)
	}
	return c, err
}

// ignoredOf returns the paths that the .gitignore files in tree, or the source's settings, ignore.
func (b *baseline) ignoredOf(ctx context.Context, paths []string, tree string) (ignored []string, err error) {
	questions := map[*checkout][]string{}
	for _, path := range paths {
		c, rel := b.owner(path)
		questions[c] = append(questions[c], rel)
	}
	for c, list := range questions {
		list, err = c.ignores(ctx, filepath.Join(tree, c.Path), list)
		if err != nil {
			return nil, err
		}
		for _, rel := range list {
			ignored = append(ignored, join(c.Path, rel))
		}
	}
	return ignored, nil
}

// onceIgnoredOf is [baseline.ignoredOf] for the .gitignore files that the copy began with.
func (b *baseline) onceIgnoredOf(ctx context.Context, paths []string, s store) ([]string, error) {
	dir, err := s.tempDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	var names, ids []string
	for path, e := range b.Files {
		if isIgnoreFile(path) && e.Source.Mode.isFile() {
			names = append(names, path)
			ids = append(ids, e.ID)
		}
	}
	files := map[string]string{}
	for _, c := range b.Checkouts {
		files[c.Path+"/"] = ""
	}
	err = s.read(ctx, ids, func(i int, content io.Reader) error {
		rules, err := io.ReadAll(content)
		files[names[i]] = string(rules)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := writeFiles(dir, files); err != nil {
		return nil, err
	}
	return b.ignoredOf(ctx, paths, dir)
}
