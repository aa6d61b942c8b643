package workspace

// This file names the state of a working tree for a rerun, which must know whether anything else has changed it.

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// lookWithin bounds a look at a tree, which a run waits for.
const lookWithin = 30 * time.Second

// A WorkingTree is the Git working tree around a folder.
type WorkingTree struct {
	Dir string
	// Aside are files and folders that never count, such as a data folder inside the tree.
	Aside []string
}

// Exists reports whether the folder seems to be in a working tree. It starts no process.
func (t WorkingTree) Exists() bool {
	for dir := resolveExisting(t.Dir); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// IDs looks at the tree once, and gives an id for each list of files. That is [Tree.ID], but for what
// differs from HEAD in those files. The ids are empty if the tree cannot be read.
func (t WorkingTree) IDs(ctx context.Context, asides ...[]string) []string {
	ctx, cancel := context.WithTimeout(ctx, lookWithin)
	defer cancel()
	ids := make([]string, len(asides))
	tree, err := Snap(ctx, t.Dir)
	if err != nil {
		return ids
	}
	dirty := tree.dirty
	for i, aside := range asides {
		tree.dirty = maps.Clone(dirty)
		for _, path := range slices.Concat(t.Aside, aside) {
			if inner, inside := within(tree.Root, resolveExisting(path)); inside && inner != "." {
				maps.DeleteFunc(tree.dirty, func(path string, _ version) bool {
					return strings.HasPrefix(path+"/", inner+"/")
				})
			}
		}
		ids[i] = tree.name()[:32]
	}
	return ids
}

// Covers returns those of some paths that count toward an id, as none does outside the tree or if Git ignores it.
func (t WorkingTree) Covers(ctx context.Context, paths []string) map[string]bool {
	r, err := locate(ctx, t.Dir)
	if err != nil {
		return nil
	}
	questions := map[string]string{} // by path
	for _, path := range paths {
		actual := resolveExisting(path)
		inner, inside := within(r.Root, actual)
		isAside := func(aside string) bool {
			aside = resolveExisting(aside)
			_, inside := within(aside, actual)
			return inside && aside != r.Root
		}
		if inside && !slices.Contains(strings.Split(inner, "/"), ".git") && !slices.ContainsFunc(t.Aside, isAside) {
			questions[path] = "./" + inner
		}
	}
	counts := setOf(r.notIgnored(ctx, slices.Sorted(maps.Values(questions))))
	covered := map[string]bool{}
	for path, question := range questions {
		covered[path] = counts[question]
	}
	return covered
}

// notIgnored returns those of some paths that Git says it does not ignore. It refuses to
// answer if one is in a submodule, and the others are then asked about without that one.
func (r repo) notIgnored(ctx context.Context, paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	out, err := r.git().search(ctx, strings.Join(paths, "\x00")+"\x00", "check-ignore", "-z", "--stdin")
	half := len(paths) / 2
	switch {
	case err == nil:
		ignored := setOf(records(out, "\x00"))
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return ignored[path] })
	case half == 0:
		return nil
	}
	return append(r.notIgnored(ctx, paths[:half]), r.notIgnored(ctx, paths[half:])...)
}
