package pi_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// One model, agent directory and warm Pi serve every test that leaves them intact.
var shared struct {
	model    *pitest.Server
	home     string
	env      []string
	executor *pi.Executor
}

func TestMain(m *testing.M) {
	if dir := os.Getenv("VICTIM_DIR"); dir != "" {
		victim(dir)
		return
	}
	var err error
	shared.model = pitest.NewServer()
	defer shared.model.Close()
	shared.home, err = os.MkdirTemp("", "pi-test-")
	if err == nil {
		defer os.RemoveAll(shared.home)
		shared.env, err = shared.model.Env(shared.home)
	}
	if err != nil {
		panic(err)
	}
	shared.executor = pi.New(pi.Options{Env: shared.env})
	defer shared.executor.Close()
	m.Run()
}

// A rig is a project directory, a scripted model and an executor.
type rig struct {
	testing.TB
	*pitest.Server
	dir      string
	executor *pi.Executor
	files    engine.Files
}

func newRig(t testing.TB, rules ...pitest.Rule) *rig {
	pitest.Require(t)
	shared.model.Script(rules...)
	return &rig{t, shared.model, t.TempDir(), shared.executor, engine.DirFiles(t.TempDir())}
}

// apart gives the rig a Pi of its own.
func (r *rig) apart(o pi.Options) *rig {
	if o.Env == nil {
		o.Env = shared.env
	}
	executor := pi.New(o)
	r.Cleanup(func() { executor.Close() })
	r.executor = executor
	return r
}

// configure replaces a file of the agent directory until the test ends.
func (r *rig) configure(name, content string) {
	path := filepath.Join(pitest.AgentDir(shared.home), name)
	old, err := os.ReadFile(path)
	r.Cleanup(func() {
		os.Remove(path)
		if err == nil {
			write(r, path, string(old))
		}
	})
	write(r, path, content)
}

// settings adds JSON members to Pi's settings until the test ends.
func (r *rig) settings(members string) {
	r.configure("settings.json", `{"defaultProvider": "test", "defaultModel": "small", `+members+`}`)
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

// chain returns a graph of agents a, b, c..., each given by its JSON members, that run in order.
func chain(agents ...string) *ir.Graph {
	var nodes, edges []string
	for i, members := range agents {
		nodes = append(nodes, fmt.Sprintf(`"%c": {"type": "agent", %s}`, 'a'+i, members))
		if i > 0 {
			edges = append(edges, fmt.Sprintf(`{"from": "%c", "to": "%c"}`, 'a'+i-1, 'a'+i))
		}
	}
	return graph(`"nodes": {` + strings.Join(nodes, ",") + `}, "edges": [` + strings.Join(edges, ",") + `]`)
}

func graph(members string) *ir.Graph {
	return ir.Decode(state.MustParse(`{"schemaVersion": 2, "name": "g", "entry": "a", ` + members + `}`))
}

func (r *rig) options() engine.Options {
	return engine.Options{Executor: r.executor, Store: discard{}, Files: r.files, NoBackoff: true}
}

// discard is a store that keeps nothing. With any store, every agent has a conversation file.
type discard struct{}

func (discard) Append([]engine.Event) error { return nil }
func (discard) Sync() error                 { return nil }

func (r *rig) start(ctx context.Context, g *ir.Graph, input state.Value) *engine.Run {
	r.Helper()
	run, err := engine.Start(ctx, g, engine.Launch{Input: input, Info: engine.Info{Dir: r.dir}}, r.options())
	if err != nil {
		r.Fatal(err)
	}
	return run
}

// run runs g, which must end with the failure code, or complete if that is "".
func (r *rig) run(g *ir.Graph, code string) *engine.Run {
	r.Helper()
	return r.ended(r.start(r.Context(), g, state.Value{}), code)
}

func (r *rig) resume(run *engine.Run, with engine.Resumption) {
	r.Helper()
	if err := engine.Resume(r.Context(), run, with, r.options()); err != nil {
		r.Fatal(err)
	}
	r.ended(run, "")
}

func (r *rig) ended(run *engine.Run, code string) *engine.Run {
	r.Helper()
	if s := run.Summary(); s.ErrorCode != code || code == "" && s.Status != engine.Completed {
		r.Fatalf("run is %s (%s: %s), want code %q", s.Status, s.ErrorCode, s.Error, code)
	}
	return run
}

// requests returns the model's requests, of which there must be n.
func (r *rig) requests(n int) []pitest.Request {
	r.Helper()
	all := r.Requests()
	if len(all) != n {
		r.Fatalf("the model got %d requests, want %d", len(all), n)
	}
	return all
}

// work returns an attempt of a lone agent, with an empty conversation file.
func (r *rig) work(members string) *engine.Work {
	n := chain(members).Node("a")
	file := filepath.Join(r.TempDir(), "talk.jsonl")
	write(r, file, "")
	return &engine.Work{Node: n, Dir: r.dir, Prompt: n.Prompt.Source, Conversation: file}
}

// output returns what node a gave.
func output(run *engine.Run) state.Value { return run.State().Get("outputs").Get("a") }

// A meter is a reporter that adds usage up.
type meter struct {
	mu     sync.Mutex
	usage  engine.Usage
	onText func()
}

func (m *meter) Spend(u engine.Usage) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage = m.usage.Plus(u)
	return nil
}

func (m *meter) Progress(p engine.Progress) {
	if p.Text != "" && m.onText != nil {
		m.onText()
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%.600q lacks %q", text, part)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// pids waits for a line of process ids in the project's file "pids".
func (r *rig) pids() (ids []int) {
	eventually(r, "the command to start", func() bool {
		data, _ := os.ReadFile(filepath.Join(r.dir, "pids"))
		ids = nil
		for word := range strings.FieldsSeq(string(data)) {
			id, _ := strconv.Atoi(word)
			ids = append(ids, id)
		}
		return len(ids) > 0
	})
	return ids
}

func (r *rig) gone(ids ...int) {
	r.Helper()
	for _, id := range ids {
		eventually(r, fmt.Sprint("the end of process ", id), func() bool {
			status, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(id)).Output()
			return len(status) == 0 || strings.Contains(string(status), "Z")
		})
	}
}
