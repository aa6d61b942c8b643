package workspace

// This file finds how a tree differs from a baseline, by its stamps alone.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// scratchMarker is the file that keeps a folder out of every copy. Without it,
// a data folder inside the repository would be copied into itself.
const scratchMarker = ".pi-graph-scratch"

// A listing is how a tree differs from a baseline, apart from Git's metadata. Paths are relative.
type listing struct {
	// stamps has every folder, and all else that is new or has another stamp.
	// A file that is gone has the zero stamp.
	stamps map[string]stamp
	repos  []string // the folders that have a .git, sorted; the root is ""
}

// complete makes a listing independent of the baseline at a path, whose stamp there is given.
func (l listing) complete(path string, was stamp) {
	if now, differs := l.stamps[path]; !differs {
		l.stamps[path] = was
	} else if now.Mode == 0 {
		delete(l.stamps, path)
	}
}

// scan lists the source of a baseline or its copy, in parallel and following no
// link. A locked folder is made accessible in the copy, and taken for empty in the source.
func (b *baseline) scan(root string, isCopy bool) (listing, error) {
	l := listing{stamps: map[string]stamp{}}
	var (
		mu    sync.Mutex
		found = make([]string, 0, len(b.Files)) // of the baseline's files
		group errgroup.Group
		visit func(dir string) error
	)
	group.SetLimit(runtime.GOMAXPROCS(0))
	visit = func(dir string) error {
		names, stamps, err := readDir(filepath.Join(root, dir))
		locked := !isCopy && errors.Is(err, fs.ErrPermission)
		if dir != "" && (absent(err) || locked || slices.Contains(names, scratchMarker)) {
			return nil
		}
		if err != nil {
			return err
		}
		var below []string
		mu.Lock()
		for i, name := range names {
			path := join(dir, name)
			e, known := b.Files[path]
			if known {
				found = append(found, path)
			}
			s := stamps[i]
			if !isCopy && s.Mode.isDir() && b.lent[path] {
				s = loanStamp
			}
			switch {
			case isCopy && s == e.Copy, !isCopy && s == e.Source:
			case strings.EqualFold(name, ".git"):
				l.repos = append(l.repos, dir)
			case s.Mode.isDir():
				if isCopy && s.Mode&0o700 != 0o700 {
					err = cmp.Or(err, os.Chmod(filepath.Join(root, path), s.Mode.perm()|0o700))
				}
				l.stamps[path] = stamp{Mode: s.Mode | 0o700}
				below = append(below, path)
			default:
				l.stamps[path] = s
			}
		}
		mu.Unlock()
		for _, path := range below {
			if !group.TryGo(func() error { return visit(path) }) {
				err = cmp.Or(err, visit(path))
			}
		}
		return err
	}
	err := visit("")
	err = cmp.Or(group.Wait(), err)
	slices.Sort(l.repos)
	if len(found) < len(b.Files) {
		present := setOf(found)
		for path := range b.Files {
			if !present[path] {
				l.stamps[path] = stamp{}
			}
		}
	}
	return l, err
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// readDir returns the names in a folder, and their stamps. It stats by descriptor,
// which saves the kernel from walking each path again.
func readDir(path string) ([]string, []stamp, error) {
	// os.Open would also try to add the folder to the poller.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EINTR) {
		return readDir(path)
	}
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, nil, err
	}
	stamps := make([]stamp, len(names))
	for i, name := range names {
		stamps[i], err = stampAt(fd, name)
		if err != nil && !absent(err) {
			return nil, nil, fmt.Errorf("in %s: %w", path, err)
		}
	}
	return names, stamps, nil
}
