package app

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

// A ponderer takes for ever over each question, and says when one is put.
type ponderer struct{ asked chan struct{} }

func (p ponderer) Confirm(ctx context.Context, _ Confirmation) (bool, error) {
	p.asked <- struct{}{}
	<-ctx.Done()
	return false, ctx.Err()
}

func (p ponderer) Ask(ctx context.Context, _ engine.Gate) (engine.Answer, error) {
	_, err := p.Confirm(ctx, nil)
	return engine.Answer{}, err
}

// whilePondering makes an execution, and calls meanwhile once that has put a question.
func whilePondering(execute func(Audience) (*engine.Run, error), meanwhile func()) (run *engine.Run, err error) {
	p := ponderer{make(chan struct{})}
	done := make(chan struct{})
	go func() {
		defer close(done)
		run, err = execute(Audience{Person: p})
	}()
	select {
	case <-p.asked:
		meanwhile()
		<-done
	case <-done:
	}
	return run, err
}

func TestProgramAnswersItsOwnLiveRun(t *testing.T) {
	a := newApp(t)
	l := launch(t, `{"type": "human", "prompt": "Well?", "output": "result"}`)
	l.RunID = "r"
	start := func(au Audience) (*engine.Run, error) { return a.Start(t.Context(), l, au) }
	run, err := whilePondering(start, func() {
		r := Resumption{Run: "r"}
		if _, err := a.Resume(t.Context(), r, Audience{}); !engine.HasCode(err, journal.CodeLeaseHeld) {
			t.Errorf("with no answer: %v", err)
		}
		r.Answers = []engine.Answer{{Text: "fine"}}
		if _, err := a.ForModel(nil).Resume(t.Context(), r, Audience{}); !engine.HasCode(err, CodeNeedsPerson) {
			t.Errorf("from a model: %v", err)
		}
		_, err := a.Resume(t.Context(), r, Audience{})
		if delivered, ok := errors.AsType[*Delivered](err); !ok || delivered.Gates[0] != "n@1" {
			t.Fatalf("with an answer: %v", err)
		}
	})
	if err != nil || run.Result().Get("result").Text() != "fine" {
		t.Fatalf("got %v, %v", run, err)
	}
}

// A failingStore fails on the batch that has an answer, before or after it stores that.
type failingStore struct {
	engine.Store
	keeps bool
}

func (s failingStore) Append(events []engine.Event) error {
	if !slices.ContainsFunc(events, func(e engine.Event) bool { return e.By != "" }) {
		return s.Store.Append(events)
	}
	err := errors.New("the process gives up")
	if s.keeps {
		return errors.Join(err, s.Store.Append(events[:1]), s.Sync())
	}
	return err
}

func TestResumeCarriesOnIfTheHolderStopsWithoutAReply(t *testing.T) {
	for _, keeps := range []bool{true, false} {
		a := newApp(t)
		owner := *a
		owner.Adapters = append(owner.Adapters, func(_ context.Context, x *Execution) error {
			x.Options.Store = failingStore{x.Options.Store, keeps}
			return nil
		})
		l := launch(t, `{"type": "human", "prompt": "Well?", "output": "result"}`)
		l.RunID = "r"
		start := func(au Audience) (*engine.Run, error) { return owner.Start(t.Context(), l, au) }
		_, err := whilePondering(start, func() {
			r := Resumption{Run: "r", Answers: []engine.Answer{{Text: "fine", By: "Ann"}}}
			run, err := a.Resume(t.Context(), r, Audience{})
			if err != nil || run.Status != engine.Completed || run.Result().Get("result").Text() != "fine" {
				t.Fatalf("with the answer kept %t: got %v, %v", keeps, run, err)
			}
		})
		if _, stopped := errors.AsType[*Fault](err); !stopped {
			t.Fatalf("the holder gave %v", err)
		}
	}
}

// loseNextReply takes the place of a live run's socket for one request. It passes that on, and
// hangs up once the holder has replied. The channel gives what went wrong, or nil.
func loseNextReply(t *testing.T, a *App, id string) <-chan error {
	holder, err := a.Journal.Holder(id)
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		_, err := holder.Control.Streams(t.Context(), "")
		if err == nil {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	socket := holder.Control.Path
	aside := socket + ".aside"
	if err := os.Rename(socket, aside); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	lost := make(chan error, 1)
	go func() {
		client, err := listener.Accept()
		if err != nil {
			lost <- err
			return
		}
		defer client.Close()
		lost <- errors.Join(os.Rename(aside, socket), relayAllButTheReply(client, socket))
	}()
	return lost
}

func relayAllButTheReply(client net.Conn, socket string) error {
	holder, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer holder.Close()
	go func() { _, _ = io.Copy(holder, client) }() // it ends when the connections are closed
	messages := jsontext.NewDecoder(holder)
	greeting, err := messages.ReadValue()
	if err != nil {
		return err
	}
	if _, err := client.Write(greeting); err != nil {
		return err
	}
	return messages.SkipValue()
}

func TestAnAnswerIsDeliveredThoughItsReplyIsLost(t *testing.T) {
	dataDir, err := os.MkdirTemp("/tmp", "short") // the path of a socket has at most about 100 bytes
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dataDir)
	a := newApp(t)
	a.Journal = journal.Open(dataDir, journal.Options{})
	l := launch(t, `{"type": "human", "prompt": "Well?", "forEach": {"path": "input.items"}}`)
	l.RunID = "r"
	l.Input = state.MustParse(`{"items": [0, 1]}`)
	answer := func(gate, text string) {
		r := Resumption{Run: "r", Answers: []engine.Answer{{Gate: gate, Text: text, By: "Ann"}}}
		_, err := a.Resume(t.Context(), r, Audience{})
		if delivered, ok := errors.AsType[*Delivered](err); !ok || !slices.Equal(delivered.Gates, []string{gate}) {
			t.Fatalf("the answer to %s gave %v", gate, err)
		}
	}
	start := func(au Audience) (*engine.Run, error) { return a.Start(t.Context(), l, au) }
	run, err := whilePondering(start, func() {
		// The first gate keeps the run live, so the second try finds the holder, and its gate closed.
		lost := loseNextReply(t, a, "r")
		answer("n[1]@1", "once")
		if err := <-lost; err != nil {
			t.Fatal(err)
		}
		answer("n[0]@1", "last")
	})
	if err != nil || run.Task("n").Output.String() != `["last","once"]` {
		t.Fatalf("got %v, %v", run, err)
	}
}

func TestCancelReachesAResumeThatWaitsForConsent(t *testing.T) {
	a := newApp(t)
	l := launch(t, `{"type": "command", "argv": ["false"]}`)
	l.RunID = "r"
	if _, err := a.Start(t.Context(), l, Audience{Person: &agreeable{}}); err != nil {
		t.Fatal(err)
	}
	resume := func(au Audience) (*engine.Run, error) {
		return a.Resume(t.Context(), Resumption{Run: "r", Dir: t.TempDir()}, au) // another folder needs a new yes
	}
	_, err := whilePondering(resume, func() {
		stopped, err := a.Cancel(t.Context(), Cancellation{Run: "r"})
		if err != nil || stopped.Status != engine.Failed || stopped.Liveness != journal.Idle {
			t.Fatalf("got %+v, %v", stopped, err)
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the resume gave %v", err)
	}
}
