package report

// This file shows what one node was given, and what it did.

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/history"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi"
	"github.com/pi-graph/pigraph/pi/app"
)

// An Exchange is one attempt, in full.
type Exchange struct {
	Instance engine.Instance `json:"instance"`
	Visit    int             `json:"visit"`
	Attempt  int             `json:"attempt"`
	Status   engine.Status   `json:"status"`
	// Model is the one that answered.
	Model  string         `json:"model,omitzero"`
	Recall *engine.Recall `json:"recall,omitzero"`

	history.Request
	// Unknown says why the request is not complete.
	Unknown string `json:"unknown,omitzero"`

	// Parts are an agent's conversation. Lost says why that cannot be read.
	Parts []pi.Part `json:"parts,omitempty"`
	Lost  string    `json:"lost,omitzero"`

	// Steers are the messages that were sent to it. Those that it got are among its Parts too.
	Steers []engine.Steer `json:"steers,omitempty"`

	Output state.Value     `json:"output,omitzero"`
	Error  *engine.Failure `json:"error,omitzero"`
}

// ExchangeOf reads all that is known of an attempt from the run's files.
func ExchangeOf(a *history.Attempt, files engine.Files) Exchange {
	x := Exchange{
		Instance: a.Instance,
		Visit:    a.Visit,
		Attempt:  a.Number,
		Status:   a.Status,
		Model:    a.Model,
		Recall:   a.Recall,
		Steers:   a.Steers,
		Output:   a.Output,
		Error:    a.Error,
	}
	if a.Error != nil {
		x.Status = engine.Failed
	}
	var err error
	x.Request, err = a.Request(files)
	if err != nil {
		x.Unknown = err.Error()
	}
	if t := a.Transcript; t.File != "" {
		x.Parts, err = app.ReadParts(filepath.Join(files.Dir(engine.Threads), t.File), t.Start, t.End)
		if err != nil {
			x.Lost = err.Error()
		}
	}
	return x
}

// Transcript shows each attempt of the instances that node names: as an instance,
// as what holds one, or as the id of a node at any depth.
func (in Inspection) Transcript(node string) (View, error) {
	files, err := in.Files()
	if err != nil {
		return View{}, err
	}
	others := map[string]bool{}
	attempts, err := history.Attempts(in.Events(), func(a *history.Attempt) bool {
		named := engine.Instance(node)
		isInside := named.Contains(a.Instance) || named.Contains(a.Instance.Authored())
		if a.Instance.Node() == node || node != "" && isInside {
			return true
		}
		if !ir.IsGenerated(a.Instance.Node()) {
			others[a.Instance.Node()] = true
		}
		return false
	})
	if err != nil {
		return View{}, err
	}

	var exchanges []Exchange
	var text strings.Builder
	text.WriteString(in.heading())
	for _, a := range attempts {
		if a.Executed && (a.Node.ForEach == nil || a.Instance.IsItem()) {
			x := ExchangeOf(a, files)
			exchanges = append(exchanges, x)
			text.WriteString(x.String())
		}
	}
	if len(exchanges) == 0 {
		return View{}, engine.Failf(app.CodeNoTranscript,
			"no agent, command, call or gate named %q has started in run %q%s",
			node, in.RunID, app.Suggest(node, slices.Sorted(maps.Keys(others))))
	}
	return in.view(map[string]any{"node": node, "attempts": exchanges}, text.String()), nil
}

func (x Exchange) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s, visit %d, attempt %d: %s%s\n",
		safe.Line(string(x.Instance.Authored())), x.Visit, x.Attempt, x.Status, AnsweredBy(x.Model))
	section := func(title, text string) {
		if text != "" {
			b.WriteString("  " + safe.Line(title) + ":\n" + indent(text, "    "))
		}
	}
	bounded := func(text string) string { return Bound(text, 64<<10, "--json has it all") }

	section("reuse", Recalled(x.Recall))
	section("system", x.System)
	section("command", safe.Words(x.Argv))
	section("cwd", x.Cwd)
	section("env", safe.Words(x.Env))
	section("stdin", bounded(x.Stdin))
	if x.Args.Len() > 0 {
		section("args", bounded(x.Args.Display()))
	}
	section("scope", safe.Words(x.Scope))
	section("not all of its input is known", x.Unknown)
	if len(x.Parts) == 0 {
		section("prompt", x.Prompt)
	}
	for _, p := range x.Parts {
		switch {
		case p.Kind != pi.ToolPart && p.Model != "" && p.Model != x.Model:
			section(p.Kind+", from "+p.Model, p.Text)
		case p.Kind != pi.ToolPart:
			section(p.Kind, p.Text)
		case p.Unfinished:
			section("tool "+p.Tool+", cut off", p.Args.String())
		case p.Failed:
			section("tool "+p.Tool, p.Args.String())
			section("tool error", p.Text)
		default:
			section("tool "+p.Tool, p.Args.String())
			section("tool result", p.Text)
		}
	}
	for _, s := range x.Steers {
		if !s.Read {
			section(steerNote(s), s.Text)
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
