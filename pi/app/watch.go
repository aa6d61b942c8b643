package app

// This file attends a run that another process executes.

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/journal/control"
)

const (
	// lookEvery is the time between two looks at a run that is watched.
	lookEvery = 100 * time.Millisecond
	// takeOverWithin is how long a run that was handed over may go without a process.
	takeOverWithin = 20 * time.Second
)

// Watch attends any run as if it executed here, from the start of its latest execution, and returns it
// once it has stopped. The end of ctx ends only the watching. A run that has crashed gives a [Fault].
//
// The audience's Person is asked the open gates, but for those that pause. If they
// answer one of a run that is paused, that goes on detached, and is watched further.
func (a *App) Watch(ctx context.Context, ref string, au Audience) (*engine.Run, error) {
	id, err := a.Journal.Resolve(ref)
	if err != nil {
		return nil, err
	}
	w := &watcher{app: a, id: id, audience: au, follower: a.Journal.Follow(id), asked: map[string]bool{}}
	_, err = a.Journal.Follow(id).Poll(func(e *engine.Event, run *engine.Run) {
		if e.Type == engine.RunStarted || e.Type == engine.RunResumed {
			w.from = run.Events
		}
	})
	if err != nil {
		return nil, a.explain(id, err)
	}
	defer w.withdrawQuestion()
	for {
		run, err := w.look(ctx)
		if run != nil || err != nil {
			w.passOnLog()
			return run, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lookEvery):
		}
	}
}

// A watcher is the state of one call of [App.Watch].
type watcher struct {
	app      *App
	id       string
	audience Audience
	follower *journal.Follower
	// from is the number of the first event to show, and began the time of the latest execution.
	from  int
	began engine.Millis

	streams map[engine.Instance]control.Stream // at the last look
	stalled bool                               // at the last look

	asked    map[string]bool // by the id of a gate
	question *question       // or nil
}

// A question is a gate that is being put to the person, or whose answer is being delivered.
type question struct {
	gate     string
	withdraw context.CancelCauseFunc
	done     chan error // gets why the run could not be given the answer, or nil
}

// look passes on what is new. It returns the run once there is no more to wait for.
func (w *watcher) look(ctx context.Context) (*engine.Run, error) {
	// An answer may start a process, and a process may end the run, so these are looked at in that order.
	if err := w.collectQuestion(); err != nil {
		return nil, err
	}
	holder, err := w.app.Journal.Holder(w.id)
	if err != nil {
		return nil, err
	}
	run, err := w.follower.Poll(w.observe)
	if err != nil {
		return nil, w.app.explain(w.id, err)
	}
	w.ask(ctx, run)

	liveness := holder.Liveness(run.Status)
	if liveness == journal.Stalled && !w.stalled {
		w.audience.notify(WaitingForHolder{holder.PID})
	}
	w.stalled = liveness == journal.Stalled
	switch {
	case liveness == journal.Live:
		w.passOnProgress(ctx, holder)
	case w.stalled, w.question != nil:
	case AwaitsProcess(run):
	case liveness != journal.Crashed:
		return run, nil
	case !w.isHeld(): // it may have been resumed since the holder was looked for
		return nil, &Fault{RunID: w.id, Err: refusef(CodeCrashed, "the process that executed run %q is gone", w.id)}
	}
	return nil, nil
}

// AwaitsProcess reports whether a run has just been handed over, so that it only seems to be cancelled.
func AwaitsProcess(run *engine.Run) bool {
	return run.HandedOver && time.Since(run.Updated.Time()) < takeOverWithin
}

func (w *watcher) isHeld() bool {
	holder, _ := w.app.Journal.Holder(w.id) // it could be read a moment ago
	return holder != nil
}

func (w *watcher) observe(e *engine.Event, run *engine.Run) {
	if run.Events < w.from {
		return
	}
	if e.Type == engine.RunStarted || e.Type == engine.RunResumed {
		w.began = e.Time
	}
	if w.audience.Observe != nil {
		w.audience.Observe(e, run)
	}
}

