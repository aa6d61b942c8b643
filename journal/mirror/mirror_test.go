package mirror_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal/mirror"
)

const (
	recorded     = "../../testdata/conformance/"
	withAgents   = recorded + "paused-run-with-agents/"
	withAgentsID = "9e408a1c-d51d-40e6-9653-fa23595ebabd"
	agentsMirror = withAgents + "runs/" + withAgentsID + ".json"
	agentsGraph  = withAgents + "old.json"
	gateMirror   = recorded + "paused-run/e95ca770-fb01-4176-b59e-fea23fa30609.json"
	gateGraph    = recorded + "paused-run/release-gate.json"
)

// must is for steps that a test takes for granted.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func graphIn(path string) *ir.Graph { return ir.Decode(must(state.Parse(must(os.ReadFile(path))))) }

// recordedFiles has the thread that pi-graph 0.0.3 left, and no artifacts, so that references stay as they are.
type recordedFiles struct{ engine.Files }

func (recordedFiles) Dir(area engine.Area) string {
	if area == engine.Threads {
		return withAgents + "threads/" + withAgentsID
	}
	return "/nowhere"
}

// restore begins a run where a mirror stands.
func restore(f *mirror.File, g *ir.Graph) (*engine.Run, error) {
	checkpoint, err := f.Run.CheckpointFor(g, recordedFiles{})
	if err != nil {
		return nil, err
	}
	setup := &engine.Setup{RunID: f.Run.RunID, Graph: g.Doc, Checkpoint: checkpoint}
	run := new(engine.Run)
	return run, run.Apply(&engine.Event{Type: engine.RunStarted, Time: f.Run.UpdatedAt.Millis, Setup: setup})
}

// reread returns the mirror of a run as a reader of its file gets it.
func reread(run *engine.Run) (*mirror.File, error) {
	return mirror.Parse(textOf(mirror.Of(run)))
}

func TestRecordedMirrorsAreWrittenBackUnchanged(t *testing.T) {
	for path, graph := range map[string]string{agentsMirror: agentsGraph, gateMirror: gateGraph} {
		want := must(os.ReadFile(path))
		original := must(mirror.Parse(want))
		file := mirror.Of(must(restore(original, graphIn(graph))))
		file.Revision = original.Revision
		if got := textOf(file); !state.Equal(must(state.Parse(got)), must(state.Parse(want))) {
			t.Errorf("%s is written back as\n%s", path, got)
		}
	}
}

// repeater is an agent that replies with its prompt.
type repeater struct{}

func (repeater) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (repeater) Execute(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	return engine.Reply{Text: w.Prompt}, nil
}

func TestOurMirrorHasTheShapeOfTheRecordedOne(t *testing.T) {
	options := engine.Options{Executor: repeater{}, Files: engine.DirFiles(t.TempDir())}
	run := must(engine.Start(t.Context(), graphIn(agentsGraph), engine.Launch{}, options))
	ours := must(state.Parse(textOf(mirror.Of(run)))).Get("snapshot")
	theirs := must(state.Parse(must(os.ReadFile(agentsMirror)))).Get("snapshot")

	for _, member := range []string{"graphHash", "barrierConsumed", "completionCounts", "inFlight", "pending"} {
		if !state.Equal(ours.Get(member), theirs.Get(member)) {
			t.Errorf("%s is %v, want %v", member, ours.Get(member), theirs.Get(member))
		}
	}
	thread, want := ours.Get("threads").Get("k"), theirs.Get("threads").Get("k")
	for _, member := range []string{"sessionId", "createdAt", "updatedAt"} {
		want = want.With(member, state.String(thread.Get(member).Text()))
	}
	if !state.Equal(thread, want) {
		t.Errorf("the thread is %v, want %v", thread, want)
	}
	messages := ours.Get("state").Get("msgs")
	for i, output := range []string{"so", "ao"} {
		if got, want := messages.Index(i).Get("stateHash").Text(), ours.Get("state").Get(output).Hash(); got != want {
			t.Errorf("the message for %s has the hash %q, want %s", output, got, want)
		}
	}
	// The run itself keeps the hash that a fork does not change.
	hash := run.State().Get("msgs").Index(1).Get("stateHash").Text()
	if hash != event.ContentHash(run.State().Get("ao")) {
		t.Errorf("the run's own message has the hash %s", hash)
	}
}

