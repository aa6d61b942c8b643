package workspace

// This file gives a copy the Git configuration of its source, and finds what a worker did to it.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files keep their mtime in a copy, but not their inode or ctime. These
// settings let Git go on trusting the index, and so not read every file.
const copyConfig = "[core]\n\tbare = false\n\tcheckStat = minimal\n\ttrustctime = false\n" +
	"\tfsmonitor = false\n\tuntrackedCache = false\n" +
	"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"

// conditionalConfig is the file in a copy's .git that [checkout.writeConditional] writes.
const conditionalConfig = "config.conditional"

// config returns the start of the configuration of a repository.
func (f objectFormat) config() string {
	if f == "sha1" {
		return "[core]\n\trepositoryformatversion = 0\n"
	}
	return "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = " + string(f) + "\n"
}

// config returns the entries of the repository's configuration in Git's order. Each is a key
// and, unless it has none, a line break and a value.
func (r repo) config(ctx context.Context, options ...string) ([]string, error) {
	out, err := r.git().run(ctx, append([]string{"config", "-z", "--list"}, options...)...)
	return records(out, "\x00"), err
}

// lastValue returns the value that counts for a key. A key with no value is true.
func lastValue(config []string, key string) (value string, set bool) {
	for _, entry := range slices.Backward(config) {
		if entry == key {
			return "true", true
		}
		if value, found := strings.CutPrefix(entry, key+"\n"); found {
			return value, true
		}
	}
	return "", false
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// configText returns one setting as a file of configuration has it.
func configText(key, value string) string {
	section, name, _ := strings.Cut(key, ".")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		section += ` "` + configEscapes.Replace(name[:dot]) + `"`
		name = name[dot+1:]
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, name, configEscapes.Replace(value))
}

// includes returns the part of a copy's configuration that includes the repository's own.
func (r repo) includes() string {
	return configText("include.path", filepath.Join(r.Common, "config")) +
		configText("include.path", filepath.Join(r.GitDir, "config.worktree"))
}

// writeConditional gives a copy the settings that its source has from an includeIf "gitdir:".
// That condition is about where the .git folder is, and so fails in the copy.
func (c *checkout) writeConditional(ctx context.Context, tree string) error {
	isConditional := func(entry string) bool { return strings.HasPrefix(entry, "includeif.gitdir") }
	if !slices.ContainsFunc(c.config, isConditional) {
		return nil
	}
	r := c.in(tree)
	inCopy, err := r.config(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, entry := range c.config {
		key, _, _ := strings.Cut(entry, "\n")
		theirs, _ := lastValue(c.config, key)
		ours, _ := lastValue(inCopy, key)
		// All the values of a key are repeated, so that the same one comes last.
		if !strings.HasPrefix(key, "include") && (theirs != ours || !slices.Contains(inCopy, entry)) {
			value, _ := lastValue([]string{entry}, key)
			text.WriteString(configText(key, value))
			inCopy = append(inCopy, key+"\n"+value)
		}
	}
	return os.WriteFile(filepath.Join(r.GitDir, conditionalConfig), []byte(text.String()), 0o600)
}

// setInPassing has the starts of the keys that tools set as they go about other work, such as
// "git submodule update" and the installers of hooks. Dropping them loses none of a worker's work.
var setInPassing = []string{"user.", "branch.", "lfs.", "submodule.", "include.", "core.hookspath", "core.worktree"}

// reconfigured reports whether the worker changed the configuration of a copy. It passes
// over what tools set in passing, and over values that the source has too.
func (c *checkout) reconfigured(ctx context.Context, r repo) (bool, error) {
	inSource, err := c.Source.config(ctx)
	if err != nil {
		return false, err
	}
	ours, err := r.config(ctx, "--local")
	if gitSaidNo(err) {
		return true, nil
	}
	written := strings.ToLower(c.Source.Format.config() + copyConfig)
	return slices.ContainsFunc(ours, func(entry string) bool {
		key, value, _ := strings.Cut(entry, "\n")
		_, name, _ := strings.Cut(key, ".")
		harmless := slices.ContainsFunc(setInPassing, func(start string) bool { return strings.HasPrefix(key, start) })
		return !harmless && !slices.Contains(inSource, entry) && !strings.Contains(written, "\t"+name+" = "+value+"\n")
	}), err
}

// gitsOwn has the names in a .git folder, up to their first dot, that hold no state of a filter. Git LFS
// finds its files through the objects that a copy borrows, and those of git-annex are too many to copy.
var gitsOwn = []string{
	"annex", "branches", "common", "commondir", "config", "description", "fsmonitor--daemon", "gc", "gitdir",
	"hooks", "index", "info", "lfs", "locked", "logs", "lost-found", "modules", "objects", "packed-refs",
	"rebase-apply", "rebase-merge", "refs", "reftable", "remotes", "rr-cache", "sequencer", "shallow",
	"sharedindex", "svn", "worktrees",
}

// filterState returns the files that filters may keep in the source's .git, such as the key
// of git-crypt, by their names in it.
func (c *checkout) filterState() map[string]string {
	files := map[string]string{}
	if !slices.ContainsFunc(c.config, func(entry string) bool {
		isFilter := strings.HasPrefix(entry, "filter.") && !strings.HasPrefix(entry, "filter.lfs.")
		return isFilter || strings.HasPrefix(entry, "diff.") && strings.Contains(entry, ".textconv\n")
	}) {
		return files
	}
	for _, dir := range slices.Compact([]string{c.Source.Common, c.Source.GitDir}) {
		entries, _ := os.ReadDir(dir) // what cannot be read is of no use to a filter either
		for _, e := range entries {
			stem, _, _ := strings.Cut(e.Name(), ".")
			if stem == strings.ToUpper(stem) || slices.Contains(gitsOwn, stem) { // HEAD and its like are Git's too
				continue
			}
			_ = filepath.WalkDir(filepath.Join(dir, e.Name()), func(file string, d os.DirEntry, err error) error {
				if err == nil && !d.IsDir() {
					name, _ := within(dir, file)
					files[name] = file
				}
				return nil
			})
		}
	}
	return files
}
