// Package history turns the events of a run into a record of its attempts: what
// each was given, which model answered, how it ended, what it spent and how long
// it worked. An [engine.Run] knows only where a run stands; whatever shows or
// reuses its past reads this record.
//
// [Attempts] and [Steps] read a stored run. A [Tracker] does the same one event
// at a time, for a run that is live.
package history

import (
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Attempt is one try of a node, or of an item of a forEach. One that was cut
// off and taken up again is still one attempt. A set node, a skipped node and a
// node that failed before it could start each have one too, which took no time.
type Attempt struct {
	Instance engine.Instance
	// Node is as it was when the attempt last changed. It is nil for an attempt
	// that is known only from a checkpoint.
	Node *ir.Node
	// Visit counts the times that the node was scheduled, and Number the tries
	// within the visit, both from 1.
	Visit, Number int
	// Step is the step that the root graph was at when the attempt began.
	Step int

	// Outer is the attempt of the forEach or the graph node around this one, or nil.
	// Parts are the attempts whose Outer this is, in the order that they began.
	Outer *Attempt
	Parts []*Attempt

	// Status is Running, Interrupted while it waits for a person, or Waiting for a provider.
	// Cancelled means cut off or given up. A failure is Retrying, Handled or Failed, by what followed it.
	Status engine.Status
	// Executed is false if the attempt ended as it began, with nothing started.
	Executed bool
	// Effects is true for a call of a function that has effects.
	Effects bool
	// Gate is the question of a human node.
	Gate *engine.Gate

	// Recall says that the attempt took an earlier result, or why it did not. It is nil if none was looked for.
	Recall *event.Recall

	// Tools are those that an agent called, and Basis is what its executor reported.
	Tools []string
	Basis *event.Basis
	// Model is the provider/id that gave an agent's last reply, if that is known.
	Model string
	// Faults are those of providers that the attempt has outlasted or is waiting out, oldest first.
	Faults []Fault
	// Fallback is the model that it last asked, if that is not its node's first.
	Fallback string
	// CarriesOn is true if it continues the conversation of the failed attempt before it.
	// Its Transcript then includes that one's.
	CarriesOn bool
	// FollowUps are the messages that an agent was given in this attempt, after its prompt.
	FollowUps []string
	// Steers are the messages that were sent to its task, in this attempt or before it.
	Steers []engine.Steer
	// Usage is the attempt's own, and leaves out that of its Parts.
	Usage engine.Usage
	// Transcript says where an agent's conversation is. It is zero if none was kept.
	Transcript Transcript

	// Output is missing for a set node, and unless the attempt has completed.
	// Streams are those of a command for which it holds a stand-in.
	Output  state.Value
	Streams []event.Stream
	// Writes have their values, even those that were stored as a copy.
	Writes []engine.Write
	// Changes is what closing the node's workspace reported.
	Changes    state.Value
	AnsweredBy string
	Error      *engine.Failure

	// StartedAt is the time of day. From is the same moment on the run's clock,
	// [engine.Run.Active], which stands still while nothing executes the run.
	StartedAt engine.Millis
	From      time.Duration

	until  time.Duration // when it was last at work, or has been since
	worked time.Duration // up to until
	task   *engine.Task  // nil once the attempt is over
	given  *machine.Given
	due    bool // it has begun with a search for an earlier result, and is still to start
}

// A Fault is a provider's fault that stopped an attempt and did not fail it.
type Fault struct {
	At    engine.Millis
	Error *engine.Failure
	// Until is when the wait for it was to end. It is 0 if the agent changed its model or the run stopped.
	Until engine.Millis
}

// A Transcript is the part of a conversation file that one attempt wrote.
type Transcript struct {
	// File is a name in the run's [engine.Threads] area.
	File string
	// Start and End are offsets in bytes. End is -1 if the attempt may have
	// written up to the end of the file.
	Start, End int64
}

// Over reports whether nothing more can happen to the attempt.
func (a *Attempt) Over() bool { return a.task == nil }

// Reused reports whether the attempt took an earlier result, and so did no work.
func (a *Attempt) Reused() bool { return a.Recall != nil && a.Recall.Reused }

// Holds reports whether the attempt is of a forEach or a graph node, whose Parts do its work.
func (a *Attempt) Holds() bool {
	if a.Node == nil {
		return false
	}
	return a.Node.Graph != nil || a.Node.ForEach != nil && !a.Instance.IsItem()
}

// TotalUsage returns the usage of the attempt and of all that is inside it.
func (a *Attempt) TotalUsage() engine.Usage {
	total := a.Usage
	for _, part := range a.Parts {
		total = total.Plus(part.TotalUsage())
	}
	return total
}

// TotalReused counts the attempts that were reused, of this one and all that are inside it.
func (a *Attempt) TotalReused() (count int) {
	if a.Reused() {
		count++
	}
	for _, part := range a.Parts {
		count += part.TotalReused()
	}
	return count
}

// Worked returns how long the attempt has been at work when the run's clock reads
// now. Waiting for a person, a provider or a resume is not work.
func (a *Attempt) Worked(now time.Duration) time.Duration {
	if a.Status != engine.Running {
		return a.worked
	}
	return a.worked + max(0, now-a.until)
}

// Until returns where the attempt ends on the run's clock, which reads now.
func (a *Attempt) Until(now time.Duration) time.Duration {
	if a.Status == engine.Running || a.Status == engine.Interrupted || a.Status == engine.Waiting {
		return max(now, a.until)
	}
	return a.until
}

// setStatus moves the attempt on, and counts the time that it has worked up to now.
func (a *Attempt) setStatus(status engine.Status, now time.Duration) {
	a.worked = a.Worked(now)
	a.until = now
	a.Status = status
}
