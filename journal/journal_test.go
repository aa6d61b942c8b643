package journal

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/internal/memfs"
)

func TestIDsNeverBecomePaths(t *testing.T) {
	j, g := onDisk(t), compile(t, gateGraph)
	ids := []string{
		"a", "A", "%41", ".", "..", "../up", "/abs", `a\b`, "a:b c", ".journal", "a.json", "-", "é", "e\u0301",
		strings.Repeat("/", 80),
	}
	for _, id := range ids {
		start(t, j, id, g, engine.Options{})
	}
	var listed []string
	for _, e := range must(j.List()) {
		listed = append(listed, e.ID)
	}
	slices.Sort(ids)
	slices.Sort(listed)
	if !slices.Equal(listed, ids) {
		t.Fatalf("listed %q, want %q", listed, ids)
	}
	for _, id := range ids {
		wantState(t, resume(t, j, must(j.Resolve(id)), yes, engine.Options{}), engine.Completed, "n", "11")
		check(t, j.Delete(id))
	}
	wantFiles(t, filepath.Dir(j.Dir()))
	for _, id := range []string{"", "a\nb", "\x1b[2J", "\xff", strings.Repeat("a", 241)} {
		_, err := j.Create(id)
		wantCode(t, err, CodeInvalidID)
	}
}

func TestNamesDifferWhereCaseIsIgnored(t *testing.T) {
	id := rapid.StringOfN(rapid.SampledFrom([]rune("aA41%./é")), 1, 3, -1)
	rapid.Check(t, func(t *rapid.T) {
		a, b := id.Draw(t, "a"), id.Draw(t, "b")
		name := escape(a)
		if strings.EqualFold(name, escape(b)) != (a == b) || name != filepath.Base(name) || name[0] == '.' {
			t.Fatalf("%q is %q and %q is %q", a, name, b, escape(b))
		}
	})
}

func TestResolve(t *testing.T) {
	j := inMemory(memfs.New())
	for _, id := range []string{"ab", "abc", "abd", "x1"} {
		start(t, j, id, compile(t, gateGraph), engine.Options{})
	}
	check(t, j.disk.Remove("/data/journal/x1"))
	if got := must(j.Resolve("ab")) + " " + must(j.Resolve("x")); got != "ab x1" {
		t.Errorf("resolved to %q", got)
	}
	for prefix, code := range map[string]string{"a": CodeAmbiguous, "b": CodeNotFound, "": CodeInvalidID} {
		_, err := j.Resolve(prefix)
		wantCode(t, err, code)
	}
	for _, id := range []string{"ab", "x1"} {
		_, err := j.Create(id)
		wantCode(t, err, CodeExists)
	}
	wantCode(t, j.Delete("a"), CodeNotFound)
	wantCode(t, claimError(j, "a"), CodeNotFound)
}

func TestWhatRecordsNothingChangesNothing(t *testing.T) {
	j := onDisk(t)
	w := must(j.Create("r"))
	check(t, errors.Join(w.Put(engine.Threads, "t", strings.NewReader("")), w.Close(nil), w.Close(nil)))
	wantFiles(t, j.Dir())
	wantCode(t, w.Sync(), CodeLeaseLost)

	start(t, j, "r", compile(t, gateGraph), engine.Options{})
	events, entry := must(lines(j, "r")), must(j.Stat("r"))
	mirror := tree(t, j.Dir())["runs/r.json"]
	w, _, err := j.Claim("r")
	check(t, errors.Join(err, w.Close(nil), claimError(j, "r")))
	_, _, err = j.Fork("r", engine.Forking{RunID: "f", Step: 9})
	wantCode(t, err, engine.CodeInvalidStep)
	sameJournal := slices.Equal(must(lines(j, "r")), events) && slices.Equal(must(j.List()), []Entry{entry})
	if !sameJournal || tree(t, j.Dir())["runs/r.json"] != mirror {
		t.Error("the run has changed")
	}
	wantState(t, resume(t, j, "r", yes, engine.Options{}), engine.Completed, "n", "11")
}

