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

// ID is [Tree.ID], but for what differs from HEAD in some files. It is empty if the tree cannot be read.
func (t WorkingTree) ID(ctx context.Context, aside []string) string {
	ctx, cancel := context.WithTimeout(ctx, lookWithin)
	defer cancel()
	tree, err := Snap(ctx, t.Dir)
	if err != nil {
		return ""
	}
	for _, path := range slices.Concat(t.Aside, aside) {
		if inner, inside := within(tree.Root, resolveExisting(path)); inside && inner != "." {
			maps.DeleteFunc(tree.dirty, func(path string, _ version) bool {
				return strings.HasPrefix(path+"/", inner+"/")
			})
		}
	}
	return tree.name()[:32]
}

// Covers reports whether what is at a path counts toward the ID, as it does not outside the tree or if Git ignores it.
func (t WorkingTree) Covers(ctx context.Context, path string) bool {
	r, err := locate(ctx, t.Dir)
	if err != nil {
		return false
	}
	path = resolveExisting(path)
	inner, inside := within(r.Root, path)
	isAside := func(aside string) bool {
		aside = resolveExisting(aside)
		_, inside := within(aside, path)
		return inside && aside != r.Root
	}
	if !inside || slices.Contains(strings.Split(inner, "/"), ".git") || slices.ContainsFunc(t.Aside, isAside) {
		return false
	}
	ignored, err := r.git().search(ctx, "./"+inner+"\x00", "check-ignore", "-z", "--stdin")
	return err == nil && ignored == ""
}
