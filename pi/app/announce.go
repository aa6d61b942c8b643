package app

// This file runs the command that tells a user of a run that needs them, or has ended.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

const (
	// longWait is the shortest wait for a provider that is announced, and for which a run lets go of Pi.
	longWait = time.Minute
	// announceWithin is how long the command may take.
	announceWithin = time.Minute
)

func isLong(from, until engine.Millis) bool { return until.Time().Sub(from.Time()) >= longWait }

// An Announcement is what [Audience.NotifyCommand] reads from its stdin, as one line of JSON.
type Announcement struct {
	// Event is "gate", "wait" or "end". A run that pauses ends too.
	Event     string        `json:"event"`
	RunID     string        `json:"runId"`
	GraphName string        `json:"graphName"`
	Status    engine.Status `json:"status"`
	CostUSD   float64       `json:"costUsd"`

	Gate *engine.Gate `json:"gate,omitzero"`
	Wait *engine.Wait `json:"wait,omitzero"`

	// These are of an end.
	Verdict    Verdict       `json:"verdict,omitzero"`
	Interrupts []engine.Gate `json:"interrupts,omitempty"`
	ResumeAt   string        `json:"resumeAt,omitzero"`
	Error      string        `json:"error,omitzero"`
	ErrorCode  string        `json:"errorCode,omitzero"`
}

// An announcer runs the command for one execution: one at a time, in order, and beside the run.
// Its methods are for the goroutine that executes the run. With nil they do nothing.
type announcer struct {
	audience Audience
	dir      string
	latest   Announcement  // how the run stood at the last event; empty before the first
	done     chan struct{} // closed once all commands so far have ended; nil before the first
	gates    map[string]bool
	// waiting has the models whose wait has been announced, each with an agent that waits.
	waiting map[string]engine.Instance
}

// addAnnouncer has an execution announce what the audience wants to hear of.
func (a *App) addAnnouncer(x *Execution, au Audience) {
	x.announcer = &announcer{
		audience: au,
		dir:      a.Site.Dir,
		gates:    map[string]bool{},
		waiting:  map[string]engine.Instance{},
	}
	x.Options.Observe = both(x.announcer.observe, x.Options.Observe)
}

func (n *announcer) observe(e *engine.Event, run *engine.Run) {
	n.latest = Announcement{RunID: run.ID, GraphName: run.Graph.Name, Status: run.Status, CostUSD: run.Usage.CostUSD}
	switch {
	case n.audience.Detach: // the next process finds the gates open
	case e.Type == engine.RunResumed:
		for _, gate := range run.Gates() {
			n.gateOpened(gate)
		}
	case e.Gate != nil:
		n.gateOpened(*e.Gate)
	case e.Type == engine.NodeWaiting && n.waiting[e.Error.Model] == "" && isLong(e.Time, e.RetryAt):
		f := e.Error
		n.waiting[f.Model] = e.Instance
		news := n.latest
		news.Event = "wait"
		news.Wait = &engine.Wait{Model: f.Model, Code: f.Code, Message: f.Message, Until: e.RetryAt}
		news.Wait.Instances = []engine.Instance{e.Instance}
		n.send(news)
	case e.Usage != nil && e.Usage.Turns > 0, e.Type == engine.NodeFailed: // a later wait is a new one
		for model, agent := range n.waiting {
			if agent == e.Instance {
				delete(n.waiting, model)
			}
		}
	}
}

func (n *announcer) gateOpened(gate engine.Gate) {
	if n.gates[gate.ID] {
		return
	}
	n.gates[gate.ID] = true
	news := n.latest
	news.Event = "gate"
	news.Gate = &gate
	n.send(news)
}

// ended announces how an execution has ended, unless it was refused.
func (n *announcer) ended(run *engine.Run, err error) {
	if n == nil || n.latest.RunID == "" {
		return
	}
	news := n.latest
	news.Event = "end"
	var outcome *Outcome
	if err == nil {
		outcome, err = OutcomeOf(run)
	}
	if err != nil {
		news.Verdict = Failed
		news.Error = err.Error()
		news.ErrorCode = AsRefusal(err).Code
	} else {
		news.Verdict = outcome.Verdict
		news.Interrupts = outcome.Summary.Interrupts
		news.ResumeAt = outcome.Summary.ResumeAt
		news.Error = outcome.Summary.Error
		news.ErrorCode = outcome.Summary.ErrorCode
	}
	n.send(news)
}

// send runs the command once those before it have ended. If it fails, that is only a warning.
func (n *announcer) send(news Announcement) {
	before := n.done
	done := make(chan struct{})
	n.done = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		if err := n.run(news); err != nil {
			n.audience.notify(Warning{engine.Failf(CodeNotifyFailed,
				"the command that was to tell of the %s failed: %v", news.Event, err)})
		}
	}()
}

// wait returns once all commands have ended.
func (n *announcer) wait() {
	if n != nil && n.done != nil {
		<-n.done
	}
}

func (n *announcer) run(news Announcement) error {
	line, err := json.Marshal(news, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), announceWithin)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", n.audience.NotifyCommand)
	cmd.Dir = n.dir
	cmd.Stdin = bytes.NewReader(append(line, '\n'))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it neither reads the terminal nor hears its Ctrl-C
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	_, err = cmd.Output() // which keeps the ends of stderr
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("it was ended after %v", announceWithin)
	case exited && len(exit.Stderr) > 0:
		return fmt.Errorf("%w: %s", err, state.Head(strings.TrimSpace(string(exit.Stderr)), 500))
	case errors.Is(err, exec.ErrWaitDelay): // it has left something running, as a command that opens a window may
		return nil
	}
	return err
}
