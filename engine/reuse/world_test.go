package reuse_test

// This file has what the tests run on: a deterministic model that reads files, and runs that are kept in memory.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A world is a folder, and the model and the commands that work in it.
type world struct {
	testing.TB
	dir string

	mu sync.Mutex
	// requests counts each request that the model got, with all that the agent saw.
	requests map[string]int
}

func newWorld(t testing.TB) *world {
	return &world{TB: t, dir: t.TempDir(), requests: map[string]int{}}
}

func (w *world) write(name, content string) {
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600); err != nil {
		w.Fatal(err)
	}
}

func (w *world) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(content)
}

// take returns the requests since the last call.
func (w *world) take() map[string]int {
	taken := w.requests
	w.requests = map[string]int{}
	return taken
}

var (
	fileName     = regexp.MustCompile(`\bf\d+\b`)
	artifactPath = regexp.MustCompile(`/\S*/artifacts/`)
)

func (w *world) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

// Execute is cat for a command. An agent reads each file that its prompt names, and each that those name. Its
// answer depends on all that it saw, but is short, so that different requests often get the same.
func (w *world) Execute(ctx context.Context, task *engine.Work, r engine.Reporter) (engine.Reply, error) {
	if task.Node.Type == ir.CommandNode {
		return engine.Reply{Text: w.read(task.Argv[1])}, nil
	}
	prompt := artifactPath.ReplaceAllString(task.Prompt, "")
	lines := []string{fmt.Sprintf("said %q", prompt)}
	var reply engine.Reply
	for _, name := range fileName.FindAllString(prompt, -1) {
		for _, name := range append([]string{name}, fileName.FindAllString(w.read(name), 1)...) {
			lines = append(lines, fmt.Sprintf("read %s %q", name, w.read(name)))
			reply.Tools = []string{"read"}
		}
	}
	thread, _ := os.ReadFile(task.Conversation)
	setting, _ := w.Setting(ctx, task)
	conversation := string(thread) + strings.Join(lines, "\n") + "\n"
	request := fmt.Sprint(task.System, setting, task.Node.Tools, conversation)
	answer := sha256.Sum256([]byte(request))[0] % 4
	conversation += fmt.Sprintf("answered %d\n", answer)

	w.mu.Lock()
	w.requests[request]++
	w.mu.Unlock()
	reply.Basis = &event.Basis{Setting: setting, Steered: strings.Contains(prompt, "steered")}
	reply.Text = fmt.Sprint("f", answer)
	if task.Node.Response.JSON {
		reply.Text = fmt.Sprintf(`{"n": %d}`, answer)
	}
	_ = r.Spend(engine.Usage{Turns: 1, CostUSD: 0.001})
	return reply, os.WriteFile(task.Conversation, []byte(conversation), 0o600)
}

func (w *world) Setting(_ context.Context, task *engine.Work) (event.Setting, error) {
	setting := event.Setting{Model: "model " + task.Model, Thinking: task.Node.Thinking}
	if task.Node.IncludeContextFiles {
		setting.Context = w.read("context")
	}
	return setting, nil
}

func (w *world) Reread(_ context.Context, _ *engine.Work, t work.Transcript) (stale []work.Read, err error) {
	conversation, err := os.ReadFile(t.File)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(conversation[t.Start:t.End])) {
		var name, content string
		if _, err := fmt.Sscanf(line, "read %s %q", &name, &content); err == nil && w.read(name) != content {
			stale = append(stale, work.Read{Tool: "read", Path: filepath.Join(w.dir, name)})
		}
	}
	return stale, nil
}

// A stored run has its events as they would be on disk.
type stored struct {
	*engine.Run
	lines [][]byte
	files engine.Files
	// stopAt, if positive, is the number of events after which the store fails, as in a crash.
	stopAt int
}

func (s *stored) Append(events []engine.Event) error {
	if s.stopAt > 0 && len(s.lines) >= s.stopAt {
		return os.ErrClosed
	}
	for i := range events {
		line, err := engine.AppendEvent(nil, &events[i])
		if err != nil {
			return err
		}
		s.lines = append(s.lines, line)
	}
	return nil
}

func (s *stored) Sync() error { return nil }

func (s *stored) events() iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		for _, line := range s.lines {
			e := &engine.Event{}
			if err := engine.DecodeEvent(line, e); !yield(e, err) {
				return
			}
		}
	}
}

// A launch is a run of a graph, and a rerun if it has an earlier one.
type launch struct {
	graph   *ir.Graph
	input   state.Value
	model   string
	cache   string
	earlier *stored
	// crashAt, if positive, is about the number of events after which the run crashes and is resumed.
	crashAt int
}

func (w *world) run(l launch) *stored {
	w.Helper()
	s := &stored{files: engine.DirFiles(w.TempDir()), stopAt: l.crashAt}
	start := engine.Launch{Input: l.input, Info: engine.Info{Dir: w.dir, Model: l.model}}
	attach := func() (*reuse.Memory, *engine.Options) {
		o := &engine.Options{Executor: w, Store: s, Files: s.files}
		return reuse.Attach(o, reuse.Surroundings{Graph: l.graph, Info: start.Info, Witness: w, CacheDir: l.cache}), o
	}
	memory, o := attach()
	defer memory.Close()
	if l.earlier != nil {
		ledger, err := reuse.Read(l.earlier.events(), l.earlier.files)
		w.check(err)
		start.Rerun, err = memory.Draw(w.Context(), ledger, start)
		w.check(err)
	}
	var err error
	s.Run, err = engine.Start(w.Context(), l.graph, start, *o)
	if err != nil && l.crashAt > 0 {
		s.stopAt = 0
		s.Run, err = engine.Replay(s.events(), engine.AllSteps)
		w.check(err)
		memory, o = attach()
		w.check(memory.Resume(s.Run))
		err = engine.Resume(w.Context(), s.Run, engine.Resumption{}, *o)
	}
	w.check(err)
	if s.Status != engine.Completed {
		w.Fatalf("the run is %s: %v", s.Status, s.Failure)
	}
	return s
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func compile(t testing.TB, members string) *ir.Graph {
	t.Helper()
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, `+members+`}`), nil)
	if g == nil {
		t.Fatalf("%s\n%s", diagnostics, members)
	}
	return g
}

func total(requests map[string]int) (sum int) {
	for _, count := range requests {
		sum += count
	}
	return sum
}
