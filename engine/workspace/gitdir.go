package workspace

// This file gives a copy Git metadata of its own, and finds what a worker did to it.

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A checkout is the root repository of a copy or one inside it, as it was copied.
type checkout struct {
	Path     string // in the copy
	Source   repo
	Branch   string            // the ref that HEAD names, if any
	Refs     string            // as "git show-ref --head" prints them
	Rules    string            // see [repo.rules]
	Settings map[string]string // see [readSettings]
	Written  string            // see [fingerprint]
	Links    map[string]string // see [repo.links]
	Names    naming

	config []string // the source's, while it is being copied; see [repo.config]
}

// readConfig reads the source's configuration.
func (c *checkout) readConfig(ctx context.Context) (err error) {
	c.config, err = c.Source.config(ctx)
	c.Names = namingIn(c.config)
	return err
}

// readState reads the source's refs, and the commits of its submodules.
func (c *checkout) readState(ctx context.Context) (err error) {
	if c.Source.hasSubmodules() {
		c.Links, err = c.Source.links(ctx)
	}
	return cmp.Or(err, c.readRefs(ctx))
}

func (c *checkout) readRefs(ctx context.Context) (err error) {
	g := c.Source.git()
	c.Refs, err = g.search(ctx, "", "show-ref", "--head")
	if err != nil {
		return err
	}
	c.Branch, err = g.search(ctx, "", "symbolic-ref", "-q", "HEAD")
	return err
}

// in returns the repository as it is in a copy.
func (c *checkout) in(tree string) repo {
	root := filepath.Join(tree, c.Path)
	return repo{root, filepath.Join(root, ".git"), filepath.Join(root, ".git"), c.Source.Format}
}

// write makes the .git folder. It borrows the source's objects and includes
// its configuration; Git writes to neither, and takes no core.worktree from an include.
func (c *checkout) write(ctx context.Context, tree string) error {
	from, to := c.Source, c.in(tree).GitDir
	config := from.Format.config() + from.includes() + configText("include.path", conditionalConfig) + copyConfig
	head := "ref: " + c.Branch
	var refs strings.Builder
	for line := range strings.Lines(c.Refs) {
		id, name, _ := strings.Cut(line, " ")
		if name == "HEAD\n" && c.Branch == "" {
			head = id + "\n"
		} else if name != "HEAD\n" && name != "refs/stash\n" {
			refs.WriteString(line)
		}
	}
	err := writeFiles(to, map[string]string{
		"HEAD":         head,
		"config":       config,
		"packed-refs":  refs.String(),
		"refs/":        "",
		"hooks/":       "",
		"info/":        "",
		alternatesFile: withAlternate(to, from),
	})
	for name, file := range c.metadata() {
		err = cmp.Or(err, copyMetadata(file, filepath.Join(to, name)))
	}
	err = cmp.Or(err, c.writeConditional(ctx, tree))
	c.Settings = readSettings(to)
	return err
}

// metadata returns the files that a copy's .git takes as they are, by their names in it.
func (c *checkout) metadata() map[string]string {
	r := c.Source
	files := c.filterState()
	take := func(dir, folder string, wanted func(name string) bool) {
		entries, _ := os.ReadDir(filepath.Join(dir, folder)) // it may be missing
		for _, e := range entries {
			if wanted(e.Name()) {
				name := join(folder, e.Name())
				files[name] = filepath.Join(dir, name)
			}
		}
	}
	take(r.GitDir, "", func(name string) bool { return name == "index" || strings.HasPrefix(name, "sharedindex.") })
	take(r.GitDir, "info", func(name string) bool { return name == "sparse-checkout" })
	take(r.Common, "", func(name string) bool { return name == "shallow" })
	take(r.Common, "info", func(name string) bool { return name == "exclude" || name == "attributes" })
	take(r.Common, "hooks", func(name string) bool { return !strings.HasSuffix(name, ".sample") })
	return files
}

// renew is [checkout.write] over what last wrote, which may be nil. It keeps
// a .git folder that nobody has touched, if it would come out the same.
func (c *checkout) renew(ctx context.Context, tree string, last *checkout) error {
	gitDir := c.in(tree).GitDir
	inputs := c.inputs()
	if last != nil && last.Written == fingerprint(gitDir, inputs) {
		c.Settings = last.Settings
		c.Written = last.Written
		return nil
	}
	if err := removeAll(gitDir); err != nil {
		return err
	}
	err := c.write(ctx, tree)
	c.Written = fingerprint(gitDir, inputs)
	return err
}

