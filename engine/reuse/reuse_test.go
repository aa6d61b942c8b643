package reuse_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pi-graph/pigraph/engine/state"
)

// readers is a graph that has an agent read each file of a list.
func readers(t *testing.T, settings string) launch {
	return launch{graph: compile(t, `"name": "g", "entry": "each", "nodes": {"each": {`+settings+`
		"type": "agent", "readOnly": true, "prompt": "see {{item}}", "forEach": {"path": "input.files"}}}`)}
}

func (l launch) over(files ...string) launch {
	l.input = state.Object().With("files", state.Strings(files...))
	return l
}

func (w *world) costs(l launch, want int) *stored {
	w.Helper()
	run := w.run(l)
	if got := total(w.take()); got != want {
		w.Fatalf("the run made %d requests, want %d", got, want)
	}
	return run
}

func TestChangingOneFileOfAThousandCostsOneItem(t *testing.T) {
	w := newWorld(t)
	var files []string
	for i := range 1000 {
		files = append(files, fmt.Sprint("f", i))
		w.write(files[i], fmt.Sprint("line ", i))
	}
	l := readers(t, "").over(files...)
	l.earlier = w.costs(l, 1000)
	w.write("f617", "changed")
	w.costs(l, 1)
}

func TestACrashedRerunUsesNoResultTwice(t *testing.T) {
	w := newWorld(t)
	l := launch{graph: compile(t, `"name": "g", "entry": "vote", "nodes": {"vote": {"type": "agent", "readOnly": true,
		"prompt": "vote", "forEach": {"path": "input.files", "maxConcurrency": 1}}}`)}
	l.earlier = w.costs(l.over("a", "b", "c"), 3)
	for l.crashAt = 1; l.crashAt < 10; l.crashAt++ {
		w.costs(l.over("a", "b", "c", "d", "e"), 2)
	}
}

func TestTheCache(t *testing.T) {
	w := newWorld(t)
	l := readers(t, `"cache": true,`).over("f1", "f2", "f2", "steered")
	l.cache = t.TempDir()
	w.costs(l, 4)
	w.costs(l, 1) // what was steered has not entered it

	// It keeps a result for each content that a file has had.
	l = l.over("f1")
	w.write("f1", "new")
	w.costs(l, 1)
	w.write("f1", "")
	w.costs(l, 0)

	elsewhere := newWorld(t)
	elsewhere.costs(l, 1)

	// A conversation that has lost its reads must not pass for one that had none.
	conversations, _ := filepath.Glob(filepath.Join(l.cache, "*", "*.jsonl"))
	for _, file := range conversations {
		content, _ := os.ReadFile(file)
		w.check(os.WriteFile(file, make([]byte, len(content)), 0o600))
	}
	w.costs(l, 1)
}
