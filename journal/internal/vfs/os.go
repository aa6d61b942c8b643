package vfs

// This file is the real file system.

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// OS returns the machine's file system. It makes folders 0700 and files 0600.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(path string) (File, error) { return openFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL) }
func (osFS) Open(path string) (File, error)   { return openFile(path, os.O_RDONLY) }
func (osFS) Edit(path string) (File, error)   { return openFile(path, os.O_RDWR) }
func (osFS) Mkdir(path string) error          { return os.Mkdir(path, 0o700) }
func (osFS) Link(from, to string) error       { return os.Link(from, to) }
func (osFS) Rename(from, to string) error     { return os.Rename(from, to) }

func (osFS) Exists(path string) (bool, error) {
	var st unix.Stat_t
	return stat(path, &st)
}

func (osFS) List(dir string) ([]string, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}

func (osFS) Remove(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Tools that ran in a workspace may have left read-only folders.
	_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS) {
		return nil // some file systems have no such operation
	}
	return err
}

type osFile struct {
	*os.File
	fd       int
	locked   bool
	identity unix.Stat_t // set by Lock
}

func openFile(path string, flag int) (File, error) {
	// O_NONBLOCK means nothing to a regular file. It keeps a stray pipe from
	// hanging us, and saves package os four system calls.
	f, err := os.OpenFile(path, flag|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	return &osFile{File: f, fd: int(f.Fd())}, nil
}

func (f *osFile) Stat() (int64, time.Time, error) {
	info, err := f.File.Stat()
	if err != nil {
		return 0, time.Time{}, err
	}
	return info.Size(), info.ModTime(), nil
}

func (f *osFile) Lock() error {
	if err := f.call("stat", func() error { return unix.Fstat(f.fd, &f.identity) }); err != nil {
		return err
	}
	f.locked = true
	return f.flock(unix.LOCK_EX)
}

func (f *osFile) Locked() (bool, error) {
	// The lock is shared so that two who look at once do not see each other.
	err := f.flock(unix.LOCK_SH)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

func (f *osFile) Close() error {
	if f.locked {
		// A child that is being started has a copy of the descriptor, which would keep the lock.
		_ = f.flock(unix.LOCK_UN)
	}
	return f.File.Close()
}

func (f *osFile) Touch() error {
	now := unix.NsecToTimeval(time.Now().UnixNano())
	return f.call("touch", func() error { return unix.Futimes(f.fd, []unix.Timeval{now, now}) })
}

func (f *osFile) isAt(path string) (bool, error) {
	var st unix.Stat_t
	found, err := stat(path, &st)
	return found && st.Ino == f.identity.Ino && st.Dev == f.identity.Dev, err
}

func (f *osFile) flock(how int) error {
	return f.call("lock", func() error { return unix.Flock(f.fd, how|unix.LOCK_NB) })
}

func (f *osFile) call(op string, syscall func() error) error { return call(op, f.Name(), syscall) }

// call makes a system call again while signals interrupt it.
func call(op, path string, syscall func() error) error {
	for {
		err := syscall()
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: path, Err: err}
		}
	}
}

func stat(path string, st *unix.Stat_t) (found bool, err error) {
	err = call("stat", path, func() error { return unix.Stat(path, st) })
	if errors.Is(err, unix.ENOENT) {
		return false, nil
	}
	return err == nil, err
}
