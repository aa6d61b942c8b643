package app

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/pi-graph/pigraph/engine"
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
