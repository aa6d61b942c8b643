// Package event defines what a run records: its events, and the values that they carry.
//
// Package engine has aliases for the common names, so most programs need not import this one.
package event

// This file defines the events. Their JSON is the stored form of a run: a name
// or a meaning, once released, changes only with the journal's format version.

import (
	"cmp"
	"time"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// Format is the version of the stored form. A run that an earlier release began
// has events of several formats, and each [Setup] says which follow it.
const Format = 3

// A Type says what happened, and so which fields of an [Event] are set.
type Type string

// The event types, each with the fields that it uses beside Type and Time.
const (
	// RunStarted is the first event: Setup.
	RunStarted Type = "run_started"
	// RunResumed begins each later execution: Setup, with what it changes.
	RunResumed Type = "run_resumed"
	// RunForked follows the events copied from another run: Setup.
	RunForked Type = "run_forked"
	// RunLocated is never stored. A reader applies it last, to say where it found the run: Setup. See [Located].
	RunLocated Type = "run_located"
	// RunEnded closes an execution that did not crash: Status, Error, Flagged, and as Output
	// the run's result, if that has a stream of which the state holds only a stand-in.
	// RetryAt is set if it pauses for a provider, and is when a resume is worth trying.
	// Instance is set if it pauses after that node, as [Setup.Until] asks.
	// HandedOver is true if it is cancelled only so that another process can carry on.
	RunEnded Type = "run_ended"
	// CancelRequested tells all work to stop: By, unless the execution's own context ended.
	// The run goes on until the work has stopped, and may still complete or fail meanwhile.
	CancelRequested Type = "cancel_requested"
	// RunSlept says that for SleptMs since the event before, the computer was asleep, or the run had nothing
	// to do but keep to a provider's pace. No timeout counts that.
	RunSlept Type = "run_slept"

	// StepStarted schedules Nodes as Step of the graph that Instance runs.
	StepStarted Type = "step_started"
	// StepCommitted folds the writes of Nodes into the state of the graph that
	// Instance runs: Step, Routes, Joins, Next. Nodes is given only in a ready
	// graph, where each node commits by itself.
	StepCommitted Type = "step_committed"
	// StepRescheduled follows a change of graph, and changes what is due in the
	// graph that Instance runs. The unfinished Nodes are dropped. Unless it is a
	// ready graph, Next are due, and Arrived wait at its barriers.
	StepRescheduled Type = "step_rescheduled"

	// NodeReady schedules Instance in a ready graph.
	NodeReady Type = "node_ready"
	// NodeExpanded fixes the list of a forEach: Instance, Items.
	NodeExpanded Type = "node_expanded"
	// NodeRecalled comes before the first attempt of Instance, if an earlier result was looked for and is
	// not taken: Recall, as Output the earlier answer of a gate, and a Conversation to carry on with. Before
	// that there may be one with the Gate that asks whether to repeat an effect, and one with its Output and By.
	// A result that is taken has Recall on its NodeStarted and NodeFinished instead.
	NodeRecalled Type = "node_recalled"
	// NodeStarted begins an attempt, or takes up one that was cut off:
	// Instance, Visit, Attempt, Request, Conversation, FollowUp, Gate. Set nodes have none.
	NodeStarted Type = "node_started"
	// NodeSpent counts the Usage of one model turn of Instance.
	NodeSpent Type = "node_spent"
	// NodeStopped records that an attempt was cut off by a cancel or a limit,
	// and can be taken up again: Instance, Conversation, Tools, Model. Error is set if a provider
	// was the cause, as when the agent moves to a fallback, and FollowUp if the agent is to be told more.
	NodeStopped Type = "node_stopped"
	// NodeSteered queues a message for the agent Instance: Steer. A later NodeStopped or
	// NodeStarted passes it on, with FollowUp and Told.
	NodeSteered Type = "node_steered"
	// NodeCancelled tells Instance to stop: By. Its NodeFailed follows once it has.
	NodeCancelled Type = "node_cancelled"
	// NodeWaiting records that an attempt waits for a provider until RetryAt, and is then taken
	// up again: Instance, Error, RetryAt, Conversation, Tools, Model.
	NodeWaiting Type = "node_waiting"
	// NodeReset gives up an unfinished attempt of Instance, because its node has
	// changed or, with Error, because its workspace was never opened. The next attempt starts afresh.
	NodeReset Type = "node_reset"
	// NodeHeld keeps the outcome of an attempt while its workspace is closed.
	// It has the fields of the NodeFinished or NodeFailed that it would have been.
	NodeHeld Type = "node_held"
	// NodeSentBack follows NodeHeld if the workspace of Instance refuses the work, for Error, and stays open.
	// The agent To carries on, and is told FollowUp. If it is inside Instance, the nodes after it run again.
	NodeSentBack Type = "node_sent_back"
	// NodeFinished is a success: Instance, Writes, Output, Conversation, Tools,
	// Model, Changes, Streams, and By for a gate.
	NodeFinished Type = "node_finished"
	// NodeFailed is a failed attempt: Instance, Error, Then, RetryAt, Writes,
	// Conversation, Tools, Model, Kept.
	NodeFailed Type = "node_failed"
	// NodeSkipped passes over a descendant of a handled failure: Instance, Writes.
	NodeSkipped Type = "node_skipped"
)

// An Event is one fact about a run. A run is nothing but the fold of its
// events by engine.Run.Apply.
type Event struct {
	Type     Type     `json:"type"`
	Time     Millis   `json:"time"`
	Instance Instance `json:"instance,omitzero"`

	Step   int          `json:"step,omitzero"`
	Nodes  []string     `json:"nodes,omitempty"`
	Routes []RouteTaken `json:"routes,omitempty"`
	// Joins are the barriers that fired, by their index in the graph's edges.
	Joins []int    `json:"joins,omitempty"`
	Next  []string `json:"next,omitempty"`
	// Arrived counts, by the index of a barrier and then by source, the completions that wait there.
	Arrived map[int]map[string]int `json:"arrived,omitempty"`

	// Visit counts the times that a graph has scheduled the node, and Attempt
	// the tries within the visit, both from 1.
	Visit        int           `json:"visit,omitzero"`
	Attempt      int           `json:"attempt,omitzero"`
	Items        int           `json:"items,omitzero"`
	Request      *Request      `json:"request,omitzero"`
	Conversation *Conversation `json:"conversation,omitzero"`
	Gate         *Gate         `json:"gate,omitzero"`
	Usage        *Usage        `json:"usage,omitzero"`

	// Writes are as the node made them, before any reducer.
	Writes []Write `json:"writes,omitempty"`
	// Output is set only if no write holds it: for an item of a forEach, and
	// for a node that does not store its output. See [Event.Result].
	Output state.Value `json:"output,omitzero"`
	// Streams are those for which a command's output holds a stand-in.
	Streams []Stream `json:"streams,omitempty"`
	// Tools names the tools that an agent called.
	Tools []string `json:"tools,omitempty"`
	// Model is the provider/id that gave an agent's last reply. Format 1 lacks it.
	Model string `json:"model,omitzero"`
	// Changes is what closing the node's workspace reported.
	Changes state.Value `json:"changes,omitzero"`
	// By says who answered a gate, or asked for a cancel.
	By string `json:"by,omitzero"`

	Recall *Recall `json:"recall,omitzero"`
	// Basis goes with Model, if the executor reports one.
	Basis *Basis `json:"basis,omitzero"`
	// Tree may be on any event.
	Tree *TreeMark `json:"tree,omitzero"`

	Error *Failure `json:"error,omitzero"`
	// Then is what follows a failure: [Retrying], [Handled] or [Failed].
	Then    Status `json:"then,omitzero"`
	RetryAt Millis `json:"retryAt,omitzero"`
	// Kept is true if the next attempt of an agent carries on with the conversation and
	// the workspace of this one, which has failed.
	Kept bool `json:"kept,omitzero"`
	// FollowUp is one more message for an agent, which it gets when it carries on.
	FollowUp string `json:"followUp,omitzero"`
	Steer    *Steer `json:"steer,omitzero"`
	// Told is how many of its steering messages an agent has, with those in FollowUp.
	Told int `json:"told,omitzero"`
	// To is the agent that work is sent back to.
	To      Instance `json:"to,omitzero"`
	SleptMs int64    `json:"sleptMs,omitzero"`

	Status     Status `json:"status,omitzero"`
	HandedOver bool   `json:"handedOver,omitzero"`
	Setup      *Setup `json:"setup,omitzero"`
	// Flagged is true if a run completes and the result.failIf of its graph holds.
	Flagged bool `json:"flagged,omitzero"`
}

// Result returns the output in a NodeFinished event of any node but a set node.
func (e *Event) Result() state.Value {
	if e.Output.Exists() || len(e.Writes) == 0 {
		return e.Output
	}
	return e.Writes[0].Value
}

// Located returns the event which says that a run is kept under this id, with its artifacts in this
// folder. Its stored events may say otherwise, because a data folder can be moved, and because the
// first steps of a fork were recorded by its source.
func Located(runID, artifacts string) *Event {
	return &Event{Type: RunLocated, Setup: &Setup{RunID: runID, Artifacts: artifacts}}
}

// Millis is a moment, in milliseconds since the Unix epoch.
type Millis int64

// At returns t as Millis.
func At(t time.Time) Millis { return Millis(t.UnixMilli()) }

// Time returns the moment in UTC.
func (m Millis) Time() time.Time { return time.UnixMilli(int64(m)).UTC() }

// String returns the moment as in "2027-01-02T12:52:21.101Z".
func (m Millis) String() string { return m.Time().Format("2006-01-02T15:04:05.000Z") }

// A Status is where a run or a task stands.
type Status string

// A run is in one of the first five. One that is Running with no live executor has crashed.
const (
	Running     Status = "running"
	Completed   Status = "completed"
	Failed      Status = "failed"
	Interrupted Status = "interrupted" // paused at a gate, or for a provider
	Cancelled   Status = "cancelled"   // for a task: cut off, and can be taken up again

	Queued   Status = "queued"
	Retrying Status = "retrying" // waiting out a backoff
	Waiting  Status = "waiting"  // for a provider; see [Wait]
	Handled  Status = "handled"  // failed, and onError carries on
	Skipped  Status = "skipped"
)

// A Write is one change that a node asks for.
type Write struct {
	Path  state.Path   `json:"path"`
	Mode  ir.WriteMode `json:"mode,omitzero"`
	Value state.Value  `json:"value,omitzero"`
	// From stands in for a large Value that the node copied from this path of
	// the state that it saw, so that the value is not stored again.
	From state.Path `json:"from,omitzero"`
}

// A Stream is what a command printed, if its output holds only a stand-in for that: the
// two ends, and a note.
type Stream struct {
	Name string `json:"name"` // "stdout" or "stderr"
	// Bytes is the size of the whole, or 0 if that is unknown.
	Bytes int64 `json:"bytes,omitzero"`
	// File is the name of the artifact that holds the whole, unless it was not kept.
	File string `json:"file,omitzero"`
	// Truncated is what the output would say with File in place.
	Truncated bool `json:"truncated,omitzero"`
}

// The values of [RouteTaken.Case] that are no index.
const (
	DefaultCase = -1 // no case matched; To is the route's default, if it has one
	ErrorCase   = -2 // the node failed, and To is its onError.to
)

// A RouteTaken records which way a node's route went.
type RouteTaken struct {
	From string   `json:"from"`
	Case int      `json:"case"`
	To   []string `json:"to,omitempty"`
}

// A Request records what an attempt was asked to do.
type Request struct {
	Prompt string   `json:"prompt,omitzero"`
	System string   `json:"system,omitzero"`
	Argv   []string `json:"argv,omitempty"`
	// Continued is true if the attempt had been cut off, and is taken up again.
	Continued bool `json:"continued,omitzero"`
	// CarriesOn is true if a new attempt continues the conversation of a failed one. See [Event.Kept].
	CarriesOn bool `json:"carriesOn,omitzero"`
	// Fallback is the model that is asked, if that is not the node's first.
	Fallback string `json:"fallback,omitzero"`
	// Uncached counts the bytes that the prompt has in common with other items' after it has differed from them.
	// It is left out unless they are many.
	Uncached int `json:"uncached,omitzero"`
	// Effects is true for a call of a function that has effects.
	Effects bool `json:"effects,omitzero"`
}

// A Conversation is a Pi session file in the run's engine.Threads area. Bytes is its
// length: in NodeStarted, before the attempt's prompt; in other events, after
// the attempt. So the two enclose the attempt's transcript.
type Conversation struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes,omitzero"`
}

