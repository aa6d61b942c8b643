package event

// This file defines what a completed run can lack.

import (
	"github.com/pi-graph/pigraph/engine/state"
)

// The kinds of [Gap].
const (
	FailureGap = "failure" // a failure that was passed over, or routed only to the end
	JoinGap    = "join"    // a join that got arrivals, and whose target never ran
)

// A Gap is a piece of work that a completed run lacks.
type Gap struct {
	Kind string `json:"kind"`
	// Instance is what failed, or the target of the join.
	Instance Instance `json:"instance"`
	NodeID   string   `json:"nodeId"`
	Code     string   `json:"code"`
	Message  string   `json:"message"`
	// Item is the item of the innermost forEach around the instance, if there is one.
	Item state.Value `json:"item,omitzero"`
	// Allowed is true if the graph, or a subgraph around the instance, has result.allowGaps.
	Allowed bool `json:"allowed,omitzero"`
}
