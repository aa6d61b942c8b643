package engine

// This file does the I/O that the machine asks for, in the order that makes it safe.

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine/internal/disk"
	"github.com/pi-graph/pigraph/engine/internal/machine"
)

// A runner drives the machine through one execution. Its loop must always be
// free to take an order, so jobs do their work on other goroutines.
type runner struct {
	*Options
	run       *Run
	machine   *machine.Machine
	files     Files
	rehearsal bool
	ticked    time.Time // when the machine was last told the time

	// The loop waits for these four. callerDone is the end of the context of Start
	// or Resume, and is nil once the machine knows of it.
	inbox      *inbox
	reports    chan report
	callerDone <-chan struct{}
	alarm      *time.Timer

	// ctx lasts as long as the loop. workCtx is the parent of the attempts' contexts. It
	// also ends with the caller's context, so that work stops even while an observer holds the loop up.
	ctx     context.Context
	workCtx context.Context
	stop    context.CancelFunc
	cancels map[*machine.Job]context.CancelCauseFunc
	workers sync.WaitGroup
	asking  chan struct{} // holds a token while a person is being asked
	inline  *inlineCalls
	watch   treeWatch

	// receipts and spendReplies are the replies to orders and to Spend that wait for the next sync.
	receipts, spendReplies []reply
	// result gets the error with which the loop ends.
	result chan error
}

// A report is a job's outcome or, if reply is set, its usage.
type report struct {
	job     *machine.Job
	outcome *machine.Outcome
	usage   *Usage
	reply   chan<- error
}

type reply struct {
	to  chan<- error
	err error
}

// execute makes one execution. If unavailable is set, the run fails with it before any node starts.
func execute(
	ctx context.Context, run *Run, o *Options, first Event, answers map[*Task]Answer, unavailable *Failure,
) error {
	r := &runner{
		Options:    o,
		run:        run,
		files:      o.Files,
		reports:    make(chan report, 64),
		callerDone: ctx.Done(),
		ticked:     time.Now(),
		cancels:    map[*machine.Job]context.CancelCauseFunc{},
		asking:     make(chan struct{}, 1),
		result:     make(chan error, 1),
	}
	temp := takeTempFiles(run)
	defer temp.release(run)
	if r.files == nil {
		r.files = temp
	}
	r.ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	workCtx, stopWork := context.WithCancel(r.ctx)
	r.workCtx = workCtx
	defer stopWork()
	defer context.AfterFunc(ctx, stopWork)()
	defer r.awaitQuestion()
	defer r.workers.Wait()
	defer r.stop()
	r.inbox = &inbox{orders: make(chan order), closed: r.ctx.Done()}
	if o.Control != nil {
		o.Control.current.Store(r.inbox)
	}

	r.machine = machine.New(run, machine.Config{
		NewID: uuid.NewString, Functions: effectsOf(o.Functions), ReadFile: disk.Reader(r.files),
		MaxWait: cmp.Or(o.MaxWait, DefaultMaxWait), Asks: o.Ask != nil, NoBackoff: o.NoBackoff, Collects: o.Collects,
		Recalls: o.Recall != nil, AwaitsAnswers: o.AwaitsAnswers,
	}, At(r.ticked))
	r.machine.Begin(first, answers)
	if unavailable != nil {
		r.machine.Fail(unavailable)
	}
	if o.HandOver && r.machine.Err() == nil {
		_ = r.machine.HandOver() // a run that is stopping already ends here
	}
	r.rehearsal = run.Info.Rehearsal()
	r.noteCancel()
	r.drive()
	return <-r.result
}

// errRelieved ends the loop on a goroutine from which another has taken it over. See [inlineCalls].
var errRelieved = errors.New("another goroutine runs the loop")

// drive runs the loop, until the execution is over or another goroutine takes over.
func (r *runner) drive() {
	err := r.loop()
	if errors.Is(err, errRelieved) {
		return
	}
	for _, receipt := range r.receipts { // there are some only after an error
		if receipt.err == nil {
			receipt.err = Failf(CodeOutcomeUnknown, "the run stopped while it recorded the request: %v", err)
		}
		receipt.to <- receipt.err
	}
	r.stop() // the goroutine that waits for the result may first have an inline call to finish
	r.result <- err
}

// loop carries out each decision of the machine, and gives it the inputs for the next.
func (r *runner) loop() error {
	for {
		d := r.machine.Decide()
		if err := r.machine.Err(); err != nil {
			return err
		}
		r.watchTree(d)
		if r.watch.look != nil && r.run.Status != Running {
			return r.carryOutLast(d)
		}
		inline := r.takeInlineJob(d)
		if err := r.carryOut(d); err != nil || r.run.Status != Running {
			return err
		}
		more, wake := d.More, d.Wake
		r.machine.Done()

		var firstReport report
		var firstOrder order
		switch {
		case inline != nil:
			outcome, relieved := r.callInline(inline)
			if relieved {
				return errRelieved
			}
			firstReport = report{job: inline, outcome: outcome}
		case !more:
			firstReport, firstOrder = r.wait(wake)
		}
		r.tick()
		r.noteCancel()
		r.takeOrders(firstOrder)
		if err := r.takeReports(firstReport); err != nil {
			return err
		}
	}
}

// Go's monotonic clock, which timers follow, stands still while the computer sleeps.
const (
	// leastSleep is how far the time of day must get ahead of that clock to count as sleep.
	leastSleep = time.Second
	// longestAlarm is how late a moment can be noticed that has passed during a sleep.
	longestAlarm = time.Minute
)

