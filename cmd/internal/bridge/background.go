package bridge

// This file lets a run go on while the chat is free, and decides what becomes of it when the user leaves.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// name returns the run as a person tells it from others.
func (r liveRun) name() string { return fmt.Sprintf("%s (run %s)", r.Title, safe.Line(shortID(r.ID))) }

// begin is called at the first event of a run. The checks and confirmations are over
// by then, so a caller that is not to wait is let go.
func (c *call) begin(run *engine.Run) {
	c.live = liveRun{ID: run.ID, Title: report.Title(run.Graph.Name, run.Info.Rehearsal()), Followed: c.following}
	c.tell(message{Live: &c.live})
	if !c.background {
		return
	}
	news := c.live.name() + " is running in the background."
	advice := "The user can reach it with /pi-graph steer and /pi-graph cancel."
	switch {
	case c.following:
		news = "Watching " + c.live.name() + "."
	case c.byModel:
		advice = "That wakes you, so do not wait or poll: do other work, or end your turn."
	}
	c.tell(message{Background: &result{
		Text:    fmt.Sprintf("%s\nThe result of run %s will arrive as a message. %s", news, run.ID, advice),
		Details: map[string]any{"runId": run.ID, "status": engine.Running},
		Card:    &card{Notes: news},
	}})
}

// The answers to the question that leave asks.
const (
	stopChoice   = "Stop, and keep the finished work for a resume"
	detachChoice = "Go on detached, outside Pi"
	stayChoice   = "Stay in this session"
)

// leave asks what is to become of the runs that the session executes, and detaches them if the
// user says so. The extension stops what is left, as it does when nobody can be asked.
func (c *call) leave(ctx context.Context) (result, error) {
	var lines, movable []string
	for _, run := range c.Caller.Live {
		if run.Followed {
			continue
		}
		// The check starts a Pi, which takes long enough to be noticed.
		c.tell(message{Notice: "Checking whether " + run.name() + " could go on outside this Pi…"})
		line := run.name() + " is still running."
		if err := c.app.CanDetach(ctx, run.ID); err != nil {
			line += " It can only be stopped, as it could not go on outside this Pi: " + safe.Brief(err.Error(), 200)
		} else {
			movable = append(movable, run.ID)
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return result{}, nil
	}
	d := dialog{Kind: "select", Title: strings.Join(lines, "\n"), Options: []string{stopChoice}, AtOnce: true}
	if len(movable) > 0 {
		d.Options = append(d.Options, detachChoice)
	}
	if c.Kind == "leave" {
		d.Options = append(d.Options, stayChoice)
	}
	choice, err := c.ask(ctx, d)
	if choice.Text() == detachChoice {
		return c.detach(ctx, movable), nil
	}
	escaped := !choice.Exists() && c.Caller.Mode == "tui"
	return result{Stay: choice.Text() == stayChoice || escaped}, err
}

// detach moves runs to processes of their own. If one cannot be moved, the user stays, so that it is not stopped.
func (c *call) detach(ctx context.Context, ids []string) (r result) {
	const notice = "Detaching. Agents get %v to finish their turns, and a command that is not safe to repeat finishes."
	c.tell(message{Notice: fmt.Sprintf(notice, app.TurnWait)})
	errs := make([]error, len(ids))
	var moving sync.WaitGroup
	for i, id := range ids {
		moving.Go(func() { _, errs[i] = c.app.Detach(ctx, app.Detachment{Run: id, Notify: c.notify}) })
	}
	moving.Wait()
	for _, err := range errs {
		hasStopped := engine.HasCode(err, engine.CodeTooLate) || engine.HasCode(err, engine.CodeNotLive)
		if err != nil && !hasStopped {
			r = result{Text: r.Text + c.refusal(err).Text, IsError: true, Stay: true}
		}
	}
	return r
}

// detached is the result of a call whose run has been moved to another process.
func (c *call) detached() result {
	news := c.live.name() + " goes on detached."
	watch := report.Command("pi-graph", app.Remedy{Action: app.ActionWatch, Run: shortID(c.live.ID)})
	next := fmt.Sprintf("Follow it: /%s, or in a shell, %[1]s", watch)
	return result{
		Text:    news + " Its result will not come here.\n" + next,
		Details: map[string]any{"runId": c.live.ID, "status": engine.Running},
		Card:    &card{Notes: news, Next: next},
	}
}

// ownRun returns the run that a verb is about: the one that is named, or else the only live run of the session.
func (c *call) ownRun(args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	if len(c.Caller.Live) == 1 {
		return c.Caller.Live[0].ID, nil
	}
	return "", usagef("say which run\n%s", c.liveRuns())
}

// liveRuns lists the live runs of the session.
func (c *call) liveRuns() string {
	if len(c.Caller.Live) == 0 {
		return "None is live in this session; /pi-graph inspect lists them all.\n"
	}
	var rows [][]string
	for _, run := range c.Caller.Live {
		rows = append(rows, []string{"  " + shortID(run.ID), run.Title})
	}
	return "Live in this session:\n" + report.Table(rows)
}

func (c *call) isLive(id string) bool {
	return slices.ContainsFunc(c.Caller.Live, func(run liveRun) bool { return run.ID == id })
}
