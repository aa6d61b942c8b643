package machine

// This file finds the start of a request that an agent has in common with others, so that a provider can cache it.
// The others are the items of a forEach, or a panel: nodes whose prompts are written with the same start.

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/internal/prompt"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

// sharing returns what an agent's request has in common with others, or nil if there are none.
// It also returns how much more it would be, if the item came later in the prompt, or 0 if that is little.
func (m *Machine) sharing(t *Task, view state.Value, request prompt.Agent) (best *work.Shared, uncached int) {
	n := t.Node
	if sharesThread(t) {
		return nil, 0
	}
	best = m.sharedSetting(t, request)
	if len(request.Prompt)+len(request.System) < work.LeastShared {
		return best, 0
	}
	// A request can begin in one way only, so the way that saves the most is taken.
	saved := 0
	consider := func(start string, own string, others int) {
		common := work.CommonStart(request.Prompt, start)
		shared := work.Shared{Bytes: endOfLine(request.Prompt, len(common)), Own: own}
		size := shared.Size(request.System)
		if size >= work.LeastShared && size*others > saved {
			saved = size * others
			best = &shared
		}
	}

	items := 1
	for item := t; item != nil; item = item.outer() {
		if item.each == nil || len(item.each.items) == 1 {
			continue
		}
		items *= len(item.each.items)
		differs := func(p state.Path) bool { return t.differsWithin(item, p) }
		channelDiffers := n.Context.Mode == ir.Shared && differs(n.Context.MessagesPath)
		if channelDiffers {
			break
		}
		before, after := n.Prompt.Without(differs)
		late := after.MinSize(view) + sharedReads(n, view, differs)
		if slices.ContainsFunc(n.SystemPrompt.Paths, differs) {
			uncached = max(uncached, before.MinSize(view)+late)
			break
		}
		consider(request.Transcript+before.Render(view), "", items-1)
		uncached = max(uncached, late)
	}
	for length, others := range m.seatOf(n).commonStarts() {
		start, _ := state.ParseTemplate(n.Prompt.Source[:length]) // half a placeholder is text that no prompt has
		consider(request.Transcript+start.Render(view), request.Role, others)
	}
	if uncached < work.LeastShared {
		uncached = 0
	}
	return best, uncached
}

// sharedSetting returns what an agent shares with those that are set up alike, whatever their prompts are, or nil
// if there are none. That is little, but the executor may add much to it, such as a project's instructions.
func (m *Machine) sharedSetting(t *Task, request prompt.Agent) *work.Shared {
	if len(m.seatOf(t.Node).common) > 0 {
		return &work.Shared{Own: request.Role}
	}
	for item := t; item != nil; item = item.outer() {
		if item.each != nil && len(item.each.items) > 1 {
			return &work.Shared{}
		}
	}
	return nil
}

// sharedReads returns the size of the values that are the same for all items, and that only an agent's
// reads show it. They come after its prompt.
func sharedReads(n *ir.Node, view state.Value, differs func(state.Path) bool) (size int) {
	shown := slices.Concat(n.Prompt.Paths, n.SystemPrompt.Paths)
	for _, p := range n.Reads {
		if !differs(p) && !slices.ContainsFunc(shown, p.Equal) {
			size += view.Lookup(p).Size()
		}
	}
	return size
}

// sharesThread reports whether other nodes speak in a task's thread. Its cache is then worth more as it is.
func sharesThread(t *Task) bool {
	key := t.Node.Context.ThreadKey
	isPartner := func(n *ir.Node) bool { return n != t.Node && n.Context.ThreadKey == key }
	return key != "" && slices.ContainsFunc(t.scope.graph.Nodes, isPartner)
}