// tick tells the machine the time, and how much of it the computer has slept through.
func (r *runner) tick() {
	now := time.Now()
	asleep := now.Round(0).Sub(r.ticked.Round(0)) - now.Sub(r.ticked) // Round(0) leaves only the time of day
	if asleep >= leastSleep {
		r.machine.Slept(At(now), asleep)
	}
	r.ticked = now
	r.machine.Tick(At(now))
}

// wait returns the next report or order. It returns neither if the caller cancels
// first, a look at the tree ends, or the time comes, unless that is 0.
func (r *runner) wait(until Millis) (next report, o order) {
	var timeUp <-chan time.Time
	if until != 0 {
		if r.alarm == nil {
			r.alarm = time.NewTimer(0)
		}
		r.alarm.Reset(min(time.Until(until.Time()), longestAlarm))
		timeUp = r.alarm.C
	}
	select {
	case next = <-r.reports:
	case o = <-r.inbox.orders:
	case id := <-r.watch.look:
		r.endLook(id)
	case <-r.callerDone:
	case <-timeUp:
	}
	if r.Store != nil && len(r.cancels) > 1 {
		runtime.Gosched() // lets jobs that are about to end share the next sync
	}
	return next, o
}

// noteCancel tells the machine if the caller's context has ended.
func (r *runner) noteCancel() {
	select {
	case <-r.callerDone:
		r.callerDone = nil
		r.machine.Cancel("")
	default:
	}
}

// takeOrders gives the machine an order, unless that is empty, and all that are
// waiting. A sender waits for its reply before it sends again, so this loop ends.
func (r *runner) takeOrders(o order) {
	for {
		if o.input != nil {
			r.receipts = append(r.receipts, reply{o.reply, o.input(r.machine)})
		}
		select {
		case o = <-r.inbox.orders:
		default:
			return
		}
	}
}

// takeReports gives the machine a report, unless that is empty, and all that are waiting.
func (r *runner) takeReports(first report) error {
	if first.job != nil {
		if err := r.takeReport(first); err != nil {
			return err
		}
	}
	for range len(r.reports) {
		if err := r.takeReport(<-r.reports); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) takeReport(next report) error {
	if next.reply != nil {
		r.spendReplies = append(r.spendReplies, reply{next.reply, r.machine.Spend(next.job, *next.usage)})
		return nil
	}
	if cancel := r.cancels[next.job]; cancel != nil {
		cancel(nil)
		delete(r.cancels, next.job)
	}
	if fault, ok := errors.AsType[*storageFault](next.outcome.Err); ok {
		return fault.error
	}
	r.noteCancel() // the machine must know of a cancel before it sees work that the cancel has cut off
	r.noteJobEnded(next.job, next.outcome)
	r.machine.Finish(next.job, *next.outcome)
	return nil
}

// carryOut stores the events of a decision, and only then does what depends on them.
func (r *runner) carryOut(d *machine.Decision) error {
	if err := r.store(d); err != nil {
		return err
	}
	// The observer may be slow, so work is stopped and orders are answered before it is called.
	r.kill(d.Kill)
	r.receipts = sendReplies(r.receipts)
	if r.Observe != nil {
		for i := range d.Events {
			r.Observe(&d.Events[i], r.run)
		}
	}
	r.spendReplies = sendReplies(r.spendReplies)
	for _, j := range d.Start {
		r.launch(j)
	}
	r.kill(d.Kill) // one decision may both start a job and kill it
	return nil
}

func (r *runner) kill(jobs []*machine.Job) {
	for _, j := range jobs {
		if cancel := r.cancels[j]; cancel != nil {
			cancel(j.Withdrawn)
		}
	}
}

func (r *runner) store(d *machine.Decision) error {
	if r.Store == nil {
		return nil
	}
	if len(d.Events) > 0 {
		if err := r.Store.Append(d.Events); err != nil {
			return err
		}
	}
	if d.Sync {
		return r.Store.Sync()
	}
	return nil
}

// sendReplies sends each reply, and returns the emptied list.
func sendReplies(replies []reply) []reply {
	for _, r := range replies {
		r.to <- r.err
	}
	return replies[:0]
}

// launch starts a job on a goroutine of its own.
func (r *runner) launch(j *machine.Job) {
	parent := r.workCtx
	if j.Kind == machine.AskJob {
		parent = r.ctx // the machine withdraws a question, and says why
	}
	ctx, cancel := context.WithCancelCause(parent)
	r.cancels[j] = cancel
	if j.Killed {
		cancel(nil)
	}
	perform := func(ctx context.Context, o *machine.Outcome) { r.perform(ctx, j, o) }
	if j.Kind == machine.RecallJob {
		perform = r.recall(j)
	}
	work := func() {
		o := &machine.Outcome{}
		perform(ctx, o)
		r.send(report{job: j, outcome: o})
	}
	if j.Kind == machine.AskJob {
		go work() // see awaitQuestion
	} else {
		r.workers.Go(work)
	}
}

// send reports whether the runner is still there to take the report.
func (r *runner) send(next report) bool {
	select {
	case r.reports <- next:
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
	allowed := make(chan error, 1)
	if p.runner.send(report{job: p.job, usage: &u, reply: allowed}) {
		select {
		case err := <-allowed:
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
