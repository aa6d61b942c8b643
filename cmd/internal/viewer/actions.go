package viewer

// This file turns what the page posts into calls of the service.

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/cmd/internal/options"
	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app"
)

// person is whom a run records for an answer, a message or a cancel.
func (s *Server) person() string { return s.options.User + " in the viewer" }

type startRequest struct {
	Graph string `json:"graph"`
	Model string `json:"model"`
	RunID string `json:"runId"`
	Dir   string `json:"dir"`
	// Replies, if set, is the JSON that makes the run a rehearsal.
	Replies string `json:"replies"`

	Limits state.Value `json:"limits"`
	typedInput
	providerChoices
	consents
}

// providerChoices are the members about models that a start and a resume share.
type providerChoices struct {
	ModelFor       map[string]string `json:"modelFor,omitempty"`
	FallbackModels []string          `json:"fallbackModels,omitempty"`
	// MaxWait is a duration, as --max-wait takes it.
	MaxWait string `json:"maxWait,omitzero"`
}

func (c providerChoices) maxWait() (time.Duration, error) {
	if c.MaxWait == "" {
		return 0, nil
	}
	wait, err := options.ParseMaxWait(c.MaxWait)
	if err != nil {
		return 0, engine.Failf(engine.CodeInvalidInput, "the longest wait is %q: %v", c.MaxWait, err)
	}
	return wait, nil
}

func (s *Server) start(ctx context.Context, body startRequest) (any, error) {
	source, err := app.Valid(s.source(ctx, body.Graph))
	if err != nil {
		return nil, err
	}
	launch := app.Launch{
		Graph:          source,
		RunID:          body.RunID,
		Model:          body.Model,
		ModelFor:       body.ModelFor,
		FallbackModels: body.FallbackModels,
		Limits:         body.Limits,
		Dir:            body.Dir,
	}
	launch.MaxWait, err = body.maxWait()
	if err != nil {
		return nil, err
	}
	launch.Input, err = body.over(state.Value{}, source.Graph)
	if err != nil {
		return nil, err
	}
	if body.Replies != "" {
		launch.Replies, err = app.ReadJSON("the replies", strings.NewReader(body.Replies))
		if err != nil {
			return nil, err
		}
	}
	return s.detach(ctx, body.consents, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
		return s.app.Start(ctx, launch, au)
	})
}

// A resumeRequest has the members of an [app.Resumption].
type resumeRequest struct {
	Run string `json:"run"`
	// Gate, if set, is the gate that Answer is for.
	Gate   string `json:"gate,omitzero"`
	Answer string `json:"answer,omitzero"`

	Limits state.Value `json:"limits,omitzero"`
	Model  string      `json:"model,omitzero"`
	Dir    string      `json:"dir,omitzero"`
	// Graph is a name, as for [Server.source].
	Graph string `json:"graph,omitzero"`

	RetryFailed bool `json:"retryFailed,omitzero"`
	ForceGraph  bool `json:"forceGraph,omitzero"`
	StoredGraph bool `json:"storedGraph,omitzero"`
	AcceptDrift bool `json:"acceptDrift,omitzero"`

	providerChoices
	consents
}

func (s *Server) resume(ctx context.Context, body resumeRequest) (any, error) {
	maxWait, err := body.maxWait()
	if err != nil {
		return nil, err
	}
	r := app.Resumption{
		Run:            body.Run,
		Limits:         body.Limits,
		Model:          body.Model,
		ModelFor:       body.ModelFor,
		FallbackModels: body.FallbackModels,
		MaxWait:        maxWait,
		Dir:            body.Dir,
		RetryFailed:    body.RetryFailed,
		ForceGraph:     body.ForceGraph,
		StoredGraph:    body.StoredGraph,
		AcceptDrift:    body.AcceptDrift,
	}
	if body.Gate != "" {
		r.Answers = []engine.Answer{{Gate: body.Gate, Text: body.Answer, By: s.person()}}
	}
	if body.Graph != "" {
		// The service would also take a path, so the name must first be one that the page may use.
		if _, err := s.source(ctx, body.Graph); err != nil {
			return nil, err
		}
		r.Graph = body.Graph
	}
	return s.detach(ctx, body.consents, func(ctx context.Context, au app.Audience) (*engine.Run, error) {
		if err := s.app.StopToChange(ctx, r, s.person(), au); err != nil {
			return nil, err
		}
		return s.app.Resume(ctx, r, au)
	})
}

