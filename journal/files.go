package journal

// This file keeps and removes what a run holds beside its log.

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// Scratch is the area for a run's workspaces. It is deleted with the run, and a fork does not copy it.
const Scratch engine.Area = "scratch"

var areas = [...]engine.Area{engine.Threads, engine.Artifacts, Scratch}

// Files is the [engine.Files] of a run, without its log.
type Files struct {
	place place
	temp  string   // if set, it holds all areas but the artifacts
	made  sync.Map // the folders that are known to be durable
}

func (p place) files() *Files { return &Files{place: p} }

// Files returns the files of a stored run, from which to read its conversations.
func (j *Journal) Files(id string) (*Files, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, err
	}
	return p.files(), nil
}

// Transient returns the files for a run without checkpoints. Its artifacts stay
// in the data folder, since its result refers to them. The other areas are in a
// temporary folder, which Close removes.
func (j *Journal) Transient(id string) (*Files, error) {
	f, err := j.Files(id)
	if err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "pi-graph-")
	if err != nil {
		return nil, fault(err)
	}
	f.temp, err = filepath.Abs(temp)
	return f, fault(err)
}

// Close removes the temporary folder of [Journal.Transient].
func (f *Files) Close() error {
	if f.temp == "" {
		return nil
	}
	return fault(f.place.disk.Remove(f.temp))
}

// Dir implements [engine.Files].
func (f *Files) Dir(area engine.Area) string {
	if f.temp != "" && area != engine.Artifacts {
		return filepath.Join(f.temp, string(area))
	}
	return f.place.in(string(area))
}

// Put implements [engine.Files].
func (f *Files) Put(area engine.Area, name string, content io.Reader) error {
	if name == "." || name != filepath.Base(name) || !filepath.IsLocal(name) {
		return engine.Failf(CodeIO, "%q is not the name of a file", name)
	}
	disk, dir := f.place.disk, f.Dir(area)
	if err := f.makeDir(dir); err != nil {
		return fault(err)
	}
	temp := filepath.Join(dir, "."+rand.Text()+tempSuffix)
	err := vfs.Write(disk, temp, content)
	if err == nil {
		err = disk.Rename(temp, filepath.Join(dir, name))
	}
	if err != nil {
		f.place.discard(temp)
		return fault(err)
	}
	return fault(disk.SyncDir(dir))
}

// makeDir makes an area durable, even if another goroutine or process has just made it.
func (f *Files) makeDir(dir string) error {
	if _, ok := f.made.Load(dir); ok {
		return nil
	}
	err := vfs.MkdirAll(f.place.disk, dir)
	if err == nil {
		err = f.place.syncNames(dir)
	}
	if err == nil {
		f.made.Store(dir, true)
	}
	return err
}

// Delete removes a run with its mirror, conversations, artifacts, workspaces and
// history in pi-graph 0.0.3, whatever state they are in. A process that is executing
// the run commits nothing more, and stops. A run that pi-graph 0.0.3 holds is refused.
func (j *Journal) Delete(id string) error {
	p, err := j.place(id)
	if err != nil {
		return err
	}
	// The history of pi-graph 0.0.3 goes first. A crash must not leave only that,
	// which would bring the run back at an earlier step.
	paths := append([]string{p.oldHistory(), p.logs(), p.mirror()}, p.areaDirs()...)
	found, err := j.anyExists(paths...)
	if err != nil {
		return err
	}
	if !found {
		return p.notFound()
	}
	if err := p.checkOldLease(); err != nil {
		return err
	}
	return fault(j.remove(paths))
}

func (p place) areaDirs() (dirs []string) {
	for _, area := range areas {
		dirs = append(dirs, p.in(string(area)))
	}
	return dirs
}

// abandon removes the journal of a run that never started, and the given
// folders, unless another holder has the run.
func (l *lease) abandon(dirs []string) error {
	if err := l.check(); err != nil {
		return err
	}
	return l.remove(append(dirs, l.logs()))
}

// remove moves each path to the trash, which is atomic, and then empties the
// trash, even of what a crash left there.
func (j *Journal) remove(paths []string) error {
	trash := filepath.Join(j.dir, trashFolder)
	for _, path := range paths {
		if err := j.moveToTrash(path, trash); err != nil {
			return err
		}
	}
	names, err := j.list(trash)
	for _, name := range names {
		err = errors.Join(err, j.disk.Remove(filepath.Join(trash, name)))
	}
	return err
}

// moveToTrash makes a path disappear durably. A missing one is no error.
func (j *Journal) moveToTrash(path, trash string) error {
	found, err := j.disk.Exists(path)
	if err != nil || !found {
		return err
	}
	err = vfs.MkdirAll(j.disk, trash)
	if err == nil {
		err = j.disk.Rename(path, filepath.Join(trash, rand.Text()))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// A full disk may have no room for the trash, and deleting is its cure.
		if err := j.disk.Remove(path); err != nil {
			return err
		}
	}
	return j.disk.SyncDir(filepath.Dir(path))
}
