package bridge

// This file keeps a model from deciding what only a person may.

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

// A proposal is something that a model asks for in the user's name.
type proposal struct {
	// what names it in a sentence; question and detail are for the dialog.
	what, question, detail string
	// since is when there came to be something to decide.
	since engine.Millis
}

// vouch returns nil if the user stands behind a proposal: they confirm it or,
// where nobody can be asked, have sent a message since it came up. It also
// returns how they did, for the audit.
func (c *call) vouch(ctx context.Context, p proposal) (by string, err error) {
	if !c.Caller.HasUI {
		if c.Caller.UserAt <= p.since {
			return "", engine.Failf(CodeNeedsUser, "%s is the user's decision, and they have sent no message since it came up\n"+
				"Tell them what there is to decide, and end your turn. Call again only with what they reply.", p.what)
		}
		return "the model in Pi, after a message from the user", nil
	}
	yes, err := user{c}.Confirm(ctx, p.question, p.detail)
	if err == nil && !yes {
		err = engine.Failf(app.CodeDeclined, "the user declined %s, and nothing was changed", p.what)
	}
	return "the model in Pi, confirmed by the user", err
}

// moment reads a stored time. One that makes no sense stands for now, which no message is after.
func moment(text string) engine.Millis {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at = time.Now()
	}
	return engine.At(at)
}

// vouchAnswer lets the user stand behind a model's answer to an open gate of a run.
func (c *call) vouchAnswer(ctx context.Context, g engine.Gate, a *engine.Answer) error {
	value, err := g.Accept(*a)
	if err != nil {
		return err
	}
	if c.Caller.HasUI && value.Size() > shownBytes {
		return engine.Failf(engine.CodeInvalidAnswer, "the answer has %s, too much for the user to read in a dialog; they can give it with /pi-graph resume", report.Bytes(value.Size()))
	}
	a.Gate = g.ID // and no later gate of the same node
	a.By, err = c.vouch(ctx, proposal{
		what: "the answer to gate " + g.ID, question: "Give the model's answer?", since: moment(g.CreatedAt),
		detail: question(g) + "\n\nThe model answers: " + value.Display(),
	})
	return err
}

// vouchGraph lets the user stand behind a model's wish to carry on with a changed graph.
func (c *call) vouchGraph(ctx context.Context, o *report.Overview, now *app.Source, changes string) error {
	_, err := c.vouch(ctx, proposal{
		what: "forceGraphVersion", question: "Carry on with the changed graph?", since: max(moment(o.UpdatedAt), edited(now)),
		detail: fmt.Sprintf("The model wants run %s to go on with %s as it is now: %s%s", o.RunID, now.File, changes, c.mutations(now)),
	})
	// The file is read again when the run is claimed.
	c.app.Adapters = append(c.app.Adapters, func(_ context.Context, x *app.Execution) error {
		if x.Graph.Hash() != now.Graph.Hash() {
			return engine.Failf(engine.CodeGraphChanged, "%s has changed again since the user agreed to it", now.File)
		}
		return nil
	})
	return err
}

// vouchPolicy lets the user stand behind a graph that changed in the model's
// turn, if its policy would let it run unasked: the model may have written that.
func (c *call) vouchPolicy(ctx context.Context, s *app.Source) error {
	at, policy := edited(s), s.Graph.Policy
	if at <= max(c.Caller.UserAt, c.Caller.StartedAt) {
		return nil
	}
	waived := policy.AllowNonInteractive
	if c.Caller.HasUI {
		waived = s.Scope == discover.Project && !policy.ConfirmProjectGraph || c.mutations(s) != "" && !policy.ConfirmMutatingNodes
	}
	if !waived {
		return nil
	}
	_, err := c.vouch(ctx, proposal{
		what: fmt.Sprintf("running the edited graph %q", s.Name), question: "Run the edited graph?", since: at,
		detail: fmt.Sprintf("%s has changed since your last message, and its policy turns confirmations off.%s", s.File, c.mutations(s)),
	})
	return err
}

