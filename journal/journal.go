package journal

// This file defines the data folder, the names in it and the errors.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
	"github.com/pi-graph/pigraph/journal/mirror"
)

// The codes of this package's errors.
const (
	CodeNotFound      = "RUN_NOT_FOUND"
	CodeAmbiguous     = "RUN_AMBIGUOUS" // a prefix fits several runs
	CodeExists        = "RUN_EXISTS"
	CodeInvalidID     = "INVALID_RUN_ID"
	CodeLeaseHeld     = "RUN_LEASE_HELD"
	CodeLeaseLost     = "RUN_LEASE_LOST" // the run was taken over or deleted
	CodeCorrupt       = "JOURNAL_CORRUPT"
	CodeVersion       = "JOURNAL_VERSION" // a later release wrote the journal
	CodeIO            = "JOURNAL_IO"      // the disk is full, say; the run can be resumed
	CodeMirrorOnly    = "JOURNAL_MISSING" // see [Journal.Mirror] and [Journal.Import]
	CodeMirrorInvalid = "MIRROR_INVALID"

	// CodeTornTail is the warning that an unfinished write was dropped.
	CodeTornTail = "JOURNAL_TORN_TAIL"
)

// DefaultLease is the default of [Options.Lease].
const DefaultLease = 15 * time.Second

// Options configure a [Journal]. The zero value is ready for use.
type Options struct {
	// Lease is how long a writer of this Journal may stall before another can
	// take its run. A writer renews its lease in the background.
	Lease time.Duration
}

// A Journal is a data folder. It is safe for concurrent use, by any number of
// processes on one machine.
type Journal struct {
	dir   string
	lease time.Duration
	disk  vfs.FS
	// attestAfter is how long a writer is idle before it attests its last sync; 0 is never.
	attestAfter time.Duration
}

// Open returns the journal in dir, which is made when a run is first created.
func Open(dir string, o Options) *Journal {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Journal{
		dir:         dir,
		lease:       cmp.Or(max(o.Lease, 0), DefaultLease),
		disk:        vfs.OS(),
		attestAfter: 20 * time.Millisecond,
	}
}

// Dir returns the absolute path of the data folder.
func (j *Journal) Dir() string { return j.dir }

// The folders of the data folder, beside the engine's areas.
const (
	logsFolder    = "journal"
	mirrorsFolder = "runs"
	trashFolder   = "trash"

	oldHistoryFolder = mirrorsFolder + "/" + mirror.HistoryFolder
	mirrorSuffix     = ".json"
)

// A place is where one run is kept, or would be.
type place struct {
	*Journal
	id, name string
}

// maxName leaves room for a suffix within the 255 bytes that file systems allow.
const maxName = 240

// place returns where the run with an id is kept, or refuses an id that cannot name one.
func (j *Journal) place(id string) (place, error) {
	p := place{j, id, escape(id)}
	switch {
	case id == "":
		return p, engine.Failf(CodeInvalidID, "a run id cannot be empty")
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return p, engine.Failf(CodeInvalidID, "run id %q is not printable text", id)
	case len(p.name) > maxName:
		return p, engine.Failf(CodeInvalidID, "run id %.20q… is too long; any id of up to %d bytes fits", id, maxName/3)
	}
	return p, nil
}

// escape spells an id as a file name that is not hidden, and that differs from
// that of any other id even where case and Unicode forms are ignored.
func escape(id string) string {
	name := make([]byte, 0, len(id))
	for i, c := range []byte(id) {
		plain := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_'
		if plain || c == '.' && i > 0 {
			name = append(name, c)
		} else {
			name = fmt.Appendf(name, "%%%02X", c)
		}
	}
	return string(name)
}

func (p place) in(folder string) string { return filepath.Join(p.dir, folder, p.name) }
func (p place) logs() string            { return p.in(logsFolder) }
func (p place) mirror() string          { return p.in(mirrorsFolder) + mirrorSuffix }

// oldHistory returns the folder in which pi-graph 0.0.3 keeps the entries and blobs of the run.
func (p place) oldHistory() string { return p.in(oldHistoryFolder) }

