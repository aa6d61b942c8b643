package coding

// This file binds an approval to one question in one thread.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// interrupt describes the pause at a gate, or is missing if the gate is not a job's. Its checkpointId is the
// gate's id, which names one asking only. But for its reasons, it is the binding that a decision must repeat.
func (f *facts) interrupt(thread string, gate engine.Gate) state.Value {
	job := f.Progress.Next
	if job.Question == "" {
		return state.Value{}
	}
	binding := state.Object().
		With("threadId", state.String(thread)).
		With("checkpointId", state.String(gate.ID)).
		With("planId", f.Plan.Get("planId")).
		With("revision", f.Plan.Get("revision")).
		With("changeId", state.String(job.ChangeID)).
		With("attempt", state.Int(job.Attempt)).
		With("scope", state.Object().With("files", state.Strings(job.Scope...))).
		With("allowedScripts", state.Strings(job.Checks...))
	return binding.
		With("interruptId", state.String("approval."+binding.Hash())).
		With("reasons", state.Strings(job.Reasons...))
}

// binding returns all that an approval of the result's pause allows.
func (r *Result) binding() state.Value { return r.Interrupt.With("reasons", state.Value{}) }

// answer returns the answer that a decision stands for, if it repeats the whole binding of the result's pause.
// Should the run move on meanwhile, the gate that it names is closed.
func (r *Result) answer(decision state.Value) (engine.Answer, error) {
	switch {
	case !r.Interrupt.Exists():
		return engine.Answer{}, engine.Failf(CodeBadDecision,
			"thread %q awaits no approval; it is %s", r.ThreadID, r.Status)
	case !state.Equal(decision.With("action", state.Value{}), r.binding()):
		return engine.Answer{}, engine.Failf(CodeBadDecision,
			"the decision does not repeat the binding of the pause in thread %q, which still waits", r.ThreadID)
	}
	approved := state.Bool(decision.Get("action").Text() == "approve")
	return engine.Answer{Gate: decision.Get("checkpointId").Text(), Value: approved, By: "the user, in Pi"}, nil
}
