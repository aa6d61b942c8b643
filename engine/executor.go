package engine

// This file is the contract between the engine and what carries work out.

import (
	"context"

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
	//
	// An agent returns at once on its provider's fault, with one of the PROVIDER_ codes and
	// [Failure.Model]. The engine waits or picks a fallback, and hands the work out again as Continued.
	Execute(ctx context.Context, w *Work, r Reporter) (Reply, error)
}

// A Reporter hears from one attempt while it runs.
type Reporter interface {
	// Spend counts usage, durably: call it after each model turn, failed ones
	// and compactions included. An error means that no further model request may
	// be made. If the agent has finished anyway, return its reply; if not, stop
	// it and return this error. Zero usage only asks, and records nothing: call it
	// before each request. Count a turn only if the model has answered.
	Spend(Usage) error
	// Progress passes on live output, which is never stored.
	Progress(Progress)
}

// Progress is a moment of live output.
type Progress struct {
	Text string `json:"text,omitzero"` // more of the reply, or of a command's output
	Tool string `json:"tool,omitzero"` // a tool that is starting
	// ToolsDone is true once all the tools that have started have ended.
	ToolsDone bool `json:"toolsDone,omitzero"`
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
		checked[n.Type] = true
		if m[n.Type] == nil {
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

// Workspaces makes and ends private copies. Its methods are called from many
// goroutines, and again with the same workspace after a crash.
//
// An error with the code WORKSPACE_UNAVAILABLE is no failure of the node. The run
// fails with it, and a resume makes the same call again.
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
	// An error fails the node, unless it is a [work.SendBack].
	Close(ctx context.Context, w *Workspace, ok bool) (state.Value, error)
}

// A WriteGuard is a [Workspaces] that has a say in what the file tools of agents write. See [Work.BeforeWrite].
type WriteGuard interface {
	BeforeWrite(ctx context.Context, w *Workspace, file string) error
}

// A Relocator is a [Workspaces] that has a say in the environment of the programs that run in a copy.
type Relocator interface {
	// Relocation returns the [Work.Relocate] for a workspace that is open.
	Relocation(ctx context.Context, w *Workspace) (func(env []string) []string, error)
}
