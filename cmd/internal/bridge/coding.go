package bridge

// This file is the coding workflow in a conversation: ulw, the tool
// langgraph_orchestrate, and the links between checkpoints and Pi's tree.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/coding"
)

// workflow returns the service for this call, which adds links to the conversation.
func (c *call) workflow(au app.Audience) *coding.Service {
	s := c.app.Coding(c.model(), coding.Tuning{}, au)
	for _, stored := range c.Caller.Links {
		var l coding.Link
		if stored.Decode(&l) != nil {
			l = coding.Link{} // which no thread owns to
		}
		s.Branch = append(s.Branch, l)
	}
	s.OnCheckpoint = func(at coding.Checkpoint, links []coding.Link) {
		c.tell(message{Progress: "ulw: " + safe.Line(at.Phase) + c.link(links)})
	}
	return s
}

// link adds links to the conversation, and returns their labels, one to a line.
// Pi's tree hides the links themselves until it is filtered for labels.
func (c *call) link(links []coding.Link) string {
	var labels strings.Builder
	for _, l := range links {
		c.tell(message{Link: &link{safe.Line(l.String()), l}})
		labels.WriteString("\n" + safe.Line(l.String()))
	}
	return labels.String()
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
	thread, err := c.workflow(au).Run(ctx, "", coding.Request{Objective: objective})
	if err == nil {
		return c.concludeThread(thread), nil
	}
	status, r := engine.Failed, refusal(err)
	if ctx.Err() != nil {
		status, r.Text = engine.Cancelled, "nothing has run"
	}
	r.Text = fmt.Sprintf("ulw %s: %s", status, r.Text)
	return r, nil
}

// resumeThread is /pi-graph resume for a thread. A person who types an answer needs no binding.
func (c *call) resumeThread(ctx context.Context, r app.Resumption, au app.Audience) (result, error) {
	thread, err := c.workflow(au).Continue(ctx, r.Run, func(observe func(*engine.Event, *engine.Run)) (*engine.Run, error) {
		return c.app.Resume(ctx, r, au.AlsoObserving(observe))
	})
	if err != nil {
		return result{}, err
	}
	return c.concludeThread(thread), nil
}

func (c *call) concludeThread(thread *coding.Result) result {
	resume, next := "/pi-graph resume "+thread.ThreadID, "Thread: "+thread.ThreadID
	r := result{Details: thread, IsError: thread.Status == string(engine.Failed) || thread.Status == string(engine.Cancelled)}
	if r.IsError {
		next = "Finished work is kept. Carry on: " + resume
	} else if thread.Status == coding.AwaitingApproval {
		next = "Answer yes or no: " + resume + " ANSWER"
	}
	r.Text = report.Bound(thread.Text(), 3*shownBytes, "inspect the run for the rest") + next
	return r
}

func (c *call) orchestrate(ctx context.Context) (result, error) {
	au, done := c.attend()
	defer done()
	au.Reconfirm = true
	s := c.workflow(au)
	var gates []engine.Gate
	pattern := ""
	if id := c.Args.Get("resumeThreadId").Text(); id != "" {
		in, err := report.Inspect(c.app, id, engine.AllSteps)
		if err == nil {
			err = c.checkOrigin(in.Run)
		}
		if err != nil {
			return result{}, err
		}
		if gates = in.Overview().Interrupts; in.Run != nil {
			if thread, err := coding.ResultOf(in.Run); err == nil && thread.Status != coding.Completed && thread.Status != coding.NeedsAttention {
				pattern = thread.Pattern
			}
		}
	} else if input, err := (coding.Request{Objective: c.Args.Get("objective").Text(), Workflow: c.Args.Get("workflow").Text()}).Input(); err == nil {
		pattern = input.Get("workflow").Text()
	}
	if pattern == coding.Delivery {
		if err := c.vouchDelivery(ctx); err != nil {
			return result{}, err
		}
	}
	s.Confirm = func(ctx context.Context, question, detail string) (bool, error) {
		// The service has matched the decision to the open gate, unless that opened just now.
		p := proposal{what: "the approval", question: question, detail: detail, since: moment("")}
		if i := slices.IndexFunc(gates, func(g engine.Gate) bool { return g.ID == c.Args.Get("decision").Get("checkpointId").Text() }); i >= 0 {
			p.since = moment(gates[i].CreatedAt)
		}
		_, err := c.vouch(ctx, p)
		return err == nil, err
	}
	reply, err := s.Call(ctx, c.Args)
	if err != nil {
		return result{}, err
	}
	if thread, ok := reply.Details.(*coding.Result); ok && thread.Interrupt == nil {
		return c.concludeThread(thread), nil
	}
	return result{Text: report.Bound(reply.Text, 3*shownBytes, ""), Details: reply.Details}, nil
}

// vouchDelivery keeps a model from getting, through workers, the tools that it lacks.
func (c *call) vouchDelivery(ctx context.Context) error {
	lacking := slices.DeleteFunc([]string{"bash", "edit", "write"}, func(tool string) bool { return slices.Contains(c.Caller.Tools, tool) })
	if len(lacking) == 0 {
		return nil
	}
	if !c.Caller.HasUI {
		return engine.Failf(CodeToolLacks, "the workers of a delivery have %s, which you lack; the user can start one with ulw, or resume one with /pi-graph resume", report.Names(lacking))
	}
	_, err := c.vouch(ctx, proposal{
		what: "the delivery", question: "Allow this?",
		detail: fmt.Sprintf("The model asks for a delivery, whose workers have %s. It does not have them itself.", report.Names(lacking)),
	})
	return err
}

// follow checks the nearest link of a branch that the user moves to and, if they
// have forked the session there, forks its thread.
func (c *call) follow(ctx context.Context) (result, error) {
	s := c.workflow(app.Audience{})
	if len(s.Branch) == 0 {
		return result{}, nil
	}
	nearest := s.Branch[len(s.Branch)-1]
	if nearest.ThreadID == "" {
		return result{}, engine.Failf(string(coding.InvalidMetadata), "the link to a checkpoint on that branch is malformed")
	}
	if c.Kind == "visit" {
		_, err := s.Resolve(nearest)
		return result{Text: fmt.Sprintf("At %s. No file has changed.", nearest)}, err
	}
	fork, err := s.ForkAt(ctx, nearest)
	if err != nil {
		return result{}, fmt.Errorf("the session was forked, but not its thread: %w", err)
	}
	text := fmt.Sprintf("Forked thread %s as %s, which works in %s.%s\nRun it: /pi-graph resume %[2]s", fork.SourceThreadID, fork.ThreadID, fork.WorkspacePath, c.link(fork.Links))
	return result{Text: text, Details: fork}, nil
}
