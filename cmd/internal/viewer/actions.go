package viewer

// This file starts, resumes, forks and cancels runs, with the browser as the person.

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// confirmWithin is how long a confirmation waits, perhaps holding a run's lease, before it counts as a no.
const confirmWithin = 5 * time.Minute

// actions are the executions that the page has asked for. They outlive their requests.
type actions struct {
	ctx     context.Context
	mu      sync.Mutex // orders running.Go before running.Wait
	running sync.WaitGroup
	asking  sync.Map // of *action, by the id of a confirmation
}

// An action is the [app.Person] of one execution. Each request about it gets its next outcome.
type action struct {
	all      *actions
	outcomes chan outcome
	answers  chan bool
}

// An outcome is a run that has begun, a confirmation to give first, or a refusal.
type outcome struct {
	RunID   string        `json:"runId,omitzero"`
	Notices []string      `json:"notices,omitzero"`
	Confirm *confirmation `json:"confirm,omitzero"`
	err     error
}

type confirmation struct {
	ID       string `json:"id"`
	Question string `json:"question"`
	Detail   string `json:"detail"`
}

// Confirm implements [app.Person].
func (a *action) Confirm(ctx context.Context, question, detail string) (bool, error) {
	id := rand.Text()
	a.all.asking.Store(id, a)
	defer a.all.asking.Delete(id)
	a.outcomes <- outcome{Confirm: &confirmation{id, question, detail}}
	select {
	case yes := <-a.answers:
		return yes, nil
	case <-time.After(confirmWithin):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// Ask implements [app.Person]. The page shows all open gates, and answers them as any other
// client does. So this leaves the gate open, and the run pauses once it has nothing else to do.
func (*action) Ask(context.Context, engine.Gate) (engine.Answer, error) {
	return engine.Answer{}, errors.New("the gate is left for a resume")
}

func (a *action) next(ctx context.Context) (any, error) {
	select {
	case o := <-a.outcomes:
		return o, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// launch runs execute in the background, and returns its first outcome.
func (s *Server) launch(ctx context.Context, execute func(context.Context, app.Audience) (*engine.Run, error)) (any, error) {
	all := &s.actions
	// There is room for a confirmation that nobody fetched, and the end.
	a := &action{all: all, outcomes: make(chan outcome, 2), answers: make(chan bool, 1)}
	var noting sync.Mutex
	var notices []string
	var once sync.Once
	conclude := func(run *engine.Run, err error) {
		once.Do(func() {
			noting.Lock()
			o := outcome{Notices: notices, err: err}
			noting.Unlock()
			s.list.expire()
			if delivered, live := errors.AsType[*app.Delivered](err); live {
				o = outcome{RunID: delivered.RunID}
			} else if err == nil {
				o.RunID = run.ID
			}
			a.outcomes <- o
		})
	}
	audience := app.Audience{
		Person: report.Person(a),
		Notify: func(n app.Notice) {
			noting.Lock()
			defer noting.Unlock()
			notices = append(notices, s.options.Voice.Notice(n))
		},
		Observe: func(_ *engine.Event, run *engine.Run) { conclude(run, nil) },
	}
	all.mu.Lock()
	if err := all.ctx.Err(); err != nil {
		conclude(nil, err)
	} else {
		all.running.Go(func() {
			run, err := execute(all.ctx, audience)
			if _, began := errors.AsType[*app.Fault](err); began && s.options.Notify != nil {
				s.options.Notify(s.options.Voice.Refusal(err).Message)
			}
			conclude(run, err)
		})
	}
	all.mu.Unlock()
	return a.next(ctx)
}

// wait returns once all executions have stopped. Their context must have ended.
func (all *actions) wait() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.running.Wait()
}

func (all *actions) confirm(ctx context.Context, body struct {
	ID  string `json:"id"`
	Yes bool   `json:"yes"`
}) (any, error) {
	asking, ok := all.asking.LoadAndDelete(body.ID)
	if !ok {
		return nil, engine.Failf(codeBadRequest, "that question is no longer open; try again from the start")
	}
	a := asking.(*action)
	a.answers <- body.Yes
	return a.next(ctx)
}

func (s *Server) start(ctx context.Context, body struct {
	Graph string `json:"graph"`
	Task  string `json:"task"`
	Model string `json:"model"`
}) (any, error) {
	source, err := app.Valid(s.source(ctx, body.Graph))
	if err != nil {
		return nil, err
	}
	input, err := app.InputOfLine(source.Graph, body.Task)
	if err != nil {
		return nil, err
	}
	return s.launch(ctx, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
		return s.app.Start(ctx, app.Launch{Graph: source, Input: input, Model: body.Model}, au)
	})
}

func (s *Server) resume(ctx context.Context, body struct {
	Run string `json:"run"`
	// Gate, if set, is the gate that Answer is for.
	Gate        string      `json:"gate"`
	Answer      string      `json:"answer"`
	Limits      state.Value `json:"limits"`
	RetryFailed bool        `json:"retryFailed"`
	ForceGraph  bool        `json:"forceGraph"`
	StoredGraph bool        `json:"storedGraph"`
}) (any, error) {
	r := app.Resumption{Run: body.Run, Limits: body.Limits, RetryFailed: body.RetryFailed, ForceGraph: body.ForceGraph, StoredGraph: body.StoredGraph}
	if body.Gate != "" {
		r.Answers = []engine.Answer{{Gate: body.Gate, Text: body.Answer, By: s.options.User + " in the viewer"}}
	}
	return s.launch(ctx, func(ctx context.Context, au app.Audience) (*engine.Run, error) { return s.app.Resume(ctx, r, au) })
}

func (s *Server) fork(ctx context.Context, body struct {
	Run  string `json:"run"`
	Step int    `json:"step"`
	// Path, if set, is overwritten with the JSON in Value.
	Path  string `json:"path"`
	Value string `json:"value"`
}) (_ any, err error) {
	f := app.Forking{Run: body.Run, Step: body.Step}
	if body.Path != "" || body.Value != "" {
		edit := engine.Write{Mode: ir.Overwrite}
		if edit.Path, err = state.ParsePath(body.Path); err != nil {
			return nil, engine.AsFailure(err, engine.CodeInvalidInput)
		}
		if edit.Value, err = state.Parse([]byte(body.Value)); err != nil {
			return nil, engine.Failf(engine.CodeInvalidInput, "the value is not JSON (%v); text needs quotes", err)
		}
		f.Edits = []engine.Write{edit}
	}
	run, err := s.app.Fork(ctx, f)
	if err != nil {
		return nil, err
	}
	s.list.expire()
	return outcome{RunID: run.ID}, nil
}

func (s *Server) cancel(ctx context.Context, body struct {
	Run string `json:"run"`
}) (any, error) {
	stopped, err := s.app.Cancel(ctx, app.Cancellation{Run: body.Run, By: s.options.User + " in the viewer"})
	if err != nil {
		return nil, err
	}
	s.list.expire()
	return outcome{RunID: stopped.RunID}, nil
}
