package event

// This file defines failures and their codes.

import (
	"errors"
	"fmt"
)

// Codes of a failed attempt that may be retried.
const (
	CodeAgentFailed     = "AGENT_FAILED"          // the provider or Pi reported an error
	CodeProcessError    = "PROCESS_ERROR"         // a process or a worker died
	CodeNodeTimeout     = "NODE_TIMEOUT"          // the node's timeoutMs ran out
	CodeEmptyOutput     = "EMPTY_OUTPUT"          // the agent said nothing
	CodeNotJSON         = "AGENT_EXECUTION_ERROR" // the reply is not valid JSON
	CodeInvalidOutput   = "INVALID_OUTPUT"        // the reply breaks response.schema
	CodeOutputTruncated = "OUTPUT_TRUNCATED"      // the model hit its output limit
	CodeCommandFailed   = "COMMAND_FAILED"        // a command exited with another code than 0
)

// Codes of a failed attempt that is not retried.
const (
	CodeRequestRefused    = "REQUEST_REFUSED" // the provider would refuse this one request again
	CodeOutputLimit       = "OUTPUT_LIMIT"
	CodePromptBudget      = "PROMPT_BUDGET_EXCEEDED"
	CodeThreadMissing     = "THREAD_SESSION_MISSING"
	CodeSharedInvalid     = "SHARED_CONTEXT_INVALID"
	CodeNodeMaxTurns      = "NODE_MAX_TURNS"
	CodeNodeMaxTokens     = "NODE_MAX_TOKENS"
	CodeNodeMaxCost       = "NODE_MAX_COST"
	CodeSetNode           = "SET_NODE_ERROR"
	CodeFailNode          = "FAIL_NODE" // of a fail node that gives no code of its own
	CodeCallFailed        = "CALL_FAILED"
	CodeOutcomeUnknown    = "OUTCOME_UNKNOWN" // work with effects was cut off
	CodeGateExpired       = "GATE_EXPIRED"
	CodeForEachInvalid    = "FOR_EACH_INVALID"
	CodeMissingPath       = "MISSING_PATH" // a template that must not be empty names nothing
	CodeScopeViolation    = "SCOPE_VIOLATION"
	CodeWorkspaceConflict = "WORKSPACE_CONFLICT"
	CodeNodeCancelled     = "NODE_CANCELLED" // a person has stopped this one node
	CodeSkipped           = "SKIPPED"
)

// CodeSteered refuses an agent's next request, so that it can be given a message first. It is no
// failure: the attempt goes on at once, so an executor should leave alone what the agent has started.
const CodeSteered = "STEERED"

// Codes of a provider's fault. They are not the node's, so its onError sees only those listed in its also.
const (
	CodeProviderBusy    = "PROVIDER_BUSY"    // passes soon, and is waited out
	CodeProviderQuota   = "PROVIDER_QUOTA"   // lasts until a reset: a fallback is used, or it is waited out
	CodeProviderRefused = "PROVIDER_REFUSED" // needs the user: a fallback is used, or the run stops
)

// IsProviderFault reports whether code is one of those of a provider's fault.
func IsProviderFault(code string) bool {
	return code == CodeProviderBusy || code == CodeProviderQuota || code == CodeProviderRefused
}

// Codes that fail a whole graph. Its own nodes' onError never sees them.
const (
	CodeMaxSteps             = "MAX_STEPS"
	CodeMaxNodeRuns          = "MAX_NODE_RUNS"
	CodeMaxCost              = "MAX_COST"
	CodeMaxTokens            = "MAX_TOKENS"
	CodeTimeout              = "TIMEOUT"
	CodeMaxStateBytes        = "MAX_STATE_BYTES"
	CodeMaxStatePathBytes    = "MAX_STATE_PATH_BYTES"
	CodeMaxStateDepth        = "MAX_STATE_DEPTH"
	CodeStateConflict        = "STATE_CONFLICT"
	CodeParallelThread       = "PARALLEL_THREAD_CONTEXT"
	CodeConditionFailed      = "CONDITION_ERROR"
	CodeMaxFailures          = "MAX_FAILURES"
	CodeWorkspaceUnavailable = "WORKSPACE_UNAVAILABLE" // see engine.Workspaces
	CodeStreamLost           = "STREAM_LOST"           // something reads a stream that was kept only in part
	CodeUnavailable          = "EXECUTOR_UNAVAILABLE"  // see engine.Executor
)

// Codes of a refusal: an error returned before anything is recorded.
const (
	CodeInvalidInput    = "INVALID_INPUT"
	CodeMissingInput    = "MISSING_INPUT" // a node reads a part of the input that was not given
	CodeInvalidAnswer   = "INVALID_ANSWER"
	CodeUnknownGate     = "UNKNOWN_GATE"
	CodeUnknownNode     = "UNKNOWN_NODE" // an order names no node that is under way, or several
	CodeTooLate         = "TOO_LATE"     // the node that an order is for has finished
	CodeUnknownFunction = "UNKNOWN_FUNCTION"
	CodeNoExecutor      = "NO_EXECUTOR"
	CodeGraphChanged    = "GRAPH_CHANGED"
	CodeInvalidStep     = "INVALID_STEP"
	CodeNotLive         = "RUN_NOT_LIVE" // no execution is there to take an answer or a cancel
)

// A Failure is an error with a stable code: why an attempt or a run failed, or
// why a request was refused.
type Failure struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable,omitzero"`
	// Patch is the file that keeps the changes of a workspace that was not published.
	Patch string `json:"patch,omitzero"`
	// Model is the provider/id that was asked, if the failure is the provider's answer or its silence.
	// An AGENT_FAILED can be part of an outage only if it has one.
	Model string `json:"model,omitzero"`
	// WaitMs is how long the provider said to wait, or how far off its reset is. It is 0 if that is unknown.
	WaitMs int64 `json:"waitMs,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Failf returns a failure, which is retryable if its code is one of those listed as such.
func Failf(code, format string, args ...any) *Failure {
	f := &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
	switch code {
	case CodeAgentFailed, CodeProcessError, CodeNodeTimeout, CodeEmptyOutput,
		CodeNotJSON, CodeInvalidOutput, CodeOutputTruncated, CodeCommandFailed:
		f.Retryable = true
	}
	return f
}

// AsFailure returns the [Failure] in err's chain, with err's whole message. If
// there is none it makes one with the given code.
func AsFailure(err error, code string) *Failure {
	f, ok := errors.AsType[*Failure](err)
	if !ok {
		return Failf(code, "%v", err)
	}
	whole := *f
	whole.Message = err.Error()
	return &whole
}

// HasCode reports whether the [Failure] in err's chain has this code.
func HasCode(err error, code string) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && f.Code == code
}
