package reuse

// This file decides which results a retry of a run's handled failures may keep.

import (
	"iter"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
)

// ReadForRetry returns the results of a stored run from where [engine.Run.Retry] begins. With
// them a retry repeats nothing that succeeded and does not depend on one of the failures.
func ReadForRetry(events iter.Seq2[*engine.Event, error], files engine.Files) (*Ledger, error) {
	b := newBook(files)
	b.retry = true
	return b.read(events)
}

// A set of instances also has those inside them.
type instances map[engine.Instance]bool

func (set instances) has(in engine.Instance) bool {
	for in != "" && !set[in] {
		in = in.Outer()
	}
	return in != ""
}

func outermost(in engine.Instance) event.Segment {
	first, _ := in.Cut()
	return first
}

// spoilAround spoils each subgraph that counts as a whole and has one of the instances inside it.
func (b *book) spoilAround(inner []engine.Instance) {
	around := map[engine.Instance]bool{}
	for _, in := range inner {
		for in = in.Outer(); in != ""; in = in.Outer() {
			around[in] = true
		}
	}
	for _, en := range b.entries {
		if around[en.Instance] {
			en.Spoiled = "work is missing inside it"
			en.Incomplete = true
		}
	}
}

// prepareRetry leaves the entries that come up again in a retry, and says which failures are to recur.
func (b *book) prepareRetry(retry *engine.Retry) {
	b.spoilAround(retry.Failures)
	retried := instances{}
	failedRoots := map[string]bool{}
	for _, in := range retry.Failures {
		retried[in] = true
		failedRoots[outermost(in).ID] = true
	}
	type task struct {
		instance engine.Instance
		item     string
	}
	succeedsLater := map[task]bool{}
	for _, en := range slices.Backward(b.entries) {
		a := en.attempt
		same := task{en.Instance, en.Item}
		succeedsLater[same] = succeedsLater[same] || a.Status == engine.Completed
		inFailure := retried.has(en.Instance)
		recovered := retry.Gaps && succeedsLater[same]
		en.Pinned = failedRoots[outermost(en.Instance).ID]
		switch {
		case !retry.InPlace && a.Step <= retry.Step: // the fork has it
			en.void = true
		case inFailure && ledToFailure(a) && en.Kind == effect && a.Node.Type != ir.AgentNode && !isRechecked(a):
			en.Spoiled = "the subgraph around it failed, and starts again"
		case inFailure && ledToFailure(a):
			en.void = true
		case (!inFailure || recovered) && wasHandled(a):
			en.Failure = a.Error
		}
	}
}

// wasHandled reports whether an attempt failed for good, and the run went on.
func wasHandled(a *history.Attempt) bool {
	for a != nil && a.Status == engine.Failed {
		a = a.Outer
	}
	return a != nil && a.Status == engine.Handled
}

// ledToFailure reports whether an attempt is part of a subgraph that would only fail again with the same results.
// That is one which failed at a node that does no work, or at a limit of its own. If a fail node names the nodes
// to go back to, only they and what follows them are to blame.
func ledToFailure(a *history.Attempt) bool {
	for part := a; part.Outer != nil; part = part.Outer {
		whole := part.Outer
		if !failedOnItsResults(whole) {
			continue
		}
		if checks := checksOf(whole); checks == nil || checks[part.Node.ID] {
			return true
		}
	}
	return false
}

// isRechecked reports whether a fail node's way back leads to an attempt, which its author then means to be repeated.
func isRechecked(a *history.Attempt) bool {
	for part := a; part.Outer != nil; part = part.Outer {
		if failedOnItsResults(part.Outer) && checksOf(part.Outer)[part.Node.ID] {
			return true
		}
	}
	return false
}

func failedOnItsResults(whole *history.Attempt) bool {
	isSubgraph := whole.Node.Graph != nil && (whole.Node.ForEach == nil || whole.Instance.IsItem())
	mayEndOtherwise := func(part *history.Attempt) bool {
		n := part.Node
		works := n.Type != ir.SetNode && n.Type != ir.FailNode && (n.Type != ir.CallNode || part.Effects)
		return part.Status == engine.Cancelled || part.Status == engine.Failed && works && part.Executed
	}
	return isSubgraph && wasHandled(whole) && !slices.ContainsFunc(whole.Parts, mayEndOtherwise)
}

// checksOf returns the nodes that the fail node at which a subgraph stopped leads back to, or nil.
func checksOf(whole *history.Attempt) map[string]bool {
	var resumeAt []string
	for _, part := range whole.Parts {
		if part.Status == engine.Failed {
			resumeAt = append(resumeAt, part.Node.ResumeAt...)
		}
	}
	return reachedFrom(whole.Node.Graph, resumeAt)
}

// reachedFrom returns some nodes of a graph and all that they lead to, or nil if there are none.
func reachedFrom(g *ir.Graph, ids []string) (reached map[string]bool) {
	for next := slices.Clone(ids); len(next) > 0; next = next[1:] {
		if n := g.Node(next[0]); n != nil && !reached[n.ID] {
			if reached == nil {
				reached = map[string]bool{}
			}
			reached[n.ID] = true
			next = append(next, n.Successors()...)
		}
	}
	return reached
}
