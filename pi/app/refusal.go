package app

// This file has the errors of the service: refusals with their remedies, and faults.

import (
	"errors"
	"fmt"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// The codes of this package's refusals. Those of the engine and the journal pass through.
const (
	CodeUsage              = "USAGE"
	CodeInvalidGraph       = "INVALID_GRAPH"
	CodeGraphFile          = "GRAPH_FILE" // the diagnostic of a file that cannot be read
	CodeFileExists         = "FILE_EXISTS"
	CodeGraphNotFound      = "GRAPH_NOT_FOUND"
	CodeNotTrusted         = "PROJECT_NOT_TRUSTED"
	CodeNonInteractive     = "NON_INTERACTIVE"
	CodeNeedsPerson        = "NEEDS_PERSON"
	CodeDeclined           = "DECLINED"
	CodeCheckpointRequired = "CHECKPOINT_REQUIRED"
	CodeRunIDTaken         = "RUN_ID_TAKEN"
	CodeNotRehearsal       = "NOT_A_REHEARSAL"
	CodePathNotFound       = "PATH_NOT_FOUND"
	CodeNoTranscript       = "NO_TRANSCRIPT"
	CodeUnknownRole        = "UNKNOWN_ROLE"
	CodeRemoteRun          = "REMOTE_RUN"
	CodeCannotDetach       = "CANNOT_DETACH"
	CodeCrashed            = "RUN_CRASHED"
	CodeNotifyFailed       = "NOTIFY_FAILED" // only ever a warning
	// CodeIO is the code of an error that has none of its own.
	CodeIO = "IO_ERROR"
)

// A Refusal says why a request was turned down, and what can be done about it.
type Refusal struct {
	Code string
	// Cause is in no front end's terms: it names no flag, tool or button.
	Cause error
	// Remedies are the ways on, the likeliest first. Any one of them will do.
	Remedies []Remedy

	// Diagnostics are the findings in an invalid graph.
	Diagnostics ir.Diagnostics
	// Mutations are what a graph would change that its policy does not allow.
	Mutations []Mutation
}

func (r *Refusal) Error() string { return r.Cause.Error() }

// Unwrap gives the cause, and lets [engine.HasCode] find the code.
func (r *Refusal) Unwrap() []error {
	return []error{&engine.Failure{Code: r.Code, Message: r.Error()}, r.Cause}
}

// A Remedy is an action with its arguments. A field is set only if the action
// takes it, and the service knows the value. With no Run, an option of a request
// stands for the same request again, with that option.
type Remedy struct {
	Action Action `json:"action"`
	Run    string `json:"run,omitzero"`
	Gate   string `json:"gate,omitzero"`
	// Graph is the path of a graph's file.
	Graph string `json:"graph,omitzero"`
	// Step is where a fork begins.
	Step int `json:"step,omitzero"`
	// Limit is the JSON name of the limit to raise.
	Limit string `json:"limit,omitzero"`
	// After, if set, is when the action is worth taking.
	After engine.Millis `json:"after,omitzero"`
	// Project is the folder of the project to trust or distrust.
	Project string `json:"project,omitzero"`
	// RetryFailed is true if a resume is also to retry what failed, as was first asked.
	RetryFailed bool `json:"retryFailed,omitzero"`
	// Policy is the whole policy that the graph needs, and HasPolicy is true if it has one to replace.
	Policy    state.Value `json:"policy,omitzero"`
	HasPolicy bool        `json:"hasPolicy,omitzero"`
	// Stale, if set, tells of the old results that the action would keep.
	Stale *engine.Impact `json:"-"`
}

// A Fault is an error that stopped a run after it began, such as a full disk.
// The run is as a crash would have left it.
type Fault struct {
	RunID string
	Err   error
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// AsRefusal takes apart any error of the service. The cause is err itself, with
// all of its message. The remedy of a [Fault] is to resume the run.
func AsRefusal(err error) *Refusal {
	whole := Refusal{Code: engine.AsFailure(err, CodeIO).Code}
	if inner, ok := errors.AsType[*Refusal](err); ok {
		whole = *inner
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		whole.Remedies = []Remedy{{Action: ActionResume, Run: fault.RunID}}
	}
	whole.Cause = err
	return &whole
}

func refusef(code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Cause: fmt.Errorf(format, args...)}
}

// with adds remedies to a refusal, and returns it.
func (r *Refusal) with(remedies ...Remedy) *Refusal {
	r.Remedies = append(r.Remedies, remedies...)
	return r
}

// Suggest returns a clause for an error's message that offers the nearest of names, or "".
func Suggest(name string, names []string) string {
	if nearest := ir.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}