type forkRequest struct {
	Run  string `json:"run"`
	Step int    `json:"step"`
	// Path, if set, is overwritten with the JSON in Value.
	Path  string `json:"path,omitzero"`
	Value string `json:"value,omitzero"`
	// NewGraph gives the fork the run's graph as its file is now.
	NewGraph bool `json:"newGraph,omitzero"`
}

func (s *Server) fork(ctx context.Context, body forkRequest) (any, error) {
	var result outcome
	f := app.Forking{Run: body.Run, Step: body.Step}
	f.Notify = func(n app.Notice) { result.Notices = append(result.Notices, s.options.Voice.Notice(n)) }
	if body.Path != "" || body.Value != "" {
		edit, err := parseEdit(body.Path, body.Value)
		if err != nil {
			return nil, err
		}
		f.Edits = []engine.Write{edit}
	}
	if body.NewGraph {
		file, err := s.graphFile(body.Run)
		if err != nil {
			return nil, err
		}
		f.Graph = file
	}
	run, err := s.app.Fork(ctx, f)
	if err != nil {
		return nil, err
	}
	s.list.expire()
	result.RunID = run.ID
	return result, nil
}

func parseEdit(pathText, valueText string) (engine.Write, error) {
	path, err := state.ParsePath(pathText)
	if err != nil {
		return engine.Write{}, engine.AsFailure(err, engine.CodeInvalidInput)
	}
	value, err := state.Parse([]byte(valueText))
	if err != nil {
		return engine.Write{}, engine.Failf(engine.CodeInvalidInput,
			"the value is not JSON (%v); text needs quotes", err)
	}
	return engine.Write{Path: path, Mode: ir.Overwrite, Value: value}, nil
}

// graphFile returns the path of the file that a run's graph came from.
func (s *Server) graphFile(run string) (string, error) {
	w, err := s.runs.open(s.app.Journal, run)
	if err != nil {
		return "", err
	}
	defer w.mu.Unlock()
	if w.head.run.Info.Source == "" {
		return "", engine.Failf(app.CodeGraphNotFound, "the graph of run %q came from no file", w.id)
	}
	return w.head.run.Info.Source, nil
}

// A runRequest needs nothing but a run.
type runRequest struct {
	Run string `json:"run"`
}

func (s *Server) delete(ctx context.Context, body runRequest) (any, error) {
	_, _, err := s.app.Delete(ctx, app.Deletion{Runs: []string{body.Run}})
	s.list.expire()
	return outcome{}, err
}

func (s *Server) cancel(ctx context.Context, body runRequest) (any, error) {
	stopped, err := s.app.Cancel(ctx, app.Cancellation{Run: body.Run, By: s.person()})
	if err != nil {
		return nil, err
	}
	s.list.expire()
	said := "The run is cancelled, and can be resumed."
	if stopped.Status != engine.Cancelled {
		said = fmt.Sprintf("The run had stopped before the cancel took effect, and is %s.", stopped.Status)
	}
	return outcome{RunID: stopped.RunID, Notices: []string{said}}, nil
}

// A nodeRequest is about one node or item of a live run.
type nodeRequest struct {
	Run  string `json:"run"`
	Node string `json:"node"`
}

func (s *Server) stop(ctx context.Context, body nodeRequest) (any, error) {
	stopped, err := s.app.CancelNode(ctx, app.Cancellation{Run: body.Run, By: s.person()}, body.Node)
	if err != nil {
		return nil, err
	}
	return outcome{RunID: stopped.RunID, Notices: []string{strings.TrimSpace(report.NodeStopped(stopped))}}, nil
}

type steerRequest struct {
	nodeRequest
	Text string `json:"text"`
}

func (s *Server) steer(ctx context.Context, body steerRequest) (any, error) {
	steered, err := s.app.Steer(ctx, app.Steering{Run: body.Run, Node: body.Node, Text: body.Text, By: s.person()})
	if err != nil {
		return nil, err
	}
	return outcome{RunID: steered.RunID, Notices: []string{strings.TrimSpace(report.Steered(steered))}}, nil
}
