package app

// This file has what the service says to those who attend it, and what it asks them.

import (
	"context"

	"github.com/pi-graph/pigraph/engine"
)

// An Audience is who attends one execution. The zero Audience is nobody: the
// graph's policy then decides whether it may run, and a gate pauses the run.
type Audience struct {
	// Person is nil if the run is not interactive.
	Person Person
	// Yes stands for the Person's yes to each confirmation, and to repeating an effect that a rerun cannot reuse.
	Yes bool
	// SessionModel is the model of the caller's own conversation, if it has one. A run
	// that was given no model uses it, and follows the session from one resume to the next.
	SessionModel string
	// SessionThinking is its thinking level, for the agents that use that model and set none.
	SessionThinking string

	// Detach has the run go on in a process of its own, once the checks and confirmations are through. The
	// error is then [*Detached], unless the run has ended by then. There, MaxWait defaults to [DetachedMaxWait].
	Detach bool
	// AwaitsAnswers keeps the run live at its gates, for as long as its MaxWait, as a detached
	// one is. It holds no Pi while it only waits. The answers come through [App.Resume].
	AwaitsAnswers bool
	// NotifyCommand, if set, is run by sh when a gate opens, a long wait begins and the
	// run ends or pauses. It gets an [Announcement] on stdin.
	NotifyCommand string

	// Observe and Progress are those of [engine.Options].
	Observe  func(*engine.Event, *engine.Run)
	Progress func(engine.Instance, engine.Progress)
	// Notify hears of things beside the run's events, on any goroutine.
	Notify func(Notice)
}

// AlsoObserving returns the audience with one more observer, which hears of each event first.
func (au Audience) AlsoObserving(observe func(*engine.Event, *engine.Run)) Audience {
	au.Observe = both(observe, au.Observe)
	return au
}

// both returns a callback that calls two in turn. The second may be nil.
func both[A, B any](first, second func(A, B)) func(A, B) {
	if second == nil {
		return first
	}
	return func(a A, b B) {
		first(a, b)
		second(a, b)
	}
}

func (au Audience) notify(n Notice) {
	if au.Notify != nil {
		au.Notify(n)
	}
}

// A Person answers for an interactive run, one question at a time. It is never a model.
type Person interface {
	// Confirm asks a question of yes or no.
	Confirm(context.Context, Confirmation) (bool, error)
	// Ask is an [engine.Options.Ask].
	Ask(context.Context, engine.Gate) (engine.Answer, error)
}

// A Confirmation is a [ConfirmProjectGraph], a [ConfirmMutations] or a [ConfirmTrust].
type Confirmation interface{ confirmation() }

// ConfirmProjectGraph asks whether to run a graph that was discovered in the project.
type ConfirmProjectGraph struct{ Graph *Source }

// ConfirmMutations asks whether to run a graph that can change things, starting in Dir.
type ConfirmMutations struct {
	Graph     *Source
	Dir       string
	Mutations []Mutation
}

// ConfirmTrust asks whether to trust a project.
type ConfirmTrust struct {
	// Folder is the project's folder of graphs, and Files are the graphs in it.
	Folder string
	Files  []string
	// PiConfig is the project's own Pi configuration, if it has one.
	PiConfig string
	// Agents is the project's folder of named agents, if it has one.
	Agents string
}

func (ConfirmProjectGraph) confirmation() {}
func (ConfirmMutations) confirmation()    {}
func (ConfirmTrust) confirmation()        {}

// A Notice is something to know that stops nothing. It has one of the types below, such as [Warning].
type Notice interface{ notice() }

// A Warning is a problem that the service got past, such as the torn end of a journal.
type Warning struct{ Err error }

// StaleResults says that a run has results which its graph would no longer give.
type StaleResults struct {
	Impact engine.Impact
	// Completed is true if the run only shows them, and false if it goes on from them.
	Completed bool
	// Fork is the way to the results of the new graph.
	Fork Remedy
}

// EditNotRead says that nothing which a fork has still to run reads an edited path.
type EditNotRead struct{ Path string }

// RoleUnset says that a role has no model, so its agents use the run's.
type RoleUnset struct{ Role string }

// Intent says what a workflow has set out to do, before it changes anything. A model may have worded it.
type Intent struct{ Text string }

// NothingToRetry says that a retry was asked for, and the run has no handled failure.
type NothingToRetry struct{}

// RetryingInFork says that a retry takes place in a new run, and leaves its source as it is.
type RetryingInFork struct{ Fork, Source string }

// UnfinishedWork says where the changes of a node that did not finish are kept.
type UnfinishedWork struct{ Node, Path string }

// IgnoredFilesKept says that an agent in a workspace wrote files that Git ignores.
// They are not published, and are in the tar file Archive.
type IgnoredFilesKept struct {
	Node    string
	Paths   []string
	Archive string
}

// FilesForceAdded says that the changes of a node have files that Git ignores, and so would leave out of a commit.
type FilesForceAdded struct {
	Node  string
	Paths []string
}

// QuestionClosed says why a gate is no longer being asked, or why an answer to it was not taken.
type QuestionClosed struct{ Why *engine.Failure }

// CancelRequested says that someone else has asked the run to stop.
type CancelRequested struct{ By string }

// DetachedSaid has the warnings and errors of a detached process, as that worded them.
type DetachedSaid struct{ Text string }

// WaitingForHolder says that the process which holds a run is slow to take a request.
type WaitingForHolder struct{ PID int }

func (QuestionClosed) notice()   {}
func (CancelRequested) notice()  {}
func (WaitingForHolder) notice() {}
func (DetachedSaid) notice()     {}
func (Intent) notice()           {}
func (Warning) notice()          {}
func (StaleResults) notice()     {}
func (EditNotRead) notice()      {}
func (NothingToRetry) notice()   {}
func (RetryingInFork) notice()   {}
func (IgnoredFilesKept) notice() {}
func (FilesForceAdded) notice()  {}
func (UnfinishedWork) notice()   {}
func (RoleUnset) notice()        {}
