package bridge

// This file is the audience of a run: the board, the dialogs and the bill.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/board"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// frame is how often the board is drawn, if it has changed.
const frame = 200 * time.Millisecond

// attend returns the audience of an execution, whose board is drawn until done is called.
func (c *call) attend() (au app.Audience, done func()) {
	var b board.Board
	var drawing sync.Mutex
	var drawn []line
	draw := func() {
		drawing.Lock()
		defer drawing.Unlock()
		var lines []line
		// Pi puts a margin around a tool's card.
		for _, l := range b.Lines(time.Now(), max(cmp.Or(c.Caller.Columns, 104)-4, 20)) {
			lines = append(lines, line(l))
		}
		if len(lines) > 0 && c.live.ID != "" {
			lines[0].Text += " · run " + shortID(c.live.ID)
		}
		if !slices.Equal(lines, drawn) {
			drawn = lines
			c.tell(message{Board: lines})
		}
	}
	var first sync.Once
	au = app.Audience{Person: c.person(), SessionModel: c.model(), Progress: b.Progress, Notify: c.notify}
	au.SessionThinking = c.Caller.Thinking
	au.Observe = func(e *engine.Event, r *engine.Run) {
		b.Observe(e, r)
		first.Do(func() {
			drawing.Lock()
			c.begin(r)
			drawing.Unlock()
			draw()
		})
		if e.Gate != nil { // a dialog is about to open
			draw()
		}
		switch {
		case c.following:
		case e.Type == engine.RunEnded:
			c.run = r
		case e.Type == engine.NodeSpent:
			c.spending.Lock()
			defer c.spending.Unlock()
			c.spent = c.spent.Plus(*e.Usage)
		}
	}
	stop := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		for tick := time.Tick(frame); ; {
			select {
			case <-tick:
				draw()
			case <-stop:
				return
			}
		}
	})
	return au, func() {
		close(stop)
		painter.Wait()
	}
}

// notify shows a notice to the user, whoever made the request.
func (c *call) notify(n app.Notice) { c.tell(message{Notice: report.Voice(spellForPerson).Notice(n)}) }

// person returns the user of the calling session, or nil if it has no dialogs.
func (c *call) person() app.Person {
	if !c.Caller.HasUI {
		return nil
	}
	return report.Person(user{c})
}

// A user answers in Pi's dialogs.
type user struct{ *call }

// Confirm implements [report.Dialogs].
func (u user) Confirm(ctx context.Context, question, detail string) (bool, error) {
	answer, err := u.ask(ctx, dialog{Kind: "confirm", Title: question, Detail: detail})
	return state.Equal(answer, state.Bool(true)), err
}

var errDismissed = errors.New("the question was dismissed")

// Ask implements [report.Dialogs]. Yes or no is asked as a choice, because Pi's
// confirmation cannot tell a no from an Escape, which leaves the gate open.
func (u user) Ask(ctx context.Context, g engine.Gate) (engine.Answer, error) {
	d := dialog{Kind: "select", Title: question(g)}
	if u.background && u.live.ID != "" { // by now the user may have other runs in mind
		d.Title = u.live.name() + "\n" + d.Title
	}
	values := g.Options
	switch g.Kind {
	case "confirm":
		values = []string{"Yes", "No"}
	case "select":
	default:
		d.Kind = "input"
		values = nil
	}
	for i, value := range values {
		label := safe.Line(value)
		for slices.Contains(d.Options, label) {
			label += fmt.Sprintf(" (%d)", i+1)
		}
		d.Options = append(d.Options, label)
	}
	chosen, err := u.ask(ctx, d)
	answer := engine.Answer{Gate: g.ID, Text: chosen.Text(), By: "the user in Pi"}
	if i := slices.Index(d.Options, answer.Text); i >= 0 && chosen.Exists() {
		answer.Value = state.String(values[i])
	} else if err != nil || strings.TrimSpace(answer.Text) == "" {
		return engine.Answer{}, errors.Join(errDismissed, err)
	}
	return answer, nil
}

func question(g engine.Gate) string {
	prompt := report.Bound(g.Question(), shownBytes, "inspect the run for the rest")
	return fmt.Sprintf("%s asks: %s", g.Instance.Authored(), strings.TrimSpace(prompt))
}

// model returns the caller's model as provider/id, or "", and lets agents use it
// even if Pi has it only in the calling session.
func (c *call) model() string {
	m := c.Caller.Model
	if m.Get("id").Text() == "" {
		return ""
	}
	c.app.Pi.Model = m
	return m.Get("provider").Text() + "/" + m.Get("id").Text()
}