// File returns the name of the conversation's file.
func (c Conversation) File() string { return c.ID + ".jsonl" }

// Info is what a run remembers of how it was started.
type Info struct {
	// Source is the absolute path of the graph's file, if it had one.
	Source string `json:"source,omitzero"`
	// Files are the other files that the graph was made from.
	Files []string `json:"files,omitempty"`
	// Dir is the directory in which agents and commands work.
	Dir string `json:"dir,omitzero"`
	// Model is for agents that name none. Empty leaves it to Pi.
	Model string `json:"model,omitzero"`
	// Thinking is the level of the agents that use Model and set none. It changes whenever Model is set.
	Thinking string `json:"thinking,omitzero"`
	// Roles maps the name of a role, such as "fast" for the model "@fast", to its model.
	Roles map[string]string `json:"roles,omitempty"`
	// NodeModels maps the id of an agent, in any subgraph, to the model that replaces its own.
	NodeModels map[string]string `json:"nodeModels,omitempty"`
	// Fallbacks are for all agents, after their own. See [Info.Models]. A list that is empty and not nil clears them.
	Fallbacks []string `json:"fallbacks,omitzero"`
	// Replies, if it exists, makes the run a rehearsal, and is its script.
	Replies state.Value `json:"replies,omitzero"`
	// Meta is for the program that starts the run; the engine only keeps it.
	Meta state.Value `json:"meta,omitzero"`
}

