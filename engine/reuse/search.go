package reuse

// This file answers the engine's search for one task. rules.go judges the results that it finds.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// A search looks for an earlier result of one task.
type search struct {
	*Memory
	*work.Query
	node      *ir.Node
	request   request
	item      string // its hash
	artifacts string // the run's folder

	// match is the result that has been set aside for the task, or nil. Those that were rejected are free again.
	match    *result
	rejected map[*result]bool
	// earlier is the result that the task had before, whether or not it was given the same. It may be nil.
	earlier *result
}

// recall is the [work.Recaller].
func (m *Memory) recall(q *work.Query) func(context.Context) work.Recollection {
	return m.begin(q).finish
}

// begin sets a result aside at once, so that equal tasks get theirs in order. A thread must first be read.
func (m *Memory) begin(q *work.Query) *search {
	s := &search{Memory: m, Query: q, node: q.Work.Node, artifacts: m.options.Files.Dir(engine.Artifacts)}
	s.request = requestOf(q.Work, m.Info, s.artifacts)
	s.item = hashOf(q.Item)
	if q.Thread.Bytes == 0 {
		s.next()
	}
	return s
}

// next gives up the match, if there is one, and sets the next aside.
func (s *search) next() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.match != nil {
		delete(s.index.taken, s.match.ID)
		if s.rejected == nil {
			s.rejected = map[*result]bool{}
		}
		s.rejected[s.match] = true
	}
	s.match = s.index.take(s.request, s.Work.Instance, s.item, s.rejected)
}

// finish decides what becomes of the task.
func (s *search) finish(ctx context.Context) work.Recollection {
	if s.Thread.Bytes > 0 {
		s.request.Thread, _ = threadOf(s.options.Files, s.Thread, s.artifacts) // if it is lost, nothing matches
		s.next()
	}
	if s.mayHaveEffects() && !s.ledger.Retry && len(s.ledger.Results) > 0 {
		s.currentTrees(ctx) // before this task can change it
	}
	redo := s.isRedone()
	var why string
	for askedCache := !s.node.Cache || s.cache == nil; !redo; s.next() {
		if s.match == nil && !askedCache {
			askedCache = true
			s.addCached()
			continue
		}
		if s.match == nil {
			break
		}
		if s.earlier != nil && s.match.Kind != reader { // it is left for its own turn
			continue
		}
		found, objection := s.judge(ctx, s.match)
		if objection == "" {
			touch(s.match)
			return found
		}
		why = cmp.Or(why, objection)
		s.earlier = cmp.Or(s.earlier, s.match)
		// Only a reader's result may be stale where a later one for the same request is not.
		if s.match.Kind != reader || s.match.Status != engine.Completed {
			break
		}
	}
	if s.earlier == nil {
		s.earlier = cmp.Or(s.match, s.counterpart())
	}
	switch {
	case redo:
		why = "it is to be redone"
	case why != "":
	case s.earlier == nil:
		why = "it has no earlier result"
	default:
		why = s.request.differenceFrom(s.earlier.Request)
	}
	if !redo && s.wouldRepeat() {
		return s.askAbout(ctx, why)
	}
	return s.run(why)
}

// isRedone reports whether the task, or one around it or inside it, is to take no earlier result.
func (s *search) isRedone() bool {
	return slices.ContainsFunc(s.Redo, func(name engine.Instance) bool {
		for in := s.Work.Instance; in != ""; in = in.Outer() {
			if in.IsNamed(name) {
				return true
			}
		}
		return s.node.Graph != nil && s.Work.Instance.Holds(s.node.Graph, name)
	})
}

// addCached files the results that the cache has for the request after all others.
func (s *search) addCached() {
	s.cache.open(s.request, s.Work.RunID, func(found []*result) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, r := range found {
			s.index.add(r)
		}
	})
}

// counterpart returns the result that the task had when it was given something else, or nil. Of the passes
// of a loop, one that had effects comes first, since any pass may now have them again.
func (s *search) counterpart() *result {
	s.mu.Lock()
	defer s.mu.Unlock()
	isListed := func(hash string) bool {
		if s.lists[s.List] == nil {
			s.lists[s.List] = map[string]bool{}
			for _, item := range s.List.Items() {
				s.lists[s.List][item.Hash()] = true
			}
		}
		return s.lists[s.List][hash]
	}
	hadEffects := func(r *result) bool { return r.Kind == effect && r.Status == engine.Completed }
	if r := s.index.counterpart(s.Work.Instance, s.item, isListed, hadEffects); r != nil {
		return r
	}
	return s.index.counterpart(s.Work.Instance, s.item, isListed, func(*result) bool { return true })
}

