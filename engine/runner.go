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
)

// A runner drives the machine through one execution.
type runner struct {
	*Options
	machine   *machine
	files     Files
	rehearsal bool
	// caller is the context of Start or Resume, until its end has been noted.
	caller context.Context
	alarm  alarm

	// ctx is the parent of the jobs' contexts. Only the runner ends it, so a job
	// learns of a cancel after the machine has.
	ctx     context.Context
	cancels map[*job]context.CancelFunc
	inbox   chan message
	// verdicts are the answers to Spend that wait for the next sync.
	verdicts []verdict
	workers  sync.WaitGroup
	question sync.Mutex // held while a person is being asked
}

// A message is a job's outcome or, if reply is set, its usage.
type message struct {
	job     *job
	outcome *outcome
	usage   *Usage
	reply   chan<- error
}

type verdict struct {
	reply chan<- error
	err   error
}

// execute makes one execution. If doom is set, the run fails with it before any node starts.
func execute(ctx context.Context, run *Run, o *Options, first Event, answers map[*Task]Answer, doom *Failure) error {
	r := &runner{Options: o, files: o.Files, cancels: map[*job]context.CancelFunc{}, inbox: make(chan message, 64)}
	if r.files == nil {
		if run.temp == nil {
			run.temp = &tempFiles{}
		}
		r.files = run.temp
	}
	var stop context.CancelFunc
	r.ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		stop()
		if r.workers.Wait(); run.temp != nil && run.Status == Completed {
			run.temp.tidy()
		}
	}()

	m := newMachine(run, config{
		newID: uuid.NewString, functions: o.Functions, readArtifact: readerOf(r.files),
		records: o.Store != nil, asks: o.Ask != nil, noBackoff: o.NoBackoff, collects: o.Collects,
	}, At(time.Now()))
	if m.begin(first, answers); doom != nil && m.err == nil {
		m.halt(run.root, letFinish, doom)
	}
	r.machine, r.rehearsal = m, run.Info.Rehearsal()
	return r.loop(ctx)
}

func (r *runner) loop(ctx context.Context) error {
	m := r.machine
	r.caller = ctx
	defer r.alarm.release()
	var inlineOutcome outcome
	for r.noteCancel(); ; {
		d := m.decide()
		if m.err != nil {
			return m.err
		}
		inline := d.alone
		if inline != nil {
			if _, ok := r.function(inline); ok {
				d.start = d.start[:0]
			} else {
				inline = nil
			}
		}
		if err := r.carryOut(d); err != nil || m.run.Status != Running {
			return err
		}
		more, wake := d.more, d.wake
		m.done()

		var first message
		switch {
		case inline != nil: // it saves a goroutine and two hand-overs on each step of a loop of calls
			inlineOutcome = r.attempt(r.alarm.set(r.caller, wake), inline)
			first = message{job: inline, outcome: &inlineOutcome}
		case !more:
			first = r.wait(r.alarm.set(r.caller, wake))
		}
		m.tick(At(time.Now()))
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
		r.machine.cancel()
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
		r.verdicts = append(r.verdicts, verdict{msg.reply, r.machine.spend(msg.job, *msg.usage)})
		return nil
	}
	if cancel := r.cancels[msg.job]; cancel != nil {
		cancel()
		delete(r.cancels, msg.job)
	}
	if fault, ok := errors.AsType[*storageFault](msg.outcome.err); ok {
		return fault.error
	}
	r.machine.finish(msg.job, *msg.outcome)
	return nil
}

func (r *runner) carryOut(d *decision) error {
	for _, j := range d.start {
		if j.source == nil {
			continue
		}
		// If the source is gone, the attempt finds out, and knows whether it matters.
		err := copyFile(r.files, r.files, Threads, j.source.File(), j.conversation.File(), j.source.Bytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if r.Store != nil {
		if len(d.events) > 0 {
			if err := r.Store.Append(d.events); err != nil {
				return err
			}
		}
		if d.sync {
			if err := r.Store.Sync(); err != nil {
				return err
			}
		}
	}
	if r.Observe != nil {
		for i := range d.events {
			r.Observe(&d.events[i], r.machine.run)
		}
	}
	for _, v := range r.verdicts {
		v.reply <- v.err
	}
	r.verdicts = r.verdicts[:0]
	for _, j := range d.start {
		r.launch(j, j.killed)
	}
	for _, j := range d.kill {
		if cancel := r.cancels[j]; cancel != nil {
			cancel()
		}
	}
	return nil
}

func (r *runner) launch(j *job, killed bool) {
	ctx, cancel := context.WithCancel(r.ctx)
	if r.cancels[j] = cancel; killed {
		cancel()
	}
	work := func() {
		o := r.perform(ctx, j)
		r.send(message{job: j, outcome: &o})
	}
	if j.kind == askJob {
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
	job    *job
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
	return errCancelled
}

func (p reporter) Progress(progress Progress) {
	if p.runner.Progress != nil {
		p.runner.Progress(p.job.work.Instance, progress)
	}
}
