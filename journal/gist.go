package journal

// This file says, for a list, what a run is about and what is amiss with it.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// maxGistBytes bounds each text of a [Gist], since a listing reads only the end of a segment.
const maxGistBytes = 300

// A Gist helps a person to tell runs apart.
type Gist struct {
	// Task is the start of the input's task or, if it has none, of the texts in it.
	Task string `json:"task,omitzero"`
	// Error is the start of the message of a run that has failed.
	Error     string `json:"error,omitzero"`
	ErrorCode string `json:"errorCode,omitzero"`
	// HasFailures is true if the graph has handled any.
	HasFailures bool `json:"hasFailures,omitzero"`
	OpenGates   int  `json:"openGates,omitzero"`
	// Reused counts the results that were taken from earlier runs.
	Reused int `json:"reused,omitzero"`
}

// GistOf returns the gist of a run as it stands.
func GistOf(run *engine.Run) Gist {
	g := Gist{
		Task:        clip(textsIn("", run.Input.Get("task").Or(run.Input))),
		HasFailures: slices.ContainsFunc(run.Warnings(), engine.Warning.IsFailure),
	}
	switch run.Status {
	case engine.Failed:
		g.Error, g.ErrorCode = clip(run.Failure.Message), run.Failure.Code
	case engine.Running, engine.Interrupted:
		g.OpenGates = len(run.Gates())
	}
	if reuse := run.Reuse(); reuse != nil {
		g.Reused = reuse.Reused
	}
	return g
}

// textsIn adds the strings in a value to a text, until that is longer than a gist takes.
func textsIn(text string, v state.Value) string {
	if len(text) > maxGistBytes {
		return text
	}
	if v.Text() != "" && text != "" {
		text += " · "
	}
	text += state.Head(v.Text(), 2*maxGistBytes)
	for _, member := range v.Members() {
		text = textsIn(text, member)
	}
	for _, item := range v.Items() {
		text = textsIn(text, item)
	}
	return text
}

// clip returns the start of a text on one line, and marks a cut.
func clip(text string) string {
	if len(text) > maxGistBytes {
		text = state.Head(text, maxGistBytes) + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
