package rehearsal

// This file answers attempts from a script.

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/internal/clip"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Executor is an [engine.Executor] that answers from a script. It keeps no
// count of its own, so a resumed run goes on with the right entry.
type Executor struct {
	// NoDelay skips each delayMs. One past its node's timeout still times out.
	NoDelay bool

	script map[string][]state.Value
	keys   []string // of script, in file order
	calls  engine.Executor
}

// New returns the executor for a script, which the run must also have as its
// [engine.Info.Replies]. Calls that have source go to calls, which may be nil
// if there are none. An error has the code INVALID_REPLIES.
func New(replies state.Value, calls engine.Executor) (*Executor, error) {
	script, err := parse(replies)
	if err != nil {
		return nil, err
	}
	others := engine.Mux{ir.AgentNode: ready{}, ir.CommandNode: ready{}, ir.CallNode: calls}
	return &Executor{script: script, keys: replies.Keys(), calls: others}, nil
}

// Check implements [engine.Executor]. It refuses a script that does not fit g.
func (x *Executor) Check(ctx context.Context, g *ir.Graph, info engine.Info) error {
	if err := x.fit(g); err != nil {
		return err
	}
	return x.calls.Check(ctx, g, info)
}

// ready stands in, during a check, for the executors that a script replaces.
type ready struct{ engine.Executor }

func (ready) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

// Execute implements [engine.Executor].
func (x *Executor) Execute(ctx context.Context, w *engine.Work, r engine.Reporter) (engine.Reply, error) {
	n := w.Node
	if !scripted(n) {
		return x.calls.Execute(ctx, w, r)
	}
	entry := x.entry(w)
	if !entry.Exists() {
		return engine.Reply{}, engine.Failf(CodeNoReply, "the replies have no entry for %q", w.Instance)
	}
	if err := x.wait(ctx, n, entry.Get("delayMs").Float()); err != nil {
		return engine.Reply{}, err
	}
	usage := engine.Usage{OutputTokens: entry.Get("tokens").Int(), CostUSD: entry.Get("costUsd").Float()}
	if n.Type == ir.AgentNode && !strings.HasPrefix(entry.Get("code").Text(), "PROVIDER_") {
		usage.Turns = 1
	}
	counted := w.Spent != (engine.Usage{}) && w.Setbacks == 0 // before a crash
	if usage != (engine.Usage{}) && !counted {
		_ = r.Spend(usage) // it forbids a further turn, and there is none
	}
	if why := entry.Get("error"); why.Exists() {
		failure := engine.Failf(cmp.Or(entry.Get("code").Text(), failureCodes[n.Type]), "%s", why.Text())
		failure.WaitMs = int64(entry.Get("waitMs").Int())
		return engine.Reply{}, failure
	}
	if n.Type == ir.CallNode {
		return engine.Reply{Value: entry.Get("json").Or(entry.Get("text"))}, nil
	}
	reply := engine.Reply{Text: entry.Get("text").Text()}
	if v := entry.Get("json"); v.Exists() {
		reply.Text = v.String()
	}
	if n.Type == ir.CommandNode {
		reply.ExitCode = entry.Get("exitCode").Int()
		reply.Stderr = entry.Get("stderr").Text()
		reply.Truncated = entry.Get("truncated").Bool()
		if limit := n.Response.MaxBytes; limit > 0 {
			var cutText, cutStderr bool
			reply.Text, cutText = cut(reply.Text, limit)
			reply.Stderr, cutStderr = cut(reply.Stderr, limit)
			reply.Truncated = reply.Truncated || cutText || cutStderr && !n.Response.JSON
		}
	}
	r.Progress(engine.Progress{Text: reply.Text})
	return reply, nil
}

// cut treats a stream as a real command's is treated.
func cut(stream string, limit int) (string, bool) {
	ends := clip.Writer{Limit: limit}
	_, _ = ends.Write([]byte(stream))
	return ends.Text()
}

// failureCodes are the codes of errors that give none.
var failureCodes = map[ir.NodeType]string{
	ir.AgentNode: engine.CodeAgentFailed, ir.CommandNode: engine.CodeCommandFailed, ir.CallNode: engine.CodeCallFailed,
}

// entry returns what answers an attempt, which may be missing.
func (x *Executor) entry(w *engine.Work) state.Value {
	keys := Keys(w.Instance)
	i := slices.IndexFunc(keys, func(key string) bool { return x.script[key] != nil })
	if i < 0 {
		return state.Value{}
	}
	entries := x.script[keys[i]]
	return entries[min(w.Try+w.Setbacks, len(entries))-1]
}

func (x *Executor) wait(ctx context.Context, n *ir.Node, ms float64) error {
	const year = 365 * 24 * 3600 * 1000
	delay := time.Duration(min(ms, year) * float64(time.Millisecond))
	switch timeout := n.Limits.Timeout; {
	case x.NoDelay && timeout > 0 && delay > timeout:
		return engine.Failf(engine.CodeNodeTimeout, "its delayMs is over its timeoutMs (%d)", timeout.Milliseconds())
	case x.NoDelay || delay == 0:
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
