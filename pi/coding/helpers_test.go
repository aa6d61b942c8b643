package coding_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/workspace"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/coding"
)

// A world is a Git repository, a data folder, and workers that a test scripts.
// Its one check passes once a.txt holds "good".
type world struct {
	*testing.T
	dir     string
	journal *journal.Journal
	workers map[string]worker // by role
	model   string
	accept  bool
	ask     func(context.Context, engine.Gate) (engine.Answer, error)
	// crashAt, if set, loses the event that it is true of, and all after it.
	crashAt func(*engine.Event) bool
	links   []coding.Link

	mu    sync.Mutex
	calls []engine.Work
}

type worker func(*engine.Work) engine.Reply

const thread = "t"

func newWorld(t *testing.T, files ...string) *world {
	t.Parallel()
	home := t.TempDir()
	w := &world{
		T:       t,
		dir:     filepath.Join(home, "my repo"),
		journal: journal.Open(filepath.Join(home, "data"), journal.Options{}),
		model:   "test/small",
	}
	w.write(w.dir,
		slices.Concat([]string{
			"a.txt", "bad", ".gitignore", "*.log\n", ".pi/checks.json", setting("test", "grep -q good a.txt"),
		}, files)...)
	w.git("init", "-q", "--template=")
	w.git("add", "-A")
	w.git("commit", "-qm", "first")
	w.workers = map[string]worker{
		"discover":   says(survey("", "core")),
		"analyze":    says(finding("")),
		"implement":  w.edits("a.txt", "good"),
		"repair":     w.edits("a.txt", "good"),
		"diagnose":   says(`{"summary": "a.txt is bad", "rootCauses": ["typo"], "repairInstructions": ["mend it"]}`),
		"synthesize": says(`{"summary": "All is well."}`),
	}
	return w
}

// setting spells checks, given as names and shell scripts.
func setting(pairs ...string) string {
	var checks []string
	for pair := range slices.Chunk(pairs, 2) {
		checks = append(checks, fmt.Sprintf(`{"name": %q, "argv": ["sh", "-c", %q]}`, pair[0], pair[1]))
	}
	return `{"checks": [` + strings.Join(checks, ", ") + `]}`
}

func items(ids ...string) string {
	var all []string
	for _, id := range ids {
		all = append(all, fmt.Sprintf(`{"id": %q, "title": "About %[1]s", "instruction": "Look at %[1]s"}`, id))
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func survey(changes string, ids ...string) string {
	if changes != "" {
		changes = `, "executionPlan": {"version": 1, "planId": "p", "revision": 1, "changes": [` + changes + `]}`
	}
	return `{"workItems": ` + items(ids...) + `, "acceptanceCriteria": ["it works"]` + changes + `}`
}

func change(id, file, risk, check string, needs ...string) string {
	return fmt.Sprintf(`{"changeId": %q, "title": "Do %[1]s", "instruction": "Edit %[2]s",
		"dependsOn": %[5]s, "scope": {"files": [%[2]q]},
		"risk": {"level": %[3]q, "reasons": []}, "acceptanceChecks": [{"kind": "check", "script": %[4]q}]}`, id, file,
		risk, check, state.Strings(needs...))
}

func finding(risk string, proposals ...string) string {
	return `{"summary": "seen", "evidence": [], "risks": ` + state.Strings(strings.Fields(risk)...).String() +
		`, "discoveredWorkItems": ` + items(proposals...) + `}`
}

func says(text string) worker {
	return func(*engine.Work) engine.Reply { return engine.Reply{Text: text} }
}

func reports(files ...string) engine.Reply {
	text := `{"summary": "edited", "evidence": [], "unresolvedRisks": [], "filesChanged": ` +
		state.Strings(files...).String() + `}`
	return engine.Reply{Text: text, Tools: []string{"write"}}
}

// edits returns a worker that writes files, given as names and contents, and reports those that then differ.
func (w *world) edits(pairs ...string) worker {
	return func(work *engine.Work) engine.Reply {
		var changed []string
		for pair := range slices.Chunk(pairs, 2) {
			if w.read(work.Dir, pair[0]) != pair[1] {
				changed = append(changed, pair[0])
			}
		}
		w.write(work.Dir, pairs...)
		return reports(changed...)
	}
}

// inTurn returns a worker that is each of the given ones in turn, and then the last.
func inTurn(workers ...worker) worker {
	return func(work *engine.Work) engine.Reply { return workers[min(work.Try, len(workers))-1](work) }
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(dir string, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		file := filepath.Join(dir, pair[0])
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777),
			os.WriteFile(file, []byte(pair[1]), 0o666)); err != nil {
			w.Error(err)
		}
	}
}

func (*world) read(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}

func (w *world) git(args ...string) string {
	cmd := exec.Command("git",
		append([]string{
			"-C", w.dir, "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false",
		}, args...)...)
	out, err := cmd.CombinedOutput()
	w.Helper()
	if err != nil {
		w.Fatalf("git %s: %s", args, out)
	}
	return strings.TrimSpace(string(out))
}

// changed checks which files differ from HEAD.
func (w *world) changed(want string) {
	w.Helper()
	equal(w.T, strings.Join(strings.Fields(w.git("ls-files", "--modified", "--others", "--exclude-standard")), " "),
		want)
}

