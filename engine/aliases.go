package engine

// This file gives the types of the packages below the engine their names here, so that
// a program needs only one import.

import (
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/machine"
	"github.com/pi-graph/pigraph/engine/work"
)

// A Run is the fold of a run's events. The zero Run is ready for its Apply method, which
// alone changes it. It is not safe for concurrent use.
//
// Its chief members are these; [machine.Run] describes them all.
//
//	ID, Info, Graph, Input  what it was started with
//	Status, Failure, Usage  how it stands, why it failed, and what it has cost
//	Succeeded(), Gaps()     whether it completed unflagged and with no work missing, and what is missing
//	Flagged()               whether it completed, and its graph's result.failIf held
//	Result(), State()       what it gives, and its whole state
//	Gates()                 the questions that wait for an answer
//	Waits(), ResumeAt       the providers that it waits for, and when to resume it if it paused for one
//	Tasks(), Task(instance) the latest visit to each node
//	Summary()               most of the above, for encoding as JSON
type Run = machine.Run

// A Task is one visit to a node, or one item of a forEach. See [machine.Task].
type Task = machine.Task

// A Summary is how a run stands, in the form that programs are given. See [machine.Summary].
type Summary = machine.Summary

// A Warning is something that went wrong and did not fail the run. It has a Code and a Message.
type Warning = machine.Warning

// An Impact says how far a run went as another graph would have gone. See [machine.Impact].
type Impact = machine.Impact

// Work is one attempt of an agent, command or call node, with all templates rendered. See [work.Work].
type Work = work.Work

// A Reply is what an attempt gave, before the engine reads it. See [work.Reply].
type Reply = work.Reply

// A Workspace asks for a private copy of a Git working tree. See [work.Workspace].
type Workspace = work.Workspace

// Files keeps what a run holds outside its events. See [work.Files].
type Files = work.Files

// An Area is a folder of one run's files. See [work.Area].
type Area = work.Area

// The areas.
const (
	Threads   = work.Threads
	Artifacts = work.Artifacts
)

// An Event is one fact about a run. See [event.Event].
type Event = event.Event

// An EventType says what happened. See [event.Type].
type EventType = event.Type

// An Instance addresses a node within a run, as in "build[2]/test". See [event.Instance].
type Instance = event.Instance

// A Status is where a run or a task stands. See [event.Status].
type Status = event.Status

// A Failure is an error with a stable code. See [event.Failure].
type Failure = event.Failure

// A Gate is a question that a human node has put. See [event.Gate].
type Gate = event.Gate

// An Answer is a person's reply to a gate. See [event.Answer].
type Answer = event.Answer

// A Gap is a piece of work that a completed run lacks. See [event.Gap].
type Gap = event.Gap

// A Wait is a model that cannot be asked for the time being. See [event.Wait].
type Wait = event.Wait

// A Recall says that a task took an earlier result, or why it did not. See [event.Recall].
type Recall = event.Recall

// Reuse sums up what a run took from earlier ones. See [event.Reuse].
type Reuse = event.Reuse

// A Retry is where a retry of a run's handled failures begins. Package reuse carries one out.
type Retry = machine.Retry

// The answers to a gate that asks about an effect.
const (
	RepeatEffect = event.RepeatEffect
	EffectIsDone = event.EffectIsDone
)

// Usage is what models were paid for. See [event.Usage].
type Usage = event.Usage

// Info is what a run remembers of how it was started. See [event.Info].
type Info = event.Info

// A Setup starts a run, or changes one. See [event.Setup].
type Setup = event.Setup

// Millis is a moment, in milliseconds since the Unix epoch. See [event.Millis].
type Millis = event.Millis

// A Write is one change that a node asks for. See [event.Write].
type Write = event.Write

// A RouteTaken records which way a node's route went. See [event.RouteTaken].
type RouteTaken = event.RouteTaken

// A Request records what an attempt was asked to do. See [event.Request].
type Request = event.Request

// A Conversation is a Pi session file, and its length. See [event.Conversation].
type Conversation = event.Conversation

// Format is the version of the stored form of events.
const Format = event.Format

// The types of event. Package event says which fields each of them uses.
const (
	RunStarted      = event.RunStarted
	RunResumed      = event.RunResumed
	RunForked       = event.RunForked
	RunLocated      = event.RunLocated
	RunEnded        = event.RunEnded
	CancelRequested = event.CancelRequested
	RunSlept        = event.RunSlept
	StepStarted     = event.StepStarted
	StepCommitted   = event.StepCommitted
	StepRescheduled = event.StepRescheduled
	NodeReady       = event.NodeReady
	NodeExpanded    = event.NodeExpanded
	NodeRecalled    = event.NodeRecalled
	NodeStarted     = event.NodeStarted
	NodeSpent       = event.NodeSpent
	NodeStopped     = event.NodeStopped
	NodeSteered     = event.NodeSteered
	NodeCancelled   = event.NodeCancelled
	NodeWaiting     = event.NodeWaiting
	NodeSentBack    = event.NodeSentBack
	NodeReset       = event.NodeReset
	NodeHeld        = event.NodeHeld
	NodeFinished    = event.NodeFinished
	NodeFailed      = event.NodeFailed
	NodeSkipped     = event.NodeSkipped
)

// A run is in one of the first five. One that is Running with no live executor has crashed.
const (
	Running     = event.Running
	Completed   = event.Completed
	Failed      = event.Failed
	Interrupted = event.Interrupted
	Cancelled   = event.Cancelled
	Queued      = event.Queued
	Retrying    = event.Retrying
	Waiting     = event.Waiting
	Handled     = event.Handled
	Skipped     = event.Skipped
)

