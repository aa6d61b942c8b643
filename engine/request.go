package engine

// This file works out what an attempt is asked to do: prompts and command lines.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// describe fills in the parts of a job that come from the node and what it reads.
func (m *machine) describe(j *job, read reading) error {
	w := &j.work
	t := j.task
	view := read.view
	if _, err := scopePatterns(t.Node, view); err != nil {
		return err
	}
	switch t.Node.Type {
	case ir.AgentNode:
		w.Model, w.Cwd = cmp.Or(t.Node.Model, m.run.Info.Model), t.Node.Cwd.Source
		j.view = view
		// An override also raises the limit of a node or a subgraph, since a failure of either asks for it.
		limit := max(m.limits(t.scope).PromptBytes(t.Node), m.run.overrides.Get("maxPromptBytes").Int())
		return describeAgent(w, view, limit)
	case ir.CommandNode:
		w.StateBytes, j.streamRoom = m.streamLimits(t)
		return describeCommand(w, read)
	}
	w.Args = arguments(t.Node, view)
	return nil
}

func describeAgent(w *Work, view state.Value, limit int) error {
	n := w.Node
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
		return err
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
		w.Prompt, w.System = paragraphs(transcript, instruction, readText, contract), paragraphs(role, n.SystemPrompt.Render(view))
		sizes[0], sizes[1], sizes[4], total = len(instruction), len(readText), len(w.System), len(w.Prompt)+len(w.System)
	}
	if total > limit {
		return Failf(CodePromptBudget, "the prompt takes %d bytes, over maxPromptBytes (%d): "+
			"prompt %d, reads %d, shared transcript %d, response contract %d, system prompt %d",
			total, limit, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4])
	}
	if strings.TrimSpace(w.Prompt) == "" {
		return Failf(CodeMissingPath, "the prompt %q is empty once its placeholders are filled", clip(n.Prompt.Source, 80))
	}
	return nil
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

// scopePatterns renders the scope of a node's workspace, if it has one.
func scopePatterns(n *ir.Node, view state.Value) ([]string, error) {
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
				return Failf(CodeMissingPath, "%s uses {{%s}}, and there is nothing at that path", field, path)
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

// clip cuts s to at most n bytes, and shows that it did if there is room.
func clip(s string, n int) string {
	const mark = "…"
	if len(s) <= n || n < len(mark) {
		return state.Head(s, n)
	}
	return state.Head(s, n-len(mark)) + mark
}