// inputs returns a text that changes whenever [checkout.write] would write something else.
func (c *checkout) inputs() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%q %q %q %q", c.Source, c.Branch, c.Refs, c.config)
	files := c.metadata()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		s, _ := lstat(resolveExisting(files[name])) // copying it reports the error
		fmt.Fprintf(&text, "%q %v", name, s)
	}
	return text.String()
}

// fingerprint returns a digest of the stamps in a .git folder, and of what it was made from.
func fingerprint(gitDir, inputs string) string {
	var all strings.Builder
	err := filepath.WalkDir(gitDir, func(path string, _ fs.DirEntry, err error) error {
		s, failure := lstat(path)
		fmt.Fprintf(&all, "%q %v\n", path, s)
		return cmp.Or(err, failure)
	})
	return digest(fmt.Sprint(inputs, all.String(), err))
}

// copyMetadata copies a file, or the one that a link names. It keeps the mtime,
// by which Git knows which entries of an index to distrust.
func copyMetadata(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	s, err := lstat(from)
	if err != nil || !s.Mode.isFile() {
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), duplicate(from, to, s.Mode, false), setMtime(to, s.Mtime))
}

// readSettings returns a digest of each file in a .git folder that says how Git behaves: its
// configuration, its hooks, and what is in info but for the files that Git writes by itself.
func readSettings(gitDir string) map[string]string {
	settings := map[string]string{}
	for _, folder := range []string{"", "hooks", "info"} {
		entries, _ := os.ReadDir(filepath.Join(gitDir, folder)) // what is missing shows as a difference
		for _, e := range entries {
			name := join(folder, e.Name())
			isOther := folder == "" && !strings.HasPrefix(name, "config")
			isGits := name == "info/refs" || name == "info/sparse-checkout" || strings.HasSuffix(name, ".sample")
			if !e.IsDir() && !isOther && !isGits {
				content, _ := os.ReadFile(filepath.Join(gitDir, name))
				settings[name] = digest(string(content))
			}
		}
	}
	return settings
}

// changedSettings returns the settings in a copy's .git that the worker edited. They
// cannot be published, so to drop them quietly would be a false success.
func (c *checkout) changedSettings(ctx context.Context, tree string) (paths []string, err error) {
	r := c.in(tree)
	if !exists(r.GitDir) {
		return []string{join(c.Path, ".git")}, nil
	}
	now := readSettings(r.GitDir)
	for _, name := range keysOf(now, c.Settings) {
		changed := now[name] != c.Settings[name]
		if changed && name == "config" {
			changed, err = c.reconfigured(ctx, r)
		}
		if err != nil {
			return nil, err
		}
		if changed {
			paths = append(paths, join(c.Path, ".git/"+name))
		}
	}
	return paths, nil
}

// newCommits returns a function that writes the commits made in a copy as a
// bundle, or nil if there are none.
func (c *checkout) newCommits(ctx context.Context, tree string) (func(io.Writer) error, error) {
	g := c.in(tree).git()
	refs, err := g.search(ctx, "", "show-ref", "--head")
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	var revisions strings.Builder
	for line := range strings.Lines(c.Refs) {
		id, _, _ := strings.Cut(line, " ")
		known[id] = true
		fmt.Fprintf(&revisions, "^%s\n", id)
	}
	old := revisions.Len()
	for line := range strings.Lines(refs) {
		id, name, _ := strings.Cut(line, " ")
		if !known[id] {
			revisions.WriteString(name)
		}
	}
	if revisions.Len() == old {
		return nil, nil
	}
	first, err := g.feed(ctx, revisions.String(), "rev-list", "-1", "--ignore-missing", "--stdin")
	if first == "" || err != nil {
		return nil, err
	}
	return func(out io.Writer) error {
		in := strings.NewReader(revisions.String())
		return g.stream(ctx, in, out, "bundle", "create", "-q", "-", "--ignore-missing", "--stdin")
	}, nil
}