// A barrier that a change of graph added has consumed what came before it, which the counts alone do not tell.
func TestBarriersAreRestoredAsRecorded(t *testing.T) {
	text := strings.Replace(string(must(os.ReadFile(agentsMirror))), `"t": 1,`, `"t": 2,`, 2)
	for _, key := range []string{`"edge:0"`, `"0"`} {
		file := must(mirror.Parse([]byte(strings.Replace(text, `"edge:0"`, key, 1))))
		if got := must(restore(file, graphIn(agentsGraph))).Checkpoint().Consumed[0]["t"]; got != 2 {
			t.Errorf("with the key %s, the barrier has consumed %d completions, want 2", key, got)
		}
	}
}

func TestThreadWithOnlyAKeyAndAnID(t *testing.T) {
	doc := must(state.Parse(must(os.ReadFile(agentsMirror))))
	for _, member := range []string{"createdAt", "updatedAt", "nodes", "invocationCount", "lastNodeId"} {
		doc = must(doc.Set(state.Path{"snapshot", "threads", "k", member}, state.Value{}))
	}
	run := must(restore(must(mirror.Parse(doc.AppendJSON(nil))), graphIn(agentsGraph)))
	thread := must(reread(run)).Run.Threads["k"]
	if *thread.InvocationCount != 1 || thread.LastNodeID != "t" || len(thread.Nodes) != 1 {
		t.Errorf("the thread is written as %+v", thread)
	}
}

// Each case is a graph that pi-graph 0.0.3 ran. Here it goes through its mirror at every pause, and must end alike.
func TestRecordedRunsGoOnFromTheirMirrors(t *testing.T) {
	pauses := 0
	for line := range bytes.Lines(must(os.ReadFile(recorded + "run.jsonl"))) {
		c := must(state.Parse(line))
		g := ir.Decode(c.Get("graph"))
		answer := func(run *engine.Run) {
			gate := run.Gates()[0]
			value := c.Get("answers").Get(gate.NodeID)
			with := engine.Resumption{Answers: []engine.Answer{{Gate: gate.ID, Value: value}}}
			if err := engine.Resume(t.Context(), run, with, engine.Options{}); err != nil {
				t.Fatalf("%s: %v", c.Get("name"), err)
			}
		}
		plain := must(engine.Start(t.Context(), g, engine.Launch{Input: c.Get("input")}, engine.Options{}))
		restored := must(restore(must(reread(plain)), g))
		for plain.Status == engine.Interrupted && restored.Status == engine.Interrupted {
			answer(plain)
			answer(restored)
			restored = must(restore(must(reread(restored)), g))
			pauses++
		}
		same := restored.Status == plain.Status && restored.Summary().NodeRuns == plain.Summary().NodeRuns &&
			state.Equal(restored.State(), plain.State())
		if !same {
			t.Errorf("%s is %s with\n%v, want %s with\n%v",
				c.Get("name"), restored.Status, restored.State(), plain.Status, plain.State())
		}
		if plain.Succeeded() != restored.Succeeded() {
			t.Errorf("%s has the gaps %+v, want %+v", c.Get("name"), restored.Gaps(), plain.Gaps())
		}
	}
	if pauses < 50 {
		t.Errorf("the cases paused only %d times", pauses)
	}
}

// FuzzParse checks that whatever is accepted, and fits the graph, gives a run whose own mirror is accepted.
func FuzzParse(f *testing.F) {
	g := graphIn(agentsGraph)
	f.Add(must(os.ReadFile(agentsMirror)))
	blobs := must(filepath.Glob(withAgents + "runs/.journal/*/blobs/*"))
	for _, path := range blobs {
		doc := must(state.Parse(must(os.ReadFile(path))))
		doc = doc.With("format", state.String("pi-graph-checkpoint")).With("formatVersion", state.Int(2))
		f.Add(doc.AppendJSON(nil))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := mirror.Parse(text)
		if err != nil {
			return
		}
		if _, err := mirror.Summarize(text); err != nil {
			t.Fatalf("the mirror is valid, and has no summary: %v", err)
		}
		run, err := restore(file, g)
		if err != nil {
			return
		}
		if _, err := reread(run); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzParseEntry(f *testing.F) {
	for _, path := range must(filepath.Glob(withAgents + "runs/.journal/*/*.json")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		entry, err := mirror.ParseEntry(text)
		if err == nil && entry.Blob != nil && filepath.Dir(entry.Blob.Path()) != "blobs" {
			t.Fatalf("the blob is at %s", entry.Blob.Path())
		}
	})
}

func textOf(f *mirror.File) []byte {
	var text bytes.Buffer
	if err := f.Encode(&text); err != nil {
		panic(err)
	}
	return text.Bytes()
}
