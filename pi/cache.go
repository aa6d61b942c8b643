package pi

// This file has agents that share the start of their requests take turns at first. A provider
// can give that from its cache only once the reply to the request that put it there has begun.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/engine/work"
)

const (
	// longestHold is how long an agent waits for another's reply to begin.
	longestHold = 15 * time.Second
	// cacheLife is how long providers keep what has not been used.
	cacheLife = 5 * time.Minute
)

// sharing tells the host how to lay out the first request of a conversation. See host/sharing.mjs.
type sharing struct {
	Start string `json:"start"` // of the prompt
	Own   string `json:"own,omitzero"`
	// InCopy is true if the agent's directory is one of its own.
	InCopy bool `json:"inCopy,omitzero"`
}

// sharingOf returns the layout for w, or nil if it shares little or has a conversation already.
func sharingOf(w *engine.Work, setup facts) *sharing {
	if w.Shared == nil || w.Offset > 0 || expands(w.Node) {
		return nil
	}
	if w.Shared.Size(w.System)+setup.ContextBytes < work.LeastShared {
		return nil
	}
	return &sharing{Start: state.Head(w.Prompt, w.Shared.Bytes), Own: w.Shared.Own, InCopy: w.Workspace != nil}
}

// A prefix names the start of a request, with all else that a cache depends on.
type prefix [sha256.Size]byte

func (s *sharing) prefix(w *engine.Work, setup facts) prefix {
	system := strings.TrimPrefix(w.System, s.Own)
	schema := w.Node.Doc.Get("response").Get("schema")
	// Pi's system prompt names the directory, or for a copy holds only the context files of its original.
	dir := w.Dir
	if s.InCopy {
		dir = w.Workspace.Dir
	}
	n := w.Node
	loaded := []bool{s.InCopy, n.IncludeContextFiles, n.LoadSkills, n.LoadExtensions}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q %v %q %s",
		setup.Model, setup.Thinking, n.Tools, schema, dir, w.Cwd, loaded, system, s.Start))
}

// caches is what an executor knows of its providers' caches. The zero value knows of nothing.
type caches struct {
	mu      sync.Mutex
	writing map[prefix]chan struct{} // each is closed when its request has been answered, or has failed
	used    map[prefix]time.Time
}

// awaitTurn returns when a request that begins with p may be made: when p is cached, when it is this request's
// turn to put it there, or after the longest hold. The caller must call done once its reply
// has begun, or never will. Only the first call counts.
func (c *caches) awaitTurn(ctx context.Context, p prefix, hold time.Duration) (done func(begun bool)) {
	ctx, cancel := context.WithTimeout(ctx, hold)
	defer cancel()
	ours := make(chan struct{})
	for {
		theirs := c.claim(p, ours)
		if theirs == nil || ctx.Err() != nil {
			break
		}
		select {
		case <-theirs:
		case <-ctx.Done():
		}
	}
	var once sync.Once
	return func(begun bool) { once.Do(func() { c.release(p, ours, begun) }) }
}

// claim returns the request to wait for, or nil. Unless p is cached, ours then becomes that request.
func (c *caches) claim(p prefix, ours chan struct{}) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing == nil {
		c.writing = map[prefix]chan struct{}{}
		c.used = map[prefix]time.Time{}
	}
	if time.Since(c.used[p]) < cacheLife {
		return nil
	}
	if theirs := c.writing[p]; theirs != nil {
		return theirs
	}
	maps.DeleteFunc(c.used, func(_ prefix, at time.Time) bool { return time.Since(at) >= cacheLife })
	c.writing[p] = ours
	return nil
}

func (c *caches) release(p prefix, ours chan struct{}, begun bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if begun {
		c.used[p] = time.Now()
	}
	if writer := c.writing[p]; writer == ours || writer != nil && begun {
		close(writer)
		delete(c.writing, p)
	}
}

// awaitCache holds an attempt's first request back, where that pays. It takes at most a tenth of a node's timeout.
func (a *attempt) awaitCache(ctx context.Context) {
	w := a.work
	shared := sharingOf(w, a.setup)
	if shared == nil || !a.setup.CachePays {
		return
	}
	hold := longestHold
	if timeout := w.Node.Limits.Timeout; timeout > 0 {
		hold = min(hold, timeout/10)
	}
	a.replyBegun = a.caches.awaitTurn(ctx, shared.prefix(w, a.setup), hold)
}
