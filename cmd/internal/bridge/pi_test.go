package bridge_test

// This file drives the real Pi, with the extension installed and a scripted model.

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// patience bounds each wait. Only a failing test uses it up.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"pi-graph": func() { os.Exit(cli.Main()) }})
}

// A world is a home, a project and a model.
type world struct {
	*testing.T
	agent, dir string
	env        []string
	model      *pitest.Server
}

func newWorld(t *testing.T) *world {
	pitest.Require(t)
	t.Parallel()
	home, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, agent: pitest.AgentDir(home), dir: filepath.Join(home, "my project"), model: pitest.NewServer()}
	t.Cleanup(w.model.Close)
	w.check(err)
	w.env, err = w.model.Env(home)
	w.check(cmp.Or(err, os.Mkdir(w.dir, 0o700)))
	w.env = append(w.env, "GOCOVERDIR="+os.Getenv("GOCOVERDIR"), "GORACE=atexit_sleep_ms=0")
	w.shell("pi-graph", "install")
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// step runs a subtest that shares the world and its Pi.
func (w *world) step(name string, do func()) {
	parent := w.T
	parent.Run(name, func(t *testing.T) {
		w.T = t
		defer func() { w.T = parent }()
		do()
	})
}

func (w *world) program(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

func (w *world) shell(args ...string) string {
	w.Helper()
	out, err := w.program(args...).CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", args, err, out)
	}
	return string(out)
}

// write saves a file, by its path from the project, as if some time ago.
func (w *world) write(path, text string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.dir, path)
	}
	past := time.Now().Add(-time.Hour)
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	w.check(os.WriteFile(path, []byte(text), 0o700))
	w.check(os.Chtimes(path, past, past))
	return path
}

// chain is a graph that runs nodes, given as ids and members, in order, with more members of its own.
func chain(name, more string, nodes ...string) string {
	var members, edges []string
	for i := 0; i < len(nodes); i += 2 {
		members = append(members, fmt.Sprintf(`%q: {"output": %[1]q, %s}`, nodes[i], nodes[i+1]))
		if i > 0 {
			edges = append(edges, fmt.Sprintf(`{"from": %q, "to": %q}`, nodes[i-2], nodes[i]))
		}
	}
	return fmt.Sprintf(
		`{"schemaVersion": 2, "name": %q, "entry": %q, "nodes": {%s}, "edges": [%s], "result": {"paths": [%q]} %s}`,
		name, nodes[0], strings.Join(members, ","), strings.Join(edges, ","), nodes[len(nodes)-2], more)
}

// graph saves a chain among the user's graphs.
func (w *world) graph(name, more string, nodes ...string) string {
	return w.write(filepath.Join(w.agent, "graphs", name+".json"), chain(name, more, nodes...))
}

func reader(prompt string) string {
	return fmt.Sprintf(`"type": "agent", "readOnly": true, "prompt": %q`, prompt)
}

const (
	pause       = `"type": "human", "kind": "confirm", "prompt": "Ship it?", "pause": true`
	touch       = `"type": "command", "argv": ["touch", "touched"]`
	unattended  = `, "policy": {"allowNonInteractive": true}`
	longEnough  = "an answer that is long enough"
	costPerTurn = 10*pitest.InputPrice + 5*pitest.OutputPrice
)

// touched reports whether the node touch has run since the last call.
func (w *world) touched() bool { return os.Remove(filepath.Join(w.dir, "touched")) == nil }

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (w *world) is(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) await(what string, done func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("still waiting for " + what)
		}
	}
}

// asked returns the model's requests whose prompt has the text.
func (w *world) asked(text string) []pitest.Request {
	other := func(r pitest.Request) bool { return !strings.Contains(r.Prompt, text) }
	return slices.DeleteFunc(w.model.Requests(), other)
}

func (w *world) status(run string) string {
	return at(state.MustParse(w.shell("pi-graph", "inspect", run, "--json")), "status").Text()
}

func at(v state.Value, path string) state.Value {
	for key := range strings.SplitSeq(path, ".") {
		if key == "0" && v.Len() > 0 {
			v = v.Index(0)
		} else {
			v = v.Get(key)
		}
	}
	return v
}

