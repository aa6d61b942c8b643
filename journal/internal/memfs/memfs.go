// Package memfs is a file system in memory for tests. It knows what has been
// synced, so it can show what a power cut would leave, and any change can be
// made to fail.
package memfs

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// sector is the unit in which unsynced data survives or not. It is far smaller
// than a disk's, so that small records are torn too.
const sector = 64

// An FS is a [vfs.FS] with absolute paths.
type FS struct {
	// Before, if set, is called before each change or sync, and may use the FS.
	// Its error fails the operation in the worst way: a write is half done, and a
	// sync forgets what it had to write, as Linux does.
	Before func(op, path string) error

	mu   sync.Mutex
	root *node
}

// A node is a file or, if it has entries, a folder.
type node struct {
	entries, syncedEntries map[string]*node

	data, syncedData []byte
	dirty            map[int]bool // the sectors that the next sync writes
	modified         time.Time
	lock             *file
}

func newDir() *node  { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }
func newFile() *node { return &node{dirty: map[int]bool{}, modified: time.Now()} }

// New returns an empty file system.
func New() *FS { return &FS{root: newDir()} }

// Crash returns what a power cut now might leave. Each sector, length and name
// that is not synced survives with the given probability.
func (m *FS) Crash(survival float64, random *rand.Rand) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	survives := func() bool { return survival > 0 && (survival == 1 || random.Float64() < survival) }
	return &FS{root: m.root.crash(survives)}
}

// Clone returns a copy in which all is synced and nothing is locked.
func (m *FS) Clone() *FS { return m.Crash(1, nil) }

func (n *node) crash(survives func() bool) *node {
	if n.entries == nil {
		c := newFile()
		c.data = n.onDisk(survives)
		c.syncedData = bytes.Clone(c.data)
		return c
	}
	c, names := newDir(), maps.Clone(n.entries)
	maps.Copy(names, n.syncedEntries)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		child := n.syncedEntries[name]
		if survives() {
			child = n.entries[name]
		}
		if child != nil {
			c.entries[name] = child.crash(survives)
		}
	}
	c.syncedEntries = maps.Clone(c.entries)
	return c
}

func (n *node) onDisk(written func() bool) []byte {
	size := len(n.syncedData)
	if written() {
		size = len(n.data)
	}
	data := make([]byte, size)
	copy(data, n.syncedData)
	for _, s := range slices.Sorted(maps.Keys(n.dirty)) {
		if at := s * sector; at < min(size, len(n.data)) && written() {
			copy(data[at:min(at+sector, size)], n.data[at:])
		}
	}
	return data
}

// find returns the node at a path, or nil.
func (m *FS) find(path string) *node {
	n := m.root
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && n != nil {
			n = n.entries[name]
		}
	}
	return n
}

func (m *FS) before(op, path string) error {
	if m.Before == nil {
		return nil
	}
	return pathError(op, path, m.Before(op, path))
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// change makes a change to folders, unless Before fails it.
func (m *FS) change(op, path string, apply func() error) error {
	if err := m.before(op, path); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError(op, path, apply())
}

// put names a node, unless the name is taken and may not be replaced.
func (m *FS) put(path string, n *node, replace bool) error {
	dir, name := m.find(filepath.Dir(path)), filepath.Base(path)
	switch {
	case dir == nil || n == nil:
		return fs.ErrNotExist
	case dir.entries[name] != nil && !replace:
		return fs.ErrExist
	}
	dir.entries[name] = n
	return nil
}

func (m *FS) unlink(path string) {
	if dir := m.find(filepath.Dir(path)); dir != nil {
		delete(dir.entries, filepath.Base(path))
	}
}

// Create implements [vfs.FS].
func (m *FS) Create(path string) (vfs.File, error) {
	f := &file{m, newFile(), path}
	if err := m.change("create", path, func() error { return m.put(path, f.node, false) }); err != nil {
		return nil, err
	}
	return f, nil
}

// Open implements [vfs.FS].
func (m *FS) Open(path string) (vfs.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.find(path); n != nil {
		return &file{m, n, path}, nil
	}
	return nil, pathError("open", path, fs.ErrNotExist)
}

// Edit implements [vfs.FS].
func (m *FS) Edit(path string) (vfs.File, error) { return m.Open(path) }

// Exists implements [vfs.FS].
func (m *FS) Exists(path string) (bool, error) {
	_, err := m.Open(path)
	return err == nil, nil
}

// Mkdir implements [vfs.FS].
func (m *FS) Mkdir(path string) error {
	return m.change("mkdir", path, func() error { return m.put(path, newDir(), false) })
}

// List implements [vfs.FS].
func (m *FS) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.find(dir); n != nil && n.entries != nil {
		return slices.Collect(maps.Keys(n.entries)), nil
	}
	return nil, pathError("list", dir, fs.ErrNotExist)
}

// Link implements [vfs.FS].
func (m *FS) Link(from, to string) error {
	return m.change("link", to, func() error { return m.put(to, m.find(from), false) })
}

// Rename implements [vfs.FS].
func (m *FS) Rename(from, to string) error {
	return m.change("rename", to, func() error {
		err := m.put(to, m.find(from), true)
		if err == nil {
			m.unlink(from)
		}
		return err
	})
}

// Remove implements [vfs.FS].
func (m *FS) Remove(path string) error {
	return m.change("remove", path, func() error {
		m.unlink(path)
		return nil
	})
}

// SyncDir implements [vfs.FS].
func (m *FS) SyncDir(dir string) error {
	return m.change("syncdir", dir, func() error {
		n := m.find(dir)
		if n == nil {
			return fs.ErrNotExist
		}
		n.syncedEntries = maps.Clone(n.entries)
		return nil
	})
}

type file struct {
	fs *FS
	*node
	path string
}

// enter locks the file system until the returned function is called.
func (f *file) enter() (leave func()) {
	f.fs.mu.Lock()
	return f.fs.mu.Unlock
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	defer f.enter()()
	n := copy(p, f.data[min(int(offset), len(f.data)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	err := f.fs.before("write", f.path)
	if err != nil {
		p = p[:len(p)/2]
	}
	defer f.enter()()
	end := int(offset) + len(p)
	f.data = append(f.data, make([]byte, max(end-len(f.data), 0))...)
	copy(f.data[offset:], p)
	for s := int(offset) / sector; s*sector < end; s++ {
		f.dirty[s] = true
	}
	f.modified = time.Now()
	return len(p), err
}

func (f *file) Truncate(size int64) error {
	return f.fs.change("truncate", f.path, func() error {
		f.data = f.data[:min(int(size), len(f.data))]
		return nil
	})
}

func (f *file) Sync() error {
	err := f.fs.before("sync", f.path)
	defer f.enter()()
	if err == nil {
		f.syncedData = f.onDisk(func() bool { return true })
	}
	clear(f.dirty)
	return err
}

func (f *file) Stat() (int64, time.Time, error) {
	defer f.enter()()
	return int64(len(f.data)), f.modified, nil
}

func (f *file) Lock() error {
	defer f.enter()()
	f.lock = f
	return nil
}

func (f *file) Locked() (bool, error) {
	defer f.enter()()
	return f.lock != nil && f.lock != f, nil
}

func (f *file) Touch() error {
	defer f.enter()()
	f.modified = time.Now()
	return nil
}

func (f *file) IsAt(path string) (bool, error) {
	defer f.enter()()
	return f.fs.find(path) == f.node, nil
}

func (f *file) Close() error {
	defer f.enter()()
	if f.lock == f {
		f.lock = nil
	}
	return nil
}
