// Package bounds holds the limits that the machine, the runner and executors all apply.
package bounds

import (
	"fmt"
	"math"

	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// StateDepth is how deeply the state may be nested. It leaves room for what events wrap around it.
const StateDepth = state.MaxStoredDepth / 2

// KeptStreamBytes is the longest stream of a command that is kept whole, unless maxStateBytes is more.
const KeptStreamBytes = 256 << 20

// Exceeded returns the limit that an attempt has gone over, or would with more turns. It is nil if there is none.
func Exceeded(used event.Usage, more int, limits *ir.NodeLimits) *event.Failure {
	switch {
	case limits.MaxTokens > 0 && used.Tokens() > limits.MaxTokens:
		return event.Failf(event.CodeNodeMaxTokens,
			"it used %d tokens, over its maxTokens (%d)", used.Tokens(), limits.MaxTokens)
	case RoundCost(used.CostUSD) > limits.MaxCostUSD:
		return event.Failf(event.CodeNodeMaxCost, "it cost $%g, over its maxCostUsd ($%g)%s",
			RoundCost(used.CostUSD), limits.MaxCostUSD, SubscriptionNote(used))
	case limits.MaxTurns > 0 && used.Turns+more > limits.MaxTurns:
		return event.Failf(event.CodeNodeMaxTurns, "it did not finish within its maxTurns (%d)", limits.MaxTurns)
	}
	return nil
}

// SubscriptionNote returns what to add to a message about a cost, if a subscription covers some of it.
func SubscriptionNote(used event.Usage) string {
	if used.SubscriptionUSD == 0 {
		return ""
	}
	return fmt.Sprintf("; $%g of that is on a subscription, where it is counted at API prices and not charged",
		RoundCost(used.SubscriptionUSD))
}

// TimedOut returns the failure of a node that has run out of time.
func TimedOut(n *ir.Node) *event.Failure {
	return event.Failf(event.CodeNodeTimeout, "it took more than its timeoutMs (%d)", n.Limits.Timeout.Milliseconds())
}

// RoundCost drops the error that summing floats leaves.
func RoundCost(usd float64) float64 { return math.Round(usd*1e12) / 1e12 }
