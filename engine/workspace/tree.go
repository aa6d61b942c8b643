package workspace

// This file names the state of a working tree, saves it, and brings it back elsewhere.

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A Tree is the state of a working tree at one moment.
type Tree struct {
	// ID is a SHA-256 in hex over HEAD, and over the content, type and mode of
	// all that is not ignored, submodules included. It does not depend on where
	// the tree is, on the branch's name or on what is staged.
	ID   string
	Root string
	Head string // "" before the first commit

	heads       map[string]string  // of each repository, by its path from the root
	dirty       map[string]version // what differs from those commits
	uncommitted map[string]bool    // which of that they lack
}

// Snap returns the state of the working tree around dir. It reads only the
// files that differ from Git's index, and writes nothing.
func Snap(ctx context.Context, dir string) (s *Tree, err error) {
	err = withTreeLocked(ctx, dir, func(r repo) error {
		s, err = readTree(ctx, r)
		return err
	})
	return s, err
}

// withTreeLocked keeps publications out of the tree around dir while f runs.
func withTreeLocked(ctx context.Context, dir string, f func(repo) error) error {
	r, err := locate(ctx, dir)
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, r.Root, unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	return f(r)
}

func readTree(ctx context.Context, r repo) (*Tree, error) {
	s := &Tree{
		Root:        r.Root,
		heads:       map[string]string{},
		dirty:       map[string]version{},
		uncommitted: map[string]bool{},
	}
	if err := s.add(ctx, "", r); err != nil {
		return nil, err
	}
	s.ID = s.name()
	s.Head = s.heads[""]
	return s, nil
}

// name returns the digest that is a tree's ID.
func (s *Tree) name() string {
	var all strings.Builder
	for _, path := range slices.Sorted(maps.Keys(s.heads)) {
		fmt.Fprintf(&all, "head %s %s\x00", s.heads[path], path)
	}
	for _, path := range slices.Sorted(maps.Keys(s.dirty)) {
		fmt.Fprintf(&all, "%s %s %s\x00", s.dirty[path].Mode.git(), s.dirty[path].ID, path)
	}
	return digest(all.String())
}

// maybeChanged returns HEAD, and each path that may differ from it with the mode and id that it has there, or "".
func (r repo) maybeChanged(ctx context.Context) (head string, committed map[string]string, err error) {
	var status, index string
	var group errgroup.Group
	group.Go(func() (err error) {
		status, err = r.git().run(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
			"--untracked-files=all", "--no-renames", "--ignore-submodules=all")
		return err
	})
	group.Go(func() (err error) {
		index, err = r.git().run(ctx, "ls-files", "-z", "--stage", "-v")
		return err
	})
	if err := group.Wait(); err != nil {
		return "", nil, err
	}
	committed = map[string]string{}
	for _, entry := range records(index, "\x00") {
		// Status says nothing of submodules, nor of files that Git was told not to look at.
		if !strings.HasPrefix(entry, "H 1") || strings.HasPrefix(entry, "H 160000") {
			about, path, _ := strings.Cut(entry, "\t")
			f := strings.Fields(about) // tag, mode, id and stage
			if f[1] == "160000" {
				committed[path] = ""
			} else if !strings.EqualFold(f[0], "S") || exists(filepath.Join(r.Root, path)) {
				committed[path] = f[1] + " " + f[2]
			}
		}
	}
	for _, entry := range records(status, "\x00") {
		switch entry[0] {
		case '#':
			if id, ok := strings.CutPrefix(entry, "# branch.oid "); ok && id != "(initial)" {
				head = id
			}
		case '1':
			// An ordinary change: "1 XY sub mH mI mW hH hI path", where H is for HEAD.
			fields := strings.SplitN(entry, " ", 9)
			headMode, headID := fields[3], fields[6]
			path := fields[8]
			committed[path] = headMode + " " + headID
			if headMode == "000000" {
				committed[path] = ""
			}
		case 'u':
			committed[strings.SplitN(entry, " ", 11)[10]] = "unmerged"
		case '?':
			path := strings.TrimSuffix(entry[2:], "/")
			committed[path] = cmp.Or(committed[path], "")
		}
	}
	return head, committed, nil
}

// add notes the HEAD and the changed paths of a repository that is at a path of the tree, and of those inside it.
func (s *Tree) add(ctx context.Context, at string, r repo) error {
	head, committed, err := r.maybeChanged(ctx)
	if err != nil {
		return err
	}
	s.heads[at] = head
	paths := slices.Collect(maps.Keys(committed))
	versions := make([]version, len(paths))
	err = inParallel(ctx, len(paths), func(i int) (err error) {
		versions[i], err = r.Format.versionIn(r.Root, paths[i])
		return err
	})
	for i, path := range paths {
		v := versions[i]
		now := "" // its mode and id, in the form that committed has
		switch {
		case v.Mode.hasContent():
			now = v.Mode.git() + " " + v.ID
		case v.Mode.isDir():
			if inner, ok := nestedRepo(ctx, filepath.Join(r.Root, path)); ok {
				err = cmp.Or(err, s.add(ctx, join(at, path), inner))
			}
			v = version{}
		default:
			v = version{}
		}
		if now != committed[path] {
			s.dirty[join(at, path)] = v
			s.uncommitted[join(at, path)] = committed[path] == ""
		}
	}
	return err
}

// SaveTree keeps the working tree around dir as an artifact, whose path it
// returns. That holds only what differs from HEAD, so the commit must stay in the repository.
func (m *Manager) SaveTree(ctx context.Context, dir string) (s *Tree, file string, err error) {
	err = withTreeLocked(ctx, dir, func(r repo) error {
		s, err = readTree(ctx, r)
		if err != nil {
			return err
		}
		name, err := m.saveArtifact(".tar", s.archive)
		file = m.artifact(name)
		return err
	})
	return s, file, err
}

