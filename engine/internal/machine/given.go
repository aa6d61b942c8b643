package machine

// This file works out again what an attempt was given. A command's input and a call's
// arguments follow from the node and the state, so no event has to store them.

import (
	"math"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// A Given is all that an attempt's work was made from. It shares its values with the
// run, so it costs the same however large they are, and later events do not change it.
type Given struct {
	// Artifacts is where the run kept its artifacts at the time.
	Artifacts string
	// Recorded is the part that the event holds.
	Recorded event.Request

	node  *ir.Node
	view  state.Value
	dir   string
	model string // the first of an agent
	// streams lacks its Files. It is nil for format 1, which gave a reader the state as it was stored.
	streams *stream.Reader
}

// GivenTo returns what the task was given by the NodeStarted event e, which r has applied.
func GivenTo(r *Run, t *Task, e *event.Event) *Given {
	g := &Given{Artifacts: r.artifacts, node: t.Node, dir: r.Info.Dir}
	if t.Node.Type == ir.AgentNode {
		g.model = r.Info.Models(t.Node)[0]
	}
	g.view, _ = t.view() // it was good when the attempt began
	if r.format > 1 {
		g.streams = r.reader(t.scope, nil)
	}
	if e.Request != nil {
		g.Recorded = *e.Request
	}
	return g
}

// Work returns the work of the attempt, without what names or continues it. With an
// error, as when the file of a stream is gone, it has what is known without the state.
func (g *Given) Work(files stream.FileReader) (*work.Work, error) {
	n := g.node
	w := &work.Work{Node: n, Dir: g.dir, Prompt: g.Recorded.Prompt, System: g.Recorded.System, Argv: g.Recorded.Argv}
	if n.Type == ir.AgentNode {
		w.Model = g.model
		w.Cwd = n.Cwd.Source
		w.Images = prompt.Images(n, g.view)
		if n.Workspace == nil {
			return w, nil
		}
	}
	read, err := g.read(files)
	if err != nil {
		return w, err
	}
	switch n.Type {
	case ir.CommandNode:
		c, err := prompt.ForCommand(n, read.View, read.Exactly)
		if err != nil {
			return w, err
		}
		w.Argv = c.Argv
		w.Env = c.Env
		w.Cwd = c.Cwd
		w.Stdin = c.Stdin
	case ir.CallNode, ir.GraphNode:
		w.Args = arguments(n, read.View)
	}
	if n.Workspace != nil {
		w.Workspace = &work.Workspace{Node: n, Dir: g.dir}
		w.Workspace.Scope, err = prompt.Scope(n, read.View)
	}
	return w, err
}

// Rendered is [Given.Work] with the prompts as this release words them, and with that of a gate.
func (g *Given) Rendered(files stream.FileReader) (*work.Work, error) {
	w, err := g.Work(files)
	if err != nil || g.node.Type != ir.AgentNode && g.node.Type != ir.HumanNode {
		return w, err
	}
	read, err := g.read(files)
	if err != nil {
		return w, err
	}
	if g.node.Type == ir.HumanNode {
		w.Prompt = g.node.Prompt.Render(read.View)
		return w, nil
	}
	request, err := prompt.ForAgent(g.node, read.View, math.MaxInt)
	w.Prompt = request.Prompt
	w.System = request.System
	return w, err
}

// read returns the state as the attempt read it, with its streams whole.
func (g *Given) read(files stream.FileReader) (stream.Reading, error) {
	if g.streams == nil {
		return stream.Reading{View: g.view}, nil
	}
	reader := *g.streams
	reader.Files = files
	read, failure := reader.Read(g.view, g.node.Contents)
	if failure != nil {
		return read, withSubject(failure, "it")
	}
	return read, nil
}