// An outcome is what Pi emitted for one prompt.
type outcome struct {
	text    string // of the last tool result or message of ours
	details state.Value
	isError bool
	cost    float64 // of that tool result
	dialogs []string
	notices []string
	boards  []state.Value // a missing one clears the widget
	cards   []string
	events  []state.Value
}

func (o *outcome) run() string { return o.details.Get("runId").Text() }

func (o *outcome) add(e state.Value) {
	o.events = append(o.events, e)
	m := e.Get("message")
	switch cmp.Or(e.Get("method").Text(), e.Get("type").Text()) {
	case "message_end":
		if m.Get("role").Text() == "toolResult" {
			o.text = at(m, "content.0.text").Text()
			o.details = m.Get("details")
			o.isError = m.Get("isError").Truthy()
			o.cost = at(m, "usage.cost.total").Float()
		} else if m.Get("customType").Text() == "pi-graph" {
			o.text, o.details, o.isError = m.Get("content").Text(), m.Get("details"), at(m, "details.isError").Truthy()
		}
	case "tool_execution_update":
		o.cards = append(o.cards, at(e, "partialResult.content.0.text").Text())
	case "setWidget":
		o.boards = append(o.boards, e.Get("widgetLines"))
	case "notify":
		o.notices = append(o.notices, m.Text())
	case "confirm", "select", "input":
		o.dialogs = append(o.dialogs, e.Get("title").Text()+"\n"+m.Text())
	}
}

// fails checks that an outcome is an error whose text has the parts.
func (w *world) fails(o *outcome, parts ...string) {
	w.Helper()
	w.is("an error: "+o.text, o.isError, true)
	w.has(o.text, parts...)
}

func (w *world) works(o *outcome, parts ...string) {
	w.Helper()
	w.is("an error: "+o.text, o.isError, false)
	w.has(o.text, parts...)
}

// script has the model take these turns for the prompt "CALL", and follow the rules otherwise.
func (w *world) script(turns []pitest.Turn, rules ...pitest.Rule) {
	caller := pitest.On("CALL", append(turns, pitest.Say("over"))...)
	echo := pitest.On("", pitest.Turn{Echo: true})
	w.model.Script(slices.Concat([]pitest.Rule{caller}, rules, []pitest.Rule{echo})...)
}

// headless runs Pi in JSON mode, where it has no dialogs.
func (w *world) headless(args ...string) (o *outcome, results []*outcome) {
	w.Helper()
	out, err := w.program(append([]string{"pi", "--mode", "json", "--no-session"}, args...)...).Output()
	w.check(err)
	o = &outcome{}
	for line := range strings.Lines(string(out)) {
		e := state.MustParse(line)
		o.add(e)
		if e.Get("type").Text() == "message_end" && at(e, "message.role").Text() == "toolResult" {
			results = append(results, new(*o))
		}
	}
	return o, results
}

// A session is Pi in RPC mode.
type session struct {
	*world
	cmd    *exec.Cmd
	in     io.WriteCloser
	events chan state.Value
	sent   int
	seen   *outcome
	// answers are for the dialogs to come: a bool, a text, or nil to dismiss one.
	answers []any
}

func (w *world) open(args ...string) *session {
	s := &session{world: w, events: make(chan state.Value, 1<<16), seen: &outcome{}}
	s.cmd = w.program(append([]string{"pi", "--mode", "rpc"}, args...)...)
	out, err := s.cmd.StdoutPipe()
	w.check(err)
	s.in, err = s.cmd.StdinPipe()
	s.cmd.Stderr = os.Stderr
	w.check(cmp.Or(err, s.cmd.Start()))
	go func() {
		defer close(s.events)
		for r := bufio.NewReader(out); ; {
			line, err := r.ReadBytes('\n')
			if err != nil {
				return
			}
			if e, err := state.Parse(line); err == nil {
				s.events <- e
			}
		}
	}()
	w.Cleanup(s.quit)
	s.do("get_state", nil)
	return s
}

func (s *session) quit() {
	s.in.Close()
	_ = s.cmd.Wait() // some tests kill it
}

type object = map[string]any

