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
	unknown, err = b.dropIgnored(ctx, unknown, tree)
	if err == nil && rulesChanged && len(unknown) > 0 {
		unknown, err = b.dropOnceIgnored(ctx, unknown, s)
	}
	if err != nil {
		return d, err
	}
	touched = append(touched, unknown...)
	slices.Sort(touched)
	d.changes = make([]change, len(touched))
	err = inParallel(ctx, len(touched), func(i int) (err error) {
		d.changes[i], err = b.compare(tree, touched[i], l.stamps[touched[i]], s.format)
		return err
	})
	for _, path := range touched {
		if m := l.stamps[path].Mode; m != 0 && !m.isDir() && !m.hasContent() {
			d.special = append(d.special, path)
		}
	}
	d.changes = slices.DeleteFunc(d.changes, func(c change) bool { return c.old.is(c.new) })
	return d, err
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

// dropIgnored returns the paths that neither the .gitignore files in tree nor the source's settings ignore.
func (b *baseline) dropIgnored(ctx context.Context, paths []string, tree string) ([]string, error) {
	questions := map[*checkout][]string{}
	for _, path := range paths {
		c, rel := b.owner(path)
		questions[c] = append(questions[c], "./"+rel+"\x00") // a leading colon would be read as magic
	}
	ignored := map[string]bool{}
	for c, list := range questions {
		dir := filepath.Join(tree, c.Path)
		slices.Sort(list) // Git reloads its rules whenever the folder changes
		out, err := c.Source.at(dir).search(ctx, strings.Join(list, ""), "check-ignore", "--no-index", "-z", "--stdin")
		if err != nil {
			return nil, err
		}
		for _, rel := range records(out, "\x00") {
			ignored[join(c.Path, strings.TrimPrefix(rel, "./"))] = true
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return ignored[path] }), nil
}

// dropOnceIgnored applies the .gitignore files that the copy began with.
func (b *baseline) dropOnceIgnored(ctx context.Context, paths []string, s store) ([]string, error) {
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
	return b.dropIgnored(ctx, paths, dir)
}
