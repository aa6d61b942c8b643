package workspace

// This file describes a copy as it was made, and stores that description.

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"time"
)

// A baseline is a copy as it was handed to its worker.
type baseline struct {
	Files map[string]entry // files and links
	// Checkouts has the root first, and each repository before those inside it.
	// It omits the ignored ones.
	Checkouts []*checkout

	lent map[string]bool // the folders of the source that a scan takes for links; see lend.go
}

// An entry is one file or link of a baseline.
type entry struct {
	Source, Copy stamp
	Visible      bool   // it is tracked, or not ignored
	ID           string // of the source's content, which the store has; set if it is visible or a .gitignore
	// Redirected is set if the copy leads elsewhere than the source does. For a link it is the
	// target, and for a file the root that has been written into it.
	Redirected string
}

func (e entry) version() version { return version{e.Source.Mode, e.ID} }

func isIgnoreFile(path string) bool {
	return path == ".gitignore" || strings.HasSuffix(path, "/.gitignore")
}

// owner returns the innermost checkout around a path, and the path within it.
func (b *baseline) owner(path string) (*checkout, string) {
	for _, c := range slices.Backward(b.Checkouts[1:]) {
		if rel, inside := strings.CutPrefix(path, c.Path+"/"); inside {
			return c, rel
		}
	}
	return b.Checkouts[0], path
}

// sourceUnchanged reports whether the source is still as it was copied.
func (b *baseline) sourceUnchanged(ctx context.Context) bool {
	l, err := b.scan(b.Checkouts[0].Source.Root, false)
	for path, s := range l.stamps {
		if _, known := b.Files[path]; known || s.Mode.hasContent() {
			return false
		}
	}
	return err == nil && !slices.ContainsFunc(b.Checkouts, func(c *checkout) bool {
		now := checkout{Source: c.Source}
		return now.readRefs(ctx) != nil || now.Refs != c.Refs || now.Branch != c.Branch
	})
}

// encode gives a checksum, the count of files, each file, and then the checkouts.
// Only those go through gob, which would take longer for the files than it takes to stat them.
func (b *baseline) encode() ([]byte, error) {
	le := binary.LittleEndian
	data := le.AppendUint64(make([]byte, 4, 200*len(b.Files)+4096), uint64(len(b.Files)))
	for path, e := range b.Files {
		for _, text := range [...]string{path, e.ID, e.Redirected} {
			data = append(append(data, text...), 0)
		}
		for _, s := range [...]*stamp{&e.Source, &e.Copy} {
			for _, n := range [...]uint64{uint64(s.Mode), uint64(s.Size), uint64(s.Mtime), uint64(s.Ctime), s.Inode} {
				data = le.AppendUint64(data, n)
			}
		}
		visible := byte(0)
		if e.Visible {
			visible = 1
		}
		data = append(data, visible)
	}
	all := bytes.NewBuffer(data)
	err := gob.NewEncoder(all).Encode(b.Checkouts)
	le.PutUint32(all.Bytes(), crc32.ChecksumIEEE(all.Bytes()[4:]))
	return all.Bytes(), err
}

// decodeBaseline is the reverse of [baseline.encode].
func decodeBaseline(data []byte) (*baseline, error) {
	le := binary.LittleEndian
	if len(data) < 12 || le.Uint32(data) != crc32.ChecksumIEEE(data[4:]) {
		return nil, errors.New("the list of the copy's files is damaged")
	}
	whole := string(data) // the strings share one allocation
	at := 12              // past the checksum and the count
	text := func() string {
		s := whole[at : at+strings.IndexByte(whole[at:], 0)]
		at += len(s) + 1
		return s
	}
	number := func() uint64 {
		at += 8
		return le.Uint64(data[at-8:])
	}
	count := le.Uint64(data[4:])
	b := &baseline{Files: make(map[string]entry, count)}
	for range count {
		path := text()
		e := entry{ID: text(), Redirected: text()}
		for _, s := range [...]*stamp{&e.Source, &e.Copy} {
			*s = stamp{mode(number()), int64(number()), int64(number()), int64(number()), number()}
		}
		e.Visible = data[at] == 1
		at++
		b.Files[path] = e
	}
	b.lent = setOf(b.loans())
	return b, gob.NewDecoder(bytes.NewReader(data[at:])).Decode(&b.Checkouts)
}

func (s *slot) baselineFile() string { return s.Name + ".baseline" }

func (m *Manager) baseline(s *slot) (*baseline, error) {
	data, err := os.ReadFile(m.path(s.baselineFile()))
	if absent(err) || !isFolder(m.tree(s)) {
		return nil, errCopyGone
	}
	if err != nil {
		return nil, err
	}
	return decodeBaseline(data)
}

func (m *Manager) saveBaseline(s *slot, b *baseline) error {
	data, err := b.encode()
	if err != nil {
		return err
	}
	if err := m.point("copied"); err != nil {
		return err
	}
	return m.files.Put(scratchArea, s.baselineFile(), bytes.NewReader(data))
}

// A handover is what closing a workspace learnt of its copy. A worker that
// follows at once need not have the copy scanned again. After any longer it
// must, in case a process that the last worker left behind has written there.
type handover struct {
	*baseline
	found listing
	saved stamp // of the baseline's file, which another process may replace
	at    time.Time
}

const handoverLasts = time.Second

// handOver keeps, for a moment, what closing a workspace has learnt of its copy.
func (m *Manager) handOver(s *slot, b *baseline, found listing) {
	saved, err := lstat(m.path(s.baselineFile()))
	if err != nil || len(s.Users) > 1 { // another reader is still at work
		m.vacated.Delete(s.Name)
		return
	}
	h := &handover{b, found, saved, time.Now()}
	m.vacated.Store(s.Name, h)
	time.AfterFunc(handoverLasts, func() { m.vacated.CompareAndDelete(s.Name, h) })
}

// takeOver returns what the last worker's close learnt of a copy, or nil if that may be out of date.
func (m *Manager) takeOver(s *slot) *handover {
	last, found := m.vacated.LoadAndDelete(s.Name)
	if !found {
		return nil
	}
	h := last.(*handover)
	saved, _ := lstat(m.path(s.baselineFile())) // after an error it differs
	if h.saved != saved || time.Since(h.at) > handoverLasts || !isFolder(m.tree(s)) {
		return nil
	}
	return h
}