// Rehearsal reports whether the run is answered from a script.
func (i Info) Rehearsal() bool { return i.Replies.Exists() }

// A Setup starts a run or, with only some fields set, changes one.
type Setup struct {
	// Format is [Format] as it was when this was written. It is left out for 1.
	Format int         `json:"format,omitzero"`
	RunID  string      `json:"runId,omitzero"`
	Graph  state.Value `json:"graph,omitzero"`
	Input  state.Value `json:"input,omitzero"`
	Info   Info        `json:"info,omitzero"`
	// Artifacts is the run's artifact folder. When it changes, so do the
	// references in the state.
	Artifacts string `json:"artifacts,omitzero"`
	// Limits overrides members of the graph's limits, from now on.
	Limits state.Value `json:"limits,omitzero"`
	// RetryFailed reopens handled failures, in formats 1 and 2. A retry is now a Rerun.
	RetryFailed bool `json:"retryFailed,omitzero"`
	// Parent is the run that a fork was copied from.
	Parent string `json:"parent,omitzero"`
	// Edits overwrite parts of a fork's state.
	Edits []Write `json:"edits,omitempty"`
	// Rerun, if set, lets the run reuse earlier results from here on.
	Rerun *Rerun `json:"rerun,omitzero"`
	// Until is the node or the item after which a new run pauses.
	Until Instance `json:"until,omitzero"`
	// Checkpoint is where the run begins, if that is not the entry of its graph.
	Checkpoint *Checkpoint `json:"checkpoint,omitzero"`
}

