package app

// This file reaches runs that are being executed, in this process or in another.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
)

// Delivered is the error with which [App.Resume] says that the run is live, and that
// the process which executes it has taken the answers, durably. It is no failure.
// It is an error so that nobody takes it for the end of the run.
type Delivered struct {
	RunID string   `json:"runId"`
	Gates []string `json:"answered"` // their ids
	PID   int      `json:"pid"`
}

func (d *Delivered) Error() string {
	return fmt.Sprintf("process %d has taken the answer to %s, and still holds run %s",
		d.PID, strings.Join(d.Gates, ", "), d.RunID)
}

// openToOthers changes the options of an execution so that other processes can
// reach it, and so that its own audience hears what they do.
func openToOthers(o *engine.Options, au Audience) {
	o.Tell = func(why *engine.Failure) { au.notify(QuestionClosed{why}) }
	noteCancel := func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.CancelRequested && e.By != "" {
			au.notify(CancelRequested{e.By})
		}
	}
	o.Observe = both(noteCancel, o.Observe)
	if w, stored := o.Store.(*journal.Writer); stored {
		w.Attach(o)
	}
}

// maxClaims is how often a resume that brings an answer may lose the race for a run's lease.
const maxClaims = 1000

// answer gives the answers of a resumption to the process that holds the run. If none
// does, or that process lets go of the run first, it carries on with the run itself.
func (a *App) answer(
	ctx context.Context, stored *engine.Run, r Resumption, au Audience, choose graphChooser,
) (*engine.Run, error) {
	id := stored.ID
	// With the gates fixed, an answer that loses a race or is sent again cannot land on a later question.
	r.Answers = slices.Clone(r.Answers)
	var gates []engine.Gate
	delivered := &Delivered{RunID: id}
	for i := range r.Answers {
		gate, err := stored.Gate(r.Answers[i].Gate)
		if err != nil {
			return nil, err
		}
		r.Answers[i].Gate = gate.ID
		gates = append(gates, gate)
		delivered.Gates = append(delivered.Gates, gate.ID)
	}

	wait := holderWait{runID: id, audience: au}
	unconfirmed := false // whether a holder was sent the answers, and did not reply
	for claims := 0; ; {
		holder, _ := a.Journal.Holder(id) // if it cannot be read, the claim says why
		if holder.Liveness(engine.Running) != journal.Live {
			remaining := r
			if unconfirmed && a.hasRecorded(id, gates[0], r.Answers[0]) { // a run takes all of them or none
				remaining.Answers = nil
			}
			run, err := a.carryOn(ctx, id, remaining, au, choose)
			claims++
			if !engine.HasCode(err, journal.CodeLeaseHeld) || claims == maxClaims || ctx.Err() != nil {
				return run, err
			}
			continue // another process was quicker
		}
		if err := a.checkDelivery(stored, r, au, holder); err != nil {
			return nil, err
		}
		err := holder.Control.Answer(ctx, r.Answers...)
		takenEarlier := unconfirmed && engine.HasCode(err, engine.CodeUnknownGate) &&
			a.hasRecorded(id, gates[0], r.Answers[0])
		if err == nil || takenEarlier {
			delivered.PID = holder.PID
			return nil, delivered
		}
		unconfirmed = unconfirmed || engine.HasCode(err, engine.CodeOutcomeUnknown)
		if err := wait.toRetry(ctx, holder, err); err != nil {
			return nil, err
		}
	}
}

// hasRecorded reports whether a run's journal has this answer to a gate. If the
// journal cannot be read, the claim that follows says why.
func (a *App) hasRecorded(id string, gate engine.Gate, answer engine.Answer) bool {
	value, _ := gate.Accept(answer) // an unusable answer equals none that was recorded
	isOpen := false
	for e, err := range a.Journal.Events(id) {
		switch {
		case err != nil:
			return false
		case e.Instance != gate.Instance:
		case e.Gate != nil:
			isOpen = e.Gate.ID == gate.ID
		case isOpen && e.Type == engine.NodeFinished:
			return e.By == answer.By && state.Equal(e.Result(), value)
		}
	}
	return false
}

// checkDelivery refuses to hand answers to a live run if the run would refuse them when
// paused, so that timing decides nothing, or if they come with changes that it cannot take.
func (a *App) checkDelivery(run *engine.Run, r Resumption, au Audience, holder *journal.Holder) error {
	if r.Model == run.Info.Model {
		r.Model = "" // naming the run's own model is no change
	}
	changes := append(r.changes(), a.Overrides...)
	if au.NotifyCommand != "" {
		changes = append(changes, "the command that it notifies with")
	}
	if len(changes) > 0 {
		const cause = "run %q is being executed by process %d, which can take an answer but no change of %s, " +
			"so the answer was not given"
		return refusef(journal.CodeLeaseHeld, cause, run.ID, holder.PID, strings.Join(changes, " or ")).
			with(Remedy{Action: ActionAnswer, Run: run.ID, Gate: r.Answers[0].Gate}).
			with(Remedy{Action: ActionCancel, Run: run.ID})
	}
	if run.Info.Rehearsal() || au.Person != nil {
		return nil
	}
	return a.checkPolicy(sourceOf(run))
}

// holderPatience is how long one holder is given to take an order. It outlasts a
// lease, so that a holder that is suspended comes to count as stalled first.
const holderPatience = journal.DefaultLease + 5*time.Second

// A holderWait paces the tries at giving an order to the holder of a run. A holder
// takes none while it gets ready to execute the run, or puts it away.
type holderWait struct {
	runID    string
	audience Audience

	socket string    // of the holder that is being waited for
	since  time.Time // when it first did not take the order
	told   bool      // whether the audience knows of the wait
	// unknown is the error of the latest try that may have been taken, or nil.
	unknown error
}

// toRetry takes the error of a try. It returns nil when it is time for another, and
// otherwise the error to give up with.
func (w *holderWait) toRetry(ctx context.Context, holder *journal.Holder, err error) error {
	unknown := engine.HasCode(err, engine.CodeOutcomeUnknown)
	if !unknown && !engine.HasCode(err, engine.CodeNotLive) {
		return err
	}
	if unknown {
		w.unknown = err
	}
	if w.socket != holder.Control.Path {
		w.socket = holder.Control.Path
		w.since = time.Now()
	}
	waited := time.Since(w.since)
	switch {
	case waited > holderPatience && w.unknown != nil:
		return fmt.Errorf("run %q is held by process %d, and %w", w.runID, holder.PID, w.unknown)
	case waited > holderPatience:
		return engine.Failf(journal.CodeLeaseHeld, "run %q is held by process %d, which does not take the request: %v",
			w.runID, holder.PID, err)
	case waited > time.Second && !w.told:
		w.told = true
		w.audience.notify(WaitingForHolder{holder.PID})
	}
	return backOff(ctx, waited)
}

// backOff sleeps between two looks at something that has been awaited for so long.
func backOff(ctx context.Context, waited time.Duration) error {
	select {
	case <-time.After(min(max(waited/4, 2*time.Millisecond), 200*time.Millisecond)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
