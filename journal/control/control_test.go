package control

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if !engine.HasCode(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

// A site is a server whose socket is there, with the options that it is attached to.
type site struct {
	Client
	server  *Server
	options engine.Options
	stopped context.Context // ends when the server calls its stop function
}

func serve(t testing.TB, folder string) *site {
	check(t, os.MkdirAll(folder, 0o700))
	s := &site{Client: Client{Path: filepath.Join(folder, "0123abcd.sock")}}
	stopped, stop := context.WithCancel(t.Context())
	s.stopped = stopped
	s.server = Listen(s.Path, stop)
	t.Cleanup(s.server.Close)
	s.server.Attach(&s.options)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		_, err := s.Streams(t.Context(), "")
		if err == nil || time.Now().After(deadline) {
			check(t, err)
			return s
		}
	}
}

// execute starts a run with this many open gates, which waits until all are answered.
// As a journal does, it closes the server the moment that the run is over.
func (s *site) execute(t testing.TB, gates int) (ended <-chan *engine.Run) {
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "gates", "entry": "ask", "nodes": {
		"ask": {"type": "human", "prompt": "Well?", "forEach": {"path": "input.items", "maxItems": 100000}}}}`), nil)
	check(t, diagnostics.Err())
	asked := make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	s.options.Ask = func(ctx context.Context, _ engine.Gate) (engine.Answer, error) {
		noteAsked()
		<-ctx.Done()
		return engine.Answer{}, ctx.Err()
	}
	launch := engine.Launch{Input: state.Object().With("items", state.Strings(make([]string, gates)...))}
	result := make(chan *engine.Run, 1)
	go func() {
		run, err := engine.Start(t.Context(), g, launch, s.options)
		if err != nil {
			t.Error(err)
		}
		s.server.Close()
		result <- run
	}()
	<-asked
	return result
}

func (s *site) dial(t *testing.T) net.Conn {
	conn, err := reach(s.Path, func(network string, address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix(network, nil, address)
	})
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestSocketIsPrivateAndGoesWithTheServer(t *testing.T) {
	root := t.TempDir()
	long := filepath.Join(root, strings.Repeat("long ", 40))
	temp, err := os.MkdirTemp("/tmp", "short")
	check(t, err)
	defer os.RemoveAll(temp)
	for _, c := range []struct{ folder, temp string }{{filepath.Join(temp, "a"), temp}, {long, temp}, {long, long}} {
		t.Setenv("TMPDIR", c.temp)
		s := serve(t, c.folder)
		if info, err := os.Stat(s.Path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v, %v", s.Path, info, err)
		}
		s.server.Close()
		wantCode(t, s.Cancel(t.Context(), ""), engine.CodeNotLive)
		check(t, os.Remove(c.folder)) // which must be empty
		if left, _ := os.ReadDir(c.temp); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func TestShortRunMakesNothing(t *testing.T) {
	root := t.TempDir()
	Listen(filepath.Join(root, "a.sock"), nil).Close()
	time.Sleep(2 * listenAfter)
	if left, _ := os.ReadDir(root); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAnswersKeepTheirForm(t *testing.T) {
	s := serve(t, t.TempDir())
	wantCode(t, s.Answer(t.Context(), engine.Answer{Text: "early"}), engine.CodeNotLive)
	ended := s.execute(t, 4)
	wantCode(t, s.Answer(t.Context(), engine.Answer{Gate: "ask[0]", Text: `{"a": 1`}), engine.CodeInvalidAnswer)
	check(t, s.Answer(t.Context(),
		engine.Answer{Gate: "ask[3]", Text: "a\xff\n"},
		engine.Answer{Gate: "ask[2]", Text: "12"},
		engine.Answer{Gate: "ask[1]", Value: state.String("12")},
		engine.Answer{Gate: "ask[0]", Value: state.Null()}))
	if got := (<-ended).Task("ask").Output.String(); got != "[null,\"12\",12,\"a\uFFFD\\n\"]" {
		t.Errorf("the answers are %s", got)
	}
}

func TestOneOfManyClientsAnswersEachGate(t *testing.T) {
	const gates, rivals = 20, 5
	s := serve(t, t.TempDir())
	ended := s.execute(t, gates)
	var winners [gates][]string
	var mu sync.Mutex
	var clients sync.WaitGroup
	for i := range gates * rivals {
		clients.Go(func() {
			text := fmt.Sprint("client ", i)
			if s.Answer(t.Context(), engine.Answer{Gate: fmt.Sprintf("ask[%d]@1", i%gates), Text: text}) == nil {
				mu.Lock()
				defer mu.Unlock()
				winners[i%gates] = append(winners[i%gates], text)
			}
		})
	}
	clients.Wait()
	answers := (<-ended).Task("ask").Output
	for i, told := range winners {
		if len(told) != 1 || told[0] != answers.Index(i).Text() {
			t.Errorf("gate %d has the answer %s, and %q were told that theirs was taken", i, answers.Index(i), told)
		}
	}
}

func TestCancel(t *testing.T) {
	s := serve(t, t.TempDir())
	ended := s.execute(t, 1)
	check(t, s.Cancel(t.Context(), "Ann"))
	if run := <-ended; run.Status != engine.Cancelled || s.stopped.Err() != nil {
		t.Errorf("the run is %s, and the stop function gives %v", run.Status, s.stopped.Err())
	}

	early := serve(t, t.TempDir())
	check(t, early.Cancel(t.Context(), "Ann"))
	if early.stopped.Err() == nil {
		t.Error("a cancel before the execution was lost")
	}
}

func TestLateReaderGetsTheTextSoFar(t *testing.T) {
	s := serve(t, t.TempDir())
	s.options.Progress("a", engine.Progress{Text: "Let me look."})
	s.options.Progress("a", engine.Progress{Tool: "read"})
	s.options.Progress("a", engine.Progress{Text: "Café"})
	s.options.Progress("ended", engine.Progress{Text: "gone"})
	s.options.Observe(&engine.Event{Type: engine.NodeFailed, Instance: "ended"}, nil)
	got, err := s.Streams(t.Context(), "a")
	want := Stream{Text: "Café", Chars: 16, Tool: "read", Calls: 1, InTool: true}
	if err != nil || len(got) != 1 || got["a"] != want {
		t.Errorf("got %v, %v", got, err)
	}
	if news := want.Since(Stream{}); len(news) != 2 || news[0].Tool != "read" || news[1].Text != "Café" {
		t.Errorf("a first look gives %v", news)
	}
	if news := want.Since(Stream{Chars: 14, Calls: 1}); len(news) != 1 || news[0].Text != "fé" {
		t.Errorf("a later look gives %v", news)
	}
}

func TestFloodIsBounded(t *testing.T) {
	s := serve(t, t.TempDir())
	for range 20 {
		s.options.Progress("a", engine.Progress{Text: strings.Repeat("€", 50000)})
	}
	for wanted, most := range map[engine.Instance]int{"a": MaxText, "b": glimpse} {
		streams, err := s.Streams(t.Context(), wanted)
		check(t, err)
		if got := streams["a"]; got.Text != strings.Repeat("€", most/3) || got.Chars != 1000000 {
			t.Errorf("asking for %s gave %d bytes, of %d characters", wanted, len(got.Text), got.Chars)
		}
	}
}

func TestStuckClientsHoldNothingUp(t *testing.T) {
	s := serve(t, t.TempDir())
	ended := s.execute(t, 1)
	// The control character takes six bytes in JSON, so the reply cannot fit the socket's buffer.
	s.options.Progress("a", engine.Progress{Text: strings.Repeat("\x01", MaxText)})
	for _, sent := range []string{"", `{"kind": "ans`, "not JSON", `{"kind": "streams", "instance": "a"}`} {
		_, err := fmt.Fprint(s.dial(t), sent)
		check(t, err)
	}
	began := time.Now()
	_, err := s.call(t.Context(), request{Kind: "dance"}, patience)
	wantCode(t, err, CodeVersion)
	check(t, s.Answer(t.Context(), engine.Answer{Text: "yes"}))
	<-ended
	if took := time.Since(began); took >= patience*3/4 {
		t.Errorf("answering and closing took %v", took)
	}
}

