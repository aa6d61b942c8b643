package viewer

// This file executes runs in the background, with the browser as the person.

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// confirmWithin is how long a confirmation waits, perhaps holding a run's lease, before it counts as a no.
const confirmWithin = 5 * time.Minute

// executions are those that the page has asked for. They outlive their requests.
type executions struct {
	ctx     context.Context
	mu      sync.Mutex // orders running.Go before running.Wait
	running sync.WaitGroup
	asking  sync.Map // of *execution, by the id of a confirmation
}

// An execution is one start or resume. Each request about it gets its next outcome.
type execution struct {
	all      *executions
	outcomes chan outcome
	answers  chan bool

	mu        sync.Mutex
	notices   []string
	concluded bool // the page has been given the last outcome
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

// execute calls the service in the background, and returns the first outcome.
func (s *Server) execute(
	ctx context.Context, call func(context.Context, app.Audience) (*engine.Run, error),
) (any, error) {
	// There is room for a confirmation that nobody fetched, and the end.
	x := &execution{all: &s.executions, outcomes: make(chan outcome, 2), answers: make(chan bool, 1)}
	audience := app.Audience{
		Person:  report.Person(x),
		Notify:  func(n app.Notice) { x.note(s.options.Voice.Notice(n)) },
		Observe: func(_ *engine.Event, run *engine.Run) { x.conclude(&s.list, run, nil) },
	}
	err := s.executions.start(func(ctx context.Context) {
		run, err := call(ctx, audience)
		if _, began := errors.AsType[*app.Fault](err); began && s.options.Notify != nil {
			s.options.Notify(s.options.Voice.Refusal(err).Message)
		}
		x.conclude(&s.list, run, err)
	})
	if err != nil {
		return nil, err
	}
	return x.next(ctx)
}

// start calls work on a goroutine of its own, unless the viewer is stopping.
func (all *executions) start(work func(context.Context)) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if err := all.ctx.Err(); err != nil {
		return err
	}
	all.running.Go(func() { work(all.ctx) })
	return nil
}

// wait returns once all executions have stopped. Their context must have ended.
func (all *executions) wait() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.running.Wait()
}

type confirmRequest struct {
	ID  string `json:"id"`
	Yes bool   `json:"yes"`
}

// confirm answers a confirmation, and returns the next outcome of the execution that asked.
func (all *executions) confirm(ctx context.Context, body confirmRequest) (any, error) {
	asking, found := all.asking.LoadAndDelete(body.ID)
	if !found {
		return nil, engine.Failf(codeBadRequest, "that question is no longer open; try again from the start")
	}
	x := asking.(*execution)
	x.answers <- body.Yes
	return x.next(ctx)
}

func (x *execution) next(ctx context.Context) (any, error) {
	select {
	case o := <-x.outcomes:
		return o, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (x *execution) note(notice string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.notices = append(x.notices, notice)
}

// conclude tells the page that the run has begun, or why it has not. Only the first call counts.
func (x *execution) conclude(list *runList, run *engine.Run, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.concluded {
		return
	}
	x.concluded = true
	list.expire()
	delivered, isLive := errors.AsType[*app.Delivered](err)
	switch {
	case isLive:
		x.outcomes <- outcome{RunID: delivered.RunID}
	case err != nil:
		x.outcomes <- outcome{err: err}
	default:
		x.outcomes <- outcome{RunID: run.ID, Notices: x.notices}
	}
}

// Confirm puts a question of yes or no to the page.
func (x *execution) Confirm(ctx context.Context, question, detail string) (bool, error) {
	id := rand.Text()
	x.all.asking.Store(id, x)
	defer x.all.asking.Delete(id)
	x.outcomes <- outcome{Confirm: &confirmation{ID: id, Question: question, Detail: detail}}
	select {
	case yes := <-x.answers:
		return yes, nil
	case <-time.After(confirmWithin):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// Ask leaves a gate open, so that the run pauses once it has nothing else to do. The page
// shows all open gates, and answers them as any other client does.
func (*execution) Ask(context.Context, engine.Gate) (engine.Answer, error) {
	return engine.Answer{}, errors.New("the gate is left for a resume")
}
