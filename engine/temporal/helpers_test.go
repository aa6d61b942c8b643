package temporal_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/command"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/temporal"
	"github.com/pi-graph/pigraph/engine/temporal/temporaltest"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/pitest"
)

var server temporaltest.Server

func TestMain(m *testing.M) {
	defer server.Close()
	_ = flag.Set("test.parallel", "4") // the tests mostly wait; the command line still wins
	m.Run()
}

// newConfig returns a task queue of the test's own on the shared server.
func newConfig(t testing.TB) temporal.Config {
	return temporal.Config{Client: client.Options{HostPort: server.Address(t)}, TaskQueue: uuid.NewString()}
}

// hire starts a worker, and returns a function that drains it, as the end of the test does.
func hire(t testing.TB, w temporal.Worker) (dismiss func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan struct{})
	w.Log = func(line string) {
		if strings.Contains(line, " is ready ") {
			close(ready)
		}
	}
	go func() {
		defer close(done)
		if err := w.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	select {
	case <-ready:
	case <-done:
	}
	dismiss = func() {
		cancel()
		<-done
	}
	t.Cleanup(dismiss)
	return dismiss
}

// realExecutors returns the real Pi, with a scripted model, and real commands.
func realExecutors(t *testing.T) (engine.Executor, *pitest.Server) {
	model := pitest.NewServer()
	t.Cleanup(model.Close)
	env, err := model.Env(t.TempDir())
	must(t, err)
	agents := pi.New(pi.Options{Env: env})
	t.Cleanup(func() { agents.Close() })
	return engine.Mux{ir.AgentNode: agents, ir.CommandNode: command.Executor{Env: env}}, model
}

// A stub is an executor that answers with a function.
type stub func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error)

func (stub) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (s stub) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	return s(ctx, w, r)
}

// saying returns a stub that replies with text, and counts its calls.
func saying(text string, calls *atomic.Int32) stub {
	return func(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
		calls.Add(1)
		return engine.Reply{Text: text}, nil
	}
}

func graphOf(t testing.TB, members string) *ir.Graph {
	t.Helper()
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "test", `+members+`}`), nil)
	if g == nil {
		t.Fatal(diagnostics.Err())
	}
	return g
}

// A trial is one run, through Temporal unless config is nil. It is its own store.
type trial struct {
	testing.TB
	*engine.Run
	config  *temporal.Config
	key     string
	dir     string
	options engine.Options
	events  []engine.Event
	// crashAt is stored as started, and then the execution stops without sending it.
	crashAt engine.Instance

	mu       sync.Mutex
	progress strings.Builder
}

func newTrial(t testing.TB, config *temporal.Config, local engine.Executor) *trial {
	r := &trial{TB: t, config: config, key: uuid.NewString(), dir: t.TempDir()}
	r.options = engine.Options{Executor: local, Store: r, Files: engine.DirFiles(t.TempDir())}
	r.options.Progress = func(_ engine.Instance, p engine.Progress) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.progress.WriteString(p.Text)
	}
	return r
}

func (r *trial) Append(events []engine.Event) error {
	r.events = append(r.events, events...)
	return nil
}

var errCrash = errors.New("crash")

func (r *trial) Sync() error {
	if last := r.events[len(r.events)-1]; last.Type == engine.NodeStarted && last.Instance == r.crashAt {
		r.crashAt = ""
		return errCrash
	}
	return nil
}

func (r *trial) execute(with func(engine.Options) error) error {
	o := r.options
	if r.config != nil {
		defer temporal.Attach(&o, *r.config, r.key).Close()
	}
	return with(o)
}

func (r *trial) try(ctx context.Context, members string, input state.Value) error {
	g := graphOf(r, members)
	return r.execute(func(o engine.Options) (err error) {
		r.Run, err = engine.Start(ctx, g, engine.Launch{RunID: "run", Input: input, Info: engine.Info{Dir: r.dir}}, o)
		return err
	})
}

func (r *trial) start(members string) *trial {
	r.Helper()
	must(r, r.try(r.Context(), members, state.Object()))
	return r
}

// cancelled starts a run, and cancels it once wait returns.
func (r *trial) cancelled(members string, wait func()) {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		defer cancel()
		wait()
	}()
	must(r, r.try(ctx, members, state.Object()))
	r.is("cancelled")
}

func (r *trial) resume(limits string) *trial {
	r.Helper()
	must(r, r.execute(func(o engine.Options) error {
		return engine.Resume(r.Context(), r.Run, engine.Resumption{Limits: state.MustParse(limits)}, o)
	}))
	return r
}

// forget takes the run back to its first event of a type, as a crash there would.
func (r *trial) forget(after engine.EventType) *trial {
	r.Run = &engine.Run{}
	for i := range r.events {
		must(r, r.Apply(&r.events[i]))
		if r.events[i].Type == after {
			r.events = r.events[:i+1]
			break
		}
	}
	return r
}

// is checks the run's status or, if it failed, its code.
func (r *trial) is(want string) *trial {
	r.Helper()
	got := string(r.Status)
	if r.Failure != nil {
		got = r.Failure.Code
	}
	if got != want {
		r.Fatalf("the run is %s (%v), want %s", got, r.Failure, want)
	}
	return r
}

func (r *trial) at(path string) state.Value { return r.State().Lookup(strings.Split(path, ".")) }

// conversation returns the latest conversation on the coordinator's disk.
func (r *trial) conversation() string {
	r.Helper()
	var name string
	for _, e := range r.events {
		if e.Conversation != nil {
			name = e.Conversation.File()
		}
	}
	data, err := os.ReadFile(r.options.Files.Dir(engine.Threads) + "/" + name)
	must(r, err)
	return string(data)
}

// transcript returns the texts in that conversation.
func (r *trial) transcript() string {
	r.Helper()
	parts, err := pi.ReadTranscript(strings.NewReader(r.conversation()), 0, -1)
	must(r, err)
	var texts []string
	for _, p := range parts {
		if p.Kind != pi.ErrorPart {
			texts = append(texts, strings.TrimSpace(p.Text))
		}
	}
	return strings.Join(texts, "|")
}

// eventually waits for a condition. Only a failing test uses the time up.
func eventually(holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300v, want %.300v", got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in:\n%.2000s", part, text)
	}
}

func refused(t testing.TB, err error, code, part string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", code)
	}
	contains(t, engine.AsFailure(err, "").Code+": "+err.Error(), code+": ")
	contains(t, err.Error(), part)
}
