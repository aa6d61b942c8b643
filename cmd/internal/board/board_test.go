package board

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/rehearsal"
	"github.com/pi-graph/pigraph/engine/state"
)

// rehearse runs a graph with the given members.
func rehearse(t *testing.T, observe func(*engine.Event, *engine.Run), members, replies string) {
	t.Helper()
	g, diagnostics := ir.Load("g.json", strings.NewReader(`{"schemaVersion": 2, "name": "demo", `+members+`}`))
	if g == nil {
		t.Fatal(diagnostics)
	}
	launch := engine.Launch{Info: engine.Info{Replies: state.MustParse(replies)}}
	executor, err := rehearsal.New(launch.Info.Replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	options := engine.Options{Executor: executor, Observe: observe}
	if _, err := engine.Start(t.Context(), g, launch, options); err != nil {
		t.Fatal(err)
	}
}

// boardOf rehearses a graph, and returns its board.
func boardOf(t *testing.T, members, replies string) *Board {
	t.Helper()
	b := &Board{}
	rehearse(t, b.Observe, members, replies)
	return b
}

// shows checks that the board is within its bounds and has each text, in order.
func shows(t *testing.T, b *Board, columns int, want ...string) {
	t.Helper()
	lines := b.Lines(time.Now(), columns)
	var drawn strings.Builder
	for _, line := range lines {
		drawn.WriteString(line.Text + "\n")
		if safe.Width(line.Text) > columns || strings.ContainsFunc(line.Text, unicode.IsControl) {
			t.Errorf("unfit line %q", line.Text)
		}
	}
	if len(lines) > Height {
		t.Errorf("%d lines", len(lines))
	}
	rest := drawn.String()
	for _, part := range want {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Fatalf("no %q in its place in:\n%s", part, &drawn)
		}
		rest = after
	}
}

func TestBoardShowsEachNode(t *testing.T) {
	b := boardOf(t, `"entry": "each", "initialState": {"list": [1, 2, 3]}, "nodes": {
		"each": {"type": "agent", "prompt": "x", "forEach": {"path": "list"}},
		"ask": {"type": "human", "prompt": "Go\non?"},
		"later": {"type": "agent", "prompt": "x"}},
		"routes": [{"from": "each",
			"cases": [{"when": {"path": "no", "op": "exists"}, "to": "later"}], "default": "ask"}]`,
		`{"each": [{"text": "ok", "tokens": 10, "costUsd": 0.5}]}`)
	shows(t, b, 100, "demo (rehearsal) · step 2", "30 tokens, $1.50", "✓ each", "done 3/3",
		"→ ask", "? ask", "asking", "Go on?", "· later")

	b.Progress("later", engine.Progress{Text: "unseen"})
	b.Progress("ask", engine.Progress{Text: "\nold line\nnew \x1b[2J"})
	b.Progress("ask", engine.Progress{Text: "日本語"})
	shows(t, b, 100, `· new \u001b[2J日本語`)
	shows(t, b, 12)
}

func TestCrowdedBoardKeepsWhatMatters(t *testing.T) {
	var nodes, ids []string
	for i := range 30 {
		ids = append(ids, fmt.Sprintf(`"n%d"`, i))
		nodes = append(nodes, ids[i]+`: {"type": "agent", "prompt": "x"}`)
	}
	replies := strings.Join(ids[:29], `: "ok", `) + `: "ok", "n29": {"error": "no \u0007 luck"}`
	b := boardOf(t, `"entry": [`+strings.Join(ids, ",")+`], "nodes": {`+strings.Join(nodes, ",")+`}`, "{"+replies+"}")
	shows(t, b, 100, "✗ n29", "failed", `no \u0007 luck`, "… 22 more: 22 done")
}

func TestLogIsRateLimitedButKeepsFailures(t *testing.T) {
	var out strings.Builder
	log := &Log{Out: &out}
	atOnce := func(e *engine.Event, r *engine.Run) {
		frozen := *e
		frozen.Time = 5
		log.Observe(&frozen, r)
	}
	rehearse(t, atOnce, `"entry": "a", "initialState": {"list": [`+strings.Repeat("0,", 499)+`0]}, "nodes": {
		"a": {"type": "agent", "prompt": "x", "forEach": {"path": "list", "maxItems": 500, "maxConcurrency": 1}}}`,
		`{"a": "ok", "a[499]": {"error": "broke", "code": "X"}}`)
	lines := strings.Split(out.String(), "\n")
	if len(lines) != 105 || lines[101] != "  … 900 lines left out" || lines[102] != "  a[499] failed: broke [X]" {
		t.Errorf("got:\n%s", &out)
	}
}

