//go:build !linux

package terminal

import "golang.org/x/sys/unix"

// flushInput is tcflush(fd, TCIFLUSH).
func flushInput(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) }
