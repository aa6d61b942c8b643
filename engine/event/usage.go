package event

// This file counts what models were paid for.

// Usage is what models were paid for.
type Usage struct {
	InputTokens      int     `json:"inputTokens"`
	OutputTokens     int     `json:"outputTokens"`
	CacheReadTokens  int     `json:"cacheReadTokens"`
	CacheWriteTokens int     `json:"cacheWriteTokens"`
	Turns            int     `json:"turns"`
	CostUSD          float64 `json:"costUsd"`
	// SubscriptionUSD is the part of CostUSD that a subscription covers. It is at API prices, which nobody pays.
	SubscriptionUSD float64 `json:"subscriptionUsd,omitzero"`
}

// Tokens returns the total that token limits count.
func (u Usage) Tokens() int {
	return u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens
}

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CacheReadTokens += v.CacheReadTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.Turns += v.Turns
	u.CostUSD += v.CostUSD
	u.SubscriptionUSD += v.SubscriptionUSD
	return u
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
		rest.SubscriptionUSD = min(cost, max(0, u.SubscriptionUSD-counted.SubscriptionUSD))
	}
	return rest
}

// Valid reports whether no count is negative.
func (u Usage) Valid() bool {
	least := min(u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.Turns)
	return least >= 0 && min(u.CostUSD, u.SubscriptionUSD) >= 0
}