// archive writes a tar file. A folder in it is a repository, whose commit is
// given as a link's target would be, and a FIFO is a path that was removed.
func (s *Tree) archive(w io.Writer) (err error) {
	out := tar.NewWriter(w)
	for _, path := range slices.Sorted(maps.Keys(s.heads)) {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: "./" + path, Linkname: s.heads[path], Mode: 0o755}
		err = cmp.Or(err, out.WriteHeader(header))
	}
	paths := slices.Sorted(maps.Keys(s.dirty))
	for _, path := range paths {
		if s.dirty[path].Mode == 0 {
			err = cmp.Or(err, out.WriteHeader(&tar.Header{Typeflag: tar.TypeFifo, Name: path}))
		}
	}
	for _, path := range paths {
		m, file := s.dirty[path].Mode, filepath.Join(s.Root, path)
		if err != nil || m == 0 {
			continue
		}
		err = readContent(file, m, func(content io.Reader, size int64) error {
			if m.isLink() {
				target, err := io.ReadAll(content)
				header := &tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: string(target)}
				return cmp.Or(err, out.WriteHeader(header))
			}
			if err := out.WriteHeader(&tar.Header{Name: path, Mode: int64(m.perm()), Size: size}); err != nil {
				return err
			}
			_, err := io.Copy(out, content)
			return err
		})
	}
	return cmp.Or(err, out.Close())
}

// Materialize makes target, which must not exist, the working tree that
// [Manager.SaveTree] kept in file, and returns the directory in it that stands
// for dir. Ignored files are copied from the tree around dir as they are now.
//
// Like a workspace, the new tree has Git metadata of its own, and borrows its
// objects from that repository. Its HEAD is detached. The caller removes it.
func Materialize(ctx context.Context, dir, file, target string) (cwd string, err error) {
	target, err = filepath.Abs(target)
	if err != nil {
		return "", err
	}
	if exists(target) {
		return "", fmt.Errorf("cannot make a working tree at %s: it exists", target)
	}
	saved, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer saved.Close()
	// It takes its name only when it is whole, and until then no copy includes it.
	draft := target + ".partial"
	defer removeAll(draft) //nolint:errcheck // the next try removes it too
	if err := cmp.Or(removeAll(draft), writeFiles(draft, map[string]string{scratchMarker: ""})); err != nil {
		return "", err
	}
	pass := &copyPass{
		tree:      resolveExisting(filepath.Join(draft, "tree")),
		finalPath: resolveExisting(target),
		baseline:  &baseline{Files: map[string]entry{}},
	}
	err = withTreeLocked(ctx, dir, func(r repo) error {
		pass.source = r
		cwd, err = r.below(dir)
		return cmp.Or(err, pass.refresh(ctx))
	})
	if err == nil {
		err = pass.rewind(ctx, tar.NewReader(saved))
	}
	if err != nil {
		return "", fmt.Errorf("cannot restore the working tree in %s: %w", file, err)
	}
	if err := os.Rename(pass.tree, target); err != nil {
		return "", err
	}
	cwd = filepath.Join(target, cwd)
	return cwd, os.MkdirAll(cwd, 0o777)
}

// rewind turns a fresh copy into the tree that an archive holds.
func (p *copyPass) rewind(ctx context.Context, in *tar.Reader) error {
	root, err := os.OpenRoot(p.tree)
	if err != nil {
		return err
	}
	defer root.Close()
	later := slices.Clone(p.Checkouts) // the repositories that the archive has not named
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		path := pathIn(h)
		if h.Typeflag != tar.TypeDir {
			err = p.unpack(root, path, h, in)
		} else if i := slices.IndexFunc(later, func(c *checkout) bool { return c.Path == path }); i >= 0 {
			err = later[i].in(p.tree).checkOut(ctx, h.Linkname)
			later = slices.Delete(later, i, i+1)
		} else {
			err = fmt.Errorf("the repository %q is no longer there", path)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range later {
		if err := removeAll(filepath.Join(p.tree, c.Path)); err != nil {
			return err
		}
	}
	return nil
}

// checkOut makes a copy's files those of a commit, or of none, and leaves ignored ones.
func (r repo) checkOut(ctx context.Context, commit string) error {
	steps := [][]string{
		{"update-ref", "--no-deref", "HEAD", commit},
		{"reset", "-q", "--hard", "--no-recurse-submodules"},
	}
	if commit == "" {
		steps = [][]string{{"symbolic-ref", "HEAD", "refs/heads/pi-graph-unborn"}, {"reset", "-q", "--hard"}}
	}
	g := r.git().with("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_VALUE_0="+os.DevNull)
	for _, args := range append([][]string{{"clean", "-qfd"}}, steps...) {
		if _, err := g.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// unpack makes a path of the copy hold one member of an archive.
func (p *copyPass) unpack(root *os.Root, path string, h *tar.Header, content io.Reader) error {
	if err := root.RemoveAll(path); err != nil && !absent(err) {
		return err
	}
	if h.Typeflag == tar.TypeFifo {
		return nil
	}
	if err := root.MkdirAll(cmp.Or(parent(path), "."), 0o777); err != nil {
		return err
	}
	if h.Typeflag == tar.TypeSymlink {
		return root.Symlink(cmp.Or(redirect(p.source.Root, path, h.Linkname), h.Linkname), path)
	}
	return create(filepath.Join(p.tree, path), unix.S_IFREG|mode(h.Mode), content, false)
}
