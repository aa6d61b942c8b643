package journal

// This file tests how the history that pi-graph 0.0.3 keeps of a run is read.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	oldFolder = "../testdata/conformance/paused-run-with-agents"
	oldID     = "9e408a1c-d51d-40e6-9653-fa23595ebabd"
)

// An oldRun is a copy of the data folder in which pi-graph 0.0.3 paused a run of agents.
// Its last entry is number 11, and names revision 9.
type oldRun struct {
	place
	t     *testing.T
	graph *ir.Graph
}

func copyOldRun(t *testing.T) oldRun {
	j := onDisk(t)
	check(t, os.CopyFS(j.Dir(), os.DirFS(oldFolder)))
	graphFile := filepath.Join(j.Dir(), "old.json")
	g := compile(t, string(content(j, graphFile)))
	check(t, os.Remove(graphFile))
	return oldRun{must(j.place(oldID)), t, g}
}

func (r oldRun) entryPath(number int) string {
	return filepath.Join(r.oldHistory(), fmt.Sprintf("%016d.json", number))
}

// addEntry copies an entry to a name, with some text replaced.
func (r oldRun) addEntry(name string, from int, replacements ...string) {
	text := strings.NewReplacer(replacements...).Replace(string(content(r.Journal, r.entryPath(from))))
	overwrite(r.t, r.Journal, filepath.Join(r.oldHistory(), name), []byte(text))
}

func (r oldRun) wantRevision(revision int) {
	r.t.Helper()
	if got := must(r.Mirror(oldID)).Revision; got != revision {
		r.t.Fatalf("read revision %d, want %d", got, revision)
	}
}

func TestOnlyTheHighestOldEntryHoldsALease(t *testing.T) {
	const recorded = "2027-01-02T17:03:32.459Z" // the expiry in entry 10
	for name, c := range map[string]struct {
		file      string
		expiresIn time.Duration
		held      bool
	}{
		"held":         {"0000000000000012.json", time.Hour, true},
		"expired":      {"0000000000000012.json", -time.Second, false},
		"released":     {"0000000000000010.json", time.Hour, false},
		"a short name": {"99.json", time.Hour, false},
		"a temporary":  {"0000000000000012.json.tmp", time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := copyOldRun(t)
			r.addEntry(c.file, 10, recorded, engine.At(time.Now().Add(c.expiresIn)).String())
			before := tree(t, r.oldHistory())
			if live := must(r.Stat(oldID)).Liveness == Live; live != c.held {
				t.Errorf("listed as live: %v", live)
			}
			err := importError(r.Journal, oldID, r.graph)
			if !maps.Equal(tree(t, r.oldHistory()), before) {
				t.Error("the import changed that program's files")
			}
			if c.held {
				wantCode(t, err, CodeLeaseHeld)
				wantCode(t, r.Delete(oldID), CodeLeaseHeld)
				return
			}
			check(t, err)
			check(t, r.Delete(oldID))
			wantFiles(t, r.Dir())
		})
	}
}

func TestOldBlobOutranksTheMirror(t *testing.T) {
	for name, spoil := range map[string]func(r oldRun, text string){
		"missing": func(r oldRun, _ string) { check(t, os.Remove(r.mirror())) },
		"torn":    func(r oldRun, text string) { overwrite(t, r.Journal, r.mirror(), []byte(text[:len(text)/2])) },
		"behind": func(r oldRun, text string) {
			earlier := strings.NewReplacer(`"revision": 9`, `"revision": 8`, `"interrupted"`, `"running"`)
			overwrite(t, r.Journal, r.mirror(), []byte(earlier.Replace(text)))
		},
	} {
		r := copyOldRun(t)
		spoil(r, string(content(r.Journal, r.mirror())))
		entries := must(r.List())
		if len(entries) != 1 || entries[0].Status != engine.Interrupted || must(r.Resolve("9e4")) != oldID {
			t.Fatalf("with a mirror that is %s, listed %+v", name, entries)
		}
		r.wantRevision(9)
		_, err := r.Create(oldID)
		wantCode(t, err, CodeExists)
		check(t, importError(r.Journal, oldID, r.graph))
	}
}

