package workspace

// This file has what macOS does in its own way.

import (
	"os"

	"golang.org/x/sys/unix"
)

// clone makes a file that shares the blocks of another until either is written, and reports whether it could.
func clone(from, to string, m mode) bool {
	if unix.Clonefile(from, to, unix.CLONE_NOFOLLOW|unix.CLONE_NOOWNERCOPY) != nil {
		return false
	}
	// A clone also has the flags of its original, and one that is locked could not be changed or removed.
	if unix.Chflags(to, 0) != nil || os.Chmod(to, m.perm()) != nil {
		_ = os.Remove(to) // if it stays, the plain copy fails and says why
		return false
	}
	return true
}

// fsyncEmptiesTheDrive is false where fsync leaves data in the cache of the drive. There, [os.File.Sync]
// also empties that cache, which is slow, and covers all that was given to the drive before.
const fsyncEmptiesTheDrive = false
