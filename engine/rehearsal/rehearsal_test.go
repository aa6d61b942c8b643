package rehearsal_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/state"
)

var sample = ir.Decode(state.MustParse(`{"schemaVersion": 2, "name": "sample", "entry": "scout",
"nodes": {
	"scout": {"type": "agent", "prompt": "List", "output": "files", "response": {"format": "json"},
		"retry": {"maxAttempts": 4}, "limits": {"timeoutMs": 5000}},
	"each": {"type": "graph", "forEach": {"path": "files"}, "output": "notes", "onError": {"strategy": "continue"},
		"graph": {"schemaVersion": 2, "name": "one", "entry": "read",
			"nodes": {"read": {"type": "agent", "prompt": "Read", "output": "result"}}}},
	"check": {"type": "command", "argv": ["no-such-program"], "allowFailure": true,
		"output": "check", "response": {"maxBytes": 16}},
	"send": {"type": "call", "function": "send", "output": "sent"},
	"report": {"type": "agent", "prompt": "Report", "output": "report", "response": {"storage": "artifact"}},
	"mark": {"type": "set", "assign": [{"path": "report.uri", "mode": "unset"}]}
},
"edges": [{"from": "scout", "to": "each"}, {"from": "each", "to": "check"}, {"from": "check", "to": "send"},
	{"from": "send", "to": "report"}, {"from": "report", "to": "mark"}]}`))

const script = `{
	"scout": [{"error": "busy", "tokens": 5, "costUsd": 0.25}, "not JSON", {"text": "[]", "delayMs": 6000},
		{"json": ["a", "b", "c"], "tokens": 10}],
	"read": ["by id"], "each[1]/read": "by instance", "each[2]/read": {"error": "no key", "code": "REQUEST_REFUSED"},
	"check": {"exitCode": 3, "stderr": "the head, then the tail"},
	"send": {"json": {"id": 7}},
	"report": "# Done"}`

type log []engine.Event

func (l *log) Append(events []engine.Event) error { *l = append(*l, events...); return nil }
func (l *log) Sync() error                        { return nil }

func (l *log) events() iter.Seq2[*engine.Event, error] {
	return func(yield func(*engine.Event, error) bool) {
		for i := range *l {
			if !yield(&(*l)[i], nil) {
				return
			}
		}
	}
}

func rehearse(g *ir.Graph, replies state.Value, o engine.Options) (*engine.Run, error) {
	x, err := rehearsal.New(replies, o.Executor)
	if err != nil {
		return nil, err
	}
	x.NoDelay, o.Executor = true, x
	return engine.Start(context.Background(), g, engine.Launch{Info: engine.Info{Replies: replies}}, o)
}

