package event

// This file defines what a run records about earlier results, and what it keeps so that a later run can reuse its own.

// A Rerun says that a run draws on the results of an earlier one.
type Rerun struct {
	// Of is the earlier run. It is the run itself if that retries its failures in place.
	Of string `json:"of"`
	// Results names the file, among the run's conversations, that holds what it may reuse.
	Results string `json:"results"`
	// Retry is true if only failures run again, and what depends on them.
	Retry bool `json:"retry,omitzero"`
	// Failures are the handled failures that a retry goes back to.
	Failures []Instance `json:"failures,omitempty"`
	// Tries counts the attempts that the failures have had, for a fork that lacks their events.
	Tries map[Instance]int `json:"tries,omitempty"`
}

// A Recall is what became of the search for an earlier result of one task.
type Recall struct {
	// Reused is true if the task took an earlier result, and did not run.
	Reused bool `json:"reused,omitzero"`
	// Why says why the task runs. For a reused one it is empty, unless a person decided.
	Why string `json:"why,omitzero"`

	// Result names the earlier result that the task takes or replaces, which no other task then gets.
	// Run is the run that paid for it, and Saved is what that paid.
	Result string `json:"result,omitzero"`
	Run    string `json:"run,omitzero"`
	Saved  Usage  `json:"saved,omitzero"`

	// Steered is true if the result that the task takes, or carries on from, was steered.
	Steered bool `json:"steered,omitzero"`

	// InPlace is true for an effect that is taken as still in place, in the working tree named Tree.
	InPlace bool   `json:"inPlace,omitzero"`
	Tree    string `json:"tree,omitzero"`
	// Edit names the change of the tree that such an effect was part of, or that another result came before.
	Edit string `json:"edit,omitzero"`
	// GoesOn is true for a subgraph whose copy of the tree starts from the work of an attempt that
	// failed. Patch is the artifact that holds it, unless that attempt changed nothing.
	GoesOn bool   `json:"goesOn,omitzero"`
	Patch  string `json:"patch,omitzero"`
	// Restores is true for a task that runs only to give such a copy what the patch lacks. Its effects are no news.
	Restores bool `json:"restores,omitzero"`
	// Matters is true if what follows the task in its graph is to hear of its success. See work.Query.After.
	Matters bool `json:"matters,omitzero"`
}

// Reuse sums up what a run took from earlier ones. It counts agents, commands and calls with effects.
type Reuse struct {
	Of       string  `json:"of,omitzero"`
	Reused   int     `json:"reused"`
	Ran      int     `json:"ran"`
	SavedUSD float64 `json:"savedUsd"`
	// InPlace are the effects that were taken as still in place.
	InPlace []Instance `json:"inPlace,omitempty"`
}

// The answers to a gate that asks about an effect. See [Gate.Effect].
const (
	RepeatEffect = "repeat"
	EffectIsDone = "done"
)

// A Setting is what an executor gives an agent beside its request.
type Setting struct {
	// Model and Thinking are as the executor resolved them.
	Model    string `json:"model,omitzero"`
	Thinking string `json:"thinking,omitzero"`
	// Context is a digest of the context files and the other resources that it loads.
	Context string `json:"context,omitzero"`
}

// A Basis is what an agent's result rests on, beside its request and the reads in its conversation.
type Basis struct {
	Setting `json:",inline"`
	// Steered is true if the agent was told more while it worked.
	Steered bool `json:"steered,omitzero"`
	// Dir and Artifacts are the folders that paths in its tool calls may lead through.
	Dir       string `json:"dir,omitzero"`
	Artifacts string `json:"artifacts,omitzero"`
	// Inner has the settings of the agents in a subgraph that was reused whole, by their paths in it.
	Inner map[Instance]Setting `json:"inner,omitempty"`
}

// A TreeMark is the state of the Git working tree before an event, at a moment when no work could change it.
type TreeMark struct {
	// ID is empty if the state is unknown.
	ID string `json:"id,omitzero"`
	// Changing is true if work that can change the tree runs from here to the next mark.
	Changing bool `json:"changing,omitzero"`
}
