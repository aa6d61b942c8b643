package workspace

// This file finds what has happened to a working tree since it was saved.

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Drift is the paths in which a working tree differs from one that was saved. Both lists are sorted.
type Drift struct {
	Changed []string // they were there, and have been edited or removed; "." is a move of HEAD
	Added   []string
}

// DriftSince compares the tree around dir with the one that [Manager.SaveTree]
// kept in file. It passes over what publishing the kept patch, if that is not
// "", has done so far. Once HEAD has moved, the other paths mean little.
func DriftSince(ctx context.Context, dir, file, kept string) (d Drift, err error) {
	published := map[string]version{}
	if kept != "" {
		p, err := readPatch(kept)
		if err != nil {
			return d, err
		}
		for _, c := range p.changes {
			published[c.path] = c.new
		}
	}
	err = withTreeLocked(ctx, dir, func(r repo) error {
		then, err := readSavedTree(file, r.Format)
		if err != nil {
			return fmt.Errorf("cannot read the saved tree %s: %w", file, err)
		}
		now, err := readTree(ctx, r)
		if err != nil {
			return err
		}
		for _, path := range keysOf(then.heads, now.heads) {
			if then.heads[path] != now.heads[path] {
				d.Changed = append(d.Changed, filepath.Clean(path))
			}
		}
		for _, path := range keysOf(then.dirty, now.dirty) {
			have, err := r.Format.versionIn(r.Root, path)
			if err != nil {
				return err
			}
			old, wasDirty := then.dirty[path]
			written, inPatch := published[path]
			switch {
			case wasDirty && have.sameInGit(old), inPatch && have.sameInGit(written):
			case kept != "" && strings.HasPrefix(filepath.Base(path), neighbourPrefix):
			case old.Mode == 0 && (wasDirty || now.uncommitted[path]):
				d.Added = append(d.Added, path)
			default:
				d.Changed = append(d.Changed, path)
			}
		}
		return nil
	})
	slices.Sort(d.Changed)
	return d, err
}

// sameInGit reports whether Git would see no difference between two versions. To Git, a folder is no file.
func (v version) sameInGit(other version) bool {
	return v.ID == other.ID && (v.ID == "" || v.Mode.git() == other.Mode.git())
}

func keysOf[V any](a, b map[string]V) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.Sorted(maps.Keys(both))
}

// readSavedTree is the reverse of [Tree.archive].
func readSavedTree(file string, f objectFormat) (*Tree, error) {
	saved, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	s := &Tree{heads: map[string]string{}, dirty: map[string]version{}}
	in := tar.NewReader(saved)
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return s, nil
		}
		if err != nil {
			return nil, err
		}
		var v version
		switch h.Typeflag {
		case tar.TypeDir:
			s.heads[pathIn(h)] = h.Linkname
			continue
		case tar.TypeSymlink:
			v.Mode = unix.S_IFLNK
			v.ID, err = f.blobID(strings.NewReader(h.Linkname), int64(len(h.Linkname)))
		case tar.TypeReg:
			v.Mode = unix.S_IFREG | mode(h.Mode)
			v.ID, err = f.blobID(in, h.Size)
		}
		if err != nil {
			return nil, err
		}
		s.dirty[pathIn(h)] = v
	}
}

func pathIn(h *tar.Header) string { return strings.Trim(strings.TrimPrefix(h.Name, "./"), "/") }
