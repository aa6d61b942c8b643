// Package disk reads parts of a run's files.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/work"
)

// Reader returns a function that reads a part of a stream or a conversation from files, which may be nil.
// It looks in both areas, since a run that is not stored keeps its streams with its conversations.
func Reader(files work.Files) stream.FileReader {
	return func(name string, offset, size int64) (string, error) {
		if files == nil {
			return "", fs.ErrNotExist
		}
		name = filepath.Base(name)
		text, err := readPart(filepath.Join(files.Dir(work.Threads), name), offset, size)
		if errors.Is(err, fs.ErrNotExist) {
			return readPart(filepath.Join(files.Dir(work.Artifacts), name), offset, size)
		}
		return text, err
	}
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
