package pi

// This file conducts one attempt of an agent.

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/event"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/work"
)

// floodBytes is how far one reply, with its thinking and tool calls, may run
// past response.maxBytes before it is cut off. No model writes that much.
const floodBytes = 4 << 20

// ownTools are the Pi tools that start or steer graphs. No agent gets them.
var ownTools = []string{"pi_graph_run", "pi_graph_resume", "pi_graph_inspect", "graph_run", "langgraph_orchestrate"}

// An attempt is the fold of a conversation's messages, whether they come from
// its file or from a host.
type attempt struct {
	work     *engine.Work
	reporter engine.Reporter
	schema   *submission   // nil unless the node has response.schema
	silence  time.Duration // see [Options]
	setup    facts         // what Pi has loaded for it
	environ  []string      // of the host

	caches     *caches
	replyBegun func(bool) // see [caches.awaitTurn]

	prompted   bool            // the conversation holds the prompt
	unsent     []string        // the follow-ups that it lacks
	last       *message        // the newest reply to the newest user message, or nil
	running    int             // how many of its tool calls, submissions aside, have no result
	toolFailed bool            // whether one of them has failed, or was cut off
	text       string          // the newest text of a whole message
	partial    strings.Builder // the text of the reply under way
	streamed   int             // the length of all of that reply
	model      string          // that wrote the newest whole reply
	tools      []string
	messages   []work.Message

	wrong       error // why last, a reply of text alone, is not the answer
	corrections int   // how often the agent has been told that its answer is wrong
	failure     error // set by a wrong answer that gets no correction

	fault    *fault // the newest since the last prompt or whole reply, or nil
	silences int    // how many requests have been silent since the last whole reply

	stopped bool  // nothing more may be requested
	refusal error // from Spend
}

func newAttempt(w *engine.Work, r engine.Reporter, silence time.Duration) *attempt {
	return &attempt{
		work: w, reporter: r, schema: newSubmission(w), silence: silence, unsent: w.FollowUps,
		replyBegun: func(bool) {},
	}
}

// readProgress takes in what the attempt did before it was cut off, and reports the
// usage that had not been counted yet.
func (a *attempt) readProgress() error {
	if a.work.Conversation == "" {
		return nil
	}
	f, err := os.Open(a.work.Conversation)
	if err != nil {
		return engine.Failf(engine.CodeThreadMissing, "cannot continue the conversation: %v", err)
	}
	defer f.Close()
	var found engine.Usage
	err = readEntries(f, a.work.Offset, -1, func(e *entry) {
		found = found.Plus(e.Usage.spent()).Plus(e.Message.spent())
		a.addMessage(&e.Message)
	})
	if err != nil {
		return err
	}
	if a.last != nil && (a.last.broken() || a.running > 0) {
		if a.running > 0 || a.toolFailed {
			a.schema.withdraw()
		}
		a.last = nil
		a.running = 0
	}
	a.spend(found.Beyond(a.work.Spent))
	return nil
}

// spend counts usage, and remembers if the engine allows no further request.
func (a *attempt) spend(u engine.Usage) {
	if a.setup.Subscription {
		u.SubscriptionUSD = u.CostUSD
	}
	a.refusal = cmp.Or(a.refusal, a.reporter.Spend(u))
}

// addMessage takes in a finished message.
func (a *attempt) addMessage(m *message) {
	switch m.Role {
	case "user":
		a.addPrompt(m.Content.text())
	case "toolResult":
		if m.Tool != submitTool {
			a.running = max(0, a.running-1)
			a.toolFailed = a.toolFailed || m.IsError
			a.capture(work.Message{Role: "tool", Name: m.Tool, Content: m.Content.text()})
		}
	case "assistant":
		a.partial.Reset()
		a.streamed = 0
		text := m.Content.text()
		a.text = cmp.Or(text, a.text)
		if m.broken() && a.stopped {
			return // our own doing
		}
		if a.last != nil && !a.last.broken() && !a.calledTools() {
			a.capture(work.Message{Role: "assistant", Content: a.last.Content.text()})
		}
		a.last = m
		a.toolFailed = a.toolFailed || a.running > 0
		a.running = 0
		if m.broken() {
			return
		}
		a.model = m.answeredBy()
		a.toolFailed = false
		a.silences = 0
		a.forgetAnswer()
		for _, call := range m.Content.only("toolCall") {
			if call.Name != submitTool {
				a.running++
				a.addTool(call.Name)
			}
		}
		if a.calledTools() {
			a.capture(work.Message{Role: "assistant", Content: text})
		}
		a.judge()
	}
}

