// Package disk reads parts of a run's files.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Read returns a part of the file of the given name, from the first of the folders that has one.
func Read(name string, offset, size int64, dirs ...string) (text string, err error) {
	err = fs.ErrNotExist
	for _, dir := range dirs {
		text, err = readPart(filepath.Join(dir, filepath.Base(name)), offset, size)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return text, err
}

func readPart(path string, offset, size int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(size))
	_, err = io.CopyN(&text, io.NewSectionReader(file, offset, size), size)
	return text.String(), err
}
