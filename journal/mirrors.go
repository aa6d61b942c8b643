package journal

// This file reads and writes mirrors, and the history that pi-graph 0.0.3 keeps
// beside them. Package mirror knows what is in these files.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
	"github.com/pi-graph/pigraph/journal/mirror"
)

// maxMirrorBytes leaves room for a state at the default maxStateBytes, indented.
const maxMirrorBytes = 1 << 30

// Mirror reads the mirror of a run, and validates all of it. For a run of
// pi-graph 0.0.3 it returns the latest revision in that program's history, which
// the file may be behind. Where a run has a journal, that is the authority.
func (j *Journal) Mirror(id string) (*mirror.File, error) {
	p, err := j.place(id)
	if err != nil {
		return nil, err
	}
	source, err := p.findMirror()
	if err != nil {
		return nil, err
	}
	text, _, err := p.readText(source.path)
	if err != nil {
		return nil, err
	}
	file, err := source.parse(text)
	if err != nil {
		return nil, invalidMirror(source.path, err)
	}
	if err := p.checkMirrorID(source.path, file.Run.RunID); err != nil {
		return nil, err
	}
	return file, nil
}

// summarizeMirror reads what a listing needs, and when the file was modified.
func (p place) summarizeMirror(source mirrorSource) (*summary, engine.Millis, error) {
	text, modified, err := p.readText(source.path)
	if err != nil {
		return nil, modified, err
	}
	m, err := mirror.Summarize(text)
	if err != nil {
		return nil, modified, invalidMirror(source.path, err)
	}
	s := &summary{
		RunID:     m.RunID,
		GraphName: m.GraphName,
		Status:    m.Status,
		Step:      m.Step,
		UpdatedAt: m.UpdatedAt.Time(),
		Rehearsal: m.Rehearsal,
		Flagged:   m.FlaggedBy != "",
		GapCount:  new(len(m.Gaps)),
		Usage:     summaryUsage{CostUSD: m.Usage.CostUSD},
	}
	return s, modified, p.checkMirrorID(source.path, m.RunID)
}

// A mirrorSource is the file that tells best how a run stands, if it has no journal.
type mirrorSource struct {
	path  string
	parse func(text []byte) (*mirror.File, error)
	entry *mirror.Entry // the latest of pi-graph 0.0.3, or nil
}

// findMirror chooses between a run's mirror and the latest blob of pi-graph 0.0.3.
// It fails with [CodeNotFound] if there is neither, or that program has deleted the run.
func (p place) findMirror() (mirrorSource, error) {
	entry, err := p.latestEntry()
	if err != nil {
		return mirrorSource{}, err
	}
	if entry != nil && entry.Deleted {
		return mirrorSource{}, engine.Failf(CodeNotFound,
			"pi-graph 0.0.3 has deleted run %q; to open a backup of its mirror, remove %s", p.id, p.oldHistory())
	}
	// A mirror is ahead of the blob only if this program has carried on with the run.
	if entry != nil && entry.Blob != nil && entry.Blob.Revision >= p.mirrorRevision() {
		return mirrorSource{filepath.Join(p.oldHistory(), entry.Blob.Path()), entry.Blob.Parse, entry}, nil
	}
	found, err := p.anyExists(p.mirror())
	if err == nil && !found {
		err = p.notFound()
	}
	return mirrorSource{p.mirror(), mirror.Parse, entry}, err
}

// hasMirror reports whether a run has a mirror, given the error of [place.findMirror].
// Damaged files of pi-graph 0.0.3 count as one. What is wrong with them is reported when they are read.
func hasMirror(err error) bool { return err == nil || engine.HasCode(err, CodeMirrorInvalid) }

// latestEntry returns the entry that counts in the history of pi-graph 0.0.3, or nil if there is none.
func (p place) latestEntry() (*mirror.Entry, error) {
	names, err := p.list(p.oldHistory())
	name := mirror.LatestEntry(names)
	if name == "" {
		return nil, err
	}
	path := filepath.Join(p.oldHistory(), name)
	text, _, err := p.readText(path)
	if err != nil {
		return nil, err
	}
	entry, err := mirror.ParseEntry(text)
	if err != nil {
		return nil, invalidMirror(path, err)
	}
	return entry, nil
}

