package coding

// This file binds an approval to one question in one thread.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// A Binding is all that an approval allows.
type Binding struct {
	// InterruptID is "approval." and a digest of the other fields.
	InterruptID string `json:"interruptId"`
	ThreadID    string `json:"threadId"`
	// CheckpointID is the id of the open gate, which names one asking only.
	CheckpointID   string   `json:"checkpointId"`
	PlanID         string   `json:"planId"`
	Revision       int      `json:"revision"`
	ChangeID       string   `json:"changeId"`
	Attempt        int      `json:"attempt"`
	Scope          Scope    `json:"scope"`
	AllowedScripts []string `json:"allowedScripts"`
}

// A Scope lists files, folders and globs from the root of the repository, which is ".".
type Scope struct {
	Files []string `json:"files"`
}

// An Interrupt is a pause for approval.
type Interrupt struct {
	Binding
	Reasons []string `json:"reasons"`
}

// A Decision answers an [Interrupt].
type Decision struct {
	Binding
	Action string `json:"action"` // "approve" or "reject"
}

// digest returns the hash of data that is known to be JSON.
func digest(data any) string {
	v, err := state.From(data)
	if err != nil {
		panic(err)
	}
	return v.Hash()
}

// interrupt returns nil for a gate that is not a job's.
func (f *facts) interrupt(thread string, gate engine.Gate) *Interrupt {
	j := f.Progress.Next
	if j.Question == "" {
		return nil
	}
	b := Binding{
		ThreadID:       thread,
		CheckpointID:   gate.ID,
		PlanID:         f.Plan.Get("planId").Text(),
		Revision:       f.Plan.Get("revision").Int(),
		ChangeID:       j.ChangeID,
		Attempt:        j.Attempt,
		Scope:          Scope{j.Scope},
		AllowedScripts: j.Checks,
	}
	b.InterruptID = "approval." + digest(b)
	return &Interrupt{b, j.Reasons}
}

// answers returns nil if the decision repeats the whole binding of a result's pause.
func (d *Decision) answers(r *Result) error {
	switch {
	case r.Interrupt == nil:
		return engine.Failf(CodeBadDecision, "thread %q awaits no approval; it is %s", r.ThreadID, r.Status)
	case d.Action != "approve" && d.Action != "reject":
		return engine.Failf(CodeBadDecision, "the action is %q; want approve or reject", d.Action)
	case digest(d.Binding) != digest(r.Interrupt.Binding):
		return engine.Failf(CodeBadDecision,
			"the decision does not repeat the binding of the pause in thread %q, which still waits", r.ThreadID)
	}
	return nil
}
