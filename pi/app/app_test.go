package app

// The scripts in testdata/script cover what the command line reaches. These
// tests cover what only another front end does.

import (
	"context"
	"slices"
	"testing"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

func newApp(t *testing.T) *App {
	a, err := New(Options{Site: discover.Site{AgentDir: t.TempDir(), Dir: t.TempDir()}, DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}

func launch(t *testing.T, node string) Launch {
	g, diagnostics := ir.Compile(state.MustParse(`{"schemaVersion": 2, "name": "made", "entry": "n",
		"nodes": {"n": `+node+`},
		"policy": {"allowNonInteractive": true}}`), nil)
	if g == nil {
		t.Fatal(diagnostics)
	}
	return Launch{Graph: &Source{Graph: g}}
}

// agreeable says yes, and keeps what it was shown.
type agreeable struct {
	Person
	asked []Confirmation
}

func (p *agreeable) Confirm(_ context.Context, c Confirmation) (bool, error) {
	p.asked = append(p.asked, c)
	return true, nil
}

func TestFunctionWithEffectsNeedsConsent(t *testing.T) {
	a, calls := newApp(t), 0
	send := func(context.Context, *engine.Work) (state.Value, error) {
		calls++
		return state.Null(), nil
	}
	a.Functions = map[string]engine.Function{"send": {Effects: true, Call: send}}
	l := launch(t, `{"type": "call", "function": "send"}`)
	if _, err := a.Start(t.Context(), l, Audience{Yes: true}); !engine.HasCode(err, CodeNonInteractive) || calls > 0 {
		t.Fatalf("with nobody there: %v, after %d calls", err, calls)
	}
	p := &agreeable{}
	if _, err := a.Start(t.Context(), l, Audience{Person: p}); err != nil || calls != 1 || len(p.asked) != 1 {
		t.Fatalf("%v, after %d calls and the questions %v", err, calls, p.asked)
	}
	got := p.asked[0].(ConfirmMutations).Mutations
	if len(got) != 1 || got[0].Node != "n" || got[0].Function != "send" {
		t.Errorf("the person was shown %+v", got)
	}
}

type remote struct{ engine.Mux }

func (remote) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (remote) Execute(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
	return engine.Reply{Text: "from afar"}, nil
}

func TestAdapterSwapsTheExecutor(t *testing.T) {
	a := newApp(t)
	var cleaned []string
	a.Adapters = append(a.Adapters, func(_ context.Context, x *Execution) error {
		x.Options.Executor = remote{}
		x.Defer(func() { cleaned = append(cleaned, x.RunID) })
		return nil
	})
	l := launch(t, `{"type": "agent", "prompt": "Hi", "readOnly": true, "output": "result"}`)
	run, err := a.Start(t.Context(), l, Audience{})
	if err != nil {
		t.Fatal(err)
	}
	if got := run.Result().Get("result").Text(); got != "from afar" || !slices.Equal(cleaned, []string{run.ID}) {
		t.Errorf("result %q, cleaned %v", got, cleaned)
	}
}
