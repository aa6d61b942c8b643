package reuse

// This file keeps the results of agents with cache, for all runs that share a data folder.
//
// Each request has a folder, and each of its results two files there: the result, and its conversation. The
// request includes the run's folder. A result is checked like any other before it is used, so losing or
// damaging the cache costs only tokens, and none of its errors stops a run.

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/stream"
)

// The bounds of the cache. The results that were stored or used longest ago go first.
const (
	cacheBytes   = 256 << 20
	cacheResults = 20_000
	cacheAge     = 30 * 24 * time.Hour
)

type cache struct {
	dir  string
	book *book
	grew bool

	mu     sync.Mutex
	opened map[slot]*sync.Once
}

// A cachedResult is the content of a result's file. The digests show that neither file is torn or changed.
type cachedResult struct {
	Digest       string         `json:"digest"`
	Conversation string         `json:"conversation"`
	Result       jsontext.Value `json:"result"`
}

func newCache(dir string, files engine.Files) *cache {
	return &cache{dir: dir, book: newBook(files), opened: map[slot]*sync.Once{}}
}

func folderOf(r request) engine.Area {
	return engine.Area(stream.HexDigest(r.Key + r.Thread + r.Dir)[:32])
}

// observe stores the result of each agent with cache that has worked it out by itself.
func (c *cache) observe(e *engine.Event, run *engine.Run) {
	if n := e.Instance.NodeIn(run.Graph); n == nil || !n.Cache {
		return
	}
	en := c.book.observe(e, run)
	if en == nil || en.attempt.Status != engine.Completed || en.attempt.Reused() || !c.book.finish(en) {
		return
	}
	// A conversation that another run began may have been steered there.
	unsteered := en.Basis != nil && !en.Basis.Steered && cmp.Or(en.attempt.Recall, &event.Recall{}).Run == ""
	if en.Kind == reader && unsteered && en.Spoiled == "" && en.Conversation.Bytes > 0 {
		c.store(en.result)
	}
}

func (c *cache) store(r result) {
	conversation, err := disk.Reader(c.book.files)(r.Conversation.File(), 0, r.Conversation.Bytes)
	if err != nil {
		return
	}
	r.Output, err = r.wholeOutput(c.book.files)
	if err != nil {
		return
	}
	r.IsArtifact = false
	r.Edit = ""
	data, _ := json.Marshal(&r) // it was made from JSON
	data, _ = json.Marshal(cachedResult{stream.HexDigest(string(data)), stream.HexDigest(conversation), data})
	files := engine.DirFiles(c.dir)
	name := stream.HexDigest(r.ID)[:16]
	if files.Put(folderOf(r.Request), name+".jsonl", strings.NewReader(conversation)) == nil {
		_ = files.Put(folderOf(r.Request), name+".json", bytes.NewReader(data))
	}
	if !c.grew { // a data folder may be inside a working tree
		_ = files.Put("", ".gitignore", strings.NewReader("*\n"))
	}
	c.grew = true
}

// open calls add with the results for a request, once. A run is not given its own, or a loop would replay its
// first pass. Those of the latest run come first, in the order in which it got them.
func (c *cache) open(request request, runID string, add func([]*result)) {
	c.mu.Lock()
	once := cmp.Or(c.opened[request.slot("")], &sync.Once{})
	c.opened[request.slot("")] = once
	c.mu.Unlock()
	once.Do(func() {
		folder := filepath.Join(c.dir, string(folderOf(request)))
		entries, _ := os.ReadDir(folder)
		var found []*result
		latest := map[string]engine.Millis{}
		for _, entry := range entries {
			if r := readCached(filepath.Join(folder, entry.Name())); r != nil && r.Run != runID {
				found = append(found, r)
				latest[r.Run] = max(latest[r.Run], r.At)
			}
		}
		slices.SortFunc(found, func(a, b *result) int {
			return cmp.Or(cmp.Compare(latest[b.Run], latest[a.Run]), cmp.Compare(a.At, b.At))
		})
		add(found)
	})
}

// readCached returns the result in a file, or nil.
func readCached(file string) *result {
	if filepath.Ext(file) != ".json" {
		return nil
	}
	var stored cachedResult
	r := &result{cached: file + "l"}
	data, _ := os.ReadFile(file)
	conversation, _ := os.ReadFile(r.cached)
	sound := json.Unmarshal(data, &stored) == nil && stored.Digest == stream.HexDigest(string(stored.Result)) &&
		stored.Conversation == stream.HexDigest(string(conversation))
	if !sound || json.Unmarshal(stored.Result, r) != nil {
		return nil
	}
	return r
}

// touch keeps a result that has been used from being pruned soon.
func touch(r *result) {
	if r.cached != "" {
		_ = os.Chtimes(r.cached, time.Time{}, time.Now())
	}
}

// prune brings a cache that has grown within its bounds.
func (c *cache) prune() {
	if c.grew {
		prune(c.dir, cacheBytes, cacheResults)
	}
}

func prune(dir string, room int64, most int) {
	type stored struct {
		files []string
		bytes int64
		used  time.Time
	}
	byName := map[string]*stored{}
	var all []*stored
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".gitignore" {
			return nil //nolint:nilerr // another process may be pruning too
		}
		name := strings.TrimSuffix(path, filepath.Ext(path))
		if byName[name] == nil {
			byName[name] = &stored{}
			all = append(all, byName[name])
		}
		if info, err := entry.Info(); err == nil {
			s := byName[name]
			s.files = append(s.files, path)
			s.bytes += info.Size()
			if info.ModTime().After(s.used) {
				s.used = info.ModTime()
			}
		}
		return nil
	})
	slices.SortFunc(all, func(a, b *stored) int { return b.used.Compare(a.used) })
	for i, s := range all {
		room -= s.bytes
		if room >= 0 && i < most && time.Since(s.used) <= cacheAge {
			continue
		}
		for _, file := range s.files {
			_ = os.Remove(file)
			_ = os.Remove(filepath.Dir(file)) // once it is empty
		}
	}
}
