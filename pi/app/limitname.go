package app

import "github.com/pi-graph/pigraph/engine"

// LimitName returns the name in --limit of the limit that fails with a code, or "".
func LimitName(code string) string {
	return map[string]string{
		engine.CodeMaxSteps: "maxSteps", engine.CodeMaxNodeRuns: "maxNodeRuns", engine.CodeMaxCost: "maxCostUsd",
		engine.CodeMaxTokens: "maxTokens", engine.CodeTimeout: "timeoutMs", engine.CodeMaxStateBytes: "maxStateBytes",
		engine.CodePromptBudget: "maxPromptBytes",
	}[code]
}
