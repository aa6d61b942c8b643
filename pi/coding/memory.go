package coding

// This file keeps what a completed run leaves for later runs on the same tree.

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const dataFolder = "coding" // in the journal's folder

// A memory is a folder whose loss costs only time, so no failure of it fails a run. The empty one holds nothing.
type memory string

// heading is how the note of a run with some objective begins.
func heading(objective string) string {
	return "Request: " + state.String(state.Head(objective, 1<<10)).String() + "\n"
}

// recall returns the note on a tree, for a prompt. A repeat of the same objective gets none, and so finds its cache.
func (m memory) recall(tree Tree, objective string) string {
	note, _ := os.ReadFile(filepath.Join(string(m), tree.ID+".txt")) // most trees have none
	if m == "" || strings.HasPrefix(string(note), heading(objective)) {
		return ""
	}
	return string(note)
}

// remember keeps a note, and drops those that are over 30 days old. The first note on a tree
// stays, since another would change the prompts of later runs and so spoil their cache.
func (m memory) remember(tree Tree, r *Result) {
	if _, err := os.Stat(filepath.Join(string(m), tree.ID+".txt")); err == nil || m == "" {
		return
	}
	note := heading(r.Objective) + "Summary: " + state.String(state.Head(r.Summary, 4<<10)).String()
	_ = engine.DirFiles(string(m)).Put("", tree.ID+".txt", strings.NewReader(note))
	entries, _ := os.ReadDir(string(m))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 30*24*time.Hour {
			_ = os.Remove(filepath.Join(string(m), entry.Name()))
		}
	}
}
