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

// Coding returns the service behind ulw and langgraph_orchestrate, for one call.
// Its runs are tied to the audience's SessionModel, if there is one.
func (a *App) Coding(au Audience) *coding.Service {
	// A decision is an answer like any other, so it is App.Resume that has a person vouch for it.
	return &coding.Service{Journal: a.Journal, Runner: codingRunner{a, au}}
}

type codingRunner struct {
	app      *App
	audience Audience
}

type observer = func(*engine.Event, *engine.Run)

func (r codingRunner) Start(ctx context.Context, id string, input state.Value, observe observer) (*engine.Run, error) {
	launch := Launch{RunID: id, Input: input, Model: r.audience.SessionModel}
	return r.app.StartCode(ctx, launch, r.audience.AlsoObserving(observe))
}

func (r codingRunner) Resume(
	ctx context.Context, id string, answers []engine.Answer, observe observer,
) (*engine.Run, error) {
	resumption := Resumption{Run: id, Answers: answers, Model: r.audience.SessionModel}
	return r.app.Resume(ctx, resumption, r.audience.AlsoObserving(observe))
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
		if result.Interrupt != nil {
			o.Next = []Remedy{{Action: ActionAnswer, Run: o.Run.ID, Gate: result.Interrupt.CheckpointID}}
		}
	case string(engine.Failed), string(engine.Interrupted): // its summary is the run's error or wait, shown anyway
		rest := *result
		rest.Summary = ""
		o.Account.Text = rest.Text()
	}
	o.Summary.Result, err = state.From(result)
	// The stored result of an earlier release has members that today's lacks.
	stored := o.Run.State().Get("result").Or(state.Object())
	stored = stored.With("threadId", state.Value{}).With("trace", state.Value{})
	o.Summary.Result = state.Merge(o.Summary.Result, stored)
	return err
}