// stores reports whether any file in the data folder holds text.
func (w *world) stores(text string) (found bool) {
	w.must(filepath.WalkDir(w.journal.Dir(), func(file string, _ fs.DirEntry, err error) error {
		found = found || strings.Contains(w.read(file, ""), text)
		return err
	}))
	return found
}

func (*world) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (w *world) Execute(_ context.Context, work *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	w.mu.Lock()
	w.calls = append(w.calls, *work)
	w.mu.Unlock()
	if do := w.workers[work.Node.ID]; do != nil {
		return do(work), nil
	}
	return engine.Reply{}, engine.Failf(engine.CodeRequestRefused, "no worker for %s", work.Node.ID)
}

// ran checks which workers have run since it was last called, and returns their work.
func (w *world) ran(want string) []engine.Work {
	w.Helper()
	calls := w.calls
	roles := []string{}
	for _, c := range calls {
		roles = append(roles, c.Node.ID)
	}
	w.calls = nil
	equal(w.T, strings.Join(roles, " "), want)
	return calls
}

var errCrash = errors.New("crash")

type crashing struct {
	*journal.Writer
	at func(*engine.Event) bool
}

func (c crashing) Append(events []engine.Event) error {
	for i := range events {
		if c.at != nil && c.at(&events[i]) {
			return errors.Join(errCrash, c.Writer.Append(events[:i]))
		}
	}
	return c.Writer.Append(events)
}

type observer = func(*engine.Event, *engine.Run)

func (w *world) options(store *journal.Writer, observe observer) engine.Options {
	crashAt := w.crashAt
	w.crashAt = nil
	return engine.Options{
		Executor:   w,
		Workspaces: workspace.New(store),
		Functions:  engine.JoinFunctions(workspace.Functions(), coding.Functions(w.journal.Dir())),
		Store:      crashing{store, crashAt},
		Files:      store,
		Ask:        w.ask,
		Observe:    observe,
	}
}

func (w *world) Start(ctx context.Context, id string, input state.Value, observe observer) (*engine.Run, error) {
	return w.startGraph(ctx, coding.Graph(), id, input, observe)
}

func (w *world) startGraph(
	ctx context.Context, g *ir.Graph, id string, input state.Value, observe observer,
) (*engine.Run, error) {
	store, err := w.journal.Create(id)
	w.must(err)
	defer store.Close(nil)
	launch := engine.Launch{RunID: id, Input: input, Info: engine.Info{Dir: w.dir, Model: w.model}}
	return engine.Start(ctx, g, launch, w.options(store, observe))
}

func (w *world) Resume(ctx context.Context, id string, answers []engine.Answer, observe observer) (*engine.Run, error) {
	store, run, err := w.journal.Claim(id)
	w.must(err)
	defer store.Close(nil)
	with := engine.Resumption{Answers: answers, Info: engine.Info{Model: w.model}, AcceptDrift: w.accept}
	return run, engine.Resume(ctx, run, with, w.options(store, observe))
}

func (w *world) service() *coding.Service {
	return &coding.Service{
		Journal:      w.journal,
		Runner:       w,
		Confirm:      func(context.Context, string, string) (bool, error) { return true, nil },
		OnCheckpoint: func(_ coding.Checkpoint, links []coding.Link) { w.links = append(w.links, links...) },
	}
}

func (w *world) call(args string, more ...any) (coding.Reply, error) {
	return w.service().Call(w.Context(), state.MustParse(fmt.Sprintf(args, more...)))
}

// expect makes a call that gives a result, and checks its status.
func (w *world) expect(status, args string, more ...any) *coding.Result {
	w.Helper()
	reply, err := w.call(args, more...)
	w.must(err)
	r := reply.Details.(*coding.Result)
	if r.Status != status {
		w.Fatalf("the status is not %s:\n%s\n%s", status, reply.Text, r.Trace)
	}
	return r
}

const (
	fix    = `{"objective": "Fix a.txt", "threadId": "t"%s}`
	resume = `{"resumeThreadId": "t"}`
)

// fix starts a delivery. Options are further members of the call, after a comma.
func (w *world) fix(status string, options ...string) *coding.Result {
	w.Helper()
	return w.expect(status, fix, strings.Join(options, ""))
}

// crash starts a delivery that dies just before it would record an event.
func (w *world) crash(kind engine.EventType, in engine.Instance, nth int) {
	w.Helper()
	w.crashAt = func(e *engine.Event) bool {
		if e.Type == kind && e.Instance == in {
			nth--
		}
		return nth == 0
	}
	if _, err := w.call(fix, ""); !errors.Is(err, errCrash) {
		w.Fatalf("no crash: %v", err)
	}
}

func decision(id string, b coding.Binding, action string) string {
	d, _ := state.From(coding.Decision{Binding: b, Action: action})
	return fmt.Sprintf(`{"resumeThreadId": %q, "decision": %s}`, id, d)
}

func (w *world) decide(status string, paused *coding.Result, action string) *coding.Result {
	w.Helper()
	return w.expect(status, "%s", decision(paused.ThreadID, paused.Interrupt.Binding, action))
}

// refuses makes a call that must be refused with a code.
func (w *world) refuses(code, args string, more ...any) string {
	w.Helper()
	_, err := w.call(args, more...)
	refused(w.T, err, code)
	return err.Error()
}

func refused(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || engine.AsFailure(err, "").Code != code {
		t.Fatalf("got %#v; want the refusal %s", err, code)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v; want %v", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}