// addPrompt takes in a message to the agent: the prompt, follow-ups or a correction.
func (a *attempt) addPrompt(text string) {
	if sent := followUpsIn(text, a.unsent); sent > 0 {
		a.unsent = a.unsent[sent:]
		a.corrections = 0
	} else if a.prompted && isCorrection(text) {
		a.corrections++
	}
	a.forgetAnswer()
	if a.answered() {
		a.capture(work.Message{Role: "assistant", Content: a.last.Content.text()})
	}
	a.prompted = true
	a.last = nil
}

// forgetAnswer drops what was made of an earlier reply, since the conversation has gone on.
func (a *attempt) forgetAnswer() {
	a.schema.withdraw()
	a.wrong = nil
	a.failure = nil
	a.fault = nil
}

// paragraphs returns the one message in which several texts are sent, so that they cost one request.
func paragraphs(texts ...string) string { return strings.Join(texts, "\n\n") }

// followUpsIn returns how many of the first follow-ups a message holds. An extension may have added to it.
func followUpsIn(message string, followUps []string) int {
	n := len(followUps)
	for n > 0 && !strings.Contains(paragraphs("", message, ""), paragraphs("", paragraphs(followUps[:n]...), "")) {
		n--
	}
	return n
}

func (a *attempt) addTool(tool string) {
	if !slices.Contains(a.tools, tool) {
		a.tools = append(a.tools, tool)
	}
}

func (a *attempt) capturing() bool {
	c := &a.work.Node.Context
	return c.Mode == ir.Shared && c.Capture == ir.CaptureFull
}

// capture keeps a message for a shared channel that takes the whole conversation.
func (a *attempt) capture(m work.Message) {
	if !a.capturing() {
		return
	}
	if m.Role == "assistant" {
		m.Content = work.DropReasoning(m.Content)
	}
	if m.Content != "" || m.Role == "tool" {
		a.messages = append(a.messages, m)
	}
}

func (a *attempt) maxReply() int { return a.work.Node.Response.MaxBytes + floodBytes }

func (a *attempt) calledTools() bool { return len(a.last.Content.only("toolCall")) > 0 }

// answered reports whether the newest reply is a whole one that waits for no tool.
func (a *attempt) answered() bool {
	return a.last != nil && !a.last.broken() && a.last.StopReason != "length" && !a.calledTools()
}

// outcome reports whether the conversation, as it stands, ends the attempt, and how.
func (a *attempt) outcome() (over bool, err error) {
	switch {
	case len(a.unsent) > 0:
	case a.schema.accepted():
		return a.running == 0, nil
	case a.failure != nil:
		return true, a.failure
	case a.last == nil:
	case a.last.broken() && a.stopped && a.refusal != nil: // Pi would have tried again
	case a.last.broken() && a.mayRepeatSilent():
	case a.last.broken():
		return true, a.providerFailure()
	case a.last.StopReason == "length" && !a.calledTools():
		return true, engine.Failf(engine.CodeOutputTruncated,
			"%s/%s reached its output limit before the reply ended", a.last.Provider, a.last.Model)
	case a.answered() && a.wrong == nil:
		return true, nil
	}
	return a.refusal != nil, a.refusal
}

func (a *attempt) reply() engine.Reply {
	r := engine.Reply{Text: cmp.Or(a.partial.String(), a.text), Model: a.model, Tools: a.tools, Messages: a.messages}
	if a.answered() {
		r.Text = work.DropReasoning(a.last.Content.text())
	}
	if a.setup.Model != "" {
		r.Basis = &event.Basis{Setting: a.setup.setting(), Steered: len(a.work.FollowUps) > 0}
	}
	if a.schema.accepted() {
		r.Value = a.schema.value
	}
	return r
}

