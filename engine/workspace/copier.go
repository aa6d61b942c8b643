package workspace

// This file copies many plain files from one tree to another.

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A fileCopier copies files between two roots. It keeps the folders of the last one open,
// since walking a whole path four times for each file would take a fifth of the time.
type fileCopier struct {
	from, to string

	folder         string
	source, target *os.File // that folder in each tree, or nil
}

func (c *fileCopier) close() {
	c.source.Close()
	c.target.Close()
	c.source = nil
	c.target = nil
}

// enter opens a folder in both trees.
func (c *fileCopier) enter(folder string) (err error) {
	if c.target != nil && c.folder == folder {
		return nil
	}
	c.close()
	c.folder = folder
	c.source, err = openFolder(filepath.Join(c.from, folder))
	if err == nil {
		c.target, err = openFolder(filepath.Join(c.to, folder))
	}
	return err
}

// copy copies the file that has a stamp in the source, and returns the stamp of the copy.
// It keeps the mtime, as build tools go by it.
func (c *fileCopier) copy(path string, s stamp) (stamp, error) {
	if err := c.enter(parent(path)); err != nil {
		return stamp{}, err
	}
	from, to := int(c.source.Fd()), int(c.target.Fd())
	name := filepath.Base(path)
	var err error
	if !clone(from, to, name, s.Mode) {
		err = copyBytes(from, to, name, s.Mode)
	}
	if err == nil {
		times := []unix.Timespec{unix.NsecToTimespec(s.Mtime), unix.NsecToTimespec(s.Mtime)}
		err = uninterrupted(func() error { return unix.UtimesNanoAt(to, name, times, 0) })
	}
	if err != nil {
		return stamp{}, fmt.Errorf("%s: %w", filepath.Join(c.from, path), err)
	}
	return stampAt(to, name)
}

// copyBytes copies a file from one open folder to another.
func copyBytes(from, to int, name string, m mode) error {
	in, err := openAt(from, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := openAt(to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(in, info.Size()))
	return cmp.Or(err, out.Chmod(m.perm()), out.Close())
}