// list returns the names in a folder, and none if there is no such folder.
func (j *Journal) list(dir string) ([]string, error) {
	names, err := j.disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return names, fault(err)
}

// syncNames makes one of a run's folders durable, with the names in it.
func (j *Journal) syncNames(dir string) error {
	parent := filepath.Dir(dir)
	return errors.Join(j.disk.SyncDir(dir), j.disk.SyncDir(parent), j.disk.SyncDir(filepath.Dir(parent)))
}

// idsIn returns the ids of the runs that have an entry in a folder.
func (j *Journal) idsIn(folder, suffix string) (ids []string, err error) {
	names, err := j.list(filepath.Join(j.dir, folder))
	for _, name := range names {
		name, ok := strings.CutSuffix(name, suffix)
		id, _ := url.PathUnescape(name) // empty if malformed
		p, err := j.place(id)
		if ok && err == nil && p.name == name {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// ids returns the sorted ids of all that have a journal, a mirror, or a history in
// pi-graph 0.0.3. It reads no file, so some may be of runs that are [place.gone].
func (j *Journal) ids() ([]string, error) {
	logged, logErr := j.idsIn(logsFolder, "")
	mirrored, mirrorErr := j.idsIn(mirrorsFolder, mirrorSuffix)
	old, oldErr := j.idsIn(oldHistoryFolder, "")
	if err := cmp.Or(logErr, mirrorErr, oldErr); err != nil {
		return nil, err
	}
	ids := slices.Concat(logged, mirrored, old)
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// gone reports whether the run has no journal, and a history in pi-graph 0.0.3
// that leads to no run, as when that program has deleted it.
func (p place) gone() bool {
	if old, _ := p.anyExists(p.oldHistory()); !old {
		return false
	}
	logged, err := p.anyExists(p.logs())
	return !logged && err == nil && engine.HasCode(p.absent(), CodeNotFound)
}

// Resolve returns the id of the run that is named so or, failing that, of the
// only one whose id begins so.
func (j *Journal) Resolve(prefix string) (string, error) {
	p, err := j.place(prefix)
	if err != nil {
		return "", err
	}
	if found, err := p.anyExists(p.logs(), p.mirror(), p.oldHistory()); found || err != nil {
		return prefix, err
	}
	ids, err := j.ids()
	if err != nil {
		return "", err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		return !strings.HasPrefix(id, prefix) || place{j, id, escape(id)}.gone()
	})
	const shown = 5
	n := len(ids)
	switch {
	case n == 0:
		return "", p.notFound()
	case n == 1:
		return ids[0], nil
	case n > shown:
		return "", engine.Failf(CodeAmbiguous, "%q fits %d runs: %s, …", prefix, n, strings.Join(ids[:shown], ", "))
	default:
		return "", engine.Failf(CodeAmbiguous, "%q fits %d runs: %s", prefix, n, strings.Join(ids, ", "))
	}
}

func (j *Journal) anyExists(paths ...string) (bool, error) {
	for _, path := range paths {
		if found, err := j.disk.Exists(path); found || err != nil {
			return found, fault(err)
		}
	}
	return false, nil
}

func (p place) notFound() error { return engine.Failf(CodeNotFound, "no run %q in %s", p.id, p.dir) }

// absent returns the error for a run that has no events: [CodeMirrorOnly] if it has a mirror, and else [CodeNotFound].
func (p place) absent() error {
	source, err := p.findMirror()
	if !hasMirror(err) {
		return err
	}
	path := cmp.Or(source.path, p.mirror())
	return engine.Failf(CodeMirrorOnly, "run %q has no journal, only its mirror %s", p.id, path)
}

func (p place) corrupt(format string, args ...any) error {
	return engine.Failf(CodeCorrupt, "the journal of run %q is damaged: %s", p.id, fmt.Sprintf(format, args...))
}

// fault gives an error of the file system its code. Nil and failures pass through.
func fault(err error) error {
	if err == nil {
		return nil
	}
	return engine.AsFailure(err, CodeIO)
}
