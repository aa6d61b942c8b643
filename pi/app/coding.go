package app

// This file gives runs of the coding workflow what they need beyond other runs.

import (
	"context"
	"fmt"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/coding"
)

// StartCode is [App.Start] for the coding workflow. The launch's graph, if it
// has one, replaces the built-in one.
func (a *App) StartCode(ctx context.Context, l Launch, t coding.Tuning, au Audience) (*engine.Run, error) {
	if l.Graph == nil {
		l.Graph = &Source{Name: coding.Name, Graph: coding.Graph()}
	} else if !coding.Uses(l.Graph.Graph) {
		return nil, engine.Failf(CodeInvalidGraph, "%s does not call coding.classify, so it is not made from the coding workflow\nBegin with: pi-graph code --print", l.Graph.File)
	}
	tuned, err := t.Apply(l.Graph.Graph)
	if err != nil {
		return nil, err
	}
	if tuned != l.Graph.Graph { // no file holds it now, so a resume takes the stored graph
		l.Graph = &Source{Name: tuned.Name, Scope: l.Graph.Scope, Graph: tuned}
	}
	return a.Start(ctx, l, au)
}

// Coding returns the service behind ulw and langgraph_orchestrate, for one call.
// Its runs use the model, unless that is empty. The audience's Person confirms decisions.
func (a *App) Coding(model string, t coding.Tuning, au Audience) *coding.Service {
	s := &coding.Service{Journal: a.Journal, Runner: codingRunner{a, model, t, au}}
	if au.Person != nil {
		s.Confirm = au.Person.Confirm
	}
	return s
}

type codingRunner struct {
	app      *App
	model    string
	tuning   coding.Tuning
	audience Audience
}

func (r codingRunner) Start(ctx context.Context, id string, input state.Value, observe func(*engine.Event, *engine.Run)) (*engine.Run, error) {
	return r.app.StartCode(ctx, Launch{RunID: id, Input: input, Model: r.model}, r.tuning, r.audience.AlsoObserving(observe))
}

func (r codingRunner) Resume(ctx context.Context, id string, answers []engine.Answer, observe func(*engine.Event, *engine.Run)) (*engine.Run, error) {
	return r.app.Resume(ctx, Resumption{Run: id, Answers: answers, Model: r.model}, r.audience.AlsoObserving(observe))
}

// withDriftRemedy adds the way on to a refusal that accepting drift would lift.
func (a *App) withDriftRemedy(err error, id string) error {
	if engine.HasCode(err, string(coding.Repository)) || engine.HasCode(err, string(coding.ModelConfig)) {
		return fmt.Errorf("%w\nUndo that, or carry on regardless, adding any answer: %s", err, a.Command("resume", id, "--accept-drift"))
	}
	return err
}
