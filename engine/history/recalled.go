package history

// This file reads the little that a checkpoint says of the attempts before it.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
)

// Recalled returns an attempt for each visit that a checkpoint lists, or none for nil.
// Those are of root nodes only, and have no node, request, output or writes.
func Recalled(c *event.Checkpoint) []*Attempt {
	if c == nil {
		return nil
	}
	var attempts []*Attempt
	visits := map[string]int{}
	for _, entry := range c.Visits {
		visit := visits[entry.NodeID] + 1
		if entry.Status == engine.Completed {
			visits[entry.NodeID] = visit
		}
		a := &Attempt{
			Instance:  engine.Instance("").Child(entry.NodeID),
			Visit:     visit,
			Number:    entry.Attempts,
			Step:      entry.Step,
			Status:    entry.Status,
			Usage:     entry.Usage,
			StartedAt: entry.Started,
			Model:     entry.Model,
			worked:    entry.Ended.Time().Sub(entry.Started.Time()),
		}
		if entry.Error != "" {
			a.Error = &engine.Failure{Message: entry.Error}
		}
		attempts = append(attempts, a)
	}
	return attempts
}

// RecalledSteps groups the attempts of [Recalled] by their steps.
func RecalledSteps(c *event.Checkpoint) []*Step {
	var steps []*Step
	var step *Step
	for _, a := range Recalled(c) {
		if step == nil || step.Number != a.Step {
			committed := len(c.Tasks) == 0 || a.Step < c.Step
			step = &Step{Number: a.Step, Committed: committed, StartedAt: a.StartedAt}
			steps = append(steps, step)
		}
		step.Attempts = append(step.Attempts, a)
		step.Usage = step.Usage.Plus(a.Usage)
		step.Worked = max(step.Worked, a.StartedAt.Time().Sub(step.StartedAt.Time())+a.worked)
	}
	return steps
}