func (s *session) send(kind string, fields object) (id string) {
	s.sent++
	id = fmt.Sprint(s.sent)
	v, err := state.From(fields)
	s.check(err)
	command := state.Merge(state.Object().With("id", state.String(id)), v)
	_, err = fmt.Fprintln(s.in, command.With("type", state.String(kind)))
	s.check(err)
	return id
}

// until reads events, and answers dialogs, up to one that fits.
func (s *session) until(fits func(state.Value) bool) state.Value {
	s.Helper()
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			s.Fatalf("still waiting, after %v", s.seen.events)
		case e, open := <-s.events:
			if !open || e.Get("type").Text() == "extension_error" {
				s.Fatalf("Pi has ended or failed: %v", e)
			}
			dialogs := len(s.seen.dialogs)
			s.seen.add(e)
			if fits(e) {
				return e
			} else if len(s.seen.dialogs) > dialogs {
				s.answer(e)
			}
		}
	}
}

func (s *session) answer(dialog state.Value) {
	s.Helper()
	response := object{"id": dialog.Get("id").Text()}
	if len(s.answers) == 0 {
		s.Errorf("a dialog too many: %v", dialog)
		s.answers = []any{nil}
	}
	switch a := s.answers[0].(type) {
	case bool:
		response["confirmed"] = a
	case string:
		response["value"] = a
	default:
		response["cancelled"] = true
	}
	s.answers = s.answers[1:]
	s.send("extension_ui_response", response)
}

func (s *session) response(id string) state.Value {
	s.Helper()
	e := s.until(func(e state.Value) bool { return e.Get("type").Text() == "response" && e.Get("id").Text() == id })
	if !e.Get("success").Truthy() {
		s.Fatal(e)
	}
	return e.Get("data")
}

func (s *session) do(kind string, fields object) state.Value {
	s.Helper()
	return s.response(s.send(kind, fields))
}

// begin sends a prompt, and returns the function that waits for all that comes of it.
func (s *session) begin(text string, answers ...any) (finish func() *outcome) {
	s.seen, s.answers = &outcome{}, answers
	id := s.send("prompt", object{"message": text})
	return func() *outcome {
		s.Helper()
		seen := func(fits func(state.Value) bool) state.Value {
			if i := slices.IndexFunc(s.seen.events, fits); i >= 0 {
				return s.seen.events[i]
			}
			return s.until(fits)
		}
		response := seen(func(e state.Value) bool {
			return e.Get("type").Text() == "response" && e.Get("id").Text() == id
		})
		if at(response, "data.disposition").Text() == "started" {
			seen(func(e state.Value) bool { return e.Get("type").Text() == "agent_settled" })
		}
		s.is("answers left over", len(s.answers), 0)
		if n := len(s.seen.boards); n > 0 && s.seen.boards[n-1].Exists() {
			s.Errorf("the board was left: %v", s.seen.boards[n-1])
		}
		return s.seen
	}
}

func (s *session) say(text string, answers ...any) *outcome {
	s.Helper()
	return s.begin(text, answers...)()
}

// use has the model call a tool, and agents echo their prompts.
func (s *session) use(tool, args string, answers ...any) *outcome {
	s.Helper()
	s.script([]pitest.Turn{pitest.Use(tool, args)})
	return s.say("CALL", answers...)
}

func (s *session) cost() float64 { return s.do("get_session_stats", nil).Get("cost").Float() }

// descendants returns the ids of the live processes below pid.
func (w *world) descendants(pid int) (ids []int) {
	parents := w.processes()
	for id := range parents {
		for up := parents[id]; up > 1; up = parents[up] {
			if up == pid {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// processes maps each live process to its parent.
func (w *world) processes() map[int]int {
	parents := map[int]int{}
	for line := range strings.Lines(w.shell("ps", "-A", "-o", "pid=,ppid=,stat=")) {
		var id, parent int
		var stat string
		if _, err := fmt.Sscan(line, &id, &parent, &stat); err == nil && stat[0] != 'Z' {
			parents[id] = parent
		}
	}
	return parents
}

func (w *world) awaitGone(ids []int) {
	w.Helper()
	w.await(fmt.Sprint("the end of processes ", ids), func() bool {
		live := w.processes()
		return !slices.ContainsFunc(ids, func(id int) bool { return live[id] > 0 })
	})
}
