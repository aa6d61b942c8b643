package ir

// This file checks that the fields of each node agree with one another.

import (
	slashpath "path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/pi-graph/pigraph/engine/state"
)

func (c *checker) checkNodes() {
	threads := map[string]*Node{}  // the first node of each
	channels := map[string]*Node{} // the first node to bound each
	for _, n := range c.g.Nodes {
		c.checkID(n)
		c.checkResponse(n)
		if len(n.OnError.Also) > 0 && !hasAgents(n) {
			c.warnf("ALSO_IGNORED", c.node(n, "onError", "also"),
				"only an agent meets a provider's faults, and this node neither is nor holds one")
		}
		repeatable := n.Idempotent || n.Type == GraphNode || n.Source != "" || n.Type == CommandNode && n.ReadOnly
		if n.Retry.MaxAttempts > 1 && !repeatable {
			c.warnf("RETRY_REQUIRES_IDEMPOTENCY", c.node(n, "retry"),
				"a retry repeats whatever the failed attempt did; mark the node idempotent if that is safe")
		}
		switch n.Type {
		case AgentNode:
			c.checkAgent(n)
			c.checkThread(n, threads)
			c.checkShared(n, channels)
		case HumanNode:
			if n.Kind == "select" && len(n.Options) == 0 {
				c.errorf("HUMAN_OPTIONS", c.node(n, "kind"), "a select needs options to choose from")
			}
		case CommandNode:
			c.checkCommand(n)
		case FailNode:
			c.checkFailNode(n)
		}
	}
}

// hasAgents reports whether a node is an agent, or a subgraph with one.
func hasAgents(n *Node) bool {
	return n.Type == AgentNode || n.Graph != nil && slices.ContainsFunc(n.Graph.Nodes, hasAgents)
}

func (c *checker) checkID(n *Node) {
	switch {
	case blank(n.ID):
		c.errorf("NODE_ID", c.node(n), "an id must not be blank")
		return
	case n.ID == End || state.Reserved(n.ID):
		c.errorf("NODE_ID", c.node(n), "this id is reserved")
		return
	}
	if n.Output == nil && n.HasOutput() && !n.Doc.Get("output").Exists() {
		c.errorf("STATE_PATH", c.node(n), "the id is not a valid path, so the node needs an explicit output")
	}
	// Under ready, any node may be skipped, which is recorded as its error.
	if n.OnError.Output == nil && (n.OnError.Strategy != Fail || c.g.Ready) &&
		!n.Doc.Get("onError").Get("output").Exists() {
		c.errorf("STATE_PATH", c.node(n, "onError"),
			"the id is not a valid path, so the node needs an explicit output for its errors")
	}
}

func (c *checker) checkResponse(n *Node) {
	r := n.Response
	doc := n.Doc.Get("response")
	if mediaType := doc.Get("mediaType"); mediaType.Kind() == state.StringKind && blank(mediaType.Text()) {
		c.errorf("RESPONSE_MEDIA_TYPE", c.node(n, "response", "mediaType"), "the media type must not be blank")
	}
	if r.Schema != nil && doc.Get("format").Text() == "text" {
		c.errorf("RESPONSE_FORMAT", c.node(n, "response", "format"),
			`a response with a schema is JSON; drop the format "text"`)
	}
	switch {
	case r.StoreOutput:
	case r.Artifact:
		c.errorf("ARTIFACT_REFERENCE_NOT_STORED", c.node(n, "response", "storeOutput"),
			"an artifact is found through the node's output, so the output must be stored")
	case n.Doc.Get("output").Exists():
		c.warnf("OUTPUT_PATH_IGNORED", c.node(n, "output"),
			"nothing is written to the output, because the response is not stored")
	}
}

func (c *checker) checkCommand(n *Node) {
	if program := n.Doc.Get("argv").Index(0); program.Kind() == state.StringKind && blank(program.Text()) {
		c.errorf("COMMAND_ARGV", c.node(n, "argv", "0"),
			"the first item of argv names the program, and must not be blank")
	}
	for _, v := range n.Env {
		if v.Name == "" || strings.ContainsAny(v.Name, "=\x00") {
			c.errorf("COMMAND_ENV", c.node(n, "env", v.Name), "%s cannot name an environment variable", quote(v.Name))
		}
	}
}