// differsWithin reports whether what t sees at p may differ among the items of a forEach.
// Item is one of those, and is t or lies around it.
func (t *Task) differsWithin(item *Task, p state.Path) bool {
	if each := t.Node.ForEach; t.each != nil && (each.As.Overlaps(p) || each.AsIndex.Overlaps(p)) {
		return true
	}
	if t == item {
		return false
	}
	if p[0] != "input" { // each item's subgraph has a state of its own
		return true
	}
	owner := t.scope.owner
	for _, arg := range owner.Node.Args {
		if (len(p) == 1 || p[1] == arg.Key) && owner.differsWithin(item, arg.Path) {
			return true
		}
	}
	return false
}

// endOfLine moves a place in a text back to the end of a line or a word, if one is near.
// A provider may put a break of its own between the two parts.
func endOfLine(text string, at int) int {
	const near = 400
	if at == len(text) {
		return at
	}
	from := max(at-near, 0)
	for _, end := range []string{"\n", " "} {
		if i := strings.LastIndex(text[from:at], end); i >= 0 {
			return from + i + 1
		}
	}
	return at
}

// A panelSeat is an agent's place among those that are set up alike, in the order of their prompts' sources.
type panelSeat struct {
	// common has, for each agent but the last, how much of its source the next one begins with.
	common []int
	place  int
}

// seatOf returns the seat of an agent of the run's graph, or of a graph inside that.
func (m *Machine) seatOf(n *ir.Node) panelSeat {
	if m.panels != nil {
		return m.panels[n]
	}
	alike := map[string][]*ir.Node{}
	m.run.Graph.Walk(func(n *ir.Node) {
		if n.Type == ir.AgentNode {
			setup := fmt.Sprintf("%q %q %q %q %q %s", n.Model, n.Thinking, n.Tools, n.Context.MessagesPath,
				n.SystemPrompt.Source, n.Doc.Get("response").Get("schema"))
			alike[setup] = append(alike[setup], n)
		}
	})
	m.panels = map[*ir.Node]panelSeat{}
	for _, agents := range alike {
		slices.SortFunc(agents, func(a, b *ir.Node) int { return cmp.Compare(a.Prompt.Source, b.Prompt.Source) })
		common := make([]int, len(agents)-1)
		for i, agent := range agents {
			if i > 0 {
				common[i-1] = len(work.CommonStart(agents[i-1].Prompt.Source, agent.Prompt.Source))
			}
			m.panels[agent] = panelSeat{common, i}
		}
	}
	return m.panels[n]
}

// commonStarts yields each length of source that the agent has in common with
// another, the longest first, with the number of others that have at least that much.
func (s panelSeat) commonStarts() iter.Seq2[int, int] {
	var lengths []int
	earlier := slices.Clone(s.common[:s.place])
	slices.Reverse(earlier)
	for _, outwards := range [][]int{earlier, s.common[s.place:]} {
		for i, length := range outwards {
			if i > 0 {
				length = min(length, lengths[len(lengths)-1])
			}
			lengths = append(lengths, length)
		}
	}
	slices.Sort(lengths)
	return func(yield func(int, int) bool) {
		for i, length := range slices.Backward(lengths) {
			if (i == 0 || lengths[i-1] < length) && !yield(length, len(lengths)-i) {
				return
			}
		}
	}
}

// noteUncached is the part of the fold that remembers a prompt which could have cost less.
func (r *Run) noteUncached(t *Task, bytes int) {
	if r.uncached == nil {
		r.uncached = map[string]int{}
	}
	r.uncached[t.Node.ID] = max(r.uncached[t.Node.ID], bytes)
}

func (r *Run) uncachedWarnings() (warnings []Warning) {
	for _, id := range slices.Sorted(maps.Keys(r.uncached)) {
		warnings = append(warnings, Warning{WarnUncachedPrompt, fmt.Sprintf(
			"the prompt of %q has %d KiB that are the same for every item, after a part that is not; "+
				"for a provider to cache them, put them at the start of the prompt and not in reads, "+
				"and the item last and not in the system prompt",
			id, r.uncached[id]>>10)})
	}
	return warnings
}
