package viewer

// This file starts a rerun from the page, and gives the preview of one.

import (
	"context"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/cmd/internal/safe"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/reuse"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// A rerunRequest has the run, and what is to differ from it.
type rerunRequest struct {
	Run    string            `json:"run"`
	Model  string            `json:"model,omitzero"`
	Redo   []engine.Instance `json:"redo,omitempty"`
	Until  engine.Instance   `json:"until,omitzero"`
	Limits state.Value       `json:"limits,omitzero"`
	typedInput
	consents
}

func (s *Server) launchOf(body rerunRequest) (app.Launch, error) {
	if body.Run == "" {
		return app.Launch{}, engine.Failf(engine.CodeInvalidInput, "the request names no run")
	}
	w, err := s.runs.open(s.app.Journal, body.Run)
	if err != nil {
		return app.Launch{}, err
	}
	defer w.mu.Unlock()
	input, err := body.over(w.head.run.Input, w.head.run.Graph)
	return app.Launch{Input: input, Model: body.Model, Redo: body.Redo, Until: body.Until, Limits: body.Limits}, err
}

func (s *Server) rerun(ctx context.Context, body rerunRequest) (any, error) {
	launch, err := s.launchOf(body)
	if err != nil {
		return nil, err
	}
	return s.detach(ctx, body.consents, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
		return s.app.Rerun(ctx, body.Run, launch, au)
	})
}

// maxForecasts is how many tasks of a preview are sent.
const maxForecasts = 300

// A rerunPreview is an [app.Preview] as the page shows it.
type rerunPreview struct {
	Tasks    []forecast `json:"tasks"`
	More     int        `json:"more"`
	Reused   int        `json:"reused"`
	Run      int        `json:"run"`
	SavedUSD float64    `json:"savedUsd"`
}

type forecast struct {
	Instance engine.Instance `json:"instance"`
	Title    engine.Instance `json:"title"`
	Fate     reuse.Fate      `json:"fate"`
	Why      string          `json:"why,omitzero"`
	// Prompt is what an agent that runs would be sent, or the words of a command.
	Prompt string `json:"prompt,omitzero"`
}

func (s *Server) previewRerun(ctx context.Context, body rerunRequest) (any, error) {
	launch, err := s.launchOf(body)
	if err != nil {
		return nil, err
	}
	p, err := s.app.Preview(ctx, body.Run, launch, app.Audience{})
	if err != nil {
		return nil, err
	}
	shown := p.Tasks[:min(len(p.Tasks), maxForecasts)]
	view := rerunPreview{More: len(p.Tasks) - len(shown), Reused: p.Reused, Run: p.Run, SavedUSD: p.SavedUSD}
	for _, f := range shown {
		view.Tasks = append(view.Tasks, forecast{
			Instance: f.Instance,
			Title:    f.Instance.Authored(),
			Fate:     f.Fate,
			Why:      report.Grounds(f),
			Prompt:   report.Bound(f.Prompt+safe.Words(f.Argv), 4096, "rerun --dry-run --json has it all"),
		})
	}
	return view, nil
}
