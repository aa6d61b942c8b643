package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// quickCommands is an executor whose commands end at once.
type quickCommands struct{}

func (quickCommands) Check(context.Context, *ir.Graph, engine.Info) error { return nil }

func (quickCommands) Execute(context.Context, *engine.Work, engine.Reporter) (engine.Reply, error) {
	return engine.Reply{}, nil
}

// chainOf returns a graph that runs some nodes one after another.
func chainOf(t *testing.T, nodes ...string) *ir.Graph {
	t.Helper()
	var members, edges []string
	for i, n := range nodes {
		members = append(members, fmt.Sprintf(`"n%d": %s`, i, n))
		edges = append(edges, fmt.Sprintf(`{"from": "n%d", "to": "n%d"}`, i-1, i))
	}
	g, diagnostics := ir.Compile(state.MustParse(fmt.Sprintf(`{"schemaVersion": 2, "name": "g", "entry": "n0",
		"limits": {"maxSteps": 1000, "maxNodeRuns": 1000}, "nodes": {%s}, "edges": [%s]}`,
		strings.Join(members, ","), strings.Join(edges[1:], ","))), nil)
	if g == nil {
		t.Fatal(diagnostics)
	}
	return g
}

const effectCommand = `{"type": "command", "argv": ["true"]}`

func TestQuickCommandsDoNotEachPayForALookAtTheTree(t *testing.T) {
	var nodes []string
	for range 150 {
		nodes = append(nodes, `{"type": "command", "argv": ["true"], "readOnly": true}`, effectCommand, effectCommand)
	}
	var looks atomic.Int32
	var last engine.Event
	run, err := engine.Start(t.Context(), chainOf(t, nodes...), engine.Launch{}, engine.Options{
		Executor: quickCommands{},
		Observe:  func(e *engine.Event, _ *engine.Run) { last = *e },
		Tree: func(context.Context) string {
			looks.Add(1)
			time.Sleep(10 * time.Millisecond)
			return "tree"
		},
	})
	if err != nil || run.Status != engine.Completed {
		t.Fatal(run, err)
	}
	if looks.Load() > 100 || last.Tree == nil {
		t.Errorf("450 commands took %d looks, and the last event has the mark %v", looks.Load(), last.Tree)
	}
}

func TestOrdersDoNotWaitForALookAtTheTree(t *testing.T) {
	g := chainOf(t, effectCommand, `{"type": "human", "kind": "confirm", "prompt": "Go on?"}`, effectCommand)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	control := &engine.Control{}
	var looks atomic.Int32
	var answer, cancel error
	run, err := engine.Start(t.Context(), g, engine.Launch{}, engine.Options{
		Executor: quickCommands{}, Control: control, AwaitsAnswers: true,
		Tree: func(own context.Context) string {
			if looks.Add(1) == 2 { // the one after the first command
				answer = control.Answer(ctx, engine.Answer{Gate: "n1", Value: state.Bool(true)})
				cancel = control.Cancel(ctx, "test")
				select {
				case <-own.Done():
				case <-ctx.Done():
				}
			}
			return "tree"
		},
	})
	if err != nil || answer != nil || cancel != nil || ctx.Err() != nil || run.Status != engine.Cancelled {
		t.Errorf("the run is %s (%v, %v); answer: %v; cancel: %v", run.Status, err, ctx.Err(), answer, cancel)
	}
}
