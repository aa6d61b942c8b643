package workspace

// This file makes a folder a copy of a working tree, touching only what differs.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A copyPass makes tree a copy of source.
type copyPass struct {
	source repo
	tree   string
	*baseline
	// redone is set if the same worker goes on in the copy, once this patch of its work has been applied again.
	// What it did to ignored files then stays as it is, unless the source has changed them too.
	redone *patch

	finalPath string   // where tree will be moved to afterwards, if anywhere
	forced    []string // paths that count even if they are ignored; see [Manager.forcedIn]
	lend      bool     // ignored folders are lent and not copied

	// from is the listing of the source, and to that of the copy. The caller may know to already.
	from, to listing
	// visible has all that is not ignored or, if sameNames, as much of that as is copied again.
	visible []string
	// sameNames is true if the same paths are ignored as in the last pass.
	sameNames  bool
	copied     []string // the files and links that this pass has copied
	unreadable map[string]error
	newest     int64 // the last ctime that this pass caused
}

// home returns the root that the copy has for its worker.
func (p *copyPass) home() string { return cmp.Or(p.finalPath, p.tree) }

// refresh makes the copy, and brings the baseline up to date. An entry is
// trusted only if both its stamps still hold, so a pass may be cut off anywhere.
func (p *copyPass) refresh(ctx context.Context) error {
	if err := os.MkdirAll(p.tree, 0o700); err != nil {
		return err
	}
	root := &checkout{Source: p.source}
	if err := root.readConfig(ctx); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return p.scanSource(ctx, root) })
	group.Go(func() error { return p.scanCopy(ctx, root) })
	if err := group.Wait(); err != nil {
		return err
	}
	if p.redone != nil {
		if err := p.spareIgnored(ctx); err != nil {
			return err
		}
	}
	p.Checkouts = []*checkout{root}
	p.dropChanged()
	if err := p.prune(); err != nil {
		return err
	}
	if err := p.fill(ctx); err != nil {
		return err
	}
	if err := p.copyNestedRepos(ctx); err != nil {
		return err
	}
	if err := p.markVisible(ctx); err != nil {
		return err
	}
	return p.relocate(ctx)
}

// scanSource finds how the source differs from the baseline, and which of its paths are not ignored.
func (p *copyPass) scanSource(ctx context.Context, root *checkout) (err error) {
	root.Rules = fmt.Sprint(p.source.rules(ctx, root.config), root.Names)
	p.lent = nil
	if p.lend {
		p.lent, err = p.source.ignoredFolders(ctx, p.forced)
		if err != nil {
			return err
		}
	}
	p.from, err = p.scan(p.source.Root, false)
	if err != nil {
		return err
	}
	p.sameNames = p.ignoresTheSame(root.Rules)
	if !p.sameNames {
		p.visible, err = p.source.unignored(ctx)
	}
	return err
}

// scanCopy finds how the copy differs from the baseline, and resets the Git metadata in it.
func (p *copyPass) scanCopy(ctx context.Context, root *checkout) (err error) {
	if p.to.stamps == nil {
		p.to, err = p.scan(p.tree, true)
		if err != nil {
			return err
		}
	}
	for _, dir := range p.to.repos {
		if dir == "" {
			continue
		}
		if err := removeAll(filepath.Join(p.tree, dir, ".git")); err != nil {
			return err
		}
	}
	var last *checkout
	if len(p.Checkouts) > 0 {
		last = p.Checkouts[0]
	}
	if err := root.readState(ctx); err != nil {
		return err
	}
	if err := root.renew(ctx, p.tree, last); err != nil {
		return err
	}
	if last == nil || last.Written != root.Written {
		p.newest = time.Now().UnixNano()
	}
	return nil
}

// ignoresTheSame reports whether the last pass can tell what is ignored, which
// saves Git from walking the tree too.
func (p *copyPass) ignoresTheSame(rules string) bool {
	if len(p.Checkouts) == 0 || p.Checkouts[0].Rules != rules || len(p.from.repos) > 1 {
		return false
	}
	for path, s := range p.from.stamps {
		_, known := p.Files[path]
		isPlainFolder := !known && s.Mode.isDir()
		isPlainEdit := known && s.Mode.hasContent() && !isIgnoreFile(path)
		if !isPlainFolder && !isPlainEdit {
			return false
		}
	}
	return true
}

