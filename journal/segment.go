package journal

// This file reads a run's segments and chains them into its log.

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

// FormatVersion is the version of the journals that this package writes. It
// reads all earlier ones.
const FormatVersion = engine.Format

const (
	formatName    = "pi-graph-journal"
	segmentSuffix = ".log"
)

// A header is the payload of a segment's first record.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Token is random. It tells a segment from that of a deleted run with the same id.
	Token   string `json:"token"`
	PID     int    `json:"pid"`
	LeaseMs int64  `json:"leaseMs"`
}

// A position is an offset in a segment. As the payload of a base record it is
// where the log so far ends, and zero if there is none.
type position struct {
	Epoch int   `json:"epoch"`
	End   int64 `json:"end"`
}

// A segment is what counts of one file.
type segment struct {
	position           // the end of its last record that is no seal
	token    string    // from the header
	base     *position // nil if its holder never got that far
	events   []record
	durable  int64  // how much is known to be synced
	data     []byte // the file
	torn     int    // the length of its torn tail
	damage   error  // what ended it early
}

// A log is the events of a run: its segments in order, then what ended them early.
type log struct {
	place
	segments []*segment
	torn     int
	err      error
}

func (p place) segment(epoch int) string {
	return filepath.Join(p.logs(), strconv.Itoa(epoch)+segmentSuffix)
}

// epochs returns the numbers of the run's segments, the latest first.
func (p place) epochs() (epochs []int, err error) {
	names, err := p.list(p.logs())
	for _, name := range names {
		n, _ := strconv.Atoi(strings.TrimSuffix(name, segmentSuffix))
		if n > 0 && name == strconv.Itoa(n)+segmentSuffix {
			epochs = append(epochs, n)
		}
	}
	slices.Sort(epochs)
	slices.Reverse(epochs)
	return epochs, err
}

// read reads the log by following the base records back from the latest
// segment. Past damage it goes on, to find the longest good prefix.
func (p place) read() *log {
	l := &log{place: p}
	epochs, err := p.epochs()
	if err != nil {
		l.err = err
		return l
	}
	var wanted *position // where the segment that was read last says that the one before it ends
	for len(epochs) > 0 || wanted != nil {
		var end int64
		if wanted != nil {
			for len(epochs) > 0 && epochs[0] > wanted.Epoch {
				epochs = epochs[1:]
			}
			if len(epochs) == 0 || epochs[0] != wanted.Epoch {
				l.segments = nil
				l.err = p.corrupt("%s is missing", p.segment(wanted.Epoch))
				wanted = nil
				continue
			}
			end = wanted.End
		}
		s, err := p.readSegment(epochs[0], end)
		if err != nil {
			return &log{place: p, err: err}
		}
		if s.damage != nil {
			l.segments = nil
			l.err = s.damage
		}
		if s.base != nil {
			l.segments = append(l.segments, s)
		}
		l.torn += s.torn
		epochs = epochs[1:]
		wanted = s.base
		if wanted != nil && wanted.Epoch == 0 {
			break
		}
	}
	slices.Reverse(l.segments)
	return l
}

// readSegment reads a segment up to the end that its successor recorded, or all of it if that is 0.
func (p place) readSegment(epoch int, end int64) (*segment, error) {
	f, err := p.disk.Open(p.segment(epoch))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, p.notFound() // deleted since it was listed
	}
	if err != nil {
		return nil, fault(err)
	}
	defer f.Close()
	// A read that overlaps the holder's writes can see a hole and, beyond it, a
	// record that attests it. Only damage that is still there afterwards is real.
	suspect := int64(-1) // where the last read met damage
	for {
		data, err := vfs.ReadFrom(f, 0)
		if err != nil {
			return nil, fault(err)
		}
		s, err := p.parseSegment(epoch, data, end)
		if err != nil || s.damage == nil || s.End <= suspect {
			return s, err
		}
		suspect = s.End
	}
}

// parseSegment reads the records of a segment, up to end unless that is 0. Damage is
// reported in the segment; an error means that a later release wrote it.
func (p place) parseSegment(epoch int, data []byte, end int64) (*segment, error) {
	if end > 0 {
		data = data[:min(end, int64(len(data)))]
	}
	s := &segment{position: position{Epoch: epoch}, data: data, durable: end}
	records, rest := window{data: data}.records()
	damaged := rest.offset < end || rest.attested()
	for i, r := range records {
		var ok bool
		switch {
		case i == 0:
			var h header
			h, ok = parseHeader(r)
			if ok && h.Version > FormatVersion {
				return nil, engine.Failf(CodeVersion,
					"run %q is in journal format %d, and this pi-graph reads up to %d; upgrade it",
					p.id, h.Version, FormatVersion)
			}
			s.token = h.Token
		case i == 1:
			var base position
			ok = r.kind == kindBase && json.Unmarshal(r.payload, &base) == nil && base.precedes(epoch)
			if ok {
				s.base = &base
			}
		case r.kind == kindEvents:
			s.events = append(s.events, r)
			ok = true
		default:
			ok = r.kind == kindSeal && i == len(records)-1
		}
		if !ok {
			damaged = true
			break
		}
		s.durable = max(s.durable, r.synced)
		if r.kind != kindSeal {
			s.End = r.end()
		}
	}
	if damaged {
		s.damage = p.corrupt("%s has changed or lost bytes after offset %d", p.segment(epoch), s.End)
	} else {
		s.torn = rest.used()
	}
	return s, nil
}

func parseHeader(r record) (h header, ok bool) {
	ok = r.kind == kindHeader && json.Unmarshal(r.payload, &h) == nil && h.Format == formatName && h.Version > 0
	return h, ok
}

// readHeader reads just the header of a segment.
func readHeader(f vfs.File) (header, error) {
	const ample = 1024
	data, err := vfs.ReadAt(f, 0, ample)
	if r, ok := (window{data: data}).record(); ok {
		h, _ := parseHeader(r)
		return h, nil
	}
	return header{}, err
}

// precedes reports whether the position can be the base of a segment.
func (at position) precedes(epoch int) bool {
	return at == position{} || 0 < at.Epoch && at.Epoch < epoch && at.End > 0
}

// empty reports whether the log is sound and holds no event.
func (l *log) empty() bool {
	return l.err == nil && !slices.ContainsFunc(l.segments, func(s *segment) bool { return len(s.events) > 0 })
}

// makeDurable syncs all of the log, and returns where it ends.
func (l *log) makeDurable() (position, error) {
	if l.empty() {
		return position{}, nil
	}
	s := l.segments[len(l.segments)-1]
	if s.durable >= s.End {
		return s.position, nil
	}
	f, err := l.disk.Edit(l.segment(s.Epoch))
	if err != nil {
		return position{}, err
	}
	defer f.Close()
	// After a failed sync Linux still shows the bytes, but takes them for
	// written. Only writing them again makes the next sync cover them.
	if _, err := f.WriteAt(s.data[s.durable:s.End], s.durable); err != nil {
		return position{}, err
	}
	if err := f.Sync(); err != nil {
		return position{}, err
	}
	return s.position, l.disk.SyncDir(l.logs())
}
