package work

// This file is the contract between the engine and what finds earlier results for it.

import (
	"context"
	"slices"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Recaller looks for an earlier result of a task. It is called in the order in which tasks come up,
// and must return at once. The function that it returns does the search, on a goroutine of its own.
type Recaller func(*Query) func(context.Context) Recollection

// A Query describes a task that is about to make its first attempt. That is of an agent, a
// command, a Go function, a gate, or a subgraph with a workspace.
type Query struct {
	// Work lacks what names or continues an attempt. A gate has a Prompt, and a subgraph has Args.
	Work *Work
	// Effects are those of the function that it calls.
	Effects Effects
	// Thread is the conversation that an agent would add to. It is zero if there is none.
	Thread event.Conversation
	// Item is the item of the innermost forEach around the task, and List is what that is an item of.
	Item, List state.Value
	// Copy is the workspace of a subgraph around the task, or nil. Before the search,
	// the engine sets Dir to that copy's folder, or else to the run's.
	Copy *Workspace
	Dir  string

	// AfterEffect is a task that came before this one and had its effects anew, or is empty.
	// After is one that leads to this one, and has succeeded with [event.Recall.Matters].
	AfterEffect, After event.Instance
	// Answer is what a person said to the task's [Recollection.Question], if that was asked.
	Answer string
}

// A Recollection is the outcome of a search.
type Recollection struct {
	event.Recall

	// Question, if set, is put to a person, with Options as its answers. The search is then made again.
	Question string
	Options  []string
	// Earlier is the answer that a gate got before.
	Earlier state.Value

	// A reused result has a Reply, which gives Output, or else the Failure that ended its Attempts.
	Reply    Reply
	Output   state.Value
	Changes  state.Value
	Failure  *event.Failure
	Attempts int
	// Conversation is the file of an agent's conversation, with its length, and Offset is where the
	// task's own part begins. If the task is not reused, it carries on with that conversation.
	Conversation *event.Conversation
	Offset       int64
}

// HadEffects reports whether an attempt of a node has changed things outside the run, as far as is known.
// tools are those that an agent called, and effects is true for a function that has any. A command that
// is idempotent does not count, since it runs every time.
func HadEffects(n *ir.Node, tools []string, effects bool) bool {
	switch {
	case !n.Mutates():
		return effects
	case n.Type == ir.CommandNode:
		return !n.Idempotent
	}
	changes := func(tool string) bool { return !slices.Contains(ir.ReadOnlyTools(), tool) }
	return n.LoadExtensions || slices.ContainsFunc(tools, changes)
}

// A Witness is an executor of agents that can tell, without asking a model, whether
// an agent would see today what it saw before. It reports [Reply.Basis].
type Witness interface {
	// Setting returns what the agent of w would be given now.
	Setting(ctx context.Context, w *Work) (event.Setting, error)
	// Reread makes the reads in a transcript again, as the agent of w, and returns those that give
	// another result. It returns an error if it cannot vouch for the others.
	Reread(ctx context.Context, w *Work, t Transcript) (stale []Read, err error)
}

// A Transcript is a part of a conversation's file. End is negative for the end of the file.
type Transcript struct {
	File       string
	Start, End int64
	// Move turns the paths in a text from that conversation into those of today.
	Move func(string) string
}

// A Read is a call of a tool that looks at a file or a folder. Path is absolute.
type Read struct{ Tool, Path string }