// passOnProgress gives the audience what running attempts have put out since the last look.
func (w *watcher) passOnProgress(ctx context.Context, holder *journal.Holder) {
	if w.audience.Progress == nil {
		return
	}
	streams, err := holder.Control.Streams(ctx, "")
	if err != nil {
		return // the process is only starting or ending, and live output is not worth more
	}
	for in, stream := range streams {
		for _, p := range stream.Since(w.streams[in]) {
			w.audience.Progress(in, p)
		}
	}
	w.streams = streams
}

// passOnLog tells the audience what the run's process had to say, if that was a detached one.
func (w *watcher) passOnLog() {
	files, err := w.app.Journal.Files(w.id)
	if err != nil {
		return
	}
	if text := DetachedLog(files, w.began); text != "" {
		w.audience.notify(DetachedSaid{text})
	}
}

// DetachedLog returns the warnings and errors of the execution of a run that
// began at a time, if a detached process had it. files are those of the run.
func DetachedLog(files engine.Files, began engine.Millis) string {
	info, err := os.Stat(logOf(files))
	// File times come from a coarser clock.
	if err != nil || info.Size() == 0 || info.ModTime().Before(began.Time().Add(-time.Second)) {
		return ""
	}
	text, _ := os.ReadFile(logOf(files)) // if the run has just been deleted, there is nothing to say
	return string(text)
}

// ask withdraws a question that is no longer open, and puts the next one.
func (w *watcher) ask(ctx context.Context, run *engine.Run) {
	if w.audience.Person == nil {
		return
	}
	var gates []engine.Gate
	if run.Status == engine.Running || run.Status == engine.Interrupted || run.HandedOver {
		gates = run.Gates()
	}
	if q := w.question; q != nil {
		if !slices.ContainsFunc(gates, func(g engine.Gate) bool { return g.ID == q.gate }) {
			_, why := run.Gate(q.gate)
			q.withdraw(why)
		}
		return
	}
	for _, gate := range gates {
		if !w.asked[gate.ID] && !run.Task(gate.Instance).Node.Pause {
			w.asked[gate.ID] = true
			asking, withdraw := context.WithCancelCause(ctx)
			q := &question{gate: gate.ID, withdraw: withdraw, done: make(chan error, 1)}
			w.question = q
			go func() { q.done <- w.putQuestion(ctx, asking, gate) }()
			return
		}
	}
}

// putQuestion asks a gate until asking ends, and gives the run the answer.
func (w *watcher) putQuestion(ctx, asking context.Context, gate engine.Gate) error {
	unrestricted := *w.app
	unrestricted.model = nil // whoever watches, it is a person who answers
	au := Audience{Person: w.audience.Person, Notify: w.audience.Notify, Detach: true}
	for {
		answer, dismissed := au.Person.Ask(asking, gate)
		if dismissed != nil {
			w.tell(context.Cause(asking))
			return nil
		}
		answer.Gate = gate.ID
		_, err := unrestricted.Resume(ctx, Resumption{Run: w.id, Answers: []engine.Answer{answer}}, au)
		switch {
		case GoesOn(err):
			return nil
		case engine.HasCode(err, engine.CodeInvalidAnswer):
			w.tell(err)
		case engine.HasCode(err, engine.CodeUnknownGate), engine.HasCode(err, engine.CodeGateExpired):
			w.tell(err)
			return nil
		default:
			return err
		}
	}
}

// tell passes a reason on to the person, if err holds one.
func (w *watcher) tell(err error) {
	if why, ok := errors.AsType[*engine.Failure](err); ok {
		w.audience.notify(QuestionClosed{why})
	}
}

// collectQuestion forgets a question that is over, and returns its error.
func (w *watcher) collectQuestion() error {
	if w.question == nil {
		return nil
	}
	select {
	case err := <-w.question.done:
		w.question.withdraw(nil)
		w.question = nil
		return err
	default:
		return nil
	}
}

// withdrawQuestion ends the open question, if there is one, so that what is printed next does not
// land in the middle of it. It does not wait for good, since reading a terminal may not be interruptible.
func (w *watcher) withdrawQuestion() {
	if w.question == nil {
		return
	}
	w.question.withdraw(nil)
	select {
	case <-w.question.done:
	case <-time.After(time.Second):
	}
}