func TestList(t *testing.T) {
	j := onDisk(t)
	if entries := must(j.List()); len(entries) > 0 {
		t.Fatalf("a missing folder has %+v", entries)
	}
	want := map[string]Entry{}
	for _, id := range []string{"sealed", "unsealed", "mirrored"} {
		run := start(t, j, id, compile(t, threadGraph), agents)
		want[id] = Entry{
			ID: id, GraphName: "threads", Status: engine.Interrupted, Step: 3, CostUSD: 0.5,
			Updated: run.Updated, Liveness: Idle, Gist: Gist{OpenGates: 1},
		}
	}
	mirrored := want["mirrored"]
	mirrored.MirrorOnly, mirrored.LacksGist, mirrored.Gist = true, true, Gist{}
	want["mirrored"] = mirrored
	path := segmentPath(j, "unsealed", 1)
	check(t, os.Truncate(path, int64(len(content(j, path))-1)))
	check(t, os.RemoveAll(filepath.Join(j.Dir(), "journal/mirrored")))
	overwrite(t, j, filepath.Join(j.Dir(), "runs/broken.json"), []byte("{"))
	overwrite(t, j, filepath.Join(j.Dir(), "journal/.DS_Store"), nil)
	overwrite(t, j, filepath.Join(j.Dir(), "journal/stray"), nil)
	check(t, os.Mkdir(filepath.Join(j.Dir(), "journal/empty"), 0o700))

	entries := must(j.List())
	for i, e := range entries {
		if e.ID == "broken" {
			wantCode(t, e.Problem, CodeMirrorInvalid)
		} else if e != want[e.ID] {
			t.Errorf("got %+v, want %+v", e, want[e.ID])
		}
		if i > 0 && e.Updated > entries[i-1].Updated {
			t.Errorf("%s is listed after an older run", e.ID)
		}
	}
	if len(entries) != 4 {
		t.Errorf("listed %+v", entries)
	}
}

// threadGraph has an agent speak twice in one thread, with artifacts for replies, and once more after a gate.
const threadGraph = `{"schemaVersion": 2, "name": "threads", "entry": "a",
	"nodes": {
		"a": {"type": "agent", "prompt": "a", "output": "a", "context": {"mode": "thread", "threadKey": "t"},
		      "response": {"storage": "artifact"}},
		"b": {"type": "agent", "prompt": "b", "output": "b", "context": {"mode": "thread", "threadKey": "t"}},
		"ask": {"type": "human", "kind": "confirm", "prompt": "Go?"},
		"c": {"type": "agent", "prompt": "c", "output": "c", "context": {"mode": "thread", "threadKey": "t"}}},
	"edges": [{"from": "a", "to": "b"}, {"from": "b", "to": "ask"}, {"from": "ask", "to": "c"}]}`

// A parrot adds its prompt to its conversation, and replies with all of that.
type parrot struct{}

var agents = engine.Options{Executor: parrot{}}

func (parrot) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (parrot) Execute(_ context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	text := string(must(os.ReadFile(w.Conversation))) + w.Prompt
	if err := os.WriteFile(w.Conversation, []byte(text), 0o600); err != nil {
		return engine.Reply{}, err
	}
	return engine.Reply{Text: text}, r.Spend(engine.Usage{Turns: 1, CostUSD: 0.25})
}

// wantWhole checks a completed run of threadGraph: its memory, and that its artifact is its own.
func wantWhole(t *testing.T, j *Journal, run *engine.Run) {
	t.Helper()
	wantState(t, run, engine.Completed, "c", `"abc"`)
	uri := run.State().Get("a").Get("uri").Text()
	text, err := os.ReadFile(uri)
	if string(text) != "a" || filepath.Dir(uri) != must(j.Files(run.ID)).Dir(engine.Artifacts) {
		t.Fatalf("the artifact %s holds %q: %v", uri, text, err)
	}
}

func TestForkAndSourceAreIndependent(t *testing.T) {
	for deleted, kept := range map[string]string{"source": "fork", "fork": "source"} {
		j := onDisk(t)
		start(t, j, "source", compile(t, threadGraph), agents)
		before := tree(t, j.Dir())
		w, run, err := j.Fork("source", engine.Forking{RunID: "fork", Step: 1})
		check(t, err)
		wantState(t, carryOn(t, w, run, engine.Resumption{}, agents), engine.Interrupted, "b", `"ab"`)
		after := tree(t, j.Dir())
		maps.DeleteFunc(after, func(path, _ string) bool { return strings.Contains(path, "/fork") })
		if !maps.Equal(before, after) {
			t.Fatal("the fork changed its source")
		}

		scratch := filepath.Join(must(j.Files(deleted)).Dir(Scratch), "read-only")
		overwrite(t, j, filepath.Join(scratch, "file"), nil)
		check(t, errors.Join(os.Chmod(scratch, 0o500), j.Delete(deleted)))
		for path := range tree(t, j.Dir()) {
			if !strings.Contains(path, "/"+kept) {
				t.Errorf("%s is left of %s", path, deleted)
			}
		}
		wantWhole(t, j, resume(t, j, kept, yes, agents))
	}
}

