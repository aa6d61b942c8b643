package work

// This file says what the requests of agents have in common.

import "github.com/pi-graph/pigraph/engine/state"

// LeastShared is the size from which shared text is worth any trouble. It is about
// 2,000 tokens, and providers cache nothing below 1,024.
const LeastShared = 8 << 10

// Shared says what an agent's request has in common with others, and so a provider could cache. They
// all have its System, but for Own, and the first Bytes of its Prompt.
type Shared struct {
	Bytes int `json:"bytes,omitzero"`
	// Own is the start of System that the others lack. The engine wrote it, so it may be moved.
	Own string `json:"own,omitzero"`
}

// Size returns how much is shared of a request with this System. What an executor adds is not counted.
func (s Shared) Size(system string) int { return len(system) - len(s.Own) + s.Bytes }

// CommonStart returns the whole characters with which two texts both begin.
func CommonStart(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return state.Head(a, n)
}
