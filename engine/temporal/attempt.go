package temporal

// This file follows one attempt from the coordinator.

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/pi-graph/pigraph/engine"
)

// stopGrace is how long a cancelled attempt is waited for. A resume collects what comes later.
const stopGrace = 8 * time.Second

// An attempt is the coordinator's side of one attempt that runs on workers.
type attempt struct {
	*Executor
	work     *engine.Work
	reporter engine.Reporter
	id       string // of its workflow

	// before is the run id of the latest leg, or empty.
	before string

	mu      sync.Mutex
	leg     string       // the workflow run whose reports count
	spent   engine.Usage // what the engine has counted
	refusal error        // from the engine
}

func newAttempt(e *Executor, w *engine.Work, r engine.Reporter) *attempt {
	// An id travels in a gRPC header, so it is ASCII, and a server may allow it only 255 bytes.
	id := strings.Trim(strconv.QuoteToASCII(w.ID), `"`)
	if len(id) > 180 || id != w.ID {
		id = fmt.Sprintf("%.140s~%.16x", id, sha256.Sum256([]byte(w.ID)))
	}
	// The engine has dealt with the end of each leg before a setback, so those must not be collected again.
	if w.Setbacks > 0 {
		id += "+" + strconv.Itoa(w.Setbacks)
	}
	return &attempt{Executor: e, work: w, reporter: r, id: id + "@" + e.executionID(w), spent: w.Spent}
}

// run takes the attempt to its end, in as many legs as that needs.
func (a *attempt) run(ctx context.Context) (reply engine.Reply, err error) {
	begun := a.work.Continued
	if begun {
		end, o, err := a.collect(ctx)
		switch {
		case err != nil:
			return reply, err
		case end.Fate == unbegun && a.work.Unsafe: // and so were all legs before it
			begun = false
		case end.Fate == lost || end.Fate == delivered && !o.Stopped:
			return a.result(end, o)
		}
		reply = o.Reply
	}
	for {
		if err := cmp.Or(ctx.Err(), a.refusal); err != nil {
			return reply, err
		}
		if begun && a.work.Unsafe {
			return reply, a.work.OutcomeUnknown()
		}
		end, o, err := a.send(ctx, begun)
		reply = o.Reply
		switch {
		case err != nil:
			return reply, err
		case end.Fate == lost, end.Fate == forgotten && !a.work.Unsafe,
			end.Fate == delivered && (!o.Stopped || o.Failure.Code == engine.CodeUnavailable):
			return a.result(end, o)
		case end.Fate == unbegun && ctx.Err() == nil:
			return reply, engine.Failf(engine.CodeUnavailable, "no worker on task queue %q took node %q: %s",
				a.config.TaskQueue, a.work.Instance, cmp.Or(end.Problem, "it was cancelled in Temporal"))
		}
		begun = true
	}
}

// result turns the end of an attempt's last leg into what the engine is given.
func (a *attempt) result(end ending, o outcome) (engine.Reply, error) {
	switch {
	case end.Fate == lost:
		return o.Reply, engine.Failf(engine.CodeProcessError,
			"its worker, %s, was lost: it sent no heartbeat for %v", end.Last.Worker, 2*a.config.Heartbeat)
	case end.Fate == forgotten:
		problem := cmp.Or(end.Problem, "its workflow was terminated, or the Temporal server has lost it")
		return o.Reply, engine.Failf(engine.CodeProcessError, "%s", problem)
	case o.Failure != nil:
		return o.Reply, o.Failure
	}
	return o.Reply, nil
}

// collect follows the latest leg that an earlier execution began.
func (a *attempt) collect(ctx context.Context) (ending, outcome, error) {
	found, err := a.describe(ctx, a.id, "")
	if missing(err) {
		// The server has no such workflow. Either it was never sent, or the server has lost it.
		neverSent, err := a.wouldRemember(ctx, a.work)
		if neverSent {
			return ending{Fate: unbegun}, outcome{}, nil
		}
		return ending{Fate: forgotten}, outcome{}, err
	}
	if err != nil {
		return ending{}, outcome{}, err
	}
	return a.follow(ctx, found.GetWorkflowExecutionInfo().GetExecution().GetRunId())
}

