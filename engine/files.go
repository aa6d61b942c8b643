package engine

// This file has the two plain kinds of [Files]: a folder, and a temporary one.

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"weak"
)

// DirFiles returns [Files] that keeps each area in a folder of root. Its Put is
// atomic, but does not promise to survive a loss of power.
func DirFiles(root string) Files { return dirFiles(root) }

type dirFiles string

func (d dirFiles) Dir(area Area) string { return filepath.Join(string(d), string(area)) }

func (d dirFiles) Put(area Area, name string, content io.Reader) error {
	if err := os.MkdirAll(d.Dir(area), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(d.Dir(area), ".put-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(d.Dir(area), name))
}

// tempFiles is a temporary folder that is made when it is first needed.
type tempFiles struct {
	once sync.Once
	root dirFiles
	err  error
}

func (t *tempFiles) Dir(area Area) string {
	t.once.Do(func() {
		var root string
		root, t.err = os.MkdirTemp("", "pi-graph-")
		t.root = dirFiles(root)
	})
	return t.root.Dir(area)
}

func (t *tempFiles) Put(area Area, name string, content io.Reader) error {
	t.Dir(area) // makes the folder
	if t.err != nil {
		return t.err
	}
	return t.root.Put(area, name, content)
}

// tempFolders keeps the temporary folder of a run for its next execution, as long as the Run is in use.
// It maps a weak.Pointer[Run] to a *tempFiles.
var tempFolders sync.Map

// takeTempFiles returns the folder that the run's last execution left, or a new one.
func takeTempFiles(run *Run) *tempFiles {
	if kept, found := tempFolders.Load(weak.Make(run)); found {
		return kept.(*tempFiles)
	}
	return &tempFiles{}
}

// release ends an execution's use of the folder. A completed run no longer needs its
// conversations, but its result may point to artifacts.
func (t *tempFiles) release(run *Run) {
	if t.root == "" {
		return
	}
	if run.Status == Completed {
		t.dropConversations()
	}
	key := weak.Make(run)
	if _, known := tempFolders.LoadOrStore(key, t); !known {
		runtime.AddCleanup(run, func(key weak.Pointer[Run]) {
			tempFolders.Delete(key)
			t.dropConversations()
		}, key)
	}
}

// dropConversations removes them, and the folder too unless it has artifacts.
func (t *tempFiles) dropConversations() {
	_ = os.RemoveAll(t.root.Dir(Threads)) // at worst, left for the system to clear
	_ = os.Remove(string(t.root))
}