func TestTitlesShowAndHiddenNodesOnlyWhenTheyFail(t *testing.T) {
	var out strings.Builder
	log := &Log{Out: &out}
	b := &Board{}
	both := func(e *engine.Event, r *engine.Run) {
		log.Observe(e, r)
		b.Observe(e, r)
	}
	rehearse(t, both, `"entry": ["plumbing", "leak", "write"], "nodes": {
		"plumbing": {"type": "agent", "prompt": "x", "hidden": true},
		"leak": {"type": "agent", "prompt": "x", "hidden": true},
		"write": {"type": "agent", "prompt": "x", "title": "Write the \u001bnotes"}}`,
		`{"plumbing": "ok", "write": "ok", "leak": {"error": "broke", "delayMs": 20}}`)
	shows(t, b, 100, "✗ leak", `✓ Write the \u001bnotes`)
	if lines := b.Lines(time.Now(), 100); len(lines) != 3 {
		t.Errorf("the board has %v", lines)
	}
	text := out.String()
	hides := !strings.Contains(text, "plumbing") && !strings.Contains(text, "leak started")
	if !hides || !strings.Contains(text, "leak failed") || !strings.Contains(text, `Write the \u001bnotes done`) {
		t.Errorf("the log has:\n%s", text)
	}
}

func TestAStopShowsOnlyOnceItIsReached(t *testing.T) {
	const graph = `"entry": "a", "edges": [{"from": "a", "to": "limit"}], "nodes": {
		"a": {"type": "agent", "prompt": "x"}, "limit": {"type": "fail", "message": "no more"}}`
	shows(t, boardOf(t, graph, `{"a": "ok"}`), 100, "✗ limit")
	if lines := boardOf(t, graph, `{"a": {"error": "broke"}}`).Lines(time.Now(), 100); len(lines) != 2 {
		t.Errorf("the board has %v", lines)
	}
}

func TestPainterRedrawsInPlaceAndCleansUp(t *testing.T) {
	b := boardOf(t, `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "x"}}`, `{"a": "ok"}`)
	for _, colour := range []bool{false, true} {
		screen, out, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		p := Paint(b, out, colour)
		lines := bufio.NewReader(screen)
		var frames strings.Builder
		for range 4 { // two frames
			line, _ := lines.ReadString('\n')
			frames.WriteString(line)
		}
		text := frames.String()
		p.Close()
		out.Close()
		rest, _ := io.ReadAll(lines)
		screen.Close()
		const up = "\r\x1b[2A"
		redrawn := strings.Count(text, up) == 1
		erased := strings.HasSuffix(string(rest), up+"\x1b[J")
		if !redrawn || !erased || strings.Contains(text, "\x1b[32m✓ a") != colour {
			t.Errorf("colour %t: %q, then %q", colour, text, rest)
		}
	}
}

func TestBoardFollowsAChangedGraph(t *testing.T) {
	load := func(entry string) *ir.Graph {
		g, diagnostics := ir.Load("g.json", strings.NewReader(`{"schemaVersion": 2, "name": "demo",
			"entry": "`+entry+`",
			"nodes": {"a": {"type": "human", "prompt": "A?"}, "b": {"type": "human", "prompt": "B?"}},
			"edges": [{"from": "b", "to": "a"}]}`))
		if g == nil {
			t.Fatal(diagnostics)
		}
		return g
	}
	run, err := engine.Start(t.Context(), load("a"), engine.Launch{}, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	b := &Board{}
	err = engine.Resume(t.Context(), run, engine.Resumption{Graph: load("b")}, engine.Options{Observe: b.Observe})
	if err != nil {
		t.Fatal(err)
	}
	shows(t, b, 100, "step 1", "· a", "? b")
}

func TestLogWritesAgainAfterASecond(t *testing.T) {
	var out strings.Builder
	log := &Log{Out: &out}
	bComesLater := func(e *engine.Event, r *engine.Run) {
		timed := *e
		timed.Time = 5
		if e.Instance == "b" {
			timed.Time = 1005
		}
		log.Observe(&timed, r)
	}
	rehearse(t, bComesLater, `"entry": "a", "initialState": {"list": [`+strings.Repeat("0,", 99)+`0]}, "nodes": {
		"a": {"type": "agent", "prompt": "x", "forEach": {"path": "list"}}, "b": {"type": "agent", "prompt": "y"}},
		"edges": [{"from": "a", "to": "b"}]`, `{"a": "ok", "b": "ok"}`)
	if !strings.Contains(out.String(), " lines left out\n  b started\n") {
		t.Errorf("got:\n%s", &out)
	}
}

func TestBoardShowsAWait(t *testing.T) {
	b := boardOf(t, `"entry": "ask", "nodes": {"ask": {"type": "agent", "prompt": "Ask", "model": "a/b"}}`,
		`{"ask": {"error": "Out of\u001b quota", "code": "PROVIDER_QUOTA", "waitMs": 7200000}}`)
	shows(t, b, 120, "waiting for a/b until", "Out of", "[PROVIDER_QUOTA]", "◷ ask", "waiting")
}
