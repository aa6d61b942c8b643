// Package vfs is the little of a file system that the journal needs, so that
// tests can put one in its place that fails and loses power.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"time"
)

// An FS holds private files and folders. It is safe for concurrent use, and its
// errors match [fs.ErrExist] and [fs.ErrNotExist] as those of package os do.
// A change to a folder is durable only after SyncDir on that folder.
type FS interface {
	// Create makes a file that must not exist, and opens it for writing.
	Create(path string) (File, error)
	// Open opens a file for reading.
	Open(path string) (File, error)
	// Edit opens a file for reading and writing.
	Edit(path string) (File, error)
	Exists(path string) (bool, error)
	Mkdir(path string) error
	// List returns the names in a folder, in no order.
	List(dir string) ([]string, error)
	// Link gives a file a second name, atomically, unless that name exists.
	Link(from, to string) error
	Rename(from, to string) error
	// Remove removes a file, or a folder with all in it. A missing one is no error.
	Remove(path string) error
	SyncDir(dir string) error
}

// A File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	// Close also releases the lock.
	io.Closer
	Truncate(size int64) error
	// Sync makes the content durable, but not the name.
	Sync() error
	Stat() (size int64, modified time.Time, err error)
	// Lock locks a file that no one else has locked, until it is closed or the process dies.
	Lock() error
	// Locked reports whether another File has the lock.
	Locked() (bool, error)
	// Touch sets the time of modification to now.
	Touch() error
	// IsAt reports whether path still names this file, which must be locked.
	IsAt(path string) (bool, error)
}

// MkdirAll makes a folder and its missing parents. Each is durable before
// anything is made in it, even if an earlier call was cut short. The folder
// itself is durable once its parent is synced.
func MkdirAll(disk FS, dir string) error {
	parent := filepath.Dir(dir)
	if found, err := disk.Exists(dir); found || err != nil || parent == dir {
		return err
	}
	if err := MkdirAll(disk, parent); err != nil {
		return err
	}
	// A folder that we may not read holds none that we made.
	if err := disk.SyncDir(filepath.Dir(parent)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := disk.Mkdir(dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// ReadFrom returns what a file holds from an offset on. The file may change meanwhile.
func ReadFrom(f File, offset int64) ([]byte, error) {
	size, _, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return ReadAt(f, offset, size-offset)
}

// ReadAt returns n bytes from an offset, or fewer if the file ends first.
func ReadAt(f File, offset, n int64) ([]byte, error) {
	data := make([]byte, max(n, 0))
	got, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:got], err
}

// Write creates a file with the given content, and syncs the content.
func Write(disk FS, path string, content io.Reader) error {
	return WriteWith(disk, path, func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

// WriteWith is like [Write], with the content that a function writes.
func WriteWith(disk FS, path string, write func(io.Writer) error) error {
	f, err := disk.Create(path)
	if err != nil {
		return err
	}
	err = write(io.NewOffsetWriter(f, 0))
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