// dropChanged drops from the baseline each file that differs on either side. The
// listings then have just what the baseline lacks.
func (p *copyPass) dropChanged() {
	paths := keysOf(p.from.stamps, p.to.stamps)
	for path, e := range p.Files {
		// These name the root of the source or of the copy, and either may have moved.
		isOldLoan := e.Source == loanStamp && e.Redirected != filepath.Join(p.source.Root, path)
		if isOldLoan || e.Redirected != "" && e.Source.Mode.isFile() && e.Redirected != p.home() {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		e, known := p.Files[path]
		if !known {
			continue
		}
		delete(p.Files, path)
		if p.sameNames && e.Visible {
			p.visible = append(p.visible, path)
		}
		p.from.complete(path, e.Source)
		p.to.complete(path, e.Copy)
	}
}

// prune removes from the copy all that is not as the source has it.
func (p *copyPass) prune() error {
	stale := map[string]bool{}
	for path, s := range p.to.stamps {
		if !s.Mode.isDir() || !p.from.stamps[path].Mode.isDir() {
			stale[path] = true
		}
	}
	for path := range stale {
		if stale[parent(path)] {
			continue // it goes with its folder
		}
		if err := removeAll(filepath.Join(p.tree, path)); err != nil {
			return err
		}
	}
	return nil
}

// fill copies what the baseline lacks.
func (p *copyPass) fill(ctx context.Context) error {
	var dirs, paths []string
	var newest int64
	for path, s := range p.from.stamps {
		if s.Mode.isDir() && p.to.stamps[path] != s {
			dirs = append(dirs, path)
		} else if s.Mode.hasContent() {
			paths = append(paths, path)
			newest = max(newest, s.Ctime)
		}
	}
	slices.Sort(dirs)
	slices.Sort(paths)
	for _, dir := range dirs {
		path := filepath.Join(p.tree, dir)
		if err := cmp.Or(os.MkdirAll(path, 0o700), os.Chmod(path, p.from.stamps[dir].Mode.perm())); err != nil {
			return err
		}
	}
	awaitClockTick(newest)
	entries, failures := make([]entry, len(paths)), make([]error, len(paths))
	err := inParallel(ctx, len(paths), func(i int) error {
		entries[i], failures[i] = p.copy(paths[i])
		if absent(failures[i]) || errors.Is(failures[i], fs.ErrPermission) {
			return nil
		}
		return failures[i]
	})
	p.copied = paths
	p.unreadable = map[string]error{}
	for i, path := range paths {
		if failures[i] == nil {
			p.Files[path] = entries[i]
			p.newest = max(p.newest, entries[i].Copy.Ctime)
		} else if !absent(failures[i]) {
			p.unreadable[path] = failures[i]
		}
	}
	return err
}

// copy copies one file or link, and returns its entry.
func (p *copyPass) copy(path string) (e entry, err error) {
	from, to := filepath.Join(p.source.Root, path), filepath.Join(p.tree, path)
	e.Source = p.from.stamps[path]
	if e.Source == loanStamp {
		return lendFolder(from, to)
	}
	if e.Source.Mode.isLink() {
		target, err := os.Readlink(from)
		if err != nil {
			return e, err
		}
		e.Redirected = redirect(p.source.Root, path, target)
		if err := os.Symlink(cmp.Or(e.Redirected, target), to); err != nil {
			return e, err
		}
	} else {
		if err := duplicate(from, to, e.Source.Mode, false); err != nil {
			return e, err
		}
		if err := setMtime(to, e.Source.Mtime); err != nil { // build tools go by it
			return e, err
		}
	}
	e.Copy, err = lstat(to)
	return e, err
}

// copyNestedRepos gives submodules, and other repositories in the tree, their own metadata.
func (p *copyPass) copyNestedRepos(ctx context.Context) error {
	names := p.Checkouts[0].Names
	var listed map[string]bool // most trees have no need of it
	for _, dir := range p.from.repos {
		if dir == "" {
			continue
		}
		r, ok := nestedRepo(ctx, filepath.Join(p.source.Root, dir))
		if !ok {
			continue
		}
		c := &checkout{Path: dir, Source: r}
		if err := cmp.Or(c.readConfig(ctx), c.readState(ctx), c.write(ctx, p.tree)); err != nil {
			return err
		}
		if listed == nil {
			listed = names.keys(p.visible)
		}
		if !listed[names.key(dir)] {
			continue
		}
		paths, err := r.unignored(ctx)
		if err != nil {
			return err
		}
		for i, path := range paths {
			paths[i] = join(dir, path)
		}
		maps.Copy(listed, names.keys(paths))
		p.Checkouts = append(p.Checkouts, c)
		p.visible = append(p.visible, paths...)
	}
	return nil
}

// markVisible marks the entries that are not ignored.
func (p *copyPass) markVisible(ctx context.Context) error {
	names := p.Checkouts[0].Names
	visible := names.keys(slices.Concat(p.visible, p.forced))
	for path, err := range p.unreadable {
		if visible[names.key(path)] {
			return err
		}
	}
	for path, e := range p.Files {
		// With sameNames the list has only what was copied again, so what it lacks stays visible.
		if (!e.Visible || !p.sameNames) && e.Visible != visible[names.key(path)] {
			e.Visible = !e.Visible
			p.Files[path] = e
		}
		if e.Visible && e.Redirected != "" && e.Source.Mode.isLink() {
			// Git must not put the link back as it was. It refuses if the link is untracked, which is as good.
			c, rel := p.owner(path)
			_, _ = c.in(p.tree).git().run(ctx, "update-index", "--skip-worktree", "--", rel)
		}
	}
	return nil
}

// storeOldSides has the store keep what a patch may need as its old side, since
// both the worker and the user may overwrite it.
func (p *copyPass) storeOldSides(ctx context.Context, s store) error {
	var paths []string
	for path, e := range p.Files {
		if e.ID == "" && (e.Visible || isIgnoreFile(path)) {
			paths = append(paths, path)
		}
	}
	blobs := make([]blob, len(paths))
	err := inParallel(ctx, len(paths), func(i int) (err error) {
		e, root := p.Files[paths[i]], p.tree
		if e.Redirected != "" {
			root = p.source.Root
		}
		blobs[i].file = filepath.Join(root, paths[i])
		blobs[i].version, err = s.format.version(blobs[i].file, e.Source.Mode)
		return err
	})
	if err != nil {
		return err
	}
	for i, path := range paths {
		e := p.Files[path]
		e.ID = blobs[i].ID
		p.Files[path] = e
	}
	return s.add(ctx, blobs)
}