func TestOurMirrorOutranksTheOldBlob(t *testing.T) {
	r := copyOldRun(t)
	check(t, importError(r.Journal, oldID, r.graph))
	resume(t, r.Journal, oldID, yes, agents)
	check(t, os.RemoveAll(r.logs()))
	if status := must(r.Mirror(oldID)).Run.Status; status != engine.Completed {
		t.Errorf("without its journal the run is %s again", status)
	}
}

// That program may have died after any entry. No agent whose result it had stored may run again.
func TestOldRunIsResumedFromEveryEntry(t *testing.T) {
	// The turns that were lost, by revision. All three agents replied before revision 4, and are stored one by one.
	lost := map[int]int{4: 2, 5: 1}
	for last := 1; last <= 11; last++ {
		r := copyOldRun(t)
		check(t, os.Remove(r.mirror()))
		for later := last + 1; later <= 11; later++ {
			check(t, os.Remove(r.entryPath(later)))
		}
		r.addEntry(filepath.Base(r.entryPath(last)), last, `"expiresAt": "2027`, `"expiresAt": "2020`)
		want := 3 + lost[must(r.Mirror(oldID)).Revision]
		check(t, importError(r.Journal, oldID, r.graph))
		run := resume(t, r.Journal, oldID, engine.Resumption{Limits: state.MustParse(`{"maxCostUsd": 9}`)}, agents)
		if run.Status != engine.Interrupted || run.Usage.Turns != want {
			t.Fatalf("from entry %d the run is %s after %d turns, want %d", last, run.Status, run.Usage.Turns, want)
		}
		run = resume(t, r.Journal, oldID, yes, agents)
		// A parrot replies with its whole conversation, which must have the first prompt once.
		memory := run.State().Get("outputs").Get("t2").Text()
		if !run.Succeeded() || strings.Count(memory, "first") != 1 {
			t.Errorf("from entry %d the run is %s, and its thread holds %q", last, run.Status, memory)
		}
	}
}

func TestRunThatTheOldProgramDeleted(t *testing.T) {
	r := copyOldRun(t)
	r.addEntry("0000000000000012.json", 11, `"deleted": false`, `"deleted": true`)
	if entries := must(r.List()); len(entries) > 0 {
		t.Errorf("listed %+v", entries)
	}
	_, err := r.Resolve("9e4")
	wantCode(t, err, CodeNotFound)
	wantCode(t, claimError(r.Journal, oldID), CodeNotFound)
	wantCode(t, importError(r.Journal, oldID, r.graph), CodeNotFound)
	check(t, r.Delete(oldID))
	wantFiles(t, r.Dir())
}

func TestDamagedOldHistoryIsRefusedAndCanBeDeleted(t *testing.T) {
	for _, c := range []struct{ old, spoilt, message string }{
		{`"lease": null`, `"lease": nul`, "0000000000000012.json is not valid"},
		{`"lease": null`, `"lease": {}`, "no expiresAt"},
		{`"formatVersion": 1`, `"formatVersion": 2`, "its format"},
		{`"blob": "r`, `"blob": "../r`, "not the name of a file"},
		{`"blob": "r`, `"blob": "gone`, "is missing"},
		{`"revision": 9`, `"revision": 10`, "its revision is not 10"},
	} {
		r := copyOldRun(t)
		r.addEntry("0000000000000012.json", 11, c.old, c.spoilt)
		err := importError(r.Journal, oldID, r.graph)
		wantCode(t, err, CodeMirrorInvalid)
		if !strings.Contains(err.Error(), c.message) {
			t.Errorf("with %s: %q does not mention %q", c.spoilt, err, c.message)
		}
		wantCode(t, must(r.Check()).Runs[0].Problem, CodeMirrorInvalid)
		check(t, r.Delete(oldID))
		wantFiles(t, r.Dir())
	}
}
