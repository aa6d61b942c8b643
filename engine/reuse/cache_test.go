package reuse

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
)

func TestPruningKeepsWhatWasUsedLast(t *testing.T) {
	dir := t.TempDir()
	ages := map[engine.Area]time.Duration{"new": 0, "mid": time.Hour, "old": 2 * time.Hour, "expired": 2 * cacheAge}
	for folder, age := range ages {
		for _, name := range []string{"r.json", "r.jsonl"} {
			if err := engine.DirFiles(dir).Put(folder, name, strings.NewReader("12345")); err != nil {
				t.Fatal(err)
			}
			_ = os.Chtimes(filepath.Join(dir, string(folder), name), time.Time{}, time.Now().Add(-age))
		}
	}
	for _, bound := range []struct {
		bytes int64
		most  int
		left  []string
	}{{100, 10, []string{"mid", "new", "old"}}, {100, 2, []string{"mid", "new"}}, {19, 10, []string{"new"}}} {
		prune(dir, bound.bytes, bound.most)
		var left []string
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			left = append(left, entry.Name())
		}
		if !slices.Equal(left, bound.left) {
			t.Errorf("%+v leaves %v", bound, left)
		}
	}
}
