package workspace

// This file has what macOS does in its own way.

import "golang.org/x/sys/unix"

// clone makes, in the open folder to, a file that shares the blocks of the one in the
// folder from until either is written. It reports whether it could.
func clone(from, to int, name string, m mode) bool {
	// A clone has the flags of its original, and one that is locked could not be changed or removed.
	var st unix.Stat_t
	if unix.Fstatat(from, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Flags != 0 {
		return false
	}
	isAsStamped := mode(st.Mode) == m
	return isAsStamped && unix.Clonefileat(from, name, to, name, unix.CLONE_NOFOLLOW|unix.CLONE_NOOWNERCOPY) == nil
}

// fsyncEmptiesTheDrive is false where fsync leaves data in the cache of the drive. There, [os.File.Sync]
// also empties that cache, which is slow, and covers all that was given to the drive before.
const fsyncEmptiesTheDrive = false
