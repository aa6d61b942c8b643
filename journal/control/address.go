package control

// This file reaches a socket whose path is too long for a socket's address.

import (
	"errors"
	"net"
	"os"
	"path/filepath"
)

// maxAddress is the longest address on macOS, in bytes. Linux allows four more.
const maxAddress = 103

// reach calls open with the address of the socket at path. If the path is too
// long, the address leads through a link to its folder, which lasts for the call.
func reach[T any](path string, open func(network string, address *net.UnixAddr) (*T, error)) (*T, error) {
	if len(path) > maxAddress {
		short, remove, err := shorten(path)
		if err != nil {
			return nil, err
		}
		defer remove()
		path = short
	}
	return open("unix", &net.UnixAddr{Name: path, Net: "unix"})
}

// shorten returns a short path to the same file, and the function that removes the link in it.
func shorten(path string) (short string, remove func(), err error) {
	// $TMPDIR may be too long itself, and /tmp may be read-only.
	for _, parent := range []string{os.TempDir(), "/tmp"} {
		// The folder is private, so nobody else can make the link lead elsewhere.
		private, failure := os.MkdirTemp(parent, "pi-graph-")
		if failure != nil {
			err = errors.Join(err, failure)
			continue
		}
		link := filepath.Join(private, "run")
		short = filepath.Join(link, filepath.Base(path))
		remove = func() { os.RemoveAll(private) }
		failure = os.Symlink(filepath.Dir(path), link)
		if failure == nil && len(short) <= maxAddress {
			return short, remove, nil
		}
		remove()
		err = errors.Join(err, failure)
	}
	return "", nil, errors.Join(errors.New("no temporary folder gives the socket a short enough address"), err)
}
