package mirror

// This file reads the history that pi-graph 0.0.3 keeps of a run.

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine/state"
)

// HistoryFolder is the folder, beside the mirrors, in which pi-graph 0.0.3 has a folder for each run:
//
//	0000000000000001.json, …   the entries, of which only the highest counts
//	blobs/<name>               every revision of the run
const HistoryFolder = ".journal"

const (
	entryFormat  = "pi-graph-checkpoint-journal"
	entryVersion = 1
	entryDigits  = 16
	blobFormat   = "pi-graph-checkpoint-blob"
	blobVersion  = 1
	blobsFolder  = "blobs"
)

// An Entry says how a run of pi-graph 0.0.3 stands. That program writes the
// mirror after the entry and may fail to, so the blob that the entry names is the truth.
type Entry struct {
	Format        string `json:"format"`
	FormatVersion int    `json:"formatVersion"`
	// Deleted is true if the run is gone. Its entries stay behind.
	Deleted bool `json:"deleted"`
	// Lease is nil once the run has been released.
	Lease *Lease `json:"lease"`
	// Blob is the latest revision of the run, or nil.
	Blob *Blob `json:"checkpoint"`
}

// A Lease names the process that is executing a run.
type Lease struct {
	PID       int  `json:"pid"`
	ExpiresAt Time `json:"expiresAt"`
}

// A Blob is a file that holds one revision of a run.
type Blob struct {
	Revision int    `json:"revision"`
	Name     string `json:"blob"`
}

// LatestEntry returns the name of the highest entry among the names in a run's folder, or "".
func LatestEntry(names []string) string {
	latest := ""
	for _, name := range names {
		number, isJSON := strings.CutSuffix(name, ".json")
		if isJSON && len(number) == entryDigits && strings.Trim(number, "0123456789") == "" {
			latest = max(latest, name)
		}
	}
	return latest
}

// ParseEntry reads an entry.
func ParseEntry(text []byte) (*Entry, error) {
	var e Entry
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, err
	}
	if e.Format != entryFormat || e.FormatVersion != entryVersion {
		return nil, fmt.Errorf("its format is not %q, version %d", entryFormat, entryVersion)
	}
	if e.Lease != nil && e.Lease.ExpiresAt == (Time{}) {
		return nil, errors.New("its lease has no expiresAt")
	}
	if e.Blob != nil && filepath.Dir(e.Blob.Path()) != blobsFolder {
		return nil, fmt.Errorf("its blob %q is not the name of a file", e.Blob.Name)
	}
	return &e, nil
}

// Held reports whether pi-graph 0.0.3 holds the run at the given time.
func (e *Entry) Held(now time.Time) bool {
	return e.Lease != nil && now.Before(e.Lease.ExpiresAt.Time())
}

// Path returns where the blob is, within the run's folder.
func (b *Blob) Path() string { return filepath.Join(blobsFolder, b.Name) }

// Parse reads the text of the blob, and returns the mirror that it stands for. It validates as [Parse] does.
func (b *Blob) Parse(text []byte) (*File, error) {
	doc, err := state.Parse(text)
	if err != nil {
		return nil, err
	}
	if doc.Get("format").Text() != blobFormat || !state.Equal(doc.Get("formatVersion"), state.Int(blobVersion)) {
		return nil, fmt.Errorf("its format is not %q, version %d", blobFormat, blobVersion)
	}
	if !state.Equal(doc.Get("revision"), state.Int(b.Revision)) {
		return nil, fmt.Errorf("its revision is not %d, which the latest entry names", b.Revision)
	}
	return decode(doc.With("format", state.String(fileFormat)).With("formatVersion", state.Int(fileVersion)))
}
