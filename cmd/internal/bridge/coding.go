package bridge

// This file is the coding workflow in a conversation: ulw, the tool
// langgraph_orchestrate, and the links between checkpoints and Pi's tree.

import (
	"context"
	"fmt"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
)

// threads returns the service for this call, which adds links to the conversation.
func (c *call) threads(au app.Audience) *coding.Service {
	s := c.app.Coding(au)
	for _, stored := range c.Caller.Links {
		var l coding.Link
		if stored.Decode(&l) != nil {
			l = coding.Link{} // an empty link matches no thread
		}
		s.Branch = append(s.Branch, l)
	}
	s.OnCheckpoint = func(at coding.Checkpoint, links []coding.Link) {
		for _, l := range links { // Pi's tree shows them under its filter for labels
			c.tell(message{Link: &link{safe.Line(l.String()), l}})
		}
		c.tell(message{Progress: "ulw: " + safe.Line(at.Phase)})
	}
	return s
}

// activate starts a thread if what the user typed asks for one.
func (c *call) activate(ctx context.Context) (result, error) {
	objective, ok := coding.Activate(c.Text)
	if !ok {
		return result{Pass: true}, nil
	}
	// Pi keeps no record of input that an extension takes.
	c.tell(message{Progress: "ulw: " + safe.Text(report.Bound(objective, shownBytes, ""))})
	au, done := c.attend()
	defer done()
	request := coding.Request{Objective: objective}
	request.Conversation, request.Images = recent(c.Conversation)
	thread, err := c.threads(au).Run(ctx, "", request)
	if err == nil {
		return concludeThread(thread), nil
	}
	r := c.refusal(err)
	r.Text = "ulw failed: " + r.Text
	if ctx.Err() != nil {
		r.Text = "ulw cancelled: nothing has run"
	}
	return r, nil
}

// concludeThread reports how a thread stopped, and names it.
func concludeThread(thread *coding.Result) result {
	stopped := thread.Status == string(engine.Failed) || thread.Status == string(engine.Cancelled)
	voice := report.Voice(spellForPerson)
	next := "Thread: " + thread.ThreadID
	switch {
	case stopped || thread.Status == string(engine.Interrupted):
		next = "Finished work is kept. " + voice.Remedies(app.Remedy{Action: app.ActionResume, Run: thread.ThreadID})
	case thread.Status == coding.AwaitingApproval:
		next = voice.Remedies(app.Remedy{Action: app.ActionAnswer, Run: thread.ThreadID})
	case thread.Status == coding.NeedsAttention:
		next = voice.Remedies(
			app.Remedy{Action: app.ActionResume, Run: thread.ThreadID},
			app.Remedy{Action: app.ActionGuide, Run: thread.ThreadID})
	}
	text := report.Bound(thread.Text(), 3*shownBytes, "inspect the run for the rest")
	return result{Text: text + next, Details: thread, IsError: stopped}
}

func (c *call) orchestrate(ctx context.Context) (result, error) {
	mayEdit, err := c.mayEdit()
	if err != nil {
		return result{}, err
	}
	if mayEdit {
		if err := c.vouchDelivery(ctx); err != nil {
			return result{}, err
		}
	}
	au, done := c.attend()
	defer done()
	reply, err := c.threads(au).Call(ctx, c.Args)
	if err != nil {
		return result{}, err
	}
	if thread, ok := reply.Details.(*coding.Result); ok && !thread.Interrupt.Exists() {
		return concludeThread(thread), nil
	}
	return result{Text: report.Bound(reply.Text, 3*shownBytes, ""), Details: reply.Details}, nil
}

// mayEdit reports whether the tool's arguments would set a thread to work that may edit files or run checks.
// Until its survey has decided, any may but a review. Arguments that make no sense are left to the tool.
func (c *call) mayEdit() (bool, error) {
	id := c.Args.Get("resumeThreadId").Text()
	if id == "" {
		return c.Args.Get("objective").Exists() && c.Args.Get("workflow").Text() != coding.Review, nil
	}
	stored, err := c.app.Inspect(id, engine.AllSteps)
	if err != nil || stored.Run == nil {
		return false, err
	}
	if err := c.checkOrigin(stored.Run); err != nil {
		return false, err
	}
	thread, _ := coding.ResultOf(stored.Run)
	isReview := stored.Run.Input.Get("workflow").Text() == coding.Review
	isReview = isReview || thread == nil || thread.Pattern == coding.Review
	return !isReview && stored.Run.Status != engine.Completed, nil
}

// vouchDelivery keeps a model from getting, through workers, the tools that it lacks.
func (c *call) vouchDelivery(ctx context.Context) error {
	lacking := report.Names(c.lacking([]string{"bash", "edit", "write"}))
	if lacking == "" {
		return nil
	}
	if !c.Caller.HasUI {
		return engine.Failf(CodeToolLacks, "the workers of a delivery have %s, which you lack; "+
			"ask for the workflow review, or the user can start one with ulw, "+
			"or resume one with /pi-graph resume", lacking)
	}
	_, err := c.putToUser(ctx, decision{
		what:     "the delivery",
		question: "Allow this?",
		detail:   "The model asks for a delivery, whose workers have " + lacking + ". It does not have them itself.",
	})
	return err
}

// follow checks the nearest link of a branch that the user moves to and, if they
// have forked the session there, forks its thread.
func (c *call) follow(ctx context.Context) (result, error) {
	s := c.threads(app.Audience{})
	if len(s.Branch) == 0 {
		return result{}, nil
	}
	nearest := s.Branch[len(s.Branch)-1]
	if nearest.ThreadID == "" {
		const cause = "the link to a checkpoint on that branch is malformed"
		return result{}, engine.Failf(coding.CodeNoCheckpoint, cause)
	}
	if c.Kind == "visit" {
		_, err := s.Resolve(nearest)
		return result{Text: fmt.Sprintf("At %s. No file has changed.", nearest)}, err
	}
	fork, err := s.ForkAt(ctx, nearest)
	if err != nil {
		return result{}, fmt.Errorf("the session was forked, but not its thread: %w", err)
	}
	text := fmt.Sprintf("Forked thread %s as %s, which works in %s.\nRun it: /pi-graph resume %[2]s",
		fork.SourceThreadID, fork.ThreadID, fork.WorkspacePath)
	return result{Text: text, Details: fork}, nil
}
