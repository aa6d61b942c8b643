package board

import (
	"bufio"
	"context"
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

// rehearse runs a graph with the given members, and returns its board.
func rehearse(t *testing.T, members, replies string) *Board {
	t.Helper()
	g, diagnostics := ir.Load("g.json", strings.NewReader(`{"schemaVersion": 2, "name": "demo", `+members+`}`))
	if g == nil {
		t.Fatal(diagnostics)
	}
	info := engine.Info{Replies: state.MustParse(replies)}
	executor, err := rehearsal.New(info.Replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	b := &Board{}
	if _, err := engine.Start(context.Background(), g, engine.Launch{Info: info}, engine.Options{Executor: executor, Observe: b.Observe}); err != nil {
		t.Fatal(err)
	}
	return b
}

// shows checks that the board is within its bounds and has each text, in order.
func shows(t *testing.T, b *Board, columns int, want ...string) {
	t.Helper()
	lines, text := b.Lines(time.Now(), columns), ""
	for _, line := range lines {
		if text += line.Text + "\n"; safe.Width(line.Text) > columns || strings.ContainsFunc(line.Text, unicode.IsControl) {
			t.Errorf("unfit line %q", line.Text)
		}
	}
	if len(lines) > Height {
		t.Errorf("%d lines", len(lines))
	}
	rest := text
	for _, part := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q in its place in:\n%s", part, text)
		}
	}
}

func TestBoardShowsEachNode(t *testing.T) {
	b := rehearse(t, `"entry": "each", "initialState": {"list": [1, 2, 3]}, "nodes": {
		"each": {"type": "agent", "prompt": "x", "forEach": {"path": "list"}},
		"ask": {"type": "human", "prompt": "Go\non?"},
		"later": {"type": "agent", "prompt": "x"}},
		"routes": [{"from": "each", "cases": [{"when": {"path": "no", "op": "exists"}, "to": "later"}], "default": "ask"}]`,
		`{"each": [{"text": "ok", "tokens": 10, "costUsd": 0.5}]}`)
	shows(t, b, 100, "demo (rehearsal) · step 2", "30 tokens, $1.50", "✓ each", "done 3/3", "→ ask", "? ask", "asking", "Go on?", "· later")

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
	b := rehearse(t, `"entry": [`+strings.Join(ids, ",")+`], "nodes": {`+strings.Join(nodes, ",")+`}`, "{"+replies+"}")
	shows(t, b, 100, "✗ n29", "failed", `no \u0007 luck`, "… 22 more: 22 done")
}

func TestLogIsRateLimitedButKeepsFailures(t *testing.T) {
	var out strings.Builder
	log := &Log{Out: &out}
	for range 1000 {
		log.Observe(&engine.Event{Type: engine.NodeStarted, Instance: "a", Time: 5}, nil)
	}
	log.Observe(&engine.Event{Type: engine.NodeFailed, Instance: "a", Time: 5, Error: engine.Failf("X", "broke")}, nil)
	log.Observe(&engine.Event{Type: engine.NodeStarted, Instance: "b", Time: 1005}, nil)
	want := strings.Repeat("  a started\n", 100) + "  … 900 lines left out\n  a failed: broke [X]\n  b started\n"
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestPainterRedrawsInPlaceAndCleansUp(t *testing.T) {
	b := rehearse(t, `"entry": "a", "nodes": {"a": {"type": "agent", "prompt": "x"}}`, `{"a": "ok"}`)
	for _, colour := range []bool{false, true} {
		screen, out, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		p, lines, text := Paint(b, out, colour), bufio.NewReader(screen), ""
		for range 4 { // two frames
			line, _ := lines.ReadString('\n')
			text += line
		}
		p.Close()
		out.Close()
		rest, _ := io.ReadAll(lines)
		screen.Close()
		const up = "\r\x1b[2A"
		if strings.Count(text, up) != 1 || !strings.HasSuffix(string(rest), up+"\x1b[J") || strings.Contains(text, "\x1b[32m✓ a") != colour {
			t.Errorf("colour %t: %q, then %q", colour, text, rest)
		}
	}
}

func TestBoardFollowsAChangedGraph(t *testing.T) {
	load := func(entry string) *ir.Graph {
		g, diagnostics := ir.Load("g.json", strings.NewReader(`{"schemaVersion": 2, "name": "demo", "entry": "`+entry+`",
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
