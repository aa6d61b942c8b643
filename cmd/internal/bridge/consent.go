package bridge

// This file has the user vouch for what a model asks in their name. The service's table says which
// actions need that. The rules here are those that depend on the session: its messages and its tools.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// A decision is something that a model asks for in the user's name.
type decision struct {
	// what names it in a sentence; question and detail are for the dialog.
	what, question, detail string
	// since is when there came to be something to decide.
	since engine.Millis
}

// putToUser returns a nil error if the user stands behind a decision: they confirm
// it or, where nobody can be asked, have sent a message since it came up. It also
// returns how they did, for the audit.
func (c *call) putToUser(ctx context.Context, d decision) (by string, err error) {
	if !c.Caller.HasUI {
		if c.Caller.UserAt <= d.since {
			const format = "%s is the user's decision, and they have sent no message since it came up\n" +
				"Tell them what there is to decide, and end your turn. Call again only with what they reply."
			return "", engine.Failf(CodeNeedsUser, format, d.what)
		}
		return "the model in Pi, after a message from the user", nil
	}
	yes, err := user{c}.Confirm(ctx, d.question, d.detail)
	if err == nil && !yes {
		err = engine.Failf(app.CodeDeclined, "the user declined %s, and nothing was changed", d.what)
	}
	return "the model in Pi, confirmed by the user", err
}

// vouch is an [app.Voucher].
func (c *call) vouch(ctx context.Context, p app.Proposal) (by string, err error) {
	switch p.Action {
	case app.ActionAnswer:
		return c.vouchAnswer(ctx, p)
	case app.ActionForceGraph:
		return c.vouchGraph(ctx, p)
	}
	return c.putToUser(ctx, decision{
		what:     string(p.Action),
		question: "Allow this?",
		detail:   "The model asks for " + spellForPerson(app.Remedy{Action: p.Action, Run: p.RunID}),
		since:    cmp.Or(p.Since, engine.At(time.Now())),
	})
}

func (c *call) vouchAnswer(ctx context.Context, p app.Proposal) (by string, err error) {
	if c.Caller.HasUI && p.Answer.Size() > shownBytes {
		const format = "the answer has %s, too much for the user to read in a dialog; " +
			"they can give it with /pi-graph resume"
		return "", engine.Failf(engine.CodeInvalidAnswer, format, report.Bytes(p.Answer.Size()))
	}
	return c.putToUser(ctx, decision{
		what:     "the answer to gate " + p.Gate.ID,
		question: "Give the model's answer?",
		detail:   question(p.Gate) + "\n\nThe model answers: " + p.Answer.Display(),
		since:    p.Since,
	})
}

func (c *call) vouchGraph(ctx context.Context, p app.Proposal) (by string, err error) {
	changes := "its hash differs"
	if p.Run != nil {
		changes = fmt.Sprint(ir.Diff(p.Run.Graph, p.Graph.Graph))
	}
	detail := fmt.Sprintf("The model wants run %s to go on with %s as it is now: %s", p.RunID, p.Graph.File, changes)
	return c.putToUser(ctx, decision{
		what:     "forceGraphVersion",
		question: "Carry on with the changed graph?",
		detail:   detail + c.mutations(p.Graph),
		since:    max(p.Since, edited(p.Graph)),
	})
}

// vouchPolicy lets the user stand behind a graph that changed in the model's
// turn, if its policy would let it run unasked: the model may have written that.
func (c *call) vouchPolicy(ctx context.Context, s *app.Source) error {
	editedAt := edited(s)
	if editedAt <= max(c.Caller.UserAt, c.Caller.StartedAt) {
		return nil
	}
	policy := s.Graph.Policy
	waived := policy.AllowNonInteractive
	if c.Caller.HasUI {
		waivesProject := s.Scope == discover.Project && !policy.ConfirmProjectGraph
		waivesMutations := len(c.app.Mutations(s)) > 0 && !policy.ConfirmMutatingNodes
		waived = waivesProject || waivesMutations
	}
	if !waived {
		return nil
	}
	_, err := c.putToUser(ctx, decision{
		what:     fmt.Sprintf("running the edited graph %q", s.Name),
		question: "Run the edited graph?",
		detail: s.File + " has changed since your last message, and its policy turns confirmations off." +
			c.mutations(s),
		since: editedAt,
	})
	return err
}

// mutations returns the lines of a dialog that say what a graph can change, or "".
func (c *call) mutations(s *app.Source) string {
	mutations := c.app.Mutations(s)
	if len(mutations) == 0 {
		return ""
	}
	return "\nIt can change files and run programs:\n" + report.Mutations(mutations, 20)
}

// edited returns when one of a graph's files last changed. A time in the future is a wrong
// clock's, and is passed over.
func edited(s *app.Source) (at engine.Millis) {
	for _, path := range s.Files {
		if info, err := os.Stat(path); err == nil && time.Until(info.ModTime()) < time.Minute {
			at = max(at, engine.At(info.ModTime()))
		}
	}
	return at
}

// lacking returns those of tools that the calling model does not have, in order and once each.
func (c *call) lacking(tools []string) []string {
	has := func(tool string) bool { return slices.Contains(c.Caller.Tools, tool) }
	return slices.Compact(slices.DeleteFunc(slices.Sorted(slices.Values(tools)), has))
}

// checkTools keeps a model from getting tools that it lacks by resuming a run, which may be nil.
// A graph with a file is left to its policy and its confirmations. One without was made for a
// single run, by someone who had the tools, and its policy is no author's choice.
func (c *call) checkTools(run *engine.Run, retry bool) error {
	if run == nil || run.Info.Source != "" || run.Status == engine.Completed && !retry {
		return nil
	}
	if lacking := c.lackingFor(run.Graph); len(lacking) > 0 {
		const format = "the agents of run %q have %s, which you lack; the user can resume it with /pi-graph resume"
		return engine.Failf(CodeToolLacks, format, run.ID, report.Names(lacking))
	}
	return nil
}