// run opens the conversation in j and takes it to its end.
func (a *attempt) run(ctx context.Context, j *job) error {
	w := a.work
	j.handle = func(n *note) error { return a.handle(j, n) }
	defer func() { a.stopped = true }()
	open := order{
		Op:         "open",
		Tools:      w.Node.Tools,
		Excluded:   ownTools,
		MaxReply:   a.maxReply(),
		ToolOutput: a.capturing(),
		SilenceMs:  a.silence.Milliseconds(),
	}
	open.Sharing = sharingOf(w, a.setup)
	open.GuardWrites = w.BeforeWrite != nil
	if w.Relocate != nil {
		open.ShellEnv = w.Relocate(a.environ)
	}
	open.ShellEnv = append(open.ShellEnv, j.host.shellEnv...)
	if w.Conversation != "" {
		open.File = absolute(w.Conversation)
	}
	if a.schema != nil {
		open.Submit = a.schema.tool()
		open.Tools = append(slices.Clip(open.Tools), submitTool)
	}
	images, err := parseImages(w.Images)
	if err != nil {
		return err
	}
	if _, err := j.do(ctx, open); err != nil {
		return err
	}
	a.awaitCache(ctx)
	defer a.replyBegun(false)
	for first := true; ; first = false {
		next := order{Op: "resume"}
		switch {
		case !a.prompted:
			text := paragraphs(slices.Concat([]string{w.Prompt}, a.unsent)...)
			next = order{Op: "prompt", Text: text, Expand: expands(w.Node), Images: images}
		case len(a.unsent) > 0:
			next = order{Op: "prompt", Text: paragraphs(a.unsent...)}
		case a.last != nil && a.last.broken(): // by silence
		case a.answered():
			next = order{Op: "prompt", Text: correction(w.Node, a.wrong)}
		case !first && a.last == nil:
			return engine.Failf(engine.CodeEmptyOutput, "Pi ended the run without a reply from the model")
		case !first && a.schema == nil:
			return nil // an extension's tool ended the run
		case !first:
			return engine.Failf(engine.CodeInvalidOutput, "the run ended before the agent called %s", submitTool)
		}
		a.addPrompt(next.Text)
		_, interruption := j.do(ctx, next)
		// An answer is kept even if Pi then lingers or dies.
		if over, err := a.outcome(); over && (err == nil || interruption == nil) {
			return err
		}
		if interruption != nil {
			return interruption
		}
	}
}

// expands reports whether the graph's author began the prompt with the name of
// a resource that the node loads. Text from state never names one.
func expands(n *ir.Node) bool {
	name, _, _ := strings.Cut(n.Prompt.Source, " ")
	loadsResources := n.LoadPromptTemplates || n.LoadSkills || n.LoadExtensions
	return loadsResources && strings.HasPrefix(name, "/") && !strings.Contains(name, "{{")
}

// handle acts on a note from the host.
func (a *attempt) handle(j *job, n *note) error {
	if n.Text != "" {
		a.partial.WriteString(n.Text)
		a.reporter.Progress(engine.Progress{Text: n.Text})
	}
	a.streamed += n.Streamed
	if limit := a.maxReply(); a.streamed > limit && !a.stopped {
		return engine.Failf(engine.CodeOutputLimit, "the model's reply was cut off after %d bytes", limit)
	}
	switch n.Type {
	case "tool":
		if n.Tool != submitTool {
			a.addTool(n.Tool)
			a.reporter.Progress(engine.Progress{Tool: n.Tool})
		}
	case "begun":
		a.replyBegun(true)
	case "usage":
		a.spend(n.Usage.spent())
	case "message":
		a.addMessage(&n.Message)
		if n.Message.Role == "toolResult" && n.Message.Tool != submitTool && a.running == 0 {
			a.reporter.Progress(engine.Progress{ToolsDone: true})
		}
		if u := n.Message.spent(); u != (engine.Usage{}) {
			a.spend(u)
		}
		if n.Message.StopReason == "error" {
			return a.stopForFault(false)
		}
	case "fault":
		a.addFault(n.Fault)
		if n.Compacting { // no message follows
			return a.stopForFault(true)
		}
	case "submit":
		ok, text := a.schema.verdict(n.Call)
		j.answer(n, ok, text)
	case "write":
		if err := a.work.BeforeWrite(n.Path); err != nil {
			j.answer(n, false, err.Error())
		} else {
			j.answer(n, true, "")
		}
	case "request":
		j.answer(n, a.mayRequest(n.Compacting), "")
	}
	return nil
}

// mayRequest decides whether the host may send the model another request.
func (a *attempt) mayRequest(compacting bool) bool {
	// To compact after the answer would be to pay for a summary that may never
	// be read. A thread is compacted when it is next prompted.
	needless := compacting && a.answered() && a.wrong == nil && !a.work.Node.LoadExtensions
	a.stopped = a.stopped || needless || a.schema.accepted() || a.failure != nil
	if !a.stopped {
		a.spend(engine.Usage{}) // other nodes may have used the budget up meanwhile
		a.stopped = a.refusal != nil
	}
	return !a.stopped
}
