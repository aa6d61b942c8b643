package app

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// pausedRun returns a service with the run "r", which waits at a gate. Beside its graph is changed.json.
func pausedRun(t *testing.T, replies state.Value) *App {
	a := newApp(t)
	for name, prompt := range map[string]string{"gate.json": "Ship?", "changed.json": "Ship it?"} {
		graph := `{"schemaVersion": 2, "name": "gate", "entry": "ok", "policy": {"allowNonInteractive": true},
			"nodes": {"ok": {"type": "human", "kind": "confirm", "prompt": "` + prompt + `"}}}`
		if err := os.WriteFile(a.Site.Abs(name), []byte(graph), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.MkdirAll(a.Site.Abs(".pi/graphs"), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := a.Run(t.Context(), "gate.json", Launch{RunID: "r", Replies: replies})
	if stopped, ok := errors.AsType[*Unfinished](err); !ok || stopped.Verdict != Paused {
		t.Fatalf("got %v; want a run that is paused", err)
	}
	return a
}

func resuming(r Resumption) func(context.Context, *App) error {
	r.Run = "r"
	return func(ctx context.Context, a *App) error {
		_, err := a.Resume(ctx, r, Audience{})
		return err
	}
}

// allowed returns nil for an order that was refused only because the run is not live.
func allowed[T any](_ T, err error) error {
	if engine.HasCode(err, engine.CodeNotLive) {
		return nil
	}
	return err
}

// attempts has a request for each action that not anyone may take.
var attempts = map[Action]func(context.Context, *App) error{
	ActionAnswer:      resuming(Resumption{Answers: []engine.Answer{{Text: "yes"}}}),
	ActionRaiseLimit:  resuming(Resumption{Limits: state.MustParse(`{"maxCostUsd": 9999}`)}),
	ActionForceGraph:  resuming(Resumption{Graph: "changed.json", ForceGraph: true}),
	ActionAcceptDrift: resuming(Resumption{AcceptDrift: true}),
	ActionCancel: func(ctx context.Context, a *App) error {
		return allowed(a.Cancel(ctx, Cancellation{Run: "r"}))
	},
	ActionCancelNode: func(ctx context.Context, a *App) error {
		return allowed(a.CancelNode(ctx, Cancellation{Run: "r"}, "ok"))
	},
	ActionSteer: func(ctx context.Context, a *App) error {
		return allowed(a.Steer(ctx, Steering{Run: "r", Text: "Stop"}))
	},
	ActionHandOver: func(ctx context.Context, a *App) error {
		a.DetachCommand = []string{"false"}
		return allowed(a.Detach(ctx, Detachment{Run: "r"}))
	},
	ActionNotify: func(ctx context.Context, a *App) error {
		source, err := a.Graph(ctx, "gate.json")
		if err == nil {
			_, err = a.Start(ctx, Launch{Graph: source}, Audience{NotifyCommand: "true"})
		}
		return err
	},
	ActionForceDelete: func(ctx context.Context, a *App) error {
		_, _, err := a.Delete(ctx, Deletion{OlderThan: new(time.Hour), Force: true})
		return err
	},
	ActionRedo: func(ctx context.Context, a *App) error {
		_, err := a.Rerun(ctx, "r", Launch{Redo: []engine.Instance{"ok"}}, Audience{})
		return err
	},
	ActionSave: func(ctx context.Context, a *App) error {
		_, err := a.Save(ctx, "r", "")
		if engine.HasCode(err, CodeUsage) { // it was allowed, and the run's graph has a file already
			return nil
		}
		return err
	},
	ActionTrust: func(ctx context.Context, a *App) error {
		_, err := a.Trust(ctx, nil)
		return err
	},
}

func TestTheTableBindsAModel(t *testing.T) {
	errNo := errors.New("the person says no")
	refuse := func(context.Context, Proposal) (string, error) { return "", errNo }
	agree := func(context.Context, Proposal) (string, error) { return "a test", nil }
	for _, action := range Actions() {
		if action.Who() == Anyone || action == ActionEditPolicy { // the service edits no file
			continue
		}
		t.Run(string(action), func(t *testing.T) {
			attempt := attempts[action]
			if attempt == nil {
				t.Fatal("add a request for this action to attempts")
			}
			a := pausedRun(t, state.Value{})
			if err := attempt(t.Context(), a.ForModel(nil)); !engine.HasCode(err, CodeNeedsPerson) {
				t.Errorf("with nobody to vouch: %v", err)
			}
			if action.Who() == Vouched {
				if err := attempt(t.Context(), a.ForModel(refuse)); !errors.Is(err, errNo) {
					t.Errorf("after a no: %v", err)
				}
				a = a.ForModel(agree)
			} else if err := attempt(t.Context(), a.ForModel(agree)); !engine.HasCode(err, CodeNeedsPerson) {
				t.Errorf("nobody can vouch for this, but: %v", err)
			}
			if err := attempt(t.Context(), a); err != nil {
				t.Errorf("with leave: %v", err)
			}
		})
	}
}

func TestAModelMayAnswerARehearsal(t *testing.T) {
	if err := attempts[ActionAnswer](t.Context(), pausedRun(t, state.Object()).ForModel(nil)); err != nil {
		t.Error(err)
	}
}

func TestAChangedGraphHasItsRemedies(t *testing.T) {
	a := pausedRun(t, state.Value{})
	refusal := AsRefusal(resuming(Resumption{Graph: "changed.json"})(t.Context(), a))
	if refusal.Code != engine.CodeGraphChanged || len(refusal.Remedies) != 4 {
		t.Fatalf("got %+v", refusal)
	}
	changed := a.Site.Abs("changed.json")
	for i, want := range []Remedy{
		{Action: ActionForceGraph, Run: "r", Graph: changed},
		{Action: ActionRerun, Run: "r", Graph: changed},
		{Action: ActionFork, Run: "r", Graph: changed},
		{Action: ActionStoredGraph, Run: "r"},
	} {
		if got := refusal.Remedies[i]; got.Action != want.Action || got.Run != want.Run || got.Graph != want.Graph {
			t.Errorf("remedy %d is %+v; want %+v", i, got, want)
		}
	}
}
