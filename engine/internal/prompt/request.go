// Package prompt builds the requests of agents and commands, reads their replies, and keeps shared channels.
// It is pure, like the machine that calls it.
package prompt

// This file works out what an attempt is asked to do: prompts and command lines.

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
}

// ForAgent builds the request of an agent node, which may take up to limit bytes.
func ForAgent(n *ir.Node, view state.Value, limit int) (Agent, error) {
	var a Agent
	shown := slices.Concat(n.Prompt.Paths, n.SystemPrompt.Paths)
	var reads state.Builder
	for _, path := range n.Reads {
		if !slices.ContainsFunc(shown, path.Equal) {
			reads.Add(path.String(), view.Lookup(path))
			shown = append(shown, path)
		}
	}
	transcript, err := sharedTranscript(&n.Context, view, shown)
	if err != nil {
		return a, err
	}
	read, contract, role := reads.Object(), replyContract(n), roleOf(n)

	// The lower bounds come first, so that nothing far too large is rendered.
	sizes := [...]int{n.Prompt.MinSize(view), 0, len(transcript), len(contract), len(role) + n.SystemPrompt.MinSize(view)}
	if read.Len() > 0 {
		sizes[1] = read.Size()
	}
	total := sizes[0] + sizes[1] + sizes[2] + sizes[3] + sizes[4]
	if total <= max(limit, state.MaxFileBytes) {
		instruction, readText := n.Prompt.Render(view), ""
		if read.Len() > 0 {
			readText = "Values from the graph's state, by path:\n" + read.Indented()
		}
		a.Prompt, a.System = paragraphs(transcript, instruction, readText, contract), paragraphs(role, n.SystemPrompt.Render(view))
		sizes[0], sizes[1], sizes[4], total = len(instruction), len(readText), len(a.System), len(a.Prompt)+len(a.System)
	}
	if total > limit {
		return a, event.Failf(event.CodePromptBudget, "the prompt takes %d bytes, over maxPromptBytes (%d): "+
			"prompt %d, reads %d, shared transcript %d, response contract %d, system prompt %d",
			total, limit, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4])
	}
	if strings.TrimSpace(a.Prompt) == "" {
		return a, event.Failf(event.CodeMissingPath, "the prompt %q is empty once its placeholders are filled", clip.Head(n.Prompt.Source, 80))
	}
	return a, nil
}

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
	lines := []string{fmt.Sprintf("You are the node %q in a graph of agents. Your last message is this node's output.", n.ID)}
	add := func(applies bool, line string) {
		if applies {
			lines = append(lines, line)
		}
	}
	add(n.Description != "", "Your part: "+n.Description)
	add(n.Reviewer, "You are an independent reviewer: judge the work by the evidence, not by what its author says of it.")
	add(n.ReadOnly, "You are read-only: do not try to change any file.")
	add(n.Context.Mode == ir.Thread, "This conversation is your private thread; where the newest message differs from earlier ones, it is current.")
	add(n.Context.Mode == ir.Shared, "You share a conversation with other nodes; its transcript is context, and the instruction after it is your task.")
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

func requirePaths(field string, view state.Value, templates ...state.Template) error {
	for _, t := range templates {
		for _, path := range t.Paths {
			if !view.Lookup(path).Exists() {
				return event.Failf(event.CodeMissingPath, "%s uses {{%s}}, and there is nothing at that path", field, path)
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
