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

	"github.com/pi-graph/pigraph/engine/ir"
)

// A runner drives the machine through one execution.
type runner struct {
	*Options
	machine   *machine
	files     Files
	rehearsal bool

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

	idempotent := map[string]bool{}
	for name, f := range o.Functions {
		idempotent[name] = f.Idempotent
	}
	m := newMachine(run, config{
		idempotent: idempotent,

		newID:   uuid.NewString,
		effects: func(n *ir.Node) bool { return n.Function != "" && !r.pure(n) },
		records: o.Store != nil, asks: o.Ask != nil, noBackoff: o.NoBackoff, collects: o.Collects,
	}, At(time.Now()))
	if m.begin(first, answers); doom != nil && m.err == nil {
		m.halt(run.root, letFinish, doom)
	}
	r.machine, r.rehearsal = m, run.Info.Rehearsal()
	return r.loop(ctx.Done())
}

func (r *runner) pure(n *ir.Node) bool {
	f, known := r.Functions[n.Function]
	return known && !f.Effects
}

func (r *runner) loop(cancelled <-chan struct{}) error {
	m := r.machine
	alarm, armed := time.NewTimer(0), Millis(0)
	defer alarm.Stop()
	alarm.Stop()
	for {
		select {
		case <-cancelled:
			cancelled = nil
			m.cancel()
		default:
		}
		d := m.decide()
		if m.err != nil {
			return m.err
		}
		if err := r.carryOut(d); err != nil || m.run.Status != Running {
			return err
		}
		more, wake := d.more, d.wake
		m.done()

		var first message
		if !more {
			if wake != armed && wake != 0 {
				alarm.Reset(time.Until(wake.Time()))
				armed = wake
			}
			select {
			case first = <-r.inbox:
			case <-alarm.C:
				armed = 0
			case <-cancelled:
			}
			if r.Store != nil && len(r.cancels) > 1 {
				runtime.Gosched() // lets jobs that are about to end share the next sync
			}
		}
		m.now = At(time.Now())
		if first.job != nil {
			if err := r.receive(first); err != nil {
				return err
			}
		}
		for range len(r.inbox) {
			if err := r.receive(<-r.inbox); err != nil {
				return err
			}
		}
	}
}

func (r *runner) receive(msg message) error {
	if msg.reply != nil {
		r.verdicts = append(r.verdicts, verdict{msg.reply, r.machine.spend(msg.job, *msg.usage)})
		return nil
	}
	r.cancels[msg.job]()
	delete(r.cancels, msg.job)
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
