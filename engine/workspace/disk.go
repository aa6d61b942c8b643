package workspace

// This file reads trees and files, and has the few operations on them that the os package lacks.

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A mode is a file's type and permissions, as stat gives them. Zero is no file.
type mode uint32

func (m mode) isDir() bool       { return m&unix.S_IFMT == unix.S_IFDIR }
func (m mode) isLink() bool      { return m&unix.S_IFMT == unix.S_IFLNK }
func (m mode) isFile() bool      { return m&unix.S_IFMT == unix.S_IFREG }
func (m mode) hasContent() bool  { return m.isFile() || m.isLink() }
func (m mode) perm() fs.FileMode { return fs.FileMode(m & 0o777) }

// git returns as much of the mode as Git records.
func (m mode) git() string {
	switch {
	case m.isLink():
		return "120000"
	case m&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// A stamp tells whether a file has changed, without reading it. See [awaitClockTick].
type stamp struct {
	Mode               mode
	Size, Mtime, Ctime int64
	Inode              uint64
}

func stampAt(dir int, name string) (stamp, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return stamp{}, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	s := stamp{mode(st.Mode) & (unix.S_IFMT | 0o777), st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino}
	if s.Mode.isLink() {
		s.Mode = unix.S_IFLNK
	}
	return s, nil
}

// lstat returns the zero stamp if there is no such file.
func lstat(path string) (stamp, error) {
	s, err := stampAt(unix.AT_FDCWD, path)
	if absent(err) {
		err = nil
	}
	return s, err
}

// absent reports whether an error says that there is no such file.
func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	s, _ := lstat(path)
	return s.Mode.isDir()
}

// awaitClockTick waits until the clock of the file system has passed ctime. That clock
// moves in ticks, and a second write in the same tick would leave the same stamp.
func awaitClockTick(ctime int64) {
	tick := 20 * time.Millisecond
	if ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	time.Sleep(min(tick, time.Until(time.Unix(0, ctime).Add(tick))))
}

// join and parent work on relative paths, in which the root is "".
func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }

// within returns the way from dir to path, and whether it stays inside dir.
func within(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

func canonical(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// A version is what a path holds. The zero version is nothing.
type version struct {
	Mode mode
	ID   string // of the bytes as a Git blob, with no filter applied
}

// is disregards the group's write permission, which differs between umasks
// and so changes whenever Git rewrites a file.
func (v version) is(other version) bool { return v.ID == other.ID && (v.Mode^other.Mode)&^0o020 == 0 }

// An objectFormat is the name of a repository's hash function.
type objectFormat string

// blobID returns the id that Git gives to some content.
func (f objectFormat) blobID(content io.Reader, size int64) (string, error) {
	h := sha1.New()
	if f == "sha256" {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err := io.CopyBuffer(h, struct{ io.Reader }{content}, make([]byte, min(size+1, 64<<10)))
	return hex.EncodeToString(h.Sum(nil)), err
}

// version reads the file or link at path, which has the given mode.
func (f objectFormat) version(path string, m mode) (v version, err error) {
	v.Mode = m
	if !m.hasContent() {
		return v, nil
	}
	err = readContent(path, m, func(content io.Reader, size int64) (err error) {
		v.ID, err = f.blobID(content, size)
		return err
	})
	return v, err
}

// versionIn reads a path of a tree, following no link on the way.
func (f objectFormat) versionIn(root, path string) (version, error) {
	if blocked, _, err := firstNonFolder(root, path); blocked != "" {
		return version{}, err
	}
	file := filepath.Join(root, path)
	s, err := lstat(file)
	if err != nil {
		return version{}, err
	}
	return f.version(file, s.Mode)
}

// firstNonFolder returns the first of a path's parents that is not a folder, and its mode.
func firstNonFolder(root, path string) (string, mode, error) {
	for i, b := range []byte(path) {
		if b != '/' {
			continue
		}
		if s, err := lstat(filepath.Join(root, path[:i])); err != nil || !s.Mode.isDir() {
			return path[:i], s.Mode, err
		}
	}
	return "", 0, nil
}

// readContent passes on the bytes of a file, or the target of a link.
func readContent(path string, m mode, use func(content io.Reader, size int64) error) error {
	if m.isLink() {
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return use(strings.NewReader(target), int64(len(target)))
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(io.LimitReader(file, info.Size()), info.Size())
}

// create makes a new file or link with exactly the given mode.
func create(path string, m mode, content io.Reader, durable bool) error {
	if m.isLink() {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return os.Symlink(string(target), path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	err = cmp.Or(err, file.Chmod(m.perm()))
	if err == nil && durable {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// duplicate copies a file or a link, and never shares its storage for writing.
func duplicate(from, to string, m mode, durable bool) error {
	if m.isFile() && !durable && clone(from, to, m) {
		return nil
	}
	return readContent(from, m, func(content io.Reader, _ int64) error { return create(to, m, content, durable) })
}

func setMtime(path string, mtime int64) error {
	return os.Chtimes(path, time.Time{}, time.Unix(0, mtime))
}

// writeFiles makes small files, with their folders. A name that ends in a slash is a folder.
func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		err := os.MkdirAll(filepath.Join(dir, parent(name)), 0o700)
		if err == nil && !strings.HasSuffix(name, "/") {
			err = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeAll also removes folders without write permission, as package caches have.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // what this cannot mend, the second try reports
		}
		return nil
	})
	if err := os.RemoveAll(path); !absent(err) {
		return err
	}
	return nil
}

// syncFiles makes the files in a folder durable.
func syncFiles(dir string) error {
	entries, err := os.ReadDir(dir)
	var files []string
	for _, e := range entries {
		if e.Type().IsRegular() {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return cmp.Or(syncAll(files), err)
}

// syncAll syncs many paths of one file system at once, so that they can share a flush of the disk.
func syncAll(paths []string) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, path := range paths {
		group.Go(func() error { return syncWith(path, func(f *os.File) error { return fsync(int(f.Fd())) }) })
	}
	if err := group.Wait(); err != nil || fsyncEmptiesTheDrive || len(paths) == 0 {
		return err
	}
	return syncPath(paths[0])
}

func fsync(fd int) error {
	for {
		if err := unix.Fsync(fd); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func syncPath(path string) error { return syncWith(path, (*os.File).Sync) }

func syncWith(path string, sync func(*os.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := sync(file); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// lock locks a folder against other goroutines and processes, as unix.LOCK_SH
// or unix.LOCK_EX. It leaves no file behind, and ends with its holder.
func lock(ctx context.Context, path string, how int) (unlock func(), err error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	fd := int(dir.Fd())
	for pause := time.Millisecond; ; pause = min(2*pause, 16*time.Millisecond) {
		err := unix.Flock(fd, how|unix.LOCK_NB)
		if err == nil {
			return func() {
				_ = unix.Flock(fd, unix.LOCK_UN) // a child that is starting may share the descriptor
				dir.Close()
			}, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
			err = ctx.Err()
		}
		if err != nil {
			dir.Close()
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
		time.Sleep(pause)
	}
}

// inParallel calls f for 0 to n-1, giving each goroutine a stretch of its own,
// so that neighbouring paths do not contend for their folder.
func inParallel(ctx context.Context, n int, f func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	const stretch = 128
	for from := 0; from < n; from += stretch {
		group.Go(func() error {
			for i := from; i < min(n, from+stretch); i++ {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := f(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
