package faulttest

// This file stops an execution at a chosen request.

import (
	"sync"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// A cause is what stops an execution.
type cause string

const (
	noStop  cause = "no stop"
	cancel  cause = "a cancel"
	limit   cause = "a limit"
	quota   cause = "a quota"
	refusal cause = "a refusal"
)

var causes = []cause{cancel, limit, quota, refusal}

// allowance is more tokens than an execution needs, unless it is to meet its limit.
const allowance = 100_000

// explains reports whether a run may have stopped as it has. It can also complete first, or meet a node's limit.
func (c cause) explains(run *engine.Run) bool {
	switch run.Status {
	case engine.Completed:
		return true
	case engine.Cancelled:
		return c == cancel
	case engine.Interrupted:
		return c == quota
	}
	code := run.Failure.Code
	return code == engine.CodeNodeMaxTurns ||
		c == limit && code == engine.CodeMaxTokens ||
		c == refusal && code == engine.CodeProviderRefused
}

// A stopper holds back all requests from a chosen one on, and strikes once every running agent is held. No reply and
// no tool call is then under way. One that was could be lost to the stop, through no fault of the run's.
type stopper struct {
	mu      sync.Mutex
	changed *sync.Cond

	cause   cause
	cancel  func()
	passing int // requests that are still to be let through
	running map[engine.Instance]bool
	held    int
	struck  bool
	// released is true once the requests that were held may go.
	released bool
}

func newStopper() *stopper {
	s := &stopper{}
	s.changed = sync.NewCond(&s.mu)
	return s
}

// arm prepares for an execution, which is to be stopped after so many requests.
func (s *stopper) arm(c cause, after int, cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.held > 0 {
		s.changed.Wait()
	}
	s.cause, s.cancel, s.passing = c, cancel, after
	s.running = map[engine.Instance]bool{}
	s.struck, s.released = false, false
}

func (s *stopper) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.released = true
	s.changed.Broadcast()
}

func (s *stopper) observe(e *engine.Event, _ *engine.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Type {
	case engine.NodeStarted:
		if e.Request != nil {
			s.running[e.Instance] = true
		}
	case engine.NodeFinished, engine.NodeFailed, engine.NodeStopped, engine.NodeWaiting, engine.NodeHeld:
		delete(s.running, e.Instance)
		s.released = s.released || s.struck && s.cause == limit // the costly turn has had its effect
	}
	s.changed.Broadcast()
}

// answer returns what to send for a turn, once that is decided.
func (s *stopper) answer(turn pitest.Turn) pitest.Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passing--
	if s.cause == noStop || s.passing >= 0 || s.released {
		return turn
	}
	s.held++
	defer func() {
		s.held--
		s.changed.Broadcast()
	}()
	for !s.released && !s.struck && s.held < len(s.running) {
		s.changed.Wait()
	}
	first := !s.struck && !s.released
	s.struck = true
	s.changed.Broadcast()
	switch {
	case s.cause == quota:
		return pitest.Fail("claude-plan")
	case s.cause == refusal:
		return pitest.Fail("bad-key")
	case s.cause == limit && first:
		turn.Input = allowance
		return turn
	case first:
		s.cancel()
	}
	for !s.released {
		s.changed.Wait()
	}
	return pitest.Turn{Fault: "openai-rate", WaitMs: 1}
}