// send begins a leg and follows it.
func (a *attempt) send(ctx context.Context, continued bool) (end ending, o outcome, err error) {
	leg := order{Work: *a.work, Node: node{a.work.Node.ID, a.work.Node.Doc}, ArtifactDir: a.artifacts}
	leg.Work.Continued = continued
	leg.Work.Spent = a.spent
	if a.work.Conversation != "" {
		leg.Conversation, err = os.ReadFile(a.work.Conversation)
		if err != nil {
			return end, o, err
		}
	}
	leg.Artifacts, err = artifactsIn(a.work, a.artifacts)
	if err != nil {
		return end, o, err
	}
	if err := a.leaveWitness(ctx, a.work); err != nil {
		return end, o, err
	}
	leg.Binary = takeBinary(texts(&leg.Work)...)
	p, err := a.link.pack(ctx, a.link.patiently, &leg)
	if err != nil {
		return end, o, err
	}
	// A request that is broken off may still arrive, and nobody would stop that leg.
	graceful, cancel := withStopGrace(ctx)
	defer cancel()
	run, err := a.start(graceful, a.id, a.before, attemptName, ticket{Queue: a.config.TaskQueue, Parcel: p}, keep)
	if err != nil {
		return end, o, err
	}
	return a.follow(ctx, run)
}

// withStopGrace returns a context that ends stopGrace after ctx.
func withStopGrace(ctx context.Context) (context.Context, func()) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		pause(later, stopGrace)
		cancel()
	})
	return later, func() {
		stop()
		cancel()
	}
}

// follow waits for the end of a leg, which it cancels when ctx ends or no
// worker is left to take it, and takes in its usage and transcript.
func (a *attempt) follow(ctx context.Context, run string) (end ending, o outcome, err error) {
	a.before = run
	a.listen(run)
	defer a.listen("")
	stopping, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	graceful, cancel := withStopGrace(stopping)
	defer cancel()
	defer context.AfterFunc(stopping, func() {
		// If this fails, await tells how the leg went.
		_ = call(graceful, func(ctx context.Context) error { return a.link.client.CancelWorkflow(ctx, a.id, run) })
	})()

	go a.watchQueue(stopping, run, stop)
	err = a.await(graceful, a.id, run, &end)
	absent := context.Cause(stopping)
	a.listen("")
	if err == nil && end.Fate == delivered {
		err = a.link.unpack(graceful, a.link.patiently, end.Outcome, &o)
		o.Binary.putBack(&o.Reply.Text, &o.Reply.Stderr)
	}
	switch {
	case missing(err) || errors.Is(err, errClosed):
		end.Fate = forgotten
	case err != nil:
		return end, o, cmp.Or(absent, err)
	}
	if end.Fate != delivered {
		o = outcome{Spent: end.Last.Spent}
	}
	a.pass(o.Progress)
	a.count(o.Spent, o.Stopped)
	if err := a.finishConversation(o.Transcript); err != nil {
		return end, o, engine.Failf(engine.CodeUnavailable,
			"cannot store the conversation of node %q: %v", a.work.Instance, err)
	}
	a.link.release(graceful, end.Order)
	a.link.release(graceful, end.Outcome)
	if end.Fate == unbegun {
		return end, o, absent
	}
	return end, o, nil
}

// watchQueue calls stop if a leg is waiting for a worker, and there is none.
func (a *attempt) watchQueue(ctx context.Context, run string, stop func(error)) {
	queued := func() bool {
		d, _ := a.describe(ctx, a.id, run) // await reports the error
		waiting := d.GetPendingActivities()
		return len(waiting) > 0 && waiting[0].GetState() == enums.PENDING_ACTIVITY_STATE_SCHEDULED
	}
	for pause(ctx, a.watchPeriod()) {
		if !queued() {
			continue
		}
		if err := a.checkWorkers(ctx); err != nil && queued() {
			stop(err)
		}
	}
}

