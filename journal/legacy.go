package journal

// This file looks for a lease of pi-graph 0.0.3, and changes nothing of that
// program's. Its records are numbered JSON files whose members are not
// documented, so they are read by what they say rather than by a fixed shape.

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/vfs"
)

const (
	legacyRecords    = 1000     // how many of the newest files are read
	legacyRecordSize = 64 << 10 // a larger file is a checkpoint
)

// checkLegacyLease fails if a record gives an expiry in the future, and no later one is a release.
func (p place) checkLegacyLease() error {
	files, err := p.legacyFiles(filepath.Join(p.dir, mirrorsFolder, ".journal", p.name), 1)
	if err != nil {
		return fault(err)
	}
	slices.SortFunc(files, func(a, b string) int { return cmp.Compare(sequence(b), sequence(a)) })
	for _, path := range files[:min(len(files), legacyRecords)] {
		doc, err := p.legacyRecord(path)
		if err != nil {
			return fault(err)
		}
		expires, released := readLegacyLease(doc)
		if released {
			break
		}
		if time.Now().Before(expires) {
			return engine.Failf(CodeLeaseHeld, "pi-graph 0.0.3 holds run %q until %s (%s); stop it, and try again after that",
				p.id, engine.At(expires), path)
		}
	}
	return nil
}

// legacyFiles returns the files in a folder, and in those up to depth below it.
func (p place) legacyFiles(dir string, depth int) (files []string, err error) {
	names, err := p.list(dir)
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := p.disk.List(path); err != nil {
			files = append(files, path)
		} else if depth > 0 {
			inner, err := p.legacyFiles(path, depth-1)
			if err != nil {
				return nil, err
			}
			files = append(files, inner...)
		}
	}
	return files, err
}

// sequence returns the only number in a file's name, or -1.
func sequence(path string) int {
	n, err := strconv.Atoi(strings.TrimFunc(filepath.Base(path), func(r rune) bool { return !unicode.IsDigit(r) }))
	if err != nil {
		return -1
	}
	return n
}

// legacyRecord returns the content of a file, which is missing unless it is a small piece of JSON.
func (p place) legacyRecord(path string) (state.Value, error) {
	f, err := p.disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state.Value{}, nil
	} else if err != nil {
		return state.Value{}, err
	}
	defer f.Close()
	data, err := vfs.ReadAt(f, 0, legacyRecordSize)
	if doc, err := state.Parse(data); err == nil {
		return doc, nil
	}
	return state.Value{}, err
}

// readLegacyLease returns the latest expiry in a record, and whether its operation is a release.
func readLegacyLease(doc state.Value) (expires time.Time, released bool) {
	if doc.Kind() != state.ObjectKind {
		return expires, false
	}
	for key, v := range doc.Members() {
		var at time.Time
		switch key = strings.ToLower(key); {
		case key == "snapshot" || key == "state": // the user's data
		case strings.Contains(key, "expir"):
			var err error
			if at, err = time.Parse(time.RFC3339, v.Text()); err != nil {
				at = time.UnixMilli(int64(v.Float()))
			}
		case slices.Contains([]string{"op", "operation", "kind", "type", "action"}, key) && v.Text() != "":
			released = released || strings.Contains(strings.ToLower(v.Text()), "release")
		default:
			at, _ = readLegacyLease(v)
		}
		if at.After(expires) {
			expires = at
		}
	}
	return expires, released
}
