package journal

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
)

const (
	pausedFolder = "../testdata/conformance/paused-run/"
	pausedID     = "e95ca770-fb01-4176-b59e-fea23fa30609"
)

// paused returns a journal with the run that pi-graph 0.0.3 paused, as edit leaves its mirror, and its graph.
func paused(t *testing.T, edit func(string) string) (*Journal, *ir.Graph) {
	j := onDisk(t)
	text := string(must(os.ReadFile(pausedFolder + pausedID + ".json")))
	overwrite(t, j, must(j.place(pausedID)).mirror(), []byte(edit(text)))
	return j, compile(t, string(must(os.ReadFile(pausedFolder+"release-gate.json"))))
}

func unchanged(text string) string { return text }

func importError(j *Journal, id string, g *ir.Graph) error {
	w, run, err := j.Import(id, g, engine.Info{})
	if err == nil {
		return w.Close(run)
	}
	return err
}

func TestRunPausedByTheOldProgram(t *testing.T) {
	for _, edit := range []func(string) string{
		unchanged, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		j, g := paused(t, edit)
		e := must(j.Stat(pausedID))
		if !e.MirrorOnly || e.Status != engine.Interrupted || e.Step != 2 || e.GraphName != "release-gate" {
			t.Errorf("listed as %+v", e)
		}
		wantCode(t, claimError(j, pausedID), CodeMirrorOnly)
		check(t, importError(j, pausedID, g))
		wantCode(t, importError(j, pausedID, g), CodeLeaseHeld)
		run := resume(t, j, pausedID, yes, engine.Options{})
		wantState(t, run, engine.Completed, "result", `{"approved": true, "count": 11}`)
		if m := must(j.Mirror(pausedID)); m.Revision <= 8 || m.Run.Status != engine.Completed {
			t.Errorf("the mirror is %s at revision %d", m.Run.Status, m.Revision)
		}
	}
}

func TestTheMirrorOfALargeStateIsRead(t *testing.T) {
	j, _ := paused(t, func(text string) string {
		return strings.Replace(text, `"state": {`, `"state": {"large": "`+strings.Repeat("x", 17<<20)+`",`, 1)
	})
	if got := must(j.Mirror(pausedID)).Run.State.Get("large").Text(); len(got) != 17<<20 {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestOwnMirrorRestoresARun(t *testing.T) {
	j, g := onDisk(t), compile(t, threadGraph)
	start(t, j, "r", g, agents)
	check(t, os.RemoveAll(filepath.Join(j.Dir(), "journal")))
	before := tree(t, j.Dir())
	wantCode(t, importError(j, "r", compile(t, strings.ReplaceAll(gateGraph, "ask", "other"))), engine.CodeGraphChanged)
	wantCode(t, importError(j, "r", loopGraph(t, callNode, "1")), CodeMirrorOnly)
	if !maps.Equal(tree(t, j.Dir()), before) {
		t.Fatal("a refused import changed files")
	}
	check(t, importError(j, "r", g))
	wantWhole(t, j, resume(t, j, "r", yes, agents))
}

func TestInvalidMirrors(t *testing.T) {
	for _, c := range [][3]string{
		{`"formatVersion": 2`, `"formatVersion": 1`, "formatVersion"},
		{`"pi-graph-checkpoint"`, `"other"`, "format"},
		{`"nodeRuns": 3,`, ``, "nodeRuns"},
		{`"nodeRuns": 3`, `"nodeRuns": null`, "nodeRuns"},
		{`"nodeRuns": 3`, `"nodeRuns": "3"`, "nodeRuns"},
		{`"nodeRuns": 3`, `"nodeRuns": 3, "nodeRuns": 4`, "duplicate"},
		{`"turns": 0`, `"turns": -1`, "turns"},
		{`"attempts": 1,`, ``, "attempts"},
		{`"interrupted"`, `"completed"`, "work left"},
		{`"2027-01-02T12:52:21.404Z"`, `"today"`, "today"},
		{`"threads": {}`, `"threads": {"t": {"key": "t", "sessionId": "../x"}}`, "sessionId"},
		{`"runId": "e`, `"runId": "f`, "its name must be"},
		{`"interrupt": {`, `"interrupt": {{`, "is not valid"},
	} {
		j, g := paused(t, func(text string) string { return strings.Replace(text, c[0], c[1], 1) })
		err := importError(j, pausedID, g)
		wantCode(t, err, CodeMirrorInvalid)
		if !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: %q does not mention %q", c[1], err, c[2])
		}
		wantCode(t, must(j.Check()).Runs[0].Problem, CodeMirrorInvalid)
		wantFiles(t, j.Dir(), "runs/"+pausedID+".json")
	}
}

func TestImportFollowsCopiedArtifacts(t *testing.T) {
	old, j := onDisk(t), onDisk(t)
	g := compile(t, threadGraph)
	start(t, old, "r", g, agents)
	check(t, os.RemoveAll(filepath.Join(old.Dir(), "journal")))
	check(t, os.CopyFS(j.Dir(), os.DirFS(old.Dir())))
	check(t, importError(j, "r", g))
	wantWhole(t, j, resume(t, j, "r", yes, agents))
}

func TestImportNeedsTheThreadsThatAreStillToBeUsed(t *testing.T) {
	j, g := onDisk(t), compile(t, threadGraph)
	start(t, j, "paused", g, agents)
	start(t, j, "done", g, agents)
	resume(t, j, "done", yes, agents)
	threads, aside := filepath.Join(j.Dir(), "threads"), filepath.Join(j.Dir(), "aside")
	check(t, os.RemoveAll(filepath.Join(j.Dir(), "journal")))
	check(t, os.Rename(threads, aside))

	check(t, importError(j, "done", g))
	wantCode(t, importError(j, "paused", g), engine.CodeThreadMissing)
	check(t, os.Rename(aside, threads))
	check(t, importError(j, "paused", g))
	wantWhole(t, j, resume(t, j, "paused", yes, agents))
}

func TestPowerCutDuringAnImport(t *testing.T) {
	disk, g := memfs.New(), compile(t, gateGraph)
	start(t, inMemory(disk), "r", g, engine.Options{})
	check(t, disk.Remove("/data/journal"))
	for _, j := range crashesDuring(disk.Clone(), func(j *Journal) { check(t, importError(j, "r", g)) }) {
		if engine.HasCode(claimError(j, "r"), CodeMirrorOnly) {
			check(t, importError(j, "r", g))
		}
		wantState(t, resume(t, j, "r", yes, engine.Options{}), engine.Completed, "n", "11")
	}
}
