// Package prompt builds the requests of agents and commands, reads their replies, and keeps shared channels.
// It is pure, like the machine that calls it.
package prompt

// This file works out what an agent is asked to do, and which files a workspace covers.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Agent is what an agent is told.
type Agent struct {
	Prompt string
	System string // it is appended to Pi's own system prompt

	// Role is the start of System, which says what node the agent is.
	Role string
	// Transcript is the start of Prompt that stands before the node's own text, and shows a shared channel.
	Transcript string
}

// ForAgent builds the request of an agent node, which may take up to limit bytes.
func ForAgent(n *ir.Node, view state.Value, limit int) (Agent, error) {
	shown := slices.Concat(n.Prompt.Paths, n.SystemPrompt.Paths)
	var unshown state.Builder
	for _, path := range n.Reads {
		if !slices.ContainsFunc(shown, path.Equal) {
			unshown.Add(path.String(), view.Lookup(path))
			shown = append(shown, path)
		}
	}
	reads := unshown.Object()
	transcript, err := sharedTranscript(&n.Context, view, shown)
	if err != nil {
		return Agent{}, err
	}
	contract := replyContract(n)
	role := roleOf(n)

	// Lower bounds come first, so that nothing far too large is rendered.
	size := sizes{
		prompt:     n.Prompt.MinSize(view),
		transcript: len(transcript),
		contract:   len(contract),
		system:     len(role) + n.SystemPrompt.MinSize(view),
	}
	if reads.Len() > 0 {
		size.reads = reads.Size()
	}
	if least := size.sum(); least > max(limit, state.MaxFileBytes) {
		return Agent{}, size.overLimit(least, limit)
	}

	instruction := n.Prompt.Render(view)
	values := ""
	if reads.Len() > 0 {
		values = "Values from the graph's state, by path:\n" + reads.Indented()
	}
	a := Agent{
		Prompt: paragraphs(transcript, instruction, values, contract),
		System: paragraphs(role, n.SystemPrompt.Render(view)),
		Role:   role,
	}
	if transcript != "" {
		a.Transcript = transcript + "\n\n"
	}
	if total := len(a.Prompt) + len(a.System); total > limit {
		size.prompt = len(instruction)
		size.reads = len(values)
		size.system = len(a.System)
		return Agent{}, size.overLimit(total, limit)
	}
	if strings.TrimSpace(a.Prompt) == "" {
		return Agent{}, event.Failf(event.CodeMissingPath,
			"the prompt %q is empty once its placeholders are filled", clip.Head(n.Prompt.Source, 80))
	}
	return a, nil
}

// Images renders the images of an agent node, and leaves out those that are missing.
func Images(n *ir.Node, view state.Value) []string {
	if len(n.Images) == 0 {
		return nil
	}
	return slices.DeleteFunc(spread(n.Images, view, state.Value.Display), func(url string) bool { return url == "" })
}

// sizes are the bytes that each part of a request takes.
type sizes struct{ prompt, reads, transcript, contract, system int }

func (s sizes) sum() int { return s.prompt + s.reads + s.transcript + s.contract + s.system }

func (s sizes) overLimit(total, limit int) error {
	return event.Failf(event.CodePromptBudget, "the prompt takes %d bytes, over maxPromptBytes (%d): "+
		"prompt %d, reads %d, shared transcript %d, response contract %d, system prompt %d",
		total, limit, s.prompt, s.reads, s.transcript, s.contract, s.system)
}

// paragraphs joins the texts that are not empty.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n\n")
}

// replyContract asks for JSON. With a schema, the executor's tool does that.
func replyContract(n *ir.Node) string {
	if !n.Response.JSON || n.Response.Schema != nil {
		return ""
	}
	return "Reply with exactly one JSON value, and no text around it."
}

// roleOf tells an agent where it stands in the graph.
func roleOf(n *ir.Node) string {
	lines := []string{fmt.Sprintf("You are the node %q in a graph of agents.", n.ID)}
	if n.Response.Schema == nil { // with one, the executor's tool takes the output
		lines[0] += " Your last message is this node's output."
	}
	if n.Description != "" {
		lines = append(lines, "Your part: "+n.Description)
	}
	if n.Reviewer {
		lines = append(lines, "You are an independent reviewer: "+
			"judge the work by the evidence, not by what its author says of it.")
	}
	if n.ReadOnly {
		lines = append(lines, "You are read-only: do not try to change any file.")
	}
	switch n.Context.Mode {
	case ir.Thread:
		lines = append(lines, "This conversation is your private thread; "+
			"where the newest message differs from earlier ones, it is current.")
	case ir.Shared:
		lines = append(lines, "You share a conversation with other nodes; "+
			"its transcript is context, and the instruction after it is your task.")
	}
	return strings.Join(lines, "\n")
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// Scope renders the scope of a node's workspace, if it has one.
func Scope(n *ir.Node, view state.Value) ([]string, error) {
	if n.Workspace == nil || n.Workspace.Scope == nil {
		return nil, nil
	}
	patterns := spread(n.Workspace.Scope, view, func(v state.Value) string { return escapeGlob.Replace(v.Display()) })
	return patterns, requirePaths("workspace.scope", view, n.Workspace.Scope...)
}

// requirePaths refuses templates with a placeholder that names nothing, which would be rendered as "".
func requirePaths(field string, view state.Value, templates ...state.Template) error {
	for _, t := range templates {
		for _, path := range t.Paths {
			if !view.Lookup(path).Exists() {
				return event.Failf(event.CodeMissingPath,
					"%s uses {{%s}}, and there is nothing at that path", field, path)
			}
		}
	}
	return nil
}

// spread renders templates. One that is just the placeholder of a list gives
// one text for each item.
func spread(templates []state.Template, view state.Value, show func(state.Value) string) []string {
	texts := []string{}
	for _, t := range templates {
		if list := view.Lookup(t.Sole()); list.Kind() == state.ListKind {
			for _, item := range list.Items() {
				texts = append(texts, show(item))
			}
		} else {
			texts = append(texts, t.RenderFunc(view, show))
		}
	}
	return texts
}