func (c *checker) checkAgent(n *Node) {
	for i, tool := range n.Tools {
		if n.ReadOnly && !slices.Contains(ReadOnlyTools(), tool) {
			c.errorf("READ_ONLY_TOOLS", c.node(n, "tools").item(i), "a read-only agent can have only %s, not %s%s",
				join(ReadOnlyTools(), "and"), quote(tool), c.suggest(tool, slices.Values(ReadOnlyTools())))
		}
	}
	if n.Cache && n.Mutates() {
		c.errorf("CACHE_NOT_READ_ONLY", c.node(n, "cache"),
			"only an agent that just reads can be cached; make it read-only, and load no extensions")
	}
	if n.Reviewer && !n.ReadOnly {
		c.advisef("REVIEWER_NOT_READ_ONLY", c.node(n, "purpose"),
			"a reviewer that is not read-only can change the work that it judges")
	}
	if n.Reviewer && (n.Context.Mode == Thread || n.Context.Mode == Shared) {
		c.advisef("REVIEWER_CONTEXT_NOT_ISOLATED", c.node(n, "context"),
			"a reviewer with %s context is swayed by what was said before; isolate it", n.Context.Mode)
	}
	if len(n.Reads) == 0 {
		return
	}
	type shownAt struct{ here, below state.Path }
	var shown pathTree[shownAt]
	for _, p := range slices.Concat(n.Prompt.Paths, n.SystemPrompt.Paths) {
		shown.descend(p, func(above *shownAt) { above.below = p }).here = p
	}
	for i, p := range n.Reads {
		var other state.Path
		entry := shown.descend(p, func(above *shownAt) {
			if above.here != nil {
				other = above.here
			}
		})
		if entry.below != nil {
			other = entry.below
		}
		if entry.here != nil {
			c.advisef("DUPLICATE_STATE_INJECTION", c.node(n, "reads").item(i),
				"a template already shows %s; drop it from reads", quote(p.String()))
		}
		if p != nil && other != nil {
			c.advisef("OVERLAPPING_STATE_INJECTION", c.node(n, "reads").item(i),
				"reading %s overlaps {{%s}}, so the prompt carries the same data twice", quote(p.String()), other)
		}
	}
}

func (c *checker) checkThread(n *Node, threads map[string]*Node) {
	written := n.Doc.Get("context").Get("threadKey")
	at := c.node(n, "context", "threadKey")
	if n.Context.Mode != Thread {
		if written.Exists() {
			c.errorf("THREAD_KEY_MODE", at, "a thread key needs thread context, and this node's is %s", n.Context.Mode)
		}
		return
	}
	key := written.Or(state.String(n.ID)).Text()
	switch {
	case blank(key):
		c.errorf("THREAD_KEY", at, "a thread key must not be blank")
	case len(utf16.Encode([]rune(key))) > 128:
		c.errorf("THREAD_KEY", at, "a thread key has at most 128 characters")
	case strings.ContainsFunc(key, unicode.IsControl):
		c.errorf("THREAD_KEY", at, "a thread key must not hold control characters")
	case state.Reserved(key):
		c.errorf("THREAD_KEY", at, "the thread key %s is reserved", quote(key))
	}
	if n.Retry.MaxAttempts > 1 {
		c.advisef("THREAD_RETRY_APPENDS_HISTORY", c.node(n, "retry"),
			"each retry adds the prompt to the thread again; prefer a loop in the graph")
	}
	if n.ForEach != nil && n.ForEach.MaxConcurrency != 1 {
		c.errorf("FOR_EACH_THREAD", c.node(n, "forEach"),
			"items cannot use one thread at the same time; run them with a concurrency of 1, or isolate the agent")
	}
	first := threads[n.Context.ThreadKey]
	if first == nil {
		threads[n.Context.ThreadKey] = n
		return
	}
	here := slashpath.Clean(n.Cwd.Source)
	there := slashpath.Clean(first.Cwd.Source)
	if here != there {
		c.errorf("THREAD_CWD_MISMATCH", c.node(n, "cwd"), "the thread %s works in %s, but this node works in %s",
			quote(n.Context.ThreadKey), quote(there), quote(here)).
			see(c.node(first, "cwd"), "node "+quote(first.ID)+" has the same thread")
	}
}