func TestMovedDataFolder(t *testing.T) {
	old, j := onDisk(t), onDisk(t)
	start(t, old, "r", compile(t, threadGraph), agents)
	check(t, errors.Join(os.CopyFS(j.Dir(), os.DirFS(old.Dir())), os.RemoveAll(old.Dir())))
	wantWhole(t, j, resume(t, j, "r", yes, agents))
}

func TestEverythingIsPrivate(t *testing.T) {
	j := onDisk(t)
	start(t, j, "r", compile(t, threadGraph), agents)
	check(t, filepath.WalkDir(j.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if mode := must(entry.Info()).Mode(); mode != 0o600 && mode != fs.ModeDir|0o700 {
			t.Errorf("%s is %v", path, mode)
		}
		return err
	}))
}

func TestTransientKeepsOnlyArtifacts(t *testing.T) {
	j := onDisk(t)
	files := must(j.Transient("r"))
	o := engine.Options{Executor: parrot{}, Files: files}
	run := must(engine.Start(t.Context(), compile(t, threadGraph), engine.Launch{RunID: "r"}, o))
	check(t, errors.Join(engine.Resume(t.Context(), run, yes, o), files.Close()))
	check(t, must(j.Create("r")).Close(nil))
	wantWhole(t, j, run)
	if _, err := os.Stat(files.Dir(engine.Threads)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the conversations are still there: %v", err)
	}
	if r := must(j.Check()); len(r.Runs) > 0 || r.Unusable != nil || !slices.Equal(r.Leftovers, []string{"r"}) {
		t.Errorf("the check finds %+v", r)
	}
	check(t, j.Delete("r"))
	wantFiles(t, j.Dir())
}

func TestPutIsDurableAndStaysInItsArea(t *testing.T) {
	disk := memfs.New()
	files := must(inMemory(disk).Files("r"))
	check(t, files.Put(engine.Artifacts, "a", strings.NewReader("text")))
	if got := content(inMemory(disk.Crash(0, nil)), "/data/artifacts/r/a"); string(got) != "text" {
		t.Errorf("after a power cut the file holds %q", got)
	}
	for _, name := range []string{"", ".", "..", "../a", "/a"} {
		wantCode(t, files.Put(engine.Artifacts, name, strings.NewReader("")), CodeIO)
	}
}

func TestCheckReportsAnUnusableFolder(t *testing.T) {
	j := onDisk(t)
	check(t, os.WriteFile(j.Dir(), nil, 0o600))
	wantCode(t, must(j.Check()).Unusable, CodeIO)
	_, err := j.Create("r")
	wantCode(t, err, CodeIO)
}

func TestLargeValueIsStoredAFewTimes(t *testing.T) {
	const size = 1 << 20
	j := onDisk(t)
	g := loopGraph(t, `{"type": "set", "assign": [{"path": "n", "value": 1}, {"path": "copy", "from": "big"}]}`, "1000")
	doc := g.Doc.With("initialState", state.Object().With("big", state.String(strings.Repeat("x", size))))
	doc = must(doc.Set(state.Path{"limits", "maxStateBytes"}, state.Int(3*size)))
	wantState(t, start(t, j, "r", ir.Decode(doc), engine.Options{}), engine.Completed, "n", "1000")
	if n := len(content(j, segmentPath(j, "r", 1))); n > size+size/2 {
		t.Errorf("the journal has %d bytes", n)
	}
	if n := len(must(j.Load("r")).State().Get("copy").Text()); n != size {
		t.Errorf("the copy has %d bytes", n)
	}
}

func TestSyncsAndZeros(t *testing.T) {
	disk, syncs := memfs.New(), 0
	j := inMemory(disk)
	start(t, j, "first", compile(t, gateGraph), engine.Options{})
	disk.Before = func(op, _ string) error {
		if strings.HasPrefix(op, "sync") {
			syncs++
		}
		return nil
	}
	// The segment, the three folders above it, and the mirror.
	start(t, j, "tiny", loopGraph(t, setNode, "3"), engine.Options{})
	if syncs != 5 {
		t.Errorf("a run of set nodes took %d syncs", syncs)
	}
	path, zeroed := segmentPath(j, "r", 1), false
	syncs = 0
	start(t, j, "r", loopGraph(t, callNode, "300"), calling(func(context.Context) {
		_, rest := window{data: content(j, path)}.records()
		zeroed = zeroed || len(rest.data) > 0 && rest.used() == 0
	}))
	if _, sealed := (window{data: content(j, path)}).last(); syncs != 305 || !zeroed || !sealed {
		t.Errorf("300 calls took %d syncs; zeros ahead: %v; trimmed to the seal: %v", syncs, zeroed, sealed)
	}
}