// describe asks how a workflow stands, for as long as the link's patience lasts. An empty run is the latest.
func (e *Executor) describe(ctx context.Context, id, run string) (d *description, err error) {
	err = e.link.patiently(ctx, func(ctx context.Context) (err error) {
		d, err = e.link.describeOnce(ctx, id, run)
		return err
	})
	return d, err
}

// await waits for a workflow's result, for as long as the server is there.
func (e *Executor) await(ctx context.Context, id, run string, result any) error {
	for {
		// This is a cancel and not a deadline. In the last second before a deadline the server
		// answers a long poll at once, and the SDK then asks again at once.
		period, cancel := context.WithCancel(ctx)
		timer := time.AfterFunc(e.watchPeriod(), cancel)
		err := e.link.client.GetWorkflow(period, id, run).Get(period, result)
		timer.Stop()
		cancel()
		if closed, ok := errors.AsType[*temporal.WorkflowExecutionError](err); ok {
			return fmt.Errorf("%w: %w", errClosed, closed)
		}
		if err == nil || missing(err) {
			return err
		}
		if !transient(err) || !pause(ctx, retryPause) {
			return e.link.unavailable(ctx, err)
		}
		if _, err := e.describe(ctx, id, run); err != nil {
			return err
		}
	}
}

// listen makes the reports of one leg, or of none, reach the attempt.
func (a *attempt) listen(run string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.legs.Delete(a.leg)
	a.leg = run
	if run != "" {
		a.legs.Store(run, a)
	}
}

// answerReport answers a worker's report on the leg with the given run id.
func (e *Executor) answerReport(run string, r report) (v verdict, err error) {
	errUnheard := errors.New("nobody is following this attempt")
	found, ok := e.legs.Load(run)
	if !ok {
		return v, errUnheard
	}
	a := found.(*attempt)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.leg != run {
		return v, errUnheard
	}
	v.Have, err = a.extendConversation(r.At, r.Piece)
	if err != nil {
		return v, err
	}
	v.Pace = e.pace()
	a.pass(r.Progress)
	a.count(r.Spent, r.Ask)
	if a.refusal != nil {
		v.Refusal = engine.AsFailure(a.refusal, engine.CodeProcessError)
	}
	return v, nil
}

func (a *attempt) pass(progress []engine.Progress) {
	for _, p := range progress {
		a.reporter.Progress(p)
	}
}

// count tells the engine of the usage in total that it has not counted yet.
// With ask, the engine is asked whether the agent may go on even if there is none.
func (a *attempt) count(total engine.Usage, ask bool) {
	if news := total.Beyond(a.spent); ask || news != (engine.Usage{}) {
		a.spent = a.spent.Plus(news)
		a.refusal = cmp.Or(a.refusal, a.reporter.Spend(news))
	}
}

// extendConversation adds a piece, unless that leaves a gap, and returns the file's length.
func (a *attempt) extendConversation(at int64, piece []byte) (int64, error) {
	if len(piece) == 0 || a.work.Conversation == "" {
		return at, nil
	}
	stat, err := os.Stat(a.work.Conversation)
	if err != nil {
		return 0, err
	}
	if at < a.work.Offset || at > stat.Size() {
		return stat.Size(), nil
	}
	return at + int64(len(piece)), writeTail(a.work.Conversation, at, piece)
}

// finishConversation makes the file end with a leg's transcript or, if that is
// nil, with the last whole line that was reported.
func (a *attempt) finishConversation(transcript []byte) (err error) {
	if a.work.Conversation == "" {
		return nil
	}
	if transcript == nil {
		transcript, err = readTail(a.work.Conversation, a.work.Offset, -1)
		if err != nil {
			return err
		}
		transcript = transcript[:bytes.LastIndexByte(transcript, '\n')+1]
	}
	return writeTail(a.work.Conversation, a.work.Offset, transcript)
}
