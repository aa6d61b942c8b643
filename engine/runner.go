package engine

// This file does the I/O that the machine asks for, in the order that makes it safe.

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine/internal/machine"
)

// A runner drives the machine through one execution.
type runner struct {
	*Options
	run       *Run
	machine   *machine.Machine
	files     Files
	rehearsal bool
	// caller is the context of Start or Resume, until its end has been noted.
	caller context.Context
	alarm  alarm

	// ctx is the parent of the jobs' contexts. Only the runner ends it, so a job
	// learns of a cancel after the machine has.
	ctx     context.Context
	cancels map[*machine.Job]context.CancelFunc
	inbox   chan message
	// verdicts are the answers to Spend that wait for the next sync.
	verdicts []verdict
	workers  sync.WaitGroup
	question sync.Mutex // held while a person is being asked
}

// A message is a job's outcome or, if reply is set, its usage.
type message struct {
	job     *machine.Job
	outcome *machine.Outcome
	usage   *Usage
	reply   chan<- error
}

type verdict struct {
	reply chan<- error
	err   error
}

// execute makes one execution. If unavailable is set, the run fails with it before any node starts.
func execute(
	ctx context.Context, run *Run, o *Options, first Event, answers map[*Task]Answer, unavailable *Failure,
) error {
	r := &runner{Options: o, run: run, files: o.Files, cancels: map[*machine.Job]context.CancelFunc{}, inbox: make(chan message, 64)}
	temp := takeTempFiles(run)
	defer temp.release(run)
	if r.files == nil {
		r.files = temp
	}
	var stop context.CancelFunc
	r.ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
	defer r.workers.Wait()
	defer stop()

	r.machine = machine.New(run, machine.Config{
		NewID: uuid.NewString, Functions: effectsOf(o.Functions), ReadFile: readerOf(r.files),
		Records: o.Store != nil, Asks: o.Ask != nil, NoBackoff: o.NoBackoff, Collects: o.Collects,
	}, At(time.Now()))
	r.machine.Begin(first, answers)
	if unavailable != nil {
		r.machine.Fail(unavailable)
	}
	r.rehearsal = run.Info.Rehearsal()
	return r.loop(ctx)
}

func (r *runner) loop(ctx context.Context) error {
	m := r.machine
	r.caller = ctx
	defer r.alarm.release()
	var inlineOutcome machine.Outcome
	for r.noteCancel(); ; {
		d := m.Decide()
		if err := m.Err(); err != nil {
			return err
		}
		inline := d.Alone
		if inline != nil {
			if _, ok := r.function(inline); ok {
				d.Start = d.Start[:0]
			} else {
				inline = nil
			}
		}
		if err := r.carryOut(d); err != nil || r.run.Status != Running {
			return err
		}
		more, wake := d.More, d.Wake
		m.Done()

		var first message
		switch {
		case inline != nil: // it saves a goroutine and two hand-overs on each step of a loop of calls
			inlineOutcome = r.attempt(r.alarm.set(r.caller, wake), inline)
			first = message{job: inline, outcome: &inlineOutcome}
		case !more:
			first = r.wait(r.alarm.set(r.caller, wake))
		}
		m.Tick(At(time.Now()))
		r.noteCancel()
		if err := r.receive(first); err != nil {
			return err
		}
		for range len(r.inbox) {
			if err := r.receive(<-r.inbox); err != nil {
				return err
			}
		}
	}
}

func (r *runner) noteCancel() {
	if r.caller.Err() != nil {
		r.caller = context.WithoutCancel(r.caller)
		r.alarm.release()
		r.machine.Cancel()
	}
}

// An alarm is a context that ends with its parent, or at a set time.
type alarm struct {
	ctx    context.Context // or nil
	cancel context.CancelFunc
	at     Millis
}

// set returns the context for a time, or for none if at is 0.
func (a *alarm) set(parent context.Context, at Millis) context.Context {
	if at == 0 {
		return parent
	}
	if a.ctx == nil || a.at != at || a.ctx.Err() != nil { // the last, if the clock was set back
		a.release()
		a.ctx, a.cancel = context.WithDeadline(parent, at.Time())
		a.at = at
	}
	return a.ctx
}

func (a *alarm) release() {
	if a.ctx != nil {
		a.cancel()
		a.ctx = nil
	}
}

// wait returns the next message, or none if the alarm ends first.
func (r *runner) wait(alarm context.Context) (msg message) {
	select {
	case msg = <-r.inbox:
	case <-alarm.Done():
	}
	if r.Store != nil && len(r.cancels) > 1 {
		runtime.Gosched() // lets jobs that are about to end share the next sync
	}
	return msg
}

func (r *runner) receive(msg message) error {
	if msg.job == nil {
		return nil
	}
	if msg.reply != nil {
		r.verdicts = append(r.verdicts, verdict{msg.reply, r.machine.Spend(msg.job, *msg.usage)})
		return nil
	}
	if cancel := r.cancels[msg.job]; cancel != nil {
		cancel()
		delete(r.cancels, msg.job)
	}
	if fault, ok := errors.AsType[*storageFault](msg.outcome.Err); ok {
		return fault.error
	}
	r.machine.Finish(msg.job, *msg.outcome)
	return nil
}

func (r *runner) carryOut(d *machine.Decision) error {
	for _, j := range d.Start {
		if j.Source == nil {
			continue
		}
		// If the source is gone, the attempt finds out, and knows whether it matters.
		err := copyFile(r.files, r.files, Threads, j.Source.File(), j.Conversation.File(), j.Source.Bytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if r.Store != nil {
		if len(d.Events) > 0 {
			if err := r.Store.Append(d.Events); err != nil {
				return err
			}
		}
		if d.Sync {
			if err := r.Store.Sync(); err != nil {
				return err
			}
		}
	}
	if r.Observe != nil {
		for i := range d.Events {
			r.Observe(&d.Events[i], r.run)
		}
	}
	for _, v := range r.verdicts {
		v.reply <- v.err
	}
	r.verdicts = r.verdicts[:0]
	for _, j := range d.Start {
		r.launch(j, j.Killed)
	}
	for _, j := range d.Kill {
		if cancel := r.cancels[j]; cancel != nil {
			cancel()
		}
	}
	return nil
}

func (r *runner) launch(j *machine.Job, killed bool) {
	ctx, cancel := context.WithCancel(r.ctx)
	if r.cancels[j] = cancel; killed {
		cancel()
	}
	work := func() {
		o := r.perform(ctx, j)
		r.send(message{job: j, outcome: &o})
	}
	if j.Kind == machine.AskJob {
		go work() // not waited for: reading a terminal may not be interruptible
	} else {
		r.workers.Go(work)
	}
}

// send reports whether the runner is still there to take the message.
func (r *runner) send(msg message) bool {
	select {
	case r.inbox <- msg:
		return true
	case <-r.ctx.Done():
		return false
	}
}

// A reporter is the [Reporter] of one job.
type reporter struct {
	runner *runner
	job    *machine.Job
}

func (p reporter) Spend(u Usage) error {
	reply := make(chan error, 1)
	if p.runner.send(message{job: p.job, usage: &u, reply: reply}) {
		select {
		case err := <-reply:
			return err
		case <-p.runner.ctx.Done():
		}
	}
	return machine.ErrCancelled
}

func (p reporter) Progress(progress Progress) {
	if p.runner.Progress != nil {
		p.runner.Progress(p.job.Work.Instance, progress)
	}
}
