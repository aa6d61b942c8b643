package engine

// This file moves the long streams of commands to files.

import (
	"os"
	"path/filepath"
	"strings"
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
