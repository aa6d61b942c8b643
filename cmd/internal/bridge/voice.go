package bridge

// This file words remedies and refusals for Pi: as /pi-graph commands for a person, and as calls of tools for a model.

import (
	"fmt"
	"slices"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// voice returns the voice for whoever made the request.
func (c *call) voice() report.Voice {
	if c.byModel {
		return spellForModel
	}
	return spellForPerson
}

// spellForPerson is a [report.Voice]. What only another program can do, it spells for a shell.
func spellForPerson(r app.Remedy) string {
	if r.Action == app.ActionResumeOnWorkers || r.Action == app.ActionResumeLocally {
		return report.Shell{}.Spell(r) + ", in a shell"
	}
	return report.Command("/pi-graph", r)
}

// A toolUse is how a model asks for an action: by a tool, and perhaps by one of its parameters.
type toolUse struct {
	tool, parameter string
	// value is what the parameter is set to in a remedy.
	value state.Value
}

var toolUses = map[app.Action]toolUse{
	app.ActionStart:       {tool: runTool},
	app.ActionResume:      {tool: resumeTool},
	app.ActionAnswer:      {resumeTool, "value", state.String("the user's answer")},
	app.ActionGuide:       {resumeTool, "value", state.String("what to do next")},
	app.ActionRetryFailed: {resumeTool, "retryFailed", state.Bool(true)},
	app.ActionRerun:       {resumeTool, "rerun", state.Bool(true)},
	app.ActionForceGraph:  {resumeTool, "forceGraphVersion", state.Bool(true)},
	app.ActionStoredGraph: {resumeTool, "storedGraph", state.Bool(true)},
	app.ActionSteer:       {resumeTool, "steer", state.String("the message")},
	app.ActionCancel:      {resumeTool, "cancel", state.Bool(true)},
	app.ActionInspect:     {tool: inspectTool},
	app.ActionHistory:     {inspectTool, "view", state.String(report.HistoryView)},
	app.ActionTranscript:  {inspectTool, "node", state.String("the node's id")},
}

// spellForModel is a [report.Voice]. What no tool does, it spells for the user.
func spellForModel(r app.Remedy) string {
	use, ok := toolUses[r.Action]
	switch {
	case r.Action == app.ActionOpenFile, r.Action == app.ActionNameRun, r.Action == app.ActionChangeDir:
		// These would change the call that was refused, and no tool has them.
		return ""
	case !ok:
		return "the user can type " + spellForPerson(r)
	case r.Run == "":
		return use.parameter
	}
	args := state.Object().With("runId", state.String(r.Run))
	if r.Gate != "" {
		args = args.With("gate", state.String(r.Gate))
	}
	if use.parameter != "" {
		args = args.With(use.parameter, use.value)
	}
	if r.RetryFailed {
		args = args.With("retryFailed", state.Bool(true))
	}
	return fmt.Sprintf("%s %s", use.tool, args)
}

// refusal returns the result for an error. It tells a model if a remedy is not its own to take.
func (c *call) refusal(err error) result {
	worded := c.voice().Refusal(err)
	needsUser := func(r app.Remedy) bool { return r.Action.Who() != app.Anyone }
	if c.byModel && slices.ContainsFunc(app.AsRefusal(err).Remedies, needsUser) {
		worded.Message += "\nThat is for the user to decide, not for you."
	}
	text := worded.String() + worded.Diagnostics.String()
	if worded.Code == app.CodeGraphNotFound {
		text += c.distrustNote()
	}
	worded.Message = state.Head(worded.Message, shownBytes)
	worded.Diagnostics = nil // Pi keeps the details in its session, and the text has them
	return result{Text: report.Bound(text, shownBytes, ""), Details: worded, IsError: true}
}
