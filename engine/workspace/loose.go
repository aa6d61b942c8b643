package workspace

// This file reads and writes a store's loose objects: a header and the content, compressed, in a file named by their
// hash. For the few small files of a usual patch, Git takes longer to start than to work, and each pack that it
// made would slow its later starts.

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A loose object is synced by itself, and is held in memory. More or larger blobs go into a pack.
const (
	mostLoose     = 8
	maxLooseBytes = 1 << 20
)

func (s store) looseFile(id string) string { return filepath.Join(s.dir, "objects", id[:2], id[2:]) }

func (s store) hasLoose(id string) bool { return id != "" && exists(s.looseFile(id)) }

// mayBeLoose reports whether some blobs are few and small.
func mayBeLoose(blobs []blob) bool {
	if len(blobs) > mostLoose {
		return false
	}
	var size int64
	for _, b := range blobs {
		s, _ := lstat(b.file) // reading it reports the error
		size += s.Size
	}
	return size <= maxLooseBytes
}

// addLoose stores some content, synced as Git would, and returns its id.
func (s store) addLoose(content io.Reader) (id string, err error) {
	text, err := io.ReadAll(content)
	if err != nil {
		return "", err
	}
	id, err = s.format.blobID(bytes.NewReader(text), int64(len(text)))
	if err != nil || s.hasLoose(id) {
		return id, err
	}
	var object bytes.Buffer
	out, _ := zlib.NewWriterLevel(&object, zlib.BestSpeed) // the level is valid, and a buffer takes all
	fmt.Fprintf(out, "blob %d\x00%s", len(text), text)
	draft, file := filepath.Join(s.dir, "temp-"+rand.Text()), s.looseFile(id)
	defer os.Remove(draft) // if it is still there
	err = cmp.Or(out.Close(), create(draft, 0o444, &object, true), os.MkdirAll(filepath.Dir(file), 0o700))
	if err != nil {
		return "", err
	}
	return id, os.Rename(draft, file)
}

// readLoose passes on the content of a loose blob.
func (s store) readLoose(id string, use func(content io.Reader) error) error {
	file, err := os.Open(s.looseFile(id))
	if err != nil {
		return err
	}
	defer file.Close()
	object, err := zlib.NewReader(file)
	if err != nil {
		return fmt.Errorf("cannot read the blob %s: %w", id, err)
	}
	content := bufio.NewReader(object)
	if _, err := content.ReadString(0); err != nil { // the type and the size
		return fmt.Errorf("cannot read the blob %s: %w", id, err)
	}
	return use(content)
}