func (c *checker) checkShared(n *Node, channels map[string]*Node) {
	ctx := &n.Context
	if ctx.Mode != Shared {
		for _, field := range []string{
			"messagesPath", "maxMessages", "maxPromptBytes", "maxMessageBytes", "maxStoredMessages", "capture",
		} {
			if n.Doc.Get("context").Get(field).Exists() {
				c.errorf("SHARED_CONTEXT_FIELD", c.node(n, "context", field),
					"%s needs shared context, and this node's is %s", field, ctx.Mode)
			}
		}
		return
	}
	c.checkCapture(n)
	if ctx.MessagesPath == nil {
		return
	}
	channel := ctx.MessagesPath.String()
	overlaps := func(p state.Path) bool { return p != nil && p.Overlaps(ctx.MessagesPath) }
	if i := slices.IndexFunc(n.Reads, overlaps); i >= 0 {
		c.errorf("SHARED_MESSAGES_DUPLICATE_READ", c.node(n, "reads").item(i),
			"the prompt already begins with the channel %s; drop it from reads", quote(channel))
	}
	for _, t := range templatesOf(n) {
		if i := slices.IndexFunc(t.Paths, overlaps); i >= 0 {
			c.errorf("SHARED_MESSAGES_DUPLICATE_TEMPLATE", c.node(n, t.field...),
				"the prompt already begins with the channel %s; drop {{%s}}", quote(channel), t.Paths[i])
		}
	}
	if n.HasOutput() && overlaps(n.Output) {
		c.errorf("SHARED_OUTPUT_OVERLAP", c.node(n, "output"),
			"the output %s overlaps the channel %s", quote(n.Output.String()), quote(channel))
	}
	if reducer := c.g.Reducers[channel]; ctx.Captures() && reducer != state.Concat {
		c.errorf("SHARED_MESSAGES_REDUCER", c.at.in("reducers", channel),
			`the shared channel %s takes the reducer "concat", not %s`, quote(channel), quote(string(reducer))).
			see(c.node(n, "context"), "node "+quote(n.ID)+" writes to it")
	}
	first := channels[channel]
	switch {
	case ctx.MaxStoredMessages == 0:
	case first == nil:
		channels[channel] = n
	case first.Context.MaxStoredMessages != ctx.MaxStoredMessages:
		c.warnf("SHARED_RETENTION_MISMATCH", c.node(n, "context", "maxStoredMessages"),
			"this node keeps %d messages of %s and node %s keeps %d; the smallest applies",
			ctx.MaxStoredMessages, quote(channel), quote(first.ID), first.Context.MaxStoredMessages)
	}
}

func (c *checker) checkCapture(n *Node) {
	capture := n.Context.Capture
	at := c.node(n, "context", "capture")
	if capture == CaptureCompact && !n.Response.StoreOutput {
		c.errorf("SHARED_COMPACT_OUTPUT_REQUIRED", c.node(n, "response", "storeOutput"),
			`a compact message points at the output, so store the output or capture "assistant-only"`)
	}
	if capture == CaptureFull {
		c.advisef("SHARED_FULL_CAPTURE", at,
			`capturing "full" puts instructions and tool results in the state and in later prompts`)
	}
	if capture != CaptureFull && capture != CaptureAssistant {
		return
	}
	if n.Response.StoreOutput {
		c.advisef("SHARED_OUTPUT_DUPLICATED", at,
			`the reply is kept both in the channel and at the output; capture "compact", or do not store the output`)
	}
	if n.Response.Artifact {
		c.advisef("ARTIFACT_SHARED_INLINE_CAPTURE", at,
			`the reply is an artifact, yet its text also goes into the channel; capture "compact"`)
	}
}
