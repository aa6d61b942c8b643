//go:build !linux

package vfs

func (f *osFile) IsAt(path string) (bool, error) { return f.isAt(path) }
