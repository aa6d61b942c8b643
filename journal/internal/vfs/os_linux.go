package vfs

import "golang.org/x/sys/unix"

// Sync leaves out the file's times, which would cost a commit of the file
// system's own journal. On macOS the Sync of package os applies: F_FULLFSYNC.
func (f *osFile) Sync() error {
	return f.call("sync", func() error { return unix.Fdatasync(f.fd) })
}

// IsAt asks for the inode alone. Once a file's times have been asked for, Linux
// stamps the next write precisely, which makes the sync after it a third slower.
func (f *osFile) IsAt(path string) (bool, error) {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &st) == nil &&
		st.Ino == f.identity.Ino && unix.Mkdev(st.Dev_major, st.Dev_minor) == f.identity.Dev {
		return true, nil
	}
	return f.isAt(path) // it is not, or this kernel has no statx
}