func TestClientSaysWhetherItsOrderMayHaveArrived(t *testing.T) {
	for _, c := range []struct{ greeting, code string }{
		{"", engine.CodeNotLive},
		{`{"protocol": 2}`, CodeVersion},
		{`{"protocol": 1}`, engine.CodeOutcomeUnknown},
	} {
		client := Client{Path: filepath.Join(t.TempDir(), "a.sock")}
		listener, err := reach(client.Path, net.ListenUnix)
		check(t, err)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				fmt.Fprint(conn, c.greeting)
				if c.code == engine.CodeOutcomeUnknown { // it dies once it has the order
					_, _ = conn.Read(make([]byte, 100))
				}
				conn.Close()
			}
		}()
		wantCode(t, client.Cancel(t.Context(), ""), c.code)
		listener.Close()
	}
}

func TestClosingLeavesNoClientInDoubt(t *testing.T) {
	for range 10 {
		s := serve(t, t.TempDir())
		var clients sync.WaitGroup
		for range 8 {
			clients.Go(func() {
				for s.server.closed.Err() == nil {
					err := s.Answer(t.Context(), engine.Answer{Text: "yes"})
					if !engine.HasCode(err, engine.CodeNotLive) {
						t.Errorf("got %v", err)
					}
				}
			})
		}
		time.Sleep(5 * time.Millisecond)
		s.server.Close()
		clients.Wait()
	}
}
