package machine

// This file checks a request to resume a run, before anything is recorded.

import (
	"time"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/internal/stream"
	"github.com/pi-graph/pigraph/engine/ir"
)

// A Change is what a resume asks for.
type Change struct {
	Graph   *ir.Graph // or nil, to keep the run's own
	Answers []event.Answer
	// Retry is set if the run is to go back to its handled failures.
	Retry *event.Rerun
}

// A Plan is a [Change] that the run can take.
type Plan struct {
	// Graph is the graph that the run goes on with.
	Graph *ir.Graph
	// Setup is for the RunResumed event, and Answers go with that to [Machine.Begin].
	Setup   *event.Setup
	Answers map[*Task]event.Answer
}

// PlanResume returns how a run takes a change, or why it cannot. It changes nothing.
// The plan is nil if the run is completed, and the change gives it nothing more to do.
func PlanResume(r *Run, c Change, files stream.FileReader, now time.Time) (*Plan, error) {
	plan := &Plan{Graph: r.Graph, Setup: &event.Setup{Format: event.Format}}
	mayGoOn := r.Status != event.Completed || c.Retry != nil
	if mayGoOn && c.Graph != nil && c.Graph.Hash() != r.Graph.Hash() {
		if err := checkGraph(r, c.Graph, c.Answers, files); err != nil {
			return nil, err
		}
		plan.Graph = c.Graph
		plan.Setup.Graph = c.Graph.Doc
	}
	answers, err := acceptAnswers(r, plan.Graph, c.Answers, now)
	if err != nil {
		return nil, err
	}
	plan.Answers = answers
	if !mayGoOn {
		return nil, nil
	}
	plan.Setup.Rerun = c.Retry
	return plan, nil
}
