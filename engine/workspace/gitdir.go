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

// config returns the start of the configuration of a repository.
func (f objectFormat) config() string {
	if f == "sha1" {
		return "[core]\n\trepositoryformatversion = 0\n"
	}
	return "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = " + string(f) + "\n"
}

// Files keep their mtime in a copy, but not their inode or ctime. These
// settings let Git go on trusting the index, and so not read every file.
const copyConfig = "[core]\n\tbare = false\n\tcheckStat = minimal\n\ttrustctime = false\n" +
	"\tfsmonitor = false\n\tuntrackedCache = false\n" +
	"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"

// write makes the .git folder. It borrows the source's objects and includes
// its configuration; Git writes to neither, and takes no core.worktree from an include.
func (c *checkout) write(tree string) error {
	from, to := c.Source, c.in(tree).GitDir
	config, head := from.Format.config(), "ref: "+c.Branch
	for _, path := range []string{filepath.Join(from.Common, "config"), filepath.Join(from.GitDir, "config.worktree")} {
		config += "[include]\n\tpath = \"" + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + "\"\n"
	}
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
		"HEAD":                    head,
		"config":                  config + copyConfig,
		"packed-refs":             refs.String(),
		"refs/":                   "",
		"hooks/":                  "",
		"info/":                   "",
		"objects/info/alternates": filepath.Join(from.Common, "objects") + "\n",
	})
	for name, file := range from.metadata() {
		err = cmp.Or(err, copyMetadata(file, filepath.Join(to, name)))
	}
	c.Settings = readSettings(to)
	return err
}

// metadata returns the files that a copy's .git takes as they are, by their names in it.
func (r repo) metadata() map[string]string {
	files := map[string]string{}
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
func (c *checkout) renew(tree string, last *checkout) error {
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
	err := c.write(tree)
	c.Written = fingerprint(gitDir, inputs)
	return err
}

// inputs returns a text that changes whenever [checkout.write] would write something else.
func (c *checkout) inputs() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%q %q %q", c.Source, c.Branch, c.Refs)
	files := c.Source.metadata()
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
	return cmp.Or(duplicate(from, to, s.Mode, false), setMtime(to, s.Mtime))
}

// readSettings returns a digest of each file in a .git folder that committing,
// stashing and switching branches do not write.
func readSettings(gitDir string) map[string]string {
	settings := map[string]string{}
	for _, folder := range []string{"", "hooks", "info"} {
		entries, _ := os.ReadDir(filepath.Join(gitDir, folder)) // what is missing shows as a difference
		for _, e := range entries {
			name := join(folder, e.Name())
			stem, _, _ := strings.Cut(name, ".")
			switch stem {
			case "index", "sharedindex", "packed-refs", "shallow", "description", "gc",
				"info/refs", "info/sparse-checkout":
				continue
			}
			if !e.IsDir() && stem != strings.ToUpper(stem) && !strings.HasSuffix(name, ".sample") {
				content, _ := os.ReadFile(filepath.Join(gitDir, name))
				settings[name] = digest(string(content))
			}
		}
	}
	return settings
}

// changedSettings returns the settings in a copy's .git that the worker edited. They
// cannot be published, so to drop them quietly would be a false success.
func (c *checkout) changedSettings(ctx context.Context, tree string) (paths []string) {
	r := c.in(tree)
	if !exists(r.GitDir) {
		return []string{join(c.Path, ".git")}
	}
	now := readSettings(r.GitDir)
	all := maps.Clone(now)
	maps.Copy(all, c.Settings)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if now[name] != c.Settings[name] && (name != "config" || c.reconfigured(ctx, r)) {
			paths = append(paths, join(c.Path, ".git/"+name))
		}
	}
	return paths
}

// reconfigured reports whether the worker changed the configuration of a copy. It passes
// over what tools set in passing, and over values that the source has too.
func (c *checkout) reconfigured(ctx context.Context, r repo) bool {
	theirs, err := c.Source.git().run(ctx, "config", "-z", "--list")
	if err != nil {
		return true
	}
	ours, err := r.git().run(ctx, "config", "-z", "--list", "--local")
	if err != nil {
		return true
	}
	inSource := records(theirs, "\x00")
	written := strings.ToLower(c.Source.Format.config() + copyConfig)
	return slices.ContainsFunc(records(ours, "\x00"), func(entry string) bool {
		key, value, _ := strings.Cut(entry, "\n")
		section, name, _ := strings.Cut(key, ".")
		harmless := slices.Contains([]string{"user", "branch", "lfs", "submodule", "include"}, section)
		return !harmless && !slices.Contains(inSource, entry) && !strings.Contains(written, "\t"+name+" = "+value+"\n")
	})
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
