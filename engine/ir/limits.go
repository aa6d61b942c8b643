package ir

// Exceed reports whether any of the limits l is higher than in other.
func (l Limits) Exceed(other Limits) bool {
	anyNode := &Node{}
	return l.MaxSteps > other.MaxSteps ||
		l.MaxNodeRuns > other.MaxNodeRuns ||
		l.MaxConcurrency > other.MaxConcurrency ||
		l.MaxCostUSD > other.MaxCostUSD ||
		l.MaxTokens > other.MaxTokens ||
		l.Timeout > other.Timeout ||
		l.MaxStateBytes > other.MaxStateBytes ||
		l.PromptBytes(anyNode) > other.PromptBytes(anyNode)
}
