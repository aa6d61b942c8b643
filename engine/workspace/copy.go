package workspace

// This file makes a folder a copy of a working tree, touching only what differs.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A mirror is one pass that makes tree a copy of source.
type mirror struct {
	source repo
	tree   string
	*baseline

	from, to   listing  // to may be given
	visible    []string // all that is not ignored or, if sameNames, as much of that as is copied again
	sameNames  bool
	unreadable map[string]error
	newest     int64 // the last ctime that this pass caused
}

// refresh makes the copy, and brings the baseline up to date. An entry is
// trusted only if both its stamps still hold, so a pass may be cut off anywhere.
func (m *mirror) refresh(ctx context.Context) error {
	if err := os.MkdirAll(m.tree, 0o700); err != nil {
		return err
	}
	root := &checkout{Source: m.source}
	var group errgroup.Group
	group.Go(func() (err error) {
		root.Rules = m.source.rules(ctx)
		if m.from, err = m.scan(m.source.Root, false); err != nil {
			return err
		}
		if m.sameNames = m.ignoresTheSame(root.Rules); !m.sameNames {
			m.visible, err = m.source.unignored(ctx)
		}
		return err
	})
	group.Go(func() (err error) {
		if m.to.stamps == nil {
			if m.to, err = m.scan(m.tree, true); err != nil {
				return err
			}
		}
		for _, dir := range m.to.repos {
			if dir != "" {
				err = cmp.Or(err, removeAll(filepath.Join(m.tree, dir, ".git")))
			}
		}
		var last *checkout
		if len(m.Checkouts) > 0 {
			last = m.Checkouts[0]
		}
		if err = cmp.Or(err, root.readRefs(ctx), root.renew(m.tree, last)); last == nil || last.Written != root.Written {
			m.newest = time.Now().UnixNano()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	m.Checkouts = []*checkout{root}
	m.forget()
	if err := m.prune(); err != nil {
		return err
	}
	if err := m.fill(ctx); err != nil {
		return err
	}
	if err := m.nest(ctx); err != nil {
		return err
	}
	return m.classify(ctx)
}

// ignoresTheSame reports whether the last pass can tell what is ignored, which
// saves Git from walking the tree too.
func (m *mirror) ignoresTheSame(rules string) bool {
	if len(m.Checkouts) == 0 || m.Checkouts[0].Rules != rules || len(m.from.repos) > 1 {
		return false
	}
	for path, s := range m.from.stamps {
		_, known := m.Files[path]
		if (known || !s.Mode.isDir()) && (!known || !s.Mode.hasContent() || isIgnoreFile(path)) {
			return false
		}
	}
	return true
}

// forget drops from the baseline each file that differs on either side. The
// listings then have just what the baseline lacks.
func (m *mirror) forget() {
	for _, path := range keysOf(m.from.stamps, m.to.stamps) {
		e, known := m.Files[path]
		if !known {
			continue
		}
		if delete(m.Files, path); m.sameNames && e.Visible {
			m.visible = append(m.visible, path)
		}
		m.from.complete(path, e.Source)
		m.to.complete(path, e.Copy)
	}
}

// prune removes from the copy all that is not as the source has it.
func (m *mirror) prune() error {
	var stale []string
	for path, s := range m.to.stamps {
		if !s.Mode.isDir() || !m.from.stamps[path].Mode.isDir() {
			stale = append(stale, path)
		}
	}
	for _, path := range stale {
		if dir := parent(path); dir != "" && !m.from.stamps[dir].Mode.isDir() {
			continue // it goes with its folder
		}
		if err := removeAll(filepath.Join(m.tree, path)); err != nil {
			return err
		}
	}
	return nil
}

// fill copies what the baseline lacks.
func (m *mirror) fill(ctx context.Context) error {
	var dirs, paths []string
	var newest int64
	for path, s := range m.from.stamps {
		if s.Mode.isDir() && m.to.stamps[path] != s {
			dirs = append(dirs, path)
		} else if s.Mode.hasContent() {
			paths, newest = append(paths, path), max(newest, s.Ctime)
		}
	}
	slices.Sort(dirs)
	slices.Sort(paths)
	for _, dir := range dirs {
		path := filepath.Join(m.tree, dir)
		if err := cmp.Or(os.MkdirAll(path, 0o700), os.Chmod(path, m.from.stamps[dir].Mode.perm())); err != nil {
			return err
		}
	}
	settle(newest)
	entries, failures := make([]entry, len(paths)), make([]error, len(paths))
	err := inParallel(ctx, len(paths), func(i int) error {
		if entries[i], failures[i] = m.copy(paths[i]); absent(failures[i]) || errors.Is(failures[i], fs.ErrPermission) {
			return nil
		}
		return failures[i]
	})
	m.unreadable = map[string]error{}
	for i, path := range paths {
		if failures[i] == nil {
			m.Files[path], m.newest = entries[i], max(m.newest, entries[i].Copy.Ctime)
		} else if !absent(failures[i]) {
			m.unreadable[path] = failures[i]
		}
	}
	return err
}

func (m *mirror) copy(path string) (e entry, err error) {
	from, to := filepath.Join(m.source.Root, path), filepath.Join(m.tree, path)
	if e.Source = m.from.stamps[path]; e.Source.Mode.isLink() {
		var target string
		if target, err = os.Readlink(from); err == nil {
			e.Redirected = redirect(m.source.Root, path, target)
			err = os.Symlink(cmp.Or(e.Redirected, target), to)
		}
	} else if err = duplicate(from, to, e.Source.Mode, false); err == nil {
		err = setMtime(to, e.Source.Mtime) // build tools go by it
	}
	if err == nil {
		e.Copy, err = lstat(to)
	}
	return e, err
}

// nest gives submodules, and other repositories in the tree, their own metadata.
func (m *mirror) nest(ctx context.Context) error {
	listed := map[string]bool{}
	note := func(paths []string) {
		for _, path := range paths {
			if m.from.stamps[path].Mode.isDir() {
				listed[path] = true
			}
		}
	}
	for _, dir := range m.from.repos {
		if dir == "" {
			continue
		}
		r, ok := nestedRepo(ctx, filepath.Join(m.source.Root, dir))
		if !ok {
			continue
		}
		c := &checkout{Path: dir, Source: r}
		if err := cmp.Or(c.readRefs(ctx), c.write(m.tree)); err != nil {
			return err
		}
		if len(listed) == 0 {
			note(m.visible)
		}
		if !listed[dir] {
			continue
		}
		paths, err := r.unignored(ctx)
		if err != nil {
			return err
		}
		for i, path := range paths {
			paths[i] = join(dir, path)
		}
		note(paths)
		m.Checkouts, m.visible = append(m.Checkouts, c), append(m.visible, paths...)
	}
	return nil
}

// classify marks the entries that are not ignored.
func (m *mirror) classify(ctx context.Context) error {
	visible := setOf(m.visible)
	for path, err := range m.unreadable {
		if visible[path] {
			return err
		}
	}
	for path, e := range m.Files {
		if (!e.Visible || !m.sameNames) && e.Visible != visible[path] {
			e.Visible = !e.Visible
			m.Files[path] = e
		}
		if e.Visible && e.Redirected != "" {
			// Git must not put the link back as it was. It refuses if the link is untracked, which is as good.
			c, rel := m.owner(path)
			_, _ = c.in(m.tree).git().run(ctx, "update-index", "--skip-worktree", "--", rel)
		}
	}
	return nil
}

// remember has the store keep what a patch may need as its old side, since
// both the worker and the user may overwrite it.
func (m *mirror) remember(ctx context.Context, s store) error {
	var paths []string
	for path, e := range m.Files {
		if e.ID == "" && (e.Visible || isIgnoreFile(path)) {
			paths = append(paths, path)
		}
	}
	blobs := make([]blob, len(paths))
	err := inParallel(ctx, len(paths), func(i int) (err error) {
		e, root := m.Files[paths[i]], m.tree
		if e.Redirected != "" {
			root = m.source.Root
		}
		blobs[i].file = filepath.Join(root, paths[i])
		blobs[i].version, err = s.format.version(blobs[i].file, e.Source.Mode)
		return err
	})
	if err != nil {
		return err
	}
	for i, path := range paths {
		e := m.Files[path]
		e.ID = blobs[i].ID
		m.Files[path] = e
	}
	return s.add(ctx, blobs)
}
