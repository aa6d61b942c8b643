package coding

// This file keeps what runs share: repository memory and the read-only cache.

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/workspace"
)

const (
	memory engine.Area = "memory" // a fact for each tree
	cache  engine.Area = "cache"  // an answer for each question
)

// maxAge is how long a file of either area may go unused.
const maxAge = 30 * 24 * time.Hour

// A fact is what a completed run leaves for later runs on the same tree.
type fact struct {
	SchemaVersion  int        `json:"schemaVersion"`
	Objective      string     `json:"objective"`
	Summary        string     `json:"summary"`
	SourceThreadID string     `json:"sourceThreadId"`
	ArtifactRefs   []Artifact `json:"artifactRefs"`
	ObservedAt     string     `json:"observedAt"`
	Confidence     string     `json:"confidence"` // "verified" by checks, or only "reported"
}

// A store is a folder whose loss costs only time, so no failure of it fails a
// run. The empty store holds nothing.
type store string

func storeIn(dataDir string) store { return store(filepath.Join(dataDir, "coding")) }

func (s store) file(area engine.Area, key string) string {
	return filepath.Join(string(s), string(area), key+".json")
}

// A storedItem carries the digest of its value, so that a damaged file is only a miss.
type storedItem[T any] struct {
	Digest string `json:"digest"`
	Value  *T     `json:"value"`
}

// load returns nil if the store has no sound value under the key.
func load[T any](s store, area engine.Area, key string) *T {
	if s == "" {
		return nil
	}
	var item storedItem[T]
	data, err := os.ReadFile(s.file(area, key))
	if err != nil || json.Unmarshal(data, &item) != nil || digest(item.Value) != item.Digest {
		return nil
	}
	_ = os.Chtimes(s.file(area, key), time.Time{}, time.Now())
	return item.Value
}

func save[T any](s store, area engine.Area, key string, value *T) {
	if s == "" {
		return
	}
	if data, err := json.Marshal(storedItem[T]{digest(value), value}); err == nil {
		_ = engine.DirFiles(string(s)).Put(area, key+".json", bytes.NewReader(data))
	}
}

// prune drops the files that have gone longest unused, until each area is within its bounds.
func (s store) prune() {
	if s == "" {
		return
	}
	const mostFiles = 4096
	for area, room := range map[engine.Area]int64{memory: 1 << 20, cache: 64 << 20} {
		dir := filepath.Join(string(s), string(area))
		entries, _ := os.ReadDir(dir)
		var files []fs.FileInfo
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				files = append(files, info)
			}
		}
		slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
		for i, file := range files {
			room -= file.Size()
			if room < 0 || i >= mostFiles || time.Since(file.ModTime()) > maxAge {
				_ = os.Remove(filepath.Join(dir, file.Name()))
			}
		}
	}
}

// hideData has Git ignore what runs write in a data folder that is inside the
// working tree around dir. Each step would otherwise count as an outside edit.
// An ignore file that is there already is the user's, and stays as it is.
func hideData(ctx context.Context, dataDir, dir string) error {
	root, err := workspace.Root(ctx, dir)
	if err != nil {
		return nil //nolint:nilerr // there is no tree, which matters only to a run that has work left
	}
	dataDir, err = filepath.EvalSymlinks(dataDir)
	rel, _ := filepath.Rel(root, dataDir)
	if err != nil || !filepath.IsLocal(rel) || rel == "." {
		return nil //nolint:nilerr // nothing is kept in a folder that does not exist
	}
	file := filepath.Join(dataDir, ".gitignore")
	if _, err := os.Lstat(file); err == nil {
		return nil
	}
	return os.WriteFile(file,
		[]byte("/.gitignore\n/artifacts/\n/coding/\n/journal/\n/runs/\n/scratch/\n/threads/\n/trash/\n"), 0o600)
}
