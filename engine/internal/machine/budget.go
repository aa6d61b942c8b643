package machine

// This file bounds what an attempt may spend while it cannot reach the engine.

import (
	"math"

	"github.com/pi-graph/pigraph/engine/work"
)

// share returns one concurrency slot's part of what is left of the budgets
// around a task: the run's, and those of the graph nodes that hold it.
func (m *Machine) share(t *Task) work.Budget {
	limits, used := &m.run.Limits, m.run.Usage
	left := work.Budget{Tokens: limits.MaxTokens - used.Tokens(), Turns: math.MaxInt32, CostUSD: limits.MaxCostUSD - used.CostUSD}
	for s := t.scope; s.owner != nil; s = s.parent() {
		limits, used := &s.owner.Node.Limits, s.owner.spent
		left.CostUSD = min(left.CostUSD, limits.MaxCostUSD-used.CostUSD)
		if limits.MaxTokens > 0 {
			left.Tokens = min(left.Tokens, limits.MaxTokens-used.Tokens())
		}
		if limits.MaxTurns > 0 {
			left.Turns = min(left.Turns, limits.MaxTurns-used.Turns)
		}
	}
	slots := limits.MaxConcurrency
	return work.Budget{Tokens: max(left.Tokens, 0) / slots, Turns: max(left.Turns, 0) / slots, CostUSD: max(left.CostUSD, 0) / float64(slots)}
}
