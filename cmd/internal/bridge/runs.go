package bridge

// This file starts, resumes and reports runs, for a person and a model alike.

import (
	"cmp"
	"context"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

func (c *call) start(ctx context.Context, l app.Launch) (result, error) {
	au, done := c.attend()
	defer done()
	run, err := c.app.Start(ctx, l, au)
	if err != nil {
		return result{}, err
	}
	return c.conclude(run)
}

func (c *call) resume(ctx context.Context, r app.Resumption) (result, error) {
	id, err := c.app.Journal.Resolve(r.Run)
	if err != nil {
		return result{}, err
	}
	if err := c.checkResume(id, r); err != nil {
		return result{}, err
	}
	au, done := c.attend()
	defer done()
	if r.AcceptDrift { // the session's model may be what has drifted
		r.Model = cmp.Or(r.Model, au.SessionModel)
	}
	resume := func(observe func(*engine.Event, *engine.Run)) (*engine.Run, error) {
		return c.app.Resume(ctx, r, au.AlsoObserving(observe))
	}
	// A run that has links in the conversation must agree with them, and adds more as it goes.
	run, err := c.threads(au).Attend(ctx, id, resume)
	if err != nil {
		return result{}, err
	}
	return c.conclude(run)
}

// checkResume applies the session's rules to a resume. It replays the run only if one of them could refuse.
func (c *call) checkResume(id string, r app.Resumption) error {
	if !c.Caller.Distrusts && !c.byModel {
		return nil
	}
	stored, err := c.app.Inspect(id, engine.AllSteps)
	if err != nil {
		return err
	}
	if err := c.checkOrigin(stored.Run); err != nil || !c.byModel {
		return err
	}
	return c.checkTools(stored.Run, r.RetryFailed)
}

// inspect answers a query. more says how to get what is cut from the text.
func (c *call) inspect(q report.Query, more string) (result, error) {
	view, err := c.voice().Show(c.app, q)
	if err != nil {
		return result{}, err
	}
	most := cmp.Or(q.MaxBytes, shownBytes)
	r := result{Text: report.Bound(view.Text, most, more)}
	// The history of a long run takes longer to encode than to read, so that stops at the bound.
	if json.MarshalWrite(&room{most}, view.Object, jsontext.AllowInvalidUTF8(true)) != nil {
		return r, nil
	}
	if object, err := state.From(view.Object); err == nil {
		r.Details = object
	}
	return r, nil
}

// A room is a writer that keeps nothing, and fails once it has been given too many bytes.
type room struct{ bytes int }

func (r *room) Write(data []byte) (int, error) {
	r.bytes -= len(data)
	if r.bytes < 0 {
		return 0, io.ErrShortWrite
	}
	return len(data), nil
}

// conclude reports how a run stopped: the headline, the way on, and then the bulk.
// A graph's own account has its headline, so it comes first.
func (c *call) conclude(run *engine.Run) (result, error) {
	o, err := c.outcome(run)
	if err != nil {
		return result{}, err
	}
	c.run = run
	stopped := run.Status == engine.Failed || run.Status == engine.Cancelled
	if o.Account != nil {
		text := report.Bound(o.Account.Text, accountBytes, "inspect the run for the rest")
		return result{
			Text:    text + report.Problems(o) + c.next(o),
			Details: o.Account.Details,
			IsError: stopped && !o.Account.Explained,
		}, nil
	}
	text := report.Headline(o) + report.Problems(o) + c.next(o)
	switch run.Status {
	case engine.Completed:
		text += report.Result(run)
	case engine.Interrupted:
		text += report.Bound(report.Paused(run), shownBytes, "inspect the run for the rest")
	}
	return result{Text: text, Details: briefSummary(o.Summary), IsError: stopped}, nil
}

// outcome judges a run that has stopped. Nothing more can be done with one that is not stored.
func (c *call) outcome(run *engine.Run) (*app.Outcome, error) {
	o, err := app.OutcomeOf(run)
	if _, missing := c.app.Journal.Stat(run.ID); missing != nil {
		o.Next = nil
	}
	return o, err
}

// briefSummary bounds a summary, which Pi keeps in its session. The text counts all gaps.
func briefSummary(s engine.Summary) engine.Summary {
	const mostGaps = 100
	if s.Result.Size() > shownBytes {
		s.Result = state.Value{}
	}
	s.Gaps = s.Gaps[:min(len(s.Gaps), mostGaps)]
	for i := range s.Gaps {
		if s.Gaps[i].Item.Size() > 1024 {
			s.Gaps[i].Item = state.Value{}
		}
	}
	return s
}

// next says what can be done with a run that has stopped, and tells a model what it owes the user.
func (c *call) next(o *app.Outcome) string {
	remedies := c.voice().Remedies(o.Next...)
	switch {
	case o.Verdict == app.Waiting && len(o.Next) == 0:
		return report.Unstored(o)
	case !c.byModel:
		return remedies
	case o.Verdict == app.Flagged:
		return "The graph's own check has failed on this result. Tell the user so, and name any gaps.\n" + remedies
	case o.Verdict == app.HasGaps:
		return "Work is missing from this result. Tell the user so, and name the gaps.\n" + remedies
	case o.Verdict == app.Paused:
		return "The run waits for the user. Ask them, and pass on what they say. Never answer for them.\n" + remedies
	case o.Verdict == app.Waiting:
		return "The run waits for a provider, and its work is kept. Tell the user until when. Do not start it anew.\n" +
			remedies
	case o.Verdict == app.Cancelled: // it was the user who stopped it
		return report.Voice(spellForPerson).Remedies(o.Next...)
	}
	return remedies
}