// run lets the task run. That uses its earlier result up, unless that is a reader's, which may hold for another.
func (s *search) run(why string) work.Recollection {
	found := work.Recollection{Recall: event.Recall{Why: why}}
	found.Matters = s.ledger.Retry && s.node.Type != ir.HumanNode && (s.node.Function == "" || s.Effects.Any)
	if r := s.earlier; r != nil && (r == s.match || r.Kind == effect || r.Kind == gate) {
		s.setTaken(r, true)
		found.Result = r.ID
		if r.Kind == gate && s.node.Type == ir.HumanNode {
			found.Earlier = r.Output
		}
		if r == s.match {
			s.goOnFrom(r, &found)
		}
	}
	return found
}

func (s *search) setTaken(r *result, taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.taken[r.ID] = taken
}

func (s *search) mayHaveEffects() bool {
	return s.node.Type == ir.GraphNode || work.HadEffects(s.node, s.node.Tools, s.Effects.Any)
}

// wouldRepeat reports whether to run the task is to repeat an effect that is not known to be safe to repeat.
// For what happens in a copy, the question was put about the subgraph that has the copy, unless that is retried.
func (s *search) wouldRepeat() bool {
	r := s.earlier
	switch {
	case r == nil, r.Kind != effect, !s.mayHaveEffects(), s.Info.Rehearsal():
		return false
	case s.Copy != nil && (!r.InCopy || s.node.Type == ir.AgentNode):
		return false
	case r.GoesOn && r == s.match && s.isSpared(r) && !s.lacksWorkOf(r): // each part is asked about by itself
		return false
	case r.Harmless, s.node.Idempotent, s.Effects.Idempotent:
		return false
	case r.Acted:
		return true
	case r.Status == engine.Cancelled: // a command or a call may have had its effect all the same
		return s.node.Type == ir.CommandNode || s.node.Type == ir.CallNode
	}
	return r.Status == engine.Completed
}

// askAbout puts the question about an effect, or acts on its answer.
func (s *search) askAbout(ctx context.Context, why string) work.Recollection {
	r := s.earlier
	if s.Answer == event.RepeatEffect || s.Answer == "" && s.Repeat {
		return s.run(why)
	}
	var done work.Recollection
	mayBeDone := r.Status == engine.Completed && !r.Incomplete && !s.lacksWorkOf(r)
	if mayBeDone {
		var err error
		done, err = s.take(r)
		mayBeDone = err == nil
	}
	if s.Answer == event.EffectIsDone && mayBeDone {
		s.setTaken(r, true)
		done.Why = "it was taken as done, though " + why
		done.InPlace = true
		done.Tree = s.currentTrees(ctx)[0]
		return done
	}
	if r == s.match { // the search is made again with the answer
		s.setTaken(r, false)
	}
	const question = "%s had effects in run %s, and cannot be reused: %s. "
	found := work.Recollection{Question: fmt.Sprintf(question, s.Work.Instance.Authored(), r.Run, why)}
	if mayBeDone {
		found.Question += "Repeat it, or take it as done?"
		found.Options = []string{event.RepeatEffect, event.EffectIsDone}
	} else {
		found.Question += "It left no result to go on with. Repeat it?"
		found.Options = []string{event.RepeatEffect}
	}
	return found
}

// take returns a result as the engine takes it, with its conversation among the run's files.
func (s *search) take(r *result) (work.Recollection, error) {
	found, err := r.recollect(s.Work, s.shelf, s.artifacts)
	if err == nil {
		err = s.adopt(r, &found)
	}
	return found, err
}

// adopt gives a recollection the conversation of a result. The file is written anew if the run lacks it, or
// if an agent that goes on with it would be led to the artifacts of a run that may be deleted.
func (s *search) adopt(r *result, found *work.Recollection) error {
	goesOn := s.node.Context.ThreadKey != "" || r.Status == engine.Cancelled
	owned := r.cached == "" && s.shelf == s.options.Files
	if r.Conversation.ID == "" || s.Info.Rehearsal() || !goesOn && !owned && s.options.Store == nil {
		return nil
	}
	found.Conversation = new(r.Conversation)
	found.Offset = r.Offset
	if owned && !goesOn {
		return nil
	}
	whole, err := os.ReadFile(r.transcript(s.shelf, "", "").File)
	if r.Conversation.Bytes >= 0 {
		whole = whole[:min(r.Conversation.Bytes, int64(len(whole)))]
	}
	if err != nil || int64(len(whole)) < max(r.Offset, r.Conversation.Bytes) {
		return errors.New("its conversation is gone, or cut short")
	}
	move := mover(r.Artifacts, s.artifacts)
	if owned && !bytes.Contains(whole, []byte(r.Artifacts+"/")) {
		return nil
	}
	before := move(string(whole[:r.Offset]))
	text := before + move(string(whole[r.Offset:]))
	found.Conversation = &event.Conversation{ID: uuid.NewString(), Bytes: int64(len(text))}
	found.Offset = int64(len(before))
	if r.Basis != nil && r.Basis.Artifacts == r.Artifacts {
		found.Reply.Basis = new(*r.Basis)
		found.Reply.Basis.Artifacts = s.artifacts
	}
	return s.options.Files.Put(engine.Threads, found.Conversation.File(), strings.NewReader(text))
}