func TestLongOutputIsCutLikeACommands(t *testing.T) {
	g := ir.Decode(state.MustParse(`{"name": "g", "entry": "c",
		"nodes": {"c": {"type": "command", "argv": ["x"], "response": {"maxBytes": 100}}}}`))
	replies := state.Object().With("c", state.String(strings.Repeat("x", 500)))
	x, err := rehearsal.New(replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	launch := engine.Launch{Info: engine.Info{Replies: replies}}
	run, err := engine.Start(t.Context(), g, launch, engine.Options{Executor: x})
	if err != nil {
		t.Fatal(err)
	}
	got := run.State().Get("outputs").Get("c").Get("stdout").Text()
	if len(got) != 100 || !strings.Contains(got, "cut from 500 bytes") {
		t.Errorf("got %q", got)
	}
}

func TestRehearseAndRecord(t *testing.T) {
	events, files := &log{}, engine.DirFiles(t.TempDir())
	run, err := rehearse(sample, state.MustParse(script), engine.Options{Store: events, Files: files})
	if err != nil || run.Status != engine.Completed {
		t.Fatal(run, err)
	}
	for path, want := range map[string]string{
		"notes.0.result": `"by id"`, "notes.1.result": `"by instance"`, "notes.2.error.code": `"REQUEST_REFUSED"`,
		"check": `{"exitCode":3,"ok":false,"stdout":"","stderr":"the headthe tail","truncated":true}`,
		"sent":  `{"id":7}`, "report.preview": `"# Done"`,
	} {
		if got := run.State().Lookup(strings.Split(path, ".")).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	if run.Usage.Tokens() != 15 || run.Usage.CostUSD != 0.25 || run.Task("scout").Attempt != 4 {
		t.Errorf("usage is %+v after %d attempts", run.Usage, run.Task("scout").Attempt)
	}

	recorded, err := rehearsal.Record(events.events(), files)
	if err != nil {
		t.Fatal(err)
	}
	again, err := rehearse(sample, recorded, engine.Options{Files: engine.DirFiles(t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	if !state.Equal(again.State(), run.State()) || again.Summary().NodeRuns != run.Summary().NodeRuns ||
		again.Usage.Tokens() != 15 || again.Usage.CostUSD != 0.25 {
		t.Errorf("%s\ngave %s, %+v\nwant %s", recorded, again.State(), again.Usage, run.State())
	}
	_, err = rehearsal.Record(events.events(), engine.DirFiles(t.TempDir()))
	if err == nil || !strings.Contains(err.Error(), `"report"`) {
		t.Errorf("with the artifact gone: %v", err)
	}
}

func TestMissingEntryAndResume(t *testing.T) {
	run, err := rehearse(sample, state.MustParse(`{}`), engine.Options{})
	if err != nil || run.Failure.Code != rehearsal.CodeNoReply ||
		!strings.Contains(run.Failure.Message, `no entry for "scout"`) {
		t.Fatal(run, err)
	}
	x, _ := rehearsal.New(state.MustParse(`{"scout": ["first", "[1]"], "each/read": "by path", "read": "by id"}`), nil)
	if err := engine.Resume(t.Context(), run, engine.Resumption{}, engine.Options{Executor: x}); err != nil {
		t.Fatal(err)
	}
	got := run.State().Get("notes").String()
	if got != `[{"result":"by path"}]` || run.Task("scout").Attempt != 1 {
		t.Errorf("notes are %s, after attempt %d", got, run.Task("scout").Attempt)
	}
}

func TestDelayEndsWithTheRun(t *testing.T) {
	replies := state.MustParse(`{"scout": {"text": "[]", "delayMs": 1e300}}`)
	x, _ := rehearsal.New(replies, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run, err := engine.Start(ctx, sample, engine.Launch{Info: engine.Info{Replies: replies}}, engine.Options{
		Executor: x, Observe: func(e *engine.Event, _ *engine.Run) {
			if e.Type == engine.NodeStarted {
				cancel()
			}
		},
	})
	if err != nil || run.Status != engine.Cancelled || run.Task("scout").Status != engine.Cancelled {
		t.Fatal(run, err)
	}
}

type echoSource struct{ engine.Executor }

func (echoSource) Check(context.Context, *ir.Graph, engine.Info) error { return nil }
func (echoSource) Execute(_ context.Context, w *engine.Work, _ engine.Reporter) (engine.Reply, error) {
	return engine.Reply{Value: state.String(w.Node.Source)}, nil
}

func TestSourceIsPassedOn(t *testing.T) {
	g := ir.Decode(state.MustParse(`{"name": "g", "entry": "f",
		"nodes": {"f": {"type": "call", "source": "text", "output": "result"},
		"idle": {"type": "agent", "prompt": "p"}}}`))
	run, err := rehearse(g, state.Object(), engine.Options{Executor: echoSource{}})
	if err != nil || run.State().Get("result").Text() != "text" {
		t.Fatal(run, err)
	}
	_, err = rehearse(g, state.Object(), engine.Options{})
	if err == nil || engine.AsFailure(err, "").Code != engine.CodeNoExecutor {
		t.Errorf("with nothing to run the source: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for replies, want := range map[string]string{
		`[]`:                                   "the replies are a list",
		`{"scout": []}`:                        `replies for "scout" is empty`,
		`{"scout": ["a", 1]}`:                  `reply 2 for "scout" is a number`,
		`{"scout": {}}`:                        "needs one of text, json and error",
		`{"scout": {"approved": true}}`:        `write a JSON reply as {"json": {"approved": …}}`,
		`{"scout": {"token": 1}}`:              `did you mean "tokens"?`,
		`{"scout": {"text": 1}}`:               "has a number as its text; want a string",
		`{"scout": {"tokens": -1}}`:            "want 0 or more",
		`{"scout": {"tokens": 1.5}}`:           "want a whole number",
		`{"scout": {"text":"","json":1}}`:      "has both text and json",
		`{"check": {"error":"","exitCode":1}}`: "has both error and exitCode",
		`{"check": {"text":"","code":"X"}}`:    "has a code and no error",
		`{"scout": {"exitCode": 1}}`:           "only a command takes",
		`{"scuot": "x"}`:                       `did you mean "scout"?`,
		`{"each[0]/reed": "x"}`:                `did you mean "each/read"?`,
		`{"scout[0]": "x"}`:                    "An index goes after every node that has forEach",
		`{"each[x]/read": "x"}`:                "no node",
		`{"zzzzzzzzzz": "x"}`:                  "these take replies: scout, each/read, check, send, report",
		`{"each": "x"}`:                        `name a node inside it, as in "each/read"`,
		`{"mark": "x"}`:                        "is a set node",
	} {
		_, err := rehearse(sample, state.MustParse(replies), engine.Options{})
		f, ok := errors.AsType[*engine.Failure](err)
		if !ok || f.Code != rehearsal.CodeInvalidReplies || !strings.Contains(f.Message, want) {
			t.Errorf("%s: got %v, want %s", replies, err, want)
		}
	}
}

func FuzzScript(f *testing.F) {
	f.Add(script)
	f.Add(`{"each[0]/[\\": {"exitCode": 1e99}}`)
	f.Fuzz(func(t *testing.T, text string) {
		replies, err := state.Parse([]byte(text))
		if err != nil {
			return
		}
		_, err = rehearse(sample, replies, engine.Options{Files: engine.DirFiles(t.TempDir())})
		if err != nil && engine.AsFailure(err, "").Code != rehearsal.CodeInvalidReplies {
			t.Fatal(err)
		}
	})
}

// piping reads the streams of one command in another.
var piping = ir.Decode(state.MustParse(`{"name": "g", "entry": "a", "edges": [{"from": "a", "to": "b"}],
	"result": {"paths": ["outputs.a.stdout"]}, "nodes": {
	"a": {"type": "command", "argv": ["x"]},
	"b": {"type": "command", "argv": ["x"], "stdin": "{{outputs.a.stdout}}"}}}`))

func rehearsePiping(t *testing.T, first state.Value) (*engine.Run, state.Value) {
	t.Helper()
	replies := state.Object().With("a", first).With("b", state.String("done"))
	x, err := rehearsal.New(replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	events := &log{}
	files := engine.DirFiles(t.TempDir())
	launch := engine.Launch{Info: engine.Info{Replies: replies}}
	run, err := engine.Start(t.Context(), piping, launch, engine.Options{Executor: x, Store: events, Files: files})
	if err != nil {
		t.Fatal(err)
	}
	recorded, err := rehearsal.Record(events.events(), files)
	if err != nil {
		t.Fatal(err)
	}
	return run, recorded.Get("a")
}

func TestALongStreamIsRehearsedAndRecordedWhole(t *testing.T) {
	long := state.String(strings.Repeat("x", 200_000))
	run, recorded := rehearsePiping(t, long)
	got := run.Result().Lookup(state.Path{"outputs", "a", "stdout"})
	if !state.Equal(got, long) || !state.Equal(recorded.Index(0), long) {
		t.Errorf("got %.200s, recorded as %.200s", run.Result(), recorded)
	}
}

func TestATruncatedReplyDoesNotPassForWhole(t *testing.T) {
	_, tooLong := rehearsePiping(t, state.String(strings.Repeat("x", state.MaxFileBytes/2+1)))
	for _, reply := range []state.Value{state.MustParse(`{"text": "some", "truncated": true}`), tooLong} {
		for range 2 { // and so it is once recorded
			var run *engine.Run
			run, reply = rehearsePiping(t, reply)
			if run.Failure == nil || run.Failure.Code != engine.CodeStreamLost {
				t.Fatalf("the run is %s: %v", run.Status, run.Failure)
			}
		}
	}
}
