package app

// This file starts the coding workflow, and has its row of the table of workflows.

import (
	"context"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/coding"
)

// StartCode is [App.Start] for the coding workflow. The launch's graph, if it
// has one, replaces the built-in one.
func (a *App) StartCode(ctx context.Context, l Launch, au Audience) (*engine.Run, error) {
	if l.Graph == nil {
		l.Graph = &Source{Name: coding.Name, Graph: coding.Graph()}
		if run := a.earlierRun(coding.Graph(), l); run != nil {
			l.Graph.Graph = run.Graph
		}
	}
	if !coding.Uses(l.Graph.Graph) {
		const cause = "%s does not call coding.begin, so it is not made from the coding workflow"
		return nil, refusef(CodeInvalidGraph, cause, l.Graph.File)
	}
	return a.Start(ctx, l, au)
}

type observer = func(*engine.Event, *engine.Run)

// Coding returns the service behind ulw and langgraph_orchestrate, for one call.
// Its runs are tied to the audience's SessionModel, if there is one.
func (a *App) Coding(au Audience) *coding.Service {
	return &coding.Service{
		Journal: a.Journal,
		Start: func(ctx context.Context, id string, input state.Value, observe observer) (*engine.Run, error) {
			return a.StartCode(ctx, Launch{RunID: id, Input: input, Model: au.SessionModel}, au.AlsoObserving(observe))
		},
		// A decision is an answer like any other, so it is App.Resume that has a person vouch for it.
		Resume: func(ctx context.Context, id string, answers []engine.Answer, observe observer) (*engine.Run, error) {
			r := Resumption{Run: id, Answers: answers, Model: au.SessionModel}
			return a.Resume(ctx, r, au.AlsoObserving(observe))
		},
	}
}

// accountForCoding reports the findings, the changes and their checks.
func accountForCoding(o *Outcome) error {
	result, err := coding.ResultOf(o.Run)
	if err != nil {
		return err
	}
	o.Account = &Account{Text: result.Text(), Details: result}
	switch result.Status {
	case coding.NeedsAttention:
		o.Account.Explained = true
		o.Next = []Remedy{{Action: ActionResume, Run: o.Run.ID}, {Action: ActionGuide, Run: o.Run.ID}}
	case coding.CompletedWithGaps:
		// Of its gaps, a retry can fill only that of a reviewer who failed, whose error is worth showing.
		if !slices.ContainsFunc(o.Summary.Gaps, func(g engine.Gap) bool { return g.Code != coding.CodeNotVerified }) {
			o.Account.Explained = true
			o.Next = nil
		}
	case coding.AwaitingApproval:
		o.Next = []Remedy{{Action: ActionAnswer, Run: o.Run.ID, Gate: result.Interrupt.Get("checkpointId").Text()}}
	case string(engine.Failed), string(engine.Interrupted): // its summary is the run's error or wait, shown anyway
		rest := *result
		rest.Summary = ""
		o.Account.Text = rest.Text()
	}
	o.Summary.Result, err = state.From(result)
	return err
}
