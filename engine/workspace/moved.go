package workspace

// This file lets the copies of a paused run follow a repository that has been moved.

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// follow points the copies that hold work, and that were made of the user's tree when it was
// elsewhere, at where it is now. The pool is changed last, so this can begin again after a crash.
func (m *Manager) follow(ctx context.Context, origin repo) error {
	p, err := m.readPool()
	if err != nil {
		return err
	}
	for _, s := range p.Slots {
		_, isNested := within(resolveExisting(m.path(copiesFolder)), s.Source)
		if idle(s) || !s.Ready || isNested || s.Source == origin.Root {
			continue
		}
		b, err := m.baseline(s)
		if errors.Is(err, errCopyGone) {
			continue // its own workspace says so
		}
		if err == nil {
			err = b.follow(ctx, m.tree(s), origin)
		}
		if err == nil {
			err = m.saveBaseline(s, b)
		}
		if err != nil {
			return err
		}
		err = m.update(ctx, func(p *pool) {
			if now := p.find(func(now *slot) bool { return now.Name == s.Name }); now != nil {
				now.Source = origin.Root
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// follow makes origin the source of a copy and of its baseline.
func (b *baseline) follow(ctx context.Context, tree string, origin repo) error {
	for _, c := range b.Checkouts {
		now, found := nestedRepo(ctx, filepath.Join(origin.Root, c.Path))
		if !found {
			continue
		}
		gitDir := c.in(tree).GitDir
		if config, err := os.ReadFile(filepath.Join(gitDir, "config")); err == nil { // the worker may have removed it
			err := writeFiles(gitDir, map[string]string{
				"config":       strings.Replace(string(config), c.Source.includes(), now.includes(), 1),
				alternatesFile: withAlternate(gitDir, now),
			})
			if err != nil {
				return err
			}
		}
		c.Source = now
	}
	for _, folder := range b.loans() {
		if err := removeAll(filepath.Join(tree, folder)); err != nil {
			return err
		}
		e, err := lendFolder(filepath.Join(origin.Root, folder), filepath.Join(tree, folder))
		if err != nil {
			return err
		}
		b.Files[folder] = e
	}
	return ctx.Err() // which would have hidden a repository
}

// alternatesFile lists, in a .git folder, the folders from which it borrows objects.
const alternatesFile = "objects/info/alternates"

// withAlternate returns the [alternatesFile] of a .git folder with a repository's objects
// added, and without the folders that are gone, of which Git would complain.
func withAlternate(gitDir string, r repo) string {
	objects := filepath.Join(r.Common, "objects")
	list, _ := os.ReadFile(filepath.Join(gitDir, alternatesFile)) // missing the first time
	others := slices.DeleteFunc(records(string(list), "\n"), func(dir string) bool {
		return dir == objects || !exists(dir)
	})
	return strings.Join(append(others, objects), "\n") + "\n"
}
