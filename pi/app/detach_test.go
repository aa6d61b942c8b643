package app

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// ownFunctions has a function that only this program knows.
var ownFunctions = map[string]engine.Function{
	"pid": {Call: func(context.Context, *engine.Work) (state.Value, error) { return state.Int(os.Getpid()), nil }},
}

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != DetachedVerb {
		os.Exit(m.Run())
	}
	a, err := New(Options{Functions: ownFunctions})
	if err != nil || a.ServeDetached(context.Background(), os.Stdin, os.Stdout, nil) != nil {
		os.Exit(1)
	}
}

func TestALiveRunIsHandedOver(t *testing.T) {
	a := newApp(t)
	a.Functions = ownFunctions
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "move", "entry": ["once", "again"],
		"nodes": {
			"once": {"type": "command", "argv": ["sh", "-c", "echo ran >>log; until test -d go; do sleep 0.05; done"]},
			"again": {"type": "command", "idempotent": true,
				"argv": ["sh", "-c", "echo waiting; until test -d go; do sleep 0.05; done"]},
			"pid": {"type": "call", "function": "pid", "output": "result"}},
		"edges": [{"from": ["once", "again"], "to": "pid"}]}`), nil)
	if g == nil {
		t.Fatal(diagnostics)
	}
	began := make(chan struct{}, 1)
	au := Audience{Person: &agreeable{}, Progress: func(engine.Instance, engine.Progress) { began <- struct{}{} }}
	au.Observe = func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.NodeStopped { // only what is safe to repeat is stopped, and the other is waited for
			_ = os.Mkdir(a.Site.Abs("go"), 0o700)
		}
	}
	left := make(chan error)
	go func() {
		_, err := a.Start(t.Context(), Launch{Graph: &Source{Graph: g}, RunID: "r"}, au)
		left <- err
	}()
	<-began

	elsewhere := *a
	elsewhere.DetachCommand = []string{"no-such-program"}
	if _, err := elsewhere.Detach(t.Context(), Detachment{Run: "r"}); !engine.HasCode(err, CodeCannotDetach) {
		t.Fatalf("with no program: %v", err)
	}
	elsewhere.DetachCommand = []string{os.Args[0], DetachedVerb}
	detached, err := elsewhere.Detach(t.Context(), Detachment{Run: "r"})
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := errors.AsType[*Detached](<-left); !ok {
		t.Error("the start did not say that the run has moved")
	}
	run, err := a.Watch(t.Context(), "r", Audience{})
	if err != nil || run.Result().Get("result").Display() != strconv.Itoa(detached.PID) {
		t.Fatalf("got %v, %v; want the result %d", run, err, detached.PID)
	}
	if log, _ := os.ReadFile(a.Site.Abs("log")); strings.Count(string(log), "ran") != 1 {
		t.Errorf("the command has logged %q", log)
	}
}

func TestAHandOverCutsOffATurnThatDoesNotEnd(t *testing.T) {
	a := newApp(t)
	a.DetachCommand = []string{os.Args[0], DetachedVerb}
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "long", "entry": "think",
		"nodes": {"think": {"type": "agent", "prompt": "Think.", "readOnly": true}}}`), nil)
	if g == nil {
		t.Fatal(diagnostics)
	}
	began := make(chan struct{})
	au := Audience{Observe: func(e *engine.Event, _ *engine.Run) {
		if e.Type == engine.NodeStarted {
			close(began)
		}
	}}
	replies := state.MustParse(`{"think": {"text": "at last", "delayMs": 60000}}`)
	left := make(chan error)
	go func() {
		_, err := a.Start(t.Context(), Launch{Graph: &Source{Graph: g}, RunID: "r", Replies: replies}, au)
		left <- err
	}()
	<-began
	if _, err := a.Detach(t.Context(), Detachment{Run: "r", TurnWait: time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	<-left
	if _, err := a.Cancel(t.Context(), Cancellation{Run: "r"}); err != nil {
		t.Fatal(err)
	}
	run, err := a.Journal.Load("r")
	if err != nil || run.Task("think").Status == engine.Completed {
		t.Errorf("the turn was waited for, or %v", err)
	}
}
