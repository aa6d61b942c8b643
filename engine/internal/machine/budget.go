package machine

// This file bounds what an attempt may spend while it cannot reach the engine.

import (
	"math"

	"github.com/pi-graph/pigraph/engine/work"
)

// share returns one concurrency slot's part of what is left of the budgets
// around a task: the run's, and those of the graph nodes that hold it.
func (m *Machine) share(t *Task) work.Budget {
	r := m.run
	tokens := r.Limits.MaxTokens - r.Usage.Tokens()
	cost := r.Limits.MaxCostUSD - r.Usage.CostUSD
	turns := math.MaxInt32 // only a graph node limits turns
	for s := t.scope; s.owner != nil; s = s.parent() {
		limits := &s.owner.Node.Limits
		spent := s.owner.extras().spent
		cost = min(cost, limits.MaxCostUSD-spent.CostUSD)
		if limits.MaxTokens > 0 {
			tokens = min(tokens, limits.MaxTokens-spent.Tokens())
		}
		if limits.MaxTurns > 0 {
			turns = min(turns, limits.MaxTurns-spent.Turns)
		}
	}
	slots := r.Limits.MaxConcurrency
	return work.Budget{
		Tokens:  max(tokens, 0) / slots,
		Turns:   max(turns, 0) / slots,
		CostUSD: max(cost, 0) / float64(slots),
	}
}
