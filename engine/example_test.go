package engine_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/ir"
	"github.com/pi-graph/pigraph/engine/state"
)

// This graph calls a Go function for each word, and then waits for a person.
func Example() {
	g, diagnostics := ir.Load("shout.json", strings.NewReader(`{
		"schemaVersion": 2, "name": "shout", "entry": "upper",
		"nodes": {
			"upper": {"type": "call", "function": "upper", "args": {"word": "item"},
			          "forEach": {"path": "input.words"}, "output": "result.words"},
			"approve": {"type": "human", "kind": "confirm", "prompt": "Shout {{result.words.0}}?",
			            "output": "result.approved"}
		},
		"edges": [{"from": "upper", "to": "approve"}]
	}`))
	if err := diagnostics.Err(); err != nil {
		log.Fatal(err)
	}
	options := engine.Options{Functions: map[string]engine.Function{
		"upper": {Call: func(_ context.Context, w *engine.Work) (state.Value, error) {
			return state.String(strings.ToUpper(w.Args.Get("word").Text())), nil
		}},
	}}

	ctx := context.Background()
	input := state.Object().With("words", state.Strings("hello", "world"))
	run, err := engine.Start(ctx, g, engine.Launch{Input: input}, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Status, run.Gates()[0].Prompt)

	yes := engine.Resumption{Answers: []engine.Answer{{Text: "yes"}}}
	if err := engine.Resume(ctx, run, yes, options); err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Status, run.Result())
	// Output:
	// interrupted Shout HELLO?
	// completed {"result":{"words":["HELLO","WORLD"],"approved":true}}
}

// A gate is answered while another node is still at work.
func ExampleControl() {
	g, diagnostics := ir.Load("beside.json", strings.NewReader(`{
		"schemaVersion": 2, "name": "beside", "entry": ["build", "version"],
		"nodes": {
			"build": {"type": "call", "function": "build"},
			"version": {"type": "human", "prompt": "Which version?", "output": "result"}
		}
	}`))
	if err := diagnostics.Err(); err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	var control engine.Control
	answered := make(chan error, 1)
	run, err := engine.Start(ctx, g, engine.Launch{}, engine.Options{
		Control: &control,
		Observe: func(e *engine.Event, _ *engine.Run) {
			if e.Gate != nil {
				answer := engine.Answer{Gate: e.Gate.ID, Text: "v2", By: "the example"}
				go func() { answered <- control.Answer(ctx, answer) }()
			}
		},
		Functions: map[string]engine.Function{
			"build": {Call: func(context.Context, *engine.Work) (state.Value, error) {
				return state.Null(), <-answered
			}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Status, run.Result())
	// Output: completed {"result":"v2"}
}