func (c *call) mutations(s *app.Source) string {
	lines := c.app.Mutations(s.Graph)
	if len(lines) == 0 {
		return ""
	}
	return "\nIt can change files and run programs:\n  " + report.Bound(strings.Join(lines, "\n  "), 2048, "")
}

// edited returns when a graph's source last changed. Discovered Starlark can read
// any file of its folder. A time in the future is a wrong clock's, and is passed over.
func edited(s *app.Source) (at engine.Millis) {
	note := func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && time.Until(info.ModTime()) < time.Minute {
			at = max(at, engine.At(info.ModTime()))
		}
		return nil
	}
	root := s.File
	if s.Scope != "" && discover.IsStarlark(s.File) {
		root = filepath.Dir(s.File) + "/" // which follows a link
	}
	_ = filepath.WalkDir(root, note) // note returns no error
	return at
}

// narrow sets where graphs are discovered. A project that Pi distrusts is left
// out, whatever is on record.
func (c *call) narrow(text string) (err error) {
	if text != "" {
		if c.app.Scope, err = discover.ParseScope(text); err != nil {
			return usagef("%v", err)
		}
	}
	if c.Caller.Distrusts {
		if c.app.Scope == discover.Project {
			return errDistrusted()
		}
		c.app.Scope = discover.User
	}
	return nil
}

const distrusted = "Pi does not trust this project, so its graphs are left out"

func errDistrusted() error { return engine.Failf(app.CodeNotTrusted, distrusted) }

// checkOrigin refuses a run, which may be nil, of a graph from a project that Pi distrusts.
func (c *call) checkOrigin(run *engine.Run) error {
	if run != nil && c.Caller.Distrusts && run.Info.Meta.Get("scope").Text() == string(discover.Project) {
		return errDistrusted()
	}
	return nil
}

// offerTrust asks the user about a project, if there is one, unless a decision
// is on record or there is nobody to ask. It reports whether they agreed.
func (c *call) offerTrust(ctx context.Context, project string) (bool, error) {
	if project == "" || !c.Caller.HasUI || c.app.Scope == discover.User {
		return false, nil
	}
	if trust, err := c.app.Site.Trust(project); err != nil || trust.Decision != discover.Undecided {
		return false, err
	}
	_, err := c.app.Trust(ctx, true, user{c})
	if engine.HasCode(err, app.CodeDeclined) {
		return false, nil
	}
	return err == nil, err
}

// open loads a graph, valid or not. A model gives a discovered name; a person may give a path.
func (c *call) open(ctx context.Context, ref string) (*app.Source, error) {
	open := c.app.Open
	if c.byModel {
		open = c.app.Find
	}
	s, err := open(ctx, ref)
	if engine.HasCode(err, app.CodeNotTrusted) {
		if agreed, err := c.offerTrust(ctx, c.app.Site.Project()); err != nil {
			return nil, err
		} else if agreed {
			return c.open(ctx, ref)
		}
	}
	if !engine.HasCode(err, app.CodeGraphNotFound) && !engine.HasCode(err, app.CodeNotTrusted) {
		return s, err
	}
	f := engine.AsFailure(err, "")
	text := f.Message
	if c.Caller.Distrusts && c.app.Site.Project() != "" {
		text += "\n" + distrusted + "."
	}
	if c.byModel {
		text, _, _ = strings.Cut(text, "; for the file, say")
		if catalog, _ := c.app.Catalog(ctx); len(catalog.Graphs) > 0 { // Find has read the same folders
			text += "\nThe graphs are:\n" + report.CatalogTable(catalog)
		}
		text = strings.TrimSpace(text) + "\nThis tool takes the name of a discovered graph, never a path. Only the user may trust a project."
	}
	return nil, engine.Failf(f.Code, "%s", text)
}
