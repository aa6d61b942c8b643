package engine

// This file moves the long streams of commands to files, and reads them back for the machine.

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/stream"
)

// saveStream is the [stream.FileWriter] of a run. It fails if the disk is full, or if the
// run's [Files] keep nothing, as in the tests of a graph.
func (r *runner) saveStream(name, text string) string {
	err := r.files.Put(r.streamArea(), name, strings.NewReader(text))
	path := filepath.Join(r.files.Dir(r.streamArea()), name)
	if err != nil || !exists(path) {
		return ""
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// streamArea returns where streams are kept. Artifacts outlive a run that is not stored,
// and its streams should not, so they then go with its conversations.
func (r *runner) streamArea() Area {
	if r.Store == nil {
		return Threads
	}
	return Artifacts
}

// readerOf returns the function with which the machine reads streams from files, which may be nil.
func readerOf(files Files) stream.FileReader {
	return func(name string, offset, size int64) (string, error) {
		if files == nil {
			return "", os.ErrNotExist
		}
		return disk.Read(name, offset, size, files.Dir(Threads), files.Dir(Artifacts)) // see [runner.streamArea]
	}
}