// oldHolder returns the process of pi-graph 0.0.3 that holds the run with this latest entry, or nil.
func oldHolder(entry *mirror.Entry) *Holder {
	if entry == nil || !entry.Held(time.Now()) {
		return nil
	}
	return &Holder{PID: entry.Lease.PID, Expires: entry.Lease.ExpiresAt.Time()}
}

// checkOldLease fails while pi-graph 0.0.3 holds the run.
func (p place) checkOldLease() error {
	entry, _ := p.latestEntry() // one that cannot be read names no holder, and Mirror reports it
	holder := oldHolder(entry)
	if holder == nil {
		return nil
	}
	return engine.Failf(CodeLeaseHeld,
		"pi-graph 0.0.3 holds run %q in process %d, until %s; stop it, and try again after that",
		p.id, holder.PID, engine.At(holder.Expires))
}

func invalidMirror(path string, cause error) error {
	return engine.Failf(CodeMirrorInvalid, "%s is not valid: %v", path, cause)
}

// checkMirrorID fails unless the id in the file at path is the run's.
func (p place) checkMirrorID(path, id string) error {
	switch {
	case id == p.id:
		return nil
	case id == "":
		return invalidMirror(path, errors.New("it has no snapshot.runId"))
	case path != p.mirror():
		return invalidMirror(path, fmt.Errorf("it holds run %q", id))
	}
	return engine.Failf(CodeMirrorInvalid, "%s holds run %q, so its name must be %s", path, id, escape(id)+mirrorSuffix)
}

// readText returns the text of a mirror, a blob or an entry, and when it was modified.
func (p place) readText(path string) ([]byte, engine.Millis, error) {
	f, err := p.disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) && path == p.mirror() {
		return nil, 0, p.notFound() // deleted since it was found
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, engine.Failf(CodeMirrorInvalid, "%s is missing, and run %q needs it", path, p.id)
	}
	if err != nil {
		return nil, 0, fault(err)
	}
	defer f.Close()
	size, modified, err := f.Stat()
	if err != nil {
		return nil, 0, fault(err)
	}
	content := io.NewSectionReader(f, 0, size)
	var text []byte
	switch {
	case size <= state.MaxFileBytes:
		text, err = state.ReadText(content)
	case size <= maxMirrorBytes: // no editor has saved a file of this size in another encoding
		text, err = io.ReadAll(content)
	default:
		err = fmt.Errorf("file is larger than the limit of %d MiB", maxMirrorBytes>>20)
	}
	if err != nil {
		err = invalidMirror(path, err)
	}
	return text, engine.At(modified), err
}

// mirrorRevision returns the revision of the mirror on disk, or 0.
func (p place) mirrorRevision() int {
	f, err := p.disk.Open(p.mirror())
	if err != nil {
		return 0
	}
	defer f.Close()
	head, _ := vfs.ReadAt(f, 0, mirror.HeadSize) // what cannot be read has no revision
	return mirror.Revision(head)
}

// MendMirror writes the mirror of a run that has paused or ended, if that is
// missing or behind, as it is when the holder died just before writing it. Only
// then does it take the lease.
func (j *Journal) MendMirror(run *engine.Run) error {
	p, err := j.place(run.ID)
	if err != nil || p.mirrorRevision() >= run.Events {
		return err
	}
	w, latest, err := j.Claim(run.ID)
	if err != nil {
		return err
	}
	return w.Close(latest)
}

// writeMirror replaces the mirror. It does so even if nothing was recorded,
// since the last holder may have died first.
func (w *Writer) writeMirror(run *engine.Run) error {
	l := w.lease
	// An imported run has had more revisions than it has events, and a revision never goes back.
	least := max(w.imported, l.mirrorRevision())
	if w.events > w.before {
		least++
	}
	file := mirror.Of(run)
	file.Revision = max(file.Revision, least)
	if err := vfs.MkdirAll(l.disk, filepath.Dir(l.mirror())); err != nil {
		return err
	}
	// The file is made beside the segment, where a successor or a deletion removes
	// it. So even a holder that stalls after the check cannot replace the mirror.
	temp := l.path + tempSuffix
	err := vfs.WriteWith(l.disk, temp, file.Encode)
	err = cmp.Or(l.check(), err)
	if err == nil {
		err = l.disk.Rename(temp, l.mirror())
	}
	if err != nil {
		l.discard(temp)
		return cmp.Or(l.check(), err)
	}
	return nil
}
