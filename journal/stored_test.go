package journal

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
)

var recording = flag.Bool("record", false,
	"store the runs of the current format version under testdata/runs, if there are none")

// testdata/runs/v<N>/data is a data folder in format version N. Its runs are in
// mid-course, and expected.json has what they held then and at their ends. Version 1
// has more runs, which the command stored and the script resume_format1 resumes.
func TestStoredRuns(t *testing.T) {
	for version := 1; version <= FormatVersion; version++ {
		stored := fmt.Sprintf("../testdata/runs/v%d", version)
		if _, err := os.Stat(stored); err != nil && *recording && version == FormatVersion {
			recordRuns(t, Open(stored+"/data", Options{}))
			check(t, os.WriteFile(stored+"/expected.json", []byte(finishStoredRuns(t, stored).Indented()+"\n"), 0o600))
		}
		want := must(state.Parse(must(os.ReadFile(stored + "/expected.json"))))
		if got := finishStoredRuns(t, stored); !state.Equal(got, want) {
			t.Errorf("version %d gives\n%v, want\n%v", version, got, want)
		}
	}
}

func finishStoredRuns(t *testing.T, stored string) state.Value {
	j := onDisk(t)
	check(t, os.CopyFS(j.Dir(), os.DirFS(stored+"/data")))
	var found state.Builder
	note := func(name string, run *engine.Run) {
		found.Add(name, must(state.From(struct {
			Status engine.Status `json:"status"`
			Step   int           `json:"step"`
			Usage  engine.Usage  `json:"usage"`
			State  state.Value   `json:"state"`
		}{run.Status, run.Step(), run.Usage, run.State()})))
	}
	for _, id := range []string{"looping", "nested", "threads"} {
		run := must(j.Load(id))
		note(id, run)
		if id == "threads" {
			run = resume(t, j, id, yes, agents)
		}
		w := (&world{t: t, id: id, graph: run.Graph}).copy()
		for run.Status == engine.Running || run.Status == engine.Interrupted {
			run = must(w.execute(j))
		}
		note(id+" at its end", run)
	}
	return found.Object()
}

// elsewhere keeps the path of this checkout out of a stored run.
type elsewhere struct{ *Writer }

func (e elsewhere) Dir(area engine.Area) string {
	if area == engine.Artifacts {
		return filepath.Join("/data/artifacts", e.ID())
	}
	return e.Writer.Dir(area)
}

// recordRuns stores two runs whose second segments a crash has torn, and a paused one with a thread.
func recordRuns(t *testing.T, j *Journal) {
	for _, text := range crashGraphs {
		g, scratch := compile(t, text), inMemory(memfs.New())
		w := (&world{t: t, id: g.Name, graph: g}).copy()
		must(w.execute(scratch))
		must(w.execute(scratch))
		second := content(scratch, segmentPath(scratch, w.id, 2))
		overwrite(t, j, segmentPath(j, w.id, 1), content(scratch, segmentPath(scratch, w.id, 1)))
		overwrite(t, j, segmentPath(j, w.id, 2), second[:len(second)*2/3])
	}
	w, g := must(j.Create("threads")), compile(t, strings.Replace(threadGraph, `"artifact"`, `"state"`, 1))
	o := engine.Options{Executor: parrot{}, Store: w, Files: elsewhere{w}}
	check(t, w.Close(must(engine.Start(t.Context(), g, engine.Launch{RunID: w.ID(), Info: engine.Info{Dir: "/"}}, o))))
}
