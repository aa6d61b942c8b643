package coding

// This file keeps what a completed run leaves for later runs on the same tree.

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	dataFolder             = "coding" // in the journal's folder
	memoryArea engine.Area = "memory"
)

// A memory is a folder whose loss costs only time, so no failure of it fails a run. The empty one holds nothing.
type memory string

type note struct {
	Objective string `json:"objective"`
	Summary   string `json:"summary"`
}

// recall words the note on a tree for a prompt. A repeat of the same objective gets none, and so finds its cache.
func (m memory) recall(tree Tree, objective string) string {
	var n note
	data, _ := os.ReadFile(filepath.Join(string(m), string(memoryArea), tree.ID+".note")) // most trees have none
	if m == "" || json.Unmarshal(data, &n) != nil || n.Objective == objective {
		return ""
	}
	return fmt.Sprintf("Request: %q\nSummary: %q", n.Objective, n.Summary)
}

// remember keeps a note, and drops those that are over 30 days old. The first note on a tree
// stays, since another would change the prompts of later runs and so spoil their cache.
func (m memory) remember(tree Tree, r *Result) {
	data, err := json.Marshal(note{state.Head(r.Objective, 1<<10), state.Head(r.Summary, 4<<10)})
	if m == "" || err != nil {
		return
	}
	files := engine.DirFiles(string(m))
	if _, err := os.Stat(filepath.Join(files.Dir(memoryArea), tree.ID+".note")); err != nil {
		_ = files.Put(memoryArea, tree.ID+".note", bytes.NewReader(data))
	}
	entries, _ := os.ReadDir(files.Dir(memoryArea))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 30*24*time.Hour {
			_ = os.Remove(filepath.Join(files.Dir(memoryArea), entry.Name()))
		}
	}
}
