package viewer

// This file starts a rerun from the page, and gives the preview of one.

import (
	"context"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// A rerunRequest has the run, and what is to differ from it.
type rerunRequest struct {
	Run string `json:"run"`
	// Input, if it exists, replaces the run's.
	Input state.Value       `json:"input,omitzero"`
	Model string            `json:"model,omitzero"`
	Redo  []engine.Instance `json:"redo,omitempty"`
	Until engine.Instance   `json:"until,omitzero"`
}

func (body rerunRequest) launch() app.Launch {
	return app.Launch{Input: body.Input, Model: body.Model, Redo: body.Redo, Until: body.Until}
}

func (s *Server) rerun(ctx context.Context, body rerunRequest) (any, error) {
	return s.execute(ctx, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
		return s.app.Rerun(ctx, body.Run, body.launch(), au)
	})
}

// previewRerun returns the members of an [app.Preview], and as "text" the same in words.
func (s *Server) previewRerun(ctx context.Context, body rerunRequest) (any, error) {
	if body.Run == "" {
		return nil, engine.Failf(engine.CodeInvalidInput, "the request names no run")
	}
	preview, err := s.app.Preview(ctx, body.Run, body.launch(), app.Audience{})
	if err != nil {
		return nil, err
	}
	return struct {
		*app.Preview `json:",inline"`
		Text         string `json:"text"`
	}{preview, report.Preview(preview)}, nil
}