// The values of [RouteTaken.Case] that are no index.
const (
	DefaultCase = event.DefaultCase
	ErrorCase   = event.ErrorCase
)

// Codes of a failed attempt that may be retried.
const (
	CodeAgentFailed     = event.CodeAgentFailed
	CodeProcessError    = event.CodeProcessError
	CodeNodeTimeout     = event.CodeNodeTimeout
	CodeEmptyOutput     = event.CodeEmptyOutput
	CodeNotJSON         = event.CodeNotJSON
	CodeInvalidOutput   = event.CodeInvalidOutput
	CodeOutputTruncated = event.CodeOutputTruncated
	CodeCommandFailed   = event.CodeCommandFailed
)

// Codes of a failed attempt that is not retried.
const (
	CodeRequestRefused    = event.CodeRequestRefused
	CodeOutputLimit       = event.CodeOutputLimit
	CodePromptBudget      = event.CodePromptBudget
	CodeThreadMissing     = event.CodeThreadMissing
	CodeSharedInvalid     = event.CodeSharedInvalid
	CodeNodeMaxTurns      = event.CodeNodeMaxTurns
	CodeNodeMaxTokens     = event.CodeNodeMaxTokens
	CodeNodeMaxCost       = event.CodeNodeMaxCost
	CodeSetNode           = event.CodeSetNode
	CodeFailNode          = event.CodeFailNode
	CodeCallFailed        = event.CodeCallFailed
	CodeOutcomeUnknown    = event.CodeOutcomeUnknown
	CodeNodeCancelled     = event.CodeNodeCancelled
	CodeGateExpired       = event.CodeGateExpired
	CodeForEachInvalid    = event.CodeForEachInvalid
	CodeMissingPath       = event.CodeMissingPath
	CodeScopeViolation    = event.CodeScopeViolation
	CodeWorkspaceConflict = event.CodeWorkspaceConflict
	CodeSkipped           = event.CodeSkipped
)

// Codes of a provider's fault. They are not the node's, so its onError sees only those listed in its also.
const (
	CodeProviderBusy    = event.CodeProviderBusy
	CodeProviderQuota   = event.CodeProviderQuota
	CodeProviderRefused = event.CodeProviderRefused
)

// Codes that fail a whole graph. Its own nodes' onError never sees them.
const (
	CodeMaxFailures          = event.CodeMaxFailures
	CodeWorkspaceUnavailable = event.CodeWorkspaceUnavailable
	CodeMaxSteps             = event.CodeMaxSteps
	CodeMaxNodeRuns          = event.CodeMaxNodeRuns
	CodeMaxCost              = event.CodeMaxCost
	CodeMaxTokens            = event.CodeMaxTokens
	CodeTimeout              = event.CodeTimeout
	CodeMaxStateBytes        = event.CodeMaxStateBytes
	CodeMaxStatePathBytes    = event.CodeMaxStatePathBytes
	CodeMaxStateDepth        = event.CodeMaxStateDepth
	CodeStateConflict        = event.CodeStateConflict
	CodeParallelThread       = event.CodeParallelThread
	CodeConditionFailed      = event.CodeConditionFailed
	CodeStreamLost           = event.CodeStreamLost
	CodeUnavailable          = event.CodeUnavailable
)

// Codes of a refusal: an error returned before anything is recorded.
const (
	CodeInvalidInput    = event.CodeInvalidInput
	CodeMissingInput    = event.CodeMissingInput
	CodeInvalidAnswer   = event.CodeInvalidAnswer
	CodeUnknownNode     = event.CodeUnknownNode
	CodeTooLate         = event.CodeTooLate
	CodeUnknownGate     = event.CodeUnknownGate
	CodeUnknownFunction = event.CodeUnknownFunction
	CodeNoExecutor      = event.CodeNoExecutor
	CodeGraphChanged    = event.CodeGraphChanged
	CodeInvalidStep     = event.CodeInvalidStep
	CodeNotLive         = event.CodeNotLive
)

// The kinds of [Gap].
const (
	FailureGap = event.FailureGap
	JoinGap    = event.JoinGap
)

// Codes of a [Warning].
const (
	WarnHandledFailures = machine.WarnHandledFailures
	WarnFailedItems     = machine.WarnFailedItems
	WarnJoinNotReached  = machine.WarnJoinNotReached
)

// At returns t as Millis.
func At(t time.Time) Millis { return event.At(t) }

// Located returns the event that tells a replayed run where it was found. See [event.Located].
func Located(runID, artifacts string) *Event { return event.Located(runID, artifacts) }

// AppendEvent appends e as one line's worth of JSON, with no newline.
func AppendEvent(dst []byte, e *Event) ([]byte, error) { return event.AppendEvent(dst, e) }

// DecodeEvent sets e to the event in data, and keeps no reference to data.
func DecodeEvent(data []byte, e *Event) error { return event.DecodeEvent(data, e) }

// Failf returns a failure, which is retryable if its code is one of those listed as such.
func Failf(code, format string, args ...any) *Failure { return event.Failf(code, format, args...) }

// AsFailure returns the [Failure] in err's chain, with err's whole message. If
// there is none it makes one with the given code.
func AsFailure(err error, code string) *Failure { return event.AsFailure(err, code) }

// HasCode reports whether the [Failure] in err's chain has this code.
func HasCode(err error, code string) bool { return event.HasCode(err, code) }
