package viewer

// This file starts and resumes runs, each in a process of its own, with the browser as the person.
//
// Nothing waits for a person here. A request that needs a confirmation ends with the question, and the page
// sends it again with the yes. So a page that is closed or reloaded meanwhile leaves no run locked.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// An outcome is the run that an action leads to, or a confirmation to give first.
type outcome struct {
	RunID   string        `json:"runId,omitzero"`
	Notices []string      `json:"notices,omitzero"`
	Confirm *confirmation `json:"confirm,omitzero"`
}

// A confirmation is a question that has no yes yet. As an error, it ends the call of the service that asked.
type confirmation struct {
	// ID stands for the words and the graph, so a yes does not hold for a graph that is saved after it was shown.
	ID       string `json:"id"`
	Question string `json:"question"`
	Detail   string `json:"detail"`
}

func (c *confirmation) Error() string { return c.Question }

// consents is the part of a request that has the person's answers, and so is the [app.Person] for it.
type consents struct {
	// Confirmed has the id of each confirmation that got a yes.
	Confirmed []string `json:"confirmed,omitempty"`
}

// Confirm implements [app.Person].
func (c consents) Confirm(ctx context.Context, asked app.Confirmation) (bool, error) {
	d := dialogs{consents: c}
	switch asked := asked.(type) {
	case app.ConfirmProjectGraph:
		d.graphHash = asked.Graph.Graph.Hash()
	case app.ConfirmMutations:
		d.graphHash = asked.Graph.Graph.Hash()
	}
	return report.Person(d).Confirm(ctx, asked)
}

// Ask implements [app.Person]. The page shows all open gates, and answers them as any other client does.
func (consents) Ask(context.Context, engine.Gate) (engine.Answer, error) {
	return engine.Answer{}, errors.New("the gate is left open")
}

// dialogs answers the confirmations about one graph, once they are in words.
type dialogs struct {
	consents
	graphHash string
}

// Confirm implements [report.Dialogs].
func (d dialogs) Confirm(_ context.Context, question, detail string) (bool, error) {
	id := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, d.graphHash, question, detail)))
	if slices.Contains(d.Confirmed, id) {
		return true, nil
	}
	return false, &confirmation{ID: id, Question: question, Detail: detail}
}

// An execution is a call of the service that starts or resumes a run.
type execution func(context.Context, app.Audience) (*engine.Run, error)

// detach makes the call, and returns once another process has the run, or the run has stopped.
func (s *Server) detach(ctx context.Context, person consents, call execution) (any, error) {
	var (
		mu     sync.Mutex
		result outcome
	)
	notify := func(n app.Notice) {
		mu.Lock()
		defer mu.Unlock()
		result.Notices = append(result.Notices, s.options.Voice.Notice(n))
	}
	// A page that goes away must not cancel the run that it has asked for.
	run, err := call(context.WithoutCancel(ctx), app.Audience{Person: person, Detach: true, Notify: notify})
	s.list.expire()

	var (
		detached  *app.Detached
		delivered *app.Delivered
		question  *confirmation
	)
	switch {
	case err == nil:
		result.RunID = run.ID
	case errors.As(err, &detached):
		result.RunID = detached.RunID
	case errors.As(err, &delivered):
		result.RunID = delivered.RunID
	case errors.As(err, &question):
		result.Confirm = question
	default:
		return nil, err
	}
	return result, nil
}