// Ended reports whether a task with this status is over, whether or not it succeeded.
func (s Status) Ended() bool { return s == Completed || s == Handled || s == Failed || s == Skipped }

// With returns i with the fields that are set in changes. It never makes a real run a rehearsal.
func (i Info) With(changes Info) Info {
	i.Source = cmp.Or(changes.Source, i.Source)
	if len(changes.Files) > 0 {
		i.Files = changes.Files
	}
	i.Dir = cmp.Or(changes.Dir, i.Dir)
	if changes.Model != "" {
		i.Model = changes.Model
		i.Thinking = changes.Thinking
	}
	i.Roles = merged(i.Roles, changes.Roles)
	i.NodeModels = merged(i.NodeModels, changes.NodeModels)
	if changes.Fallbacks != nil {
		i.Fallbacks = changes.Fallbacks
	}
	if i.Rehearsal() {
		i.Replies = changes.Replies.Or(i.Replies)
	}
	i.Meta = changes.Meta.Or(i.Meta)
	return i
}

// ParseMillis reads a time in the form of RFC 3339, such as [Millis.String] gives.
func ParseMillis(text string) (Millis, error) {
	t, err := time.Parse(time.RFC3339, text)
	return At(t), err
}

// ContentHash returns the hash by which a message of a shared channel names an output. That of
// an artifact leaves out where the file is, so it still holds in a fork.
func ContentHash(output state.Value) string {
	if output.Get("kind").Text() == "artifact" {
		output = output.With("uri", state.Value{})
	}
	return output.Hash()
}
