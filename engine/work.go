package engine

// This file is the contract between the engine and what carries work out.

import (
	"context"
	"path/filepath"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Executor carries out attempts. It decides nothing: retries, limits and
// the reading of replies are the engine's.
type Executor interface {
	// Check reports what would keep g's nodes from running, such as a missing
	// program, and how to mend it. It spends nothing. The engine calls it before
	// it records anything, and returns its error as a refusal. But with
	// EXECUTOR_UNAVAILABLE a new run is recorded, and fails at once, to be resumed.
	Check(ctx context.Context, g *ir.Graph, info Info) error

	// Execute makes one attempt, and is called from many goroutines. Once ctx
	// ends it must stop the work and return soon.
	//
	// An error fails the attempt: a [*Failure] gives its code, and any other
	// counts as PROCESS_ERROR. There is one exception. EXECUTOR_UNAVAILABLE says
	// that the attempt could not be begun or followed; the run fails with it, and
	// a resume takes the attempt up again. The Reply's Tools count even with an error.
	Execute(ctx context.Context, w *Work, r Reporter) (Reply, error)
}

// A Reporter hears from one attempt while it runs.
type Reporter interface {
	// Spend counts usage, durably: call it after each model turn, failed ones
	// and compactions included. An error means that no further model request may
	// be made. If the agent has finished anyway, return its reply; if not, stop
	// it and return this error. Zero usage only asks, and records nothing.
	Spend(Usage) error
	// Progress passes on live output, which is never stored.
	Progress(Progress)
}

// Progress is a moment of live output.
type Progress struct {
	Text string `json:"text,omitzero"` // more of the reply, or of a command's output
	Tool string `json:"tool,omitzero"` // a tool that is starting
}

// Work is one attempt of an agent, command or call node, with all templates
// rendered. An executor must not change it; a wrapper passes on a copy.
type Work struct {
	// ID is made of the run's id, the instance and Try. It is the same when an
	// attempt that was cut off is taken up again.
	ID       string   `json:"id"`
	RunID    string   `json:"runId"`
	Instance Instance `json:"instance"`
	// Try counts the attempts of this instance in the whole run, from 1.
	Try  int      `json:"try"`
	Node *ir.Node `json:"-"`

	// Continued is true if the attempt was cut off before. An agent should then
	// carry on from what its conversation holds after Offset, and be sent the
	// prompt only if that is nothing. Spent is the usage counted for it so far.
	Continued bool  `json:"continued,omitzero"`
	Spent     Usage `json:"spent,omitzero"`
	// Unsafe is true for work with effects that is not declared safe to repeat.
	// See [Options.Collects].
	Unsafe bool `json:"unsafe,omitzero"`
	// Share and Epoch are set under [Options.Collects]. For the first, see
	// [Work.Unattended]. The second names the execution in which the attempt
	// first began, by the time of its start, and so tells copies of a run apart.
	Share Budget `json:"share,omitzero"`
	Epoch Millis `json:"epoch,omitzero"`

	// Dir is the run's directory or, in a workspace, its copy. Cwd is the node's
	// own setting. See [Work.WorkDir].
	Dir string `json:"dir,omitzero"`
	Cwd string `json:"cwd,omitzero"`
	// Workspace is the innermost workspace around the node, or nil. The engine
	// has opened it.
	Workspace *Workspace `json:"-"`

	// Agents. Model is the node's or else the run's; System is appended to Pi's
	// own system prompt.
	Model  string `json:"model,omitzero"`
	Prompt string `json:"prompt,omitzero"`
	System string `json:"system,omitzero"`
	// Conversation is the Pi session file to use, which exists and may be empty.
	// Its first Offset bytes come from earlier attempts. If the path is empty,
	// keep the conversation in memory.
	Conversation string `json:"conversation,omitzero"`
	Offset       int64  `json:"offset,omitzero"`

	// Commands. Env holds NAME=value pairs to add to the environment. What another
	// command printed is passed on byte for byte, so these need not be UTF-8.
	Argv  []string `json:"argv,omitempty"`
	Env   []string `json:"env,omitempty"`
	Stdin string   `json:"stdin,omitzero"`
	// StateBytes is the largest maxStateBytes of the graphs around the node. See [Work.KeptBytes].
	StateBytes int `json:"stateBytes,omitzero"`

	// Calls: an object.
	Args state.Value `json:"args,omitzero"`
}

// WorkDir returns the directory in which the attempt runs.
func (w *Work) WorkDir() string {
	if filepath.IsAbs(w.Cwd) {
		return w.Cwd
	}
	return filepath.Join(w.Dir, w.Cwd)
}

// KeptBytes returns the length of the longest stream that the reply of a command must hold
// whole, if its node sets no response.maxBytes.
func (w *Work) KeptBytes() int { return max(keptStreamBytes, w.StateBytes) }

// A Reply is what an attempt gave, before the engine reads it.
type Reply struct {
	// Text is an agent's last message, or a command's standard output.
	Text string `json:"text,omitzero"`
	// Value is a call's result, or what an agent handed in for its schema.
	Value state.Value `json:"value,omitzero"`

	// Tools names the tools that an agent called, each once.
	Tools []string `json:"tools,omitempty"`
	// Messages are an agent's messages before its last, needed only for capture "full".
	Messages []Message `json:"messages,omitempty"`

	// Commands. Truncated says that a stream was cut, for being longer than the node's
	// response.maxBytes or else than [Work.KeptBytes]. For JSON only Text counts.
	ExitCode  int    `json:"exitCode,omitzero"`
	Stderr    string `json:"stderr,omitzero"`
	Truncated bool   `json:"truncated,omitzero"`
}

// A Message is a part of an agent's conversation.
type Message struct {
	Role    string `json:"role"`          // "assistant" or "tool"
	Name    string `json:"name,omitzero"` // of the tool
	Content string `json:"content"`
}

// A Function is Go code that call nodes can name. It reads w.Args, and may be
// called from many goroutines. A [*Failure] keeps its code; any other error,
// or a panic, is CALL_FAILED.
type Function struct {
	Call func(ctx context.Context, w *Work) (state.Value, error)
	// Effects is false for a pure function, which may be run again after a crash.
	// One with effects is treated like a command that mutates.
	Effects bool
	// Idempotent says that the effects are safe to repeat, as a node may say of
	// itself. A call that a crash cut off is then made again.
	Idempotent bool
}

// A Mux is an [Executor] that passes each node to the executor for its type.
type Mux map[ir.NodeType]Executor

// Check implements [Executor]. It asks only the executors that g needs.
func (m Mux) Check(ctx context.Context, g *ir.Graph, info Info) (err error) {
	checked := map[ir.NodeType]bool{}
	g.Walk(func(n *ir.Node) {
		needed := n.Type == ir.AgentNode || n.Type == ir.CommandNode || n.Source != ""
		if !needed || checked[n.Type] || err != nil {
			return
		}
		if checked[n.Type] = true; m[n.Type] == nil {
			err = noExecutor(n)
		} else {
			err = m[n.Type].Check(ctx, g, info)
		}
	})
	return err
}

// Execute implements [Executor].
func (m Mux) Execute(ctx context.Context, w *Work, r Reporter) (Reply, error) {
	if m[w.Node.Type] == nil {
		return Reply{}, noExecutor(w.Node)
	}
	return m[w.Node.Type].Execute(ctx, w, r)
}

func noExecutor(n *ir.Node) error {
	return Failf(CodeNoExecutor, "node %q: there is no executor for %s nodes", n.ID, n.Type)
}

// A Workspace asks for a private copy of a Git working tree, for one attempt.
type Workspace struct {
	// ID is the [Work.ID] of the attempt, and so survives a crash. For a graph
	// node it is that of the attempt that began the subgraph.
	ID   string
	Node *ir.Node
	// Parent is the workspace of an enclosing graph node, which is then the tree
	// to copy and to publish to. If it is nil, that is the tree around Dir.
	Parent *Workspace
	// Dir is the run's directory.
	Dir string
	// Scope holds the node's patterns, rendered, with a backslash before each
	// glob character in inserted text. It is nil for the whole tree.
	Scope []string
}

// Workspaces makes and ends private copies. Its methods are called from many
// goroutines, and again with the same workspace after a crash.
type Workspaces interface {
	// Check reports why nodes cannot have workspaces in dir.
	Check(ctx context.Context, dir string) error
	// Open returns the directory in the copy that stands for w.Dir. It makes the
	// copy, and its parents, the first time; later calls find it as it was left.
	// That holds even after a Close that was not ok, because a subgraph that
	// failed carries on where it stopped.
	Open(ctx context.Context, w *Workspace) (string, error)
	// Close ends a workspace, opened or not, as its mode says, and returns the
	// object for the node's workspace.output. It publishes only if ok, and never
	// twice. The changes of a failed attempt are kept as the object's "patch".
	// An error fails the node.
	Close(ctx context.Context, w *Workspace, ok bool) (state.Value, error)
}
