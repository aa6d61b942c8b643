//go:build !darwin

package workspace

// This file stands in for disk_darwin.go on other systems.

// clone has nothing to do on Linux. There io.Copy calls copy_file_range, which
// makes a reflink where the file system has them, as Btrfs and XFS do.
func clone(string, string, mode) bool { return false }

const fsyncEmptiesTheDrive = true
