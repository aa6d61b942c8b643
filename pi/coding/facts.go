package coding

// This file has the state of a run, as the rules read and write it.

import (
	"cmp"
	"slices"

	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

// facts is the state of a run. A rule gets the members that its node passes.
type facts struct {
	Input        Request       `json:"input"`
	Setup        *setup        `json:"setup"`
	Baseline     []CheckResult `json:"baseline"`
	Survey       state.Value   `json:"survey"`
	Intent       string        `json:"intent"`
	Study        state.Value   `json:"study"`
	Synthesis    state.Value   `json:"synthesis"`
	Plan         state.Value   `json:"plan"`
	Progress     progress      `json:"progress"`
	Look         look          `json:"look"`
	Edit         state.Value   `json:"edit"`
	Edits        []state.Value `json:"edits"`
	Verification Verification  `json:"verification"`
	Result       *Result       `json:"result"`
}

func factsOf(v state.Value) (*facts, error) {
	f := &facts{}
	return f, v.Decode(f)
}

// tree returns the working tree as the run last saw it.
func (f *facts) tree() Tree { return cmp.Or(f.Look.Tree, f.Setup.Tree) }

// A Tree is the working tree at one moment.
type Tree struct {
	ID   string `json:"snapshotId"`
	Head string `json:"head"`
	// Saved names the artifact from which it can be brought back.
	Saved string `json:"saved,omitzero"`
}

// progress is what the rules read of the record that the workflow keeps of a delivery.
type progress struct {
	Next struct {
		Kind     string   `json:"kind"`
		Message  string   `json:"message"`
		Question string   `json:"question"`
		Reasons  []string `json:"reasons"`
		ChangeID string   `json:"changeId"`
		Attempt  int      `json:"attempt"`
		Scope    []string `json:"scope"`
		Checks   []string `json:"checks"`
	} `json:"next"`
	Edits     []state.Value `json:"changeResults"`
	Published []string      `json:"published"`
	Waived    []fault       `json:"waived"`
	Review    state.Value   `json:"review"`
	Backtrack state.Value   `json:"automaticBacktrack"`
}

type (
	// A CheckResult is the evidence of one check.
	CheckResult = checks.Result
	// An Artifact refers to the redacted output of a check.
	Artifact = checks.Artifact
)

// distinct returns some texts in order, each once.
func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// without returns those of some texts that are not among others.
func without(texts, others []string) []string {
	others = distinct(others)
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		_, found := slices.BinarySearch(others, text)
		return found
	})
}
