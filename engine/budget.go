package engine

// This file bounds what an attempt may spend while it cannot reach the engine.

import "math"

// A Budget is an amount that may be spent.
type Budget struct {
	Tokens  int     `json:"tokens"`
	Turns   int     `json:"turns"`
	CostUSD float64 `json:"costUsd"`
}

// share returns one concurrency slot's part of what is left of the budgets
// around a task: the run's, and those of the graph nodes that hold it.
func (m *machine) share(t *Task) Budget {
	limits, used := &m.run.Limits, m.run.Usage
	left := Budget{limits.MaxTokens - used.Tokens(), math.MaxInt32, limits.MaxCostUSD - used.CostUSD}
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
	return Budget{max(left.Tokens, 0) / slots, max(left.Turns, 0) / slots, max(left.CostUSD, 0) / float64(slots)}
}

// Unattended stands in for [Reporter.Spend] while the engine cannot be asked.
// Total is all that the attempt has used, and uncounted the part that the engine
// has not heard of. The first is held to the node's limits, and the second to
// w.Share, so that all attempts together keep to what the run had left.
func (w *Work) Unattended(total, uncounted Usage) error {
	if f := exceeds(total, 1, &w.Node.Limits); f != nil {
		return f
	}
	if uncounted.Tokens() > w.Share.Tokens || uncounted.Turns > w.Share.Turns || roundCost(uncounted.CostUSD) > w.Share.CostUSD {
		return Failf(CodeMaxCost, "it has used its share of the budget, and the run cannot be asked for more")
	}
	return nil
}

// Beyond returns the part of u that is not in counted.
func (u Usage) Beyond(counted Usage) Usage {
	rest := Usage{
		InputTokens:      max(0, u.InputTokens-counted.InputTokens),
		OutputTokens:     max(0, u.OutputTokens-counted.OutputTokens),
		CacheReadTokens:  max(0, u.CacheReadTokens-counted.CacheReadTokens),
		CacheWriteTokens: max(0, u.CacheWriteTokens-counted.CacheWriteTokens),
		Turns:            max(0, u.Turns-counted.Turns),
	}
	if cost := u.CostUSD - counted.CostUSD; cost > 1e-12 { // less is rounding
		rest.CostUSD = cost
	}
	return rest
}
