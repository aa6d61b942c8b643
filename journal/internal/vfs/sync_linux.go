package vfs

import "golang.org/x/sys/unix"

// Sync leaves out the file's times, which would cost a commit of the file
// system's own journal. On macOS the Sync of package os applies: F_FULLFSYNC.
func (f *osFile) Sync() error {
	return f.call("sync", func() error { return unix.Fdatasync(f.fd) })
}
