package report

// This file gathers what one node was asked, and what it did.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
)

// An Exchange is one attempt, in full.
type Exchange struct {
	Instance engine.Instance `json:"instance"`
	Visit    int             `json:"visit"`
	Attempt  int             `json:"attempt"`
	Status   engine.Status   `json:"status"`
	System   string          `json:"system,omitzero"`
	Prompt   string          `json:"prompt,omitzero"`
	Argv     []string        `json:"argv,omitempty"`
	// Parts are for the caller to read, from the bytes Start to End of the file
	// named Conversation. Lost says why it could not.
	Parts        []pi.Part `json:"parts,omitempty"`
	Lost         string    `json:"lost,omitzero"`
	Conversation string    `json:"-"`
	Start, End   int64     `json:"-"`

	Output state.Value     `json:"output,omitzero"`
	Error  *engine.Failure `json:"error,omitzero"`
}

// A Transcript gathers the attempts of the instances that Node names: as an
// instance, as what holds one, or as the id of a node at any depth.
type Transcript struct {
	Node     string
	Attempts []*Exchange

	latest map[engine.Instance]*Exchange
	others map[string]bool
}

// Others returns the ids of the nodes that started and were passed over.
func (t *Transcript) Others() []string { return slices.Sorted(maps.Keys(t.others)) }

func (t *Transcript) covers(in engine.Instance) bool {
	rest, inside := strings.CutPrefix(string(in), t.Node)
	return inside && (rest == "" || rest[0] == '/' || rest[0] == '[') || in.Node() == t.Node
}

// Observe adds an event.
func (t *Transcript) Observe(e *engine.Event) {
	if t.latest == nil {
		t.latest, t.others = map[engine.Instance]*Exchange{}, map[string]bool{}
	}
	x := t.latest[e.Instance]
	switch {
	case e.Type == engine.NodeStarted && !t.covers(e.Instance):
		t.others[e.Instance.Node()] = true
	case e.Type == engine.NodeStarted:
		t.start(x, e)
	case x == nil:
	case e.Type == engine.NodeFinished:
		x.Status, x.Output = engine.Completed, e.Result()
	case e.Type == engine.NodeFailed:
		x.Status, x.Error = engine.Failed, e.Error
	case e.Type == engine.NodeStopped:
		x.Status = engine.Cancelled
	}
	if x != nil && e.Type != engine.NodeStarted && e.Conversation != nil {
		x.End = e.Conversation.Bytes
	}
}

func (t *Transcript) start(x *Exchange, e *engine.Event) {
	request := cmp.Or(e.Request, &engine.Request{})
	if x == nil || !request.Continued {
		x = &Exchange{Instance: e.Instance, Visit: e.Visit, Attempt: e.Attempt, System: request.System, Prompt: request.Prompt, Argv: request.Argv}
		t.latest[e.Instance], t.Attempts = x, append(t.Attempts, x)
	}
	if x.Status = engine.Running; e.Gate != nil {
		x.Status, x.Prompt = engine.Interrupted, e.Gate.Prompt
	}
	if e.Conversation != nil {
		x.Conversation, x.Start, x.End = e.Conversation.File(), e.Conversation.Bytes, -1
	}
}

func (x *Exchange) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s, visit %d, attempt %d: %s\n", safe.Line(string(x.Instance)), x.Visit, x.Attempt, x.Status)
	section := func(title, text string) {
		if text != "" {
			b.WriteString("  " + safe.Line(title) + ":\n" + indent(text, "    "))
		}
	}
	section("system", x.System)
	if len(x.Argv) > 0 {
		section("command", safe.Words(x.Argv))
	}
	if len(x.Parts) == 0 {
		section("prompt", x.Prompt)
	}
	for _, p := range x.Parts {
		switch {
		case p.Kind != pi.ToolPart:
			section(p.Kind, p.Text)
		case p.Unfinished:
			section("tool "+p.Tool+", cut off", p.Args.String())
		default:
			section("tool "+p.Tool, p.Args.String())
			section(map[bool]string{false: "tool result", true: "tool error"}[p.Failed], p.Text)
		}
	}
	section("the conversation cannot be read", x.Lost)
	if last := len(x.Parts) - 1; last < 0 || x.Parts[last].Text != x.Output.Display() {
		section("output", x.Output.Display())
	}
	if x.Error != nil {
		section("failure", x.Error.Message+code(x.Error))
	}
	return b.String()
}
